//! A local file levels off in size, and compacting it changes no row and fails no sync.

use std::ops::Range;

use crate::harness::*;

const BLOCK_BYTES: u64 = 256 << 10;

fn stream(name: &str) -> Stream {
    Stream::new(name).field("id", "integer").field("text", "string")
}

/// Their text does not compress.
fn rows(name: &str, ids: impl Iterator<Item = u64>, bytes: usize) -> Vec<Message> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = || String::from_iter(std::iter::repeat_with(|| rng.alphanumeric()).take(bytes));
    ids.map(|id| record(name, json!({"id": id, "text": noise()}))).collect()
}

fn file_bytes(destination: &Destination) -> u64 {
    destination.file().metadata().unwrap().len()
}

fn fresh_copy_bytes(destination: &Destination) -> u64 {
    let copy = destination.folder().join("copy.duckdb");
    let attach = format!("ATTACH '{}' AS copy (READ_WRITE, STORAGE_VERSION 'v1.3.0')", copy.display());
    destination.connect_read_only().execute_batch(&format!("{attach}; COPY FROM DATABASE warehouse TO copy")).unwrap();
    copy.metadata().unwrap().len()
}

fn number(destination: &Destination, query: &str) -> u64 {
    destination.connect_read_only().query_row(query, [], |row| row.get::<_, i64>(0)).unwrap() as u64
}

fn row_group_count(destination: &Destination, table: &str) -> u64 {
    number(destination, &format!("SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('{table}')"))
}

/// With the deleted ones that still take room.
fn stored_rows(destination: &Destination, table: &str) -> u64 {
    number(destination, &format!("SELECT estimated_size FROM duckdb_tables() WHERE table_name = '{table}'"))
}

/// One row group for each of the ranges, made by another program.
fn add_row_groups(destination: &Destination, table: &str, groups: impl Iterator<Item = Range<u64>>) {
    let insert =
        |ids: Range<u64>| format!("INSERT INTO {table} (id) FROM range({}, {}); CHECKPOINT;", ids.start, ids.end);
    destination.execute(&format!("SET max_vacuum_tasks = 0; {}", groups.map(insert).collect::<String>()));
}

#[test]
fn small_tables_of_a_source_that_lingers_stay_within_twice_a_fresh_copy() {
    let destination = Destination::local();
    let names: Vec<_> = (0..20).map(|table| format!("t{table}")).collect();
    let streams: Vec<_> = names.iter().map(|name| stream(name)).collect();
    let mut largest = 0;
    for sync in 0..6 {
        let records = names.iter().flat_map(|name| rows(name, sync..sync + 1, 10));
        let messages: Vec<_> = records.chain([global_state(sync)]).collect();
        destination.start_and_await_states(&streams, &messages, 1).finish().assert_success();
        largest = largest.max(file_bytes(&destination));
    }

    assert!(largest <= 2 * fresh_copy_bytes(&destination), "{largest} bytes");
    assert_eq!(destination.values("SELECT id FROM t19"), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn the_pauses_of_a_long_sync_do_not_each_take_a_block() {
    let destination = Destination::local();
    let mut running = destination.start(&[stream("t").dedup(&["id"])]);
    let mut sizes = Vec::new();
    for page in 0..12 {
        running.send(&[rows("t", page..page + 1, 10), vec![state("t", page)]].concat());
        running.wait_for_state();
        drop(destination.read_when_free());
        sizes.push(file_bytes(&destination));
    }
    running.kill();

    assert!(sizes[11] <= sizes[2] + 3 * BLOCK_BYTES, "{sizes:?}");
    destination.sync(&[stream("t").dedup(&["id"])], &[]);
    assert_eq!(destination.count("t"), 12);
}

/// In this memory a batch is smaller than the table, so it is rewritten over several checkpoints.
#[test]
fn replaced_rows_give_their_room_back() {
    let destination = Destination::local().with_config("memory_limit", "64MiB");
    let streams = [stream("t").dedup(&["id"])];
    destination.sync(&streams, &rows("t", 0..20_000, 1000));
    let digest = "SELECT bit_xor(hash(t))::VARCHAR FROM t WHERE id % 2 = 1";
    let untouched = destination.values(digest);

    destination.sync(&streams, &rows("t", (0..20_000).step_by(2), 1000));

    let stored = stored_rows(&destination, "t");
    assert!(stored < 22_000, "{stored} rows take room");
    assert_eq!((destination.count("t"), destination.values(digest)), (20_000, untouched));
}

#[test]
fn only_the_tables_that_a_sync_writes_are_compacted() {
    let destination = Destination::local();
    destination.sync(&[stream("ours"), stream("theirs")], &[]);
    for table in ["ours", "theirs"] {
        add_row_groups(&destination, table, (0..5).map(|group| group * 10..group * 10 + 10));
    }

    destination.sync(&[stream("ours")], &rows("ours", 50..51, 10));
    destination.check().assert_success();

    assert_eq!([row_group_count(&destination, "ours"), row_group_count(&destination, "theirs")], [1, 5]);
    assert_eq!(destination.values("SELECT id FROM ours"), Vec::from_iter(0..51));
}

#[test]
fn a_small_sync_rewrites_only_a_share_of_a_large_table() {
    let destination = Destination::local();
    destination.sync(&[stream("t")], &[]);
    destination.execute(
        "SET max_vacuum_tasks = 0;
         INSERT INTO t (id, text) SELECT range, repeat(md5(range::VARCHAR), 125) FROM range(30000);
         CHECKPOINT;
         DELETE FROM t WHERE id % 2 = 0",
    );

    destination.sync(&[stream("t")], &rows("t", 30_000..30_001, 10));

    let moved = stored_rows(&destination, "t") - 30_001;
    assert!((1..7_500).contains(&moved), "{moved} of 15,000 rows were moved");
    assert_eq!(number(&destination, "SELECT count(DISTINCT id) FROM t"), destination.count("t"));
    assert_eq!(destination.count("t"), 15_001);
}

/// They take next to no room in the file, and more than the memory when they are read.
#[test]
fn documents_too_large_to_move_stay_and_fail_nothing() {
    let destination = Destination::local().with_config("memory_limit", "64MiB");
    destination.sync(&[stream("t")], &[]);
    destination.execute(
        "SET max_vacuum_tasks = 0;
         INSERT INTO t (id, text) SELECT range, repeat('x', 100000) FROM range(1000);
         CHECKPOINT;
         DELETE FROM t WHERE id % 10 > 2",
    );

    for id in 1000..1003 {
        destination.sync(&[stream("t")], &rows("t", id..id + 1, 10));
    }

    assert_eq!(destination.count("t"), 303);
    assert!(!destination.folder().join("warehouse.duckdb.wal").exists());
}

#[test]
fn a_table_with_a_generated_column_is_compacted_too() {
    let destination = Destination::local();
    destination.execute("CREATE TABLE t (twice BIGINT AS (2 * id), id BIGINT, text VARCHAR)");

    for id in 0..4 {
        destination.sync(&[stream("t")], &rows("t", id..id + 1, 10));
    }

    assert_eq!(destination.values("SELECT twice FROM t WHERE len(text) = 10"), [0, 2, 4, 6]);
    assert_eq!(row_group_count(&destination, "t"), 1);
}

#[test]
fn tables_whose_rows_cannot_be_moved_keep_them_all() {
    for (columns, stream) in
        [("rowid BIGINT DEFAULT 1", stream("t").field("rowid", "integer")), ("UNIQUE (id)", stream("t"))]
    {
        let destination = Destination::local();
        destination.execute(&format!(
            "CREATE TABLE t (id BIGINT, text VARCHAR, _airbyte_raw_id UUID, _airbyte_extracted_at TIMESTAMPTZ,
                             _airbyte_meta JSON, _airbyte_generation_id BIGINT, {columns})"
        ));
        add_row_groups(&destination, "t", (0..3).map(|id| id..id + 1));

        destination.sync(&[stream], &rows("t", 3..4, 10));

        assert_eq!(destination.values("SELECT id FROM t"), [0, 1, 2, 3], "{columns}");
    }
}

/// Why DuckDB's vacuum is off. When this fails on a newer DuckDB, it may replace the connector's compaction.
#[test]
fn duckdbs_own_vacuum_invalidates_a_database_whose_documents_outgrow_the_memory() {
    let destination = Destination::local();
    let insert = "INSERT INTO t SELECT repeat('x', 100000) || range FROM range(200); CHECKPOINT;";
    destination.execute(&format!("SET max_vacuum_tasks = 0; CREATE TABLE t (text VARCHAR); {}", insert.repeat(5)));
    let checkpoint = |tasks: u32| {
        let settings = format!("SET memory_limit = '64MiB'; SET max_vacuum_tasks = {tasks}");
        destination
            .connect()
            .execute_batch(&format!("{settings}; CREATE OR REPLACE TABLE other (n INTEGER); CHECKPOINT"))
    };

    checkpoint(0).unwrap();
    let error = checkpoint(100).unwrap_err().to_string();

    assert!(error.contains("FATAL"), "{error}");
}
