//! What a stream does with its table. [`Dedup`] and [`Replace`] are part of the stored format.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::config::DeletionMode;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WriteMode {
    Append,
    Dedup(Dedup),
    Replace(Replace, Option<Dedup>),
}

/// The rule by which rows are deduplicated, in terms of columns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dedup {
    pub key: Vec<String>,
    pub cursor: Option<Cursor>,
    pub deletion_mode: DeletionMode,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub column: String,
    /// Whether the source's values are instants, even if the column has no zone.
    pub is_zoned: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replace {
    /// The table becomes what this run delivers. Such a replacement is never resumed.
    ByMode,
    /// The table keeps the rows of these generations, from whichever attempt.
    ByGeneration { minimum: i64, current: i64 },
}

impl WriteMode {
    pub fn new(replace: Option<Replace>, dedup: Option<Dedup>) -> Self {
        match replace {
            Some(replace) => Self::Replace(replace, dedup),
            None => dedup.map_or(Self::Append, Self::Dedup),
        }
    }

    pub fn dedup(&self) -> Option<&Dedup> {
        match self {
            Self::Append => None,
            Self::Dedup(dedup) => Some(dedup),
            Self::Replace(_, dedup) => dedup.as_ref(),
        }
    }

    /// An overwrite starts again after a failure, so none of its rows count as durable before the swap.
    pub fn is_overwrite(&self) -> bool {
        matches!(self, Self::Replace(Replace::ByMode, _))
    }
}

impl Dedup {
    /// The key's columns, then the cursor's.
    pub fn columns(&self) -> impl Iterator<Item = &String> {
        let cursor = self.cursor.iter().map(|cursor| &cursor.column);
        self.key.iter().chain(cursor.filter(|column| !self.key.contains(column)))
    }
}

impl Replace {
    pub fn kept_generations(self) -> Option<RangeInclusive<i64>> {
        match self {
            Self::ByMode => None,
            Self::ByGeneration { minimum, current } => Some(minimum..=current),
        }
    }
}

impl fmt::Display for WriteMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Append => "append",
            Self::Dedup(_) => "append and deduplicate",
            Self::Replace(_, None) => "replace, once the stream is finished",
            Self::Replace(_, Some(_)) => "replace and deduplicate, once the stream is finished",
        })
    }
}
