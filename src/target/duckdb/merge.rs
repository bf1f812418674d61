//! Runs a merge. Usually that takes three statements: a lookup, a `DELETE` and an `INSERT`.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;

use super::connection::Connection;
use crate::error::Result;
use crate::merge::{Heirs, Merger};
use crate::plan::bookkeeping::{INTERNAL_SCHEMA, STAGING_PREFIX};
use crate::plan::mode::Dedup;
use crate::plan::steps::{Merge, RowCounts};
use crate::schema::metadata::META;
use crate::schema::table::{Table, TableName};
use crate::sql::NullKeys;

impl Connection {
    pub(super) fn merge(&self, merge: &Merge) -> Result<RowCounts> {
        let Merge { table, rows, dedup, tombstones, .. } = merge;
        let merger = Merger::new(merge)?;
        let [stored, deleted] = self.look_up_all(merge, &merger)?;
        let user_columns = self.user_columns(merge, &stored)?;
        let user_columns: Vec<&str> = user_columns.iter().map(String::as_str).collect();
        let resolution = merger.resolve(&stored, &deleted, !user_columns.is_empty())?;

        let delete_replaced = || self.delete(table, dedup, resolution.replaced_rows.clone());
        match resolution.heirs.as_ref() {
            Some(heirs) => self.insert_heirs(merge, table, heirs, &user_columns, delete_replaced)?,
            None => delete_replaced()?,
        }
        self.insert(table, &rows.columns, resolution.winners)?;
        if let Some(tombstones) = tombstones {
            self.delete(tombstones, dedup, resolution.replaced_tombstones)?;
            self.insert(tombstones, &rows.columns, resolution.tombstones)?;
        }
        Ok(resolution.counts)
    }

    /// Writes to `versions` each row that the merge would let win on arrival, and changes nothing else.
    pub(super) fn collect_versions(&self, merge: &Merge, versions: &Table) -> Result<RowCounts> {
        let merger = Merger::new(merge)?;
        let [stored, deleted] = self.look_up_all(merge, &merger)?;
        let resolution = merger.all_winners(&stored, &deleted)?;
        if let Some(heirs) = &resolution.heirs {
            self.insert_heirs(merge, versions, heirs, &[], || Ok(()))?;
        }
        self.insert(versions, &merge.rows.columns, resolution.winners)?;
        Ok(RowCounts::default())
    }

    /// A user may have added one since the sync began, which the lookup of `stored` then shows.
    fn user_columns(&self, merge: &Merge, stored: &[RecordBatch]) -> Result<Vec<String>> {
        let counts = stored.first().and_then(|rows| rows.columns().last()?.as_primitive_opt::<Int64Type>());
        if counts.is_none_or(|counts| counts.value(0) == merge.table.columns().count() as i64) {
            return Ok(merge.user_columns(&merge.table));
        }
        let snapshot = self.read_tables()?;
        Ok(merge.user_columns(snapshot.table(&merge.table.name).unwrap_or(&merge.table)))
    }

    /// In the table, and in the tombstones.
    fn look_up_all(&self, merge: &Merge, merger: &Merger) -> Result<[Vec<RecordBatch>; 2]> {
        let look_up = |table: Option<&Table>| table.map_or(Ok(Vec::new()), |table| self.look_up(table, merge, merger));
        Ok([look_up(merge.has_stored_rows.then_some(&merge.table))?, look_up(merge.tombstones.as_deref())?])
    }

    fn look_up(&self, table: &Table, merge: &Merge, merger: &Merger) -> Result<Vec<RecordBatch>> {
        let columns = merger.lookup_columns();
        let key = &columns[..merge.dedup.key.len()];
        let upload = |batches: &[RecordBatch], extra: Option<&str>| {
            let names = key.iter().map(|column| column.name.as_str()).chain(extra);
            let indices = names.map(|name| batches[0].schema_ref().index_of(name)).collect::<Result<Vec<_>, _>>()?;
            self.upload(batches.iter().map(|batch| batch.project(&indices)).collect::<Result<_, _>>()?)
        };

        let keys = upload(&merge.rows.batches, None)?;
        let mut found = self.query_rows(&self.sql.lookup(table, &merge.dedup, &columns, &keys.sql), &columns)?;
        let with_nulls = merger.rows_with_null_keys()?;
        if !with_nulls.is_empty() {
            let keys = upload(&with_nulls, Some(META))?;
            let nulls =
                NullKeys { relation: &keys.sql, labels: &merger.key_labels(), ids_under_key: &merge.ids_under_key };
            found.extend(self.query_rows(&self.sql.lookup_null_keys(table, &merge.dedup, &columns, &nulls), &columns)?);
        }
        Ok(found)
    }

    fn delete(&self, table: &Table, dedup: &Dedup, handles: Option<RecordBatch>) -> Result<()> {
        let Some(handles) = handles else { return Ok(()) };
        let handles = self.upload(vec![handles])?;
        self.execute(&self.sql.delete_rows(table, dedup, &handles.sql))
    }

    /// Inherited values stay in the database, whatever their type or size. They are set aside
    /// before the `DELETE`, since a user's unique index would refuse an `INSERT` that came first.
    fn insert_heirs(
        &self,
        Merge { table, rows, dedup, .. }: &Merge,
        into: &Table,
        heirs: &Heirs,
        user_columns: &[&str],
        delete_replaced: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let copy = scratch_table("replaced");
        let inherited = heirs.columns.iter().map(|&index| rows.columns[index].name.as_str());
        let copied: Vec<&str> = inherited.chain(user_columns.iter().copied()).collect();
        let relation = self.upload(vec![heirs.rows.clone()])?;

        self.execute(&self.sql.copy_rows(table, dedup, &copied, &relation.sql, &copy))?;
        delete_replaced()?;
        self.execute(&self.sql.insert_heirs(into, &rows.columns, &heirs.columns, user_columns, &relation.sql, &copy))?;
        self.execute(&self.sql.drop(&copy))
    }
}

/// A name for a table that one transaction creates and drops.
pub(super) fn scratch_table(purpose: &str) -> TableName {
    TableName::new(INTERNAL_SCHEMA, &format!("{STAGING_PREFIX}{purpose}_{:016x}", fastrand::u64(..)))
}
