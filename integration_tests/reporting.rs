//! What the log tells the person watching.

use crate::harness::*;
use crate::syncs::fixtures::*;

fn summaries(run: &Run) -> Vec<&str> {
    run.logs("INFO").into_iter().filter(|line| line.contains("received")).collect()
}

#[test]
fn the_summary_counts_what_happened_to_each_stream() {
    let destination = Destination::new();
    let fields = [("id", "integer"), ("age", "integer"), ("_ab_cdc_deleted_at", "string")];
    let streams = [Stream::new("users").fields(&fields).dedup(&["id"]), Stream::new("visits").fields(&fields)];
    destination.sync(&streams, &[1, 2, 3].map(|id| record("users", json!({"id": id}))));

    let run = destination.sync(
        &streams,
        &[
            record("users", json!({"id": 1, "age": "unknown"})),
            record("users", json!({"id": 2, "_ab_cdc_deleted_at": "today"})),
            record("users", json!({"id": 4})),
            record("users", json!({"id": 4})),
            record("users", json!({"id": 5, "age": "young"})),
            record("visits", json!({"id": 1})),
        ],
    );

    assert_eq!(
        summaries(&run),
        [
            r#"Stream "users" in main.users: 5 received, 2 inserted, 1 updated, 1 deleted, 2 values did not fit."#,
            r#"Stream "visits" in main.visits: 1 received, 1 inserted, 0 updated, 0 deleted."#,
        ]
    );
}

#[test]
fn the_summary_of_a_replacement_counts_the_old_rows_and_the_new() {
    for destination in whole_and_in_parts(Destination::new) {
        let streams = [items("by_mode").overwrite(), refresh(deduped("by_generation"), 2)];
        let before = [items("by_mode"), items("by_generation")];
        destination.sync(&before, &for_each(&before, |name| vec![item(name, 1, 1, "old"); 39]));

        let messages = for_each(&streams, |name| [item(name, 1, 1, "a"), item(name, 1, 2, "b"), complete(name)]);
        let run = destination.sync(&streams, &messages);

        assert_eq!(
            summaries(&run),
            [
                r#"Stream "by_mode" in main.by_mode: 2 received, replaced 39 rows with 2."#,
                r#"Stream "by_generation" in main.by_generation: 2 received, replaced 39 rows with 1."#,
            ]
        );
    }
}

#[test]
fn a_replacement_warns_of_all_that_it_drops() {
    let destination = Destination::local();
    destination.sync(&[items("t").field("retired", "string")], &[item("t", 1, 1, "old")]);
    destination.execute(
        "ALTER TABLE t ALTER id SET NOT NULL; COMMENT ON COLUMN t.label IS 'mine'; CREATE INDEX by_label ON t (label)",
    );

    let run = destination.sync(&[items("t").overwrite()], &[item("t", 1, 1, "new")]);

    for dropped in ["retired", "by_label", "comment", "NOT NULL"] {
        assert_eq!(run.warnings_about(dropped).len(), 1, "{dropped}: {}", run.stdout);
    }
    assert_eq!(run.warnings_about("same schema"), [""; 0]);
    assert_eq!(destination.sync(&[items("t").overwrite()], &[item("t", 1, 1, "new")]).warnings(), [""; 0]);
}

#[test]
fn a_replacement_that_changes_most_columns_suspects_a_second_source() {
    let destination = Destination::new();
    destination.sync(&[items("users").overwrite()], &[item("users", 1, 1, "old")]);
    let other = Stream::new("users").fields(&[("id", "integer"), ("email", "string"), ("plan", "string")]);

    let run = destination.sync(&[other.overwrite()], &[record("users", json!({"id": 1}))]);

    assert_eq!(run.warnings_about("same schema").len(), 1, "{}", run.stdout);
}

#[test]
fn plan_prints_the_steps_that_write_then_takes() {
    let destination = Destination::new();
    let stored = [items("grown"), items("retyped"), deduped("leftover"), items("replaced"), items("refreshed")];
    store_old_rows(&destination, &stored);
    destination.kill_after_states(&[deduped("leftover")], &[item("leftover", 1, 1, "a"), state("leftover", 1)], 1);
    let streams = [
        items("created"),
        items("grown").field("added", "date"),
        items("retyped").field("version", "string"),
        deduped("leftover").field("added", "date"),
        items("replaced").overwrite(),
        refresh(deduped("refreshed").field("added", "date"), 2),
    ];

    let plan = destination.plan(&streams);
    let run = destination.sync(&streams, &for_each(&streams, |name| [item(name, 2, 1, "new"), complete(name)]));

    for (stream, section) in streams.iter().zip(plan.split("\nStream ").skip(1)) {
        let planned: Vec<_> = section.lines().filter_map(|line| line.trim_start().strip_prefix("- ")).collect();
        let prefix = format!("Stream \"{}\": ", name_of(stream));
        let logs = run.logs("INFO").into_iter();
        let taken: Vec<_> = logs.filter_map(|line| line.strip_prefix(&prefix)?.strip_suffix('.')).collect();
        assert!(!planned.is_empty(), "{section}");
        assert_eq!(planned, taken, "{section}");
    }
    assert_eq!(plan.matches("\nStream ").count(), streams.len(), "{plan}");
}

#[cfg(feature = "test-hooks")]
#[test]
fn a_long_sync_reports_its_records_rate_and_step() {
    let destination = Destination::new().with_env("FAILPOINTS", "progress_ms=return(50)");
    let mut sync = destination.start(&[Stream::new("users").field("id", "integer")]);

    sync.send(&[1, 2, 3].map(|id| record("users", json!({"id": id}))));
    let is_report = |text: &str| text.starts_with("3 records so far, at ") && text.ends_with("a second. Now loading.");
    sync.wait_for(|message| message["log"]["message"].as_str().is_some_and(is_report));

    sync.finish().assert_success();
}

#[test]
fn input_without_a_single_message_does_not_empty_a_table() {
    let destination = Destination::new();
    let streams = [Stream::new("users").field("id", "integer").overwrite()];
    destination.sync(&streams, &[record("users", json!({"id": 1}))]);

    for text in [r#"{"id": 2}"#, "Traceback (most recent call last):"] {
        let run = destination.write(&streams, &[line(text)]);
        run.assert_failure("transient_error", &["did not finish", "users"]);
        assert_eq!(run.warnings_about("not an Airbyte message").len(), 1);
        assert_eq!(destination.count("users"), 1);
    }
}

#[test]
fn an_emitted_at_beyond_any_date_is_recorded_as_a_change() {
    let destination = Destination::new();
    let in_microseconds = record("users", json!({})).emitted_at(1_700_000_000_000_000);
    destination.sync(&[Stream::new("users").field("id", "integer")], &[in_microseconds]);

    let query = "SELECT _airbyte_meta->>'$.changes[0].original' FROM users WHERE _airbyte_extracted_at IS NULL";
    assert_eq!(destination.values(query), [json!("1700000000000000")]);
}

#[test]
fn json_in_place_of_a_path_is_not_quoted_back() {
    let run = Destination::local().spawn(&["discover", "--config", r#"{"motherduck_api_key": "private"}"#]).finish();
    run.assert_failure("config_error", &["--config", "path of a file"]);
    assert!(!run.failure().message.contains("private"));
}
