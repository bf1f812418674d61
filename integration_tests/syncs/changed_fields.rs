//! Fields that come, go or move between syncs.

use super::fixtures::*;
use crate::harness::*;

/// Syncs one record in which each field holds its own name.
fn sync_fields(destination: &Destination, mode: &str, names: &[&str]) {
    let stream = names.iter().fold(Stream::new("items"), |stream, name| stream.field(name, "string"));
    let data = names.iter().map(|&name| (name, name)).collect();
    destination.sync(&[stream.mode(mode)], &[record("items", data)]);
}

#[test]
fn new_fields_add_columns_and_removed_ones_keep_their_data() {
    let destination = Destination::new();
    let both = |field| {
        let stream = |name| Stream::new(name).fields(&[(field, "string"), ("id", "integer")]);
        [stream("append"), stream("dedup").dedup(&["id"])]
    };

    for (id, field) in [(1, "color"), (2, "order"), (3, "color")] {
        let streams = both(field);
        destination.sync(&streams, &for_each(&streams, |name| [record(name, json!({"id": id, field: "x"}))]));
    }

    for table in ["append", "dedup"] {
        assert_eq!(destination.columns(table), ["color VARCHAR", "id BIGINT", "order VARCHAR"]);
        assert_eq!(
            destination.rows(table),
            [
                json!({"id": 1, "color": "x", "order": null}),
                json!({"id": 2, "color": null, "order": "x"}),
                json!({"id": 3, "color": "x", "order": null}),
            ]
        );
    }
}

#[test]
fn a_replacement_drops_removed_fields_and_restores_catalog_order() {
    let destination = Destination::new();
    sync_fields(&destination, "append", &["gone", "kept"]);

    sync_fields(&destination, "overwrite", &["added", "kept"]);

    assert_eq!(destination.columns("items"), ["added VARCHAR", "kept VARCHAR"]);
    assert_eq!(destination.rows("items"), [json!({"added": "added", "kept": "kept"})]);
}

#[test]
fn an_unfinished_replacement_leaves_the_old_columns() {
    let destination = Destination::new();
    let changed = |name| Stream::new(name).fields(&[("id", "string"), ("added", "date")]);
    store_old_rows(&destination, &[items("overwrite"), items("refresh")]);
    let streams = [changed("overwrite").overwrite(), refresh(changed("refresh"), 2)];

    let messages =
        for_each(&streams, |name| [record(name, json!({"id": "x"})), state(name, 1), status(name, "INCOMPLETE")]);
    destination.write(&streams, &messages).failure();

    for table in ["overwrite", "refresh"] {
        assert_eq!(destination.rows(table), [json!({"id": 0, "version": 1, "label": "old"})]);
    }
}

#[test]
fn a_stream_can_gain_and_lose_its_schema() {
    let destination = Destination::new();

    destination.sync(&[Stream::new("items")], &[item("items", 1, 1, "a")]);
    destination.sync(&[items("items")], &[item("items", 2, 1, "b")]);
    destination.sync(&[Stream::new("items")], &[item("items", 3, 1, "c")]);

    assert_eq!(destination.column("items", "label"), [Value::Null, json!("b"), Value::Null]);
    assert_eq!(destination.column("items", "_airbyte_data->>'label'"), [json!("a"), Value::Null, json!("c")]);
}

#[test]
fn hundreds_of_new_fields_leave_the_stored_rows_whole() {
    let destination = Destination::new();
    destination.sync(&[items("t")], &[item("t", 1, 1, "old")]);
    let grown = (0..300).fold(items("t"), |stream, at| stream.field(&format!("c{at}"), "integer"));

    destination.sync(&[grown], &[record("t", json!({"label": "new", "c299": 7}))]);

    assert_eq!(destination.column("t", "label"), ["old", "new"]);
    assert_eq!(destination.column("t", "c299"), [Value::Null, json!(7)]);
}
