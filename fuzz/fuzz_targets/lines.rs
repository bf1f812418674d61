//! The line decoder never panics, makes one row of each record, stores only valid JSON, and reads
//! the same values as `serde_json`.
#![no_main]

use std::sync::LazyLock;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use destination_motherduck::config::Config;
use destination_motherduck::decode::{Decoder, Event};
use destination_motherduck::plan::Plan;
use destination_motherduck::plan::snapshot::Snapshot;
use destination_motherduck::plan::stream_config::StreamConfig;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

const TYPES: &str = "VARCHAR BOOLEAN SMALLINT BIGINT HUGEINT FLOAT DOUBLE DECIMAL(9,2) DATE TIMESTAMP TIMESTAMPTZ TIME TIMETZ JSON UUID BLOB";

/// Stream `s` has the fields `a` to `p` of those types, and a struct with a key in it. Stream `t` is schemaless.
static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    let fields = || ('a'..).map(String::from).zip(TYPES.split(' '));
    let overrides: Vec<Value> = fields().map(|(name, ty)| json!({"stream": "s", "field": name, "type": ty})).collect();
    let mut properties: Map<_, _> = fields().map(|(name, _)| (name, json!({}))).collect();
    let list = json!({"type": "array", "items": {"properties": {"d": {"type": "integer"}, "n": {}}}});
    properties.insert("z".into(), json!({"properties": {"a": {}, "b": list}}));

    let config = json!({"destination_path": ":memory:", "column_types": overrides, "nested_types": "native"});
    let catalog = json!({"streams": [
        {"stream": {"name": "s", "json_schema": {"properties": properties}},
         "destination_sync_mode": "append_dedup", "primary_key": [["z", "a"], ["n"]]},
        {"stream": {"name": "t"}, "destination_sync_mode": "append"},
    ]});
    let options = Config::from_json(config).unwrap().tables;
    let configs = StreamConfig::all(&serde_json::from_value(catalog).unwrap(), &options, false, drop).unwrap();
    Plan::new(&configs, &Snapshot::default()).unwrap()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut decoder = Decoder::new(&PLAN);
    decode(&mut decoder, input);

    // Inside an envelope, far more inputs reach the columns.
    let [typed, whole] = ["s", "t"].map(|stream| {
        let opening = format!(r#"{{"type":"RECORD","record":{{"stream":"{stream}","data":"#);
        decode(&mut decoder, &[opening.as_bytes(), input, b"}}"].concat())
    });
    if let Ok(Value::Object(sent)) = serde_json::from_slice(input)
        && !input.contains(&b'\n')
    {
        assert_eq!(parse(&whole[0]["_airbyte_data"]).as_object(), Some(&sent));
        compare_fields(&typed[0], &sent);
    }
});

fn decode(decoder: &mut Decoder, block: &[u8]) -> Vec<RecordBatch> {
    let decoded = decoder.decode(block, 1);
    let mut records = 0;
    for event in decoded.events {
        match event {
            Event::Records { count, .. } => records += count as usize,
            Event::State { acknowledgement, .. } => assert!(!acknowledgement.with_count(0).contains('\n')),
            _ => {}
        }
    }
    let batches: Vec<_> = decoded.batches.into_iter().map(|(_, batch)| batch.rows).collect();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), records);
    for batch in &batches {
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            array.to_data().validate_full().unwrap();
            check_json(array, field.extension_type_name());
        }
    }
    batches
}

/// DuckDB does not check what it is handed as JSON. Unlike the standard, it allows NaN and infinities.
fn check_json(array: &dyn Array, extension: Option<&str>) {
    match array.data_type() {
        DataType::List(item) => check_json(array.as_list::<i32>().values(), item.extension_type_name()),
        DataType::Struct(members) => (members.iter().zip(array.as_struct().columns()))
            .for_each(|(member, array)| check_json(array, member.extension_type_name())),
        _ if extension == Some("arrow.json") => {
            for text in array.as_string::<i32>().iter().flatten() {
                let standard = text.replace("NaN", "0").replace("Infinity", "0");
                assert!(serde_json::from_str::<IgnoredAny>(&standard).is_ok(), "{text}");
            }
        }
        _ => {}
    }
}

/// A value that plainly suits its column is stored as it is, and no value vanishes without a change entry.
fn compare_fields(row: &RecordBatch, sent: &Map<String, Value>) {
    let meta = parse(&row["_airbyte_meta"]);
    for (name, value) in sent.iter().filter(|(name, _)| name.len() == 1) {
        let Some(stored) = row.column_by_name(name) else { continue };
        let entry = meta["changes"].as_array().unwrap().iter().find(|entry| entry["field"] == **name);
        if let Some(entry) = entry {
            assert_eq!(&serde_json::from_str::<Value>(entry["original"].as_str().unwrap()).unwrap(), value);
        }
        assert_eq!(stored.is_null(0), value.is_null() || entry.is_some_and(|entry| entry["change"] == "NULLED"));
        match (name.as_str(), value) {
            (_, Value::Null) => {}
            ("a", Value::String(text)) => assert_eq!(stored.as_string::<i32>().value(0), text),
            ("a" | "n", _) => assert_eq!(&parse(stored), value),
            ("b", Value::Bool(flag)) => assert_eq!(stored.as_boolean().value(0), *flag),
            ("d", _) if value.is_i64() => assert_eq!(*value, stored.as_primitive::<Int64Type>().value(0)),
            ("g", Value::Number(number)) => {
                assert_eq!(number.as_f64(), Some(stored.as_primitive::<Float64Type>().value(0)));
            }
            _ => {}
        }
    }
}

fn parse(texts: &dyn Array) -> Value {
    serde_json::from_str(texts.as_string::<i32>().value(0)).unwrap()
}
