//! Deletions that a change-data-capture source sends as records.

use super::fixtures::*;
use crate::harness::*;

/// What follows the stored row `old` (id 0, version 1), and the labels under `hard` and `soft`.
fn histories() -> Vec<(&'static str, Vec<Message>, &'static str, &'static str)> {
    let case = |name, messages: fn(&str) -> Vec<Message>, hard, soft| (name, messages(name), hard, soft);
    vec![
        case("deleted", |s| vec![deletion(s, 0, 2)], "", "deleted"),
        case("equal_cursor", |s| vec![deletion(s, 0, 1)], "", "deleted"),
        case("stale_deletion", |s| vec![deletion(s, 0, 0)], "old", "old"),
        case("never_seen", |s| vec![deletion(s, 9, 2)], "old", "deleted old"),
        case("short_lived", |s| vec![item(s, 9, 1, "new"), deletion(s, 9, 1)], "old", "deleted old"),
        case("recreated", |s| vec![deletion(s, 0, 2), item(s, 0, 2, "new")], "new", "new"),
        case("stale_update", |s| vec![deletion(s, 0, 3), item(s, 0, 2, "new")], "", "deleted"),
        case(
            "explicit_null",
            |s| vec![item(s, 0, 2, "new").set("/record/data/_ab_cdc_deleted_at", Value::Null)],
            "new",
            "new",
        ),
        case("no_cursor", |s| vec![deletion(s, 0, Value::Null)], "", "deleted"),
        case("no_cursor_then_older", |s| vec![deletion(s, 0, Value::Null), item(s, 0, 0, "new")], "new", "new"),
        case("then_null_cursor", |s| vec![deletion(s, 0, 2), item(s, 0, Value::Null, "new")], "", "deleted"),
        case("empty_mark", |s| vec![item(s, 0, 2, "new").set("/record/data/_ab_cdc_deleted_at", "")], "new", "new"),
        // The column gets NULL, but what counts is that a value arrived.
        case(
            "unreadable_time",
            |s| vec![deletion(s, 0, 2).set("/record/data/_ab_cdc_deleted_at", "last week")],
            "",
            "deleted",
        ),
    ]
}

fn sync_histories(destination: &Destination) {
    let streams: Vec<_> = histories().iter().map(|(name, ..)| captured(name)).collect();
    let messages: Vec<_> = histories().into_iter().flat_map(|(_, messages, ..)| messages).collect();
    store_old_rows(destination, &streams);
    destination.sync(&streams, &messages);
}

#[test]
fn by_default_a_winning_deletion_removes_the_row() {
    for destination in whole_and_in_parts(Destination::new) {
        sync_histories(&destination);

        assert_labels(&destination, histories().into_iter().map(|(name, _, hard, _)| (name, hard)));
        assert_nothing_waits(&destination);
    }
}

#[test]
fn in_soft_mode_a_winning_deletion_is_stored() {
    for destination in whole_and_in_parts(|| Destination::new().with_config("cdc_deletion_mode", "soft")) {
        sync_histories(&destination);

        assert_labels(&destination, histories().into_iter().map(|(name, .., soft)| (name, soft)));
        assert_eq!(destination.column("deleted", DELETED_AT), ["2024-05-06 07:08:09+00"]);
    }
}

#[test]
fn only_streams_that_deduplicate_act_on_a_deletion() {
    let destination = Destination::new();
    let streams = [
        captured("append").mode("append"),
        captured("overwrite").overwrite(),
        captured("first_sync"),
        captured("overwrite_dedup").mode("overwrite_dedup"),
        refresh(captured("refresh"), 2),
        captured("text_marker").field(DELETED_AT, "string"),
    ];
    let messages =
        for_each(&streams, |name| [item(name, 1, 1, "a"), item(name, 2, 1, "b"), deletion(name, 1, 2), complete(name)]);

    destination.sync(&streams, &messages);

    let expected = ["a b deleted", "a b deleted", "b", "b", "b", "b"];
    assert_labels(&destination, streams.iter().map(name_of).zip(expected));
}

#[test]
fn a_deletion_removes_the_row_whose_key_was_sent_alike() {
    let messages = [
        item("items", Value::Null, 1, "keyless"),
        item("items", u64::MAX, 1, "gone"),
        item("items", u64::MAX - 1, 1, "kept"),
        deletion("items", u64::MAX, 2),
    ];

    assert_deduplicated(Destination::new, &[captured("items")], &messages, &[("items", "kept keyless")]);
}

#[test]
fn a_deletion_without_a_key_is_stored_and_removes_nothing() {
    let messages = [item("items", Value::Null, 1, "keyless"), deletion("items", Value::Null, 2)];

    assert_deduplicated(Destination::new, &[captured("items")], &messages, &[("items", "deleted keyless")]);
}

#[test]
fn a_deletion_removes_every_duplicate_that_an_append_left() {
    let destination = Destination::new();
    let appended = [item("items", 1, 1, "a"), item("items", 1, 2, "b"), item("items", 2, 1, "c")];
    destination.sync(&[captured("items").mode("append")], &appended);

    destination.sync(&[captured("items")], &[deletion("items", 1, 3)]);

    assert_eq!(labels(&destination, "items"), "c");
}

#[test]
fn a_leftover_deletion_is_applied_in_the_mode_it_was_acknowledged_under() {
    for (sent_under, resumed_under, expected) in [("hard", "soft", ""), ("soft", "hard", "deleted")] {
        let mut destination = Destination::new().with_config("cdc_deletion_mode", sent_under);
        let streams = [captured("items")];
        store_old_rows(&destination, &streams);
        destination.kill_after_states(&streams, &[deletion("items", 0, 2), global_state(1)], 1);

        destination.set_config("cdc_deletion_mode", resumed_under);
        destination.sync(&streams, &[]);

        assert_eq!(labels(&destination, "items"), expected, "sent under {sent_under}");
    }
}

#[test]
fn a_resumed_refresh_deletes_what_its_earlier_attempt_delivered() {
    let destination = Destination::new();
    let streams = [refresh(captured("items"), 2)];
    let first_attempt = [item("items", 1, 1, "a"), item("items", 2, 1, "b"), global_state(1)];
    destination.kill_after_states(&streams, &first_attempt, 1);

    destination.sync(&streams, &[deletion("items", 1, 2), complete("items")]);

    assert_eq!(labels(&destination, "items"), "b");
}
