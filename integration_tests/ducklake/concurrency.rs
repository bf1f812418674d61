//! Several syncs and a reader in one lake.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use super::{CATALOGS, assert_each_row_is_there_once, completions, messages, server_lake, streams, whole_sync};
use crate::harness::{Catalog, Destination, Storage, for_each_in_parallel};

const SCHEMAS: [&str; 2] = ["ants", "bees"];

/// Runs a sync for each of [`SCHEMAS`] at the same time, in many small commits.
fn sync_side_by_side(destination: &Destination, generation: i64, first: u64, last: u64) {
    let running = SCHEMAS.map(|schema| {
        destination.save_inputs(&[]);
        let catalog = format!("{schema}.json");
        destination.save(&catalog, crate::harness::catalog(&streams(schema, generation)).to_string());
        (schema, catalog)
    });
    thread::scope(|scope| {
        for (schema, catalog) in &running {
            let mut running = destination.spawn(&["write", "--config=config.json", "--catalog", catalog]);
            scope.spawn(move || {
                running.send(&whole_sync(schema, first..=last));
                let run = running.finish();
                run.assert_success();
                assert_eq!(run.checkpoints(), Vec::from_iter(first..=last));
            });
        }
    });
    for schema in SCHEMAS {
        assert_each_row_is_there_once(destination, schema, first, last);
    }
}

#[test]
#[ignore = "needs make test-ducklake"]
fn two_first_syncs_at_once_both_succeed() {
    for_each_in_parallel(CATALOGS.into_iter(), |catalog| {
        let destination = Destination::on_lake(catalog, Storage::Folder).with_env("FAILPOINTS", "batch_rows=return(6)");
        sync_side_by_side(&destination, 1, 1, 10);
    });
}

#[test]
#[ignore = "needs make test-ducklake"]
fn syncs_that_do_not_wait_their_turn_retry_their_conflicts() {
    let destination = server_lake()
        .with_config("lock_timeout_seconds", 0)
        .with_env("FAILPOINTS", "batch_rows=return(6);retry_delay_ms=return(20)");
    sync_side_by_side(&destination, 1, 1, 10);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn a_reader_sees_whole_tables_throughout() {
    for (catalog, storage) in [(Catalog::Postgres, Storage::S3), (Catalog::Sqlite, Storage::Folder)] {
        let destination = Destination::on_lake(catalog, storage).with_env("FAILPOINTS", "batch_rows=return(6)");
        sync_side_by_side(&destination, 1, 1, 3);
        let (reader, is_done) = (destination.connect(), &AtomicBool::new(false));

        thread::scope(|scope| {
            let reads = scope.spawn(move || {
                let sql = "SELECT (SELECT count(*) = max(id) AND count(*) = count(DISTINCT id) FROM ants.appended),
                                  (SELECT count(*) FROM ants.merged), (SELECT count(*) FROM ants.replaced)";
                let mut reads = 0;
                while !is_done.load(Relaxed) {
                    let seen: (bool, u64, u64) = reader.query_row(sql, [], |row| row.try_into()).unwrap();
                    assert!(matches!(seen, (true, 3, 3 | 17)), "{seen:?}");
                    reads += 1;
                    thread::sleep(Duration::from_millis(50));
                }
                reads
            });
            let outcome = scope.spawn(|| sync_side_by_side(&destination, 2, 4, 20)).join();
            is_done.store(true, Relaxed);
            assert!(outcome.is_ok() && reads.join().unwrap() > 1);
        });
    }
}

#[test]
#[ignore = "needs make test-ducklake"]
fn a_newer_sync_of_the_same_tables_takes_over_with_the_acknowledged_rows() {
    let destination = server_lake();
    // A refresh acknowledges its states as it goes, which an overwrite does not.
    let [appended, merged, replaced] = streams("main", 1);
    let streams = [appended, merged, replaced.mode("append")];
    let mut older = destination.start_and_await_states(&streams, &messages("main", 1..=2), 2);

    destination.sync(&streams, &whole_sync("main", 3..=4));
    older.send(&[&messages("main", [9])[..], &completions("main")].concat());
    let older = older.finish();

    assert!(older.failure().message.contains("newer sync"), "{}", older.stdout);
    assert_eq!(older.checkpoints(), [1, 2]);
    assert_each_row_is_there_once(&destination, "main", 1, 4);
}
