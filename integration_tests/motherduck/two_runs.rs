//! Nothing locks a MotherDuck database, so a second run can start while the first still writes.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use duckdb::Connection;

use super::{OUTAGE, RETRYING, event, events, stand_in, stand_in_with, take_statements};
use crate::harness::{Destination, Running, Signal, Stream, complete, for_each_in_parallel, json, record};

/// A run that has acknowledged event 1 and is frozen, with its connection lost, before event 2.
///
/// The stand-in admits one process at a time, so this is how another run gets in.
fn frozen_run(stream: &Stream) -> (Destination, Running) {
    let until_first_echo = |destination: &Destination| {
        let mut running = destination.start(std::slice::from_ref(stream));
        running.send(&event(1));
        running.wait_for_state();
        running
    };
    let rehearsal = stand_in_with("batch_rows=return(2)");
    until_first_echo(&rehearsal).kill();
    let statements = take_statements(&rehearsal).len();

    // The second connection is slow to open, which leaves time for the freeze.
    let mut destination = stand_in_with(&format!(
        "batch_rows=return(2);remote_statement={statements}*off->1*return({OUTAGE});\
         remote_connect=1*off->sleep(3000)"
    ));
    let mut running = until_first_echo(&destination);
    running.send(&event(2));
    running.wait_for(|message| message.to_string().contains(RETRYING));
    while Connection::open(destination.file()).is_err() {
        thread::sleep(Duration::from_millis(10));
    }
    running.signal(Signal::STOP);
    destination.unset_env("FAILPOINTS");
    (destination, running)
}

#[test]
fn the_older_of_two_runs_on_one_table_fails_and_writes_nothing_more() {
    let cases = [events(), events().dedup(&["id"]), events().generations(1, 1, 7)];
    for_each_in_parallel(cases.into_iter(), |stream| {
        let (destination, mut older) = frozen_run(&stream);

        destination.sync(&[stream], &[&event(3)[..], &[complete("events")]].concat());
        older.signal(Signal::CONT);
        older.send(&[complete("events")]);
        let older = older.finish();

        let failure = older.failure();
        assert!(failure.message.contains("newer sync"), "{failure:?}");
        assert_eq!(older.checkpoints(), [1]);
        assert_eq!(destination.column("events", "id"), [1, 3]);
        assert!(destination.staging_tables().is_empty());
    });
}

#[test]
fn runs_on_different_tables_of_one_database_both_succeed() {
    let (destination, older) = frozen_run(&events().dedup(&["id"]));

    destination.sync(&[Stream::new("others").field("id", "integer")], &[]);
    older.signal(Signal::CONT);
    let older = older.finish();

    older.assert_success();
    assert_eq!(older.checkpoints(), [1, 2]);
    assert_eq!(destination.column("events", "id"), [1, 2]);
}

/// Two open transactions that create a table of the same name conflict.
#[test]
fn syncs_of_different_tables_create_no_table_of_the_same_name() {
    let destination = stand_in();
    let [first, second] = ["ants", "bees"].map(|name| {
        let streams = [Stream::new(name).field("id", "integer").dedup(&["id"])];
        let messages = [record(name, json!({"id": 1}))];
        destination.sync(&streams, &messages);
        // A user's column makes a merge set the replaced rows aside in a table.
        destination.execute(&format!("ALTER TABLE {name} ADD COLUMN note VARCHAR"));
        take_statements(&destination);
        destination.sync(&streams, &messages);
        let created = |statement: &String| {
            let rest = statement.strip_prefix("CREATE ")?.split_once("TABLE ")?.1;
            Some(rest.split(' ').next()?.to_owned())
        };
        let statements = take_statements(&destination);
        statements.iter().filter_map(created).collect::<HashSet<_>>()
    });
    assert!(!first.is_empty());
    assert!(first.is_disjoint(&second), "{first:?} and {second:?}");
}

/// Inserts do not conflict, so both of two simultaneous first syncs can register a stream.
#[test]
fn two_first_syncs_that_both_registered_a_stream_do_not_block_later_ones() {
    let (destination, streams) = (stand_in(), [events().overwrite()]);
    destination.sync(&streams, &event(1));
    let registry = "airbyte_internal._airbyte_streams";
    destination.execute(&format!("INSERT INTO {registry} FROM {registry}"));

    destination.sync(&streams, &event(2));

    assert_eq!(destination.column("events", "id"), [2]);
}
