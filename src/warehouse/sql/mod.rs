//! SQL as pure functions. Names and text enter it only through [`identifier`] and [`literal`].
//!
//! No statement needs the ICU extension or depends on a session's time zone.

mod bookkeeping;
mod convert;
mod inspect;
mod merge;
mod tables;

pub use merge::Merge;

use crate::plan::StreamPlan;
use crate::schema::table::TableName;

/// The alias of the table whose rows a condition tests. Unqualified, a user's column could be taken for another.
const ROW: &str = "this_row";

/// Writes statements for one database.
#[derive(Debug, Clone)]
pub struct Sql {
    database: String,
    /// Set for MotherDuck, where scratch tables share the database with those of other syncs.
    scratch_tag: Option<u32>,
}

impl Sql {
    pub fn new(database: &str, scratch_tag: Option<u32>) -> Self {
        Self { database: database.to_owned(), scratch_tag }
    }

    pub fn use_database(&self) -> String {
        format!("USE {}", identifier(&self.database))
    }

    fn table(&self, table: &TableName) -> String {
        [&self.database, &table.schema, &table.name].map(|part| identifier(part)).join(".")
    }
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

/// A scan's rows with their columns' types.
pub fn feed_query(stream: &StreamPlan, relation: &str) -> String {
    let columns = (stream.columns.iter())
        .map(|column| format!("CAST(feed.{0} AS {1}) AS {0}", identifier(&column.name), column.column_type));
    format!("SELECT {} FROM {relation} AS feed", join(columns, ", "))
}

pub fn upload_table(stream: usize) -> String {
    format!(r#""temp"."main"."_airbyte_upload_{stream}""#)
}
