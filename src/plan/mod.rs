//! Every decision of a sync, as pure functions of the catalog and of what the database holds.

pub mod bookkeeping;
pub mod columns;
pub mod declared;
pub mod dedup;
mod evolution;
pub mod finish;
pub mod names;
mod placement;
mod recovery;
pub mod snapshot;
pub mod steps;
pub mod stream_config;

use std::collections::HashSet;

use crate::schema::metadata::RAW_ID;
use crate::schema::table::{Table, TableName};
use bookkeeping::{INTERNAL_SCHEMA, RunId, STAGING_PREFIX, StagedPlan, StreamEntry};
use columns::{Column, Layout};
use placement::Placement;
use recovery::Leftover;
use snapshot::Snapshot;
use steps::Step;
use stream_config::{Replace, StreamConfig};

use crate::error::{Error, Result};

pub use placement::tables_to_probe;

pub struct Plan {
    pub run: RunId,
    /// The schemas to create.
    pub schemas: Vec<String>,
    pub streams: Vec<StreamPlan>,
}

pub struct StreamPlan {
    pub config: StreamConfig,
    /// What each record is decoded into.
    pub columns: Vec<Column>,
    /// The stream's table once `setup` has run. A replacement leaves it alone until the end.
    pub target: Option<Table>,
    /// Where rows wait before they reach the table. An append has none.
    pub staging: Option<Staging>,
    /// Deals with what an earlier sync left staged. Runs first, in a transaction of its own.
    pub recovery: Vec<Step>,
    pub setup: Vec<Step>,
    pub record: StreamEntry,
    pub warnings: Vec<String>,
}

pub struct Staging {
    pub table: Table,
    /// Whether the table is already there, with an earlier attempt's rows.
    /// If not, the first load creates it.
    pub is_resumed: bool,
    /// Whether it can be deduplicated where it is and then renamed, which saves copying it.
    /// That takes a local file, and a target with nothing to keep.
    pub may_become_target: bool,
}

impl Plan {
    pub fn new(configs: &[StreamConfig], snapshot: &Snapshot) -> Result<Self> {
        let run = RunId::after(snapshot.last_run);
        let placements = placement::place(configs, snapshot);
        let streams = (configs.iter().zip(placements).enumerate())
            .map(|(index, (config, placement))| {
                let staging_name = format!("{STAGING_PREFIX}{}_{}{index}", placement.table.name, run.tag());
                StreamPlan::new(config, placement, staging_name, snapshot)
            })
            .collect::<Result<Vec<_>>>()?;

        let mut known: HashSet<String> =
            snapshot.tables().map(|table| crate::schema::fold(&table.name.schema)).collect();
        known.insert("main".to_owned());
        let needed = streams.iter().map(|stream| stream.table_name().schema.as_str()).chain([INTERNAL_SCHEMA]);
        let schemas = needed.filter(|schema| known.insert(crate::schema::fold(schema))).map(str::to_owned).collect();
        Ok(Self { run, schemas, streams })
    }
}

impl StreamPlan {
    fn new(config: &StreamConfig, placement: Placement, staging_name: String, snapshot: &Snapshot) -> Result<Self> {
        let Placement { table: name, record, warning } = placement;
        let stored = snapshot.table(&name);
        check_target(config, stored)?;

        let leftover = Leftover::find(record, snapshot);
        let recovery::Outcome { steps: recovery, mut target, resumed } =
            recovery::recover(leftover, config, &name, stored)?;

        let starts_afresh = config.replace.is_some()
            && resumed.is_none()
            && !target.as_ref().is_some_and(|table| table.has_kept_generations);
        let known_fields = record.map_or(&[][..], |record| &record.fields);
        let layout = Layout::new(config, known_fields, resumed.or(target.as_ref()), starts_afresh)?;
        let dedup = layout.dedup(config);

        let has_nothing_to_keep = starts_afresh || target.is_none();
        let mut setup = Vec::new();
        if config.replace.is_none() {
            target = Some(steps::align(&name, target.as_ref(), layout.stored_columns(), &mut setup));
        }
        let staging = match resumed {
            Some(table) => {
                let table = steps::align(&table.name, Some(table), layout.staged_columns(), &mut setup);
                setup.extend(dedup.iter().flat_map(|dedup| steps::backfills(dedup, &table)));
                Some(Staging { table, is_resumed: true, may_become_target: false })
            }
            None if config.replace.is_none() && dedup.is_none() => None,
            None => {
                let may_become_target = dedup.is_some() && has_nothing_to_keep && snapshot.is_local;
                // A table cannot move between schemas, so one that is swapped in is built in place.
                let schema = if dedup.is_none() || may_become_target { &name.schema } else { INTERNAL_SCHEMA };
                let table = Table::new(TableName::new(schema, &staging_name), layout.staged_columns().collect());
                Some(Staging { table, is_resumed: false, may_become_target })
            }
        };

        let record = StreamEntry {
            stream: config.id.clone(),
            default_schema: config.default_schema.clone(),
            table: name,
            fields: layout.fields,
            staged: staging.as_ref().map(|staging| StagedPlan {
                table: staging.table.name.clone(),
                replace: config.replace,
                generation: config.generation,
                dedup,
            }),
        };
        let warnings = warning.into_iter().chain(layout.warnings).collect();
        Ok(Self { config: config.clone(), columns: layout.columns, target, staging, recovery, setup, record, warnings })
    }

    pub fn table_name(&self) -> &TableName {
        &self.record.table
    }

    /// The table that batches are loaded into.
    pub fn load_table(&self) -> &TableName {
        self.staging.as_ref().map_or(self.table_name(), |staging| &staging.table.name)
    }

    pub fn dedup(&self) -> Option<&dedup::Dedup> {
        self.record.staged.as_ref()?.dedup.as_ref()
    }

    /// An overwrite's staging is never resumed, so its rows are not durable before the swap.
    pub fn is_overwrite(&self) -> bool {
        self.config.replace == Some(Replace::ByMode)
    }
}

fn check_target(config: &StreamConfig, stored: Option<&Table>) -> Result<()> {
    let stream = &config.id;
    match stored {
        Some(table) if table.is_view => Err(Error::config(format!(
            "Stream {stream} belongs in {}, which is a view. \
             Rename or drop the view, or give the stream another namespace or a prefix.",
            table.name
        ))),
        Some(table) if config.replace.is_some() && table.column(RAW_ID).is_none() => Err(Error::config(format!(
            "Stream {stream} would replace {}, which has no {RAW_ID} column, so Airbyte did not make it. \
             Rename or drop that table, or give the stream another namespace or a prefix.",
            table.name
        ))),
        _ => Ok(()),
    }
}
