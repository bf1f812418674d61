//! A table function that hands decoded batches to DuckDB.
//!
//! DuckDB's appender copies and validates every string, parses JSON again, and buffers the rows
//! once more before it inserts them. This writes them straight into the vectors of an `INSERT`.

use std::collections::{BTreeMap, VecDeque};
use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use duckdb::Connection;
use duckdb::core::{DataChunkHandle, LogicalTypeHandle, LogicalTypeId};
use duckdb::vtab::{BindInfo, InitInfo, TableFunctionInfo, VTab};

use super::vector::{self, VECTOR_ROWS, Vector};
use crate::decode::batch::{Slice, row_count, take_rows};
use crate::plan::Plan;
use crate::plan::columns::Column;

pub const FUNCTION: &str = "_airbyte_feed";

/// The rows on offer. SQL names them by number, since it can pass no pointer safely.
static OFFERS: Mutex<BTreeMap<u64, Arc<Rows>>> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// Keeps rows on offer, as `_airbyte_feed(id)` with the columns `c0`, `c1` and so on.
pub struct Feed(u64);

/// How the rows will be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// By one scan, in order, whose reader copies them. Each chunk is freed as soon as it has.
    Once,
    /// By any number of scans. They keep the order if they have one thread.
    Repeatedly { threads: usize },
}

/// The rows that fill one vector of each column.
type Chunk = Vec<Slice>;

struct Rows {
    plan: Arc<Plan>,
    stream: usize,
    count: usize,
    reading: Reading,
    /// `None` once the only scan has taken them.
    chunks: Mutex<Option<Vec<Chunk>>>,
}

struct Scan {
    columns: Vec<u64>,
    unread: Mutex<std::vec::IntoIter<Chunk>>,
    /// DuckDB's vectors point into it until the next is asked for.
    last_read: Mutex<Chunk>,
}

pub fn register(connection: &Connection) -> duckdb::Result<()> {
    connection.register_table_function::<Rows>(FUNCTION)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Feed {
    pub fn new(plan: &Arc<Plan>, stream: usize, slices: Vec<Slice>, reading: Reading) -> Self {
        let count = row_count(&slices);
        let mut remaining = VecDeque::from(slices);
        let chunks = std::iter::repeat_with(|| take_rows(&mut remaining, VECTOR_ROWS));
        let chunks = Mutex::new(Some(chunks.take_while(|chunk| !chunk.is_empty()).collect()));
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        lock(&OFFERS).insert(id, Arc::new(Rows { plan: Arc::clone(plan), stream, count, reading, chunks }));
        Self(id)
    }

    pub fn id(&self) -> u64 {
        self.0
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        lock(&OFFERS).remove(&self.0);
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
        let rows = lock(&OFFERS).get(&(bind.get_parameter(0).to_int64() as u64)).cloned().ok_or("no such feed")?;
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
        let (chunks, threads) = match rows.reading {
            Reading::Once => (lock(&rows.chunks).take(), 1),
            Reading::Repeatedly { threads } => (lock(&rows.chunks).clone(), threads),
        };
        let chunks = chunks.ok_or("this feed has been read")?;
        init.set_max_threads(threads.min(chunks.len()).max(1) as u64);
        Ok(Scan {
            columns: init.get_column_indices(),
            unread: Mutex::new(chunks.into_iter()),
            last_read: Mutex::default(),
        })
    }

    #[allow(unsafe_code)]
    fn func(function: &TableFunctionInfo<Self>, output: &mut DataChunkHandle) -> Result<(), Box<dyn Error>> {
        let (rows, scan) = (function.get_bind_data(), function.get_init_data());
        let chunk = lock(&scan.unread).next().unwrap_or_default();
        for (place, &index) in scan.columns.iter().enumerate() {
            // A query that needs no column asks for a row id, which it never reads.
            if let Some(column) = rows.columns().get(index as usize) {
                let vector = Vector { chunk: output, place, slices: &chunk };
                // SAFETY: `bind` declared the column from the plan that decoded it. With one thread the chunk
                // stays in `last_read` until the next call, and with several `rows` holds them all.
                unsafe { vector.fill(column, index as usize, rows.plan.run) };
            }
        }
        output.set_len(row_count(&chunk));
        *lock(&scan.last_read) = chunk;
        Ok(())
    }
}
