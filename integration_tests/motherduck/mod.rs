//! The MotherDuck route, with a local file in the service's place and its faults injected.

mod connecting;
mod ducklake;
mod errors;
mod exactly_once;
mod faults;
mod live;
mod round_trips;
mod token;
mod two_runs;

use std::fs;

use crate::harness::{Destination, Message, Run, Stream, Target, json, record, state};

const OUTAGE: &str = "IO Error: Could not connect to MotherDuck. Please try again later. \
                      (UNAVAILABLE, RPC 'CREATE_SLT')";

fn stand_in() -> Destination {
    Destination::on(Target::StandIn)
}

/// A stand-in with these failpoints, and next to no wait between retries.
fn stand_in_with(failpoints: &str) -> Destination {
    let mut destination = stand_in();
    inject(&mut destination, failpoints);
    destination
}

fn inject(destination: &mut Destination, failpoints: &str) {
    let failpoints = format!("retry_delay_ms=return(1);{failpoints}");
    destination.set_env("FAILPOINTS", failpoints);
}

/// The statements that have reached the server since the last call.
fn take_statements(destination: &Destination) -> Vec<String> {
    let log = destination.folder().join("statements.log");
    let statements = fs::read_to_string(&log).unwrap_or_default();
    fs::write(log, "").unwrap();
    statements.lines().map(str::to_owned).collect()
}

/// What the warning that announces a retry says.
const RETRYING: &str = "Trying again";

fn retries(run: &Run) -> usize {
    run.warnings_about(RETRYING).len()
}

fn events() -> Stream {
    Stream::new("events").field("id", "integer")
}

/// One record of `events` and the state that covers it.
fn event(id: u64) -> [Message; 2] {
    [record("events", json!({"id": id})), state("events", id)]
}

fn write_one_event(destination: &Destination) -> Run {
    destination.write(&[events()], &event(1))
}

fn most_open_transactions(statements: &[String]) -> i32 {
    let change = |sql: &String| i32::from(sql == "BEGIN") - i32::from(sql == "COMMIT");
    let open = statements.iter().scan(0, |open, sql| {
        *open += change(sql);
        Some(*open)
    });
    open.max().unwrap_or(0)
}
