//! SQL as pure functions. Names and text enter it only through [`identifier`] and [`literal`].
//!
//! No statement needs the ICU extension or depends on a session's time zone.
//! A `relation` argument is what follows `FROM` for rows that the connector has uploaded.

mod bookkeeping;
mod conversion;
mod history;
mod inspect;
mod journal;
mod merge;
mod sync_log;
mod tables;
#[cfg(test)]
mod tests;

pub use merge::NullKeys;

use crate::schema::ColumnType;
use crate::schema::table::{TableColumn, TableName};

/// Writes statements for one database.
#[derive(Debug, Clone)]
pub struct Sql {
    database: String,
}

impl Sql {
    pub fn new(database: &str) -> Self {
        Self { database: database.to_owned() }
    }

    pub fn table(&self, table: &TableName) -> String {
        [&self.database, &table.schema, &table.name].map(|part| identifier(part)).join(".")
    }
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A `TIMESTAMPTZ`, given in milliseconds since 1970.
fn instant(millis: i64) -> String {
    format!("to_timestamp({millis} / 1000)")
}

fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

/// A column of the uploaded rows `incoming`, in the type that it has in the database.
fn from_batch(column: &TableColumn) -> String {
    format!("CAST(incoming.{} AS {})", identifier(&column.name), column.column_type)
}

/// Columns of the table `stored`, in types whose Arrow form is that of a batch or casts to it.
fn to_batch(columns: &[TableColumn]) -> String {
    let selected = columns.iter().map(|TableColumn { name, column_type, .. }| {
        let exported = if *column_type == ColumnType::Uuid { ColumnType::Blob } else { column_type.in_batch() };
        format!("CAST(stored.{0} AS {exported}) AS {0}", identifier(name))
    });
    join(selected, ", ")
}
