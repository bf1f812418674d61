//! Queries about the database's own tables.

use std::ops::RangeInclusive;

use super::tables::is_generation_in;
use super::{Sql, identifier, join, literal};
use crate::schema::metadata::RAW_ID;
use crate::schema::table::TableName;

impl Sql {
    /// One row for each column of each table and view. A table's first row also has its details.
    pub fn read_columns(&self) -> String {
        format!(
            "WITH indexes AS (
                 SELECT schema_name, table_name, list(sql) AS statements
                 FROM duckdb_indexes() WHERE database_name = {database} AND sql IS NOT NULL GROUP BY ALL),
             constraints AS (
                 SELECT schema_name, table_name, list({{'kind': constraint_type, 'text': constraint_text,
                     'columns': constraint_column_names}} ORDER BY constraint_index) AS texts
                 FROM duckdb_constraints() WHERE database_name = {database} GROUP BY ALL),
             tables AS (
                 SELECT schema_name, table_name, CAST(json_object(
                     'comment', comment, 'definition', sql,
                     'indexes', statements, 'constraints', texts
                 ) AS VARCHAR) AS details
                 FROM duckdb_tables() LEFT JOIN indexes USING (schema_name, table_name)
                     LEFT JOIN constraints USING (schema_name, table_name)
                 WHERE database_name = {database})
             SELECT schema_name, table_name, column_name, data_type, comment, column_default,
                    CASE WHEN column_index = 1 THEN details END
             FROM duckdb_columns() LEFT JOIN tables USING (schema_name, table_name)
             WHERE database_name = {database} ORDER BY column_index ASC",
            database = literal(&self.database)
        )
    }

    /// For each table: its place in the list, its row count, and the count and highest raw id of those generations.
    pub fn probe(&self, tables: &[(TableName, Option<RangeInclusive<i64>>)]) -> String {
        let probes = tables.iter().enumerate().map(|(index, (table, generations))| {
            let table = self.table(table);
            let kept = generations.as_ref().map_or("0, NULL".to_owned(), |kept| {
                let last_id = format!("CAST(max({}) AS VARCHAR)", identifier(RAW_ID));
                format!("count(*), {last_id} FROM {table} WHERE {}", is_generation_in(kept))
            });
            format!("SELECT {index}, (SELECT count(*) FROM {table}), {kept}")
        });
        join(probes, " UNION ALL ")
    }
}
