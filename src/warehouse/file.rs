//! Opens a local DuckDB file.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use duckdb::Connection;

use super::engine::{self, Resources};
use super::errors::{self, classify};
use super::session::{Access, Link};
use super::sql::literal;
use crate::config::{EngineOptions, LocalFile, Target};
use crate::error::{Error, Result};
use crate::protocol::output;
use crate::shutdown;

/// The file's name in SQL. A fixed one cannot clash with a schema that is named like the file.
const ALIAS: &str = "_airbyte_destination";
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Without a `file`, or when there is none yet and `access` makes none, the database is an empty one in memory.
pub fn connect(file: Option<&LocalFile>, options: &EngineOptions, access: Access) -> Result<(Link, Resources)> {
    // Attaching, unlike opening, can also replay a log that another tool left with an ALTER in it.
    let connection = engine::open_in_memory(options)?;
    let spill_folder = file.map(|file| beside(&file.path, ".tmp"));
    let geometry = access.geometry();
    let resources = engine::configure(&connection, options, spill_folder.as_deref(), geometry)?;
    let format = format!(
        "BLOCK_SIZE {}, STORAGE_VERSION '{}'",
        geometry.block_bytes(resources.engine_bytes),
        geometry.storage_version
    );
    let attach_memory = || connection.execute_batch(&format!("ATTACH ':memory:' AS {ALIAS}")).map_err(Error::bug);
    match file.map(|file| (file, access, holds_data(&file.path))) {
        None | Some((_, Access::Read, false)) => attach_memory()?,
        Some((file, Access::Read, true)) => attach(&connection, file, "READ_ONLY")?,
        Some((file, Access::Probe, false)) => {
            draft(&connection, file, &format, |draft, _| fs::remove_file(draft))?;
            attach_memory()?;
        }
        Some((file, _, exists)) => {
            if !exists {
                // DuckDB cannot open a file whose creation was cut short, so a new one is made aside and moved in.
                draft(&connection, file, &format, |draft, path| fs::rename(draft, path))?;
            } else if geometry.has_small_row_groups() {
                replay_log(&connection, file)?;
            }
            attach(&connection, file, &format!("ROW_GROUP_SIZE {}", geometry.row_group_rows))?;
        }
    }
    connection.execute_batch(&format!("USE {ALIAS}")).map_err(Error::bug)?;
    Ok((Link { connection, database: ALIAS.to_owned() }, resources))
}

/// Replayed with smaller row groups than it was written with, a log can overfill one and lose rows.
fn replay_log(connection: &Connection, file: &LocalFile) -> Result<()> {
    attach(connection, file, "READ_WRITE")?;
    connection.execute_batch(&format!("CHECKPOINT {ALIAS}; DETACH {ALIAS}")).map_err(|error| explain(&error, file))
}

/// Attaches the file, waiting for any other process to let go of it.
fn attach(connection: &Connection, file: &LocalFile, option: &str) -> Result<()> {
    let statement = format!("ATTACH {} AS {ALIAS} (TYPE duckdb, {option})", literal(&file.path.to_string_lossy()));
    let started = Instant::now();
    let mut has_waited = false;
    loop {
        let Err(error) = connection.execute_batch(&statement) else { return Ok(()) };
        if !errors::is_lock_conflict(&error.to_string()) || started.elapsed() >= file.lock_timeout {
            return Err(explain(&error, file));
        }
        if !std::mem::replace(&mut has_waited, true) {
            let seconds = file.lock_timeout.as_secs();
            output::info(format!(
                "Another process has {} open. Waiting up to {seconds} s for its lock.",
                file.path.display()
            ));
        }
        shutdown::check()?;
        std::thread::sleep(LOCK_POLL_INTERVAL);
    }
}

/// Makes an empty database beside the file, and hands both paths to `dispose`.
fn draft(
    connection: &Connection,
    file: &LocalFile,
    format: &str,
    dispose: fn(&Path, &Path) -> io::Result<()>,
) -> Result<()> {
    let refuse = |error: io::Error| errors::cannot_create(file, &error);
    // A link to a file that is yet to be made stays a link.
    let folder = file.path.parent().unwrap_or(Path::new("/"));
    let path = fs::read_link(&file.path).map_or_else(|_| file.path.clone(), |target| folder.join(target));
    let folder = path.parent().unwrap_or(folder);
    fs::create_dir_all(folder).map_err(refuse)?;

    // Two first syncs may start together. Not every file system can lock or sync a folder.
    let guard = File::open(folder).map_err(refuse)?;
    let _ = guard.lock();
    if holds_data(&path) {
        return Ok(());
    }
    let draft = beside(&path, ".new");
    for stale in [&draft, &beside(&path, ".wal")] {
        let _ = fs::remove_file(stale);
    }
    let creation =
        format!("ATTACH {} AS draft (TYPE duckdb, {format}); DETACH draft", literal(&draft.to_string_lossy()));
    if let Err(error) = connection.execute_batch(&creation) {
        let _ = fs::remove_file(&draft);
        return Err(explain(&error, file));
    }
    dispose(&draft, &path).map_err(refuse)?;
    let _ = guard.sync_all();
    Ok(())
}

fn explain(error: &duckdb::Error, file: &LocalFile) -> Error {
    classify(&error.to_string(), &Target::File(file.clone()))
}

/// An empty file, as `touch` or `mktemp` leaves, counts as none.
fn holds_data(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() > 0 || !metadata.is_file())
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
