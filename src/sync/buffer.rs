//! The rows that have yet to reach their tables, and how much of each stream is durable.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;

use crate::plan::run_id::RunId;
use crate::schema::rows::{batch_bytes, raw_id};
use crate::target::BatchSize;

/// Batches that together stay below this are joined, as most of their memory is overhead.
const SMALL_BATCH: BatchSize = BatchSize { rows: 64, bytes: 512 << 10 };

/// One stream's rows, in order of arrival.
#[derive(Default)]
pub struct Buffer {
    /// Durable, since the journal has them too, or will when the writes under way have committed.
    journaled: Batches,
    fresh: Batches,
    /// For each write under way, the first line that it makes durable.
    unconfirmed: VecDeque<u64>,
}

/// Rows that were taken for a flush.
#[derive(Default)]
pub struct Taken {
    pub batches: Vec<RecordBatch>,
    /// How many of the batches, from the first on, are in the journal.
    pub journaled: usize,
}

#[derive(Default)]
struct Batches {
    /// Each with its size in bytes.
    batches: VecDeque<(RecordBatch, usize)>,
    rows: usize,
    bytes: usize,
}

impl Buffer {
    pub fn add(&mut self, batch: RecordBatch) {
        self.fresh.push(batch);
    }

    pub fn bytes(&self) -> usize {
        self.journaled.bytes + self.fresh.bytes
    }

    /// The size of the rows that no write has taken yet.
    pub fn fresh_bytes(&self) -> usize {
        self.fresh.bytes
    }

    pub fn first_fresh_line(&self) -> u64 {
        self.fresh.first_line()
    }

    pub fn has_journaled_rows(&self) -> bool {
        self.journaled.rows > 0
    }

    pub fn fills(&self, size: BatchSize) -> bool {
        self.journaled.rows + self.fresh.rows >= size.rows || self.bytes() >= size.bytes
    }

    /// The mean size of a row.
    pub fn row_bytes(&self) -> usize {
        self.bytes().div_ceil((self.journaled.rows + self.fresh.rows).max(1))
    }

    /// Starts a write of the fresh rows to the journal. They stay here for the flush to come.
    pub fn take_for_journal(&mut self) -> Vec<RecordBatch> {
        self.unconfirmed.push_back(self.fresh.first_line());
        let batches = self.fresh.take(usize::MAX, usize::MAX);
        batches.iter().for_each(|batch| self.journaled.push(batch.clone()));
        batches
    }

    /// Starts a flush of up to `size`. It takes all journaled rows regardless, as it deletes them from the journal.
    pub fn take_for_flush(&mut self, size: BatchSize) -> Taken {
        self.unconfirmed.push_back(self.fresh.first_line());
        let (rows, bytes) =
            (size.rows.saturating_sub(self.journaled.rows), size.bytes.saturating_sub(self.journaled.bytes));
        let mut batches = self.journaled.take(usize::MAX, usize::MAX);
        let journaled = batches.len();
        batches.extend(self.fresh.take(rows, bytes));
        Taken { batches, journaled }
    }

    /// The oldest write under way has committed.
    pub fn confirm(&mut self) {
        self.unconfirmed.pop_front();
    }

    /// Every record of the stream before this line is durable.
    pub fn durable_before(&self) -> u64 {
        self.unconfirmed.iter().copied().fold(self.fresh.first_line(), u64::min)
    }
}

impl Batches {
    fn first_line(&self) -> u64 {
        self.batches.front().map_or(u64::MAX, |(batch, _)| RunId::line_of(raw_id(batch, 0)))
    }

    fn push(&mut self, mut batch: RecordBatch) {
        let mut bytes = batch_bytes(&batch);
        self.rows += batch.num_rows();
        if let Some((last, last_bytes)) = self.batches.back()
            && last.num_rows() + batch.num_rows() <= SMALL_BATCH.rows
            && last_bytes + bytes <= SMALL_BATCH.bytes
            && let Ok(joined) = concat_batches(batch.schema_ref(), [last, &batch])
        {
            self.bytes -= last_bytes;
            self.batches.pop_back();
            (bytes, batch) = (batch_bytes(&joined), joined);
        }
        self.bytes += bytes;
        self.batches.push_back((batch, bytes));
    }

    /// Takes up to `rows` rows off the front, and stops at the batch that reaches `bytes`.
    fn take(&mut self, mut rows: usize, mut bytes: usize) -> Vec<RecordBatch> {
        let mut taken = Vec::new();
        while rows > 0
            && bytes > 0
            && let Some((mut batch, mut size)) = self.batches.pop_front()
        {
            if let Some(excess @ 1..) = batch.num_rows().checked_sub(rows) {
                let excess_bytes = size * excess / batch.num_rows();
                self.batches.push_front((batch.slice(rows, excess), excess_bytes));
                (batch, size) = (batch.slice(0, rows), size - excess_bytes);
            }
            (rows, bytes) = (rows - batch.num_rows(), bytes.saturating_sub(size));
            (self.rows, self.bytes) = (self.rows - batch.num_rows(), self.bytes - size);
            taken.push(batch);
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use arrow::array::{ArrayRef, FixedSizeBinaryArray};
    use proptest::prelude::*;

    use super::*;
    use crate::schema::metadata::RAW_ID;

    fn batch(lines: std::ops::Range<u64>) -> RecordBatch {
        let ids = FixedSizeBinaryArray::try_from_iter(lines.map(|line| u128::from(line).to_be_bytes())).unwrap();
        RecordBatch::try_from_iter([(RAW_ID, Arc::new(ids) as ArrayRef)]).unwrap()
    }

    fn lines(batches: &[RecordBatch]) -> Vec<u64> {
        let of = |batch| (0..RecordBatch::num_rows(batch)).map(move |row| RunId::line_of(raw_id(batch, row)));
        batches.iter().flat_map(of).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(500))]

        /// The oracle keeps plain lists of lines: those that arrived, were journaled, were flushed, and are durable.
        #[test]
        fn each_row_is_flushed_once_in_order_and_called_durable_only_when_it_is(
            operations in prop::collection::vec((0..4, 1..100_u64), 0..60),
        ) {
            let mut buffer = Buffer::default();
            let (mut arrived, mut journal, mut flushed) = (0, Vec::<u64>::new(), Vec::<u64>::new());
            let (mut under_way, mut durable) = (VecDeque::new(), BTreeSet::new());
            for (operation, count) in operations {
                match operation {
                    0 => {
                        buffer.add(batch(arrived..arrived + count));
                        arrived += count;
                    }
                    1 => {
                        let written = lines(&buffer.take_for_journal());
                        journal.extend(&written);
                        under_way.push_back(written);
                    }
                    2 => {
                        let taken = buffer.take_for_flush(BatchSize { rows: count as usize, bytes: 1500 });
                        let written = lines(&taken.batches);
                        prop_assert!(written.len() <= journal.len().max(count as usize));
                        prop_assert_eq!(lines(&taken.batches[..taken.journaled]), std::mem::take(&mut journal));
                        flushed.extend(&written);
                        under_way.push_back(written);
                    }
                    _ => {
                        durable.extend(under_way.pop_front().unwrap_or_default());
                        buffer.confirm();
                    }
                }
                let first_at_risk = (0..arrived).find(|line| !durable.contains(line));
                prop_assert_eq!(buffer.durable_before(), first_at_risk.unwrap_or(u64::MAX));
            }
            flushed.extend(lines(&buffer.take_for_flush(BatchSize { rows: usize::MAX, bytes: usize::MAX }).batches));
            prop_assert_eq!((flushed, buffer.bytes()), ((0..arrived).collect(), 0));
        }
    }
}
