//! A local file that a sync shares with readers and with other syncs.

use std::thread;
use std::time::Duration;

use crate::harness::*;
use crate::syncs::fixtures::*;

fn streams() -> [Stream; 2] {
    [items("append"), deduped("dedup")]
}

fn round(number: u64, label: &str) -> Vec<Message> {
    [for_each(&streams(), |name| [item(name, number, 1, label)]), vec![global_state(number)]].concat()
}

#[test]
fn the_file_is_free_while_the_source_is_slow() {
    let destination = Destination::local();
    store_old_rows(&destination, &streams());

    // Before the first record, and again after a state.
    let mut running = destination.start(&streams());
    running.wait_for(|message| message["type"] == "LOG");
    for (number, label) in [(1, "a"), (2, "b")] {
        destination.connect_when_free().execute_batch(&format!("CREATE TABLE mine_{label} AS SELECT 1")).unwrap();
        running.send(&round(number, label));
        running.wait_for_state();
    }
    running.finish().assert_success();

    assert_labels(&destination, [("append", "a b old"), ("dedup", "a b old")]);
    assert_eq!(destination.tables(), ["main.append", "main.dedup", "main.mine_a", "main.mine_b"]);
}

#[test]
fn a_reader_holds_states_back_and_fails_nothing_while_input_goes_on() {
    let destination = Destination::local().with_config("lock_timeout_seconds", 1);
    let mut running = destination.start_and_await_states(&streams(), &round(1, "a"), 1);
    let reader = destination.read_when_free();

    running.send(&round(2, "b"));
    thread::sleep(Duration::from_millis(2500));
    assert!(running.send(&round(3, "c")), "the sync has ended");
    assert_eq!(running.states_so_far(), 1);

    drop(reader);
    assert_eq!([running.wait_for_state()["id"].take(), running.wait_for_state()["id"].take()], [2, 3]);
    running.finish().assert_success();
    assert_labels(&destination, [("append", "a b c"), ("dedup", "a b c")]);
}

#[test]
fn a_reader_that_outstays_the_timeout_at_the_end_costs_only_unacknowledged_rows() {
    let destination = Destination::local().with_config("lock_timeout_seconds", 1);
    let mut running = destination.start_and_await_states(&streams(), &round(1, "a"), 1);
    let reader = destination.read_when_free();

    running.send(&round(2, "b"));
    let run = running.finish();
    drop(reader);

    run.assert_failure("transient_error", &["lock_timeout_seconds"]);
    assert_eq!(run.checkpoints(), [1]);
    destination.sync(&streams(), &[]);
    assert_labels(&destination, [("append", "a"), ("dedup", "a")]);
}

#[test]
fn syncs_of_different_streams_take_turns_at_one_file() {
    let destination = Destination::local();
    let mut slow = destination.start_and_await_states(&streams(), &round(1, "a"), 1);

    let run = destination.sync(&[deduped("other")], &[item("other", 1, 1, "x"), state("other", 1)]);
    slow.send(&round(2, "b"));

    assert_eq!(run.checkpoints(), [1]);
    slow.finish().assert_success();
    assert_labels(&destination, [("append", "a b"), ("dedup", "a b"), ("other", "x")]);
    assert_nothing_waits(&destination);
}

#[test]
fn a_newer_sync_of_the_same_streams_fences_the_older_one_out() {
    let destination = Destination::local();
    let mut older = destination.start_and_await_states(&streams(), &round(1, "a"), 1);

    destination.sync(&streams(), &round(2, "b"));
    older.send(&round(3, "fenced"));
    let run = older.finish();

    run.assert_failure("system_error", &["newer sync"]);
    assert_eq!(run.checkpoints(), [1]);
    destination.sync(&streams(), &[]);
    assert_labels(&destination, [("append", "a b"), ("dedup", "a b")]);
}

#[test]
fn a_fenced_overwrite_does_not_replace_what_the_newer_sync_wrote() {
    let destination = Destination::local();
    let streams = [items("items").overwrite(), items("witness")];
    let older = [item("items", 1, 1, "older"), complete("items"), item("witness", 1, 1, "a"), state("witness", 1)];
    let older = destination.start_and_await_states(&streams, &older, 1);

    destination.sync(&streams[..1], &[item("items", 1, 1, "newer")]);
    older.finish().failure();

    assert_eq!(labels(&destination, "items"), "newer");
}

#[cfg(feature = "test-hooks")]
#[test]
fn acknowledged_append_rows_become_visible_while_the_source_lingers() {
    let destination = Destination::local().with_env("FAILPOINTS", "visibility_ms=return(700)");
    let running = destination.start_and_await_states(&streams(), &round(1, "a"), 1);

    wait_until("the row is visible", || {
        let count = destination.read_when_free().query_row("SELECT count(*) FROM append", [], |row| row.get(0));
        count == Ok(1)
    });

    assert!(running.kill().was_killed());
    destination.sync(&streams(), &[]);
    assert_labels(&destination, [("append", "a"), ("dedup", "a")]);
}

#[test]
fn a_column_that_is_added_while_the_source_is_slow_keeps_its_values() {
    let destination = Destination::local();
    destination.sync(&streams(), &round(1, "old"));
    let mut running = destination.start_and_await_states(&streams(), &round(1, "new"), 1);

    let statements = "ALTER TABLE dedup ADD COLUMN note VARCHAR; UPDATE dedup SET note = 'mine'";
    destination.connect_when_free().execute_batch(statements).unwrap();
    running.send(&round(2, "added"));
    running.finish().assert_success();

    assert_eq!(destination.column("dedup", "label"), ["new", "added"]);
    assert_eq!(destination.column("dedup", "note"), [json!("mine"), Value::Null]);
}

#[test]
fn a_reader_at_the_start_fails_nothing_while_input_goes_on() {
    let destination = Destination::local().with_config("lock_timeout_seconds", 1);
    store_old_rows(&destination, &streams());
    let reader = destination.read_when_free();

    let mut running = destination.start(&streams());
    // More than a pipe holds, so that the sync must read it.
    let filler = vec![log("INFO", &"x".repeat(100_000)); 50];
    running.send(&[round(1, "a"), filler].concat());
    thread::sleep(Duration::from_millis(2500));
    assert!(running.send(&round(2, "b")), "the sync has ended");
    assert_eq!(running.states_so_far(), 0);

    drop(reader);
    assert_eq!([running.wait_for_state()["id"].take(), running.wait_for_state()["id"].take()], [1, 2]);
    running.finish().assert_success();
    assert_labels(&destination, [("append", "a b old"), ("dedup", "a b old")]);
}

#[test]
fn a_reader_at_the_start_fails_a_sync_that_can_buffer_no_more() {
    let destination = Destination::local().with_config("lock_timeout_seconds", 1);
    store_old_rows(&destination, &streams());
    let _reader = destination.read_when_free();

    let mut running = destination.start(&streams());
    assert!(!running.send(&vec![log("INFO", &"x".repeat(1 << 20)); 40]), "all of it was buffered");

    running.wait().assert_failure("transient_error", &["lock_timeout_seconds"]);
}
