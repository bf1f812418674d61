//! Dates and times from text. Only year-first spellings are read, since the others are ambiguous.
//!
//! Nothing here depends on the host's time zone or locale.

use chrono::{Datelike, NaiveDate};

use super::changes::Coerced;
use super::number::trimmed;

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// A time of day as it was written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Clock {
    pub micros: i64,
    /// Seconds east of UTC. No offset means UTC.
    pub offset: i64,
}

impl Clock {
    pub fn micros_in_utc(self) -> i64 {
        match self.offset {
            0 => self.micros,
            offset => (self.micros - offset * SECOND).rem_euclid(DAY),
        }
    }
}

/// Days since 1970, with `±i32::MAX` for the infinities. A time of day is cut off.
#[inline]
pub fn date(text: &str) -> Coerced<i32> {
    match Reader::new(text).moment() {
        Some(moment) => moment.and_then(|(days, clock)| Coerced::exact_if(clock.micros == 0, days)),
        None => infinity(text).map(|sign| i32::from(sign) * i32::MAX),
    }
}

/// Microseconds since 1970, with `±i64::MAX` for the infinities.
#[inline]
pub fn timestamp(text: &str, applies_offset: bool) -> Coerced<i64> {
    match Reader::new(text).moment() {
        Some(moment) => moment.map(|(days, clock)| {
            i64::from(days) * DAY + clock.micros - if applies_offset { clock.offset * SECOND } else { 0 }
        }),
        None => infinity(text).map(|sign| i64::from(sign) * i64::MAX),
    }
}

pub fn time(text: &str) -> Coerced<Clock> {
    let mut reader = Reader::new(text);
    reader.clock(false).filter(|_| reader.0.is_empty()).unwrap_or(Coerced::Invalid)
}

fn infinity(text: &str) -> Coerced<i8> {
    match text.trim().to_ascii_lowercase().as_str() {
        "infinity" | "+infinity" => Coerced::Exact(1),
        "-infinity" => Coerced::Exact(-1),
        _ => Coerced::Invalid,
    }
}

/// The text that is still to be read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    fn new(text: &'a str) -> Self {
        Self(trimmed(text).as_bytes())
    }

    /// A date with an optional time, and nothing after it.
    #[inline]
    fn moment(mut self) -> Option<Coerced<(i32, Clock)>> {
        let is_negative = self.eat("-");
        let is_signed = is_negative || self.eat("+");
        let is_compact = !is_signed && self.digits().len() == "YYYYMMDD".len();
        let (year, month, day) = if is_compact {
            (self.number(4, 4)?, self.number(2, 2)?, self.number(2, 2)?)
        } else {
            let year = self.number(4, 7)?;
            let separator = self.eat_one_of(b"-/. ")?;
            let month =
                self.number(1, 2).or_else(|| Some(MONTHS.iter().position(|name| self.eat(name))? as i64 + 1))?;
            self.eat_one_of(&[separator])?;
            (year, month, self.number(1, 2)?)
        };

        let mut is_before_christ = self.era();
        let mut clock = Coerced::Exact(Clock::default());
        if self.eat("T") || self.eat(" ") {
            clock = self.clock(is_compact)?;
            is_before_christ = is_before_christ.or_else(|| self.era());
        } else {
            self.eat("Z");
        }
        let year = match (is_before_christ, is_negative) {
            _ if !self.0.is_empty() => return None,
            (Some(_), _) if is_signed || year == 0 => return None,
            (Some(true), _) => 1 - year,
            (_, true) => -year,
            _ => year,
        };
        if !(NaiveDate::MIN.year()..=NaiveDate::MAX.year()).contains(&(year as i32)) {
            return Some(Coerced::OutOfRange);
        }
        let days = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?.to_epoch_days();
        Some(clock.map(|clock| (days, clock)))
    }

    #[inline(always)]
    fn clock(&mut self, may_omit_colons: bool) -> Option<Coerced<Clock>> {
        let hour = self.number(1, 2)?;
        let has_colons = self.eat(":");
        if !has_colons && !may_omit_colons {
            return None;
        }
        let minute = self.number(2, 2)?;
        let second = match has_colons {
            true if self.eat(":") => Some(self.number(2, 2)?),
            true => None,
            false => self.number(2, 2),
        };
        let mut micros = ((hour * 60 + minute) * 60 + second.unwrap_or(0)) * SECOND;

        // Digits past the microsecond are cut, since rounding could carry into the next day.
        let mut is_exact = true;
        if second.is_some() && (self.eat(".") || self.eat(",")) {
            let length = self.0.len();
            let fraction = self.number(1, 6)?;
            micros += fraction * 10_i64.pow((6 - (length - self.0.len())) as u32);
            let excess = self.digits();
            is_exact = excess.iter().all(|&digit| digit == b'0');
            self.0 = &self.0[excess.len()..];
        }
        if minute > 59 || second > Some(59) || micros > DAY {
            return None;
        }
        Some(Coerced::exact_if(is_exact, Clock { micros, offset: self.offset()? }))
    }

    /// Zero if there is no zone, and `None` if there is a malformed one.
    #[inline(always)]
    fn offset(&mut self) -> Option<i64> {
        let before = self.0;
        self.eat(" ");
        if self.eat("Z") {
            return Some(0);
        }
        let is_named = self.eat("UTC") || self.eat("GMT");
        let sign = match () {
            _ if self.eat("+") => 1,
            _ if self.eat("-") => -1,
            _ => {
                if !is_named {
                    self.0 = before;
                }
                return Some(0);
            }
        };
        // "+530" could be split in two ways.
        if self.digits().len() == 3 {
            return None;
        }
        let hours = self.number(1, 2).filter(|hours| *hours < 24)?;
        let mut sixtieths = || {
            let number = if self.eat(":") { self.number(2, 2)? } else { self.number(2, 2).unwrap_or(0) };
            (number < 60).then_some(number)
        };
        Some(sign * (hours * 3600 + sixtieths()? * 60 + sixtieths()?))
    }

    /// Whether the era is BC, if one is named.
    #[inline(always)]
    fn era(&mut self) -> Option<bool> {
        self.0.starts_with(b" ").then_some(())?;
        if self.eat(" BC") || self.eat(" (BC)") { Some(true) } else { self.eat(" AD").then_some(false) }
    }

    /// The digits that come next. They stay to be read.
    #[inline(always)]
    fn digits(&self) -> &'a [u8] {
        &self.0[..self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()]
    }

    #[inline(always)]
    fn number(&mut self, fewest_digits: usize, most_digits: usize) -> Option<i64> {
        let (mut length, mut number) = (0, 0);
        while length < most_digits
            && let Some(digit @ b'0'..=b'9') = self.0.get(length)
        {
            (length, number) = (length + 1, number * 10 + i64::from(digit - b'0'));
        }
        (length >= fewest_digits).then(|| {
            self.0 = &self.0[length..];
            number
        })
    }

    #[inline(always)]
    fn eat_one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&next, rest) = self.0.split_first().filter(|(next, _)| bytes.iter().any(|byte| byte == *next))?;
        self.0 = rest;
        Some(next)
    }

    /// Skips `word`, in any case, if it comes next.
    #[inline(always)]
    fn eat(&mut self, word: &str) -> bool {
        let is_next = self.0.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word.as_bytes()));
        if is_next {
            self.0 = &self.0[word.len()..];
        }
        is_next
    }
}

#[cfg(test)]
mod tests {
    use chrono::{DateTime, FixedOffset};
    use proptest::prelude::*;

    use super::Coerced::*;
    use super::*;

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
        assert_eq!(date("0001-12-31 BC"), date("0000-12-31"));
        assert_eq!(date(" -Infinity "), Exact(-i32::MAX));
        assert_eq!(time("01:00+02").map(Clock::micros_in_utc), Exact(DAY - 3600 * SECOND));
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
                prop_assert_eq!(timestamp(&text, false), Exact(clock_time), "{}", text);
            }
        }
    }
}
