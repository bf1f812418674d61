//! Streams with large rows are written in small row groups, also into tables that have standard ones.

use crate::harness::*;

/// More than a small row group holds, and less than a standard one.
const STORED_ROWS: u64 = 50_000;

fn narrow() -> Stream {
    Stream::new("events").field("id", "integer")
}

fn large() -> Stream {
    narrow().fields(&[("a", "object"), ("b", "object"), ("c", "object"), ("d", "object")])
}

fn events(ids: std::ops::Range<u64>) -> Vec<Message> {
    ids.map(|id| record("events", json!({"id": id, "a": {"id": id}}))).collect()
}

fn assert_holds_ids_in_order(destination: &Destination, count: u64) {
    let misplaced = destination.values("SELECT count(*) FROM events WHERE id <> rowid");
    assert_eq!((destination.count("events"), misplaced), (count, vec![json!(0)]));
}

#[test]
fn several_loads_at_once_keep_the_order_of_arrival() {
    let destination = Destination::local();
    destination.sync(&[large()], &events(0..130_001));

    assert_holds_ids_in_order(&destination, 130_001);
    assert_eq!(destination.values("SELECT count(*) FROM events WHERE a->>'id' <> id::VARCHAR"), [json!(0)]);
}

#[test]
fn a_dedup_on_many_threads_writes_its_rows_once() {
    let destination = Destination::local().with_config("threads", 4);
    let noise = || String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(100));
    let rows: Vec<_> = (0..110_000).map(|id| record("events", json!({"id": id, "a": {"noise": noise()}}))).collect();
    destination.sync(&[large().dedup(&["id"])], &rows);

    assert_eq!(destination.count("events"), 110_000);
    let is_tight = "SELECT free_blocks * 10 < total_blocks FROM pragma_database_size()
                    WHERE database_name = current_database()";
    assert_eq!(destination.values(is_tight), [true]);
}

#[test]
fn check_does_not_merge_small_row_groups() {
    let destination = Destination::local();
    destination.sync(&[large()], &events(0..STORED_ROWS));
    let groups = || destination.values("SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('events')");
    assert_eq!(groups(), [3]);

    destination.check().assert_success();

    assert_eq!(groups(), [3]);
}

#[test]
fn new_columns_and_rows_leave_a_standard_row_group_whole() {
    let destination = Destination::local();
    destination.sync(&[narrow()], &events(0..STORED_ROWS));
    destination.sync(&[large()], &events(STORED_ROWS..STORED_ROWS + 5));

    assert_holds_ids_in_order(&destination, STORED_ROWS + 5);
}

#[test]
fn recovered_rows_with_new_columns_leave_a_standard_row_group_whole() {
    let destination = Destination::local();
    destination.sync(&[narrow()], &events(0..STORED_ROWS));
    let unfinished = destination.write(&[large().generations(2, 2, 2)], &events(STORED_ROWS..STORED_ROWS + 5));
    unfinished.assert_failure("transient_error", &["events"]);

    destination.sync(&[large().generations(2, 0, 3)], &[]);

    assert_eq!(destination.values("SELECT count(DISTINCT id) FROM events"), [json!(STORED_ROWS + 5)]);
}

#[test]
fn a_log_that_another_program_left_is_replayed_whole() {
    let destination = Destination::local();
    destination.sync(&[narrow()], &events(0..STORED_ROWS));
    destination.execute(&format!(
        "PRAGMA disable_checkpoint_on_shutdown;
         ALTER TABLE events ADD COLUMN note VARCHAR;
         INSERT INTO events (id) VALUES ({STORED_ROWS})"
    ));

    destination.sync(&[large()], &[]);

    assert_holds_ids_in_order(&destination, STORED_ROWS + 1);
}
