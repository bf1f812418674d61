//! How a local file's rows are grouped and stored while a sync writes them.
//!
//! DuckDB compresses a load straight into the file only if it fills a row group, holds that group
//! uncompressed in memory, and compresses it on one thread. Its usual 122,880 rows suit narrow
//! records. Large ones need smaller groups to stay in flat memory and to keep every core busy.

use crate::plan::stream_config::{Field, StreamConfig};
use crate::schema::ColumnType;

const STANDARD_BLOCK_BYTES: usize = 256 << 10;
const SMALLEST_BLOCK_BYTES: usize = 32 << 10;
/// A thread that writes a table holds up to four blocks of each column, however few its rows. One is to spare.
const BLOCKS_PER_COLUMN: usize = 5;
const LARGE_ROW_BYTES: usize = 1 << 10;
const WIDE_COLUMNS: usize = 256;
const VERY_WIDE_COLUMNS: usize = 512;

/// Compresses strings in one pass, but only once they fill a block.
const FASTER_FORMAT: &str = "v1.3.0";
/// Compresses the few strings of a small row group too.
const TIGHTER_FORMAT: &str = "v1.2.0";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Geometry {
    pub row_group_rows: usize,
    /// Fixed when the file is created.
    pub storage_version: &'static str,
    most_columns: usize,
}

impl Geometry {
    pub const STANDARD: Self = Self { row_group_rows: 122_880, storage_version: FASTER_FORMAT, most_columns: 0 };

    /// Goes by the catalog, not the data, so that each sync of a connection groups rows alike.
    /// Otherwise one would spend its time merging the groups of another.
    pub fn for_streams(configs: &[StreamConfig]) -> Self {
        let most_columns = configs.iter().map(|config| config.fields.len()).max().unwrap_or(0);
        let row_group_rows = if most_columns > VERY_WIDE_COLUMNS {
            // So few need no block to mark their NULLs.
            16_384
        } else if most_columns > WIDE_COLUMNS {
            // As many numbers as one block holds.
            32_768
        } else if configs.iter().any(has_large_rows) {
            20_480
        } else {
            return Self { most_columns, ..Self::STANDARD };
        };
        Self { row_group_rows, storage_version: TIGHTER_FORMAT, most_columns }
    }

    pub fn has_small_row_groups(self) -> bool {
        self.row_group_rows < Self::STANDARD.row_group_rows
    }

    /// Whether the stream's rows are left for a checkpoint to compress, a row group on each thread.
    ///
    /// A load that compresses its own holds a third block for each column, and fills the file's less well.
    pub fn is_wide(config: &StreamConfig) -> bool {
        config.fields.len() > WIDE_COLUMNS
    }

    /// Whether a load of this many rows compresses them itself, beside other loads.
    pub fn is_self_compressing(self, config: &StreamConfig, rows: usize) -> bool {
        rows >= self.row_group_rows && !Self::is_wide(config)
    }

    /// The least memory that each writing thread needs.
    pub fn bytes_per_thread(self) -> usize {
        BLOCKS_PER_COLUMN * STANDARD_BLOCK_BYTES * self.most_columns
    }

    /// For a new file. Smaller blocks rule out DuckDB's compression of floats in all of its tables,
    /// so they are only for when not even one thread could work with standard ones.
    pub(super) fn block_bytes(self, engine_bytes: usize) -> usize {
        let shortfall = self.bytes_per_thread().div_ceil(engine_bytes.max(1)).next_power_of_two();
        (STANDARD_BLOCK_BYTES / shortfall).max(SMALLEST_BLOCK_BYTES)
    }
}

/// A guess, from a typical size for each kind of value.
fn has_large_rows(config: &StreamConfig) -> bool {
    let typical_bytes = |field: &Field| if field.preferred_type() == ColumnType::Json { 320 } else { 12 };
    config.is_schemaless() || config.fields.iter().map(typical_bytes).sum::<usize>() > LARGE_ROW_BYTES
}
