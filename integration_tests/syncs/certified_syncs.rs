//! The sync scenarios that Airbyte's Bulk CDK puts its certified destinations through.

use super::fixtures::*;
use crate::harness::*;

fn at(generation: i64, minimum: i64, sync_id: i64) -> [Stream; 1] {
    [items("items").generations(generation, minimum, sync_id)]
}

fn row(label: &str) -> Message {
    item("items", 1, 1, label)
}

/// Each row as `label generation sync_id`.
fn history(destination: &Destination) -> Vec<Value> {
    destination.column("items", "concat_ws(' ', label, _airbyte_generation_id, _airbyte_meta->>'sync_id')")
}

#[test]
fn basic_write() {
    let destination = Destination::new();
    let changes = json!([{"field": "label", "change": "TRUNCATED", "reason": "SOURCE_FIELD_SIZE_LIMITATION"}]);
    let messages = [row("a").set("/record/meta/changes", changes.clone()), state("items", 1), complete("items")];

    let run = destination.sync(&at(0, 0, 31), &messages);

    assert_eq!(run.only("state")["destinationStats"]["recordCount"], 1.0);
    assert_eq!(destination.column("items", "_airbyte_meta"), [json!({"sync_id": 31, "changes": changes})]);
}

#[test]
fn mid_sync_checkpoint() {
    let destination = Destination::new();

    destination.kill_after_states(&at(0, 0, 31), &[row("a"), state("items", 1)], 1);
    destination.sync(&at(0, 0, 32), &[complete("items")]);

    assert_eq!(history(&destination), ["a 0 31"]);
}

#[test]
fn namespaces() {
    let destination = Destination::new().with_config("schema", "fallback");
    let streams = [items("items").namespace("north"), items("items").namespace("south"), items("items")];

    destination.sync(&streams, &[row("a").namespace("north"), row("b").namespace("south"), row("c")]);

    assert_labels(&destination, [("north.items", "a"), ("south.items", "b"), ("fallback.items", "c")]);
}

#[test]
fn append() {
    let destination = Destination::new();

    destination.sync(&at(0, 0, 31), &[row("a")]);
    destination.sync(&at(0, 0, 32), &[row("b")]);

    assert_eq!(history(&destination), ["a 0 31", "b 0 32"]);
}

#[test]
fn truncate_with_and_without_data() {
    let destination = Destination::new();
    destination.sync(&at(5, 0, 31), &[row("a")]);

    destination.sync(&at(6, 6, 32), &[row("b"), complete("items")]);
    assert_eq!(history(&destination), ["b 6 32"]);

    destination.sync(&at(7, 7, 33), &[complete("items")]);
    assert_eq!(destination.count("items"), 0);
}

#[test]
fn interrupted_and_cancelled_truncates() {
    let cases = [
        (&["old"][..], at(6, 6, 33), &["a 6 32", "b 6 33"][..]),
        (&[], at(6, 6, 33), &["a 6 32", "b 6 33"]),
        (&["old"], at(7, 0, 33), &["old 5 31", "a 6 32", "b 7 33"]),
    ];
    for (old_labels, last_sync, expected) in cases {
        let destination = Destination::new();
        for label in old_labels {
            destination.sync(&at(5, 0, 31), &[row(label)]);
        }

        let interrupted = destination.write(&at(6, 6, 32), &[row("a"), state("items", 1)]);
        interrupted.failure();
        assert_eq!(interrupted.checkpoints(), [1]);
        assert_labels(&destination, old_labels.iter().map(|&label| ("items", label)));

        destination.sync(&last_sync, &[row("b"), complete("items")]);
        assert_eq!(history(&destination), expected);
    }
}

fn before_evolution(destination: &Destination) {
    let stream = Stream::new("items").fields(&[("dropped", "string"), ("code", "integer")]);
    destination.sync(&[stream.generations(1, 0, 31)], &[record("items", json!({"dropped": "x", "code": 17}))]);
}

fn after_evolution(destination: &Destination, minimum: i64, code: &str) {
    let stream = Stream::new("items").fields(&[("code", "string"), ("added", "string")]);
    let messages = [record("items", json!({"code": code, "added": "y"})), complete("items")];
    destination.sync(&[stream.generations(2, minimum, 32)], &messages);
}

/// The certified destinations drop the removed column. This one keeps its data.
#[test]
fn append_evolution() {
    let destination = Destination::new();

    before_evolution(&destination);
    after_evolution(&destination, 0, "B2");

    assert_eq!(
        destination.rows("items"),
        [json!({"dropped": "x", "code": "17", "added": null}), json!({"dropped": null, "code": "B2", "added": "y"}),]
    );
}

#[test]
fn overwrite_evolution() {
    let destination = Destination::new();

    before_evolution(&destination);
    after_evolution(&destination, 2, "B2");
    after_evolution(&destination, 0, "C3");

    assert_eq!(destination.rows("items"), [json!({"code": "B2", "added": "y"}), json!({"code": "C3", "added": "y"})]);
}

#[test]
fn json_evolution() {
    let destination = Destination::new();

    for (left, right, text) in [("any", "string", "one"), ("string", "any", "two")] {
        let stream = Stream::new("items").fields(&[("left", left), ("right", right)]);
        destination.sync(&[stream], &[record("items", json!({"left": text, "right": text}))]);
    }

    assert_eq!(
        destination.rows("items"),
        [json!({"left": "one", "right": "one"}), json!({"left": "two", "right": "two"})]
    );
}

#[test]
fn dedup_with_integer_and_string_keys() {
    let stream = |kind| {
        Stream::new(kind)
            .fields(&[("shop", kind), ("id", "integer"), ("at", "timestamptz")])
            .fields(&[("label", "string"), ("_ab_cdc_deleted_at", "timestamptz")])
            .dedup(&["shop", "id"])
            .cursor("at")
    };
    let streams = [stream("integer"), stream("string")];
    // A change without a label is a deletion.
    let send = |changes: &[(i64, u8, Option<&str>)]| {
        for_each(&streams, |name| {
            let change = |&(id, day, label): &(i64, u8, Option<&str>)| {
                let at = format!("2024-01-0{day}T00:00:00Z");
                let deleted_at = label.is_none().then_some(&at);
                record(name, json!({"shop": "4", "id": id, "at": at, "label": label, "_ab_cdc_deleted_at": deleted_at}))
            };
            changes.iter().map(change).collect::<Vec<_>>()
        })
    };
    // In the certified destinations a soft deletion also nulls the label.
    for (mode, expected) in [("hard", "c"), ("soft", "c d e NULL")] {
        let destination = Destination::new().with_config("cdc_deletion_mode", mode);

        destination.sync(&streams, &send(&[(1, 2, Some("a")), (1, 1, Some("stale")), (2, 1, Some("b"))]));
        assert_labels(&destination, [("integer", "a b"), ("string", "a b")]);

        let updated = [(1, 3, Some("c"))];
        let deleted = [(2, 3, Some("d")), (2, 4, None), (3, 3, Some("e")), (3, 4, None), (4, 4, None)];
        destination.sync(&streams, &send(&[&updated[..], &deleted].concat()));
        assert_labels(&destination, [("integer", expected), ("string", expected)]);
    }
}

#[test]
fn dedup_without_a_cursor() {
    let destination = Destination::new();
    let streams = [items("items").dedup(&["id"])];

    destination.sync(&streams, &[row("a")]);
    destination.sync(&streams, &[row("b").emitted_at(EMITTED_AT + 1)]);

    assert_eq!(labels(&destination, "items"), "b");
}

#[test]
fn cursor_and_key_changed() {
    let destination = Destination::new();
    let before = [deduped("cursor"), items("key").dedup(&["id", "version"])];
    destination.sync(&before, &for_each(&before, |name| [item(name, 1, 9, "old")]));

    let after = [deduped("cursor").cursor("added"), items("key").dedup(&["id", "added"])];
    let after = after.map(|stream| stream.field("added", "integer"));
    destination.sync(&after, &for_each(&after, |name| [item(name, 1, 1, "new").set("/record/data/added", 1)]));

    assert_labels(&destination, [("cursor", "new"), ("key", "new old")]);
}

#[test]
fn many_streams() {
    let destination = Destination::new();
    let streams: Vec<_> = (0..21).map(|index| refresh(items(&format!("s{index}")), 2)).collect();

    destination.sync(&streams, &for_each(&streams, |name| [item(name, 1, 1, name), complete(name)]));

    assert_labels(&destination, streams.iter().map(|stream| (name_of(stream), name_of(stream))));
}

#[test]
fn no_data_then_clear() {
    let destination = Destination::new();
    destination.sync(&at(0, 0, 31), &[]);
    assert_eq!(destination.count("items"), 0);

    let null_state = global_state(1).set("/state/global/shared_state", Value::Null);
    let run = destination.sync(&at(1, 1, 32), &[null_state, complete("items")]);

    assert_eq!(run.checkpoints(), [1]);
    assert_eq!(destination.count("items"), 0);
}
