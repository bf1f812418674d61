//! From a field's JSON schema to its column's type.

use crate::harness::*;

fn well_known(name: &str) -> Value {
    json!({"$ref": format!("WellKnownTypes.json#/definitions/{name}")})
}

#[rustfmt::skip]
fn declarations() -> Vec<(Value, &'static str)> {
    vec![
        (json!({"type": "string"}), "VARCHAR"),
        (json!({"type": "string", "contentEncoding": "base64"}), "VARCHAR"),
        (json!({"type": "string", "airbyte_type": "big_integer"}), "VARCHAR"),
        (json!({"type": "string", "airbyte_type": "big_number"}), "VARCHAR"),
        (json!({"type": "string", "airbyte_type": "timestamp_with_timezone"}), "VARCHAR"),
        (json!({"type": "string", "format": "uuid"}), "VARCHAR"),
        (json!({"type": "boolean"}), "BOOLEAN"),
        (json!({"type": "integer"}), "BIGINT"),
        (json!({"type": "int"}), "BIGINT"),
        (json!({"type": "number", "airbyte_type": "integer"}), "BIGINT"),
        (json!({"type": "number"}), "DOUBLE"),
        (json!({"type": "string", "format": "date"}), "DATE"),
        (json!({"type": "string", "format": "date-time"}), "TIMESTAMPTZ"),
        (json_schema("timestamptz"), "TIMESTAMPTZ"),
        (json_schema("timestamp"), "TIMESTAMP"),
        (json!({"type": "string", "format": "time"}), "TIMETZ"),
        (json_schema("timetz"), "TIMETZ"),
        (json_schema("time"), "TIME"),
        (json!({"type": "object"}), "JSON"),
        (json!({"properties": {"a": {"type": "string"}}}), "JSON"),
        (json!({"type": "array", "items": {"type": "string"}}), "JSON"),
        // Lists of types.
        (json!({"type": ["integer", "null", "integer"]}), "BIGINT"),
        (json!({"type": ["integer", "number"]}), "DOUBLE"),
        (json!({"type": ["null", "string", "integer", "boolean"]}), "VARCHAR"),
        (json!({"type": ["string", "object"]}), "JSON"),
        (json!({"type": ["boolean", "integer"]}), "JSON"),
        // Unions.
        (json!({"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}), "DATE"),
        (json!({"anyOf": [{"type": "string", "format": "date-time"}, {"type": "string"}]}), "VARCHAR"),
        (json!({"oneOf": [{"type": "integer"}, {"type": "number"}]}), "DOUBLE"),
        (json!({"oneOf": [{"anyOf": [{"type": "null"}, {"type": "boolean"}]}]}), "BOOLEAN"),
        (json!({"oneOf": [{"type": "string"}, {"type": "array"}]}), "JSON"),
        (json!({"oneOf": {"type": "boolean"}}), "BOOLEAN"),
        (json!({"allOf": [{"type": "integer"}]}), "BIGINT"),
        (json!({"type": "integer", "oneOf": [{"type": "string"}]}), "BIGINT"),
        // References.
        (well_known("String"), "VARCHAR"),
        (well_known("BinaryData"), "VARCHAR"),
        (well_known("Boolean"), "BOOLEAN"),
        (well_known("Integer"), "BIGINT"),
        (well_known("Number"), "DOUBLE"),
        (well_known("Date"), "DATE"),
        (well_known("TimestampWithTimezone"), "TIMESTAMPTZ"),
        (well_known("TimestampWithoutTimezone"), "TIMESTAMP"),
        (well_known("TimeWithTimezone"), "TIMETZ"),
        (well_known("TimeWithoutTimezone"), "TIME"),
        (json!({"$ref": "#/definitions/String"}), "JSON"),
        // No usable type.
        (json!({}), "JSON"),
        (json!({"type": "null"}), "JSON"),
        (json!({"type": []}), "JSON"),
        (json!({"type": "potato"}), "JSON"),
        (json!({"type": 7}), "JSON"),
        (json!(true), "JSON"),
        (Value::Null, "JSON"),
    ]
}

#[test]
fn each_declaration_gets_its_column_type() {
    let destination = Destination::new();
    let declarations = declarations();
    let stream = (declarations.iter().enumerate())
        .fold(Stream::new("typed"), |stream, (index, (schema, _))| stream.field(&format!("f{index}"), schema.clone()));
    destination.sync(&[stream], &[]);

    let columns = destination.columns("typed");
    assert_eq!(columns.len(), declarations.len());
    for (index, (schema, column_type)) in declarations.iter().enumerate() {
        assert_eq!(columns[index], format!("f{index} {column_type}"), "{schema}");
    }
}

#[test]
fn a_top_level_union_gives_the_fields_of_its_only_object() {
    let destination = Destination::new();
    let object = json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]});
    let stream = Stream::new("wrapped").set("/stream/json_schema", json!({"oneOf": [{"type": "null"}, object]}));
    destination.sync(&[stream], &[record("wrapped", json!({"id": 1})), record("wrapped", json!({}))]);
    assert_eq!(destination.rows("wrapped"), [json!({"id": 1}), json!({"id": null})]);
}

#[test]
fn local_references_are_followed_and_all_of_is_merged() {
    let to = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let schema = json!({
        "$ref": "#/$defs/base",
        "allOf": [{"properties": {"id": {"type": "integer"}, "day": {"allOf": [to("text"), {"format": "date"}]}}}],
        "$defs": {
            "base": {"type": "object", "properties": {
                "id": {"type": ["null", "number", "string"]},
                "paid": {"anyOf": [{"type": "null"}, to("a%20b~1c")]},
                "parent": {"$ref": "#"},
                "cycle": to("ping"),
                "union_cycle": to("union"),
                "dangling": to("missing"),
                "remote": {"$ref": "other.json#/$defs/text"},
                "impossible": {"allOf": [to("text"), {"type": "boolean"}]},
                "owner": {"allOf": [{"properties": {"name": to("text")}}, {"properties": {"code": to("a%20b~1c")}}]},
            }},
            "text": {"type": "string"},
            "a b/c": {"allOf": [to("text")], "format": "date-time"},
            "ping": to("pong"),
            "pong": {"allOf": [to("ping")]},
            "union": {"anyOf": [to("union")]},
        },
    });
    let destination = Destination::new();
    let stream = Stream::new("linked").set("/stream/json_schema", schema);
    destination.sync(&[stream], &[]);
    assert_eq!(
        destination.columns("linked").join(", "),
        "id BIGINT, paid TIMESTAMPTZ, parent JSON, cycle JSON, union_cycle JSON, dangling JSON, remote JSON, \
         impossible JSON, owner JSON, day DATE"
    );
}

#[test]
fn number_type_chooses_the_column_of_every_number() {
    let (double, decimal) = ("DOUBLE", "DECIMAL(38,9)");
    for (number_type, identifying, plain) in
        [("auto", decimal, double), ("double", double, double), ("decimal", decimal, decimal)]
    {
        let destination = Destination::new().with_config("number_type", number_type);
        let fields = [("id", "number"), ("version", "number"), ("price", "number"), ("n", "integer")];
        destination.sync(&[Stream::new("items").fields(&fields).dedup(&["id"]).cursor("version")], &[]);
        assert_eq!(
            destination.columns("items").join(", "),
            format!("id {identifying}, version {identifying}, price {plain}, n BIGINT"),
            "{number_type}"
        );
    }
}

#[test]
fn number_keys_that_one_double_would_hold_stay_apart_in_every_mode() {
    let destination = Destination::new();
    let ids = [9_007_199_254_740_992_i64, 9_007_199_254_740_993];
    let stream =
        |name| Stream::new(name).field("id", "number").set("/stream/source_defined_primary_key", json!([["id"]]));
    let streams = [stream("appended"), stream("merged").mode("append_dedup"), stream("replaced").overwrite()];
    let names = ["appended", "merged", "replaced"];
    destination.sync(&streams, &names.map(|name| ids.map(|id| record(name, json!({"id": id})))).concat());
    for name in names {
        assert_eq!(destination.column(name, "id::BIGINT"), ids, "{name}");
    }
}
