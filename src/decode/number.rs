//! Numbers from their digits. Each function says whether its result is exactly what was written.

use std::cmp::Ordering;
use std::fmt::LowerExp;
use std::str::FromStr;

use super::changes::Coerced;

#[inline]
pub fn integer(text: &str) -> Coerced<i128> {
    if let Ok(small) = text.parse::<i64>() {
        return Coerced::Exact(small.into());
    }
    match scaled(text, 0) {
        Coerced::Rounded(_) => Coerced::Invalid,
        other => other,
    }
}

/// The number in units of `10^-scale`, rounded half away from zero.
pub fn scaled(text: &str, scale: u8) -> Coerced<i128> {
    let text = trimmed(text);
    match Digits::parse(text) {
        Some(digits) => digits.scaled(scale),
        None if text.parse::<f64>().is_ok_and(f64::is_infinite) => Coerced::OutOfRange,
        None => Coerced::Invalid,
    }
}

pub fn decimal(text: &str, precision: u8, scale: u8) -> Coerced<i128> {
    let limit = 10_u128.pow(precision.into());
    scaled(text, scale)
        .and_then(|units| if units.unsigned_abs() < limit { Coerced::Exact(units) } else { Coerced::OutOfRange })
}

#[inline]
pub fn boolean(text: &str) -> Coerced<bool> {
    match trimmed(text) {
        text if text.eq_ignore_ascii_case("true") => Coerced::Exact(true),
        text if text.eq_ignore_ascii_case("false") => Coerced::Exact(false),
        text => match integer(text) {
            Coerced::Exact(bit @ (0 | 1)) => Coerced::Exact(bit == 1),
            _ => Coerced::Invalid,
        },
    }
}

/// Compares two numbers exactly, however many digits they have. `None` unless both read as finite numbers.
pub fn compare(a: &str, b: &str) -> Option<Ordering> {
    Some(Digits::parse(trimmed(a))?.compare(&Digits::parse(trimmed(b))?))
}

pub trait Float: FromStr + LowerExp + zmij::Float + Into<f64> {
    /// Any number of this many digits survives the round trip, unless it is tiny.
    const SAFE_DIGITS: usize;
}

impl Float for f32 {
    const SAFE_DIGITS: usize = f32::DIGITS as usize;
}

impl Float for f64 {
    const SAFE_DIGITS: usize = f64::DIGITS as usize;
}

/// The nearest float. It is exact when printing it gives the same digits back.
#[inline]
pub fn float<F: Float>(text: &str) -> Coerced<f64> {
    /// No float lies exactly on a number with more significant digits.
    const MOST_DIGITS: usize = 767;

    let text = trimmed(text);
    let Ok(float) = text.parse::<F>() else { return Coerced::Invalid };
    let value: f64 = float.into();
    if text.len() <= F::SAFE_DIGITS && (1e-30..1e30).contains(&value.abs()) {
        return Coerced::Exact(value);
    }
    // What parses as a float but has no digits is NaN or an infinity.
    let Some(written) = Digits::parse(text) else { return Coerced::Exact(value) };
    if value.is_infinite() {
        return Coerced::OutOfRange;
    }
    let is_written = |printed: &str| {
        printed == text || Digits::parse(printed).is_some_and(|printed| printed.compare(&written).is_eq())
    };
    // Printers break ties in the last digit differently, and some print all 17 digits. More must be exact.
    let digits = if written.count() <= f64::DIGITS as usize + 2 { written.count().max(1) } else { MOST_DIGITS };
    let is_exact = is_written(zmij::Buffer::new().format_finite(float))
        || is_written(&format!("{float:e}"))
        || is_written(&format!("{float:.*e}", digits - 1));
    Coerced::exact_if(is_exact, value)
}

/// A number as its significant digits times a power of ten. Zero has no digits.
struct Digits<'a> {
    is_negative: bool,
    /// The digits before and after the point.
    runs: [&'a str; 2],
    exponent: i64,
}

impl<'a> Digits<'a> {
    /// An exponent this far out is beyond every type, and still safe to add to.
    const EXPONENT_LIMIT: i64 = 1 << 40;

    fn parse(text: &'a str) -> Option<Self> {
        let (is_negative, text) = split_sign(text);
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let mut exponent = 0;
        if !rest.is_empty() {
            let (is_small, text) = split_sign(rest.strip_prefix(['e', 'E'])?);
            let (digits, "") = split_digits(text) else { return None };
            let size = digits.bytes().map(|digit| i64::from(digit - b'0'));
            let size = size.reduce(|size, digit| (size * 10 + digit).min(Self::EXPONENT_LIMIT))?;
            exponent = if is_small { -size } else { size };
        }

        let mut runs = [whole.trim_start_matches('0'), fraction.trim_end_matches('0')];
        exponent -= runs[1].len() as i64;
        if runs[0].is_empty() {
            runs[1] = runs[1].trim_start_matches('0');
        } else if runs[1].is_empty() {
            let significant = runs[0].trim_end_matches('0');
            exponent += (runs[0].len() - significant.len()) as i64;
            runs[0] = significant;
        }
        Some(Self { is_negative, runs, exponent })
    }

    fn count(&self) -> usize {
        self.runs[0].len() + self.runs[1].len()
    }

    fn iter(&self) -> impl Iterator<Item = u8> {
        self.runs[0].bytes().chain(self.runs[1].bytes()).map(|digit| digit - b'0')
    }

    fn scaled(&self, scale: u8) -> Coerced<i128> {
        if self.count() == 0 {
            return Coerced::Exact(0);
        }
        let shift = self.exponent + i64::from(scale);
        let Ok(kept) = usize::try_from(self.count() as i64 + shift.min(0)) else { return Coerced::Rounded(0) };
        let rounds_up = self.iter().nth(kept).is_some_and(|digit| digit >= 5);
        let units = || {
            let mut digits = self.iter().take(kept);
            let size = digits.try_fold(0_u128, |size, digit| size.checked_mul(10)?.checked_add(digit.into()))?;
            let size = size.checked_mul(10_u128.checked_pow(shift.max(0).try_into().ok()?)?)?;
            let size = size.checked_add(rounds_up.into())?;
            if self.is_negative { 0_i128.checked_sub_unsigned(size) } else { size.try_into().ok() }
        };
        units().map_or(Coerced::OutOfRange, |units| Coerced::exact_if(shift >= 0, units))
    }

    fn compare(&self, other: &Self) -> Ordering {
        let sign = |number: &Self| i8::from(number.count() > 0) * if number.is_negative { -1 } else { 1 };
        let magnitude = |number: &Self| number.count() as i64 + number.exponent;
        let by_size = magnitude(self).cmp(&magnitude(other)).then_with(|| self.iter().cmp(other.iter()));
        match (sign(self), sign(other)) {
            (1, 1) => by_size,
            (-1, -1) => by_size.reverse(),
            (own, others) => own.cmp(&others),
        }
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// `str::trim`, after a quick look at whether there can be anything to trim.
#[inline(always)]
pub(super) fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Coerced::*;
    use super::*;

    #[test]
    fn integers_are_whole_or_refused() {
        for (text, expected) in [
            (" +007 ", Exact(7)),
            ("-1.0", Exact(-1)),
            ("12e3", Exact(12_000)),
            ("0e99999999999999999999", Exact(0)),
            ("-170141183460469231731687303715884105728", Exact(i128::MIN)),
            ("170141183460469231731687303715884105728", OutOfRange),
            ("1e99999999999999999999", OutOfRange),
            ("1.5", Invalid),
            ("1e-999", Invalid),
            ("0x10", Invalid),
            ("1_000", Invalid),
            ("1e", Invalid),
            (".", Invalid),
            ("NaN", Invalid),
        ] {
            assert_eq!(integer(text), expected, "{text}");
        }
    }

    #[test]
    fn a_double_is_exact_when_its_digits_come_back() {
        for (text, expected) in [
            ("0.1", Exact(0.1)),
            ("0.10000000000000001", Exact(0.1)),
            ("15001.000000000", Exact(15001.0)),
            ("-0.000", Exact(0.0)),
            ("9223372036854775808", Exact(2_f64.powi(63))),
            ("5e-324", Exact(5e-324)),
            ("-Infinity", Exact(f64::NEG_INFINITY)),
            ("9007199254740993", Rounded(2_f64.powi(53))),
            ("1e-400", Rounded(0.0)),
            ("1e400", OutOfRange),
            ("1,5", Invalid),
        ] {
            assert_eq!(float::<f64>(text), expected, "{text}");
        }
        assert_eq!(float::<f32>("16777217"), Rounded(16_777_216.0));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(5000))]

        #[test]
        fn scaling_agrees_with_integer_arithmetic(
            digits in any::<i64>(), dropped in 0..19_u32, point in 0..25_usize, exponent in -9..9_i32, scale in 0..10_u8,
        ) {
            let digits = i128::from(digits) / 10_i128.pow(dropped);
            let padded = format!("{:026}", digits.abs());
            let (whole, fraction) = padded.split_at(padded.len() - point);
            let text = format!("{}{whole}.{fraction}e{exponent}", if digits < 0 { "-" } else { "" });

            let shift = exponent + i32::from(scale) - point as i32;
            let power = 10_i128.pow(shift.unsigned_abs());
            let expected = match shift {
                0.. => Exact(digits * power),
                _ => Coerced::exact_if(digits % power == 0, (digits + digits.signum() * power / 2) / power),
            };
            prop_assert_eq!(scaled(&text, scale), expected, "{}", text);
        }

        #[test]
        fn comparing_agrees_with_integer_arithmetic(a in -1200..1200_i64, b in -1200..1200_i64, shift in 0..4_u32) {
            let compared = compare(&format!("{a}.0e{shift}"), &format!(" {b:+06}"));
            prop_assert_eq!(compared, Some((a * 10_i64.pow(shift)).cmp(&b)));
            prop_assert_eq!(compare(&format!("{a}e{shift}"), &(a * 10_i64.pow(shift)).to_string()), Some(Ordering::Equal));
        }

        #[test]
        fn every_printed_double_is_exact(value in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
            for text in [format!("{value}"), format!("{value:e}"), format!("{value:.16e}")] {
                prop_assert_eq!(float::<f64>(&text), Exact(value), "{}", text);
            }
        }
    }
}
