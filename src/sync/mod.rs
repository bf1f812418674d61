//! The pipeline of a sync.
//!
//! ```text
//! stdin ─▶ input ─▶ backlog ─▶ loader ─▶ finish
//!            └────▶ checkpoints ◀─┘ ─▶ stdout
//! ```

mod backlog;
mod checkpoints;
mod finish;
mod input;
mod loader;
mod pace;
pub mod progress;
mod settling;
mod signals;
mod summary;

use std::sync::Arc;

use backlog::Backlog;
use checkpoints::Checkpoints;
use input::Input;
use loader::Loader;
use pace::Pace;
use progress::Progress;
use signals::Signals;
use summary::Summary;

use crate::decode::{Decoded, Event};
use crate::error::Result;
use crate::plan::Plan;
use crate::protocol::output;
use crate::warehouse::Session;

/// `Ok` if input came to its end, else why reading stopped short of it.
type EndOfInput = Result<()>;

struct Pipeline<'p> {
    plan: &'p Arc<Plan>,
    pace: Pace,
    backlog: Backlog<'p>,
    checkpoints: Checkpoints,
    signals: Signals,
    summary: Summary<'p>,
    progress: &'p Progress,
}

pub fn run(plan: Plan, session: Session, progress: &Progress) -> Result<()> {
    let plan = &Arc::new(plan);
    let pace = Pace::of(&session);
    let input = Input::start(plan, pace.decoders);
    let mut loader = Loader::new(plan, session, &pace)?;
    let mut pipeline = Pipeline {
        plan,
        pace,
        backlog: Backlog::new(plan, pace),
        checkpoints: Checkpoints::new(plan.streams.len()),
        signals: Signals::new(plan.streams.len()),
        summary: Summary::new(plan),
        progress,
    };

    progress.set_step("loading");
    // A failure of the database ends the sync at once. Any other leaves time to save what arrived.
    let end_of_input = pipeline.load(input, &mut loader)?;
    let settle = loader.settling.for_finish(plan, &pipeline.backlog);
    let session = loader.into_session()?;
    progress.set_step("finalizing tables");
    pipeline.finish(session, settle, end_of_input)
}

impl Pipeline<'_> {
    /// Loads until input ends, and returns how it ended.
    fn load(&mut self, mut input: Input, loader: &mut Loader) -> Result<EndOfInput> {
        loop {
            if let Some((decoded, end)) = input.next_block() {
                self.accept(decoded);
                if let Some(end) = end {
                    self.submit_last(loader)?;
                    return Ok(end);
                }
            }
            if self.checkpoints.start_flush(&self.pace, input.quiet_for()) {
                let frees_a_state =
                    |backlog: &Backlog, stream| self.checkpoints.waits_for(stream) && !backlog.awaits_swap(stream);
                loader.submit(self.backlog.take_streams(frees_a_state))?;
            }
            self.submit_due(loader)?;

            for stream in loader.take_committed()? {
                self.backlog.confirm(stream);
            }
            self.checkpoints.echo_durable(&self.backlog);
            if let Err(closed) = output::check_open() {
                return Ok(Err(closed));
            }
        }
    }

    fn submit_due(&mut self, loader: &mut Loader) -> Result<()> {
        std::iter::from_fn(|| self.backlog.take_due()).try_for_each(|load| loader.submit(load))
    }

    /// The rows that this leaves go in with their stream's last steps.
    fn submit_last(&mut self, loader: &mut Loader) -> Result<()> {
        loader.open_all_lanes();
        std::iter::from_fn(|| self.backlog.take_last()).try_for_each(|load| loader.submit(load))?;
        // DuckDB is safest in altering a table that has no uncommitted rows.
        loader.submit(self.backlog.take_streams(Backlog::may_swap_staging_in))
    }

    fn accept(&mut self, decoded: Decoded) {
        self.summary.note(&decoded);
        self.progress.set_records(self.summary.received());
        self.signals.note_stray_lines(decoded.stray_lines.len());
        for (stream, batch) in decoded.batches {
            self.backlog.add(stream, batch);
        }
        for event in decoded.events {
            self.signals.note(&event);
            match event {
                Event::Records { stream, count } => self.checkpoints.count(stream, count),
                Event::State { line, covers, echo } => self.checkpoints.hold(line, &covers, echo),
                Event::Status(..) | Event::SourceFailure => {}
            }
        }
    }
}
