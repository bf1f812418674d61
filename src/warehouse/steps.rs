//! Runs the plan's steps inside an open transaction.

use std::ops::AddAssign;

use super::session::Session;
use super::sql::Merge;
use crate::error::Result;
use crate::failpoint;
use crate::plan::dedup::Dedup;
use crate::plan::steps::{Publication, Step};

/// What steps did to the rows of a stream's table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowCounts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// Keys whose stored row stayed, for its higher cursor.
    pub outdated: u64,
}

impl AddAssign for RowCounts {
    fn add_assign(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.deleted += other.deleted;
        self.outdated += other.outdated;
    }
}

impl Session {
    /// `rows_in_memory` is the query for rows that are published without having been staged.
    pub(super) fn run_steps(&mut self, steps: &[Step], rows_in_memory: Option<&str>) -> Result<RowCounts> {
        let mut counts = RowCounts::default();
        for step in steps {
            let failpoints = match step {
                Step::AddColumn(..) | Step::Rebuild { .. } => Some(("before_schema_change", "after_schema_change")),
                Step::Swap { .. } | Step::Recreate(_) => Some(("before_swap", "after_swap")),
                Step::Publish(_) => Some(("before_merge", "after_merge")),
                _ => None,
            };
            failpoints.inspect(|(before, _)| failpoint::crash(before));
            counts += self.run_step(step, rows_in_memory)?;
            failpoints.inspect(|(_, after)| failpoint::crash(after));
        }
        Ok(counts)
    }

    fn run_step(&mut self, step: &Step, rows_in_memory: Option<&str>) -> Result<RowCounts> {
        let sql = &self.sql;
        let statements = match step {
            Step::Create(table) => vec![sql.create(table)],
            Step::Recreate(table) => vec![sql.recreate(table)],
            Step::AddColumn(table, column) => vec![sql.add_column(table, column)],
            Step::Rebuild { old, new } => sql.rebuild(old, new),
            Step::Backfill(table, extraction) => sql.backfill(table, extraction).into_iter().collect(),
            Step::Swap { staging, target } => sql.swap(staging, target).into(),
            Step::Drop(table) => vec![sql.drop(table)],
            Step::KeepGenerations(table, generations) => {
                let deleted = self.query_number(&self.sql.keep_generations(table, generations))?;
                return Ok(RowCounts { deleted, ..RowCounts::default() });
            }
            Step::Publish(publication) => return self.publish(publication, rows_in_memory),
        };
        statements.iter().try_for_each(|statement| self.execute(statement))?;
        Ok(RowCounts::default())
    }

    fn publish(&mut self, publication: &Publication, rows_in_memory: Option<&str>) -> Result<RowCounts> {
        let sql = self.sql.clone();
        let merge = Merge::new(&sql, publication, rows_in_memory);
        let inserted = match &publication.dedup {
            Some(dedup) if publication.target.has_rows => return self.merge_with_stored(&merge, dedup),
            Some(dedup) if publication.may_swap => self.swap_or_copy(&merge, dedup)?,
            _ => self.query_number(&merge.insert_without_rivals())?,
        };
        Ok(RowCounts { inserted, ..RowCounts::default() })
    }

    /// Deleted rows keep their room until a later sync compacts the table, so a copy is better when most lose.
    fn swap_or_copy(&mut self, merge: &Merge, dedup: &Dedup) -> Result<u64> {
        self.execute(&merge.list_losers(dedup))?;
        let [losers, staged] = self.query_numbers(&merge.count_listed())?;
        let statements = if losers <= staged / 2 { merge.swap_in_unlisted() } else { vec![merge.insert_unlisted()] };
        statements.iter().try_for_each(|statement| self.execute(statement))?;
        Ok(staged - losers)
    }

    fn merge_with_stored(&mut self, merge: &Merge, dedup: &Dedup) -> Result<RowCounts> {
        self.execute(&merge.judge(dedup))?;
        let [updated, outdated] = self.query_numbers(&merge.count_outcomes())?;
        let removed = self.query_number(&merge.delete_losers(dedup))?;
        let added: u64 =
            merge.insert_winners(dedup).iter().map(|insert| self.query_number(insert)).sum::<Result<_>>()?;
        Ok(RowCounts {
            inserted: added.saturating_sub(updated),
            updated,
            deleted: removed.saturating_sub(updated),
            outdated,
        })
    }

    /// Drops the scratch table that the merges among `steps` have shared.
    pub(super) fn tidy_after<'a>(&mut self, mut steps: impl Iterator<Item = &'a Step>) -> Result<()> {
        if steps.any(|step| matches!(step, Step::Publish(publication) if needs_verdicts(publication))) {
            self.execute(&format!("DROP TABLE {}", self.sql.verdict_table()))?;
        }
        Ok(())
    }
}

fn needs_verdicts(publication: &Publication) -> bool {
    publication.dedup.is_some() && (publication.target.has_rows || publication.may_swap)
}
