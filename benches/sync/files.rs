//! The files of a benchmark. Those of the last case stay, to be used by hand.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::input::{RECIPE, Workload};

pub struct Files {
    pub folder: PathBuf,
}

impl Files {
    /// Kept between runs, under a name that changes with the workload and with the generator.
    pub fn messages(&self, workload: &Workload) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (RECIPE, format!("{workload:?}")).hash(&mut hasher);
        let path = self.folder.join(format!("input-{:016x}.jsonl", hasher.finish()));
        if !path.exists() {
            let file = tempfile::NamedTempFile::new_in(&self.folder)?;
            workload.write_messages(&file)?;
            // Otherwise the kernel would write it out while the clock runs.
            file.persist(&path)?.sync_all()?;
        }
        Ok(path)
    }

    /// A path at which there is no database.
    pub fn fresh_database(&self, name: &str) -> Result<PathBuf> {
        let database = self.folder.join(format!("{name}.duckdb"));
        for path in [&database, &wal(&database)] {
            match fs::remove_file(path) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        Ok(database)
    }

    /// Flushes the copy, or else the timed run's first commit would pay for writing all of it.
    pub fn copy_database(&self, from: &Path, name: &str) -> Result<PathBuf> {
        let copy = self.fresh_database(name)?;
        if from.exists() {
            fs::copy(from, &copy)?;
            File::open(&copy)?.sync_all()?;
        }
        Ok(copy)
    }

    pub fn write(&self, name: &str, contents: impl ToString) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, contents.to_string())?;
        Ok(path)
    }
}

pub fn checkpointed_size(database: &Path) -> Result<u64> {
    if wal(database).exists() {
        return Err(format!("{} was not checkpointed", database.display()).into());
    }
    Ok(fs::metadata(database)?.len())
}

fn wal(database: &Path) -> PathBuf {
    database.with_added_extension("wal")
}
