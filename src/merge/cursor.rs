//! Which of two versions of a row is the later.

use std::cmp::Ordering;

use arrow::array::{Array, AsArray, downcast_primitive_array, make_comparator};
use arrow::datatypes::{DataType, Float64Type, TimestampMicrosecondType};

use super::versions::{Origin, Position, Versions};
use crate::decode::{number, temporal};
use crate::plan::run_id::RunId;

/// A member of `_airbyte_meta`. Such a row shows its previous cursor, which must not count for it.
pub(super) const DELETED_WITHOUT_CURSOR: &str = "deleted_without_cursor";

/// The Python connector dropped offsets, so its times may be this much too late.
const LARGEST_OFFSET_MICROS: i64 = 14 * 3_600_000_000;

enum Cursor {
    Null,
    /// It was nulled, or is missing from a deletion. Only arrival can order it.
    Unknown,
    /// With its original if it was rounded.
    Value(Option<String>),
}

impl Versions<'_> {
    /// Whether `current` is provably later than `newcomer`, which arrived after it.
    pub(super) fn outranks(&self, current: Position, newcomer: Position) -> bool {
        let order = match (self.cursor(current), self.cursor(newcomer)) {
            (Cursor::Unknown, _) | (_, Cursor::Unknown) | (Cursor::Null, Cursor::Value(_)) => None,
            (Cursor::Null, Cursor::Null) => Some(Ordering::Equal),
            (Cursor::Value(_), Cursor::Null) => Some(Ordering::Greater),
            (Cursor::Value(Some(left)), Cursor::Value(Some(right))) => {
                compare_text(&left, &right).or_else(|| self.compare_values(current, newcomer))
            }
            (Cursor::Value(_), Cursor::Value(_)) => self.compare_values(current, newcomer),
        };
        match order {
            Some(Ordering::Equal) => self.was_emitted_later(current, newcomer),
            order => order == Some(Ordering::Greater),
        }
    }

    /// Whether this deletion lacks the cursor that its stream has.
    pub(super) fn is_deletion_without_cursor(&self, version: Position) -> bool {
        let (view, row) = self.locate(version);
        self.is_deletion(version) && view.cursor.is_some_and(|cursor| cursor.is_null(row))
    }

    /// A later sync has read the source later, whatever the clocks say.
    fn was_emitted_later(&self, current: Position, newcomer: Position) -> bool {
        let is_comparable = || {
            self.origin(newcomer) != Origin::Input
                || RunId::of(self.raw_id(current)) == RunId::of(self.raw_id(newcomer))
        };
        self.extracted_at(current) > self.extracted_at(newcomer) && is_comparable()
    }

    fn cursor(&self, version: Position) -> Cursor {
        let (view, row) = self.locate(version);
        let Some((values, cursor)) = view.cursor.zip(self.rule.dedup.cursor.as_ref()) else { return Cursor::Null };
        let meta = self.meta(version);
        let entry = meta.as_ref().and_then(|meta| self.rule.entries(meta, &cursor.column).last());
        let was_deleted = meta.as_ref().is_some_and(|meta| meta.extra.contains_key(DELETED_WITHOUT_CURSOR));
        match (values.is_valid(row), entry) {
            _ if was_deleted || self.is_deletion_without_cursor(version) => Cursor::Unknown,
            (false, None) => Cursor::Null,
            (false, Some(_)) => Cursor::Unknown,
            (true, entry) => Cursor::Value(entry.and_then(|entry| entry.original.clone())),
        }
    }

    fn compare_values(&self, left: Position, right: Position) -> Option<Ordering> {
        if let Some((left, right)) = self.earliest_instant(left).zip(self.earliest_instant(right)) {
            return Some(left.cmp(&right));
        }
        let [(left, left_row), (right, right_row)] = [left, right].map(|version| self.locate(version));
        let (left, right): (&dyn Array, &dyn Array) = (left.cursor?, right.cursor?);
        match left.data_type() {
            DataType::Utf8 => {
                compare_text(left.as_string::<i32>().value(left_row), right.as_string::<i32>().value(right_row))
            }
            DataType::Float64 => {
                let value = |array: &dyn Array, row| array.as_primitive::<Float64Type>().value(row);
                value(left, left_row).partial_cmp(&value(right, right_row))
            }
            _ => downcast_primitive_array! {
                (left, right) => left.value(left_row).partial_cmp(&right.value(right_row)),
                _ => Some(make_comparator(left, right, Default::default()).ok()?(left_row, right_row)),
            },
        }
    }

    /// For a zoned cursor in a column without a zone, as the Python connector made them.
    fn earliest_instant(&self, version: Position) -> Option<i64> {
        let (view, row) = self.locate(version);
        let times = view.cursor?.as_primitive_opt::<TimestampMicrosecondType>()?;
        let has_lost_zone = self.rule.dedup.cursor.as_ref()?.is_zoned && times.timezone().is_none();
        let is_pythons = view.meta.is_valid(row) && view.meta.value(row) == "{}";
        has_lost_zone.then(|| times.value(row).saturating_sub(if is_pythons { LARGEST_OFFSET_MICROS } else { 0 }))
    }
}

/// Compares as numbers, instants or times, if both read as the same. JSON strings have their quotes.
fn compare_text(left: &str, right: &str) -> Option<Ordering> {
    let [left, right] = [left, right].map(|text| text.trim_matches('"'));
    let by = |read: fn(&str) -> Option<i64>| Some(read(left)?.cmp(&read(right)?));
    (left == right)
        .then_some(Ordering::Equal)
        .or_else(|| number::compare(left, right))
        .or_else(|| by(|text| temporal::timestamp(text, true).value()))
        .or_else(|| by(|text| temporal::time(text).value().map(|time| time.micros - time.offset * 1_000_000)))
}
