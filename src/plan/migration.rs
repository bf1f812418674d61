//! Reads a stream's bookkeeping entry in any format. Each entry is rewritten by its own stream's next sync.

use serde::Deserialize;
use serde_json::Value;

use super::bookkeeping::{FieldColumn, Pending, StreamEntry};
use super::mode::{Cursor, Dedup, Replace};
use crate::config::DeletionMode;
use crate::protocol::catalog::StreamId;
use crate::schema::table::TableName;

#[derive(Deserialize)]
struct Format1Entry {
    stream: StreamId,
    default_schema: String,
    table: TableName,
    fields: Vec<FieldColumn>,
    staged: Option<Format1Staging>,
}

#[derive(Deserialize)]
struct Format1Staging {
    table: TableName,
    replace: Option<Replace>,
    generation: Option<i64>,
    dedup: Option<Format1Dedup>,
}

#[derive(Deserialize)]
struct Format1Dedup {
    key: Vec<String>,
    cursor: Option<Cursor>,
    deletion_marks: Vec<String>,
}

pub fn read_entry(text: &str) -> serde_json::Result<StreamEntry> {
    serde_json::from_str(text).or_else(|error| match serde_json::from_str::<Value>(text)? {
        entry if entry.get("staged").is_some() => Format1Entry::deserialize(entry).map(StreamEntry::from),
        _ => Err(error),
    })
}

impl From<Format1Entry> for StreamEntry {
    fn from(Format1Entry { stream, default_schema, table, fields, staged }: Format1Entry) -> Self {
        let is_incremental = staged.as_ref().is_none_or(|staged| staged.replace.is_none());
        let pending = staged.map(Pending::from).into_iter().collect();
        Self { stream, default_schema, table, fields, is_incremental, key: None, history: None, pending }
    }
}

impl From<Format1Staging> for Pending {
    fn from(Format1Staging { table, replace, generation, dedup }: Format1Staging) -> Self {
        let id = table.name.clone();
        // Format 1 staged every version of a key, and merged them only at the end.
        let (staging, unmerged) = if dedup.is_some() { (None, Some(table)) } else { (Some(table), None) };
        let dedup = dedup.map(|Format1Dedup { key, cursor, deletion_marks }| {
            let deletion_mode = if deletion_marks.is_empty() { DeletionMode::Soft } else { DeletionMode::Hard };
            Dedup { key, cursor, deletion_mode }
        });
        Self {
            id,
            columns: Vec::new(),
            replace,
            generation,
            dedup,
            staging,
            copied_through: None,
            versions: None,
            unmerged,
            tombstone_rule: None,
        }
    }
}
