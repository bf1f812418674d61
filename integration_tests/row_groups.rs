//! Large rows are written in small row groups, also into tables that have standard ones.

use std::ops::Range;

use duckdb::Connection;

use crate::harness::*;

/// More than a small row group holds, and less than a standard one.
const STORED_ROWS: u64 = 20_000;

fn events() -> Stream {
    Stream::new("events").field("id", "integer").field("text", "string")
}

fn small(ids: Range<u64>) -> Vec<Message> {
    ids.map(|id| record("events", json!({"id": id}))).collect()
}

fn large(ids: Range<u64>) -> Vec<Message> {
    ids.map(|id| record("events", json!({"id": id, "text": format!("{id:08}").repeat(500)}))).collect()
}

/// A batch then holds about 6,500 large rows.
fn with_two_writers() -> Destination {
    Destination::local().with_config("memory_limit", "256MiB").with_config("threads", 2)
}

fn row_groups(destination: &Destination) -> Vec<Value> {
    let rows = "SELECT sum(count) FROM pragma_storage_info('events') WHERE column_path = '[0]' GROUP BY row_group_id";
    destination
        .connect_read_only()
        .prepare(&format!("{rows} ORDER BY row_group_id"))
        .unwrap()
        .query_map([], |row| row.get::<_, i64>(0))
        .unwrap()
        .map(|rows| json!(rows.unwrap()))
        .collect()
}

fn assert_holds_ids_in_order(destination: &Destination, count: u64) {
    let is_wrong = "id <> rowid OR text <> repeat(printf('%08d', id), 500)";
    let wrong = destination.values(&format!("SELECT count(*) FROM events WHERE {is_wrong}"));
    assert_eq!((destination.count("events"), wrong), (count, vec![json!(0)]));
}

#[test]
fn several_flushes_at_once_keep_the_order_of_arrival() {
    let destination = with_two_writers();
    destination.sync(&[events()], &large(0..20_000));

    assert_eq!(row_groups(&destination)[..3], [4096, 4096, 4096]);
    assert_holds_ids_in_order(&destination, 20_000);
    assert_eq!(destination.count("airbyte_internal._airbyte_writers"), 2);
}

#[test]
fn a_merge_of_several_row_groups_stores_no_row_twice() {
    let destination = with_two_writers();
    destination.sync(&[events().dedup(&["id"])], &[large(0..9_000), large(6_000..12_000)].concat());

    let stored: u64 = row_groups(&destination).iter().filter_map(Value::as_u64).sum();
    let right =
        destination.values("SELECT count(DISTINCT id) FROM events WHERE text = repeat(printf('%08d', id), 500)");
    assert_eq!((stored, right), (12_000, vec![json!(12_000)]));
}

#[test]
fn small_rows_get_standard_row_groups() {
    let destination = with_two_writers();
    destination.sync(&[events()], &small(0..130_000));
    assert_eq!(row_groups(&destination), [122_880, 7_120]);
}

#[test]
fn new_columns_and_large_rows_leave_a_standard_row_group_whole() {
    let destination = with_two_writers();
    destination.sync(&[Stream::new("events").field("id", "integer")], &small(0..STORED_ROWS));
    destination.sync(&[events()], &large(STORED_ROWS..STORED_ROWS + 8_000));

    assert_eq!(row_groups(&destination)[..2], [STORED_ROWS, 4096]);
    assert_holds_ids_in_order(&destination, STORED_ROWS + 8_000);
}

fn leave_a_wal_that_alters(connection: Connection, table: &str) {
    let statements = format!(
        "CREATE TABLE {table} AS SELECT range AS id FROM range({STORED_ROWS});
         CHECKPOINT;
         PRAGMA disable_checkpoint_on_shutdown;
         ALTER TABLE {table} ADD COLUMN text VARCHAR;
         INSERT INTO {table} (id) VALUES ({STORED_ROWS})"
    );
    connection.execute_batch(&statements).unwrap();
}

#[test]
fn a_wal_that_another_program_leaves_during_the_sync_is_replayed_whole() {
    let destination = with_two_writers();
    let mut running =
        destination.start_and_await_states(&[events()], &[large(0..8_000), vec![state("events", 1)]].concat(), 1);

    leave_a_wal_that_alters(destination.connect_when_free(), "theirs");
    running.send(&large(8_000..16_000));
    running.finish().assert_success();

    assert_eq!(destination.values("SELECT count(DISTINCT id) FROM theirs"), [STORED_ROWS + 1]);
    assert_eq!(row_groups(&destination)[0], 4096);
    assert_holds_ids_in_order(&destination, 16_000);
}

/// Why the connector uses standard row groups to replay a WAL, and to alter a table.
/// When this fails on a newer DuckDB, the fault is gone.
#[test]
fn duckdb_cannot_replay_a_wal_with_smaller_row_groups_than_it_was_written_with() {
    let destination = Destination::local();
    leave_a_wal_that_alters(destination.connect(), "t");

    let connection = Connection::open_in_memory().unwrap();
    let attach = format!("ATTACH '{}' AS file (ROW_GROUP_SIZE 2048); CHECKPOINT file", destination.file().display());
    let count = |()| connection.query_row("SELECT count(DISTINCT id) FROM file.t", [], |row| row.get::<_, i64>(0));

    assert_ne!(connection.execute_batch(&attach).and_then(count).ok(), Some(STORED_ROWS as i64 + 1));
}
