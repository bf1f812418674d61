//! Decides, transaction by transaction, when to checkpoint and how large row groups are.
//!
//! An insert that fills a row group is compressed straight into the file, beside other inserts. A smaller
//! one stays uncompressed in memory and in the WAL until a checkpoint, which runs alone and on one thread.

use std::collections::HashSet;

use super::sizing::{ROW_GROUP_ROWS, Sizing, VECTOR_ROWS, stored_columns};
use crate::plan::bookkeeping::Bookkeeping;
use crate::plan::steps::Step;
use crate::schema::table::TableName;
use crate::target::Transaction;

/// DuckDB keeps the blocks that it has written cached, up to its memory limit. They are let go after this much.
const MOST_CACHED_BYTES: usize = 256 << 20;
/// Tables that one checkpoint may rewrite, at least.
const TABLES_PER_CHECKPOINT: usize = 8;

pub struct CheckpointPolicy {
    /// What the file is to be attached with.
    pub row_group_rows: usize,
    /// By [`TableName::key`], the tables with uncheckpointed rows.
    touched: HashSet<String>,
    /// Those of them whose first write is small and has yet to begin.
    to_join: HashSet<String>,
    columns: usize,
    bytes: usize,
    cached_bytes: usize,
    has_transactions: bool,
    pub is_due: bool,
}

impl CheckpointPolicy {
    pub fn new(row_group_rows: usize) -> Self {
        let (touched, to_join) = Default::default();
        let (has_transactions, is_due) = (false, false);
        Self { row_group_rows, touched, to_join, columns: 0, bytes: 0, cached_bytes: 0, has_transactions, is_due }
    }

    /// Takes the transactions in their order, and gives whether each is a barrier. `tables` is how many the file has.
    pub fn schedule(&mut self, transaction: &Transaction, sizing: &Sizing, tables: usize) -> bool {
        let is_first = !std::mem::replace(&mut self.has_transactions, true);
        let mut is_barrier = false;
        for step in transaction.steps() {
            if let Step::Journal(_, rows) = step {
                self.bytes += rows.bytes();
                // Any other transaction may delete from the journal, which would conflict with moving its rows.
                is_barrier |= is_first && self.to_join.insert(Bookkeeping::Journal.table().key());
            }
            let Some((table, rows)) = step.written_rows() else { continue };
            self.cached_bytes += rows.bytes();
            // A merge may insert fewer rows than it is given.
            if rows.len() >= self.row_group_rows && matches!(step, Step::Insert(..)) {
                continue;
            }
            self.bytes += rows.bytes();
            if self.touched.insert(table.name.key()) {
                self.columns += stored_columns(table);
                // The table's last block is read, and a new one is written.
                self.cached_bytes += 2 * sizing.block_bytes;
                self.to_join.extend((rows.bytes() < sizing.block_bytes).then(|| table.name.key()));
            }
        }
        let next_columns = self.columns + sizing.flush_policy().columns_per_transaction;
        self.is_due = self.bytes >= sizing.bytes_per_checkpoint()
            || self.cached_bytes >= MOST_CACHED_BYTES
            || (self.touched.len() > 1 && next_columns > sizing.columns_per_checkpoint())
            // A table's old blocks are free only after the checkpoint that writes its new ones.
            || self.touched.len() >= TABLES_PER_CHECKPOINT.max(tables / 4)
            // Other programs cannot replay some WALs that alter a table.
            || transaction.steps().any(alters_table);
        is_barrier || self.is_due
    }

    /// Whether the table's small row groups should be moved before this write. True once for each checkpoint.
    pub fn take_turn_to_join(&mut self, table: &TableName) -> bool {
        self.to_join.remove(&table.key())
    }

    /// Gives whether the cache should be emptied too.
    pub fn note_checkpoint(&mut self) -> bool {
        let is_cache_full = self.cached_bytes >= MOST_CACHED_BYTES;
        let cached_bytes = if is_cache_full { 0 } else { self.cached_bytes };
        *self = Self { cached_bytes, ..Self::new(self.row_group_rows) };
        is_cache_full
    }

    /// Another size of row groups, if the present one does not suit the transaction.
    pub fn better_row_group(&self, transaction: &Transaction, sizing: &Sizing) -> Option<usize> {
        // After an ALTER, DuckDB adds rows to the last row group, and loses some if that is already too large.
        if transaction.steps().any(alters_table) {
            return (self.row_group_rows != ROW_GROUP_ROWS).then_some(ROW_GROUP_ROWS);
        }
        let (table, rows) = transaction.steps().filter_map(Step::written_rows).max_by_key(|(_, rows)| rows.len())?;
        // The mean size of these rows strays a little from that of the buffer, by which they were counted.
        let most = sizing.row_group_rows(stored_columns(table), rows.bytes() / rows.len().max(1) * 7 / 8)?;
        let is_one_row_group = rows.len() == most.next_power_of_two() / 2 && rows.len() >= VECTOR_ROWS;
        let suitable = if is_one_row_group { rows.len() } else { most };
        // Attaching again has its cost, so up to two row groups for one flush will do.
        let is_near = (self.row_group_rows..3 * self.row_group_rows).contains(&suitable);
        (rows.len() >= suitable && !is_near).then_some(suitable)
    }
}

fn alters_table(step: &Step) -> bool {
    matches!(step, Step::AddColumn(..) | Step::Rebuild { .. } | Step::Swap { .. })
}
