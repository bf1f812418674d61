//! The pipeline of a sync.
//!
//! ```text
//! caller ▶ input ─▶ buffer ─▶ flush ─▶ commit ─▶ writers ─▶ journal or table
//!            └────▶ state tracker ◀──────┘ ─▶ caller
//! ```

mod buffer;
mod caller;
mod commit;
mod finalize;
mod flush;
mod input;
pub mod progress;
mod recovery;
mod signals;
mod spool;
mod state_tracker;
mod stream;
mod summary;
mod sync_log;
mod writers;

use std::sync::Arc;
use std::time::Instant;

pub use caller::{Caller, StreamOutcome};
use commit::{Group, Part, Started};
use flush::Timers;
use input::Input;
use progress::Progress;
use signals::Signals;
use spool::{Spool, Spooled};
use state_tracker::StateTracker;
use stream::{Health, Stream};
use summary::Summary;
use writers::Writers;

use crate::config::Config;
use crate::decode::{Decoded, Event};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::plan::stream_config::StreamConfig;
use crate::protocol::output;
use crate::shutdown;
use crate::target::{self, Access, Database, FlushPolicy};

/// `Ok` if input came to its end, else why reading stopped short of it.
type EndOfInput = Result<()>;

struct Pipeline<'p> {
    plan: &'p Arc<Plan>,
    database: &'p Database,
    policy: FlushPolicy,
    streams: Vec<Stream<'p>>,
    group: Group,
    writers: Writers<Vec<Started>>,
    timers: Timers,
    states: StateTracker<WaitingState>,
    spool: Spool,
    signals: Signals<'p>,
    summary: Summary,
    progress: &'p Progress,
    caller: &'p mut dyn Caller,
    last_state_save: Instant,
}

struct WaitingState {
    arrived: Instant,
    acknowledgement: Spooled,
}

pub fn run(config: &Config, streams: &[StreamConfig], caller: &mut dyn Caller, progress: &Progress) -> Result<()> {
    let most_columns = streams.iter().map(StreamConfig::width).max().unwrap_or(0);
    let database = Arc::new(target::open(config, Access::Write { most_columns })?);
    if !database.try_acquire()? {
        output::routine("Another process has the database open. Waiting for it.");
        while caller.read_ahead()? && !database.try_acquire()? {}
    }
    let (plan, writers) = database.take_over(streams)?;
    plan.warnings.iter().chain(plan.streams.iter().flat_map(|stream| &stream.warnings)).for_each(output::warn);
    let refusals = plan.streams.iter().filter_map(|stream| Some(stream.refusal.clone()?.in_stream(&stream.config.id)));
    refusals.for_each(|refusal| output::warn(format!("{refusal} Its records are skipped, and the sync will fail.")));

    let plan = Arc::new(plan);
    let streams =
        plan.streams.iter().enumerate().map(|(index, plan)| Stream::new(index, plan, database.batch_size(plan)));
    let mut pipeline = Pipeline {
        plan: &plan,
        database: &database,
        policy: database.flush_policy(),
        streams: streams.collect(),
        group: Group::default(),
        writers: Writers::new(&database, writers),
        timers: Timers::start(),
        states: StateTracker::new(plan.streams.len()),
        spool: Spool::new(config.engine.temp_directory.clone().unwrap_or_else(std::env::temp_dir)),
        signals: Signals::new(&plan),
        summary: Summary::new(plan.streams.len()),
        progress,
        caller,
        last_state_save: Instant::now(),
    };
    let outcome = pipeline.run();
    pipeline.report(outcome)
}

impl Pipeline<'_> {
    /// A failure of the database ends the sync at once. Any other leaves time to save what has arrived.
    fn run(&mut self) -> Result<()> {
        self.caller.prepare(self.plan, self.database)?;
        self.save_states()?;
        for (stream, plan) in self.plan.streams.iter().enumerate() {
            plan.set_up_actions().into_iter().try_for_each(|action| self.enqueue(Part::new(stream, action)))?;
        }
        self.drain()?;
        self.recover()?;

        self.progress.set_step("loading");
        let is_all_refused = !self.streams.is_empty() && self.plan.streams.iter().all(|plan| plan.refusal.is_some());
        let end_of_input = if is_all_refused { Ok(()) } else { self.load()? };

        // A cancelled sync's input ends like any other. Only a line written to stdout can tell.
        output::routine("Input has ended. Finalizing the tables.");
        let end_of_input = end_of_input.and_then(|()| output::check_open()).and_then(|()| shutdown::check());
        self.progress.set_step("finalizing tables");
        self.finalize(&end_of_input)?;
        self.report_to_caller();
        self.save_states()?;
        self.close_sync_log(&end_of_input)?;

        let written = self.streams.iter().filter(|stream| stream.is_finalized && stream.counts.has_written());
        self.database.close(&Vec::from_iter(written.flat_map(|stream| stream.plan.table_names())))?;
        self.summary.log(&self.streams);
        end_of_input.and_then(|()| output::check_open())
    }

    fn load(&mut self) -> Result<EndOfInput> {
        let mut input = Input::start(self.caller.open_input()?, self.plan, self.policy.decoders);
        loop {
            if let Some((decoded, end)) = input.next_block() {
                self.accept(decoded)?;
                if let Some(end) = end {
                    return Ok(end);
                }
            }
            self.flush_what_is_due(input.idle_for())?;
            if let Err(closed) = output::check_open() {
                return Ok(Err(closed));
            }
        }
    }

    fn accept(&mut self, decoded: Decoded) -> Result<()> {
        self.summary.note(&decoded);
        self.progress.set_records(self.summary.received());
        self.signals.note(&decoded);
        for (stream, batch) in decoded.batches {
            self.streams[stream].add(batch.rows);
        }
        for event in decoded.events {
            match event {
                Event::Records { stream, count } => self.states.count_records(stream, count),
                Event::State { line, scope, acknowledgement, .. } => {
                    let acknowledgement =
                        self.spool.put(acknowledgement.with_count(self.states.take_record_count(scope)))?;
                    self.states.add(line, scope, WaitingState { arrived: Instant::now(), acknowledgement });
                    self.timers.note_state();
                }
                Event::Status(..) | Event::SourceError(_) | Event::FatalLog => {}
            }
        }
        Ok(())
    }

    /// Echoes the states whose records are all durable.
    fn acknowledge(&mut self) -> Result<()> {
        for state in self.states.release(|stream| self.streams[stream].durability()) {
            self.caller.acknowledge(&self.spool.take(state.acknowledgement)?);
        }
        Ok(())
    }

    /// Joins all that went wrong into one error, whose kind is that of the first cause.
    fn report(&self, outcome: Result<()>) -> Result<()> {
        const MOST_NAMED_STREAMS: usize = 10;

        let mut of_streams = self.streams.iter().filter_map(|stream| match &stream.health {
            Health::Active => None,
            Health::Deferred(error) | Health::Failed(error) => Some(error.clone().in_stream(&stream.plan.config.id)),
        });
        let mut errors: Vec<Error> = self.signals.source_error().into_iter().chain(outcome.err()).collect();
        errors.extend(of_streams.by_ref().take(MOST_NAMED_STREAMS));
        if let more @ 1.. = of_streams.count() {
            errors.push(Error::system(format!("{more} more streams failed.")));
        }
        let messages: Vec<&str> = errors.iter().map(|error| error.message.as_str()).collect();
        errors.first().map_or(Ok(()), |first| Err(Error::new(first.kind, messages.join("\n"))))
    }
}
