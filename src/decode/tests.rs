//! What a decoder remembers from one line must never change what it makes of the next.

use arrow::array::AsArray;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;
use crate::config::Config;
use crate::plan::snapshot::Snapshot;
use crate::plan::stream_config::StreamConfig;
use crate::schema::metadata::RAW_ID;

/// Two streams with the same fields in opposite orders, so that one's matches are wrong for the other.
fn plan() -> Plan {
    let stream = |name: &str, fields: [&str; 3]| {
        let properties: serde_json::Map<_, _> = fields.map(|field| (field.into(), json!({}))).into_iter().collect();
        json!({"stream": {"name": name, "json_schema": {"properties": properties}}, "destination_sync_mode": "append"})
    };
    let catalog = json!({"streams": [stream("s", ["a", "ab", "c"]), stream("t", ["c", "ab", "a"])]});
    let config = Config::from_json(json!({"destination_path": ":memory:"})).unwrap();
    let configs = StreamConfig::all(&serde_json::from_value(catalog).unwrap(), &config.tables, false, drop).unwrap();
    Plan::new(&configs, &Snapshot::default()).unwrap()
}

/// Each row as its line, its stream and its text values, and then the failure if there is one.
fn describe(decoded: Decoded) -> Vec<(u64, String)> {
    let mut rows = Vec::new();
    for (stream, batch) in &decoded.batches {
        let raw_ids = batch.rows[RAW_ID].as_fixed_size_binary();
        for (row, raw_id) in raw_ids.iter().flatten().enumerate() {
            let line = u32::from_be_bytes(raw_id[12..].try_into().unwrap()).into();
            let texts = batch.rows.columns().iter().filter_map(|column| column.as_string_opt::<i32>());
            let values: Vec<_> = texts.map(|texts| texts.iter().nth(row)).collect();
            rows.push((line, format!("{stream} {values:?}")));
        }
    }
    rows.sort();
    rows.extend(decoded.failure.map(|failure| (u64::MAX, failure.to_string())));
    rows
}

/// Few enough choices that neighbours often agree in all keys, or in all but the last.
fn lines() -> impl Strategy<Value = String> {
    let key = prop_oneof![6 => select(&["a", "ab"][..]), 1 => select(&["c", "A", r"\u0061", "other"][..])];
    let value = prop_oneof![
        40 => select(&["1", r#""x""#, "null", r#"{"a":2}"#, r#""\n""#][..]),
        8 => Just(r#""\ud800""#),
        1 => select(&["", "1,", "{"][..]),
    ];
    let colon = prop_oneof![9 => Just(":"), 1 => Just(": ")];
    let member = (key, colon, value).prop_map(|(key, colon, value)| format!(r#""{key}"{colon}{value}"#));
    let stream = prop_oneof![6 => Just("s"), 2 => Just("t"), 1 => Just("unselected")];
    let kind = prop_oneof![9 => Just("RECORD"), 1 => Just("LOG")];
    let opening = prop_oneof![60 => Just("{"), 1 => Just("1{")];
    let members = prop::collection::vec(member, 0..3).prop_map(|members| members.join(","));
    let message = (kind, stream, opening, members).prop_map(|(kind, stream, opening, members)| {
        format!(r#"{{"type":"{kind}","record":{{"stream":"{stream}","data":{opening}{members}}}}}}}"#)
    });
    prop_oneof![15 => message, 1 => select(&["", "a stray print", "{}"][..]).prop_map(str::to_owned)]
}

#[test]
fn a_block_decodes_as_its_lines_do_alone() {
    let plan = plan();
    proptest!(crate::seeded_cases(1000), |(lines in prop::collection::vec(lines(), 1..30))| {
        let mut expected: Vec<(u64, String)> = Vec::new();
        for (line, number) in lines.iter().zip(1..) {
            if expected.last().is_none_or(|(line, _)| *line != u64::MAX) {
                expected.extend(describe(Decoder::new(&plan).decode(line.as_bytes(), number)));
            }
        }
        prop_assert_eq!(describe(Decoder::new(&plan).decode(lines.join("\n").as_bytes(), 1)), expected);
    });
}
