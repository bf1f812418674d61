//! Installing the DuckDB extensions that remote targets need.

use rustix::fs::{Access, access};

use super::duckdb::errors::first_line;
use super::duckdb::{engine, scan};
use crate::config::EngineOptions;
use crate::error::{Error, Result};
use crate::sql::literal;

/// Installs extensions ahead of their first use.
pub fn install_extensions(names: &[String], options: &EngineOptions) -> Result<()> {
    let connection = engine::open(":memory:", options, &[]).map_err(Error::bug)?;
    names.iter().try_for_each(|name| install_and_load(&connection, name))
}

/// Downloads the extension unless it is there, even when other downloads are switched off.
///
/// What is installed for MotherDuck is only a loader, which fetches the rest when it is loaded.
pub(super) fn install_and_load(connection: &duckdb::Connection, name: &str) -> Result<()> {
    let run = |verb: &str| connection.execute_batch(&format!("{verb} {}", literal(name)));
    run("LOAD").or_else(|_| run("INSTALL").and_then(|()| run("LOAD"))).map_err(|error| {
        Error::transient(format!(
            "DuckDB's extension {name} could not be installed. Allow outbound traffic to extensions.duckdb.org \
             on port 80, or put it in extension_directory. (DuckDB said: {})",
            first_line(&error.to_string())
        ))
    })
}

/// Extensions are kept under `HOME`, which a container may leave unset or read-only.
///
/// Must run before any other thread starts.
pub(super) fn ensure_writable_home() -> Result<()> {
    if std::env::var_os("HOME").is_some_and(|home| access(&*home, Access::WRITE_OK).is_ok()) {
        return Ok(());
    }
    let user = rustix::process::getuid().as_raw();
    let home = std::env::temp_dir().join(format!("destination-motherduck-home-{user}"));
    std::fs::create_dir_all(&home).map_err(|error| {
        Error::config(format!(
            "DuckDB's extensions need a writable home folder, and {} cannot be made: {error}. Set HOME to one.",
            home.display()
        ))
    })?;
    scan::set_home(&home).map_err(Error::bug)
}
