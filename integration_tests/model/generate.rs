//! Makes a series of syncs from a seed.
//!
//! Keys, cursors and times come from tiny ranges, so that matches and ties are the usual case.

use fastrand::Rng;

use super::history::{Caller, Configured, Ending, Event, Sync, UNAVAILABLE};
use crate::harness::{EMITTED_AT, Value, json};
use crate::syncs::fixtures::DELETED_AT;

/// Each has a history of its own. They share processes, since starting one costs more than a stream does.
pub const STREAMS: [&str; 8] = ["ants", "bees", "cats", "dogs", "eels", "flies", "goats", "hens"];
const CALLERS: [Caller; 4] = [Caller::Platform, Caller::Platform, Caller::CustomImage, Caller::PyAirbyte];
const KEYS: [&[&str]; 5] = [&["id"], &["id"], &["id", "part"], &["part"], &["stamp", "part"]];
const CURSORS: [Option<&str>; 4] = [Some("version"), Some("rank"), Some("stamp"), None];
const LASTING_FIELDS: [(&str, &str); 6] = [
    ("serial", "integer"),
    ("id", "integer"),
    ("part", "string"),
    ("version", "integer"),
    ("rank", "string"),
    ("stamp", "timestamp"),
];
/// A catalog holds at most one field of each group: they come, go, and are renamed or retyped.
const PASSING_FIELDS: [&[(&str, &str)]; 3] = [
    &[("note", "string"), ("Note", "string")],
    &[("amount", "integer"), ("amount", "number"), ("amount", "string")],
    &[(DELETED_AT, "string")],
];

pub fn syncs(seed: u64) -> Vec<Sync> {
    let mut source = Source { rng: Rng::with_seed(seed), serial: 0, keeps_history: seed.is_multiple_of(3) };
    let mut caller = source.pick(&CALLERS);
    let mut streams = STREAMS.map(|name| source.new_stream(name));
    (1..=source.rng.i64(4..=8))
        .map(|number| {
            if source.one_in(6) {
                caller = source.pick(&CALLERS);
            }
            source.keeps_history ^= source.one_in(12);
            for stream in &mut streams {
                source.reconfigure(stream, caller);
            }
            let mut selected = streams.to_vec();
            source.rng.shuffle(&mut selected);
            if source.one_in(4) {
                selected.truncate(source.rng.usize(1..STREAMS.len()));
            }
            if caller == Caller::CustomImage && source.one_in(6) {
                source.clear(number, selected)
            } else {
                source.sync(number, caller, selected)
            }
        })
        .collect()
}

struct Source {
    rng: Rng,
    /// Numbers the records and states in order of arrival.
    serial: u64,
    keeps_history: bool,
}

impl Source {
    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn new_stream(&mut self, name: &'static str) -> Configured {
        Configured {
            name,
            mode: self.pick(&["append", "append_dedup", "append_dedup"]),
            is_incremental: false,
            generation: None,
            minimum: 0,
            key: self.pick(&KEYS),
            cursor: self.pick(&CURSORS),
            fields: self.fields(),
        }
    }

    fn fields(&mut self) -> Vec<(&'static str, &'static str)> {
        let mut fields = LASTING_FIELDS.to_vec();
        for group in PASSING_FIELDS {
            if !self.one_in(4) {
                fields.push(self.pick(group));
            }
        }
        self.rng.shuffle(&mut fields);
        fields
    }

    /// What a user and the caller change between one sync and the next.
    fn reconfigure(&mut self, stream: &mut Configured, caller: Caller) {
        if self.one_in(3) {
            stream.fields = self.fields();
        }
        if self.one_in(6) {
            stream.key = self.pick(&KEYS);
        }
        if self.one_in(6) {
            stream.cursor = self.pick(&CURSORS);
        }
        if caller != Caller::Platform && self.one_in(4) {
            stream.mode = self.pick(&["overwrite", "overwrite", "overwrite_dedup"]);
        } else if self.one_in(5) || stream.overwrites() {
            stream.mode = self.pick(&["append", "append_dedup", "append_dedup"]);
        }
        stream.is_incremental = self.one_in(6);
        (stream.generation, stream.minimum) = match caller {
            Caller::CustomImage => (None, 0),
            Caller::PyAirbyte => (Some(1), 1),
            Caller::Platform => {
                let (generation, minimum) = self.next_generations(stream);
                (Some(generation), minimum)
            }
        };
    }

    fn next_generations(&mut self, stream: &Configured) -> (i64, i64) {
        let last = stream.generation.unwrap_or(0);
        match self.rng.u32(..12) {
            0..5 => (last, stream.minimum), // A retry, or the next ordinary sync.
            5..7 => (last, 0),              // Cancels a refresh that did not finish.
            7 => (last + 1, 0),             // A refresh that keeps the records.
            8..10 => (last + 1, last + 1),  // One that removes them.
            10 => (last + 1, last),         // One that keeps a generation.
            _ => (1, 1),                    // A new connection to the old tables.
        }
    }

    /// What a custom image gets for a Clear: a blank state for some streams, or nothing at all.
    fn clear(&mut self, number: i64, mut streams: Vec<Configured>) -> Sync {
        for stream in &mut streams {
            (stream.mode, stream.is_incremental) = ("overwrite", false);
        }
        let with_states = streams.iter().take(self.pick(&[0, 2, STREAMS.len()]));
        let events =
            with_states.map(|stream| Event::BlankState { stream: stream.name, id: self.next_serial() }).collect();
        Sync { events, ending: Ending::EndOfInput, ..self.sync(number, Caller::CustomImage, streams) }
    }

    fn sync(&mut self, number: i64, caller: Caller, streams: Vec<Configured>) -> Sync {
        let global_states = self.one_in(4);
        // A kill waits for echoes, which an overwrite may hold back until its swap.
        let overwrites = streams.iter().filter(|stream| stream.overwrites()).count();
        let can_be_killed = overwrites == 0 || (!global_states && overwrites < streams.len());
        let ending = match self.rng.u32(..10) {
            0 => Ending::BrokenLine,
            1..4 if can_be_killed => Ending::Killed,
            _ => Ending::EndOfInput,
        };

        let mut events = Vec::new();
        let sends_statuses = caller == Caller::PyAirbyte && self.one_in(2);
        if sends_statuses {
            events.extend(streams.iter().map(|stream| status(stream, "STARTED")));
        }
        for _ in 0..streams.len() * self.pick(&[0, 1, 4, 7, 12]) {
            let stream = &streams[self.rng.usize(..streams.len())];
            events.push(self.record(stream, number));
            if self.one_in(5) {
                events.push(self.state((!global_states).then_some(stream.name)));
            }
        }
        let always_checkpoints = ending != Ending::EndOfInput;
        for stream in &streams {
            if always_checkpoints || !self.one_in(4) {
                events.push(self.state((!global_states).then_some(stream.name)));
            }
        }
        if ending == Ending::EndOfInput {
            events.extend(self.closing_traces(caller, sends_statuses, &streams));
        }
        Sync {
            number,
            caller,
            soft_deletes: self.one_in(4),
            dedup_on_overwrite: self.one_in(4),
            allows_unconfirmed: self.one_in(6),
            keeps_history: self.keeps_history,
            batch_rows: self.pick(&[None, None, None, Some(2), Some(5), Some(20)]),
            streams,
            events,
            ending,
        }
    }

    fn closing_traces(&mut self, caller: Caller, sends_statuses: bool, streams: &[Configured]) -> Vec<Event> {
        let source_failed = self.one_in(4);
        let mut traces = Vec::new();
        for stream in streams {
            if caller == Caller::Platform && !source_failed {
                traces.push(status(stream, "COMPLETE"));
            } else if sends_statuses && source_failed {
                let last_status = self.pick(&["COMPLETE", "RUNNING", "INCOMPLETE"]);
                traces.push(status(stream, last_status));
            } else if sends_statuses {
                traces.push(status(stream, "COMPLETE"));
            }
        }
        if caller == Caller::PyAirbyte && source_failed && self.one_in(2) {
            traces.push(Event::ErrorTrace);
        }
        traces
    }

    fn state(&mut self, stream: Option<&'static str>) -> Event {
        let id = self.next_serial();
        Event::State { stream, id }
    }

    fn record(&mut self, stream: &Configured, sync_number: i64) -> Event {
        let serial = self.next_serial();
        let is_deletion = self.one_in(5);
        let mut data = json!({"undeclared": serial});
        for &(field, declared) in &stream.fields {
            let is_optional = !stream.key.contains(&field);
            data[field] = match field {
                "serial" => json!(serial),
                DELETED_AT if is_deletion => json!("2024-01-02"),
                DELETED_AT => json!(self.pick(&[None, None, Some("")])),
                // A deletion often carries little but its key.
                _ if self.one_in(if is_deletion && is_optional { 2 } else { 8 }) => Value::Null,
                _ => self.value(field, declared, serial),
            };
        }
        let nulled_by_source = self.one_in(12).then(|| self.pick(&LASTING_FIELDS[1..]).0);
        if let Some(field) = nulled_by_source {
            data[field] = Value::Null;
        }
        let emitted_at = EMITTED_AT + sync_number * 1000 + self.rng.i64(0..3);
        Event::Record { stream: stream.name, data, emitted_at, nulled_by_source }
    }

    fn value(&mut self, field: &str, declared: &str, serial: u64) -> Value {
        let small = self.rng.u8(..3);
        match (field, declared) {
            ("note" | "Note", _) if self.one_in(3) => json!(UNAVAILABLE),
            ("note" | "Note", _) => json!(format!("note {serial}")),
            ("part", _) => json!(self.pick(&["left", "right"])),
            ("amount", "integer") => json!(serial),
            ("amount", "number") => json!(serial as f64 + 0.5),
            ("amount", _) => json!(serial.to_string()),
            ("stamp", _) => {
                let fraction = self.pick(&["", "", ".0000001", ".0000002"]);
                json!(format!("2024-01-01T00:00:0{}{fraction}", small % 2))
            }
            // As text, the numbers and the instants would both sort otherwise.
            ("rank", _) => json!(match self.rng.u8(..8) {
                0 => format!("word {serial}"),
                1..4 =>
                    self.pick(&["2024-01-01T09:00:00+05:00", "2024-01-01T04:00:00Z", "2024-01-01T05:00:00Z"]).to_owned(),
                _ => (small + 9).to_string(),
            }),
            _ if self.one_in(6) => [json!(u64::MAX), json!(u64::MAX - 1), json!("word")][usize::from(small)].clone(),
            _ => json!(small),
        }
    }
}

fn status(stream: &Configured, status: &'static str) -> Event {
    Event::Status { stream: stream.name, status }
}
