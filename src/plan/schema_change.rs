//! The steps that give a stored table the columns that a sync needs.

use std::sync::Arc;

use super::bookkeeping::FieldColumn;
use super::columns::{Column, Source};
use super::mode::Dedup;
use super::steps::{Backfill, Step};
use crate::schema::metadata::WHOLE_RECORD;
use crate::schema::table::{Table, TableColumn, TableName};

/// Each `ADD COLUMN` holds over a MiB until its transaction ends.
const MOST_ALTERED_COLUMNS: usize = 200;

/// Adds the steps that give the table `name` these columns, and returns it as it will be.
pub(super) fn evolve(
    name: &TableName,
    stored: Option<&Table>,
    wanted: Vec<TableColumn>,
    steps: &mut Vec<Step>,
) -> Table {
    let Some(old) = stored else {
        let table = Table::new(name.clone(), wanted);
        steps.push(Step::Create(Arc::new(table.clone())));
        return table;
    };
    let mut new = old.clone();
    wanted.into_iter().for_each(|column| new.set_column(column));

    let is_retyped = old.columns().zip(new.columns()).any(|(old, new)| old.column_type != new.column_type);
    // The Python connector once declared a key, which would refuse appended duplicates and NULLs.
    let has_python_key = old.has_primary_key && old.is_python_made();
    let added: Vec<_> = new.columns().skip(old.columns().count()).cloned().collect();
    if is_retyped || has_python_key || added.len() > MOST_ALTERED_COLUMNS {
        new.has_primary_key = false;
        steps.push(Step::Rebuild { old: old.clone(), new: new.clone() });
    } else {
        steps.extend(added.into_iter().map(|column| Step::AddColumn(old.name.clone(), column)));
    }
    new
}

/// The steps that let rows which were stored under other rules match under these.
pub(super) fn backfills(rules: &[&Dedup], table: &Table, columns: &[Column], fields: &[FieldColumn]) -> Vec<Step> {
    let is_used = |column: &Column| rules.iter().any(|dedup| dedup.columns().any(|name| *name == column.name));
    let is_stored_elsewhere = |column: &Column| {
        matches!(&column.source, Source::Field(field) if field.is_extracted) || table.column(WHOLE_RECORD).is_some()
    };
    (columns.iter().filter(|column| table.has_rows && is_used(column) && is_stored_elsewhere(column)))
        .map(|column| {
            Step::Backfill(Backfill { table: table.clone(), column: column.clone(), fields: fields.to_vec() })
        })
        .collect()
}

/// Names what is lost when `new` takes the place of `old`.
pub(super) fn replacement_warnings(old: &Table, new: &Table) -> Vec<String> {
    let dropped: Vec<&TableColumn> = old.columns().filter(|column| new.column(&column.name).is_none()).collect();
    let comments = old.columns().filter(|column| column.comment.is_some());
    let losses = (dropped.iter().map(|column| format!("column {}", column.name)))
        .chain(old.indexes.iter().map(|index| format!("index {}", index.trim_end_matches(';'))))
        .chain(old.constraints.iter().map(|constraint| format!("constraint {constraint}")))
        .chain(old.comment.iter().map(|_| "comment on the table".to_owned()))
        .chain(comments.map(|column| format!("comment on column {}", column.name)));
    let mut warnings: Vec<String> = losses.map(|loss| format!("Replacing {} drops the {loss}.", old.name)).collect();

    let is_field = |column: &&TableColumn| !column.name.starts_with("_airbyte_");
    if 2 * dropped.into_iter().filter(is_field).count() > old.columns().filter(is_field).count() {
        warnings.push(format!(
            "Most columns of {} change. The likely cause is a second source that writes a stream of this name to \
             the same schema. If so, give each source its own schema.",
            old.name
        ));
    }
    warnings
}
