//! A MotherDuck database, reached through its DuckDB extension.

mod connect;
mod errors;
#[cfg(feature = "test-hooks")]
mod stand_in;

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use arrow::array::RecordBatch;

#[cfg(not(feature = "test-hooks"))]
use self::connection::run as round_trip;
#[cfg(feature = "test-hooks")]
use self::stand_in::round_trip;
use super::duckdb::connection::{self, Connection, Relation, as_text};
use super::duckdb::deadline;
use super::duckdb::engine::Resources;
use super::duckdb::errors::classify;
use super::{BatchSize, FlushPolicy, SharedConnection, Target, Transaction};
use crate::config::{self, EngineOptions};
use crate::error::{Error, Result};
use crate::failpoint;
use crate::plan::StreamPlan;
use crate::protocol::output;
use crate::sql::{identifier, literal};
use connect::{CONNECTION_TIMEOUT, Engine};

const MIB: usize = 1 << 20;

pub struct MotherDuck {
    address: config::MotherDuck,
    options: EngineOptions,
    engine: Mutex<Option<Engine>>,
    /// What the first engine found: its resources, and whether the database is a DuckLake.
    findings: OnceLock<(Resources, bool)>,
}

fn explain(text: &str, address: &config::MotherDuck) -> Error {
    classify(text, &identifier(&address.database), errors::RULES)
}

impl MotherDuck {
    pub fn new(address: &config::MotherDuck, options: &EngineOptions) -> Self {
        Self { address: address.clone(), options: options.clone(), engine: Mutex::default(), findings: OnceLock::new() }
    }

    fn engine(&self) -> MutexGuard<'_, Option<Engine>> {
        self.engine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_engine(&self) -> Result<Engine> {
        let (address, options) = (self.address.clone(), self.options.clone());
        // The extension may have to be downloaded first, and its own timeout is only a soft one.
        let limit = address.deadline.min(5 * CONNECTION_TIMEOUT);
        let engine = deadline::within(limit, move || connect::start(&address, &options))??;
        if self.findings.set((engine.resources, engine.is_ducklake)).is_ok() && engine.is_ducklake {
            output::warn(format!("Database {} is a DuckLake. Support for those is experimental.", engine.database));
        }
        Ok(engine)
    }

    /// For MotherDuck's preview functions, which a sync can do without.
    fn try_query(&self, connection: &SharedConnection, query: String) -> Option<String> {
        let limit = self.address.deadline.min(CONNECTION_TIMEOUT);
        let rows = deadline::on_connection(connection, limit, move |connection| round_trip(connection, &query));
        as_text(&rows.ok()?.ok()?).ok()?.pop().and_then(|[value]| value)
    }
}

impl Target for MotherDuck {
    fn connect(&self) -> Result<(duckdb::Connection, String)> {
        let mut engine = self.engine();
        let Engine { first, database, .. } = match &mut *engine {
            Some(engine) => engine,
            None => engine.insert(self.start_engine()?),
        };
        let connection = first.lock().unwrap_or_else(PoisonError::into_inner).try_clone();
        let use_database = format!("USE {}", identifier(database));
        let select = move || connection.and_then(|it| it.execute_batch(&use_database).map(|()| it));
        let connection = deadline::within(self.address.deadline, select)?;
        Ok((connection.map_err(|error| self.classify(&error.to_string()))?, database.clone()))
    }

    fn classify(&self, text: &str) -> Error {
        explain(text, &self.address)
    }

    fn retries(&self) -> bool {
        true
    }

    fn session(&self, connection: &SharedConnection) -> Option<String> {
        self.try_query(connection, "SELECT CAST(md_current_client_connection_id() AS VARCHAR)".to_owned())
    }

    fn end_session(&self, connection: &SharedConnection, session: &str) -> bool {
        self.try_query(connection, format!("SELECT md_interrupt_server_connection({})", literal(session))).is_some()
    }

    fn stop_engine(&self) {
        let engine = self.engine().take();
        drop(engine);
    }

    fn is_ducklake(&self) -> bool {
        self.findings.get().is_some_and(|(_, is_ducklake)| *is_ducklake)
    }

    /// A statement costs a round trip whatever its size, so small transactions run side by side.
    fn flush_policy(&self) -> FlushPolicy {
        let (threads, engine_bytes) = self.findings.get().map_or((1, 0), |(it, _)| (it.threads, it.engine_bytes));
        FlushPolicy {
            decoders: threads.min(8),
            // In a DuckLake, any two transactions of the connector conflict.
            writers: if self.is_ducklake() { 1 } else { 8 },
            buffer_bytes: (engine_bytes / 4).min(128 * MIB),
            journal_bytes: 4 * MIB,
            streams_per_transaction: 7,
            columns_per_transaction: usize::MAX,
            bytes_per_transaction: 32 * MIB,
            idle_timeout: Duration::from_secs(2),
            max_state_latency: Duration::from_secs(60),
        }
    }

    fn batch_size(&self, _stream: &StreamPlan) -> BatchSize {
        BatchSize { rows: 122_880, bytes: 32 * MIB }
    }

    fn run(&self, connection: &SharedConnection, statement: &str) -> Result<Vec<RecordBatch>> {
        let statement = statement.to_owned();
        let call = move |connection: &SharedConnection| {
            #[cfg(feature = "test-hooks")]
            stand_in::before_statement(connection, &statement)?;
            round_trip(connection, &statement)
        };
        deadline::on_connection(connection, self.address.deadline, call)?.map_err(|text| self.classify(&text))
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
        connection::run(connection, &copy).map_err(|text| match self.classify(&text) {
            remote if remote.kind.is_transient() => remote,
            _ => classify(&text, &identifier(&self.address.database), errors::LOCAL_RULES),
        })?;
        Ok(Relation { sql: format!("read_parquet({path}, hive_partitioning = false)"), _backing: Box::new(file) })
    }

    fn commit(&self, connection: &Connection, _transaction: &Transaction) -> Result<()> {
        connection.execute("COMMIT")?;
        failpoint::text("remote_commit_reply").map_or(Ok(()), |text| Err(self.classify(&text)))
    }
}
