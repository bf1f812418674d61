//! Keeps a commit's files safe.
//!
//! DuckLake deletes a transaction's files when its `COMMIT` fails. If only PostgreSQL's reply was lost,
//! the catalog then names files that are gone, and their tables cannot be read. So the engine is cut
//! off from the files while it commits, and for good if that fails.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::errors::explain;
use crate::config::{DuckLake, LakeCatalog, S3};
use crate::error::{Error, Result};
use crate::sql::literal;

#[derive(Default)]
pub enum Storage {
    /// A bucket whose catalog is a file, so that no commit's outcome is in doubt.
    #[default]
    Plain,
    Bucket,
    Folder {
        path: PathBuf,
        /// Holds the symbolic link through which the engine reaches the files, if its catalog is remote.
        link_folder: Option<TempDir>,
        flushed_until: SystemTime,
    },
}

impl Storage {
    pub fn new(data_path: &str, address: &DuckLake) -> Result<Self> {
        let is_remote = matches!(address.catalog, LakeCatalog::Postgres(_));
        match data_path.split_once("://") {
            Some(("s3", _)) if address.s3.is_none() => Err(S3::missing_keys()),
            Some(("s3", _)) => Ok(if is_remote { Self::Bucket } else { Self::Plain }),
            Some((scheme, _)) => Err(Error::config(format!(
                "The lake keeps its files under {scheme}://. The connector writes only to a folder or to s3://."
            ))),
            None => Self::folder(data_path, is_remote).map_err(|error| cannot_use(Path::new(data_path), &error)),
        }
    }

    fn folder(path: &str, is_remote: bool) -> io::Result<Self> {
        let path = path::absolute(path)?;
        fs::create_dir_all(&path)?;
        let link_folder = is_remote.then(TempDir::new).transpose()?;
        link_folder.iter().try_for_each(|folder| symlink(&path, link_in(folder)))?;
        Ok(Self::Folder { path, link_folder, flushed_until: SystemTime::now() })
    }

    /// The data path to attach the lake with, if not its own. DuckLake stores paths relative to it.
    pub fn link(&self) -> Option<PathBuf> {
        let Self::Folder { link_folder, .. } = self else { return None };
        link_folder.as_ref().map(link_in)
    }

    /// `side` is another connection of the same engine.
    pub fn around_commit(&mut self, side: &duckdb::Connection, commit: impl FnOnce() -> Result<()>) -> Result<()> {
        let link = self.link();
        match self {
            Self::Plain => commit(),
            Self::Bucket => {
                let explain = |error: duckdb::Error| explain(&error.to_string());
                let set_proxy = |to: &str| side.execute_batch(&format!("SET GLOBAL http_proxy = {}", literal(to)));
                let proxy = side.query_row("SELECT current_setting('http_proxy')", [], |row| row.get::<_, String>(0));
                let proxy = proxy.map_err(explain)?;
                // This is no host and port, so every request fails before it is sent.
                set_proxy("cut:off").map_err(explain)?;
                commit()?;
                set_proxy(&proxy).map_err(explain)
            }
            Self::Folder { path, flushed_until, .. } => {
                let explain = |error| cannot_use(path, &error);
                // File times come from a coarser clock.
                let since = std::mem::replace(flushed_until, SystemTime::now()) - Duration::from_millis(20);
                flush_to_disk(path, since).map_err(explain)?;
                link.iter().try_for_each(fs::remove_file).map_err(explain)?;
                commit()?;
                // The commit stands, so this must read as something to retry, which the fencing then skips.
                (link.iter().try_for_each(|link| symlink(&*path, link)))
                    .map_err(|it| Error::transient(explain(it).message))
            }
        }
    }
}

fn link_in(folder: &TempDir) -> PathBuf {
    folder.path().join("files")
}

/// DuckDB leaves a Parquet file in the page cache, where a power cut would take it from under the catalog.
fn flush_to_disk(path: &Path, since: SystemTime) -> io::Result<()> {
    let flush = || {
        let metadata = fs::metadata(path)?;
        let is_new = metadata.modified()? >= since;
        if metadata.is_dir() {
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                if is_new || entry.file_type()?.is_dir() {
                    flush_to_disk(&entry.path(), since)?;
                }
            }
        }
        if is_new { File::open(path)?.sync_all() } else { Ok(()) }
    };
    match flush() {
        // Not this transaction's, then.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(()),
        outcome => outcome,
    }
}

fn cannot_use(folder: &Path, error: &io::Error) -> Error {
    Error::config(format!(
        "Cannot use the lake's folder {}: {error}. Check that it and the temporary folder are writable.",
        folder.display()
    ))
}
