//! What a database holds, as far as planning needs to know.

use std::collections::{BTreeMap, HashMap};

use super::bookkeeping::{Pending, StreamEntry};
use super::run_id::RunId;
use crate::schema::table::{Table, TableName};

#[derive(Debug, Default)]
pub struct Snapshot {
    tables: BTreeMap<String, Table>,
    /// Each with the run that last took its table over, latest first.
    pub entries: Vec<(RunId, StreamEntry)>,
    /// How many rows the journal holds, by the id of their [`Pending`].
    pub journal_rows: HashMap<String, u64>,
    /// By table key, for the tables that were probed.
    pub contents: HashMap<String, Contents>,
}

/// What a probe found in a table.
#[derive(Debug, Clone, Default)]
pub struct Contents {
    pub row_count: u64,
    /// Of the generations that a replacement keeps: how many rows they have, and their highest raw id.
    pub kept_rows: u64,
    pub last_kept_id: Option<String>,
}

impl Snapshot {
    pub fn add(&mut self, table: Table) {
        self.tables.insert(table.name.key(), table);
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.values()
    }

    pub fn table(&self, name: &TableName) -> Option<&Table> {
        self.tables.get(&name.key())
    }

    pub fn set_contents(&mut self, name: &TableName, contents: Contents) {
        if let Some(table) = self.tables.get_mut(&name.key()) {
            table.has_rows = contents.row_count > 0;
        }
        self.contents.insert(name.key(), contents);
    }

    /// Whether any of its rows are stored, in the journal or in a table.
    pub fn holds_rows_of(&self, pending: &Pending) -> bool {
        self.journal_rows.contains_key(&pending.id) || pending.tables().any(|name| self.table(name).is_some())
    }
}
