//! Holds what the binary did against what the model says.

use std::collections::{BTreeMap, BTreeSet};

use duckdb::Connection;

use super::history::{Configured, Ending, Sync};
use super::signals::{Echo, echoes_of, has_source_failed};
use super::table::{Outcome, Table};
use super::versions::NOW;
use crate::harness::{Run, Value, json};

/// Where the binary and the model part, and the stream that it concerns, if only one.
pub struct Mismatch {
    pub stream: Option<&'static str>,
    pub text: String,
}

fn expect(holds: bool, stream: Option<&'static str>, text: impl FnOnce() -> String) -> Result<(), Mismatch> {
    if holds { Ok(()) } else { Err(Mismatch { stream, text: text() }) }
}

/// `outcomes` are in the order of the sync's streams.
pub fn exit(run: &Run, sync: &Sync, outcomes: &[Outcome]) -> Result<(), Mismatch> {
    if sync.ending == Ending::Killed {
        return expect(run.was_killed(), None, || "it ended by itself".to_owned());
    }
    if sync.ending == Ending::EndOfInput && !has_source_failed(sync) {
        let message: String = run.failures().into_iter().map(|failure| failure.message).collect();
        for (stream, &outcome) in sync.streams.iter().zip(outcomes) {
            let is_named = message.contains(&format!("\"{}\"", stream.name));
            expect(is_named == (outcome == Outcome::Failed), Some(stream.name), || format!("expected {outcome:?}"))?;
        }
    }
    let must_fail = sync.ending == Ending::BrokenLine || has_source_failed(sync) || outcomes.contains(&Outcome::Failed);
    let is_right = run.status.success() != must_fail && run.failures().len() == usize::from(must_fail);
    expect(is_right, None, || format!("{}, though the outcomes are {outcomes:?}", run.status))
}

pub fn states(run: &Run, sync: &Sync, outcomes: &[Outcome]) -> Result<(), Mismatch> {
    for (stream, outcome) in sync.streams.iter().zip(outcomes) {
        let (echoed, sent) = (echoed(run, Some(stream.name)), echoes_of(sync, Some(stream.name)));
        let is_right = match outcome {
            Outcome::Failed if stream.overwrites() => echoed.is_empty(),
            Outcome::Skipped if stream.overwrites() => sent.starts_with(&echoed),
            _ => echoed == sent,
        };
        expect(is_right, Some(stream.name), || format!("{outcome:?}, with the states {echoed:?} of {sent:?}"))?;
    }
    let (echoed, sent) = (echoed(run, None), echoes_of(sync, None));
    // A global state may wait for an overwrite that never finishes.
    let may_wait = !run.status.success() && sync.streams.iter().any(Configured::overwrites);
    let is_right = echoed == sent || (may_wait && sent.starts_with(&echoed));
    expect(is_right, None, || format!("the global states {echoed:?} of {sent:?}"))
}

fn echoed(run: &Run, owner: Option<&str>) -> Vec<Echo> {
    let echo = |state: &Value| {
        let count = state["destinationStats"]["recordCount"].as_f64().unwrap();
        (state["id"].as_u64().unwrap(), count as u64)
    };
    let is_owned = |state: &&Value| state["stream"]["stream_descriptor"]["name"].as_str() == owner;
    run.states().iter().filter(is_owned).map(echo).collect()
}

/// Returns the number of rows in each table that exists.
pub fn tables(
    connection: &Connection,
    model: &BTreeMap<&'static str, Table>,
) -> Result<BTreeMap<&'static str, usize>, Mismatch> {
    let mut columns_by_table: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let listing = "SELECT json_array(table_name, column_name) FROM duckdb_columns()
                   WHERE database_name = current_database() AND NOT internal";
    for pair in select_json(connection, listing) {
        let (table, column): (String, String) = serde_json::from_value(pair).unwrap();
        columns_by_table.entry(table).or_default().extend([column].into_iter().filter(|name| !is_reserved(name)));
    }

    let mut counts = BTreeMap::new();
    for (&name, table) in model {
        // A replacement that never finished may or may not have made an empty table.
        let Some(columns) = columns_by_table.get(name) else {
            expect(table.columns.is_empty(), Some(name), || "there is no table".to_owned())?;
            continue;
        };
        let stored = select_json(connection, &format!("SELECT to_json(stored) FROM {name} stored ORDER BY serial"));
        counts.insert(name, stored.len());
        let actual: String = stored.iter().map(describe_stored).collect();
        let expected: String =
            table.rows.iter().map(|row| describe(&row.cells, &row.changes, row.generation)).collect();
        let without = |these: &str, those: &str| -> String {
            these.split_inclusive('\n').filter(|row| !those.contains(row)).collect()
        };
        expect(actual == expected || !table.is_settled(), Some(name), || {
            format!(
                "only it has\n{}and only the model has\n{}",
                without(&actual, &expected),
                without(&expected, &actual)
            )
        })?;
        let has_right_columns =
            if table.is_fresh { *columns == table.columns } else { columns.is_superset(&table.columns) };
        expect(has_right_columns, Some(name), || format!("its columns are {columns:?}, not {:?}", table.columns))?;
        if columns_by_table.contains_key(&format!("{name}_history"))
            || (table.is_settled() && !table.versions.all.is_empty())
        {
            history(connection, name, table)?;
        }
    }

    if !model.values().any(Table::has_leftovers) {
        columns_by_table.retain(|table, _| table.starts_with("_airbyte_staging_"));
        expect(columns_by_table.is_empty(), None, || format!("left: {columns_by_table:?}"))?;
        let journal = select_json(connection, "SELECT to_json(count(*)) FROM airbyte_internal._airbyte_journal");
        expect(journal == [0], None, || format!("{journal:?} entries are left in the journal"))?;
    }
    Ok(counts)
}

/// Each version is compared as its serial, its start and its end.
fn history(connection: &Connection, name: &'static str, table: &Table) -> Result<(), Mismatch> {
    let [from, to] = ["from", "to"].map(|end| format!("epoch_ms(_airbyte_valid_{end})"));
    let sql = format!(
        "SELECT json_array(serial, least({from}, {NOW}), if({to} > {NOW}, {NOW}, {to})) FROM {name}_history ORDER BY serial"
    );
    let stored = select_json(connection, &sql);
    let is_backwards = |version: &Value| version[2].as_i64().is_some_and(|to| Some(to) < version[1].as_i64());
    expect(!stored.iter().any(is_backwards), Some(name), || format!("a period runs backwards: {stored:?}"))?;

    let mut expected =
        Vec::from_iter(table.versions.all.iter().map(|each| json!([each.row.serial(), each.from, each.to])));
    expected.sort_by_key(|version| version[0].as_u64());
    let is_open = table.versions.is_in_doubt || !table.is_settled();
    expect(is_open || stored == expected, Some(name), || {
        format!("its history is\n{}\nand not\n{}", json!(stored), json!(expected))
    })
}

fn is_reserved(column: &str) -> bool {
    column.starts_with("_airbyte_")
}

fn select_json(connection: &Connection, sql: &str) -> Vec<Value> {
    let mut statement = connection.prepare(sql).unwrap();
    let texts = statement.query_map([], |row| row.get(0)).unwrap();
    let parse = |text: duckdb::Result<String>| serde_json::from_str(&text.unwrap()).unwrap();
    texts.map(parse).collect()
}

fn describe_stored(row: &Value) -> String {
    let mut cells: BTreeMap<String, Value> = serde_json::from_value(row.clone()).unwrap();
    cells.retain(|column, cell| !is_reserved(column) && !cell.is_null());
    let changes = row["_airbyte_meta"]["changes"].as_array().unwrap().iter().map(|change| {
        let original = change["original"].as_str().map(|text| serde_json::from_str(text).unwrap());
        (change["field"].as_str().unwrap().to_owned(), original)
    });
    describe(&cells, &changes.collect(), row["_airbyte_generation_id"].as_i64())
}

/// One line for a row. A number reads the same whichever type a retyped column has come to have.
fn describe(
    cells: &BTreeMap<String, Value>,
    changes: &BTreeMap<String, Option<Value>>,
    generation: Option<i64>,
) -> String {
    let cell = |(column, value): (&String, &Value)| {
        let text = value.as_str().map_or(value.to_string(), str::to_owned);
        let text = text.parse().map_or(text, |number: f64| number.to_string());
        format!("{column}={text}")
    };
    let change =
        |(column, original): (&String, &Option<Value>)| format!("{column} was {}", Value::from(original.clone()));
    let parts: Vec<_> = cells.iter().map(cell).chain(changes.iter().map(change)).collect();
    format!("  {}, generation {generation:?}\n", parts.join(", "))
}
