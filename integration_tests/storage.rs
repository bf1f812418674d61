//! How a local file stores its tables: its format, its compression, and many, wide or large ones in little memory.

use crate::harness::*;

fn wide(columns: usize) -> Stream {
    (1..columns).fold(Stream::new("t").field("id", "integer"), |stream, at| stream.field(&format!("c{at}"), "number"))
}

/// Each has a value in one column besides its id.
fn sparse_rows(columns: usize, ids: std::ops::Range<usize>) -> Vec<Message> {
    ids.map(|id| record("t", json!({"id": id, format!("c{}", 1 + id % (columns - 1)): id as f64 / 4.0}))).collect()
}

fn little_memory() -> Destination {
    Destination::local().with_config("memory_limit", "128MiB")
}

fn compressions(destination: &Destination, segment_type: &str) -> Vec<Value> {
    destination.values(&format!(
        "SELECT DISTINCT compression FROM pragma_storage_info('t') WHERE segment_type = '{segment_type}'"
    ))
}

#[test]
fn text_is_compressed_however_long_some_of_it_is() {
    let length = |row: usize| if row == 7 { 10_000 } else { 100 };
    let rows: Vec<_> =
        (0..1000).map(|row| record("t", json!({"text": format!("{row} ").repeat(length(row))}))).collect();
    let destination = Destination::local();

    destination.sync(&[Stream::new("t").field("text", "string")], &rows);

    assert_eq!(compressions(&destination, "VARCHAR"), ["ZSTD"]);
    assert_eq!(destination.column("t", "text")[7], "7 ".repeat(10_000));
}

#[test]
fn a_wide_catalog_leaves_floats_their_compression() {
    let destination = Destination::local();
    destination.check().assert_success();
    let rows: Vec<_> = (0..5000).map(|id| record("t", json!({"id": id, "c1": f64::from(id) / 100.0}))).collect();
    destination.sync(&[wide(400)], &rows);
    assert!(compressions(&destination, "DOUBLE").contains(&json!("ALP")));
}

/// In 128 MiB, 180 columns are as tight as 800 are in 512 MiB. The second width just leaves room for large batches.
#[test]
fn a_wide_stream_joins_a_file_of_standard_blocks_and_syncs_on_in_every_mode() {
    for columns in [180, 105] {
        for stream in [wide(columns), wide(columns).dedup(&["id"]), wide(columns).overwrite()] {
            let destination = little_memory();
            destination.sync(&[Stream::new("narrow")], &[]);
            let streams = [stream];
            for ids in [0..100, 100..200, 200..20_000] {
                destination.sync(&streams, &[sparse_rows(columns, ids), vec![complete("t")]].concat());
            }
            let is_right = format!("c9 IS NOT DISTINCT FROM CASE WHEN id % {} = 8 THEN id / 4 END", columns - 1);
            assert_eq!(destination.values(&format!("SELECT count(*) FROM t WHERE id >= 200 AND {is_right}")), [19_800]);
        }
    }
}

#[test]
fn a_stream_too_wide_for_the_memory_is_refused_alone_and_told_what_it_needs() {
    let mut destination = little_memory();
    let streams = [Stream::new("narrow").field("id", "integer"), wide(300)];
    destination.sync(&streams[..1], &[]);
    let records = [vec![record("narrow", json!({"id": 1}))], sparse_rows(300, 0..10)].concat();

    destination.save_inputs(&streams);
    let plan = destination.spawn(&["plan", "--config", "config.json", "--catalog", "catalog.json"]).finish_plain();
    let printed = String::from_utf8([plan.stdout, plan.stderr].concat()).unwrap();
    assert!(printed.contains("304 columns need a memory_limit of 197.0 MiB"), "{printed}");
    destination.write(&streams, &records).assert_failure("config_error", &["memory_limit of 197.0 MiB"]);
    assert_eq!((destination.tables(), destination.count("narrow")), (vec!["main.narrow".to_owned()], 1));

    destination.set_config("memory_limit", "197MiB");
    for _ in 0..2 {
        destination.sync(&streams, &records);
    }
    assert_eq!(destination.count("t"), 20);
}

#[test]
fn a_new_file_gets_blocks_small_enough_for_its_widest_stream() {
    let destination = little_memory();
    for ids in [0..3_000, 2_000..5_000] {
        destination.sync(&[wide(500).dedup(&["id"])], &sparse_rows(500, ids));
    }

    assert_eq!(destination.count("t"), 5_000);
    let block_bytes = "SELECT block_size FROM pragma_database_size() WHERE database_name = current_database()";
    assert_eq!(destination.values(block_bytes), [32 << 10]);
}

/// Written at once, their columns' blocks would take eight times the memory.
#[test]
fn many_tables_are_written_in_little_memory_in_every_mode() {
    let table = |number: usize| {
        let stream = (0..20).fold(Stream::new(&format!("t{number}")).field("id", "integer"), |stream, at| {
            stream.field(&format!("c{at}"), "string")
        });
        [stream.clone(), stream.clone().dedup(&["id"]), stream.overwrite()][number % 3].clone()
    };
    let streams: Vec<_> = (0..90).map(table).collect();
    let destination = little_memory();
    for sync in 0..2 {
        let messages = (0..90).map(|number| format!("t{number}")).flat_map(|name| {
            [record(&name, json!({"id": 1, "c0": format!("sync {sync}")})), state(&name, sync), complete(&name)]
        });
        destination.sync(&streams, &messages.collect::<Vec<_>>());
    }

    let values = ["t87", "t88", "t89"].map(|table| destination.column(table, "c0"));
    assert_eq!(values, [&["sync 0", "sync 1"][..], &["sync 1"], &["sync 1"]]);
}

/// Together the documents are larger than the memory, and DuckDB reads 2,048 values at once.
#[test]
fn documents_load_and_are_replaced_in_little_memory_in_every_mode() {
    let stream = Stream::new("t").field("id", "integer").field("body", "string");
    let documents = |letter: &str| {
        let document = |id| record("t", json!({"id": id, "body": letter.repeat(250_000)}));
        (0..300).map(document).chain([complete("t")]).collect::<Vec<_>>()
    };
    for (stream, rows) in [(stream.clone(), 600), (stream.clone().dedup(&["id"]), 300), (stream.overwrite(), 300)] {
        let (destination, streams) = (Destination::local().with_config("memory_limit", "64MiB"), [stream]);
        for letter in ["a", "b"] {
            destination.sync(&streams, &documents(letter));
        }

        assert_eq!(destination.count("t"), rows);
        assert_eq!(destination.values("SELECT count(*) FROM t WHERE body = repeat('b', 250000)"), [300]);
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
