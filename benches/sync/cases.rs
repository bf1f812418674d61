//! What is measured. To add a case, add a line to a group, or a group to `all`.

use crate::case::{Case, Group};
use crate::input::Mode::{Append, Dedup, Overwrite};
use crate::input::{Keys, Quirk, Shape, States, Workload};

const NARROW: Workload = Workload::new(Shape::Narrow, 1_000_000);

pub fn all() -> Vec<Group> {
    vec![
        Group { name: "later-syncs", cases: later_syncs().into_iter().map(Case::in_container).collect() },
        Group { name: "loads", cases: loads().into_iter().map(Case::against_baseline).collect() },
        Group { name: "options", cases: options() },
        Group { name: "awkward-input", cases: awkward_input().into_iter().map(Case::against_baseline).collect() },
    ]
}

/// Syncs that are run one after another, each like the last.
pub fn histories() -> Vec<Case> {
    let lingering = small_tables(20);
    let orders = Workload { streams: 4, records: 100_000, states: States::Global(10_000), ..NARROW };
    let cases = [
        Case::new("append-history", "20 tables, 5 records each, a source that lingers", Append, lingering)
            .then(100, Keys::New),
        Case::new("dedup-history", "2,000 updates in 4 tables of 25,000 rows", Dedup, orders)
            .then(2_000, Keys::Scattered),
    ];
    cases.map(Case::in_container).into()
}

/// Five records for each, and a source that waits for its state to be acknowledged.
fn small_tables(streams: u64) -> Workload {
    Workload { streams, states: States::Awaited(5 * streams), ..Workload::new(Shape::Columns(18), 5 * streams) }
}

fn later_syncs() -> Vec<Case> {
    let pausing = |streams| Workload { records: 15_000, states: States::Awaited(1_500), ..small_tables(streams) };
    let documents = Workload { states: States::PerStream(200), ..Workload::new(Shape::Text(250_000), 2_500) };
    let outliers = Workload::new(Shape::Outliers, 20_000);
    let joining = Workload { prefix: "wide", ..Workload::new(Shape::Columns(800), 100) };
    let keyed = |shape| Workload::new(shape, 20_000_000);
    let large_states = Workload { states: States::Large(200_000), ..Workload::new(Shape::IntegerKey, 6_000) };
    let long_lines = Workload::new(Shape::Text(30_000_000), 16);
    vec![
        Case::new("300-tables", "5 new records in each of 300 dedup tables, then a pause", Dedup, small_tables(300))
            .then(1_500, Keys::New),
        Case::new("2000-tables", "The same with 2,000 tables", Dedup, small_tables(2_000)).then(10_000, Keys::New),
        Case::new("pauses", "15,000 records appended to 300 tables, with 10 pauses", Append, pausing(300))
            .then(15_000, Keys::New),
        Case::new("documents", "2,500 documents of 250 KB replace as many", Dedup, documents).then(2_500, Keys::Same),
        Case::new("outliers", "20,000 records, 1% of them 1 to 5 MB, replace as many", Dedup, outliers)
            .then(20_000, Keys::Same),
        Case::new("800-fields", "100 records of a stream that joined an existing file", Dedup, small_tables(1))
            .followed_by(joining)
            .then(100, Keys::Same),
        Case::new("recent-key", "1 update in 20 million rows, by a recent integer", Dedup, keyed(Shape::IntegerKey))
            .then(1, Keys::Recent),
        Case::new("text-key", "The same by a random text of 32 characters", Dedup, keyed(Shape::TextKey))
            .then(1, Keys::Scattered),
        Case::new("after-load", "1 record after 200,000 of 2 KB", Append, Workload::new(Shape::Nested, 200_000))
            .then(1, Keys::New),
        Case::new("large-states", "6,000 states of 200 KB wait for an overwrite", Overwrite, large_states),
        Case::new("long-lines", "16 lines of 30 MB on 8 threads", Append, long_lines).with_config("threads", 8),
        Case::new("empty", "No records", Append, small_tables(1)).then(0, Keys::New),
    ]
}

fn loads() -> Vec<Case> {
    let repeating = Workload { keys: Keys::ThirdRepeated, ..NARROW };
    let chatty = Workload { records: 100_000, streams: 40, states: States::PerStream(100), ..NARROW };
    let articles = Workload::new(Shape::Text(20_000), 25_000);
    let interleaved = Workload { streams: 200, states: States::Global(25_000), ..articles };
    let again = |name, description, mode| Case::new(name, description, mode, NARROW).then(1_000_000, Keys::Same);
    vec![
        Case::new("narrow", "1,000,000 records of 12 to 16 mixed fields", Append, NARROW).in_many_shapes(),
        Case::new("nested", "200,000 records of 2 KB", Append, Workload::new(Shape::Nested, 200_000)).in_many_shapes(),
        Case::new("wide", "80,000 records over 400 columns, 40% filled", Append, Workload::new(Shape::Wide, 80_000))
            .in_many_shapes(),
        Case::new("dedup", "As narrow, with a third of the keys repeated", Dedup, repeating).in_many_shapes(),
        Case::new("chatty", "100,000 records in 40 dedup streams, a state every 100", Dedup, chatty).in_many_shapes(),
        Case::new("20-tables", "As narrow, in 20 streams that take turns", Append, Workload { streams: 20, ..NARROW }),
        Case::new("long-text", "25,000 records of 20 KB", Append, articles),
        Case::new("200-streams", "The same, interleaved in 200 streams", Append, interleaved),
        Case {
            runs_source: true,
            ..Case::new("sync-command", "As narrow, from a source that `sync` runs", Append, NARROW)
        },
        again("append-again", "Narrow's second full sync, appended", Append),
        again("overwrite-again", "The same as an overwrite", Overwrite),
        again("dedup-again", "The same, replacing every row", Dedup),
        Case::new(
            "changes",
            "10,000 updates and deletes in 1,000,000 rows",
            Dedup,
            Workload { shape: Shape::Changes, ..NARROW },
        )
        .then(10_000, Keys::Scattered),
    ]
}

fn options() -> Vec<Case> {
    let nested = Workload::new(Shape::Nested, 200_000);
    vec![
        Case::new("native-types", "As nested, into `STRUCT` and list columns", Append, nested)
            .with_config("nested_types", "native"),
        Case::new("row-history", "As narrow, deduplicated and with a history table, in 512 MiB", Dedup, NARROW)
            .with_config("history", vec!["*"])
            .in_container(),
    ]
}

fn awkward_input() -> Vec<Case> {
    let quirky = |name, description, quirk| Case::new(name, description, Append, Workload { quirk, ..NARROW });
    vec![
        quirky("escapes", "Narrow, with an escape or non-ASCII letter in each word", Quirk::Escapes),
        quirky("shuffled", "Narrow, with keys in random order", Quirk::ShuffledKeys),
        quirky("bad-values", "Narrow, with an invalid date in each record", Quirk::BadValues),
        Case { adopts: true, ..quirky("adopted", "Narrow, into a table of the Python connector", Quirk::None) },
    ]
}
