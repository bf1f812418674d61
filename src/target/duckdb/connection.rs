//! One connection to a target. Every result comes back as Arrow.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::ArrowError;

use super::scan::Scan;
use crate::error::{Error, Result};
use crate::schema::rows::selected_rows;
use crate::schema::table::TableColumn;
use crate::sql::Sql;
use crate::target::{SharedConnection, Target};

pub struct Connection {
    pub(super) target: Arc<dyn Target>,
    pub(super) inner: SharedConnection,
    /// See [`Target::session`].
    pub(super) session: Option<String>,
    pub sql: Sql,
}

/// Uploaded rows, which SQL can read for as long as this lives.
pub struct Relation {
    /// What to put after `FROM`.
    pub sql: String,
    pub _backing: Box<dyn Any>,
}

impl Relation {
    pub fn scan(batches: Vec<RecordBatch>) -> Self {
        Self::parallel_scan(batches, usize::MAX, 1)
    }

    /// Rows that fill several row groups are read, and so compressed, on up to this many threads.
    pub fn parallel_scan(batches: Vec<RecordBatch>, row_group_rows: usize, threads: usize) -> Self {
        let row_groups = batches.iter().map(selected_rows).sum::<usize>() / row_group_rows;
        let scan = Scan::new(batches, row_groups.clamp(1, threads));
        Self { sql: scan.relation(), _backing: Box::new(scan) }
    }
}

/// Runs a statement on this thread. An error is the engine's text.
pub fn run(connection: &SharedConnection, statement: &str) -> Result<Vec<RecordBatch>, String> {
    let connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
    let batches = connection.prepare(statement).and_then(|mut prepared| {
        prepared.raw_execute()?;
        std::iter::from_fn(|| prepared.step().transpose()).map(|rows| rows.map(RecordBatch::from)).collect()
    });
    batches.map_err(|error: duckdb::Error| error.to_string())
}

impl Connection {
    pub fn open(target: &Arc<dyn Target>) -> Result<Self> {
        let (inner, database) = target.connect()?;
        let inner = Arc::new(Mutex::new(inner));
        Ok(Self { target: Arc::clone(target), session: target.session(&inner), inner, sql: Sql::new(&database) })
    }

    pub fn execute(&self, statement: &str) -> Result<()> {
        self.query(statement).map(drop)
    }

    pub fn query(&self, statement: &str) -> Result<Vec<RecordBatch>> {
        self.target.run(&self.inner, statement)
    }

    /// The values of each row, as text.
    pub fn query_text<const N: usize>(&self, statement: &str) -> Result<Vec<[Option<String>; N]>> {
        as_text(&self.query(statement)?)
    }

    /// The one number that a query gives, or how many rows a statement changed.
    pub fn query_number(&self, statement: &str) -> Result<u64> {
        match &self.query_text(statement)?[..] {
            [[number]] => parse_number(number),
            _ => Err(Error::bug("a query returned no number")),
        }
    }

    /// Stored rows as batches that hold these columns just as decoded ones do. Other columns stay as they come.
    pub fn query_rows(&self, statement: &str, columns: &[TableColumn]) -> Result<Vec<RecordBatch>> {
        let Ok(batches) = self.query(statement)?.iter().map(|batch| conform(batch, columns)).collect() else {
            // Arrow's text may quote a value.
            return Err(Error::bug("stored rows did not have their columns' types"));
        };
        Ok(batches)
    }

    pub fn upload(&self, batches: Vec<RecordBatch>) -> Result<Relation> {
        self.target.upload(&self.inner, batches)
    }
}

pub fn as_text<const N: usize>(batches: &[RecordBatch]) -> Result<Vec<[Option<String>; N]>> {
    let mut rows = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter().map(|column| cast(column, &DataType::Utf8));
        let columns: [_; N] = (columns.collect::<Result<Vec<_>, _>>()?.try_into())
            .map_err(|_| Error::bug("a query returned the wrong number of columns"))?;
        let mut columns = columns.each_ref().map(|column| column.as_string::<i32>().iter());
        let mut next_row = || columns.each_mut().map(|values| values.next().flatten().map(str::to_owned));
        rows.extend((0..batch.num_rows()).map(|_| next_row()));
    }
    Ok(rows)
}

pub fn parse_number(text: &Option<String>) -> Result<u64> {
    text.as_deref().unwrap_or_default().parse().map_err(Error::bug)
}

fn conform(batch: &RecordBatch, columns: &[TableColumn]) -> Result<RecordBatch, ArrowError> {
    let wanted = |field: &Field| match columns.iter().find(|column| column.name == *field.name()) {
        Some(column) => column.column_type.arrow_field(&column.name),
        None => field.clone(),
    };
    let fields: Vec<Field> = batch.schema_ref().fields().iter().map(|field| wanted(field)).collect();
    let exactly = CastOptions { safe: false, ..CastOptions::default() };
    let arrays =
        batch.columns().iter().zip(&fields).map(|(array, field)| cast_with_options(array, field.data_type(), &exactly));
    let arrays = arrays.collect::<Result<_, _>>()?;
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)
}
