//! A table function that hands decoded batches to DuckDB.
//!
//! DuckDB's appender copies and validates every string, parses JSON again, and buffers the rows
//! once more before it inserts them. This writes them straight into the vectors of an `INSERT`.

use std::collections::{BTreeMap, VecDeque};
use std::error::Error;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use duckdb::Connection;
use duckdb::core::{DataChunkHandle, LogicalTypeHandle, LogicalTypeId};
use duckdb::vtab::{BindInfo, InitInfo, TableFunctionInfo, VTab};

use super::commit::Work;
use super::vector::{self, VECTOR_ROWS, Vector};
use crate::decode::batch::{Slice, take_rows};
use crate::plan::Plan;
use crate::plan::columns::Column;

pub const FUNCTION: &str = "_airbyte_feed";

/// The rows on offer. SQL names them by number, since it can pass no pointer safely.
static OFFERS: Mutex<BTreeMap<u64, Arc<Rows>>> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// Keeps rows on offer, as `_airbyte_feed(id)` with the columns `c0`, `c1` and so on.
pub struct Feed(u64);

struct Rows {
    plan: Arc<Plan>,
    stream: usize,
    /// Each fills one vector per column.
    chunks: Vec<Vec<Slice>>,
    count: usize,
    threads: usize,
}

struct Scan {
    columns: Vec<u64>,
    next_chunk: AtomicUsize,
}

pub fn register(connection: &Connection) -> duckdb::Result<()> {
    connection.register_table_function::<Rows>(FUNCTION)
}

fn offers() -> MutexGuard<'static, BTreeMap<u64, Arc<Rows>>> {
    OFFERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Feed {
    pub fn new(plan: &Arc<Plan>, work: &Work, threads: usize) -> Self {
        let mut remaining: VecDeque<Slice> = work.rows.iter().cloned().collect();
        let chunks = std::iter::repeat_with(|| take_rows(&mut remaining, VECTOR_ROWS));
        let rows = Rows {
            plan: Arc::clone(plan),
            stream: work.stream,
            chunks: chunks.take_while(|chunk| !chunk.is_empty()).collect(),
            count: work.row_count(),
            threads,
        };
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        offers().insert(id, Arc::new(rows));
        Self(id)
    }

    pub fn id(&self) -> u64 {
        self.0
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        offers().remove(&self.0);
    }
}

impl Rows {
    fn columns(&self) -> &[Column] {
        &self.plan.streams[self.stream].columns
    }
}

impl VTab for Rows {
    type BindData = Arc<Rows>;
    type InitData = Scan;

    fn parameters() -> Option<Vec<LogicalTypeHandle>> {
        Some(vec![LogicalTypeId::Bigint.into()])
    }

    fn supports_pushdown() -> bool {
        true
    }

    fn bind(bind: &BindInfo) -> Result<Arc<Rows>, Box<dyn Error>> {
        let rows = offers().get(&(bind.get_parameter(0).to_int64() as u64)).cloned().ok_or("no such feed")?;
        for (index, column) in rows.columns().iter().enumerate() {
            bind.add_result_column(&format!("c{index}"), vector::logical_type(column));
        }
        bind.set_cardinality(rows.count as u64, true);
        Ok(rows)
    }

    #[allow(unsafe_code)]
    fn init(init: &InitInfo) -> Result<Scan, Box<dyn Error>> {
        // SAFETY: DuckDB keeps what `bind` returned alive for the whole query.
        let rows = unsafe { &*init.get_bind_data::<Arc<Rows>>() };
        init.set_max_threads(rows.threads.min(rows.chunks.len()).max(1) as u64);
        Ok(Scan { columns: init.get_column_indices(), next_chunk: AtomicUsize::new(0) })
    }

    #[allow(unsafe_code)]
    fn func(function: &TableFunctionInfo<Self>, output: &mut DataChunkHandle) -> Result<(), Box<dyn Error>> {
        let (rows, scan) = (function.get_bind_data(), function.get_init_data());
        let chunk = rows.chunks.get(scan.next_chunk.fetch_add(1, Ordering::Relaxed)).map_or(&[][..], Vec::as_slice);
        for (place, &index) in scan.columns.iter().enumerate() {
            // A query that needs no column asks for a row id, which it never reads.
            if let Some(column) = rows.columns().get(index as usize) {
                let vector = Vector { chunk: output, place, slices: chunk };
                // SAFETY: `bind` declared the column from the plan that decoded it, and the query holds on to `rows`.
                unsafe { vector.fill(column, index as usize, rows.plan.run) };
            }
        }
        output.set_len(chunk.iter().map(|slice| slice.rows.len()).sum());
        Ok(())
    }
}
