//! Faults that outlast one statement: an abandoned transaction, a stale catalog, a call that hangs.

use std::fs;

use super::{OUTAGE, RETRYING, event, events, inject, retries, stand_in, stand_in_with, take_statements};
use crate::harness::{Destination, Signal, Stream, complete, wait_until};

fn engines_started(destination: &Destination) -> usize {
    fs::read_to_string(destination.folder().join("engines.log")).unwrap_or_default().lines().count()
}

/// Makes a sync of one event fail in its last `COMMIT`, with its writer's row locked.
fn fault_at_last_commit(fault: &str) -> String {
    let rehearsal = stand_in();
    rehearsal.sync(&[events()], &event(1));
    format!("remote_statement={}*off->1*{fault}", take_statements(&rehearsal).len() - 1)
}

#[test]
fn an_abandoned_transaction_is_interrupted_from_the_next_connection() {
    let outage = fault_at_last_commit(&format!("return({OUTAGE})"));
    let destination = stand_in_with(&format!("{outage};remote_keeps_transaction_ms=return(3600000)"));

    let run = destination.sync(&[events()], &event(1));

    assert_eq!(retries(&run), 1, "{}", run.stdout);
    assert_eq!(destination.column("events", "id"), [1]);
}

#[test]
fn an_abandoned_transaction_that_cannot_be_interrupted_is_outwaited() {
    let outage = fault_at_last_commit(&format!("return({OUTAGE})"));
    // At this first delay, the retries of an outage end within 1.3 s, and those of a conflict after 18 s.
    let faults = "remote_keeps_transaction_ms=return(4000);remote_interrupt=return(unknown);retry_delay_ms=return(20)";
    let destination = stand_in_with(&format!("{outage};{faults}"));

    let run = destination.sync(&[events()], &event(1));

    assert!(!run.warnings_about("Conflict on").is_empty(), "{}", run.stdout);
    assert_eq!(destination.column("events", "id"), [1]);
}

#[test]
fn conflicts_are_retried_for_longer_than_outages_but_not_for_ever() {
    let destination = stand_in_with("remote_statement=return(TransactionContext Error: Conflict on update!)");

    let run = destination.write(&[events()], &event(1));

    run.assert_failure("transient_error", &["Another transaction"]);
    assert_eq!(retries(&run), 20);
}

/// A refresh that was killed with event 1 acknowledged, and in its staging table.
fn killed_refresh() -> (Destination, [Stream; 1]) {
    let (destination, streams) = (stand_in_with("batch_rows=return(1)"), [events().generations(1, 1, 7)]);
    destination.kill_after_states(&streams, &event(1), 1);
    assert_eq!(destination.staging_tables().len(), 1);
    (destination, streams)
}

#[test]
fn a_stale_catalog_does_not_hide_acknowledged_rows() {
    for unlisted in ["_airbyte_staging", "_airbyte_"] {
        let (mut destination, streams) = killed_refresh();
        inject(&mut destination, &format!("remote_stale_catalog=1*return({unlisted})"));

        let run = destination.sync(&streams, &[&event(2)[..], &[complete("events")]].concat());

        assert_eq!(destination.column("events", "id"), [1, 2], "{unlisted}");
        assert_eq!((retries(&run), destination.staging_tables()), (1, vec![]));
    }
}

#[test]
fn a_staging_table_that_was_dropped_by_hand_blocks_no_sync() {
    let (destination, streams) = killed_refresh();
    destination.execute(&format!("DROP TABLE {}", destination.qualified(&destination.staging_tables()[0])));

    destination.sync(&streams, &[&event(2)[..], &[complete("events")]].concat());

    assert_eq!(destination.column("events", "id"), [2]);
}

#[test]
fn a_new_engine_follows_an_outage_but_never_starts_beside_a_hung_call() {
    let after_outage = stand_in_with(&format!("remote_statement=1*return({OUTAGE})"));
    after_outage.sync(&[events()], &event(1));
    assert_eq!(engines_started(&after_outage), 2);

    // The call hangs inside a transaction, which goes on holding its locks.
    let hung = stand_in_with("remote_statement=1*off->1*sleep(3600000)").with_config("motherduck_timeout_seconds", 3);
    let run = hung.sync(&[events()], &event(1));
    assert_eq!((run.warnings_about("did not answer").len(), engines_started(&hung)), (1, 1));
    assert_eq!(hung.column("events", "id"), [1]);
}

#[test]
fn sigterm_ends_the_wait_for_a_retry_and_for_a_hung_call() {
    let waiting = stand_in_with(&format!("remote_statement=return({OUTAGE});retry_delay_ms=return(3600000)"));
    let mut running = waiting.start(&[events()]);
    running.wait_for(|message| message.to_string().contains(RETRYING));
    running.signal(Signal::TERM);
    running.wait().assert_failure("transient_error", &["SIGTERM"]);

    let hung = stand_in_with("remote_statement=pause");
    let running = hung.start(&[events()]);
    wait_until("a statement is sent", || !take_statements(&hung).is_empty());
    running.signal(Signal::TERM);
    running.wait().assert_failure("transient_error", &["SIGTERM"]);
}
