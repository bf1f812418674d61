//! Lends out connections, and runs work again on a new one after a transient failure.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::connection::Connection;
use super::deadline;
use crate::error::{FailureKind, Result};
use crate::protocol::output;
use crate::target::Target;
use crate::{failpoint, shutdown};

const FIRST_RETRY_DELAY_MS: usize = 500;
/// These take 15 to 30 s.
const RETRIES: usize = 5;
/// These take 7 to 15 minutes, since the other party may be a transaction that its client has abandoned.
const CONFLICT_RETRIES: usize = 20;
const CLOSING_DEADLINE: Duration = Duration::from_secs(60);

pub struct Pool {
    target: Arc<dyn Target>,
    state: Mutex<State>,
    /// Held during each attempt, if the target has only one connection.
    turn: Mutex<()>,
}

#[derive(Default)]
struct State {
    idle: Vec<Connection>,
    /// Also those that a call past its deadline still holds.
    open: Vec<Weak<Mutex<duckdb::Connection>>>,
    /// The sessions of lost connections, whose transactions the server may still keep open.
    abandoned: Vec<String>,
    has_failed: bool,
}

impl Pool {
    pub fn new(target: Arc<dyn Target>) -> Self {
        Self { target, state: Mutex::default(), turn: Mutex::default() }
    }

    /// Runs `work` on a connection. A transient failure runs it again, if the target retries.
    pub fn run<T>(&self, mut work: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
        let (mut delays, mut conflict_delays) = (backoff(RETRIES), backoff(CONFLICT_RETRIES));
        loop {
            let error = match self.attempt(&mut work) {
                Err(error) if error.kind.is_transient() && self.target.retries() => error,
                outcome => return outcome,
            };
            shutdown::check()?;
            let delays = if error.kind == FailureKind::Conflict { &mut conflict_delays } else { &mut delays };
            let Some(delay) = delays.next() else { return Err(error) };
            output::warn(format!("Trying again in {:.1} s. {error}", delay.as_secs_f32()));
            shutdown::sleep(delay)?;
        }
    }

    /// Runs `work` if a connection is at hand.
    pub fn if_connected(&self, work: impl FnOnce(&Connection)) {
        self.state().idle.last().map(work);
    }

    /// A connection that fails is closed, which rolls its transaction back.
    fn attempt<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let _turn = self.target.has_one_connection().then(|| self.turn.lock());
        self.target.acquire(true)?;
        let connection = self.take()?;
        let outcome = work(&connection);
        let mut state = self.state();
        match &outcome {
            Ok(_) => state.idle.push(connection),
            Err(error) if error.kind.is_transient() && self.target.retries() => {
                state.has_failed = true;
                state.abandoned.extend(connection.session.clone());
                // The idle ones have likely failed too.
                let closing = (connection, std::mem::take(&mut state.idle));
                let _ = deadline::within(CLOSING_DEADLINE, move || drop(closing));
            }
            Err(_) => {}
        }
        outcome
    }

    fn take(&self) -> Result<Connection> {
        let mut state = self.state();
        if let Some(connection) = state.idle.pop() {
            return Ok(connection);
        }
        // An engine that is still in use keeps its memory, so a second one never starts beside it.
        state.open.retain(|connection| connection.strong_count() > 0);
        if state.has_failed && state.open.is_empty() {
            state.has_failed = false;
            let target = Arc::clone(&self.target);
            deadline::within(CLOSING_DEADLINE, move || target.stop_engine())?;
        }
        let connection = Connection::open(&self.target).inspect_err(|_| state.has_failed = true)?;
        state.open.push(Arc::downgrade(&connection.inner));
        state.abandoned.retain(|session| !self.target.end_session(&connection.inner, session));
        Ok(connection)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn backoff(retries: usize) -> ExponentialBackoff {
    let first = Duration::from_millis(failpoint::number("retry_delay_ms").unwrap_or(FIRST_RETRY_DELAY_MS) as u64);
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(60 * first)
        .with_max_times(retries)
        .with_jitter()
        .build()
}
