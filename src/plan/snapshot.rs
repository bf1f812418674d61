//! What a database holds, as far as planning needs to know.

use std::collections::BTreeMap;

use super::bookkeeping::{RunId, StreamEntry};
use crate::schema::table::{Table, TableName};

#[derive(Debug, Default)]
pub struct Snapshot {
    tables: BTreeMap<String, Table>,
    pub records: Vec<StreamEntry>,
    pub last_run: Option<RunId>,
    /// Whether the database is a file, whose commits the connector can keep out of the log.
    pub is_local: bool,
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

    pub fn table_mut(&mut self, name: &TableName) -> Option<&mut Table> {
        self.tables.get_mut(&name.key())
    }
}
