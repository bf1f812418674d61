//! The single writer of stdout. Whatever it says in words has its secrets blanked out.

use std::cmp::Reverse;
use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use indicatif::ProgressBar;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::pipe::PIPE_BUF;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::shutdown;

/// Shorter text is a placeholder, and blanking it would garble every message.
const SHORTEST_SECRET: usize = 6;
/// After a signal, a reader of stdout that takes nothing for this long counts as gone.
const STALLED_READER_SECONDS: i64 = 2;

static SECRETS: Mutex<Vec<SecretString>> = Mutex::new(Vec::new());
static LOGS_ARE_PLAIN: AtomicBool = AtomicBool::new(false);
static PROGRESS_LINE: OnceLock<ProgressBar> = OnceLock::new();
static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Keeps `secret` out of every later log line and error, whoever quotes it.
pub fn hide(secret: &str) {
    if secret.len() >= SHORTEST_SECRET {
        let mut secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
        if !secrets.iter().any(|known| known.expose_secret() == secret) {
            secrets.push(secret.into());
            // Blanking a short one first would leave the rest of one that contains it.
            secrets.sort_by_key(|secret| Reverse(secret.expose_secret().len()));
        }
    }
}

pub fn without_secrets(text: &str) -> String {
    let secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret.expose_secret(), "[hidden]"))
}

/// Makes log lines and errors plain text, for a command that a person reads.
pub fn log_plainly() {
    LOGS_ARE_PLAIN.store(true, Ordering::Relaxed);
}

/// Has each line written above the live progress line, not through it.
pub fn share_terminal_with(bar: ProgressBar) {
    let _ = PROGRESS_LINE.set(bar);
}

pub fn info(text: impl AsRef<str>) {
    log("INFO", "", text.as_ref());
}

/// For the log of a platform or a script. A person has the progress line and the closing table instead.
pub fn routine(text: impl AsRef<str>) {
    if !LOGS_ARE_PLAIN.load(Ordering::Relaxed) {
        info(text);
    }
}

pub fn warn(text: impl AsRef<str>) {
    log("WARN", "Warning: ", text.as_ref());
}

fn log(level: &str, plain_prefix: &str, text: &str) {
    let text = without_secrets(text);
    if LOGS_ARE_PLAIN.load(Ordering::Relaxed) {
        line(&format!("{plain_prefix}{text}"));
    } else {
        message(&json!({"type": "LOG", "log": {"level": level, "message": text}}));
    }
}

pub fn error_trace(error: &Error) {
    if LOGS_ARE_PLAIN.load(Ordering::Relaxed) {
        let _ = write_all(io::stderr(), format!("Error: {}\n", without_secrets(&error.message)).as_bytes());
        return;
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    message(&json!({"type": "TRACE", "trace": {
        "type": "ERROR",
        "emitted_at": now.as_millis(),
        "error": {"message": without_secrets(&error.message), "failure_type": error.kind},
    }}));
}

pub fn connection_status(outcome: &Result<()>) {
    let status = match outcome {
        Ok(()) => json!({"status": "SUCCEEDED"}),
        Err(error) => json!({"status": "FAILED", "message": without_secrets(&error.message)}),
    };
    message(&json!({"type": "CONNECTION_STATUS", "connectionStatus": status}));
}

pub fn message(message: &Value) {
    line(&message.to_string());
}

/// Writes one line. A failure is remembered for [`check_open`], so that logging never fails.
pub fn line(text: &str) {
    let write = || {
        let stdout = io::stdout().lock();
        // Nothing may follow a line that was cut short.
        if check_open().is_ok() && write_all(&stdout, [text, "\n"].concat().as_bytes()).is_err() {
            IS_CLOSED.store(true, Ordering::Relaxed);
        }
    };
    PROGRESS_LINE.get().map_or_else(write, |bar| bar.suspend(write));
}

/// Waits for a slow reader without limit, unless a signal has asked the connector to stop.
fn write_all(out: impl AsFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    let timeout = Timespec { tv_sec: STALLED_READER_SECONDS, tv_nsec: 0 };
    while !bytes.is_empty() {
        match retry_on_intr(|| poll(&mut [PollFd::new(&out, PollFlags::OUT)], Some(&timeout)))? {
            0 => shutdown::check().map_err(|_| Errno::TIMEDOUT)?,
            _ => {
                // A writable pipe takes this much without blocking.
                let piece = &bytes[..bytes.len().min(PIPE_BUF)];
                bytes = &bytes[retry_on_intr(|| rustix::io::write(&out, piece))?..];
            }
        }
    }
    Ok(())
}

/// Fails once a line could not be written. Closing stdout is how the platform cancels a sync.
pub fn check_open() -> Result<()> {
    if IS_CLOSED.load(Ordering::Relaxed) {
        return Err(Error::transient(
            "Standard output was closed, so no state can be acknowledged. Run the sync again.",
        ));
    }
    Ok(())
}
