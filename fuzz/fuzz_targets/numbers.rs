//! The number parsers never panic, and agree with the standard library where both have a say.
#![no_main]

use destination_motherduck::decode::changes::Coerced;
use destination_motherduck::decode::number;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (number::boolean(text), number::float::<f32>(text), number::decimal(text, 38, 9));
    if let Ok(expected) = text.parse::<i128>() {
        assert_eq!(number::integer(text), Coerced::Exact(expected));
    }
    if let Coerced::Exact(whole) = number::integer(text) {
        let (Coerced::Exact(float) | Coerced::Rounded(float)) = number::float::<f64>(text) else {
            panic!("an integer is no float");
        };
        assert_eq!(float, whole as f64);
    }
});
