//! Where rows go. A [`Target`] is what sets one kind of database apart, and [`Database`] does the rest.

pub mod duckdb;
mod ducklake;
mod extensions;
mod file;
mod motherduck;

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::array::RecordBatch;

use self::duckdb::connection::{self, Connection, Relation};
pub use self::duckdb::database::Database;
pub use self::duckdb::transaction::{Failure, Transaction, Writer};
pub use extensions::install_extensions;

use crate::config::{Address, Config};
use crate::error::{Error, Result};
use crate::plan::StreamPlan;
use crate::schema::table::TableName;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Creates nothing, not even the file.
    Read,
    /// Writes, but leaves a missing file to the first sync.
    Check,
    Write {
        most_columns: usize,
    },
}

/// Readies the process for [`open`]. A command that starts a thread before that must call this first.
pub fn prepare_process(config: &Config) -> Result<()> {
    match config.address {
        Address::File(_) | Address::Memory => Ok(()),
        _ => extensions::ensure_writable_home(),
    }
}

pub fn open(config: &Config, access: Access) -> Result<Database> {
    prepare_process(config)?;
    Ok(Database::new(match &config.address {
        Address::File(file) => Arc::new(file::File::open(Some(file), &config.engine, access)?),
        Address::Memory => Arc::new(file::File::open(None, &config.engine, access)?),
        Address::MotherDuck(address) => Arc::new(motherduck::MotherDuck::new(address, &config.engine)),
        Address::DuckLake(address) => Arc::new(ducklake::DuckLake::new(address, &config.engine, access)),
    }))
}

/// When rows are written, and by how many threads.
#[derive(Debug, Clone, Copy)]
pub struct FlushPolicy {
    pub decoders: usize,
    /// How many transactions may be under way at once.
    pub writers: usize,
    /// When waiting rows take more memory than this, the largest streams are flushed.
    pub buffer_bytes: usize,
    /// A state sends a stream's rows to the journal up to this size, and to their table beyond it.
    pub journal_bytes: usize,
    /// Streams share a transaction up to these totals.
    pub streams_per_transaction: usize,
    pub columns_per_transaction: usize,
    pub bytes_per_transaction: usize,
    /// Commit when a state is pending and input has been idle for this long.
    pub idle_timeout: Duration,
    /// Commit when a state has been pending for this long.
    pub max_state_latency: Duration,
}

/// The most that one flush of a stream takes. A stream that has this much is flushed.
#[derive(Debug, Clone, Copy)]
pub struct BatchSize {
    pub rows: usize,
    pub bytes: usize,
}

/// Shared with the thread that runs a statement, which may outlive a deadline.
pub type SharedConnection = Arc<Mutex<::duckdb::Connection>>;

/// One kind of database. Retrying, fencing and all SQL are shared, so the defaults here suit a plain one.
pub trait Target: Send + Sync {
    /// A new connection, and the database's name in SQL.
    fn connect(&self) -> Result<(::duckdb::Connection, String)>;

    /// What an engine's error text means for the user. DuckDB's API gives only the text.
    fn classify(&self, text: &str) -> Error;

    /// Whether a transient error is worth another attempt on a new connection.
    fn retries(&self) -> bool;

    /// What the server knows this connection by.
    fn session(&self, _connection: &SharedConnection) -> Option<String> {
        None
    }

    /// Has the server roll back what a lost connection left open. Gives `false` if it could not be asked.
    fn end_session(&self, _connection: &SharedConnection, _session: &str) -> bool {
        true
    }

    /// Called after a transient failure, once no connection is left, so that the next one starts afresh.
    fn stop_engine(&self) {}

    /// Whether all work must take turns on one connection.
    fn has_one_connection(&self) -> bool {
        false
    }

    /// Whether its tables are Parquet files, which hold fewer types. Known once a connection has been made.
    fn is_ducklake(&self) -> bool {
        false
    }

    /// Known once a connection has been made.
    fn flush_policy(&self) -> FlushPolicy;

    fn batch_size(&self, stream: &StreamPlan) -> BatchSize;

    /// What to flush at once, now that the stream has filled a batch with rows of this size. `None` keeps to the batch.
    fn flush_size(&self, _stream: &StreamPlan, _row_bytes: usize) -> Option<BatchSize> {
        None
    }

    /// Whether one transaction can copy a table whose rows take this many bytes each.
    fn can_copy(&self, _row_bytes: usize) -> bool {
        true
    }

    /// Refuses a stream that the target could not write.
    fn check_fits(&self, _stream: &StreamPlan) -> Result<()> {
        Ok(())
    }

    /// The type of the journal's batches.
    fn blob_type(&self) -> &'static str {
        "BLOB"
    }

    fn run(&self, connection: &SharedConnection, statement: &str) -> Result<Vec<RecordBatch>> {
        connection::run(connection, statement).map_err(|text| self.classify(&text))
    }

    /// Makes batches readable by SQL on the target.
    fn upload(&self, _connection: &SharedConnection, batches: Vec<RecordBatch>) -> Result<Relation> {
        Ok(Relation::scan(batches))
    }

    /// Whether the database must be released before this transaction, once all earlier ones have ended.
    fn needs_release(&self, _transaction: &Transaction) -> bool {
        false
    }

    /// Whether no later transaction may start until this one has ended. Asked once for each, in order.
    fn is_barrier(&self, _transaction: &Transaction) -> bool {
        false
    }

    /// Taken before each transaction, and dropped after it.
    fn lock(&self) -> Result<Option<Box<dyn Any>>> {
        Ok(None)
    }

    fn begin(&self, connection: &Connection, _transaction: &Transaction) -> Result<()> {
        connection.execute("BEGIN")
    }

    fn commit(&self, connection: &Connection, _transaction: &Transaction) -> Result<()> {
        connection.execute("COMMIT")
    }

    /// Takes the database back after [`Self::release`]. Without `waits`, gives `false` if another process has it.
    fn acquire(&self, _waits: bool) -> Result<bool> {
        Ok(true)
    }

    /// Lets other processes use the database. No transaction is under way.
    fn release(&self) -> Result<()> {
        Ok(())
    }

    /// Tidies the tables that a sync has written, after its last acknowledgement. This cannot fail the sync.
    fn upkeep(&self, _connection: &Connection, _tables: &[&TableName]) {}
}
