//! Tables and their columns.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::metadata::{GENERATION, META, RAW_ID};
use super::{ColumnType, fold};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    pub name: TableName,
    columns: IndexMap<String, TableColumn>,
    pub is_view: bool,
    pub comment: Option<String>,
    /// The statements that made the user's indexes.
    pub indexes: Vec<String>,
    pub constraints: Vec<Constraint>,
    /// Taken to be true of a stored table, unless a probe shows otherwise.
    pub has_rows: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableColumn {
    pub name: String,
    pub column_type: ColumnType,
    pub comment: Option<String>,
    pub default: Option<ColumnDefault>,
}

/// An expression that a user gave a column, as the database reports it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnDefault {
    Value(String),
    Generated(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Constraint {
    pub kind: ConstraintKind,
    /// As the database spells it.
    pub text: String,
    pub columns: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ConstraintKind {
    #[serde(rename = "NOT NULL")]
    NotNull,
    #[serde(rename = "PRIMARY KEY")]
    PrimaryKey,
    Unique,
    Check,
    #[serde(other)]
    ForeignKey,
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            ConstraintKind::NotNull => write!(f, "{} NOT NULL", self.columns.join(", ")),
            _ => f.write_str(&self.text),
        }
    }
}

impl TableName {
    pub fn new(schema: &str, name: &str) -> Self {
        Self { schema: schema.to_owned(), name: name.to_owned() }
    }

    /// Equal for names that DuckDB cannot tell apart.
    pub fn key(&self) -> String {
        fold(&format!("{}\0{}", self.schema, self.name))
    }

    /// Whether DuckDB takes both for the same table.
    pub fn is(&self, other: &Self) -> bool {
        self.name.eq_ignore_ascii_case(&other.name) && self.schema.eq_ignore_ascii_case(&other.schema)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

impl TableColumn {
    pub fn new(name: &str, column_type: ColumnType) -> Self {
        Self { name: name.to_owned(), column_type, comment: None, default: None }
    }

    pub fn is_generated(&self) -> bool {
        matches!(self.default, Some(ColumnDefault::Generated(_)))
    }
}

impl Table {
    /// An empty table.
    pub fn new(name: TableName, columns: Vec<TableColumn>) -> Self {
        Self {
            name,
            columns: columns.into_iter().map(|column| (fold(&column.name), column)).collect(),
            is_view: false,
            comment: None,
            indexes: Vec::new(),
            constraints: Vec::new(),
            has_rows: false,
        }
    }

    /// The table that `CREATE TABLE AS` makes of this one: its columns and rows, and nothing else.
    pub fn copy_named(&self, name: TableName) -> Self {
        let columns = self.columns().map(|column| TableColumn::new(&column.name, column.column_type.clone()));
        Self { has_rows: self.has_rows, ..Self::new(name, columns.collect()) }
    }

    pub fn columns(&self) -> impl Iterator<Item = &TableColumn> {
        self.columns.values()
    }

    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.get(&fold(name))
    }

    /// Adds the column, or changes the type of the one of that name.
    pub fn set_column(&mut self, column: TableColumn) {
        let stored = self.columns.entry(fold(&column.name)).or_insert_with(|| column.clone());
        stored.column_type = column.column_type;
    }

    pub fn primary_key(&self) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.kind == ConstraintKind::PrimaryKey)
    }

    /// Whether it has no index, constraint or generated column.
    pub fn is_plain(&self) -> bool {
        self.indexes.is_empty() && self.constraints.is_empty() && !self.columns().any(TableColumn::is_generated)
    }

    /// Whether Airbyte's Python connector made it, and this one has not written to it yet.
    pub fn is_python_made(&self) -> bool {
        self.column(RAW_ID).is_some_and(|column| column.column_type == ColumnType::Varchar)
            && self.column(META).is_some()
            && self.column(GENERATION).is_none()
    }
}
