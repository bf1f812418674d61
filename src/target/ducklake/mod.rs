//! A DuckLake: Parquet files in a folder or a bucket, and a catalog in PostgreSQL, SQLite or a DuckDB file.

mod attach;
mod errors;
mod lock;
mod storage;
mod upkeep;

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use arrow::array::RecordBatch;

use super::duckdb::connection::{self, Connection, Relation};
use super::duckdb::deadline;
use super::duckdb::engine::Resources;
use super::{Access, BatchSize, FlushPolicy, SharedConnection, Target, Transaction};
use crate::config::{self, EngineOptions, LakeCatalog};
use crate::error::{Error, Result};
use crate::failpoint;
use crate::plan::StreamPlan;
use crate::plan::bookkeeping::Bookkeeping;
use crate::plan::steps::Step;
use crate::protocol::output;
use crate::schema::table::TableName;
use crate::sql::literal;
use attach::Engine;

const MIB: usize = 1 << 20;
/// Each thread writes row groups of its own, which should not be tiny.
const ROWS_PER_THREAD: usize = 8192;
/// What the lake is attached as, and what DuckLake then attaches its catalog as.
const LAKE: &str = "lake";
const CATALOG: &str = "__ducklake_metadata_lake";

pub struct DuckLake {
    address: config::DuckLake,
    options: EngineOptions,
    access: Access,
    /// That of the one connection. A failure ends both.
    engine: Mutex<Option<Engine>>,
    resources: OnceLock<Resources>,
}

impl DuckLake {
    pub fn new(address: &config::DuckLake, options: &EngineOptions, access: Access) -> Self {
        let (address, options) = (address.clone(), options.clone());
        Self { address, options, access, engine: Mutex::default(), resources: OnceLock::new() }
    }

    fn engine(&self) -> MutexGuard<'_, Option<Engine>> {
        self.engine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_engine<T>(&self, work: impl FnOnce(&mut Engine) -> Result<T>) -> Result<T> {
        work(self.engine().as_mut().ok_or_else(|| Error::bug("the lake is not attached"))?)
    }
}

impl Target for DuckLake {
    fn connect(&self) -> Result<(duckdb::Connection, String)> {
        self.stop_engine();
        let (address, options, access) = (self.address.clone(), self.options.clone(), self.access);
        let start = move || Engine::start(&address, &options, access);
        let (engine, connection) = deadline::within(self.address.deadline + self.address.lock_timeout, start)??;
        if self.resources.set(engine.resources).is_ok() && engine.inlines_rows {
            output::warn(
                "The lake has its own data_inlining_row_limit. DuckLake alters inlined text that holds a placeholder \
                 such as {SNAPSHOT_ID}. Set that option to 0 to keep every value exact.",
            );
        }
        *self.engine() = Some(engine);
        Ok((connection, LAKE.to_owned()))
    }

    fn classify(&self, text: &str) -> Error {
        errors::explain(text)
    }

    fn retries(&self) -> bool {
        true
    }

    fn session(&self, _connection: &SharedConnection) -> Option<String> {
        self.engine().as_ref()?.application_name.clone()
    }

    fn end_session(&self, connection: &SharedConnection, session: &str) -> bool {
        let own = format!("application_name = {}", literal(session));
        let terminate = format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {own}");
        self.run(connection, &on_postgres(CATALOG, &terminate)).is_ok()
    }

    fn stop_engine(&self) {
        let engine = self.engine().take();
        drop(engine);
    }

    /// DuckLake finds conflicts by table, and every transaction updates the writers table.
    fn has_one_connection(&self) -> bool {
        true
    }

    fn is_ducklake(&self) -> bool {
        true
    }

    fn flush_policy(&self) -> FlushPolicy {
        let (threads, engine_bytes) = self.resources.get().map_or((1, 0), |it| (it.threads, it.engine_bytes));
        FlushPolicy {
            decoders: threads.min(8),
            writers: 1,
            buffer_bytes: (engine_bytes / 4).min(256 * MIB),
            journal_bytes: 4 * MIB,
            streams_per_transaction: 100,
            columns_per_transaction: usize::MAX,
            bytes_per_transaction: 64 * MIB,
            idle_timeout: Duration::from_secs(2),
            max_state_latency: Duration::from_secs(60),
        }
    }

    /// Each batch becomes a file.
    fn batch_size(&self, _stream: &StreamPlan) -> BatchSize {
        BatchSize { rows: 2 * 122_880, bytes: 64 * MIB }
    }

    /// In a SQLite catalog, a column named `rowid` makes the deletion of one inlined row take others with it.
    fn check_fits(&self, stream: &StreamPlan) -> Result<()> {
        let is_sqlite = matches!(self.address.catalog, LakeCatalog::Sqlite(_));
        if is_sqlite && stream.config.uses_key() && stream.destination.column("rowid").is_some() {
            return Err(Error::config(
                "It has a column named rowid, with which a DuckLake on a SQLite catalog can delete the wrong rows. \
                 Deselect that field and drop its column, or use a catalog in PostgreSQL or a DuckDB file.",
            ));
        }
        Ok(())
    }

    fn run(&self, connection: &SharedConnection, statement: &str) -> Result<Vec<RecordBatch>> {
        let outcome = match self.address.catalog {
            // A call that was left behind would keep the file open beside the next engine.
            LakeCatalog::DuckDb(_) => run_or_roll_back(connection, statement),
            _ => {
                let statement = statement.to_owned();
                deadline::on_connection(connection, self.address.deadline, move |it| run_or_roll_back(it, &statement))?
            }
        };
        outcome.map_err(|text| self.classify(&text))
    }

    fn upload(&self, _connection: &SharedConnection, batches: Vec<RecordBatch>) -> Result<Relation> {
        Ok(Relation::parallel_scan(batches, ROWS_PER_THREAD, self.resources.get().map_or(1, |it| it.threads)))
    }

    fn lock(&self) -> Result<Option<Box<dyn Any>>> {
        self.with_engine(|engine| {
            let timeout = if engine.has_missed_lock { Duration::ZERO } else { self.address.lock_timeout };
            let guard = match &self.address.catalog {
                LakeCatalog::Postgres(_) if engine.application_name.is_some() => {
                    let holder = Arc::new(Mutex::new(engine.side.try_clone().map_err(Error::bug)?));
                    lock::in_postgres(self, holder, timeout)?.map(|lock| Box::new(lock) as _)
                }
                LakeCatalog::Sqlite(file) => lock::beside(&file.path, timeout)?.map(|file| Box::new(file) as _),
                _ => None,
            };
            // A holder that has frozen would otherwise cost every transaction the whole timeout.
            engine.has_missed_lock = guard.is_none();
            Ok(guard)
        })
    }

    /// DuckLake skips files by statistics that it gets wrong for some texts, so text keys must not become filters.
    fn begin(&self, connection: &Connection, transaction: &Transaction) -> Result<()> {
        let disabled = if transaction.steps().any(has_text_key) { "join_filter_pushdown" } else { "" };
        connection.execute(&format!("SET disabled_optimizers = '{disabled}'"))?;
        connection.execute("BEGIN")
    }

    fn commit(&self, connection: &Connection, _transaction: &Transaction) -> Result<()> {
        self.with_engine(|engine| engine.storage.around_commit(&engine.side, || connection.execute("COMMIT")))
    }

    fn upkeep(&self, connection: &Connection, tables: &[&TableName]) {
        failpoint::crash("before_checkpoint");
        let own = Bookkeeping::ALL.map(Bookkeeping::table);
        let outcome = upkeep::merge_small_files(self, connection, tables.iter().copied().chain(&own))
            // This folds a catalog file's WAL into it.
            .and_then(|()| connection.execute("USE memory"))
            .and_then(|()| connection.execute(&format!("DETACH {LAKE}")));
        if let Err(error) = outcome {
            output::warn(format!("All records are stored, but the next sync must merge their small files. {error}"));
        }
        self.stop_engine();
    }
}

/// The PostgreSQL extension aborts the process if it is closed with a transaction that it cannot roll back.
fn run_or_roll_back(connection: &SharedConnection, statement: &str) -> Result<Vec<RecordBatch>, String> {
    connection::run(connection, statement).inspect_err(|_| drop(connection::run(connection, "ROLLBACK")))
}

fn has_text_key(step: &Step) -> bool {
    let Step::Merge(merge) = step else { return false };
    merge.dedup.key.iter().filter_map(|name| merge.table.column(name)).any(|key| key.column_type.is_textual())
}

fn on_postgres(database: &str, statements: &str) -> String {
    format!("CALL postgres_execute('{database}', {})", literal(statements))
}
