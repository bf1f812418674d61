//! Decoded rows of one stream.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use foldhash::HashMap;

use crate::plan::columns::Column;

pub struct Batch {
    /// Has the columns of the stream's plan, in order.
    pub rows: RecordBatch,
    /// How many values were changed, by column.
    pub changes: Vec<(usize, u64)>,
    pub undeclared_keys: BTreeSet<String>,
}

pub fn schema(columns: &[Column]) -> SchemaRef {
    let fields = columns.iter().map(|column| column.column_type.arrow_field(&column.name));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// A batch of `rows` rows. A column without an array is NULL, and those of one type share their memory.
pub(super) fn assemble(
    schema: &SchemaRef,
    arrays: impl Iterator<Item = Option<ArrayRef>>,
    rows: usize,
) -> Result<RecordBatch, ArrowError> {
    let mut nulls = HashMap::default();
    let arrays = arrays.zip(schema.fields()).map(|(array, field)| {
        let data_type = field.data_type();
        array.unwrap_or_else(|| Arc::clone(nulls.entry(data_type).or_insert_with(|| new_null_array(data_type, rows))))
    });
    RecordBatch::try_new(Arc::clone(schema), arrays.collect())
}
