//! Fields whose declared type changes between syncs.

use super::fixtures::*;
use crate::harness::*;

/// A field's declared type, with a value of it as JSON text.
type Typed = (&'static str, &'static str);

/// The field before and after the change, its column's type, and both values as that column's text.
type Change = (Typed, Typed, &'static str, [&'static str; 2]);

fn field_name(((before, _), (after, _), ..): &Change) -> String {
    format!("{before}_to_{after}")
}

/// Puts all changes through one append and one dedup stream, and returns the fields warned about.
fn check_changes(cases: &[Change]) -> Vec<String> {
    // Converting stored values must not depend on the host's zone.
    let destination = Destination::new().with_env("TZ", "Asia/Tokyo");
    let sync = |id: u8, side: fn(&Change) -> Typed| {
        let mut stream = Stream::new("append").field("id", "integer");
        let mut data = format!(r#"{{"id":{id}"#);
        for case in cases {
            let (declared, value) = side(case);
            stream = stream.field(&field_name(case), declared);
            data += &format!(r#","{}":{value}"#, field_name(case));
        }
        data.push('}');
        let streams = [renamed(&stream, "dedup").dedup(&["id"]), stream];
        destination.sync(&streams, &for_each(&streams, |name| [raw_record(name, &data)]))
    };

    sync(1, |case| case.0);
    let run = sync(2, |case| case.1);

    for table in ["append", "dedup"] {
        let columns = destination.columns(table);
        let texts = destination.query(&format!("SELECT COLUMNS(*)::VARCHAR FROM {table} ORDER BY id"));
        for (case, column) in cases.iter().zip(&columns[1..]) {
            let name = field_name(case);
            assert_eq!(*column, format!("{name} {}", case.2));
            assert_eq!([&texts[0][&name], &texts[1][&name]], case.3, "{name}");
        }
        assert_eq!(changes(&destination, table).concat(), [""; 0]);
    }
    let names = cases.iter().map(field_name);
    names.filter(|name| !run.warnings_about(name).is_empty()).collect()
}

#[test]
fn a_column_that_is_compatible_with_the_new_type_stays() {
    let warned = check_changes(&[
        (
            ("timestamp", r#""2024-01-02T03:04:05""#),
            ("timestamptz", r#""2024-01-02T03:04:05+02:00""#),
            "TIMESTAMP",
            ["2024-01-02 03:04:05", "2024-01-02 01:04:05"],
        ),
        (("object", r#"{"a":1}"#), ("array", "[1]"), "JSON", [r#"{"a":1}"#, "[1]"]),
        (("array", "[1]"), ("any", r#""x""#), "JSON", ["[1]", r#""x""#]),
    ]);
    assert_eq!(warned, [""; 0]);
}

#[test]
fn lossless_widenings_convert_the_column() {
    let warned = check_changes(&[
        (
            ("integer", "9223372036854775807"),
            ("number", "1.5"),
            "DECIMAL(38,9)",
            ["9223372036854775807.000000000", "1.500000000"],
        ),
        (
            ("date", r#""2024-02-29""#),
            ("timestamp", r#""2024-03-01T04:05:06""#),
            "TIMESTAMP",
            ["2024-02-29 00:00:00", "2024-03-01 04:05:06"],
        ),
        (
            ("date", r#""2024-02-29""#),
            ("timestamptz", r#""2024-03-01T04:05:06Z""#),
            "TIMESTAMPTZ",
            ["2024-02-29 00:00:00+00", "2024-03-01 04:05:06+00"],
        ),
        (("integer", "9007199254740993"), ("any", "[1]"), "JSON", ["9007199254740993", "[1]"]),
        (("number", "0.1"), ("array", "[]"), "JSON", ["0.1", "[]"]),
        (("boolean", "true"), ("object", "{}"), "JSON", ["true", "{}"]),
        (("date", r#""2024-02-29""#), ("any", "1"), "JSON", [r#""2024-02-29""#, "1"]),
        (("string", r#""say \"12\"""#), ("object", "{}"), "JSON", [r#""say \"12\"""#, "{}"]),
        (("string", r#""12""#), ("array", "[]"), "JSON", [r#""12""#, "[]"]),
    ]);
    assert_eq!(warned, [""; 0]);
}

#[test]
fn any_other_change_makes_or_leaves_the_column_text_with_a_warning() {
    let cases = [
        (("integer", "42"), ("string", r#""x""#), "VARCHAR", ["42", "x"]),
        (("integer", "2"), ("boolean", "true"), "VARCHAR", ["2", "true"]),
        (("number", "0.30000000000000004"), ("integer", "7"), "VARCHAR", ["0.30000000000000004", "7"]),
        (("boolean", "false"), ("number", "1.5"), "VARCHAR", ["false", "1.5"]),
        (("string", r#""n/a""#), ("integer", "7"), "VARCHAR", ["n/a", "7"]),
        (("string", r#""soon""#), ("date", r#""2024-01-02""#), "VARCHAR", ["soon", "2024-01-02"]),
        (("date", r#""2024-01-02""#), ("integer", "7"), "VARCHAR", ["2024-01-02", "7"]),
        (("object", r#"{"a": "b"}"#), ("string", r#""x""#), "VARCHAR", [r#"{"a":"b"}"#, "x"]),
        (("any", r#""say \"hi\"""#), ("string", r#""x""#), "VARCHAR", [r#"say "hi""#, "x"]),
        (("any", "1.10"), ("integer", "7"), "VARCHAR", ["1.10", "7"]),
        (
            ("any", "123456789012345678901234567890"),
            ("boolean", "true"),
            "VARCHAR",
            ["123456789012345678901234567890", "true"],
        ),
    ];

    assert_eq!(check_changes(&cases), cases.each_ref().map(field_name));
}

#[test]
fn an_instant_turned_into_text_still_names_the_same_instant() {
    let destination = Destination::new().with_env("TZ", "Asia/Tokyo");
    let streams = |declared| [Stream::new("items").fields(&[("as_text", declared), ("as_json", declared)])];
    let instant = "2024-01-02T23:04:05.000006-01:00";
    destination.sync(&streams("timestamptz"), &[record("items", json!({"as_text": instant, "as_json": instant}))]);

    let [changed] = streams("string");
    destination.sync(&[changed.field("as_json", "object")], &[]);

    assert_eq!(destination.columns("items"), ["as_text VARCHAR", "as_json JSON"]);
    for text in ["as_text", "(as_json->>'$')"] {
        assert_eq!(destination.column("items", &format!("{text}::TIMESTAMPTZ")), ["2024-01-03 00:04:05.000006+00"]);
        assert_eq!(destination.column("items", &format!("{text}[:10]")), ["2024-01-03"]);
    }
}

#[test]
fn a_replacement_gives_a_text_column_its_declared_type_but_keeps_a_compatible_one() {
    let destination = Destination::new();
    let stream = |name, count, price| Stream::new(name).fields(&[("count", count), ("price", price)]);
    let both = |count, price| [stream("overwrite", count, price), stream("refresh", count, price)];
    for streams in [both("string", "integer"), both("integer", "number")] {
        destination.sync(&streams, &for_each(&streams, |name| [record(name, json!({"count": 1}))]));
    }
    assert_eq!(destination.columns("refresh"), ["count VARCHAR", "price DECIMAL(38,9)"]);

    let [overwritten, refreshed] = both("integer", "number");
    destination.sync(&[overwritten.overwrite(), refresh(refreshed, 2)], &[complete("overwrite"), complete("refresh")]);

    for table in ["overwrite", "refresh"] {
        assert_eq!(destination.columns(table), ["count BIGINT", "price DECIMAL(38,9)"], "{table}");
    }
}

#[test]
fn a_json_column_stays_when_its_reference_is_resolved() {
    let destination = Destination::new();
    let rows = [record("items", json!({"n": 1, "text": "a"}))];
    destination.sync(&[Stream::new("items").fields(&[("n", "any"), ("text", "any")])], &rows);

    let referring =
        Stream::new("items").field("n", json!({"$ref": "#/$defs/n"})).field("text", json!({"$ref": "#/$defs/text"}));
    let definitions = json!({"n": {"type": "integer"}, "text": {"type": "string"}});
    destination.sync(&[referring.set("/stream/json_schema/$defs", definitions)], &rows);

    assert_eq!(destination.columns("items"), ["n JSON", "text VARCHAR"]);
    assert_eq!(destination.rows("items"), [json!({"n": 1, "text": "a"}), json!({"n": 1, "text": "a"})]);
}

#[test]
fn rows_that_a_refresh_keeps_survive_a_type_change() {
    let destination = Destination::new();
    let stream = |declared| [refresh(items("items").field("version", declared), 2)];
    destination.sync(&stream("string"), &[item("items", 1, "n/a", "a"), complete("items")]);

    destination.sync(&stream("integer"), &[item("items", 2, 7, "b"), complete("items")]);

    assert_eq!(destination.column("items", "version"), ["n/a", "7"]);
}
