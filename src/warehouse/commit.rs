//! Commits batches and the steps that go with them: all of it or none, and never twice.

use std::sync::Arc;

use super::feed::Feed;
use super::lease::Lease;
use super::session::Session;
use super::settle::Settle;
use super::steps::RowCounts;
use crate::decode::batch::Slice;
use crate::error::Result;
use crate::plan::steps::Step;
use crate::plan::{Plan, StreamPlan};

/// What one transaction does for one stream.
pub struct Work {
    /// The stream's place in the plan.
    pub stream: usize,
    pub rows: Vec<Slice>,
    pub route: Route,
    /// These run once the rows are loaded.
    pub steps: Vec<Step>,
}

impl Work {
    pub fn row_count(&self) -> usize {
        self.rows.iter().map(|slice| slice.rows.len()).sum()
    }

    pub fn bytes(&self) -> usize {
        self.rows.iter().map(|slice| slice.bytes).sum()
    }
}

/// Where the rows go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Into the stream's table, or its staging if it has one.
    Insert,
    /// Into a staging table that does not exist yet.
    CreateStaging,
    /// Nowhere by themselves: a step publishes them from memory.
    Publish,
}

impl Session {
    /// Does all the `work` in one transaction. `await_turn` is called just before it commits.
    pub fn commit(
        &mut self,
        plan: &Arc<Plan>,
        work: &[Work],
        settle: Settle,
        mut await_turn: impl FnMut() -> Result<()>,
    ) -> Result<Vec<RowCounts>> {
        let feeds: Vec<Feed> = (work.iter())
            .map(|work| {
                // One thread keeps a load in the order of arrival. A merge has no order to keep.
                let stream = &plan.streams[work.stream];
                let is_merged = work.route == Route::Publish && stream.dedup().is_some();
                Feed::new(plan, work, if is_merged { self.resources.threads } else { 1 })
            })
            .collect();
        let lease = self.lease.as_mut().map(Lease::for_next_batch);

        // What the last attempt did, in case its commit went through and only the reply was lost.
        let mut counts = Vec::new();
        self.with_retries(|session| {
            let sources = session.offer(plan, work, &feeds)?;
            session.share_threads(settle)?;
            session.execute("BEGIN")?;
            if let Some(lease) = lease
                && session.is_already_applied(lease)?
            {
                session.execute("ROLLBACK")?;
                return session.withdraw(work);
            }
            counts = (work.iter().zip(&sources))
                .map(|(work, source)| {
                    let stream = &plan.streams[work.stream];
                    session.run_work(stream, work, source).map_err(|error| error.in_stream(&stream.request.id))
                })
                .collect::<Result<_>>()?;
            session.tidy_after(work.iter().flat_map(|work| &work.steps))?;
            await_turn()?;
            session.commit_by(settle)?;
            session.withdraw(work)
        })?;
        Ok(counts)
    }

    fn run_work(&mut self, stream: &StreamPlan, work: &Work, source: &str) -> Result<RowCounts> {
        let statement = match work.route {
            Route::CreateStaging => Some(self.sql.create_as(stream.load_table(), source)),
            Route::Insert if !work.rows.is_empty() => {
                let columns = stream.columns.iter().map(|column| column.name.as_str());
                Some(self.sql.insert(stream.load_table(), columns, source))
            }
            Route::Insert | Route::Publish => None,
        };
        if let Some(statement) = statement {
            self.execute(&statement)?;
        }
        self.run_steps(&work.steps, (work.route == Route::Publish).then_some(source))
    }

    /// A query for the rows of each piece of work.
    ///
    /// For MotherDuck they first go into temporary tables, the upload route that its makers
    /// document. That happens before `BEGIN`, since a transaction may write to one database only.
    fn offer(&mut self, plan: &Plan, work: &[Work], feeds: &[Feed]) -> Result<Vec<String>> {
        (work.iter().zip(feeds))
            .map(|(work, feed)| {
                let query = super::sql::feed_query(&plan.streams[work.stream], feed.id());
                if !self.is_remote() || work.rows.is_empty() {
                    return Ok(query);
                }
                let upload = super::sql::upload_table(work.stream);
                self.execute_here(&format!("CREATE OR REPLACE TEMP TABLE {upload} AS {query}"))?;
                Ok(format!("SELECT * FROM {upload}"))
            })
            .collect()
    }

    fn withdraw(&mut self, work: &[Work]) -> Result<()> {
        let is_remote = self.is_remote();
        (work.iter().filter(|work| is_remote && !work.rows.is_empty()))
            .try_for_each(|work| self.execute_here(&format!("DROP TABLE {}", super::sql::upload_table(work.stream))))
    }
}
