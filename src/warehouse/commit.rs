//! Commits batches and the steps that go with them: all of it or none, and never twice.

use std::sync::Arc;

use super::lease::Lease;
use super::session::Session;
use super::settle::Settle;
use super::sql;
use super::steps::RowCounts;
use crate::error::Result;
use crate::plan::steps::Step;
use crate::plan::{Plan, StreamPlan};
use crate::target::duckdb::scan::Scan;

/// Some consecutive rows of a batch, and their share of its memory.
pub struct Slice {
    pub rows: arrow::array::RecordBatch,
    pub bytes: usize,
}

impl Slice {
    pub fn first_line(&self) -> u64 {
        use arrow::array::AsArray;
        let ids = &self.rows[crate::schema::metadata::RAW_ID];
        let id = match ids.as_string_opt::<i32>() {
            Some(ids) => uuid::Uuid::parse_str(ids.value(0)),
            None => uuid::Uuid::from_slice(ids.as_fixed_size_binary().value(0)),
        };
        id.unwrap_or_default().as_u128() as u64 & ((1 << 40) - 1)
    }
}

/// Takes up to `count` rows off the front of `slices`.
pub fn take_rows(slices: &mut std::collections::VecDeque<Slice>, mut count: usize) -> Vec<Slice> {
    let mut taken = Vec::new();
    while count > 0
        && let Some(Slice { rows, bytes }) = slices.pop_front()
    {
        let (all, wanted) = (rows.num_rows(), count.min(rows.num_rows()));
        taken.push(Slice { rows: rows.slice(0, wanted), bytes: bytes * wanted / all });
        if wanted < all {
            slices.push_front(Slice { rows: rows.slice(wanted, all - wanted), bytes: bytes - bytes * wanted / all });
        }
        count -= wanted;
    }
    taken
}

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
        self.rows.iter().map(|slice| slice.rows.num_rows()).sum()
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

/// Work whose rows are on offer to DuckDB.
struct Offered<'p> {
    stream: &'p StreamPlan,
    /// The name of the temporary table that holds the rows, if they go to MotherDuck.
    upload: Option<String>,
    feed: Scan,
    row_count: usize,
    route: Route,
    steps: Vec<Step>,
}

impl Offered<'_> {
    fn feed_query(&self) -> String {
        sql::feed_query(self.stream, &self.feed.relation())
    }

    fn query(&self) -> String {
        self.upload.as_ref().map_or_else(|| self.feed_query(), |table| format!("SELECT * FROM {table}"))
    }
}

impl Session {
    /// Does all the `work` in one transaction. `await_turn` is called just before it commits.
    pub fn commit(
        &mut self,
        plan: &Arc<Plan>,
        work: Vec<Work>,
        settle: Settle,
        mut await_turn: impl FnMut() -> Result<()>,
    ) -> Result<Vec<RowCounts>> {
        let work: Vec<Offered> = work.into_iter().map(|work| self.offer(plan, work)).collect();
        let lease = self.lease.as_mut().map(Lease::for_next_batch);

        // What the last attempt did, in case its commit went through and only the reply was lost.
        let mut counts = Vec::new();
        self.with_retries(|session| {
            session.upload(&work)?;
            session.share_threads(settle)?;
            session.execute("BEGIN")?;
            if let Some(lease) = lease
                && session.is_already_applied(lease)?
            {
                session.execute("ROLLBACK")?;
                return session.drop_uploads(&work);
            }
            counts = (work.iter())
                .map(|work| session.run_work(work).map_err(|error| error.in_stream(&work.stream.config.id)))
                .collect::<Result<_>>()?;
            session.tidy_after(work.iter().flat_map(|work| &work.steps))?;
            await_turn()?;
            session.commit_by(settle)?;
            session.drop_uploads(&work)
        })?;
        Ok(counts)
    }

    fn offer<'p>(&self, plan: &'p Arc<Plan>, work: Work) -> Offered<'p> {
        let (stream, row_count) = (&plan.streams[work.stream], work.row_count());
        let reading = match work.route {
            // A merge has no order to keep. But each thread leaves a thin row group, so it should fill several.
            Route::Publish if stream.dedup().is_some() => {
                let worthwhile = row_count.div_ceil(4 * self.geometry().row_group_rows);
                worthwhile.min(self.resources.threads)
            }
            _ => 1,
        };
        let upload = (self.is_remote() && row_count > 0).then(|| sql::upload_table(work.stream));
        let empty = arrow::array::RecordBatch::new_empty(crate::decode::batch::schema(&stream.columns));
        let feed = Scan::new(work.rows.into_iter().map(|slice| slice.rows).chain([empty]).collect(), reading);
        Offered { stream, upload, feed, row_count, route: work.route, steps: work.steps }
    }

    fn run_work(&mut self, work: &Offered) -> Result<RowCounts> {
        let (stream, query) = (work.stream, work.query());
        let statement = match work.route {
            Route::CreateStaging => Some(self.sql.create_as(stream.load_table(), &query)),
            Route::Insert if work.row_count > 0 => {
                let columns = stream.columns.iter().map(|column| column.name.as_str());
                Some(self.sql.insert(stream.load_table(), columns, &query))
            }
            Route::Insert | Route::Publish => None,
        };
        let is_loose = !self.geometry().is_self_compressing(&stream.config, work.row_count);
        if let Some(statement) = statement {
            self.tune_insert(is_loose)?;
            self.execute(&statement)?;
        }
        let rows_in_memory = (work.route == Route::Publish).then_some(query.as_str());
        if !work.steps.is_empty() {
            self.tune_insert(is_loose && rows_in_memory.is_some())?;
        }
        self.run_steps(&work.steps, rows_in_memory)
    }

    /// For MotherDuck, rows first go into temporary tables, the upload route that its makers
    /// document. That happens before `BEGIN`, since a transaction may write to one database only.
    fn upload(&mut self, work: &[Offered]) -> Result<()> {
        work.iter().filter_map(|work| Some((work.upload.as_ref()?, work.feed_query()))).try_for_each(
            |(table, query)| self.execute_here(&format!("CREATE OR REPLACE TEMP TABLE {table} AS {query}")),
        )
    }

    fn drop_uploads(&mut self, work: &[Offered]) -> Result<()> {
        (work.iter().filter_map(|work| work.upload.as_ref()))
            .try_for_each(|table| self.execute_here(&format!("DROP TABLE {table}")))
    }
}
