//! Reads a destination's database as JSON values.
//!
//! Each call opens the database and closes it again, so none holds the lock during a run.
//! A table is named `table` (in `main`) or `schema.table`.

use duckdb::{AccessMode, Connection};
use serde_json::Value;

use super::target::open_file;
use super::{Destination, wait_until};

impl Destination {
    /// A connection that keeps the binary out until it is dropped. Creates a missing file.
    pub fn connect(&self) -> Connection {
        self.database.open(AccessMode::ReadWrite)
    }

    /// Looking through this does not fold in a log that a killed run left.
    pub fn connect_read_only(&self) -> Connection {
        self.database.open(AccessMode::ReadOnly)
    }

    /// Like `connect`, once a running sync has made the local file and let go of it.
    #[track_caller]
    pub fn connect_when_free(&self) -> Connection {
        self.open_when_free(AccessMode::ReadWrite)
    }

    /// Like `connect_read_only`, once a running sync has made the local file and let go of it.
    #[track_caller]
    pub fn read_when_free(&self) -> Connection {
        self.open_when_free(AccessMode::ReadOnly)
    }

    /// A read-only connection to the local file, unless a sync has it.
    pub fn try_read(&self) -> Option<Connection> {
        open_file(self.file(), AccessMode::ReadOnly).ok()
    }

    #[track_caller]
    fn open_when_free(&self, access: AccessMode) -> Connection {
        let mut connection = None;
        wait_until("the file is free", || {
            connection = self.file().exists().then(|| open_file(self.file(), access.clone()).ok()).flatten();
            connection.is_some()
        });
        connection.unwrap()
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.connect().execute_batch(sql).unwrap();
    }

    /// One object per row. Booleans, integers, finite floats and JSON come as such, and all else
    /// as DuckDB's text: `"1.500000000"`, `"2024-01-02 03:04:05+00"`, `"nan"`.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<Value> {
        match select(&self.connect_read_only(), sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}: {error}"),
        }
    }

    /// The first column of each row.
    #[track_caller]
    pub fn values(&self, sql: &str) -> Vec<Value> {
        let first = |row: &Value| row.as_object().unwrap().values().next().unwrap().clone();
        self.query(sql).iter().map(first).collect()
    }

    /// A table's rows in order of arrival, without the `_airbyte_*` columns.
    #[track_caller]
    pub fn rows(&self, table: &str) -> Vec<Value> {
        self.query(&self.in_arrival_order("COLUMNS(lambda c: NOT starts_with(c, '_airbyte_'))", table))
    }

    /// One column, or any SQL expression, in order of arrival.
    #[track_caller]
    pub fn column(&self, table: &str, expression: &str) -> Vec<Value> {
        self.values(&self.in_arrival_order(expression, table))
    }

    #[track_caller]
    pub fn count(&self, table: &str) -> u64 {
        let sql = format!("SELECT count(*) FROM {}", self.qualified(table));
        self.values(&sql)[0].as_u64().unwrap()
    }

    /// Every column as `name TYPE`, in order, with the short names `TIMESTAMPTZ` and `TIMETZ`.
    #[track_caller]
    pub fn all_columns(&self, table: &str) -> Vec<String> {
        self.texts(&format!(
            "SELECT column_name || ' ' || replace(column_type, ' WITH TIME ZONE', 'TZ')
             FROM (DESCRIBE {})",
            self.qualified(table)
        ))
    }

    /// Like `all_columns`, without the `_airbyte_*` ones.
    #[track_caller]
    pub fn columns(&self, table: &str) -> Vec<String> {
        let mut columns = self.all_columns(table);
        columns.retain(|column| !column.starts_with("_airbyte_"));
        columns
    }

    /// Every table as `schema.table`, sorted, staging included. Empty if there is no file.
    #[track_caller]
    pub fn all_tables(&self) -> Vec<String> {
        if self.target() == super::Target::File && !self.file().exists() {
            return Vec::new();
        }
        self.texts(
            "SELECT schema_name || '.' || table_name FROM duckdb_tables()
             WHERE database_name = current_database() ORDER BY 1",
        )
    }

    /// Like `all_tables`, without the schema `airbyte_internal`.
    #[track_caller]
    pub fn tables(&self) -> Vec<String> {
        let mut tables = self.all_tables();
        tables.retain(|table| !table.starts_with("airbyte_internal."));
        tables
    }

    #[track_caller]
    pub fn staging_tables(&self) -> Vec<String> {
        let mut tables = self.all_tables();
        tables.retain(|table| table.contains("._airbyte_staging_"));
        tables
    }

    /// How many entries the journal holds.
    #[track_caller]
    pub fn journal_entries(&self) -> u64 {
        self.count("airbyte_internal._airbyte_journal")
    }

    /// The table's quoted name in three parts.
    pub fn qualified(&self, table: &str) -> String {
        let (schema, table) = table.rsplit_once('.').unwrap_or(("main", table));
        let database = self.file().file_stem().unwrap().to_str().unwrap();
        [database, schema, table].map(|part| format!("\"{}\"", part.replace('"', "\"\""))).join(".")
    }

    fn in_arrival_order(&self, selection: &str, table: &str) -> String {
        format!("SELECT {selection} FROM {} ORDER BY _airbyte_raw_id", self.qualified(table))
    }

    #[track_caller]
    fn texts(&self, sql: &str) -> Vec<String> {
        self.values(sql).iter().map(|value| value.as_str().unwrap().to_owned()).collect()
    }
}

fn select(connection: &Connection, sql: &str) -> duckdb::Result<Vec<Value>> {
    let columns: Vec<(String, String)> = connection
        .prepare(&format!("DESCRIBE {sql}"))?
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    connection
        .prepare(&format!("SELECT COLUMNS(*)::VARCHAR FROM ({sql})"))?
        .query_map([], |row| {
            let cells = columns.iter().enumerate().map(|(index, (name, column_type))| {
                let text: Option<String> = row.get(index)?;
                Ok((name.clone(), text.map_or(Value::Null, |text| to_json(text, column_type))))
            });
            cells.collect::<duckdb::Result<Value>>()
        })?
        .collect()
}

/// What `Value` cannot hold, such as NaN or an integer past 64 bits, stays text.
fn to_json(text: String, column_type: &str) -> Value {
    let parsed = match column_type {
        "BOOLEAN" | "JSON" => serde_json::from_str(&text).ok(),
        "DOUBLE" | "FLOAT" => text.parse().ok().filter(|n: &f64| n.is_finite()).map(Value::from),
        _ if column_type.ends_with("INT") || column_type.ends_with("INTEGER") => {
            text.parse::<i64>().ok().map(Value::from)
        }
        _ => None,
    };
    parsed.unwrap_or(Value::String(text))
}
