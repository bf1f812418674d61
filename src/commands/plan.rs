//! `plan`: what a sync would do, for a person to read.

use std::sync::Arc;

use arrow::array::RecordBatch;

use super::SyncFiles;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::plan::StreamPlan;
use crate::plan::actions::Action;
use crate::plan::columns::{Column, Source};
use crate::plan::steps::Step;
use crate::plan::stream_config::StreamConfig;
use crate::protocol::output;
use crate::schema::metadata::IS_DELETION;
use crate::schema::rows::Rows;
use crate::schema::table::TableColumn;
use crate::target::{self, Access};

pub fn run(files: &SyncFiles) -> Result<()> {
    output::log_plainly();
    let (config, streams) = files.read()?;
    print(&config, &streams)
}

pub fn print(config: &Config, streams: &[StreamConfig]) -> Result<()> {
    let plan = target::open(config, Access::Read)?.preview(streams)?;

    output::info(format!("Plan for {}. Nothing has been changed.", config.address));
    plan.warnings.iter().for_each(output::warn);
    for stream in &plan.streams {
        output::info(format!("\nStream {} -> table {}", stream.config.id, stream.table_name()));
        describe(stream).iter().for_each(|line| output::info(format!("  {line}")));
    }
    let refusal = plan.streams.iter().find_map(|stream| Some(refusal(stream)?.in_stream(&stream.config.id)));
    refusal.map_or(Ok(()), Err)
}

fn refusal(stream: &StreamPlan) -> Option<Error> {
    stream.refusal.clone().or_else(|| stream.check_whole_read().err())
}

fn describe(stream: &StreamPlan) -> Vec<String> {
    let mut lines = vec![format!("Mode: {}", stream.mode)];
    if let Some(dedup) = stream.mode.dedup() {
        lines.push(format!("Key: {}", dedup.key.join(", ")));
        lines.push(format!("Cursor: {}", dedup.cursor.as_ref().map_or("none", |cursor| &cursor.column)));
    }

    if let Some(history) = stream.history.as_ref().filter(|history| history.rule.is_some()) {
        lines.push(format!("History: {}", history.table.name));
    }

    lines.push("Columns:".to_owned());
    let columns = || stream.columns.iter().filter(|column| column.name != IS_DELETION);
    let width = columns().map(|column| column.name.chars().count()).max().unwrap_or(0);
    lines.extend(columns().map(|column| {
        let line = format!("  {:width$}  {:13}  {}", column.name, column.column_type.to_string(), origin(column));
        line.trim_end().to_owned()
    }));
    if let Some(refusal) = refusal(stream) {
        lines.push(format!("Refused: {refusal}"));
        return lines;
    }

    let changes = changes(stream);
    lines.push(format!("Changes:{}", if changes.is_empty() { " none" } else { "" }));
    lines.extend(changes.iter().map(|change| format!("  - {change}")));
    lines.extend(
        stream.warnings.iter().chain(&stream.replacement_warnings()).map(|warning| format!("Warning: {warning}")),
    );
    lines
}

/// What a sync logs as it sets the stream up, recovers it, and finalizes it.
fn changes(stream: &StreamPlan) -> Vec<String> {
    let columns: Arc<[TableColumn]> = stream.columns.iter().map(TableColumn::from).collect();
    let no_rows = || Rows::new(&columns, Vec::<RecordBatch>::new());
    let mut footprint = stream.first_footprint();
    let mut told = |action: Action| -> Vec<String> {
        let steps = stream.steps(&action, &mut footprint);
        steps.iter().filter(|step| step.is_worth_telling()).map(Step::to_string).collect()
    };

    let mut changes: Vec<String> = stream.set_up_actions().into_iter().flat_map(&mut told).collect();
    changes.extend(stream.recovery_notes());
    changes.extend(told(Action::Finalize(no_rows())));
    changes
}

fn origin(column: &Column) -> String {
    match &column.source {
        Source::Field(field) if field.label() != column.name => format!("from \"{}\"", field.label()),
        _ => String::new(),
    }
}
