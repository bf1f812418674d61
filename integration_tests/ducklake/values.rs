//! Values that DuckLake or Parquet would change or overlook, left to themselves.

use super::{CATALOGS, local_lake};
use crate::harness::{Catalog, Destination, Storage, Stream, json, raw_record, record};

#[test]
#[ignore = "needs make test-ducklake"]
fn types_that_parquet_cannot_hold_give_way_to_ones_that_it_can() {
    let overrides = json!([{"stream": "t", "field": "big", "type": "HUGEINT"}]);
    let destination = local_lake().with_config("column_types", overrides);
    let streams = [Stream::new("t").fields(&[("big", "integer"), ("at", "timetz")])];
    let records = [
        raw_record("t", r#"{"big": 90071992547409930000000000000001, "at": "10:00:00+02:00"}"#),
        raw_record("t", r#"{"big": 170141183460469231731687303715884105727}"#),
    ];

    destination.sync(&streams, &records[..1]);
    destination.sync(&streams, &records[1..]);

    assert_eq!(destination.columns("t"), ["big DECIMAL(38,0)", "at VARCHAR"]);
    let rows =
        [json!({"big": "90071992547409930000000000000001", "at": "10:00:00+02:00"}), json!({"big": null, "at": null})];
    assert_eq!(destination.rows("t"), rows);
    assert_eq!(destination.column("t", "_airbyte_meta->>'$.changes[0].field'"), [json!(null), json!("big")]);
}

/// DuckLake replaces these in the SQL that it sends to its catalog, inlined rows and files' statistics included.
#[test]
#[ignore = "needs make test-ducklake"]
fn keys_that_look_like_ducklakes_placeholders_are_kept_and_found() {
    for catalog in CATALOGS {
        let destination = Destination::on_lake(catalog, Storage::Folder);
        let streams = [Stream::new("t").fields(&[("key", "string"), ("version", "integer")]).dedup(&["key"])];
        let sync = |keys: &[&str], version: u64| {
            let records: Vec<_> = keys.iter().map(|key| record("t", json!({"key": key, "version": version}))).collect();
            destination.sync(&streams, &records);
        };

        sync(&["b", "{SNAPSHOT_ID}", "{METADATA_CATALOG}"], 1);
        sync(&["a\0z"], 1);
        sync(&["b"], 2);
        sync(&["{SNAPSHOT_ID}", "a\0z"], 2);

        let rows = destination.values("SELECT key || version FROM t ORDER BY 1");
        assert_eq!(rows, ["a\0z2", "b2", "{METADATA_CATALOG}1", "{SNAPSHOT_ID}2"], "{catalog:?}");
    }
}

#[test]
#[ignore = "needs make test-ducklake"]
fn a_commit_that_the_catalog_refuses_is_reported_without_the_records() {
    let destination = Destination::on_lake(crate::harness::Catalog::Postgres, Storage::Folder);
    let streams = [Stream::new("t").field("note", "string")];
    destination.sync(&streams, &[]);
    destination.execute(
        "CALL postgres_execute('__ducklake_metadata_warehouse',
                               'ALTER TABLE ducklake_file_column_stats ADD CHECK (min_value NOT LIKE ''private%'')')",
    );

    let run = destination.write(&streams, &[record("t", json!({"note": "private: Connection refused"}))]);

    assert_eq!(run.failure().failure_type, "system_error");
    assert!(!run.stdout.contains("private"), "{}", run.stdout);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn on_sqlite_a_field_named_rowid_is_appended_but_not_deduplicated() {
    let destination = Destination::on_lake(Catalog::Sqlite, Storage::Folder);
    let stream = Stream::new("t").fields(&[("id", "integer"), ("rowid", "integer")]);
    let rows = [1, 2].map(|id| record("t", json!({"id": id, "rowid": 0})));
    destination.sync(std::slice::from_ref(&stream), &rows);

    let run = destination.write(&[stream.dedup(&["id"])], &rows[..1]);

    run.assert_failure("config_error", &["rowid", "SQLite"]);
    assert_eq!(destination.count("t"), 2);
}
