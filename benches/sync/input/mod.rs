//! Seeded workloads: the messages that a source would print, and their catalog.

mod field;
mod shape;
mod text;
mod values;

use std::io::{self, BufWriter, Write};

use fastrand::Rng;
use serde_json::{Value, json};

pub use self::field::Field;
pub use self::shape::{CURSOR, DELETED_AT, KEY, Shape};
use self::values::{Record, ValueWriter};

pub const SYNC_ID: u32 = 7;
pub const GENERATION: u32 = 3;
/// How each line that holds a state begins, in the input and in the connector's output.
pub const STATE_PREFIX: &str = r#"{"type":"STATE""#;
const FIRST_EMITTED_AT: u64 = 1_767_225_600_000;

/// The generator's own source: a cached input is stale once this changes.
pub const RECIPE: [&str; 5] = [
    include_str!("mod.rs"),
    include_str!("field.rs"),
    include_str!("shape.rs"),
    include_str!("text.rs"),
    include_str!("values.rs"),
];

/// The input of one sync.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub shape: Shape,
    pub seed: u64,
    /// Streams are named with this and a number.
    pub prefix: &'static str,
    pub streams: u64,
    /// Over all streams.
    pub records: u64,
    /// How many records earlier syncs sent to these streams.
    pub earlier_records: u64,
    /// How many of those had a new key.
    pub earlier_keys: u64,
    pub keys: Keys,
    pub states: States,
    pub quirk: Quirk,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keys {
    New,
    ThirdRepeated,
    /// Those of the first sync again, in order.
    Same,
    /// Those that earlier syncs sent last.
    Recent,
    /// Any that earlier syncs sent. With `Shape::Changes`, a fifth of the records are deletions.
    Scattered,
}

#[derive(Clone, Copy, Debug)]
pub enum States {
    /// Streams take turns of this many records, each ending in a state.
    PerStream(u64),
    /// Streams take turns record by record, with a state after this many records and after the last.
    Global(u64),
    /// The same, and the source then waits for each state to be acknowledged.
    Awaited(u64),
    /// A global state after each record, of this many bytes.
    Large(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    None,
    Escapes,
    ShuffledKeys,
    BadValues,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Append,
    Overwrite,
    Dedup,
}

impl Workload {
    /// One stream of new keys, with a state every 10,000 records.
    pub const fn new(shape: Shape, records: u64) -> Self {
        let (keys, states, quirk) = (Keys::New, States::PerStream(10_000), Quirk::None);
        Self {
            shape,
            seed: 0,
            prefix: "stream",
            streams: 1,
            records,
            earlier_records: 0,
            earlier_keys: 0,
            keys,
            states,
            quirk,
        }
    }

    /// The next sync of the same streams.
    pub fn then(self, records: u64, keys: Keys) -> Self {
        let earlier_keys = self.earlier_keys + if self.keys == Keys::New { self.records } else { 0 };
        Self { records, keys, earlier_records: self.earlier_records + self.records, earlier_keys, ..self }
    }

    pub fn fields(&self) -> Vec<Field> {
        self.shape.fields(self.seed)
    }

    pub fn stream_names(&self) -> Vec<String> {
        (1..=self.streams).map(|number| format!("{}_{number}", self.prefix)).collect()
    }

    pub fn state_count(&self) -> u64 {
        self.records.div_ceil(self.records_per_state())
    }

    pub fn catalog(&self, mode: Mode) -> Value {
        let properties = field::properties(&self.fields());
        let (source_mode, destination_mode) = match mode {
            Mode::Append => ("incremental", "append"),
            Mode::Overwrite => ("full_refresh", "overwrite"),
            Mode::Dedup => ("incremental", "append_dedup"),
        };
        let stream = |name: String| {
            json!({
                "stream": {
                    "name": name,
                    "json_schema": {"type": "object", "properties": properties},
                    "supported_sync_modes": ["full_refresh", "incremental"],
                },
                "sync_mode": source_mode,
                "destination_sync_mode": destination_mode,
                "primary_key": [[KEY]],
                "cursor_field": [CURSOR],
                "generation_id": self.generation(mode),
                "minimum_generation_id": if mode == Mode::Overwrite { self.generation(mode) } else { 0 },
                "sync_id": SYNC_ID,
            })
        };
        json!({"streams": self.stream_names().into_iter().map(stream).collect::<Vec<_>>()})
    }

    pub fn write_messages(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let (streams, fields) = (self.stream_names(), self.fields());
        let mut values = ValueWriter::new(self.seed, self.earlier_records, self.quirk);
        let every = self.records_per_state();
        for (index, record) in (0..self.records).zip(self.records_in_order()) {
            let turn = if let States::PerStream(_) = self.states { index / every } else { record.key - 1 };
            let stream = &streams[(turn % self.streams) as usize];
            let (data, at) = (values.data(&fields, &record), FIRST_EMITTED_AT + record.position / 20);
            writeln!(out, r#"{{"type":"RECORD","record":{{"stream":"{stream}","data":{data},"emitted_at":{at}}}}}"#)?;
            if (index + 1) % every == 0 || index + 1 == self.records {
                writeln!(out, "{}", self.state(stream, index / every + 1, index % every + 1))?;
            }
        }
        streams.iter().try_for_each(|stream| writeln!(out, "{}", complete(stream)))?;
        out.flush()
    }

    /// Each overwrite starts a new one.
    fn generation(&self, mode: Mode) -> u64 {
        u64::from(GENERATION) + if mode == Mode::Overwrite { self.earlier_records } else { 0 }
    }

    fn records_per_state(&self) -> u64 {
        match self.states {
            States::PerStream(records) | States::Global(records) | States::Awaited(records) => records,
            States::Large(_) => 1,
        }
    }

    fn records_in_order(&self) -> impl Iterator<Item = Record> {
        let Self { keys, earlier_records, earlier_keys: earlier, .. } = *self;
        let deletes = matches!(self.shape, Shape::Changes) && keys == Keys::Scattered;
        let mut rng = Rng::with_seed(!self.seed ^ earlier_records);
        let mut highest_key = earlier;
        (0..).map(move |index| {
            let key = match keys {
                Keys::Same => index + 1,
                Keys::Recent => earlier - index,
                Keys::Scattered => rng.u64(1..=earlier),
                Keys::ThirdRepeated if highest_key > 0 && rng.u8(..3) == 0 => rng.u64(1..=highest_key),
                Keys::New | Keys::ThirdRepeated => {
                    highest_key += 1;
                    highest_key
                }
            };
            Record { key, position: earlier_records + index, is_deletion: deletes && rng.u8(..5) == 0 }
        })
    }

    fn state(&self, stream: &str, id: u64, record_count: u64) -> Value {
        let global = |padding| json!({"shared_state": {"page": id, "token": "x".repeat(padding)}, "stream_states": []});
        let (kind, key, content) = match self.states {
            States::PerStream(_) => {
                ("STREAM", "stream", json!({"stream_descriptor": {"name": stream}, "stream_state": {"page": id}}))
            }
            States::Global(_) | States::Awaited(_) => ("GLOBAL", "global", global(0)),
            States::Large(bytes) => ("GLOBAL", "global", global(bytes)),
        };
        json!({"type": "STATE", "state": {
            "type": kind, "id": id, key: content, "sourceStats": {"recordCount": record_count as f64},
        }})
    }
}

fn complete(stream: &str) -> Value {
    json!({"type": "TRACE", "trace": {
        "type": "STREAM_STATUS",
        "emitted_at": FIRST_EMITTED_AT,
        "stream_status": {"stream_descriptor": {"name": stream}, "status": "COMPLETE"},
    }})
}
