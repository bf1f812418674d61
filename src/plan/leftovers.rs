//! What a sync does with the rows that earlier ones acknowledged but did not get into the table.

use std::ops::RangeInclusive;

use super::bookkeeping::{Pending, StreamEntry};
use super::mode::{Dedup, Replace};
use super::snapshot::Snapshot;
use super::stream_config::StreamConfig;
use crate::schema::table::{Table, TableColumn, TableName};

/// Rows to replay: they are written as if they had just arrived, under the rule that they were acknowledged under.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Leftover {
    pub store: Store,
    pub columns: Vec<TableColumn>,
    pub dedup: Option<Dedup>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Store {
    /// By the id of their [`Pending`].
    Journal(String),
    Table(TableRows),
}

/// The rows of a table that wait to be replayed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableRows {
    pub table: TableName,
    /// Rows up to this raw id are copies of the stream's own.
    pub after: Option<String>,
    /// Set if it may hold other generations too. Those stay until a replacement commits.
    pub generations: Option<RangeInclusive<i64>>,
}

/// A stream's earlier [`Pending`]s, sorted by what becomes of them.
#[derive(Default)]
pub(super) struct Recovery<'a> {
    /// Those that still hold rows, to be replayed or else dropped when this sync's replacement commits.
    pub kept: Vec<Pending>,
    /// In order of arrival.
    pub leftovers: Vec<Leftover>,
    /// The tables of an overwrite, whose rows were never acknowledged, and those that repeat a leftover.
    pub discarded: Vec<TableName>,
    /// An earlier attempt at this sync's replacement, whose staging table this sync goes on filling.
    pub resumed: Option<(&'a Pending, &'a Table)>,
}

#[derive(Debug, PartialEq, Eq)]
enum Fate {
    Discard,
    /// This sync's replacement will drop the rows, if it commits.
    Supersede,
    Replay,
}

fn fate(staged: Option<Replace>, staged_generation: Option<i64>, current: Option<Replace>) -> Fate {
    let held = held_generations(staged, staged_generation);
    match (staged, current) {
        (Some(Replace::ByMode), _) => Fate::Discard,
        (_, Some(Replace::ByMode)) => Fate::Supersede,
        (_, Some(Replace::ByGeneration { minimum, current })) if *held.end() < minimum || current < *held.start() => {
            Fate::Supersede
        }
        _ => Fate::Replay,
    }
}

/// A refresh stages the leftovers of every generation that it keeps, besides its own rows.
fn held_generations(staged: Option<Replace>, generation: Option<i64>) -> RangeInclusive<i64> {
    let own = generation.unwrap_or(0);
    staged.and_then(Replace::kept_generations).unwrap_or(own..=own)
}

impl<'a> Recovery<'a> {
    /// `is_same_rule` tells whether a staging table was filled by the rule that this sync would fill it by.
    pub fn new(
        entry: Option<&'a StreamEntry>,
        config: &StreamConfig,
        snapshot: &'a Snapshot,
        is_same_rule: impl Fn(&Pending, &Table) -> bool,
    ) -> Self {
        let mut recovery = Self::default();
        let mut owners: Vec<&Pending> = Vec::new();
        let stored = |name: &Option<TableName>| snapshot.table(name.as_ref()?);
        for pending in entry.iter().flat_map(|entry| &entry.pending) {
            let [mut unmerged, mut staging, mut versions] =
                [&pending.unmerged, &pending.staging, &pending.versions].map(stored);
            let mut tombstone_rule = pending.tombstone_rule.clone();
            let name = |table: &Table| table.name.clone();
            match fate(pending.replace, pending.generation, config.replace) {
                Fate::Discard => {
                    recovery.discarded.extend([unmerged, staging, versions].into_iter().flatten().map(name));
                    continue;
                }
                Fate::Supersede => {}
                Fate::Replay => {
                    // Replaying gives a history its versions again. Those of a merge say all that its other tables do.
                    let has_history = config.has_history || versions.is_some();
                    let repeated = match versions.take() {
                        Some(versions) if pending.dedup.is_some() => {
                            tombstone_rule = None;
                            [unmerged.replace(versions), staging.take()]
                        }
                        versions => [versions, None],
                    };
                    recovery.discarded.extend(repeated.into_iter().flatten().map(name));

                    // Its sync replayed earlier leftovers into its tables, so those hold rows older than what remains of them.
                    let was_replayed =
                        |earlier: &&Pending| fate(earlier.replace, earlier.generation, pending.replace) == Fate::Replay;
                    let place = owners.iter().position(was_replayed).unwrap_or(owners.len());
                    let is_resumable =
                        !has_history && place == 0 && recovery.resumed.is_none() && pending.replace == config.replace;
                    if let Some(table) = staging.take_if(|table| is_resumable && is_same_rule(pending, table)) {
                        recovery.resumed = Some((pending, table));
                    }

                    let leftover = |store, columns, rule: Option<Dedup>| Leftover {
                        store,
                        columns,
                        dedup: rule.or(pending.dedup.clone()),
                    };
                    let held = held_generations(pending.replace, pending.generation);
                    let is_kept = |generation| config.kept_generations().is_none_or(|kept| kept.contains(generation));
                    let generations =
                        config.kept_generations().filter(|_| !is_kept(held.start()) || !is_kept(held.end()));
                    for (table, after, rule) in
                        [(staging, pending.copied_through.clone(), None), (unmerged, None, tombstone_rule.clone())]
                    {
                        let Some(table) = table else { continue };
                        let store =
                            Store::Table(TableRows { table: name(table), after, generations: generations.clone() });
                        recovery.leftovers.insert(place, leftover(store, table.columns().cloned().collect(), rule));
                        owners.insert(place, pending);
                    }
                    if snapshot.journal_rows.contains_key(&pending.id) && is_kept(held.end()) {
                        recovery.leftovers.push(leftover(
                            Store::Journal(pending.id.clone()),
                            pending.journal_columns(),
                            None,
                        ));
                        owners.push(pending);
                    }
                }
            }
            let [unmerged, staging, versions] = [unmerged, staging, versions].map(|table| table.map(name));
            let kept = Pending { unmerged, tombstone_rule, staging, versions, ..pending.clone() };
            recovery.kept.extend(snapshot.holds_rows_of(&kept).then_some(kept));
        }
        recovery
    }
}

/// Names the acknowledged rows of streams that this sync will not get to.
pub(super) fn warn_of_orphans(snapshot: &Snapshot, is_in_catalog: impl Fn(&TableName) -> bool) -> Vec<String> {
    let is_acknowledged =
        |pending: &Pending| pending.replace != Some(Replace::ByMode) && snapshot.holds_rows_of(pending);
    (snapshot.entries.iter().map(|(_, entry)| entry))
        .filter(|entry| !is_in_catalog(&entry.table) && entry.pending.iter().any(is_acknowledged))
        .map(|entry| {
            format!(
                "Stream {} is not in the catalog, but has acknowledged rows that are still waiting to reach {}. \
                 They are safe. Unless another connection syncs that stream, sync it once more to store them.",
                entry.stream, entry.table
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::Fate::*;
    use super::*;

    #[test]
    fn acknowledged_rows_are_given_up_only_for_a_later_replacement() {
        let (dedup, overwrite) = (None, Some(Replace::ByMode));
        let refresh = |minimum, current| Some(Replace::ByGeneration { minimum, current });
        for (staged, generation, current, expected) in [
            (refresh(5, 5), Some(5), refresh(5, 5), Replay),
            (refresh(5, 5), Some(5), refresh(6, 6), Supersede),
            (refresh(5, 5), Some(5), refresh(5, 6), Replay),
            (refresh(4, 5), Some(5), refresh(4, 4), Replay),
            (refresh(4, 5), Some(5), refresh(3, 3), Supersede),
            (refresh(5, 5), Some(5), dedup, Replay),
            (refresh(5, 5), Some(5), overwrite, Supersede),
            (overwrite, None, overwrite, Discard),
            (overwrite, Some(5), dedup, Discard),
            (dedup, Some(5), dedup, Replay),
            (dedup, Some(5), refresh(5, 5), Replay),
            (dedup, Some(5), refresh(6, 6), Supersede),
            (dedup, None, refresh(1, 1), Supersede),
            (dedup, Some(5), refresh(1, 1), Supersede),
            (dedup, None, overwrite, Supersede),
        ] {
            assert_eq!(fate(staged, generation, current), expected, "{staged:?}, then {current:?}");
        }
    }
}
