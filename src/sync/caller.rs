//! Whoever feeds a sync and keeps its states: another program under `write`, and this one under `sync`.

use std::time::{Duration, Instant};

use super::Pipeline;
use crate::error::Result;
use crate::plan::steps::{RowCounts, Step};
use crate::plan::{Plan, StreamPlan};
use crate::protocol::lines::BlockReader;
use crate::target::Database;

/// A sync calls these in the order in which they are listed, and `take_state_changes` in between.
pub trait Caller {
    /// Buffers input for a moment, while another process has the database. Gives `false` once it can buffer no more.
    fn read_ahead(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// The streams have been taken over, and no table has been touched yet.
    fn prepare(&mut self, _plan: &Plan, _database: &Database) -> Result<()> {
        Ok(())
    }

    fn open_input(&mut self) -> Result<BlockReader>;

    /// Takes a state message whose records are all durable.
    fn acknowledge(&mut self, state: &str);

    /// Every stream that could be finalized has been.
    fn finish(&mut self, _streams: &[StreamOutcome]) {}

    fn has_state_changes(&self) -> bool {
        false
    }

    /// The steps that save its states, if it keeps them in the database.
    fn take_state_changes(&mut self) -> Vec<Step> {
        Vec::new()
    }
}

pub struct StreamOutcome<'p> {
    pub plan: &'p StreamPlan,
    pub received: u64,
    pub counts: RowCounts,
    pub is_finalized: bool,
}

impl Pipeline<'_> {
    /// Saving stalls the writers, so while input is busy it is done no more often than states are made durable.
    pub(super) fn save_states_if_due(&mut self, idle_for: Duration) -> Result<()> {
        let is_due =
            idle_for >= self.policy.idle_timeout || self.last_state_save.elapsed() >= self.policy.max_state_latency;
        if is_due && self.caller.has_state_changes() && self.database.try_acquire()? {
            self.save_states()?;
        }
        Ok(())
    }

    /// A state is saved in a commit that follows those of its rows, so it is never ahead of them.
    pub(super) fn save_states(&mut self) -> Result<()> {
        self.drain()?;
        self.last_state_save = Instant::now();
        let steps = self.caller.take_state_changes();
        self.commit_bookkeeping(steps)
    }

    pub(super) fn report_to_caller(&mut self) {
        let outcomes = self.streams.iter().enumerate().map(|(index, stream)| StreamOutcome {
            plan: stream.plan,
            received: self.summary.received_of(index),
            counts: stream.counts,
            is_finalized: stream.is_finalized,
        });
        self.caller.finish(&Vec::from_iter(outcomes));
    }
}
