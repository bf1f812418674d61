//! `nested_types: "native"`: objects as `STRUCT` columns and arrays as lists.

use crate::harness::*;

fn native() -> Destination {
    Destination::new().with_config("nested_types", "native")
}

fn object(members: &[(&str, Value)]) -> Value {
    let properties: Value = members.iter().map(|(key, schema)| (*key, json_schema(schema.clone()))).collect();
    json!({"type": ["null", "object"], "properties": properties})
}

fn array(items: impl Into<Value>) -> Value {
    json!({"type": ["null", "array"], "items": json_schema(items)})
}

fn stream(declared: Value) -> Stream {
    Stream::new("items").field("id", "integer").field("v", declared)
}

/// Rows with the ids 0, 1 and so on, and these JSON texts as `v`.
fn rows(values: &[&str]) -> Vec<Message> {
    values.iter().enumerate().map(|(id, value)| raw_record("items", &format!(r#"{{"id":{id},"v":{value}}}"#))).collect()
}

fn column_type(destination: &Destination) -> String {
    destination.columns("items")[1].replace("v ", "")
}

/// Each row's `v` as JSON, and its change entries as `field=original`.
fn stored(destination: &Destination) -> Vec<String> {
    let entries = "list_sort([concat(' ', e->>'field', '=', e->>'original') FOR e IN json_extract(_airbyte_meta, '$.changes[*]')])";
    let texts = destination.column("items", &format!("concat(to_json(v), array_to_string({entries}, ''), ';')"));
    texts.iter().map(|text| text.as_str().unwrap().trim_end_matches(';').to_owned()).collect()
}

fn order() -> Value {
    let line = object(&[("SKU", json!("string")), ("qty", json!("integer"))]);
    object(&[("Postal Code", json!("integer")), ("lines", array(line)), ("extra", json!("object"))])
}

#[test]
fn declared_parts_get_types_and_the_rest_stays_json() {
    let colliding = object(&[("a", json!("boolean")), ("A", json!("number")), ("1é", json!("timestamptz"))]);
    let cases = [
        (order(), "STRUCT(postal_code BIGINT, lines STRUCT(sku VARCHAR, qty BIGINT)[], extra JSON)"),
        (colliding, r#"STRUCT(a BOOLEAN, a_1 DOUBLE, "_1é" TIMESTAMPTZ)"#),
        (json!({"anyOf": [{"type": "null"}, array(array("date"))]}), "DATE[][]"),
        (array("object"), "JSON[]"),
        (array("any"), "JSON"),
        (json!({"type": "array", "items": [{"type": "string"}]}), "JSON"),
        (object(&[]), "JSON"),
        (json!({"type": ["object", "string"], "properties": {"a": {}}}), "JSON"),
        (json!({"$ref": "#/$defs/tree"}), "STRUCT(n BIGINT, children JSON[])"),
        (json!({"$ref": "#/$defs/0"}), "JSON"),
    ];
    let mut definitions =
        json!({"tree": object(&[("n", json!("integer")), ("children", array(json!({"$ref": "#/$defs/tree"})))])});
    for level in 0..40 {
        let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
        definitions[level.to_string()] = object(&[("left", next.clone()), ("right", next)]);
    }
    let empty = Stream::new("items").set("/stream/json_schema/$defs", definitions);
    let streams =
        [(cases.iter().zip(0..)).fold(empty, |stream, (case, n)| stream.field(&format!("f{n}"), case.0.clone()))];
    let destination = native();
    destination.sync(&streams, &[record("items", json!({}))]);

    let expected: Vec<_> = cases.iter().zip(0..).map(|(case, n)| format!("f{n} {}", case.1)).collect();
    assert_eq!(destination.columns("items"), expected);
    assert!(!destination.plan(&streams).contains("rebuild"));
}

const SENT: [&str; 7] = [
    r#"{"Postal Code":150,"lines":[{"SKU":"a","qty":1},null,{"qty":2}],"extra":{"n":1.50}}"#,
    "null",
    r#"{"lines":[]}"#,
    r#"{"Postal Code":"N1","lines":[7,{"qty":1.5,"a.b":[1]}],"gift":true}"#,
    r#"{"lines":{"SKU":"a"}}"#,
    "[1]",
    r#"{"Postal Code":2}"#,
];

const STORED: [&str; 7] = [
    r#"{"postal_code":150,"lines":[{"sku":"a","qty":1},null,{"sku":null,"qty":2}],"extra":{"n":1.5}}"#,
    "",
    r#"{"postal_code":null,"lines":[],"extra":null}"#,
    r#"{"postal_code":null,"lines":[null,{"sku":null,"qty":null}],"extra":null} v.Postal Code="N1" v.gift=true v.lines[0]=7 v.lines[1]."a.b"=[1] v.lines[1].qty=1.5"#,
    r#"{"postal_code":null,"lines":null,"extra":null} v.lines={"SKU":"a"}"#,
    " v=[1]",
    r#"{"postal_code":2,"lines":null,"extra":null}"#,
];

#[test]
fn a_member_that_does_not_fit_or_is_not_declared_gets_an_entry_with_its_path() {
    let respelled = [r#"{"Postal Code":1, "Postal Code":2, "gift":null}"#, r#""{\"Postal Code\": 2}""#];
    for stream in [stream(order()), stream(order()).dedup(&["id"]), stream(order()).overwrite()] {
        let destination = native();
        destination.sync(&[stream], &rows(&[&SENT[..], &respelled].concat()));
        assert_eq!(stored(&destination), [&STORED[..], &[STORED[6]; 2]].concat());
        assert_eq!(
            destination.values("SELECT v.extra::VARCHAR FROM items WHERE v.postal_code = 150"),
            [r#"{"n":1.50}"#]
        );
    }
}

#[test]
fn existing_columns_convert_both_ways_and_lose_nothing() {
    let mut destination = Destination::new();
    let streams = [stream(order())];
    destination.sync(&streams, &rows(&SENT));
    let as_json = destination.rows("items");

    destination.set_config("nested_types", "native");
    assert!(destination.plan(&streams).contains("convert column v from JSON to STRUCT("));
    destination.sync(&streams, &[]);
    assert_eq!(stored(&destination), STORED);

    destination.unset_config("nested_types");
    destination.sync(&streams, &[]);
    assert_eq!(destination.rows("items"), as_json);
    assert_eq!(destination.column("items", "json_array_length(_airbyte_meta, '$.changes')"), [0; 7]);
}

#[test]
fn members_evolve_as_columns_do() {
    let destination = native();
    let (integer, string) = (json!("integer"), json!("string"));
    let before = array(object(&[
        ("a", integer.clone()),
        ("gone", string.clone()),
        ("n", integer.clone()),
        ("Old", string.clone()),
    ]));
    destination.sync(&[stream(before)], &rows(&[r#"[{"a":1,"gone":"g","n":1.5,"Old":"o","A":"upper"}]"#]));

    let after =
        array(object(&[("A", string.clone()), ("n", json!("number")), ("a", json!("boolean")), ("old", string)]));
    let run = destination.sync(&[stream(after.clone())], &rows(&[r#"[{"a":true,"A":"new","old":"p"}]"#]));

    assert_eq!(
        column_type(&destination),
        r#"STRUCT(a VARCHAR, gone VARCHAR, n DECIMAL(38,9), "old" VARCHAR, a_1 VARCHAR)[]"#
    );
    assert_eq!(
        destination.column(
            "items",
            "concat_ws(' ', v[1].a, v[1].gone, v[1].n::DOUBLE, v[1].old, v[1].a_1, _airbyte_meta->'changes')"
        ),
        ["1 g 1.5 o upper []", "true p new []"]
    );
    assert_eq!(run.warnings_about("VARCHAR").len(), 1, "{}", run.stdout);

    destination.sync(&[stream(after).overwrite()], &rows(&["[]"]));
    assert_eq!(column_type(&destination), r#"STRUCT(a_1 VARCHAR, n DOUBLE, a BOOLEAN, "old" VARCHAR)[]"#);
}

#[test]
fn acknowledged_rows_are_recovered_at_any_depth_and_under_either_option() {
    let lists = || (0..30).fold(json_schema("integer"), |inner, _| array(inner));
    let deep = (0..42).fold(lists(), |inner, _| object(&[("a", inner)]));
    let value = format!("{}{}7{}{}", r#"{"a":"#.repeat(42), "[".repeat(30), "]".repeat(30), "}".repeat(42));
    let streams = [stream(order()).field("deep", deep).field("lists", lists())];
    for next_option in ["native", "json"] {
        let mut destination = native();
        let mut running = destination.start(&streams);
        running.send(&[raw_record("items", &format!(r#"{{"v":{},"deep":{value}}}"#, SENT[3])), state("items", 1)]);
        running.wait_for_state();
        running.kill();

        destination.set_config("nested_types", next_option);
        destination.sync(&streams, &[]);

        assert_eq!(destination.column("items", "to_json(deep)::VARCHAR"), [&*value]);
        match next_option {
            "native" => assert_eq!(stored(&destination), [STORED[3]]),
            _ => assert_eq!(destination.column("items", "v"), [serde_json::from_str::<Value>(SENT[3]).unwrap()]),
        }
    }
}

#[test]
fn a_key_inside_a_struct_is_matched_and_an_object_key_stays_json() {
    let owner = object(&[("id", json!("integer"))]);
    let appended = stream(owner.clone()).field("whole", owner).set("/primary_key", json!([["v", "id"], ["whole"]]));
    let records = |id| {
        [json!(1), json!("x"), json!("y")].map(|key| record("items", json!({"id": id, "v": {"id": key}, "whole": {}})))
    };
    let destination = native();
    destination.sync(std::slice::from_ref(&appended), &records(1));

    for id in [2, 3] {
        destination.sync(&[appended.clone().mode("append_dedup")], &records(id));
        assert_eq!(destination.column("items", "id"), [id; 3]);
    }
    assert_eq!(destination.columns("items")[1..], ["v STRUCT(id BIGINT)", "whole JSON"]);
}

#[test]
fn cdc_keeps_the_previous_value_with_its_entries() {
    let fields = [("texts", array("string")), ("numbers", array("integer")), ("_ab_cdc_deleted_at", json!("string"))];
    let streams =
        [fields.into_iter().fold(stream(order()).dedup(&["id"]), |stream, (name, schema)| stream.field(name, schema))];
    let destination = native().with_config("cdc_deletion_mode", "soft");
    let unchanged = "__debezium_unavailable_value";
    for data in [
        json!({"id": 1, "v": serde_json::from_str::<Value>(SENT[3]).unwrap(), "texts": ["a"], "numbers": [1]}),
        json!({"id": 1, "v": unchanged, "texts": [unchanged], "numbers": [unchanged]}),
        json!({"id": 1, "_ab_cdc_deleted_at": "2026-01-01"}),
    ] {
        destination.sync(&streams, &[record("items", data)]);
        assert_eq!(stored(&destination), [STORED[3]]);
        assert_eq!(destination.column("items", "concat(texts::VARCHAR, numbers::VARCHAR)"), ["[a][1]"]);
    }
}

#[test]
fn a_zoned_time_keeps_its_offset_on_every_target() {
    let destination = native();
    destination.sync(&[stream(array(object(&[("at", json!("timetz"))])))], &rows(&[r#"[{"at":"10:00:00+02"}]"#]));
    assert_eq!(destination.column("items", r#"v[1]."at"::VARCHAR"#), ["10:00:00+02"]);
}

#[test]
fn every_item_lands_in_its_own_row() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut item = |n: usize| match random.u8(..4) {
        0 => Value::Null,
        kind => {
            json!({"flag": (kind > 1).then_some(n.is_multiple_of(3)), "at": vec![n; n % 3], "time": (kind == 2).then_some("10:00:00")})
        }
    };
    let values: Vec<Value> = (0..9000)
        .map(|n| if n % 7 == 0 || n / 3000 == 1 { Value::Null } else { (n..n + n % 4).map(&mut item).collect() })
        .collect();
    let records: Vec<_> =
        values.iter().zip(0..).map(|(value, id)| record("items", json!({"id": id % 8000, "v": value}))).collect();
    let declared = array(object(&[("flag", json!("boolean")), ("at", array("integer")), ("time", json!("time"))]));
    for (stream, kept) in [(stream(declared.clone()), 0..), (stream(declared).dedup(&["id"]), 1000..)] {
        let destination = native();
        destination.sync(&[stream], &records);
        assert!(destination.column("items", "to_json(v)") == values[kept]);
    }
}
