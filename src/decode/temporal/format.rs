//! Reads dates and times in a format that the user gave. `None` means that the text is not in it.

use chrono::format::{Parsed, parse};
use chrono::{DateTime, NaiveTime};

use super::{Clock, Moment};
use crate::decode::changes::Coerced;
use crate::decode::number;
use crate::schema::TimeSyntax;

/// The years 1 to 9999 in microseconds. A count beyond them is in some other unit.
const EPOCH_RANGE: std::ops::RangeInclusive<i128> = -62_135_596_800_000_000..=253_402_300_799_999_999;

pub fn formatted_moment(text: &str, syntax: &TimeSyntax) -> Option<Coerced<Moment>> {
    if let TimeSyntax::Epoch { scale } = syntax {
        let micros = Some(number::scaled(text, *scale)).filter(|micros| *micros != Coerced::Invalid)?;
        return Some(micros.and_then(|micros| {
            match DateTime::from_timestamp_micros(micros as i64).filter(|_| EPOCH_RANGE.contains(&micros)) {
                Some(utc) => Moment::new(utc.naive_utc(), 0),
                None => Coerced::OutOfRange,
            }
        }));
    }
    let mut parts = read_parts(text, syntax)?;
    // Chrono would take "26" under %Y for the year 26.
    if parts.year().is_some_and(|year| !text.contains(&format!("{year:04}"))) {
        return None;
    }
    let offset = parts.offset().unwrap_or(0);
    if parts.timestamp().is_some() {
        return Some(Moment::new(parts.to_naive_datetime_with_offset(offset).ok()?, offset));
    }
    if parts.month().is_some() && parts.day().is_none() {
        parts.set_day(1).ok()?;
    }
    Some(Moment::new(parts.to_naive_date().ok()?.and_time(time_of_day(parts)?), offset))
}

pub fn formatted_clock(text: &str, syntax: &TimeSyntax) -> Option<Coerced<Clock>> {
    let parts = read_parts(text, syntax)?;
    let (offset, has_date) = (parts.offset().unwrap_or(0), parts.to_naive_date().is_ok());
    let clock = Clock::new(time_of_day(parts)?, offset);
    Some(if has_date { clock.and_then(Coerced::Altered) } else { clock })
}

fn read_parts(text: &str, syntax: &TimeSyntax) -> Option<Parsed> {
    let TimeSyntax::Pattern(items) = syntax else { return None };
    let mut parts = Parsed::new();
    parse(&mut parts, text.trim(), items.iter()).ok().map(|()| parts)
}

/// What the pattern leaves out is zero.
fn time_of_day(mut parts: Parsed) -> Option<NaiveTime> {
    if parts.hour_mod_12().is_none() {
        parts.set_hour(0).ok()?;
    }
    if parts.minute().is_none() {
        parts.set_minute(0).ok()?;
    }
    parts.to_naive_time().ok()
}
