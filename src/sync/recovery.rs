//! Replays rows that were acknowledged but never reached their table.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use uuid::Uuid;

use super::Pipeline;
use super::commit::Part;
use super::stream::Health;
use crate::decode::convert::Converter;
use crate::error::{Error, Result};
use crate::merge::key_hashes;
use crate::plan::actions::Action;
use crate::plan::leftovers::{Leftover, Store};
use crate::plan::mode::Dedup;
use crate::protocol::output;
use crate::schema::rows::{Rows, batch_bytes, raw_id};
use crate::schema::table::TableColumn;

/// Reads a leftover's rows, in the stream's present columns.
struct Pages<'l> {
    leftover: &'l Leftover,
    converter: Converter,
    /// The raw id of the last row read.
    last: Uuid,
}

impl Pipeline<'_> {
    /// Replays what earlier syncs left, before any new row of the same stream.
    pub(super) fn recover(&mut self) -> Result<()> {
        for (stream, plan) in self.plan.streams.iter().enumerate() {
            plan.recovery_notes().for_each(|note| output::info(format!("Stream {}: {note}.", plan.config.id)));
            for leftover in &plan.leftovers {
                let outcome = self.replay(stream, leftover);
                self.defer_if_unreadable(stream, outcome)?;
            }
        }
        self.drain()
    }

    /// Tries a deferred stream once more, with all its rows together, so that a correction replaces the row at fault.
    pub(super) fn retry(&mut self, stream: usize) -> Result<()> {
        let leftovers = self.streams[stream].plan.all_leftovers(&self.streams[stream].footprint);
        self.streams[stream].health = Health::Active;
        for alike in leftovers.chunk_by(|one, other| one.dedup == other.dedup) {
            let outcome = match &alike[0].dedup {
                Some(dedup) => self.replay_by_key(stream, alike, dedup),
                None => alike.iter().try_for_each(|leftover| self.replay(stream, leftover)),
            };
            self.defer_if_unreadable(stream, outcome)?;
        }
        self.drain()
    }

    /// Goes page by page. Each leaves its store in the transaction that writes it.
    fn replay(&mut self, stream: usize, leftover: &Leftover) -> Result<(), Stop> {
        let mut pages = self.pages(stream, leftover);
        let mut page = self.next_page(stream, &mut pages)?;
        while self.streams[stream].is_active() {
            let through = pages.last;
            let next = self.next_page(stream, &mut pages)?;
            let trim = (leftover.store.clone(), (!next.is_empty()).then_some(through));
            self.enqueue_replay(stream, std::mem::replace(&mut page, next), leftover.dedup.as_ref(), vec![trim])?;
            if page.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Merges all versions of a key at once. Rows that outgrow a batch are divided by key, and read once for each part.
    ///
    /// The stores are trimmed only with the last part. That is safe, as merging a row again changes nothing.
    fn replay_by_key(&mut self, stream: usize, leftovers: &[Leftover], dedup: &Dedup) -> Result<(), Stop> {
        let (mut rows, mut bytes) = (0, 0);
        self.for_each_batch(stream, leftovers, |batch| {
            (rows, bytes) = (rows + batch.num_rows(), bytes + batch_bytes(&batch));
            Ok(())
        })?;
        let (size, fields) = (self.streams[stream].batch_size, &self.plan.streams[stream].entry.fields);
        let parts = rows.div_ceil(size.rows).max(bytes.div_ceil(size.bytes)).max(1) as u64;

        for part in 0..parts {
            let mut batches = Vec::new();
            self.for_each_batch(stream, leftovers, |batch| {
                // A row without a key would be stored again, so those wait for the last part.
                let is_in_part = |hash: Option<u64>| hash.map_or(parts - 1, |hash| hash % parts) == part;
                let mask: Vec<bool> = key_hashes(&batch, dedup, fields)?.into_iter().map(is_in_part).collect();
                batches.push(filter_record_batch(&batch, &BooleanArray::from(mask))?);
                Ok(())
            })?;
            let trims = leftovers.iter().filter(|_| part == parts - 1).map(|leftover| (leftover.store.clone(), None));
            self.enqueue_replay(stream, batches, Some(dedup), trims.collect())?;
            self.drain().map_err(Stop::Sync)?;
        }
        Ok(())
    }

    fn for_each_batch(
        &self,
        stream: usize,
        leftovers: &[Leftover],
        mut visit: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<(), Stop> {
        for leftover in leftovers {
            let mut pages = self.pages(stream, leftover);
            while let page = self.next_page(stream, &mut pages)?
                && !page.is_empty()
            {
                page.into_iter().try_for_each(&mut visit).map_err(Stop::Unreadable)?;
            }
        }
        Ok(())
    }

    fn pages<'l>(&self, stream: usize, leftover: &'l Leftover) -> Pages<'l> {
        let plan = &self.plan.streams[stream];
        let converter = Converter::new(&leftover.columns, &plan.replay_columns, &plan.entry.fields);
        Pages { leftover, converter, last: Uuid::nil() }
    }

    /// Empty after the last page, and once the stream has been set aside.
    fn next_page(&self, stream: usize, pages: &mut Pages) -> Result<Vec<RecordBatch>, Stop> {
        let stream = &self.streams[stream];
        if !stream.is_active() {
            return Ok(Vec::new());
        }
        let page = self.database.read_page(pages.leftover, pages.last, stream.batch_size).map_err(Stop::Unreadable)?;
        pages.last = page.last().map_or(pages.last, |batch| raw_id(batch, batch.num_rows() - 1));
        page.iter().map(|batch| pages.converter.convert(batch).map_err(Stop::Unreadable)).collect()
    }

    fn enqueue_replay(
        &mut self,
        stream: usize,
        batches: Vec<RecordBatch>,
        dedup: Option<&Dedup>,
        trims: Vec<(Store, Option<Uuid>)>,
    ) -> Result<(), Stop> {
        let plan = &self.plan.streams[stream];
        let columns: Arc<[TableColumn]> = plan.replay_columns.iter().map(TableColumn::from).collect();
        let action = Action::Replay { rows: Rows::new(&columns, batches), dedup: dedup.cloned(), trims };
        self.enqueue(Part::new(stream, action)).map_err(Stop::Sync)
    }

    fn defer_if_unreadable(&mut self, stream: usize, outcome: Result<(), Stop>) -> Result<()> {
        match outcome {
            Err(Stop::Unreadable(error)) => {
                self.drain()?;
                self.streams[stream].health = Health::Deferred(error);
                Ok(())
            }
            Err(Stop::Sync(error)) => Err(error),
            Ok(()) => Ok(()),
        }
    }
}

/// Why a replay stopped short.
enum Stop {
    /// Only this stream is held up.
    Unreadable(Error),
    Sync(Error),
}
