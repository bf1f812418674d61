//! Column types, tables, the metadata columns, and their form in Arrow. Uses nothing else in the crate.

mod arrow;
mod column_type;
pub mod metadata;
pub mod rows;
pub mod table;
mod time_format;

pub use column_type::ColumnType;
pub use time_format::{TimeFormat, TimeSyntax};

/// DuckDB ignores the case of ASCII letters in names, and of no others.
pub fn fold(name: &str) -> String {
    name.to_ascii_lowercase()
}
