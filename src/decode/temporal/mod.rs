//! Dates and times from text. A date in digits must start with its year, since other orders are ambiguous.
//!
//! Nothing here depends on the host's time zone or locale.

mod format;
mod iso8601;

use chrono::{DateTime, Datelike, NaiveDateTime, NaiveTime, Timelike};

use super::changes::Coerced;
use iso8601::Reader;

pub(super) use format::{formatted_clock, formatted_moment};

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;

/// A time of day as it was written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Clock {
    pub micros: i64,
    /// Seconds east of UTC. No offset means UTC.
    pub offset: i64,
}

impl Clock {
    /// Digits past the microsecond are cut. A leap second is refused.
    fn new(time: NaiveTime, offset: i32) -> Coerced<Self> {
        let nanos = i64::from(time.nanosecond());
        let micros = i64::from(time.num_seconds_from_midnight()) * SECOND + nanos / 1000;
        let clock = Self { micros, offset: offset.into() };
        if nanos < 1000 * SECOND { Coerced::exact_if(nanos % 1000 == 0, clock) } else { Coerced::Invalid }
    }

    /// The time of day in UTC, or else as it was written.
    pub fn time(self, applies_offset: bool) -> Coerced<i64> {
        match self.offset {
            0 => Coerced::Exact(self.micros),
            offset if applies_offset => Coerced::Exact((self.micros - offset * SECOND).rem_euclid(DAY)),
            _ => Coerced::Altered(self.micros),
        }
    }
}

/// A date and a time of day as they were written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// The date is in days since 1970.
    At(i32, Clock),
    /// Its sign.
    Infinity(i8),
}

impl Moment {
    fn new(local: NaiveDateTime, offset: i32) -> Coerced<Self> {
        let clock = Clock::new(local.time(), offset).altered_if(local.year() == 0);
        clock.map(|clock| Self::At(local.date().to_epoch_days(), clock))
    }

    /// Days since 1970, with `±i32::MAX` for the infinities. A time of day is cut off.
    #[inline]
    pub fn date(self) -> Coerced<i32> {
        match self {
            Self::At(days, Clock { micros: 0, offset: 0 }) => Coerced::Exact(days),
            Self::At(days, Clock { micros: 0, .. }) => Coerced::Altered(days),
            Self::At(days, _) => Coerced::Rounded(days),
            Self::Infinity(sign) => Coerced::Exact(i32::from(sign) * i32::MAX),
        }
    }

    /// Microseconds since 1970, with `±i64::MAX` for the infinities.
    #[inline]
    pub fn timestamp(self, applies_offset: bool) -> Coerced<i64> {
        match self {
            Self::At(days, Clock { micros, offset }) if applies_offset || offset == 0 => {
                Coerced::Exact(i64::from(days) * DAY + micros - offset * SECOND)
            }
            Self::At(days, clock) => Coerced::Altered(i64::from(days) * DAY + clock.micros),
            Self::Infinity(sign) => Coerced::Exact(i64::from(sign) * i64::MAX),
        }
    }
}

#[inline(always)]
pub fn moment(text: &str) -> Coerced<Moment> {
    Reader::new(text).moment().unwrap_or_else(|| rare_moment(text))
}

#[cold]
fn rare_moment(text: &str) -> Coerced<Moment> {
    infinity(text).or_else(|| rfc_2822(text)).unwrap_or(Coerced::Invalid)
}

pub fn timestamp(text: &str, applies_offset: bool) -> Coerced<i64> {
    moment(text).and_then(|moment| moment.timestamp(applies_offset))
}

pub fn time(text: &str) -> Coerced<Clock> {
    Reader::new(text).time().unwrap_or(Coerced::Invalid)
}

fn infinity(text: &str) -> Option<Coerced<Moment>> {
    let text = text.trim();
    let (sign, word) = text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |word| (-1, word));
    word.eq_ignore_ascii_case("infinity").then_some(Coerced::Exact(Moment::Infinity(sign)))
}

/// The dates of mail and HTTP, such as `Sun, 01 Mar 2026 11:00:00 +0200`.
fn rfc_2822(text: &str) -> Option<Coerced<Moment>> {
    let text = text.trim();
    // The standard's name for UTC is UT.
    let text = if text.ends_with(" UTC") { &text[..text.len() - 1] } else { text };
    let moment = DateTime::parse_from_rfc2822(text).ok()?;
    Some(Moment::new(moment.naive_local(), moment.offset().local_minus_utc()))
}

#[cfg(test)]
mod tests {
    use chrono::{DateTime, FixedOffset};
    use proptest::prelude::*;

    use super::Coerced::*;
    use super::*;

    fn date(text: &str) -> Coerced<i32> {
        moment(text).and_then(Moment::date)
    }

    #[test]
    fn ambiguous_and_impossible_moments_are_refused() {
        for text in [
            "",
            "01/02/2024",
            "24-01-02",
            "2024-02-30",
            "0000-00-00",
            "2024-01/02",
            "1700000000",
            "2024-01-02 25:00",
            "2024-01-02 23:59:60",
            "2024-01-02 24:00:01",
            "2024-01-02 10:00 PST",
            "2024-01-02 10:00+530",
            "2024-01-02 01:00 PM",
            "2024-01-02T",
            "2024-01-02T10",
            "0000-01-01 BC",
            "2024-01-02é",
        ] {
            assert_eq!(timestamp(text, true), Invalid, "{text}");
        }
        assert_eq!(timestamp("999999-01-01", true), OutOfRange);
    }

    #[test]
    fn what_a_type_cannot_keep_is_reported() {
        assert_eq!(timestamp("1970-01-01T00:00:00.000001900Z", true), Rounded(1));
        assert_eq!(timestamp("1970-01-01T00:00:00.000001000Z", true), Exact(1));
        assert_eq!(date("1970-01-02T00:00:00Z"), Exact(1));
        assert_eq!(date("1970-01-02T08:00:00Z"), Rounded(1));
        assert_eq!(date("0001-12-31 BC").and_then(Altered), date("0000-12-31"));
        assert_eq!(date(" -Infinity "), Exact(-i32::MAX));
        assert_eq!(time("01:00+02").and_then(|clock| clock.time(true)), Exact(DAY - 3600 * SECOND));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(2000))]

        #[test]
        fn every_spelling_agrees_with_chrono(micros in -62_000_000_000 * SECOND..253_000_000_000 * SECOND, quarters in -56..56_i32) {
            let zone = FixedOffset::east_opt(quarters * 900).unwrap();
            let moment = DateTime::from_timestamp_micros(micros).unwrap().with_timezone(&zone);
            let clock_time = moment.naive_local().and_utc().timestamp_micros();
            for format in [
                "%Y-%m-%dT%H:%M:%S%.f%:z", "%Y/%-m/%-d %H:%M:%S%.9f %z", "%Y %b %d %H:%M:%S%.6f GMT%:z", "%Y%m%dT%H%M%S%.f%z",
            ] {
                let text = moment.format(format).to_string();
                prop_assert_eq!(timestamp(&text, true), Exact(micros), "{}", text);
                prop_assert_eq!(timestamp(&text, false), if quarters == 0 { Exact(clock_time) } else { Altered(clock_time) }, "{}", text);
            }
        }
    }
}
