//! Writes a column of decoded rows into one of DuckDB's vectors.
//!
//! This takes `unsafe`, since the safe interface copies each string and makes three calls into
//! DuckDB for each NULL. `docs/performance.md` has the measured gain.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;

use duckdb::core::{DataChunkHandle, LogicalTypeHandle, LogicalTypeId};
use duckdb::ffi;

use crate::decode::batch::{Cells, Slice};
use crate::decode::values::Values;
use crate::plan::bookkeeping::RunId;
use crate::plan::columns::{Column, Source};
use crate::schema::ColumnType;

/// DuckDB's vector size.
pub const VECTOR_ROWS: usize = 2048;

/// DuckDB's string: its length, then up to 12 bytes, or else the first 4 and a pointer to all.
#[repr(C, align(8))]
struct StringSlot {
    length: u32,
    rest: [u8; 12],
}

/// One of DuckDB's vectors, and the rows to fill it with.
pub struct Vector<'a> {
    pub chunk: &'a mut DataChunkHandle,
    pub place: usize,
    pub slices: &'a [Slice],
}

/// The type in which a column's values are handed over. The `INSERT` narrows them where needed.
pub fn logical_type(column: &Column) -> LogicalTypeHandle {
    if let Source::RawId = column.source {
        return LogicalTypeId::Uuid.into();
    }
    // Each type is laid out as its values are. Writing them relies on that.
    let id = match (Values::new(&column.column_type), &column.column_type) {
        (Values::Boolean(_), _) => LogicalTypeId::Boolean,
        (Values::Days(_), _) => LogicalTypeId::Date,
        (Values::Int64(_), ColumnType::Timestamp) => LogicalTypeId::Timestamp,
        (Values::Int64(_), ColumnType::TimestampTz) => LogicalTypeId::TimestampTZ,
        (Values::Int64(_), ColumnType::Time) => LogicalTypeId::Time,
        (Values::Int64(_), _) => LogicalTypeId::Bigint,
        (Values::Int128(_), &ColumnType::Decimal { scale, .. }) => {
            return LogicalTypeHandle::decimal(ColumnType::MAX_PRECISION, scale);
        }
        (Values::Int128(_), ColumnType::Uuid) => LogicalTypeId::Uuid,
        (Values::Int128(_), _) => LogicalTypeId::Hugeint,
        (Values::Float(_), _) => LogicalTypeId::Double,
        (Values::Strings(_), ColumnType::Blob) => LogicalTypeId::Blob,
        (Values::Strings(_), _) => LogicalTypeId::Varchar,
    };
    let mut logical_type = LogicalTypeHandle::from(id);
    if column.column_type == ColumnType::Json {
        // Under its alias the text is taken as JSON without being parsed again.
        logical_type.set_alias("JSON");
    }
    logical_type
}

impl Vector<'_> {
    /// Fills the vector with `column`, which has the place `index` in each batch.
    ///
    /// # Safety
    ///
    /// The batches must have been decoded for the column, and the vector declared with its
    /// [`logical_type`]. Long strings point into the batches, so those must live until
    /// DuckDB asks for the next chunk.
    pub unsafe fn fill(mut self, column: &Column, index: usize, run: RunId) {
        let mut validity = Validity([0; _]);
        let mut first_slot = 0;
        for slice in self.slices {
            let mut part = Part { vector: &mut self, validity: &mut validity, first_slot, slice };
            match (&column.source, &slice.batch.columns[index]) {
                (Source::RawId, _) => part.scatter(None, |row| uuid_slot(run.raw_id(slice.batch.lines[row]) as i128)),
                (_, Some(cells)) => part.scatter_cells(cells, column.column_type == ColumnType::Uuid),
                (_, None) => {}
            }
            first_slot += slice.rows.len();
        }

        if validity.count() < first_slot {
            // SAFETY: the vector is live, and once writable its mask has one bit for each of its rows.
            unsafe {
                let vector = ffi::duckdb_data_chunk_get_vector(self.chunk.get_ptr(), self.place as u64);
                ffi::duckdb_vector_ensure_validity_writable(vector);
                ffi::duckdb_vector_get_validity(vector).copy_from_nonoverlapping(validity.0.as_ptr(), validity.0.len());
            }
        }
    }
}

/// The slots of a vector that one slice fills.
struct Part<'p, 'a> {
    vector: &'p mut Vector<'a>,
    validity: &'p mut Validity,
    first_slot: usize,
    slice: &'p Slice,
}

impl Part<'_, '_> {
    fn scatter_cells(&mut self, Cells { rows, values }: &Cells, is_uuid: bool) {
        let rows = rows.as_deref();
        match values {
            Values::Boolean(values) => self.scatter(rows, |index| values[index]),
            Values::Days(values) => self.scatter(rows, |index| values[index]),
            Values::Int64(values) => self.scatter(rows, |index| values[index]),
            Values::Int128(values) if is_uuid => self.scatter(rows, |index| uuid_slot(values[index])),
            Values::Int128(values) => self.scatter(rows, |index| halves(values[index])),
            Values::Float(values) => self.scatter(rows, |index| values[index]),
            Values::Strings(values) => self.scatter(rows, |index| string_slot(values.get(index))),
        }
    }

    /// `read` gives the value at an index as DuckDB lays it out. `rows` has each value's row, unless every row has one.
    #[inline]
    fn scatter<T>(&mut self, rows: Option<&[u32]>, read: impl Fn(usize) -> T) {
        let mut vector = self.vector.chunk.flat_vector(self.vector.place);
        assert_eq!(vector.capacity(), VECTOR_ROWS);
        // SAFETY: `T` is the layout of the vector's type, and nothing else borrows the vector.
        let slots = unsafe { vector.as_mut_slice::<MaybeUninit<T>>() };
        let wanted = self.slice.rows.clone();
        let Some(rows) = rows else {
            let filled = self.first_slot..self.first_slot + wanted.len();
            slots[filled.clone()].iter_mut().zip(wanted).for_each(|(slot, row)| _ = slot.write(read(row)));
            return self.validity.set_all(filled);
        };
        let index_of = |bound: usize| rows.partition_point(|&row| (row as usize) < bound);
        let indexes = index_of(wanted.start)..index_of(wanted.end);
        for (index, &row) in indexes.clone().zip(&rows[indexes]) {
            let slot = self.first_slot + row as usize - wanted.start;
            slots[slot].write(read(index));
            self.validity.set(slot);
        }
    }
}

/// A bit for each slot, set where it is not NULL.
struct Validity([u64; VECTOR_ROWS / 64]);

impl Validity {
    #[inline]
    fn set(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    fn set_all(&mut self, mut slots: Range<usize>) {
        while !slots.is_empty() {
            let count = slots.len().min(64 - slots.start % 64);
            self.0[slots.start / 64] |= u64::MAX >> (64 - count) << (slots.start % 64);
            slots.start += count;
        }
    }

    fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

/// DuckDB flips the top bit, so that UUIDs sort as signed numbers.
fn uuid_slot(id: i128) -> ffi::duckdb_hugeint {
    halves(id ^ i128::MIN)
}

fn halves(number: i128) -> ffi::duckdb_hugeint {
    ffi::duckdb_hugeint { lower: number as u64, upper: (number >> 64) as i64 }
}

#[inline]
fn string_slot(bytes: &[u8]) -> StringSlot {
    let mut rest = [0; 12];
    if bytes.len() <= rest.len() {
        rest[..bytes.len()].copy_from_slice(bytes);
    } else {
        rest[..4].copy_from_slice(&bytes[..4]);
        rest[4..].copy_from_slice(&bytes.as_ptr().expose_provenance().to_ne_bytes());
    }
    StringSlot { length: bytes.len() as u32, rest }
}
