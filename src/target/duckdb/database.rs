//! A target as a sync sees it: something to inspect, take over, commit to and close.

use std::sync::Arc;

use super::connection::Connection;
use super::pool::Pool;
use super::transaction::Transaction;
use crate::error::Result;
use crate::failpoint;
use crate::plan::StreamPlan;
use crate::schema::table::TableName;
use crate::target::{BatchSize, FlushPolicy, Target};

pub struct Database {
    pub(super) target: Arc<dyn Target>,
    pool: Pool,
}

/// How a transaction is to end, and what it then gives.
pub(super) enum End<T> {
    Commit(T),
    Rollback(T),
}

impl Database {
    pub fn new(target: Arc<dyn Target>) -> Self {
        Self { pool: Pool::new(Arc::clone(&target)), target }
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

    pub fn flush_size(&self, stream: &StreamPlan, row_bytes: usize) -> Option<BatchSize> {
        self.target.flush_size(stream, row_bytes).filter(|_| failpoint::number("batch_rows").is_none())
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
        self.pool.if_connected(|connection| self.target.upkeep(connection, written));
        self.release()
    }

    /// Runs `body` in a transaction. It is run again if the commit fails, or if only its reply is lost.
    pub(super) fn in_transaction<T>(
        &self,
        transaction: &Transaction,
        mut body: impl FnMut(&Connection) -> Result<End<T>>,
    ) -> Result<T> {
        self.with_connection(|connection| {
            let _lock = self.target.lock()?;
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
    pub(super) fn with_connection<T>(&self, attempt: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
        self.pool.run(attempt)
    }
}
