//! Round trips are what a sync to MotherDuck costs, so their number, their size and their overlap are pinned.

use std::ops::Range;

use super::{event, events, most_open_transactions, stand_in, stand_in_with, take_statements};
use crate::harness::{Message, Stream, complete, global_state, json, record, state};

fn dedup_streams(count: u64) -> Vec<Stream> {
    (0..count).map(|number| Stream::new(&format!("stream_{number}")).field("id", "integer").dedup(&["id"])).collect()
}

fn one_record_each(streams: Range<u64>) -> Vec<Message> {
    streams.map(|number| record(&format!("stream_{number}"), json!({"id": 1}))).collect()
}

#[test]
fn a_small_sync_takes_few_statements() {
    let messages = [&event(1)[..], &[complete("events")]].concat();
    let count = |stream: Stream| {
        let (destination, streams) = (stand_in(), [stream]);
        [(); 2].map(|()| {
            destination.sync(&streams, &messages);
            take_statements(&destination).len()
        })
    };

    let counts = [events(), events().dedup(&["id"]), events().overwrite()].map(count);

    assert!(counts.iter().all(|&[first, later]| first <= 30 && later <= 24), "{counts:?}");
}

#[test]
fn a_merge_takes_three_statements_and_a_stream_without_records_none() {
    let (destination, streams) = (stand_in_with("remote_statement=sleep(5)"), dedup_streams(100));
    destination.sync(&streams, &one_record_each(0..100));
    take_statements(&destination);

    destination.sync(&streams, &one_record_each(0..50));

    let statements = take_statements(&destination);
    let is_probe = |sql: &&String| sql.contains("UNION ALL");
    let naming = |table| statements.iter().filter(|sql| !is_probe(sql) && sql.contains(table)).count();
    assert_eq!(["\"stream_0\"", "\"stream_49\"", "\"stream_50\""].map(naming), [3, 3, 0]);
    assert!(statements.len() <= 50 * 3 + 45, "{} statements", statements.len());
    assert!(most_open_transactions(&statements) >= 4);
}

#[test]
fn a_state_costs_the_same_four_statements_for_any_number_of_streams() {
    for count in [1, 100] {
        let destination = stand_in();
        let messages = |checkpoint| [one_record_each(0..count), vec![global_state(checkpoint)]].concat();
        let mut running = destination.start_and_await_states(&dedup_streams(count), &messages(1), 1);
        take_statements(&destination);

        running.send(&messages(2));
        running.wait_for_state();

        let statements = take_statements(&destination);
        let verbs: Vec<_> = statements.iter().filter_map(|sql| sql.split(' ').next()).collect();
        // The UPDATE is the fencing.
        assert_eq!(verbs, ["BEGIN", "UPDATE", "INSERT", "COMMIT"], "{count} streams");
        running.finish().assert_success();
    }
}

#[test]
fn a_large_load_goes_up_on_several_connections_with_its_states_in_order() {
    // Each batch is 32 MiB.
    let destination = stand_in_with("remote_statement=sleep(300)").with_config("memory_limit", "1GiB");
    let streams = [events().field("text", "string")];
    let text = "x".repeat(1 << 20);
    let messages = (0..130).flat_map(|id| [record("events", json!({"id": id, "text": text})), state("events", id)]);

    let run = destination.sync(&streams, &Vec::from_iter(messages));

    assert_eq!(run.checkpoints(), Vec::from_iter(0..130));
    assert_eq!(destination.column("events", "id"), Vec::from_iter(0..130));
    assert!(most_open_transactions(&take_statements(&destination)) >= 2);
}

#[test]
fn many_streams_with_frequent_states_cost_far_less_than_a_statement_per_state() {
    const STREAMS: u64 = 40;
    const STATES: u64 = 1000;
    let name = |number: u64| format!("stream_{}", number % STREAMS);
    let messages: Vec<_> =
        (0..STATES).flat_map(|id| [record(&name(id), json!({"id": id})), state(&name(id), id)]).collect();
    let destination = stand_in_with("remote_statement=sleep(5)");

    let run = destination.sync(&dedup_streams(STREAMS), &messages);

    assert_eq!(run.checkpoints().len() as u64, STATES);
    assert_eq!(destination.count("stream_39"), STATES / STREAMS);
    let statements = take_statements(&destination).len() as u64;
    assert!(statements < STATES / 3, "{statements} statements");
}
