//! A record as the model stores it, and how its key and cursor are read.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use chrono::DateTime;

use super::history::{Configured, UNAVAILABLE};
use crate::harness::{Value, json};
use crate::syncs::fixtures::DELETED_AT;

#[derive(Clone)]
pub struct Row {
    /// By column, without the NULLs.
    pub cells: BTreeMap<String, Value>,
    /// By column, the original of each value with a change entry. One that the source nulled has none.
    pub changes: BTreeMap<String, Option<Value>>,
    pub generation: Option<i64>,
    pub sync: i64,
    pub emitted_at: i64,
    pub is_deletion: bool,
    /// A soft deletion that came without a cursor, whichever it shows now.
    pub lacked_cursor: bool,
}

#[derive(PartialEq)]
pub enum Cursor {
    Unreadable,
    Null,
    Number(i64),
    Instant(i64),
    Text,
}

impl Row {
    pub fn new(stream: &Configured, sync: i64, data: &Value, emitted_at: i64, nulled: Option<&str>) -> Self {
        let mut row = Self {
            cells: BTreeMap::new(),
            changes: nulled.map(|field| (field.to_owned(), None)).into_iter().collect(),
            generation: stream.generation,
            sync,
            emitted_at,
            is_deletion: data[DELETED_AT].as_str().is_some_and(|mark| !mark.is_empty()),
            lacked_cursor: false,
        };
        for &(field, declared) in stream.fields.iter().filter(|(field, _)| !data[field].is_null()) {
            let sent = &data[field];
            let (stored, fits) = match (declared, sent.as_str()) {
                ("integer", _) => (sent.as_i64().map(Value::from), sent.is_i64()),
                ("timestamp", Some(text)) => (Some(json!(text[..19].replace('T', " "))), text.len() == 19),
                _ => (Some(sent.clone()), true),
            };
            row.cells.extend(stored.map(|value| (field.to_lowercase(), value)));
            if !fits {
                row.changes.insert(field.to_lowercase(), Some(sent.clone()));
            }
        }
        row
    }

    pub fn serial(&self) -> Option<u64> {
        self.cells["serial"].as_u64()
    }

    /// The key's parts as they were sent, or `None` if the row can match no other.
    pub fn key(&self, columns: &[&str]) -> Option<Vec<Value>> {
        let part = |column: &&str| match self.changes.get(*column) {
            Some(original) => original.clone(),
            None => Some(self.cells.get(*column).cloned().unwrap_or_default()),
        };
        columns.iter().map(part).collect::<Option<Vec<_>>>().filter(|parts| !parts.iter().all(Value::is_null))
    }

    /// Whether this row is provably later than one that arrived after it.
    pub fn outlasts(&self, newcomer: &Self, cursor: Option<&str>) -> bool {
        let order = match cursor.map(|column| (self.cursor(column), newcomer.cursor(column))) {
            None | Some((Cursor::Null, Cursor::Null)) => Ordering::Equal,
            Some((Cursor::Number(_) | Cursor::Instant(_) | Cursor::Text, Cursor::Null)) => Ordering::Greater,
            Some((Cursor::Number(own), Cursor::Number(other)) | (Cursor::Instant(own), Cursor::Instant(other))) => {
                own.cmp(&other)
            }
            Some(_) => Ordering::Less,
        };
        order.is_gt() || (order.is_eq() && self.sync == newcomer.sync && self.emitted_at > newcomer.emitted_at)
    }

    /// The cursor in milliseconds, if its column is a timestamp.
    pub fn timestamp(&self, cursor: Option<&str>) -> Option<i64> {
        let text = self.cells.get(cursor.filter(|&cursor| cursor == "stamp")?)?.as_str()?;
        Some(DateTime::parse_from_rfc3339(&format!("{text}Z")).unwrap().timestamp_millis())
    }

    fn cursor(&self, column: &str) -> Cursor {
        let Some(cell) = self.cells.get(column).filter(|_| !self.lacked_cursor) else {
            let is_really_null = !self.is_deletion && !self.lacked_cursor && !self.changes.contains_key(column);
            return if is_really_null { Cursor::Null } else { Cursor::Unreadable };
        };
        let text = cell.as_str().map_or(cell.to_string(), str::to_owned);
        let instant =
            DateTime::parse_from_rfc3339(&text).or_else(|_| DateTime::parse_from_rfc3339(&format!("{text}Z")));
        let instant = instant.map_or(Cursor::Text, |instant| Cursor::Instant(instant.timestamp()));
        text.parse().map_or(instant, Cursor::Number)
    }

    /// Takes over the values that this record left out from the version that it replaces.
    pub fn inherit(&mut self, previous: &Self, stream: &Configured) {
        for column in stream.fields.iter().map(|(field, _)| field.to_lowercase()) {
            let is_left_out = match self.cells.get(&column) {
                Some(value) => value == UNAVAILABLE,
                None => self.is_deletion && !self.changes.contains_key(&column),
            };
            if is_left_out {
                self.cells.remove(&column);
                self.cells.extend(previous.cells.get(&column).map(|value| (column.clone(), value.clone())));
                self.changes.extend(previous.changes.get(&column).map(|change| (column.clone(), change.clone())));
            }
        }
    }
}
