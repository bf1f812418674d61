//! A table's row groups, and which of them are worth rewriting.
//!
//! DuckDB starts a new row group after each checkpoint, gives it at least a block, and keeps its
//! deleted rows until none is left. So every sync wastes some room, however little it writes.

use std::collections::HashSet;
use std::ops::Range;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::schema::table::TableName;
use crate::sql::literal;
use crate::target::duckdb::connection::Connection;

/// Rewriting a block must free at least this share of one, which keeps the work in proportion to its gain.
pub const LEAST_GAIN: f64 = 0.25;
/// A row group that wastes a smaller share is never rewritten, not even along with others.
const NEGLIGIBLE_WASTE: f64 = 1.0 / 32.0;
/// More than any value of a fixed size, or a text's offset.
const BYTES_PER_VALUE: u64 = 16;
/// Only row groups up to this size are joined for their half-empty blocks. Larger ones may not fit in memory together.
const MOST_JOINED_BYTES: u64 = 24 << 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RowGroup {
    pub rowids: Range<u64>,
    pub deleted_rows: u64,
    pub blocks: usize,
    pub block_bytes: usize,
    /// An upper bound on its size in memory.
    pub most_bytes: u64,
}

impl RowGroup {
    pub fn rows(&self) -> u64 {
        self.rowids.end - self.rowids.start
    }

    /// In blocks. Its last block is taken to be half empty at least, and an only block all but empty.
    fn waste(&self) -> f64 {
        let unfilled = match self.blocks {
            _ if self.most_bytes > MOST_JOINED_BYTES => 0.0,
            1 => 1.0,
            blocks => (blocks as f64 - self.most_bytes as f64 / self.block_bytes as f64).max(0.5),
        };
        let deleted_share = self.deleted_rows as f64 / self.rows() as f64;
        unfilled + (self.blocks as f64 - unfilled) * deleted_share
    }
}

/// The row groups to rewrite, in their order. They start a new one, which wastes a block unless it `is_shared`.
pub fn worth_rewriting(mut groups: Vec<RowGroup>, is_shared: bool) -> Vec<RowGroup> {
    let share = |group: &RowGroup| group.waste() / group.blocks as f64;
    groups.retain(|group| share(group) >= NEGLIGIBLE_WASTE);
    groups.sort_by(|one, other| share(other).total_cmp(&share(one)));
    let (mut gain, mut blocks, mut count) = (if is_shared { 0.0 } else { -1.0 }, 0.0, 0);
    for (index, group) in groups.iter().enumerate() {
        (gain, blocks) = (gain + group.waste(), blocks + group.blocks as f64);
        if gain >= blocks * LEAST_GAIN {
            count = index + 1;
        }
    }
    groups.truncate(count);
    groups.sort_by_key(|group| group.rowids.start);
    groups
}

/// What the file holds of a table.
#[derive(Default)]
pub struct Storage {
    /// Generated ones are not stored.
    pub columns: IndexSet<String>,
    /// Without their deleted rows counted.
    pub groups: Vec<RowGroup>,
}

/// This reads most of the table's blocks. It gives nothing if a column hides the built-in `rowid`.
pub fn read(connection: &Connection, table: &TableName, block_bytes: usize) -> Result<Storage> {
    let query = format!(
        "SELECT row_group_id, column_name, column_path, count, stats, block_id, additional_block_ids \
         FROM pragma_storage_info({})",
        literal(&connection.sql.table(table))
    );
    let mut groups: Vec<(u64, u64, HashSet<i64>)> = Vec::new();
    let mut columns = IndexSet::new();
    for batch in connection.query(&query)? {
        let segments = segments(&batch).ok_or_else(|| Error::bug("pragma_storage_info has changed"))?;
        for segment in segments {
            if segment.column.eq_ignore_ascii_case("rowid") {
                return Ok(Storage::default());
            }
            columns.insert(segment.column.to_owned());
            groups.resize_with(groups.len().max(segment.group + 1), Default::default);
            let (rows, most_bytes, blocks) = &mut groups[segment.group];
            // Whatever its type, a column has a NULL mask with an entry for each row.
            *rows += if segment.path == "[0, 0]" { segment.values } else { 0 };
            *most_bytes += if segment.path.ends_with(", 0]") { 0 } else { segment.values * segment.most_value_bytes() };
            blocks.extend(segment.blocks.iter().filter(|block| **block >= 0));
        }
    }
    let mut end = 0;
    let groups = groups.into_iter().map(|(rows, most_bytes, blocks)| {
        end += rows;
        RowGroup { rowids: end - rows..end, deleted_rows: 0, blocks: blocks.len(), block_bytes, most_bytes }
    });
    Ok(Storage { columns, groups: groups.filter(|group| group.blocks > 0 && group.rows() > 0).collect() })
}

/// Some values of one column, or of its NULL mask.
struct Segment<'b> {
    group: usize,
    column: &'b str,
    path: &'b str,
    values: u64,
    statistics: &'b str,
    blocks: Vec<i64>,
}

impl Segment<'_> {
    fn most_value_bytes(&self) -> u64 {
        let longest = self.statistics.rsplit_once("Max String Length: ").map(|(_, rest)| {
            let digits = rest.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default();
            digits.parse().unwrap_or(u32::MAX)
        });
        BYTES_PER_VALUE + u64::from(longest.unwrap_or(0))
    }
}

fn segments(batch: &RecordBatch) -> Option<impl Iterator<Item = Segment<'_>>> {
    let number = |column| batch.column(column).as_primitive_opt::<Int64Type>();
    let text = |column| batch.column(column).as_string_opt::<i32>();
    let (groups, columns, paths, counts, statistics) = (number(0)?, text(1)?, text(2)?, number(3)?, text(4)?);
    let (first_blocks, more_blocks) = (number(5)?, batch.column(6).as_list_opt::<i32>()?);
    let more_ids = more_blocks.values().as_primitive_opt::<Int64Type>()?.values();
    let more = more_blocks.offsets().windows(2).map(|ends| &more_ids[ends[0] as usize..ends[1] as usize]);
    Some(first_blocks.iter().zip(more).enumerate().map(move |(row, (first, more))| Segment {
        group: groups.value(row) as usize,
        column: columns.value(row),
        path: paths.value(row),
        values: counts.value(row) as u64,
        statistics: statistics.value(row),
        blocks: first.iter().chain(more).copied().collect(),
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ROWS_PER_BLOCK: u64 = 1000;

    fn group(start: u64, rows: u64) -> RowGroup {
        let blocks = rows.div_ceil(ROWS_PER_BLOCK) as usize;
        RowGroup { rowids: start..start + rows, deleted_rows: 0, blocks, block_bytes: 256_000, most_bytes: rows * 512 }
    }

    fn live_rows(groups: &[RowGroup]) -> u64 {
        groups.iter().map(|group| group.rows() - group.deleted_rows).sum()
    }

    #[test]
    fn a_small_row_group_after_large_ones_stays() {
        assert_eq!(worth_rewriting(vec![group(0, 50_000), group(50_000, 9_000), group(59_000, 1)], false), []);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        /// Each sync deletes a share of every row group and adds one. The oracle is the size of a fresh copy.
        #[test]
        fn a_table_stays_near_the_size_of_a_fresh_copy_for_work_in_proportion_to_what_is_written(
            syncs in prop::collection::vec((prop_oneof![1..20_u64, 1..5_000_u64, 1..50_000_u64], 0..15_u64), 1..150),
        ) {
            let (mut groups, mut next, mut written, mut rewritten) = (Vec::<RowGroup>::new(), 0, 0, 0);
            for (rows, deleted_percent) in syncs {
                for group in &mut groups {
                    group.deleted_rows += (group.rows() - group.deleted_rows) * deleted_percent / 100;
                }
                groups.push(group(next, rows));
                (next, written) = (next + rows, written + rows.div_ceil(ROWS_PER_BLOCK));

                let chosen = worth_rewriting(groups.clone(), false);
                groups.retain(|group| !chosen.contains(group));
                groups.extend((!chosen.is_empty()).then(|| group(next, live_rows(&chosen))));
                (next, rewritten) = (next + live_rows(&chosen), rewritten + live_rows(&chosen) / ROWS_PER_BLOCK);

                let blocks = groups.iter().map(|group| group.blocks as u64).sum::<u64>();
                prop_assert!(blocks <= live_rows(&groups).div_ceil(ROWS_PER_BLOCK) * 3 / 2 + 2);
                prop_assert!(rewritten <= 4 * written);
            }
        }
    }
}
