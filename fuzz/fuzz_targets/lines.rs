//! The line decoder never panics, and turns each record that it counts into exactly one row.
#![no_main]

use std::sync::{LazyLock};

use destination_motherduck::config::{Config};
use destination_motherduck::decode::{Decoder, Event};
use destination_motherduck::plan::{Plan};
use destination_motherduck::plan::stream_config::{StreamConfig};
use destination_motherduck::plan::snapshot::{Snapshot};
use serde_json::{Map, Value, json};

/// Stream `s` has a field of each type and a nested key. Stream `t` is schemaless.
static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    let types = "VARCHAR BOOLEAN SMALLINT BIGINT HUGEINT FLOAT DOUBLE DECIMAL(9,2) DATE TIMESTAMP TIMESTAMPTZ TIME \
                 TIMETZ JSON UUID BLOB";
    let fields = || ('a'..).map(String::from).zip(types.split(' '));
    let overrides: Vec<Value> = fields().map(|(name, ty)| json!({"stream": "s", "field": name, "type": ty})).collect();
    let mut properties: Map<_, _> = fields().map(|(name, _)| (name, json!({}))).collect();
    properties.insert("z".into(), json!({"type": "object"}));

    let config = Config::from_json(json!({"destination_path": ":memory:", "column_types": overrides})).unwrap();
    let catalog = json!({"streams": [
        {"stream": {"name": "s", "json_schema": {"properties": properties}},
         "destination_sync_mode": "append_dedup", "primary_key": [["z", "a"], ["n"]]},
        {"stream": {"name": "t"}, "destination_sync_mode": "append"},
    ]});
    let configs = StreamConfig::all(&serde_json::from_value(catalog).unwrap(), &config.tables, false, drop).unwrap();
    Plan::new(&configs, &Snapshot::default()).unwrap()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Inside an envelope, far more inputs reach the columns.
    let wrap = |stream: &str| {
        let opening = format!(r#"{{"type":"RECORD","record":{{"stream":"{stream}","data":"#);
        [opening.as_bytes(), input, b"}}"].concat()
    };
    let mut decoder = Decoder::new(&PLAN);
    for block in [input, &wrap("s"), &wrap("t")] {
        let decoded = decoder.decode(block, 1);
        let rows: usize = decoded.batches.iter().map(|(_, batch)| batch.lines.len()).sum();
        let mut records = 0;
        for event in decoded.events {
            match event {
                Event::Records { count, .. } => records += count as usize,
                Event::State { echo, .. } => assert!(!echo.with_count(0).contains('\n')),
                _ => {}
            }
        }
        assert_eq!(rows, records);
    }
});
