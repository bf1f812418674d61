//! Gives each stream its table.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::bookkeeping::{StreamEntry, format_table, streams_table};
use super::names::{Candidate, Name, Outcome, normalize, python_spelling, resolve_collisions};
use super::snapshot::Snapshot;
use super::stream_config::StreamConfig;
use crate::schema::fold;
use crate::schema::metadata::GENERATION;
use crate::schema::table::{Table, TableName};

pub(super) struct Placement<'a> {
    pub table: TableName,
    pub record: Option<&'a StreamEntry>,
    pub warning: Option<String>,
}

/// The stored tables whose contents the plan depends on, each with the generations to look for.
pub fn tables_to_probe(configs: &[StreamConfig], snapshot: &Snapshot) -> Vec<(TableName, Option<RangeInclusive<i64>>)> {
    (configs.iter().zip(place(configs, snapshot)))
        .filter(|(config, _)| config.is_dedup || config.replace.is_some())
        .filter_map(|(config, placement)| {
            let table = snapshot.table(&placement.table).filter(|table| !table.is_view)?;
            let generations = table.column(GENERATION).and_then(|_| config.kept_generations());
            Some((placement.table, generations))
        })
        .collect()
}

pub(super) fn place<'a>(configs: &[StreamConfig], snapshot: &'a Snapshot) -> Vec<Placement<'a>> {
    let exists = |name: &TableName| snapshot.table(name).is_some();
    let records = find_records(configs, snapshot);

    // A stream outside this catalog may be another connection's, so its table stays its own.
    let holds_data = |record: &&StreamEntry| {
        exists(&record.table) || record.staged.as_ref().is_some_and(|staged| exists(&staged.table))
    };
    let mut taken: HashSet<String> =
        snapshot.records.iter().filter(holds_data).map(|record| record.table.key()).collect();
    taken.extend([format_table().key(), streams_table().key()]);

    let by_lower_case: HashMap<String, &Table> =
        snapshot.tables().map(|table| (table.name.key().to_lowercase(), table)).collect();
    let candidates: Vec<Candidate<TableName>> =
        (configs.iter().zip(&records)).map(|(config, record)| claim(config, *record, &by_lower_case)).collect();

    let granted = resolve_collisions(&candidates, taken, exists);
    (granted.into_iter().zip(configs).zip(records))
        .map(|(((name, granted), config), record)| {
            let table = snapshot.table(&name).map_or(name, |table| table.name.clone());
            let stream = &config.id;
            let warning = match granted {
                Outcome::Suffixed => Some(format!(
                    "The table name of stream {stream} collides with another stream's, so it is stored in {table}."
                )),
                _ if fold(&table.schema) != fold(&home_schema(config)) => Some(format!(
                    "Stream {stream} stays in {table}, where the Python connector put it, not in its namespace. \
                     To move it, drop that table and refresh the stream."
                )),
                _ if record.is_none() && is_system_schema(&wanted_schema(config)) => Some(format!(
                    "DuckDB keeps the schema of stream {stream} to itself, so the stream is stored in {table}."
                )),
                _ => None,
            };
            Placement { table, record, warning }
        })
        .collect()
}

fn wanted_schema(config: &StreamConfig) -> String {
    config.id.namespace.as_deref().map_or_else(|| config.default_schema.clone(), normalize)
}

fn is_system_schema(schema: &str) -> bool {
    ["information_schema", "pg_catalog"].contains(&fold(schema).as_str())
}

fn home_schema(config: &StreamConfig) -> String {
    let schema = wanted_schema(config);
    if is_system_schema(&schema) { schema.with_suffix(1) } else { schema }
}

fn claim(
    config: &StreamConfig,
    record: Option<&StreamEntry>,
    by_lower_case: &HashMap<String, &Table>,
) -> Candidate<TableName> {
    let find = |schema: &str, name: &str| by_lower_case.get(&TableName::new(schema, name).key().to_lowercase());
    let home = home_schema(config);
    let spellings = [normalize(&config.id.name), python_spelling(&config.id.name)];
    let at_home = spellings.iter().filter_map(|name| find(&home, name));
    // The Python connector ignored namespaces.
    let in_default_schema =
        spellings.iter().filter_map(|name| find(&config.default_schema, name)).filter(|table| table.is_python_made());
    Candidate {
        held: record.map(|record| record.table.clone()),
        own: TableName::new(&home, &spellings[0]),
        inherited: at_home.chain(in_default_schema).map(|table| table.name.clone()).collect(),
    }
}

/// The record that an earlier sync left for each stream.
fn find_records<'a>(configs: &[StreamConfig], snapshot: &'a Snapshot) -> Vec<Option<&'a StreamEntry>> {
    let mut unclaimed: HashMap<&str, Vec<&StreamEntry>> = HashMap::new();
    for record in &snapshot.records {
        unclaimed.entry(&record.stream.name).or_default().push(record);
    }
    let is_at_home =
        |config: &StreamConfig, record: &StreamEntry| fold(&record.table.schema) == fold(&home_schema(config));
    let is_same_stream = |config: &StreamConfig, record: &StreamEntry| {
        let is_in_use =
            || snapshot.table(&record.table).is_some() && fold(&record.default_schema) == fold(&config.default_schema);
        record.stream == config.id && (is_at_home(config, record) || is_in_use())
    };
    // A connection may change between naming the schema by namespace and by default.
    let is_same_place = |config: &StreamConfig, record: &StreamEntry| {
        (config.id.namespace.is_none() || record.stream.namespace.is_none()) && is_at_home(config, record)
    };

    let mut found = vec![None; configs.len()];
    for matches in [&is_same_stream as &dyn Fn(&StreamConfig, &StreamEntry) -> bool, &is_same_place] {
        for (config, found) in configs.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            if let Some(candidates) = unclaimed.get_mut(config.id.name.as_str())
                && let Some(index) = candidates.iter().position(|record| matches(config, record))
            {
                *found = Some(candidates.remove(index));
            }
        }
    }
    found
}
