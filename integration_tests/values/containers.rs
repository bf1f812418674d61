//! Objects, arrays and fields of no one type, all of which are stored as JSON.

use super::cases::*;
use crate::harness::*;

#[test]
fn objects() {
    let cases = [
        null(),
        unchanged("{}"),
        unchanged(r#"{"z":1,"undeclared":{"a":[null]},"":"税率"}"#),
        unchanged(r#"{"n":[1.10,1E400,-0.0,50000.0000000000000001,123456789012345678901234567890]}"#),
        kept("{ \"a b\" :\t[ 1 , \" \\\" } \" ] }", r#"{"a b":[1," \" } "]}"#),
        kept(r#"" {\"a\": 1.10} ""#, r#"{"a":1.10}"#),
        unchanged("[]"),
        unchanged("7"),
        unchanged(r#""text""#),
        unchanged(r#""[1]""#),
        unchanged(r#""{\"a\":1""#),
        unchanged(r#""{\"a\":1,}""#),
        unchanged(r#""{} {}""#),
        unchanged(r#""{'a': 1}""#),
    ];
    let declared = json!({"type": "object", "properties": {"z": {"type": "string"}}});
    assert_cases(&Destination::new(), declared, &cases);
}

#[test]
fn arrays() {
    let cases = [
        null(),
        unchanged("[]"),
        unchanged(r#"[10,null,"mixed",{"a":[]}]"#),
        kept(r#""[1, 2]""#, "[1,2]"),
        unchanged("{}"),
        unchanged(r#""{}""#),
        unchanged(r#""1,2""#),
        unchanged("true"),
    ];
    assert_cases(&Destination::new(), json!({"type": "array", "items": {"type": "integer"}}), &cases);
}

#[test]
fn an_untyped_field_takes_any_value_as_it_is() {
    let cases = [
        null(),
        unchanged("false"),
        unchanged("1.10"),
        unchanged("123456789012345678901234567890"),
        unchanged(r#""text""#),
        unchanged(r#""""#),
        unchanged(r#""42""#),
        unchanged(r#""{\"stays\": \"a string\"}""#),
        unchanged(r#"[{"a":"line\nbreak"}]"#),
    ];
    assert_cases(&Destination::new(), "any", &cases);
}

#[test]
fn oddities_inside_json_leave_it_valid() {
    let destination = Destination::new();
    let values = [
        r#"{"text":"cut \ud83e"}"#,
        r#"{"text":"ok","\udd86":1}"#,
        r#"{"text":"a\u0000b"}"#,
        r#"{"text":"NaN","numbers":[NaN,Infinity,-Infinity]}"#,
    ];
    let records = values.map(|value| raw_record("docs", &format!(r#"{{"doc":{value}}}"#)));
    destination.sync(&[Stream::new("docs").field("doc", "object")], &records);

    assert_eq!(destination.column("docs", "json_valid(doc)"), [true; 4]);
    assert_eq!(destination.column("docs", "doc->>'text'"), ["cut \u{fffd}", "ok", "a\0b", "NaN"]);
    assert_eq!(
        destination.column("docs", "_airbyte_meta->>'$.changes[0].original'")[..3],
        [json!(values[0]), json!(values[1]), Value::Null]
    );
    assert_eq!(destination.column("docs", "doc->>'$.numbers[2]'")[3], "-Infinity");
}
