//! Which of the rows that share a key is kept.

use super::fixtures::*;
use crate::harness::*;

/// A row's cursor, and how many milliseconds after the others it was emitted.
type Rank = (Option<i64>, i64);

/// Two rows of one key; the winner within one sync, and when the first is already stored.
const DUELS: [(&str, Rank, Rank, &str, &str); 10] = [
    ("higher_cursor", (Some(9), 0), (Some(10), 0), "second", "second"),
    ("lower_cursor", (Some(10), 0), (Some(9), 0), "first", "first"),
    ("cursor_beats_time", (Some(2), 0), (Some(1), 5), "first", "first"),
    ("later_time", (Some(1), 0), (Some(1), 1), "second", "second"),
    ("earlier_time", (Some(1), 1), (Some(1), 0), "first", "second"),
    ("full_tie", (Some(1), 0), (Some(1), 0), "second", "second"),
    ("null_after_value", (Some(-5), 0), (None, 5), "first", "first"),
    ("value_after_null", (None, 5), (Some(-5), 0), "second", "second"),
    ("both_null", (None, 0), (None, 0), "second", "second"),
    ("both_null_earlier_time", (None, 1), (None, 0), "first", "second"),
];

fn ranked(stream: &str, (version, delay): Rank, label: &str) -> Message {
    item(stream, 1, version, label).emitted_at(EMITTED_AT + delay)
}

fn duel_streams() -> [Stream; 10] {
    DUELS.map(|(name, ..)| deduped(name))
}

fn first_rows() -> Vec<Message> {
    DUELS.map(|(name, rank, ..)| ranked(name, rank, "first")).into()
}

fn second_rows() -> Vec<Message> {
    DUELS.map(|(name, _, rank, ..)| ranked(name, rank, "second")).into()
}

fn winners_within_a_sync() -> [(&'static str, &'static str); 10] {
    DUELS.map(|(name, _, _, winner, _)| (name, winner))
}

#[test]
fn within_a_sync_cursor_decides_then_time_then_arrival() {
    for mode in ["append_dedup", "overwrite_dedup"] {
        for destination in whole_and_in_parts(Destination::new) {
            let streams = duel_streams().map(|stream| stream.mode(mode));

            destination.sync(&streams, &[first_rows(), second_rows()].concat());

            assert_labels(&destination, winners_within_a_sync());
        }
    }
}

#[test]
fn an_echoed_state_between_two_rows_does_not_change_the_winner() {
    let destination = Destination::new();
    let first_half = [first_rows(), vec![global_state(1)]].concat();

    let mut running = destination.start_and_await_states(&duel_streams(), &first_half, 1);
    running.send(&second_rows());
    running.finish().assert_success();

    assert_labels(&destination, winners_within_a_sync());
}

#[test]
fn a_stored_row_survives_only_with_a_strictly_higher_cursor() {
    let destination = Destination::new();

    destination.sync(&duel_streams(), &first_rows());
    destination.sync(&duel_streams(), &second_rows());

    assert_labels(&destination, DUELS.map(|(name, .., winner)| (name, winner)));
}

#[test]
fn the_winner_replaces_the_stored_row_whole() {
    let destination = Destination::new();
    destination.sync(&[deduped("items").generations(1, 0, 1)], &[item("items", 1, 1, "old")]);
    let old_id = destination.column("items", "_airbyte_raw_id");

    let sparse = record("items", json!({"id": 1, "version": 2})).emitted_at(EMITTED_AT + 1000);
    destination.sync(&[deduped("items").generations(2, 0, 2)], &[sparse]);

    assert_ne!(destination.column("items", "_airbyte_raw_id"), old_id);
    assert_eq!(
        destination.query("SELECT * EXCLUDE (_airbyte_raw_id) FROM items"),
        [json!({
            "id": 1, "version": 2, "label": null,
            "_airbyte_extracted_at": "2023-11-14 22:13:21+00",
            "_airbyte_meta": {"sync_id": 2, "changes": []},
            "_airbyte_generation_id": 2,
        })]
    );
}

#[test]
fn cursors_are_compared_as_values_of_their_type() {
    let cases = [
        ("integer", json!("10"), json!(9)),
        ("number", json!(9_007_199_254_740_993_i64), json!(9_007_199_254_740_992_i64)),
        ("string", json!("10"), json!("9")),
        ("date", json!("2024-10-1"), json!("2024-9-30")),
        ("timestamptz", json!("2024-01-01T08:00:00-05:00"), json!("2024-01-01T12:00:00Z")),
        ("timestamp", json!("2024-01-01 00:00:00.000002"), json!("2024-01-01T00:00:00.000001")),
    ];
    let streams = cases.clone().map(|(kind, ..)| deduped(kind).field("version", kind));
    let high = cases.clone().map(|(kind, high, _)| item(kind, 1, high, "high"));
    let low = cases.clone().map(|(kind, _, low)| item(kind, 1, low, "low"));
    let destination = Destination::new();

    for messages in [&[high, low.clone()].concat()[..], &low] {
        destination.sync(&streams, messages);
        assert_labels(&destination, streams.iter().map(|stream| (name_of(stream), "high")));
    }
}

#[test]
fn the_cursor_is_the_configured_one_else_the_default_one_else_none() {
    let default_cursor = "/stream/default_cursor_field";
    let keyed = |name| items(name).dedup(&["id"]);
    let streams = [
        deduped("configured").set(default_cursor, json!(["label"])),
        keyed("default").set(default_cursor, json!(["version"])),
        keyed("emptied").set("/cursor_field", json!([])).set(default_cursor, json!(["version"])),
        keyed("none"),
        keyed("undeclared").cursor("modified"),
    ];
    let destination = Destination::new();

    let messages = for_each(&streams, |name| [item(name, 1, 2, "high"), item(name, 1, 1, "last")]);
    let run = destination.sync(&streams, &messages);

    let winners = ["high", "high", "high", "last", "last"];
    assert_labels(&destination, streams.iter().map(name_of).zip(winners));
    assert_eq!(run.warnings_about("modified").len(), 1, "{}", run.stdout);
}

#[cfg(feature = "test-hooks")]
#[test]
fn the_result_does_not_depend_on_where_batches_and_states_fall() {
    use std::collections::BTreeMap;

    let mut random = fastrand::Rng::with_seed(2);
    let mut nullable = |values| Some(random.i64(0..=values)).filter(|&value| value > 0);
    let mut winners = BTreeMap::new();
    let mut records = Vec::new();
    for arrival in 0..60 {
        let (id, version, delay) = (nullable(11).unwrap_or(0), nullable(2), nullable(1).unwrap_or(0));
        let deleted_at = version.filter(|_| nullable(3).is_none()).map(|_| "yesterday");
        let data = json!({"id": id, "version": version, "label": format!("{arrival:02}"), DELETED_AT: deleted_at});
        records.push(record("items", data).emitted_at(EMITTED_AT + delay));
        let rank = (version, delay, arrival, deleted_at);
        let best = winners.entry(id).or_insert(rank);
        *best = rank.max(*best);
    }
    let mut expected: Vec<_> = winners
        .into_values()
        .filter(|(.., deleted_at)| deleted_at.is_none())
        .map(|(_, _, arrival, _)| format!("{arrival:02}"))
        .collect();
    expected.sort();

    for (batch_rows, records_per_state) in [(1000, 60), (1000, 1), (1, 60), (7, 3), (13, 20)] {
        let failpoints = format!("batch_rows=return({batch_rows})");
        let destination = Destination::new().with_env("FAILPOINTS", &failpoints);
        let mut messages = Vec::new();
        for (checkpoint, chunk) in (1..).zip(records.chunks(records_per_state)) {
            messages.extend_from_slice(chunk);
            messages.push(state("items", checkpoint));
        }

        destination.sync(&[deduped("items").field(DELETED_AT, "string")], &messages);

        let case = format!("{failpoints}, a state every {records_per_state}");
        assert_eq!(labels(&destination, "items"), expected.join(" "), "{case}");
    }
}

#[test]
fn the_log_counts_the_keys_whose_stored_row_was_later() {
    let destination = Destination::new();
    destination.sync(&[deduped("items")], &[item("items", 1, 2, "new")]);

    let run = destination.sync(&[deduped("items")], &[item("items", 1, 1, "old")]);

    assert!(run.logs("INFO").iter().any(|line| line.contains("kept the stored row for 1 of its keys")));
}

#[test]
fn an_empty_table_keeps_what_the_user_added_to_it() {
    for destination in whole_and_in_parts(Destination::local) {
        destination.sync(&[deduped("t")], &[]);
        destination.execute("ALTER TABLE t ADD COLUMN owner VARCHAR DEFAULT 'me'; COMMENT ON TABLE t IS 'mine'");

        destination.sync(&[deduped("t")], &[item("t", 1, 1, "a"), item("t", 1, 2, "b")]);

        assert_eq!(destination.column("t", "owner"), ["me"]);
        assert_eq!(destination.values("SELECT comment FROM duckdb_tables() WHERE table_name = 't'"), ["mine"]);
    }
}
