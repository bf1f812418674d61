//! A sync as plain data, which both the model and the binary can be given.

use crate::harness::{self, Message, Stream, Value, json};

/// What Postgres CDC sends in place of a large value that did not change.
pub const UNAVAILABLE: &str = "__debezium_unavailable_value";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    /// The platform, when it knows that the connector supports refreshes.
    Platform,
    /// The platform, running an image that was added by hand: no generations and no statuses.
    CustomImage,
    PyAirbyte,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    EndOfInput,
    /// The line follows a state for every stream, so that the contract fixes what is stored.
    BrokenLine,
    /// SIGKILL, once the closing states have been echoed.
    Killed,
}

pub struct Sync {
    pub number: i64,
    pub caller: Caller,
    pub soft_deletes: bool,
    pub dedup_on_overwrite: bool,
    pub allows_unconfirmed: bool,
    pub keeps_history: bool,
    pub batch_rows: Option<u32>,
    pub streams: Vec<Configured>,
    pub events: Vec<Event>,
    pub ending: Ending,
}

#[derive(Clone, Debug)]
pub struct Configured {
    pub name: &'static str,
    pub mode: &'static str,
    /// Whether an overwrite is declared with `sync_mode: incremental`.
    pub is_incremental: bool,
    pub generation: Option<i64>,
    pub minimum: i64,
    pub key: &'static [&'static str],
    pub cursor: Option<&'static str>,
    /// Names and declared types.
    pub fields: Vec<(&'static str, &'static str)>,
}

#[derive(Debug)]
pub enum Event {
    Record {
        stream: &'static str,
        data: Value,
        emitted_at: i64,
        nulled_by_source: Option<&'static str>,
    },
    /// A state without a stream is `GLOBAL`.
    State {
        stream: Option<&'static str>,
        id: u64,
    },
    /// The state that a Clear sends.
    BlankState {
        stream: &'static str,
        id: u64,
    },
    Status {
        stream: &'static str,
        status: &'static str,
    },
    ErrorTrace,
}

impl Sync {
    pub fn catalog(&self) -> Vec<Stream> {
        let entry = |stream: &Configured| {
            let mut entry = Stream::new(stream.name).fields(&stream.fields).mode(stream.mode).key(stream.key);
            if let Some(cursor) = stream.cursor {
                entry = entry.cursor(cursor);
            }
            if stream.is_incremental {
                entry = entry.set("/sync_mode", "incremental");
            }
            let sync_id = match self.caller {
                Caller::PyAirbyte => 1,
                _ => self.number,
            };
            match stream.generation {
                Some(generation) => entry.generations(generation, stream.minimum, sync_id),
                None => entry,
            }
        };
        self.streams.iter().map(entry).collect()
    }

    pub fn messages(&self) -> Vec<Message> {
        let mut messages: Vec<_> = self.events.iter().map(Event::message).collect();
        if self.ending == Ending::BrokenLine {
            messages.push(harness::line(r#"{"type":"RECORD","record":{"str"#));
        }
        messages
    }
}

impl Configured {
    pub fn overwrites(&self) -> bool {
        self.mode.starts_with("overwrite")
    }
}

impl Event {
    fn message(&self) -> Message {
        match *self {
            Self::Record { stream, ref data, emitted_at, nulled_by_source } => {
                let record = harness::record(stream, data.clone()).emitted_at(emitted_at);
                nulled_by_source.into_iter().fold(record, Message::nulled_by_source)
            }
            Self::State { stream: None, id } => harness::global_state(id),
            Self::State { stream: Some(stream), id } => harness::state(stream, id),
            Self::BlankState { stream, id } => harness::state(stream, id).set("/state/stream/stream_state", json!({})),
            Self::Status { stream, status } => harness::status(stream, status),
            Self::ErrorTrace => harness::error_trace("the source broke"),
        }
    }
}

impl Sync {
    /// The sync as a failure report shows it: for one stream, or for all.
    pub fn describe(&self, only: Option<&str>) -> String {
        let Self { number, caller, soft_deletes, dedup_on_overwrite, allows_unconfirmed, batch_rows, ending, .. } =
            self;
        let is_shown = |name: &str| only.is_none_or(|only| only == name);
        let mut lines = vec![format!(
            "sync {number} by {caller:?} to {ending:?}: soft deletes {soft_deletes}, dedup_on_overwrite \
             {dedup_on_overwrite}, unconfirmed {allows_unconfirmed}, history {}, batch rows {batch_rows:?}",
            self.keeps_history
        )];
        lines.extend(self.streams.iter().filter(|stream| is_shown(stream.name)).map(|stream| format!("  {stream:?}")));
        lines.extend(self.events.iter().filter_map(|event| match event {
            Event::Record { stream, data, emitted_at, nulled_by_source } => {
                is_shown(stream).then(|| format!("    {stream} {data} at {emitted_at}, nulled {nulled_by_source:?}"))
            }
            Event::State { stream: None, .. } if only.is_some() => None,
            Event::State { stream: Some(stream), .. }
            | Event::BlankState { stream, .. }
            | Event::Status { stream, .. }
                if !is_shown(stream) =>
            {
                None
            }
            other => Some(format!("    {other:?}")),
        }));
        lines.join("\n") + "\n"
    }
}
