//! Readies the database for a sync: recovery first, then schema changes and bookkeeping.

use super::lease::Lease;
use super::session::Session;
use super::settle::Settle;
use crate::error::Result;
use crate::plan::bookkeeping::{FORMAT_VERSION, format_table, streams_table};
use crate::plan::snapshot::Snapshot;
use crate::plan::steps::Step;
use crate::plan::stream_config::StreamConfig;
use crate::plan::{Plan, StreamPlan};
use crate::protocol::output;
use crate::schema::table::TableName;

impl Session {
    /// The plan that [`Self::set_up`] would carry out.
    pub fn preview(&mut self, configs: &[StreamConfig]) -> Result<Plan> {
        self.with_retries(|session| Plan::new(configs, &session.survey(configs)?))
    }

    pub fn set_up(&mut self, configs: &[StreamConfig]) -> Result<Plan> {
        loop {
            // Each attempt plans anew from what it finds, so one whose reply was lost is safe to repeat.
            let plan = self.with_retries(|session| session.plan_and_commit(configs))?;
            let is_recovery = needs_recovery(&plan);
            for stream in &plan.streams {
                for step in steps_to_commit(stream, is_recovery) {
                    output::info(format!("Stream {}: {step}.", stream.config.id));
                }
            }
            if !is_recovery {
                return Ok(plan);
            }
        }
    }

    /// Commits the plan's recovery if it has any, else its setup.
    ///
    /// DuckDB cannot commit a `DELETE` followed by an `ALTER`, so the two never share a transaction.
    fn plan_and_commit(&mut self, configs: &[StreamConfig]) -> Result<Plan> {
        self.execute("BEGIN")?;
        let snapshot = self.survey(configs)?;
        let plan = Plan::new(configs, &snapshot)?;
        let is_recovery = needs_recovery(&plan);

        for schema in &plan.schemas {
            self.execute(&self.sql.create_schema(schema))?;
        }
        self.take_over(&plan, &snapshot, is_recovery)?;
        let steps_of = |stream| steps_to_commit(stream, is_recovery);
        for stream in &plan.streams {
            self.run_steps(steps_of(stream), None).map_err(|error| error.in_stream(&stream.config.id))?;
        }
        let mut steps = plan.streams.iter().flat_map(steps_of);
        self.tidy_after(steps.clone())?;

        let only_creates = steps.all(|step| matches!(step, Step::Create(_)));
        self.commit_by(if only_creates { Settle::Log } else { Settle::Checkpoint })?;
        Ok(plan)
    }

    /// Marks the streams as this run's, which stops any older run at its next commit.
    fn take_over(&mut self, plan: &Plan, snapshot: &Snapshot, is_recovery: bool) -> Result<()> {
        if snapshot.table(&format_table()).is_none() {
            self.execute(&self.sql.create_format_table(FORMAT_VERSION))?;
        }
        if snapshot.table(&streams_table()).is_none() {
            self.execute(&self.sql.create_streams_table())?;
        }
        let has_row = |stream: &&StreamPlan| snapshot.records.iter().any(|record| record.table.is(stream.table_name()));
        let (known, new): (Vec<_>, Vec<_>) = plan.streams.iter().partition(has_row);
        let mut row_count = 0;
        // Until its setup commits, a stream's old record must stay to explain its staging.
        if !known.is_empty() {
            row_count += self.query_number(&self.sql.update_records(plan.run, &known, !is_recovery))?;
        }
        if !new.is_empty() && !is_recovery {
            row_count += self.query_number(&self.sql.insert_records(plan.run, &new))?;
        }
        self.lease = self.is_remote().then_some(Lease { run: plan.run, row_count, batch: 0 });
        Ok(())
    }

    /// Proves that the database takes a write, and leaves nothing behind.
    pub fn try_write(&mut self) -> Result<()> {
        let table = TableName::new("main", &format!("_airbyte_check_{:08x}", fastrand::u32(..)));
        self.with_retries(|session| {
            session.execute("BEGIN")?;
            session.check_format()?;
            session.execute(&session.sql.create_as(&table, "SELECT 1 AS proof"))?;
            session.execute(&session.sql.drop(&table))?;
            session.commit_by(Settle::Log)
        })?;
        self.checkpoint()
    }
}

fn steps_to_commit(stream: &StreamPlan, is_recovery: bool) -> &[Step] {
    if is_recovery { &stream.recovery } else { &stream.setup }
}

fn needs_recovery(plan: &Plan) -> bool {
    plan.streams.iter().any(|stream| !stream.recovery.is_empty())
}
