//! Which states come back, when, and with what in them.

use super::fixtures::*;
use crate::harness::*;

fn any_state(state: Value) -> Message {
    Message::Json(json!({"type": "STATE", "state": state}))
}

fn record_count(state: &Value) -> f64 {
    state["destinationStats"]["recordCount"].as_f64().expect("a state gains a count")
}

/// The id and record count of each echoed state of one stream.
fn echoes_of(run: &Run, descriptor: Value) -> Vec<(u64, f64)> {
    run.states()
        .iter()
        .filter(|state| state["stream"]["stream_descriptor"] == descriptor)
        .map(|state| (state["id"].as_u64().unwrap(), record_count(state)))
        .collect()
}

#[test]
fn every_kind_of_state_comes_back_unchanged_but_for_its_count() {
    let descriptor = json!({"name": "items"});
    let states = [
        json!({
            "type": "STREAM", "id": -2_147_483_648_i64, "partition_id": "p",
            "stream": {"stream_descriptor": descriptor, "stream_state": {"at": ["é\n", null]}, "x": 1},
            "sourceStats": {"recordCount": 1.0},
        }),
        json!({"type": "STREAM", "stream": {"stream_descriptor": descriptor}}),
        json!({
            "type": "GLOBAL", "id": 2, "novel": {"destinationStats": "not ours"},
            "global": {"shared_state": {"lsn": 5}, "stream_states": [{"stream_descriptor": descriptor}]},
        }),
        json!({"type": "GLOBAL", "stream": null, "global_": {"shared_state": {"lsn": 6}}}),
        json!({"type": "LEGACY", "data": {"cursor": "a"}}),
        json!({"data": {"cursor": "b"}}),
    ];
    let destination = Destination::new();
    for sent in states {
        let run = destination.sync(&[items("items")], &[item("items", 1, 1, "a"), any_state(sent.clone())]);

        let mut expected = sent;
        expected["destinationStats"] = json!({"recordCount": 1.0});
        assert_eq!(run.states(), [expected]);
    }
}

#[test]
fn numbers_in_a_state_keep_every_digit() {
    let blob = r#"{"lsn":123456789012345678901234567890,"at":0.10000000000000000000001,"e":1E+2,"z":-0}"#;
    let message = format!(r#"{{"type":"STATE","state":{{"id":18446744073709551617,"data":{blob}}}}}"#);

    let run = Destination::new().sync(&[items("items")], &[line(message)]);

    assert!(run.stdout.contains(blob), "{}", run.stdout);
    assert!(run.stdout.contains(r#""id":18446744073709551617"#), "{}", run.stdout);
}

#[test]
fn a_count_that_the_state_already_has_is_replaced() {
    let stale =
        state("items", 1).set("/state/sourceStats/recordCount", 40.0).set("/state/destinationStats/recordCount", 40.0);

    let run = Destination::new().sync(&[items("items")], &[item("items", 1, 1, "a"), stale]);

    assert_eq!(run.stdout.matches("destinationStats").count(), 1);
    assert_eq!(record_count(&run.states()[0]), 1.0);
    assert_eq!(run.states()[0]["sourceStats"]["recordCount"], 40.0);
}

#[test]
fn a_stream_state_counts_the_records_received_since_its_predecessor() {
    let streams = [deduped("items").namespace("north"), items("items").namespace("south").overwrite()];
    let north = |message: Message| message.namespace("north");
    let south = |message: Message| message.namespace("south");
    let messages = [
        north(state("items", 1)),
        north(item("items", 1, 1, "a")),
        south(item("items", 1, 1, "a")),
        north(item("items", 1, 2, "same key")),
        north(item("items", "misfit", 1, "b")),
        south(state("items", 2)),
        south(item("items", 2, 1, "b")),
        north(state("items", 3)),
        north(state("items", 4)),
        south(item("items", 3, 1, "c")),
        south(state("items", 5)),
        north(item("items", 4, 1, "after the last state")),
    ];

    let run = Destination::new().sync(&streams, &messages);

    let echoes = |namespace| echoes_of(&run, json!({"name": "items", "namespace": namespace}));
    assert_eq!(echoes("north"), [(1, 0.0), (3, 3.0), (4, 0.0)]);
    assert_eq!(echoes("south"), [(2, 1.0), (5, 2.0)]);
}

#[test]
fn a_global_or_legacy_state_counts_the_records_of_all_streams() {
    let streams = [items("append"), deduped("dedup"), items("overwrite").overwrite()];
    let one_each = for_each(&streams, |name| [item(name, 1, 1, "a")]);
    let legacy: fn(u64) -> Message = |id| any_state(json!({"id": id, "data": {}}));
    for kind in [global_state, legacy] {
        let messages = [&one_each[..], &[kind(1), kind(2)], &one_each, &one_each, &[kind(3)]].concat();

        let run = Destination::new().sync(&streams, &messages);

        assert_eq!(run.checkpoints(), [1, 2, 3]);
        assert_eq!(run.states().iter().map(record_count).collect::<Vec<_>>(), [3.0, 0.0, 6.0]);
    }
}

#[test]
fn thousands_of_states_are_each_echoed_once_and_in_order() {
    let streams = [items("append"), deduped("dedup"), items("overwrite").overwrite()];
    let messages: Vec<_> =
        (0..2000).flat_map(|id| for_each(&streams, |name| [item(name, id, 1, "a"), state(name, id)])).collect();

    let run = Destination::new().sync(&streams, &messages);

    let expected: Vec<_> = (0..2000).map(|id| (id, 1.0)).collect();
    for name in streams.iter().map(name_of) {
        assert!(echoes_of(&run, json!({"name": name})) == expected, "{name}");
    }
}

#[test]
fn the_state_of_a_stream_outside_the_catalog_is_echoed_too() {
    let run = Destination::new().sync(&[items("items")], &[state("other", 1)]);

    assert_eq!(echoes_of(&run, json!({"name": "other"})), [(1, 0.0)]);
}

#[test]
fn a_state_echoed_before_the_end_of_input_covers_durable_rows() {
    let destination = Destination::new();
    let streams = [items("append"), deduped("dedup")];
    let states = [
        ("a", vec![global_state(1)]),
        ("b", vec![any_state(json!({"type": "GLOBAL", "global_": {"shared_state": {}}}))]),
        ("c", vec![any_state(json!({"data": {}}))]),
        ("d", vec![state("dedup", 1), state("append", 2)]),
    ];
    for (id, (label, states)) in states.into_iter().enumerate() {
        let records = for_each(&streams, |name| [item(name, id, 1, label)]);
        destination.kill_after_states(&streams, &[&records[..], &states].concat(), states.len());
    }

    destination.sync(&streams, &[]);

    assert_labels(&destination, [("append", "a b c d"), ("dedup", "a b c d")]);
}

#[test]
fn an_overwrite_state_waits_for_the_swap_without_delaying_other_streams() {
    let destination = Destination::new();
    let streams = [items("overwrite").overwrite(), items("append")];
    store_old_rows(&destination, &streams);
    let messages = [item("overwrite", 1, 1, "new"), state("overwrite", 1), state("append", 2)];

    let killed = destination.kill_after_states(&streams, &messages, 1);
    assert_eq!(killed.checkpoints(), [2]);
    assert_eq!(labels(&destination, "overwrite"), "old");

    let finished = destination.start_and_await_states(&streams, &messages, 1).finish();
    assert_eq!(finished.checkpoints(), [2, 1]);
    assert_eq!(labels(&destination, "overwrite"), "new");
}

#[cfg(feature = "test-hooks")]
#[test]
fn an_overwrite_state_is_not_echoed_until_the_swap_is_committed() {
    let mut destination = Destination::new();
    let streams = [items("items").overwrite()];
    store_old_rows(&destination, &streams);
    destination.set_env("FAILPOINTS", "after_swap=return");

    let run = destination.write(&streams, &[item("items", 1, 1, "new"), state("items", 1), complete("items")]);

    assert!(run.was_killed());
    assert_eq!(run.checkpoints(), [0; 0]);
    assert_eq!(labels(&destination, "items"), "old");
}

#[test]
fn a_state_line_that_also_holds_a_deeply_nested_record_is_echoed_or_refused_by_the_limit() {
    // At 200 the record's fields are within the limit, but the line is not.
    for (depth, is_echoed) in [(100, true), (200, false), (100_000, false)] {
        let nested = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        let record = format!(r#""record":{{"stream":"items","data":{{"label":{nested}}},"emitted_at":1}}"#);
        let message = line(format!(r#"{{{record},"state":{{"id":1,"data":{{}}}},"type":"STATE"}}"#));

        let run = Destination::new().write(&[items("items")], &[message]);

        if is_echoed {
            run.assert_success();
            assert_eq!(run.checkpoints(), [1]);
        } else {
            run.assert_failure("config_error", &["200 levels"]);
        }
    }
}
