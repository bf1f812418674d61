//! Changes to the database, as data. `write` runs them and `plan` prints them.

use std::collections::HashSet;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow::array::RecordBatch;
use uuid::Uuid;

use super::bookkeeping::{FieldColumn, STAGING_PREFIX, StateRow, StreamEntry, is_internal};
use super::columns::Column;
use super::history::HistoryUpdate;
use super::leftovers::Store;
use super::mode::Dedup;
use super::run_id::RunId;
use crate::schema::fold;
use crate::schema::metadata::{EXTRA, META, WHOLE_RECORD};
use crate::schema::rows::Rows;
use crate::schema::table::{Table, TableColumn, TableName};

#[derive(Debug, Clone)]
pub enum Step {
    Create(Arc<Table>),
    /// Puts an empty table in the place of whichever has its name.
    Recreate(Arc<Table>),
    AddColumn(TableName, TableColumn),
    /// Copies a table into a new shape. Unlike `ALTER`, that works with keys, indexes and DuckLake.
    Rebuild(Conversion),
    /// Decodes some columns anew in place, since they have become a key or cursor, or have a new format.
    Backfill(Conversion),
    /// Creates a staging table from the rows that a replacement keeps.
    CopyGenerations {
        from: TableName,
        to: TableName,
        generations: RangeInclusive<i64>,
    },
    Insert(Arc<Table>, Rows),
    Merge(Merge),
    /// Writes to this table each row that the merge would let win on arrival.
    CollectVersions(Merge, Arc<Table>),
    /// With the rows that this transaction has written, as a measure of its size.
    AddVersions(HistoryUpdate, Rows),
    EndAbsentVersions(HistoryUpdate),
    /// Must not share a transaction with a `DELETE` from the staging table: WAL replay would undo both.
    Swap {
        staging: TableName,
        table: TableName,
    },
    Drop(TableName),
    /// Adds rows to the journal, under the id of their `Pending`.
    Journal(String, Rows),
    /// Deletes rows that have reached their table from where they waited: those up to a raw id, or all.
    Trim(Store, Option<Uuid>),
    SaveEntry(Arc<StreamEntry>),
    SaveStates(Vec<StateRow>),
    CloseSyncLog {
        run: RunId,
        finished_at_millis: i64,
        outcomes: RecordBatch,
    },
}

/// Passes some columns of a table's rows through the converter.
#[derive(Debug, Clone)]
pub struct Conversion {
    pub old: Table,
    pub new: Table,
    /// The columns of `new` to decode, and `_airbyte_meta`.
    pub columns: Vec<Column>,
    pub fields: Vec<FieldColumn>,
}

/// Writes rows into a table, keeping one row per key.
#[derive(Debug, Clone)]
pub struct Merge {
    pub table: Arc<Table>,
    /// If not, there is nothing to look up.
    pub has_stored_rows: bool,
    pub rows: Rows,
    pub dedup: Dedup,
    /// Gives the names that each column's field has in change entries.
    pub entry: Arc<StreamEntry>,
    /// The raw ids of the rows that were written under this key.
    pub ids_under_key: Range<Uuid>,
    /// The hard deletions that earlier merges of this sync have applied.
    pub tombstones: Option<Arc<Table>>,
    /// Whether more merges may follow, so that this one must add its own deletions to those.
    pub keeps_tombstones: bool,
}

/// What steps did to the rows of a stream's table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowCounts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// Keys whose stored row stayed, for its later cursor.
    pub outdated: u64,
    /// Rows that were inserted without a key to match them by.
    pub keyless: u64,
    /// Stored values that a conversion nulled or rounded.
    pub unfit_values: u64,
}

impl RowCounts {
    pub fn net_rows(&self) -> u64 {
        self.inserted.saturating_sub(self.deleted)
    }

    pub fn has_written(&self) -> bool {
        self.inserted + self.updated + self.deleted > 0
    }
}

impl std::ops::AddAssign for RowCounts {
    fn add_assign(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.deleted += other.deleted;
        self.outdated += other.outdated;
        self.keyless += other.keyless;
        self.unfit_values += other.unfit_values;
    }
}

impl Conversion {
    /// The table that holds converted rows until the step ends.
    pub fn scratch_name(&self) -> TableName {
        TableName::new(&self.new.name.schema, &format!("{STAGING_PREFIX}rebuilt_{}", self.new.name.name))
    }

    /// Whether nothing on the table stands in the way of `ALTER COLUMN`, and of an `UPDATE` by row id.
    pub fn allows_alter(&self) -> bool {
        self.old.is_plain() && self.new.column("rowid").is_none()
    }

    pub fn outputs(&self) -> Vec<TableColumn> {
        self.columns.iter().map(TableColumn::from).collect()
    }

    /// The columns of `old` that the converter reads.
    pub fn inputs(&self) -> Vec<TableColumn> {
        let parents = self.columns.iter().flat_map(|column| column.parents(&self.fields)).map(|(name, _)| name);
        let names: HashSet<_> = self.columns.iter().map(|column| &*column.name).chain(parents).map(fold).collect();
        let read = self.old.columns().filter(|column| names.contains(&fold(&column.name)));
        read.cloned().collect()
    }
}

impl Merge {
    /// The columns that the user added, whose values pass from a row to the one that replaces it.
    pub fn user_columns(&self, table: &Table) -> Vec<String> {
        let written = self.rows.columns.iter().map(|column| &column.name);
        let known: HashSet<_> =
            written.chain(self.entry.fields.iter().map(|field| &field.column)).map(|name| fold(name)).collect();
        let is_users = |column: &&TableColumn| {
            !known.contains(&fold(&column.name))
                && ![WHOLE_RECORD, EXTRA].contains(&&*column.name)
                && !column.is_generated()
        };
        table.columns().filter(is_users).map(|column| column.name.clone()).collect()
    }
}

impl Step {
    /// The table that the step adds rows to, and those rows.
    pub fn written_rows(&self) -> Option<(&Table, &Rows)> {
        match self {
            Self::Insert(table, rows) | Self::Merge(Merge { table, rows, .. }) => Some((table, rows)),
            Self::CollectVersions(Merge { rows, .. }, table) => Some((table, rows)),
            Self::AddVersions(update, rows) => Some((&update.history, rows)),
            _ => None,
        }
    }

    /// Whether the step alters, copies or replaces a table that may have rows.
    pub fn is_schema_change(&self) -> bool {
        use Step::*;
        matches!(self, AddColumn(..) | Rebuild(_) | Backfill(_) | CopyGenerations { .. } | Swap { .. } | Recreate(_))
    }

    /// Whether `plan` lists the step and `write` logs it. What depends on the amount of rows is left out.
    pub fn is_worth_telling(&self) -> bool {
        match self {
            Self::Create(table) | Self::AddVersions(HistoryUpdate { source: table, .. }, _) => {
                !is_internal(&table.name)
            }
            _ => self.is_schema_change(),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create(table) => write!(f, "create table {}", table.name),
            Self::Recreate(table) => write!(f, "replace table {}", table.name),
            Self::Swap { table, .. } => write!(f, "replace table {table}"),
            Self::AddColumn(table, column) => write!(f, "add column {} {} to {table}", column.name, column.column_type),
            Self::Rebuild(Conversion { old, new, .. }) => {
                let dropped = old.constraints.iter().filter(|constraint| !new.constraints.contains(constraint));
                let columns =
                    new.columns().filter_map(|TableColumn { name, column_type, .. }| match old.column(name) {
                        Some(was) if was.column_type == *column_type => None,
                        Some(was) => Some(format!("convert column {name} from {} to {column_type}", was.column_type)),
                        None => Some(format!("add column {name} {column_type}")),
                    });
                let changes: Vec<_> = columns.chain(dropped.map(|constraint| format!("drop {constraint}"))).collect();
                write!(f, "rebuild {} to {}", old.name, changes.join(", "))
            }
            Self::Backfill(Conversion { new, columns, .. }) => {
                let names: Vec<_> = columns.iter().map(|column| &*column.name).filter(|name| *name != META).collect();
                write!(f, "fill column {} of {}", names.join(", "), new.name)
            }
            Self::CopyGenerations { from, to, generations } => {
                write!(f, "copy generations {} to {} of {from} into {to}", generations.start(), generations.end())
            }
            Self::Insert(table, _) => write!(f, "append the rows to {}", table.name),
            Self::Merge(merge) => write!(f, "merge the rows into {}", merge.table.name),
            Self::CollectVersions(_, table) => write!(f, "collect the rows' versions in {}", table.name),
            Self::AddVersions(HistoryUpdate { history, source, .. }, _) => {
                write!(f, "bring {} up to date with the rows of {}", history.name, source.name)
            }
            Self::EndAbsentVersions(update) => write!(f, "end the versions of absent keys in {}", update.history.name),
            Self::Drop(table) => write!(f, "drop the staging table {table}"),
            Self::Journal(..) => f.write_str("add the rows to the journal"),
            Self::Trim(..) => f.write_str("delete the rows from where they waited"),
            Self::CloseSyncLog { .. } => f.write_str("complete the sync log"),
            Self::SaveEntry(_) => f.write_str("update the bookkeeping"),
            Self::SaveStates(_) => f.write_str("save the source's state"),
        }
    }
}
