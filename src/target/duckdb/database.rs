//! A target as a sync sees it: something to inspect, take over, commit to and close.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::connection::Connection;
use super::transaction::Transaction;
use crate::error::{FailureKind, Result};
use crate::plan::StreamPlan;
use crate::protocol::output;
use crate::schema::table::TableName;
use crate::target::{BatchSize, FlushPolicy, Target};
use crate::{failpoint, shutdown};

const RETRIES: usize = 5;
const FIRST_RETRY_DELAY_MS: usize = 500;

pub struct Database {
    pub(super) target: Arc<dyn Target>,
    idle: Mutex<Vec<Connection>>,
}

/// How a transaction is to end, and what it then gives.
pub(super) enum End<T> {
    Commit(T),
    Rollback(T),
}

impl Database {
    pub fn new(target: Arc<dyn Target>) -> Self {
        Self { target, idle: Mutex::default() }
    }

    pub fn flush_policy(&self) -> FlushPolicy {
        let policy = self.target.flush_policy();
        match failpoint::number("batch_rows") {
            Some(_) => FlushPolicy { buffer_bytes: 0, ..policy },
            None => policy,
        }
    }

    pub fn batch_size(&self, stream: &StreamPlan) -> BatchSize {
        let size = self.target.batch_size(stream);
        BatchSize { rows: failpoint::number("batch_rows").map_or(size.rows, |rows| rows.max(1)), ..size }
    }

    pub fn round_rows(&self, rows: usize) -> usize {
        self.target.round_rows(rows)
    }

    /// Whether a commit could start now, without waiting for another process.
    pub fn try_acquire(&self) -> Result<bool> {
        self.target.acquire(false)
    }

    /// Lets other processes in until the next commit. None may be under way.
    pub fn release(&self) -> Result<()> {
        self.target.release()
    }

    /// Proves that the database takes a write, and leaves nothing behind.
    pub fn check(&self) -> Result<()> {
        let table = TableName::new("main", &format!("_airbyte_check_{:08x}", fastrand::u32(..)));
        self.in_transaction(&Transaction::default(), |connection| {
            connection.read_format(&connection.read_tables()?)?;
            connection.execute(&connection.sql.create_as(&table, "SELECT 1 AS proof"))?;
            connection.execute(&connection.sql.drop(&table)).map(End::Commit)
        })?;
        self.release()
    }

    /// Makes all commits part of the database proper, and then tidies the tables that the sync has written.
    pub fn close(&self, written: &[&TableName]) -> Result<()> {
        if let Some(connection) = self.idle().last() {
            self.target.upkeep(connection, written);
        }
        self.release()
    }

    /// Runs `body` in a transaction. It is run again if the commit fails, or if only its reply is lost.
    pub(super) fn in_transaction<T>(
        &self,
        transaction: &Transaction,
        mut body: impl FnMut(&Connection) -> Result<End<T>>,
    ) -> Result<T> {
        self.with_connection(|connection| {
            self.target.begin(connection, transaction)?;
            match body(connection)? {
                End::Commit(outcome) => {
                    failpoint::crash("before_commit");
                    self.target.commit(connection, transaction)?;
                    failpoint::crash("after_commit");
                    Ok(outcome)
                }
                End::Rollback(outcome) => connection.execute("ROLLBACK").map(|()| outcome),
            }
        })
    }

    /// Runs `attempt` on a pooled connection. A transient failure runs it again, if the target retries.
    pub(super) fn with_connection<T>(&self, mut attempt: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
        let first_delay = failpoint::number("retry_delay_ms").unwrap_or(FIRST_RETRY_DELAY_MS);
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(first_delay as u64));
        let mut delays = backoff.with_max_times(RETRIES).with_jitter().build();
        loop {
            let error = match self.attempt(&mut attempt) {
                Err(error) if error.kind == FailureKind::Transient && self.target.retries() => error,
                outcome => return outcome,
            };
            let Some(delay) = delays.next() else { return Err(error) };
            output::warn(format!("Trying again in {:.1} s. {error}", delay.as_secs_f32()));
            // They have likely failed too.
            self.idle().clear();
            shutdown::sleep(delay)?;
        }
    }

    /// A connection that fails is closed, which rolls its transaction back.
    fn attempt<T>(&self, attempt: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.target.acquire(true)?;
        let pooled = self.idle().pop();
        let connection = pooled.map_or_else(|| Connection::open(&self.target), Ok)?;
        let outcome = attempt(&connection)?;
        self.idle().push(connection);
        Ok(outcome)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
