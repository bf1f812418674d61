//! A batch's `_airbyte_meta` while its columns are converted.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use foldhash::HashMap;

use crate::decode::changes::{Entry, Meta};

/// Edits wait until the end, so that each column reads the entries as they were stored.
pub(super) struct Metas<'a> {
    texts: Option<&'a StringArray>,
    /// By row, for the rows that were needed.
    parsed: HashMap<usize, Edited>,
}

struct Edited {
    meta: Meta,
    /// Places among the entries.
    removed: Vec<usize>,
    added: Vec<Entry>,
}

impl<'a> Metas<'a> {
    pub fn new(texts: Option<&'a StringArray>) -> Self {
        Self { texts, parsed: HashMap::default() }
    }

    /// The row's entries, or none if no entry has an original.
    pub fn entries_with_originals(&mut self, row: usize) -> &[Entry] {
        if text_at(self.texts, row).is_some_and(|text| text.contains(r#""original""#)) {
            &self.get(row).meta.entries
        } else {
            &[]
        }
    }

    pub fn remove(&mut self, row: usize, places: Vec<usize>) {
        if !places.is_empty() {
            self.get(row).removed.extend(places);
        }
    }

    pub fn add(&mut self, row: usize, entry: Entry) {
        self.get(row).added.push(entry);
    }

    fn get(&mut self, row: usize) -> &mut Edited {
        self.parsed.entry(row).or_insert_with(|| {
            let meta = Meta::parse(text_at(self.texts, row).unwrap_or_default());
            Edited { meta, removed: Vec::new(), added: Vec::new() }
        })
    }

    /// The column of `rows` rows, with the edited ones in the place of those in `unedited`.
    pub fn finish(mut self, unedited: Option<ArrayRef>, rows: usize) -> Option<ArrayRef> {
        self.parsed.retain(|_, row| !row.removed.is_empty() || !row.added.is_empty());
        if self.parsed.is_empty() {
            return unedited;
        }
        let unedited = unedited.as_ref().and_then(|texts| texts.as_string_opt::<i32>());
        let texts = (0..rows).map(|row| {
            let Some(Edited { mut meta, removed, mut added }) = self.parsed.remove(&row) else {
                return text_at(unedited, row).map(str::to_owned);
            };
            let kept = meta.entries.into_iter().enumerate().filter(|(place, _)| !removed.contains(place));
            meta.entries = kept.map(|(_, entry)| entry).collect();
            added.retain(|new| {
                !meta.entries.iter().any(|old| (&old.field, &old.original) == (&new.field, &new.original))
            });
            meta.entries.extend(added);
            Some(meta.to_string())
        });
        Some(Arc::new(texts.collect::<StringArray>()))
    }
}

fn text_at(texts: Option<&StringArray>, row: usize) -> Option<&str> {
    texts.filter(|texts| texts.is_valid(row)).map(|texts| texts.value(row))
}
