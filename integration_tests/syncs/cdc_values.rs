//! Values that a change-data-capture record leaves out, and that its row keeps from the version before.

use super::fixtures::*;
use crate::harness::*;

const UNAVAILABLE: &str = "__debezium_unavailable_value";
const UNAVAILABLE_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";

fn soft() -> Destination {
    Destination::new().with_config("cdc_deletion_mode", "soft")
}

fn with_body(message: Message, body: impl Into<Value>) -> Message {
    message.set("/record/data/body", body)
}

#[test]
fn an_unchanged_large_value_keeps_its_previous_value() {
    let cases = [
        ("text", "string", json!("long"), json!(UNAVAILABLE)),
        ("bytes", "string", json!("bG9uZw=="), json!(UNAVAILABLE_BASE64)),
        ("object", "object", json!({"long": true}), json!(UNAVAILABLE)),
        ("list", "array", json!(["a", "b"]), json!([UNAVAILABLE])),
        ("was_null", "string", Value::Null, json!(UNAVAILABLE)),
    ];
    let streams = cases.clone().map(|(name, declared, ..)| captured(name).field("body", declared));
    let messages = cases.clone().map(|(name, _, body, placeholder)| {
        [(1, body), (2, placeholder.clone()), (3, placeholder)]
            .map(|(version, body)| with_body(item(name, 1, version, "row"), body))
    });

    for destination in synced_every_way(Destination::new, &streams, &messages.concat()) {
        for (name, _, body, _) in &cases {
            let row = json!({"id": 1, "version": 3, "label": "row", DELETED_AT: null, "body": body});
            assert_eq!(destination.rows(name), [row], "{name}");
            assert_eq!(changes(&destination, name), [[""; 0]], "{name}");
        }
    }
}

#[test]
fn the_placeholder_takes_nothing_from_a_loser_and_is_stored_if_there_is_no_previous_value() {
    let streams = ["stale", "first", "recreated", "mentioned"].map(captured);
    let mention = format!("{UNAVAILABLE}!");
    let messages = [
        item("stale", 1, 2, "kept"),
        item("stale", 1, 1, "stale"),
        item("stale", 1, 3, UNAVAILABLE),
        item("first", 2, 1, "other"),
        item("first", 1, 1, UNAVAILABLE),
        item("recreated", 1, 1, "gone"),
        deletion("recreated", 1, 2),
        item("recreated", 1, 3, UNAVAILABLE),
        item("mentioned", 1, 1, "old"),
        item("mentioned", 1, 2, &mention),
    ];

    let first = format!("{UNAVAILABLE} other");
    let expected = [("stale", "kept"), ("first", &first), ("recreated", UNAVAILABLE), ("mentioned", &mention)];
    assert_deduplicated(Destination::new, &streams, &messages, &expected);
}

#[test]
fn an_append_stores_the_placeholder() {
    let destination = Destination::new();

    destination.sync(&[captured("t").mode("append")], &[item("t", 1, 1, "a"), item("t", 1, 2, UNAVAILABLE)]);

    assert_eq!(destination.column("t", "label"), ["a", UNAVAILABLE]);
}

#[test]
fn an_inherited_value_brings_its_change_entry_along() {
    let streams = [captured("toast").field("size", "integer"), captured("deleted").field("size", "integer")];
    let first = |name: &str| raw_record(name, r#"{"id":1,"version":1,"label":"a\ud800","size":"big"}"#);
    let messages = [
        first("toast"),
        item("toast", 1, 2, UNAVAILABLE).set("/record/data/size", 3),
        first("deleted"),
        deletion("deleted", 1, 2),
    ];

    for destination in synced_every_way(soft, &streams, &messages) {
        assert_eq!(labels(&destination, "toast"), "a\u{fffd}");
        assert_eq!(changes(&destination, "toast"), [["label TRUNCATED DESTINATION_SERIALIZATION_ERROR"]]);
        assert_eq!(changes(&destination, "deleted"), [["size NULLED DESTINATION_SERIALIZATION_ERROR"]]);
        assert_eq!(destination.column("deleted", "_airbyte_meta->>'$.changes[0].original'"), ["\"big\""]);
    }
}

#[test]
fn a_soft_deletion_keeps_the_last_value_of_each_field_that_it_leaves_null() {
    let streams = ["deleted", "recreated"].map(|name| captured(name).field("body", "object"));
    let mut messages = for_each(&streams, |name| {
        [
            with_body(item(name, 1, 1, "first"), json!({"n": 1})),
            with_body(item(name, 1, 2, "second"), json!({"n": 2})),
            deletion(name, 1, 3),
        ]
    });
    messages.push(item("recreated", 1, 4, "back"));

    for destination in synced_every_way(soft, &streams, &messages) {
        assert_eq!(
            destination.rows("deleted"),
            [
                json!({"id": 1, "version": 3, "label": "deleted", DELETED_AT: "2024-05-06 07:08:09+00", "body": {"n": 2}})
            ]
        );
        assert_eq!(
            destination.rows("recreated"),
            [json!({"id": 1, "version": 4, "label": "back", DELETED_AT: null, "body": null})]
        );
    }
}

#[test]
fn a_soft_deletion_without_a_cursor_keeps_the_old_one_and_still_loses_to_all_that_follow() {
    let streams = ["deleted", "followed"].map(captured);
    let mut messages = for_each(&streams, |name| [item(name, 1, 9, "old"), deletion(name, 1, Value::Null)]);
    messages.push(item("followed", 1, 1, "new"));

    for destination in synced_every_way(soft, &streams, &messages) {
        assert_labels(&destination, [("deleted", "deleted"), ("followed", "new")]);
        assert_eq!(destination.column("deleted", "version"), [9]);
    }
}

#[test]
fn soft_mode_keeps_an_older_update_from_bringing_a_row_back() {
    let messages = [item("t", 1, 1, "old"), deletion("t", 1, 3), item("t", 1, 2, "late")];

    assert_deduplicated(soft, &[captured("t")], &messages, &[("t", "deleted")]);
}
