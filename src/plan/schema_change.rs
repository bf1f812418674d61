//! The steps that give a stored table the columns that a sync needs.

use std::sync::Arc;

use super::bookkeeping::FieldColumn;
use super::columns::{Column, Source};
use super::evolution::widens;
use super::mode::Dedup;
use super::steps::{Conversion, Step};
use crate::schema::ColumnType;
use crate::schema::metadata::IS_DELETION;
use crate::schema::table::{Constraint, ConstraintKind, Table, TableColumn, TableName};

/// What a table's rows were stored under, and what they must suit from now on.
pub(super) struct SchemaChange<'a> {
    pub columns: &'a [Column],
    pub old_fields: &'a [FieldColumn],
    pub fields: &'a [FieldColumn],
    pub old_rule: Option<&'a Dedup>,
    /// Those of leftover rows, and this sync's own.
    pub rules: Vec<&'a Dedup>,
}

impl SchemaChange<'_> {
    pub fn new_table(&self, name: TableName) -> Table {
        Table::new(name, self.stored_columns().map(TableColumn::from).collect())
    }

    /// Adds the steps that give the table `name` the columns, and returns it as it will be.
    pub fn evolve(&self, name: &TableName, stored: Option<&Table>, steps: &mut Vec<Step>) -> Table {
        let Some(old) = stored else {
            let table = self.new_table(name.clone());
            steps.push(Step::Create(Arc::new(table.clone())));
            return table;
        };
        let mut new = old.clone();
        self.stored_columns().for_each(|column| new.set_column(column.into()));
        new.constraints = old.constraints.iter().filter(|kept| !is_python_key(kept, old)).cloned().collect();

        let is_retyped =
            |column: &Column| old.column(&column.name).is_some_and(|old| old.column_type != column.column_type);
        let mut columns: Vec<Column> = (self.stored_columns().map(|column| self.in_all_roles(column)))
            .filter(|column| is_retyped(column) || (old.has_rows && self.is_stale(column, old)))
            .collect();
        let is_backfilled = !columns.is_empty();
        // No UPDATE can name a row's id where a column hides it.
        let is_rebuilt = columns.iter().any(is_retyped)
            || new.constraints != old.constraints
            || (is_backfilled && new.column("rowid").is_some());
        columns.extend(self.columns.iter().filter(|column| matches!(column.source, Source::Meta)).cloned());

        let fields = self.fields.to_vec();
        if is_rebuilt {
            new.constraints = new.constraints.iter().filter(|kept| survives(kept, old, &new)).cloned().collect();
            steps.push(Step::Rebuild(Conversion { old: old.clone(), new: new.clone(), columns, fields }));
        } else {
            let added = new.columns().skip(old.columns().count());
            steps.extend(added.map(|column| Step::AddColumn(old.name.clone(), column.clone())));
            if is_backfilled {
                steps.push(Step::Backfill(Conversion { old: new.clone(), new: new.clone(), columns, fields }));
            }
        }
        new
    }

    fn stored_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.name != IS_DELETION)
    }

    /// The column as key and cursor of all the rules.
    fn in_all_roles(&self, column: &Column) -> Column {
        let mut column = column.clone();
        if let Source::Field(field) = &mut column.source {
            field.is_key |= self.rules.iter().any(|rule| rule.key.contains(&column.name));
            field.is_cursor |=
                self.rules.iter().flat_map(|rule| &rule.cursor).any(|cursor| cursor.column == column.name);
        }
        column
    }

    /// Whether stored rows may lack what the column would hold for them if they arrived now.
    fn is_stale(&self, column: &Column, table: &Table) -> bool {
        let Source::Field(field) = &column.source else { return false };
        let old_rule = self.old_rule.filter(|_| table.column(&column.name).is_some());
        let was_in_use = old_rule.is_some_and(|rule| rule.columns().any(|name| *name == column.name));
        let was_key = old_rule.is_some_and(|rule| rule.key.contains(&column.name));
        let old_field = self.old_fields.iter().rfind(|old| old.column == column.name);

        let is_in_parent = column.parents(self.fields).iter().any(|(parent, _)| table.column(parent).is_some());
        // JSON has its members in the source's order, and version 0.1 read fewer spellings of a date.
        let may_differ = column.column_type == ColumnType::Json || column.column_type.is_temporal();
        let is_new_key = field.is_key && !was_key;
        let has_new_format = (field.format.as_ref())
            .is_some_and(|format| old_field.is_some_and(|old| old.format.as_ref() != Some(&format.text)));
        (is_in_parent && !was_in_use) || (is_new_key && may_differ) || has_new_format
    }
}

/// The Python connector once declared a key, which would refuse appended duplicates and NULLs.
fn is_python_key(constraint: &Constraint, table: &Table) -> bool {
    table.primary_key().filter(|_| table.is_python_made()).is_some_and(|key| {
        constraint == key
            || (constraint.kind == ConstraintKind::NotNull && key.columns.contains(&constraint.columns[0]))
    })
}

/// Whether the constraint is sure to mean the same in a rebuilt table.
fn survives(constraint: &Constraint, old: &Table, new: &Table) -> bool {
    let types = constraint.columns.iter().filter_map(|name| old.column(name).zip(new.column(name)));
    let mut changes = types.map(|(old, new)| (&old.column_type, &new.column_type)).filter(|(from, to)| from != to);
    match constraint.kind {
        // DuckDB cannot rename a table that has one.
        ConstraintKind::ForeignKey => false,
        ConstraintKind::Check => changes.all(|(from, to)| widens(from, to) && *to != ColumnType::Json),
        _ => changes.all(|(from, to)| widens(from, to) || (*to == ColumnType::Varchar && *from != ColumnType::Json)),
    }
}

/// Names the user's constraints that a rebuild among `steps` drops.
pub(super) fn rebuild_warnings(steps: &[Step]) -> Vec<String> {
    let Some(Step::Rebuild(Conversion { old, new, .. })) = steps.iter().find(|step| matches!(step, Step::Rebuild(_)))
    else {
        return Vec::new();
    };
    (old.constraints.iter().filter(|lost| !new.constraints.contains(lost) && !is_python_key(lost, old)))
        .map(|lost| {
            format!("Changing a column's type in {} drops the constraint {lost}, as it may no longer hold.", old.name)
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
