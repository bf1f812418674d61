//! A local DuckDB file. It is attached only while there is something to write, so that others can read it.

mod attachment;
mod checkpoints;
mod compaction;
mod create;
pub mod errors;
mod row_groups;
mod sizing;
mod upkeep;

use std::fs;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use arrow::array::RecordBatch;

use self::attachment::{ALIAS, Attachment};
use self::checkpoints::CheckpointPolicy;
use self::sizing::{BLOCK_BYTES, BLOCKS_PER_COLUMN, ROW_GROUP_ROWS, Sizing, written_columns};
use self::upkeep::Upkeep;
use super::duckdb::connection::{Connection, Relation};
use super::duckdb::engine::{self, Resources};
use super::duckdb::errors::first_line;
use super::duckdb::scan::Scan;
use super::{Access, BatchSize, FlushPolicy, SharedConnection, Target, Transaction};
use crate::config::{EngineOptions, LocalFile};
use crate::error::{Error, Result};
use crate::plan::StreamPlan;
use crate::plan::bookkeeping::Bookkeeping;
use crate::plan::steps::Step;
use crate::protocol::output;
use crate::schema::table::TableName;

/// The oldest that compresses strings in one pass.
const STORAGE_VERSION: &str = "v1.3.0";
const SETTINGS: [(&str, &str); 4] = [
    // See `compaction` and `checkpoints`, which take these jobs over.
    ("max_vacuum_tasks", "0"),
    ("checkpoint_threshold", "1TB"),
    // Otherwise an insert compresses its last row group only while it commits, and so one insert at a time.
    ("preserve_insertion_order", "false"),
    // At DuckDB's 4,096, one value too long for FSST leaves all of its row group's uncompressed.
    ("zstd_min_string_length", "256"),
];

pub struct File {
    file: Option<LocalFile>,
    resources: Resources,
    /// Known once the file has been attached.
    sizing: OnceLock<Sizing>,
    state: Mutex<State>,
}

struct State {
    attachment: Attachment,
    checkpoints: CheckpointPolicy,
    upkeep: Upkeep,
    has_workers: bool,
}

impl File {
    /// Without a `file`, or when there is none yet and `access` makes none, the database is an empty one in memory.
    pub fn open(mut file: Option<&LocalFile>, options: &EngineOptions, access: Access) -> Result<Self> {
        // Attaching, unlike opening, can also replay a WAL that has an ALTER in it.
        let connection =
            engine::open(":memory:", options, &SETTINGS).map_err(|error| Error::bug(first_line(&error.to_string())))?;
        let spill_folder = file.map(|file| create::beside(&file.path, ".tmp"));
        let most_columns = if let Access::Write { most_columns } = access { most_columns } else { 0 };
        let bytes_per_thread = BLOCKS_PER_COLUMN * BLOCK_BYTES * most_columns;
        let resources = engine::configure(&connection, options, spill_folder.as_deref(), bytes_per_thread)?;

        let sizing = OnceLock::new();
        if let Some(missing) = file.filter(|file| !create::holds_data(&file.path)) {
            let block_bytes = Sizing::for_new_file(resources, most_columns).block_bytes;
            let format = format!("BLOCK_SIZE {block_bytes}, STORAGE_VERSION '{STORAGE_VERSION}'");
            match access {
                // A sync would give the file blocks as small as its streams need.
                Access::Read => _ = sizing.set(Sizing { resources, block_bytes: sizing::SMALLEST_BLOCK_BYTES }),
                Access::Check => create::create_aside(&connection, missing, &format, |made, _| fs::remove_file(made))?,
                Access::Write { .. } => {
                    create::create_aside(&connection, missing, &format, |made, path| fs::rename(made, path))?
                }
            }
            file = file.filter(|_| matches!(access, Access::Write { .. }));
        }
        let attachment = Attachment::new(connection, file, access == Access::Read)?;
        let checkpoints = CheckpointPolicy::new(ROW_GROUP_ROWS);
        let state = Mutex::new(State { attachment, checkpoints, upkeep: Upkeep::default(), has_workers: true });
        Ok(Self { file: file.cloned(), resources, sizing, state })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sizing(&self) -> Sizing {
        self.sizing.get().copied().unwrap_or(Sizing { resources: self.resources, block_bytes: BLOCK_BYTES })
    }

    /// A connection busy-waits while one of DuckDB's worker threads runs its task. That doubles the cost
    /// of a statement that has only one, so workers are on only for those that read or write many row groups.
    fn use_workers(&self, state: &mut State, is_wanted: bool) -> Result<()> {
        if std::mem::replace(&mut state.has_workers, is_wanted) == is_wanted {
            return Ok(());
        }
        let own_threads = if is_wanted { 1 } else { self.resources.threads };
        state.attachment.execute(&format!("SET external_threads = {own_threads}"))
    }

    /// Readies the engine for the transaction, and gives the tables whose small row groups its rows should join.
    fn prepare(&self, connection: &Connection, transaction: &Transaction) -> Result<Vec<TableName>> {
        let state = &mut *self.state();
        if state.upkeep.sizes.is_none() {
            state.upkeep.sizes = Some(compaction::table_sizes(connection, ALIAS)?);
            // A sync's first transaction runs alone, so nothing changes these tables meanwhile.
            self.use_workers(state, false)?;
            let own: Vec<_> = Bookkeeping::ALL
                .map(Bookkeeping::table)
                .into_iter()
                .filter(|own| state.upkeep.has_table(own))
                .collect();
            let _ = compaction::join_small_groups(connection, &own, &self.sizing(), false);
        }
        let is_large = |step: &Step| match step {
            Step::Merge(merge) => {
                merge.rows.len() >= 2 * state.checkpoints.row_group_rows
                    || state.upkeep.stored_rows(&merge.table.name) >= 20 * ROW_GROUP_ROWS as u64
            }
            step => matches!(step, Step::Rebuild { .. } | Step::Backfill(_) | Step::CopyGenerations { .. }),
        };
        let is_wanted = transaction.steps().any(is_large);
        self.use_workers(state, is_wanted)?;

        let is_new = |table: &TableName| {
            transaction
                .steps()
                .any(|step| matches!(step, Step::Create(new) | Step::Recreate(new) if new.name == *table))
        };
        let written = transaction.steps().filter_map(Step::written_rows).filter(|(table, _)| !is_new(&table.name));
        let small = written.filter(|(table, _)| state.upkeep.is_small(&table.name, table.columns().count()));
        let journal =
            transaction.steps().any(|step| matches!(step, Step::Journal(..))).then(|| Bookkeeping::Journal.table());
        let tables = small.map(|(table, _)| table.name.clone()).chain(journal);
        let tables = tables.filter(|table| state.checkpoints.take_turn_to_join(table)).collect();
        state.upkeep.note(transaction);
        Ok(tables)
    }

    /// Fails only while the sync's own commits may have yet to be checkpointed.
    fn compact(&self, connection: &Connection, tables: &[&TableName]) -> Result<()> {
        let state = &mut *self.state();
        if !tables.iter().any(|table| state.upkeep.may_have_waste(table)) {
            return Ok(());
        }
        // Moved rows get row groups of the standard size.
        if state.checkpoints.row_group_rows != ROW_GROUP_ROWS {
            state.attachment.detach()?;
        }
        if state.attachment.attach(ROW_GROUP_ROWS, false)? {
            // Only now does the file show what each row group takes.
            state.attachment.checkpoint()?;
            self.use_workers(state, false)?;
            state.upkeep.run(connection, &state.attachment, &self.sizing(), tables);
            state.attachment.abandon();
        }
        Ok(())
    }
}

impl Target for File {
    fn connect(&self) -> Result<(duckdb::Connection, String)> {
        let connection = self.state().attachment.connection.try_clone().map_err(Error::bug)?;
        connection.execute_batch(&format!("USE {ALIAS}")).map_err(Error::bug)?;
        Ok((connection, ALIAS.to_owned()))
    }

    fn classify(&self, text: &str) -> Error {
        errors::explain(text, self.file.as_ref())
    }

    fn retries(&self) -> bool {
        false
    }

    fn flush_policy(&self) -> FlushPolicy {
        self.sizing().flush_policy()
    }

    fn batch_size(&self, stream: &StreamPlan) -> BatchSize {
        self.sizing().batch_size(written_columns(stream))
    }

    fn flush_size(&self, stream: &StreamPlan, row_bytes: usize) -> Option<BatchSize> {
        self.sizing().flush_size(written_columns(stream), row_bytes, stream.mode.dedup().is_some())
    }

    /// A commit compresses a whole vector of values at once.
    fn can_copy(&self, row_bytes: usize) -> bool {
        row_bytes * sizing::VECTOR_ROWS <= self.resources.engine_bytes / 8
    }

    fn check_fits(&self, stream: &StreamPlan) -> Result<()> {
        self.sizing().check_fits(written_columns(stream))
    }

    fn blob_type(&self) -> &'static str {
        "BLOB USING COMPRESSION uncompressed"
    }

    /// Rows that fill several row groups are compressed on several threads.
    fn upload(&self, _connection: &SharedConnection, batches: Vec<RecordBatch>) -> Result<Relation> {
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let row_groups = rows / self.state().checkpoints.row_group_rows;
        let scan = Scan::new(batches, row_groups.clamp(1, self.flush_policy().writers));
        Ok(Relation { sql: scan.relation(), _backing: Box::new(scan) })
    }

    fn needs_release(&self, transaction: &Transaction) -> bool {
        self.state().checkpoints.better_row_group(transaction, &self.sizing()).is_some()
    }

    fn is_barrier(&self, transaction: &Transaction) -> bool {
        let (state, sizing) = (&mut *self.state(), self.sizing());
        if let Some(rows) = state.checkpoints.better_row_group(transaction, &sizing) {
            state.checkpoints.row_group_rows = rows;
        }
        state.checkpoints.schedule(transaction, &sizing, state.upkeep.table_count())
    }

    fn begin(&self, connection: &Connection, transaction: &Transaction) -> Result<()> {
        let tables = self.prepare(connection, transaction)?;
        // The write does not depend on this, and reports whatever is wrong with the database.
        let compact = compaction::join_small_groups(connection, &tables, &self.sizing(), true).unwrap_or_default();
        compact.into_iter().for_each(|table| self.state().upkeep.note_compact(table));
        connection.execute("BEGIN")
    }

    fn commit(&self, connection: &Connection, transaction: &Transaction) -> Result<()> {
        if !(transaction.is_barrier && self.state().checkpoints.is_due) {
            return connection.execute("COMMIT");
        }
        let state = &mut *self.state();
        // This asks DuckDB to checkpoint in place of writing the WAL. If it does not, the rows are written twice.
        state.attachment.execute("SET checkpoint_threshold = '0B'; SET auto_checkpoint_skip_wal_threshold = 0")?;
        let outcome = connection.execute("COMMIT");
        // An error now must not pass for a failed commit. One that matters fails the next transaction too.
        let _ =
            state.attachment.execute("SET checkpoint_threshold = '1TB'").and_then(|()| state.attachment.checkpoint());
        if state.checkpoints.note_checkpoint() {
            // Lowering the limit frees what it can, even if it then fails.
            let _ = state.attachment.execute("SET memory_limit = '16MiB'");
            let _ = state.attachment.execute(&format!("SET memory_limit = '{}B'", self.resources.engine_bytes));
        }
        outcome
    }

    fn acquire(&self, waits: bool) -> Result<bool> {
        let state = &mut *self.state();
        let is_attached = state.attachment.attach(state.checkpoints.row_group_rows, waits)?;
        if is_attached && self.file.is_some() && self.sizing.get().is_none() {
            let _ = self.sizing.set(Sizing { resources: self.resources, block_bytes: state.attachment.block_bytes()? });
        }
        Ok(is_attached)
    }

    fn release(&self) -> Result<()> {
        let mut state = self.state();
        state.checkpoints = CheckpointPolicy::new(state.checkpoints.row_group_rows);
        state.attachment.detach()
    }

    fn upkeep(&self, connection: &Connection, tables: &[&TableName]) {
        // What has failed here fails again in `release`, if it matters.
        if let Err(error) = self.compact(connection, tables) {
            output::info(format!("The file was not compacted. {error}"));
        }
    }
}
