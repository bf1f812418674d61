//! A source that says it failed, and a stream that fails while the others go on.

use super::fixtures::*;
use crate::harness::*;

#[test]
fn a_source_error_fails_the_sync_with_its_message_and_type_after_finalizing() {
    for failure_type in ["config_error", "system_error", "transient_error"] {
        let destination = Destination::new();
        let streams = [items("append"), deduped("dedup")];
        let mut messages = for_each(&streams, |name| [item(name, 1, 1, "a"), state(name, 1), item(name, 1, 2, "b")]);
        messages.push(error_trace("The token has expired.").set("/trace/error/failure_type", failure_type));

        let run = destination.write(&streams, &messages);

        run.assert_failure(failure_type, &["The token has expired."]);
        assert_eq!(run.checkpoints(), [1, 1]);
        assert_labels(&destination, [("append", "a b"), ("dedup", "b")]);
    }
}

#[test]
fn incomplete_without_an_error_trace_is_a_transient_failure() {
    let destination = Destination::new();

    let run = destination.write(&[items("orders")], &[item("orders", 1, 1, "a"), status("orders", "INCOMPLETE")]);

    run.assert_failure("transient_error", &["orders", "INCOMPLETE"]);
    assert_eq!(labels(&destination, "orders"), "a");
}

#[test]
fn the_one_error_trace_gives_the_source_first_and_then_the_streams() {
    let destination = Destination::new();
    let streams = [items("orders").overwrite()];
    store_old_rows(&destination, &streams);

    let run = destination.write(&streams, &[error_trace("The API is down."), status("orders", "INCOMPLETE")]);

    run.assert_failure("system_error", &["The API is down.", "orders"]);
    let message = run.failure().message;
    assert!(message.find("The API is down.") < message.find("orders"), "{message}");
}

fn three_streams() -> [Stream; 3] {
    [items("before"), deduped("strict"), deduped("after")]
}

/// The table `strict` refuses a NULL label.
fn with_a_constraint(destination: &Destination) {
    store_old_rows(destination, &three_streams());
    destination.execute("ALTER TABLE strict ALTER label SET NOT NULL");
}

fn refused_row() -> Message {
    record("strict", json!({"id": 1, "version": 1}))
}

#[test]
fn a_stream_that_cannot_be_merged_fails_alone() {
    for destination in whole_and_in_parts(Destination::new) {
        with_a_constraint(&destination);
        let mut messages = vec![refused_row()];
        messages.extend(for_each(&three_streams(), |name| [item(name, 2, 1, "new"), state(name, 1)]));

        let run = destination.write(&three_streams(), &messages);

        let message = run.failure().message;
        assert!(message.contains("\"strict\""), "{message}");
        assert!(!message.contains("\"before\"") && !message.contains("\"after\""), "{message}");
        let acknowledged = acknowledged_streams(&run);
        assert!(["before", "after"].iter().all(|name| acknowledged.contains(&name.to_string())), "{acknowledged:?}");
        assert_labels(&destination, [("before", "new old"), ("strict", "old"), ("after", "new old")]);
    }
}

#[test]
fn a_correction_gets_in_together_with_the_rows_that_could_not_be_merged() {
    for destination in whole_and_in_parts(Destination::new) {
        with_a_constraint(&destination);
        let acknowledged = [refused_row(), item("strict", 2, 1, "waited"), state("strict", 1)];
        destination.start_and_await_states(&three_streams(), &acknowledged, 1).finish().failure();

        let uncorrected = destination.write(&three_streams(), &[item("after", 1, 1, "new"), state("after", 2)]);
        assert!(uncorrected.failure().message.contains("\"strict\""), "{}", uncorrected.stdout);
        assert_eq!(uncorrected.checkpoints(), [2]);
        assert_labels(&destination, [("strict", "old"), ("after", "new old")]);

        destination.sync(&three_streams(), &[item("strict", 3, 1, "new"), item("strict", 1, 2, "corrected")]);
        assert_eq!(labels(&destination, "strict"), "corrected new old waited");
        assert_nothing_waits(&destination);
    }
}

#[test]
fn deletions_of_a_recovery_that_failed_halfway_keep_their_own_key() {
    let by_id = deduped("strict").field(DELETED_AT, "string");
    for changed in [by_id.clone().dedup(&["label"]), by_id.clone().mode("append")] {
        let destination = Destination::new().with_env("FAILPOINTS", "batch_rows=return(1)");
        let (by_id, changed) = ([by_id.clone()], [changed]);
        destination.sync(&by_id, &[item("strict", 1, 1, "same"), item("strict", 2, 1, "same")]);
        destination
            .execute("ALTER TABLE strict ALTER label SET NOT NULL; ALTER TABLE strict ALTER version SET NOT NULL");
        let rows = [
            json!({"id": 3, "version": 1}),
            json!({"id": 1, "version": 2, "label": "same", DELETED_AT: "today"}),
            json!({"id": 4, "label": "last"}),
            json!({"id": 1, "version": 1, "label": "outdated"}),
        ];
        destination.write(&by_id, &rows.map(|row| record("strict", row))).failure();
        destination.execute("ALTER TABLE strict ALTER label DROP NOT NULL");
        destination.write(&changed, &[]).failure();

        destination.execute("ALTER TABLE strict ALTER version DROP NOT NULL");
        destination.sync(&changed, &[]);

        assert_eq!(destination.column("strict", "id"), [2, 3, 4]);
        assert_nothing_waits(&destination);
    }
}

#[test]
fn an_index_that_fails_on_a_value_does_not_quote_it() {
    for index in ["INDEX", "UNIQUE INDEX"] {
        for expression in ["strptime(label, '%Y')", "timezone(label, now)", "regexp_matches('a', '(' || label)"] {
            let destination = Destination::local();
            destination.execute(&format!(
                "CREATE TABLE orders (label VARCHAR, now TIMESTAMP DEFAULT '2024-03-01'); \
                 CREATE {index} mine ON orders (({expression}))"
            ));

            let run = destination.write(&[items("orders")], &[item("orders", 1, 1, "private")]);

            run.assert_failure("system_error", &["orders", "index"]);
            assert!(!run.stdout.contains("private"), "{}", run.stdout);
        }
    }
}

#[test]
fn appended_rows_that_a_constraint_refused_arrive_once_it_is_dropped() {
    let destination = Destination::new();
    with_a_constraint(&destination);
    let streams = [items("strict")];
    destination.start_and_await_states(&streams, &[refused_row(), state("strict", 1)], 1).finish().failure();

    destination.execute("ALTER TABLE strict ALTER label DROP NOT NULL");
    destination.sync(&streams, &[item("strict", 2, 1, "new")]);

    assert_eq!(destination.column("strict", "id"), [0, 1, 2]);
    assert_nothing_waits(&destination);
}

#[test]
fn a_stream_that_its_table_cannot_take_fails_alone() {
    let destination = Destination::new();
    store_old_rows(&destination, &three_streams());
    let mut streams = three_streams();
    streams[1] = deduped("strict").field("id", "object");
    let messages = for_each(&streams, |name| [item(name, 2, 1, "new"), state(name, 1)]);

    let run = destination.write(&streams, &messages);

    run.assert_failure("config_error", &["\"strict\"", "primary key"]);
    assert_eq!(run.checkpoints(), [1, 1]);
    assert_labels(&destination, [("before", "new old"), ("strict", "old"), ("after", "new old")]);
    destination.sync(&three_streams(), &messages);
    assert_eq!(labels(&destination, "strict"), "new old");
}

#[test]
fn a_sync_whose_streams_are_all_refused_fails_without_waiting_for_input() {
    let destination = Destination::new();
    destination.execute("CREATE VIEW ledger AS SELECT 1 AS id");

    destination.start(&[items("ledger")]).wait().assert_failure("config_error", &["ledger", "view"]);
}
