//! Completes this run's rows in the sync log, which the takeover added as `running`.

use super::stream::{Health, Stream};
use super::{EndOfInput, Pipeline};
use crate::error::Result;
use crate::plan::run_id::now_millis;
use crate::plan::steps::{RowCounts, Step};
use crate::plan::sync_log::LoggedOutcome;
use crate::protocol::message::Status;
use crate::protocol::output;

impl Pipeline<'_> {
    /// Every row is in its table by now, so a refusal is only worth a warning.
    pub(super) fn close_sync_log(&mut self, end_of_input: &EndOfInput) -> Result<()> {
        if self.streams.is_empty() {
            return Ok(());
        }
        let outcomes: Vec<_> = (0..self.streams.len()).map(|stream| self.outcome(stream, end_of_input)).collect();
        let step = Step::CloseSyncLog {
            run: self.plan.run,
            finished_at_millis: now_millis().max(self.plan.run.started_at_millis()),
            outcomes: self.plan.sync_log_outcomes(&outcomes)?,
        };
        if let Err(error) = self.commit_bookkeeping(vec![step]) {
            output::warn(format!("The sync log could not be completed. {error}"));
        }
        Ok(())
    }

    fn outcome(&self, index: usize, end_of_input: &EndOfInput) -> LoggedOutcome {
        let RowCounts { inserted, updated, deleted, .. } = self.streams[index].table_counts();
        LoggedOutcome {
            records_received: self.summary.received_of(index),
            rows_inserted: inserted,
            rows_updated: updated,
            rows_deleted: deleted,
            values_changed: self.summary.changed_values_of(index),
            error: self.failure(index, end_of_input).map(|text| output::without_secrets(&text)),
        }
    }

    /// The source's own message is left out, since it may quote anything.
    fn failure(&self, index: usize, end_of_input: &EndOfInput) -> Option<String> {
        let Stream { plan, health, is_finalized, .. } = &self.streams[index];
        let own = |text: &str| Some(text.to_owned());
        match (health, end_of_input) {
            (Health::Deferred(error) | Health::Failed(error), _) => own(&error.message),
            _ if self.signals.of_stream(index).status == Some(Status::Complete) => None,
            (_, Err(error)) => own(&error.message),
            _ if self.signals.is_cut_short(index) => own("The source did not finish the stream. See the sync's log."),
            _ if !is_finalized && plan.stored_rows > 0 => own("The stream received nothing, so its table was kept."),
            _ => None,
        }
    }
}
