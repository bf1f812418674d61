//! Databases that version 0.1.0 wrote carry on without loss. `remake.py` shows what is in them.

use std::path::Path;
use std::process::Command;

use crate::harness::*;
use crate::syncs::fixtures::*;

fn unpack(archive: &str, destination: &Destination) {
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("integration_tests/upgrade/{archive}.tar.gz"));
    let status = Command::new("tar").arg("-xzf").arg(archive).current_dir(destination.folder()).status().unwrap();
    assert!(status.success());
    assert_eq!(format_version(destination), [1]);
}

fn format_version(destination: &Destination) -> Vec<Value> {
    destination.values("SELECT version FROM airbyte_internal._airbyte_format")
}

fn stream(name: &str) -> Stream {
    deduped(name).field(DELETED_AT, "string")
}

#[test]
fn every_kind_of_stored_key_goes_on_matching() {
    let nested = json!({"type": "object", "properties": {"inner": {"type": "integer"}}});
    let cases = [
        (stream("append").mode("append"), json!(1), "kept new old old"),
        (stream("overwrite").overwrite(), json!(1), "new"),
        (stream("dedup"), json!(1), "kept new"),
        (stream("nulled"), json!(u64::MAX), "kept new"),
        (stream("rounded").field("id", "timestamp"), json!("2024-03-01T09:00:00.0000001"), "kept new"),
        (stream("offset").field("id", "timestamp"), json!("2024-03-01T09:00:00+02:00"), "kept new"),
        (stream("unsorted").field("id", "object"), json!({"a": 0, "b": 1}), "kept new"),
        (
            stream("nested").field("id", nested).set("/primary_key", json!([["id", "inner"]])),
            json!({"inner": 1}),
            "kept new",
        ),
    ];
    let streams = cases.clone().map(|(stream, ..)| stream);
    let messages = cases.clone().map(|(stream, key, _)| item(name_of(&stream), key, 3, "new"));
    let destination = Destination::local();
    unpack("clean", &destination);

    destination.plan(&streams);
    assert_eq!(format_version(&destination), [1]);
    destination.sync(&streams, &messages);

    assert_labels(&destination, cases.iter().map(|(stream, _, labels)| (name_of(stream), *labels)));
    assert_eq!(destination.tables().len(), streams.len());
    assert_eq!(format_version(&destination), [2]);
}

fn killed_streams() -> [Stream; 5] {
    [
        stream("append").mode("append"),
        stream("dedup"),
        refresh(stream("refresh").mode("append"), 2),
        refresh(stream("refresh_dedup"), 2),
        stream("overwrite").overwrite(),
    ]
}

fn killed_database() -> Destination {
    let destination = Destination::local();
    unpack("killed", &destination);
    assert!(destination.folder().join("warehouse.duckdb.wal").exists());
    assert_eq!(destination.staging_tables().len(), 4);
    destination
}

fn retry(destination: &Destination) -> Run {
    let streams = killed_streams();
    destination.write(&streams, &for_each(&streams, |name| [item(name, 3, 1, "new"), complete(name)]))
}

#[track_caller]
fn assert_the_retry_finishes(destination: &Destination) {
    retry(destination).assert_success();
    let expected =
        ["deleted new old old old staged stale", "new old staged", "deleted new staged stale", "new staged", "new"];
    let streams = killed_streams();
    assert_labels(destination, streams.iter().map(name_of).zip(expected));
    assert_nothing_waits(destination);
}

#[test]
fn a_killed_sync_is_finished_from_its_wal_and_staging() {
    assert_the_retry_finishes(&killed_database());
}

#[test]
fn a_killed_sync_is_finished_after_a_user_has_checkpointed_the_file() {
    let destination = killed_database();
    destination.execute("CHECKPOINT");

    assert_the_retry_finishes(&destination);
}

#[test]
fn staging_outlasts_a_migration_by_another_connection() {
    let destination = killed_database();

    let run = destination.sync(&[items("other")], &[item("other", 1, 1, "a")]);

    assert_eq!(run.warnings_about("\"dedup\"").len(), 1, "{}", run.stdout);
    assert_eq!(format_version(&destination), [2]);
    assert_the_retry_finishes(&destination);
}

#[cfg(feature = "test-hooks")]
#[test]
fn a_kill_during_the_migration_loses_nothing() {
    for passes in 0.. {
        let mut destination = killed_database();
        destination.set_env("FAILPOINTS", format!("after_commit={passes}*off->return"));
        if !destination.write(&killed_streams(), &[]).was_killed() {
            assert!(passes > 0, "the sync never committed");
            break;
        }

        destination.unset_env("FAILPOINTS");
        assert_the_retry_finishes(&destination);
    }
}
