//! Every decision of a sync, as pure functions of the catalog and of what the database holds.

pub mod actions;
pub mod bookkeeping;
pub mod columns;
pub mod completion;
pub mod declared;
mod evolution;
mod field;
pub mod history;
pub mod leftovers;
mod members;
pub mod migration;
pub mod mode;
pub mod names;
pub mod overrides;
mod parquet;
mod placement;
pub mod run_id;
mod schema_change;
pub mod snapshot;
pub mod steps;
mod stream;
pub mod stream_config;
pub mod sync_log;

use std::collections::HashSet;

use bookkeeping::INTERNAL_SCHEMA;
use run_id::RunId;
use snapshot::Snapshot;
use stream_config::StreamConfig;

use crate::error::Result;
use crate::schema::fold;

pub use placement::tables_to_probe;
pub use stream::StreamPlan;

pub struct Plan {
    pub run: RunId,
    /// The schemas to create.
    pub schemas: Vec<String>,
    pub streams: Vec<StreamPlan>,
    /// Those that concern no stream of the catalog.
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn new(configs: &[StreamConfig], snapshot: &Snapshot) -> Result<Self> {
        let run = RunId::after(snapshot.entries.iter().map(|(run, _)| *run).max());
        let streams = (configs.iter().zip(placement::place(configs, snapshot)).enumerate())
            .map(|(index, (config, placement))| {
                let (table, id) = (placement.table.clone(), format!("{}_{index}", run.tag()));
                StreamPlan::new(config, placement, snapshot, run, id)
                    .or_else(|refusal| StreamPlan::refused(config, table, snapshot, run, refusal))
            })
            .collect::<Result<Vec<_>>>()?;

        let mut known: HashSet<String> = snapshot.tables().map(|table| fold(&table.name.schema)).collect();
        known.insert("main".to_owned());
        let needed = streams.iter().map(|stream| stream.table_name().schema.as_str()).chain([INTERNAL_SCHEMA]);
        let schemas = needed.filter(|schema| known.insert(fold(schema))).map(str::to_owned).collect();

        let tables: HashSet<String> = streams.iter().map(|stream| stream.table_name().key()).collect();
        let warnings = leftovers::warn_of_orphans(snapshot, |table| tables.contains(&table.key()));
        Ok(Self { run, schemas, streams, warnings })
    }
}
