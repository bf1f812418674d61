//! The setting `column_types`, which overrides the type of single fields.

use super::cases::*;
use crate::harness::*;

fn overriding(column_type: &str) -> Destination {
    let entry = json!({"stream": "cases", "field": "Value", "type": column_type});
    Destination::local().with_config("column_types", json!([entry]))
}

#[test]
fn every_listed_type_can_be_asked_for() {
    let id = "0190b6f2-7c3a-7def-8abc-0123456789ab";
    let cases = [
        ("VARCHAR", "VARCHAR", "a", json!("a")),
        ("BOOLEAN", "BOOLEAN", "true", json!(true)),
        ("SMALLINT", "SMALLINT", "1", json!(1)),
        ("INTEGER", "INTEGER", "2", json!(2)),
        ("bigint", "BIGINT", "3", json!(3)),
        ("HUGEINT", "HUGEINT", "4", json!(4)),
        ("FLOAT", "FLOAT", "0.5", json!(0.5)),
        ("Double", "DOUBLE", "0.25", json!(0.25)),
        ("DECIMAL(4,1)", "DECIMAL(4,1)", "-1.5", json!("-1.5")),
        ("DECIMAL(9,2)", "DECIMAL(9,2)", "-1.5", json!("-1.50")),
        ("decimal(18, 3)", "DECIMAL(18,3)", "-1.5", json!("-1.500")),
        ("DECIMAL(38,0)", "DECIMAL(38,0)", "-15", json!("-15")),
        ("DATE", "DATE", "2024-03-09", json!("2024-03-09")),
        ("TIMESTAMP", "TIMESTAMP", "2024-03-09T10:00:00+01", json!("2024-03-09 10:00:00")),
        ("TIMESTAMPTZ", "TIMESTAMPTZ", "2024-03-09T10:00:00+01", json!("2024-03-09 09:00:00+00")),
        ("TIME", "TIME", "10:00:00+01", json!("10:00:00")),
        ("TIMETZ", "TIMETZ", "10:00:00+01", json!("10:00:00+01")),
        ("JSON", "JSON", "a", json!("a")),
        ("UUID", "UUID", id, json!(id)),
        ("BLOB", "BLOB", "ZHVjaw==", json!("duck")),
    ];
    let (mut stream, mut entries) = (Stream::new("all"), Vec::new());
    let (mut data, mut row, mut columns) = (json!({}), json!({}), Vec::new());
    for (index, (asked, created, sent, stored)) in cases.into_iter().enumerate() {
        let field = format!("f{index}");
        stream = stream.field(&field, "string");
        entries.push(json!({"stream": "all", "field": field, "type": asked}));
        data[&field] = json!(sent);
        row[&field] = stored;
        columns.push(format!("{field} {created}"));
    }
    let destination = Destination::local().with_config("column_types", entries);
    for _ in 0..2 {
        destination.sync(std::slice::from_ref(&stream), &[record("all", data.clone())]);
    }

    assert_eq!(destination.columns("all"), columns);
    assert_eq!(destination.rows("all"), [row.clone(), row]);
}

#[test]
fn integer_types_hold_their_whole_range_and_no_more() {
    for (column_type, [least, most, below, above]) in [
        ("SMALLINT", ["-32768", "32767", "-32769", "32768"]),
        ("INTEGER", ["-2147483648", "2147483647", "-2147483649", "2147483648"]),
        (
            "HUGEINT",
            [
                "-170141183460469231731687303715884105727",
                "170141183460469231731687303715884105727",
                "-170141183460469231731687303715884105729",
                "170141183460469231731687303715884105728",
            ],
        ),
    ] {
        let cases = [unchanged(least), unchanged(most), nulled(below, TOO_BIG), nulled(above, TOO_BIG)];
        assert_cases(&overriding(column_type), "integer", &cases);
    }
}

#[test]
fn floats() {
    let cases = [
        unchanged("0.1"),
        unchanged("16777216.0"),
        kept("NaN", "nan"),
        truncated("16777217", "16777216.0", TOO_BIG),
        truncated("0.123456789", "0.12345679", TOO_BIG),
        nulled("1e39", TOO_BIG),
    ];
    assert_cases(&overriding("FLOAT"), "number", &cases);
}

#[test]
fn narrow_decimals() {
    let cases = [
        unchanged("999.99"),
        kept("1.500", "1.50"),
        truncated("1.006", "1.01", TOO_BIG),
        nulled("1000", TOO_BIG),
        nulled("999.996", TOO_BIG),
    ];
    assert_cases(&overriding("DECIMAL(5,2)"), "number", &cases);
}

#[test]
fn uuids() {
    let id = "f190b6f2-7c3a-4def-8abc-0123456789ab";
    let cases = [
        kept(id, id),
        kept(&id.to_uppercase(), id),
        kept(&id.replace('-', ""), id),
        unchanged("00000000-0000-0000-0000-000000000000"),
        nulled(&id[1..], WRONG_KIND),
        nulled("", WRONG_KIND),
    ];
    assert_cases(&overriding("UUID"), "string", &cases.map(Case::quoted));
}

#[test]
fn blobs_are_decoded_from_base64() {
    let cases = [kept("AP8Q", r"\x00\xFF\x10"), kept("YQ==", "a"), kept("", ""), nulled("not base64!", WRONG_KIND)];
    assert_cases(&overriding("BLOB"), "string", &cases.map(Case::quoted));
}

#[test]
fn an_entry_touches_only_its_own_stream_and_field() {
    let entries = json!([
        {"stream": "items", "namespace": "shop", "field": "id", "type": "INTEGER"},
        {"stream": "items", "namespace": "shop", "field": "misspelt", "type": "DATE"},
    ]);
    let destination = Destination::new().with_config("column_types", entries);
    let items = Stream::new("items").fields(&[("id", "integer"), ("stock", "integer")]);
    let run = destination.sync(&[items.clone().namespace("shop"), items.namespace("depot")], &[]);

    assert_eq!(destination.columns("shop.items"), ["id INTEGER", "stock BIGINT"]);
    assert_eq!(destination.columns("depot.items"), ["id BIGINT", "stock BIGINT"]);
    assert_eq!(run.warnings_about("misspelt").len(), 1, "{}", run.stdout);
}

#[test]
fn wildcards_match_any_text_and_yield_to_exact_names() {
    let entries = json!([
        {"stream": "orders", "field": "paid_at", "type": "VARCHAR"},
        {"stream": "orders", "field": "*_at", "type": "DATE"},
        {"stream": "*", "field": "*_at", "type": "TIMESTAMP"},
        {"stream": "*s", "field": "i?", "type": "SMALLINT"},
    ]);
    let destination = Destination::new().with_config("column_types", entries);
    let stream = |name| Stream::new(name).fields(&[("id", "integer"), ("paid_at", "integer"), ("Sent At", "integer")]);
    destination.sync(&[stream("orders"), stream("refunds")], &[]);

    assert_eq!(destination.columns("orders"), ["id BIGINT", "paid_at VARCHAR", "sent_at DATE"]);
    assert_eq!(destination.columns("refunds"), ["id BIGINT", "paid_at TIMESTAMP", "sent_at TIMESTAMP"]);
}

#[test]
fn a_type_outside_the_list_is_refused() {
    for column_type in
        ["MONEY", "DECIMAL(39,0)", "DECIMAL(2,3)", "DECIMAL(0,0)", "INTEGER[]", "INTEGER); DROP TABLE t; --"]
    {
        let destination = overriding(column_type);
        let run = destination.write(&[Stream::new("cases").field("Value", "string")], &[]);
        run.assert_failure("config_error", &["column_types"]);
        assert!(!destination.file().exists(), "{column_type}");
    }
}
