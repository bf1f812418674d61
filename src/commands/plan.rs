//! `plan`: what a sync would do, for a person to read.

use super::SyncFiles;
use crate::error::Result;
use crate::plan::StreamPlan;
use crate::plan::columns::{Column, Source};
use crate::plan::stream_config::Replace;
use crate::protocol::output;
use crate::schema::metadata::IS_DELETION;
use crate::warehouse::{Access, Session};

pub fn run(files: &SyncFiles) -> Result<()> {
    output::log_plainly();
    let (config, configs) = files.read()?;
    let plan = Session::open(&config, Access::Read)?.preview(&configs)?;

    output::info(format!("Plan for {}. Nothing has been changed.", config.target));
    for stream in &plan.streams {
        output::info(format!("\nStream {} -> table {}", stream.config.id, stream.table_name()));
        describe(stream).iter().for_each(|line| output::info(format!("  {line}")));
    }
    Ok(())
}

fn describe(stream: &StreamPlan) -> Vec<String> {
    let mut lines = vec![format!("Mode: {}", mode(stream))];
    if let Some(dedup) = stream.dedup() {
        lines.push(format!("Key: {}", dedup.key.join(", ")));
        lines.push(format!("Cursor: {}", dedup.cursor.as_ref().map_or("none", |cursor| &cursor.column)));
    }

    lines.push("Columns:".to_owned());
    let columns = || stream.columns.iter().filter(|column| column.name != IS_DELETION);
    let width = columns().map(|column| column.name.chars().count()).max().unwrap_or(0);
    lines.extend(columns().map(|column| {
        let line = format!("  {:width$}  {:13}  {}", column.name, column.column_type.to_string(), origin(column));
        line.trim_end().to_owned()
    }));

    let recovery = stream.recovery.iter().map(|step| format!("recover from an earlier sync: {step}"));
    let changes: Vec<String> =
        recovery.chain(stream.setup.iter().map(ToString::to_string)).chain(replacement(stream)).collect();
    lines.push(format!("Changes:{}", if changes.is_empty() { " none" } else { "" }));
    lines.extend(changes.iter().map(|change| format!("  - {change}")));
    lines.extend(stream.warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines
}

fn mode(stream: &StreamPlan) -> &'static str {
    match (stream.config.replace.is_some(), stream.dedup().is_some()) {
        (false, false) => "append",
        (false, true) => "append and deduplicate",
        (true, false) => "replace",
        (true, true) => "replace and deduplicate",
    }
}

fn origin(column: &Column) -> String {
    match &column.source {
        Source::Field(field) if field.label() != column.name => format!("from \"{}\"", field.label()),
        _ => String::new(),
    }
}

/// What happens to the table once the stream is finished.
fn replacement(stream: &StreamPlan) -> Vec<String> {
    let (Some(replace), name) = (stream.config.replace, stream.table_name()) else { return Vec::new() };
    let resumed = stream.staging.iter().filter(|staging| staging.is_resumed);
    let mut changes: Vec<String> =
        resumed.map(|staging| format!("resume the rows staged in {}", staging.table.name)).collect();
    let Some(old) = &stream.target else {
        changes.push(format!("create table {name} when the stream is finished"));
        return changes;
    };
    changes.push(match replace {
        Replace::ByMode => format!("replace table {name} when the stream is finished"),
        Replace::ByGeneration { minimum, current } => {
            format!("replace table {name} with generations {minimum} to {current} when the stream is finished")
        }
    });
    let staged = stream.staging.iter().map(|staging| &staging.table);
    for (was, new) in staged.flat_map(|staged| old.columns().map(|was| (was, staged.column(&was.name)))) {
        match new {
            Some(new) if new.column_type != was.column_type => {
                changes
                    .push(format!("then convert column {} from {} to {}", was.name, was.column_type, new.column_type));
            }
            None if !old.has_kept_generations => changes.push(format!("then drop column {}", was.name)),
            _ => {}
        }
    }
    changes
}
