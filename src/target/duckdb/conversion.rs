//! Runs a rebuild or a backfill. Only the columns that change pass through the connector, a page at a time.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;

use super::connection::{Connection, parse_number};
use crate::decode::convert::Converter;
use crate::error::Result;
use crate::plan::steps::{Conversion, RowCounts};
use crate::schema::ColumnType;
use crate::schema::metadata::ROW_HANDLE;
use crate::schema::table::{Table, TableColumn};

const PAGE_BYTES: usize = 16 << 20;
/// Pages are made of whole buckets of this many row ids.
const BUCKET_ROWS: usize = 128;

struct Page {
    row_ids: RangeInclusive<u64>,
    bytes: usize,
    /// The average in its largest bucket.
    row_bytes: usize,
}

impl Connection {
    pub(super) fn rebuild(&self, conversion: &Conversion) -> Result<RowCounts> {
        let (pages, outputs) = (self.pages(&conversion.old)?, conversion.outputs());
        if conversion.allows_alter() && pages.iter().any(|page| !self.target.can_copy(page.row_bytes)) {
            return self.alter_in_place(conversion, &pages);
        }
        self.execute(&self.sql.create_rebuilt(conversion))?;
        let copy = |page: &Page, relation: &str| self.sql.copy_converted(conversion, &outputs, &page.row_ids, relation);
        let counts = self.convert(conversion, &pages, copy)?;
        self.sql.finish_rebuild(conversion).iter().try_for_each(|statement| self.execute(statement))?;
        Ok(counts)
    }

    pub(super) fn backfill(&self, conversion: &Conversion) -> Result<RowCounts> {
        let (pages, outputs) = (self.pages(&conversion.old)?, conversion.outputs());
        self.convert(conversion, &pages, |_, relation| self.sql.update_converted(&conversion.new, &outputs, relation))
    }

    /// Leaves the other columns where they are. The converted values wait in a table while the types change.
    fn alter_in_place(&self, conversion: &Conversion, pages: &[Page]) -> Result<RowCounts> {
        let (sql, outputs) = (&self.sql, conversion.outputs());
        let columns = [&outputs[..], &[TableColumn::new(ROW_HANDLE, ColumnType::BigInt)]].concat();
        let scratch = Table::new(conversion.scratch_name(), columns.clone());
        self.execute(&sql.create(&scratch))?;
        let counts = self.convert(conversion, pages, |_, relation| sql.insert_rows(&scratch, &columns, relation))?;
        sql.alter_types(conversion).iter().try_for_each(|statement| self.execute(statement))?;
        self.execute(&sql.update_converted(&conversion.new, &outputs, &sql.table(&scratch.name)))?;
        self.execute(&sql.drop(&scratch.name))?;
        Ok(counts)
    }

    /// `write` gives the statement that stores a page's converted columns.
    fn convert(
        &self,
        conversion: &Conversion,
        pages: &[Page],
        write: impl Fn(&Page, &str) -> String,
    ) -> Result<RowCounts> {
        let inputs = conversion.inputs();
        let mut converter = Converter::refilling(&inputs, &conversion.columns, &conversion.fields);
        for page in pages {
            let query = self.sql.read_for_conversion(&conversion.old, &inputs, &page.row_ids);
            let stored = self.query_rows(&query, &inputs)?;
            let converted = stored.iter().map(|stored| with_row_ids(&converter.convert(stored)?, stored));
            let relation = self.upload(converted.collect::<Result<_>>()?)?;
            self.execute(&write(page, &relation.sql))?;
        }
        Ok(RowCounts { unfit_values: converter.changed_values(), ..RowCounts::default() })
    }

    fn pages(&self, table: &Table) -> Result<Vec<Page>> {
        let mut pages: Vec<Page> = Vec::new();
        for [first, last, bytes] in self.query_text(&self.sql.measure_buckets(table, BUCKET_ROWS))? {
            let (first, last, bytes) = (parse_number(&first)?, parse_number(&last)?, parse_number(&bytes)? as usize);
            let row_bytes = bytes / BUCKET_ROWS;
            match pages.last_mut().filter(|page| page.bytes + bytes <= PAGE_BYTES) {
                Some(page) => {
                    page.row_ids = *page.row_ids.start()..=last;
                    (page.bytes, page.row_bytes) = (page.bytes + bytes, page.row_bytes.max(row_bytes));
                }
                None => pages.push(Page { row_ids: first..=last, bytes, row_bytes }),
            }
        }
        Ok(pages)
    }
}

/// The `converted` rows, with the last column of those that they were made from.
fn with_row_ids(converted: &RecordBatch, stored: &RecordBatch) -> Result<RecordBatch> {
    let last = stored.num_columns() - 1;
    let fields = [&converted.schema_ref().fields()[..], &stored.schema_ref().fields()[last..]].concat();
    let arrays = [converted.columns(), &stored.columns()[last..]].concat();
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
}
