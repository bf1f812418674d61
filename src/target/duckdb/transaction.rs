//! Commits steps: all of them or none, never twice, and never after a newer sync has taken over.

use super::connection::Connection;
use super::database::{Database, End};
use super::errors::without_cause;
use crate::error::{Error, Result};
use crate::plan::run_id::RunId;
use crate::plan::steps::{RowCounts, Step};
use crate::schema::table::TableName;

#[derive(Default)]
pub struct Transaction {
    /// The steps of each stream that takes part.
    pub parts: Vec<Vec<Step>>,
    /// No later transaction starts until it has ended.
    pub is_barrier: bool,
}

impl Transaction {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.parts.iter().flatten()
    }

    pub fn creates(&self, table: &TableName) -> bool {
        self.steps().any(|step| matches!(step, Step::Create(new) | Step::Recreate(new) if new.name == *table))
    }
}

/// A fencing token: the right to run one transaction at a time, for as long as its row in the writers table exists.
///
/// Each transaction first raises that row's commit number. So a retry sees whether the attempt before
/// it has committed, and a newer sync stops this one by deleting the row.
#[derive(Debug)]
pub struct Writer {
    pub(super) run: RunId,
    pub(super) number: usize,
    pub(super) commits: u64,
}

#[derive(Debug)]
pub enum Failure {
    /// The database refused what was asked for one of the streams. It may still take the others'.
    Stream(Error),
    /// No transaction of this sync can succeed.
    Sync(Error),
}

impl Database {
    pub fn needs_release(&self, transaction: &Transaction) -> bool {
        self.target.needs_release(transaction)
    }

    pub fn is_barrier(&self, transaction: &Transaction) -> bool {
        self.target.is_barrier(transaction)
    }

    /// Gives each part's counts. `await_turn` is called just before the commit, and calls that off by failing.
    pub fn commit(
        &self,
        writer: &mut Writer,
        transaction: &Transaction,
        mut await_turn: impl FnMut() -> Result<()>,
    ) -> Result<Vec<RowCounts>, Failure> {
        writer.commits += 1;
        // These outlive an attempt, in case its commit went through and only the reply was lost.
        let mut counts = Vec::new();
        let mut has_begun = false;
        let outcome = self.in_transaction(transaction, |connection| {
            has_begun = false;
            if !connection.advance(writer)? {
                return Ok(End::Rollback(()));
            }
            has_begun = true;
            counts = connection.run_steps(transaction)?;
            await_turn().map(End::Commit)
        });
        match outcome {
            Ok(()) => Ok(counts),
            Err(error) if has_begun && !error.kind.is_transient() => {
                let is_plain = transaction.steps().filter_map(Step::written_rows).all(|(table, _)| table.is_plain());
                Err(Failure::Stream(if is_plain { error } else { without_cause(error) }))
            }
            Err(error) => Err(Failure::Sync(error)),
        }
    }
}

impl Connection {
    /// Gives `false` if an earlier attempt has committed.
    fn advance(&self, Writer { run, number, commits }: &Writer) -> Result<bool> {
        if self.query_number(&self.sql.advance_writer(*run, *number, *commits))? > 0 {
            return Ok(true);
        }
        if self.query_number(&self.sql.count_writers(*run))? > 0 {
            return Ok(false);
        }
        Err(Error::system(
            "A newer sync has taken over a table that this one was writing, so this one stops without changing it. \
             Let only one sync at a time write to a table.",
        ))
    }
}
