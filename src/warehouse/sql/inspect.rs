//! Queries about the database's own tables.

use std::ops::RangeInclusive;

use super::tables::is_generation_in;
use super::{Sql, join, literal};
use crate::schema::table::TableName;

impl Sql {
    /// One row for each column of each table and view. A table's first row also has its details.
    pub fn read_columns(&self) -> String {
        format!(
            "WITH indexes AS (
                 SELECT schema_name, table_name, list(sql) AS statements
                 FROM duckdb_indexes() WHERE database_name = {database} AND sql IS NOT NULL GROUP BY ALL),
             tables AS (
                 SELECT schema_name, table_name, CAST(json_object(
                     'comment', comment, 'has_primary_key', has_primary_key, 'definition', sql, 'indexes', statements
                 ) AS VARCHAR) AS details
                 FROM duckdb_tables() LEFT JOIN indexes USING (schema_name, table_name) WHERE database_name = {database})
             SELECT schema_name, table_name, column_name, data_type, comment, column_default,
                    CASE WHEN column_index = 1 THEN details END
             FROM duckdb_columns() LEFT JOIN tables USING (schema_name, table_name)
             WHERE database_name = {database} ORDER BY column_index ASC",
            database = literal(&self.database)
        )
    }

    /// Gives `rows N` if table N has any, and `kept N` if it has any of those generations.
    pub fn probe(&self, tables: &[(TableName, Option<RangeInclusive<i64>>)]) -> String {
        let probes = tables.iter().enumerate().flat_map(|(index, (table, generations))| {
            let table = self.table(table);
            let kept = generations.as_ref().map(is_generation_in);
            let kept = kept.map(|condition| format!("(SELECT 'kept {index}' FROM {table} WHERE {condition} LIMIT 1)"));
            [format!("(SELECT 'rows {index}' FROM {table} LIMIT 1)")].into_iter().chain(kept)
        });
        join(probes, " UNION ALL ")
    }
}
