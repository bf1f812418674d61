//! Tests that drive the real binary and read its database back.

mod analysts;
mod commands;
mod configuration;
#[cfg(feature = "test-hooks")]
mod crash;
#[cfg(feature = "test-hooks")]
mod ducklake;
mod engine_faults;
mod files;
mod harness;
mod input;
mod model;
#[cfg(feature = "test-hooks")]
mod motherduck;
mod names;
mod packaging;
mod reporting;
mod row_groups;
mod sharing;
mod storage;
mod sync_command;
mod syncs;
mod tables;
mod unread_stdout;
mod upgrade;
mod upkeep;
mod values;
