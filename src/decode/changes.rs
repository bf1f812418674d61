//! Values that were not stored as they arrived, and their entries in `_airbyte_meta`.

use std::fmt;

use super::path;
use crate::protocol::json::{Kind, Value, write_quoted};

/// What a column's type made of a value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Coerced<T> {
    Exact(T),
    /// It had more digits than the column keeps.
    Rounded(T),
    /// It is stored, but a part of it was dropped or had to be guessed.
    Altered(T),
    OutOfRange,
    Invalid,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Rounded,
    Altered,
    OutOfRange,
    Invalid,
}

impl<T> Coerced<T> {
    /// The value that would be stored.
    #[inline]
    pub fn value(self) -> Option<T> {
        match self {
            Self::Exact(value) | Self::Rounded(value) | Self::Altered(value) => Some(value),
            Self::OutOfRange | Self::Invalid => None,
        }
    }

    #[inline]
    pub(super) fn change(&self) -> Option<Change> {
        match self {
            Self::Exact(_) => None,
            Self::Rounded(_) => Some(Change::Rounded),
            Self::Altered(_) => Some(Change::Altered),
            Self::OutOfRange => Some(Change::OutOfRange),
            Self::Invalid => Some(Change::Invalid),
        }
    }

    /// Converts further. The graver of the two changes counts.
    #[inline(always)]
    pub fn and_then<U>(self, convert: impl FnOnce(T) -> Coerced<U>) -> Coerced<U> {
        let (value, is_rounded, is_altered) = match self {
            Self::Exact(value) => (value, false, false),
            Self::Rounded(value) => (value, true, false),
            Self::Altered(value) => (value, false, true),
            Self::OutOfRange => return Coerced::OutOfRange,
            Self::Invalid => return Coerced::Invalid,
        };
        match convert(value) {
            Coerced::Exact(value) if is_rounded => Coerced::Rounded(value),
            converted => converted.altered_if(is_altered),
        }
    }

    #[inline(always)]
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Coerced<U> {
        self.and_then(|value| Coerced::Exact(convert(value)))
    }

    #[inline(always)]
    pub(super) fn altered_if(self, is_altered: bool) -> Self {
        match self {
            Self::Exact(value) | Self::Rounded(value) if is_altered => Self::Altered(value),
            other => other,
        }
    }

    #[inline]
    pub(super) fn exact_if(is_exact: bool, value: T) -> Self {
        if is_exact { Self::Exact(value) } else { Self::Rounded(value) }
    }
}

/// A row's `_airbyte_meta`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Meta {
    pub sync_id: Option<i64>,
    pub entries: Vec<Entry>,
    /// The members other than `sync_id` and `changes`.
    pub extra: serde_json::Map<String, serde_json::Value>,
}

/// One element of `changes`. A member that it lacks is empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub field: String,
    pub change: String,
    pub reason: String,
    /// The value as it arrived, as JSON text. Only this connector's entries have one.
    pub original: Option<String>,
    /// The text that it was read from, which is written back unless the entry has been edited.
    source: Option<String>,
}

impl Meta {
    /// The meta of a record in which nothing was changed.
    pub fn new(sync_id: i64) -> Self {
        Self { sync_id: Some(sync_id), ..Self::default() }
    }

    /// Text that is no JSON object has no entries.
    pub fn parse(text: &str) -> Self {
        let mut meta = Self::default();
        for member in Value::parse(text).map_or_else(|_| Vec::new(), Value::members) {
            let (key, value) = (member.key.content(), member.value);
            match (&*key, value.kind, value.text.parse()) {
                ("sync_id", _, Ok(sync_id)) => meta.sync_id = Some(sync_id),
                ("changes", Kind::Array | Kind::Null, _) => meta.entries = Entry::parse_all(value),
                _ => {
                    let value = serde_json::from_str(value.text).unwrap_or_else(|_| value.text.into());
                    meta.extra.insert(key.into_owned(), value);
                }
            }
        }
        meta
    }
}

impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.sync_id.map_or_else(|| "{".to_owned(), |sync_id| format!(r#"{{"sync_id":{sync_id},"#));
        text.push_str(r#""changes":["#);
        for (index, entry) in self.entries.iter().enumerate() {
            text.push_str(if index > 0 { "," } else { "" });
            entry.write(&mut text);
        }
        text.push(']');
        for (key, value) in self.extra.iter().filter(|(key, _)| *key != "changes") {
            text.push(',');
            write_quoted(key, &mut text);
            text.extend([":", &value.to_string()]);
        }
        write!(f, "{text}}}")
    }
}

impl Entry {
    pub(super) fn new(field: &str, change: Change, original: &str) -> Self {
        let (change, reason) = match change {
            Change::Rounded => ("TRUNCATED", "DESTINATION_FIELD_SIZE_LIMITATION"),
            Change::Altered => ("TRUNCATED", "DESTINATION_SERIALIZATION_ERROR"),
            Change::OutOfRange => ("NULLED", "DESTINATION_FIELD_SIZE_LIMITATION"),
            Change::Invalid => ("NULLED", "DESTINATION_SERIALIZATION_ERROR"),
        };
        let original = Some(original.to_owned());
        Self { field: field.to_owned(), change: change.to_owned(), reason: reason.to_owned(), original, source: None }
    }

    /// Whether it is about a member or an item of the field `label`.
    pub fn is_inside(&self, label: &str) -> bool {
        path::parse(&self.field, label).is_some_and(|path| !path.is_empty())
    }

    pub(super) fn parse_all(changes: Value) -> Vec<Self> {
        changes.items().into_iter().map(Self::parse).collect()
    }

    fn parse(entry: Value) -> Self {
        let text = |key| entry.get(key).as_string().map(String::from);
        Self {
            field: text("field").unwrap_or_default(),
            change: text("change").unwrap_or_default(),
            reason: text("reason").unwrap_or_default(),
            original: text("original"),
            source: Some(entry.compact(&mut String::new()).to_owned()),
        }
    }

    fn write(&self, out: &mut String) {
        let is_unedited = |source: &&String| Value::parse(source).is_ok_and(|source| Self::parse(source) == *self);
        if let Some(source) = self.source.as_ref().filter(is_unedited) {
            return out.push_str(source);
        }
        let members = [(r#"{"field":"#, &self.field), (r#","change":"#, &self.change), (r#","reason":"#, &self.reason)];
        for (key, value) in members.into_iter().chain(self.original.iter().map(|text| (r#","original":"#, text))) {
            out.push_str(key);
            write_quoted(value, out);
        }
        out.push('}');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editing_a_meta_keeps_what_others_wrote() {
        let theirs = r#"{"reason":"SOURCE_RETRIEVAL_ERROR","note":1.50,"change":"NULLED","field":"id"}"#;
        let mut meta = Meta::parse(&format!(r#"{{"by":[1],"changes":[{theirs},7],"sync_id":3}}"#));
        assert_eq!((&*meta.entries[0].field, &*meta.entries[0].change), ("id", "NULLED"));

        meta.entries.push(Entry::new("n", Change::Invalid, r#""x""#));
        let ours = r#"{"field":"n","change":"NULLED","reason":"DESTINATION_SERIALIZATION_ERROR","original":"\"x\""}"#;
        assert_eq!(meta.to_string(), format!(r#"{{"sync_id":3,"changes":[{theirs},7,{ours}],"by":[1]}}"#));

        meta.entries[0].field = "key".to_owned();
        assert_eq!(Meta::parse(&meta.to_string()).entries[0].field, "key");
    }
}
