//! The databases that a sync writes to.

pub mod duckdb;
