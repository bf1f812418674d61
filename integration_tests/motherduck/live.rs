//! What only an account can show. `make test-live` runs these there, and prints what they find.
//!
//! Those that need no second process otherwise run on the stand-in, which keeps them in working order.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{event, events, stand_in, take_statements};
use crate::harness::{Destination, Signal, Stream, Target, complete, json, record};

/// Long enough to sign in and run a few statements.
const SETTLING: Duration = Duration::from_secs(20);

fn destination() -> Destination {
    if Target::from_env() == Target::File { stand_in() } else { Destination::new() }
}

/// To the server, a frozen process is like one behind a cut network.
#[test]
#[ignore = "needs make test-live"]
fn a_sync_gets_past_the_open_transaction_of_a_silent_client() {
    // The third transaction is the first with rows.
    let mut destination = destination().with_env("FAILPOINTS", "before_commit=2*off->pause");
    let mut silent = destination.start(&[events()]);
    silent.send(&event(1));
    sleep(SETTLING);
    silent.signal(Signal::STOP);
    destination.unset_env("FAILPOINTS");

    let started = Instant::now();
    destination.sync(&[events()], &event(2));

    println!("The silent client's locks held the next sync up for {:.0?}.", started.elapsed());
    assert_eq!(destination.column("events", "id"), [2]);
}

#[test]
fn two_syncs_with_the_databases_name_in_another_letter_case() {
    let destination = destination();
    let name = destination.values("SELECT current_database()")[0].as_str().unwrap().to_uppercase();
    let destination = destination.with_config("destination_path", format!("md:{name}"));

    destination.sync(&[events()], &event(1));
    let second = destination.sync(&[events()], &event(2));

    assert_eq!(second.warnings(), [""; 0]);
    assert_eq!(destination.column("events", "id"), [1, 2]);
}

#[test]
#[ignore = "needs make test-live"]
fn a_table_that_another_process_creates_just_after_attaching_is_not_overlooked() {
    let streams = [events().generations(1, 1, 7)];
    let delay = format!("remote_statement=1*sleep({})", 3 * SETTLING.as_millis());
    let mut destination = destination().with_env("FAILPOINTS", delay);
    let mut later = destination.start(&streams);
    sleep(SETTLING);
    destination.set_env("FAILPOINTS", "batch_rows=return(1)");
    destination.kill_after_states(&streams, &event(1), 1);

    later.send(&[&event(2)[..], &[complete("events")]].concat());
    let later = later.finish();

    println!("With a stale catalog, the sync warned: {:?}", later.warnings());
    later.assert_success();
    assert_eq!(destination.column("events", "id"), [1, 2]);
}

#[test]
fn a_catalog_of_50_000_fields_and_a_value_of_20_mb() {
    let fields =
        |stream: Stream| (0..500).fold(stream, |it, n| it.field(&format!("a_field_of_20_ch_{n:03}"), "boolean"));
    let stream =
        |number| Stream::new(&format!("t{number}")).fields(&[("id", "integer"), ("text", "string")]).dedup(&["id"]);
    let (destination, streams) = (destination(), Vec::from_iter((0..100).map(stream).map(fields)));
    let text: String = std::iter::repeat_with(fastrand::alphanumeric).take(20_000_000).collect();

    destination.sync(&streams, &[record("t0", json!({"id": 1}))]);
    destination.sync(&streams, &[record("t0", json!({"id": 1, "text": text}))]);

    assert!(destination.column("t0", "text") == [text]);
    let statements = take_statements(&destination);
    assert!(statements.iter().all(|sql| sql.len() < 256 << 10));
    assert!(statements.len() <= 20 * statements.iter().filter(|sql| *sql == "COMMIT").count());
}

#[test]
fn a_merge_reads_the_stored_table_on_the_server() {
    let (rehearsal, destination, streams) = (stand_in(), destination(), [events().dedup(&["id"])]);
    for target in [&rehearsal, &rehearsal, &destination] {
        target.sync(&streams, &event(1));
    }
    let (connection, keys) = (destination.connect(), destination.folder().join("keys.parquet"));
    let mut statements = take_statements(&rehearsal);
    statements.retain(|sql| sql.contains("\"events\" AS stored"));
    assert_eq!(statements.len(), 2, "a lookup and a DELETE");

    for sql in statements {
        let (before, rest) = sql.split_once("read_parquet('").unwrap();
        let column = before.strip_suffix(" FROM ").map_or("id", |select| select.rsplit(' ').next().unwrap());
        connection.execute_batch(&format!("COPY (SELECT 1 AS {column}) TO '{}'", keys.display())).unwrap();
        let sql = format!("EXPLAIN {before}read_parquet('{}'{}", keys.display(), rest.split_once('\'').unwrap().1);
        let plan: String = connection.query_row(&sql.replace("\"warehouse\".", ""), [], |row| row.get(1)).unwrap();

        println!("{plan}");
        // MotherDuck marks each operator as local (L) or remote (R).
        let operators =
            Vec::from_iter(plan.split('│').filter(|cell| cell.contains("SEQ_SCAN") || cell.contains("_JOIN")));
        let is_live = destination.target() == Target::Live;
        assert!(!operators.is_empty() && operators.iter().all(|cell| cell.contains("(R)") == is_live), "{plan}");
    }
}
