//! One column's decoder, chosen once from the plan.

use arrow::array::ArrayRef;

use super::builder::Scalar;
use super::changes::Change;
use super::nested::NestedDecoder;
use super::path::Path;
use super::scalar::ScalarDecoder;
use crate::plan::columns::{Column, Source};
use crate::protocol::json::{Kind, Value};

pub(super) enum ColumnDecoder {
    Scalar(ScalarDecoder),
    Nested(NestedDecoder),
}

/// Hears of each value that is not stored as it arrived, and of where it lies in its column's value.
pub(super) trait Report: FnMut(Change, &Path, Value) {}

impl<F: FnMut(Change, &Path, Value)> Report for F {}

impl ColumnDecoder {
    pub fn new(column: &Column) -> Self {
        match &column.source {
            Source::Field(field) if column.column_type.is_nested() => {
                Self::Nested(NestedDecoder::new(&column.column_type, &field.members))
            }
            _ => Self::Scalar(ScalarDecoder::for_column(column)),
        }
    }

    /// Stores a value that is not null. Returns how it was changed as a whole, and reports changes inside it.
    #[inline(always)]
    pub fn decode(
        &mut self,
        row: usize,
        value: Value,
        scratch: &mut String,
        report: &mut impl Report,
    ) -> Option<Change> {
        match self {
            Self::Scalar(decoder) => decoder.decode(row, value, scratch),
            Self::Nested(decoder) => decoder.decode(row, value, scratch, report),
        }
    }

    /// Stores a value of the connector's own.
    #[inline(always)]
    pub fn append(&mut self, row: usize, value: Scalar) {
        if let Self::Scalar(decoder) = self {
            decoder.builder.append(row, value);
        }
    }

    pub fn use_format(&mut self, uses_format: bool) {
        if let Self::Scalar(decoder) = self {
            decoder.uses_format = uses_format;
        }
    }

    /// The array for a batch of `rows` rows, unless it is NULL throughout. The next batch starts at row 0.
    pub fn finish(&mut self, rows: usize) -> Option<ArrayRef> {
        match self {
            Self::Scalar(decoder) => decoder.builder.finish(rows),
            Self::Nested(decoder) => decoder.finish(rows),
        }
    }
}

/// Lends `visit` what `value` has at `path`, unless that is null. `Err` is a value on the way that is no object.
pub(super) fn find_at(value: Value, path: &[String], visit: &mut impl FnMut(Result<Value, Value>)) {
    match (value.kind, path) {
        (Kind::Null, _) => {}
        (_, []) => visit(Ok(value)),
        (Kind::Object, [key, rest @ ..]) => find_at(value.get(key), rest, visit),
        _ => value.with_unpacked(Kind::Object, |object| match object {
            Some(object) => find_at(object, path, visit),
            None => visit(Err(value)),
        }),
    }
}
