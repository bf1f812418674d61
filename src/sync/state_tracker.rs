//! The one owner of states. Each leaves once, in order, and only when all that it covers is durable.

use std::collections::VecDeque;

use crate::decode::StateScope;

/// How far a stream's records are safe.
#[derive(Debug, Clone, Copy)]
pub struct Durability {
    /// Every record of the stream before this line is durable.
    pub before_line: u64,
    /// Its own states wait even if they cover no record, as an overwrite's do until its swap.
    pub holds_own_states: bool,
}

/// `T` is whatever the caller needs to echo a state.
pub struct StateTracker<T> {
    by_stream: Vec<Queue<T>>,
    /// States that cover every stream.
    global: Queue<T>,
    /// States of streams outside the catalog.
    unselected: Queue<T>,
}

struct Queue<T> {
    /// Each with its line.
    waiting: VecDeque<(u64, T)>,
    /// The records received since the last state.
    record_count: u64,
}

impl<T> StateTracker<T> {
    pub fn new(stream_count: usize) -> Self {
        let queue = || Queue { waiting: VecDeque::new(), record_count: 0 };
        Self { by_stream: (0..stream_count).map(|_| queue()).collect(), global: queue(), unselected: queue() }
    }

    pub fn count_records(&mut self, stream: usize, records: u64) {
        self.by_stream[stream].record_count += records;
        self.global.record_count += records;
    }

    /// The records received since the last state of this scope, which its next state must report.
    pub fn take_record_count(&mut self, scope: StateScope) -> u64 {
        std::mem::take(&mut self.queue(scope).record_count)
    }

    pub fn add(&mut self, line: u64, scope: StateScope, state: T) {
        self.queue(scope).waiting.push_back((line, state));
    }

    /// The oldest state in each queue.
    pub fn fronts(&self) -> impl Iterator<Item = &T> {
        self.by_stream.iter().chain([&self.global]).filter_map(|queue| Some(&queue.waiting.front()?.1))
    }

    /// The line of the last waiting state that covers the stream.
    pub fn last_line_covering(&self, stream: usize) -> Option<u64> {
        [&self.by_stream[stream], &self.global].into_iter().filter_map(|queue| Some(queue.waiting.back()?.0)).max()
    }

    /// Takes the states that may be echoed now, in order.
    pub fn release(&mut self, durability: impl Fn(usize) -> Durability) -> Vec<T> {
        let mut ready = Vec::new();
        if !self.global.waiting.is_empty() {
            let all_durable_before = (0..self.by_stream.len()).map(|stream| durability(stream).before_line).min();
            self.global.release_before(all_durable_before.unwrap_or(u64::MAX), &mut ready);
        }

        // No state overtakes one that covers every stream.
        let next_global = self.global.waiting.front().map_or(u64::MAX, |(line, _)| *line);
        self.unselected.release_before(next_global, &mut ready);
        for (stream, queue) in self.by_stream.iter_mut().enumerate().filter(|(_, queue)| !queue.waiting.is_empty()) {
            if let Durability { before_line, holds_own_states: false } = durability(stream) {
                queue.release_before(before_line.min(next_global), &mut ready);
            }
        }
        ready.sort_unstable_by_key(|(line, _)| *line);
        ready.into_iter().map(|(_, state)| state).collect()
    }

    fn queue(&mut self, scope: StateScope) -> &mut Queue<T> {
        match scope {
            StateScope::Stream(stream) => &mut self.by_stream[stream],
            StateScope::All => &mut self.global,
            StateScope::Nothing => &mut self.unselected,
        }
    }
}

impl<T> Queue<T> {
    fn release_before(&mut self, line: u64, ready: &mut Vec<(u64, T)>) {
        let count = self.waiting.partition_point(|(own_line, _)| *own_line < line);
        ready.extend(self.waiting.drain(..count));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STREAMS: usize = 3;

    proptest! {
        #![proptest_config(crate::seeded_cases(1000))]

        /// The oracle walks a plain list of waiting states, and looks at every record that each covers.
        #[test]
        fn a_state_leaves_exactly_when_all_it_covers_is_durable(
            operations in prop::collection::vec((0..7, 0..STREAMS), 0..60), held in 0..=STREAMS,
        ) {
            let mut tracker = StateTracker::new(STREAMS);
            let mut at_risk: [VecDeque<u64>; STREAMS] = Default::default();
            let mut waiting: Vec<(u64, StateScope)> = Vec::new();
            for ((operation, stream), line) in operations.into_iter().zip(1..) {
                let scopes = [StateScope::Stream(stream), StateScope::All, StateScope::Nothing];
                match operation {
                    0..3 => {
                        tracker.add(line, scopes[operation as usize], line);
                        waiting.push((line, scopes[operation as usize]));
                    }
                    3..5 => at_risk[stream].push_back(line),
                    _ => drop(at_risk[stream].pop_front()),
                }

                let (mut expected, mut is_behind_global) = (Vec::new(), false);
                waiting.retain(|&(line, scope)| {
                    let is_safe = |stream: usize| at_risk[stream].iter().all(|&record| record > line);
                    let may_leave = !is_behind_global && match scope {
                        StateScope::Stream(stream) => stream != held && is_safe(stream),
                        StateScope::All => (0..STREAMS).all(is_safe),
                        StateScope::Nothing => true,
                    };
                    is_behind_global |= scope == StateScope::All && !may_leave;
                    expected.extend(may_leave.then_some(line));
                    !may_leave
                });
                let released = tracker.release(|stream| Durability {
                    before_line: at_risk[stream].front().copied().unwrap_or(u64::MAX),
                    holds_own_states: stream == held,
                });
                prop_assert_eq!(released, expected);
            }
        }
    }
}
