//! How much can be written at once within `memory_limit`.
//!
//! DuckDB gives each column that is written two whole blocks until the next checkpoint, one for values and
//! one for NULLs, however few the rows. So memory goes by columns as much as by bytes.

use std::time::Duration;

use bytesize::ByteSize;

use crate::error::{Error, Result};
use crate::plan::StreamPlan;
use crate::schema::table::Table;
use crate::target::duckdb::engine::Resources;
use crate::target::{BatchSize, FlushPolicy};

const MIB: usize = 1 << 20;
pub const ROW_GROUP_ROWS: usize = 122_880;
/// DuckDB reads and compresses this many values of a column at once, however large they are.
pub const VECTOR_ROWS: usize = 2048;
pub const BLOCK_BYTES: usize = 256 << 10;
pub const SMALLEST_BLOCK_BYTES: usize = 16 << 10;
/// A commit copies the transaction's own two blocks of a column into the table's two.
pub const BLOCKS_PER_COLUMN: usize = 4;
/// A transaction keeps a column's first vector in a buffer of this size, and needs no block for it.
const FIRST_VECTOR_BYTES: usize = 32 << 10;
/// Deciding a merge takes about 200 bytes for each row, however small the row.
const MOST_MERGED_ROWS: usize = 5 * ROW_GROUP_ROWS;
/// For the bookkeeping tables, the file's metadata and the lookup of a merge.
const RESERVE_BYTES: usize = 16 * MIB;

#[derive(Debug, Clone, Copy)]
pub struct Sizing {
    pub resources: Resources,
    pub block_bytes: usize,
}

impl Sizing {
    /// Smaller blocks rule out the compression of floats in all of a file's tables, so they are a last resort.
    pub fn for_new_file(resources: Resources, most_columns: usize) -> Self {
        let mut sizing = Self { resources, block_bytes: BLOCK_BYTES };
        while !sizing.fits_whole_blocks(most_columns) && sizing.block_bytes > SMALLEST_BLOCK_BYTES {
            sizing.block_bytes /= 2;
        }
        sizing
    }

    pub fn flush_policy(&self) -> FlushPolicy {
        let Resources { threads, engine_bytes } = self.resources;
        FlushPolicy {
            decoders: threads.min(8),
            writers: threads.min(4).min(engine_bytes / (128 * MIB)).max(1),
            buffer_bytes: (engine_bytes / 4).min(128 * MIB),
            journal_bytes: 4 * MIB,
            streams_per_transaction: 8,
            columns_per_transaction: self.columns_per_checkpoint() * 2 / 5,
            bytes_per_transaction: self.batch_bytes(),
            idle_timeout: Duration::from_millis(100),
            max_state_latency: Duration::from_secs(5),
        }
    }

    pub fn batch_size(&self, columns: usize) -> BatchSize {
        if self.fits_whole_blocks(columns) {
            return BatchSize { rows: ROW_GROUP_ROWS, bytes: self.batch_bytes() };
        }
        // Each column that outgrows its first vector takes one of the spare blocks.
        let spare_blocks = self.resources.engine_bytes.saturating_sub(self.least_memory(columns)) / self.block_bytes;
        let bytes = spare_blocks * FIRST_VECTOR_BYTES.min(self.block_bytes) * 3 / 4;
        BatchSize { rows: VECTOR_ROWS, bytes: bytes.clamp(1, self.batch_bytes()) }
    }

    /// The row group that suits rows of this size: the largest within a batch, out of a few so that one serves many flushes.
    ///
    /// There is none if even the smallest is too large.
    pub fn row_group_rows(&self, columns: usize, row_bytes: usize) -> Option<usize> {
        let rows = self.batch_bytes() / row_bytes.max(1);
        let rows = if rows >= ROW_GROUP_ROWS { ROW_GROUP_ROWS } else { 1 << rows.checked_ilog2()? };
        (rows >= VECTOR_ROWS && self.fits_whole_blocks(columns)).then_some(rows)
    }

    /// An insert takes one row group. A merge takes all that the buffer can hold, since its parts
    /// follow one another, and each would store rows that the next deletes again.
    pub fn flush_size(&self, columns: usize, row_bytes: usize, is_merge: bool) -> Option<BatchSize> {
        let (rows, bytes) = (self.row_group_rows(columns, row_bytes)?, self.flush_policy().buffer_bytes);
        Some(BatchSize { rows: if is_merge { MOST_MERGED_ROWS } else { rows }, bytes })
    }

    pub fn check_fits(&self, columns: usize) -> Result<()> {
        // This leaves enough to spare for batches of a useful size.
        let needed = (self.least_memory(columns) + columns * self.block_bytes / 4).next_multiple_of(MIB);
        if needed <= self.resources.engine_bytes {
            return Ok(());
        }
        let [needed, limit] = [needed, self.resources.engine_bytes].map(|bytes| ByteSize(bytes as u64));
        Err(Error::config(format!(
            "Its {columns} columns need a memory_limit of {needed} in this file, and the limit is {limit}. \
             Give the connector twice that much memory, raise memory_limit, or select fewer fields."
        )))
    }

    /// Their blocks take up to half of the memory.
    pub fn columns_per_checkpoint(&self) -> usize {
        (self.resources.engine_bytes / (4 * self.block_bytes)).min(512)
    }

    /// A checkpoint holds 2,048 values of a column at once, however large. This keeps them within the memory.
    pub fn bytes_per_checkpoint(&self) -> usize {
        self.batch_bytes() / 2
    }

    fn batch_bytes(&self) -> usize {
        (self.resources.engine_bytes / 10).min(48 * MIB)
    }

    fn fits_whole_blocks(&self, columns: usize) -> bool {
        columns * BLOCKS_PER_COLUMN * self.block_bytes <= self.resources.engine_bytes / 8 * 7
    }

    fn least_memory(&self, columns: usize) -> usize {
        columns * (2 * self.block_bytes + FIRST_VECTOR_BYTES.min(self.block_bytes)) + RESERVE_BYTES
    }
}

/// Each member of a struct and each list's items are stored as columns of their own.
pub fn stored_columns(table: &Table) -> usize {
    table.columns().map(|column| column.column_type.width()).sum()
}

/// The columns that one transaction writes for the stream.
pub fn written_columns(stream: &StreamPlan) -> usize {
    stream.config.tables_per_write() * stored_columns(&stream.destination)
}
