//! `sync`: runs a source into the same pipeline as `write`, and keeps its state in the destination.

mod caller;
mod report;

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use caller::SourceCaller;

use super::{ConfigFile, plan};
use crate::config::Config;
use crate::error::Result;
use crate::plan::stream_config::StreamConfig;
use crate::protocol::output;
use crate::source::Source;
use crate::source::catalog::Selection;
use crate::source::command_line::CommandLine;
use crate::sync::progress::Progress;
use crate::{shutdown, sync, target};

#[derive(Args)]
pub struct Options {
    /// The source's executable, with any arguments that go before `read`
    #[arg(long, value_name = "COMMAND")]
    source: String,
    /// The source's configuration, as JSON. The source may update it
    #[arg(long, value_name = "FILE")]
    source_config: PathBuf,
    #[command(flatten)]
    config_file: ConfigFile,
    /// Sync only these streams, separated by commas. `*` and `?` are wildcards
    #[arg(long, value_name = "PATTERNS", value_delimiter = ',', num_args = 1..)]
    streams: Vec<String>,
    /// Use this configured catalog, instead of discovering the streams and choosing their modes
    #[arg(long, value_name = "FILE", conflicts_with = "streams")]
    catalog: Option<PathBuf>,
    /// The name to save state under, and the default schema [default: the source's, such as `faker`]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Read from the start, and replace each table once the source has finished
    #[arg(long)]
    full_refresh: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Arguments that the source needs after `read`
    #[arg(last = true)]
    source_arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let started = Instant::now();
    output::log_plainly();
    shutdown::listen()?;
    let command_line = CommandLine::parse(&options.source, options.source_arguments.clone())?;
    let name = options.name.clone().unwrap_or_else(|| command_line.source_name());
    let config = Config::read_with_default_schema(&options.config_file.config, Some(&name))?;
    config.address.check_lasting()?;
    target::prepare_process(&config)?;

    let progress = Progress::start("discovering streams");
    let mut source = Source::new(command_line, &options.source_config)?;
    let selection = match &options.catalog {
        Some(path) => Selection::read(path)?,
        None => Selection::choose(&source.discover()?, &options.streams)?,
    };
    let catalog = selection.for_destination(options.full_refresh)?;
    let mut streams = StreamConfig::all(&catalog, &config.tables, false, output::warn)?;
    streams.iter_mut().for_each(|stream| stream.namespace_prefix = format!("{}_", config.tables.schema));
    if options.dry_run {
        return plan::print(&config, &streams).and(source.close());
    }

    output::info(format!("Syncing {name} to {}.", config.address));
    progress.set_step("preparing tables");
    let mut caller = SourceCaller::new(source, selection, &name, &config.tables.schema, options.full_refresh);
    let loaded = sync::run(&config, &streams, &mut caller, &progress);
    drop(progress);
    if let Some(report) = &caller.report {
        output::info(format!("\n{}", report.render(started.elapsed())));
    }
    // A token that was lost matters even if the sync failed for another reason.
    let closed = caller.close();
    if let (Err(error), Err(_)) = (&closed, &loaded) {
        output::warn(&error.message);
    }
    loaded.and(closed)
}
