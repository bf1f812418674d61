//! Gives each test a scratch destination, runs the binary on it and reads the result back.
//!
//! ```ignore
//! let destination = Destination::new();
//! let users = Stream::new("users").field("id", "integer").dedup(&["id"]);
//! destination.sync(&[users], &[record("users", json!({"id": 1})), state("users", 1)]);
//! assert_eq!(destination.rows("users"), [json!({"id": 1})]);
//! ```

// Which helpers are in use depends on the `test-hooks` feature.
#![allow(dead_code, unused_imports)]

mod destination;
mod lake;
mod launch;
mod many_cases;
mod message;
mod read_back;
mod refusal;
mod run;
mod running;
mod stream;
mod target;
mod unfinished;

pub use destination::Destination;
pub use lake::{Catalog, Lake, Storage, lake_setting};
pub use many_cases::{for_each_in_parallel, number_from_env};
pub use message::*;
pub use run::{Failure, Run};
pub use running::{Running, wait_until};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use stream::{Stream, catalog, json_schema};
pub use target::Target;
