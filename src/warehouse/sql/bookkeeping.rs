//! Statements on the connector's own two tables.

use super::{Sql, join, literal};
use crate::plan::StreamPlan;
use crate::plan::bookkeeping::{RunId, format_table, streams_table};
use crate::schema::fold;

impl Sql {
    pub fn create_format_table(&self, version: u64) -> String {
        self.create_as(&format_table(), &format!("SELECT CAST({version} AS INTEGER) AS version"))
    }

    pub fn read_format(&self) -> String {
        format!("SELECT max(version) FROM {}", self.table(&format_table()))
    }

    pub fn create_streams_table(&self) -> String {
        let columns = "table_schema VARCHAR, table_name VARCHAR, record VARCHAR, run_id VARCHAR, batch_id BIGINT";
        format!("CREATE TABLE {} ({columns})", self.streams())
    }

    pub fn read_records(&self) -> String {
        format!("SELECT run_id, record FROM {} ORDER BY run_id DESC", self.streams())
    }

    pub fn insert_records(&self, run: RunId, streams: &[&StreamPlan]) -> String {
        format!("INSERT INTO {} SELECT *, '{run}', 0 FROM {}", self.streams(), records(streams))
    }

    /// Changes `batch_id` as every commit does, so that it conflicts with one that is under way.
    pub fn update_records(&self, run: RunId, streams: &[&StreamPlan], replaces_records: bool) -> String {
        format!(
            "UPDATE {} AS stored SET run_id = '{run}', batch_id = least(stored.batch_id, 0) - 1{} FROM {}
             WHERE stored.table_schema = fresh.table_schema AND stored.table_name = fresh.table_name",
            self.streams(),
            if replaces_records { ", record = fresh.record" } else { "" },
            records(streams),
        )
    }

    pub fn advance_batch(&self, run: RunId, batch: i64) -> String {
        format!("UPDATE {} SET batch_id = {batch} WHERE run_id = '{run}' AND batch_id < {batch}", self.streams())
    }

    pub fn count_at_batch(&self, run: RunId, batch: i64) -> String {
        format!("SELECT count(*) FROM {} WHERE run_id = '{run}' AND batch_id = {batch}", self.streams())
    }

    fn streams(&self) -> String {
        self.table(&streams_table())
    }
}

fn records(streams: &[&StreamPlan]) -> String {
    let rows = streams.iter().map(|stream| {
        let record = serde_json::to_string(&stream.record).expect("a record has only string keys");
        let table = stream.table_name();
        format!("({})", [fold(&table.schema), fold(&table.name), record].map(|text| literal(&text)).join(", "))
    });
    format!("(VALUES {}) AS fresh(table_schema, table_name, record)", join(rows, ", "))
}
