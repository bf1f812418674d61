//! Plans a stream's history table, which keeps every version of each row with the period in which it was current.
//!
//! Each write first collects the rows that win on arrival in a table of versions. These are added to the
//! history in the transaction that changes the stream's table: at once for a merge, and at the end for a replacement.

use std::sync::Arc;

use super::bookkeeping::{FieldColumn, HistoryEntry};
use super::columns::{Column, Source};
use super::field::Field;
use super::mode::Dedup;
use super::run_id::RunId;
use super::schema_change::SchemaChange;
use super::steps::Step;
use crate::schema::ColumnType;
use crate::schema::metadata::{EXTRACTED_AT, IS_DELETION, META, RAW_ID, VALID_FROM, VALID_TO, is_metadata};
use crate::schema::rows::Rows;
use crate::schema::table::{Table, TableColumn, TableName};

pub struct History {
    /// As it is when this sync adds its versions.
    pub table: Arc<Table>,
    /// `None` while the history is not kept. A Clear names no key, and must still end every version.
    pub rule: Option<Dedup>,
    /// Gives it the columns of a replacement, when that commits.
    pub(super) replacement_steps: Vec<Step>,
    compared: Vec<String>,
    key_labels: Vec<String>,
    run: RunId,
}

/// What it takes to compare the rows of `source` with a history. Their columns have the same types in both.
#[derive(Debug, Clone)]
pub struct HistoryUpdate {
    pub history: Arc<Table>,
    pub source: Arc<Table>,
    pub key: Vec<String>,
    /// The names that change entries give the key's fields.
    pub key_labels: Vec<String>,
    pub cursor: Option<String>,
    /// The columns in which two versions can differ.
    pub compared: Vec<String>,
    pub run: RunId,
}

/// The tables that a history is planned from.
pub(super) struct Tables<'a> {
    pub name: &'a TableName,
    pub stored: Option<&'a Table>,
    /// The stream's table once it is set up, unless it is new.
    pub current: Option<&'a Table>,
    /// The table that this sync's rows go to.
    pub destination: &'a Table,
    pub is_replaced: bool,
}

impl History {
    /// `old_rule` is the one that the history was last kept by, if no sync has passed it by since.
    pub(super) fn new(
        tables: Tables,
        rule: Option<Dedup>,
        old_rule: Option<&Dedup>,
        change: &SchemaChange,
        run: RunId,
        setup: &mut Vec<Step>,
    ) -> Option<Self> {
        let is_compared = |name: &&String| !is_metadata(name) && *name != IS_DELETION;
        let is_key = |field: &&FieldColumn| rule.iter().any(|rule| rule.key.contains(&field.column));
        let history = |table: &Table| Self {
            table: Arc::new(table.clone()),
            rule: rule.clone(),
            replacement_steps: Vec::new(),
            compared: change.columns.iter().map(|column| &column.name).filter(is_compared).cloned().collect(),
            key_labels: change.fields.iter().filter(is_key).map(|field| field.path.join(".")).collect(),
            run,
        };
        let Some(rule) = &rule else { return tables.stored.map(history) };
        let follow = |model: &Table, stored: Option<&Table>, steps: &mut Vec<Step>| {
            let change = SchemaChange { columns: &columns_of(model, change), old_rule, rules: vec![rule], ..*change };
            match stored {
                Some(_) => change.evolve(tables.name, stored, steps),
                None => create(change.new_table(tables.name.clone()), steps),
            }
        };

        let is_comparable = |table: &&Table| {
            let mut needed = rule.key.iter().map(String::as_str).chain([RAW_ID, EXTRACTED_AT, META]);
            needed.all(|name| table.column(name).is_some())
        };
        let is_behind = old_rule.is_none() || tables.stored.is_none();
        let table = match (tables.current.filter(|_| is_behind).filter(is_comparable), tables.stored) {
            (Some(current), _) => {
                let table = follow(current, tables.stored, setup);
                let update = history(&table).update(Arc::new(current.clone()));
                setup.extend([Step::AddVersions(update.clone(), Rows::default()), Step::EndAbsentVersions(update)]);
                table
            }
            (None, Some(stored)) if tables.is_replaced => stored.clone(),
            (None, _) => follow(tables.destination, tables.stored, setup),
        };
        if !tables.is_replaced {
            return Some(history(&table));
        }
        let mut replacement_steps = Vec::new();
        let table = follow(tables.destination, Some(&table), &mut replacement_steps);
        Some(Self { replacement_steps, ..history(&table) })
    }

    pub(super) fn entry(&self) -> HistoryEntry {
        HistoryEntry { table: self.table.name.clone(), rule: self.rule.clone() }
    }

    pub fn update(&self, source: Arc<Table>) -> HistoryUpdate {
        let is_in_source = |name: &&String| source.column(name).is_some();
        let mut cursor = self.rule.iter().flat_map(|rule| &rule.cursor).map(|cursor| &cursor.column);
        HistoryUpdate {
            history: Arc::clone(&self.table),
            key: self.rule.iter().flat_map(|rule| rule.key.clone()).collect(),
            key_labels: self.key_labels.clone(),
            cursor: cursor.find(is_in_source).cloned(),
            compared: self.compared.iter().filter(is_in_source).cloned().collect(),
            run: self.run,
            source,
        }
    }
}

fn create(mut table: Table, steps: &mut Vec<Step>) -> Table {
    for name in [VALID_FROM, VALID_TO] {
        table.set_column(TableColumn::new(name, ColumnType::TimestampTz));
    }
    steps.push(Step::Create(Arc::new(table.clone())));
    table
}

/// The table's columns, less those that the user added.
fn columns_of(table: &Table, change: &SchemaChange) -> Vec<Column> {
    let source = |name: &str| {
        let current = change.columns.iter().find(|column| column.name == name);
        let departed = || change.fields.iter().rfind(|field| field.column == name).map(Field::departed);
        current.map(|column| column.source.clone()).or_else(|| departed().map(Source::Field))
    };
    let column = |TableColumn { name, column_type, .. }: &TableColumn| {
        Some(Column { name: name.clone(), column_type: column_type.clone(), source: source(name)? })
    };
    table.columns().filter_map(column).collect()
}
