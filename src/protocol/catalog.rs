//! The configured catalog, as the caller wrote it.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;

/// The keys that lead to a value inside a record.
pub type FieldPath = Vec<String>;

#[derive(Debug, Deserialize)]
pub struct Catalog {
    pub streams: Vec<ConfiguredStream>,
}

impl Catalog {
    pub fn read(path: &Path) -> Result<Self> {
        let expected = r#"a configured catalog, such as {"streams": [{"stream": {"name": "users", "json_schema": {}}, "destination_sync_mode": "append_dedup", "primary_key": [["id"]]}]}"#;
        super::read_json_file("catalog", path, expected)
    }
}

#[derive(Debug, Deserialize)]
pub struct ConfiguredStream {
    pub stream: Stream,
    pub sync_mode: Option<String>,
    pub destination_sync_mode: SyncMode,
    pub primary_key: Option<Vec<FieldPath>>,
    pub cursor_field: Option<FieldPath>,
    pub generation_id: Option<i64>,
    pub minimum_generation_id: Option<i64>,
    pub sync_id: Option<i64>,
}

#[derive(Debug, Deserialize)]
pub struct Stream {
    pub name: String,
    pub namespace: Option<String>,
    #[serde(default)]
    pub json_schema: serde_json::Value,
    pub source_defined_primary_key: Option<Vec<FieldPath>>,
    pub is_resumable: Option<bool>,
    pub source_defined_cursor: Option<bool>,
    pub default_cursor_field: Option<FieldPath>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SyncMode {
    Append,
    AppendDedup,
    Overwrite,
    OverwriteDedup,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StreamId {
    pub namespace: Option<String>,
    pub name: String,
}

impl StreamId {
    /// An empty namespace is how some callers spell none.
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self { namespace: namespace.filter(|text| !text.is_empty()).map(str::to_owned), name: name.to_owned() }
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "\"{namespace}.{}\"", self.name),
            None => write!(f, "\"{}\"", self.name),
        }
    }
}
