//! What one sync writes down for the next. These types are a stored format.

use serde::{Deserialize, Serialize};

use super::mode::{Dedup, Replace};
use super::run_id::RunId;
use crate::protocol::catalog::{FieldPath, StreamId};
use crate::schema::ColumnType;
use crate::schema::table::{TableColumn, TableName};

/// Rises with any change that an older connector would misread.
pub const FORMAT_VERSION: u64 = 2;

pub const INTERNAL_SCHEMA: &str = "airbyte_internal";
pub const STAGING_PREFIX: &str = "_airbyte_staging_";

/// The connector's own tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bookkeeping {
    Format,
    /// A [`StreamEntry`] for each stream's table.
    Streams,
    /// A row for each connection of each sync that may still commit.
    Writers,
    /// Acknowledged rows that have yet to reach their table.
    Journal,
    /// A [`StateRow`] for each state of each source that the `sync` command has run.
    State,
    /// A row for each stream in each sync, for users to read.
    SyncLog,
}

impl Bookkeeping {
    pub const ALL: [Self; 6] = [Self::Format, Self::Streams, Self::Writers, Self::Journal, Self::State, Self::SyncLog];

    pub fn table(self) -> TableName {
        let name = match self {
            Self::Format => "_airbyte_format",
            Self::Streams => "_airbyte_streams",
            Self::Writers => "_airbyte_writers",
            Self::Journal => "_airbyte_journal",
            Self::State => "_airbyte_state",
            Self::SyncLog => "sync_log",
        };
        TableName::new(INTERNAL_SCHEMA, name)
    }
}

/// Whether the table is the connector's, not the user's.
pub fn is_internal(table: &TableName) -> bool {
    table.name.starts_with(STAGING_PREFIX) || Bookkeeping::ALL.iter().any(|own| own.table().is(table))
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamEntry {
    pub stream: StreamId,
    /// Tells apart streams without a namespace that different destinations send to one database.
    pub default_schema: String,
    pub table: TableName,
    /// Every field that ever had a column, oldest first. Where two share one, the later has taken it over.
    pub fields: Vec<FieldColumn>,
    /// Whether the table was last written by append or dedup, and not by a replacement.
    pub is_incremental: bool,
    pub key: Option<KeyInUse>,
    pub history: Option<HistoryEntry>,
    /// Oldest first. The last is that of the latest sync.
    pub pending: Vec<Pending>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldColumn {
    pub path: FieldPath,
    pub is_extracted: bool,
    pub column: String,
    /// The members that its `STRUCT` has or once had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberName>,
    /// The `format` under which all stored rows of the column have been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
}

/// The name that a member of an object has in a `STRUCT`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberName {
    pub key: String,
    pub name: String,
    /// Its own members, or those of its items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberName>,
}

impl MemberName {
    /// The source's key for the member `name`, and the names inside that member. An unknown one is its own key.
    pub fn key_of<'a>(name: &'a str, names: &'a [Self]) -> (&'a str, &'a [Self]) {
        let known = names.iter().find(|member| member.name.eq_ignore_ascii_case(name));
        known.map_or((name, &[]), |member| (&member.key, &member.members))
    }
}

/// The rule that the table's rows have been written under, and since when its key has been the same.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyInUse {
    pub dedup: Dedup,
    pub since: RunId,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub table: TableName,
    /// `None` once a sync has run without keeping it, so that it has to catch up.
    pub rule: Option<Dedup>,
}

/// Where a sync keeps the rows that have yet to reach the stream's table, and how to read them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    /// Marks its rows in the journal.
    pub id: String,
    /// The names and types of those rows' columns.
    pub columns: Vec<(String, String)>,
    pub replace: Option<Replace>,
    pub generation: Option<i64>,
    pub dedup: Option<Dedup>,
    /// A replacement's new table. Set and cleared by the transactions that create and drop it.
    pub staging: Option<TableName>,
    /// Staged rows up to this raw id are copies of the table's own.
    pub copied_through: Option<String>,
    /// Rows that a merge has yet to take into account: tombstones, or all that format 1 staged for a merge.
    pub unmerged: Option<TableName>,
    /// The rule that made the tombstones. That of replayed leftovers may differ from `dedup`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tombstone_rule: Option<Dedup>,
    /// The versions that a replacement has collected for its history.
    pub versions: Option<TableName>,
}

#[derive(Debug, Clone)]
pub struct StateRow {
    /// The source's.
    pub name: String,
    pub scope: String,
    pub record: String,
}

impl StreamEntry {
    /// An entry that only reserves the table's name.
    pub fn blank(&self) -> Self {
        Self {
            stream: self.stream.clone(),
            default_schema: self.default_schema.clone(),
            table: self.table.clone(),
            fields: Vec::new(),
            is_incremental: false,
            key: None,
            history: None,
            pending: Vec::new(),
        }
    }
}

impl Pending {
    pub fn journal_columns(&self) -> Vec<TableColumn> {
        self.columns
            .iter()
            .map(|(name, type_name)| TableColumn::new(name, ColumnType::from_database(type_name)))
            .collect()
    }

    pub fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.unmerged.iter().chain(&self.staging).chain(&self.versions)
    }
}
