//! The date and time parsers never panic, and agree with each other.
#![no_main]

use destination_motherduck::decode::changes::{Fit};
use destination_motherduck::decode::{temporal};

const DAY: i64 = 86_400_000_000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = temporal::timestamp(text, true);
    if let Fit::Exact(days) = temporal::date(text)
        && days.abs() != i32::MAX
    {
        assert_eq!(temporal::timestamp(text, false), Fit::Exact(i64::from(days) * DAY));
    }
    if let Fit::Exact(clock) | Fit::Rounded(clock) = temporal::time(text) {
        assert!((0..=DAY).contains(&clock.micros_in_utc()));
    }
});
