//! When a local file is checkpointed, and how its engine is tuned for each kind of commit.

use super::session::Session;
use crate::error::Result;
use crate::failpoint;

/// How a commit to a local file becomes durable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Settle {
    Log,
    /// Skips the log, and needs every other session to be idle.
    ///
    /// DuckDB 1.5 cannot replay some logs that hold an `ALTER` or a rename, and silently drops the
    /// commits in them. Large loads also save writing their rows twice.
    Checkpoint,
    /// A checkpoint that also merges thin row groups. Doing so during a load would rewrite rows again and again.
    CheckpointAndCompact,
}

impl Session {
    /// Loads that run side by side each use their own thread. One that waited for a worker would spin.
    pub(super) fn share_threads(&mut self, settle: Settle) -> Result<()> {
        if self.is_remote() {
            return Ok(());
        }
        let own_threads = if settle == Settle::Log { self.resources.threads } else { 1 };
        self.execute_here(&format!("SET external_threads = {own_threads}"))
    }

    /// Loose rows stay uncompressed until a checkpoint. DuckDB's serial insert, which it picks to
    /// keep their order, copies those only once and in less memory.
    pub(super) fn tune_insert(&mut self, is_loose: bool) -> Result<()> {
        if self.is_remote() {
            return Ok(());
        }
        let compresses = !is_loose;
        self.execute_here(&format!(
            "SET SESSION preserve_insertion_order = {is_loose}; SET SESSION enable_optimistic_write = {compresses}"
        ))
    }

    pub(super) fn commit_by(&mut self, settle: Settle) -> Result<()> {
        if settle != Settle::Log {
            // DuckDB has its own allocator, so the memory of the rows just loaded is of no use to it until returned.
            mimalloc::collect(true);
        }
        if !self.is_remote() {
            let at_once = "SET checkpoint_threshold = '0B'; SET auto_checkpoint_skip_wal_threshold = 0";
            self.execute_here(&match settle {
                Settle::Log => "SET checkpoint_threshold = '1TB'".to_owned(),
                Settle::Checkpoint => format!("{at_once}; SET max_vacuum_tasks = 0"),
                Settle::CheckpointAndCompact => format!("{at_once}; SET max_vacuum_tasks = 100"),
            })?;
        }
        self.commit_transaction()
    }

    /// DuckDB caches every block that it writes, up to its memory limit. Lowering that for a moment
    /// lets them go, and keeps a long sync's memory flat. Every other session must be idle.
    pub fn release_cache(&mut self) -> Result<()> {
        if self.is_remote() {
            return Ok(());
        }
        // This fails, having freed what it can, when more than that is in use.
        let _ = self.execute_here("SET memory_limit = '16MiB'");
        self.execute_here(&format!("SET memory_limit = '{}B'", self.resources.engine_bytes))
    }

    /// Leaves a local file complete without its log. Closing would try too, but hides a failure.
    pub fn checkpoint(&mut self) -> Result<()> {
        if !self.is_remote() {
            failpoint::crash("before_checkpoint");
            self.execute("CHECKPOINT")?;
        }
        Ok(())
    }
}
