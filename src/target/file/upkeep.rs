//! Decides which tables are compacted, and keeps that work in proportion to what the sync has written.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::attachment::{ALIAS, Attachment};
use super::compaction::{self, TableSize};
use super::sizing::{Sizing, stored_columns};
use crate::plan::steps::Step;
use crate::protocol::output;
use crate::schema::table::{Table, TableName};
use crate::shutdown;
use crate::target::Transaction;
use crate::target::duckdb::connection::Connection;

/// The row group of a larger write wastes too little of its last block to matter.
const SMALL_WRITE_BYTES: usize = 8 << 20;
/// Finding a table's row groups reads most of it. Before a write, that is done for tables up to this many values.
const SMALL_TABLE_VALUES: u64 = 1_000_000;
/// After a sync, each write pays for reading this many values,
const VALUES_PER_WRITE: u64 = 250_000;
/// and this many more for each one that it wrote.
const VALUES_PER_WRITTEN_VALUE: u64 = 8;
/// Any sync may rewrite this many bytes,
const LEAST_BUDGET: u64 = 16 << 20;
/// this many more for each write, which may have wasted a block,
const BUDGET_PER_WRITE: u64 = 1 << 20;
/// and this many for each byte of a merge, which may have deleted as much.
const BUDGET_PER_MERGED_BYTE: u64 = 3;

/// What a sync knows of the file's tables, by [`TableName::key`].
#[derive(Default)]
pub struct Upkeep {
    /// As they were before its first write.
    pub sizes: Option<HashMap<String, TableSize>>,
    written: HashMap<String, Written>,
}

#[derive(Default, Clone, Copy)]
struct Written {
    /// Those that may have left waste behind.
    writes: u64,
    rows: u64,
    merged_bytes: u64,
}

impl Upkeep {
    pub fn table_count(&self) -> usize {
        self.sizes.as_ref().map_or(0, HashMap::len)
    }

    pub fn has_table(&self, table: &TableName) -> bool {
        self.sizes.as_ref().is_some_and(|sizes| sizes.contains_key(&table.key()))
    }

    pub fn stored_rows(&self, table: &TableName) -> u64 {
        self.size(table).rows
    }

    pub fn note(&mut self, transaction: &Transaction) {
        for step in transaction.steps() {
            if let Step::Swap { staging, table } = step {
                let written = self.written.remove(&staging.key()).unwrap_or_default();
                self.written.insert(table.key(), written);
            }
            let Some((table, rows)) = step.written_rows() else { continue };
            let may_delete = matches!(step, Step::Merge(merge) if merge.has_stored_rows);
            let written = self.written.entry(table.name.key()).or_default();
            written.rows += rows.len() as u64;
            written.writes +=
                u64::from(may_delete || (rows.bytes() < SMALL_WRITE_BYTES && !transaction.creates(&table.name)));
            written.merged_bytes += if may_delete { rows.bytes() as u64 } else { 0 };
        }
    }

    /// The write under way leaves the table with one row group.
    pub fn note_compact(&mut self, table: &TableName) {
        self.written.entry(table.key()).and_modify(|written| written.writes = 0);
    }

    pub fn is_small(&self, table: &Table) -> bool {
        let size = self.size(&table.name);
        let written_rows = self.written.get(&table.name.key()).map_or(0, |written| written.rows);
        !size.has_index && (size.rows + written_rows) * stored_columns(table) as u64 <= SMALL_TABLE_VALUES
    }

    /// Compacts those of the tables that are due. Whatever goes wrong is only logged.
    pub fn run(&self, connection: &Connection, file: &Attachment, sizing: &Sizing, tables: &[&TableName]) {
        let sizes = compaction::table_sizes(connection, ALIAS).unwrap_or_default();
        let mut budget = self.budget();
        // No table is always the one for which nothing is left.
        let mut tables = tables.to_vec();
        fastrand::shuffle(&mut tables);
        for table in tables {
            let Some(size) = sizes.get(&table.key()).filter(|size| self.is_due(table, **size)) else { continue };
            let batch = sizing.batch_size(size.columns as usize);
            // A batch is written to the WAL and then to the file.
            if budget == 0 || shutdown::check().is_err() || !file.has_free_bytes(4 * batch.bytes) {
                return;
            }
            if let Err(error) = compaction::compact(connection, table, sizing, batch, &mut budget, || file.checkpoint())
            {
                output::info(format!("Table {table} was not compacted. {error}"));
            }
        }
    }

    fn size(&self, table: &TableName) -> TableSize {
        self.sizes.as_ref().and_then(|sizes| sizes.get(&table.key())).copied().unwrap_or_default()
    }

    /// In bytes of rows, for all tables together.
    fn budget(&self) -> u64 {
        let earned =
            |written: &Written| written.writes * BUDGET_PER_WRITE + written.merged_bytes * BUDGET_PER_MERGED_BYTE;
        LEAST_BUDGET + self.written.values().map(earned).sum::<u64>()
    }

    pub fn may_have_waste(&self, table: &TableName) -> bool {
        self.written.get(&table.key()).is_some_and(|written| written.writes > 0)
    }

    /// A table that the sync has paid a tenth of is examined in one sync of ten. Its row count picks which.
    fn is_due(&self, table: &TableName, size: TableSize) -> bool {
        let written = self.written.get(&table.key()).copied().unwrap_or_default();
        let paid = written.writes * VALUES_PER_WRITE + written.rows * size.columns * VALUES_PER_WRITTEN_VALUE;
        let mut draw = DefaultHasher::new();
        (table.key(), size.rows).hash(&mut draw);
        self.may_have_waste(table) && !size.has_index && draw.finish() % (size.rows * size.columns).max(1) < paid
    }
}
