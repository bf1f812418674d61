//! The configuration and the catalog: what is accepted, and how the rest is refused.

mod catalogs;
mod engine;
mod keys;
mod local_paths;
mod platform;

use crate::harness::*;

/// Syncs the row `{"id": 1}` into the stream `users`.
fn write_one_user(destination: &Destination) -> Run {
    destination.write(&[Stream::new("users").field("id", "integer")], &[record("users", json!({"id": 1}))])
}
