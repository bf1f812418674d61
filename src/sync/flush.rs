//! Decides when buffered rows are written, and when a local file is let go.

use std::time::{Duration, Instant};

use super::Pipeline;
use super::stream::Stream;
use crate::error::Result;
use crate::failpoint;
use crate::plan::actions::Action;
use crate::plan::mode::WriteMode;
use crate::target::{BatchSize, Database};

/// Acknowledged append rows are visible within a minute. This leaves time to write them.
const VISIBILITY_MS: usize = 45_000;
/// How long the database is kept after a write, while input is busy and another may follow.
const RELEASE_DELAY: Duration = Duration::from_secs(1);

pub struct Timers {
    last_write: Instant,
    /// When the rows of all waiting states were last sent to be made durable.
    last_state_flush: Instant,
    has_unflushed_state: bool,
    /// When the oldest journaled rows of an append were written.
    first_invisible: Option<Instant>,
    visibility: Duration,
}

impl Timers {
    pub fn start() -> Self {
        let (now, visibility) = (Instant::now(), failpoint::number("visibility_ms").unwrap_or(VISIBILITY_MS));
        let visibility = Duration::from_millis(visibility as u64);
        Self { last_write: now, last_state_flush: now, has_unflushed_state: false, first_invisible: None, visibility }
    }

    pub fn note_write(&mut self) {
        self.last_write = Instant::now();
    }

    pub fn note_state(&mut self) {
        self.has_unflushed_state = true;
    }
}

impl Pipeline<'_> {
    /// Starts the writes that are due. While another process has the database, only a full buffer waits for it.
    pub(super) fn flush_what_is_due(&mut self, idle_for: Duration) -> Result<()> {
        let is_idle = idle_for >= self.policy.idle_timeout;
        let oldest_state = self.states.fronts().map(|state| state.arrived).min();
        let is_state_due = self.timers.has_unflushed_state
            && oldest_state.is_some_and(|arrived| {
                is_idle || arrived.max(self.timers.last_state_flush).elapsed() >= self.policy.max_state_latency
            });
        let is_visibility_due =
            self.timers.first_invisible.is_some_and(|since| since.elapsed() >= self.timers.visibility);
        let is_over_budget = self.buffered_bytes() > self.policy.buffer_bytes;
        let database = self.database;
        let fills_flush = |stream: &Stream| is_full(stream) && stream.buffer.fills(flush_size(database, stream));
        let is_due = is_state_due || is_visibility_due || self.streams.iter().any(fills_flush);

        if is_over_budget || (is_due && self.database.try_acquire()?) {
            self.flush_while(fills_flush)?;
            self.flush_largest()?;
            if is_visibility_due {
                self.timers.first_invisible = None;
                self.flush_while(|stream| stream.plan.mode == WriteMode::Append && stream.buffer.has_journaled_rows())?;
            }
            if is_state_due {
                self.make_states_durable()?;
            }
            self.start_group()?;
        }

        // Rows that are being written take memory too, so input waits for them.
        while self.buffered_bytes() + self.writers.bytes() > 2 * self.policy.buffer_bytes && self.writers.join_oldest()
        {
        }
        self.collect_outcomes()?;
        self.save_states_if_due(idle_for)?;
        if self.writers.is_idle() && (is_idle || self.timers.last_write.elapsed() >= RELEASE_DELAY) {
            self.database.release()?;
        }
        Ok(())
    }

    /// Flushes each stream for as long as `is_due` holds of it.
    pub(super) fn flush_while(&mut self, is_due: impl Fn(&Stream) -> bool) -> Result<()> {
        (0..self.streams.len()).try_for_each(|stream| self.flush_stream_while(stream, &is_due))
    }

    pub(super) fn flush_stream_while(&mut self, stream: usize, is_due: impl Fn(&Stream) -> bool) -> Result<()> {
        while self.streams[stream].buffer.bytes() > 0 && is_due(&self.streams[stream]) {
            let stream = &mut self.streams[stream];
            let part = stream.take_up_to(flush_size(self.database, stream), Action::Flush);
            self.enqueue(part)?;
        }
        Ok(())
    }

    /// Brings the buffer back within its budget. The smaller streams grow on, into flushes more worth their cost.
    fn flush_largest(&mut self) -> Result<()> {
        let mut bytes = self.buffered_bytes();
        if bytes <= self.policy.buffer_bytes {
            return Ok(());
        }
        let mut by_size: Vec<usize> = (0..self.streams.len()).collect();
        by_size.sort_by_key(|&stream| self.streams[stream].buffer.bytes());
        while bytes > self.policy.buffer_bytes / 4 * 3
            && let Some(largest) = by_size.pop()
        {
            bytes = bytes.saturating_sub(self.streams[largest].buffer.bytes());
            self.flush_stream_while(largest, |_| true)?;
        }
        Ok(())
    }

    /// Journals the rows that waiting states cover, all in one transaction. A large share goes to its table instead.
    fn make_states_durable(&mut self) -> Result<()> {
        (self.timers.last_state_flush, self.timers.has_unflushed_state) = (Instant::now(), false);
        let is_awaited = |&index: &usize| {
            let stream = &self.streams[index];
            let is_covered = self.states.last_line_covering(index) > Some(stream.buffer.first_fresh_line());
            is_covered && !stream.durability().holds_own_states
        };
        let is_small = |&index: &usize| {
            self.streams[index].is_active() && self.streams[index].buffer.fresh_bytes() <= self.policy.journal_bytes
        };
        let (small, large): (Vec<_>, Vec<_>) = (0..self.streams.len()).filter(is_awaited).partition(is_small);
        for index in small {
            if self.streams[index].plan.mode == WriteMode::Append {
                self.timers.first_invisible.get_or_insert_with(Instant::now);
            }
            let part = self.streams[index].journal();
            self.enqueue(part)?;
        }
        large.into_iter().try_for_each(|index| self.flush_stream_while(index, |_| true))
    }

    fn buffered_bytes(&self) -> usize {
        self.streams.iter().map(|stream| stream.buffer.bytes()).sum()
    }
}

fn flush_size(database: &Database, stream: &Stream) -> BatchSize {
    let size = is_full(stream).then(|| database.flush_size(stream.plan, stream.buffer.row_bytes()));
    size.flatten().unwrap_or(stream.batch_size)
}

pub(super) fn is_full(stream: &Stream) -> bool {
    stream.buffer.fills(stream.batch_size)
}
