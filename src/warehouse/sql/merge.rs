//! Statements that move staged rows into their table, keeping one row per key.
//!
//! Rows are ranked by their key, cursor and id alone, and only then copied whole. `MERGE INTO` is
//! of no use here: it has no rule for repeated keys, and DuckLake restricts it.

use super::convert::{convert, parse};
use super::tables::is_unfilled;
use super::{ROW, Sql, identifier, join, literal};
use crate::plan::bookkeeping::INTERNAL_SCHEMA;
use crate::plan::dedup::{Dedup, TextOrder};
use crate::plan::steps::{Publication, published_columns};
use crate::schema::ColumnType;
use crate::schema::metadata::{EXTRACTED_AT, IS_DELETION, META, RAW_ID};
use crate::schema::table::{Table, TableName};

pub struct Merge<'a> {
    sql: &'a Sql,
    publication: &'a Publication,
    /// The staged rows, in the types of the target's columns.
    staged: String,
    /// One row for each staged key: its winner, and how that fared against the stored rows.
    verdicts: String,
}

impl Sql {
    /// A temporary table lives on the client, and would draw MotherDuck's joins there too.
    pub fn verdict_table(&self) -> String {
        match self.scratch_tag {
            Some(tag) => self.table(&TableName::new(INTERNAL_SCHEMA, &format!("_airbyte_verdicts_{tag:08x}"))),
            None => r#""temp"."main"."_airbyte_verdicts""#.to_owned(),
        }
    }
}

impl<'a> Merge<'a> {
    pub fn new(sql: &'a Sql, publication: &'a Publication, rows_in_memory: Option<&str>) -> Self {
        let Publication { staged, target, .. } = publication;
        let source = rows_in_memory.map_or_else(|| sql.table(&staged.name), |query| format!("({query})"));
        let columns = staged.columns().map(|column| {
            let name = identifier(&column.name);
            let wanted = &target.column(&column.name).unwrap_or(column).column_type;
            format!("{} AS {name}", convert(&name, &column.column_type, wanted))
        });
        let staged = format!("(SELECT {} FROM {source})", join(columns, ", "));
        Self { sql, publication, staged, verdicts: sql.verdict_table() }
    }

    /// Does it all in one statement, when no stored row can share a key with a staged one.
    pub fn insert_without_rivals(&self) -> String {
        let Some(dedup) = &self.publication.dedup else { return self.insert_where("true") };
        self.insert_all_but(&self.losers(dedup))
    }

    /// Keeps the ids of the staged rows that lose among themselves, in place of verdicts.
    pub fn list_losers(&self, dedup: &Dedup) -> String {
        format!("CREATE OR REPLACE TEMP TABLE {} AS {}", self.verdicts, self.losers(dedup))
    }

    /// How many rows are listed, and how many staged.
    pub fn count_listed(&self) -> String {
        format!("SELECT (SELECT count(*) FROM {}), (SELECT count(*) FROM {})", self.verdicts, self.staged)
    }

    pub fn insert_unlisted(&self) -> String {
        self.insert_all_but(&format!("FROM {}", self.verdicts))
    }

    /// Turns the staging table, less the listed rows, into the target.
    pub fn swap_in_unlisted(&self) -> Vec<String> {
        let Publication { staged, target, .. } = self.publication;
        let table = self.sql.table(&staged.name);
        // DuckDB cannot commit a change of columns that follows a `DELETE`.
        let unmark =
            staged.column(IS_DELETION).map(|_| format!("ALTER TABLE {table} DROP COLUMN {}", identifier(IS_DELETION)));
        let delete = format!("DELETE FROM {table} WHERE {} IN (FROM {})", identifier(RAW_ID), self.verdicts);
        unmark.into_iter().chain([delete]).chain(self.sql.swap(&staged.name, &target.name)).collect()
    }

    fn losers(&self, dedup: &Dedup) -> String {
        format!("SELECT id FROM ({}) QUALIFY is_deletion OR {} > 1", self.staged_contenders(dedup), rank(dedup))
    }

    fn insert_all_but(&self, ids: &str) -> String {
        self.insert_where(&format!("{} NOT IN ({ids})", identifier(RAW_ID)))
    }

    /// Picks each key's winner, and its best stored rival. That rival survives only with a higher cursor.
    pub fn judge(&self, dedup: &Dedup) -> String {
        let winners = format!("SELECT * FROM ({}) QUALIFY {} = 1", self.staged_contenders(dedup), rank(dedup));
        let target = &self.publication.target;
        let carried = self.carried().map(|(column, alias)| format!("{} AS {alias}", identifier(column)));
        let extras = join(carried.chain(["true AS is_stored".to_owned()]), ", ");
        let stored = self.contenders(dedup, target, &self.sql.table(&target.name), &extras);
        let same_key = join(keys(dedup).map(|key| format!("winner.{key} IS NOT DISTINCT FROM rival.{key}")), " AND ");
        let kind = if self.sql.scratch_tag.is_some() { "TABLE" } else { "TEMP TABLE" };
        format!(
            "CREATE OR REPLACE {kind} {verdicts} AS
             SELECT {keys}, winner.id, winner.is_deletion, rival.id AS rival_id,
                    rival.is_stored IS NOT NULL AS has_rival,
                    coalesce(rival.cursor_value > winner.cursor_value, rival.cursor_value IS NOT NULL) AS rival_survives
             FROM ({winners}) AS winner LEFT JOIN ({stored}) AS rival ON {same_key}
             QUALIFY row_number() OVER (PARTITION BY winner.id ORDER BY {best_rival}) = 1",
            verdicts = self.verdicts,
            keys = join(
                keys(dedup).map(|key| format!("winner.{key}")).chain(self.carried().map(|(_, alias)| alias)),
                ", "
            ),
            best_rival = best_first("rival."),
        )
    }

    /// How many winners replace a stored row, and how many lose to one.
    pub fn count_outcomes(&self) -> String {
        let updates = "count(*) FILTER (has_rival AND NOT rival_survives AND NOT is_deletion)";
        format!("SELECT {updates}, count(*) FILTER (rival_survives) FROM {}", self.verdicts)
    }

    /// Deletes every stored row of a staged key, but for a surviving rival.
    pub fn delete_losers(&self, dedup: &Dedup) -> String {
        let pairs = dedup.key.iter().zip(keys(dedup));
        let same_key =
            pairs.map(|(column, key)| format!("{ROW}.{} IS NOT DISTINCT FROM verdict.{key}", identifier(column)));
        format!(
            "DELETE FROM {table} AS {ROW} USING {verdicts} AS verdict
             WHERE verdict.has_rival AND {same_key} AND {can_match}
               AND (NOT verdict.rival_survives OR {ROW}.{raw_id} IS DISTINCT FROM verdict.rival_id)",
            table = self.sql.table(&self.publication.target.name),
            verdicts = self.verdicts,
            same_key = join(same_key, " AND "),
            can_match = can_match(dedup, &self.publication.target),
            raw_id = identifier(RAW_ID),
        )
    }

    pub fn insert_winners(&self, dedup: &Dedup) -> Vec<String> {
        let winners = format!("FROM {} WHERE NOT is_deletion AND NOT rival_survives", self.verdicts);
        let raw_id = identifier(RAW_ID);
        let can_match = can_match(dedup, &self.publication.staged);
        let insert = |ids: &str| self.insert_where(&format!("NOT {can_match} OR {raw_id} IN ({ids})"));
        if self.publication.carried.is_empty() {
            return vec![insert(&format!("SELECT id {winners}"))];
        }
        let values = self.published().map(|column| format!("staged.{}", identifier(column)));
        let values = values.chain(self.carried().map(|(_, alias)| format!("verdict.{alias}")));
        let updates = format!(
            "SELECT {} FROM {} AS staged JOIN (SELECT * {winners} AND has_rival) AS verdict ON staged.{raw_id} = verdict.id",
            join(values, ", "),
            self.staged
        );
        let columns = self.published().chain(self.carried().map(|(column, _)| column));
        vec![
            insert(&format!("SELECT id {winners} AND NOT has_rival")),
            self.sql.insert(&self.publication.target.name, columns, &updates),
        ]
    }

    fn insert_where(&self, condition: &str) -> String {
        let query = format!(
            "SELECT {} FROM {} AS {ROW} WHERE {condition}",
            join(self.published().map(identifier), ", "),
            self.staged
        );
        self.sql.insert(&self.publication.target.name, self.published(), &query)
    }

    fn published(&self) -> impl Iterator<Item = &str> {
        published_columns(&self.publication.staged).map(|column| column.name.as_str())
    }

    /// The user's own columns, each with its name among the verdicts.
    fn carried(&self) -> impl Iterator<Item = (&str, String)> {
        self.publication.carried.iter().enumerate().map(|(index, column)| (column.as_str(), format!("carried_{index}")))
    }

    fn staged_contenders(&self, dedup: &Dedup) -> String {
        let marks = dedup.deletion_marks.iter().map(|mark| format!("{} IS NOT NULL", identifier(mark)));
        let is_deletion = join(marks.chain(["false".to_owned()]), " OR ");
        self.contenders(dedup, &self.publication.staged, &self.staged, &format!("({is_deletion}) AS is_deletion"))
    }

    /// What ranks the rows of `source`, which has the columns of `table`, under names that no user's column can shadow.
    fn contenders(&self, dedup: &Dedup, table: &Table, source: &str, extra_columns: &str) -> String {
        let keys = dedup.key.iter().zip(keys(dedup)).map(|(column, key)| format!("{} AS {key}", identifier(column)));
        format!(
            "SELECT {keys}, {cursor} AS cursor_value, {extracted_at} AS extracted_at, {raw_id} AS id, {extra_columns}
             FROM {source} AS {ROW} WHERE {can_match}",
            keys = join(keys, ", "),
            cursor = self.cursor_value(dedup).unwrap_or_else(|| "CAST(NULL AS INTEGER)".to_owned()),
            extracted_at = identifier(EXTRACTED_AT),
            raw_id = identifier(RAW_ID),
            can_match = can_match(dedup, table),
        )
    }

    /// The cursor in a form that sorts by value, even where its column holds numbers or times as text.
    fn cursor_value(&self, dedup: &Dedup) -> Option<String> {
        let cursor = dedup.cursor.as_ref()?;
        let name = identifier(&cursor.column);
        let column_type = &self.publication.target.column(&cursor.column)?.column_type;
        if cursor.is_zoned && *column_type == ColumnType::Timestamp {
            // The Python connector, whose meta is empty, dropped offsets. Its times may be this much too late.
            return Some(format!(
                "CASE WHEN {} = '{{}}' THEN {name} - INTERVAL 14 HOUR ELSE {name} END",
                identifier(META)
            ));
        }
        if !column_type.is_textual() {
            return Some(name);
        }
        let text = convert(&name, column_type, &ColumnType::Varchar);
        let readings: &[ColumnType] = match cursor.text_order {
            // With its Z, a whole second would sort above the same second with a fraction.
            TextOrder::Alphabetical => {
                return Some(format!("CASE WHEN {text} LIKE '____-__-__T%Z' THEN rtrim({text}, 'Z') ELSE {text} END"));
            }
            TextOrder::Numeric => &[ColumnType::Double, ColumnType::HugeInt],
            TextOrder::Chronological => &[ColumnType::TimestampTz],
        };
        // Inside a struct NULL sorts highest, so text that cannot be read is first set below all that can.
        let parts = readings.iter().map(|reading| parse(&text, reading)).enumerate();
        let parts =
            parts.map(|(index, value)| format!("is_read_{index} := {value} IS NOT NULL, value_{index} := {value}"));
        Some(format!("CASE WHEN {name} IS NOT NULL THEN struct_pack({}, as_text := {text}) END", join(parts, ", ")))
    }
}

/// False for a row whose key did not fit its column, and so is not the key that the source sent.
fn can_match(dedup: &Dedup, table: &Table) -> String {
    let entry_opening = |field: &str| format!(r#"{{"field":{},"change":""#, serde_json::Value::from(field));
    let is_changed = |field: &String| format!("contains({}, {})", identifier(META), literal(&entry_opening(field)));
    // A backfill leaves a misfit NULL without a change entry.
    let key_extractions = dedup.extractions.iter().filter(|extraction| dedup.key.contains(&extraction.column));
    let unfilled = key_extractions.filter_map(|extraction| is_unfilled(table, extraction));
    format!("(({}) IS NOT TRUE)", join(dedup.key_fields.iter().map(is_changed).chain(unfilled), " OR "))
}

fn keys(dedup: &Dedup) -> impl Iterator<Item = String> {
    (0..dedup.key.len()).map(|index| format!("key_{index}"))
}

fn rank(dedup: &Dedup) -> String {
    format!("row_number() OVER (PARTITION BY {} ORDER BY {})", join(keys(dedup), ", "), best_first(""))
}

/// Ids rise with arrival, so the last of otherwise equal rows wins.
fn best_first(prefix: &str) -> String {
    join(["cursor_value", "extracted_at", "id"].map(|column| format!("{prefix}{column} DESC NULLS LAST")), ", ")
}
