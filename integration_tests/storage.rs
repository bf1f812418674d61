//! How a local file stores its tables: its format, its compression, and very wide ones in little memory.

use crate::harness::*;

fn wide(columns: usize) -> Stream {
    (1..columns).fold(Stream::new("t").field("id", "integer"), |stream, at| stream.field(&format!("c{at}"), "number"))
}

/// Each has a value in one column besides its id.
fn sparse_rows(columns: usize, ids: std::ops::Range<usize>) -> Vec<Message> {
    ids.map(|id| record("t", json!({"id": id, format!("c{}", 1 + id % (columns - 1)): id as f64 / 4.0}))).collect()
}

fn compressions(destination: &Destination, segment_type: &str) -> Vec<Value> {
    destination.values(&format!(
        "SELECT DISTINCT compression FROM pragma_storage_info('t') WHERE segment_type = '{segment_type}'"
    ))
}

#[test]
fn text_is_compressed_however_long_some_of_it_is() {
    let text = Stream::new("t").field("text", "string");
    let documents = text.clone().fields(&["a", "b", "c", "d"].map(|name| (name, "object")));
    let length = |row: usize| if row == 7 { 10_000 } else { 100 };
    let rows: Vec<_> =
        (0..1000).map(|row| record("t", json!({"text": format!("{row} ").repeat(length(row))}))).collect();
    for stream in [text, documents] {
        let destination = Destination::local();
        destination.sync(&[stream], &rows);
        assert_eq!(compressions(&destination, "VARCHAR"), ["ZSTD"]);
        assert_eq!(destination.column("t", "text")[7], "7 ".repeat(10_000));
    }
}

#[test]
fn a_wide_catalog_leaves_floats_their_compression() {
    let destination = Destination::local();
    destination.check().assert_success();
    let rows: Vec<_> = (0..5000).map(|id| record("t", json!({"id": id, "c1": f64::from(id) / 100.0}))).collect();
    destination.sync(&[wide(400)], &rows);
    assert!(compressions(&destination, "DOUBLE").contains(&json!("ALP")));
}

#[test]
fn wide_rows_keep_their_order_over_several_loads() {
    let destination = Destination::local().with_config("threads", 2);
    destination.sync(&[wide(260)], &sparse_rows(260, 0..70_000));

    assert_eq!(destination.count("t"), 70_000);
    let is_wrong = "id <> rowid OR c9 IS DISTINCT FROM CASE WHEN id % 259 = 8 THEN id / 4 END";
    assert_eq!(destination.values(&format!("SELECT count(*) FROM t WHERE {is_wrong}")), [0]);
}

#[test]
fn wide_tables_are_merged_in_little_memory() {
    for columns in [400, 1000] {
        let destination = Destination::local().with_config("memory_limit", "512MiB").with_config("threads", 4);
        destination.check().assert_success();
        for ids in [0..35_000, 30_000..37_500] {
            destination.sync(&[wide(columns).dedup(&["id"])], &sparse_rows(columns, ids));
        }
        assert_eq!(destination.count("t"), 37_500, "{columns} columns");
    }
}

/// These are the widest tables that keep standard blocks in this memory, and that would fill it with four each.
#[test]
fn wide_tables_are_appended_to_in_little_memory() {
    for columns in [409, 510] {
        let destination = Destination::local().with_config("memory_limit", "512MiB");
        for ids in [0..20_000, 20_000..40_000] {
            destination.sync(&[wide(columns)], &sparse_rows(columns, ids));
        }
        assert_eq!(destination.count("t"), 40_000, "{columns} columns");
    }
}

#[test]
fn an_existing_file_keeps_its_format() {
    let format = "SELECT tags['storage_version'] || ' ' || block_size
                  FROM duckdb_databases() JOIN pragma_database_size() USING (database_name)
                  WHERE database_name = current_database()";
    for (version, block_bytes) in [("v1.0.0", 262_144), ("v1.2.0", 131_072)] {
        let destination = Destination::local();
        let file = destination.file().display();
        let creation = format!("ATTACH '{file}' (STORAGE_VERSION '{version}', BLOCK_SIZE {block_bytes})");
        duckdb::Connection::open_in_memory().unwrap().execute_batch(&creation).unwrap();

        destination.sync(&[wide(3)], &sparse_rows(3, 0..10));

        assert_eq!(destination.count("t"), 10);
        assert_eq!(destination.values(format), [format!("{version}+ {block_bytes}")]);
    }
}
