//! The model: what each sync does to a stream's table, on vectors of rows.

use std::collections::BTreeSet;

use super::history::{Caller, Configured, Ending, Event, Sync};
use super::row::Row;
use super::signals::{Finish, finish_of, may_be_a_clear};
use super::versions::Versions;
use crate::harness::Value;

#[derive(Default, Clone)]
pub struct Table {
    /// In order of arrival.
    pub rows: Vec<Row>,
    pub columns: BTreeSet<String>,
    pub versions: Versions,
    /// Whether the last sync replaced everything, which drops every column but the catalog's.
    pub is_fresh: bool,
    /// Acknowledged rows that a killed or unfinished sync left, oldest first.
    leftovers: Vec<Delivery>,
    /// Leftovers went elsewhere than they were bound for, so the result depends on how far their sync had got.
    is_in_doubt: bool,
    /// Whether an append or a merge wrote it last.
    is_incremental: bool,
    /// An unfinished refresh may have staged copies of the rows that it keeps.
    has_copies: bool,
    /// The key that rows were last merged by, and the first sync that did so.
    key_in_use: Option<(&'static [&'static str], i64)>,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Outcome {
    Written,
    /// A replacement that did not happen, and that nobody misses.
    Skipped,
    Failed,
}

/// Rows on their way to the table, with the rules that they came under.
#[derive(Clone)]
struct Delivery {
    stream: Configured,
    sync: i64,
    replacement: Option<Replacement>,
    deduplicates: bool,
    soft_deletes: bool,
    has_history: bool,
    /// It is written to the table as it goes, so a kill leaves any part of it there.
    is_partly_written: bool,
    rows: Vec<Row>,
}

#[derive(Clone, Copy, PartialEq)]
enum Replacement {
    ByMode,
    ByGeneration { minimum: i64, current: i64 },
}

impl Table {
    /// `visible_rows` is the real table's count, which the rules leave open after a kill.
    pub fn receive(&mut self, sync: &Sync, stream: &Configured, visible_rows: usize) -> Outcome {
        let delivery = Delivery::new(sync, stream);
        self.is_fresh = false;
        let mut deliveries = self.recover(&delivery);
        self.versions.set_up(delivery.has_history, &self.rows, stream);
        let Some(replacement) = delivery.replacement else {
            (self.is_incremental, self.has_copies) = (true, false);
            deliveries.push(delivery);
            if sync.ending == Ending::Killed {
                self.leftovers = deliveries;
            } else {
                self.add_all(deliveries);
            }
            return Outcome::Written;
        };

        let old_rows = if self.is_settled() { self.rows.len() } else { visible_rows };
        let replaced = self.replaced(replacement, &delivery);
        let is_partial_read =
            stream.overwrites() && stream.is_incremental && stream.cursor.is_some() && !may_be_a_clear(sync);
        let has_resumed_rows = self.leftovers.iter().any(|left| !replacement.supersedes(left) && !left.rows.is_empty());
        let is_finished = match finish_of(sync, stream) {
            _ if is_partial_read && old_rows > 0 && !sync.allows_unconfirmed => return Outcome::Failed,
            Finish::Confirmed => true,
            Finish::Unconfirmed => replaced.rows.len() >= old_rows,
            Finish::SilentClear if self.is_incremental => true,
            Finish::SilentClear | Finish::Silent => return Outcome::Skipped,
            Finish::Unfinished => false,
        };
        if is_finished {
            *self = replaced;
            return Outcome::Written;
        }
        let is_missed = old_rows > 0 || has_resumed_rows || !delivery.rows.is_empty();
        self.has_copies |= replacement != Replacement::ByMode;
        // A hard deletion need not outlive its sync, and one that waits through a further sync may not.
        self.is_in_doubt |= self.leftovers.iter().any(Delivery::deletes_rows);
        if replacement != Replacement::ByMode && !delivery.rows.is_empty() {
            self.leftovers.push(delivery);
        }
        if is_missed { Outcome::Failed } else { Outcome::Skipped }
    }

    pub fn has_leftovers(&self) -> bool {
        self.has_copies || !self.leftovers.is_empty()
    }

    /// Whether the rules fix the table's rows.
    pub fn is_settled(&self) -> bool {
        !self.is_in_doubt && self.leftovers.iter().all(|left| !left.is_partly_written)
    }

    /// Leftovers join the next delivery, unless that supersedes them. Returns those that it takes along at once.
    fn recover(&mut self, next: &Delivery) -> Vec<Delivery> {
        let is_superseded = |left: &Delivery| next.replacement.is_some_and(|next| next.supersedes(left));
        for left in self.leftovers.iter().filter(|left| !is_superseded(left)) {
            let is_merged_elsewhere = left.deduplicates && left.replacement != next.replacement;
            // Staged rows go by the rule of the replacement that took them over.
            let is_relabelled = next.replacement.is_some() && left.rule() != next.rule();
            self.is_in_doubt |= is_merged_elsewhere || is_relabelled;
        }
        let is_continued = |left: &Delivery| {
            (left.replacement, left.rule(), left.has_history) == (next.replacement, next.rule(), next.has_history)
                && (left.stream.key, left.stream.cursor) == (next.stream.key, next.stream.cursor)
        };
        let affects_history = |left: &&Delivery| (left.has_history || next.has_history) && !left.rows.is_empty();
        self.versions.is_in_doubt |=
            (self.is_in_doubt && next.has_history) || !self.leftovers.iter().filter(affects_history).all(is_continued);
        self.leftovers.extract_if(.., |_| next.replacement.is_none()).collect()
    }

    fn replaced(&self, replacement: Replacement, delivery: &Delivery) -> Self {
        let mut table = Self { is_incremental: false, has_copies: false, ..self.clone() };
        let mut resumed = std::mem::take(&mut table.leftovers);
        table.rows.retain(|row| replacement.keeps(row));
        // A killed merge may already have replaced rows that would be kept.
        let may_have_merged = |left: &Delivery| left.is_partly_written && left.deduplicates && !left.rows.is_empty();
        table.is_in_doubt |= !table.rows.is_empty() && resumed.iter().any(may_have_merged);
        resumed.retain(|left| !replacement.supersedes(left));
        table.is_in_doubt &= replacement != Replacement::ByMode;
        if table.rows.is_empty() {
            table.columns.clear();
            table.is_fresh = resumed.is_empty() && !table.is_in_doubt && !self.has_copies;
        }
        table.add_all(resumed.into_iter().chain([delivery.clone()]));
        table.versions.end_absent(&table.rows, &delivery.stream);
        table
    }

    /// A hard deletion counts for as long as the rule stays the same.
    fn add_all(&mut self, deliveries: impl IntoIterator<Item = Delivery>) {
        let deliveries = Vec::from_iter(deliveries);
        for alike in deliveries.chunk_by(|one, other| one.rule() == other.rule()) {
            let mut deletions = Vec::new();
            alike.iter().for_each(|delivery| self.add(delivery, &mut deletions));
        }
    }

    fn add(&mut self, delivery: &Delivery, deletions: &mut Vec<Row>) {
        let Delivery { stream, sync, .. } = delivery;
        self.columns.extend(stream.fields.iter().map(|(field, _)| field.to_lowercase()));
        let unchanged_key = self.key_in_use.filter(|(key, _)| *key == stream.key);
        self.key_in_use = delivery.deduplicates.then(|| unchanged_key.unwrap_or((stream.key, *sync)));

        for row in &delivery.rows {
            match row.key(stream.key).filter(|_| delivery.deduplicates) {
                Some(key) => self.merge(row.clone(), &key, delivery, deletions),
                None => self.append(row, delivery),
            }
        }
        self.rows.sort_by_key(Row::serial);
    }

    fn append(&mut self, row: &Row, Delivery { stream, has_history, .. }: &Delivery) {
        let key = row.key(stream.key);
        let rivals = self.rows.iter().filter(|rival| key.is_some() && rival.key(stream.key) == key);
        let current = rivals.reduce(|current, next| if current.outlasts(next, stream.cursor) { current } else { next });
        if current.is_none_or(|current| !current.outlasts(row, stream.cursor)) {
            self.versions.add(row, stream);
        }
        // Once such a row is stored beside others of its key, it no longer ranks as it did on arrival.
        let lacks_cursor = stream.cursor.is_some_and(|cursor| !row.cells.contains_key(cursor));
        let is_special = |key: Vec<Value>| key.contains(&Value::Null) || (row.is_deletion && lacks_cursor);
        self.versions.is_in_doubt |= *has_history && key.is_some_and(is_special);
        self.rows.push(Row { is_deletion: false, ..row.clone() });
    }

    /// `deletions` are the hard deletions that have won so far in this sync.
    fn merge(&mut self, mut newcomer: Row, key: &[Value], delivery: &Delivery, deletions: &mut Vec<Row>) {
        let stream = &delivery.stream;
        let has_key = |row: &Row| row.key(stream.key).as_deref() == Some(key);
        let is_older_than_key = |row: &Row| self.key_in_use.is_some_and(|(_, since)| row.sync < since);
        let older_rows = self.rows.iter().filter(|row| has_key(row) && is_older_than_key(row)).count();
        let is_ambiguous = key.contains(&Value::Null) && older_rows > 1;

        let is_match = |row: &mut Row| has_key(row) && !(is_ambiguous && is_older_than_key(row));
        let later = |current: Row, next: Row| if current.outlasts(&next, stream.cursor) { current } else { next };
        let stored = self.rows.extract_if(.., is_match).reduce(later);
        let deletion = deletions.extract_if(.., |row| has_key(row)).last();

        if stored.iter().chain(&deletion).any(|current| current.outlasts(&newcomer, stream.cursor)) {
            self.rows.extend(stored);
            deletions.extend(deletion);
            return;
        }
        self.versions.add(&newcomer, stream);
        if newcomer.is_deletion && !delivery.soft_deletes {
            deletions.push(newcomer);
        } else {
            let lacked_cursor =
                newcomer.is_deletion && stream.cursor.is_some_and(|cursor| !newcomer.cells.contains_key(cursor));
            stored.inspect(|previous| newcomer.inherit(previous, stream));
            self.rows.push(Row { is_deletion: false, lacked_cursor, ..newcomer });
        }
    }
}

impl Replacement {
    fn keeps(self, row: &Row) -> bool {
        match (self, row.generation) {
            (Self::ByGeneration { minimum, current }, Some(generation)) => (minimum..=current).contains(&generation),
            _ => false,
        }
    }

    fn supersedes(self, left: &Delivery) -> bool {
        match self {
            Self::ByMode => true,
            Self::ByGeneration { minimum, current } => {
                !(minimum..=current).contains(&left.stream.generation.unwrap_or(0))
            }
        }
    }
}

impl Delivery {
    fn rule(&self) -> Option<(&[&str], Option<&str>, bool)> {
        self.deduplicates.then_some((self.stream.key, self.stream.cursor, self.soft_deletes))
    }

    fn deletes_rows(&self) -> bool {
        self.deduplicates && !self.soft_deletes && self.rows.iter().any(|row| row.is_deletion)
    }

    fn new(sync: &Sync, stream: &Configured) -> Self {
        let replacement = match stream.generation {
            _ if stream.overwrites() => Some(Replacement::ByMode),
            Some(current) if stream.minimum > 0 && sync.caller != Caller::PyAirbyte => {
                Some(Replacement::ByGeneration { minimum: stream.minimum, current })
            }
            _ => None,
        };
        let rows = sync.events.iter().filter_map(|event| match event {
            Event::Record { stream: name, data, emitted_at, nulled_by_source } if *name == stream.name => {
                Some(Row::new(stream, sync.number, data, *emitted_at, *nulled_by_source))
            }
            _ => None,
        });
        let deduplicates = stream.mode.ends_with("_dedup") || (stream.overwrites() && sync.dedup_on_overwrite);
        Self {
            has_history: sync.keeps_history && (deduplicates || replacement.is_some()),
            stream: stream.clone(),
            sync: sync.number,
            replacement,
            deduplicates,
            soft_deletes: sync.soft_deletes,
            is_partly_written: replacement.is_none(),
            rows: rows.collect(),
        }
    }
}
