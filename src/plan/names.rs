//! The one rule that names tables, columns and schemas, and how colliding names are resolved.

use std::collections::{HashMap, HashSet};

use unicode_general_category::{GeneralCategory, get_general_category};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::config::Naming;
use crate::schema::fold;
use crate::schema::table::TableName;

pub fn normalize(name: &str) -> String {
    let mut follows_kept = false;
    let normalized = name.nfc().map(|character| {
        follows_kept = if is_combining_mark(character) { follows_kept } else { is_letter_or_number(character) };
        if follows_kept { character.to_ascii_lowercase() } else { '_' }
    });
    guard_start(normalized.collect())
}

impl Naming {
    /// The name of a new table, column or member.
    pub(super) fn apply(self, name: &str) -> String {
        match self {
            Self::Lowercase => normalize(name),
            Self::SnakeCase => normalize(&separate_words(name)),
        }
    }
}

/// Puts `_` before each capital that starts a word, as in `userId` and `HTTPStatus`, but not in `userIDs`.
fn separate_words(name: &str) -> String {
    let characters: Vec<char> = name.chars().collect();
    let starts_word = |index: usize| {
        let lower_case_after = || characters[index + 1..].iter().take_while(|next| next.is_lowercase());
        let ends_acronym = || lower_case_after().next().is_some() && !lower_case_after().eq(&['s']);
        let follows =
            |before: &char| before.is_lowercase() || before.is_numeric() || (before.is_uppercase() && ends_acronym());
        characters[index].is_uppercase() && characters[..index].last().is_some_and(follows)
    };
    (0..characters.len())
        .flat_map(|index| starts_word(index).then_some('_').into_iter().chain([characters[index]]))
        .collect()
}

/// The name that Airbyte's Python connector and PyAirbyte's cache give.
pub fn python_spelling(name: &str) -> String {
    guard_start(name.to_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "_"))
}

/// That exact name, else the only one that normalizes alike.
pub(super) fn find_name<'a>(names: &'a [String], wanted: &str) -> Option<&'a String> {
    names.iter().find(|name| *name == wanted).or_else(|| {
        let mut alike = names.iter().filter(|name| normalize(name) == normalize(wanted));
        alike.next().filter(|_| alike.next().is_none())
    })
}

fn is_letter_or_number(character: char) -> bool {
    // Unicode also calls a few symbols alphabetic, such as the circled letters.
    character.is_alphanumeric() && get_general_category(character) != GeneralCategory::OtherSymbol
}

fn guard_start(name: String) -> String {
    let is_digit = |first| get_general_category(first) == GeneralCategory::DecimalNumber;
    if name.chars().next().is_none_or(is_digit) { format!("_{name}") } else { name }
}

/// The name of a column or of a table.
pub(super) trait Name: Clone {
    /// Equal for names that DuckDB cannot tell apart.
    fn key(&self) -> String;
    fn with_suffix(&self, number: usize) -> Self;
}

impl Name for String {
    fn key(&self) -> String {
        fold(self)
    }

    fn with_suffix(&self, number: usize) -> Self {
        format!("{self}_{number}")
    }
}

impl Name for TableName {
    fn key(&self) -> String {
        TableName::key(self)
    }

    fn with_suffix(&self, number: usize) -> Self {
        Self::new(&self.schema, &self.name.with_suffix(number))
    }
}

/// The names that one field or stream could have.
pub(super) struct Candidate<N> {
    /// The name that it already has, from an earlier sync.
    pub held: Option<N>,
    pub own: N,
    /// Existing names that another spelling rule would have given it.
    pub inherited: Vec<N>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Held,
    Inherited,
    Own,
    Suffixed,
}

/// Gives each candidate a name of its own. Those in `taken`, by key, go to no new candidate.
pub(super) fn resolve_collisions<N: Name>(
    candidates: &[Candidate<N>],
    mut taken: HashSet<String>,
    exists: impl Fn(&N) -> bool,
) -> Vec<(N, Outcome)> {
    let mut contenders: HashMap<String, usize> = HashMap::new();
    for candidate in candidates {
        let keys: HashSet<String> = candidate.inherited.iter().chain([&candidate.own]).map(Name::key).collect();
        keys.into_iter().for_each(|key| *contenders.entry(key).or_default() += 1);
    }
    taken.extend(candidates.iter().filter_map(|candidate| candidate.held.as_ref().map(Name::key)));

    // Suffixes come second, so that `a` and `A` cannot take the name of a real `a_1`.
    let unsuffixed: Vec<Option<(N, Outcome)>> = (candidates.iter())
        .map(|candidate| {
            if let Some(held) = &candidate.held {
                return Some((held.clone(), Outcome::Held));
            }
            let is_undisputed = |name: &&N| !exists(&candidate.own) && contenders[&name.key()] == 1;
            let inherited = candidate.inherited.iter().filter(is_undisputed).map(|name| (name, Outcome::Inherited));
            let (name, outcome) =
                inherited.chain([(&candidate.own, Outcome::Own)]).find(|(name, _)| taken.insert(name.key()))?;
            Some((name.clone(), outcome))
        })
        .collect();

    let mut last_suffix: HashMap<String, usize> = HashMap::new();
    let mut next_free = |own: &N| loop {
        let suffix = last_suffix.entry(own.key()).or_default();
        *suffix += 1;
        let name = own.with_suffix(*suffix);
        if !exists(&name) && taken.insert(name.key()) {
            return (name, Outcome::Suffixed);
        }
    };
    (unsuffixed.into_iter().zip(candidates))
        .map(|(name, candidate)| name.unwrap_or_else(|| next_free(&candidate.own)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snake_case_parts_words_and_keeps_acronyms_whole() {
        for (given, expected) in [
            ("lastProcessingState", "last_processing_state"),
            ("HTTPStatus", "http_status"),
            ("userIDs", "user_ids"),
            ("address2Line", "address2_line"),
            ("Custom_Field__c", "custom_field__c"),
            ("User Name", "user_name"),
            ("ALL_CAPS", "all_caps"),
            ("größeInCm", "größe_in_cm"),
            ("", "_"),
        ] {
            assert_eq!(Naming::SnakeCase.apply(given), expected);
        }
    }

    #[test]
    fn names_follow_one_rule() {
        for (given, ours, pythons) in [
            ("firstName", "firstname", "firstname"),
            ("a - b", "a___b", "a___b"),
            ("2fa", "_2fa", "_2fa"),
            ("Größe", "größe", "gr__e"),
            ("ÉCOLE", "École", "_cole"),
            ("cafe\u{301}", "café", "cafe_"),
            ("हिन्दी", "हिन्दी", "______"),
            ("ok❤\u{fe0f}", "ok__", "ok__"),
            ("", "_", "_"),
        ] {
            assert_eq!((normalize(given), python_spelling(given)), (ours.into(), pythons.into()));
        }
    }

    #[test]
    fn every_candidate_gets_a_name_of_its_own() {
        let candidate = |held: Option<&str>, own: &str, inherited: &[&str]| Candidate {
            held: held.map(str::to_owned),
            own: own.to_owned(),
            inherited: inherited.iter().map(|name| name.to_string()).collect(),
        };
        for (candidates, expected) in [
            (vec![candidate(None, "a", &[]), candidate(None, "a", &[]), candidate(None, "a_1", &[])], "a a_2 a_1"),
            (vec![candidate(None, "a", &[]), candidate(Some("a"), "a", &[])], "a_1 a"),
            (vec![candidate(None, "taken", &[])], "taken_1"),
            (vec![candidate(None, "mü", &["m_"])], "m_"),
            (vec![candidate(None, "mü", &["m_"]), candidate(Some("mö"), "mö", &["m_"])], "mü mö"),
            (vec![candidate(None, "mü", &["m_"]), candidate(None, "m_", &[])], "mü m_"),
        ] {
            let names = resolve_collisions(&candidates, HashSet::from(["taken".to_owned()]), |name| name == "m_");
            assert_eq!(names.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
