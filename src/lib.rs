//! An Airbyte destination that loads records into MotherDuck or a local DuckDB file.
//!
//! Three promises shape the code:
//!
//! 1. An acknowledged record is never lost, whenever the process dies.
//! 2. No value changes silently.
//! 3. A failed sync leaves the user's tables usable, and needs no clean-up by hand.
//!
//! Data flows down the list of modules below, and each uses only those above it.
//! The library serves the binary and the fuzz targets; it is not a stable interface.

pub mod error;
mod failpoint;
mod shutdown;

pub mod schema;

pub mod protocol;

pub mod config;

pub mod plan;

pub mod decode;

mod merge;

mod sql;

mod target;

mod sync;

mod source;

pub mod commands;

/// Settings for property tests: the same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
