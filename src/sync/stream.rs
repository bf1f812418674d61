//! How far a sync has come with one stream.

use std::sync::Arc;

use arrow::array::RecordBatch;

use super::buffer::{Buffer, Taken};
use super::commit::Part;
use super::state_tracker::Durability;
use crate::error::Error;
use crate::plan::StreamPlan;
use crate::plan::actions::{Action, Footprint};
use crate::plan::run_id::RunId;
use crate::plan::steps::RowCounts;
use crate::schema::rows::{Rows, raw_id};
use crate::schema::table::TableColumn;
use crate::target::BatchSize;

pub struct Stream<'p> {
    index: usize,
    pub plan: &'p StreamPlan,
    pub batch_size: BatchSize,
    columns: Arc<[TableColumn]>,
    pub buffer: Buffer,
    pub health: Health,
    /// What the transactions under way will leave, and what those that have committed have left.
    pub footprint: Footprint,
    committed: Footprint,
    /// Set while no write makes rows durable: the line of the first such row, or `u64::MAX` before there is one.
    held_since: Option<u64>,
    pub counts: RowCounts,
    pub is_finalized: bool,
}

pub enum Health {
    Active,
    /// Its table refused a write. Its rows go to the journal, to be tried together at the end.
    Deferred(Error),
    /// Its rows are dropped, and its states are never echoed.
    Failed(Error),
}

impl<'p> Stream<'p> {
    pub fn new(index: usize, plan: &'p StreamPlan, batch_size: BatchSize) -> Self {
        Self {
            index,
            plan,
            batch_size,
            columns: plan.columns.iter().map(TableColumn::from).collect(),
            buffer: Buffer::default(),
            health: plan.refusal.clone().map_or(Health::Active, Health::Failed),
            footprint: plan.first_footprint(),
            committed: plan.first_footprint(),
            held_since: (plan.mode.is_overwrite() || plan.refusal.is_some()).then_some(u64::MAX),
            counts: RowCounts::default(),
            is_finalized: false,
        }
    }

    /// What has happened to the stream's own table. A replacement deletes all old rows and inserts all new ones.
    pub fn table_counts(&self) -> RowCounts {
        match (self.plan.config.replace, self.is_finalized) {
            (None, _) => self.counts,
            (Some(_), false) => RowCounts::default(),
            (Some(_), true) => {
                let inserted = (self.plan.staged_rows + self.counts.inserted).saturating_sub(self.counts.deleted);
                RowCounts { inserted, deleted: self.plan.stored_rows, ..RowCounts::default() }
            }
        }
    }

    pub fn is_active(&self) -> bool {
        matches!(self.health, Health::Active)
    }

    pub fn add(&mut self, batch: RecordBatch) {
        self.held_since = self.held_since.map(|line| line.min(RunId::line_of(raw_id(&batch, 0))));
        if !matches!(self.health, Health::Failed(_)) {
            self.buffer.add(batch);
        }
    }

    pub fn durability(&self) -> Durability {
        let before_line = self.held_since.unwrap_or_else(|| self.buffer.durable_before());
        Durability { before_line, holds_own_states: self.held_since.is_some() }
    }

    /// Lets the states of an overwrite go that has turned out to change nothing.
    pub fn release_states(&mut self) {
        self.held_since = None;
    }

    pub fn fail(&mut self, error: Error) {
        self.held_since = Some(self.durability().before_line);
        self.buffer = Buffer::default();
        self.health = Health::Failed(error);
    }

    pub fn journal(&mut self) -> Part {
        let rows = Rows::new(&self.columns, self.buffer.take_for_journal());
        Part { stream: self.index, action: Action::Journal(rows), journaled: Some(0) }
    }

    /// Takes a batch's worth of rows for `action`.
    pub fn take(&mut self, action: fn(Rows) -> Action) -> Part {
        self.take_up_to(self.batch_size, action)
    }

    pub fn take_up_to(&mut self, size: BatchSize, action: fn(Rows) -> Action) -> Part {
        let Taken { batches, journaled } = self.buffer.take_for_flush(size);
        Part { stream: self.index, action: action(Rows::new(&self.columns, batches)), journaled: Some(journaled) }
    }

    /// What becomes of a part, given the stream's health when its turn has come.
    pub fn redirect(&self, part: Part) -> Option<Part> {
        match (&self.health, part.action.rows().zip(part.journaled)) {
            (Health::Active, _) => Some(part),
            _ if matches!(part.action, Action::Abandon { .. }) => Some(part),
            (Health::Deferred(_), Some((rows, journaled))) => {
                let rows = Rows::new(&self.columns, rows.batches[journaled..].iter().cloned());
                Some(Part { action: Action::Journal(rows), journaled: Some(0), ..part })
            }
            (Health::Deferred(_), None) | (Health::Failed(_), _) => None,
        }
    }

    pub fn confirm(&mut self, part: &Part, footprint: Footprint, counts: RowCounts) {
        self.committed = footprint;
        self.counts += counts;
        if part.journaled.is_some() {
            self.buffer.confirm();
        }
        if matches!(part.action, Action::Finalize(_)) {
            (self.is_finalized, self.held_since) = (true, None);
        }
    }

    /// Forgets the transactions that did not commit.
    pub fn roll_back(&mut self) {
        self.footprint.clone_from(&self.committed);
    }
}
