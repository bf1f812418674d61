//! What a case consists of. `cases` lists them.

use serde_json::{Value, json};

use crate::input::{Keys, Mode, Workload};

/// Cases that are reported in one table.
pub struct Group {
    pub name: &'static str,
    pub cases: Vec<Case>,
}

#[derive(Clone)]
pub struct Case {
    pub name: &'static str,
    pub description: &'static str,
    pub mode: Mode,
    /// Syncs that fill the database before the clock starts.
    pub earlier: Vec<Workload>,
    pub workload: Workload,
    /// Added to the connector's configuration.
    pub config: Value,
    /// The table is there already, as Airbyte's Python connector makes it.
    pub adopts: bool,
    /// The `sync` command runs a source that prints the messages, where otherwise `write` reads them.
    pub runs_source: bool,
    /// Raced against `read_ndjson`, whose tables the connector's must then equal. Otherwise rows are counted.
    pub has_baseline: bool,
    /// Runs once for each seed, not only for the first.
    pub has_many_shapes: bool,
}

impl Case {
    /// A sync into a new file with default settings.
    pub fn new(name: &'static str, description: &'static str, mode: Mode, workload: Workload) -> Self {
        Self {
            name,
            description,
            mode,
            earlier: Vec::new(),
            workload,
            config: json!({}),
            adopts: false,
            runs_source: false,
            has_baseline: false,
            has_many_shapes: false,
        }
    }

    /// Times this workload instead, after the present one has run.
    pub fn followed_by(mut self, workload: Workload) -> Self {
        self.earlier.push(std::mem::replace(&mut self.workload, workload));
        self
    }

    /// Times the next sync of the same streams instead.
    pub fn then(self, records: u64, keys: Keys) -> Self {
        let next = self.workload.then(records, keys);
        self.followed_by(next)
    }

    pub fn with_config(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config[key] = value.into();
        self
    }

    /// With the `memory_limit` that a 1 GiB container gives by default.
    pub fn in_container(self) -> Self {
        self.with_config("memory_limit", "512MiB")
    }

    pub fn against_baseline(self) -> Self {
        Self { has_baseline: true, ..self }
    }

    pub fn in_many_shapes(self) -> Self {
        Self { has_many_shapes: true, ..self }
    }

    /// With the shape of this seed, and `size` times the records. A smaller size has fewer streams too.
    pub fn drawn(&self, seed: u64, size: f64) -> Self {
        let scale = |count: u64, by: f64| (count as f64 * by).ceil() as u64;
        let draw = |workload: &Workload| Workload {
            seed,
            streams: scale(workload.streams, size.min(1.0)),
            records: scale(workload.records, size),
            earlier_records: scale(workload.earlier_records, size),
            earlier_keys: scale(workload.earlier_keys, size),
            ..*workload
        };
        Self { earlier: self.earlier.iter().map(draw).collect(), workload: draw(&self.workload), ..self.clone() }
    }

    /// How many rows its streams end with, unless keys repeat at random or are deleted.
    pub fn expected_rows(&self) -> u64 {
        let Workload { records, earlier_records, earlier_keys, keys, .. } = self.workload;
        match self.mode {
            Mode::Overwrite => records,
            Mode::Dedup if keys != Keys::New => earlier_keys,
            Mode::Dedup | Mode::Append => earlier_records + records,
        }
    }
}
