//! `column_types` and `number_type` on a table that already has rows.

use super::fixtures::*;
use crate::harness::*;

fn choose(destination: &mut Destination, field: &str, column_type: &str) {
    destination.set_config("column_types", json!([{"stream": "items", "field": field, "type": column_type}]));
}

/// Appends a row for each JSON text, as the value of the field `n`.
fn append_values(destination: &Destination, declared: &str, values: &[&str]) -> Run {
    let records: Vec<_> = values.iter().map(|value| raw_record("items", &format!(r#"{{"n":{value}}}"#))).collect();
    destination.sync(&[Stream::new("items").field("n", declared)], &records)
}

fn texts(destination: &Destination) -> Vec<Value> {
    destination.column("items", "coalesce(n::VARCHAR, 'NULL')")
}

fn originals(destination: &Destination) -> Vec<Value> {
    destination.column("items", "array_to_string(_airbyte_meta->>'$.changes[*].original', ' ')")
}

#[test]
fn a_chosen_type_applies_at_the_next_sync_as_the_plan_says() {
    let mut destination = Destination::new();
    let streams = [Stream::new("items").fields(&[("price", "number"), ("weight", "number")])];
    destination.sync(&streams, &[record("items", json!({"price": 1.25, "weight": 2.5}))]);
    destination.set_config("number_type", "decimal");
    choose(&mut destination, "weight", "FLOAT");

    let plan = destination.plan(&streams);
    destination.sync(&streams, &[]);

    assert!(plan.contains("price from DOUBLE to DECIMAL(38,9), convert column weight from DOUBLE to FLOAT"), "{plan}");
    assert_eq!(destination.columns("items"), ["price DECIMAL(38,9)", "weight FLOAT"]);
    assert_eq!(destination.rows("items"), [json!({"price": "1.250000000", "weight": 2.5})]);
    assert!(!destination.plan(&streams).contains("rebuild"));
}

#[test]
fn a_narrower_type_records_what_it_changes_and_a_wider_one_brings_that_back() {
    let mut destination = Destination::new();
    append_values(&destination, "integer", &["7", "1.25", "100000", r#""x""#, "null"]);

    choose(&mut destination, "n", "DECIMAL(4,1)");
    let run = append_values(&destination, "integer", &[]);
    assert_eq!(texts(&destination), ["7.0", "1.3", "NULL", "NULL", "NULL"]);
    assert_eq!(originals(&destination), ["", "1.25", "100000", r#""x""#, ""]);
    assert_eq!(run.warnings_about("1 stored value did not fit").len(), 1, "{}", run.stdout);

    choose(&mut destination, "n", "VARCHAR");
    append_values(&destination, "integer", &[]);
    assert_eq!(texts(&destination), ["7", "1.25", "100000", "x", "NULL"]);
    assert_eq!(changes(&destination, "items").concat(), [""; 0]);
}

#[test]
fn a_widening_by_the_catalog_refills_too() {
    let destination = Destination::new();
    append_values(&destination, "integer", &["1.5", "18446744073709551615", "true"]);

    append_values(&destination, "number", &[]);

    assert_eq!(texts(&destination), ["1.500000000", "18446744073709551615.000000000", "NULL"]);
    assert_eq!(originals(&destination), ["", "", "true"]);
}

#[test]
fn the_entry_in_the_warning_can_be_pasted() {
    let mut destination = Destination::new();
    let run = append_values(&destination, "date", &[r#""2024-01-02""#, r#""soon""#]);
    let warning = run.warnings_about("column_types")[0];
    let entry: Value = serde_json::from_str(&warning[warning.find('{').unwrap()..]).unwrap();

    destination.set_config("column_types", json!([entry]));
    append_values(&destination, "date", &[]);

    assert_eq!(texts(&destination), ["2024-01-02", "soon"]);
}

#[test]
fn a_new_format_refills_a_column_in_place_and_leaves_its_dates_alone() {
    let mut destination = Destination::new();
    append_values(&destination, "date", &[r#""2024-01-02""#, r#""2024-31-12""#, r#""soon""#]);
    destination
        .set_config("column_types", json!([{"stream": "*", "field": "n", "type": "DATE", "format": "%Y-%d-%m"}]));

    let run = append_values(&destination, "date", &[r#""2024-01-02""#]);

    assert_eq!(texts(&destination), ["2024-01-02", "2024-12-31", "NULL", "2024-02-01"]);
    assert_eq!(originals(&destination), ["", "", r#""soon""#, ""]);
    assert!(run.stdout.contains("fill column n") && !run.stdout.contains("rebuild"), "{}", run.stdout);
    assert!(!append_values(&destination, "date", &[]).stdout.contains("fill column"));
}

#[test]
fn stored_numbers_are_read_by_an_epoch_format() {
    let mut destination = Destination::new();
    append_values(&destination, "integer", &["1772355600", "0.5"]);
    let entry = json!({"stream": "items", "field": "n", "type": "TIMESTAMPTZ", "format": "epoch_seconds"});
    destination.set_config("column_types", json!([entry]));

    append_values(&destination, "integer", &[]);

    assert_eq!(texts(&destination), ["2026-03-01 09:00:00+00", "1970-01-01 00:00:00.5+00"]);
}

#[test]
fn every_type_survives_a_trip_through_text_and_json() {
    let cases = [
        ("BOOLEAN", json!([true, false])),
        ("SMALLINT", json!([-32768])),
        ("HUGEINT", json!(["-170141183460469231731687303715884105727"])),
        ("FLOAT", json!([0.1, "NaN", 3e38])),
        ("DOUBLE", json!([0.30000000000000004, "-Infinity", 5e-324, -0.0])),
        ("DECIMAL(38,9)", json!(["-0.000000001", 100, 0])),
        ("DECIMAL(5,0)", json!([100, 0])),
        ("DATE", json!(["0001-12-31 BC", "12024-02-29", "infinity"])),
        ("TIMESTAMP", json!(["0044-03-15 BC 12:00:00.000001", "1969-12-31 23:59:59.5", "-infinity"])),
        ("TIMESTAMPTZ", json!(["2024-01-01 00:30:00+14"])),
        ("TIME", json!(["24:00", "00:00:10.10"])),
        ("TIMETZ", json!(["10:00+05:30", "00:00:00.5-08"])),
        ("UUID", json!(["F190B6F2-7C3A-4DEF-8ABC-0123456789AB"])),
        ("BLOB", json!(["AP8Q", ""])),
    ];
    let names = || (0..cases.len()).map(|index| format!("f{index}"));
    let streams = [names().fold(Stream::new("items"), |stream, name| stream.field(&name, "string"))];
    let row = |row: usize| names().zip(&cases).map(|(name, case)| (name, case.1[row].clone())).collect();
    let mut destination = Destination::local().with_env("TZ", "Asia/Tokyo");
    let mut sync = |chosen: Option<&str>, records: &[Message]| {
        let entry = |(name, case): (String, &(&str, Value))| json!({"stream": "*", "field": name, "type": chosen.unwrap_or(case.0)});
        destination.set_config("column_types", names().zip(&cases).map(entry).collect::<Value>());
        destination.sync(&streams, records);
        (destination.rows("items"), changes(&destination, "items").concat())
    };

    let (first, _) = sync(None, &[0, 1, 2, 3].map(|index| record("items", row(index))));
    for detour in ["VARCHAR", "JSON"] {
        sync(Some(detour), &[]);
        assert_eq!(sync(None, &[]), (first.clone(), Vec::new()), "{detour}");
    }
}

#[test]
fn a_table_of_many_pages_keeps_its_rows_their_order_and_the_entries_of_others() {
    let mut destination = Destination::new();
    let streams = [Stream::new("items").fields(&[("n", "integer"), ("rowid", "string"), ("padding", "string")])];
    destination.sync(&streams, &[]);
    let meta = r#"{"changes":[{"field":"n","change":"TRUNCATED","reason":"SOURCE_FIELD_SIZE_LIMITATION"}]}"#;
    destination.execute(&format!(
        "INSERT INTO items (n, rowid, padding, _airbyte_meta)
         SELECT 40000 - i, 'mine', repeat('x', 1000), '{meta}' FROM range(40000) numbers(i);
         DELETE FROM items WHERE n % 1000 < 300"
    ));
    let read = |destination: &Destination| {
        destination.query(
            "SELECT count(*), md5(string_agg(concat(coalesce(n::VARCHAR, _airbyte_meta->>'$.changes[1].original'),
                 rowid, len(padding), _airbyte_meta->'$.changes[0]'), ' ')) FROM items",
        )
    };
    let before = read(&destination);

    choose(&mut destination, "n", "SMALLINT");
    destination.sync(&streams, &[]);

    assert_eq!(read(&destination), before);
    assert_eq!(destination.values("SELECT max(n) FROM items"), [32767]);
}

#[test]
fn a_table_too_large_to_copy_within_its_memory_is_converted_too() {
    let mut destination = Destination::local().with_config("memory_limit", "64MiB");
    let stream = Stream::new("items").fields(&[("n", "integer"), ("body", "string")]);
    let row = |n: u32| record("items", json!({"n": f64::from(n) / 2.0, "body": format!("{n:05}").repeat(8000)}));
    destination.sync(std::slice::from_ref(&stream), &(0..2100).map(row).collect::<Vec<_>>());

    choose(&mut destination, "n", "DOUBLE");
    destination.sync(&[stream.field("added", "date")], &[row(2100)]);

    assert_eq!(destination.columns("items"), ["n DOUBLE", "body VARCHAR", "added DATE"]);
    let is_right = "2 * n = body[:5]::INT AND json_array_length(_airbyte_meta, '$.changes') = 0";
    assert_eq!(destination.column("items", is_right), [true; 2101]);
    assert_no_staging(&destination);
}

#[test]
fn a_key_goes_on_matching_in_its_chosen_type() {
    let mut destination = Destination::new();
    let streams = [deduped("items")];
    let rows = |label| [json!(1), json!(u64::MAX), json!("x")].map(|id| item("items", id, 1, label));
    destination.sync(&streams, &rows("old"));

    for column_type in ["DECIMAL(38,0)", "BIGINT", "VARCHAR"] {
        choose(&mut destination, "id", column_type);
        let run = destination.write(&streams, &rows(column_type));
        if column_type == "BIGINT" {
            run.assert_failure("config_error", &["primary key", "does not fit"]);
            assert_eq!(destination.columns("items")[0], "id DECIMAL(38,0)");
        } else {
            run.assert_success();
            assert_eq!(labels(&destination, "items"), [column_type; 3].join(" "));
        }
    }
}
