//! The statements that keep a history table: work out the new versions' periods, end the current ones, add the new.
//!
//! They use joins, since DuckDB plans `EXISTS` with `IS NOT DISTINCT FROM` as a cross product.

use super::merge::originals;
use super::{Sql, identifier, instant, join};
use crate::plan::history::HistoryUpdate;
use crate::schema::ColumnType;
use crate::schema::metadata::{DELETED_AT_FIELD, EXTRACTED_AT, IS_DELETION, META, RAW_ID, VALID_FROM, VALID_TO};
use crate::schema::table::TableName;

impl Sql {
    /// Adds the source's rows as versions. `periods` is the name for a scratch table.
    pub fn add_versions(&self, update: &HistoryUpdate, periods: &TableName) -> [String; 4] {
        let (history, scratch) = (&update.history.name, self.table(periods));
        let columns = update.source.columns().filter(|column| update.history.column(&column.name).is_some());
        let names: Vec<&str> = columns.map(|column| column.name.as_str()).collect();
        let new_versions = format!(
            "SELECT {}, period.valid_from, period.valid_to FROM {} AS version \
             JOIN {scratch} AS period ON period.is_new AND period.raw_id = version.{RAW_ID}",
            join(names.iter().map(|name| format!("version.{}", identifier(name))), ", "),
            self.table(&update.source.name),
        );
        [
            self.create_as(periods, &self.periods(update)),
            format!(
                "UPDATE {} AS version SET {VALID_TO} = period.valid_to FROM {scratch} AS period \
                 WHERE NOT period.is_new AND period.raw_id = version.{RAW_ID} AND version.{VALID_TO} IS NULL",
                self.table(history)
            ),
            self.insert(history, names.into_iter().chain([VALID_FROM, VALID_TO]), &new_versions),
            self.drop(periods),
        ]
    }

    /// Ends the current version of each key that the source lacks.
    pub fn end_absent_versions(&self, update: &HistoryUpdate) -> String {
        let (history, key) = (self.table(&update.history.name), update.key());
        format!(
            "UPDATE {history} SET {VALID_TO} = greatest({VALID_FROM}, {}) WHERE {VALID_TO} IS NULL AND {RAW_ID} IN (\
             SELECT raw_id FROM (SELECT {key} AS key, {RAW_ID} AS raw_id FROM {history} AS version WHERE {VALID_TO} IS NULL) AS held \
             ANTI JOIN (SELECT {key} AS key FROM {} AS version) AS present ON present.key IS NOT DISTINCT FROM held.key)",
            instant(update.run.started_at_millis()),
            self.table(&update.source.name),
        )
    }

    /// The period of each version to add, and the end of each current version that one of them follows.
    ///
    /// | Part | Holds |
    /// |---|---|
    /// | `incoming` | The source's rows, each with a digest of its values. A deletion has none. |
    /// | `held` | The stored versions that they could equal: the current ones, and those with the same cursor |
    /// | `latest` | For each key, the moment before which no new version may start |
    /// | `not_resent` | All but the versions that history holds and that are superseded again at once |
    /// | `changed` | Those that differ from the one before |
    fn periods(&self, update: &HistoryUpdate) -> String {
        let (history, source) = (self.table(&update.history.name), self.table(&update.source.name));
        let (key, digest) = (update.key(), update.digest());
        let same = |column: &String| format!("version.{0} IS NOT DISTINCT FROM source.{0}", identifier(column));
        let same_key = join(update.key.iter().map(same), " AND ");
        let same_cursor = update.cursor.as_ref().map_or("false".to_owned(), same);
        let not_resent = match update.cursor {
            // A row may really have gone back to earlier values.
            None => "FROM incoming",
            Some(_) => {
                "FROM (SELECT *, place < max(place) OVER (PARTITION BY key) AS is_superseded FROM incoming) AS version \
                 ANTI JOIN held ON held.key IS NOT DISTINCT FROM version.key \
                   AND held.digest = CASE WHEN is_superseded THEN version.digest END"
            }
        };
        format!(
            "WITH incoming AS (\
               SELECT {key} AS key, {RAW_ID} AS raw_id, {place} AS place, {start} AS start, \
                 CASE WHEN NOT ({is_deletion}) THEN {digest} END AS digest \
               FROM {source} AS version), \
             held AS (\
               SELECT {key} AS key, {RAW_ID} AS raw_id, {digest} AS digest, {VALID_TO} IS NULL AS is_current \
               FROM {history} AS version \
               SEMI JOIN {source} AS source ON {same_key} WHERE {VALID_TO} IS NULL \
               UNION ALL \
               SELECT {key}, {RAW_ID}, {digest}, false FROM {history} AS version \
               SEMI JOIN {source} AS source ON {same_key} AND {same_cursor} WHERE {VALID_TO} IS NOT NULL), \
             current AS (\
               SELECT key, CASE WHEN count(*) = 1 THEN min(digest) ELSE 'several' END AS digest \
               FROM held WHERE is_current GROUP BY key), \
             latest AS (\
               SELECT {key} AS key, max(coalesce({VALID_TO}, {VALID_FROM})) AS moment FROM {history} AS version \
               SEMI JOIN {source} AS source ON {same_key} GROUP BY 1), \
             not_resent AS ({not_resent}), \
             changed AS (\
               SELECT version.* FROM not_resent AS version LEFT JOIN current ON current.key IS NOT DISTINCT FROM version.key \
               QUALIFY version.digest IS DISTINCT FROM \
                 lag(version.digest, 1, current.digest) OVER (PARTITION BY version.key ORDER BY place)), \
             started AS (\
               SELECT version.*, greatest(latest.moment, max(start) OVER (PARTITION BY version.key ORDER BY place)) AS valid_from \
               FROM changed AS version LEFT JOIN latest ON latest.key IS NOT DISTINCT FROM version.key) \
             SELECT true AS is_new, raw_id, valid_from, lead(valid_from) OVER (PARTITION BY key ORDER BY place) AS valid_to \
             FROM started QUALIFY digest IS NOT NULL \
             UNION ALL \
             SELECT false, held.raw_id, NULL, min(valid_from) \
             FROM held JOIN started ON started.key IS NOT DISTINCT FROM held.key WHERE is_current GROUP BY held.raw_id",
            place = update.place(),
            start = update.start(),
            is_deletion = update.is_deletion(),
        )
    }
}

/// Expressions on a row of the source or of the history, which is called `version`.
impl HistoryUpdate {
    /// The key as it was sent. A row that can match no other has its raw id in it.
    fn key(&self) -> String {
        if self.key.is_empty() {
            return "true".to_owned();
        }
        let columns = join(self.key.iter().map(|column| format!("version.{}", identifier(column))), ", ");
        let all_null = join(self.key.iter().map(|column| format!("version.{} IS NULL", identifier(column))), " AND ");
        let originals = originals("version", &self.key_labels);
        format!(
            "row({columns}, {originals}, CASE WHEN list_contains({originals}, '') OR ({all_null} AND len({originals}) = 0) \
             THEN version.{RAW_ID} END)"
        )
    }

    fn digest(&self) -> String {
        let values = self.compared.iter().map(|column| format!("CAST(version.{} AS VARCHAR)", identifier(column)));
        let changes = format!("CASE WHEN json_valid(version.{META}) THEN nullif(version.{META}->>'changes', '[]') END");
        format!("md5(to_json([{}]))", join(values.chain([changes]), ", "))
    }

    /// Collected versions are in order already. A stream's own table may hold a key several times, in any order.
    fn place(&self) -> String {
        let cursor = self.cursor.as_ref().and_then(|cursor| self.source.column(cursor));
        let cursor =
            cursor.filter(|cursor| self.source.column(IS_DELETION).is_none() && !cursor.column_type.is_textual());
        let by_cursor = cursor.map(|cursor| format!("version.{} NULLS FIRST, ", identifier(&cursor.name)));
        format!("row_number() OVER (ORDER BY {}{RAW_ID})", by_cursor.unwrap_or_default())
    }

    fn start(&self) -> String {
        let times = self.cursor.iter().map(String::as_str).chain([EXTRACTED_AT]);
        let times = times.filter_map(|name| self.source.column(name)).filter_map(|column| {
            let value = format!("version.{}", identifier(&column.name));
            match column.column_type {
                ColumnType::TimestampTz => Some(value),
                // A plain cast would go by the session's time zone.
                ColumnType::Timestamp => Some(format!("TRY_CAST(CAST({value} AS VARCHAR) || '+00' AS TIMESTAMPTZ)")),
                _ => None,
            }
        });
        format!("coalesce({})", join(times.chain([instant(self.run.started_at_millis())]), ", "))
    }

    fn is_deletion(&self) -> String {
        match (self.source.column(IS_DELETION), self.source.column(DELETED_AT_FIELD)) {
            (Some(_), _) => format!("{IS_DELETION} IS NOT NULL"),
            (None, Some(_)) => format!("coalesce(CAST({DELETED_AT_FIELD} AS VARCHAR), '') <> ''"),
            (None, None) => "false".to_owned(),
        }
    }
}
