//! The statements of a merge: look up the stored rows, delete those that lose, insert the winners.
//!
//! `MERGE INTO` is of no use here: it has no rule for repeated keys, and DuckLake restricts it.

use std::ops::Range;

use uuid::Uuid;

use super::{Sql, from_batch, identifier, join, literal, to_batch};
use crate::merge::inherits_flag;
use crate::plan::mode::Dedup;
use crate::schema::metadata::{EXTRACTED_AT, META, RAW_ID, ROW_HANDLE};
use crate::schema::table::{Table, TableColumn, TableName};

/// The last column of a lookup: how many the table has by now.
const COLUMN_COUNT: &str = "_airbyte_column_count";

/// Incoming rows whose keys have a NULL, and what it takes to find their like.
pub struct NullKeys<'a> {
    pub relation: &'a str,
    /// The names that change entries give the key's fields.
    pub labels: &'a [&'a str],
    pub ids_under_key: &'a Range<Uuid>,
}

impl Sql {
    /// The handle and `columns` of the rows that may share a key with an incoming one. The key's columns come first.
    pub fn lookup(&self, table: &Table, dedup: &Dedup, columns: &[TableColumn], relation: &str) -> String {
        // Only `=` lets DuckDB skip row groups, and read the other columns just for the rows that match.
        format!(
            "SELECT {}{} SEMI JOIN {relation} AS incoming ON {}",
            once_per_handle(table),
            self.stored_rows(table, dedup, columns),
            same_key(&columns[..dedup.key.len()], "=")
        )
    }

    /// [`Self::lookup`] for keys that `=` cannot find. Their originals tell apart the ones that were nulled.
    pub fn lookup_null_keys(&self, table: &Table, dedup: &Dedup, columns: &[TableColumn], nulls: &NullKeys) -> String {
        let key = &columns[..dedup.key.len()];
        let stored_key = || key.iter().map(|column| format!("stored.{}", identifier(&column.name)));
        let has_null = join(stored_key().map(|column| format!("{column} IS NULL")), " OR ");
        let (raw_id, Range { start, end }) =
            (format!("CAST(stored.{} AS VARCHAR)", identifier(RAW_ID)), nulls.ids_under_key);
        // Of rows whose key is partly NULL, two show that there are several. There may be millions.
        format!(
            "SELECT {rows} SEMI JOIN {relation} AS incoming ON {same_key} AND {stored} = {incoming} WHERE {has_null} \
             QUALIFY len({stored}) > 0 OR row_number() OVER (PARTITION BY {key}, {stored} \
             ORDER BY {raw_id} BETWEEN '{start}' AND '{end}' DESC NULLS LAST, {raw_id} DESC) <= 2",
            rows = self.stored_rows(table, dedup, columns),
            relation = nulls.relation,
            same_key = same_key(key, "IS NOT DISTINCT FROM"),
            stored = originals("stored", nulls.labels),
            incoming = originals("incoming", nulls.labels),
            key = join(stored_key(), ", "),
        )
    }

    pub fn delete_rows(&self, table: &Table, dedup: &Dedup, relation: &str) -> String {
        format!("DELETE FROM {} AS stored WHERE {}", self.table(&table.name), is_listed(table, dedup, relation))
    }

    /// Copies some columns of the listed rows, which are about to be deleted, into the new table `copy`.
    pub fn copy_rows(
        &self,
        table: &Table,
        dedup: &Dedup,
        columns: &[&str],
        relation: &str,
        copy: &TableName,
    ) -> String {
        let columns = columns.iter().map(|name| format!("stored.{}", identifier(name)));
        let query = format!(
            "SELECT {}{} FROM {} AS stored WHERE {}",
            once_per_handle(table),
            join([format!("{} AS {ROW_HANDLE}", handle(table, dedup))].into_iter().chain(columns), ", "),
            self.table(&table.name),
            is_listed(table, dedup, relation)
        );
        self.create_as(copy, &query)
    }

    /// Inserts rows that take the flagged `inherited` columns, and all `user_columns`, from `copy`.
    pub fn insert_heirs(
        &self,
        table: &Table,
        columns: &[TableColumn],
        inherited: &[usize],
        user_columns: &[&str],
        relation: &str,
        copy: &TableName,
    ) -> String {
        let own = || columns.iter().enumerate().filter(|(_, column)| table.column(&column.name).is_some());
        let own_values = own().map(|(index, column)| match inherited.contains(&index) {
            true => format!(
                "CASE WHEN incoming.{} THEN stored.{} ELSE {} END",
                inherits_flag(index),
                identifier(&column.name),
                from_batch(column)
            ),
            false => from_batch(column),
        });
        let query = format!(
            "SELECT {} FROM {relation} AS incoming JOIN {} AS stored USING ({ROW_HANDLE})",
            join(own_values.chain(user_columns.iter().map(|name| format!("stored.{}", identifier(name)))), ", "),
            self.table(copy)
        );
        let names = own().map(|(_, column)| column.name.as_str()).chain(user_columns.iter().copied());
        self.insert(&table.name, names, &query)
    }

    /// What follows `SELECT` in a lookup.
    fn stored_rows(&self, table: &Table, dedup: &Dedup, columns: &[TableColumn]) -> String {
        let name = self.table(&table.name);
        // A constant, from the type `STRUCT(BOOLEAN, BOOLEAN, …)`. It reads no row, and saves a statement.
        let a_flag_per_column = format!("(SELECT row(*COLUMNS(*)) FROM (SELECT COLUMNS(*) IS NULL FROM {name}))");
        format!(
            "{} AS {ROW_HANDLE}, {}, len(string_split(typeof({a_flag_per_column}), ',')) AS {COLUMN_COUNT} \
             FROM {name} AS stored",
            handle(table, dedup),
            to_batch(columns)
        )
    }
}

/// The originals in the change entries of these fields, as a sorted list. An entry without one gives `''`.
pub(super) fn originals(alias: &str, labels: &[impl AsRef<str>]) -> String {
    format!(
        "CASE WHEN NOT ends_with({meta}, '\"changes\":[]}}') AND json_valid({meta}) THEN list_sort(\
         [coalesce(entry->>'original', '') FOR entry IN json_extract({meta}, '$.changes[*]') IF (entry->>'field') IN ({})]) \
         ELSE [] END",
        join(labels.iter().map(|label| literal(label.as_ref())), ", "),
        meta = format!("{alias}.{}", identifier(META)),
    )
}

/// What tells the rows of `stored` apart. Where a column named `rowid` hides DuckDB's own, it is what a merge
/// compares. The raw id alone would not do, as rows that the user wrote have none, or a copied one.
fn handle(table: &Table, dedup: &Dedup) -> String {
    if table.column("rowid").is_none() {
        return "stored.rowid".to_owned();
    }
    let names = dedup.columns().map(String::as_str).chain([RAW_ID, EXTRACTED_AT]);
    format!("CAST(row({}) AS VARCHAR)", join(names.map(|name| format!("stored.{}", identifier(name))), ", "))
}

/// Rows that share a handle are deleted together, so they must count as one.
fn once_per_handle(table: &Table) -> &'static str {
    if table.column("rowid").is_some() { "DISTINCT ON (1) " } else { "" }
}

fn is_listed(table: &Table, dedup: &Dedup, relation: &str) -> String {
    format!("{} IN (SELECT {ROW_HANDLE} FROM {relation})", handle(table, dedup))
}

fn same_key(key: &[TableColumn], equals: &str) -> String {
    join(
        key.iter().map(|column| format!("stored.{} {equals} {}", identifier(&column.name), from_batch(column))),
        " AND ",
    )
}
