//! Gives back wasted room, by moving the rows of wasteful row groups to the end of their table.
//!
//! DuckDB's own vacuum is off. It visits every table of the file, has no bound in bytes, and
//! invalidates the database when it runs out of memory. A move is an ordinary transaction that
//! changes no value, so one that fails is simply left out. The next checkpoint drops the emptied groups.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexSet;

use super::row_groups::{self, LEAST_GAIN, RowGroup, Storage, worth_rewriting};
use super::sizing::{Sizing, VECTOR_ROWS};
use crate::error::{Error, Result};
use crate::failpoint;
use crate::schema::table::TableName;
use crate::sql::{identifier, literal};
use crate::target::BatchSize;
use crate::target::duckdb::connection::{Connection, parse_number};

/// Row groups up to this size in memory are moved without being measured first.
const SMALL_BYTES: u64 = 2 << 20;

/// What the catalog says of a table.
#[derive(Debug, Clone, Copy, Default)]
pub struct TableSize {
    /// With the deleted rows that still take room.
    pub rows: u64,
    pub columns: u64,
    /// DuckDB drops no row group of such a table, and adds rows to its last one.
    pub has_index: bool,
}

/// Rows that are moved together.
#[derive(Debug, Clone)]
struct Slice {
    rowids: Range<u64>,
    rows: u64,
    bytes: u64,
}

/// Rows that go to the end of their table.
struct Move<'t> {
    table: &'t TableName,
    /// The stored ones, as a list in SQL.
    columns: String,
    rowids: Range<u64>,
}

impl<'t> Move<'t> {
    fn new(table: &'t TableName, columns: &IndexSet<String>, rowids: Range<u64>) -> Self {
        Self { table, columns: Vec::from_iter(columns.iter().map(|name| identifier(name))).join(", "), rowids }
    }
}

/// By [`TableName::key`].
pub fn table_sizes(connection: &Connection, database: &str) -> Result<HashMap<String, TableSize>> {
    let query = format!(
        "SELECT schema_name, table_name, estimated_size, column_count, index_count \
         FROM duckdb_tables() WHERE database_name = {}",
        literal(database)
    );
    let size = |[schema, name, rows, columns, indexes]: [Option<String>; 5]| {
        let (rows, columns, has_index) = (parse_number(&rows)?, parse_number(&columns)?, parse_number(&indexes)? > 0);
        let table = TableName::new(&schema.unwrap_or_default(), &name.unwrap_or_default());
        Ok((table.key(), TableSize { rows, columns, has_index }))
    };
    connection.query_text(&query)?.into_iter().map(size).collect()
}

/// Moves the small row groups of these tables into one each, and gives the tables that had no others.
///
/// If a table `is_about_to_be_written`, even one is worth moving: the new rows then join it.
pub fn join_small_groups<'t>(
    connection: &Connection,
    tables: &'t [TableName],
    sizing: &Sizing,
    is_about_to_be_written: bool,
) -> Result<Vec<&'t TableName>> {
    let (mut moves, mut whole) = (Vec::new(), Vec::new());
    for table in tables {
        let Storage { columns, groups } = row_groups::read(connection, table, sizing.block_bytes)?;
        let count = groups.len();
        let mut room = SMALL_BYTES;
        let fits = |group: &RowGroup| room.checked_sub(group.most_bytes).map(|left| room = left).is_some();
        let mut last: Vec<_> =
            worth_rewriting(groups, is_about_to_be_written).into_iter().rev().take_while(fits).collect();
        last.reverse();
        whole.extend((last.len() == count).then_some(table));
        let ranges = join_adjacent(last.into_iter().map(|group| group.rowids));
        moves.extend(ranges.into_iter().map(|rowids| Move::new(table, &columns, rowids)));
    }
    move_rows(connection, &moves).map(|()| whole)
}

/// Rewrites what is worth it, in checkpoints of up to `batch`, until `budget` bytes are used up.
pub fn compact(
    connection: &Connection,
    table: &TableName,
    sizing: &Sizing,
    batch: BatchSize,
    budget: &mut u64,
    mut checkpoint: impl FnMut() -> Result<()>,
) -> Result<()> {
    let Storage { columns, mut groups } = row_groups::read(connection, table, sizing.block_bytes)?;
    count_deleted_rows(connection, table, &mut groups)?;
    // A checkpoint closes the gaps that dropped row groups leave in the rowids.
    let (mut emptied_rows, mut dropped_rows) = (0, 0);
    let mut pending: Vec<Slice> = Vec::new();
    let mut flush = |pending: &mut Vec<Slice>, dropped_rows: u64| {
        let ranges = join_adjacent(pending.drain(..).map(|slice| lower(&slice.rowids, dropped_rows)));
        let moves: Vec<_> = ranges.into_iter().map(|rowids| Move::new(table, &columns, rowids)).collect();
        if moves.is_empty() { Ok(()) } else { move_rows(connection, &moves).and_then(|()| checkpoint()) }
    };
    let fits = |slices: &[Slice]| {
        let (rows, bytes) = slices.iter().fold((0, 0), |(rows, bytes), slice| (rows + slice.rows, bytes + slice.bytes));
        rows <= batch.rows as u64 && bytes <= batch.bytes as u64
    };
    'groups: for group in worth_rewriting(groups, false) {
        if *budget == 0 {
            break;
        }
        let slices = slices(connection, table, &group, dropped_rows, batch)?;
        if !slices.chunks(1).all(fits) {
            *budget = budget.saturating_sub(slices.iter().map(|slice| slice.bytes).sum());
            continue;
        }
        for slice in slices {
            if *budget == 0 {
                break 'groups;
            }
            *budget = budget.saturating_sub(slice.bytes);
            pending.push(slice.clone());
            if !fits(&pending) {
                pending.pop();
                flush(&mut pending, dropped_rows)?;
                (pending, dropped_rows) = (vec![slice], emptied_rows);
            }
        }
        emptied_rows += group.rows();
    }
    flush(&mut pending, dropped_rows)
}

/// Counts none while the table as a whole has few. Left to gather, they cost less to remove.
fn count_deleted_rows(connection: &Connection, table: &TableName, groups: &mut [RowGroup]) -> Result<()> {
    let table = connection.sql.table(table);
    let live = connection.query_number(&format!("SELECT count(*) FROM {table}"))?;
    if live as f64 >= groups.iter().map(RowGroup::rows).sum::<u64>() as f64 * (1.0 - LEAST_GAIN) {
        return Ok(());
    }
    for group in groups {
        let live = connection.query_number(&format!("SELECT count(*) FROM {table} WHERE {}", among(&group.rowids)))?;
        group.deleted_rows = group.rows().saturating_sub(live);
    }
    Ok(())
}

/// Measures a row group, vector by vector. Its rowids are lower by `dropped_rows` than they were.
fn slices(
    connection: &Connection,
    table: &TableName,
    group: &RowGroup,
    dropped_rows: u64,
    batch: BatchSize,
) -> Result<Vec<Slice>> {
    let (rows, bytes) = (group.rows() - group.deleted_rows, group.most_bytes);
    if bytes <= SMALL_BYTES && rows <= batch.rows as u64 {
        return Ok(vec![Slice { rowids: group.rowids.clone(), rows, bytes }]);
    }
    let table = connection.sql.table(table);
    let columns = connection.query_text(&format!("SELECT column_name, column_type FROM (DESCRIBE {table})"))?;
    let sizes = columns.into_iter().map(|[name, column_type]| {
        let column_type = column_type.unwrap_or_default();
        let has_fixed_size =
            !["VARCHAR", "JSON", "BLOB", "VARIANT", "[]", "MAP"].iter().any(|part| column_type.contains(part));
        let text = format!(
            "8 * count(*) + coalesce(sum(strlen(CAST({} AS VARCHAR))), 0)",
            identifier(&name.unwrap_or_default())
        );
        if has_fixed_size { "8 * count(*)".to_owned() } else { text }
    });
    let rowids = lower(&group.rowids, dropped_rows);
    let query = format!(
        "SELECT (rowid - {}) // {VECTOR_ROWS} AS vector, count(*), CAST(list_sum([{}]) AS BIGINT) \
         FROM {table} WHERE {} GROUP BY 1 ORDER BY 1",
        rowids.start,
        sizes.collect::<Vec<_>>().join(", "),
        among(&rowids)
    );
    let slice = |[vector, rows, bytes]: [Option<String>; 3]| {
        let start = group.rowids.start + parse_number(&vector)? * VECTOR_ROWS as u64;
        let rowids = start..group.rowids.end.min(start + VECTOR_ROWS as u64);
        Ok(Slice { rowids, rows: parse_number(&rows)?, bytes: parse_number(&bytes)? })
    };
    connection.query_text(&query)?.into_iter().map(slice).collect()
}

/// One transaction. Whatever the ranges, it keeps every row or does not commit.
fn move_rows(connection: &Connection, moves: &[Move]) -> Result<()> {
    if moves.is_empty() {
        return Ok(());
    }
    let move_range = |Move { table, columns, rowids }: &Move| {
        let (table, filter) = (connection.sql.table(table), among(rowids));
        // Until they are committed, the copies have rowids far above any stored one.
        let copied =
            connection.query_number(&format!("INSERT INTO {table} SELECT {columns} FROM {table} WHERE {filter}"))?;
        let deleted = connection.query_number(&format!("DELETE FROM {table} WHERE {filter}"))?;
        failpoint::crash("during_compaction");
        if copied == deleted { Ok(()) } else { Err(Error::bug("a move would have lost rows")) }
    };
    connection.execute("BEGIN")?;
    match moves.iter().try_for_each(move_range) {
        Ok(()) => connection.execute("COMMIT"),
        Err(error) => connection.execute("ROLLBACK").and(Err(error)),
    }
}

fn among(rowids: &Range<u64>) -> String {
    format!("rowid >= {} AND rowid < {}", rowids.start, rowids.end)
}

fn lower(rowids: &Range<u64>, by: u64) -> Range<u64> {
    rowids.start - by..rowids.end - by
}

fn join_adjacent(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut joined: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => joined.push(range),
        }
    }
    joined
}
