//! Statements on the tables that carry knowledge from one sync to the next, and keep syncs apart.

use super::{Sql, join};
use crate::plan::bookkeeping::{Bookkeeping, FORMAT_VERSION};
use crate::plan::run_id::RunId;

/// Pairs the rows of the streams table with uploaded ones.
const SAME_TABLE: &str = "stored.table_schema = incoming.table_schema AND stored.table_name = incoming.table_name";

impl Sql {
    /// `blob_type` is that of the journal's batches.
    pub fn create_bookkeeping(&self, table: Bookkeeping, blob_type: &str) -> String {
        let columns = match table {
            Bookkeeping::Format => {
                return self.create_as(&table.table(), &format!("SELECT {FORMAT_VERSION} AS version"));
            }
            Bookkeeping::Streams => "table_schema VARCHAR, table_name VARCHAR, record VARCHAR, run_id VARCHAR",
            Bookkeeping::State => "name VARCHAR, scope VARCHAR, record VARCHAR",
            Bookkeeping::Writers => "run_id VARCHAR, writer BIGINT, commit_number BIGINT",
            Bookkeeping::SyncLog => super::sync_log::COLUMNS,
            Bookkeeping::Journal => &format!(
                "pending_id VARCHAR, last_raw_id VARCHAR, row_count BIGINT, byte_count BIGINT, batch {blob_type}"
            ),
        };
        format!("CREATE TABLE {} ({columns})", self.own(table))
    }

    pub fn read_format(&self) -> String {
        format!("SELECT coalesce(max(version), 0) FROM {}", self.own(Bookkeeping::Format))
    }

    pub fn raise_format(&self) -> String {
        format!("CREATE OR REPLACE TABLE {} AS SELECT {FORMAT_VERSION} AS version", self.own(Bookkeeping::Format))
    }

    pub fn read_entries(&self) -> String {
        format!("SELECT run_id, record FROM {} ORDER BY run_id DESC", self.own(Bookkeeping::Streams))
    }

    pub fn insert_entries(&self, run: RunId, relation: &str) -> String {
        format!(
            "INSERT INTO {} (table_schema, table_name, record, run_id) SELECT *, '{run}' FROM {relation}",
            self.own(Bookkeeping::Streams)
        )
    }

    pub fn update_entries(&self, relation: &str) -> String {
        self.update_streams("record = incoming.record", relation)
    }

    pub fn take_over_entries(&self, run: RunId, relation: &str) -> String {
        self.update_streams(&format!("run_id = '{run}'"), relation)
    }

    /// Deletes the writers of the runs that held these tables, and of those that hold none.
    pub fn fence_off(&self, runs: &[RunId]) -> String {
        let conditions = runs.iter().map(|run| format!("run_id = '{run}'"));
        let holds_none = format!("run_id NOT IN (SELECT run_id FROM {})", self.own(Bookkeeping::Streams));
        format!("DELETE FROM {} WHERE {}", self.own(Bookkeeping::Writers), join(conditions.chain([holds_none]), " OR "))
    }

    pub fn insert_writers(&self, run: RunId, count: usize) -> String {
        let rows = (0..count).map(|writer| format!("('{run}', {writer}, 0)"));
        format!("INSERT INTO {} VALUES {}", self.own(Bookkeeping::Writers), join(rows, ", "))
    }

    /// Changes one row, unless the commit has been applied or the run is fenced off.
    pub fn advance_writer(&self, run: RunId, writer: usize, commit: u64) -> String {
        format!(
            "UPDATE {} SET commit_number = {commit} WHERE run_id = '{run}' AND writer = {writer} AND commit_number < {commit}",
            self.own(Bookkeeping::Writers)
        )
    }

    pub fn count_writers(&self, run: RunId) -> String {
        format!("SELECT count(*) FROM {} WHERE run_id = '{run}'", self.own(Bookkeeping::Writers))
    }

    pub fn read_states(&self) -> String {
        format!("SELECT name, scope, record FROM {}", self.own(Bookkeeping::State))
    }

    /// Updates in place, since deleted rows would pile up in a table that is never compacted.
    pub fn save_states(&self, relation: &str) -> [String; 2] {
        let states = self.own(Bookkeeping::State);
        let same = "stored.name = incoming.name AND stored.scope = incoming.scope";
        [
            format!("UPDATE {states} AS stored SET record = incoming.record FROM {relation} AS incoming WHERE {same}"),
            format!("INSERT INTO {states} SELECT * FROM {relation} AS incoming ANTI JOIN {states} AS stored ON {same}"),
        ]
    }

    fn update_streams(&self, assignment: &str, relation: &str) -> String {
        let streams = self.own(Bookkeeping::Streams);
        format!("UPDATE {streams} AS stored SET {assignment} FROM {relation} AS incoming WHERE {SAME_TABLE}")
    }

    fn own(&self, table: Bookkeeping) -> String {
        self.table(&table.table())
    }
}
