//! Which rows have the same key: those whose keys were sent alike, whether or not they fit their columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, BooleanArray, RecordBatch};
use arrow::datatypes::Float64Type;
use arrow::row::{RowConverter, SortField};
use foldhash::HashMap;
use uuid::Uuid;

use super::Result;
use super::versions::{Origin, Position, Rule, Versions, column, has_entries, meta_with_entries};
use crate::decode::changes::Entry;
use crate::schema::metadata::META;

/// The keys of one batch.
pub(super) struct Identities {
    /// The key's values, followed by the original of each that was changed. NULL in a row that matches nothing.
    pub keys: BinaryArray,
    /// The rows that can match although a key column is NULL. `None` if there are none.
    pub with_nulls: Option<BooleanArray>,
    /// The rows in which part of the key was sent as NULL.
    partly_null: Vec<usize>,
    /// The rows whose key lost an offset or had the year 0, each with the length of its values alone.
    altered: Vec<(usize, usize)>,
}

impl Identities {
    pub fn new(batch: &RecordBatch, rule: &Rule) -> Result<Self> {
        let columns = rule.dedup.key.iter().map(|name| column(batch, name).map(without_negative_zero));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let values = RowConverter::new(fields)?.convert_columns(&columns)?.try_into_binary()?;

        let mut identities =
            Self { keys: values.clone(), with_nulls: None, partly_null: Vec::new(), altered: Vec::new() };
        let (metas, rows) = (column(batch, META)?.as_string(), 0..batch.num_rows());
        if columns.iter().all(|column| column.null_count() == 0) && !rows.clone().any(|row| has_entries(metas, row)) {
            return Ok(identities);
        }

        let (mut keys, mut with_nulls, mut key) = (BinaryBuilder::new(), Vec::new(), Vec::new());
        for row in rows {
            let meta = meta_with_entries(metas, row).unwrap_or_default();
            let (mut sent_nulls, mut is_known, mut is_altered) = (0, true, false);
            key.clear();
            key.extend(values.value(row));
            for (part, (name, column)) in rule.dedup.key.iter().zip(&columns).enumerate() {
                let entries: Vec<&Entry> = rule.entries(&meta, name).collect();
                sent_nulls += usize::from(entries.is_empty() && column.is_null(row));
                for Entry { original, change, reason, .. } in entries {
                    // An entry without an original is the source's, so what the key was is unknown.
                    is_known &= original.is_some();
                    is_altered |= change == "TRUNCATED" && reason == "DESTINATION_SERIALIZATION_ERROR";
                    key.extend(format!("\0{part}\0{}", original.as_deref().unwrap_or_default()).bytes());
                }
            }
            let can_match = is_known && sent_nulls < columns.len();
            keys.append_option(can_match.then_some(&key));
            with_nulls.push(can_match && columns.iter().any(|column| column.is_null(row)));
            identities.partly_null.extend((can_match && sent_nulls > 0).then_some(row));
            identities.altered.extend((can_match && is_altered).then_some((row, values.value(row).len())));
        }
        identities.keys = keys.finish();
        identities.with_nulls = with_nulls.contains(&true).then(|| with_nulls.into());
        Ok(identities)
    }
}

/// The two zeros are equal, but their bytes are not.
fn without_negative_zero(column: &ArrayRef) -> ArrayRef {
    match column.as_primitive_opt::<Float64Type>() {
        Some(floats) => Arc::new(floats.unary::<_, Float64Type>(|value| value + 0.0)),
        None => Arc::clone(column),
    }
}

/// Pairs each stored row or tombstone that has an incoming key with that key's slot, oldest first.
pub(super) fn match_stored(
    versions: &Versions,
    incoming: &[Identities],
    slot_by_key: &HashMap<&[u8], u32>,
    ids_under_key: &Range<Uuid>,
) -> Result<Vec<(usize, Position)>> {
    // Older rows were stored without an entry for a dropped offset, so they match by their values.
    let slot_by_values: HashMap<&[u8], u32> = (incoming.iter())
        .flat_map(|batch| batch.altered.iter().map(|&(row, length)| (batch.keys.value(row), length)))
        .map(|(key, length)| (&key[..length], slot_by_key[key]))
        .collect();
    let is_older = |version| !ids_under_key.contains(&versions.raw_id(version));

    let mut matches = Vec::new();
    let mut partly_null: HashMap<usize, Vec<Position>> = HashMap::default();
    for (batch, view) in versions.batches.iter().enumerate().filter(|(_, view)| view.origin != Origin::Input) {
        let identities = Identities::new(view.rows, versions.rule)?;
        for (row, key) in identities.keys.iter().enumerate() {
            let version = Position::new(batch, row);
            let by_values = |key| slot_by_values.get(key).filter(|_| is_older(version));
            let Some(&slot) = key.and_then(|key| slot_by_key.get(key).or_else(|| by_values(key))) else { continue };
            if view.origin == Origin::Table && identities.partly_null.binary_search(&row).is_ok() {
                partly_null.entry(slot as usize).or_default().push(version);
            } else {
                matches.push((slot as usize, version));
            }
        }
    }
    // Rows from before a field joined the key all have NULL in it, yet they are different rows.
    for (slot, rows) in partly_null {
        let candidates = rows.iter().copied().filter(|&version| rows.len() == 1 || !is_older(version));
        matches.extend(candidates.max_by_key(|&version| versions.raw_id(version)).map(|version| (slot, version)));
    }

    // The Python connector's ids are random, and its rows are older than any of this connector's.
    let rising_id = |version| Some(versions.raw_id(version)).filter(|id| id.get_version_num() == 7);
    matches.sort_by_cached_key(|&(_, version)| (rising_id(version), versions.extracted_at(version)));
    Ok(matches)
}
