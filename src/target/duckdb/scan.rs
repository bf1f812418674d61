//! A table function that scans Arrow batches. All of the crate's `unsafe` is in this file.
//!
//! DuckDB's own Arrow import makes the vectors, so strings are neither copied nor validated again,
//! and JSON is not parsed again. The `duckdb` crate's table function would keep every batch until
//! the process exits (<https://github.com/duckdb/duckdb-rs/pull/853>).
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::CStr;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{fs, io, ptr};

use arrow::array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use duckdb::core::{DataChunkHandle, LogicalTypeHandle, LogicalTypeId};
use duckdb::vtab::{BindInfo, InitInfo, TableFunctionInfo, VTab};
use duckdb::{Connection, ffi};

use crate::schema::metadata::IS_SELECTED;
use crate::schema::rows::batch_bytes;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FUNCTION: &str = "_airbyte_scan";
/// DuckDB's vector size.
const CHUNK_ROWS: usize = 2048;
/// Operators copy a chunk at a time, so one of large values has fewer rows.
const CHUNK_BYTES: usize = 2 << 20;

/// The live scans. SQL names them by number, since it can pass no pointer safely.
static REGISTRY: Mutex<BTreeMap<u64, Arc<Table>>> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// Lets every connection to this connection's database read a [`Scan`].
pub fn register(connection: &Connection) -> duckdb::Result<()> {
    connection.register_table_function::<Table>(FUNCTION)
}

/// Batches that SQL can read, any number of times, for as long as this lives.
pub struct Scan {
    id: u64,
    has_selection: bool,
}

impl Scan {
    /// Takes at least one batch, all of one schema. With one thread, rows keep their order.
    pub fn new(batches: Vec<RecordBatch>, threads: usize) -> Self {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let has_selection = batches.first().is_some_and(|batch| batch.column_by_name(IS_SELECTED).is_some());
        let table = Table { chunks: cut_into_chunks(&batches), batches, threads };
        registry().insert(id, Arc::new(table));
        Self { id, has_selection }
    }

    /// What to put after `FROM`. Its columns have the batches' names.
    pub fn relation(&self) -> String {
        let scan = format!("{FUNCTION}({})", self.id);
        if self.has_selection {
            format!("(SELECT * EXCLUDE ({IS_SELECTED}) FROM {scan} WHERE {IS_SELECTED})")
        } else {
            scan
        }
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        registry().remove(&self.id);
    }
}

fn registry() -> MutexGuard<'static, BTreeMap<u64, Arc<Table>>> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Table {
    batches: Vec<RecordBatch>,
    chunks: Vec<Chunk>,
    threads: usize,
}

/// The rows that fill one vector of each column.
#[derive(Default)]
struct Chunk {
    /// Each is a batch's index, and some of its rows.
    parts: Vec<(usize, Range<usize>)>,
    rows: usize,
    bytes: usize,
}

/// Splits large batches evenly, and joins small ones.
fn cut_into_chunks(batches: &[RecordBatch]) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    let mut chunk = Chunk::default();
    for (index, batch) in batches.iter().enumerate().filter(|(_, batch)| batch.num_rows() > 0) {
        let (rows, bytes) = (batch.num_rows(), batch_bytes(batch));
        let part_rows = rows.div_ceil(rows.div_ceil(CHUNK_ROWS).max(bytes.div_ceil(CHUNK_BYTES)));
        for start in (0..rows).step_by(part_rows) {
            let part = start..rows.min(start + part_rows);
            let part_bytes = bytes / rows * part.len();
            if chunk.rows > 0 && (chunk.rows + part.len() > CHUNK_ROWS || chunk.bytes + part_bytes > CHUNK_BYTES) {
                chunks.push(std::mem::take(&mut chunk));
            }
            chunk.rows += part.len();
            chunk.bytes += part_bytes;
            chunk.parts.push((index, part));
        }
    }
    chunks.extend((chunk.rows > 0).then_some(chunk));
    chunks
}

impl Table {
    fn column(&self, chunk: &Chunk, column: usize) -> Result<ArrayRef> {
        let slice =
            |(batch, rows): &(usize, Range<usize>)| self.batches[*batch].column(column).slice(rows.start, rows.len());
        let mut slices: Vec<ArrayRef> = chunk.parts.iter().map(slice).collect();
        // These would be exported with an offset, and DuckDB then reads a byte past their NULL mask.
        // A second slice makes `concat` copy them.
        if slices[0].data_type().is_nested() || *slices[0].data_type() == DataType::Boolean {
            slices.push(slices[0].slice(0, 0));
        }
        Ok(concat(&slices.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }
}

/// One pass over a table.
struct Cursor {
    /// For each column that the query reads, its index and its import.
    columns: Vec<Option<(usize, ColumnImport)>>,
    next_chunk: AtomicUsize,
}

impl VTab for Table {
    type BindData = Arc<Table>;
    type InitData = Cursor;

    fn parameters() -> Option<Vec<LogicalTypeHandle>> {
        Some(vec![LogicalTypeId::Bigint.into()])
    }

    fn supports_pushdown() -> bool {
        true
    }

    fn bind(bind: &BindInfo) -> Result<Arc<Table>> {
        let table = registry().get(&(bind.get_parameter(0).to_int64() as u64)).cloned().ok_or("no such scan")?;
        let fields = table.batches.first().ok_or("a scan needs a batch")?.schema_ref().fields();
        if table.batches.iter().any(|batch| batch.schema_ref().fields() != fields) {
            return Err("the batches of a scan differ in their schema".into());
        }
        for field in fields {
            bind.add_result_column(field.name(), logical_type(field)?);
        }
        bind.set_cardinality(table.chunks.iter().map(|chunk| chunk.rows as u64).sum(), true);
        Ok(table)
    }

    fn init(init: &InitInfo) -> Result<Cursor> {
        // SAFETY: DuckDB keeps what `bind` returned alive for the whole query.
        let table = unsafe { &*init.get_bind_data::<Arc<Table>>() };
        init.set_max_threads(table.threads.min(table.chunks.len()).max(1) as u64);
        // A query that needs no column asks for a row id, which it never reads.
        let import = |index: u64| {
            let field = table.batches[0].schema_ref().fields().get(index as usize)?;
            Some(ColumnImport::new(field).map(|import| (index as usize, import)))
        };
        let columns = init.get_column_indices().into_iter().map(|index| import(index).transpose());
        Ok(Cursor { columns: columns.collect::<Result<_>>()?, next_chunk: AtomicUsize::new(0) })
    }

    fn func(function: &TableFunctionInfo<Self>, output: &mut DataChunkHandle) -> Result<()> {
        let (table, cursor) = (function.get_bind_data(), function.get_init_data());
        let Some(chunk) = table.chunks.get(cursor.next_chunk.fetch_add(1, Ordering::Relaxed)) else {
            output.set_len(0);
            return Ok(());
        };
        for (place, column) in cursor.columns.iter().enumerate() {
            if let Some((index, import)) = column {
                // SAFETY: `bind` declared the output's column from the field that the import was made for.
                unsafe { import.fill(output, place, table.column(chunk, *index)?)? };
            }
        }
        output.set_len(chunk.rows);
        Ok(())
    }
}

/// The type that DuckDB's import gives a field. Fields for which that is not certain are refused.
fn logical_type(field: &Field) -> Result<LogicalTypeHandle> {
    let id = match (field.data_type(), field.extension_type_name()) {
        (DataType::Boolean, None) => LogicalTypeId::Boolean,
        (DataType::Int32, None) => LogicalTypeId::Integer,
        (DataType::Int64, None) => LogicalTypeId::Bigint,
        (DataType::Float64, None) => LogicalTypeId::Double,
        (DataType::Date32, None) => LogicalTypeId::Date,
        (DataType::Timestamp(TimeUnit::Microsecond, None), None) => LogicalTypeId::Timestamp,
        (DataType::Timestamp(TimeUnit::Microsecond, Some(zone)), None) if !zone.is_empty() => {
            LogicalTypeId::TimestampTZ
        }
        (DataType::Time64(TimeUnit::Microsecond), None) => LogicalTypeId::Time,
        (DataType::Utf8, None) => LogicalTypeId::Varchar,
        (DataType::Binary, None) => LogicalTypeId::Blob,
        (DataType::FixedSizeBinary(16), Some("arrow.uuid")) => LogicalTypeId::Uuid,
        (DataType::Utf8, Some("arrow.json")) => {
            let mut json = LogicalTypeHandle::from(LogicalTypeId::Varchar);
            json.set_alias("JSON");
            return Ok(json);
        }
        (&DataType::Decimal128(precision @ 1..=38, scale), None) if (0..=precision as i8).contains(&scale) => {
            return Ok(LogicalTypeHandle::decimal(precision, scale as u8));
        }
        (DataType::List(item), None) => return Ok(LogicalTypeHandle::list(&logical_type(item)?)),
        (DataType::Struct(members), None) if !members.is_empty() => {
            let members = members.iter().map(|member| Ok((member.name().as_str(), logical_type(member)?)));
            return Ok(LogicalTypeHandle::struct_type(&members.collect::<Result<Vec<_>>>()?));
        }
        (other, _) => return Err(format!("a scan cannot read the Arrow type {other}").into()),
    };
    Ok(id.into())
}

/// Turns one field's arrays into vectors.
///
/// Columns are imported one by one, since DuckDB lets only a chunk's first vector own the Arrow data.
struct ColumnImport {
    field: FieldRef,
    connection: ffi::duckdb_connection,
    schema: ffi::duckdb_arrow_converted_schema,
}

// SAFETY: an import only reads the converted schema and the connection's settings, and nothing changes either.
unsafe impl Send for ColumnImport {}
// SAFETY: as for `Send`.
unsafe impl Sync for ColumnImport {}

impl ColumnImport {
    fn new(field: &FieldRef) -> Result<Self> {
        let connection = IMPORT_CONNECTION.as_ref().ok_or("DuckDB cannot open a database in memory")?.0;
        let mut exported = FFI_ArrowSchema::try_from(DataType::Struct([Arc::clone(field)].into()))?;
        let mut schema = ptr::null_mut();
        // SAFETY: both crates declare the struct of Arrow's C interface, and DuckDB only reads it.
        unsafe { check(ffi::duckdb_schema_from_arrow(connection, (&raw mut exported).cast(), &mut schema))? };
        Ok(Self { field: Arc::clone(field), connection, schema })
    }

    /// # Safety
    ///
    /// The column of `output` at `place` must have the field's [`logical_type`].
    unsafe fn fill(&self, output: &mut DataChunkHandle, place: usize, array: ArrayRef) -> Result<()> {
        let wrapped = StructArray::try_new([Arc::clone(&self.field)].into(), vec![array], None)?;
        let mut exported = FFI_ArrowArray::new(&wrapped.into());
        let mut chunk = ptr::null_mut();
        // SAFETY: `try_new` has checked the array against the field. DuckDB takes over the export, and
        // releases it when the last vector that refers to it is gone.
        unsafe {
            let exported = (&raw mut exported).cast();
            check(ffi::duckdb_data_chunk_from_arrow(self.connection, exported, self.schema, &mut chunk))?;
            let vector = ffi::duckdb_data_chunk_get_vector(output.get_ptr(), place as u64);
            ffi::duckdb_vector_reference_vector(vector, ffi::duckdb_data_chunk_get_vector(chunk, 0));
            ffi::duckdb_destroy_data_chunk(&mut chunk);
        }
        Ok(())
    }
}

impl Drop for ColumnImport {
    fn drop(&mut self) {
        // SAFETY: this is the schema's only owner.
        unsafe { ffi::duckdb_destroy_arrow_converted_schema(&mut self.schema) };
    }
}

struct RawConnection(ffi::duckdb_connection);

// SAFETY: it runs no query, and is never closed.
unsafe impl Send for RawConnection {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawConnection {}

/// The import needs a connection, and the `duckdb` crate lends none of its own. Any database will do.
static IMPORT_CONNECTION: LazyLock<Option<RawConnection>> = LazyLock::new(|| {
    let (mut config, mut database, mut connection) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
    // SAFETY: each handle is used only after the call that makes it has succeeded. The connection keeps its database.
    unsafe {
        let is_open = ffi::duckdb_create_config(&mut config) == ffi::DuckDBSuccess
            && ffi::duckdb_set_config(config, c"threads".as_ptr(), c"1".as_ptr()) == ffi::DuckDBSuccess
            && ffi::duckdb_open_ext(ptr::null(), &mut database, config, ptr::null_mut()) == ffi::DuckDBSuccess
            && ffi::duckdb_connect(database, &mut connection) == ffi::DuckDBSuccess;
        ffi::duckdb_destroy_config(&mut config);
        ffi::duckdb_close(&mut database);
        is_open.then_some(RawConnection(connection))
    }
});

/// # Safety
///
/// `error` must be null, or an error that the caller owns.
unsafe fn check(mut error: ffi::duckdb_error_data) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the message is copied before its owner is destroyed.
    unsafe {
        let message = CStr::from_ptr(ffi::duckdb_error_data_message(error)).to_string_lossy().into_owned();
        ffi::duckdb_destroy_error_data(&mut error);
        Err(message.into())
    }
}

/// Sets `HOME` for DuckDB's extensions, which read it themselves. Fails once a second thread has started.
pub fn set_home(home: &Path) -> io::Result<()> {
    if fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() > 1) {
        return Err(io::Error::other("HOME cannot be set while other threads run"));
    }
    // SAFETY: on Linux no other thread exists to read the environment. macOS locks it.
    unsafe { std::env::set_var("HOME", home) };
    Ok(())
}

#[cfg(test)]
#[path = "scan_tests.rs"]
mod tests;
