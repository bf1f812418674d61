//! Spells a stored value as the JSON that a source would send for it. Decoding that gives the value back.

use std::fmt::Write;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{Datelike, NaiveDate};
use uuid::Uuid;

use super::temporal::{Clock, DAY, SECOND};
use crate::error::{Error, Result};
use crate::protocol::json::{Value, write_quoted};
use crate::schema::ColumnType::{self, *};

/// Appends the value at `row` of an array that holds a `column_type`, which must not be nested.
pub fn spell(array: &dyn Array, column_type: &ColumnType, row: usize, out: &mut String) -> Result<()> {
    let text = || array.as_string::<i32>().value(row);
    let float = || array.as_primitive::<Float64Type>().value(row);
    match column_type {
        _ if array.is_null(row) => out.push_str("null"),
        Json | HugeInt if Value::parse(text()).is_ok() => out.push_str(text()),
        // DuckDB takes more for JSON than the standard does, such as trailing commas. Such text becomes a string.
        Json | HugeInt | Varchar | TimeTz | Foreign(_) => write_quoted(text(), out),
        Struct(_) | List(_) => return Err(Error::bug("a nested value was spelled without its members' keys")),
        Boolean => out.push_str(if array.as_boolean().value(row) { "true" } else { "false" }),
        SmallInt | Integer | BigInt => {
            out.push_str(itoa::Buffer::new().format(array.as_primitive::<Int64Type>().value(row)));
        }
        Float | Double if float().is_infinite() => out.push_str(if float() < 0.0 { "-Infinity" } else { "Infinity" }),
        // By its own digits, or 0.1 would become 0.10000000149011612.
        Float => out.push_str(zmij::Buffer::new().format(float() as f32)),
        Double => out.push_str(zmij::Buffer::new().format(float())),
        Decimal { scale, .. } => {
            let digits = array.as_primitive::<Decimal128Type>().value_as_string(row);
            out.push_str(if *scale > 0 { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits });
        }
        Date => match array.as_primitive::<Date32Type>().value(row) {
            days if days.unsigned_abs() == i32::MAX as u32 => write_infinity(days < 0, out),
            days => write_quoted(&date(days.into())?, out),
        },
        Timestamp | TimestampTz => match array.as_primitive::<TimestampMicrosecondType>().value(row) {
            micros if micros.unsigned_abs() == i64::MAX as u64 => write_infinity(micros < 0, out),
            micros => {
                out.extend(["\"", &date(micros.div_euclid(DAY))?, "T"]);
                write_time(micros.rem_euclid(DAY), out);
                out.push_str(if *column_type == TimestampTz { "Z\"" } else { "\"" });
            }
        },
        Time => {
            out.push('"');
            write_time(array.as_primitive::<Time64MicrosecondType>().value(row), out);
            out.push('"');
        }
        ColumnType::Uuid => {
            let id = Uuid::from_slice(array.as_fixed_size_binary().value(row)).map_err(Error::bug)?;
            write_quoted(&id.to_string(), out);
        }
        Blob => write_quoted(&STANDARD.encode(array.as_binary::<i32>().value(row)), out),
    }
    Ok(())
}

fn write_infinity(is_negative: bool, out: &mut String) {
    write_quoted(if is_negative { "-infinity" } else { "infinity" }, out);
}

fn date(days: i64) -> Result<String> {
    let date = i32::try_from(days).ok().and_then(NaiveDate::from_epoch_days).ok_or_else(|| {
        Error::config("A stored date lies over 262,000 years away, and cannot be converted. Correct or delete its row.")
    })?;
    let (is_common_era, year) = date.year_ce();
    Ok(format!("{year:04}-{:02}-{:02}{}", date.month(), date.day(), if is_common_era { "" } else { " (BC)" }))
}

fn write_time(micros: i64, out: &mut String) {
    let seconds = micros / SECOND;
    let _ = write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if micros % SECOND != 0 {
        let _ = write!(out, ".{:06}", micros % SECOND);
        out.truncate(out.trim_end_matches('0').len());
    }
}

/// A `TIMETZ` as DuckDB prints it, so that it equals the stored value read as text.
pub(super) fn write_zoned_time(clock: Clock, out: &mut String) {
    write_time(clock.micros, out);
    let offset = clock.offset.abs();
    let _ = write!(out, "{}{:02}", if clock.offset < 0 { '-' } else { '+' }, offset / 3600);
    // DuckDB leaves out zero minutes even before seconds, which it then reads back as minutes.
    if offset % 3600 != 0 {
        let _ = write!(out, ":{:02}", offset / 60 % 60);
    }
    if offset % 60 != 0 {
        let _ = write!(out, ":{:02}", offset % 60);
    }
}
