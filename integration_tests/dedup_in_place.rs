//! In a local file, a dedup with no stored rows to keep may rename its staging table instead of copying it.

use crate::harness::*;
use crate::syncs::fixtures::*;

fn changes_of(name: &str) -> Stream {
    deduped(name).field("_ab_cdc_deleted_at", "string")
}

fn deletion(stream: &str, id: u32, version: u32) -> Message {
    record(stream, json!({"id": id, "version": version, "_ab_cdc_deleted_at": "2026-01-01"}))
}

/// The awaited state makes the sync stage `staged`. The `last` rows are still in memory when input ends.
fn sync_through_staging(destination: &Destination, streams: &[Stream], staged: &[Message], last: &[Message]) {
    let mut running = destination.start_and_await_states(streams, &[staged, &[global_state(1)]].concat(), 1);
    running.send(last);
    running.send(&for_each(streams, |name| [complete(name)]));
    running.finish().assert_success();
}

#[test]
fn the_table_is_the_same_whether_few_or_most_rows_lose() {
    let destination = Destination::local();
    let streams = ["none", "few", "most"].map(changes_of);
    let mut staged = for_each(&streams, |name| [item(name, 1, 5, "a"), item(name, 2, 5, "b"), item(name, 3, 5, "c")]);
    staged.extend([item("few", 4, 1, "deleted"), item("most", 4, 1, "deleted")]);
    staged.extend((0..20).map(|_| item("most", 1, 1, "outdated")));
    let mut last = for_each(&streams, |name| [item(name, 5, 5, "d")]);
    last.extend([item("few", 2, 1, "outdated"), deletion("few", 4, 2), deletion("most", 4, 2)]);

    sync_through_staging(&destination, &streams, &staged, &last);

    assert_labels(&destination, ["none", "few", "most"].map(|table| (table, "a b c d")));
    assert_no_staging(&destination);
    let from_memory = Destination::local();
    from_memory.sync(&streams, &last);
    for table in ["none", "few", "most"] {
        assert_eq!(destination.all_columns(table), from_memory.all_columns(table));
    }

    destination.sync(&streams, &for_each(&streams, |name| [item(name, 1, 6, "e"), deletion(name, 2, 6)]));
    assert_labels(&destination, ["none", "few", "most"].map(|table| (table, "c d e")));
}

#[test]
fn a_refresh_keeps_the_views_on_its_table() {
    let destination = Destination::local();
    store_old_rows(&destination, &[items("t")]);
    destination.execute("CREATE VIEW report AS SELECT label FROM t");

    let staged = [item("t", 1, 1, "outdated"), item("t", 2, 1, "a")];
    sync_through_staging(&destination, &[refresh(deduped("t"), 2)], &staged, &[item("t", 1, 2, "b")]);

    assert_eq!(labels(&destination, "report"), "a b");
}

#[test]
fn an_empty_table_keeps_what_the_user_added_to_it() {
    let destination = Destination::local();
    destination.sync(&[deduped("t")], &[]);
    destination.execute("ALTER TABLE t ADD COLUMN owner VARCHAR DEFAULT 'me'; COMMENT ON TABLE t IS 'mine'");

    sync_through_staging(&destination, &[deduped("t")], &[item("t", 1, 1, "a")], &[]);

    assert_eq!(destination.column("t", "owner"), ["me"]);
    assert_eq!(destination.values("SELECT comment FROM duckdb_tables() WHERE table_name = 't'"), ["mine"]);
}

/// More than may stay in the log, so that staging reaches the file before the end.
fn noisy_rows() -> Vec<Message> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(2000));
    (0..15_000).map(|id| item("t", id, 1, &noise())).collect()
}

#[test]
fn a_later_large_merge_frees_the_room_of_deleted_rows() {
    let (destination, rows) = (Destination::local(), noisy_rows());
    let rows_with_room = || destination.values("SELECT estimated_size FROM duckdb_tables() WHERE table_name = 't'");
    sync_through_staging(&destination, &[deduped("t")], &rows[..3000], &rows[..1000]);
    assert_eq!((destination.count("t"), rows_with_room()), (3000, vec![json!(4000)]));

    sync_through_staging(&destination, &[deduped("t")], &rows[1000..], &[]);

    assert_eq!((destination.count("t"), rows_with_room()), (15_000, vec![json!(15_000)]));
}

#[test]
fn a_first_sync_writes_its_rows_only_once() {
    let rows = noisy_rows();
    let [appended, deduplicated] = [items("t"), deduped("t")].map(|stream| {
        let destination = Destination::local();
        sync_through_staging(&destination, &[stream], &rows, &[]);
        assert_eq!(destination.count("t"), 15_000);
        std::fs::metadata(destination.file()).unwrap().len()
    });
    assert!(deduplicated < appended + appended / 5, "{deduplicated} bytes, against {appended} when appended");
}
