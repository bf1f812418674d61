//! Gives each stream its table.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::bookkeeping::{Bookkeeping, StreamEntry};
use super::names::{Candidate, Name, Outcome, normalize, python_spelling, resolve_collisions};
use super::snapshot::Snapshot;
use super::stream_config::StreamConfig;
use crate::schema::fold;
use crate::schema::metadata::{GENERATION, RAW_ID};
use crate::schema::table::{Table, TableName};

pub(super) struct Placement<'a> {
    pub table: TableName,
    pub entry: Option<&'a StreamEntry>,
    /// Where its history is, or is to be.
    pub history: Option<TableName>,
    pub warning: Option<String>,
}

/// The stored tables whose contents the plan depends on, each with the generations to look for.
pub fn tables_to_probe(configs: &[StreamConfig], snapshot: &Snapshot) -> Vec<(TableName, Option<RangeInclusive<i64>>)> {
    let stored = |name: &TableName| snapshot.table(name).filter(|table| !table.is_view);
    let mut probes = Vec::new();
    for (config, Placement { table, entry, .. }) in configs.iter().zip(place(configs, snapshot)) {
        if let Some(table) =
            stored(&table).filter(|table| config.replace.is_some() || may_retype_key(config, entry, table))
        {
            let generations = table.column(GENERATION).and(table.column(RAW_ID)).and(config.kept_generations());
            probes.push((table.name.clone(), generations));
        }
        let staging =
            entry.iter().flat_map(|entry| &entry.pending).filter_map(|pending| stored(pending.staging.as_ref()?));
        probes.extend(staging.map(|table| (table.name.clone(), None)));
    }
    probes
}

/// Whether the type of a key or cursor may change, which only an empty table is sure to allow.
fn may_retype_key(config: &StreamConfig, entry: Option<&StreamEntry>, table: &Table) -> bool {
    config.fields.iter().filter(|field| config.is_dedup && (field.is_key || field.is_cursor)).any(|field| {
        let known = entry.and_then(|entry| entry.fields.iter().rfind(|known| known.path == field.path));
        known.and_then(|known| table.column(&known.column)).is_none_or(|old| old.column_type != field.preferred_type())
    })
}

pub(super) fn place<'a>(configs: &[StreamConfig], snapshot: &'a Snapshot) -> Vec<Placement<'a>> {
    let exists = |name: &TableName| snapshot.table(name).is_some();
    let entries = find_entries(configs, snapshot);

    // A stream outside this catalog may be another connection's, so its table stays its own.
    let holds_data = |entry: &&StreamEntry| {
        exists(&entry.table) || entry.pending.iter().any(|pending| snapshot.holds_rows_of(pending))
    };
    let stored_entries = snapshot.entries.iter().map(|(_, entry)| entry);
    let mut taken: HashSet<String> = stored_entries.filter(holds_data).map(|entry| entry.table.key()).collect();
    let histories = snapshot.entries.iter().filter_map(|(_, entry)| entry.history.as_ref());
    taken.extend(histories.map(|history| history.table.key()));
    taken.extend(Bookkeeping::ALL.map(|own| own.table().key()));

    let by_lower_case: HashMap<String, &Table> =
        snapshot.tables().map(|table| (table.name.key().to_lowercase(), table)).collect();
    let candidates: Vec<Candidate<TableName>> =
        (configs.iter().zip(&entries)).map(|(config, entry)| candidate(config, *entry, &by_lower_case)).collect();

    let outcome = resolve_collisions(&candidates, taken.clone(), exists);
    taken.extend(outcome.iter().map(|(name, _)| name.key()));
    (outcome.into_iter().zip(configs).zip(entries))
        .map(|(((name, outcome), config), entry)| {
            let table = snapshot.table(&name).map_or(name, |table| table.name.clone());
            let stream = &config.id;
            let warning = match outcome {
                Outcome::Suffixed => Some(format!(
                    "The table name of stream {stream} collides with another stream's, so it is stored in {table}."
                )),
                _ if fold(&table.schema) != fold(&home_schema(config)) => Some(format!(
                    "Stream {stream} stays in {table}, where the Python connector put it, not in its namespace. \
                     To move it, drop that table and refresh the stream."
                )),
                _ if entry.is_none() && is_system_schema(&wanted_schema(config)) => Some(format!(
                    "DuckDB keeps the schema of stream {stream} to itself, so the stream is stored in {table}."
                )),
                _ => None,
            };
            let held = entry.and_then(|entry| entry.history.as_ref()).map(|history| history.table.clone());
            let history = held.or_else(|| config.has_history.then(|| free_history_name(&table, &mut taken, exists)));
            Placement { table, entry, history, warning }
        })
        .collect()
}

fn free_history_name(table: &TableName, taken: &mut HashSet<String>, exists: impl Fn(&TableName) -> bool) -> TableName {
    let own = TableName::new(&table.schema, &format!("{}_history", table.name));
    let mut names = [own.clone()].into_iter().chain((1..).map(|number| own.with_suffix(number)));
    names.find(|name| !exists(name) && taken.insert(name.key())).expect("suffixes have no end")
}

fn wanted_schema(config: &StreamConfig) -> String {
    let of_namespace = |namespace| config.namespace_prefix.clone() + &normalize(namespace);
    config.id.namespace.as_deref().map_or_else(|| config.default_schema.clone(), of_namespace)
}

fn is_system_schema(schema: &str) -> bool {
    ["information_schema", "pg_catalog"].contains(&fold(schema).as_str())
}

fn home_schema(config: &StreamConfig) -> String {
    let schema = wanted_schema(config);
    if is_system_schema(&schema) { schema.with_suffix(1) } else { schema }
}

fn candidate(
    config: &StreamConfig,
    entry: Option<&StreamEntry>,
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
        held: entry.map(|entry| entry.table.clone()),
        own: TableName::new(&home, &config.naming.apply(&config.id.name)),
        inherited: at_home.chain(in_default_schema).map(|table| table.name.clone()).collect(),
    }
}

/// The entry that an earlier sync left for each stream.
fn find_entries<'a>(configs: &[StreamConfig], snapshot: &'a Snapshot) -> Vec<Option<&'a StreamEntry>> {
    let mut unmatched: HashMap<&str, Vec<&StreamEntry>> = HashMap::new();
    for (_, entry) in &snapshot.entries {
        unmatched.entry(&entry.stream.name).or_default().push(entry);
    }
    let is_at_home =
        |config: &StreamConfig, entry: &StreamEntry| fold(&entry.table.schema) == fold(&home_schema(config));
    let is_same_stream = |config: &StreamConfig, entry: &StreamEntry| {
        let is_in_use =
            || snapshot.table(&entry.table).is_some() && fold(&entry.default_schema) == fold(&config.default_schema);
        entry.stream == config.id && (is_at_home(config, entry) || is_in_use())
    };
    // A connection may change between naming the schema by namespace and by default.
    let is_same_place = |config: &StreamConfig, entry: &StreamEntry| {
        (config.id.namespace.is_none() || entry.stream.namespace.is_none()) && is_at_home(config, entry)
    };

    let mut found = vec![None; configs.len()];
    for matches in [&is_same_stream as &dyn Fn(&StreamConfig, &StreamEntry) -> bool, &is_same_place] {
        for (config, found) in configs.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            if let Some(candidates) = unmatched.get_mut(config.id.name.as_str())
                && let Some(index) = candidates.iter().position(|entry| matches(config, entry))
            {
                *found = Some(candidates.remove(index));
            }
        }
    }
    found
}
