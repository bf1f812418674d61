//! Replacement by generation, as the platform asks of a connector that supports refreshes.

use super::fixtures::*;
use crate::harness::*;

/// The two modes that a refresh arrives in.
fn both_modes(generation: i64, minimum: i64) -> [Stream; 2] {
    [items("append"), deduped("dedup")].map(|stream| stream.generations(generation, minimum, 100 + generation))
}

/// One record and one state for each stream.
fn delivery(id: i64, label: &str) -> Vec<Message> {
    for_each(&both_modes(0, 0), |name| [item(name, id, 1, label), state(name, 1)])
}

fn completed(mut messages: Vec<Message>) -> Vec<Message> {
    messages.extend([complete("append"), complete("dedup")]);
    messages
}

fn with_old_rows() -> Destination {
    let destination = Destination::on_platform();
    store_old_rows(&destination, &both_modes(1, 0));
    destination
}

#[track_caller]
fn assert_both_hold(destination: &Destination, expected: &str) {
    assert_labels(destination, [("append", expected), ("dedup", expected)]);
}

#[test]
fn a_refresh_that_keeps_records_only_raises_the_generation() {
    let destination = with_old_rows();

    destination.sync(&both_modes(2, 0), &delivery(1, "new"));

    assert_both_hold(&destination, "new old");
    assert_eq!(destination.column("dedup", "_airbyte_generation_id"), [1, 2]);
}

#[test]
fn the_table_keeps_exactly_the_generations_from_the_minimum_to_the_current_one() {
    let destination = Destination::on_platform();
    destination.sync(&[items("append"), deduped("dedup")], &delivery(0, "none"));
    for generation in 1..=5 {
        destination.sync(&both_modes(generation, 0), &delivery(generation, &format!("g{generation}")));
    }

    destination.sync(&both_modes(4, 3), &completed(delivery(6, "new")));

    assert_both_hold(&destination, "g3 g4 new");
    assert_eq!(destination.column("append", "_airbyte_generation_id"), [3, 4, 4]);
    assert_nothing_waits(&destination);
}

#[test]
fn a_stored_row_competes_with_a_refresh_only_if_its_generation_is_kept() {
    let destination = Destination::on_platform();
    let at = |generation| [deduped("items").generations(generation, 0, generation)];
    destination.sync(&at(1), &[item("items", 1, 9, "expired")]);
    destination.sync(&at(2), &[item("items", 2, 9, "kept"), item("items", 3, 5, "tied")]);

    let rows = [item("items", 1, 5, "a"), item("items", 2, 5, "stale"), item("items", 3, 5, "b"), complete("items")];
    destination.sync(&[refresh(deduped("items"), 2)], &rows);

    assert_eq!(labels(&destination, "items"), "a b kept");
}

#[test]
fn a_refresh_without_complete_acknowledges_its_rows_and_resumes_with_them() {
    let destination = with_old_rows();

    for (id, label) in [(1, "a"), (2, "b")] {
        let run = destination.write(&both_modes(2, 2), &delivery(id, label));
        let message = run.failure().message;
        assert!(message.contains("append") && message.contains("dedup"), "{message}");
        assert_eq!(run.checkpoints(), [1, 1]);
        assert_both_hold(&destination, "old");
    }
    destination.sync(&both_modes(2, 2), &completed(delivery(1, "c")));

    assert_labels(&destination, [("append", "a b c"), ("dedup", "b c")]);
    assert_nothing_waits(&destination);
}

/// Generation 3 has staged the rows of generation 2 beside its own, and neither was finished.
fn after_two_failed_refreshes() -> Destination {
    let destination = with_old_rows();
    for generation in [2, 3] {
        destination.write(&both_modes(generation, 2), &delivery(generation, &format!("g{generation}"))).failure();
    }
    destination
}

#[test]
fn staged_rows_are_kept_or_dropped_by_their_own_generation() {
    for (generation, minimum, expected) in [(2, 2, "g2 new"), (4, 3, "g3 new"), (4, 2, "g2 g3 new"), (4, 4, "new")] {
        let destination = after_two_failed_refreshes();

        destination.sync(&both_modes(generation, minimum), &completed(delivery(9, "new")));

        assert_both_hold(&destination, expected);
        assert_nothing_waits(&destination);
    }
}

#[test]
fn an_unfinished_refresh_drops_no_staged_generation() {
    let destination = after_two_failed_refreshes();
    destination.write(&both_modes(4, 3), &delivery(4, "g4")).failure();

    destination.sync(&both_modes(4, 0), &[]);

    assert_both_hold(&destination, "g2 g3 g4 old");
    assert_nothing_waits(&destination);
}

#[test]
fn a_retry_without_records_keeps_what_the_earlier_attempt_delivered() {
    let destination = with_old_rows();
    destination.kill_after_states(&both_modes(2, 2), &delivery(1, "new"), 2);

    // The first retry finds the rows staged. The second finds them swapped in already.
    for _ in 0..2 {
        destination.sync(&both_modes(2, 2), &completed(vec![]));
        assert_both_hold(&destination, "new");
    }
}

#[test]
fn a_retry_after_the_swap_adds_to_the_same_generation() {
    let destination = with_old_rows();
    destination.sync(&both_modes(2, 2), &completed([delivery(1, "a"), delivery(2, "b")].concat()));

    destination.sync(&both_modes(2, 2), &completed(delivery(2, "c")));

    assert_labels(&destination, [("append", "a b c"), ("dedup", "a c")]);
}

#[test]
fn a_finished_stream_is_swapped_although_another_is_not() {
    let destination = with_old_rows();
    let messages = [delivery(1, "new"), vec![complete("dedup"), status("append", "INCOMPLETE")]].concat();

    let run = destination.write(&both_modes(2, 2), &messages);

    assert!(run.failure().message.contains("append"));
    assert_labels(&destination, [("append", "old"), ("dedup", "new")]);
}

#[test]
fn silence_fails_a_refresh_unless_there_is_nothing_to_replace() {
    let destination = Destination::on_platform();
    destination.sync(&both_modes(2, 2), &[]);
    destination.sync(&both_modes(2, 0), &delivery(1, "old"));

    destination.write(&both_modes(3, 3), &[]).failure();

    assert_both_hold(&destination, "old");
}

#[test]
fn a_clear_empties_the_table_and_acknowledges_any_state() {
    let null_state = |name| state(name, 1).set("/state/stream/stream_state", Value::Null);
    let stream_states = json!([{"stream_descriptor": {"name": "elsewhere"}, "stream_state": null}]);
    let null_global = global_state(1).set("/state/global", json!({"stream_states": stream_states}));
    for states in [vec![], vec![null_state("append"), null_state("dedup")], vec![null_global]] {
        let destination = with_old_rows();
        // A Clear always arrives as an append, with no key.
        let cleared = [items("append"), items("dedup")].map(|stream| refresh(stream, 2));

        let run = destination.sync(&cleared, &completed(states.clone()));

        assert_eq!(run.states().len(), states.len());
        assert_both_hold(&destination, "");
        destination.sync(&both_modes(2, 0), &[delivery(1, "a"), delivery(1, "b")].concat());
        assert_labels(&destination, [("append", "a b"), ("dedup", "b")]);
    }
}

#[test]
fn under_the_platform_the_first_job_is_a_real_refresh() {
    let destination = Destination::on_platform();
    destination.sync(&both_modes(0, 0), &delivery(0, "old"));

    let first_job = both_modes(1, 1).map(|stream| stream.set("/sync_id", 1));
    destination.sync(&first_job, &completed(delivery(1, "new")));

    assert_both_hold(&destination, "new");
}

#[test]
fn a_refresh_keeps_the_views_on_its_table() {
    for destination in whole_and_in_parts(Destination::new) {
        store_old_rows(&destination, &[items("t")]);
        destination.execute("CREATE VIEW report AS SELECT label FROM t");

        let messages = [item("t", 1, 1, "outdated"), item("t", 2, 1, "a"), item("t", 1, 2, "b"), complete("t")];
        destination.sync(&[refresh(deduped("t"), 2)], &messages);

        assert_eq!(labels(&destination, "report"), "a b");
    }
}
