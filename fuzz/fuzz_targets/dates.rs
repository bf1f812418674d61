//! The date and time parsers never panic, and agree with each other.
#![no_main]

use destination_motherduck::decode::changes::Coerced;
use destination_motherduck::decode::temporal::{self, Moment};

const DAY: i64 = 86_400_000_000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = temporal::timestamp(text, true);
    if let Coerced::Exact(days) = temporal::moment(text).and_then(Moment::date)
        && days.abs() != i32::MAX
    {
        assert_eq!(temporal::timestamp(text, false), Coerced::Exact(i64::from(days) * DAY));
    }
    if let Some(micros) = temporal::time(text).and_then(|clock| clock.time(true)).value() {
        assert!((0..=DAY).contains(&micros));
    }
});
