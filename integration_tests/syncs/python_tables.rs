//! Taking over the tables that Airbyte's Python connector made.

use super::fixtures::*;
use crate::harness::*;

const ITEM_COLUMNS: &str = "id BIGINT, version BIGINT, label VARCHAR";

/// Each mode, with its labels after two syncs into a table that held `old` under the id 1.
fn every_mode() -> [(Stream, &'static str); 7] {
    [
        (deduped("append").mode("append"), "a b c keyless keyless old"),
        (deduped("pyairbyte").mode("append").generations(1, 1, 1), "a b c keyless keyless old"),
        (deduped("dedup"), "a c keyless keyless"),
        (deduped("overwrite").overwrite(), "b c keyless"),
        (deduped("overwrite_dedup").mode("overwrite_dedup"), "c keyless"),
        (refresh(items("refresh"), 2), "a b c keyless keyless"),
        (refresh(deduped("refresh_dedup"), 2), "a c keyless keyless"),
    ]
}

#[track_caller]
fn assert_keeps(destination: &Destination, table: &str, columns: &[String]) {
    let mut now = destination.all_columns(table);
    now.retain(|column| column != "_airbyte_generation_id BIGINT");
    assert_eq!(now, columns, "{table}");
}

fn check_every_mode(columns: &str) {
    let destination = Destination::new();
    let streams = every_mode().map(|(stream, _)| stream);
    for name in streams.iter().map(name_of) {
        create_python_table(&destination, name, columns, "1, 1, 'old'");
    }
    destination.execute("CREATE VIEW report AS SELECT label FROM append");
    let columns = destination.all_columns("append");

    for rows in [&[(1, "a")][..], &[(2, "b"), (2, "c")]] {
        let messages = for_each(&streams, |name| {
            let rows = rows.iter().map(|&(id, label)| item(name, id, 1, label));
            rows.chain([item(name, Value::Null, 1, "keyless"), complete(name)]).collect::<Vec<_>>()
        });
        destination.sync(&streams, &messages);
    }

    assert_labels(&destination, every_mode().iter().map(|(stream, labels)| (name_of(stream), *labels)));
    assert_eq!(labels(&destination, "report"), labels(&destination, "append"));
    assert_eq!(destination.tables().len(), streams.len());
    for name in streams.iter().map(name_of) {
        assert_keeps(&destination, name, &columns);
    }
}

#[test]
fn its_tables_go_on_in_every_mode() {
    check_every_mode(ITEM_COLUMNS);
}

#[test]
fn the_primary_key_of_its_older_tables_refuses_no_record() {
    // A DuckLake has no keys.
    if Target::from_env() != Target::DuckLake {
        check_every_mode(&format!("{ITEM_COLUMNS}, PRIMARY KEY (id)"));
    }
}

/// A field's schema, the column that the Python connector gives it, a value and its stored text.
fn python_forms() -> Vec<(Value, &'static str, Value, &'static str)> {
    let instant = json!("2024-06-01T12:00:00+02:00");
    let nullable = |schema: &str| json!({"anyOf": [json_schema(schema), {"type": "null"}]});
    let annotated = |kind: Value, airbyte_type: &str| json!({"type": kind, "airbyte_type": airbyte_type});
    let mut odd_instant = annotated(json!(["null", "string"]), "novel");
    odd_instant["format"] = json!("date-time");
    vec![
        (json!("number"), "DECIMAL(38,9)", json!(0.1), "0.100000000"),
        (json!("timestamptz"), "TIMESTAMP", instant.clone(), "2024-06-01 10:00:00"),
        (json!("timestamp"), "TIMESTAMP", json!("2024-06-01T12:00:00"), "2024-06-01 12:00:00"),
        (json!("timetz"), "TIME", json!("12:00:00Z"), "12:00:00"),
        (json!("object"), "JSON", json!({"a": [1]}), r#"{"a":[1]}"#),
        (json!("any"), "VARCHAR", json!({"a": "b"}), r#"{"a":"b"}"#),
        (json!({"enum": ["on"]}), "VARCHAR", json!("on"), "on"),
        (json!({"type": "null"}), "VARCHAR", json!(1), "1"),
        (json!({"properties": {}}), "VARCHAR", json!({}), "{}"),
        (json!({"type": ["integer", "number"]}), "VARCHAR", json!(1.5), "1.5"),
        (json!({"type": ["object", "array"]}), "VARCHAR", json!(["a"]), r#"["a"]"#),
        (json!({"type": ["string", "object"]}), "VARCHAR", json!("plain"), "plain"),
        (json!({"allOf": [{"type": "integer"}]}), "VARCHAR", json!(5), "5"),
        (json!({"$ref": "WellKnownTypes.json#/definitions/Boolean"}), "VARCHAR", json!(true), "true"),
        (nullable("integer"), "VARCHAR", json!(5), "5"),
        (nullable("timestamptz"), "VARCHAR", instant.clone(), "2024-06-01T12:00:00+02:00"),
        (odd_instant, "VARCHAR", instant, "2024-06-01T12:00:00+02:00"),
        (annotated(json!(["null", "object"]), "novel"), "VARCHAR", json!({}), "{}"),
        (annotated(json!("integer"), "big_integer"), "VARCHAR", json!(12), "12"),
        (annotated(json!("number"), "big_number"), "VARCHAR", json!(1.25), "1.25"),
        (annotated(json!("string"), "integer"), "BIGINT", json!("12"), "12"),
    ]
}

#[test]
fn its_column_types_stay_in_every_mode_without_a_warning() {
    let destination = Destination::new().with_env("TZ", "America/Lima");
    let mut streams = every_mode().map(|(stream, _)| stream);
    let (mut columns, mut old_row) = (ITEM_COLUMNS.to_owned(), "0, 1, 'old'".to_owned());
    let (mut data, mut expected) = (json!({"id": 1, "label": "new"}), json!({}));
    for (index, (schema, column_type, value, text)) in python_forms().into_iter().enumerate() {
        let name = format!("form_{index}");
        streams = streams.map(|stream| stream.field(&name, schema.clone()));
        columns += &format!(", {name} {column_type}");
        old_row += ", NULL";
        data[&name] = value;
        expected[&name] = json!(text);
    }
    for name in streams.iter().map(name_of) {
        create_python_table(&destination, name, &columns, &old_row);
    }
    let columns = destination.all_columns("append");

    // The second sync meets tables that the first has replaced.
    for _ in 0..2 {
        let run = destination.sync(&streams, &for_each(&streams, |name| [record(name, data.clone()), complete(name)]));
        assert_eq!(run.warnings_about("form_"), [""; 0]);
    }

    for name in streams.iter().map(name_of) {
        assert_keeps(&destination, name, &columns);
        let stored = format!("SELECT DISTINCT COLUMNS('form_')::VARCHAR FROM {name} WHERE id = 1");
        assert_eq!(destination.query(&stored), [expected.clone()], "{name}");
    }
}

#[test]
fn its_metadata_columns_are_filled_in_their_own_types() {
    let destination = Destination::new().with_env("TZ", "America/Lima");
    create_python_table(&destination, "items", ITEM_COLUMNS, "1, 1, 'old'");

    destination.sync(&[items("items").generations(3, 0, 8)], &[item("items", 2, 1, "new")]);

    assert_eq!(
        destination.query(
            "SELECT _airbyte_raw_id[15] AS uuid_version, _airbyte_extracted_at AS extracted,
                    _airbyte_meta AS meta, _airbyte_generation_id AS generation
             FROM items ORDER BY id"
        ),
        [
            json!({"uuid_version": "4", "extracted": "2031-01-01 00:00:00", "meta": {}, "generation": null}),
            json!({
                "uuid_version": "7", "extracted": "2023-11-14 22:13:20",
                "meta": {"sync_id": 8, "changes": []}, "generation": 3,
            }),
        ]
    );
}

#[test]
fn its_rows_are_matched_by_key_and_ranked_by_cursor() {
    let destination = Destination::new();
    let columns = "id DECIMAL(38,9), version TIMESTAMP, label VARCHAR";
    create_python_table(&destination, "items", columns, "1, '2024-06-01 11:00:00', 'kept'");
    // Rows with a NULL key match nothing.
    destination.execute(
        "INSERT INTO items (id, version, label, _airbyte_meta)
         VALUES (2, '2024-06-01 11:00:00', 'old', '{}'), (NULL, NULL, 'old', '{}'), (NULL, NULL, 'old', '{}')",
    );
    let stream = deduped("items").fields(&[("id", "number"), ("version", "timestamptz")]);

    destination.sync(
        &[stream],
        &[
            item("items", 1, "2024-05-31T12:00:00+02:00", "stale"),
            // It stored 11:00+02:00 without the offset, so this is the later one.
            item("items", 2, "2024-06-01T12:00:00+02:00", "a"),
            item("items", Value::Null, Value::Null, "b"),
        ],
    );

    assert_eq!(labels(&destination, "items"), "a b kept old old");
}

#[test]
fn a_numeric_cursor_in_its_text_column_still_orders_by_value() {
    let destination = Destination::new();
    create_python_table(&destination, "items", "id BIGINT, version VARCHAR, label VARCHAR", "1, '9', 'old'");
    let nullable_integer = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});

    destination.sync(&[deduped("items").field("version", nullable_integer)], &[item("items", 1, 10, "new")]);

    assert_eq!(labels(&destination, "items"), "new");
}

#[test]
fn an_interrupted_first_sync_leaves_its_table_whole() {
    let destination = Destination::new();
    let streams = [deduped("dedup"), refresh(items("refresh"), 2)];
    for name in ["dedup", "refresh"] {
        create_python_table(&destination, name, ITEM_COLUMNS, "1, 1, 'old'");
    }

    let messages = for_each(&streams, |name| [item(name, 2, 1, "new"), state(name, 1)]);
    destination.kill_after_states(&streams, &messages, 2);
    assert_labels(&destination, [("dedup", "old"), ("refresh", "old")]);

    destination.sync(&[deduped("dedup"), items("refresh")], &[]);
    assert_labels(&destination, [("dedup", "new old"), ("refresh", "new old")]);
}
