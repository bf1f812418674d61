//! Decides which commits to a local file end in a checkpoint, which is what frees their memory.

use super::backlog::Backlog;
use crate::plan::{Plan, StreamPlan};
use crate::warehouse::{Geometry, Settle, Work};

/// Rows that their load does not compress are loose. They stay so, in memory and in the log, until a checkpoint.
const MOST_LOOSE_BYTES: usize = 24 << 20;
/// Whole row groups stay in DuckDB's cache, compressed, until it is released after a checkpoint.
const MOST_CACHED_BYTES: usize = 384 << 20;
/// In a loose row a NULL takes about this much, where a batch has nothing for it.
const BYTES_PER_CELL: usize = 6;

pub struct Settling {
    geometry: Geometry,
    /// What was loaded since the last checkpoint, loose and not.
    loose_bytes: usize,
    cached_bytes: usize,
    has_loose_checkpoints: bool,
}

impl Settling {
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry, loose_bytes: 0, cached_bytes: 0, has_loose_checkpoints: false }
    }

    pub fn for_load(&mut self, plan: &Plan, work: &[Work]) -> Settle {
        for work in work {
            let (stream, rows) = (&plan.streams[work.stream], work.row_count());
            if self.geometry.is_self_compressing(&stream.config, rows) {
                self.cached_bytes += work.bytes();
            } else {
                self.loose_bytes += work.bytes().max(rows * stream.columns.len() * BYTES_PER_CELL);
            }
        }
        if self.loose_bytes < MOST_LOOSE_BYTES && self.cached_bytes < MOST_CACHED_BYTES {
            return Settle::Log;
        }
        self.has_loose_checkpoints |= self.loose_bytes >= MOST_LOOSE_BYTES;
        (self.loose_bytes, self.cached_bytes) = (0, 0);
        Settle::Checkpoint
    }

    /// For the sync's last commits, which compact the file unless that would only write this sync's rows again.
    pub fn for_finish(&self, plan: &Plan, backlog: &Backlog) -> Settle {
        let is_staging_swapped_in = (0..plan.streams.len()).any(|stream| backlog.may_swap_staging_in(stream));
        let has_written_thin_groups = self.has_loose_checkpoints || is_staging_swapped_in;
        let mut growing = plan.streams.iter().filter(|stream| keeps_stored_rows(stream));
        // Without compaction, a table that rows are deleted from would grow with every sync.
        let may_delete = |stream: &StreamPlan| stream.staging.is_some();
        if growing.any(|stream| may_delete(stream) || !has_written_thin_groups) {
            Settle::CheckpointAndCompact
        } else {
            Settle::Checkpoint
        }
    }
}

fn keeps_stored_rows(stream: &StreamPlan) -> bool {
    let is_replaced = stream.config.replace.is_some();
    stream.target.as_ref().is_some_and(|table| if is_replaced { table.has_kept_generations } else { table.has_rows })
}
