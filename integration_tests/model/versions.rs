//! The model of a history table: the versions of each key, with their periods.

use super::history::Configured;
use super::row::Row;
use crate::harness::Value;
use crate::syncs::fixtures::DELETED_AT;

/// Stands for the start of any sync, which is later than every time in a record. In milliseconds.
pub const NOW: i64 = 1_750_000_000_000;

#[derive(Default, Clone)]
pub struct Versions {
    pub all: Vec<Version>,
    /// Whether every sync since it last caught up has kept it.
    is_kept: bool,
    /// The rules leave its rows open, so that only their periods' order can be checked.
    pub is_in_doubt: bool,
}

#[derive(Clone)]
pub struct Version {
    pub row: Row,
    pub from: i64,
    pub to: Option<i64>,
}

impl Versions {
    /// At the start of a sync. `stored` are the table's rows.
    pub fn set_up(&mut self, is_kept: bool, stored: &[Row], stream: &Configured) {
        let was_kept = std::mem::replace(&mut self.is_kept, is_kept);
        if is_kept && !was_kept {
            // A second catch-up compares values, which the model does not.
            self.is_in_doubt |= !self.all.is_empty();
            let cursor =
                |row: &Row| row.cells.get(stream.cursor.filter(|&cursor| cursor != "rank")?).map(Value::to_string);
            let mut rows = stored.to_vec();
            rows.sort_by_key(cursor);
            for row in rows {
                let is_deletion = row.cells.get(DELETED_AT).is_some_and(|mark| mark != "");
                self.add(&Row { is_deletion, ..row }, stream);
            }
        }
    }

    /// Takes a record that has won.
    pub fn add(&mut self, row: &Row, stream: &Configured) {
        if !self.is_kept {
            return;
        }
        let mut earlier = Vec::from_iter(self.all.iter_mut().filter(|version| is_same(&version.row, row, stream)));
        let latest = earlier.iter().map(|version| version.to.unwrap_or(version.from)).max();
        let from = row.timestamp(stream.cursor).unwrap_or(row.emitted_at).max(latest.unwrap_or(0));
        earlier.iter_mut().for_each(|version| version.to = version.to.or(Some(from)));
        self.all.extend((!row.is_deletion).then(|| Version { row: row.clone(), from, to: None }));
    }

    /// After a replacement. One that empties the table counts even while the history is not kept.
    pub fn end_absent(&mut self, present: &[Row], stream: &Configured) {
        for version in self.all.iter_mut().filter(|_| self.is_kept || present.is_empty()) {
            if !present.iter().any(|row| is_same(&version.row, row, stream)) {
                version.to = version.to.or(Some(NOW));
            }
        }
    }
}

fn is_same(one: &Row, other: &Row, stream: &Configured) -> bool {
    one.serial() == other.serial() || one.key(stream.key).is_some_and(|key| Some(key) == other.key(stream.key))
}
