//! What the catalog and the configuration ask of each stream, before the database has a say.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use wildmatch::WildMatch;

pub use super::field::Field;
use super::mode::Replace;
use super::{field, overrides};
use crate::config::{DeletionMode, Naming, TableOptions, UndeclaredFields};
use crate::error::{Error, Result};
use crate::protocol::catalog::{Catalog, ConfiguredStream, StreamId, SyncMode};

#[derive(Debug, Clone)]
pub struct StreamConfig {
    pub id: StreamId,
    pub default_schema: String,
    /// Goes before a namespace in its schema's name, to keep sources apart.
    pub namespace_prefix: String,
    /// The declared fields in catalog order, then the key and cursor values to extract.
    pub fields: Vec<Field>,
    pub is_dedup: bool,
    pub has_history: bool,
    pub naming: Naming,
    pub keeps_undeclared_fields: bool,
    pub deletion_mode: DeletionMode,
    pub replace: Option<Replace>,
    /// An overwrite by a source that resumes from a cursor.
    pub is_partial_read: bool,
    pub is_resumable: bool,
    pub allows_unconfirmed_overwrite: bool,
    pub generation: Option<i64>,
    pub sync_id: i64,
}

impl StreamConfig {
    /// Reads every stream of the catalog. `warn` hears of what is odd but harmless.
    pub fn all(
        catalog: &Catalog,
        options: &TableOptions,
        is_under_platform: bool,
        mut warn: impl FnMut(String),
    ) -> Result<Vec<Self>> {
        let mut seen = HashSet::new();
        let mut configs = Vec::new();
        for configured in &catalog.streams {
            let config = Self::new(configured, options, is_under_platform, &mut warn)?;
            if !seen.insert(config.id.clone()) {
                return Err(Error::config(format!(
                    "The catalog lists stream {} twice. Remove one of them.",
                    config.id
                )));
            }
            configs.push(config);
        }
        if is_under_platform && catalog.streams.iter().any(|configured| configured.generation_id.is_none()) {
            warn(
                "The platform sends no generation ids, so it does not know that this connector supports refreshes. \
                 Until supports_refreshes is set, as the manual's page on the Airbyte platform describes, a failed \
                 source cannot be told from a finished one, and an overwrite that would shrink its table is refused."
                    .to_owned(),
            );
        }
        overrides::apply(&options.column_types, &mut configs, &mut warn)?;
        Ok(configs)
    }

    fn new(
        configured: &ConfiguredStream,
        options: &TableOptions,
        is_under_platform: bool,
        warn: &mut impl FnMut(String),
    ) -> Result<Self> {
        let stream = &configured.stream;
        let id = StreamId::new(stream.namespace.as_deref(), &stream.name);
        let key = first_set(&configured.primary_key, &stream.source_defined_primary_key, |path| !path.is_empty());
        let cursor = first_set(&configured.cursor_field, &stream.default_cursor_field, |_| true);
        let is_resumed_from_cursor = configured.sync_mode.as_deref() == Some("incremental")
            && (!cursor.is_empty() || stream.source_defined_cursor == Some(true));
        let is_dedup = match configured.destination_sync_mode {
            SyncMode::Append => false,
            SyncMode::Overwrite => options.dedup_on_overwrite && !key.is_empty(),
            SyncMode::AppendDedup | SyncMode::OverwriteDedup => true,
        };
        if is_dedup && key.is_empty() {
            return Err(Error::config(format!(
                "Stream {id} is deduplicated but has no primary key. \
                 Choose a primary_key for it, or a sync mode without deduplication."
            )));
        }

        let replace = replacement(configured, is_under_platform).map_err(|fault| {
            Error::config(format!("Stream {id} has {fault}. Correct the catalog, or refresh the stream."))
        })?;
        let is_listed = options.history.iter().any(|pattern| WildMatch::new(pattern).matches(&id.name));
        let has_history = is_listed && !key.is_empty() && (is_dedup || replace.is_some());
        if is_listed && !has_history {
            warn(format!(
                "Stream {id} gets no history from this sync. That needs a primary key, and a mode that deduplicates or replaces."
            ));
        }
        let fields =
            field::read_fields(&id, &stream.json_schema, &key, &cursor, is_dedup || has_history, options, warn)?;
        Ok(Self {
            has_history,
            naming: options.naming,
            keeps_undeclared_fields: options.undeclared_fields == UndeclaredFields::Keep,
            replace,
            id,
            default_schema: options.schema.clone(),
            namespace_prefix: String::new(),
            fields,
            is_dedup,
            deletion_mode: options.cdc_deletion_mode,
            is_partial_read: replace == Some(Replace::ByMode) && is_resumed_from_cursor,
            is_resumable: stream.is_resumable == Some(true),
            allows_unconfirmed_overwrite: options.allow_unconfirmed_overwrite,
            generation: configured.generation_id,
            sync_id: configured.sync_id.unwrap_or(0),
        })
    }

    /// Whether rows are matched by their keys.
    pub fn uses_key(&self) -> bool {
        self.is_dedup || self.has_history
    }

    /// How many columns DuckDB would store for its fields in the tables that one transaction writes.
    pub fn width(&self) -> usize {
        self.tables_per_write() * self.fields.iter().map(Field::width).sum::<usize>()
    }

    /// A history, and the table that collects its versions, are as wide as the stream's own.
    pub fn tables_per_write(&self) -> usize {
        if self.has_history { 3 } else { 1 }
    }

    /// Whether the stream declares no fields, so that each record is kept whole.
    pub fn is_schemaless(&self) -> bool {
        self.fields.iter().all(|field| field.is_extracted)
    }

    /// The generations that a replacement keeps.
    pub fn kept_generations(&self) -> Option<RangeInclusive<i64>> {
        self.replace?.kept_generations()
    }
}

fn replacement(stream: &ConfiguredStream, is_under_platform: bool) -> Result<Option<Replace>, &'static str> {
    if matches!(stream.destination_sync_mode, SyncMode::Overwrite | SyncMode::OverwriteDedup) {
        return Ok(Some(Replace::ByMode));
    }
    match (stream.minimum_generation_id.unwrap_or(0), stream.generation_id, stream.sync_id) {
        (..=0, _, _) => Ok(None),
        // PyAirbyte sends these three ones with every sync.
        (1, Some(1), Some(1)) if !is_under_platform => Ok(None),
        (minimum, Some(current), _) if minimum <= current => Ok(Some(Replace::ByGeneration { minimum, current })),
        _ => Err("a minimum_generation_id above its generation_id, which would keep no row"),
    }
}

/// The configured list if it has an entry that counts, else the source's.
fn first_set<T: Clone>(configured: &Option<Vec<T>>, fallback: &Option<Vec<T>>, counts: fn(&T) -> bool) -> Vec<T> {
    let lists = [configured, fallback].into_iter().flatten();
    let mut lists = lists.map(|list| list.iter().filter(|entry| counts(entry)).cloned().collect::<Vec<T>>());
    lists.find(|list| !list.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_caller_asks_for_a_replacement_in_its_own_way() {
        let by_generation = |minimum, current| Ok(Some(Replace::ByGeneration { minimum, current }));
        for (mode, [generation, minimum, sync_id], is_under_platform, expected) in [
            ("append", [None, None, None], true, Ok(None)),
            ("append", [Some(7), Some(0), Some(9)], true, Ok(None)),
            ("append", [Some(7), Some(7), Some(9)], true, by_generation(7, 7)),
            ("append_dedup", [Some(7), Some(5), None], false, by_generation(5, 7)),
            ("append", [Some(1), Some(1), Some(1)], false, Ok(None)),
            ("append", [Some(1), Some(1), Some(1)], true, by_generation(1, 1)),
            ("append", [Some(1), Some(1), Some(2)], false, by_generation(1, 1)),
            ("overwrite", [Some(1), Some(1), Some(1)], false, Ok(Some(Replace::ByMode))),
            ("overwrite_dedup", [None, None, None], true, Ok(Some(Replace::ByMode))),
            ("append", [Some(6), Some(7), None], true, Err(())),
            ("append", [None, Some(7), None], true, Err(())),
        ] {
            let stream = json!({"stream": {"name": "users"}, "destination_sync_mode": mode,
                "generation_id": generation, "minimum_generation_id": minimum, "sync_id": sync_id});
            let decided = replacement(&serde_json::from_value(stream.clone()).unwrap(), is_under_platform);
            assert_eq!(decided.map_err(drop), expected, "{stream}");
        }
    }
}
