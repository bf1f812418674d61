//! The end of a sync, whether or not its input went well: the last flushes, the replacements, the last states.

use super::commit::Part;
use super::flush::is_full;
use super::stream::{Health, Stream};
use super::{EndOfInput, Pipeline};
use crate::error::Result;
use crate::plan::actions::Action;
use crate::plan::completion::Completion;
use crate::protocol::output;

impl Pipeline<'_> {
    pub(super) fn finalize(&mut self, end_of_input: &EndOfInput) -> Result<()> {
        let sync_signals = self.signals.of_sync(end_of_input.is_ok());
        let completions: Vec<Completion> = (self.plan.streams.iter().enumerate())
            .map(|(stream, plan)| plan.completion(self.signals.of_stream(stream), sync_signals))
            .collect();

        // What does not go in with the stream's last transaction.
        self.drain()?;
        for (index, completion) in completions.iter().enumerate() {
            let stream = &self.streams[index];
            if stream.plan.config.replace.is_none() {
                self.flush_stream_while(index, is_full)?;
            } else if needs_staging(stream, completion) {
                self.flush_stream_while(index, |_| true)?;
            }
        }
        self.drain()?;

        let is_deferred = |&stream: &usize| matches!(self.streams[stream].health, Health::Deferred(_));
        let (deferred, others): (Vec<_>, Vec<_>) = (0..self.streams.len()).partition(is_deferred);
        others.into_iter().try_for_each(|stream| self.finalize_stream(stream, &completions[stream], end_of_input))?;
        self.drain()?;
        for stream in deferred {
            self.flush_stream_while(stream, |_| true)?;
            self.drain()?;
            self.retry(stream)?;
            self.finalize_stream(stream, &completions[stream], end_of_input)?;
        }
        self.drain()?;

        // An overwrite starts afresh, so the staging of one that did not commit is of no use.
        for (index, plan) in self.plan.streams.iter().enumerate() {
            let stream = &self.streams[index];
            if plan.config.replace.is_some() && !stream.is_finalized && plan.refusal.is_none() {
                let has_nothing = self.summary.received_of(index) == 0 && plan.leftovers.is_empty();
                self.enqueue(Part::new(index, Action::Abandon { creates_table: has_nothing }))?;
            }
        }
        self.drain()
    }

    fn finalize_stream(&mut self, index: usize, completion: &Completion, end_of_input: &EndOfInput) -> Result<()> {
        let (stream, received) = (&mut self.streams[index], self.summary.received_of(index));
        let plan = stream.plan;
        let has_work = received > 0 || plan.stored_rows > 0 || stream.footprint.has_staging();
        let new_rows = if plan.mode.dedup().is_some() { stream.counts.net_rows() } else { received };
        let refusal = match completion {
            _ if !stream.is_active() => return Ok(()),
            Completion::Finished => None,
            Completion::Unconfirmed => plan.check_unconfirmed(new_rows).err(),
            Completion::Unfinished(error) if has_work => Some(error.clone()),
            Completion::Unfinished(_) | Completion::Skipped(_) => {
                if let (Completion::Skipped(warning), true) = (completion, has_work) {
                    output::warn(warning);
                }
                if end_of_input.is_ok() {
                    stream.release_states();
                }
                return Ok(());
            }
        };
        match refusal {
            None => {
                let part = stream.take(Action::Finalize);
                return self.enqueue(part);
            }
            Some(error) if plan.mode.is_overwrite() => stream.fail(error),
            Some(error) => stream.health = Health::Deferred(error),
        }
        Ok(())
    }
}

/// Whether a replacement's last rows go to its staging table, and not straight from memory into its new table.
fn needs_staging(stream: &Stream, completion: &Completion) -> bool {
    let is_large = stream.footprint.has_staging() || is_full(stream);
    match completion {
        Completion::Finished => is_large,
        // Only staging tells how many rows remain after deduplication.
        Completion::Unconfirmed => is_large || stream.plan.mode.dedup().is_some(),
        Completion::Skipped(_) | Completion::Unfinished(_) => !stream.plan.mode.is_overwrite(),
    }
}
