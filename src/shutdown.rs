//! Turns SIGTERM and SIGINT into a flag, so that a sync can stop in good order.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::error::{Error, Result};

/// How often a waiting thread looks at the flag. A signal handler cannot wake it.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn listen() -> Result<()> {
    // A second Ctrl-C does not wait for a slow step. Dying is always safe.
    flag::register_conditional_default(SIGINT, Arc::clone(&REQUESTED)).map_err(Error::bug)?;
    for signal in [SIGTERM, SIGINT] {
        flag::register(signal, Arc::clone(&REQUESTED)).map_err(Error::bug)?;
    }
    // Once caught, this signal leaves the write past a file size limit to fail like a full disk.
    flag::register(SIGXFSZ, Arc::default()).map_err(Error::bug)?;
    Ok(())
}

/// Fails once a signal has asked the connector to stop.
pub fn check() -> Result<()> {
    if REQUESTED.load(Ordering::Relaxed) {
        return Err(Error::transient(
            "A signal (SIGTERM or SIGINT) stopped the sync. Acknowledged records are safe. \
             Run the sync again to go on from its last state.",
        ));
    }
    Ok(())
}

/// Sleeps, but fails as soon as [`check`] would.
pub fn sleep(duration: Duration) -> Result<()> {
    let started = Instant::now();
    while let (Ok(()), Some(left)) = (check(), duration.checked_sub(started.elapsed())) {
        std::thread::sleep(left.min(POLL_INTERVAL));
    }
    check()
}
