//! Statements on the journal, and on the tables that hold leftover rows.

use uuid::Uuid;

use super::tables::is_generation_in;
use super::{Sql, identifier, join, literal, to_batch};
use crate::plan::bookkeeping::Bookkeeping;
use crate::plan::leftovers::TableRows;
use crate::schema::metadata::RAW_ID;
use crate::schema::table::TableColumn;

impl Sql {
    /// `relation` has the journal's columns, in order.
    pub fn append_to_journal(&self, relation: &str) -> String {
        format!("INSERT INTO {} SELECT * FROM {relation}", self.journal())
    }

    pub fn count_journal_rows(&self) -> String {
        format!("SELECT pending_id, CAST(sum(row_count) AS BIGINT) FROM {} GROUP BY ALL", self.journal())
    }

    /// The raw id that ends the page after `after`: as many batches as fit in `rows` and `bytes`, but at least one.
    pub fn end_of_journal_page(&self, id: &str, after: Uuid, rows: usize, bytes: usize) -> String {
        format!(
            "SELECT max(last_raw_id) FROM (SELECT last_raw_id FROM {} WHERE pending_id = {} AND last_raw_id > '{after}' \
             WINDOW page AS (ORDER BY last_raw_id) QUALIFY row_number() OVER page = 1 \
             OR (sum(row_count) OVER page <= {rows} AND sum(byte_count) OVER page <= {bytes}))",
            self.journal(),
            literal(id)
        )
    }

    pub fn read_journal(&self, id: &str, after: Uuid, through: &str) -> String {
        format!(
            "SELECT batch FROM {} WHERE pending_id = {} AND last_raw_id > '{after}' AND last_raw_id <= {}",
            self.journal(),
            literal(id),
            literal(through)
        )
    }

    /// Each id comes with the last raw id to delete, unless all its rows go.
    pub fn trim_journal(&self, trims: &[(&str, Option<Uuid>)]) -> String {
        let whole = trims.iter().filter(|(_, through)| through.is_none()).map(|(id, _)| literal(id));
        let whole = Some(join(whole, ", ")).filter(|ids| !ids.is_empty()).map(|ids| format!("pending_id IN ({ids})"));
        let partial = (trims.iter()).filter_map(|(id, through)| {
            Some(format!("(pending_id = {} AND last_raw_id <= '{}')", literal(id), (*through)?))
        });
        format!("DELETE FROM {} WHERE {}", self.journal(), join(whole.into_iter().chain(partial), " OR "))
    }

    /// The first rows after a raw id, in order of arrival.
    pub fn read_page(&self, rows: &TableRows, columns: &[TableColumn], after: Uuid, count: usize) -> String {
        let after = literal(&after.to_string().max(rows.after.clone().unwrap_or_default()));
        format!(
            "SELECT {} FROM {} AS stored WHERE stored.{raw_id} > {after}{} ORDER BY stored.{raw_id} LIMIT {count}",
            to_batch(columns),
            self.table(&rows.table),
            and_of_generations(rows),
            raw_id = identifier(RAW_ID)
        )
    }

    /// Deletes the rows up to a raw id, or all of them.
    pub fn trim_table(&self, rows: &TableRows, through: Option<Uuid>) -> String {
        let (raw_id, through) = (identifier(RAW_ID), through.unwrap_or(Uuid::max()));
        format!("DELETE FROM {} WHERE {raw_id} <= '{through}'{}", self.table(&rows.table), and_of_generations(rows))
    }

    fn journal(&self) -> String {
        self.table(&Bookkeeping::Journal.table())
    }
}

fn and_of_generations(rows: &TableRows) -> String {
    rows.generations.as_ref().map(|kept| format!(" AND {}", is_generation_in(kept))).unwrap_or_default()
}
