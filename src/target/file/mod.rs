//! A local DuckDB file. It is attached only while there is something to write, so that others can read it.

mod create;
pub mod errors;

use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::duckdb::connection::Connection;
use super::duckdb::engine::{self, Resources};
use super::duckdb::errors::{classify, first_line};
use super::{Access, BatchSize, FlushPolicy, Target, Transaction};
use crate::config::{EngineOptions, LocalFile};
use crate::error::{Error, Result};
use crate::plan::StreamPlan;
use crate::plan::steps::Step;
use crate::protocol::output;
use crate::sql::literal;
use crate::{failpoint, shutdown};

/// The file's name in SQL. A fixed one cannot clash with a schema that is named like the file.
const ALIAS: &str = "_airbyte_destination";
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);
const MIB: usize = 1 << 20;
const BLOCK_BYTES: usize = 256 << 10;
const ROW_GROUP_ROWS: usize = 122_880;
const COLUMNS_PER_CHECKPOINT: usize = 400;
const BYTES_PER_CHECKPOINT: usize = 48 * MIB;

pub struct File {
    /// `None` stands for an empty database in memory, which stays attached.
    file: Option<LocalFile>,
    access: Access,
    resources: Resources,
    engine: Mutex<Engine>,
}

struct Engine {
    /// Attaches and detaches the file, and so never has it as its default database.
    connection: duckdb::Connection,
    is_attached: bool,
    /// What has been written since the last checkpoint.
    columns: usize,
    bytes: usize,
}

fn explain(text: &str, file: Option<&LocalFile>) -> Error {
    classify(text, &file.map_or(":memory:".to_owned(), |file| file.path.display().to_string()), errors::RULES)
}

impl File {
    /// Without a `file`, or when there is none yet and `access` makes none, the database is an empty one in memory.
    pub fn open(mut file: Option<&LocalFile>, options: &EngineOptions, access: Access) -> Result<Self> {
        let tuning =
            [("max_vacuum_tasks", "0"), ("zstd_min_string_length", "256"), ("write_buffer_row_group_count", "1")];
        // Attaching, unlike opening, can also replay a WAL that has an ALTER in it.
        let connection =
            engine::open(":memory:", options, &tuning).map_err(|error| Error::bug(first_line(&error.to_string())))?;
        let spill_folder = file.map(|file| create::beside(&file.path, ".tmp"));
        let most_columns = if let Access::Write { most_columns } = access { most_columns } else { 0 };
        let bytes_per_thread = 5 * BLOCK_BYTES * most_columns;
        let resources = engine::configure(&connection, options, spill_folder.as_deref(), bytes_per_thread)?;

        if let Some(missing) = file.filter(|file| !create::holds_data(&file.path)) {
            let shortfall = bytes_per_thread.div_ceil(resources.engine_bytes.max(1)).next_power_of_two();
            let format = format!("BLOCK_SIZE {}, STORAGE_VERSION 'v1.3.0'", (BLOCK_BYTES / shortfall).max(32 << 10));
            match access {
                Access::Read => {}
                Access::Check => create::create_aside(&connection, missing, &format, |made, _| fs::remove_file(made))?,
                Access::Write { .. } => {
                    create::create_aside(&connection, missing, &format, |made, path| fs::rename(made, path))?
                }
            }
            file = file.filter(|_| matches!(access, Access::Write { .. }));
        }
        if file.is_none() {
            connection.execute_batch(&format!("ATTACH ':memory:' AS {ALIAS}")).map_err(Error::bug)?;
        }
        connection.execute_batch("SET checkpoint_threshold = '1TB'").map_err(Error::bug)?;
        let engine = Mutex::new(Engine { connection, is_attached: file.is_none(), columns: 0, bytes: 0 });
        Ok(Self { file: file.cloned(), access, resources, engine })
    }

    fn engine(&self) -> MutexGuard<'_, Engine> {
        self.engine.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Target for File {
    fn connect(&self) -> Result<(duckdb::Connection, String)> {
        let connection = self.engine().connection.try_clone().map_err(Error::bug)?;
        connection.execute_batch(&format!("USE {ALIAS}")).map_err(Error::bug)?;
        Ok((connection, ALIAS.to_owned()))
    }

    fn classify(&self, text: &str) -> Error {
        explain(text, self.file.as_ref())
    }

    fn retries(&self) -> bool {
        false
    }

    fn flush_policy(&self) -> FlushPolicy {
        let Resources { threads, engine_bytes } = self.resources;
        FlushPolicy {
            decoders: threads.min(8),
            writers: threads.min(4).min(engine_bytes / (128 * MIB)).max(1),
            buffer_bytes: (engine_bytes / 4).min(128 * MIB),
            journal_bytes: 4 * MIB,
            streams_per_transaction: 100,
            columns_per_transaction: 200,
            bytes_per_transaction: BYTES_PER_CHECKPOINT,
            idle_timeout: Duration::from_millis(250),
            max_state_latency: Duration::from_secs(5),
        }
    }

    fn batch_size(&self, stream: &StreamPlan) -> BatchSize {
        BatchSize { rows: if stream.columns.len() > 256 { 2048 } else { ROW_GROUP_ROWS }, bytes: BYTES_PER_CHECKPOINT }
    }

    fn blob_type(&self) -> &'static str {
        "BLOB USING COMPRESSION uncompressed"
    }

    /// Such a transaction ends in a checkpoint.
    fn runs_alone(&self, transaction: &Transaction) -> bool {
        let mut engine = self.engine();
        for step in transaction.steps() {
            if let Step::Journal(_, rows) = step {
                engine.bytes += rows.bytes();
            } else if let Some((table, rows)) = step.written_rows().filter(|(_, rows)| rows.len() < ROW_GROUP_ROWS) {
                engine.bytes += rows.bytes();
                engine.columns += table.columns().count();
            }
        }
        let is_alter = |step: &Step| matches!(step, Step::AddColumn(..) | Step::Rebuild { .. } | Step::Swap { .. });
        let is_due = engine.columns >= COLUMNS_PER_CHECKPOINT
            || engine.bytes >= BYTES_PER_CHECKPOINT / 2
            || transaction.steps().any(is_alter);
        if is_due {
            (engine.columns, engine.bytes) = (0, 0);
        }
        is_due
    }

    fn commit(&self, connection: &Connection, transaction: &Transaction) -> Result<()> {
        if !transaction.is_alone {
            return connection.execute("COMMIT");
        }
        // Skipping the WAL is a hint, which saves writing the rows twice.
        connection.execute("SET checkpoint_threshold = '0B'; SET auto_checkpoint_skip_wal_threshold = 0")?;
        let outcome = connection.execute("COMMIT");
        outcome.and(connection.execute("SET checkpoint_threshold = '1TB'"))
    }

    fn acquire(&self, waits: bool) -> Result<bool> {
        let mut engine = self.engine();
        let Some(file) = self.file.as_ref().filter(|_| !engine.is_attached) else { return Ok(true) };
        if !create::holds_data(&file.path) {
            return Err(Error::transient(format!(
                "{} was removed during the sync. Run the sync again.",
                file.path.display()
            )));
        }
        let mode = if self.access == Access::Read { "READ_ONLY" } else { "READ_WRITE" };
        let attach = format!("ATTACH {} AS {ALIAS} (TYPE duckdb, {mode})", literal(&file.path.to_string_lossy()));
        let (started, mut has_waited) = (Instant::now(), false);
        while let Err(text) = engine.connection.execute_batch(&attach).map_err(|error| error.to_string()) {
            if errors::is_lock_conflict(&text) && !waits {
                return Ok(false);
            }
            if !errors::is_lock_conflict(&text) || started.elapsed() >= file.lock_timeout {
                return Err(self.classify(&text));
            }
            if !std::mem::replace(&mut has_waited, true) {
                let (path, seconds) = (file.path.display(), file.lock_timeout.as_secs());
                output::info(format!("Another process has {path} open. Waiting up to {seconds} s for its lock."));
            }
            shutdown::sleep(LOCK_POLL_INTERVAL)?;
        }
        engine.is_attached = true;
        Ok(true)
    }

    /// Detaching would checkpoint too, but hides a failure.
    fn release(&self) -> Result<()> {
        let mut engine = self.engine();
        if self.file.is_some() && engine.is_attached {
            failpoint::crash("before_checkpoint");
            let statements = format!("CHECKPOINT {ALIAS}; DETACH {ALIAS}");
            engine.connection.execute_batch(&statements).map_err(|error| self.classify(&error.to_string()))?;
            (engine.is_attached, engine.columns, engine.bytes) = (false, 0, 0);
        }
        Ok(())
    }
}
