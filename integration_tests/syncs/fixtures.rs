//! Streams, rows and checks that these tests share. A row is known by one word, its label.

use std::collections::BTreeMap;

use crate::harness::*;

pub const DELETED_AT: &str = "_ab_cdc_deleted_at";
pub const UNCONFIRMED: &str = "allow_unconfirmed_overwrite";

pub fn items(name: &str) -> Stream {
    Stream::new(name).fields(&[("id", "integer"), ("version", "integer"), ("label", "string")])
}

/// `items`, deduplicated by `id` with `version` as the cursor.
pub fn deduped(name: &str) -> Stream {
    items(name).dedup(&["id"]).cursor("version")
}

/// `deduped`, as a change-data-capture source declares it.
pub fn captured(name: &str) -> Stream {
    deduped(name).field(DELETED_AT, "timestamptz")
}

/// The stream as the platform sends it to have earlier generations removed.
pub fn refresh(stream: Stream, generation: i64) -> Stream {
    stream.generations(generation, generation, 100 + generation)
}

pub fn item(stream: &str, id: impl Into<Value>, version: impl Into<Value>, label: &str) -> Message {
    record(stream, json!({"id": id.into(), "version": version.into(), "label": label}))
}

pub fn deletion(stream: &str, id: impl Into<Value>, version: impl Into<Value>) -> Message {
    item(stream, id, version, "deleted").set("/record/data/_ab_cdc_deleted_at", "2024-05-06T07:08:09Z")
}

/// A line that fails the sync.
pub fn broken_line() -> Message {
    line(r#"{"type":"RECORD","record":{"stream":"#)
}

pub fn name_of(stream: &Stream) -> &str {
    stream.0["stream"]["name"].as_str().unwrap()
}

pub fn renamed(stream: &Stream, name: &str) -> Stream {
    stream.clone().set("/stream/name", name)
}

/// The messages that `build` makes from each stream's name, one stream after another.
pub fn for_each<M: IntoIterator<Item = Message>>(streams: &[Stream], build: impl Fn(&str) -> M) -> Vec<Message> {
    streams.iter().map(name_of).flat_map(build).collect()
}

/// Gives each stream's table one row of generation 1, with the id 0 and the label `old`.
#[track_caller]
pub fn store_old_rows(destination: &Destination, streams: &[Stream]) {
    let appending = |stream: &Stream| stream.clone().mode("append").generations(1, 0, 101);
    let streams: Vec<_> = streams.iter().map(appending).collect();
    destination.sync(&streams, &for_each(&streams, |name| [item(name, 0, 1, "old")]));
}

/// One destination as `new` makes it and, given failpoints, one that commits each record by itself.
pub fn whole_and_in_parts(new: impl Fn() -> Destination) -> Vec<Destination> {
    let in_parts = cfg!(feature = "test-hooks").then(|| new().with_env("FAILPOINTS", "batch_rows=return(1)"));
    [new()].into_iter().chain(in_parts).collect()
}

/// Destinations that took the records in one commit, in many, and in as many syncs as a stream has records.
#[track_caller]
pub fn synced_every_way(new: impl Fn() -> Destination, streams: &[Stream], records: &[Message]) -> Vec<Destination> {
    let mut destinations = whole_and_in_parts(&new);
    for destination in &destinations {
        destination.sync(streams, records);
    }

    let mut by_stream: BTreeMap<String, Vec<&Message>> = BTreeMap::new();
    for record in records {
        by_stream.entry(record.stream()).or_default().push(record);
    }
    let apart = new();
    for position in 0..by_stream.values().map(Vec::len).max().unwrap_or(0) {
        let records: Vec<_> =
            by_stream.values().filter_map(|records| records.get(position).copied().cloned()).collect();
        apart.sync(streams, &records);
    }
    destinations.push(apart);
    destinations
}

/// Asserts that the tables come to hold these labels, wherever commits and syncs fall between the records.
#[track_caller]
pub fn assert_deduplicated(
    new: impl Fn() -> Destination,
    streams: &[Stream],
    records: &[Message],
    expected: &[(&str, &str)],
) -> Destination {
    let mut destinations = synced_every_way(new, streams, records);
    for (way, destination) in destinations.iter().enumerate() {
        println!("checking way {way} of syncing");
        assert_labels(destination, expected.iter().copied());
    }
    destinations.pop().unwrap()
}

/// The streams that had a state of their own echoed, sorted.
pub fn acknowledged_streams(run: &Run) -> Vec<String> {
    let name = |state: &Value| Some(state["stream"]["stream_descriptor"]["name"].as_str()?.to_owned());
    let mut names: Vec<_> = run.states().iter().filter_map(name).collect();
    names.sort();
    names
}

/// The table's labels, sorted and joined by spaces.
#[track_caller]
pub fn labels(destination: &Destination, table: &str) -> String {
    let sql = format!(
        "SELECT coalesce(string_agg(coalesce(label, 'NULL'), ' ' ORDER BY label), '') FROM {}",
        destination.qualified(table)
    );
    destination.values(&sql)[0].as_str().unwrap().to_owned()
}

/// Checks all tables before failing, so that a table of cases shows every wrong one.
#[track_caller]
pub fn assert_labels<'a>(destination: &Destination, expected: impl IntoIterator<Item = (&'a str, &'a str)>) {
    let wrong: Vec<_> = expected
        .into_iter()
        .filter_map(|(table, expected)| {
            let actual = labels(destination, table);
            (actual != expected).then(|| format!("{table} holds [{actual}], not [{expected}]"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[track_caller]
pub fn assert_no_staging(destination: &Destination) {
    assert_eq!(destination.staging_tables(), [""; 0]);
}

/// Asserts that no row is still on its way to a table.
#[track_caller]
pub fn assert_nothing_waits(destination: &Destination) {
    assert_no_staging(destination);
    assert_eq!(destination.journal_entries(), 0);
}

/// For each row in order of arrival, its change entries as `field change reason`.
#[track_caller]
pub fn changes(destination: &Destination, table: &str) -> Vec<Vec<String>> {
    let describe = |entry: &Value| ["field", "change", "reason"].map(|key| entry[key].as_str().unwrap()).join(" ");
    let of_row = |meta: &Value| meta["changes"].as_array().unwrap().iter().map(describe).collect();
    destination.column(table, "_airbyte_meta").iter().map(of_row).collect()
}

/// Creates a table as Airbyte's Python connector does, with one row. `columns` may end in a key.
#[track_caller]
pub fn create_python_table(destination: &Destination, table: &str, columns: &str, row: &str) {
    let (columns, key) = columns.split_at(columns.find(", PRIMARY KEY").unwrap_or(columns.len()));
    let table = destination.qualified(table);
    destination.execute(&format!(
        "CREATE TABLE {table} ({columns}, _airbyte_raw_id VARCHAR,
                               _airbyte_extracted_at TIMESTAMP, _airbyte_meta JSON{key});
         INSERT INTO {table}
         VALUES ({row}, 'f81d4fae-7dec-41d0-a765-00a0c91e6bf6', '2031-01-01 00:00:00', '{{}}')"
    ));
}
