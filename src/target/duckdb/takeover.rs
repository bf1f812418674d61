//! The first transaction of a sync: it plans from what it finds, and fences off older syncs of the same tables.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};

use super::connection::{Connection, Relation};
use super::database::{Database, End};
use super::transaction::{Transaction, Writer};
use crate::error::{Error, Result};
use crate::plan::bookkeeping::{Bookkeeping, FORMAT_VERSION, Pending, StreamEntry};
use crate::plan::run_id::RunId;
use crate::plan::snapshot::Snapshot;
use crate::plan::stream_config::StreamConfig;
use crate::plan::{Plan, StreamPlan};
use crate::schema::fold;

impl Database {
    /// The plan that [`Self::take_over`] would give.
    pub fn preview(&self, configs: &[StreamConfig]) -> Result<Plan> {
        self.with_connection(|connection| self.plan(configs, &connection.inspect(configs)?.0))
    }

    /// Each attempt plans anew, so one whose reply was lost is safe to repeat.
    pub fn take_over(&self, configs: &[StreamConfig]) -> Result<(Plan, Vec<Writer>)> {
        let mut unlisted = HashSet::new();
        self.in_transaction(&Transaction::default(), |connection| {
            let (snapshot, format) = connection.inspect(configs)?;
            let (plan, sql) = (self.plan(configs, &snapshot)?, &connection.sql);
            if self.target.retries() {
                check_listing(&plan, &snapshot, &mut unlisted)?;
            }

            let missing = Bookkeeping::ALL.into_iter().filter(|own| snapshot.table(&own.table()).is_none());
            (plan.schemas.iter().map(|schema| sql.create_schema(schema)))
                .chain(missing.map(|own| sql.create_bookkeeping(own, self.target.blob_type())))
                .chain(format.filter(|format| *format < FORMAT_VERSION).map(|_| sql.raise_format()))
                .try_for_each(|statement| connection.execute(&statement))?;

            let writers = self.flush_policy().writers;
            connection.register(&plan, &snapshot)?;
            if !plan.streams.is_empty() {
                let streams = connection.upload(vec![plan.sync_log_streams()?])?;
                sql.open_sync_log(plan.run, &streams.sql).iter().try_for_each(|sql| connection.execute(sql))?;
            }
            connection.execute(&sql.insert_writers(plan.run, writers))?;
            let writers = (0..writers).map(|number| Writer { run: plan.run, number, commits: 0 }).collect();
            Ok(End::Commit((plan, writers)))
        })
    }

    fn plan(&self, configs: &[StreamConfig], snapshot: &Snapshot) -> Result<Plan> {
        let mut plan = match self.target.is_ducklake() {
            true => Plan::new(&Vec::from_iter(configs.iter().map(StreamConfig::for_parquet)), snapshot)?,
            false => Plan::new(configs, snapshot)?,
        };
        for stream in &mut plan.streams {
            stream.refusal = stream.refusal.take().or_else(|| self.target.check_fits(stream).err());
        }
        Ok(plan)
    }
}

/// A remote database's tables are listed from the client's copy of its catalog, which can lag behind its rows.
///
/// A staging table that an entry names but the list lacks may hold acknowledged rows. It is taken
/// to be gone only when a later engine, whose copy is newer than that entry, lacks it too.
fn check_listing(plan: &Plan, snapshot: &Snapshot, unlisted: &mut HashSet<String>) -> Result<()> {
    let tables: HashSet<String> = plan.streams.iter().map(|stream| stream.table_name().key()).collect();
    let entries = snapshot.entries.iter().filter(|(_, entry)| tables.contains(&entry.table.key()));
    let named = entries.flat_map(|(_, entry)| &entry.pending).flat_map(Pending::tables);
    match named.filter(|table| snapshot.table(table).is_none() && unlisted.insert(table.key())).last() {
        Some(table) => Err(Error::transient(format!(
            "An earlier sync left rows in {table}, which is not among the tables listed. Run the sync again."
        ))),
        None => Ok(()),
    }
}

impl Connection {
    /// Marks the streams as this run's. Their entries are saved with their own set-up.
    fn register(&self, plan: &Plan, snapshot: &Snapshot) -> Result<()> {
        let mut holders: HashMap<String, Vec<RunId>> = HashMap::new();
        snapshot.entries.iter().for_each(|(run, entry)| holders.entry(entry.table.key()).or_default().push(*run));
        let holders_of = |stream: &StreamPlan| holders.get(&stream.table_name().key());
        let older_runs: BTreeSet<RunId> = plan.streams.iter().filter_map(holders_of).flatten().copied().collect();
        if snapshot.table(&Bookkeeping::Writers.table()).is_some() {
            self.execute(&self.sql.fence_off(&Vec::from_iter(older_runs)))?;
        }

        let (known, new): (Vec<_>, Vec<_>) = plan.streams.iter().partition(|stream| holders_of(stream).is_some());
        let blank_entries = |streams: Vec<&StreamPlan>| {
            let entries: Vec<StreamEntry> = streams.iter().map(|stream| stream.entry.blank()).collect();
            (!entries.is_empty()).then(|| self.upload_entries(&Vec::from_iter(&entries))).transpose()
        };
        if let Some(known) = blank_entries(known)? {
            self.execute(&self.sql.take_over_entries(plan.run, &known.sql))?;
        }
        if let Some(new) = blank_entries(new)? {
            self.execute(&self.sql.insert_entries(plan.run, &new.sql))?;
        }
        Ok(())
    }

    /// As a relation, so that no statement grows with the catalog.
    pub(super) fn upload_entries(&self, entries: &[&StreamEntry]) -> Result<Relation> {
        let column = |texts: Vec<String>| Arc::new(StringArray::from(texts)) as ArrayRef;
        let records = entries.iter().map(serde_json::to_string).collect::<Result<_, _>>().map_err(Error::bug)?;
        self.upload(vec![RecordBatch::try_from_iter([
            ("table_schema", column(entries.iter().map(|entry| fold(&entry.table.schema)).collect())),
            ("table_name", column(entries.iter().map(|entry| fold(&entry.table.name)).collect())),
            ("record", column(records)),
        ])?])
    }
}
