//! How a sync winds down when it is told to stop, or when nobody listens any more.

use super::fixtures::*;
use crate::harness::*;

fn streams() -> [Stream; 4] {
    [items("append"), deduped("dedup"), refresh(items("refresh"), 2), items("overwrite").overwrite()]
}

/// A sync that has taken one row for each stream and acknowledged all but the overwrite's.
fn halfway(destination: &Destination, statuses: &[Message]) -> Running {
    let streams = streams();
    store_old_rows(destination, &streams);
    let mut messages = for_each(&streams, |name| [item(name, 1, 1, "sent")]);
    messages.push(state("overwrite", 4));
    messages.extend_from_slice(statuses);
    messages.extend([state("append", 1), state("dedup", 2), state("refresh", 3)]);
    destination.start_and_await_states(&streams, &messages, 3)
}

#[track_caller]
fn assert_merged_but_not_swapped(destination: &Destination) {
    let expected = ["old sent", "old sent", "old", "old"];
    assert_labels(destination, streams().iter().map(name_of).zip(expected));
}

#[track_caller]
fn assert_the_retry_succeeds(destination: &Destination) {
    let streams = streams();
    destination.sync(&streams, &for_each(&streams, |name| [item(name, 2, 1, "retry"), complete(name)]));
    let expected = ["old retry sent", "old retry sent", "retry sent", "retry"];
    assert_labels(destination, streams.iter().map(name_of).zip(expected));
    assert_nothing_waits(destination);
}

#[test]
fn sigterm_merges_what_arrived_and_swaps_nothing_unfinished() {
    let destination = Destination::new();
    let running = halfway(&destination, &[]);

    running.signal(Signal::TERM);
    let run = running.wait();

    run.failure();
    assert!(!run.checkpoints().contains(&4));
    assert_merged_but_not_swapped(&destination);
    assert_the_retry_succeeds(&destination);
}

#[test]
fn the_end_of_input_right_after_sigterm_is_not_a_clean_one() {
    let destination = Destination::new();
    let running = halfway(&destination, &[]);

    running.signal(Signal::TERM);
    running.finish().failure();

    assert_merged_but_not_swapped(&destination);
}

#[test]
fn sigterm_still_swaps_a_stream_that_is_complete() {
    let destination = Destination::new();
    let running = halfway(&destination, &[complete("overwrite")]);

    running.signal(Signal::TERM);
    let run = running.wait();

    run.failure();
    assert!(run.checkpoints().contains(&4));
    assert_labels(&destination, [("overwrite", "sent"), ("refresh", "old")]);
}

#[test]
fn sigterm_under_load_stops_the_reading_and_keeps_all_it_acknowledged() {
    let destination = Destination::new();
    let streams = [items("append"), deduped("dedup")];
    let round = |id| {
        let records = for_each(&streams, |name| [item(name, id, 1, "row")]);
        [records, vec![global_state(id)]].concat()
    };
    let mut running = destination.start_and_await_states(&streams, &round(1), 1);

    for id in 2.. {
        if id == 3000 {
            running.signal(Signal::TERM);
        }
        if !running.send(&round(id)) {
            break;
        }
    }
    let run = running.wait();

    run.failure();
    let acknowledged = run.checkpoints().len() as u64;
    assert!(acknowledged > 1, "what was read before the signal is acknowledged");
    assert!(run.checkpoints().into_iter().eq(1..=acknowledged));
    for table in ["append", "dedup"] {
        let stored = format!("SELECT count(*) FROM {table} WHERE id <= {acknowledged}");
        assert_eq!(destination.values(&stored), [acknowledged], "{table}");
    }
}

#[test]
fn a_closed_stdout_ends_the_sync_although_input_is_open() {
    let destination = Destination::new();
    let mut running = halfway(&destination, &[]);

    running.close_stdout();
    running.send(&[state("append", 5)]);
    let run = running.wait();

    assert_eq!(run.status.code(), Some(1));
    assert_merged_but_not_swapped(&destination);
    assert_the_retry_succeeds(&destination);
}

#[test]
fn a_cancelled_job_does_not_swap_in_a_partial_overwrite() {
    let destination = Destination::on_platform();
    let mut running = halfway(&destination, &[]);

    // The platform cancels by closing the pipes, and the overwrite's last message was a state.
    running.close_stdout();
    let run = running.finish();

    assert_eq!(run.status.code(), Some(1));
    assert_merged_but_not_swapped(&destination);
}
