//! Builds what a source sends.

use serde::Deserialize;
use serde_json::{Value, json};

/// 2023-11-14 22:13:20 UTC, the `emitted_at` of every message that does not set its own.
pub const EMITTED_AT: i64 = 1_700_000_000_000;

#[derive(Clone, Debug)]
pub enum Message {
    /// Sent as one line.
    Json(Value),
    /// Sent as they are, with no line feed added.
    Bytes(Vec<u8>),
}

impl Message {
    /// Puts a record, a stream's state or a status in a namespace.
    pub fn namespace(self, namespace: &str) -> Self {
        let path = match self.json()["type"].as_str() {
            Some("RECORD") => "/record/namespace",
            Some("STATE") => "/state/stream/stream_descriptor/namespace",
            _ => "/trace/stream_status/stream_descriptor/namespace",
        };
        self.set(path, namespace)
    }

    pub fn emitted_at(self, emitted_at: i64) -> Self {
        self.set("/record/emitted_at", emitted_at)
    }

    /// Adds the change entry with which a source says that it could not read a field.
    pub fn nulled_by_source(self, field: &str) -> Self {
        let entry = json!({"change": "NULLED", "reason": "SOURCE_RETRIEVAL_ERROR", "field": field});
        self.set("/record/meta/changes", json!([entry]))
    }

    /// Sets any other part of the message, by a path such as `/record/meta/changes`.
    pub fn set(self, path: &str, value: impl Into<Value>) -> Self {
        let mut json = self.json().clone();
        *path.split('/').skip(1).fold(&mut json, |parent, key| &mut parent[key]) = value.into();
        Self::Json(json)
    }

    /// The name of a record's stream.
    pub fn stream(&self) -> String {
        #[derive(Deserialize)]
        struct Line {
            record: Record,
        }
        #[derive(Deserialize)]
        struct Record {
            stream: String,
        }
        let mut line = Vec::new();
        self.write_to(&mut line);
        serde_json::from_slice::<Line>(&line).expect("the message is a record").record.stream
    }

    pub fn json(&self) -> &Value {
        match self {
            Self::Json(json) => json,
            Self::Bytes(_) => panic!("a raw message has no parts"),
        }
    }

    pub fn write_to(&self, input: &mut Vec<u8>) {
        match self {
            Self::Json(json) => {
                serde_json::to_writer(&mut *input, json).unwrap();
                input.push(b'\n');
            }
            Self::Bytes(bytes) => input.extend_from_slice(bytes),
        }
    }
}

pub fn record(stream: &str, data: Value) -> Message {
    let record = json!({"stream": stream, "data": data, "emitted_at": EMITTED_AT});
    Message::Json(json!({"type": "RECORD", "record": record}))
}

/// A record whose data is given as text, for spellings that `json!` cannot make or would alter.
pub fn raw_record(stream: &str, data: &str) -> Message {
    let stream = json!(stream);
    line(format!(r#"{{"type":"RECORD","record":{{"stream":{stream},"data":{data},"emitted_at":{EMITTED_AT}}}}}"#))
}

/// Any bytes, followed by a line feed.
pub fn line(text: impl AsRef<[u8]>) -> Message {
    Message::Bytes([text.as_ref(), b"\n"].concat())
}

/// A `STREAM` state. `checkpoint` is both its `id` and its content; see `Run::checkpoints`.
pub fn state(stream: &str, checkpoint: u64) -> Message {
    let stream = json!({"stream_descriptor": {"name": stream}, "stream_state": {"checkpoint": checkpoint}});
    let state = json!({"type": "STREAM", "id": checkpoint, "stream": stream});
    Message::Json(json!({"type": "STATE", "state": state}))
}

pub fn global_state(checkpoint: u64) -> Message {
    let global = json!({"shared_state": {"checkpoint": checkpoint}, "stream_states": []});
    let state = json!({"type": "GLOBAL", "id": checkpoint, "global": global});
    Message::Json(json!({"type": "STATE", "state": state}))
}

/// A `GLOBAL` state with an entry for each of these streams.
pub fn global_state_of(checkpoint: u64, entries: &[(&str, Value)]) -> Message {
    let entry = |(name, state): &(&str, Value)| json!({"stream_descriptor": {"name": name}, "stream_state": state});
    global_state(checkpoint).set("/state/global/stream_states", entries.iter().map(entry).collect::<Value>())
}

pub fn log(level: &str, message: &str) -> Message {
    Message::Json(json!({"type": "LOG", "log": {"level": level, "message": message}}))
}

/// `status` is `STARTED`, `RUNNING`, `COMPLETE` or `INCOMPLETE`.
pub fn status(stream: &str, status: &str) -> Message {
    let status = json!({"stream_descriptor": {"name": stream}, "status": status});
    trace("STREAM_STATUS").set("/trace/stream_status", status)
}

pub fn complete(stream: &str) -> Message {
    status(stream, "COMPLETE")
}

pub fn error_trace(message: &str) -> Message {
    trace("ERROR").set("/trace/error", json!({"message": message, "failure_type": "system_error"}))
}

fn trace(kind: &str) -> Message {
    Message::Json(json!({"type": "TRACE", "trace": {"type": kind, "emitted_at": EMITTED_AT}}))
}
