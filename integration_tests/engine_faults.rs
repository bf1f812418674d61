//! Faults of DuckDB 1.5 that the connector works around, shown without the connector.
//!
//! When one of these tests fails on a newer DuckDB, the fault is gone and its workaround may go too.

use duckdb::Connection;

use crate::harness::*;

/// Commits the statements and leaves them in the WAL, as a crash does.
fn crash_after(destination: &Destination, statements: &str) {
    destination.execute(&format!("PRAGMA disable_checkpoint_on_shutdown; {statements}"));
    assert!(destination.folder().join("warehouse.duckdb.wal").exists());
}

/// Why the transaction of a swap only drops and renames. See <https://github.com/duckdb/duckdb/issues/22124>.
#[test]
fn wal_replay_silently_alters_a_transaction_that_deletes_from_a_table_and_renames_it() {
    let delete = "DELETE FROM staging WHERE label = 'loser'";
    let swap = "DROP TABLE t; ALTER TABLE staging RENAME TO t";
    let together = format!("BEGIN; {delete}; {swap}; COMMIT");
    let apart = format!("{delete}; BEGIN; {swap}; COMMIT");
    for (statements, is_replayed_whole) in [(together, false), (apart, true)] {
        let destination = Destination::local();
        destination.execute(
            "CREATE TABLE t AS SELECT 'old' AS label;
             CREATE TABLE staging AS SELECT unnest(['loser', 'new']) AS label",
        );

        crash_after(&destination, &statements);

        // Depending on the tables, the replay loses the deletion or the whole transaction.
        let labels = destination.values("SELECT label FROM t");
        assert_eq!(labels == ["new"], is_replayed_whole, "{statements}: {labels:?}");
    }
}

/// Why a type changes by a copy of the table. See <https://github.com/duckdb/duckdb/issues/20543>.
#[test]
fn wal_replay_fails_on_an_alter_that_needs_a_function() {
    for (columns, alter) in [
        ("n INTEGER", "ALTER TABLE t ALTER n TYPE VARCHAR USING upper(n::VARCHAR)"),
        ("seen TIMESTAMPTZ DEFAULT now()", "ALTER TABLE t ADD COLUMN n INTEGER"),
    ] {
        let destination = Destination::local();
        destination.execute(&format!("CREATE TABLE t ({columns}); INSERT INTO t DEFAULT VALUES"));

        crash_after(&destination, alter);

        let error = Connection::open(destination.file()).expect_err(alter).to_string();
        assert!(error.contains("replaying WAL"), "{alter}: {error}");
    }
}

/// Why a table's columns change before its rows do. See <https://github.com/duckdb/duckdb/issues/20570>.
#[test]
fn a_transaction_that_deletes_rows_and_then_adds_a_column_cannot_commit() {
    let destination = Destination::local();
    destination.execute("CREATE TABLE t AS FROM range(3) AS numbers(n)");
    let connection = destination.connect();

    connection.execute_batch("BEGIN; DELETE FROM t WHERE n = 1; ALTER TABLE t ADD COLUMN added INTEGER").unwrap();
    let error = connection.execute_batch("COMMIT").unwrap_err().to_string();

    assert!(error.contains("altered"), "{error}");
    connection
        .execute_batch("BEGIN; ALTER TABLE t ADD COLUMN added INTEGER; DELETE FROM t WHERE n = 1; COMMIT")
        .unwrap();
}
