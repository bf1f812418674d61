//! Reads what the database holds into an [`Snapshot`].

use indexmap::IndexMap;

use super::connection::{Connection, parse_number};
use super::database::Database;
use crate::error::{Error, Result};
use crate::plan::bookkeeping::{Bookkeeping, FORMAT_VERSION};
use crate::plan::migration::read_entry;
use crate::plan::run_id::RunId;
use crate::plan::snapshot::{Contents, Snapshot};
use crate::plan::stream_config::StreamConfig;
use crate::plan::tables_to_probe;
use crate::schema::ColumnType;
use crate::schema::table::{ColumnDefault, Constraint, Table, TableColumn, TableName};

/// Keeps a probe well within the parser's limit on nesting.
const TABLES_PER_PROBE: usize = 200;

impl Database {
    pub fn list_tables(&self) -> Result<Snapshot> {
        self.with_connection(Connection::read_tables)
    }
}

impl Connection {
    /// All that a plan for these streams depends on, and the bookkeeping's format if there is any.
    pub(super) fn inspect(&self, configs: &[StreamConfig]) -> Result<(Snapshot, Option<u64>)> {
        let mut snapshot = self.read_tables()?;
        let format = self.read_format(&snapshot)?;
        let read = |table: Bookkeeping, query: String| match snapshot.table(&table.table()) {
            Some(_) => self.query_text(&query),
            None => Ok(Vec::new()),
        };
        let entries = read(Bookkeeping::Streams, self.sql.read_entries())?;
        for [id, rows] in read(Bookkeeping::Journal, self.sql.count_journal_rows())? {
            snapshot.journal_rows.insert(id.unwrap_or_default(), parse_number(&rows)?);
        }
        for [run, entry] in entries {
            let run = RunId::try_from(run.unwrap_or_default()).map_err(damaged)?;
            snapshot.entries.push((run, read_entry(&entry.unwrap_or_default()).map_err(damaged)?));
        }
        for probes in tables_to_probe(configs, &snapshot).chunks(TABLES_PER_PROBE) {
            for [index, rows, kept_rows, last_kept_id] in self.query_text(&self.sql.probe(probes))? {
                let (table, _) = &probes[parse_number(&index)? as usize];
                let (row_count, kept_rows) = (parse_number(&rows)?, parse_number(&kept_rows)?);
                snapshot.set_contents(table, Contents { row_count, kept_rows, last_kept_id });
            }
        }
        Ok((snapshot, format))
    }

    /// Refuses a format that is newer than this connector's.
    pub(super) fn read_format(&self, snapshot: &Snapshot) -> Result<Option<u64>> {
        if snapshot.table(&Bookkeeping::Format.table()).is_none() {
            return Ok(None);
        }
        match self.query_number(&self.sql.read_format())? {
            known @ ..=FORMAT_VERSION => Ok(Some(known)),
            newer => Err(Error::config(format!(
                "A newer version of the connector has written to this database: its bookkeeping has format \
                 {newer}, and this version knows format {FORMAT_VERSION}. Upgrade the connector."
            ))),
        }
    }

    pub(super) fn read_tables(&self) -> Result<Snapshot> {
        let mut tables: IndexMap<(String, String), (Table, String)> = IndexMap::new();
        for [schema, name, column, column_type, comment, default, details] in
            self.query_text(&self.sql.read_columns())?
        {
            let name = (schema.unwrap_or_default(), name.unwrap_or_default());
            let (table, definition) = tables
                .entry(name)
                .or_insert_with_key(|(schema, name)| stored_table(TableName::new(schema, name), details.as_deref()));
            table.set_column(TableColumn {
                name: column.unwrap_or_default(),
                column_type: ColumnType::from_database(&column_type.unwrap_or_default()),
                comment,
                // DuckLake reports NULL as a default, but refuses to be given one for a nested type.
                default: default.filter(|expression| expression != "NULL").map(|expression| {
                    match definition.contains("GENERATED ALWAYS AS") {
                        true if !definition.contains(&format!("DEFAULT({expression})")) => {
                            ColumnDefault::Generated(expression)
                        }
                        _ => ColumnDefault::Value(expression),
                    }
                }),
            });
        }
        let mut snapshot = Snapshot::default();
        tables.into_values().for_each(|(table, _)| snapshot.add(table));
        Ok(snapshot)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::config(format!(
        "A row of {} is damaged ({cause}). Restore that table from a backup, or delete the row and refresh its stream.",
        Bookkeeping::Streams.table()
    ))
}

/// A table without its columns, and the statement that defines it. A view has no `details`.
fn stored_table(name: TableName, details: Option<&str>) -> (Table, String) {
    #[derive(Default, serde::Deserialize)]
    struct Details {
        comment: Option<String>,
        definition: Option<String>,
        indexes: Option<Vec<String>>,
        constraints: Option<Vec<Constraint>>,
    }
    let mut table = Table::new(name, Vec::new());
    table.is_view = details.is_none();
    let details: Details = details.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    table.has_rows = true;
    table.comment = details.comment;
    table.indexes = details.indexes.unwrap_or_default();
    table.constraints = details.constraints.unwrap_or_default();
    (table, details.definition.unwrap_or_default())
}
