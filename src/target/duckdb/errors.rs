//! Decides what an engine error means, by shared rules and a target's own. DuckDB's API gives only its text.

use crate::error::Error;
use crate::error::FailureKind::{self, Config, System};

/// What an error's text may contain, how the platform should treat it, and what to tell the user.
/// The first rule that matches applies. `*` joins texts that must all occur, and `{}` stands for the database.
pub type Rule = (&'static [&'static str], FailureKind, &'static str);

/// Tried first. These may quote a record's value, which can look like anything.
const DATA_RULES: &[Rule] = &[
    (
        &["Constraint Error", "constraint violat"],
        Config,
        "A constraint, unique index or generated column on a table in {} refuses the source's rows. Drop it.",
    ),
    (
        &["Conversion Error", "Out of Range Error", "Malformed JSON", "Could not parse string", "Unknown TimeZone"],
        System,
        "A value could not be converted in {}. Check the columns and indexes that were added to the stream's table, or refresh the stream.",
    ),
];

const COMMON_RULES: &[Rule] = &[
    (
        &["Dependency Error", "main key table"],
        Config,
        "Something that was added to {}, such as a foreign key, keeps a stream's table from changing. Drop it.",
    ),
    (
        &["Out of Memory", "failed to allocate", "could not allocate", "failed to pin"],
        Config,
        "DuckDB ran out of memory while writing to {}. Give the connector more memory, raise memory_limit or lower threads.",
    ),
];

const CAUSE: &str = " (DuckDB said: ";

const OTHERWISE: Rule = (
    &[],
    System,
    "DuckDB failed on {}. Acknowledged records are safe. Run the sync again, and report this if it repeats.",
);

pub fn classify(text: &str, place: &str, own_rules: &'static [Rule]) -> Error {
    // What follows is an excerpt of the statement, whose names could match any rule.
    let text = text.split("\nLINE ").next().unwrap_or(text);
    let unquoted = without_names(text);
    let occurs = |sign: &&str| sign.split('*').all(|part| unquoted.contains(part));
    let matching = |rules: &'static [Rule]| rules.iter().find(|(signs, ..)| signs.iter().any(occurs));
    let ((_, kind, advice), cause) = match matching(DATA_RULES) {
        Some(rule) => (rule, before_any_value(first_line(text))),
        None => (matching(own_rules).or_else(|| matching(COMMON_RULES)).unwrap_or(&OTHERWISE), first_line(text)),
    };
    Error::new(*kind, format!("{}{CAUSE}{cause})", advice.replace("{}", place)))
}

/// For a write to a table with a user's index or constraint. Their functions may fail with a value anywhere in the text.
pub fn without_cause(error: Error) -> Error {
    match error.message.split_once(CAUSE).filter(|_| error.kind == System) {
        Some((advice, _)) => Error::system(format!("{advice} The cause may be an index or constraint on the table.")),
        None => error,
    }
}

/// A table or a file may be named anything. An extension that fails to start has its own error quoted too.
fn without_names(text: &str) -> String {
    let text = text.split_once("threw an exception: \"").map_or(text, |(_, inner)| inner);
    text.split('"').step_by(2).collect()
}

pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default().trim().trim_end_matches('.')
}

/// DuckDB quotes text values, and prints numbers bare.
fn before_any_value(text: &str) -> &str {
    let is_value = |word: &str| word.starts_with(['"', '\'', '-']) || word.starts_with(char::is_numeric);
    let length: usize = text.split_inclusive(' ').take_while(|word| !is_value(word)).map(str::len).sum();
    text[..length].trim_end()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_value_is_neither_shown_nor_believed() {
        let error = classify(
            r#"Constraint Error: Duplicate key "note: No space left" violates unique constraint"#,
            ":memory:",
            &[],
        );
        assert_eq!(error.kind, Config);
        assert!(error.message.ends_with("(DuckDB said: Constraint Error: Duplicate key)"), "{error}");
    }
}
