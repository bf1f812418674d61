//! Statements on the sync log. Their number does not depend on the catalog.

use super::{Sql, instant, join};
use crate::plan::bookkeeping::Bookkeeping;
use crate::plan::run_id::RunId;
use crate::plan::sync_log::KEPT_DAYS;

pub(super) const COLUMNS: &str = "run_id UUID, stream_namespace VARCHAR, stream_name VARCHAR, table_schema VARCHAR, \
    table_name VARCHAR, started_at TIMESTAMPTZ, finished_at TIMESTAMPTZ, status VARCHAR, records_received BIGINT, \
    rows_inserted BIGINT, rows_updated BIGINT, rows_deleted BIGINT, values_changed BIGINT, error VARCHAR";

const SAME_TABLE: &str = "logged.table_schema = other.table_schema AND logged.table_name = other.table_name";

impl Sql {
    /// Marks the syncs that this run has fenced off, deletes old rows, and adds this run's.
    pub fn open_sync_log(&self, run: RunId, streams: &str) -> [String; 3] {
        let (log, started_at) = (self.table(&Bookkeeping::SyncLog.table()), run.started_at_millis());
        [
            format!(
                "UPDATE {log} AS logged SET status = 'interrupted' FROM {streams} AS other \
                 WHERE logged.status = 'running' AND {SAME_TABLE}"
            ),
            format!(
                "DELETE FROM {log} AS logged WHERE started_at < {} AND (status <> 'succeeded' OR started_at < \
                 (SELECT max(started_at) FROM {log} AS other WHERE status = 'succeeded' AND {SAME_TABLE}))",
                instant(started_at - KEPT_DAYS * 86_400_000)
            ),
            format!(
                "INSERT INTO {log} BY NAME \
                 SELECT *, UUID '{run}' AS run_id, {} AS started_at, 'running' AS status FROM {streams}",
                instant(started_at)
            ),
        ]
    }

    pub fn close_sync_log(&self, run: RunId, finished_at_millis: i64, outcomes: &str) -> String {
        let copied = ["records_received", "rows_inserted", "rows_updated", "rows_deleted", "values_changed", "error"];
        format!(
            "UPDATE {} AS logged SET finished_at = {}, \
             status = CASE WHEN other.error IS NULL THEN 'succeeded' ELSE 'failed' END, {} \
             FROM {outcomes} AS other WHERE logged.run_id = UUID '{run}' AND {SAME_TABLE}",
            self.table(&Bookkeeping::SyncLog.table()),
            instant(finished_at_millis),
            join(copied.map(|column| format!("{column} = other.{column}")), ", ")
        )
    }
}
