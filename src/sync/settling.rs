//! Decides which commits to a local file end in a checkpoint, which is what frees their memory.

use crate::plan::Plan;
use crate::warehouse::{Geometry, Settle, Work};

/// Rows that their load does not compress are loose. They stay so, in memory and in the log, until a checkpoint.
const MOST_LOOSE_BYTES: usize = 24 << 20;
/// Whole row groups stay in DuckDB's cache, compressed, until it is released after a checkpoint.
const MOST_CACHED_BYTES: usize = 384 << 20;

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
            let is_loose = !self.geometry.is_self_compressing(&plan.streams[work.stream].request, work.row_count());
            *if is_loose { &mut self.loose_bytes } else { &mut self.cached_bytes } += work.bytes();
        }
        if self.loose_bytes < MOST_LOOSE_BYTES && self.cached_bytes < MOST_CACHED_BYTES {
            return Settle::Log;
        }
        self.has_loose_checkpoints |= self.loose_bytes >= MOST_LOOSE_BYTES;
        (self.loose_bytes, self.cached_bytes) = (0, 0);
        Settle::Checkpoint
    }

    /// For the sync's last commits. Compacting what it has just written in bulk would write it all again.
    pub fn for_finish(&self, is_staging_swapped_in: bool) -> Settle {
        if self.has_loose_checkpoints || is_staging_swapped_in {
            Settle::Checkpoint
        } else {
            Settle::CheckpointAndCompact
        }
    }
}
