//! Groups the streams' actions into transactions, and lets a stream that the database refuses fail alone.

use std::collections::HashSet;

use super::Pipeline;
use super::stream::Health;
use crate::error::{Error, Result};
use crate::plan::actions::{Action, Footprint};
use crate::plan::steps::{RowCounts, Step};
use crate::protocol::output;
use crate::target::{Failure, FlushPolicy};

/// One stream's share of a transaction.
pub struct Part {
    pub stream: usize,
    pub action: Action,
    /// If its rows came from the buffer: how many of its batches were already in the journal.
    pub journaled: Option<usize>,
}

/// A part that has been turned into steps.
pub struct Started {
    part: Part,
    footprint: Footprint,
    /// What to log once it has committed.
    changes: Vec<String>,
}

/// The parts of the next transaction.
#[derive(Default)]
pub struct Group {
    parts: Vec<Part>,
    streams: HashSet<usize>,
    /// What the parts write to the streams' own tables. The journal is one table for all.
    tables: usize,
    columns: usize,
    bytes: usize,
}

impl Part {
    pub fn new(stream: usize, action: Action) -> Self {
        Self { stream, action, journaled: None }
    }
}

impl Pipeline<'_> {
    /// Adds a part to the next transaction, and first starts that if it is full.
    pub(super) fn enqueue(&mut self, part: Part) -> Result<()> {
        let plan = &self.plan.streams[part.stream];
        let steps = plan.steps(&part.action, &mut self.streams[part.stream].footprint.clone());
        let is_written = |step: &Step| step.written_rows().is_some() || step.is_schema_change();
        let tables = usize::from(steps.iter().any(|step| is_written(step) || matches!(step, Step::Create(_))));
        let width = || plan.columns.iter().map(|column| column.column_type.width()).sum::<usize>();
        let columns = if steps.iter().any(is_written) { plan.config.tables_per_write() * width() } else { 0 };
        let bytes = part.action.rows().map_or(0, |rows| rows.bytes());

        let FlushPolicy { streams_per_transaction, columns_per_transaction, bytes_per_transaction, .. } = self.policy;
        if self.group.streams.contains(&part.stream)
            || self.group.tables + tables > streams_per_transaction
            || self.group.columns + columns > columns_per_transaction
            || self.group.bytes + bytes > bytes_per_transaction
        {
            self.start_group()?;
        }
        let group = &mut self.group;
        (group.tables, group.columns, group.bytes) =
            (group.tables + tables, group.columns + columns, group.bytes + bytes);
        group.streams.insert(part.stream);
        group.parts.push(part);
        Ok(())
    }

    pub(super) fn start_group(&mut self) -> Result<()> {
        let Group { parts, bytes, .. } = std::mem::take(&mut self.group);
        self.start(parts, bytes);
        self.collect_outcomes()
    }

    /// Commits all that was enqueued.
    pub(super) fn drain(&mut self) -> Result<()> {
        self.start_group()?;
        while self.writers.join_oldest() {
            self.collect_outcomes()?;
        }
        Ok(())
    }

    /// Commits steps that belong to no stream. No other transaction may be under way.
    pub(super) fn commit_bookkeeping(&mut self, steps: Vec<Step>) -> Result<()> {
        self.writers.start(HashSet::new(), vec![steps], 0, Vec::new());
        self.writers.join_oldest();
        self.writers.take_ended().into_iter().try_for_each(|(_, outcome)| {
            outcome.map(drop).map_err(|(Failure::Stream(error) | Failure::Sync(error))| error)
        })
    }

    /// Takes note of the transactions that have ended, and echoes the states that they have made safe.
    pub(super) fn collect_outcomes(&mut self) -> Result<()> {
        let (mut refused, mut fatal) = (Vec::new(), None);
        for (parts, outcome) in self.writers.take_ended() {
            match outcome {
                Ok(counts) => parts.into_iter().zip(counts).for_each(|(started, counts)| self.confirm(started, counts)),
                Err(Failure::Stream(_)) => refused.extend(parts.into_iter().map(|started| started.part)),
                Err(Failure::Sync(error)) => fatal = fatal.or(Some(error)),
            }
        }
        self.acknowledge()?;
        fatal.map_or(Ok(()), Err)?;

        // Which stream was at fault shows when each is tried by itself.
        refused.iter().for_each(|part| self.streams[part.stream].roll_back());
        refused.into_iter().try_for_each(|part| self.commit_alone(part))
    }

    fn commit_alone(&mut self, part: Part) -> Result<()> {
        self.start(vec![part], 0);
        self.writers.join_oldest();
        for (parts, outcome) in self.writers.take_ended() {
            for (started, index) in parts.into_iter().zip(0..) {
                match &outcome {
                    Ok(counts) => self.confirm(started, counts[index]),
                    Err(Failure::Stream(error)) if !matches!(started.part.action, Action::Journal(_)) => {
                        self.set_aside(started.part, error.clone())?;
                    }
                    Err(Failure::Stream(error) | Failure::Sync(error)) => return Err(error.clone()),
                }
            }
        }
        self.acknowledge()
    }

    /// Sends the stream's rows to the journal from now on, or drops them if it cannot be resumed from there.
    fn set_aside(&mut self, part: Part, error: Error) -> Result<()> {
        let stream = &mut self.streams[part.stream];
        stream.roll_back();
        match part.action {
            Action::Abandon { .. } => return Ok(()),
            Action::SetUp | Action::AddColumns(_) => stream.fail(error),
            _ if stream.plan.mode.is_overwrite() => stream.fail(error),
            _ => stream.health = Health::Deferred(error),
        }
        self.commit_alone(part)
    }

    fn start(&mut self, parts: Vec<Part>, bytes: usize) {
        let (mut started, mut all_steps) = (Vec::new(), Vec::new());
        for part in parts {
            let stream = &mut self.streams[part.stream];
            let Some(part) = stream.redirect(part) else { continue };
            let steps = stream.plan.steps(&part.action, &mut stream.footprint);
            let changes = steps.iter().filter(|step| step.is_worth_telling()).map(ToString::to_string).collect();
            started.push(Started { part, footprint: stream.footprint.clone(), changes });
            all_steps.push(steps);
        }
        if !started.is_empty() {
            self.timers.note_write();
            self.writers.start(started.iter().map(|started| started.part.stream).collect(), all_steps, bytes, started);
        }
    }

    fn confirm(&mut self, Started { part, footprint, changes }: Started, counts: RowCounts) {
        let stream = &mut self.streams[part.stream];
        changes.iter().for_each(|change| output::info(format!("Stream {}: {change}.", stream.plan.config.id)));
        stream.confirm(&part, footprint, counts);
    }
}
