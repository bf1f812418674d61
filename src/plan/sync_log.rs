//! What `airbyte_internal.sync_log` says about each stream of a sync.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};

use super::Plan;
use crate::error::Result;

/// Older rows are deleted, but for each stream's last success.
pub const KEPT_DAYS: i64 = 90;

/// How one stream's sync ended.
pub struct LoggedOutcome {
    pub records_received: u64,
    pub rows_inserted: u64,
    pub rows_updated: u64,
    pub rows_deleted: u64,
    pub values_changed: u64,
    /// Anyone who can read the database sees it, so it must hold no secret and no record's contents.
    pub error: Option<String>,
}

impl Plan {
    /// The columns that say which stream a row is about.
    pub fn sync_log_streams(&self) -> Result<RecordBatch> {
        let streams = || self.streams.iter();
        Ok(RecordBatch::try_from_iter([
            ("stream_namespace", texts(streams().map(|stream| stream.config.id.namespace.as_deref()))),
            ("stream_name", texts(streams().map(|stream| Some(&*stream.config.id.name)))),
            ("table_schema", texts(streams().map(|stream| Some(&*stream.table_name().schema)))),
            ("table_name", texts(streams().map(|stream| Some(&*stream.table_name().name)))),
        ])?)
    }

    /// `outcomes` has one for each stream.
    pub fn sync_log_outcomes(&self, outcomes: &[LoggedOutcome]) -> Result<RecordBatch> {
        let counts = |count: fn(&LoggedOutcome) -> u64| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(outcomes.iter().map(|outcome| count(outcome) as i64)))
        };
        let streams = self.sync_log_streams()?;
        let names = streams.schema_ref().fields().iter().map(|field| field.name().as_str());
        Ok(RecordBatch::try_from_iter(names.zip(streams.columns().iter().cloned()).chain([
            ("records_received", counts(|outcome| outcome.records_received)),
            ("rows_inserted", counts(|outcome| outcome.rows_inserted)),
            ("rows_updated", counts(|outcome| outcome.rows_updated)),
            ("rows_deleted", counts(|outcome| outcome.rows_deleted)),
            ("values_changed", counts(|outcome| outcome.values_changed)),
            ("error", texts(outcomes.iter().map(|outcome| outcome.error.as_deref()))),
        ]))?)
    }
}

fn texts<'a>(values: impl Iterator<Item = Option<&'a str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values))
}
