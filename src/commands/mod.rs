//! The command line, and one function for each command.

mod discover;
mod plan;
mod sync;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, Parser};
use serde_json::json;
use signal_hook::low_level::exit;

use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::plan::stream_config::StreamConfig;
use crate::protocol::catalog::Catalog;
use crate::protocol::output;
use crate::shutdown;
use crate::target::{self, Access};

const EXAMPLES: &str = r#"Example:
  echo '{"destination_path": "warehouse.duckdb"}' > config.json
  destination-motherduck sync --source source-faker --source-config source.json --config config.json"#;

/// Loads an Airbyte source's records into MotherDuck or a local DuckDB file.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, arg_required_else_help = true)]
enum Command {
    /// Run an Airbyte source and load its records, going on from where the last run stopped
    Sync(sync::Options),
    /// Print the configuration's options, as an Airbyte SPEC message
    Spec,
    /// Check that the configuration is valid and the database is writable
    Check(ConfigFile),
    /// List the tables of the configured schema
    Discover(ConfigFile),
    /// Load the Airbyte messages on standard input, and acknowledge their states on standard output
    Write(SyncFiles),
    /// Show in plain text what `write` would do, and change nothing
    Plan(SyncFiles),
    /// Download DuckDB extensions ahead of their first use
    #[command(hide = true)]
    InstallExtensions { names: Vec<String> },
}

#[derive(Args)]
struct ConfigFile {
    /// The connector's configuration, as JSON
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

#[derive(Args)]
struct SyncFiles {
    #[command(flatten)]
    config_file: ConfigFile,
    /// The configured catalog: the streams to load, with their schemas and sync modes
    #[arg(long, value_name = "FILE")]
    catalog: PathBuf,
}

/// Exits without unwinding or running destructors, as a thread may be stuck in a remote call.
pub fn run_and_exit() -> ! {
    // Dying is always safe. The panic's own text stays out, since it may quote a record.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        static ONLY_TRACE: std::sync::Once = std::sync::Once::new();
        ONLY_TRACE.call_once(|| output::error_trace(&Error::bug(format_args!("a panic at {place}"))));
        exit(1)
    }));
    let outcome = match Command::parse_from(std::env::args_os().map(without_command_dashes)) {
        Command::Spec => {
            output::message(&json!({"type": "SPEC", "spec": config::spec()}));
            Ok(())
        }
        Command::Check(file) => {
            output::connection_status(&check(&file.config).inspect_err(output::error_trace));
            Ok(())
        }
        Command::Discover(file) => discover::run(&file.config),
        Command::Write(files) => write::run(&files),
        Command::Sync(options) => sync::run(&options),
        Command::Plan(files) => plan::run(&files),
        Command::InstallExtensions { names } => install_extensions(&names),
    };
    exit(outcome.inspect_err(output::error_trace).map_or(1, |()| 0))
}

/// Airbyte's test harnesses spell the commands as flags.
fn without_command_dashes(argument: OsString) -> OsString {
    match argument.to_str().and_then(|text| text.strip_prefix("--")) {
        Some(command @ ("spec" | "check" | "discover" | "write")) => command.into(),
        _ => argument,
    }
}

fn check(config: &Path) -> Result<()> {
    shutdown::listen()?;
    target::open(&Config::read(config)?, Access::Check)?.check()
}

fn install_extensions(names: &[String]) -> Result<()> {
    target::install_extensions(names, &Config::from_json(json!({"destination_path": ":memory:"}))?.engine)
}

impl SyncFiles {
    /// Finds every fault that shows without the database, before that is opened or created.
    fn read(&self) -> Result<(Config, Vec<StreamConfig>)> {
        let config = Config::read(&self.config_file.config)?;
        let catalog = Catalog::read(&self.catalog)?;
        let streams = StreamConfig::all(&catalog, &config.tables, config::is_under_platform(), output::warn)?;
        Ok((config, streams))
    }
}
