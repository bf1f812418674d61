//! The scenarios of Airbyte's older typing and deduplication suite.

use std::thread;

use super::fixtures::*;
use super::scenario_checks::*;
use crate::harness::*;

fn members(name: &str) -> Stream {
    Stream::new(name)
        .fields(&[("club", "integer"), ("id", "integer"), ("at", "timestamptz"), ("label", "string")])
        .fields(&[("age", "integer"), ("joined", "date"), ("_ab_cdc_deleted_at", "timestamptz")])
        .dedup(&["club", "id"])
        .cursor("at")
}

fn member(stream: &str, id: impl Into<Value>, day: u8, label: &str) -> Message {
    let at = format!("2024-01-0{day}T00:00:00Z");
    record(stream, json!({"club": 1, "id": id.into(), "at": at, "label": label}))
}

fn deleted(member: Message) -> Message {
    member.set("/record/data/_ab_cdc_deleted_at", "2024-02-01T00:00:00Z")
}

fn first_sync(stream: &str) -> [Message; 4] {
    let ill_typed = member(stream, 3, 1, "cy").set("/record/data/age", "old").set("/record/data/joined", "once");
    [member(stream, 1, 1, "ann1"), member(stream, 1, 2, "ann2"), member(stream, 2, 1, "bo1"), ill_typed]
}

fn second_sync(stream: &str) -> [Message; 3] {
    [member(stream, 1, 3, "ann3"), member(stream, 2, 3, "bo2"), deleted(member(stream, 2, 4, "bo3"))]
}

#[test]
fn append_merge_refresh_truncate_and_dedup() {
    let streams = |generation| {
        [
            members("append").mode("append").generations(1, 0, generation),
            members("merge_refresh").mode("append").generations(generation, 0, generation),
            refresh(members("truncate").mode("append"), generation),
            members("dedup"),
        ]
    };
    let names = ["append", "merge_refresh", "truncate", "dedup"];
    let destination = Destination::new();

    destination.sync(&streams(1), &[for_each(&streams(1), first_sync), vec![complete("truncate")]].concat());
    let all = "ann1 ann2 bo1 cy";
    assert_labels(&destination, names.into_iter().zip([all, all, all, "ann2 bo1 cy"]));

    destination.sync(&streams(2), &[for_each(&streams(2), second_sync), vec![complete("truncate")]].concat());
    let all = "ann1 ann2 ann3 bo1 bo2 bo3 cy";
    assert_labels(&destination, names.into_iter().zip([all, all, "ann3 bo2 bo3", "ann3 cy"]));
    for table in ["append", "dedup"] {
        let expected = ["age", "joined"].map(|field| format!("{field} {}", WRONG_KIND.unwrap()));
        assert_eq!(changes(&destination, table).concat(), expected);
    }
}

#[test]
fn large_dedup() {
    let destination = Destination::new();
    let mut input = Vec::new();
    first_sync("members").iter().for_each(|message| message.write_to(&mut input));

    destination.sync(&[members("members")], &[Message::Bytes(input.repeat(25_000))]);

    assert_eq!(labels(&destination, "members"), "ann2 bo1 cy");
}

#[test]
fn one_name_in_two_namespaces_in_one_sync_and_in_concurrent_ones() {
    let destination = Destination::new();
    let streams = ["north", "south"].map(|namespace| members("members").namespace(namespace));
    let north = first_sync("members").map(|message| message.namespace("north"));
    let south = second_sync("members").map(|message| message.namespace("south"));
    let expected = [("north.members", "ann2 bo1 cy"), ("south.members", "ann3")];

    destination.sync(&streams, &[&north[..], &south].concat());
    assert_labels(&destination, expected);

    destination.execute("DELETE FROM north.members; DELETE FROM south.members");
    destination.save_inputs(&[]);
    let syncs = [("north.json", &streams[..1], &north[..]), ("south.json", &streams[1..], &south)];
    thread::scope(|scope| {
        for (file, streams, messages) in syncs {
            destination.save(file, catalog(streams).to_string());
            let mut running = destination.spawn(&["write", "--config", "config.json", "--catalog", file]);
            scope.spawn(move || {
                running.send(messages);
                running.finish().assert_success();
            });
        }
    });
    assert_labels(&destination, expected);
}

#[test]
fn cursor_changed_and_a_null_key_part() {
    let destination = Destination::new();
    let by_number = Stream::new("members").fields(&[("club", "integer"), ("id", "integer"), ("edits", "integer")]);
    let by_number = by_number.dedup(&["club", "id"]).cursor("edits");
    destination.sync(&[by_number], &[record("members", json!({"club": 1, "id": 1, "edits": 99}))]);

    let keyless = |day, label| member("members", Value::Null, day, label);
    let rows = [member("members", 1, 1, "ann"), keyless(1, "early"), keyless(3, "newest"), keyless(2, "late")];
    destination.sync(&[members("members")], &rows);

    assert_eq!(labels(&destination, "members"), "ann newest");
}

/// Nothing remembers a removed key, so only within a sync does a deletion outrank an older record.
#[test]
fn update_after_delete() {
    let destination = Destination::new();
    let streams = [members("members")];
    let late_update = member("members", 1, 1, "back");

    destination.sync(&streams, &[deleted(member("members", 1, 2, "gone")), late_update.clone()]);
    assert_eq!(labels(&destination, "members"), "");

    destination.sync(&streams, &[late_update]);
    assert_eq!(labels(&destination, "members"), "back");
}

#[test]
fn offsets() {
    let destination = Destination::new();
    let stream = Stream::new("items").fields(&[("instant", "timestamptz"), ("clock", "timetz")]);
    let noon_utc = [
        "12:00:00.25Z",
        "05:00:00.25-07:00",
        "05:00:00.25-0700",
        "05:00:00.25-07",
        "19:00:00.25+07:00",
        "19:00:00.25+0700",
        "19:00:00.25+07",
    ];

    let rows = noon_utc.map(|time| record("items", json!({"instant": format!("2024-03-04T{time}"), "clock": time})));
    destination.sync(&[stream], &rows);

    assert_eq!(destination.column("items", "instant"), ["2024-03-04 12:00:00.25+00"; 7]);
    if destination.target() == Target::DuckLake {
        return assert_eq!(destination.column("items", "clock"), noon_utc);
    }
    let utc_hour = "hour(clock) - date_part('timezone_hour', clock)";
    assert_eq!(destination.column("items", utc_hour), [12; 7]);
}

#[test]
fn wrong_shapes_and_precision() {
    let wrong = [
        ("date", "{}"),
        ("timestamptz", "{}"),
        ("timestamp", "{}"),
        ("timetz", "{}"),
        ("time", "{}"),
        ("number", r#""many""#),
        ("boolean", r#""maybe""#),
    ];
    let precise =
        [("number", "81.305229"), ("object", r#"{"n":81.305229}"#), ("array", "[81.305229]"), ("any", "81.305229")];

    let wrong = wrong.map(|(kind, sent)| (json!(kind), sent, None, WRONG_KIND));
    let precise = precise.map(|(kind, sent)| stored_as(kind, sent, sent));
    let other_json = [stored_as("array", "{}", "{}"), stored_as("object", "[]", "[]")];
    assert_values(&[&wrong[..], &other_json, &precise].concat());
}

#[test]
fn column_names() {
    assert_names(&[
        ("$price", "_price"),
        ("a\"b", "a_b"),
        ("c'd", "c_d"),
        ("e`f", "e_f"),
        ("g.h", "g_h"),
        ("i$$j", "i__j"),
        ("k\\", "k_"),
    ]);
}
