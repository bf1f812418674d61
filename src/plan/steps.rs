//! Changes to tables, as data. `write` runs them and `plan` prints them.

use std::fmt;
use std::ops::RangeInclusive;

use super::bookkeeping::StreamEntry;
use super::dedup::{Dedup, Extraction};
use super::evolution::common_type;
use super::finish::Waiting;
use crate::schema::metadata::{IS_DELETION, WHOLE_RECORD, is_metadata};
use crate::schema::table::{ColumnDefault, Table, TableColumn, TableName};

/// Each `ADD COLUMN` holds over a MiB until its transaction ends.
const MOST_ALTERED_COLUMNS: usize = 200;

#[derive(Debug, Clone)]
pub enum Step {
    Create(Table),
    /// Puts an empty table in the place of whichever has its name.
    Recreate(Table),
    AddColumn(TableName, TableColumn),
    /// Copies a table into a new shape. Unlike `ALTER`, that works with keys, indexes and DuckLake.
    Rebuild {
        old: Table,
        new: Table,
    },
    /// Fills an extracted column for the rows that were stored without it.
    Backfill(Table, Extraction),
    KeepGenerations(TableName, RangeInclusive<i64>),
    Publish(Publication),
    Swap {
        staging: TableName,
        target: TableName,
    },
    Drop(TableName),
}

/// Moves waiting rows into the stream's table.
#[derive(Debug, Clone)]
pub struct Publication {
    /// The rows' columns, and their table unless they are still in memory.
    pub staged: Table,
    pub target: Table,
    pub dedup: Option<Dedup>,
    /// Columns that the user added, whose values pass from a row to the one that replaces it.
    pub carried: Vec<String>,
    /// Whether the staging table, less the rows that lose, may take the target's place.
    pub may_swap: bool,
}

impl Publication {
    pub(super) fn new(record: &StreamEntry, staged: &Table, target: Table) -> Self {
        let is_users = |column: &&TableColumn| {
            staged.column(&column.name).is_none()
                && column.name != WHOLE_RECORD
                && !matches!(column.default, Some(ColumnDefault::Generated(_)))
                && !record.fields.iter().any(|field| field.column.eq_ignore_ascii_case(&column.name))
        };
        Self {
            carried: target.columns().filter(is_users).map(|column| column.name.clone()).collect(),
            dedup: record.staged.as_ref().and_then(|plan| plan.dedup.clone()),
            staged: staged.clone(),
            may_swap: false,
            target,
        }
    }
}

/// Adds the steps that give the table `name` these columns, and returns it as it will be.
pub(super) fn align(
    name: &TableName,
    stored: Option<&Table>,
    wanted: impl Iterator<Item = TableColumn>,
    steps: &mut Vec<Step>,
) -> Table {
    reshape(name, stored, wanted, MOST_ALTERED_COLUMNS, steps)
}

/// [`align`], which rebuilds the table sooner than add more than `most_altered` columns to it.
fn reshape(
    name: &TableName,
    stored: Option<&Table>,
    wanted: impl Iterator<Item = TableColumn>,
    most_altered: usize,
    steps: &mut Vec<Step>,
) -> Table {
    let Some(old) = stored else {
        let table = Table::new(name.clone(), wanted.collect());
        steps.push(Step::Create(table.clone()));
        return table;
    };
    let mut new = old.clone();
    wanted.for_each(|column| new.set_column(column));

    let is_retyped = old.columns().zip(new.columns()).any(|(old, new)| old.column_type != new.column_type);
    // The Python connector once declared a key, which would refuse appended duplicates and NULLs.
    let has_python_key = old.has_primary_key && old.is_python_made();
    let added: Vec<_> = new.columns().skip(old.columns().count()).cloned().collect();
    if is_retyped || has_python_key || added.len() > most_altered {
        new.has_primary_key = false;
        steps.push(Step::Rebuild { old: old.clone(), new: new.clone() });
    } else {
        steps.extend(added.into_iter().map(|column| Step::AddColumn(old.name.clone(), column)));
    }
    new
}

/// Adds the steps that let the table `name` take the rows of `staged`, and returns it as it will be.
pub(super) fn make_room(name: &TableName, stored: Option<&Table>, staged: &Table, steps: &mut Vec<Step>) -> Table {
    let wanted = published_columns(staged).map(|column| {
        let column_type = match stored.and_then(|table| table.column(&column.name)) {
            Some(existing) if is_metadata(&column.name) => existing.column_type.clone(),
            Some(existing) => common_type(&existing.column_type, &column.column_type),
            None => column.column_type.clone(),
        };
        TableColumn::new(&column.name, column_type)
    });
    // Rows that follow an `ALTER` in its transaction join the last row group, even one that is already too large.
    reshape(name, stored, wanted, 0, steps)
}

/// Adds the steps that move the rows of `staged` into `target` and leave no staging behind.
pub(super) fn publish(publication: Publication, waiting: Waiting, steps: &mut Vec<Step>) {
    if let Some(dedup) = publication.dedup.as_ref().filter(|_| publication.target.has_rows) {
        steps.extend(backfills(dedup, &publication.target));
    }
    let staging = (waiting == Waiting::InStaging).then(|| publication.staged.name.clone());
    steps.push(Step::Publish(publication));
    steps.extend(staging.map(Step::Drop));
}

pub(super) fn backfills(dedup: &Dedup, table: &Table) -> Vec<Step> {
    let possible = dedup.extractions.iter().filter(|extraction| table.column(&extraction.parent).is_some());
    possible.map(|extraction| Step::Backfill(table.clone(), extraction.clone())).collect()
}

/// The columns of a staging table that its stream's table has too.
pub fn published_columns(staged: &Table) -> impl Iterator<Item = &TableColumn> {
    staged.columns().filter(|column| column.name != IS_DELETION)
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create(table) => write!(f, "create table {}", table.name),
            Self::Recreate(table) => write!(f, "replace table {}", table.name),
            Self::AddColumn(table, column) => write!(f, "add column {} {} to {table}", column.name, column.column_type),
            Self::Rebuild { old, new } => {
                let key = old.has_primary_key.then(|| "drop its primary key".to_owned());
                let columns =
                    new.columns().filter_map(|TableColumn { name, column_type, .. }| match old.column(name) {
                        Some(was) if was.column_type == *column_type => None,
                        Some(was) => Some(format!("convert column {name} from {} to {column_type}", was.column_type)),
                        None => Some(format!("add column {name} {column_type}")),
                    });
                write!(
                    f,
                    "rebuild {}, without any constraints, to {}",
                    old.name,
                    key.into_iter().chain(columns).collect::<Vec<_>>().join(", ")
                )
            }
            Self::Backfill(table, extraction) => {
                write!(f, "fill column {} of {} from {}", extraction.column, table.name, extraction.parent)
            }
            Self::KeepGenerations(table, kept) => {
                write!(f, "keep only generations {} to {} in {table}", kept.start(), kept.end())
            }
            Self::Publish(Publication { staged, target, .. }) => {
                write!(f, "move the rows staged in {} into {}", staged.name, target.name)
            }
            Self::Swap { staging, target } => write!(f, "replace table {target} with {staging}"),
            Self::Drop(table) => write!(f, "drop the staging table {table}"),
        }
    }
}
