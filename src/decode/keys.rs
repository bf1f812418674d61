//! Matches the keys of a record to the fields of its stream.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::plan::names::{normalize, python_spelling};
use crate::protocol::json::Member;

/// Bounds the memory of a stream whose keys are themselves data.
const MOST_REMEMBERED_KEYS: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Match {
    Exact(usize),
    /// The only field that normalizes alike.
    Alike(usize),
    /// A key that has not been reported yet.
    FirstUndeclared,
    Undeclared,
}

pub(super) struct Keys {
    fields: Vec<String>,
    /// The fields, and the other keys met so far.
    known: HashMap<String, Match>,
    /// `None` where several fields share a spelling.
    by_normal_form: HashMap<String, Option<usize>>,
    /// PyAirbyte's cache sends keys in this spelling.
    by_python_spelling: HashMap<String, Option<usize>>,

    /// The fields that the last record had, each with its place among the record's members.
    pub matched: Vec<(usize, usize)>,
    /// Each field's place in `matched`.
    matched_at: Vec<Option<usize>>,
    pub undeclared: BTreeSet<String>,
}

impl Keys {
    pub fn new<'a>(fields: impl Iterator<Item = &'a str>) -> Self {
        let fields: Vec<String> = fields.map(str::to_owned).collect();
        let index_by = |spell: fn(&str) -> String| {
            let mut index = HashMap::default();
            for (place, field) in fields.iter().enumerate() {
                index.entry(spell(field)).and_modify(|only| *only = None).or_insert(Some(place));
            }
            index
        };
        Self {
            known: fields.iter().enumerate().map(|(place, field)| (field.clone(), Match::Exact(place))).collect(),
            by_normal_form: index_by(normalize),
            by_python_spelling: index_by(python_spelling),
            matched: Vec::new(),
            matched_at: vec![None; fields.len()],
            undeclared: BTreeSet::new(),
            fields,
        }
    }

    /// Finds the one value of each field. A repeated key's last value wins, and an exact name beats a like one.
    pub fn match_members(&mut self, members: &[Member]) {
        for (field, _) in self.matched.drain(..) {
            self.matched_at[field] = None;
        }
        let mut expected = 0;
        let mut alike = Vec::new();
        for (place, member) in members.iter().enumerate() {
            match self.find(&member.key.content(), expected) {
                Match::Exact(field) => {
                    expected = field + 1;
                    self.assign(field, place);
                }
                Match::Alike(field) => alike.push((field, place)),
                Match::FirstUndeclared => self.note_undeclared(member),
                Match::Undeclared => {}
            }
        }
        for (field, place) in alike.into_iter().rev() {
            match self.matched_at[field] {
                Some(index) => {
                    if members[self.matched[index].1].key.content() != members[place].key.content() {
                        self.note_undeclared(&members[place]);
                    }
                }
                None => self.assign(field, place),
            }
        }
    }

    /// The members of the last matched record that fill no field.
    pub fn others<'m>(&self, members: &'m [Member<'m>]) -> Vec<&'m Member<'m>> {
        if self.matched.len() == members.len() {
            return Vec::new();
        }
        let mut is_matched = vec![false; members.len()];
        self.matched.iter().for_each(|&(_, place)| is_matched[place] = true);
        let others = members.iter().zip(is_matched).filter(|(member, is_matched)| !is_matched && !is_metadata(member));
        others.map(|(member, _)| member).collect()
    }

    #[inline]
    fn assign(&mut self, field: usize, place: usize) {
        match self.matched_at[field] {
            Some(index) => self.matched[index].1 = place,
            None => {
                self.matched_at[field] = Some(self.matched.len());
                self.matched.push((field, place));
            }
        }
    }

    fn note_undeclared(&mut self, member: &Member) {
        let key = member.key.content();
        if !is_metadata(member) && !self.undeclared.contains(&*key) {
            self.undeclared.insert(key.into_owned());
        }
    }

    /// Keys mostly come in catalog order, so the `expected` field is tried before any hashing.
    #[inline]
    fn find(&mut self, key: &str, expected: usize) -> Match {
        if self.fields.get(expected).is_some_and(|field| field == key) {
            return Match::Exact(expected);
        }
        self.known.get(key).copied().unwrap_or_else(|| self.learn(key))
    }

    #[cold]
    fn learn(&mut self, key: &str) -> Match {
        let alike = self.by_normal_form.get(&normalize(key)).or_else(|| self.by_python_spelling.get(key));
        let found = alike.copied().flatten().map_or(Match::Undeclared, Match::Alike);
        if self.known.len() >= self.fields.len() + MOST_REMEMBERED_KEYS {
            return found;
        }
        self.known.insert(key.to_owned(), found);
        if found == Match::Undeclared { Match::FirstUndeclared } else { found }
    }
}

/// PyAirbyte's cache sends its own metadata columns along.
fn is_metadata(member: &Member) -> bool {
    member.key.content().starts_with("_airbyte_")
}
