//! Puts a limit on remote calls, which can hang for ever.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::shutdown;
use crate::target::SharedConnection;

/// A sync that was asked to stop still saves what it has, but waits no longer than this for a call.
const AFTER_SIGNAL: Duration = Duration::from_secs(10);

/// Runs `call` on a thread that is left behind if it takes too long.
pub fn within<T: Send + 'static>(deadline: Duration, call: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(call()));
    let started = Instant::now();
    while started.elapsed() < deadline {
        match receiver.recv_timeout(shutdown::POLL_INTERVAL) {
            Ok(outcome) => return Ok(outcome),
            Err(_) if started.elapsed() > AFTER_SIGNAL => shutdown::check()?,
            Err(_) => {}
        }
    }
    Err(Error::transient(format!(
        "The database did not answer within {} s. Run the sync again, or raise motherduck_timeout_seconds \
         if a large merge needs longer.",
        deadline.as_secs()
    )))
}

/// [`within`] for a call on a connection, which is interrupted if it takes too long.
pub fn on_connection<T: Send + 'static>(
    connection: &SharedConnection,
    deadline: Duration,
    call: impl FnOnce(&SharedConnection) -> T + Send + 'static,
) -> Result<T> {
    let Ok(interrupt) = connection.try_lock().map(|connection| connection.interrupt_handle()) else {
        return Err(Error::transient("The database has stopped answering. Run the sync again."));
    };
    let connection = Arc::clone(connection);
    within(deadline, move || call(&connection)).inspect_err(|_| interrupt.interrupt())
}
