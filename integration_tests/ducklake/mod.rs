//! DuckLake on real servers. `make test-ducklake` starts them and runs these tests, which are otherwise ignored.

mod concurrency;
mod connecting;
mod engine_faults;
mod network;
mod proxy;
mod upkeep;
mod values;

use crate::harness::{Catalog, Destination, Message, Storage, Stream, complete, global_state, json, record};

const CATALOGS: [Catalog; 3] = [Catalog::Postgres, Catalog::Sqlite, Catalog::DuckDb];
const MODES: [&str; 3] = ["appended", "merged", "replaced"];

/// The cheapest kind to start.
fn local_lake() -> Destination {
    Destination::on_lake(Catalog::DuckDb, Storage::Folder)
}

fn server_lake() -> Destination {
    Destination::on_lake(Catalog::Postgres, Storage::S3)
}

/// A stream for each of [`MODES`], in the schema `namespace`.
fn streams(namespace: &str, generation: i64) -> [Stream; 3] {
    let stream = |name| Stream::new(name).namespace(namespace).fields(&[("id", "integer"), ("key", "integer")]);
    let [appended, merged, replaced] = MODES.map(stream);
    [appended, merged.dedup(&["key"]), replaced.overwrite().generations(generation, generation, generation)]
}

/// For each id a record in every stream, then a state. There are three keys.
fn messages(namespace: &str, ids: impl IntoIterator<Item = u64>) -> Vec<Message> {
    let records = |id: u64| MODES.map(|name| record(name, json!({"id": id, "key": id % 3})).namespace(namespace));
    ids.into_iter().flat_map(|id| records(id).into_iter().chain([global_state(id)])).collect()
}

fn completions(namespace: &str) -> [Message; 3] {
    MODES.map(|name| complete(name).namespace(namespace))
}

fn whole_sync(namespace: &str, ids: impl IntoIterator<Item = u64>) -> Vec<Message> {
    [&messages(namespace, ids)[..], &completions(namespace)].concat()
}

/// Asserts what the syncs of ids 1 to `last` leave, if the latest began at `first`.
#[track_caller]
fn assert_each_row_is_there_once(destination: &Destination, namespace: &str, first: u64, last: u64) {
    let ids = MODES.map(|name| format!("(SELECT to_json(list(id ORDER BY id)) FROM {namespace}.{name}) {name}"));
    let from = |first: u64| (first.max(1)..=last).collect::<Vec<_>>();
    let expected = json!({"appended": from(1), "merged": from(last.saturating_sub(2)), "replaced": from(first)});
    assert_eq!(destination.query(&format!("SELECT {}", ids.join(", "))), [expected]);
}
