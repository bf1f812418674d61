//! Reads dates that start with their year, and times of day: ISO 8601, and what databases make of it.

use chrono::{Datelike, NaiveDate};

use super::{Clock, DAY, Moment, SECOND};
use crate::decode::changes::Coerced;
use crate::decode::number::trimmed;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// The text that is still to be read.
pub(super) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self(trimmed(text).as_bytes())
    }

    /// A date with an optional time, and nothing after it.
    #[inline(always)]
    pub fn moment(mut self) -> Option<Coerced<Moment>> {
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
        // The year 0000 is 1 BC, but sources mostly mean by it that the year is unknown.
        let is_unknown_year = year == 0;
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
        Some(clock.map(|clock| Moment::At(days, clock)).altered_if(is_unknown_year))
    }

    /// A time of day, and nothing after it.
    pub fn time(mut self) -> Option<Coerced<Clock>> {
        self.clock(false).filter(|_| self.0.is_empty())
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
            self.skip_zone_name();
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
        let offset = sign * (hours * 3600 + sixtieths()? * 60 + sixtieths()?);
        self.skip_zone_name();
        Some(offset)
    }

    /// After an offset, a final name adds nothing: ` CET`, ` Europe/Oslo`, `[Europe/Oslo]` or ` (Central European Time)`.
    #[inline(always)]
    fn skip_zone_name(&mut self) {
        let is_zone_id = |name: &[u8]| name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte));
        let is_name = match self.0 {
            [b'[', name @ .., b']'] => is_zone_id(name),
            [b' ', b'(', name @ .., b')'] => name.len() > "BC".len() && !name.contains(&b')'),
            [b' ', name @ ..] if name.contains(&b'/') => name[0].is_ascii_uppercase() && is_zone_id(name),
            // Two letters would be an era, or AM or PM.
            [b' ', name @ ..] => (3..=5).contains(&name.len()) && name.iter().all(u8::is_ascii_uppercase),
            _ => false,
        };
        if is_name {
            self.0 = &[];
        }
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
