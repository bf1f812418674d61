//! Starts the source from its saved states, and saves those that the pipeline acknowledges.

use std::collections::{BTreeMap, BTreeSet};

use super::report::Report;
use crate::error::{Error, Result};
use crate::plan::mode::WriteMode;
use crate::plan::steps::Step;
use crate::plan::{Plan, StreamPlan};
use crate::protocol::lines::BlockReader;
use crate::protocol::output;
use crate::source::catalog::Selection;
use crate::source::state::States;
use crate::source::{Reading, Source};
use crate::sync::{Caller, StreamOutcome};
use crate::target::Database;

pub struct SourceCaller {
    /// Until it is started.
    source: Option<Source>,
    reading: Option<Reading>,
    selection: Selection,
    states: States,
    /// Those of a full refresh. They must not be saved beside the old tables.
    refreshed_states: Option<States>,
    pub report: Option<Report>,
}

impl SourceCaller {
    pub fn new(source: Source, selection: Selection, name: &str, schema: &str, is_full_refresh: bool) -> Self {
        let states = States::new(name, schema);
        let refreshed_states = is_full_refresh.then(|| states.clone());
        Self { source: Some(source), reading: None, selection, states, refreshed_states, report: None }
    }

    /// Stops the source if it still runs.
    pub fn close(self) -> Result<()> {
        self.reading.map(Reading::stop).transpose()?.or(self.source).map_or(Ok(()), Source::close)
    }
}

impl Caller for SourceCaller {
    fn prepare(&mut self, plan: &Plan, database: &Database) -> Result<()> {
        let incremental: BTreeSet<_> = self.selection.incremental_streams().collect();
        let streams = plan.streams.iter().filter(|stream| incremental.contains(&stream.config.id));
        let streams: BTreeMap<_, &StreamPlan> = streams.map(|stream| (&stream.config.id, stream)).collect();
        for states in [&mut self.states].into_iter().chain(&mut self.refreshed_states) {
            streams.values().for_each(|stream| states.track(&stream.config.id, stream.table_name()));
        }
        self.states.load(database.read_states(&self.states.name)?);
        // This is saved before the tables are made again, as they would then look whole.
        self.states.forget(|stream| streams[stream].stored_table.is_none());

        let (_, resumed) = self.states.resume();
        for (id, stream) in streams {
            if stream.mode == WriteMode::Append && stream.stored_table.is_some() && !resumed.contains(id) {
                output::warn(format!(
                    "Stream {id} has no saved state, so all of it is appended to {}. \
                     If that leaves duplicates, --full-refresh removes them.",
                    stream.table_name()
                ));
            }
        }
        Ok(())
    }

    fn open_input(&mut self) -> Result<BlockReader> {
        let (state, _) = self.refreshed_states.as_ref().unwrap_or(&self.states).resume();
        let source = self.source.take().ok_or_else(|| Error::bug("the source was started twice"))?;
        self.reading.insert(source.read(&self.selection, state)?).output().map(BlockReader::new)
    }

    fn acknowledge(&mut self, state: &str) {
        self.refreshed_states.as_mut().unwrap_or(&mut self.states).acknowledge(state);
    }

    fn finish(&mut self, streams: &[StreamOutcome]) {
        if let Some(refreshed) = self.refreshed_states.take() {
            let replaced = streams.iter().filter(|stream| stream.is_finalized).map(|stream| &stream.plan.config.id);
            self.states.replace(&replaced.collect(), refreshed);
        }
        self.report = Some(Report::new(streams));
    }

    fn has_state_changes(&self) -> bool {
        self.states.has_changes()
    }

    fn take_state_changes(&mut self) -> Vec<Step> {
        self.states.has_changes().then(|| Step::SaveStates(self.states.take_changes())).into_iter().collect()
    }
}
