//! Decides a merge: which version of each key the table keeps. Pure functions of Arrow batches.
//!
//! The versions of a key are folded in order of arrival, starting from the stored row, and each
//! replaces the current one unless that is provably later. A fold gives the same result wherever
//! its input is cut, so batches, states and syncs may fall anywhere.

mod cursor;
mod inherit;
mod key;
mod versions;

use std::hash::BuildHasher;

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use arrow::error::ArrowError;
use foldhash::HashMap;
use foldhash::quality::FixedState;

use inherit::Inheritance;
use key::Identities;
use versions::{Origin, Position, Rule, Versions};

use crate::plan::bookkeeping::FieldColumn;
use crate::plan::mode::Dedup;
use crate::plan::steps::{Merge, RowCounts};
use crate::schema::metadata::{EXTRACTED_AT, META, RAW_ID};
use crate::schema::rows::select;
use crate::schema::table::TableColumn;

pub use inherit::{Heirs, inherits_flag};

type Result<T> = std::result::Result<T, ArrowError>;

/// A merge whose stored rows have yet to be looked up.
pub struct Merger<'a> {
    merge: &'a Merge,
    rule: Rule<'a>,
    /// For each incoming batch.
    identities: Vec<Identities>,
}

/// What is left to do in the database.
#[derive(Default)]
pub struct Resolution {
    /// The handles of the rows to delete from the table, and from the tombstones.
    pub replaced_rows: Option<RecordBatch>,
    pub replaced_tombstones: Option<RecordBatch>,
    /// The rows to insert.
    pub winners: Vec<RecordBatch>,
    /// Those that first take some values from the rows that they replace.
    pub heirs: Option<Heirs>,
    pub tombstones: Vec<RecordBatch>,
    pub counts: RowCounts,
}

/// The fold of one key.
#[derive(Clone, Copy, Default)]
struct Slot {
    current: Option<Position>,
    /// The stored row that the fold started from.
    stored: Option<Position>,
    /// A hard deletion has since cut the current version off from that row.
    was_deleted: bool,
}

impl Slot {
    /// The stored row that the current version descends from.
    fn replaced(&self) -> Option<Position> {
        self.stored.filter(|_| !self.was_deleted)
    }
}

/// The folds of all keys.
struct Fold<'a> {
    slots: Vec<Slot>,
    /// For each incoming row. One that matches nothing has none.
    slot_of_row: Vec<Option<usize>>,
    /// The stored rows and tombstones that took part, each with its slot.
    matches: Vec<(usize, Position)>,
    inheritance: Inheritance<'a>,
}

impl<'a> Merger<'a> {
    pub fn new(merge: &'a Merge) -> Result<Self> {
        let rule = Rule::new(&merge.dedup, &merge.entry.fields);
        let identities = merge.rows.batches.iter().map(|batch| Identities::new(batch, &rule)).collect::<Result<_>>()?;
        Ok(Self { merge, rule, identities })
    }

    /// What a lookup must return besides each row's handle.
    pub fn lookup_columns(&self) -> Vec<TableColumn> {
        let names = self.merge.dedup.columns().map(String::as_str).chain([RAW_ID, EXTRACTED_AT, META]);
        let find = |name| self.merge.rows.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name));
        names.filter_map(find).cloned().collect()
    }

    /// The names that change entries give the key's fields.
    pub fn key_labels(&self) -> Vec<&str> {
        self.merge.dedup.key.iter().flat_map(|column| self.rule.labels(column)).collect()
    }

    /// The rows that can match although their key has a NULL, which `=` would not find.
    pub fn rows_with_null_keys(&self) -> Result<Vec<RecordBatch>> {
        let pairs = self.merge.rows.batches.iter().zip(&self.identities);
        let with_nulls = pairs.filter_map(|(batch, identities)| Some((batch, identities.with_nulls.as_ref()?)));
        with_nulls.map(|(batch, mask)| filter_record_batch(batch, mask)).collect()
    }

    /// `stored` and `tombstones` hold at least the rows that share a key with an incoming one.
    /// With `has_user_columns`, every row that replaces a stored one is an heir.
    pub fn resolve(
        &self,
        stored: &[RecordBatch],
        tombstones: &[RecordBatch],
        has_user_columns: bool,
    ) -> Result<Resolution> {
        let versions = Versions::new(&self.rule, &self.merge.rows.batches, stored, tombstones)?;
        let Fold { slots, slot_of_row, matches, inheritance } = self.fold(&versions, |_, _| {})?;

        let mut resolution = Resolution::default();
        let counts = &mut resolution.counts;
        let (mut is_plain_winner, mut is_tombstone, mut heirs) = (Vec::new(), Vec::new(), Vec::new());
        for (version, slot) in versions.incoming().zip(&slot_of_row) {
            let won = slot.map(|index| slots[index]).filter(|slot| slot.current == Some(version));
            let (mut is_plain, mut is_deleted) = (false, false);
            match won {
                None if slot.is_none() => (is_plain, counts.keyless) = (true, counts.keyless + 1),
                None => {}
                Some(_) if versions.removes_row(version) => is_deleted = true,
                Some(slot) => {
                    *(if slot.stored.is_some() { &mut counts.updated } else { &mut counts.inserted }) += 1;
                    let replaced = slot.replaced();
                    is_plain = !(inheritance.has_any(version) || (has_user_columns && replaced.is_some()));
                    heirs.extend((!is_plain).then_some((version, replaced)));
                }
            }
            is_plain_winner.push(is_plain);
            is_tombstone.push(is_deleted && self.merge.keeps_tombstones);
        }

        let losers = |origin| -> Vec<Position> {
            let lost = matches.iter().filter(|&&(slot, version)| slots[slot].current != Some(version));
            lost.map(|&(_, version)| version).filter(|&version| versions.origin(version) == origin).collect()
        };
        let replaced_rows = losers(Origin::Table);
        counts.inserted += counts.keyless;
        counts.deleted = replaced_rows.len() as u64 - counts.updated;
        counts.outdated =
            slots.iter().filter(|slot| slot.stored.is_some() && slot.stored == slot.current).count() as u64;

        resolution.replaced_rows = versions.handles(&replaced_rows)?;
        resolution.replaced_tombstones = versions.handles(&losers(Origin::Tombstones))?;
        resolution.tombstones = select(&self.merge.rows.batches, is_tombstone)?;
        let (patched, heirs) = inheritance.apply(&heirs)?;
        resolution.winners = self.winners(is_plain_winner, patched)?;
        resolution.heirs = heirs;
        Ok(resolution)
    }

    /// Like [`Self::resolve`], but gives every row that wins on arrival, deletions included, and replaces nothing.
    pub fn all_winners(&self, stored: &[RecordBatch], tombstones: &[RecordBatch]) -> Result<Resolution> {
        let versions = Versions::new(&self.rule, &self.merge.rows.batches, stored, tombstones)?;
        let mut won = HashMap::default();
        let fold = self.fold(&versions, |version, slot| won.extend([(version, slot.replaced())]))?;

        let (mut is_plain, mut heirs) = (Vec::new(), Vec::new());
        for (version, slot) in versions.incoming().zip(&fold.slot_of_row) {
            let is_heir =
                won.contains_key(&version) && !versions.is_deletion(version) && fold.inheritance.has_any(version);
            heirs.extend(is_heir.then(|| (version, won[&version])));
            is_plain.push(slot.is_none() || (won.contains_key(&version) && !is_heir));
        }
        let (patched, heirs) = fold.inheritance.apply(&heirs)?;
        Ok(Resolution { winners: self.winners(is_plain, patched)?, heirs, ..Resolution::default() })
    }

    /// The incoming rows that win as they arrived, and then those that were `patched` with inherited values.
    fn winners(&self, mut is_plain: Vec<bool>, patched: Option<RecordBatch>) -> Result<Vec<RecordBatch>> {
        is_plain.extend(patched.iter().flat_map(|rows| vec![true; rows.num_rows()]));
        select(&Vec::from_iter(self.merge.rows.batches.iter().cloned().chain(patched)), is_plain)
    }

    /// `on_win` hears of each incoming version that becomes the current one.
    fn fold<'v>(&'v self, versions: &'v Versions, mut on_win: impl FnMut(Position, &Slot)) -> Result<Fold<'v>> {
        let mut slot_by_key: HashMap<&[u8], u32> = HashMap::default();
        slot_by_key.reserve(self.merge.rows.len());
        let mut slot_for = |key| {
            let next = slot_by_key.len() as u32;
            *slot_by_key.entry(key).or_insert(next) as usize
        };
        let keys = self.identities.iter().flat_map(|identities| identities.keys.iter());
        let slot_of_row: Vec<Option<usize>> = keys.map(|key| key.map(&mut slot_for)).collect();
        let mut slots = vec![Slot::default(); slot_by_key.len()];

        let matches = key::match_stored(versions, &self.identities, &slot_by_key, &self.merge.ids_under_key)?;
        for &(slot, version) in &matches {
            let Slot { current, stored, .. } = &mut slots[slot];
            if current.is_none_or(|current| !versions.outranks(current, version)) {
                *current = Some(version);
                *stored = current.filter(|_| versions.origin(version) == Origin::Table);
            }
        }

        let mut inheritance = Inheritance::new(versions, self.merge);
        for (version, slot) in versions.incoming().zip(&slot_of_row) {
            let Some(slot) = slot.map(|index| &mut slots[index]) else { continue };
            if slot.current.is_none_or(|current| !versions.outranks(current, version)) {
                if let Some(previous) =
                    slot.current.replace(version).filter(|&previous| !versions.removes_row(previous))
                {
                    inheritance.pass_on(previous, version);
                }
                slot.was_deleted |= versions.removes_row(version);
                on_win(version, slot);
            }
        }
        Ok(Fold { slots, slot_of_row, matches, inheritance })
    }
}

/// A hash of each row's key, which is the same for rows that match. A row that matches nothing has none.
pub fn key_hashes(batch: &RecordBatch, dedup: &Dedup, fields: &[FieldColumn]) -> Result<Vec<Option<u64>>> {
    let keys = Identities::new(batch, &Rule::new(dedup, fields))?.keys;
    Ok(keys.iter().map(|key| key.map(|key| FixedState::default().hash_one(key))).collect())
}
