//! Statements that create, change, fill and replace tables.

use std::ops::RangeInclusive;

use super::convert::{convert, parse};
use super::{Sql, from_batch, identifier, join, literal};
use crate::plan::bookkeeping::STAGING_PREFIX;
use crate::plan::columns::Source;
use crate::plan::steps::Backfill;
use crate::schema::ColumnType;
use crate::schema::metadata::{GENERATION, WHOLE_RECORD};
use crate::schema::table::{ColumnDefault, Table, TableColumn, TableName};

impl Sql {
    pub fn create_schema(&self, schema: &str) -> String {
        format!("CREATE SCHEMA IF NOT EXISTS {}.{}", identifier(&self.database), identifier(schema))
    }

    pub fn create(&self, table: &Table) -> String {
        format!("CREATE TABLE {} ({})", self.table(&table.name), definitions(table))
    }

    pub fn recreate(&self, table: &Table) -> String {
        format!("CREATE OR REPLACE TABLE {} ({})", self.table(&table.name), definitions(table))
    }

    pub fn create_as(&self, table: &TableName, query: &str) -> String {
        format!("CREATE TABLE {} AS {query}", self.table(table))
    }

    pub fn insert<'a>(&self, table: &TableName, columns: impl Iterator<Item = &'a str>, query: &str) -> String {
        format!("INSERT INTO {} ({}) {query}", self.table(table), join(columns.map(identifier), ", "))
    }

    /// Inserts uploaded rows, less the columns that the table lacks.
    pub fn insert_rows(&self, table: &Table, columns: &[TableColumn], relation: &str) -> String {
        let columns = || columns.iter().filter(|column| table.column(&column.name).is_some());
        let query = format!("SELECT {} FROM {relation} AS incoming", join(columns().map(from_batch), ", "));
        self.insert(&table.name, columns().map(|column| column.name.as_str()), &query)
    }

    pub fn add_column(&self, table: &TableName, column: &TableColumn) -> String {
        format!("ALTER TABLE {} ADD COLUMN {}", self.table(table), definition(column))
    }

    pub fn drop(&self, table: &TableName) -> String {
        format!("DROP TABLE IF EXISTS {}", self.table(table))
    }

    /// Views find their table by name, so they survive this.
    pub fn swap(&self, staging: &TableName, target: &TableName) -> [String; 2] {
        [self.drop(target), format!("ALTER TABLE {} RENAME TO {}", self.table(staging), identifier(&target.name))]
    }

    pub fn copy_generations(&self, from: &TableName, to: &TableName, kept: &RangeInclusive<i64>) -> String {
        self.create_as(to, &format!("SELECT * FROM {} WHERE {}", self.table(from), is_generation_in(kept)))
    }

    /// Copies `old` into the shape of `new`, and restores what the user had added to it.
    pub fn rebuild(&self, old: &Table, new: &Table) -> Vec<String> {
        let mut draft = new.clone();
        draft.name.name = format!("{STAGING_PREFIX}rebuilt_{}", new.name.name);

        let pairs = old.columns().zip(new.columns());
        let copied: Vec<_> =
            pairs.filter(|(old, _)| !matches!(old.default, Some(ColumnDefault::Generated(_)))).collect();
        let values =
            copied.iter().map(|(old, new)| convert(&identifier(&old.name), &old.column_type, &new.column_type));
        let query = format!("SELECT {} FROM {}", join(values, ", "), self.table(&old.name));
        let copy = self.insert(&draft.name, copied.iter().map(|(old, _)| old.name.as_str()), &query);

        let table = self.table(&new.name);
        let mut statements = vec![self.create(&draft), copy];
        statements.extend(self.swap(&draft.name, &new.name));
        statements.extend(new.comment.iter().map(|text| format!("COMMENT ON TABLE {table} IS {}", literal(text))));
        statements.extend(new.columns().filter_map(|column| {
            let text = literal(column.comment.as_ref()?);
            Some(format!("COMMENT ON COLUMN {table}.{} IS {text}", identifier(&column.name)))
        }));
        statements.extend(new.indexes.iter().cloned());
        statements
    }

    pub fn backfill(&self, Backfill { table, column, fields }: &Backfill) -> Vec<String> {
        let Source::Field(field) = &column.source else { return Vec::new() };
        let parent =
            fields.iter().rfind(|parent| field.is_extracted && !parent.is_extracted && parent.path == field.path[..1]);
        let places =
            parent.map(|parent| (&*parent.column, &field.path[1..])).into_iter().chain([(WHOLE_RECORD, &*field.path)]);
        let name = identifier(&column.name);
        let update = |(parent, path)| {
            let text = extract("json_extract_string", table.column(parent)?, path)?;
            let value = match &column.column_type {
                ColumnType::Json => extract("json_extract", table.column(parent)?, path)?,
                other => parse(&text, other),
            };
            let table = self.table(&table.name);
            Some(format!(
                "UPDATE {table} AS stored SET {name} = {value} WHERE stored.{name} IS NULL AND {text} IS NOT NULL"
            ))
        };
        places.filter_map(update).collect()
    }
}

fn extract(function: &str, parent: &TableColumn, path: &[String]) -> Option<String> {
    let (parent_type, parent) = (&parent.column_type, format!("stored.{}", identifier(&parent.name)));
    if path.is_empty() {
        return Some(format!("{function}({}, '$')", convert(&parent, parent_type, &ColumnType::Json)));
    }
    let pointer = path.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1")));
    let pointer = literal(&join(pointer, ""));
    parent_type.is_textual().then(|| format!("CASE WHEN json_valid({parent}) THEN {function}({parent}, {pointer}) END"))
}

pub(super) fn is_generation_in(generations: &RangeInclusive<i64>) -> String {
    format!("{} BETWEEN {} AND {}", identifier(GENERATION), generations.start(), generations.end())
}

fn definitions(table: &Table) -> String {
    join(table.columns().map(definition), ", ")
}

fn definition(column: &TableColumn) -> String {
    let plain = format!("{} {}", identifier(&column.name), column.column_type);
    match &column.default {
        None => plain,
        Some(ColumnDefault::Value(expression)) => format!("{plain} DEFAULT ({expression})"),
        Some(ColumnDefault::Generated(expression)) => format!("{plain} GENERATED ALWAYS AS ({expression})"),
    }
}
