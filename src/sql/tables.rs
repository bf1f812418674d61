//! Statements that create, change, fill and replace tables.

use std::ops::RangeInclusive;

use super::{Sql, identifier, join};
use crate::schema::metadata::GENERATION;
use crate::schema::table::{ColumnDefault, Constraint, ConstraintKind, Table, TableColumn, TableName};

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

    /// Inserts uploaded rows, less the columns that the table lacks. It names no other, so that it stays short.
    pub fn insert_rows(&self, table: &Table, columns: &[TableColumn], relation: &str) -> String {
        let lacked = columns.iter().filter(|column| table.column(&column.name).is_none());
        let lacked = join(lacked.map(|column| identifier(&column.name)), ", ");
        let exclude = if lacked.is_empty() { lacked } else { format!(" EXCLUDE ({lacked})") };
        format!("INSERT INTO {} BY NAME SELECT *{exclude} FROM {relation}", self.table(&table.name))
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
}

pub(super) fn is_generation_in(generations: &RangeInclusive<i64>) -> String {
    format!("{} BETWEEN {} AND {}", identifier(GENERATION), generations.start(), generations.end())
}

fn definitions(table: &Table) -> String {
    let has_own_clause = |constraint: &&Constraint| constraint.kind != ConstraintKind::NotNull;
    let columns = table.columns().map(|column| {
        let is_required = (table.constraints.iter())
            .any(|constraint| !has_own_clause(&constraint) && constraint.columns.contains(&column.name));
        definition(column) + if is_required { " NOT NULL" } else { "" }
    });
    join(columns.chain(table.constraints.iter().filter(has_own_clause).map(ToString::to_string)), ", ")
}

fn definition(column: &TableColumn) -> String {
    let plain = format!("{} {}", identifier(&column.name), column.column_type);
    match &column.default {
        None => plain,
        Some(ColumnDefault::Value(expression)) => format!("{plain} DEFAULT ({expression})"),
        Some(ColumnDefault::Generated(expression)) => format!("{plain} GENERATED ALWAYS AS ({expression})"),
    }
}
