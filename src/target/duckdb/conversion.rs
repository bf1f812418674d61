//! Runs a rebuild or a backfill. Only the columns that change pass through the connector, a page at a time.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;

use super::connection::{Connection, parse_number};
use crate::decode::convert::Converter;
use crate::error::Result;
use crate::plan::steps::{Conversion, RowCounts};
use crate::schema::table::{Table, TableColumn};

const PAGE_BYTES: u64 = 16 << 20;

/// A range of row ids.
type Page = RangeInclusive<u64>;

impl Connection {
    pub(super) fn rebuild(&self, conversion: &Conversion) -> Result<RowCounts> {
        self.execute(&self.sql.create_rebuilt(conversion))?;
        let counts = self.convert(conversion, |columns, page, relation| {
            self.sql.copy_converted(conversion, columns, page, relation)
        })?;
        self.sql.finish_rebuild(conversion).iter().try_for_each(|statement| self.execute(statement))?;
        Ok(counts)
    }

    pub(super) fn backfill(&self, conversion: &Conversion) -> Result<RowCounts> {
        self.convert(conversion, |columns, _, relation| self.sql.update_converted(&conversion.new, columns, relation))
    }

    /// `write` gives the statement that stores a page's converted columns.
    fn convert(
        &self,
        conversion: &Conversion,
        write: impl Fn(&[TableColumn], &Page, &str) -> String,
    ) -> Result<RowCounts> {
        let (from, to) = (conversion.inputs(), conversion.columns.iter().map(TableColumn::from).collect::<Vec<_>>());
        let mut converter = Converter::refilling(&from, &conversion.columns, &conversion.fields);
        for page in self.pages(&conversion.old)? {
            let stored = self.query_rows(&self.sql.read_for_conversion(&conversion.old, &from, &page), &from)?;
            let converted = stored.iter().map(|stored| with_row_ids(&converter.convert(stored)?, stored));
            let relation = self.upload(converted.collect::<Result<_>>()?)?;
            self.execute(&write(&to, &page, &relation.sql))?;
        }
        Ok(RowCounts { unfit_values: converter.changed_values(), ..RowCounts::default() })
    }

    fn pages(&self, table: &Table) -> Result<Vec<Page>> {
        let (mut pages, mut page_bytes) = (Vec::<Page>::new(), 0);
        for [first, last, bytes] in self.query_text(&self.sql.measure_buckets(table))? {
            let (first, last, bytes) = (parse_number(&first)?, parse_number(&last)?, parse_number(&bytes)?);
            page_bytes += bytes;
            match pages.last_mut() {
                Some(page) if page_bytes <= PAGE_BYTES => *page = *page.start()..=last,
                _ => {
                    pages.push(first..=last);
                    page_bytes = bytes;
                }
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
