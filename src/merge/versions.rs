//! One view of all the rows that a merge compares: incoming, stored, and tombstones.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::compute::interleave;
use arrow::error::ArrowError;
use foldhash::HashMap;
use uuid::Uuid;

use super::Result;
use crate::config::DeletionMode;
use crate::decode::changes::{Entry, Meta};
use crate::plan::bookkeeping::FieldColumn;
use crate::plan::mode::Dedup;
use crate::schema::metadata::{EXTRACTED_AT, IS_DELETION, META, RAW_ID, ROW_HANDLE};
use crate::schema::{fold, rows};

/// The dedup rule, with what it takes to find each column's change entries.
pub(super) struct Rule<'a> {
    pub dedup: &'a Dedup,
    /// By folded column name: every name that its field has had.
    labels: HashMap<String, Vec<String>>,
}

impl<'a> Rule<'a> {
    pub fn new(dedup: &'a Dedup, fields: &[FieldColumn]) -> Self {
        let mut labels: HashMap<String, Vec<String>> = HashMap::default();
        for field in fields {
            labels.entry(fold(&field.column)).or_default().push(field.path.join("."));
        }
        Self { dedup, labels }
    }

    pub fn labels(&self, column: &str) -> impl Iterator<Item = &str> {
        self.labels.get(&fold(column)).into_iter().flatten().map(String::as_str)
    }

    /// The entries of `meta` that are about the column.
    pub fn entries<'m>(&self, meta: &'m Meta, column: &str) -> impl Iterator<Item = &'m Entry> {
        meta.entries.iter().filter(move |entry| self.is_about(entry, column))
    }

    /// Whether the entry names the column, or a place inside it that is no column of its own.
    pub fn is_about(&self, entry: &Entry, column: &str) -> bool {
        let is_column = || self.labels.values().flatten().any(|label| *label == entry.field);
        self.labels(column).any(|label| label == entry.field || (entry.is_inside(label) && !is_column()))
    }
}

/// A row of one of the batches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Position {
    batch: u32,
    row: u32,
}

impl Position {
    pub fn new(batch: usize, row: usize) -> Self {
        Self { batch: batch as u32, row: row as u32 }
    }

    pub fn indices(self) -> (usize, usize) {
        (self.batch as usize, self.row as usize)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Input,
    Table,
    Tombstones,
}

pub(super) struct Versions<'a> {
    pub rule: &'a Rule<'a>,
    /// The incoming ones first.
    pub batches: Vec<View<'a>>,
}

/// A batch, with the columns that are read for every comparison.
pub(super) struct View<'a> {
    pub origin: Origin,
    pub rows: &'a RecordBatch,
    pub cursor: Option<&'a ArrayRef>,
    pub meta: &'a StringArray,
    is_deletion: Option<&'a ArrayRef>,
    raw_ids: &'a ArrayRef,
    extracted_at: Option<&'a TimestampMicrosecondArray>,
}

impl<'a> Versions<'a> {
    pub fn new(
        rule: &'a Rule,
        incoming: &'a [RecordBatch],
        stored: &'a [RecordBatch],
        tombstones: &'a [RecordBatch],
    ) -> Result<Self> {
        let view = |(origin, rows): (Origin, &'a RecordBatch)| {
            let cursor = rule.dedup.cursor.as_ref().map(|cursor| column(rows, &cursor.column)).transpose()?;
            let meta = column(rows, META)?.as_string();
            let (is_deletion, raw_ids) = (rows.column_by_name(IS_DELETION), column(rows, RAW_ID)?);
            let extracted_at = rows.column_by_name(EXTRACTED_AT).and_then(AsArray::as_primitive_opt);
            Ok(View { origin, rows, cursor, meta, is_deletion, raw_ids, extracted_at })
        };
        let all = [(Origin::Input, incoming), (Origin::Table, stored), (Origin::Tombstones, tombstones)];
        let all = all.into_iter().flat_map(|(origin, batches)| batches.iter().map(move |batch| (origin, batch)));
        Ok(Self { rule, batches: all.map(view).collect::<Result<_>>()? })
    }

    /// In order of arrival.
    pub fn incoming(&self) -> impl Iterator<Item = Position> {
        let batches = self.batches.iter().take_while(|view| view.origin == Origin::Input).enumerate();
        batches.flat_map(|(batch, view)| (0..view.rows.num_rows()).map(move |row| Position::new(batch, row)))
    }

    pub fn locate(&self, version: Position) -> (&View<'a>, usize) {
        let (batch, row) = version.indices();
        (&self.batches[batch], row)
    }

    pub fn origin(&self, version: Position) -> Origin {
        self.locate(version).0.origin
    }

    pub fn is_deletion(&self, version: Position) -> bool {
        let (view, row) = self.locate(version);
        view.origin == Origin::Tombstones || view.is_deletion.is_some_and(|marks| marks.is_valid(row))
    }

    pub fn removes_row(&self, version: Position) -> bool {
        self.rule.dedup.deletion_mode == DeletionMode::Hard && self.is_deletion(version)
    }

    pub fn raw_id(&self, version: Position) -> Uuid {
        let (view, row) = self.locate(version);
        rows::raw_id_in(view.raw_ids, row)
    }

    pub fn extracted_at(&self, version: Position) -> Option<i64> {
        let (view, row) = self.locate(version);
        view.extracted_at.filter(|times| times.is_valid(row)).map(|times| times.value(row))
    }

    /// `None` if it has no entries, as is usual.
    pub fn meta(&self, version: Position) -> Option<Meta> {
        let (view, row) = self.locate(version);
        meta_with_entries(view.meta, row)
    }

    /// The handles of stored rows.
    pub fn handles(&self, stored: &[Position]) -> Result<Option<RecordBatch>> {
        let Some(&first) = stored.first() else { return Ok(None) };
        let any_handles = column(self.locate(first).0.rows, ROW_HANDLE)?;
        let origin = self.origin(first);
        let handles =
            self.batches.iter().map(|view| view.rows.column_by_name(ROW_HANDLE).filter(|_| view.origin == origin));
        let handles: Vec<&dyn Array> = handles.map(|handles| handles.unwrap_or(any_handles).as_ref()).collect();
        let indices: Vec<_> = stored.iter().map(|version| version.indices()).collect();
        RecordBatch::try_from_iter([(ROW_HANDLE, interleave(&handles, &indices)?)]).map(Some)
    }
}

pub(super) fn column<'b>(batch: &'b RecordBatch, name: &str) -> Result<&'b ArrayRef> {
    let index = batch.schema_ref().fields().iter().position(|field| field.name().eq_ignore_ascii_case(name));
    index.map(|index| batch.column(index)).ok_or_else(|| ArrowError::SchemaError(format!("no column {name}")))
}

#[inline]
pub(super) fn has_entries(metas: &StringArray, row: usize) -> bool {
    metas.is_valid(row) && !metas.value(row).ends_with(r#""changes":[]}"#)
}

pub(super) fn meta_with_entries(metas: &StringArray, row: usize) -> Option<Meta> {
    has_entries(metas, row).then(|| Meta::parse(metas.value(row)))
}
