//! A key, a cursor or a mode that changes between syncs.

use super::fixtures::*;
use crate::harness::*;

#[test]
fn switching_to_dedup_resolves_the_duplicates_of_the_keys_that_a_sync_touches() {
    let destination = Destination::new();
    let rows = |rows: &[(i64, i64, &str)]| -> Vec<_> {
        rows.iter().map(|&(id, version, label)| item("items", id, version, label)).collect()
    };
    let outranked = [(1, 1, "lost"), (1, 2, "lost")];
    let outranking = [(2, 8, "lost"), (2, 9, "lost"), (2, 9, "b"), (2, 1, "lost")];
    let untouched = [(3, 1, "c"), (3, 1, "d")];
    destination.sync(&[items("items")], &rows(&[&outranked[..], &outranking, &untouched].concat()));

    destination.sync(&[deduped("items")], &rows(&[(1, 3, "a"), (2, 5, "stale")]));

    assert_eq!(labels(&destination, "items"), "a b c d");
}

#[test]
fn a_misfit_that_an_append_stored_does_not_become_a_null_key() {
    let destination = Destination::new();
    let appended = [item("items", "x", 1, "misfit"), item("items", Value::Null, 1, "old")];
    destination.sync(&[items("items")], &appended);

    destination.sync(&[deduped("items")], &[item("items", Value::Null, 2, "new")]);

    assert_eq!(labels(&destination, "items"), "misfit new old");
}

#[test]
fn a_misfit_stays_unmatched_after_its_field_is_renamed() {
    let destination = Destination::new();
    let stream = |key| [Stream::new("items").fields(&[(key, "integer"), ("label", "string")]).dedup(&[key])];
    destination.sync(&stream("ID"), &[record("items", json!({"ID": "x", "label": "misfit"}))]);

    destination.sync(&stream("id"), &[record("items", json!({"label": "keyless"}))]);

    assert_eq!(labels(&destination, "items"), "keyless misfit");
}

#[test]
fn switching_to_append_stops_deduplicating() {
    let destination = Destination::new();
    destination.sync(&[deduped("items")], &[item("items", 1, 1, "a")]);

    destination.sync(&[deduped("items").mode("append")], &[item("items", 1, 2, "b")]);

    assert_eq!(labels(&destination, "items"), "a b");
}

#[test]
fn a_narrower_key_merges_the_rows_it_now_joins() {
    let destination = Destination::new();
    let stored = [(1, 1, "lost"), (1, 2, "lost"), (2, 1, "b"), (2, 2, "c")];
    let wide = items("items").dedup(&["id", "version"]);
    destination.sync(&[wide], &stored.map(|(id, version, label)| item("items", id, version, label)));

    destination.sync(&[items("items").dedup(&["id"])], &[item("items", 1, 0, "a")]);

    assert_eq!(labels(&destination, "items"), "a b c");
}

#[test]
fn stored_rows_are_ranked_by_the_new_cursor() {
    let destination = Destination::new();
    let stream = deduped("items").field("edits", "integer");
    let row = |id, version, edits, label| item("items", id, version, label).set("/record/data/edits", edits);
    destination.sync(std::slice::from_ref(&stream), &[row(1, 9, 1, "old"), row(2, 1, 9, "b")]);

    destination.sync(&[stream.cursor("edits")], &[row(1, 5, 5, "a"), row(2, 5, 5, "stale")]);

    assert_eq!(labels(&destination, "items"), "a b");
}

/// Appends rows with these values at `head.id`, then deduplicates the next ones by that path.
fn labels_after_nesting_the_key(stored: &[(Value, &str)], next: &[(Value, &str)]) -> String {
    let destination = Destination::new();
    let head = json!({"type": "object", "properties": {"id": {"type": "integer"}}});
    let stream = items("items").field("head", head).set("/primary_key", json!([["head", "id"]]));
    let row = |(id, label): &(Value, &str)| record("items", json!({"head": {"id": id}, "label": label}));
    for (mode, rows) in [("append", stored), ("append_dedup", next)] {
        destination.sync(&[stream.clone().mode(mode)], &rows.iter().map(row).collect::<Vec<_>>());
    }
    labels(&destination, "items")
}

#[test]
fn a_nested_key_matches_stored_rows_by_their_own_values() {
    let stored = [(json!(1), "old"), (json!(2), "b")];
    let next = [(json!(1), "a"), (Value::Null, "keyless")];

    assert_eq!(labels_after_nesting_the_key(&stored, &next), "a b keyless");
}

#[test]
fn a_nested_misfit_that_an_append_stored_does_not_become_a_null_key() {
    let stored = [(json!("x"), "a"), (json!("y"), "b")];

    assert_eq!(labels_after_nesting_the_key(&stored, &[(Value::Null, "keyless")]), "a b keyless");
}

#[test]
fn a_schemaless_stream_that_gains_a_schema_goes_on_matching() {
    let destination = Destination::new();
    let stored = [item("items", 1, 1, "old"), item("items", 2, 1, "untouched")];
    destination.sync(&[Stream::new("items").dedup(&["id"])], &stored);

    let next = [item("items", 1, 1, "updated"), item("items", Value::Null, 1, "keyless")];
    destination.sync(&[items("items").dedup(&["id"])], &next);

    assert_eq!(
        destination.column("items", "coalesce(label, _airbyte_data->>'label')"),
        ["untouched", "updated", "keyless"]
    );
}

#[test]
fn a_json_key_matches_appended_rows_in_any_member_order() {
    let destination = Destination::new();
    let stream = deduped("items").field("id", "object");

    destination.sync(&[stream.clone().mode("append")], &[item("items", json!({"shop": 1, "order": 2}), 1, "old")]);
    destination.sync(&[stream], &[item("items", json!({"shop": 1, "order": 2}), 1, "new")]);

    assert_eq!(labels(&destination, "items"), "new");
}

#[test]
fn a_widened_key_or_cursor_goes_on_matching_and_ordering() {
    let destination = Destination::new();
    let stream = |key, cursor| [deduped("items").fields(&[("id", key), ("version", cursor)])];
    let stored = [item("items", 1, "2024-01-02", "old"), item("items", 2, "2024-01-02", "b")];
    destination.sync(&stream("integer", "date"), &stored);

    let rows = [item("items", 1.0, "2024-01-02T00:00:01Z", "a"), item("items", 2, "2024-01-01T23:59:59Z", "stale")];
    destination.sync(&stream("number", "timestamptz"), &rows);

    assert_eq!(labels(&destination, "items"), "a b");
}

#[test]
fn a_change_that_would_unmatch_keys_asks_for_a_refresh_which_then_works() {
    let cases = [
        ("id", "number", "string", json!(1)),
        ("id", "timestamptz", "string", json!("2024-01-02T03:04:05Z")),
        ("id", "string", "object", json!(9)),
    ];
    for (field, before, after, value) in cases {
        let destination = Destination::new();
        let row = |label| item("items", 1, 1, label).set(&format!("/record/data/{field}"), value.clone());
        destination.sync(&[deduped("items").field(field, before)], &[row("old")]);
        let columns = destination.columns("items");
        let changed = deduped("items").field(field, after).field("added", "string");

        let run = destination.write(&[items("other"), changed.clone()], &[row("new")]);

        run.assert_failure("config_error", &["items", field, "efresh"]);
        assert_eq!(destination.columns("items"), columns);
        assert_eq!(labels(&destination, "items"), "old");

        destination.sync(&[refresh(changed.clone(), 2)], &[row("new"), complete("items")]);
        destination.sync(&[changed.generations(2, 0, 3)], &[row("newer")]);
        assert_eq!(labels(&destination, "items"), "newer", "{field}: {before} to {after}");
    }
}

#[test]
fn a_key_or_cursor_that_becomes_text_goes_on_matching_and_ordering() {
    for (declared, [earlier, stored, later]) in [
        ("integer", [json!("9"), json!(10), json!("100")]),
        (
            "timestamptz",
            ["2024-01-02T09:00:00+07:00", "2024-01-02T03:00:00Z", "2024-01-01T23:00:00-05:00"].map(Value::from),
        ),
    ] {
        let destination = Destination::new();
        let old_rows = [item("items", 1, stored.clone(), "a"), item("items", 2, stored, "old")];
        destination.sync(&[deduped("items").field("version", declared)], &old_rows);

        let as_text = deduped("items").fields(&[("id", "string"), ("version", "string")]);
        destination.sync(&[as_text], &[item("items", "1", earlier, "stale"), item("items", "2", later, "b")]);

        assert_eq!(labels(&destination, "items"), "a b", "{declared}");
    }
}

#[test]
fn a_key_that_an_older_version_nulled_matches_once_it_fits() {
    let destination = Destination::new();
    let (stream, sent) = (items("items").field("id", "timestamptz"), "Sun, 01 Mar 2026 11:00:00 +0200");
    destination.sync(std::slice::from_ref(&stream), &[item("items", "unread", 1, "old")]);
    destination.execute(&format!("UPDATE items SET _airbyte_meta = replace(_airbyte_meta, 'unread', '{sent}')"));

    destination.sync(&[stream.dedup(&["id"])], &[item("items", sent, 1, "new")]);

    assert_eq!(labels(&destination, "items"), "new");
}

#[test]
fn a_backfill_refuses_what_input_would() {
    let destination = Destination::new();
    let stream = items("items").field("head", json!({"properties": {"on": json_schema("date")}})).key(&["id"]);
    let row = |id, on, label| item("items", id, 1, label).set("/record/data/head/on", on);
    destination.sync(
        std::slice::from_ref(&stream),
        &[row(1, "2099-01-02 junk", "old"), row(2, "2099-01-02", "b"), row(3, "epoch", "c")],
    );

    let by_nested_cursor = stream.mode("append_dedup").set("/cursor_field", json!(["head", "on"]));
    destination.sync(&[by_nested_cursor], &[row(1, "2024-01-01", "a"), row(2, "2024-01-01", "stale")]);

    assert_eq!(labels(&destination, "items"), "a b c");
    assert_eq!(changes(&destination, "items").concat(), ["head.on NULLED DESTINATION_SERIALIZATION_ERROR"]);
}

#[test]
fn a_nested_key_that_its_schema_contradicts_is_refused() {
    let destination = Destination::new();
    let stream = |path| {
        let head = json!({"properties": {"Owner": {"properties": {"id": {}}}, "open": {"type": "object"}}});
        [items("items").field("head", head).mode("append_dedup").set("/primary_key", json!([path]))]
    };
    for path in [["head", "missing", "id"], ["head", "Owner", "number"]] {
        destination.write(&stream(path), &[]).assert_failure("config_error", &[&path.join("."), "does not declare"]);
    }
    let row =
        |label| item("items", 1, 1, label).set("/record/data/head", json!({"Owner": {"id": 1}, "open": {"id": 1}}));
    for path in [["head", "owner", "id"], ["head", "open", "id"]] {
        destination.sync(&stream(path), &[row("old"), row(path[1])]);
        assert_eq!(labels(&destination, "items"), path[1]);
    }
}

#[test]
fn a_cancelled_refresh_does_not_spoil_the_key_silently() {
    let destination = Destination::new();
    let stream = |key, generation, minimum| [deduped("items").field("id", key).generations(generation, minimum, 9)];
    destination.sync(&stream("number", 1, 0), &[item("items", 1, 1, "old")]);
    let staged = [item("items", "1", 1, "staged"), state("items", 1)];
    destination.write(&stream("string", 2, 2), &staged).failure();

    let run = destination.write(&stream("string", 2, 0), &[]);

    run.assert_failure("config_error", &["id", "efresh"]);
    destination.sync(&stream("string", 2, 2), &[complete("items")]);
    assert_eq!(labels(&destination, "items"), "staged");
}

#[test]
fn a_nested_key_may_lie_under_any_name() {
    let destination = Destination::new();
    let streams = [Stream::new("items")
        .fields(&[("id", "object"), ("label", "string")])
        .mode("append_dedup")
        .set("/primary_key", json!([["id", "video"]]))];

    for label in ["old", "new"] {
        destination.sync(&streams, &[record("items", json!({"id": {"video": "v1"}, "label": label}))]);
    }

    assert_eq!(labels(&destination, "items"), "new");
}

#[test]
fn a_stream_that_loses_its_schema_goes_on_matching() {
    let destination = Destination::new();
    destination.sync(&[deduped("items")], &[item("items", 1, 1, "old"), item("items", 2, 1, "kept")]);

    let rows = [record("items", json!({"id": 1})), record("items", json!({}))];
    destination.sync(&[Stream::new("items").dedup(&["id"])], &rows);

    assert_eq!(destination.count("items"), 3);
    assert_eq!(destination.values("SELECT label FROM items WHERE label IS NOT NULL"), [json!("kept")]);
}

#[test]
fn a_misfit_key_from_a_schemaless_time_does_not_become_a_null_key() {
    let destination = Destination::new();
    destination.sync(&[Stream::new("items")], &["x1", "x2"].map(|id| record("items", json!({"id": id}))));

    destination.sync(&[deduped("items")], &[record("items", json!({"label": "new"}))]);

    assert_eq!(destination.count("items"), 3);
}
