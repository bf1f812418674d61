//! A Clear as the platform sends it to a custom image: an overwrite with no records and blank states, or none.

use super::fixtures::*;
use crate::harness::*;

const NAMES: [&str; 3] = ["appended", "merged", "replaced"];

/// Gives each table one row, written in the mode that it is named after.
fn fill(destination: &Destination) {
    let streams = [items("appended"), deduped("merged"), items("replaced").overwrite()];
    destination.sync(&streams, &for_each(&streams, |name| [item(name, 0, 1, "old"), state(name, 1)]));
}

fn cleared() -> [Stream; 3] {
    NAMES.map(|name| items(name).overwrite())
}

fn state_with(name: &str, stream_state: Value) -> Message {
    state(name, 1).set("/state/stream/stream_state", stream_state)
}

fn legacy_state(data: Value) -> Message {
    Message::Json(json!({"type": "STATE", "state": {"type": "LEGACY", "data": data}}))
}

#[test]
fn blank_states_of_every_form_empty_the_tables() {
    let absent = |name| state(name, 1).set("/state/stream", json!({"stream_descriptor": {"name": name}}));
    // A stream prefix is not applied to the entries of a global state.
    let entries = [("a", Value::Null), ("b", Value::Null), ("kept", json!({"lsn": 4})), ("c", Value::Null)];
    let forms = [
        ("no stream_state", NAMES.map(absent).into()),
        ("null", NAMES.map(|name| state_with(name, Value::Null)).into()),
        ("an empty object", NAMES.map(|name| state_with(name, json!({}))).into()),
        ("null entries under other names", vec![global_state_of(1, &entries)]),
        ("wholly null", vec![global_state(1).set("/state/global/shared_state", Value::Null)]),
        ("null legacy data", vec![legacy_state(Value::Null)]),
        ("empty legacy data", vec![legacy_state(json!({}))]),
    ];
    let destination = Destination::on_platform();
    for (form, states) in forms {
        fill(&destination);

        let run = destination.sync(&cleared(), &states);

        assert_eq!(run.states().len(), states.len(), "{form}");
        assert_eq!(NAMES.map(|table| destination.count(table)), [0; 3], "{form}");
    }
}

#[test]
fn a_sync_that_only_resembles_a_clear_empties_nothing() {
    let blank = NAMES.map(|name| state_with(name, json!({})));
    let closing = NAMES.map(|name| state_with(name, json!({"__ab_no_cursor_state_message": true})));
    let resumable = cleared().map(|stream| stream.set("/stream/is_resumable", true));
    let too_few = global_state_of(1, &[("a", Value::Null), ("b", Value::Null), ("c", json!({"lsn": 4}))]);
    let cases = [
        ("closing states", cleared().into(), closing.into()),
        ("a source's own empty state", resumable.into(), blank.to_vec()),
        ("too few null entries", cleared().into(), vec![too_few]),
        ("a stream that appends", [&cleared()[..], &[items("other")]].concat(), blank.to_vec()),
        ("a record", cleared().to_vec(), [&blank[..], &[item("appended", 1, 1, "old")]].concat()),
    ];
    let destination = Destination::on_platform();
    fill(&destination);
    for (case, streams, messages) in cases {
        let run = destination.write(&streams, &messages);

        run.assert_failure("transient_error", &["merged", "replaced"]);
        assert_eq!(NAMES.map(|table| destination.count(table)), [1; 3], "{case}");
    }
}

#[test]
fn empty_input_empties_a_table_unless_an_overwrite_wrote_it_last() {
    let destination = Destination::on_platform();
    fill(&destination);

    let run = destination.sync(&cleared(), &[]);

    assert_labels(&destination, NAMES.into_iter().zip(["", "", "old"]));
    assert_eq!(run.warnings_about("\"replaced\"").len(), 1, "{}", run.stdout);
}

#[test]
fn a_stream_that_a_clear_sends_no_state_for_is_treated_as_under_empty_input() {
    let destination = Destination::on_platform();
    fill(&destination);

    let run = destination.sync(&cleared(), &[state_with("appended", json!({}))]);

    assert_eq!(run.checkpoints(), [1]);
    assert_labels(&destination, NAMES.into_iter().zip(["", "", "old"]));
}

#[test]
fn an_overwrite_that_failed_does_not_count_as_the_last_writer() {
    let destination = Destination::on_platform();
    fill(&destination);
    destination.write(&cleared(), &[item("merged", 1, 1, "new")]).failure();

    destination.sync(&cleared(), &[]);

    assert_labels(&destination, NAMES.into_iter().zip(["", "", "old"]));
}

#[test]
fn empty_input_keeps_every_table_if_one_stream_is_no_overwrite() {
    let destination = Destination::on_platform();
    fill(&destination);

    destination.sync(&[&cleared()[..], &[items("other")]].concat(), &[]);

    assert_labels(&destination, NAMES.map(|table| (table, "old")));
}

#[test]
fn empty_input_keeps_a_table_whose_last_writer_is_unknown() {
    let destination = Destination::on_platform();
    create_python_table(&destination, "items", "id BIGINT, version BIGINT, label VARCHAR", "0, 1, 'old'");

    let run = destination.sync(&[items("items").overwrite()], &[]);

    assert_eq!(labels(&destination, "items"), "old");
    assert_eq!(run.warnings_about(UNCONFIRMED).len(), 1, "{}", run.stdout);
}

#[test]
fn a_clear_also_removes_rows_that_a_killed_sync_acknowledged() {
    let destination = Destination::on_platform();
    let streams = [items("appended"), deduped("merged")];
    destination.kill_after_states(&streams, &for_each(&streams, |name| [item(name, 1, 1, "a"), state(name, 1)]), 2);

    destination.sync(&cleared()[..2], &[]);
    destination.sync(&streams, &[]);

    assert_labels(&destination, [("appended", ""), ("merged", "")]);
}

#[test]
fn a_clear_of_an_incremental_stream_is_no_partial_read() {
    let destination = Destination::on_platform();
    fill(&destination);

    destination.sync(&[items("merged").cursor("version").mode("overwrite")], &[]);

    assert_eq!(destination.count("merged"), 0);
}
