//! Creates a database file. DuckDB cannot open one whose creation was cut short, so it is made aside and moved in.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use duckdb::Connection;

use super::errors::{self, explain};
use crate::config::LocalFile;
use crate::error::Result;
use crate::sql::literal;

/// Makes an empty database beside the file, and hands both paths to `dispose`.
pub fn create_aside(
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
    let temporary = beside(&path, ".new");
    for stale in [&temporary, &beside(&path, ".wal")] {
        let _ = fs::remove_file(stale);
    }
    let creation =
        format!("ATTACH {} AS created (TYPE duckdb, {format}); DETACH created", literal(&temporary.to_string_lossy()));
    if let Err(error) = connection.execute_batch(&creation) {
        let _ = fs::remove_file(&temporary);
        return Err(explain(&error.to_string(), Some(file)));
    }
    dispose(&temporary, &path).map_err(refuse)?;
    let _ = guard.sync_all();
    Ok(())
}

/// An empty file, as `touch` or `mktemp` leaves, counts as none.
pub fn holds_data(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() > 0 || !metadata.is_file())
}

pub fn has_wal(path: &Path) -> bool {
    [Some(path.to_owned()), path.canonicalize().ok()].into_iter().flatten().any(|path| beside(&path, ".wal").exists())
}

pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
