//! The one function from what a sync wants done with a stream to the steps that do it.

use std::sync::Arc;

use arrow::array::Array;
use uuid::Uuid;

use super::StreamPlan;
use super::bookkeeping::{INTERNAL_SCHEMA, Pending, STAGING_PREFIX, StreamEntry};
use super::leftovers::{Leftover, Store, TableRows};
use super::mode::{Dedup, WriteMode};
use super::steps::{Merge, Step};
use crate::config::DeletionMode;
use crate::schema::metadata::IS_DELETION;
use crate::schema::rows::Rows;
use crate::schema::table::{Table, TableName};

/// Each `ADD COLUMN` holds over a MiB until its transaction ends.
const MOST_ADDED_COLUMNS: usize = 200;

/// What one transaction does for one stream.
#[derive(Debug, Clone)]
pub enum Action {
    SetUp,
    /// Runs some of the set-up ahead of the rest.
    AddColumns(Vec<Step>),
    /// Makes rows durable without touching their table.
    Journal(Rows),
    /// Writes rows to the table, or to a replacement's staging. They include all that were journaled.
    Flush(Rows),
    /// Writes leftover rows by their own rule, and trims the stores that they came from.
    Replay {
        rows: Rows,
        dedup: Option<Dedup>,
        trims: Vec<(Store, Option<Uuid>)>,
    },
    /// Writes the last rows, and puts a replacement in place. One with staging has flushed them all before.
    Finalize(Rows),
    /// Ends an unfinished replacement, and leaves a stored table as it was.
    Abandon {
        creates_table: bool,
    },
}

impl Action {
    pub fn rows(&self) -> Option<&Rows> {
        match self {
            Self::Journal(rows) | Self::Flush(rows) | Self::Replay { rows, .. } | Self::Finalize(rows) => Some(rows),
            Self::SetUp | Self::AddColumns(_) | Self::Abandon { .. } => None,
        }
    }
}

/// What a stream's actions so far have left in the database.
#[derive(Debug, Clone)]
pub struct Footprint {
    entry: Arc<StreamEntry>,
    has_journal_rows: bool,
    /// Of the table that rows are flushed to.
    has_rows: bool,
}

impl Footprint {
    pub fn has_staging(&self) -> bool {
        self.pending().staging.is_some()
    }

    /// This sync's own.
    fn pending(&self) -> &Pending {
        self.entry.pending.last().expect("a plan adds its own")
    }

    fn pending_mut(&mut self) -> &mut Pending {
        Arc::make_mut(&mut self.entry).pending.last_mut().expect("a plan adds its own")
    }
}

impl StreamPlan {
    /// What sets the stream up, in order.
    pub fn set_up_actions(&self) -> Vec<Action> {
        let (early, _) = self.split_setup();
        let early = early.chunks(MOST_ADDED_COLUMNS).map(|steps| Action::AddColumns(steps.to_vec()));
        early.chain([Action::SetUp]).collect()
    }

    /// The new columns if they are too many for one transaction, and the other steps.
    fn split_setup(&self) -> (Vec<Step>, Vec<Step>) {
        let is_added = |step: &Step| matches!(step, Step::AddColumn(..));
        let is_split = self.setup.iter().filter(|step| is_added(step)).count() > MOST_ADDED_COLUMNS
            && !self.setup.iter().any(|step| matches!(step, Step::CopyGenerations { .. }));
        self.setup.iter().cloned().partition(|step| is_split && is_added(step))
    }

    /// The footprint that [`Action::SetUp`] leaves.
    pub fn first_footprint(&self) -> Footprint {
        Footprint { entry: Arc::clone(&self.entry), has_journal_rows: false, has_rows: self.destination.has_rows }
    }

    /// The steps of `action`. `footprint` is updated to what they leave.
    pub fn steps(&self, action: &Action, footprint: &mut Footprint) -> Vec<Step> {
        let mut builder = Builder { plan: self, steps: Vec::new(), footprint: footprint.clone() };
        match (action, &self.mode) {
            (Action::SetUp, _) => builder.steps = self.split_setup().1,
            (Action::AddColumns(steps), _) => builder.steps.clone_from(steps),
            (Action::Journal(rows), _) => builder.journal(rows),
            (Action::Flush(rows), _) => builder.flush(rows),
            (Action::Replay { rows, dedup, trims }, _) => builder.replay(rows, dedup.as_ref(), trims),
            (Action::Finalize(rows), WriteMode::Append | WriteMode::Dedup(_)) => builder.finalize(rows),
            (Action::Finalize(rows), WriteMode::Replace(..)) => builder.replace(rows),
            (Action::Abandon { creates_table }, _) => builder.abandon(*creates_table),
        }
        if builder.footprint.entry != footprint.entry {
            builder.steps.push(Step::SaveEntry(Arc::clone(&builder.footprint.entry)));
        }
        *footprint = builder.footprint;
        builder.steps
    }

    /// The leftovers that have not been replayed in full, and then this sync's own rows in the journal.
    pub fn all_leftovers(&self, footprint: &Footprint) -> Vec<Leftover> {
        let exists = |leftover: &&Leftover| match &leftover.store {
            Store::Journal(_) => true,
            Store::Table(TableRows { table, .. }) => {
                footprint.entry.pending.iter().flat_map(Pending::tables).any(|name| name == table)
            }
        };
        let own = footprint.pending();
        let own = Leftover { store: self.journal(), columns: own.journal_columns(), dedup: own.dedup.clone() };
        self.leftovers.iter().filter(exists).cloned().chain([own]).collect()
    }

    /// Where this sync's own rows are in the journal.
    fn journal(&self) -> Store {
        Store::Journal(self.first_footprint().pending().id.clone())
    }
}

struct Builder<'p> {
    plan: &'p StreamPlan,
    footprint: Footprint,
    steps: Vec<Step>,
}

impl Builder<'_> {
    fn journal(&mut self, rows: &Rows) {
        if !rows.is_empty() {
            self.steps.push(Step::Journal(self.footprint.pending().id.clone(), rows.clone()));
            self.footprint.has_journal_rows = true;
        }
    }

    fn flush(&mut self, rows: &Rows) {
        self.create_staging();
        self.write(&self.plan.destination, rows, self.plan.mode.dedup(), true);
        self.trim_journal();
    }

    fn replay(&mut self, rows: &Rows, dedup: Option<&Dedup>, trims: &[(Store, Option<Uuid>)]) {
        self.create_staging();
        self.write(&self.plan.destination, rows, dedup, true);
        for (store, through) in trims {
            match through {
                Some(_) => self.steps.push(Step::Trim(store.clone(), *through)),
                None => self.discard(store),
            }
        }
    }

    fn finalize(&mut self, rows: &Rows) {
        self.write(&self.plan.destination, rows, self.plan.mode.dedup(), false);
        self.trim_journal();
        self.drop_tombstones();
    }

    fn replace(&mut self, rows: &Rows) {
        if let Some(staging) = self.footprint.pending().staging.clone() {
            assert!(rows.is_empty(), "a swap has a transaction of its own");
            self.steps.push(Step::Swap { staging, table: self.plan.table_name().clone() });
            let pending = self.footprint.pending_mut();
            (pending.staging, pending.copied_through) = (None, None);
        } else {
            let table = self.new_table();
            self.steps.push(Step::Recreate(Arc::clone(&table)));
            self.write(&table, rows, self.plan.mode.dedup(), false);
        }
        if let Some(history) = &self.plan.history {
            self.steps.extend(history.replacement_steps.iter().cloned());
            self.add_versions(rows);
            self.steps.push(Step::EndAbsentVersions(history.update(self.new_table())));
        }
        self.trim_journal();
        self.drop_tombstones();

        let entry = Arc::make_mut(&mut self.footprint.entry);
        for superseded in entry.pending.drain(..entry.pending.len() - 1) {
            self.steps.extend(superseded.tables().cloned().map(Step::Drop));
            self.steps.push(Step::Trim(Store::Journal(superseded.id), None));
        }
        entry.is_incremental = false;
        entry.key.clone_from(&self.plan.key);
    }

    fn abandon(&mut self, creates_table: bool) {
        if self.plan.mode.is_overwrite() {
            self.drop_tombstones();
            let Pending { staging, versions, .. } = self.footprint.pending_mut();
            self.steps.extend([staging.take(), versions.take()].into_iter().flatten().map(Step::Drop));
        }
        if creates_table && self.plan.stored_table.is_none() {
            self.steps.push(Step::Create(self.new_table()));
        }
    }

    fn write(&mut self, table: &Arc<Table>, rows: &Rows, dedup: Option<&Dedup>, has_more_to_come: bool) {
        if rows.is_empty() {
            return;
        }
        // Under another key they would match the wrong rows.
        if self.footprint.pending().tombstone_rule.as_ref() != dedup {
            self.drop_tombstones();
        }
        let history_rule = self.plan.history.as_ref().and_then(|history| history.rule.as_ref());
        if let Some(rule) = history_rule {
            self.collect_versions(self.merge(table, rows, dedup.unwrap_or(rule)));
        }
        let step = match dedup {
            None => Step::Insert(Arc::clone(table), rows.clone()),
            Some(dedup) => {
                let keeps_tombstones =
                    has_more_to_come && dedup.deletion_mode == DeletionMode::Hard && has_deletions(rows);
                if keeps_tombstones && self.footprint.pending().unmerged.is_none() {
                    let tombstones = self.side_table("deleted");
                    let pending = self.footprint.pending_mut();
                    (pending.unmerged, pending.tombstone_rule) = (Some(tombstones.name.clone()), Some(dedup.clone()));
                    self.steps.push(Step::Create(tombstones));
                }
                Step::Merge(Merge { keeps_tombstones, ..self.merge(table, rows, dedup) })
            }
        };
        self.steps.push(step);
        self.footprint.has_rows = true;
        if self.plan.config.replace.is_none() {
            self.add_versions(rows);
        }
    }

    fn merge(&self, table: &Arc<Table>, rows: &Rows, dedup: &Dedup) -> Merge {
        let key_since = self.plan.key.as_ref().map_or(self.plan.run, |key| key.since);
        Merge {
            table: Arc::clone(table),
            has_stored_rows: self.footprint.has_rows,
            rows: rows.clone(),
            dedup: dedup.clone(),
            entry: Arc::clone(&self.footprint.entry),
            ids_under_key: key_since.raw_ids_through(self.plan.run),
            tombstones: self.footprint.pending().unmerged.is_some().then(|| self.side_table("deleted")),
            keeps_tombstones: false,
        }
    }

    fn collect_versions(&mut self, merge: Merge) {
        let versions = self.side_table("versions");
        if self.footprint.pending_mut().versions.replace(versions.name.clone()).is_none() {
            self.steps.push(Step::Create(Arc::clone(&versions)));
        }
        self.steps.push(Step::CollectVersions(merge, versions));
    }

    /// Moves the collected versions, if there are any, into the history.
    fn add_versions(&mut self, rows: &Rows) {
        if let Some(history) = &self.plan.history
            && let Some(versions) = self.footprint.pending_mut().versions.take()
        {
            self.steps.push(Step::AddVersions(history.update(self.side_table("versions")), rows.clone()));
            self.steps.push(Step::Drop(versions));
        }
    }

    fn create_staging(&mut self) {
        if matches!(self.plan.mode, WriteMode::Replace(..)) && !self.footprint.has_staging() {
            self.footprint.pending_mut().staging = Some(self.plan.destination.name.clone());
            self.steps.push(Step::Create(Arc::clone(&self.plan.destination)));
        }
    }

    fn trim_journal(&mut self) {
        if self.footprint.has_journal_rows {
            self.discard(&self.plan.journal());
        }
    }

    /// Removes leftovers that have all been written.
    fn discard(&mut self, store: &Store) {
        self.footprint.has_journal_rows &= *store != self.plan.journal();
        match store {
            Store::Table(TableRows { table, generations: None, .. }) => self.drop_table(table),
            _ => self.steps.push(Step::Trim(store.clone(), None)),
        }
    }

    fn drop_table(&mut self, table: &TableName) {
        self.steps.push(Step::Drop(table.clone()));
        for pending in &mut Arc::make_mut(&mut self.footprint.entry).pending {
            pending.staging.take_if(|name| name == table);
            if pending.unmerged.take_if(|name| name == table).is_some() {
                pending.tombstone_rule = None;
            }
        }
    }

    fn drop_tombstones(&mut self) {
        if let Some(table) = self.footprint.pending().unmerged.clone() {
            self.drop_table(&table);
        }
    }

    /// The stream's table as a replacement leaves it.
    fn new_table(&self) -> Arc<Table> {
        Arc::new(Table::new(self.plan.table_name().clone(), self.plan.destination.columns().cloned().collect()))
    }

    /// A table for rows as they arrived: tombstones, or versions.
    fn side_table(&self, purpose: &str) -> Arc<Table> {
        let name =
            TableName::new(INTERNAL_SCHEMA, &format!("{STAGING_PREFIX}{purpose}_{}", self.footprint.pending().id));
        Arc::new(Table::new(name, self.plan.replay_columns.iter().map(Into::into).collect()))
    }
}

fn has_deletions(rows: &Rows) -> bool {
    let mut marks = rows.batches.iter().filter_map(|batch| batch.column_by_name(IS_DELETION));
    marks.any(|marks| marks.null_count() < marks.len())
}
