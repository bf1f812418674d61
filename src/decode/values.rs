//! A column's values in memory, each in the widest form of its kind.

use crate::schema::ColumnType;

/// One huge value must not leave each thread holding as much for its column.
const MOST_KEPT_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub enum Values {
    Boolean(Vec<bool>),
    Days(Vec<i32>),
    Int64(Vec<i64>),
    Int128(Vec<i128>),
    Float(Vec<f64>),
    Strings(Strings),
}

/// Texts or blobs, end to end. The limit on a line's length keeps their offsets within 32 bits.
#[derive(Clone)]
pub struct Strings {
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    offsets: Vec<u32>,
}

/// One converted value.
pub(super) enum Cell<'a> {
    Boolean(bool),
    Whole(i128),
    Float(f64),
    Bytes(&'a [u8]),
}

impl<'a> Cell<'a> {
    pub fn text(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl Values {
    pub fn new(column_type: &ColumnType) -> Self {
        use ColumnType::*;
        match column_type {
            Boolean => Self::Boolean(Vec::new()),
            Date => Self::Days(Vec::new()),
            SmallInt | Integer | BigInt | Timestamp | TimestampTz | Time => Self::Int64(Vec::new()),
            HugeInt | Decimal { .. } | Uuid => Self::Int128(Vec::new()),
            Float | Double => Self::Float(Vec::new()),
            Varchar | Json | TimeTz | Blob | Foreign(_) => {
                Self::Strings(Strings { bytes: Vec::new(), offsets: vec![0] })
            }
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, cell: Cell) {
        match (cell, self) {
            (Cell::Boolean(value), Self::Boolean(values)) => values.push(value),
            (Cell::Whole(value), Self::Days(values)) => values.push(value as i32),
            (Cell::Whole(value), Self::Int64(values)) => values.push(value as i64),
            (Cell::Whole(value), Self::Int128(values)) => values.push(value),
            (Cell::Float(value), Self::Float(values)) => values.push(value),
            (Cell::Bytes(value), Self::Strings(Strings { bytes, offsets })) => {
                bytes.extend_from_slice(value);
                offsets.push(bytes.len() as u32);
            }
            _ => unreachable!("a column's conversion and values come from the same type"),
        }
    }

    /// Forgets the values, and keeps room for as many again.
    pub(super) fn restart(&mut self) {
        match self {
            Self::Boolean(values) => restart(values),
            Self::Days(values) => restart(values),
            Self::Int64(values) => restart(values),
            Self::Int128(values) => restart(values),
            Self::Float(values) => restart(values),
            Self::Strings(Strings { bytes, offsets }) => {
                restart(bytes);
                restart(offsets);
                offsets.push(0);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Boolean(values) => size_of_val(&values[..]),
            Self::Days(values) => size_of_val(&values[..]),
            Self::Int64(values) => size_of_val(&values[..]),
            Self::Int128(values) => size_of_val(&values[..]),
            Self::Float(values) => size_of_val(&values[..]),
            Self::Strings(Strings { bytes, offsets }) => bytes.len() + size_of_val(&offsets[..]),
        }
    }
}

impl Strings {
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }
}

/// The next batch will be much like this one. A stream that has gone quiet thus gives its memory back.
pub(super) fn restart<T>(items: &mut Vec<T>) {
    let room = (4 * items.len()).min(MOST_KEPT_BYTES / size_of::<T>());
    items.clear();
    items.shrink_to(room);
}
