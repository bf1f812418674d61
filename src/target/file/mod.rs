//! A local DuckDB file. It is attached only while there is something to write, so that others can read it.

mod attachment;
mod checkpoints;
mod compaction;
mod create;
pub mod errors;
mod row_groups;
mod sizing;
mod storage;
mod upkeep;

use std::fs;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use arrow::array::RecordBatch;

use self::attachment::{ALIAS, Attachment};
use self::checkpoints::CheckpointPolicy;
use self::sizing::{BLOCK_BYTES, BLOCKS_PER_COLUMN, Sizing, written_columns};
use self::storage::Storage;
use super::duckdb::connection::{Connection, Relation};
use super::duckdb::engine::{self, Resources};
use super::duckdb::errors::first_line;
use super::{Access, BatchSize, FlushPolicy, SharedConnection, Target, Transaction};
use crate::config::{EngineOptions, LocalFile};
use crate::error::{Error, Result};
use crate::plan::StreamPlan;
use crate::protocol::output;
use crate::schema::table::TableName;

/// The oldest that compresses strings in one pass.
const STORAGE_VERSION: &str = "v1.3.0";
/// Blocks beyond these are freed as usual.
const MOST_POOLED_BYTES: usize = 128 << 20;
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
    storage: Mutex<Storage>,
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

        // Without a pool, each checkpoint gives its blocks back to the kernel, and the next write faults them in again.
        let pool = format!("SET block_allocator_memory = '{}B'", (resources.engine_bytes / 4).min(MOST_POOLED_BYTES));
        // DuckDB refuses to shrink a pool, so a larger one from `settings` stays.
        let _ = connection.execute_batch(&pool);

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
        Ok(Self { file: file.cloned(), resources, sizing, storage: Mutex::new(Storage::new(attachment)) })
    }

    fn storage(&self) -> MutexGuard<'_, Storage> {
        self.storage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sizing(&self) -> Sizing {
        self.sizing.get().copied().unwrap_or(Sizing { resources: self.resources, block_bytes: BLOCK_BYTES })
    }
}

impl Target for File {
    fn connect(&self) -> Result<(duckdb::Connection, String)> {
        let connection = self.storage().attachment.connection.try_clone().map_err(Error::bug)?;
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
        let size = self.sizing().flush_size(written_columns(stream), row_bytes, stream.mode.dedup().is_some())?;
        // Working out a history takes several times the memory of its rows.
        Some(BatchSize { bytes: size.bytes / if stream.config.has_history { 2 } else { 1 }, ..size })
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

    fn upload(&self, _connection: &SharedConnection, batches: Vec<RecordBatch>) -> Result<Relation> {
        let row_group_rows = self.storage().checkpoints.row_group_rows;
        Ok(Relation::parallel_scan(batches, row_group_rows, self.flush_policy().writers))
    }

    fn needs_release(&self, transaction: &Transaction) -> bool {
        self.storage().checkpoints.better_row_group(transaction, &self.sizing()).is_some()
    }

    fn is_barrier(&self, transaction: &Transaction) -> bool {
        let (storage, sizing) = (&mut *self.storage(), self.sizing());
        if let Some(rows) = storage.checkpoints.better_row_group(transaction, &sizing) {
            storage.checkpoints.row_group_rows = rows;
        }
        storage.checkpoints.schedule(transaction, &sizing, storage.upkeep.table_count())
    }

    fn begin(&self, connection: &Connection, transaction: &Transaction) -> Result<()> {
        let tables = self.storage().prepare(connection, transaction, &self.sizing())?;
        // The write does not depend on this, and reports whatever is wrong with the database.
        let compact = compaction::join_small_groups(connection, &tables, &self.sizing(), true).unwrap_or_default();
        compact.into_iter().for_each(|table| self.storage().upkeep.note_compact(table));
        connection.execute("BEGIN")
    }

    fn commit(&self, connection: &Connection, transaction: &Transaction) -> Result<()> {
        let mut storage = self.storage();
        if transaction.is_barrier && storage.checkpoints.is_due {
            return storage.commit_and_checkpoint(connection, &self.sizing());
        }
        drop(storage);
        connection.execute("COMMIT")
    }

    fn acquire(&self, waits: bool) -> Result<bool> {
        let storage = &mut *self.storage();
        let is_attached = storage.attachment.attach(storage.checkpoints.row_group_rows, waits)?;
        if is_attached && self.file.is_some() && self.sizing.get().is_none() {
            let _ =
                self.sizing.set(Sizing { resources: self.resources, block_bytes: storage.attachment.block_bytes()? });
        }
        Ok(is_attached)
    }

    fn release(&self) -> Result<()> {
        let mut storage = self.storage();
        storage.checkpoints = CheckpointPolicy::new(storage.checkpoints.row_group_rows);
        storage.attachment.detach()
    }

    fn upkeep(&self, connection: &Connection, tables: &[&TableName]) {
        // What has failed here fails again in `release`, if it matters.
        if let Err(error) = self.storage().compact(connection, tables, &self.sizing()) {
            output::info(format!("The file was not compacted. {error}"));
        }
    }
}
