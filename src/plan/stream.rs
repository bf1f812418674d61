//! Plans one stream: its columns, its mode, and how its tables are set up.

use std::borrow::Cow;
use std::sync::Arc;

use super::bookkeeping::{KeyInUse, Pending, STAGING_PREFIX, StreamEntry};
use super::columns::{Column, ColumnMapping};
use super::history::{History, Tables};
use super::leftovers::{Leftover, Recovery, Store};
use super::mode::WriteMode;
use super::placement::Placement;
use super::run_id::RunId;
use super::schema_change::{SchemaChange, rebuild_warnings, replacement_warnings};
use super::snapshot::Snapshot;
use super::steps::Step;
use super::stream_config::StreamConfig;
use crate::error::{Error, Result};
use crate::schema::metadata::RAW_ID;
use crate::schema::table::{Table, TableName};

pub struct StreamPlan {
    pub run: RunId,
    pub config: StreamConfig,
    pub mode: WriteMode,
    /// What each record is decoded into.
    pub columns: Vec<Column>,
    /// What leftover rows are converted to: `columns`, and those that only they have.
    pub replay_columns: Vec<Column>,
    pub leftovers: Vec<Leftover>,
    pub history: Option<History>,
    /// The table that rows are flushed to, once set up: the stream's own, or a replacement's staging.
    pub destination: Arc<Table>,
    /// The stream's table as the sync found it, and its rows if it is to be replaced.
    pub stored_table: Option<Table>,
    pub stored_rows: u64,
    /// The rows that a replacement's staging table starts with.
    pub staged_rows: u64,
    /// The bookkeeping entry once set up.
    pub entry: Arc<StreamEntry>,
    is_resumed: bool,
    pub(super) key: Option<KeyInUse>,
    pub(super) setup: Vec<Step>,
    /// Why the stream cannot be written, although the others can.
    pub refusal: Option<Error>,
    pub warnings: Vec<String>,
}

impl StreamPlan {
    /// `fresh_id` is one that no [`Pending`] has.
    pub(super) fn new(
        config: &StreamConfig,
        placement: Placement,
        snapshot: &Snapshot,
        run: RunId,
        fresh_id: String,
    ) -> Result<Self> {
        let Placement { table: name, entry: old_entry, history, warning } = placement;
        let stored = snapshot.table(&name);
        check_table(config, stored)?;
        history.iter().filter(|_| config.has_history).try_for_each(|name| check_not_a_view(snapshot.table(name)))?;
        let contents = snapshot.contents.get(&name.key()).cloned().unwrap_or_default();

        let known_fields = old_entry.map_or(&[][..], |entry| &entry.fields);
        let recovery = Recovery::new(old_entry, config, snapshot, |pending, staging| {
            ColumnMapping::new(config, known_fields, Some(staging), false)
                .is_ok_and(|mapping| mapping.dedup(config) == pending.dedup)
        });
        // The columns must suit all rows that stay, and so leftover ones too.
        let kept_table = stored.filter(|_| config.replace.is_none() || contents.last_kept_id.is_some());
        let kept_table = recovery.resumed.map(|(_, staging)| staging).or(kept_table);
        let mapping = match with_leftovers(kept_table, &name, &recovery.leftovers) {
            Some(kept) => ColumnMapping::new(config, known_fields, Some(&kept), false)?,
            None => ColumnMapping::new(config, known_fields, stored, true)?,
        };
        check_not_generated(&mapping.columns, kept_table)?;
        let mode = WriteMode::new(config.replace, mapping.dedup(config));

        // Keeping the id spares an unchanged entry from being rewritten by every sync.
        let last = old_entry.and_then(|entry| entry.pending.last());
        let reusable = last.filter(|last| !last.columns.is_empty() && !snapshot.holds_rows_of(last));
        let mut pending = Pending {
            id: reusable.map_or(fresh_id, |last| last.id.clone()),
            columns: mapping
                .columns
                .iter()
                .map(|column| (column.name.clone(), column.column_type.to_string()))
                .collect(),
            replace: config.replace,
            generation: config.generation,
            dedup: mode.dedup().cloned(),
            staging: None,
            copied_through: None,
            unmerged: None,
            tombstone_rule: None,
            versions: None,
        };

        let mut setup: Vec<Step> = recovery.discarded.iter().cloned().map(Step::Drop).collect();
        // A table cannot move between schemas, so staging is built beside the table that it replaces.
        let staging = TableName::new(&name.schema, &format!("{STAGING_PREFIX}{}_{}", name.name, pending.id));
        let kept_generations = config.kept_generations().filter(|_| contents.last_kept_id.is_some());
        let staged_rows = match recovery.resumed {
            Some((_, table)) => snapshot.contents.get(&table.name.key()).map_or(0, |staged| staged.row_count),
            None => contents.kept_rows,
        };
        let base = match (recovery.resumed, stored.zip(kept_generations)) {
            _ if config.replace.is_none() => stored.cloned(),
            (Some((earlier, table)), _) => {
                pending.copied_through.clone_from(&earlier.copied_through);
                Some(table.clone())
            }
            (None, Some((table, generations))) => {
                setup.push(Step::CopyGenerations { from: name.clone(), to: staging.clone(), generations });
                pending.copied_through = contents.last_kept_id;
                Some(table.copy_named(staging.clone()))
            }
            (None, None) => None,
        };

        let replay_columns = mapping.with_leftover_columns(&recovery.leftovers, base.as_ref());
        let old_key = old_entry.and_then(|entry| entry.key.as_ref());
        let change = SchemaChange {
            columns: &replay_columns,
            old_fields: known_fields,
            fields: &mapping.fields,
            old_rule: old_key.map(|key| &key.dedup),
            rules: recovery
                .leftovers
                .iter()
                .filter_map(|leftover| leftover.dedup.as_ref())
                .chain(mode.dedup())
                .collect(),
        };
        let destination = match (config.replace, &base) {
            (None, _) => change.evolve(&name, base.as_ref(), &mut setup),
            (Some(_), Some(base)) => {
                pending.staging = Some(base.name.clone());
                change.evolve(&base.name, Some(base), &mut setup)
            }
            // Most replacements fit in memory, and so never create it.
            (Some(_), None) => change.new_table(staging),
        };

        let is_replaced = config.replace.is_some();
        let history = history.and_then(|name| {
            let current = if is_replaced { stored } else { stored.and(Some(&destination)) };
            let tables =
                Tables { name: &name, stored: snapshot.table(&name), current, destination: &destination, is_replaced };
            let old_rule = old_entry.and_then(|entry| entry.history.as_ref()?.rule.as_ref());
            History::new(tables, config.has_history.then(|| mapping.rule(config)), old_rule, &change, run, &mut setup)
        });

        let key = mode.dedup().map(|dedup| KeyInUse {
            since: old_key.filter(|key| key.dedup.key == dedup.key).map_or(run, |key| key.since),
            dedup: dedup.clone(),
        });

        // What describes the table's rows changes with a replacement only when that commits.
        let entry = Arc::new(StreamEntry {
            stream: config.id.clone(),
            default_schema: config.default_schema.clone(),
            table: name,
            fields: mapping.fields,
            is_incremental: !is_replaced || old_entry.is_some_and(|entry| entry.is_incremental),
            key: if is_replaced { old_key.cloned() } else { key.clone() },
            history: history.as_ref().map(History::entry),
            pending: recovery.kept.into_iter().chain([pending]).collect(),
        });
        if old_entry != Some(&*entry) {
            setup.push(Step::SaveEntry(Arc::clone(&entry)));
        }

        let warnings = warning.into_iter().chain(mapping.warnings).chain(rebuild_warnings(&setup)).collect();
        Ok(Self {
            run,
            config: config.clone(),
            mode,
            columns: mapping.columns,
            replay_columns,
            history,
            is_resumed: recovery.resumed.is_some(),
            leftovers: recovery.leftovers,
            destination: Arc::new(destination),
            stored_table: stored.cloned(),
            stored_rows: contents.row_count,
            staged_rows,
            entry,
            key,
            setup,
            refusal: None,
            warnings,
        })
    }

    /// The plan of a stream that its table cannot take. Its records are decoded as for a new table, and dropped.
    pub(super) fn refused(
        config: &StreamConfig,
        table: TableName,
        snapshot: &Snapshot,
        run: RunId,
        refusal: Error,
    ) -> Result<Self> {
        let stored_table = snapshot.table(&table).cloned();
        let placement = Placement { table, entry: None, history: None, warning: None };
        let plan = Self::new(config, placement, &Snapshot::default(), run, String::new())?;
        Ok(Self { stored_table, refusal: Some(refusal), warnings: Vec::new(), ..plan })
    }

    pub fn table_name(&self) -> &TableName {
        &self.entry.table
    }

    /// Its table, and its history if it has one.
    pub fn table_names(&self) -> impl Iterator<Item = &TableName> {
        [self.table_name()].into_iter().chain(self.history.iter().map(|history| &history.table.name))
    }

    /// What becomes of the rows that earlier syncs left.
    pub fn recovery_notes(&self) -> impl Iterator<Item = String> {
        let resumed = self.is_resumed.then(|| format!("resume the rows staged in {}", self.destination.name));
        resumed.into_iter().chain(self.leftovers.iter().map(|leftover| match &leftover.store {
            Store::Journal(_) => "recover the rows that an earlier sync left in the journal".to_owned(),
            Store::Table(rows) => format!("recover the rows that an earlier sync left in {}", rows.table),
        }))
    }

    /// Names what the stream's replacement, if it has one, takes away.
    pub fn replacement_warnings(&self) -> Vec<String> {
        let replaced = self.stored_table.as_ref().filter(|_| self.config.replace.is_some());
        replaced.map_or_else(Vec::new, |old| replacement_warnings(old, &self.destination))
    }
}

/// The table as it would be with the leftovers' columns and rows. `None` if there is neither.
fn with_leftovers<'t>(table: Option<&'t Table>, name: &TableName, leftovers: &[Leftover]) -> Option<Cow<'t, Table>> {
    if leftovers.is_empty() {
        return table.map(Cow::Borrowed);
    }
    let mut table = table.cloned().unwrap_or_else(|| Table::new(name.clone(), Vec::new()));
    table.has_rows = true;
    for column in leftovers.iter().flat_map(|leftover| &leftover.columns) {
        if table.column(&column.name).is_none() {
            table.set_column(column.clone());
        }
    }
    Some(Cow::Owned(table))
}

fn check_table(config: &StreamConfig, stored: Option<&Table>) -> Result<()> {
    check_not_a_view(stored)?;
    match stored {
        Some(table) if config.replace.is_some() && table.column(RAW_ID).is_none() => Err(Error::config(format!(
            "It would replace {}, which has no {RAW_ID} column, so Airbyte did not make it. \
             Rename or drop that table, or load the stream into another schema.",
            table.name
        ))),
        _ => Ok(()),
    }
}

fn check_not_a_view(stored: Option<&Table>) -> Result<()> {
    let Some(view) = stored.filter(|table| table.is_view) else { return Ok(()) };
    Err(Error::config(format!(
        "It belongs in {}, which is a view. Rename or drop the view, or load the stream into another schema.",
        view.name
    )))
}

fn check_not_generated(columns: &[Column], kept: Option<&Table>) -> Result<()> {
    let mut stored = columns.iter().filter_map(|column| kept.zip(kept?.column(&column.name)));
    let Some((table, column)) = stored.find(|(_, column)| column.is_generated()) else { return Ok(()) };
    Err(Error::config(format!(
        "It has values for column {} of {}, which is a generated column. Rename or drop that column.",
        column.name, table.name
    )))
}
