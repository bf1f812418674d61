//! SQL as pure functions. Names and text enter it only through [`identifier`] and [`literal`].
//!
//! No statement needs the ICU extension or depends on a session's time zone.

mod bookkeeping;
mod convert;
mod inspect;
mod merge;
mod tables;

pub use merge::Merge;

use super::feed;
use crate::decode::changes::unchanged_meta;
use crate::plan::StreamPlan;
use crate::plan::columns::Source;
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

/// A feed's rows with their columns' names and types. What is the same in every row is added here.
pub fn feed_query(stream: &StreamPlan, feed_id: u64) -> String {
    let columns = stream.columns.iter().enumerate().map(|(index, column)| {
        let value = match column.source {
            Source::Meta => format!("coalesce(feed.c{index}, {})", literal(&unchanged_meta(stream.config.sync_id))),
            Source::Generation => stream.config.generation.map_or("NULL".to_owned(), |number| number.to_string()),
            _ => format!("feed.c{index}"),
        };
        format!("CAST({value} AS {}) AS {}", column.column_type, identifier(&column.name))
    });
    format!("SELECT {} FROM {}({feed_id}) AS feed", join(columns, ", "), feed::FUNCTION)
}

pub fn upload_table(stream: usize) -> String {
    format!(r#""temp"."main"."_airbyte_upload_{stream}""#)
}
