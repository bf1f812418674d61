//! What all targets share: connections, introspection, transactions, fencing, and running steps.

pub mod connection;
pub mod database;
pub mod engine;
pub mod errors;
mod inspect;
mod journal;
mod merge;
pub mod scan;
mod states;
mod steps;
mod takeover;
pub mod transaction;
