//! Expressions that change a stored value's type. A plain cast would often depend on the time zone.

use crate::schema::ColumnType::{self, *};

/// `value` as a `to`, for the changes that the plan allows. None of them loses anything.
pub fn convert(value: &str, from: &ColumnType, to: &ColumnType) -> String {
    let text = format!("CAST({value} AS VARCHAR)");
    let if_finite =
        |converted: String| format!("CAST(CASE WHEN isfinite({value}) THEN {converted} ELSE {text} END AS {to})");
    let in_utc = format!("CAST(make_timestamp(epoch_us({value})) AS VARCHAR)");
    let as_iso = |text: &str| format!(r"regexp_replace({text}, '(\d) (\d)', '\1T\2')");
    match (from, to) {
        _ if from == to => value.to_owned(),
        (Date | Timestamp, TimestampTz) => if_finite(format!("CAST(CAST({value} AS TIMESTAMP) AS VARCHAR) || '+00'")),
        (TimestampTz, Timestamp) => if_finite(in_utc),
        (TimestampTz, Varchar) => if_finite(format!("{} || 'Z'", as_iso(&in_utc))),
        (Timestamp, Varchar) => as_iso(&text),
        // By its digits, or 0.1 would become 0.10000000149011612.
        (Float, Double) => format!("CAST({text} AS DOUBLE)"),
        (Blob, Varchar) => format!("to_base64({value})"),
        // A string loses its quotes. Extracting anything else would respell its numbers.
        (Json, Varchar) => {
            format!(r#"CASE WHEN starts_with({text}, '"') THEN json_extract_string({value}, '$') ELSE {text} END"#)
        }
        (Boolean | SmallInt | Integer | BigInt | HugeInt | Decimal { .. }, Json) => format!("CAST({text} AS JSON)"),
        (Float | Double, Json) => format!("to_json({value})"),
        (_, Json) => format!("to_json({})", convert(value, from, &Varchar)),
        _ => format!("CAST({value} AS {to})"),
    }
}

/// Stored `text` as a `to`, or NULL if it is not one.
pub fn parse(text: &str, to: &ColumnType) -> String {
    let unambiguous = match to {
        TimestampTz => format!(
            r"CASE WHEN regexp_matches({text}, '(?i):\d\d(\.\d+)? ?(z|utc|[+-]\d\d(:?\d\d)?)$') THEN {text}
                   WHEN contains({text}, ':') THEN {text} || '+00'
                   ELSE {text} || ' 00:00:00+00' END"
        ),
        // A cast would round a fraction.
        _ if to.is_integer() => format!(r"CASE WHEN regexp_full_match({text}, ' *[+-]?\d+(\.0*)? *') THEN {text} END"),
        _ => text.to_owned(),
    };
    format!("TRY_CAST({unambiguous} AS {to})")
}
