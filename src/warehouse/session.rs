//! One connection to the target, and the transactions that run on it.

use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use duckdb::Connection;
use duckdb::types::Value;

use super::engine::Resources;
use super::errors::classify;
use super::geometry::Geometry;
use super::lease::Lease;
use super::sql::Sql;
use super::{file, motherduck};
use crate::config::{Config, EngineOptions, Target};
use crate::error::{Error, FailureKind, Result};
use crate::failpoint;
use crate::protocol::output;
use crate::target::duckdb::scan;

const RETRIES: usize = 5;
const FIRST_RETRY_DELAY_MS: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Creates nothing, not even the file.
    Read,
    /// Writes, but leaves a missing file to the first sync, which knows the format that suits it.
    Probe,
    Write(Geometry),
}

impl Access {
    pub(super) fn geometry(self) -> Geometry {
        match self {
            Self::Write(geometry) => geometry,
            Self::Read | Self::Probe => Geometry::STANDARD,
        }
    }
}

pub(super) struct Link {
    pub connection: Connection,
    /// The database's name in SQL.
    pub database: String,
}

/// The values of one result row, as text.
pub(super) type Row = Vec<Option<String>>;

pub struct Session {
    target: Target,
    options: EngineOptions,
    access: Access,
    /// `None` after a remote failure, until the next attempt connects anew.
    connection: Option<Connection>,
    pub(super) sql: Sql,
    pub(super) lease: Option<Lease>,
    pub resources: Resources,
}

impl Session {
    pub fn open(config: &Config, access: Access) -> Result<Self> {
        if let Target::MotherDuck(_) = config.target {
            motherduck::ensure_writable_home()?;
        }
        let mut session = Self {
            target: config.target.clone(),
            options: config.engine.clone(),
            access,
            connection: None,
            sql: Sql::new("", None),
            lease: None,
            resources: Resources { threads: 1, engine_bytes: 0 },
        };
        session.with_retries(|_| Ok(()))?;
        Ok(session)
    }

    /// Installs MotherDuck's extension ahead of its first use.
    pub fn install_motherduck(options: &EngineOptions) -> Result<()> {
        motherduck::install_extension(options).map_err(|text| classify(&text, &Target::Memory))
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.target, Target::MotherDuck(_))
    }

    pub fn geometry(&self) -> Geometry {
        self.access.geometry()
    }

    /// Another session on the same local database, to load beside this one.
    pub fn sibling(&self) -> Result<Self> {
        let connection = self.connection.as_ref().map(Connection::try_clone).transpose().map_err(Error::bug)?;
        let mut sibling = Self {
            target: self.target.clone(),
            options: self.options.clone(),
            connection,
            sql: self.sql.clone(),
            ..*self
        };
        sibling.execute(&self.sql.use_database())?;
        Ok(sibling)
    }

    fn connect(&mut self) -> Result<()> {
        let (link, resources) = match &self.target {
            Target::File(local) => file::connect(Some(local), &self.options, self.access)?,
            Target::Memory => file::connect(None, &self.options, self.access)?,
            Target::MotherDuck(address) => motherduck::connect(address, &self.options)?,
        };
        scan::register(&link.connection).map_err(Error::bug)?;
        self.sql = Sql::new(&link.database, self.is_remote().then(|| fastrand::u32(..)));
        (self.connection, self.resources) = (Some(link.connection), resources);
        Ok(())
    }

    /// Runs `attempt`. On MotherDuck a transient failure runs it again, on a new connection.
    pub(super) fn with_retries<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let is_remote = self.is_remote();
        let first_delay = failpoint::number("retry_delay_ms").unwrap_or(FIRST_RETRY_DELAY_MS);
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(first_delay as u64))
            .with_max_times(RETRIES)
            .with_jitter();
        let connect_and_attempt = || {
            if self.connection.is_none() {
                self.connect()?;
            }
            attempt(self).inspect_err(|_| self.abandon_transaction())
        };
        connect_and_attempt
            .retry(backoff)
            .when(|error| is_remote && error.kind == FailureKind::Transient)
            .notify(|error, delay| output::warn(format!("Trying again in {:.1} s. {error}", delay.as_secs_f32())))
            .call()
    }

    fn abandon_transaction(&mut self) {
        match &self.target {
            Target::MotherDuck(_) => self.disconnect(),
            // This fails when no transaction is open, which is as good.
            _ => drop(self.execute("ROLLBACK")),
        }
    }

    fn disconnect(&mut self) {
        if let (Some(connection), Target::MotherDuck(address)) = (self.connection.take(), &self.target) {
            let _ = motherduck::within(address.deadline.min(Duration::from_secs(10)), move || drop(connection));
        }
    }

    pub(super) fn commit_transaction(&mut self) -> Result<()> {
        failpoint::crash("before_commit");
        self.execute("COMMIT")?;
        failpoint::crash("after_commit");
        match self.is_remote().then(|| failpoint::text("remote_commit_reply")).flatten() {
            Some(text) => Err(classify(&text, &self.target)),
            None => Ok(()),
        }
    }

    pub(super) fn execute(&mut self, statement: &str) -> Result<()> {
        self.call(statement, true, Connection::execute_batch)
    }

    /// Runs a statement that stays on the client, even when the database is remote.
    pub(super) fn execute_here(&mut self, statement: &str) -> Result<()> {
        self.call(statement, false, Connection::execute_batch)
    }

    pub(super) fn query(&mut self, statement: &str) -> Result<Vec<Row>> {
        self.call(statement, true, |connection, statement| {
            let mut prepared = connection.prepare(statement)?;
            let rows = prepared.query_map([], |row| {
                (0..row.as_ref().column_count()).map(|index| row.get(index).map(as_text)).collect()
            });
            rows?.collect()
        })
    }

    /// The number that a query gives, or how many rows a statement changed.
    pub(super) fn query_number(&mut self, statement: &str) -> Result<u64> {
        self.query_numbers(statement).map(|[number]| number)
    }

    pub(super) fn query_numbers<const N: usize>(&mut self, statement: &str) -> Result<[u64; N]> {
        let mut numbers = [0; N];
        for (number, text) in numbers.iter_mut().zip(self.query(statement)?.into_iter().flatten()) {
            *number = text.map_or(Ok(0), |text| text.parse().map_err(Error::bug))?;
        }
        Ok(numbers)
    }

    fn call<T: Send + 'static>(
        &mut self,
        statement: &str,
        is_round_trip: bool,
        run: fn(&Connection, &str) -> duckdb::Result<T>,
    ) -> Result<T> {
        let connection = self.connection.take().ok_or_else(|| Error::bug("the connection is closed"))?;
        let (outcome, connection) = match &self.target {
            Target::MotherDuck(address) => {
                let interrupt = connection.interrupt_handle();
                let statement = statement.to_owned();
                let call = move || {
                    let injected = is_round_trip.then(|| before_round_trip(&statement)).flatten();
                    let outcome =
                        injected.map_or_else(|| run(&connection, &statement).map_err(|error| error.to_string()), Err);
                    (outcome, connection)
                };
                motherduck::within(address.deadline, call).inspect_err(|_| interrupt.interrupt())?
            }
            _ => (run(&connection, statement).map_err(|error| error.to_string()), connection),
        };
        self.connection = Some(connection);
        outcome.map_err(|text| classify(&text, &self.target))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.disconnect();
    }
}

/// The error, if any, that a test wants in place of this statement's result.
fn before_round_trip(_statement: &str) -> Option<String> {
    #[cfg(feature = "test-hooks")]
    super::stand_in::log(_statement);
    failpoint::text("remote_statement")
}

fn as_text(value: Value) -> Option<String> {
    match value {
        Value::Text(text) => Some(text),
        Value::Boolean(flag) => Some(flag.to_string()),
        Value::Int(number) => Some(number.to_string()),
        Value::BigInt(number) => Some(number.to_string()),
        _ => None,
    }
}
