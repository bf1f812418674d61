//! Which rows count as sharing a key.

use super::fixtures::*;
use crate::harness::*;

#[track_caller]
fn assert_matched(streams: &[Stream], first: &[Message], second: &[Message], expected: &[(&str, &str)]) -> Destination {
    assert_deduplicated(Destination::new, streams, &[first, second].concat(), expected)
}

fn keyed(stream: &str, key: &str, label: &str) -> Message {
    raw_record(stream, &format!(r#"{{"id":{key},"label":"{label}"}}"#))
}

#[test]
fn keys_match_as_values_of_their_type() {
    // A key, another spelling of it, and a near miss.
    let cases = [
        ("integer", "7", r#"" 7 ""#, "70"),
        ("number", "9007199254740993", "9007199254740993.0", "9007199254740992"),
        ("string", r#""k\u0065y""#, r#""key""#, r#""Key""#),
        ("boolean", "true", "1", "false"),
        ("date", r#""2024-3-1""#, r#""2024/03/01""#, r#""2024-03-02""#),
        ("timestamptz", r#""2024-03-01T12:00:00+02:00""#, r#""2024-03-01T10:00:00Z""#, r#""2024-03-01T12:00:00Z""#),
        ("array", "[1, 2]", "[1,2]", "[2,1]"),
        ("object", r#"{"a":1, "b":"\u0078"}"#, r#"{"b":"x","a":1}"#, r#"{"a":1,"b":"y"}"#),
        ("any", r#""\u0031""#, r#""1""#, "1"),
    ];
    let streams = cases.map(|(kind, ..)| items(kind).field("id", kind).dedup(&["id"]));
    let first = cases.map(|(kind, key, _, other)| [keyed(kind, key, "old"), keyed(kind, other, "other")]);
    let second = cases.map(|(kind, _, same, _)| keyed(kind, same, "new"));

    assert_matched(&streams, &first.concat(), &second, &cases.map(|(kind, ..)| (kind, "new other")));
}

#[test]
fn a_partly_null_key_matches_and_a_wholly_null_one_does_not() {
    let stream = items("items").dedup(&["id", "version"]);
    let parts = [(Some(1), None), (None, Some(1)), (None, None), (Some(1), Some(1))];
    let first = parts.map(|(id, version)| item("items", id, version, "old"));
    let second = [
        item("items", 1, Value::Null, "a"),
        record("items", json!({"version": 1, "label": "b"})),
        record("items", json!({"label": "c"})),
    ];

    assert_matched(&[stream], &first, &second, &[("items", "a b c old old")]);
}

#[test]
fn the_parts_of_a_key_do_not_run_together() {
    let stream = items("items").fields(&[("id", "string"), ("version", "string")]);
    let first = [item("items", "ab", "c", "a"), item("items", "", "x", "b")];
    let second = [item("items", "a", "bc", "c"), item("items", Value::Null, "x", "d")];

    assert_matched(&[stream.dedup(&["id", "version"])], &first, &second, &[("items", "a b c d")]);
}

#[test]
fn records_without_a_key_are_counted_in_a_warning() {
    let destination = Destination::new();

    let run = destination.sync(&[deduped("items")], &vec![item("items", Value::Null, 1, "keyless"); 37]);

    assert_eq!(destination.count("items"), 37);
    assert_eq!(run.warnings_about("37").len(), 1, "{}", run.stdout);
}

#[test]
fn a_partly_null_key_removes_at_most_one_row_from_before_the_key_was_in_use() {
    let by_id = |name| items(name).dedup(&["id"]);
    let by_new_field = |name| items(name).field("code", "string").dedup(&["version", "code"]);
    for destination in whole_and_in_parts(Destination::new) {
        let before = [by_id("rekeyed"), by_new_field("appended").mode("append")];
        destination.sync(
            &before,
            &for_each(&before, |name| [item(name, 1, 1, "a"), item(name, 2, 1, "b"), item(name, 3, 2, "alone")]),
        );

        let after = [by_new_field("rekeyed"), by_new_field("appended")];
        for label in ["first", "second"] {
            let rows = |name: &str| [item(name, 9, 1, "early"), item(name, 9, 1, label), item(name, 3, 2, "c")];
            destination.sync(&after, &for_each(&after, rows));

            let expected = format!("a b c {label}");
            assert_labels(&destination, ["rekeyed", "appended"].map(|table| (table, expected.as_str())));
        }
    }
}

#[test]
fn keys_that_do_not_fit_match_if_they_were_sent_alike() {
    // Two keys that do not fit, and the key that both are stored as.
    let cases = [
        ("integer", "18446744073709551615", "18446744073709551614", "null"),
        ("date", r#""0000-00-00""#, r#""01/02/2024""#, "null"),
        ("number", "1.0000000001", "1.0000000002", "1"),
        ("string", r#""\ud800""#, r#""\ud801""#, r#""\ufffd""#),
        (
            "timestamp",
            r#""2024-01-01T00:00:00.0000001""#,
            r#""2024-01-01T00:00:00.0000002""#,
            r#""2024-01-01T00:00:00""#,
        ),
    ];
    // The field is `ID` and its column `id`: a change entry must be recognized under either name.
    let streams = cases.map(|(kind, ..)| Stream::new(kind).fields(&[("ID", kind), ("label", "string")]).dedup(&["ID"]));
    let first = cases
        .map(|(kind, one, other, stored)| [keyed(kind, one, "old"), keyed(kind, other, "b"), keyed(kind, stored, "c")]);
    let second = cases.map(|(kind, one, ..)| keyed(kind, one, "a"));

    let destination = assert_matched(&streams, &first.concat(), &second, &cases.map(|(kind, ..)| (kind, "a b c")));

    let originals = destination.column("integer", "_airbyte_meta->>'$.changes[0].original'");
    assert_eq!(originals, [json!("18446744073709551614"), Value::Null, json!("18446744073709551615")]);
}

#[test]
fn a_key_that_the_source_nulled_matches_nothing() {
    let stream = items("items").dedup(&["id", "version"]);
    let row = |label| item("items", Value::Null, 1, label);
    let field_first = json!([{"field": "id", "change": "NULLED", "reason": "SOURCE_RETRIEVAL_ERROR"}]);
    let first = [row("a").nulled_by_source("id"), row("b").set("/record/meta/changes", field_first), row("old")];
    let second = [row("c").nulled_by_source("id"), row("d")];

    assert_matched(&[stream], &first, &second, &[("items", "a b c d")]);
}

#[test]
fn an_object_key_matches_a_row_that_an_append_stored_in_another_member_order() {
    let destination = Destination::new();
    let stream = items("items").field("id", "object");
    destination.sync(std::slice::from_ref(&stream), &[keyed("items", r#"{"b":{"y":1,"x":2},"a":1}"#, "old")]);

    destination.sync(&[stream.dedup(&["id"])], &[keyed("items", r#"{"a":1,"b":{"x":2,"y":1}}"#, "new")]);

    assert_eq!(labels(&destination, "items"), "new");
}

#[test]
fn a_misfit_outside_the_key_does_not_stop_a_match() {
    let stream = deduped("items").field("id_2", "integer");
    let row = |id: Value, label| record("items", json!({"id": id, "id_2": "id", "label": label}));
    let first = [row(json!(1), "old"), row(json!(2), "old")];
    let second = [row(json!(1), "a"), row(json!(2), "b")];

    assert_matched(&[stream], &first, &second, &[("items", "a b")]);
}

#[test]
fn nested_keys_and_cursors_go_to_reserved_columns() {
    let properties = json!({"id": {"type": "integer"}, "revision": {"type": "integer"}});
    let stream = Stream::new("items")
        .field("head", json!({"type": "object", "properties": properties}))
        .field("label", "string")
        .mode("append_dedup")
        .set("/primary_key", json!([["head", "id"]]))
        .set("/cursor_field", json!(["head", "revision"]));
    let row = |head: Value, label| record("items", json!({"head": head, "label": label}));
    let first = [
        row(json!({"id": 1, "revision": 10}), "a"),
        row(json!({"id": 2, "revision": 9}), "old"),
        row(json!({"revision": 1}), "keyless"),
        row(json!({"id": "three"}), "old"),
        row(json!({"id": "three"}), "misfit"),
    ];
    let second = [
        row(json!({"id": 1, "revision": 9}), "stale"),
        row(json!({"revision": 10, "id": 2}), "b"),
        row(json!({"id": null, "revision": 2}), "c"),
    ];

    let destination = assert_matched(&[stream], &first, &second, &[("items", "a b c keyless misfit")]);

    assert_eq!(destination.columns("items"), ["head JSON", "label VARCHAR"]);
    assert_eq!(
        destination.query(
            "SELECT head, _airbyte_key_head_id AS key, _airbyte_cursor_head_revision AS cursor
             FROM items WHERE label = 'b'"
        ),
        [json!({"head": {"id": 2, "revision": 10}, "key": 2, "cursor": 10})]
    );
}

#[test]
fn a_nested_cursor_without_a_declared_type_orders_numbers_by_value() {
    let stream = items("items").field("head", "object").dedup(&["id"]);
    let stream = stream.set("/cursor_field", json!(["head", "revision"]));
    let row = |revision, label| record("items", json!({"id": 1, "head": {"revision": revision}, "label": label}));

    assert_matched(&[stream], &[row(10, "high")], &[row(9, "low")], &[("items", "high")]);
}

#[test]
fn a_schemaless_stream_is_deduplicated_by_what_its_records_hold() {
    let destination = Destination::new();
    let streams = [Stream::new("items").dedup(&["id"]).cursor("version")];

    destination.sync(&streams, &[item("items", 1, 10, "a"), item("items", 1, 9, "stale"), item("items", 2, 9, "old")]);
    destination.sync(&streams, &[item("items", 1, 2, "stale"), item("items", 2, 10, "b")]);

    assert_eq!(
        destination.column("items", "_airbyte_data"),
        [json!({"id": 1, "version": 10, "label": "a"}), json!({"id": 2, "version": 10, "label": "b"})]
    );
}

#[test]
fn the_key_is_the_configured_one_else_the_source_defined_one() {
    let with_source_key = |name| items(name).set("/stream/source_defined_primary_key", json!([["version"]]));
    let streams = [
        with_source_key("configured").dedup(&["id"]),
        with_source_key("absent").mode("append_dedup"),
        with_source_key("emptied").dedup(&[]),
    ];
    let first = for_each(&streams, |name| [item(name, 1, 1, "a"), item(name, 2, 2, "b")]);
    let second = for_each(&streams, |name| [item(name, 1, 2, "c")]);

    let expected = [("configured", "b c"), ("absent", "a c"), ("emptied", "a c")];
    assert_matched(&streams, &first, &second, &expected);
}

#[test]
fn fields_named_like_sql_words_work_as_key_and_cursor() {
    let fields = [("order", "integer"), ("rowid", "integer"), ("Group \"By\"", "integer")];
    let stream = Stream::new("select").fields(&fields).field("label", "string");
    let row = |order, rank, label| {
        record("select", json!({"order": order, "rowid": 0, "Group \"By\"": rank, "label": label}))
    };

    assert_matched(
        &[stream.dedup(&["order", "rowid"]).cursor("Group \"By\"")],
        &[row(1, 1, "old"), row(2, 2, "b"), row(3, 1, "c")],
        &[row(1, 2, "a"), row(2, 1, "stale")],
        &[("select", "a b c")],
    );
}

#[test]
fn a_key_named_like_the_handle_of_a_merge_matches() {
    let stream = Stream::new("orders").fields(&[("_airbyte_row", "integer"), ("label", "string")]);
    let row = |key, label| record("orders", json!({"_airbyte_row": key, "label": label}));

    assert_matched(
        &[stream.dedup(&["_airbyte_row"])],
        &[row(7, "old"), row(0, "b")],
        &[row(7, "a")],
        &[("orders", "a b")],
    );
}

#[test]
fn a_column_named_rowid_does_not_confuse_rows_that_the_user_wrote() {
    let destination = Destination::new();
    let streams = [deduped("orders")];
    destination.sync(&streams, &[item("orders", 1, 5, "copied"), item("orders", 2, 5, "copied")]);
    destination.execute(
        "ALTER TABLE orders ADD COLUMN rowid INTEGER;
         INSERT INTO orders FROM orders;
         INSERT INTO orders (id, label) VALUES (3, 'manual'), (4, 'manual')",
    );

    destination.sync(&streams, &[item("orders", 1, 1, "stale"), item("orders", 2, 6, "a"), item("orders", 3, 1, "b")]);

    let rows = destination.values("SELECT id || label FROM orders ORDER BY 1");
    assert_eq!(rows, ["1copied", "1copied", "2a", "3b", "4manual"]);
}

#[test]
fn a_missing_or_undeclared_key_is_refused_before_anything_is_written() {
    let object = |properties| json!({"type": "object", "properties": properties});
    let head = object(json!({"owner": object(json!({"id": {"type": "integer"}}))}));
    let nested = |key| items("orders").field("head", head.clone()).mode("append_dedup").set("/primary_key", key);
    let cases = [
        (items("orders").mode("append_dedup"), "key"),
        (items("orders").mode("overwrite_dedup").key(&[]), "key"),
        (items("orders").dedup(&["id", "tenant"]), "tenant"),
        (nested(json!([["head", "number"]])), "number"),
        (nested(json!([["head", "owner", "name"]])), "name"),
    ];
    for (stream, phrase) in cases {
        let destination = Destination::new();

        let run = destination.write(&[items("fine"), stream], &[item("fine", 1, 1, "a"), state("fine", 1)]);

        run.assert_failure("config_error", &["orders", phrase]);
        assert_eq!(run.checkpoints(), [0; 0]);
        assert_eq!(destination.tables(), [""; 0]);
    }
}
