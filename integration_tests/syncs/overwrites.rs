//! When an `overwrite` stream counts as finished, which its caller does not always say.

use super::fixtures::*;
use crate::harness::*;

/// A description, the input, and the labels if `items` is replaced.
type Ending = (&'static str, Vec<Message>, Option<&'static str>);

fn new_row() -> Message {
    item("items", 1, 1, "new")
}

fn rows(count: u32) -> Vec<Message> {
    (0..count).map(|id| item("items", id, 1, "row")).collect()
}

fn check_endings(destination: &Destination, endings: Vec<Ending>) {
    let streams = [items("items").overwrite(), items("other")];
    for (case, messages, replaced_with) in endings {
        destination.sync(&streams, &[item("items", 0, 1, "old"), complete("items")]);

        let run = destination.write(&streams, &messages);

        assert_eq!(labels(destination, "items"), replaced_with.unwrap_or("old"), "{case}");
        assert_eq!(run.status.success(), replaced_with.is_some(), "{case}: {}", run.stdout);
        if replaced_with.is_none() {
            assert!(run.failure().message.contains("items"), "{case}: {}", run.stdout);
            let is_its_own = |state: &Value| state["stream"]["stream_descriptor"]["name"] == "items";
            assert!(!run.states().iter().any(is_its_own), "{case}: {}", run.stdout);
        }
    }
}

#[test]
fn without_statuses_a_clean_end_finishes_a_stream_that_had_a_record_or_a_state() {
    let entry = |stream_state| global_state_of(1, &[("items", stream_state)]);
    check_endings(
        &Destination::new(),
        vec![
            ("a record", vec![new_row()], Some("new")),
            ("its own state", vec![state("items", 1)], Some("")),
            ("its entry in a global state", vec![entry(json!({"at": 1}))], Some("")),
            ("an error that is only logged", vec![log("ERROR", "retrying"), new_row()], Some("new")),
            ("no input", vec![], None),
            ("only a log", vec![log("INFO", "starting")], None),
            ("another stream's record and state", vec![item("other", 1, 1, "a"), state("other", 1)], None),
            ("a record outside the catalog", vec![item("unselected", 1, 1, "a")], None),
            ("a global state that omits it", vec![global_state(1)], None),
            ("a null entry in a global state", vec![entry(Value::Null)], None),
        ],
    );
}

#[test]
fn once_any_status_is_seen_only_its_own_complete_finishes_a_stream() {
    let with = |statuses: &[Message]| [&[new_row(), state("items", 1)], statuses].concat();
    for destination in [Destination::new(), Destination::on_platform()] {
        check_endings(
            &destination,
            vec![
                ("complete", with(&[status("items", "STARTED"), complete("items")]), Some("new")),
                ("complete without records", vec![complete("items")], Some("")),
                ("incomplete", with(&[status("items", "INCOMPLETE")]), None),
                ("only started", with(&[status("items", "STARTED")]), None),
                ("still running", with(&[status("items", "RUNNING")]), None),
                ("another completed", with(&[status("other", "STARTED"), complete("other")]), None),
                ("another incomplete", with(&[status("other", "INCOMPLETE")]), None),
                ("one outside the catalog completed", with(&[complete("unselected")]), None),
            ],
        );
    }
}

#[test]
fn a_sign_of_failure_keeps_the_old_table_whatever_is_allowed() {
    let with = |sign| vec![new_row(), state("items", 1), sign];
    for destination in [Destination::new(), Destination::on_platform().with_config(UNCONFIRMED, true)] {
        check_endings(
            &destination,
            vec![
                ("an error trace", with(error_trace("the source failed")), None),
                ("an error trace alone", vec![error_trace("the source failed")], None),
                ("a fatal log", with(log("FATAL", "out of memory")), None),
                ("no complete", with(status("items", "RUNNING")), None),
            ],
        );
    }
}

#[test]
fn under_the_platform_a_stream_needs_complete_or_a_closing_state() {
    check_endings(
        &Destination::on_platform(),
        vec![
            ("complete", vec![new_row(), complete("items")], Some("new")),
            ("its own state", vec![new_row(), state("items", 1)], Some("new")),
            ("a global state", vec![new_row(), global_state(1)], Some("new")),
            ("no state", vec![new_row()], None),
            ("a record after the state", vec![new_row(), state("items", 1), new_row()], None),
            ("another stream's state", vec![new_row(), state("other", 1)], None),
            ("no records, a global state", vec![global_state(1)], None),
            ("no records, another stream's state", vec![state("other", 1)], None),
        ],
    );
}

#[test]
fn under_the_platform_an_unconfirmed_overwrite_never_shrinks_a_table() {
    let destination = Destination::on_platform();
    let streams = [items("items").overwrite()];
    let closed = |count| [rows(count), vec![state("items", 1)]].concat();
    destination.sync(&streams, &closed(53));

    for (count, phrase) in [(27, "27"), (0, "0")] {
        let run = destination.write(&streams, &closed(count));

        run.assert_failure("transient_error", &["items", "53", phrase, UNCONFIRMED, "supports_refreshes"]);
        assert_eq!(run.checkpoints(), [0; 0]);
        assert_eq!(destination.count("items"), 53);
        assert_no_staging(&destination);
    }

    for count in [53, 54] {
        assert_eq!(destination.sync(&streams, &closed(count)).checkpoints(), [1]);
        assert_eq!(destination.count("items"), u64::from(count));
    }
    destination.sync(&streams, &[new_row(), complete("items")]);
    assert_eq!(labels(&destination, "items"), "new");
}

#[test]
fn a_shrink_is_judged_by_the_rows_that_deduplication_leaves() {
    for destination in whole_and_in_parts(Destination::on_platform) {
        let streams = [deduped("items").mode("overwrite_dedup")];
        destination.sync(&streams, &[rows(3), vec![state("items", 1)]].concat());

        let run = destination.write(&streams, &[rows(2), rows(2), vec![state("items", 1)]].concat());

        run.assert_failure("transient_error", &["items", UNCONFIRMED]);
        assert_eq!(destination.count("items"), 3);
        assert_no_staging(&destination);
    }
}

#[test]
fn allow_unconfirmed_overwrite_lifts_the_guards() {
    let platform = Destination::on_platform().with_config(UNCONFIRMED, true);
    check_endings(
        &platform,
        vec![("a shrink", vec![state("items", 1)], Some("")), ("no closing state", vec![new_row()], Some("new"))],
    );

    let streams = [items("items").overwrite()];
    for destination in [platform, Destination::new().with_config(UNCONFIRMED, true)] {
        destination.sync(&streams, &[new_row(), complete("items")]);
        destination.sync(&streams, &[]);
        assert_eq!(destination.count("items"), 0);
    }
}

#[test]
fn an_incremental_read_replaces_only_an_empty_table() {
    let mut destination = Destination::new();
    let incremental = |stream: Stream| stream.overwrite().set("/sync_mode", "incremental");
    let streams = [
        incremental(items("configured").cursor("version")),
        incremental(items("default").set("/stream/default_cursor_field", json!(["version"]))),
        incremental(items("no_cursor")),
        items("full").cursor("version").overwrite(),
    ];
    let delivery = |label| for_each(&streams, |name| [item(name, 1, 1, label), state(name, 1), complete(name)]);
    destination.sync(&streams, &delivery("old"));

    let run = destination.write(&streams, &delivery("new"));

    run.assert_failure("config_error", &["configured", "default", "force_full_refresh=True"]);
    assert_eq!(acknowledged_streams(&run), ["full", "no_cursor"]);
    assert_labels(&destination, streams.iter().map(name_of).zip(["old", "old", "new", "new"]));

    destination.set_config(UNCONFIRMED, true);
    destination.sync(&streams, &delivery("allowed"));
    assert_labels(&destination, streams.iter().map(|stream| (name_of(stream), "allowed")));
}

#[test]
fn a_completed_stream_is_swapped_whatever_befalls_the_others() {
    let streams = [items("done").overwrite(), items("cut").overwrite(), deduped("dedup")];
    for mishap in [status("cut", "INCOMPLETE"), error_trace("the source failed"), broken_line()] {
        let destination = Destination::new();
        store_old_rows(&destination, &streams);
        let mut messages = for_each(&streams, |name| [item(name, 0, 2, "new")]);
        messages.extend([state("done", 1), state("cut", 2), complete("done"), mishap]);

        let run = destination.write(&streams, &messages);

        run.failure();
        assert_eq!(run.checkpoints(), [1]);
        assert_labels(&destination, [("done", "new"), ("cut", "old"), ("dedup", "new")]);
    }
}

#[test]
fn an_unfinished_stream_is_no_failure_if_its_table_is_empty_and_nothing_arrived() {
    for destination in [Destination::new(), Destination::on_platform()] {
        let streams = [items("items").overwrite(), items("other")];
        let others_only = [item("other", 1, 1, "a"), complete("other")];

        // First with no table, then with an empty one.
        destination.sync(&streams, &others_only);
        destination.sync(&streams, &[complete("items")]);
        destination.sync(&streams, &others_only);

        destination.write(&streams, &[new_row(), complete("other")]).failure();
        assert_eq!(destination.count("items"), 0);
    }
}

#[test]
fn an_overwrite_ignores_generations() {
    let destination = Destination::new();
    let streams = [items("items").overwrite().generations(3, 3, 9)];

    destination.sync(&streams, &[item("items", 1, 1, "first")]);
    destination.sync(&streams, &[item("items", 2, 1, "second")]);

    assert_eq!(labels(&destination, "items"), "second");
    assert_eq!(destination.column("items", "_airbyte_generation_id"), [3]);
}
