//! Connects to MotherDuck through its DuckDB extension, and puts a deadline on each call.

use std::sync::mpsc;
use std::time::Duration;

use duckdb::Connection;
use rustix::fs::{Access, access};
use secrecy::ExposeSecret;

use super::explain;
use crate::config::{EngineOptions, MotherDuck};
use crate::error::{Error, Result};
use crate::failpoint;
use crate::protocol::output;
use crate::target::duckdb::engine::{self, Resources};
use crate::target::duckdb::scan;

const USER_AGENT: &str = concat!("airbyte-destination-motherduck/", env!("CARGO_PKG_VERSION"));
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);

/// The newly opened connection, and the query that tells what kind of database it has reached.
pub type Opened = (Connection, &'static str);

pub fn connect(address: &MotherDuck, options: &EngineOptions) -> Result<(Connection, String, Resources)> {
    let (address, options) = (address.clone(), options.clone());
    // The extension may have to be downloaded first, and its own timeout is only a soft one.
    within(address.deadline.min(5 * CONNECTION_TIMEOUT), move || {
        let explain = |text: String| explain(&text, address.database.as_deref());
        failpoint::text("remote_connect").map_or(Ok(()), |text| Err(explain(text)))?;
        let (connection, kind_query) = open(&address, &options).map_err(explain)?;
        let resources = engine::configure(&connection, &options, None, 0)?;

        let ask = |query| connection.query_row(query, [], |row| row.get::<_, String>(0));
        let database = ask("SELECT current_database()").map_err(|error| explain(error.to_string()))?;
        if ask(kind_query).is_ok_and(|kind| kind.to_lowercase().contains("ducklake")) {
            output::warn(format!("Database {database} is a DuckLake. Support for those is experimental."));
        }
        Ok((connection, database, resources))
    })?
}

/// The only step that differs in tests.
fn open(address: &MotherDuck, options: &EngineOptions) -> Result<Opened, String> {
    #[cfg(feature = "test-hooks")]
    if let Some(folder) = super::stand_in::folder() {
        return super::stand_in::open(&folder, address, options);
    }
    install_extension(options)?;
    let mut extra = vec![("motherduck_token", address.token.expose_secret()), ("custom_user_agent", USER_AGENT)];
    if address.database.is_some() && !has_parameter(address, "attach_mode") {
        extra.push(("motherduck_attach_mode", "single"));
    }
    let connection = engine::open(&connection_string(address), options, &extra).map_err(|error| error.to_string())?;
    Ok((connection, "SELECT type FROM md_all_databases() WHERE is_attached AND alias = current_database()"))
}

/// Downloads the extension unless it is there, even when other downloads are switched off.
pub fn install_extension(options: &EngineOptions) -> Result<(), String> {
    let outcome = engine::open(":memory:", options, &[]).and_then(|engine| engine.execute_batch("INSTALL motherduck"));
    outcome.map_err(|error| error.to_string())
}

/// The timeout goes in the path, since DuckDB refuses it as a start-up option.
fn connection_string(address: &MotherDuck) -> String {
    let mut parameters = address.parameters.clone();
    if !has_parameter(address, "connection_timeout") {
        parameters.push(format!("connection_timeout={}s", CONNECTION_TIMEOUT.as_secs()));
    }
    format!("md:{}?{}", address.database.as_deref().unwrap_or_default(), parameters.join("&"))
}

fn has_parameter(address: &MotherDuck, name: &str) -> bool {
    address.parameters.iter().any(|pair| pair.split('=').next().is_some_and(|key| key.ends_with(name)))
}

/// The extension keeps its downloads under `HOME`, which a container may leave unset or read-only.
///
/// Must run before any other thread starts.
pub fn ensure_writable_home() -> Result<()> {
    if std::env::var_os("HOME").is_some_and(|home| access(&*home, Access::WRITE_OK).is_ok()) {
        return Ok(());
    }
    let user = rustix::process::getuid().as_raw();
    let home = std::env::temp_dir().join(format!("destination-motherduck-home-{user}"));
    std::fs::create_dir_all(&home).map_err(|error| {
        Error::config(format!(
            "MotherDuck needs a writable home folder, and {} cannot be made: {error}. Set HOME to one.",
            home.display()
        ))
    })?;
    scan::set_home(&home).map_err(Error::bug)
}

/// Runs `call` on a thread that is left behind if it takes too long, since remote calls can hang for ever.
pub fn within<T: Send + 'static>(deadline: Duration, call: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(call()));
    receiver.recv_timeout(deadline).map_err(|_| {
        Error::transient(format!(
            "MotherDuck did not answer within {} s. Run the sync again, or raise motherduck_timeout_seconds \
             if a large merge needs longer.",
            deadline.as_secs()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_connection_string_has_a_timeout_and_no_token() {
        for (database, parameters, expected) in [
            (None, vec![], "md:?connection_timeout=60s"),
            (Some("sales"), vec!["session_name=x"], "md:sales?session_name=x&connection_timeout=60s"),
            (Some("sales"), vec!["connection_timeout=5s"], "md:sales?connection_timeout=5s"),
        ] {
            let address = MotherDuck {
                database: database.map(str::to_owned),
                parameters: parameters.into_iter().map(str::to_owned).collect(),
                token: "private".into(),
                deadline: Duration::ZERO,
            };
            assert_eq!(connection_string(&address), expected);
        }
    }
}
