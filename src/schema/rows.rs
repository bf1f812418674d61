//! Rows on their way to a table.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use uuid::Uuid;

use super::metadata::RAW_ID;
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

/// A row's raw id, which an adopted table holds as text. It is nil in a row that a user added without one.
pub fn raw_id(batch: &RecordBatch, row: usize) -> Uuid {
    let ids = batch.column_by_name(RAW_ID).filter(|ids| ids.is_valid(row));
    let id = ids.map(|ids| match ids.as_fixed_size_binary_opt() {
        Some(ids) => Uuid::from_slice(ids.value(row)),
        None => Uuid::try_parse(ids.as_string::<i32>().value(row)),
    });
    id.and_then(Result::ok).unwrap_or_default()
}
