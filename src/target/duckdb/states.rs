//! The table in which the `sync` command keeps its sources' states.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};

use super::connection::Connection;
use super::database::Database;
use crate::error::Result;
use crate::plan::bookkeeping::StateRow;

impl Database {
    pub fn read_states(&self, name: &str) -> Result<Vec<StateRow>> {
        let rows = self.with_connection(|connection| connection.query_text(&connection.sql.read_states()))?;
        let rows = rows.into_iter().map(|row| row.map(Option::unwrap_or_default));
        Ok(rows.map(|[name, scope, record]| StateRow { name, scope, record }).filter(|row| row.name == name).collect())
    }
}

impl Connection {
    pub(super) fn save_states(&self, rows: &[StateRow]) -> Result<()> {
        let column =
            |text: fn(&StateRow) -> &str| Arc::new(StringArray::from_iter_values(rows.iter().map(text))) as ArrayRef;
        let rows = self.upload(vec![RecordBatch::try_from_iter([
            ("name", column(|row| &row.name)),
            ("scope", column(|row| &row.scope)),
            ("record", column(|row| &row.record)),
        ])?])?;
        self.sql.save_states(&rows.sql).iter().try_for_each(|statement| self.execute(statement))
    }
}
