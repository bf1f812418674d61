//! DuckLake's own faults, shown without the connector. When one of these fails, its workaround may go.

use std::time::Duration;

use super::local_lake;
use super::proxy::{CATALOG_COMMIT, Cut, Proxy};
use crate::harness::{Catalog, Destination, Storage, json, lake_setting};

#[test]
#[ignore = "needs make test-ducklake"]
fn a_commit_whose_reply_is_lost_deletes_its_committed_files() {
    let destination = Destination::on_lake(Catalog::Postgres, Storage::Folder);
    let connection = destination.connect();
    let proxy = Proxy::start(&lake_setting("POSTGRES_PORT"), Duration::ZERO, CATALOG_COMMIT, |_| Some(Cut::After));
    let path = destination.lake().path_through(&proxy.port.to_string());
    connection.execute_batch(&format!("ATTACH '{path}' AS cut")).unwrap();

    connection.execute_batch("CREATE TABLE cut.t AS FROM range(100)").unwrap_err();

    let error = connection.execute_batch("FROM t").unwrap_err().to_string();
    assert!(error.contains("No such file"), "{error}");
}

#[test]
#[ignore = "needs make test-ducklake"]
fn two_types_do_not_survive_parquet() {
    let destination = local_lake();
    destination.execute("CREATE TABLE t AS SELECT 9007199254740993::HUGEINT AS big, '10:00:00+02'::TIMETZ AS clock");

    assert_eq!(destination.query("FROM t"), [json!({"big": 9007199254740992_u64, "clock": "08:00:00+00"})]);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn placeholders_are_replaced_in_filters_and_in_inlined_rows() {
    let destination = local_lake();
    destination.execute(
        "CREATE TABLE stored AS FROM (VALUES ('b'), ('{SNAPSHOT_ID}')) AS keys(key);
         CALL warehouse.set_option('data_inlining_row_limit', 10);
         CREATE TABLE inlined (key VARCHAR);
         INSERT INTO inlined VALUES ('{SNAPSHOT_ID}')",
    );

    assert!(destination.values("FROM stored WHERE key = '{SNAPSHOT_ID}'").is_empty());
    assert_ne!(destination.values("FROM inlined"), ["{SNAPSHOT_ID}"]);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn on_sqlite_a_column_named_rowid_widens_the_deletion_of_inlined_rows() {
    let destination = Destination::on_lake(Catalog::Sqlite, Storage::Folder);
    destination.execute(
        "CALL warehouse.set_option('data_inlining_row_limit', 10);
         CREATE TABLE t (id INTEGER, rowid BIGINT);
         INSERT INTO t VALUES (1, 0), (2, 0);
         DELETE FROM t WHERE id = 1",
    );

    assert_eq!(destination.count("t"), 0);
}
