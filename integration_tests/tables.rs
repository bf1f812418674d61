//! The layout of a table, its metadata columns, and the connector's bookkeeping.

use uuid::Uuid;

use crate::harness::*;

fn events(name: &str) -> Stream {
    Stream::new(name).fields(&[("zone", "string"), ("id", "integer")])
}

#[test]
fn every_mode_makes_the_same_plain_table() {
    let destination = Destination::new();
    let streams = [
        events("appended").set("/stream/json_schema/required", json!(["id"])),
        events("merged").dedup(&["id"]),
        events("replaced").overwrite(),
    ];
    let names = ["appended", "merged", "replaced"];
    destination.sync(&streams, &names.map(|name| record(name, json!({"id": 1}))));

    for name in names {
        assert_eq!(
            destination.all_columns(name),
            [
                "zone VARCHAR",
                "id BIGINT",
                "_airbyte_raw_id UUID",
                "_airbyte_extracted_at TIMESTAMPTZ",
                "_airbyte_meta JSON",
                "_airbyte_generation_id BIGINT",
            ]
        );
    }
    let restrictions = destination.values(
        "SELECT table_name FROM duckdb_constraints() WHERE schema_name = 'main'
             AND database_name = current_database()
         UNION ALL SELECT table_name FROM duckdb_indexes() WHERE database_name = current_database()",
    );
    assert_eq!(restrictions, [""; 0]);
    assert_eq!(destination.tables(), names.map(|name| format!("main.{name}")));
    assert_eq!(destination.staging_tables(), [""; 0]);
    assert_eq!(destination.values("SELECT version FROM airbyte_internal._airbyte_format"), [2]);
}

#[test]
fn metadata_comes_from_the_record_and_the_catalog() {
    let destination = Destination::new().with_env("TZ", "Asia/Kolkata");
    let event = [record("events", json!({"id": 1})).emitted_at(EMITTED_AT + 123)];
    destination.sync(&[events("events")], &event);
    destination.sync(&[events("events").generations(7, 0, 42)], &event);

    let column = |name| destination.column("events", name);
    assert_eq!(column("_airbyte_extracted_at"), ["2023-11-14 22:13:20.123+00"; 2]);
    assert_eq!(column("_airbyte_generation_id"), [Value::Null, json!(7)]);
    assert_eq!(column("_airbyte_meta"), [json!({"sync_id": 0, "changes": []}), json!({"sync_id": 42, "changes": []})]);
}

#[test]
fn raw_ids_are_version_7_and_rise_with_arrival() {
    let destination = Destination::new();
    for ids in [0..10_000, 10_000..10_010] {
        let records: Vec<_> = ids.map(|id| record("events", json!({"id": id}))).collect();
        destination.sync(&[events("events")], &records);
    }

    let raw_ids = destination.values("SELECT _airbyte_raw_id FROM events ORDER BY id");
    let raw_ids: Vec<Uuid> = raw_ids.iter().map(|id| id.as_str().unwrap().parse().unwrap()).collect();
    assert_eq!(raw_ids.len(), 10_010);
    assert!(raw_ids.is_sorted_by(|earlier, later| earlier < later));
    assert!(raw_ids.iter().all(|id| id.get_version_num() == 7 && id.get_variant() == uuid::Variant::RFC4122));
}
