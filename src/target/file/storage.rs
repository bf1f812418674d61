//! What happens around each transaction: before it begins, as it commits, and after the last.

use super::attachment::{ALIAS, Attachment};
use super::checkpoints::CheckpointPolicy;
use super::compaction::{self, join_small_groups};
use super::sizing::{ROW_GROUP_ROWS, Sizing};
use super::upkeep::Upkeep;
use crate::error::Result;
use crate::plan::bookkeeping::Bookkeeping;
use crate::plan::steps::Step;
use crate::schema::table::TableName;
use crate::target::Transaction;
use crate::target::duckdb::connection::Connection;

/// A merge into a table of this many rows may spend most of its time scanning keys.
const LARGE_TABLE_ROWS: u64 = 2_000_000;

/// What the writers share.
pub struct Storage {
    pub attachment: Attachment,
    pub checkpoints: CheckpointPolicy,
    pub upkeep: Upkeep,
    has_workers: bool,
}

impl Storage {
    pub fn new(attachment: Attachment) -> Self {
        let checkpoints = CheckpointPolicy::new(ROW_GROUP_ROWS);
        Self { attachment, checkpoints, upkeep: Upkeep::default(), has_workers: true }
    }

    /// Readies the engine for the transaction, and gives the tables whose small row groups its rows should join.
    pub fn prepare(
        &mut self,
        connection: &Connection,
        transaction: &Transaction,
        sizing: &Sizing,
    ) -> Result<Vec<TableName>> {
        self.use_workers(transaction.steps().any(|step| self.has_many_tasks(step)), sizing)?;
        if self.upkeep.sizes.is_none() {
            self.upkeep.sizes = Some(compaction::table_sizes(connection, ALIAS)?);
            // A sync's first transaction runs alone, so nothing changes these tables meanwhile.
            let own = Bookkeeping::ALL.into_iter().map(Bookkeeping::table).filter(|own| self.upkeep.has_table(own));
            let _ = join_small_groups(connection, &Vec::from_iter(own), sizing, false);
        }

        let mut tables = Vec::new();
        for step in transaction.steps() {
            match (step, step.written_rows()) {
                (Step::Journal(..), _) => tables.push(Bookkeeping::Journal.table()),
                (_, Some((table, _))) if self.upkeep.is_small(table) && !transaction.creates(&table.name) => {
                    tables.push(table.name.clone());
                }
                _ => {}
            }
        }
        tables.retain(|table| self.checkpoints.take_turn_to_join(table));
        self.upkeep.note(transaction);
        Ok(tables)
    }

    /// No other transaction may be under way.
    pub fn commit_and_checkpoint(&mut self, connection: &Connection, sizing: &Sizing) -> Result<()> {
        let file = &self.attachment;
        // This asks DuckDB to checkpoint in place of writing the WAL, so that a crash leaves no ALTER in it
        // for other programs to fail on. The connector itself can replay one, and so does not depend on this.
        file.execute("SET checkpoint_threshold = '0B'; SET auto_checkpoint_skip_wal_threshold = 0")?;
        let outcome = connection.execute("COMMIT");
        // An error now must not pass for a failed commit. One that matters fails the next transaction too.
        let _ = file.execute("SET checkpoint_threshold = '1TB'").and_then(|()| file.checkpoint());
        if self.checkpoints.note_checkpoint() {
            // Lowering the limit empties the cache, even if it then fails.
            let _ = file.execute("SET memory_limit = '16MiB'");
            let _ = file.execute(&format!("SET memory_limit = '{}B'", sizing.resources.engine_bytes));
        }
        outcome
    }

    /// Does nothing if another process has the file. Once the sync's own commits are checkpointed, this cannot fail.
    pub fn compact(&mut self, connection: &Connection, tables: &[&TableName], sizing: &Sizing) -> Result<()> {
        if !tables.iter().any(|table| self.upkeep.may_have_waste(table)) {
            return Ok(());
        }
        // Moved rows get row groups of the standard size.
        if self.checkpoints.row_group_rows != ROW_GROUP_ROWS {
            self.attachment.detach()?;
        }
        if self.attachment.attach(ROW_GROUP_ROWS, false)? {
            // Only now does the file show what each row group takes.
            self.attachment.checkpoint()?;
            self.use_workers(false, sizing)?;
            self.upkeep.run(connection, &self.attachment, sizing, tables);
            self.attachment.abandon();
        }
        Ok(())
    }

    fn has_many_tasks(&self, step: &Step) -> bool {
        match step {
            Step::Merge(merge) => {
                merge.rows.len() >= 2 * self.checkpoints.row_group_rows
                    || self.upkeep.stored_rows(&merge.table.name) >= LARGE_TABLE_ROWS
            }
            Step::AddVersions(_, rows) => rows.len() >= self.checkpoints.row_group_rows,
            step => matches!(step, Step::Rebuild(_) | Step::Backfill(_) | Step::CopyGenerations { .. }),
        }
    }

    /// A connection busy-waits while one of DuckDB's worker threads runs its task. That doubles the cost
    /// of a statement that has only one task, so workers are on only for those that have many.
    fn use_workers(&mut self, is_wanted: bool, sizing: &Sizing) -> Result<()> {
        if std::mem::replace(&mut self.has_workers, is_wanted) == is_wanted {
            return Ok(());
        }
        let own_threads = if is_wanted { 1 } else { sizing.resources.threads };
        self.attachment.execute(&format!("SET external_threads = {own_threads}"))
    }
}
