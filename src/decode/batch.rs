//! Decoded rows of one stream, column by column.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::values::Values;

pub struct Batch {
    /// The input line of each row, from which its `_airbyte_raw_id` follows.
    pub lines: Vec<u64>,
    /// One for each column of the plan. `None` if it is NULL throughout.
    pub columns: Vec<Option<Cells>>,
    /// How many values were changed, by column.
    pub changes: Vec<(usize, u64)>,
    pub undeclared_keys: BTreeSet<String>,
}

/// A column's values without its NULLs, so that a sparse record costs only the fields that it has.
pub struct Cells {
    /// The row of each value, or `None` when every row has one.
    pub rows: Option<Vec<u32>>,
    pub values: Values,
}

/// Some consecutive rows of a batch.
#[derive(Clone)]
pub struct Slice {
    pub batch: Arc<Batch>,
    pub rows: Range<usize>,
    /// Their share of the batch's memory.
    pub bytes: usize,
}

impl Slice {
    pub fn whole(batch: Batch) -> Self {
        let cell_bytes = |cells: &Cells| cells.values.bytes() + cells.rows.as_deref().map_or(0, size_of_val);
        let bytes = size_of_val(&batch.lines[..])
            + size_of_val(&batch.columns[..])
            + batch.columns.iter().flatten().map(cell_bytes).sum::<usize>();
        Self { rows: 0..batch.lines.len(), batch: Arc::new(batch), bytes }
    }

    pub fn first_line(&self) -> u64 {
        self.batch.lines[self.rows.start]
    }

    /// Splits off and returns the first `count` rows, which must be fewer than all.
    pub fn take_front(&mut self, count: usize) -> Self {
        let bytes = self.bytes * count / self.rows.len();
        let rows = self.rows.start..self.rows.start + count;
        self.rows.start += count;
        self.bytes -= bytes;
        Self { batch: Arc::clone(&self.batch), rows, bytes }
    }
}

pub fn row_count(slices: &[Slice]) -> usize {
    slices.iter().map(|slice| slice.rows.len()).sum()
}

/// Takes up to `count` rows off the front of `slices`.
pub fn take_rows(slices: &mut VecDeque<Slice>, mut count: usize) -> Vec<Slice> {
    let mut taken = Vec::new();
    while count > 0
        && let Some(front) = slices.front_mut()
    {
        if front.rows.len() > count {
            taken.push(front.take_front(count));
            break;
        }
        count -= front.rows.len();
        taken.extend(slices.pop_front());
    }
    taken
}
