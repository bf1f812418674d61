//! How much is gathered before a commit, and by how many threads.

use std::time::Duration;

use crate::failpoint;
use crate::plan::stream_config::StreamConfig;
use crate::warehouse::{Geometry, Resources, Session};

const MIB: usize = 1 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    pub decoders: usize,
    /// How many loads may be under way at once.
    pub lanes: usize,
    /// How many once input has ended. With more loads than cores, the last ones end at about the same time.
    pub last_lanes: usize,
    portion: Portion,
    wide_portion: Portion,
    /// When waiting rows take more memory than this, the largest streams are loaded,
    pub load_bytes: usize,
    /// until no more than this is left. The others grow into loads that are more worth their cost.
    pub spare_bytes: usize,
    /// Rows to deduplicate stay in memory up to this size, as a sync that fits needs no staging.
    pub hold_bytes: usize,
    /// A waiting state brings a commit about once input has been quiet for this long,
    pub quiet: Duration,
    /// and else once it has waited for this long.
    pub patience: Duration,
}

/// How a stream's rows are divided into loads.
#[derive(Debug, Clone, Copy)]
pub struct Portion {
    /// They are loaded this many at a time,
    pub rows: usize,
    /// leaving this many behind if memory allows, so that the last loads fill row groups and end together.
    pub spare_rows: usize,
}

impl Pace {
    pub fn portion(&self, config: &StreamConfig) -> Portion {
        if Geometry::is_wide(config) { self.wide_portion } else { self.portion }
    }

    pub fn of(session: &Session) -> Self {
        let Resources { threads, engine_bytes } = session.resources;
        let decoders = threads.min(8);
        let pace = if session.is_remote() {
            let portion = Portion { rows: 100_000, spare_rows: 0 };
            Self {
                decoders,
                lanes: 1,
                last_lanes: 1,
                portion,
                wide_portion: portion,
                spare_bytes: 0,
                load_bytes: (engine_bytes / 4).min(64 * MIB),
                hold_bytes: 0,
                quiet: Duration::from_secs(2),
                patience: Duration::from_secs(60),
            }
        } else {
            let (geometry, load_bytes) = (session.geometry(), (engine_bytes / 4).min(112 * MIB));
            let affordable_lanes = (engine_bytes / geometry.bytes_per_thread().max(128 * MIB)).max(1);
            let lanes = affordable_lanes.min(threads).min(4);
            let (group, spare_groups) = (geometry.row_group_rows, if lanes > 1 { 2 } else { 0 });
            Self {
                decoders,
                lanes,
                last_lanes: affordable_lanes.min(lanes + spare_groups / 2),
                portion: Portion { rows: group, spare_rows: spare_groups * group },
                wide_portion: Portion { rows: lanes * group, spare_rows: 0 },
                load_bytes,
                spare_bytes: load_bytes / 4 * 3,
                hold_bytes: (engine_bytes / 2).min(320 * MIB),
                quiet: Duration::from_millis(500),
                patience: Duration::from_secs(5),
            }
        };
        match failpoint::number("batch_rows") {
            Some(_) => Self { load_bytes: 0, spare_bytes: 0, hold_bytes: 0, ..pace },
            None => pace,
        }
    }
}
