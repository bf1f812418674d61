//! Builds one column's Arrow arrays, batch after batch.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, FixedSizeBinaryBuilder, Float64Builder,
    Int64Builder, StringBuilder,
};
use arrow::datatypes::{DataType, Time64MicrosecondType, TimestampMicrosecondType};

/// One huge value must not make the next batch reserve as much.
const MOST_RESERVED_BYTES: usize = 1 << 20;

/// One converted value.
pub(super) enum Scalar<'a> {
    Boolean(bool),
    Days(i32),
    /// An integer, or microseconds.
    Int64(i64),
    Decimal(i128),
    Float(f64),
    Text(&'a str),
    Binary(&'a [u8]),
    Uuid([u8; 16]),
}

/// NULLs are appended only when a later value or the batch's end calls for them, so a record costs
/// only the fields that it has.
pub(super) struct ColumnBuilder {
    data_type: DataType,
    /// Made at a batch's first value, so that an idle column holds no memory.
    builder: Option<Builder>,
    rows: usize,
    /// The rows and the bytes of text in the last batch. The next will be much like it.
    last_size: (usize, usize),
}

enum Builder {
    Boolean(BooleanBuilder),
    Days(Date32Builder),
    Int64(Int64Builder),
    Decimal(Decimal128Builder),
    Float(Float64Builder),
    Text(StringBuilder),
    Binary(BinaryBuilder),
    Uuid(FixedSizeBinaryBuilder),
}

impl ColumnBuilder {
    pub fn new(data_type: DataType) -> Self {
        Self { data_type, builder: None, rows: 0, last_size: (0, 0) }
    }

    /// Each call of a batch must be for a later row.
    #[inline(always)]
    pub fn append(&mut self, row: usize, value: Scalar) {
        let builder = self.builder.get_or_insert_with(|| Builder::new(&self.data_type, self.last_size));
        if row > self.rows {
            builder.append_nulls(row - self.rows);
        }
        self.rows = row + 1;
        match (value, builder) {
            (Scalar::Boolean(value), Builder::Boolean(builder)) => builder.append_value(value),
            (Scalar::Days(value), Builder::Days(builder)) => builder.append_value(value),
            (Scalar::Int64(value), Builder::Int64(builder)) => builder.append_value(value),
            (Scalar::Decimal(value), Builder::Decimal(builder)) => builder.append_value(value),
            (Scalar::Float(value), Builder::Float(builder)) => builder.append_value(value),
            (Scalar::Text(value), Builder::Text(builder)) => builder.append_value(value),
            (Scalar::Binary(value), Builder::Binary(builder)) => builder.append_value(value),
            (Scalar::Uuid(value), Builder::Uuid(builder)) => builder.append_value(value).expect("it has 16 bytes"),
            _ => unreachable!("a column's conversion and its builder come from the same type"),
        }
    }

    /// The array for a batch of `rows` rows, unless it has no value. It is a copy, without spare capacity.
    pub fn finish(&mut self, rows: usize) -> Option<ArrayRef> {
        let mut builder = self.builder.take()?;
        let missing = rows - std::mem::take(&mut self.rows);
        if missing > 0 {
            builder.append_nulls(missing);
        }
        self.last_size = (rows, 0);
        Some(match builder {
            Builder::Boolean(builder) => Arc::new(builder.finish_cloned()),
            Builder::Days(builder) => Arc::new(builder.finish_cloned()),
            Builder::Int64(builder) => {
                let numbers = builder.finish_cloned();
                match &self.data_type {
                    DataType::Timestamp(_, zone) => {
                        Arc::new(numbers.reinterpret_cast::<TimestampMicrosecondType>().with_timezone_opt(zone.clone()))
                    }
                    DataType::Time64(_) => Arc::new(numbers.reinterpret_cast::<Time64MicrosecondType>()),
                    _ => Arc::new(numbers),
                }
            }
            Builder::Decimal(builder) => Arc::new(builder.finish_cloned().with_data_type(self.data_type.clone())),
            Builder::Float(builder) => Arc::new(builder.finish_cloned()),
            Builder::Text(builder) => {
                self.last_size.1 = builder.values_slice().len();
                Arc::new(builder.finish_cloned())
            }
            Builder::Binary(builder) => Arc::new(builder.finish_cloned()),
            Builder::Uuid(builder) => Arc::new(builder.finish_cloned()),
        })
    }
}

impl Builder {
    #[cold]
    fn new(data_type: &DataType, (rows, bytes): (usize, usize)) -> Self {
        let (rows, bytes) = (rows + rows / 8, (bytes + bytes / 8).min(MOST_RESERVED_BYTES));
        match data_type {
            DataType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(rows)),
            DataType::Date32 => Self::Days(Date32Builder::with_capacity(rows)),
            DataType::Decimal128(..) => Self::Decimal(Decimal128Builder::with_capacity(rows)),
            DataType::Float64 => Self::Float(Float64Builder::with_capacity(rows)),
            DataType::Utf8 => Self::Text(StringBuilder::with_capacity(rows, bytes)),
            DataType::Binary => Self::Binary(BinaryBuilder::with_capacity(rows, bytes)),
            DataType::FixedSizeBinary(_) => Self::Uuid(FixedSizeBinaryBuilder::with_capacity(rows, 16)),
            _ => Self::Int64(Int64Builder::with_capacity(rows)),
        }
    }

    fn append_nulls(&mut self, count: usize) {
        match self {
            Self::Boolean(builder) => builder.append_nulls(count),
            Self::Days(builder) => builder.append_nulls(count),
            Self::Int64(builder) => builder.append_nulls(count),
            Self::Decimal(builder) => builder.append_nulls(count),
            Self::Float(builder) => builder.append_nulls(count),
            Self::Text(builder) => builder.append_nulls(count),
            Self::Binary(builder) => builder.append_nulls(count),
            Self::Uuid(builder) => builder.append_nulls(count),
        }
    }
}
