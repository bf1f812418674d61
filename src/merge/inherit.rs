//! Values that a version takes from the one before: unchanged large values, and what a soft deletion leaves out.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::compute::interleave;
use arrow::datatypes::Schema;
use foldhash::HashMap;
use memchr::memmem;

use super::Result;
use super::cursor::DELETED_WITHOUT_CURSOR;
use super::versions::{Origin, Position, Versions};
use crate::config::DeletionMode;
use crate::decode::changes::Meta;
use crate::plan::steps::Merge;
use crate::schema::ColumnType;
use crate::schema::metadata::{IS_DELETION, META, is_metadata};
use crate::schema::table::TableColumn;

/// What Postgres CDC sends for a TOAST value that an update did not change: as text, and as base64.
const PLACEHOLDERS: [&str; 2] = ["__debezium_unavailable_value", "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="];

/// Winners that take values from the stored rows that they replace.
pub struct Heirs {
    /// The merge's columns, the handle of the stored row, and an [`inherits_flag`] for each of `columns`.
    pub rows: RecordBatch,
    /// The places of the columns that some of them inherit.
    pub columns: Vec<usize>,
}

/// The column that is true where a row inherits the column at this place.
pub fn inherits_flag(column: usize) -> String {
    format!("_airbyte_inherits_{column}")
}

/// A winner, and the stored row that it replaces.
pub(super) type Winner = (Position, Option<Position>);

pub(super) struct Inheritance<'a> {
    versions: &'a Versions<'a>,
    columns: &'a [TableColumn],
    is_soft: bool,
    /// For each incoming batch, the columns in which a placeholder shows.
    suspects: Vec<Vec<usize>>,
    /// The columns that a version inherits, each with the version that has the value.
    donors: HashMap<Position, Vec<(usize, Position)>>,
}

impl<'a> Inheritance<'a> {
    pub fn new(versions: &'a Versions, merge: &'a Merge) -> Self {
        let finders = PLACEHOLDERS.map(memmem::Finder::new);
        let suspects = |batch: &RecordBatch| {
            let is_suspect = |&column: &usize| {
                let bytes = all_bytes(batch.column(column), 0..batch.num_rows());
                finders.iter().any(|finder| finder.find(bytes).is_some())
            };
            (0..batch.num_columns()).filter(is_suspect).collect()
        };
        Self {
            versions,
            columns: &merge.rows.columns,
            is_soft: merge.dedup.deletion_mode == DeletionMode::Soft,
            suspects: merge.rows.batches.iter().map(suspects).collect(),
            donors: HashMap::default(),
        }
    }

    /// Notes that `newcomer` takes the place of `previous`.
    #[inline]
    pub fn pass_on(&mut self, previous: Position, newcomer: Position) {
        let is_soft_deletion = self.is_soft && self.versions.is_deletion(newcomer);
        if !is_soft_deletion && self.suspects[newcomer.indices().0].is_empty() {
            return;
        }
        let earlier = self.donors.get(&previous);
        let donor =
            |column| earlier.into_iter().flatten().find(|(other, _)| *other == column).map_or(previous, |pair| pair.1);
        let donors: Vec<_> = self.left_out(newcomer, is_soft_deletion).map(|column| (column, donor(column))).collect();
        if !donors.is_empty() {
            self.donors.insert(newcomer, donors);
        }
    }

    /// The columns for which an incoming row has no value of its own.
    fn left_out(&self, version: Position, is_soft_deletion: bool) -> impl Iterator<Item = usize> {
        let ((view, row), meta) = (self.versions.locate(version), self.versions.meta(version).unwrap_or_default());
        let suspects = &self.suspects[version.indices().0];
        let is_left_out = move |&index: &usize| {
            let (name, values) = (self.columns[index].name.as_str(), view.rows.column(index));
            if is_metadata(name) || name == IS_DELETION || self.versions.rule.dedup.key.iter().any(|key| key == name) {
                return false;
            }
            match self.versions.rule.entries(&meta, name).last() {
                // The placeholder fits only text.
                Some(entry) => entry.original.as_ref().is_some_and(|original| is_placeholder(original.as_bytes())),
                None if values.is_null(row) => is_soft_deletion,
                None => suspects.contains(&index) && is_placeholder(all_bytes(values, row..row + 1)),
            }
        };
        (0..self.columns.len()).filter(is_left_out)
    }

    /// Whether a winner differs from the row that arrived.
    #[inline]
    pub fn has_any(&self, winner: Position) -> bool {
        (!self.donors.is_empty() && self.donors.contains_key(&winner))
            || (self.is_soft && self.versions.is_deletion_without_cursor(winner))
    }

    /// The winners that replace no stored row, which are then complete, and the others.
    pub fn apply(&self, winners: &[Winner]) -> Result<(Option<RecordBatch>, Option<Heirs>)> {
        let (heirs, complete): (Vec<Winner>, Vec<Winner>) = winners.iter().partition(|winner| winner.1.is_some());
        let complete = (!complete.is_empty()).then(|| self.gather(&complete)).transpose()?;
        let stored: Vec<Position> = heirs.iter().filter_map(|heir| heir.1).collect();
        let Some(handles) = self.versions.handles(&stored)? else { return Ok((complete, None)) };

        let from_stored = |&(winner, _): &Winner| {
            let donors = self.donors.get(&winner).into_iter().flatten();
            donors.filter(|(_, donor)| self.versions.origin(*donor) != Origin::Input).map(|(column, _)| *column)
        };
        let columns: BTreeSet<usize> = heirs.iter().flat_map(from_stored).collect();
        let own = self.gather(&heirs)?;
        let mut fields = [own.schema_ref().fields().to_vec(), handles.schema_ref().fields().to_vec()].concat();
        let mut arrays = [own.columns(), handles.columns()].concat();
        for &column in &columns {
            let flags = heirs.iter().map(|heir| from_stored(heir).any(|inherited| inherited == column));
            fields.push(Arc::new(ColumnType::Boolean.arrow_field(&inherits_flag(column))));
            arrays.push(Arc::new(BooleanArray::from(flags.collect::<Vec<_>>())));
        }
        let rows = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?;
        Ok((complete, Some(Heirs { rows, columns: columns.into_iter().collect() })))
    }

    /// The winners' rows, with what they inherit from other incoming rows.
    fn gather(&self, winners: &[Winner]) -> Result<RecordBatch> {
        let incoming = &self.versions.batches[..self.suspects.len()];
        let gather_column = |(index, column): (usize, &TableColumn)| -> Result<ArrayRef> {
            if column.name == META {
                return Ok(Arc::new(StringArray::from_iter_values(winners.iter().map(|winner| self.meta(winner)))));
            }
            let source = |&(winner, _): &Winner| {
                let donor = self.donors.get(&winner).into_iter().flatten().find(|(column, _)| *column == index);
                let donor = donor.map(|pair| pair.1).filter(|&donor| self.versions.origin(donor) == Origin::Input);
                donor.unwrap_or(winner).indices()
            };
            let arrays: Vec<&dyn Array> = incoming.iter().map(|view| view.rows.column(index).as_ref()).collect();
            interleave(&arrays, &winners.iter().map(source).collect::<Vec<_>>())
        };
        let arrays = self.columns.iter().enumerate().map(gather_column).collect::<Result<_>>()?;
        RecordBatch::try_new(incoming[0].rows.schema(), arrays)
    }

    /// An inherited value brings its change entries along.
    fn meta(&self, &(winner, _): &Winner) -> String {
        let ((view, row), rule) = (self.versions.locate(winner), self.versions.rule);
        let mut meta = Meta::parse(view.meta.value(row));
        for &(column, donor) in self.donors.get(&winner).into_iter().flatten() {
            let name = &self.columns[column].name;
            meta.entries.retain(|entry| !rule.is_about(entry, name));
            meta.entries.extend(rule.entries(&self.versions.meta(donor).unwrap_or_default(), name).cloned());
        }
        if self.versions.is_deletion_without_cursor(winner) {
            meta.extra.insert(DELETED_WITHOUT_CURSOR.to_owned(), true.into());
        }
        meta.to_string()
    }
}

/// The values of a text or binary array, or of a list of those, end to end. Other arrays give none.
fn all_bytes(array: &dyn Array, rows: Range<usize>) -> &[u8] {
    let span = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    if let Some(lists) = array.as_list_opt::<i32>() {
        return all_bytes(lists.values(), span(lists.value_offsets()));
    }
    let parts = match (array.as_string_opt::<i32>(), array.as_binary_opt::<i32>()) {
        (Some(texts), _) => Some((texts.value_offsets(), texts.value_data())),
        (_, blobs) => blobs.map(|blobs| (blobs.value_offsets(), blobs.value_data())),
    };
    parts.map_or(&[], |(offsets, bytes)| &bytes[span(offsets)])
}

/// As it stands, as a JSON string, or as an array's only item.
fn is_placeholder(value: &[u8]) -> bool {
    let enclosures = [("", ""), ("\"", "\""), ("[\"", "\"]")];
    let contents = enclosures.map(|(open, close)| value.strip_prefix(open.as_bytes())?.strip_suffix(close.as_bytes()));
    PLACEHOLDERS.iter().any(|placeholder| contents.contains(&Some(placeholder.as_bytes())))
}
