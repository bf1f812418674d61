//! Which versions `<table>_history` keeps, and for which periods.

use crate::harness::*;
use crate::syncs::fixtures::*;

pub fn with_history() -> Destination {
    Destination::new().with_config("history", json!(["*"]))
}

/// `captured`, with a day of January 2020 as its cursor.
pub fn dated(name: &str) -> Stream {
    captured(name).field("version", "timestamptz")
}

pub fn day(day: u8) -> String {
    format!("2020-01-{day:02}T00:00:00Z")
}

/// Each version as `label from-to`, by key and time. A time is its day of January 2020, or else `later`.
#[track_caller]
pub fn periods(destination: &Destination, table: &str) -> String {
    let time = |column| {
        format!(
            "CASE WHEN epoch({column}) > 1580515200 THEN 'later' ELSE ((epoch({column}) - 1577750400) / 86400)::INT::VARCHAR END"
        )
    };
    let sql = format!(
        "SELECT coalesce(string_agg(concat(label, ' ', {}, '-', {}), ', ' ORDER BY id, _airbyte_raw_id), '') FROM {}",
        time("_airbyte_valid_from"),
        time("_airbyte_valid_to"),
        destination.qualified(&format!("{table}_history")),
    );
    destination.values(&sql)[0].as_str().unwrap().to_owned()
}

fn emitted_on(message: Message, day: i64) -> Message {
    message.emitted_at(1_577_750_400_000 + day * 86_400_000)
}

#[test]
fn every_winning_version_is_kept_from_its_cursor_until_the_next() {
    let case = |name, records: fn(&str) -> Vec<Message>, periods| (dated(name), records(name), periods);
    let cases = [
        case(
            "updated",
            |s| [(1, "a"), (3, "b"), (5, "c")].map(|(at, label)| item(s, 1, day(at), label)).into(),
            "a 1-3, b 3-5, c 5-",
        ),
        case("two_keys", |s| vec![item(s, 1, day(1), "a"), item(s, 2, day(2), "b")], "a 1-, b 2-"),
        case("resent", |s| vec![item(s, 1, day(1), "a"); 3], "a 1-"),
        case("stale", |s| vec![item(s, 1, day(3), "a"), item(s, 1, day(2), "stale")], "a 3-"),
        case("tied", |s| ["a", "b", "c"].map(|label| item(s, 1, day(1), label)).into(), "a 1-1, b 1-1, c 1-"),
        case("deleted", |s| vec![item(s, 1, day(1), "a"), deletion(s, 1, day(2)), deletion(s, 1, day(3))], "a 1-2"),
        case("never_seen", |s| vec![deletion(s, 1, day(2))], ""),
        case(
            "recreated",
            |s| vec![item(s, 1, day(1), "a"), deletion(s, 1, day(2)), item(s, 1, day(4), "a")],
            "a 1-2, a 4-",
        ),
        case(
            "undated_deletion",
            |s| vec![item(s, 1, day(1), "a"), emitted_on(deletion(s, 1, Value::Null), 6)],
            "a 1-6",
        ),
        // The unreadable cursor lets an earlier one follow it, which must not start before it.
        case(
            "no_overlap",
            |s| vec![item(s, 1, day(1), "a"), emitted_on(item(s, 1, "soon", "b"), 9), item(s, 1, day(2), "c")],
            "a 1-9, b 9-9, c 9-",
        ),
        case(
            "unfit_keys",
            |s| {
                vec![item(s, u64::MAX, day(1), "a"), item(s, u64::MAX - 1, day(2), "b"), item(s, u64::MAX, day(3), "c")]
            },
            "a 1-3, b 2-, c 3-",
        ),
        case("keyless", |s| vec![item(s, Value::Null, day(1), "a"), item(s, Value::Null, day(2), "b")], "a 1-, b 2-"),
        case(
            "toast",
            |s| vec![item(s, 1, day(1), "a"), item(s, 1, day(2), "__debezium_unavailable_value")],
            "a 1-2, a 2-",
        ),
    ];
    let streams = cases.clone().map(|(stream, ..)| stream);
    let records = cases.clone().map(|(_, records, _)| records).concat();

    for mode in ["hard", "soft"] {
        let new = || with_history().with_config("cdc_deletion_mode", mode);
        for (way, destination) in synced_every_way(new, &streams, &records).iter().enumerate() {
            for (stream, _, expected) in &cases {
                let name = name_of(stream);
                assert_eq!(periods(destination, name), *expected, "{name}, {mode}, way {way}");
            }
        }
    }
}

#[test]
fn without_a_timestamp_cursor_a_version_starts_when_it_was_emitted() {
    let streams = [deduped("numbered"), items("no_cursor").dedup(&["id"])];
    let records = for_each(&streams, |name| {
        [(2, "a"), (3, "a"), (4, "b"), (5, "c")].map(|(day, label)| emitted_on(item(name, 1, 1, label), day))
    });

    for destination in synced_every_way(with_history, &streams, &records) {
        assert_eq!(["numbered", "no_cursor"].map(|table| periods(&destination, table)), ["a 2-4, b 4-5, c 5-"; 2]);
    }
}

#[test]
fn a_replacement_adds_what_changed_and_ends_what_is_absent() {
    let modes = |generation| {
        [
            dated("overwrite").overwrite(),
            dated("overwrite_dedup").mode("overwrite_dedup"),
            refresh(dated("refresh").mode("append"), generation),
            refresh(dated("refresh_dedup"), generation),
        ]
    };
    /// A key, a day and a label.
    type Sent = (u8, u8, &'static str);
    let deliveries: [(&[Sent], &str); 4] = [
        (&[(1, 1, "a"), (2, 1, "b"), (3, 1, "c")], "a 1-, b 1-, c 1-"),
        (&[(1, 1, "a"), (2, 2, "d"), (2, 3, "e"), (2, 1, "stale")], "a 1-, b 1-2, d 2-3, e 3-, c 1-later"),
        (&[(1, 1, "a"), (2, 2, "d"), (2, 3, "e"), (3, 1, "c")], "a 1-, b 1-2, d 2-3, e 3-, c 1-later, c later-"),
        (&[], "a 1-later, b 1-2, d 2-3, e 3-later, c 1-later, c later-later"),
    ];
    for destination in whole_and_in_parts(with_history) {
        for (generation, (rows, expected)) in (2..).zip(deliveries) {
            let streams = modes(generation);
            let messages = for_each(&streams, |name| {
                let records = rows.iter().map(|&(id, at, label)| item(name, id, day(at), label));
                records.chain([complete(name)]).collect::<Vec<_>>()
            });

            destination.sync(&streams, &messages);

            for name in streams.iter().map(name_of) {
                assert_eq!(periods(&destination, name), expected, "{name}, generation {generation}");
            }
            assert_nothing_waits(&destination);
        }
    }
}

#[test]
fn an_unfinished_replacement_leaves_history_alone_until_it_is_resumed() {
    for destination in whole_and_in_parts(with_history) {
        let streams = [dated("overwrite").overwrite(), refresh(dated("refresh"), 2)];
        let before = [dated("overwrite"), dated("refresh")];
        destination.sync(&before, &for_each(&before, |name| [item(name, 1, day(1), "a"), item(name, 2, day(1), "b")]));

        let cut = |name: &str| {
            [item(name, 1, day(2), "c"), item(name, 1, day(3), "d"), state(name, 1), status(name, "RUNNING")]
        };
        destination.write(&streams, &for_each(&streams, cut)).failure();
        assert_eq!(["overwrite", "refresh"].map(|table| periods(&destination, table)), ["a 1-, b 1-"; 2]);

        destination.sync(&streams[1..], &[complete("refresh")]);
        assert_eq!(periods(&destination, "refresh"), "a 1-2, c 2-3, d 3-, b 1-later");
    }
}

#[test]
fn history_outlives_a_clear_which_names_no_key() {
    let destination = with_history().with_env("WORKER_JOB_ID", "7");
    destination.sync(&[dated("t")], &[item("t", 1, day(1), "a")]);

    let cleared = items("t").field("version", "timestamptz");
    destination.sync(&[refresh(cleared, 2)], &[complete("t")]);

    assert_eq!(destination.count("t"), 0);
    assert_eq!(periods(&destination, "t"), "a 1-later");
}

#[test]
fn versions_that_a_killed_sync_acknowledged_are_kept_once() {
    for destination in whole_and_in_parts(with_history) {
        let messages = [item("t", 1, day(1), "a"), item("t", 1, day(2), "b"), state("t", 1)];
        destination.kill_after_states(&[dated("t")], &messages, 1);

        destination.sync(&[dated("t")], &messages);

        assert_eq!(periods(&destination, "t"), "a 1-2, b 2-");
    }
}
