//! The rule by which rows are deduplicated, in terms of columns. It is stored with staged rows.

use serde::{Deserialize, Serialize};

use super::columns::Layout;
use super::declared::Kind;
use super::stream_config::{Field, StreamConfig};
use crate::protocol::catalog::FieldPath;
use crate::schema::fold;
use crate::schema::metadata::{DELETED_AT_FIELD, IS_DELETION, WHOLE_RECORD};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dedup {
    pub key: Vec<String>,
    /// The key's fields under all their names so far. A row with a change entry for one matches no other.
    pub key_fields: Vec<String>,
    pub cursor: Option<Cursor>,
    /// A winner with a value in any of these columns removes its row.
    pub deletion_marks: Vec<String>,
    pub extractions: Vec<Extraction>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub column: String,
    pub text_order: TextOrder,
    pub is_zoned: bool,
}

/// How a cursor's values compare when its column holds them as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextOrder {
    Alphabetical,
    Numeric,
    Chronological,
}

/// Where rows stored before `column` was in use have its value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extraction {
    pub column: String,
    pub parent: String,
    pub path: FieldPath,
}

impl Layout {
    pub(super) fn dedup(&self, config: &StreamConfig) -> Option<Dedup> {
        if !config.is_dedup {
            return None;
        }
        let column_of = |name: &str| {
            let found = self.field_columns().find(|(field, _)| !field.is_extracted && field.path == [name]);
            found.map(|(_, column)| column.name.clone())
        };
        let key: Vec<String> =
            self.field_columns().filter(|(field, _)| field.is_key).map(|(_, column)| column.name.clone()).collect();
        let key_fields = (self.fields.iter())
            .filter(|entry| key.iter().any(|column| fold(column) == fold(&entry.column)))
            .map(|entry| entry.path.join("."))
            .collect();
        let cursor = (self.field_columns().find(|(field, _)| field.is_cursor)).map(|(field, column)| Cursor {
            column: column.name.clone(),
            text_order: text_order(field),
            is_zoned: field.declared.kind == Kind::Timestamp { is_zoned: true },
        });

        // Rows that an earlier attempt staged in append mode have only the field's own column.
        let deletion_marks = [IS_DELETION.to_owned()].into_iter().chain(column_of(DELETED_AT_FIELD));
        let deletion_marks = deletion_marks.filter(|_| config.removes_deleted_rows).collect();

        // Stored rows may date from a time when the stream was schemaless, or when it was not.
        let remembered_column_of = |name: &str| {
            let found = self.fields.iter().rfind(|entry| !entry.is_extracted && entry.path == [name]);
            found.map(|entry| entry.column.clone())
        };
        let extractions = (self.field_columns().filter(|(field, _)| field.is_key || field.is_cursor))
            .flat_map(|(field, column)| {
                let in_parent = remembered_column_of(&field.path[0])
                    .filter(|_| field.is_extracted)
                    .map(|parent| (parent, &field.path[1..]));
                let places = in_parent.into_iter().chain([(WHOLE_RECORD.to_owned(), &field.path[..])]);
                places.map(|(parent, path)| Extraction { column: column.name.clone(), parent, path: path.to_vec() })
            })
            .collect();
        Some(Dedup { key, key_fields, cursor, deletion_marks, extractions })
    }
}

fn text_order(field: &Field) -> TextOrder {
    match field.declared.kind {
        Kind::Integer | Kind::Number | Kind::StringOrNumber | Kind::Any => TextOrder::Numeric,
        Kind::Timestamp { .. } => TextOrder::Chronological,
        _ => TextOrder::Alphabetical,
    }
}
