//! Merges the small files that small syncs leave.

use super::{DuckLake, LAKE};
use crate::error::Result;
use crate::schema::table::TableName;
use crate::shutdown;
use crate::sql::{identifier, literal};
use crate::target::duckdb::connection::Connection;
use crate::target::{Target, Transaction};

const SMALL_FILE_BYTES: usize = 4 << 20;
/// Merging at every sync would rewrite, and keep for time travel, a copy of the last small file each time.
const MOST_SMALL_FILES: usize = 4;

pub fn merge_small_files<'t>(
    lake: &DuckLake,
    connection: &Connection,
    tables: impl Iterator<Item = &'t TableName>,
) -> Result<()> {
    let commit = |statements: Vec<String>| {
        if statements.is_empty() || shutdown::check().is_err() {
            return Ok(());
        }
        let (_lock, transaction) = (lake.lock()?, Transaction::default());
        lake.begin(connection, &transaction)?;
        statements.iter().try_for_each(|statement| connection.execute(statement))?;
        lake.commit(connection, &transaction)
    };

    // One query rules out most tables, though it does not tell their schemas.
    let crowded =
        format!("SELECT lower(table_name) FROM ducklake_table_info('{LAKE}') WHERE file_count > {MOST_SMALL_FILES}");
    let crowded = connection.query_text(&crowded)?;
    let (mut rewrites, mut merges) = (Vec::new(), Vec::new());
    for table in tables.filter(|table| crowded.contains(&[Some(table.name.to_lowercase())])) {
        let arguments = format!("'{LAKE}', {}, schema => {}", literal(&table.name), literal(&table.schema));
        let small = connection.query_text(&format!(
            "SELECT data_file, delete_file FROM ducklake_list_files({arguments}) \
             WHERE data_file_size_bytes < {SMALL_FILE_BYTES}"
        ))?;
        if small.len() <= MOST_SMALL_FILES {
            continue;
        }
        // DuckLake merges no file that has deletions, and its own rewriting cannot be kept to small files.
        let with_deletions =
            Vec::from_iter(small.iter().filter_map(|[file, deletions]| deletions.as_ref().and(file.as_deref())));
        if !with_deletions.is_empty() {
            let files = Vec::from_iter(with_deletions.into_iter().map(literal)).join(", ");
            let table = connection.sql.table(table);
            let any_column = connection.query_text(&format!("SELECT column_name FROM (DESCRIBE {table}) LIMIT 1"))?;
            let [[Some(column)]] = &any_column[..] else { continue };
            let column = identifier(column);
            rewrites
                .push(format!("UPDATE {table} SET {column} = {column} WHERE CAST(filename AS VARCHAR) IN ({files})"));
        }
        merges.push(format!("CALL ducklake_merge_adjacent_files({arguments}, max_file_size => {SMALL_FILE_BYTES})"));
    }
    commit(rewrites)?;
    commit(merges)
}
