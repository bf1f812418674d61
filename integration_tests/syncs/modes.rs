//! The normal course of each sync mode, and when its rows become visible.

use super::fixtures::*;
use crate::harness::*;

/// Every mode, as each caller spells it, with its labels after the first and the second sync.
fn every_mode(run: i64) -> [(Stream, &'static str, &'static str); 8] {
    let full = |stream: Stream| stream.set("/sync_mode", "full_refresh");
    [
        (items("incremental"), "a b c", "a b c d e f"),
        (items("with_unused_key").key(&["id"]).cursor("version"), "a b c", "a b c d e f"),
        (full(items("full_append")).generations(run, 0, run), "a b c", "a b c d e f"),
        (deduped("dedup"), "b c", "c d f"),
        (deduped("overwrite").overwrite(), "a b c", "d e f"),
        (deduped("overwrite_dedup").mode("overwrite_dedup"), "b c", "d f"),
        (refresh(full(items("refresh")), run), "a b c", "d e f"),
        (refresh(full(deduped("refresh_dedup")), run), "b c", "d f"),
    ]
}

#[test]
fn every_mode_runs_side_by_side_twice() {
    let destination = Destination::new();
    let deliveries = [[(1, 1, "a"), (2, 1, "b"), (1, 2, "c")], [(2, 2, "d"), (3, 1, "e"), (3, 2, "f")]];
    for (run, rows) in (1..).zip(deliveries) {
        let modes = every_mode(run);
        let streams = modes.clone().map(|(stream, ..)| stream);
        let mut messages = Vec::new();
        for (id, version, label) in rows {
            messages.extend(for_each(&streams, |name| [item(name, id, version, label)]));
        }
        messages.extend(for_each(&streams, |name| [complete(name)]));

        destination.sync(&streams, &messages);

        let expected =
            modes.iter().map(|(stream, first, second)| (name_of(stream), if run == 1 { *first } else { *second }));
        assert_labels(&destination, expected);
        assert_eq!(destination.tables().len(), streams.len());
        assert_nothing_waits(&destination);
    }
}

#[test]
fn every_mode_creates_the_same_plain_table_even_without_records() {
    let destination = Destination::new();
    let streams = every_mode(1).map(|(stream, ..)| stream);

    destination.sync(&streams, &for_each(&streams, |name| [complete(name)]));

    for name in streams.iter().map(name_of) {
        let expected = [
            "id BIGINT",
            "version BIGINT",
            "label VARCHAR",
            "_airbyte_raw_id UUID",
            "_airbyte_extracted_at TIMESTAMPTZ",
            "_airbyte_meta JSON",
            "_airbyte_generation_id BIGINT",
        ];
        assert_eq!(destination.all_columns(name), expected, "{name}");
        assert_eq!(destination.count(name), 0, "{name}");
    }
    let constraints = "SELECT count(*) FROM duckdb_constraints()
                       WHERE database_name = current_database() AND schema_name = 'main'";
    assert_eq!(destination.values(constraints), [0]);
}

#[test]
fn interleaved_streams_each_keep_their_rows_in_order() {
    let destination = Destination::new();
    let streams = [items("append"), deduped("dedup"), items("overwrite").overwrite()];
    let mut random = fastrand::Rng::with_seed(1);
    let mut sent = [const { Vec::new() }; 3];
    let mut messages = Vec::new();
    for id in 0..6000_u64 {
        let index = random.usize(..streams.len());
        messages.push(item(name_of(&streams[index]), id, 1, "row"));
        sent[index].push(id);
        if id % 97 == 0 {
            messages.push(state(name_of(&streams[random.usize(..streams.len())]), id));
        }
    }

    destination.sync(&streams, &messages);

    for (stream, ids) in streams.iter().zip(sent) {
        assert_eq!(destination.column(name_of(stream), "id"), ids);
    }
}

#[test]
fn a_replacement_is_not_visible_before_the_end() {
    for destination in whole_and_in_parts(Destination::new) {
        let streams = [items("overwrite").overwrite(), refresh(items("refresh"), 2)];
        store_old_rows(&destination, &streams);

        let messages = for_each(&streams, |name| [item(name, 0, 2, "new"), item(name, 1, 2, "new"), state(name, 1)]);
        destination.kill_after_states(&streams, &messages, 1);

        assert_labels(&destination, [("overwrite", "old"), ("refresh", "old")]);
    }
}

#[test]
fn a_failed_sync_still_merges_what_it_acknowledged() {
    let destination = Destination::new();
    let streams = [items("append"), deduped("dedup")];
    store_old_rows(&destination, &streams);

    let messages = for_each(&streams, |name| [item(name, 0, 2, "new"), state(name, 1)]);
    let mut running = destination.start_and_await_states(&streams, &messages, 2);
    running.send(&[broken_line(), state("dedup", 2)]);
    let run = running.finish();

    run.failure();
    assert_eq!(run.checkpoints(), [1, 1]);
    assert_labels(&destination, [("append", "new old"), ("dedup", "new")]);
    assert_nothing_waits(&destination);
}

#[test]
fn dedup_on_overwrite_affects_only_overwrite_streams_with_a_key() {
    let destination = Destination::new().with_config("dedup_on_overwrite", true);
    let source_key = "/stream/source_defined_primary_key";
    let streams = [
        deduped("configured_key").overwrite(),
        items("source_key").overwrite().set(source_key, json!([["id"]])),
        items("no_key").overwrite(),
        deduped("append").mode("append"),
    ];
    store_old_rows(&destination, &streams);

    let messages = for_each(&streams, |name| [item(name, 1, 2, "a"), item(name, 1, 1, "b")]);
    destination.sync(&streams, &messages);

    assert_labels(
        &destination,
        [("configured_key", "a"), ("source_key", "b"), ("no_key", "a b"), ("append", "a b old")],
    );
}

#[test]
fn an_empty_catalog_succeeds_and_touches_no_table() {
    let destination = Destination::new();
    store_old_rows(&destination, &[items("items")]);

    let run = destination.sync(&[], &[item("items", 1, 1, "unselected"), global_state(1)]);

    assert_eq!(run.checkpoints(), [1]);
    assert_eq!(labels(&destination, "items"), "old");
}
