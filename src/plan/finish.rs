//! The end of a sync: which replacements are known to be finished, and what then happens to each table.

use super::steps::{self, Publication, Step};
use super::stream_config::Replace;
use super::{Staging, StreamPlan};
use crate::protocol::message::Status;
use crate::schema::table::Table;

/// What the input said about one stream.
#[derive(Debug, Clone, Copy, Default)]
pub struct StreamSignals {
    pub status: Option<Status>,
    pub has_records: bool,
    /// A state that covers the stream came after its last record.
    pub is_checkpointed: bool,
    /// A state named the stream as its own, or announced a Clear of it.
    pub has_own_state: bool,
}

/// What is known of the sync as a whole.
#[derive(Debug, Clone, Copy)]
pub struct SyncSignals {
    pub has_input_ended: bool,
    /// Input came to its end, and no stream showed a sign of failure.
    pub ended_cleanly: bool,
    pub is_under_platform: bool,
}

/// Where the rows are that have not reached the stream's table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    Nowhere,
    InMemory,
    InStaging,
}

/// Whether all of a replacement's rows are known to have arrived.
pub fn is_finished(replace: Replace, stream: StreamSignals, sync: SyncSignals) -> bool {
    if stream.status == Some(Status::Complete) {
        return true;
    }
    // The platform closes the input of a custom image in the same way whether or not the source failed.
    let has_closing_state = if stream.has_records { stream.is_checkpointed } else { stream.has_own_state };
    replace == Replace::ByMode && sync.ended_cleanly && (has_closing_state || !sync.is_under_platform)
}

impl StreamPlan {
    /// The steps that bring the waiting rows into the table. A replacement must be finished.
    pub fn publishing_steps(&self, waiting: Waiting) -> Vec<Step> {
        let mut steps = Vec::new();
        let Some(Staging { table: staged, may_become_target, .. }) = &self.staging else { return steps };
        let name = self.table_name();
        let kept_table = self.target.as_ref().filter(|table| table.has_kept_generations);

        let target = match (self.config.replace, self.config.kept_generations().zip(kept_table)) {
            (None, _) => steps::make_room(name, self.target.as_ref(), staged, &mut steps),
            (Some(_), Some((generations, table))) => {
                let target = steps::make_room(name, Some(table), staged, &mut steps);
                steps.push(Step::KeepGenerations(name.clone(), generations));
                target
            }
            (Some(_), None) if waiting == Waiting::InStaging && self.can_swap(staged) => {
                return vec![Step::Swap { staging: staged.name.clone(), target: name.clone() }];
            }
            (Some(_), None) => {
                let target = self.empty_table(staged);
                steps.push(Step::Recreate(target.clone()));
                target
            }
        };
        if waiting != Waiting::Nowhere {
            let may_swap = *may_become_target && waiting == Waiting::InStaging;
            steps::publish(
                Publication { may_swap, ..Publication::new(&self.record, staged, target) },
                waiting,
                &mut steps,
            );
        }
        steps
    }

    /// The steps for a replacement that is not finished. They leave a stored table as it was.
    pub fn abandoning_steps(&self, waiting: Waiting) -> Vec<Step> {
        let Some(staged) = self.staging.as_ref().map(|staging| &staging.table) else { return Vec::new() };
        match waiting {
            Waiting::InStaging if self.is_overwrite() => vec![Step::Drop(staged.name.clone())],
            Waiting::Nowhere if self.target.is_none() => vec![Step::Create(self.empty_table(staged))],
            _ => Vec::new(),
        }
    }

    /// Whether it matters that a replacement is not finished. It does not when nothing would change.
    pub fn is_worth_replacing(&self, waiting: Waiting) -> bool {
        waiting != Waiting::Nowhere || self.target.as_ref().is_some_and(|table| table.has_rows)
    }

    fn can_swap(&self, staged: &Table) -> bool {
        self.dedup().is_none()
            && staged.name.schema == self.table_name().schema
            && steps::published_columns(staged).eq(staged.columns())
    }

    fn empty_table(&self, staged: &Table) -> Table {
        Table::new(self.table_name().clone(), steps::published_columns(staged).cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn end_of_input_finishes_only_what_it_can_vouch_for() {
        let (overwrite, refresh) = (Replace::ByMode, Replace::ByGeneration { minimum: 2, current: 2 });
        let silent = StreamSignals::default();
        let complete = StreamSignals { status: Some(Status::Complete), ..silent };
        let cut_off = StreamSignals { has_records: true, has_own_state: true, ..silent };
        let checkpointed = StreamSignals { has_records: true, is_checkpointed: true, ..silent };
        let passed_over = StreamSignals { is_checkpointed: true, ..silent };
        let cleared = StreamSignals { has_own_state: true, ..silent };
        let shell = SyncSignals { has_input_ended: true, ended_cleanly: true, is_under_platform: false };
        let platform = SyncSignals { is_under_platform: true, ..shell };
        let failed = SyncSignals { ended_cleanly: false, ..shell };

        for (replace, stream, sync, expected) in [
            (refresh, complete, failed, true),
            (refresh, checkpointed, shell, false),
            (overwrite, complete, failed, true),
            (overwrite, checkpointed, failed, false),
            (overwrite, silent, shell, true),
            (overwrite, cut_off, shell, true),
            (overwrite, cut_off, platform, false),
            (overwrite, checkpointed, platform, true),
            (overwrite, passed_over, platform, false),
            (overwrite, cleared, platform, true),
        ] {
            assert_eq!(is_finished(replace, stream, sync), expected, "{replace:?} {stream:?} {sync:?}");
        }
    }
}
