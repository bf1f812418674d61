//! The rows that are decoded but not yet durable, and when to load them.

use std::collections::VecDeque;

use super::pace::{Pace, Portion};
use crate::decode::batch::Batch;
use crate::plan::Plan;
use crate::warehouse::{Route, Slice, Work, take_rows};

pub struct Backlog<'p> {
    plan: &'p Plan,
    pace: Pace,
    queues: Vec<Queue>,
}

#[derive(Default)]
struct Queue {
    slices: VecDeque<Slice>,
    rows: usize,
    bytes: usize,
    /// The first line of each load that is under way.
    loading: VecDeque<u64>,
    /// Whether the table that loads go into exists, or will when those under way have committed.
    has_table: bool,
    /// The first line of an overwrite, none of whose rows are durable before its swap.
    unswapped_since: Option<u64>,
}

impl<'p> Backlog<'p> {
    pub fn new(plan: &'p Plan, pace: Pace) -> Self {
        let queues = plan.streams.iter().map(|stream| Queue {
            has_table: stream.staging.as_ref().is_none_or(|staging| staging.is_resumed),
            unswapped_since: stream.is_overwrite().then_some(u64::MAX),
            ..Queue::default()
        });
        Self { plan, pace, queues: queues.collect() }
    }

    pub fn add(&mut self, stream: usize, batch: Batch) {
        let (queue, slice) =
            (&mut self.queues[stream], Slice { bytes: batch.rows.get_array_memory_size(), rows: batch.rows });
        queue.unswapped_since = queue.unswapped_since.map(|line| line.min(slice.first_line()));
        queue.rows += slice.rows.num_rows();
        queue.bytes += slice.bytes;
        queue.slices.push_back(slice);
    }

    /// The next load that the amount of waiting rows calls for.
    pub fn take_due(&mut self) -> Option<Vec<Work>> {
        if self.queues.iter().map(|queue| queue.bytes).sum::<usize>() > self.pace.hold_bytes {
            self.pace.hold_bytes = 0;
        }
        let mut unheld: Vec<usize> = (0..self.queues.len()).filter(|&stream| !self.is_held(stream)).collect();
        let mut bytes: usize = unheld.iter().map(|&stream| self.queues[stream].bytes).sum();
        let is_crowded = bytes > self.pace.load_bytes;
        let enough = |Portion { rows, spare_rows }| if is_crowded { rows } else { rows + spare_rows };
        if let Some(&full) = unheld.iter().find(|&&stream| self.queues[stream].rows >= enough(self.portion(stream))) {
            return Some(vec![self.take(full, self.portion(full).rows)]);
        }
        if !is_crowded {
            return None;
        }
        unheld.sort_by_key(|&stream| self.queues[stream].bytes);
        let mut load = Vec::new();
        while bytes > self.pace.spare_bytes
            && let Some(largest) = unheld.pop()
        {
            bytes -= self.queues[largest].bytes;
            load.push(self.take(largest, usize::MAX));
        }
        Some(load)
    }

    /// The next load that can start now that input has ended. The longest goes first, so that all end together.
    pub fn take_last(&mut self) -> Option<Vec<Work>> {
        let is_large = |&stream: &usize| !self.is_held(stream) && self.queues[stream].rows >= self.portion(stream).rows;
        let stream = (0..self.queues.len()).find(is_large)?;
        let Portion { rows, spare_rows } = self.portion(stream);
        let odd_rows = (self.queues[stream].rows % rows).min(spare_rows);
        Some(vec![self.take(stream, rows + odd_rows)])
    }

    /// All rows of the streams that `is_wanted` picks.
    pub fn take_streams(&mut self, is_wanted: impl Fn(&Self, usize) -> bool) -> Vec<Work> {
        let is_due = |&stream: &usize| self.queues[stream].rows > 0 && is_wanted(self, stream);
        let streams: Vec<usize> = (0..self.queues.len()).filter(is_due).collect();
        streams.into_iter().map(|stream| self.take(stream, usize::MAX)).collect()
    }

    /// Up to `count` rows of a stream. They count as under way until they are confirmed.
    pub fn take(&mut self, stream: usize, count: usize) -> Work {
        let queue = &mut self.queues[stream];
        let rows = take_rows(&mut queue.slices, count);
        queue.loading.extend(rows.first().map(Slice::first_line));
        let route = if queue.has_table || rows.is_empty() { Route::Insert } else { Route::CreateStaging };
        queue.has_table |= !rows.is_empty();
        let work = Work { stream, rows, route, steps: Vec::new() };
        queue.rows -= work.row_count();
        queue.bytes -= work.bytes();
        work
    }

    /// The stream's oldest load has committed.
    pub fn confirm(&mut self, stream: usize) {
        self.queues[stream].loading.pop_front();
    }

    /// All that was taken of the stream has committed, and so has its swap if `is_swapped`.
    pub fn confirm_all(&mut self, stream: usize, is_swapped: bool) {
        let queue = &mut self.queues[stream];
        queue.loading.clear();
        queue.unswapped_since = queue.unswapped_since.filter(|_| !is_swapped);
    }

    /// Every record of the stream before this line is durable.
    pub fn durable_before(&self, stream: usize) -> u64 {
        let queue = &self.queues[stream];
        let waiting = queue.slices.front().map(Slice::first_line);
        queue.unswapped_since.or(queue.loading.front().copied()).or(waiting).unwrap_or(u64::MAX)
    }

    pub fn awaits_swap(&self, stream: usize) -> bool {
        self.queues[stream].unswapped_since.is_some()
    }

    pub fn has_table(&self, stream: usize) -> bool {
        self.queues[stream].has_table
    }

    /// Whether the stream has staged rows, and they may be deduplicated where they are.
    pub fn may_swap_staging_in(&self, stream: usize) -> bool {
        self.has_table(stream)
            && self.plan.streams[stream].staging.as_ref().is_some_and(|staging| staging.may_become_target)
    }

    fn portion(&self, stream: usize) -> Portion {
        self.pace.portion(&self.plan.streams[stream].config)
    }

    fn is_held(&self, stream: usize) -> bool {
        self.pace.hold_bytes > 0 && !self.has_table(stream) && self.plan.streams[stream].dedup().is_some()
    }
}
