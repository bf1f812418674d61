//! The statements that pass a table's stored values through the converter, a page of rows at a time.

use std::ops::RangeInclusive;

use super::{Sql, from_batch, identifier, join, literal, to_batch};
use crate::plan::steps::Conversion;
use crate::schema::ColumnType;
use crate::schema::metadata::ROW_HANDLE;
use crate::schema::table::{Table, TableColumn};

impl Sql {
    /// For each bucket in order: its first and last row id, and about how many bytes its rows take.
    pub fn measure_buckets(&self, table: &Table, bucket_rows: usize) -> String {
        let size = |column: &TableColumn| match &column.column_type {
            ColumnType::Blob => Some(format!("octet_length(stored.{})", identifier(&column.name))),
            other if other.is_textual() || other.is_nested() => {
                Some(format!("strlen(CAST(stored.{} AS VARCHAR))", identifier(&column.name)))
            }
            _ => None,
        };
        let sizes = join(table.columns().filter_map(size).chain(["0".to_owned()]), ", ");
        format!(
            "SELECT min({ROW_HANDLE}), max({ROW_HANDLE}), CAST(sum(list_sum([{sizes}]) + {fixed}) AS BIGINT) \
             FROM {stored} GROUP BY {ROW_HANDLE} // {bucket_rows} ORDER BY 1",
            fixed = 16 * table.columns().count(),
            stored = self.with_row_ids(table, None)
        )
    }

    /// These columns of a page, and then its row ids.
    pub fn read_for_conversion(&self, table: &Table, columns: &[TableColumn], page: &RangeInclusive<u64>) -> String {
        format!("SELECT {}, {ROW_HANDLE} FROM {}", to_batch(columns), self.with_row_ids(table, Some(page)))
    }

    /// Writes the converted values of `relation` over those of their rows, where they differ.
    pub fn update_converted(&self, table: &Table, columns: &[TableColumn], relation: &str) -> String {
        let each = |write: fn(String, String) -> String| {
            columns.iter().map(move |column| write(identifier(&column.name), from_batch(column)))
        };
        format!(
            "UPDATE {} AS stored SET {} FROM {relation} AS incoming WHERE stored.rowid = incoming.{ROW_HANDLE} AND ({})",
            self.table(&table.name),
            join(each(|name, value| format!("{name} = {value}")), ", "),
            join(each(|name, value| format!("stored.{name} IS DISTINCT FROM {value}")), " OR ")
        )
    }

    /// Gives the table its new columns and types. Each column that changes is left NULL.
    pub fn alter_types(&self, Conversion { old, new, .. }: &Conversion) -> Vec<String> {
        let alter = |column: &TableColumn| match old.column(&column.name) {
            None => Some(self.add_column(&old.name, column)),
            Some(stored) if stored.column_type == column.column_type => None,
            Some(_) => Some(format!(
                "ALTER TABLE {} ALTER COLUMN {} TYPE {} USING NULL",
                self.table(&old.name),
                identifier(&column.name),
                column.column_type
            )),
        };
        new.columns().filter_map(alter).collect()
    }

    pub fn create_rebuilt(&self, conversion: &Conversion) -> String {
        let mut rebuilt = conversion.new.clone();
        rebuilt.name = conversion.scratch_name();
        self.create(&rebuilt)
    }

    /// Copies a page in order, with the `converted` columns of `relation` in the place of its own.
    pub fn copy_converted(
        &self,
        conversion @ Conversion { old, .. }: &Conversion,
        converted: &[TableColumn],
        page: &RangeInclusive<u64>,
        relation: &str,
    ) -> String {
        let is_converted = |name: &str| converted.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        let kept: Vec<_> =
            old.columns().filter(|column| !column.is_generated() && !is_converted(&column.name)).collect();
        let values = kept.iter().map(|column| format!("stored.{}", identifier(&column.name)));
        let query = format!(
            "SELECT {} FROM {} JOIN {relation} AS incoming USING ({ROW_HANDLE}) ORDER BY {ROW_HANDLE}",
            join(values.chain(converted.iter().map(from_batch)), ", "),
            self.with_row_ids(old, Some(page))
        );
        self.insert(&conversion.scratch_name(), kept.into_iter().chain(converted).map(|column| &*column.name), &query)
    }

    /// Puts the rebuilt table in the old one's place, and restores what the user had added to that.
    pub fn finish_rebuild(&self, conversion @ Conversion { new, .. }: &Conversion) -> Vec<String> {
        let table = self.table(&new.name);
        let mut statements = Vec::from(self.swap(&conversion.scratch_name(), &new.name));
        statements.extend(new.comment.iter().map(|text| format!("COMMENT ON TABLE {table} IS {}", literal(text))));
        statements.extend(new.columns().filter_map(|column| {
            let text = literal(column.comment.as_ref()?);
            Some(format!("COMMENT ON COLUMN {table}.{} IS {text}", identifier(&column.name)))
        }));
        statements.extend(new.indexes.iter().cloned());
        statements
    }

    /// The table as `stored`, with its row ids. Renaming all columns uncovers those even beside one named `rowid`.
    fn with_row_ids(&self, table: &Table, page: Option<&RangeInclusive<u64>>) -> String {
        let numbered = || table.columns().enumerate();
        format!(
            "(SELECT rowid AS {ROW_HANDLE}, {} FROM {} AS numbered({}){}) AS stored",
            join(numbered().map(|(index, column)| format!("c{index} AS {}", identifier(&column.name))), ", "),
            self.table(&table.name),
            join(numbered().map(|(index, _)| format!("c{index}")), ", "),
            page.map(|page| format!(" WHERE rowid BETWEEN {} AND {}", page.start(), page.end())).unwrap_or_default()
        )
    }
}
