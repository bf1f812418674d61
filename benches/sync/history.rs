//! Runs one sync after another into the same file, to show whether time, memory and size level off.

use std::path::Path;

use crate::case::Case;
use crate::report::{megabytes, seconds};
use crate::runner::{Loader, Runner};
use crate::{Result, files};

pub const SYNCS: u64 = 200;
pub const HEADER: &str = "\
| Case | Each sync | Sync | Seconds | Peak MB | File MB | Largest so far | Fresh copy MB |
|---|---|--:|--:|--:|--:|--:|--:|";

/// Prints a row for the second sync, the middle one and the last.
pub fn run(runner: &Runner, binary: &Path, mut case: Case, syncs: u64) -> Result<()> {
    let loader = Loader::Connector(binary);
    let database = runner.prepare(loader, &case, "history")?;
    let mut largest = 0;
    for sync in 2..=syncs {
        let sample = runner.sync(loader, &case, &case.workload, &database)?;
        largest = sample.file_bytes.max(largest);
        if [2, syncs / 2, syncs].contains(&sync) {
            // DuckDB compacts a file that it opens for writing, so the checks use a copy.
            let copy = runner.files.copy_database(&database, "checked")?;
            runner.check_row_count(&case, &copy)?;
            let fresh = runner.files.fresh_database("fresh")?;
            let attach = format!("ATTACH '{}' AS fresh (STORAGE_VERSION 'v1.3.0')", fresh.display());
            runner.execute(&copy, &format!("{attach}; COPY FROM DATABASE checked TO fresh"))?;
            let sizes = [sample.usage.peak_bytes, sample.file_bytes, largest, files::checkpointed_size(&fresh)?];
            let (name, description) = if sync == 2 { (case.name, case.description) } else { ("", "") };
            let (time, sizes) = (seconds(sample.usage.seconds), sizes.map(megabytes).join(" | "));
            println!("| {name} | {description} | {sync} | {time} | {sizes} |");
        }
        case.workload = case.workload.then(case.workload.records, case.workload.keys);
    }
    Ok(())
}
