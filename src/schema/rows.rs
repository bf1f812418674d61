//! Rows on their way to a table.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::ArrowError;
use uuid::Uuid;

use super::metadata::{IS_SELECTED, RAW_ID};
use super::table::TableColumn;

/// What Arrow's headers and alignment take for each array, however few its values.
const BYTES_PER_ARRAY: usize = 256;

/// Batches in order of arrival, none of them empty.
#[derive(Debug, Clone, Default)]
pub struct Rows {
    /// The batches' columns, with the types that they have in the database.
    pub columns: Arc<[TableColumn]>,
    pub batches: Vec<RecordBatch>,
}

impl Rows {
    pub fn new(columns: &Arc<[TableColumn]>, batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        Self {
            columns: Arc::clone(columns),
            batches: batches.into_iter().filter(|batch| batch.num_rows() > 0).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn len(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    pub fn bytes(&self) -> usize {
        self.batches.iter().map(batch_bytes).sum()
    }
}

/// The memory that a batch takes, or its share of that if it is a slice.
pub fn batch_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|array| array_bytes(array) + BYTES_PER_ARRAY).sum()
}

/// Arrow's own measure allocates, which shows with hundreds of columns.
fn array_bytes(array: &dyn Array) -> usize {
    if let Some(offsets) = array.as_string_opt::<i32>().map(|texts| texts.value_offsets()) {
        size_of_val(offsets) + (offsets[array.len()] - offsets[0]) as usize
    } else if let Some(width) = array.data_type().primitive_width() {
        width * array.len()
    } else {
        array.to_data().get_slice_memory_size().unwrap_or_default()
    }
}

/// Marks the rows to upload. `mask` has an entry for each row of all the batches. Unlike a filter, this copies nothing.
pub fn select(batches: &[RecordBatch], mask: Vec<bool>) -> Result<Vec<RecordBatch>, ArrowError> {
    let Some(first) = batches.first().filter(|_| mask.contains(&false)) else { return Ok(batches.to_vec()) };
    let fields = first.schema_ref().fields().iter().cloned();
    let flag = Arc::new(Field::new(IS_SELECTED, DataType::Boolean, true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields.chain([flag]))));

    let mut mask = mask.into_iter();
    let masks = batches.iter().map(|batch| (batch, Vec::from_iter(mask.by_ref().take(batch.num_rows()))));
    let mark = |(batch, mask): (&RecordBatch, Vec<bool>)| {
        RecordBatch::try_new(Arc::clone(&schema), [batch.columns(), &[Arc::new(BooleanArray::from(mask))]].concat())
    };
    masks.filter(|(_, mask)| mask.contains(&true)).map(mark).collect()
}

pub fn selected_rows(batch: &RecordBatch) -> usize {
    batch.column_by_name(IS_SELECTED).map_or(batch.num_rows(), |mask| mask.as_boolean().true_count())
}

/// A row's raw id, which an adopted table holds as text. It is nil in a row that a user added without one.
pub fn raw_id(batch: &RecordBatch, row: usize) -> Uuid {
    batch.column_by_name(RAW_ID).map_or(Uuid::nil(), |ids| raw_id_in(ids, row))
}

pub fn raw_id_in(ids: &dyn Array, row: usize) -> Uuid {
    let id = ids.is_valid(row).then(|| match ids.as_fixed_size_binary_opt() {
        Some(ids) => Uuid::from_slice(ids.value(row)),
        None => Uuid::try_parse(ids.as_string::<i32>().value(row)),
    });
    id.and_then(Result::ok).unwrap_or_default()
}
