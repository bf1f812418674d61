//! Whether a replacement may take its table's place: the input must show that all of its rows have arrived.

use super::StreamPlan;
use super::mode::{Replace, WriteMode};
use crate::error::Error;
use crate::protocol::message::Status;

/// What the input said about one stream.
#[derive(Debug, Clone, Copy, Default)]
pub struct StreamSignals {
    pub status: Option<Status>,
    pub has_records: bool,
    /// A state that covers the stream came after its last record.
    pub has_closing_state: bool,
    /// A state named the stream.
    pub has_own_state: bool,
}

/// What is known of the sync as a whole.
#[derive(Debug, Clone, Copy, Default)]
pub struct SyncSignals {
    /// Input came to its end, and showed no sign of failure.
    pub has_ended_cleanly: bool,
    pub has_statuses: bool,
    /// No record arrived, and no state that holds anything.
    pub is_blank: bool,
    /// Every stream is an overwrite, as in a Clear.
    pub is_all_overwrites: bool,
    pub is_under_platform: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Completion {
    Finished,
    /// The source may have failed, so the new table must be no shorter than the old.
    Unconfirmed,
    /// The table stays, and the sync warns with this text.
    Skipped(String),
    /// The table stays, and the sync fails.
    Unfinished(Error),
}

const WAYS_OUT: &str = "To let it through, give the connector refresh support (supports_refreshes, see the manual's \
                        page on the Airbyte platform), or set allow_unconfirmed_overwrite.";

impl StreamPlan {
    pub fn completion(&self, stream: StreamSignals, sync: SyncSignals) -> Completion {
        let WriteMode::Replace(replace, _) = self.mode else { return Completion::Finished };
        let is_allowed = self.config.allows_unconfirmed_overwrite;
        // A Clear may keep the stream's incremental mode.
        if let (Err(error), false) = (self.check_whole_read(), sync.is_under_platform && sync.is_blank) {
            Completion::Unfinished(error)
        } else if stream.status == Some(Status::Complete) {
            Completion::Finished
        } else if replace != Replace::ByMode || sync.has_statuses || !sync.has_ended_cleanly {
            self.unfinished("input ended without its COMPLETE status. Fix any failure of the source, and sync again.")
        } else if is_allowed {
            Completion::Finished
        } else if sync.is_under_platform {
            self.completion_under_platform(stream, sync)
        } else if stream.has_records || stream.has_own_state {
            Completion::Finished
        } else {
            self.unfinished(
                "input held no record, state or status of it, as when the source fails to start. Check the source's \
                 command. To empty the table, send a state or a COMPLETE status, or set allow_unconfirmed_overwrite.",
            )
        }
    }

    /// The platform sends a custom image the same bytes whether the source finished or failed.
    fn completion_under_platform(&self, stream: StreamSignals, sync: SyncSignals) -> Completion {
        // Without a state, a Clear looks like a source that failed at once. But only a Clear turns
        // an append or dedup stream into an overwrite without a word.
        let is_clear = sync.is_all_overwrites && (stream.has_closing_state || self.entry.is_incremental);
        match (sync.is_blank, stream.has_closing_state) {
            (true, _) if is_clear => Completion::Finished,
            (true, false) => Completion::Skipped(format!(
                "Stream {} received nothing, which may be a Clear or a failed source, so {} keeps its rows. {WAYS_OUT}",
                self.config.id,
                self.table_name()
            )),
            (_, true) => Completion::Unconfirmed,
            (false, false) => self.unfinished(&format!(
                "input ended without a state after its last record, as when the source fails. {WAYS_OUT}"
            )),
        }
    }

    /// Refuses an unconfirmed overwrite of this many rows if the table has more.
    pub fn check_unconfirmed(&self, new_rows: u64) -> Result<(), Error> {
        if new_rows >= self.stored_rows {
            return Ok(());
        }
        Err(Error::transient(format!(
            "The overwrite would take {} from {} rows to {new_rows}, and the platform does not say whether the \
             source finished, so the old table was left as it was. {WAYS_OUT}",
            self.table_name(),
            self.stored_rows
        )))
    }

    /// Refuses an overwrite by a source that sends only what changed since its saved state.
    pub fn check_whole_read(&self) -> Result<(), Error> {
        if !self.config.is_partial_read || self.config.allows_unconfirmed_overwrite || self.stored_rows == 0 {
            return Ok(());
        }
        Err(Error::config(format!(
            "It is read incrementally but overwritten, so the {} rows of {} would be replaced by only the new ones. \
             In PyAirbyte, pass force_full_refresh=True. Elsewhere set sync_mode to full_refresh, or set \
             allow_unconfirmed_overwrite.",
            self.stored_rows,
            self.table_name()
        )))
    }

    fn unfinished(&self, why: &str) -> Completion {
        let table = self.table_name();
        Completion::Unfinished(Error::transient(format!(
            "The source did not finish it, so {table} was left as it was: {why}"
        )))
    }
}
