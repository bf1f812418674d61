//! Lets syncs into one lake take turns.
//!
//! Any two of their transactions conflict, so without turns a long one might never get through.
//! Nothing but speed depends on the lock: a sync that does not get it goes ahead, and retries its conflicts.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use super::{CATALOG, DuckLake, on_postgres};
use crate::error::{FailureKind, Result};
use crate::shutdown;
use crate::target::duckdb::{connection, deadline};
use crate::target::{SharedConnection, Target};

/// "airbyte" in ASCII.
const ADVISORY_KEY: i64 = 0x61_69_72_62_79_74_65;
const RELEASE_DEADLINE: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_millis(5);

/// An advisory lock, which lasts as long as the transaction that is open on this connection.
pub struct AdvisoryLock(SharedConnection);

impl Drop for AdvisoryLock {
    fn drop(&mut self) {
        let _ = deadline::on_connection(&self.0, RELEASE_DEADLINE, |holder| connection::run(holder, "ROLLBACK"));
    }
}

pub fn in_postgres(lake: &DuckLake, holder: SharedConnection, timeout: Duration) -> Result<Option<AdvisoryLock>> {
    // Waiting on the server keeps a place in its queue, and doing so briefly lets a signal be noticed.
    let wait = timeout.as_millis().clamp(1, 1000);
    let take = format!("SET LOCAL lock_timeout = {wait}; SELECT pg_advisory_xact_lock({ADVISORY_KEY})");
    let is_locked = try_for(timeout, || {
        lake.run(&holder, "BEGIN")?;
        match lake.run(&holder, &on_postgres(CATALOG, &take)) {
            Err(error) if error.kind == FailureKind::Conflict => Ok(false),
            outcome => outcome.map(|_| true),
        }
    })?;
    Ok(is_locked.then(|| AdvisoryLock(holder)))
}

/// Locks a file beside the catalog. Closing a handle on the catalog itself would drop SQLite's own locks.
pub fn beside(catalog: &Path, timeout: Duration) -> Result<Option<File>> {
    let Ok(file) = File::create(catalog.with_added_extension("lock")) else { return Ok(None) };
    let is_locked = try_for(timeout, || Ok(file.try_lock().inspect_err(|_| std::thread::sleep(RETRY_DELAY)).is_ok()))?;
    Ok(is_locked.then_some(file))
}

fn try_for(timeout: Duration, attempt: impl Fn() -> Result<bool>) -> Result<bool> {
    let started = Instant::now();
    while !attempt()? {
        if started.elapsed() >= timeout || shutdown::check().is_err() {
            return Ok(false);
        }
    }
    Ok(true)
}
