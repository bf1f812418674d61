//! Fields and streams that come, go, move or are renamed between syncs.

use super::fixtures::*;
use crate::harness::*;

/// Syncs one record in which each field holds its own name.
fn sync_fields(destination: &Destination, mode: &str, names: &[&str]) {
    let stream = names.iter().fold(Stream::new("items"), |stream, name| stream.field(name, "string"));
    let data = names.iter().map(|&name| (name, name)).collect();
    destination.sync(&[stream.mode(mode)], &[record("items", data)]);
}

/// Syncs one row into each stream, labelled with the stream's name.
fn sync_streams(destination: &Destination, names: &[&str]) {
    let streams: Vec<_> = names.iter().map(|name| items(name)).collect();
    destination.sync(&streams, &for_each(&streams, |name| [item(name, 1, 1, name)]));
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
fn a_renamed_field_takes_over_its_column_only_if_it_normalizes_alike() {
    let destination = Destination::new();
    sync_fields(&destination, "append", &["Amount", "unit price", "total"]);

    sync_fields(&destination, "append", &["amount", "Unit-Price", "sum"]);

    assert_eq!(
        destination.rows("items"),
        [
            json!({"amount": "Amount", "unit_price": "unit price", "total": "total", "sum": null}),
            json!({"amount": "amount", "unit_price": "Unit-Price", "total": null, "sum": "sum"}),
        ]
    );
}

#[test]
fn colliding_fields_keep_their_columns_however_the_catalog_changes() {
    let destination = Destination::new();
    sync_fields(&destination, "append", &["a b", "a-b"]);

    sync_fields(&destination, "append", &["a-b"]);
    sync_fields(&destination, "append", &["a_b", "a-b", "a b"]);
    assert_eq!(
        destination.rows("items"),
        [
            json!({"a_b": "a b", "a_b_1": "a-b", "a_b_2": null}),
            json!({"a_b": null, "a_b_1": "a-b", "a_b_2": null}),
            json!({"a_b": "a b", "a_b_1": "a-b", "a_b_2": "a_b"}),
        ]
    );

    sync_fields(&destination, "overwrite", &["a_b", "a-b", "a b"]);
    assert_eq!(destination.rows("items"), [json!({"a_b": "a b", "a_b_1": "a-b", "a_b_2": "a_b"})]);
}

#[test]
fn a_new_field_does_not_take_a_suffixed_column_that_is_in_use() {
    let destination = Destination::new();
    sync_fields(&destination, "append", &["a", "A"]);

    sync_fields(&destination, "append", &["a_1", "a", "A"]);

    assert_eq!(destination.rows("items")[1], json!({"a": "a", "a_1": "A", "a_1_1": "a_1"}));
}

#[test]
fn colliding_streams_keep_their_tables_however_the_catalog_changes() {
    let destination = Destination::new();
    sync_streams(&destination, &["a.b", "a-b"]);

    sync_streams(&destination, &["a-b"]);
    sync_streams(&destination, &["a_b", "a-b", "a.b"]);

    assert_labels(&destination, [("a_b", "a.b a.b"), ("a_b_1", "a-b a-b a-b"), ("a_b_2", "a_b")]);
}

#[test]
fn a_new_stream_does_not_replace_the_table_of_one_that_is_not_selected() {
    let destination = Destination::new();
    sync_streams(&destination, &["a.b"]);

    destination.sync(&[items("a-b").overwrite()], &[item("a-b", 1, 1, "a-b")]);

    assert_labels(&destination, [("a_b", "a.b"), ("a_b_1", "a-b")]);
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
