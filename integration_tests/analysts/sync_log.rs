//! `airbyte_internal.sync_log`, which has a row for each stream in each sync.

use crate::harness::*;
use crate::syncs::fixtures::*;

const LOG: &str = "airbyte_internal.sync_log";

/// An expression for each row, in order of sync and then of stream.
#[track_caller]
fn logged(destination: &Destination, expression: &str) -> Vec<Value> {
    destination.values(&format!("SELECT {expression} FROM {LOG} ORDER BY run_id, stream_name"))
}

#[track_caller]
fn statuses(destination: &Destination) -> Vec<Value> {
    logged(destination, "stream_name || ' ' || status")
}

#[test]
fn each_stream_gets_a_row_with_its_table_and_counts() {
    for destination in whole_and_in_parts(Destination::new) {
        let streams = [captured("Merged").namespace("Shop"), items("quiet"), items("replaced").overwrite()];
        let merged = |message: Message| message.namespace("Shop");
        let first = [1, 2, 3].map(|id| [merged(item("Merged", id, 1, "a")), item("replaced", id, 1, "a")]);
        destination.sync(&streams, &first.concat());

        let changes = [item("Merged", 1, "misfit", "b"), deletion("Merged", 2, 2), item("Merged", 4, 1, "c")];
        destination.sync(&streams, &[&changes.map(merged)[..], &[item("replaced", 1, 1, "b")]].concat());

        let last_sync = format!(
            "SELECT * EXCLUDE (run_id, started_at, finished_at) FROM {LOG}
             WHERE run_id = (SELECT max(run_id) FROM {LOG}) ORDER BY stream_name"
        );
        let row = |stream: [Option<&str>; 4], [received, inserted, updated, deleted, changed]: [u8; 5]| {
            json!({
                "stream_namespace": stream[0], "stream_name": stream[1], "table_schema": stream[2], "table_name": stream[3],
                "status": "succeeded", "records_received": received, "rows_inserted": inserted,
                "rows_updated": updated, "rows_deleted": deleted, "values_changed": changed, "error": null,
            })
        };
        let in_main = |name| [None, Some(name), Some("main"), Some(name)];
        assert_eq!(
            destination.query(&last_sync),
            [
                row(["Shop", "Merged", "shop", "merged"].map(Some), [3, 1, 1, 1, 1]),
                row(in_main("quiet"), [0; 5]),
                row(in_main("replaced"), [1, 1, 0, 3, 0]),
            ]
        );
        let is_recent = "started_at <= finished_at AND abs(epoch(now()) - epoch(started_at)) < 600";
        assert_eq!(logged(&destination, is_recent), [true; 6]);
    }
}

#[test]
fn a_killed_sync_is_running_until_the_next_sync_of_its_stream() {
    let destination = Destination::new();
    destination.kill_after_states(&[items("a"), items("b")], &[item("a", 1, 1, "a"), global_state(1)], 1);
    assert_eq!(statuses(&destination), ["a running", "b running"]);

    destination.sync(&[items("a")], &[]);

    assert_eq!(statuses(&destination), ["a interrupted", "b running", "a succeeded"]);
    assert_eq!(logged(&destination, "finished_at IS NULL"), [true, true, false]);
}

#[test]
fn a_sync_that_was_fenced_out_stays_interrupted() {
    let destination = Destination::local();
    let older = destination.start_and_await_states(&[items("a")], &[item("a", 1, 1, "a"), state("a", 1)], 1);

    destination.sync(&[items("a")], &[]);
    older.finish().failure();

    assert_eq!(statuses(&destination), ["a interrupted", "a succeeded"]);
}

#[test]
fn a_stream_fails_by_itself_and_its_error_holds_no_record_contents() {
    let destination = Destination::local();
    let streams = [items("fine"), items("strict"), items("unfinished").overwrite()];
    store_old_rows(&destination, &streams);
    destination.execute(&format!("CREATE UNIQUE INDEX one_each ON strict (label); DELETE FROM {LOG}"));

    let mut messages = for_each(&streams, |name| [item(name, 1, 1, "private"), item(name, 2, 1, "private")]);
    messages.extend([complete("fine"), complete("strict")]);
    destination.write(&streams, &messages).failure();

    assert_eq!(statuses(&destination), ["fine succeeded", "strict failed", "unfinished failed"]);
    assert_eq!(logged(&destination, "contains(error, 'private')"), [Value::Null, json!(false), json!(false)]);
    assert_eq!(logged(&destination, "finished_at IS NULL"), [false; 3]);
}

#[test]
fn a_failed_source_fails_each_stream_that_it_did_not_complete_and_is_not_quoted() {
    for mishap in [error_trace("bad key private"), status("cut", "INCOMPLETE"), line(r#"{"type":"RECORD","private"#)] {
        let destination = Destination::new();

        destination
            .write(&[items("cut"), items("done")], &[item("cut", 1, 1, "a"), complete("done"), mishap])
            .failure();

        assert_eq!(statuses(&destination), ["cut failed", "done succeeded"]);
        assert_eq!(logged(&destination, "contains(error, 'private')"), [json!(false), Value::Null]);
        assert_eq!(logged(&destination, "rows_inserted"), [1, 0]);
    }
}

#[test]
fn under_the_platform_a_stream_with_generations_fails_without_its_complete() {
    let destination = Destination::on_platform();

    destination.sync(&[items("a").generations(1, 0, 1)], &[item("a", 1, 1, "a"), state("a", 1)]);

    assert_eq!(statuses(&destination), ["a failed"]);
}

#[test]
fn it_keeps_ninety_days_and_the_last_success_of_each_stream() {
    let destination = Destination::new();
    let age = |days: u32| {
        let earlier = |column| format!("{column} = to_timestamp(epoch({column}) - {days} * 86400)");
        destination.execute(&format!("UPDATE {LOG} SET {}, {}", earlier("started_at"), earlier("finished_at")));
    };
    let streams = [items("active"), items("retired")];
    destination.sync(&streams, &[]);
    destination.sync(&streams, &[]);
    destination.write(&streams, &[error_trace("down")]).failure();
    age(2);
    destination.sync(&streams[..1], &[]);
    age(89);

    destination.sync(&streams[..1], &[]);

    assert_eq!(statuses(&destination), ["retired succeeded", "active succeeded", "active succeeded"]);
}

#[test]
fn a_stream_cannot_take_its_name() {
    let destination = Destination::new();
    let stream = items("sync_log").namespace("airbyte_internal").overwrite();

    destination.sync(&[stream], &[item("sync_log", 1, 1, "a").namespace("airbyte_internal")]);

    assert_eq!(logged(&destination, "table_name"), ["sync_log_1"]);
    assert_eq!(labels(&destination, "airbyte_internal.sync_log_1"), "a");
}
