//! Checks a table of values or names, for the scenarios of Airbyte's own test suites.

use super::fixtures::*;
use crate::harness::*;

/// A declared type, a value as JSON text, its stored text, and its `change reason` if it has one.
pub type ValueCase<'a> = (Value, &'a str, Option<&'a str>, Option<&'a str>);

pub const WRONG_KIND: Option<&str> = Some("NULLED DESTINATION_SERIALIZATION_ERROR");

pub fn stored_as<'a>(declared: impl Into<Value>, sent: &'a str, stored: &'a str) -> ValueCase<'a> {
    (declared.into(), sent, Some(stored), None)
}

/// Sends the values as one record, then one of nulls and an empty one, and checks what is stored.
#[track_caller]
pub fn assert_values(cases: &[ValueCase]) {
    // A DuckLake keeps those as text.
    let applies = |(_, case): &(usize, &ValueCase)| case.0 != "timetz" || Target::from_env() != Target::DuckLake;
    let fields = || cases.iter().enumerate().filter(applies).map(|(index, case)| (format!("f{index}"), case));
    let stream = fields().fold(Stream::new("items"), |stream, (name, case)| stream.field(&name, case.0.clone()));
    let members: Vec<_> = fields().map(|(name, case)| format!(r#""{name}":{}"#, case.1)).collect();
    let nulls: Value = fields().map(|(name, _)| (name, Value::Null)).collect();
    let destination = Destination::new();

    let values = raw_record("items", &format!("{{{}}}", members.join(",")));
    destination.sync(&[stream], &[values, record("items", nulls.clone()), record("items", json!({}))]);

    let rows = destination.query("SELECT COLUMNS('^f')::VARCHAR FROM items ORDER BY _airbyte_raw_id");
    for (name, (declared, sent, stored, _)) in fields() {
        assert_eq!(rows[0][&name].as_str(), *stored, "{sent} as {declared}");
    }
    assert_eq!(rows[1..], [nulls.clone(), nulls]);
    let entries = fields().filter_map(|(name, case)| Some(format!("{name} {}", case.3?)));
    assert_eq!(changes(&destination, "items"), [entries.collect(), vec![], vec![]]);
}

/// Checks that each `(name, normalized)` works as a namespace, a stream, a field and a key.
#[track_caller]
pub fn assert_names(names: &[(&str, &str)]) {
    let stream = |&(name, _): &(&str, &str)| Stream::new(name).namespace(name).field(name, "string").dedup(&[name]);
    let streams: Vec<_> = names.iter().map(stream).collect();
    let messages = for_each(&streams, |name| [record(name, json!({name: "two\nlines"})).namespace(name)]);
    let destination = Destination::new();

    destination.sync(&streams, &messages);
    destination.sync(&streams, &messages);

    for &(_, normalized) in names {
        let rows = destination.rows(&format!("{normalized}.{normalized}"));
        assert_eq!(rows, [json!({normalized: "two\nlines"})]);
    }
}
