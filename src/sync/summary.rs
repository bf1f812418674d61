//! Counts what happened to each stream, and warns of input that was not stored.

use std::collections::{BTreeMap, BTreeSet};

use crate::decode::Decoded;
use crate::plan::{Plan, StreamPlan};
use crate::protocol::catalog::StreamId;
use crate::protocol::output;
use crate::warehouse::RowCounts;

/// A source gone wrong must not flood the log.
const MOST_STRAY_WARNINGS: u64 = 10;
const MOST_NAMED_KEYS: usize = 50;
const LONGEST_NAMED_KEY: usize = 100;

pub struct Summary<'p> {
    plan: &'p Plan,
    streams: Vec<Tally>,
    received: u64,
    stray_lines: u64,
    unknown_streams: BTreeSet<StreamId>,
}

#[derive(Default)]
struct Tally {
    received: u64,
    /// `None` when each record simply became a row.
    counts: Option<RowCounts>,
    /// By column.
    changes: BTreeMap<usize, u64>,
    undeclared_keys: BTreeSet<String>,
}

impl<'p> Summary<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        let streams = plan.streams.iter().map(|_| Tally::default()).collect();
        Self { plan, streams, received: 0, stray_lines: 0, unknown_streams: BTreeSet::new() }
    }

    pub fn note(&mut self, decoded: &Decoded) {
        for (stream, batch) in &decoded.batches {
            let tally = &mut self.streams[*stream];
            tally.received += batch.rows.num_rows() as u64;
            self.received += batch.rows.num_rows() as u64;
            for &(column, count) in &batch.changes {
                *tally.changes.entry(column).or_default() += count;
            }
            for key in &batch.undeclared_keys {
                if tally.undeclared_keys.len() <= MOST_NAMED_KEYS {
                    tally.undeclared_keys.insert(key.chars().take(LONGEST_NAMED_KEY).collect());
                }
            }
        }
        for stream in &decoded.unknown_streams {
            if self.unknown_streams.insert(stream.clone()) {
                output::warn(format!(
                    "Stream {stream} is not in the catalog, so its records are skipped. Add it there to store them."
                ));
            }
        }
        for line in &decoded.stray_lines {
            self.stray_lines += 1;
            if self.stray_lines <= MOST_STRAY_WARNINGS {
                output::warn(format!(
                    "Input line {line} is not an Airbyte message, and was skipped. Pipe in only what a source's read command prints."
                ));
            }
        }
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    pub fn received_of(&self, stream: usize) -> u64 {
        self.streams[stream].received
    }

    pub fn set_counts(&mut self, stream: usize, counts: RowCounts) {
        self.streams[stream].counts = Some(counts);
    }

    pub fn leave_unfinished(&mut self, stream: usize) {
        self.set_counts(stream, RowCounts::default());
    }

    pub fn log(&self) {
        if self.stray_lines > MOST_STRAY_WARNINGS {
            output::warn(format!("In all, {} input lines were not Airbyte messages.", self.stray_lines));
        }
        self.plan.streams.iter().zip(&self.streams).for_each(|(plan, tally)| tally.log(plan));
    }
}

impl Tally {
    fn log(&self, plan: &StreamPlan) {
        let (stream, received) = (&plan.config.id, self.received);
        let RowCounts { inserted, updated, deleted, outdated } =
            self.counts.unwrap_or(RowCounts { inserted: received, ..RowCounts::default() });
        let changed: u64 = self.changes.values().sum();
        output::info(format!(
            "Stream {stream} in {}: {received} received, {inserted} inserted, {updated} updated, \
             {deleted} deleted, {changed} value{} changed.",
            plan.table_name(),
            if changed == 1 { "" } else { "s" }
        ));
        if outdated > 0 {
            output::info(format!(
                "Stream {stream} kept the stored row for {outdated} of its keys, as that row's cursor is higher."
            ));
        }
        if !self.changes.is_empty() {
            let changed = || self.changes.iter().map(|(&column, count)| (&plan.columns[column], count));
            let fields: Vec<_> = changed().map(|(column, count)| format!("{}: {count}", column.label())).collect();
            let is_key = |name| plan.dedup().is_some_and(|dedup| dedup.key.contains(name));
            let key_advice = " A row whose key did not fit matches no other, so choose a wider type in column_types.";
            output::warn(format!(
                "Stream {stream} had values that did not fit their columns ({}). _airbyte_meta holds the originals.{}",
                fields.join(", "),
                if changed().any(|(column, _)| is_key(&column.name)) { key_advice } else { "" }
            ));
        }
        if !self.undeclared_keys.is_empty() {
            let keys: Vec<_> =
                self.undeclared_keys.iter().take(MOST_NAMED_KEYS).map(|key| format!("\"{key}\"")).collect();
            output::warn(format!(
                "Stream {stream} had keys that its schema does not declare, so they were not stored: {}{}. \
                 To store them, refresh the source's schema and select them.",
                keys.join(", "),
                if self.undeclared_keys.len() > MOST_NAMED_KEYS { " and more" } else { "" }
            ));
        }
    }
}
