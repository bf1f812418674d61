//! The jobs that the crash tests interrupt: several modes at once, over tables that need new types.

use std::fmt::Write;

use crate::harness::{Destination, EMITTED_AT, Stream, Target, complete, global_state, state};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Append,
    Dedup,
    Refresh,
    RefreshDedup,
    Overwrite,
    OverwriteDedup,
}

impl Mode {
    pub const ALL: [Self; 6] =
        [Self::Append, Self::Dedup, Self::Refresh, Self::RefreshDedup, Self::Overwrite, Self::OverwriteDedup];

    pub fn replaces(self) -> bool {
        !matches!(self, Self::Append | Self::Dedup)
    }

    /// An overwrite's source starts from the beginning on every attempt.
    pub fn is_resumable(self) -> bool {
        !matches!(self, Self::Overwrite | Self::OverwriteDedup)
    }

    /// Records that followed the last echoed state are sent again, and these modes keep both.
    pub fn may_repeat_rows(self) -> bool {
        matches!(self, Self::Append | Self::Refresh)
    }

    fn stream(self, name: &str, generation: i64) -> Stream {
        let stream = Stream::new(name)
            .fields(&[("id", "integer"), ("serial", "integer")])
            .field("_ab_cdc_deleted_at", "date")
            .key(&["id"])
            .cursor("serial");
        let (mode, minimum) = match self {
            Self::Append => ("append", 0),
            Self::Dedup => ("append_dedup", 0),
            Self::Refresh => ("append", generation),
            Self::RefreshDedup => ("append_dedup", generation),
            Self::Overwrite => return stream.mode("overwrite"),
            Self::OverwriteDedup => return stream.mode("overwrite_dedup"),
        };
        stream.mode(mode).generations(generation, minimum, 10 + generation)
    }
}

/// Holds for the serials of records that no later one updates or deletes.
pub const LASTING_SERIALS: &str = "serial % 8 <> 7 AND serial % 29 <> 5";

/// In each round every stream sends some records, and a state covers them.
pub struct Job {
    /// The first stream of a job appends.
    pub streams: Vec<(String, Mode)>,
    pub rounds: u64,
    pub records_per_round: u64,
    /// Without this, the target's own flush policy decides when to commit.
    pub batch_rows: Option<u64>,
    /// Whether the source waits after each round, and a reader takes the file whenever it is free.
    pub has_pauses: bool,
    /// Further fields of each stream, which stay NULL.
    pub padding_fields: usize,
    /// The length of each record's note.
    pub note_bytes: usize,
    pub memory_limit: &'static str,
    /// The streams that have a history. Each deduplicates.
    pub history: &'static [&'static str],
}

impl Job {
    /// A job with a stream for each of these modes.
    pub fn new(modes: &[Mode], rounds: u64, records_per_round: u64) -> Self {
        let named = |(index, mode): (usize, &Mode)| (format!("{mode:?}_{index}").to_lowercase(), *mode);
        let streams = modes.iter().enumerate().map(named).collect();
        Self {
            streams,
            rounds,
            records_per_round,
            batch_rows: None,
            has_pauses: false,
            padding_fields: 0,
            note_bytes: 0,
            memory_limit: "512MiB",
            history: &[],
        }
    }

    pub fn new_destination(&self) -> Destination {
        let destination =
            if Target::from_env() == Target::DuckLake { Destination::new() } else { Destination::local() };
        destination.with_config("memory_limit", self.memory_limit).with_config("history", self.history)
    }

    /// The sync before the job. Its rows have negative serials, and keys that the job updates.
    pub fn earlier_sync(&self) -> (Vec<Stream>, Vec<u8>) {
        let mut input = Vec::new();
        for (name, _) in &self.streams {
            let data = |id| format!(r#""id":{id},"serial":-1,"amount":{id},"flag":true"#);
            input.extend(records(name, (0..100).map(|id| data(id * 3))).bytes());
            complete(name).write_to(&mut input);
        }
        (self.catalog_of(1, &[("amount", "integer"), ("flag", "boolean")]), input)
    }

    pub fn catalog(&self) -> Vec<Stream> {
        self.catalog_of(2, &[("amount", "number"), ("flag", "object"), ("note", "string")])
    }

    fn catalog_of(&self, generation: i64, fields: &[(&str, &str)]) -> Vec<Stream> {
        let pad = |stream: Stream, index| stream.field(&format!("padding_{index}"), "string");
        let stream = |(name, mode): &(String, Mode)| mode.stream(name, generation).fields(fields);
        self.streams.iter().map(|entry| (0..self.padding_fields).fold(stream(entry), pad)).collect()
    }

    /// What the source sends in each round, given how many rounds of each stream are acknowledged.
    ///
    /// A state's id is the count of rounds that it covers. The last part holds the statuses.
    pub fn input(&self, progress: &[u64], global_states: bool) -> Vec<Vec<u8>> {
        let round = |round| {
            let mut input = Vec::new();
            for ((name, mode), &acknowledged) in self.streams.iter().zip(progress) {
                if round >= acknowledged || !mode.is_resumable() {
                    input.extend(self.round(name, round).as_bytes());
                    if !global_states {
                        state(name, round + 1).write_to(&mut input);
                    }
                }
            }
            if global_states && round >= progress[0] {
                global_state(round + 1).write_to(&mut input);
            }
            input
        };
        let mut statuses = Vec::new();
        self.streams.iter().for_each(|(name, _)| complete(name).write_to(&mut statuses));
        (0..self.rounds).map(round).chain([statuses]).collect()
    }

    /// Most keys come once, so that a lost record is seldom hidden by a later one.
    fn round(&self, name: &str, round: u64) -> String {
        let data = |serial: u64| {
            let id = if serial % 16 == 15 { serial / 2 } else { serial };
            let note = format!("row {serial:<0$}", self.note_bytes);
            let deleted_at = if serial % 29 == 5 { r#""2024-01-02""# } else { "null" };
            format!(
                r#""id":{id},"serial":{serial},"amount":{serial}.5,"flag":{{"of":{id}}},"note":"{note}","_ab_cdc_deleted_at":{deleted_at}"#
            )
        };
        let first = round * self.records_per_round;
        records(name, (first..first + self.records_per_round).map(data))
    }
}

/// Plain formatting, because building JSON values would cost more than the sync does.
fn records(stream: &str, data: impl Iterator<Item = String>) -> String {
    data.fold(String::new(), |mut lines, data| {
        let record = format_args!(r#""stream":"{stream}","data":{{{data}}}"#);
        writeln!(lines, r#"{{"type":"RECORD","record":{{{record},"emitted_at":{EMITTED_AT}}}}}"#).unwrap();
        lines
    })
}
