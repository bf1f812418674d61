//! All that knows DuckDB: connecting, SQL, loading, and what its errors mean.
//!
//! A file and MotherDuck share the SQL. They differ in how a [`Session`] connects and commits.

mod commit;
mod engine;
mod errors;
mod file;
mod geometry;
mod lease;
mod motherduck;
mod session;
mod settle;
mod setup;
mod sql;
#[cfg(feature = "test-hooks")]
mod stand_in;
mod steps;
mod survey;

pub use commit::{Route, Slice, Work, take_rows};
pub use engine::Resources;
pub use geometry::Geometry;
pub use session::{Access, Session};
pub use settle::Settle;
pub use steps::RowCounts;
