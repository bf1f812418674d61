//! What the next sync does with the rows that a killed one left in the journal or in a staging table.

use super::fixtures::*;
use crate::harness::*;

fn dedup_at(generation: i64) -> Stream {
    deduped("").generations(generation, 0, 100 + generation)
}

fn append_at(generation: i64) -> Stream {
    dedup_at(generation).mode("append")
}

fn refresh_at(generation: i64) -> Stream {
    refresh(items(""), generation)
}

/// Each case names a stream, as the killed sync and as the next one had it, and its final labels.
#[track_caller]
fn check_recoveries(cases: &[(&str, Stream, Stream, &str)]) {
    for destination in whole_and_in_parts(Destination::new) {
        check_recoveries_in(&destination, cases);
    }
}

/// Returns how many staging tables the kill left.
#[track_caller]
fn check_recoveries_in(destination: &Destination, cases: &[(&str, Stream, Stream, &str)]) -> usize {
    let killed: Vec<_> = cases.iter().map(|(name, killed, ..)| renamed(killed, name)).collect();
    let next: Vec<_> = cases.iter().map(|(name, _, next, _)| renamed(next, name)).collect();
    store_old_rows(destination, &killed);

    // An overwrite's own states never come back, so one more stream shows that a commit is done.
    let mut messages = for_each(&killed, |name| [item(name, 1, 1, "staged"), state(name, 1)]);
    messages.extend([item("witness", 1, 1, "a"), state("witness", 2)]);
    let resumable = killed.iter().filter(|stream| stream.0["destination_sync_mode"] != "overwrite");
    let catalog = [&killed[..], &[items("witness")]].concat();
    destination.kill_after_states(&catalog, &messages, resumable.count() + 1);
    let staging_tables = destination.staging_tables().len();

    let messages = for_each(&next, |name| [item(name, 2, 1, "new"), complete(name)]);
    destination.sync(&[&next[..], &[items("witness")]].concat(), &messages);

    assert_labels(destination, cases.iter().map(|(name, .., expected)| (*name, *expected)));
    assert_nothing_waits(destination);
    staging_tables
}

#[test]
fn staged_rows_of_a_kept_generation_join_the_replacement() {
    check_recoveries(&[
        ("same", refresh_at(2), refresh_at(2), "new staged"),
        ("same_deduped", refresh(dedup_at(2), 2), refresh(dedup_at(2), 2), "new staged"),
        ("now_deduped", refresh_at(2), refresh(dedup_at(2), 2), "new staged"),
        ("no_longer_deduped", refresh(dedup_at(2), 2), refresh_at(2), "new staged"),
        ("wider_range", refresh_at(2), items("").generations(3, 2, 103), "new staged"),
        ("was_no_refresh", dedup_at(2), refresh(dedup_at(2), 2), "new staged"),
    ]);
}

#[test]
fn leftovers_are_discarded_for_an_overwrite_or_a_higher_minimum() {
    check_recoveries(&[
        ("dedup_then_overwrite", dedup_at(1), items("").overwrite(), "new"),
        ("refresh_then_overwrite", refresh_at(2), refresh_at(2).overwrite(), "new"),
        ("dedup_then_refresh", dedup_at(1), refresh_at(2), "new"),
        ("no_generation_then_refresh", deduped(""), refresh_at(2), "new"),
        ("refresh_restarted", refresh_at(2), refresh_at(3), "new"),
    ]);
}

#[cfg(feature = "test-hooks")]
#[test]
fn the_staging_of_an_overwrite_is_never_used() {
    let overwrite = || refresh_at(2).overwrite();
    let staging_tables = check_recoveries_in(
        &Destination::new().with_env("FAILPOINTS", "batch_rows=return(1)"),
        &[
            ("then_overwrite", overwrite(), overwrite(), "new"),
            ("then_append", overwrite(), append_at(2), "new old"),
            ("then_dedup", overwrite(), dedup_at(2), "new old"),
            ("then_refresh", overwrite(), refresh_at(2), "new"),
        ],
    );
    assert_eq!(staging_tables, 4);
}

#[test]
fn any_other_leftovers_are_applied() {
    check_recoveries(&[
        ("append_then_append", append_at(1), append_at(1), "new old staged"),
        ("append_then_dedup", append_at(1), dedup_at(1), "new old staged"),
        ("dedup_then_dedup", dedup_at(1), dedup_at(1), "new old staged"),
        ("dedup_then_append", dedup_at(1), append_at(1), "new old staged"),
        ("no_generations", deduped(""), deduped(""), "new old staged"),
        ("cancelled_then_append", refresh_at(2), append_at(3), "new old staged"),
        ("cancelled_then_dedup", refresh(dedup_at(2), 2), dedup_at(2), "new old staged"),
        ("cancelled_then_no_generations", refresh_at(2), items(""), "new old staged"),
    ]);
}

#[test]
fn staged_rows_are_merged_by_the_key_and_cursor_they_were_staged_under() {
    let destination = Destination::new();
    let staged_under = [deduped("now_appended"), deduped("rekeyed"), refresh(deduped("cancelled"), 2)];
    store_old_rows(&destination, &staged_under);
    let mut messages =
        for_each(&staged_under, |name| [item(name, 0, 3, "a"), item(name, 0, 2, "stale"), item(name, 1, 3, "b")]);
    messages.push(global_state(1));
    destination.kill_after_states(&staged_under, &messages, 1);

    let next = [items("now_appended"), items("rekeyed").dedup(&["version"]), items("cancelled")];
    destination.sync(&next, &[]);

    assert_labels(&destination, next.iter().map(|stream| (name_of(stream), "a b")));
}

#[test]
fn staged_rows_keep_their_values_under_a_changed_schema() {
    let stream = |name, amount, extra| {
        Stream::new(name).fields(&[("id", "integer"), ("amount", amount), (extra, "string")]).dedup(&["id"])
    };
    let both = |amount, extra| [stream("dedup", amount, extra), refresh(stream("refresh", amount, extra), 2)];
    let destination = Destination::new();
    let before = both("number", "dropped");
    let staged =
        for_each(&before, |name| [record(name, json!({"id": 1, "amount": 1.5, "dropped": "x"})), state(name, 1)]);
    destination.kill_after_states(&before, &staged, 2);

    let after = both("boolean", "added");
    let rows = for_each(&after, |name| [record(name, json!({"id": 2, "amount": true, "added": "y"})), complete(name)]);
    destination.sync(&after, &rows);

    for table in ["dedup", "refresh"] {
        assert_eq!(destination.column(table, "amount"), ["1.5", "true"], "{table}");
        assert_eq!(destination.column(table, "added"), [Value::Null, json!("y")], "{table}");
    }
    assert_eq!(destination.column("dedup", "dropped"), [json!("x"), Value::Null]);
}

#[test]
fn a_resent_row_beats_its_staged_twin() {
    let destination = Destination::new();
    let streams = [deduped("dedup"), refresh(deduped("refresh"), 2)];
    let attempt = |label| for_each(&streams, |name| [item(name, 1, 1, label), state(name, 1)]);

    destination.kill_after_states(&streams, &attempt("first"), 2);
    destination.kill_after_states(&streams, &attempt("second"), 2);
    destination.sync(&streams, &[complete("refresh")]);

    assert_labels(&destination, [("dedup", "second"), ("refresh", "second")]);
}

#[test]
fn a_sync_leaves_the_rows_of_streams_outside_its_catalog_alone_and_warns_of_them() {
    for destination in whole_and_in_parts(Destination::new) {
        let paused = [refresh(deduped("items").namespace("north"), 2), refresh(items("refresh"), 2)];
        let staged =
            [item("items", 1, 1, "staged").namespace("north"), item("refresh", 1, 1, "staged"), global_state(1)];
        destination.kill_after_states(&paused, &staged, 1);

        let namesake = items("items").namespace("south").overwrite();
        let run = destination.sync(&[namesake], &[item("items", 1, 1, "other").namespace("south")]);
        for stream in ["north", "\"refresh\""] {
            assert_eq!(run.warnings_about(stream).len(), 1, "{}", run.stdout);
        }

        let run = destination.sync(&paused, &[complete("items").namespace("north"), complete("refresh")]);
        assert_eq!(run.warnings(), [""; 0]);
        assert_labels(&destination, [("north.items", "staged"), ("refresh", "staged"), ("south.items", "other")]);
    }
}

#[test]
fn acknowledged_rows_are_dropped_only_when_the_replacement_commits() {
    let killed = [items("append"), deduped("dedup"), refresh(items("refresh"), 2)];
    let overwrites = killed.clone().map(Stream::overwrite);
    let refreshes = killed.clone().map(|stream| refresh(stream, 3));
    for replacements in [overwrites, refreshes] {
        for destination in whole_and_in_parts(Destination::new) {
            destination.kill_after_states(
                &killed,
                &for_each(&killed, |name| [item(name, 1, 1, "a"), state(name, 1)]),
                3,
            );

            destination.write(&replacements, &for_each(&killed, |name| [status(name, "INCOMPLETE")])).failure();
            destination.sync(&killed, &[complete("refresh")]);

            assert_labels(&destination, killed.iter().map(|stream| (name_of(stream), "a")));
            assert_nothing_waits(&destination);
        }
    }
}

#[test]
fn staged_rows_outlive_a_table_that_the_user_dropped() {
    let destination = Destination::new();
    let streams = [deduped("dedup"), refresh(items("refresh"), 2)];
    store_old_rows(&destination, &streams);
    let staged = for_each(&streams, |name| [item(name, 1, 1, "staged"), state(name, 1)]);
    destination.kill_after_states(&streams, &staged, 2);
    destination.execute("DROP TABLE dedup; DROP TABLE refresh");

    destination.sync(&streams, &[complete("refresh")]);

    assert_labels(&destination, [("dedup", "staged"), ("refresh", "staged")]);
}

#[test]
fn a_refused_sync_does_not_cost_the_staged_rows() {
    let destination = Destination::new();
    let streams = [deduped("items")];
    destination.kill_after_states(&streams, &[item("items", 1, 1, "staged"), state("items", 1)], 1);

    let retyped_key = deduped("items").field("id", "object");
    destination.write(&[retyped_key], &[]).assert_failure("config_error", &["primary key"]);
    destination.sync(&streams, &[]);

    assert_eq!(labels(&destination, "items"), "staged");
}

#[test]
fn bookkeeping_of_a_newer_format_is_refused_and_left_alone() {
    let destination = Destination::new();
    let streams = [items("items").overwrite()];
    store_old_rows(&destination, &streams);
    let version = "SELECT version FROM airbyte_internal._airbyte_format";
    assert_eq!(destination.values(version), [2]);
    destination.execute("UPDATE airbyte_internal._airbyte_format SET version = 99");

    let run = destination.write(&streams, &[item("items", 1, 1, "new"), state("items", 1)]);

    run.assert_failure("config_error", &["99", "newer"]);
    assert_eq!(run.checkpoints(), [0; 0]);
    assert_eq!(labels(&destination, "items"), "old");
    assert_eq!(destination.values(version), [99]);
}

#[test]
fn an_emptied_format_table_is_filled_again() {
    let destination = Destination::new();
    store_old_rows(&destination, &[items("items")]);
    destination.execute("DELETE FROM airbyte_internal._airbyte_format");

    destination.sync(&[items("items")], &[item("items", 1, 1, "new")]);

    assert_eq!(labels(&destination, "items"), "new old");
    assert_eq!(destination.values("SELECT version FROM airbyte_internal._airbyte_format"), [2]);
}
