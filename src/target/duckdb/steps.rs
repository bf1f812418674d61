//! Runs the plan's steps inside an open transaction.

use arrow::array::RecordBatch;

use super::connection::Connection;
use super::merge::scratch_table;
use super::transaction::Transaction;
use crate::error::Result;
use crate::failpoint;
use crate::plan::leftovers::Store;
use crate::plan::steps::{RowCounts, Step};
use crate::schema::table::{Table, TableColumn};

impl Connection {
    /// Gives each part's counts.
    pub(super) fn run_steps(&self, transaction: &Transaction) -> Result<Vec<RowCounts>> {
        let run_part = |steps: &Vec<Step>| {
            let mut counts = RowCounts::default();
            for step in steps {
                let failpoints = match step {
                    Step::AddColumn(..) | Step::Rebuild(_) => Some(("before_schema_change", "after_schema_change")),
                    Step::Swap { .. } | Step::Recreate(_) => Some(("before_swap", "after_swap")),
                    Step::AddVersions(..) => Some(("before_history", "after_history")),
                    Step::Merge(_) => Some(("before_merge", "after_merge")),
                    _ => None,
                };
                failpoints.inspect(|(before, _)| failpoint::crash(before));
                counts += self.run_step(step)?;
                failpoints.inspect(|(_, after)| failpoint::crash(after));
            }
            Ok(counts)
        };
        let counts = transaction.parts.iter().map(run_part).collect::<Result<_>>()?;
        self.run_bookkeeping(transaction)?;
        Ok(counts)
    }

    fn run_step(&self, step: &Step) -> Result<RowCounts> {
        let sql = &self.sql;
        let statements = match step {
            Step::Create(table) => vec![sql.create(table)],
            Step::Recreate(table) => vec![sql.recreate(table)],
            Step::AddColumn(table, column) => vec![sql.add_column(table, column)],
            Step::Rebuild(conversion) => return self.rebuild(conversion),
            Step::Backfill(conversion) => return self.backfill(conversion),
            Step::CopyGenerations { from, to, generations } => vec![sql.copy_generations(from, to, generations)],
            Step::Swap { staging, table } => sql.swap(staging, table).into(),
            Step::Drop(table) => vec![sql.drop(table)],
            Step::Trim(Store::Table(rows), through) => vec![sql.trim_table(rows, *through)],
            Step::Insert(table, rows) => {
                self.insert(table, &rows.columns, rows.batches.clone())?;
                return Ok(RowCounts { inserted: rows.len() as u64, ..RowCounts::default() });
            }
            Step::SaveStates(rows) => return self.save_states(rows).map(|()| RowCounts::default()),
            Step::CloseSyncLog { run, finished_at_millis, outcomes } => {
                let outcomes = self.upload(vec![outcomes.clone()])?;
                self.execute(&sql.close_sync_log(*run, *finished_at_millis, &outcomes.sql))?;
                Vec::new()
            }
            Step::Merge(merge) => return self.merge(merge),
            Step::CollectVersions(merge, versions) => return self.collect_versions(merge, versions),
            Step::AddVersions(update, _) => sql.add_versions(update, &scratch_table("periods")).into(),
            Step::EndAbsentVersions(update) => vec![sql.end_absent_versions(update)],
            Step::Journal(..) | Step::Trim(Store::Journal(_), _) | Step::SaveEntry(_) => Vec::new(),
        };
        statements.iter().try_for_each(|statement| self.execute(statement))?;
        Ok(RowCounts::default())
    }

    /// Runs the steps on the connector's own tables, in one statement for each kind however many streams there are.
    fn run_bookkeeping(&self, transaction: &Transaction) -> Result<()> {
        let (mut trims, mut journaled, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for step in transaction.steps() {
            match step {
                Step::Trim(Store::Journal(id), through) => trims.push((id.as_str(), *through)),
                Step::Journal(id, rows) => journaled.push((id.as_str(), rows)),
                Step::SaveEntry(entry) => entries.push(&**entry),
                _ => {}
            }
        }
        if !trims.is_empty() {
            self.execute(&self.sql.trim_journal(&trims))?;
        }
        if !journaled.is_empty() {
            self.append_to_journal(&journaled)?;
        }
        if !entries.is_empty() {
            let entries = self.upload_entries(&entries)?;
            self.execute(&self.sql.update_entries(&entries.sql))?;
        }
        Ok(())
    }

    pub(super) fn insert(&self, table: &Table, columns: &[TableColumn], batches: Vec<RecordBatch>) -> Result<()> {
        if batches.is_empty() {
            return Ok(());
        }
        let rows = self.upload(batches)?;
        self.execute(&self.sql.insert_rows(table, columns, &rows.sql))
    }
}
