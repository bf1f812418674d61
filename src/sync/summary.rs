//! Counts what happened to each stream, and warns of input that was not stored.

use std::collections::{BTreeMap, BTreeSet};

use super::stream::Stream;
use crate::decode::Decoded;
use crate::plan::overrides::entry_to_keep_values;
use crate::plan::steps::RowCounts;
use crate::protocol::catalog::StreamId;
use crate::protocol::output;

/// A source gone wrong must not flood the log.
const MOST_STRAY_WARNINGS: u64 = 10;
const MOST_NAMED_KEYS: usize = 50;
const LONGEST_NAMED_KEY: usize = 100;

pub struct Summary {
    streams: Vec<Tally>,
    received: u64,
    stray_lines: u64,
    unknown_streams: BTreeSet<StreamId>,
}

#[derive(Default)]
struct Tally {
    received: u64,
    /// By column.
    changes: BTreeMap<usize, u64>,
    undeclared_keys: BTreeSet<String>,
}

impl Summary {
    pub fn new(stream_count: usize) -> Self {
        let streams = (0..stream_count).map(|_| Tally::default()).collect();
        Self { streams, received: 0, stray_lines: 0, unknown_streams: BTreeSet::new() }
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

    pub fn changed_values_of(&self, stream: usize) -> u64 {
        self.streams[stream].changes.values().sum()
    }

    pub fn log(&self, streams: &[Stream]) {
        if self.stray_lines > MOST_STRAY_WARNINGS {
            output::warn(format!("In all, {} input lines were not Airbyte messages.", self.stray_lines));
        }
        streams.iter().zip(&self.streams).for_each(|(stream, tally)| tally.log(stream));
    }
}

impl Tally {
    fn log(&self, stream @ Stream { plan, counts, is_finalized, .. }: &Stream) {
        let RowCounts { inserted, updated, deleted, .. } = stream.table_counts();
        let (stream, table, received) = (&plan.config.id, plan.table_name(), self.received);
        let RowCounts { outdated, keyless, unfit_values, .. } = counts;
        let outcome = match (plan.config.replace, is_finalized) {
            (None, _) => format!("{inserted} inserted, {updated} updated, {deleted} deleted"),
            (Some(_), true) => format!("replaced {} with {inserted}", count(deleted, "row")),
            (Some(_), false) => "not replaced".to_owned(),
        };
        let invalid = match self.changes.values().sum() {
            0 => String::new(),
            values => format!(", {} did not fit", count(values, "value")),
        };
        output::routine(format!("Stream {stream} in {table}: {received} received, {outcome}{invalid}."));
        if *is_finalized {
            plan.replacement_warnings().iter().for_each(output::warn);
        }
        if *outdated > 0 {
            output::info(format!(
                "Stream {stream} kept the stored row for {outdated} of its keys, as that row's cursor is later."
            ));
        }
        if *keyless > 0 {
            output::warn(format!(
                "Stream {stream} had {} without a key, as it was NULL or the source had changed it. \
                 Each is stored, and matches no other row. Check the stream's primary key.",
                count(*keyless, "record")
            ));
        }
        if *unfit_values > 0 {
            output::warn(format!(
                "In {table}, {} did not fit a column's new type. _airbyte_meta holds the originals, and they are \
                 filled in again when the column is given a type that they fit.",
                count(*unfit_values, "stored value")
            ));
        }
        if !self.changes.is_empty() {
            let changed =
                self.changes.iter().map(|(&column, count)| format!("{}: {count}", plan.columns[column].label()));
            let entries =
                self.changes.keys().filter_map(|&column| entry_to_keep_values(&plan.config, &plan.columns[column]));
            let advice = match entries.map(|entry| entry.to_string()).collect::<Vec<_>>() {
                entries if entries.is_empty() => String::new(),
                entries => format!(
                    " To fill them in at the next sync, add to column_types, with this type or another that suits: {}",
                    entries.join(", ")
                ),
            };
            output::warn(format!(
                "Stream {stream} had values that did not fit their columns ({}). _airbyte_meta holds the originals.{advice}",
                changed.collect::<Vec<_>>().join(", ")
            ));
        }
        if !self.undeclared_keys.is_empty() {
            let keys: Vec<_> =
                self.undeclared_keys.iter().take(MOST_NAMED_KEYS).map(|key| format!("\"{key}\"")).collect();
            output::warn(format!(
                "Stream {stream} had keys that its schema does not declare, so they were not stored: {}{}. \
                 To store them, refresh the source's schema and select them, or set undeclared_fields to keep.",
                keys.join(", "),
                if self.undeclared_keys.len() > MOST_NAMED_KEYS { " and more" } else { "" }
            ));
        }
    }
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
