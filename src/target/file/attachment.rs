//! Attaches and detaches the file. While it is attached, no other process can open it.

use std::time::{Duration, Instant};

use super::sizing::ROW_GROUP_ROWS;
use super::{create, errors};
use crate::config::LocalFile;
use crate::error::{Error, Result};
use crate::protocol::output;
use crate::sql::literal;
use crate::{failpoint, shutdown};

/// The file's name in SQL. A fixed one cannot clash with a schema that is named like the file.
pub const ALIAS: &str = "_airbyte_destination";
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Attachment {
    /// Never has the file as its default database, which could then not be detached.
    pub connection: duckdb::Connection,
    /// `None` stands for an empty database in memory, which stays attached.
    file: Option<LocalFile>,
    is_read_only: bool,
    is_attached: bool,
}

impl Attachment {
    pub fn new(connection: duckdb::Connection, file: Option<&LocalFile>, is_read_only: bool) -> Result<Self> {
        let attachment = Self { connection, file: file.cloned(), is_read_only, is_attached: file.is_none() };
        if file.is_none() {
            attachment.execute(&format!("ATTACH ':memory:' AS {ALIAS}"))?;
        }
        Ok(attachment)
    }

    /// Without `waits`, gives `false` if another process has the file.
    pub fn attach(&mut self, row_group_rows: usize, waits: bool) -> Result<bool> {
        let Some(file) = self.file.clone().filter(|_| !self.is_attached) else { return Ok(true) };
        let (path, started, mut has_waited) = (file.path.display(), Instant::now(), false);
        loop {
            if !create::holds_data(&file.path) {
                return Err(Error::transient(format!("{path} was removed during the sync. Run the sync again.")));
            }
            // Replayed with smaller row groups than it was written with, a WAL can lose rows.
            let rows = if create::has_wal(&file.path) { ROW_GROUP_ROWS } else { row_group_rows };
            let mode = if self.is_read_only { "READ_ONLY".to_owned() } else { format!("ROW_GROUP_SIZE {rows}") };
            let attach = format!("ATTACH {} AS {ALIAS} (TYPE duckdb, {mode})", literal(&file.path.to_string_lossy()));
            let Err(text) = self.connection.execute_batch(&attach).map_err(|error| error.to_string()) else {
                self.is_attached = true;
                if rows == row_group_rows {
                    return Ok(true);
                }
                self.detach()?;
                continue;
            };
            if errors::is_lock_conflict(&text) && !waits {
                return Ok(false);
            }
            if !errors::is_lock_conflict(&text) || started.elapsed() >= file.lock_timeout {
                return Err(errors::explain(&text, Some(&file)));
            }
            if !std::mem::replace(&mut has_waited, true) {
                let seconds = file.lock_timeout.as_secs();
                output::info(format!("Another process has {path} open. Waiting up to {seconds} s for its lock."));
            }
            shutdown::sleep(LOCK_POLL_INTERVAL)?;
        }
    }

    /// Detaching would checkpoint by itself, but hides a failure.
    pub fn detach(&mut self) -> Result<()> {
        if self.file.is_some() && self.is_attached {
            failpoint::crash("before_checkpoint");
            self.checkpoint()?;
            self.execute(&format!("DETACH {ALIAS}"))?;
            self.is_attached = false;
        }
        Ok(())
    }

    /// Detaches if it can. All that matters must have been checkpointed.
    pub fn abandon(&mut self) {
        self.is_attached = self.detach().is_ok() && self.is_attached;
    }

    /// Whether the file's disk has this much room, as far as is known.
    pub fn has_free_bytes(&self, bytes: usize) -> bool {
        let disk = self.file.as_ref().and_then(|file| rustix::fs::statvfs(&file.path).ok());
        disk.is_none_or(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >= bytes as u64)
    }

    pub fn checkpoint(&self) -> Result<()> {
        if self.is_attached && !self.is_read_only { self.execute(&format!("CHECKPOINT {ALIAS}")) } else { Ok(()) }
    }

    /// Fixed when the file is created.
    pub fn block_bytes(&self) -> Result<usize> {
        let query = format!("SELECT block_size FROM pragma_database_size() WHERE database_name = '{ALIAS}'");
        self.connection.query_row(&query, [], |row| row.get(0)).map(|bytes: i64| bytes as usize).map_err(Error::bug)
    }

    pub fn execute(&self, statements: &str) -> Result<()> {
        let outcome = self.connection.execute_batch(statements);
        outcome.map_err(|error| errors::explain(&error.to_string(), self.file.as_ref()))
    }
}
