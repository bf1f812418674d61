//! Where a `destination_path` lies on this machine.

use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};
use std::time::Duration;

use super::{is_under_platform, variable};
use crate::error::{Error, Result};

/// Airbyte's name for the local root, wherever that really is.
const ROOT_ALIAS: &str = "/local";
const FALLBACK_ROOT: &str = "/tmp/airbyte_local";

#[derive(Debug, Clone)]
pub struct LocalFile {
    /// Absolute.
    pub path: PathBuf,
    pub lock_timeout: Duration,
    is_under_root: bool,
}

impl LocalFile {
    pub(super) fn new(given: &str, lock_timeout: Duration) -> Result<Self> {
        if given.contains("://") || given.contains("motherduck_token=") {
            return Err(Error::config(
                "destination_path is a URL. Use md:name for MotherDuck, or the plain path of a DuckDB file.",
            ));
        }
        let (path, is_under_root) = locate(Path::new(given))?;
        if given.ends_with('/') || path.is_dir() {
            return Err(Error::config(format!(
                "destination_path {} is a folder. Name a file in it, such as warehouse.duckdb.",
                path.display()
            )));
        }
        Ok(Self { path, lock_timeout, is_under_root })
    }

    /// A lake's `data_path`, which follows the same rules.
    pub(super) fn folder(given: &str) -> Result<Self> {
        let (path, is_under_root) = locate(Path::new(given))
            .map_err(|error| Error::config(error.message.replace("destination_path", "data_path")))?;
        Ok(Self { path, lock_timeout: Duration::ZERO, is_under_root })
    }

    /// Refuses a file that would vanish with the platform's pod.
    pub fn check_lasting(&self) -> Result<()> {
        let device = |path: &Path| path.ancestors().find_map(|path| Some(path.metadata().ok()?.dev()));
        if self.is_under_root && is_under_platform() && device(&self.path) == device(Path::new("/")) {
            return Err(Error::config(format!(
                "{} is not on a mounted volume, so it would vanish when the sync ends. Mount a volume at the \
                 local root (JOB_KUBE_LOCAL_VOLUME_ENABLED=true), or use a MotherDuck database.",
                self.path.display()
            )));
        }
        Ok(())
    }
}

/// The absolute path, and whether the local root decided it.
fn locate(given: &Path) -> Result<(PathBuf, bool)> {
    let absolute = |path: &Path| {
        path::absolute(path)
            .map_err(|error| Error::config(format!("Cannot resolve destination_path: {error}. Give an absolute path.")))
    };
    let below_alias = given.strip_prefix(ROOT_ALIAS).ok();

    if let Some(root) = variable("LOCAL_ROOT") {
        let root = without_dots(&absolute(Path::new(&root))?);
        let path = without_dots(&root.join(below_alias.unwrap_or(given)));
        if !path.starts_with(&root) {
            return Err(Error::config(format!(
                "destination_path {} lies outside the local root {} (LOCAL_ROOT). \
                 Use a path under {ROOT_ALIAS}, such as {ROOT_ALIAS}/warehouse.duckdb.",
                given.display(),
                root.display()
            )));
        }
        return Ok((path, true));
    }
    if let Some(rest) = below_alias {
        let root = if Path::new(ROOT_ALIAS).is_dir() { ROOT_ALIAS } else { FALLBACK_ROOT };
        return Ok((without_dots(&Path::new(root).join(rest)), true));
    }
    match (given.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => Ok((absolute(&home.join(rest))?, false)),
        _ => Ok((absolute(given)?, false)),
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}
