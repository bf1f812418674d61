//! Reads what the database holds into an [`Snapshot`].

use indexmap::IndexMap;

use super::session::{Row, Session};
use crate::error::{Error, Result};
use crate::plan::bookkeeping::{FORMAT_VERSION, RunId, format_table, streams_table};
use crate::plan::snapshot::Snapshot;
use crate::plan::stream_config::StreamConfig;
use crate::plan::tables_to_probe;
use crate::schema::ColumnType;
use crate::schema::table::{ColumnDefault, Table, TableColumn, TableName};

/// Keeps a probe well within the parser's limit on nesting.
const TABLES_PER_PROBE: usize = 200;

impl Session {
    pub fn list_tables(&mut self) -> Result<Snapshot> {
        self.with_retries(Self::read_tables)
    }

    pub(super) fn survey(&mut self, configs: &[StreamConfig]) -> Result<Snapshot> {
        let mut snapshot = self.read_tables()?;
        self.check_format_in(&snapshot)?;
        if snapshot.table(&streams_table()).is_some() {
            for row in self.query(&self.sql.read_records())? {
                let [run, record] = fields(row)?.map(Option::unwrap_or_default);
                snapshot.last_run = snapshot.last_run.max(run.parse().ok().map(RunId));
                snapshot.records.push(serde_json::from_str(&record).map_err(|error| {
                    Error::config(format!(
                        "A row of {} is damaged ({error}). Restore that table from a backup, or delete the row \
                         and refresh its stream.",
                        streams_table()
                    ))
                })?);
            }
        }
        self.probe(configs, &mut snapshot)?;
        Ok(snapshot)
    }

    pub(super) fn check_format(&mut self) -> Result<()> {
        let snapshot = self.read_tables()?;
        self.check_format_in(&snapshot)
    }

    fn check_format_in(&mut self, snapshot: &Snapshot) -> Result<()> {
        if snapshot.table(&format_table()).is_none() {
            return Ok(());
        }
        match self.query_number(&self.sql.read_format())? {
            ..=FORMAT_VERSION => Ok(()),
            newer => Err(Error::config(format!(
                "A newer version of the connector has written to this database: its bookkeeping has format \
                 {newer}, and this version knows format {FORMAT_VERSION}. Upgrade the connector."
            ))),
        }
    }

    fn read_tables(&mut self) -> Result<Snapshot> {
        let mut tables: IndexMap<(String, String), (Table, String)> = IndexMap::new();
        for row in self.query(&self.sql.read_columns())? {
            let [schema, name, column, column_type, comment, default, details] = fields(row)?;
            let name = (schema.unwrap_or_default(), name.unwrap_or_default());
            let (table, definition) = tables
                .entry(name)
                .or_insert_with_key(|(schema, name)| stored_table(TableName::new(schema, name), details.as_deref()));
            table.set_column(TableColumn {
                name: column.unwrap_or_default(),
                column_type: ColumnType::from_database(&column_type.unwrap_or_default()),
                comment,
                default: default.map(|expression| match definition.contains("GENERATED ALWAYS AS") {
                    true if !definition.contains(&format!("DEFAULT({expression})")) => {
                        ColumnDefault::Generated(expression)
                    }
                    _ => ColumnDefault::Value(expression),
                }),
            });
        }
        let mut snapshot = Snapshot::default();
        snapshot.is_local = !self.is_remote();
        tables.into_values().for_each(|(table, _)| snapshot.add(table));
        Ok(snapshot)
    }

    /// Finds out which tables are empty, and which hold rows that a replacement must keep.
    fn probe(&mut self, configs: &[StreamConfig], snapshot: &mut Snapshot) -> Result<()> {
        for probes in tables_to_probe(configs, snapshot).chunks(TABLES_PER_PROBE) {
            let found: Vec<String> = self.query(&self.sql.probe(probes))?.into_iter().flatten().flatten().collect();
            for (index, (name, _)) in probes.iter().enumerate() {
                if let Some(table) = snapshot.table_mut(name) {
                    table.has_rows = found.contains(&format!("rows {index}"));
                    table.has_kept_generations = found.contains(&format!("kept {index}"));
                }
            }
        }
        Ok(())
    }
}

/// A table without its columns, and the statement that defines it. A view has no `details`.
fn stored_table(name: TableName, details: Option<&str>) -> (Table, String) {
    #[derive(Default, serde::Deserialize)]
    struct Details {
        comment: Option<String>,
        has_primary_key: Option<bool>,
        definition: Option<String>,
        indexes: Option<Vec<String>>,
    }
    let mut table = Table::new(name, Vec::new());
    table.is_view = details.is_none();
    let details: Details = details.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    table.has_rows = true;
    table.has_primary_key = details.has_primary_key.unwrap_or_default();
    table.comment = details.comment;
    table.indexes = details.indexes.unwrap_or_default();
    (table, details.definition.unwrap_or_default())
}

fn fields<const N: usize>(row: Row) -> Result<[Option<String>; N]> {
    row.try_into().map_err(|_| Error::bug("a query returned the wrong number of columns"))
}
