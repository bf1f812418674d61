//! The date and time parsers never panic, and agree with each other.
#![no_main]

use destination_motherduck::decode::changes::{Coerced};
use destination_motherduck::decode::{temporal};

const DAY: i64 = 86_400_000_000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = temporal::timestamp(text, true);
    if let Coerced::Exact(days) = temporal::date(text)
        && days.abs() != i32::MAX
    {
        assert_eq!(temporal::timestamp(text, false), Coerced::Exact(i64::from(days) * DAY));
    }
    if let Coerced::Exact(clock) | Coerced::Rounded(clock) = temporal::time(text) {
        assert!((0..=DAY).contains(&clock.micros_in_utc()));
    }
});
