//! A MotherDuck database, reached through its DuckDB extension.

mod connect;
mod errors;
#[cfg(feature = "test-hooks")]
mod stand_in;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use arrow::array::RecordBatch;

use super::duckdb::connection::{self, Connection, Relation};
use super::duckdb::engine::Resources;
use super::duckdb::errors::classify;
use super::{BatchSize, FlushPolicy, SharedConnection, Target, Transaction};
use crate::config::{self, EngineOptions};
use crate::error::{Error, FailureKind, Result};
use crate::failpoint;
use crate::plan::StreamPlan;
use crate::sql::{identifier, literal};

const MIB: usize = 1 << 20;

pub struct MotherDuck {
    address: config::MotherDuck,
    options: EngineOptions,
    /// The connection that the others are cloned from, and the database's name. `None` after a failure.
    engine: Mutex<Option<(duckdb::Connection, String)>>,
    resources: OnceLock<Resources>,
}

/// Installs MotherDuck's extension ahead of its first use.
pub fn install_extension(options: &EngineOptions) -> Result<()> {
    connect::install_extension(options).map_err(|text| explain(&text, None))
}

fn explain(text: &str, database: Option<&str>) -> Error {
    classify(text, &identifier(database.unwrap_or("my_db")), errors::RULES)
}

impl MotherDuck {
    pub fn open(address: &config::MotherDuck, options: &EngineOptions) -> Result<Self> {
        connect::ensure_writable_home()?;
        Ok(Self {
            address: address.clone(),
            options: options.clone(),
            engine: Mutex::default(),
            resources: OnceLock::new(),
        })
    }

    fn engine(&self) -> MutexGuard<'_, Option<(duckdb::Connection, String)>> {
        self.engine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn resources(&self) -> Resources {
        self.resources.get().copied().unwrap_or(Resources { threads: 1, engine_bytes: 0 })
    }

    /// After a transient error, the next connection starts a new engine.
    fn note_failure(&self, error: &Error) {
        if error.kind == FailureKind::Transient {
            self.engine().take();
        }
    }
}

impl Target for MotherDuck {
    fn connect(&self) -> Result<(duckdb::Connection, String)> {
        let mut engine = self.engine();
        let (first, database) = match &mut *engine {
            Some(engine) => engine,
            None => {
                let (connection, database, resources) = connect::connect(&self.address, &self.options)?;
                let _ = self.resources.set(resources);
                engine.insert((connection, database))
            }
        };
        let connection = first.try_clone().map_err(Error::bug)?;
        let use_database = format!("USE {}", identifier(database));
        connection.execute_batch(&use_database).map_err(|error| self.classify(&error.to_string()))?;
        Ok((connection, database.clone()))
    }

    fn classify(&self, text: &str) -> Error {
        explain(text, self.address.database.as_deref())
    }

    fn retries(&self) -> bool {
        true
    }

    fn flush_policy(&self) -> FlushPolicy {
        let Resources { threads, engine_bytes } = self.resources();
        FlushPolicy {
            decoders: threads.min(8),
            writers: 1,
            buffer_bytes: (engine_bytes / 4).min(128 * MIB),
            journal_bytes: 4 * MIB,
            streams_per_transaction: 20,
            columns_per_transaction: usize::MAX,
            bytes_per_transaction: 64 * MIB,
            idle_timeout: Duration::from_secs(2),
            max_state_latency: Duration::from_secs(60),
        }
    }

    fn batch_size(&self, _stream: &StreamPlan) -> BatchSize {
        BatchSize { rows: 100_000, bytes: 64 * MIB }
    }

    /// Calls can hang for ever, so each has a deadline.
    fn run(&self, connection: &SharedConnection, statement: &str) -> Result<Vec<RecordBatch>> {
        let interrupt = connection.lock().unwrap_or_else(PoisonError::into_inner).interrupt_handle();
        let (connection, statement) = (Arc::clone(connection), statement.to_owned());
        let call = move || before_round_trip(&statement).map_or_else(|| connection::run(&connection, &statement), Err);
        let reply = connect::within(self.address.deadline, call).inspect_err(|_| interrupt.interrupt());
        reply.and_then(|reply| reply.map_err(|text| self.classify(&text))).inspect_err(|error| self.note_failure(error))
    }

    /// A local Parquet file is the upload route that MotherDuck recommends, and that its own loaders use.
    fn upload(&self, connection: &SharedConnection, batches: Vec<RecordBatch>) -> Result<Relation> {
        let folder = self.options.temp_directory.clone().unwrap_or_else(std::env::temp_dir);
        let file = tempfile::Builder::new().suffix(".parquet").tempfile_in(&folder).map_err(|error| {
            Error::config(format!(
                "Cannot write to {}: {error}. Set temp_directory to a writable folder.",
                folder.display()
            ))
        })?;
        let (scan, path) = (Relation::scan(batches), literal(&file.path().to_string_lossy()));
        let copy = format!("COPY (FROM {}) TO {path} (FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false)", scan.sql);
        connection::run(connection, &copy).map_err(|text| self.classify(&text))?;
        Ok(Relation { sql: format!("read_parquet({path})"), _backing: Box::new(file) })
    }

    fn commit(&self, connection: &Connection, _transaction: &Transaction) -> Result<()> {
        connection.execute("COMMIT")?;
        let lost_reply = failpoint::text("remote_commit_reply").map(|text| self.classify(&text));
        lost_reply.inspect(|error| self.note_failure(error)).map_or(Ok(()), Err)
    }
}

/// The error, if any, that a test wants in place of this statement's result.
fn before_round_trip(_statement: &str) -> Option<String> {
    #[cfg(feature = "test-hooks")]
    stand_in::log(_statement);
    failpoint::text("remote_statement")
}
