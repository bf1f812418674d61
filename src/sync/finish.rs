//! The end of a sync, whether or not it went well: last loads, merges and swaps, and the last states.

use super::{EndOfInput, Pipeline};
use crate::error::{Error, Result};
use crate::plan::finish::{SyncSignals, Waiting, is_finished};
use crate::plan::steps::Step;
use crate::protocol::output;
use crate::shutdown;
use crate::warehouse::{Route, Session, Settle, Work};

/// Streams are finalized together up to this many records: few commits, but no long ones.
const RECORDS_PER_TRANSACTION: u64 = 1_000_000;
/// In a local file, each column that gains rows beside stored ones takes half a MiB until the checkpoint.
const COLUMNS_PER_TRANSACTION: usize = 400;

/// What remains to do for one stream.
struct Ending {
    work: Work,
    /// A replacement that had something to replace, and did not get to.
    is_left_unfinished: bool,
    /// Whether states that wait for the stream's swap may go once the work has committed.
    releases_states: bool,
}

impl Pipeline<'_> {
    pub(super) fn finish(mut self, mut session: Session, settle: Settle, end_of_input: EndOfInput) -> Result<()> {
        let streams = 0..self.plan.streams.len();
        streams.clone().for_each(|stream| self.backlog.confirm_all(stream, false));
        self.checkpoints.echo_durable(&self.backlog);

        // A cancelled sync's input ends like any other. Only a line written to stdout can tell.
        output::info("Input has ended. Finalizing the tables.");
        let end_of_input = end_of_input.and_then(|()| output::check_open()).and_then(|()| shutdown::check());
        let sync_signals = self.signals.of_sync(end_of_input.is_ok());
        let endings: Vec<Ending> =
            streams.map(|stream| self.ending(stream, sync_signals, session.is_remote())).collect();
        let unfinished: Vec<String> = (endings.iter().filter(|ending| ending.is_left_unfinished))
            .map(|ending| self.plan.streams[ending.work.stream].config.id.to_string())
            .collect();

        for group in self.in_transactions(endings, session.is_remote()) {
            self.commit_group(&mut session, settle, group)?;
        }
        session.checkpoint()?;
        self.summary.log();

        end_of_input.and_then(|()| output::check_open())?;
        if unfinished.is_empty() {
            return Ok(());
        }
        Err(Error::transient(format!(
            "The source did not finish {}: input ended without a COMPLETE status or another sign that all records \
             had arrived. The old table was left as it was. Fix the source's failure and run the sync again.",
            unfinished.join(", ")
        )))
    }

    fn ending(&mut self, stream: usize, sync_signals: SyncSignals, is_remote: bool) -> Ending {
        let plan = &self.plan.streams[stream];
        let signals = self.signals.of_stream(stream);
        let is_finished = plan.config.replace.is_none_or(|replace| is_finished(replace, signals, sync_signals));
        let (work, waiting) = self.last_work(stream, is_finished, is_remote);
        let is_left_unfinished = !is_finished && plan.is_worth_replacing(waiting);
        if is_left_unfinished {
            self.summary.leave_unfinished(stream);
        }
        let releases_states = is_finished || (!is_left_unfinished && sync_signals.has_input_ended);
        Ending { work, is_left_unfinished, releases_states }
    }

    fn in_transactions(&self, endings: Vec<Ending>, is_remote: bool) -> Vec<Vec<Ending>> {
        let (mut groups, mut group) = (Vec::new(), Vec::new());
        let (mut records, mut columns) = (0, 0);
        for ending in endings {
            let Work { stream, rows, .. } = &ending.work;
            let (plan, received) = (&self.plan.streams[*stream], self.summary.received_of(*stream));
            let has_stored_rows =
                plan.target.as_ref().is_some_and(|table| table.has_rows) || (ending.work.row_count() as u64) < received;
            records += received;
            if has_stored_rows && !rows.is_empty() && !is_remote {
                columns += plan.columns.len();
            }
            group.push(ending);
            if records >= RECORDS_PER_TRANSACTION || columns >= COLUMNS_PER_TRANSACTION {
                groups.push(std::mem::take(&mut group));
                (records, columns) = (0, 0);
            }
        }
        groups.push(group);
        groups
    }

    /// The stream's last work, and where its unpublished rows then are.
    fn last_work(&mut self, stream: usize, is_finished: bool, is_remote: bool) -> (Work, Waiting) {
        let plan = &self.plan.streams[stream];
        let is_staged = self.backlog.has_table(stream);
        let mut work = self.backlog.take(stream, usize::MAX);
        // Staging is for rows that must outlast this process, or be joined on the server.
        let needs_staging = if is_finished { is_remote && plan.dedup().is_some() } else { !plan.is_overwrite() };
        let waiting = match (is_staged, work.rows.is_empty()) {
            (false, true) => Waiting::Nowhere,
            (false, false) if !needs_staging => Waiting::InMemory,
            _ => Waiting::InStaging,
        };
        if waiting == Waiting::InMemory {
            work.route = Route::Publish;
        }
        if !is_finished && plan.is_overwrite() {
            work.rows.clear();
        }
        work.steps = if is_finished { plan.publishing_steps(waiting) } else { plan.abandoning_steps(waiting) };
        (work, waiting)
    }

    fn commit_group(&mut self, session: &mut Session, settle: Settle, group: Vec<Ending>) -> Result<()> {
        let releases: Vec<_> = group.iter().map(|ending| (ending.work.stream, ending.releases_states)).collect();
        let work = group.into_iter().map(|ending| ending.work);
        let work: Vec<Work> = work.filter(|work| !work.rows.is_empty() || !work.steps.is_empty()).collect();
        if !work.is_empty() {
            let publishes = |work: &Work| work.steps.iter().any(|step| matches!(step, Step::Publish(_)));
            let publishers: Vec<_> = work.iter().map(|work| publishes(work).then_some(work.stream)).collect();
            let counts = session.commit(self.plan, work, settle, || Ok(()))?;
            session.release_cache()?;
            for (stream, counts) in publishers.into_iter().zip(counts) {
                stream.inspect(|&stream| self.summary.set_counts(stream, counts));
            }
        }
        for (stream, releases_states) in releases {
            self.backlog.confirm_all(stream, releases_states);
        }
        self.checkpoints.echo_durable(&self.backlog);
        Ok(())
    }
}
