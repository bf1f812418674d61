//! What one sync writes down for the next. These types are a stored format.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use uuid::{Builder, Uuid};

use super::dedup::Dedup;
use super::stream_config::Replace;
use crate::protocol::catalog::{FieldPath, StreamId};
use crate::schema::table::TableName;

/// Rises with any change that an older connector would misread.
pub const FORMAT_VERSION: u64 = 1;

pub const INTERNAL_SCHEMA: &str = "airbyte_internal";
pub const STAGING_PREFIX: &str = "_airbyte_staging_";

pub fn format_table() -> TableName {
    TableName::new(INTERNAL_SCHEMA, "_airbyte_format")
}

pub fn streams_table() -> TableName {
    TableName::new(INTERNAL_SCHEMA, "_airbyte_streams")
}

/// Whether the table is the connector's, not the user's.
pub fn is_internal(table: &TableName) -> bool {
    table.name.starts_with(STAGING_PREFIX) || table.is(&format_table()) || table.is(&streams_table())
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamEntry {
    pub stream: StreamId,
    /// Tells apart streams without a namespace that different destinations send to one database.
    pub default_schema: String,
    pub table: TableName,
    /// Every field that ever had a column, oldest first. Where two share one, the later has taken it over.
    pub fields: Vec<FieldColumn>,
    /// How to read the staging table, should it still exist.
    pub staged: Option<StagedPlan>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldColumn {
    pub path: FieldPath,
    pub is_extracted: bool,
    pub column: String,
}

/// The staged rows' types are those of the staging table itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedPlan {
    pub table: TableName,
    pub replace: Option<Replace>,
    pub generation: Option<i64>,
    pub dedup: Option<Dedup>,
}

/// A version 7 UUID whose low bits are zero, so that adding a line number gives a record's raw id.
///
/// Raw ids thus rise with arrival, which settles ties in a merge, and they compress to almost nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunId(pub Uuid);

impl RunId {
    const LINE_BITS: u32 = 40;
    const TIMESTAMP_SHIFT: u32 = 80;

    /// A new id that is higher than `previous`, even if the clock was set back.
    pub fn after(previous: Option<Self>) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let earliest = previous.map_or(0, |run| (run.0.as_u128() >> Self::TIMESTAMP_SHIFT) + 1);
        let random = std::array::from_fn(|_| fastrand::u8(..));
        let id = Builder::from_unix_timestamp_millis(now.max(earliest) as u64, &random).into_uuid();
        Self(Uuid::from_u128(id.as_u128() >> Self::LINE_BITS << Self::LINE_BITS))
    }

    #[inline]
    pub fn raw_id(self, line: u64) -> u128 {
        self.0.as_u128() + u128::from(line)
    }

    pub fn started_at_millis(self) -> i64 {
        (self.0.as_u128() >> Self::TIMESTAMP_SHIFT) as i64
    }

    /// A short text that sets this run's staging tables apart from any other's.
    pub fn tag(self) -> String {
        format!("{:08x}", (self.0.as_u128() >> Self::LINE_BITS) as u32 ^ self.started_at_millis() as u32)
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_rise_even_when_the_clock_is_set_back() {
        let from_the_future = RunId(Uuid::parse_str("0fffffff-0000-7fff-bfff-ff0000000000").unwrap());
        let next = RunId::after(Some(from_the_future));
        assert!(next.raw_id(1) > from_the_future.raw_id(1 << 39));
        assert_eq!(Uuid::from_u128(next.raw_id(1 << 39)).get_version_num(), 7);
    }
}
