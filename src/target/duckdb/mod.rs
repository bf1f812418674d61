//! What all targets share: connections, introspection, transactions, fencing, and running steps.

pub mod connection;
mod conversion;
pub mod database;
pub mod deadline;
pub mod engine;
pub mod errors;
mod inspect;
mod journal;
mod merge;
mod pool;
pub mod scan;
mod states;
mod steps;
mod takeover;
pub mod transaction;
