//! Writes rows to the journal as Arrow IPC, and reads leftover rows back a page at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryBuilder, Int64Builder, RecordBatch, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use arrow::ipc::MetadataVersion;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use uuid::Uuid;

use super::connection::Connection;
use super::database::Database;
use crate::error::Result;
use crate::plan::leftovers::{Leftover, Store};
use crate::schema::rows::{Rows, batch_bytes, raw_id};
use crate::target::BatchSize;

/// DuckDB reads many values at once, so each is kept to about one block.
const BLOB_BYTES: usize = 240 << 10;
/// How many rows of a table are read to learn their size.
const SAMPLE_ROWS: usize = 32;

impl Connection {
    /// One `INSERT` for the rows of all streams, each given with the id of its `Pending`.
    pub(super) fn append_to_journal(&self, streams: &[(&str, &Rows)]) -> Result<()> {
        let (mut ids, mut last_raw_ids) = (StringBuilder::new(), StringBuilder::new());
        let (mut row_counts, mut byte_counts) = (Int64Builder::new(), Int64Builder::new());
        let mut blobs = BinaryBuilder::new();
        for (id, rows) in streams {
            for part in rows.batches.iter().flat_map(cut_into_blobs) {
                let blob = encode(&part)?;
                ids.append_value(id);
                last_raw_ids.append_value(raw_id(&part, part.num_rows() - 1).to_string());
                row_counts.append_value(part.num_rows() as i64);
                byte_counts.append_value(blob.len() as i64);
                blobs.append_value(blob);
            }
        }
        let relation = self.upload(vec![RecordBatch::try_from_iter([
            ("pending_id", Arc::new(ids.finish()) as ArrayRef),
            ("last_raw_id", Arc::new(last_raw_ids.finish())),
            ("row_count", Arc::new(row_counts.finish())),
            ("byte_count", Arc::new(byte_counts.finish())),
            ("batch", Arc::new(blobs.finish())),
        ])?])?;
        self.execute(&self.sql.append_to_journal(&relation.sql))
    }

    fn read_journal(&self, id: &str, after: Uuid, size: BatchSize) -> Result<Vec<RecordBatch>> {
        let end = self.query_text(&self.sql.end_of_journal_page(id, after, size.rows, size.bytes))?;
        let [[Some(through)]] = &end[..] else { return Ok(Vec::new()) };
        let mut batches = Vec::new();
        for blobs in self.query(&self.sql.read_journal(id, after, through))? {
            for blob in cast(blobs.column(0), &DataType::Binary)?.as_binary::<i32>().iter().flatten() {
                batches.extend(StreamReader::try_new(blob, None)?.collect::<Result<Vec<_>, _>>()?);
            }
        }
        batches.sort_by_cached_key(|batch| raw_id(batch, 0));
        Ok(batches)
    }
}

impl Database {
    /// The leftover rows that follow a raw id, in order of arrival. There are none after the last.
    pub fn read_page(
        &self,
        Leftover { store, columns, .. }: &Leftover,
        after: Uuid,
        size: BatchSize,
    ) -> Result<Vec<RecordBatch>> {
        self.with_connection(|connection| match store {
            Store::Journal(id) => connection.read_journal(id, after, size),
            Store::Table(rows) => {
                let read =
                    |count| connection.query_rows(&connection.sql.read_page(rows, columns, after, count), columns);
                let sample_bytes: usize = read(SAMPLE_ROWS)?.iter().map(batch_bytes).sum();
                read((size.bytes / (sample_bytes / SAMPLE_ROWS).max(1)).clamp(1, size.rows))
            }
        })
    }
}

fn cut_into_blobs(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows().div_ceil(batch_bytes(batch).div_ceil(BLOB_BYTES));
    (0..batch.num_rows()).step_by(rows).map(move |start| batch.slice(start, rows.min(batch.num_rows() - start)))
}

fn encode(batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let tightly_packed = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), tightly_packed)?;
    writer.write(batch)?;
    writer.into_inner()
}
