//! Starts the embedded DuckDB with the configured resources, extensions and settings.

use std::num::NonZero;
use std::path::Path;

use bytesize::{ByteSize, MIB};
use duckdb::Connection;

use super::errors::first_line;
use super::scan;
use crate::config::EngineOptions;
use crate::error::{Error, Result};
use crate::failpoint;
use crate::sql::{identifier, literal};

/// What the process may use, from the container's limits and the configuration.
#[derive(Debug, Clone, Copy)]
pub struct Resources {
    pub threads: usize,
    /// DuckDB's share. The connector's own buffers come on top.
    pub engine_bytes: usize,
}

/// Opens `path` with the options that must be known from the start, `extra` among them.
pub fn open(path: &str, options: &EngineOptions, extra: &[(&str, &str)]) -> duckdb::Result<Connection> {
    let mut config = duckdb::Config::default()
        .with("autoinstall_known_extensions", options.autoinstall_extensions.to_string())?
        .with("autoload_known_extensions", options.autoload_extensions.to_string())?
        .with("allow_community_extensions", options.allow_community_extensions.to_string())?;
    if let Some(folder) = &options.extension_directory {
        config = config.with("extension_directory", folder.to_string_lossy())?;
    }
    for (name, value) in extra {
        config = config.with(name, value)?;
    }
    Connection::open_with_flags(path, config)
}

/// Applies the rest of the configuration. `spill_folder` serves when none is configured,
/// and `bytes_per_thread` is the least memory that each thread needs.
pub fn configure(
    connection: &Connection,
    options: &EngineOptions,
    spill_folder: Option<&Path>,
    bytes_per_thread: usize,
) -> Result<Resources> {
    scan::register(connection).map_err(Error::bug)?;
    let resources = fit_resources(connection, options, bytes_per_thread)?;
    set(connection, "memory_limit", "memory_limit", &format!("{}B", resources.engine_bytes))?;
    set(connection, "threads", "threads", &resources.threads.to_string())?;

    // DuckDB gives its spill files fixed names, so processes cannot share a folder.
    let own_folder = |parent: &Path| parent.join(format!("destination-motherduck-{:016x}", fastrand::u64(..)));
    let spill_folder = match (&options.temp_directory, spill_folder) {
        (Some(parent), _) => {
            std::fs::create_dir_all(parent).map_err(|error| {
                Error::config(format!(
                    "Cannot use temp_directory {}: {error}. Name a writable folder.",
                    parent.display()
                ))
            })?;
            own_folder(parent)
        }
        (None, Some(folder)) => folder.to_owned(),
        (None, None) => own_folder(&std::env::temp_dir()),
    };
    set(connection, "temp_directory", "temp_directory", &spill_folder.to_string_lossy())?;

    for extension in &options.extensions {
        load_extension(connection, extension, options.autoinstall_extensions)?;
    }
    for (name, value) in &options.settings {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        set(connection, &format!("settings.{name}"), name, &text)?;
    }
    // A setting may have changed them.
    let threads = current_setting(connection, "threads")?.parse().map_err(Error::bug)?;
    Ok(Resources { threads, engine_bytes: current_memory_limit(connection)? as usize })
}

fn current_memory_limit(connection: &Connection) -> Result<u64> {
    Ok(current_setting(connection, "memory_limit")?.parse::<ByteSize>().map_err(Error::bug)?.as_u64())
}

fn current_setting(connection: &Connection, name: &str) -> Result<String> {
    let query = format!("SELECT CAST(current_setting({}) AS VARCHAR)", literal(name));
    connection.query_row(&query, [], |row| row.get(0)).map_err(Error::bug)
}

fn fit_resources(connection: &Connection, options: &EngineOptions, bytes_per_thread: usize) -> Result<Resources> {
    const BYTES_PER_THREAD: u64 = 192 * MIB;

    let engine_bytes = match options.memory_limit {
        Some(limit) => limit,
        // DuckDB has read the container's limit, and by default takes four fifths of it.
        None => current_memory_limit(connection)? / 4 * 5 / 2,
    };
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let affordable = |bytes_each: u64| (engine_bytes / bytes_each.max(1)).max(1) as usize;
    let wanted = options.threads.unwrap_or(cores.min(affordable(BYTES_PER_THREAD)));
    // More than that would run out of memory, whoever asked for them.
    let threads = wanted.min(affordable(bytes_per_thread as u64));
    Ok(Resources { threads, engine_bytes: engine_bytes as usize })
}

fn set(connection: &Connection, config_key: &str, name: &str, value: &str) -> Result<()> {
    // Each writer has a connection of its own, which a setting of this session alone would not reach.
    let run = |scope: &str| connection.execute_batch(&format!("SET {scope} {} = {}", identifier(name), literal(value)));
    let apply = || run("GLOBAL").or_else(|_| run("SESSION")).map_err(|error| error.to_string());
    failpoint::text("setting").map_or_else(apply, Err).map_err(|cause| {
        Error::config(format!("DuckDB refused {config_key} ({}). Correct or remove that key.", first_line(&cause)))
    })
}

fn load_extension(connection: &Connection, extension: &str, may_install: bool) -> Result<()> {
    let run = |verb: &str| connection.execute_batch(&format!("{verb} {}", literal(extension)));
    let outcome = match run("LOAD") {
        Err(_) if may_install => run("INSTALL").and_then(|()| run("LOAD")),
        outcome => outcome,
    };
    outcome.map_err(|error| {
        Error::config(format!(
            "Cannot load \"{extension}\", listed under extensions ({}). \
             Install it into extension_directory, or switch on autoinstall_extensions.",
            first_line(&error.to_string())
        ))
    })
}
