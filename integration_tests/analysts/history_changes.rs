//! History as the option, the catalog and the tables around it change.

use super::history::{dated, day, periods, with_history};
use crate::harness::*;
use crate::syncs::fixtures::*;

#[test]
fn only_the_listed_streams_get_a_history_with_their_columns_and_two_more() {
    let destination = Destination::new().with_config("history", json!(["order*", "users"]));
    let streams = ["order_lines", "orders", "users", "users_archive"].map(deduped);

    let plan = destination.plan(&streams);
    destination.sync(&streams, &[]);

    let histories = ["main.order_lines_history", "main.orders_history", "main.users_history"];
    assert_eq!(Vec::from_iter(destination.tables().into_iter().filter(|name| name.ends_with("_history"))), histories);
    assert!(histories.iter().all(|table| plan.contains(table)), "{plan}");
    let added = ["_airbyte_valid_from TIMESTAMPTZ", "_airbyte_valid_to TIMESTAMPTZ"].map(str::to_owned);
    assert_eq!(destination.all_columns("users_history"), [destination.all_columns("users"), added.into()].concat());
}

#[test]
fn a_stream_that_cannot_have_a_history_is_loaded_with_a_warning() {
    let destination = with_history();
    let streams = [deduped("appended").mode("append"), items("keyless").overwrite()];

    let run = destination.sync(&streams, &for_each(&streams, |name| [item(name, 1, 1, "a")]));

    assert_eq!(destination.tables(), ["main.appended", "main.keyless"]);
    assert_eq!(run.warnings_about("history").len(), 2, "{}", run.stdout);
}

#[test]
fn switching_it_on_starts_from_the_stored_rows_and_catches_up_after_a_gap() {
    let mut destination = Destination::new().with_config("cdc_deletion_mode", "soft");
    let streams = [dated("t")];
    destination.sync(&streams, &[item("t", 1, day(1), "a"), item("t", 2, day(2), "b"), deletion("t", 3, day(2))]);

    destination.set_config("history", json!(["t"]));
    destination.sync(&streams, &[item("t", 1, day(3), "c")]);
    assert_eq!(periods(&destination, "t"), "a 1-3, c 3-, b 2-");

    destination.set_config("history", json!([]));
    destination.set_config("cdc_deletion_mode", "hard");
    destination.sync(&streams, &[item("t", 1, day(4), "d"), deletion("t", 2, day(4))]);
    assert_eq!(periods(&destination, "t"), "a 1-3, c 3-, b 2-");

    destination.set_config("history", json!(["t"]));
    destination.sync(&streams, &[]);
    assert_eq!(periods(&destination, "t"), "a 1-3, c 3-4, d 4-, b 2-later");
}

#[test]
fn switching_it_on_for_a_replacement_keeps_the_rows_that_it_replaces() {
    let mut destination = Destination::new();
    let streams = [dated("t").overwrite()];
    destination.sync(&streams, &[item("t", 1, day(1), "a"), item("t", 2, day(1), "b")]);

    destination.set_config("history", json!(["t"]));
    destination.sync(&streams, &[item("t", 1, day(2), "c")]);

    assert_eq!(periods(&destination, "t"), "a 1-2, c 2-, b 1-later");
}

#[test]
fn a_history_that_the_user_dropped_starts_again() {
    let destination = with_history();
    destination.sync(&[dated("t")], &[item("t", 1, day(1), "a"), item("t", 1, day(2), "b")]);
    destination.execute("DROP TABLE t_history");

    destination.sync(&[dated("t")], &[]);

    assert_eq!(periods(&destination, "t"), "b 2-");
}

#[test]
fn it_gains_columns_and_types_and_loses_none() {
    for mode in ["append_dedup", "overwrite"] {
        let destination = with_history();
        let stream = |fields: &[(&str, &str)]| [dated("t").fields(fields).mode(mode)];
        let row = |at, size: Value| item("t", 1, day(at), "a").set("/record/data/size", size);
        destination
            .sync(&stream(&[("size", "integer"), ("old", "string")]), &[row(1, json!(1)).set("/record/data/old", "x")]);

        destination.sync(
            &stream(&[("size", "string"), ("new", "boolean")]),
            &[row(2, json!("L")).set("/record/data/new", true)],
        );

        assert_eq!(
            destination.query("SELECT size, old, new FROM t_history ORDER BY _airbyte_valid_from"),
            [json!({"size": "1", "old": "x", "new": null}), json!({"size": "L", "old": null, "new": true})],
            "{mode}"
        );
    }
}

#[test]
fn a_new_key_goes_on_from_the_current_versions() {
    let destination = with_history();
    destination.sync(&[dated("t")], &[item("t", 1, day(1), "a"), item("t", 2, day(2), "a"), item("t", 3, day(1), "b")]);

    destination.sync(&[dated("t").key(&["label"])], &[item("t", 4, day(5), "a")]);

    assert_eq!(destination.values("SELECT id FROM t_history WHERE _airbyte_valid_to IS NULL ORDER BY id"), [3, 4]);
    assert_eq!(destination.count("t_history"), 4);
}

#[test]
fn it_takes_no_table_from_a_stream_or_a_user() {
    let destination = with_history();
    destination.execute("CREATE TABLE b_history AS SELECT 'mine' AS label");
    let streams = [dated("a"), items("a_history"), dated("b")];
    let records = [item("a", 1, day(1), "a"), item("a_history", 1, 1, "stream"), item("b", 1, day(1), "b")];
    destination.sync(&streams, &records);

    destination.sync(&[items("a_history_1").overwrite()], &[item("a_history_1", 1, 1, "newcomer")]);

    let expected = [("a_history", "stream"), ("a_history_1", "a"), ("b_history", "mine"), ("b_history_1", "b")];
    assert_labels(&destination, expected);
}
