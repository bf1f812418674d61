//! Cursors that are plain strings, rounded or unreadable. A record loses only to one that is provably later.

use super::fixtures::*;
use crate::harness::*;

/// A name, the cursor's declared type, the cursors of one key in order of arrival, and the winner's position.
type Case = (&'static str, &'static str, Value, usize);

#[track_caller]
fn assert_winners(cases: &[Case]) {
    let mut streams = Vec::new();
    let mut messages = Vec::new();
    for (name, declared, cursors, _) in cases {
        streams.push(deduped(name).field("version", *declared));
        let cursors = cursors.as_array().unwrap().iter().enumerate();
        messages.extend(cursors.map(|(position, cursor)| item(name, 1, cursor.clone(), &position.to_string())));
    }
    let winners: Vec<_> = cases.iter().map(|(.., winner)| winner.to_string()).collect();
    let expected: Vec<_> = cases.iter().zip(&winners).map(|(case, winner)| (case.0, winner.as_str())).collect();
    assert_deduplicated(Destination::new, &streams, &messages, &expected);
}

#[test]
fn plain_strings_compare_when_both_are_numbers_or_both_are_instants() {
    assert_winners(&[
        ("integers_rising", "string", json!(["999", "1000"]), 1),
        ("integers_falling", "string", json!(["1000", "999"]), 0),
        ("fractions", "string", json!(["1.5", "1.25"]), 0),
        ("negative", "string", json!(["-1", "-2"]), 0),
        ("past_a_double", "string", json!(["18446744073709551617", "18446744073709551616"]), 0),
        ("offsets_rising", "string", json!(["2024-05-01T09:00:00+05:00", "2024-05-01T05:00:00Z"]), 1),
        ("offsets_falling", "string", json!(["2024-05-01T05:00:00Z", "2024-05-01T09:00:00+05:00"]), 0),
        ("part_of_a_second", "string", json!(["2024-05-01T05:00:00.5Z", "2024-05-01T05:00:00Z"]), 0),
    ]);
}

#[test]
fn of_plain_strings_that_cannot_be_compared_the_later_arrival_wins() {
    assert_winners(&[
        ("words", "string", json!(["zulu", "alpha"]), 1),
        ("local_dates", "string", json!(["11/30/2023", "02/01/2024"]), 1),
        ("instant_then_number", "string", json!(["2024-05-01T05:00:00Z", "7"]), 1),
        ("number_then_instant", "string", json!(["99999999999999999", "2024-05-01T05:00:00Z"]), 1),
        ("word_between", "string", json!(["9", "word", "1"]), 2),
    ]);
}

#[test]
fn an_unreadable_cursor_beats_all_before_it_and_loses_to_all_after() {
    assert_winners(&[
        ("last", "integer", json!([9, "soon"]), 1),
        ("first", "integer", json!(["soon", -9]), 1),
        ("between", "integer", json!([9, "soon", 1]), 2),
        ("order_resumes", "integer", json!([9, "soon", 2, 1]), 2),
        ("twice", "integer", json!(["soon", "later"]), 1),
        ("then_null", "integer", json!([9, "soon", null]), 2),
        ("out_of_range", "integer", json!([9, 1e30]), 1),
        ("zero_date", "timestamptz", json!(["2024-05-01T05:00:00Z", "0000-00-00 00:00:00"]), 1),
        ("really_null", "integer", json!([-9, null]), 0),
    ]);
}

#[test]
fn a_rounded_cursor_compares_by_its_stored_value() {
    assert_winners(&[
        ("earlier", "timestamp", json!(["2024-05-01T05:00:01.0000001", "2024-05-01T05:00:00.0000001"]), 0),
        ("rounded_alike", "timestamp", json!(["2024-05-01T05:00:00.0000002", "2024-05-01T05:00:00.0000001"]), 1),
    ]);
}

#[test]
fn a_cursor_that_the_source_nulled_is_unreadable() {
    let streams = [deduped("last"), deduped("between")];
    let mut messages =
        for_each(&streams, |name| [item(name, 1, 9, "a"), item(name, 1, Value::Null, "b").nulled_by_source("version")]);
    messages.push(item("between", 1, 1, "c"));

    assert_deduplicated(Destination::new, &streams, &messages, &[("last", "b"), ("between", "c")]);
}

#[test]
fn emitted_at_does_not_rescue_a_record_whose_cursor_is_unreadable() {
    let messages = [item("items", 1, "soon", "a").emitted_at(EMITTED_AT + 5), item("items", 1, "soon", "b")];

    assert_deduplicated(Destination::new, &[deduped("items")], &messages, &[("items", "b")]);
}

#[test]
fn a_nested_cursor_that_was_refused_is_not_read_again_from_its_object() {
    let head = json!({"type": "object", "properties": {"day": json_schema("date")}});
    let stream = deduped("items").field("head", head).set("/cursor_field", json!(["head", "day"]));
    let row = |day, label| record("items", json!({"id": 1, "head": {"day": day}, "label": label}));

    let messages = [row("2090-05-01 or so", "old"), row("2024-05-01", "new")];
    assert_deduplicated(Destination::new, &[stream], &messages, &[("items", "new")]);
}
