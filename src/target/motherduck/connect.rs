//! Starts an engine that is signed in to MotherDuck, through its DuckDB extension.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use secrecy::ExposeSecret;

use super::{explain, round_trip};
use crate::config::{EngineOptions, MotherDuck};
use crate::error::{Error, Result};
use crate::failpoint;
use crate::target::SharedConnection;
use crate::target::duckdb::connection::as_text;
use crate::target::duckdb::engine::{self, Resources};

const USER_AGENT: &str = concat!("airbyte-destination-motherduck/", env!("CARGO_PKG_VERSION"));
pub const CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Engine {
    /// The connection that the others are cloned from.
    pub first: SharedConnection,
    /// As the catalog spells it.
    pub database: String,
    pub resources: Resources,
    pub is_ducklake: bool,
}

pub fn start(address: &MotherDuck, options: &EngineOptions) -> Result<Engine> {
    let explain = |text: String| explain(&text, address);
    failpoint::text("remote_connect").map_or(Ok(()), |text| Err(explain(text)))?;
    let first = open(address, options).map_err(explain)?;
    // The extension may send a SET to the server, so its failure need not be the configuration's fault.
    let resources = engine::configure(&first, options, None, 0)
        .map_err(|error| Some(explain(error.message.clone())).filter(|it| it.kind.is_transient()).unwrap_or(error))?;

    let first = Arc::new(Mutex::new(first));
    let ask = |query: &str| round_trip(&first, query).map_err(explain);
    let ask_if_supported = |query| match ask(query) {
        Err(error) if !error.kind.is_transient() => Ok(Vec::new()),
        outcome => outcome,
    };
    // Another client's collation has been known to reach this one, and would make different keys equal.
    ask_if_supported("SET GLOBAL default_collation = ''")?;

    // `current_database()` keeps the path's letter case, which the catalog's functions do not match.
    let found = ask(
        "SELECT database_name, type FROM duckdb_databases() WHERE lower(database_name) = lower(current_database())",
    )?;
    let (database, kind) = match &as_text(&found)?[..] {
        [[Some(name), Some(kind)]] if kind.contains("motherduck") || kind == "ducklake" => (name.clone(), kind.clone()),
        _ => {
            return Err(Error::config(format!(
                "The connection to md:{} did not end up in a MotherDuck database, so records would not be stored \
                 there. Remove any parameters from destination_path.",
                address.database
            )));
        }
    };
    let in_detail =
        "SELECT type FROM md_all_databases() WHERE is_attached AND lower(alias) = lower(current_database())";
    let in_detail = as_text::<1>(&ask_if_supported(in_detail)?)?;
    let is_ducklake = in_detail.iter().flatten().flatten().chain([&kind]).any(|kind| kind.contains("ducklake"));
    Ok(Engine { first, database, resources, is_ducklake })
}

/// The only step that tests replace.
fn open(address: &MotherDuck, options: &EngineOptions) -> Result<duckdb::Connection, String> {
    #[cfg(feature = "test-hooks")]
    if let Some(folder) = super::stand_in::folder() {
        return super::stand_in::open(&folder, address, options);
    }
    let mut extra = vec![("motherduck_token", address.token.expose_secret()), ("custom_user_agent", USER_AGENT)];
    if !has_parameter(address, "attach_mode") {
        extra.push(("motherduck_attach_mode", "single"));
    }
    // Downloaded unless it is there, even when other downloads are switched off.
    engine::open(":memory:", options, &[])
        .and_then(|engine| engine.execute_batch("INSTALL motherduck"))
        .and_then(|()| engine::open(&connection_string(address), options, &extra))
        .map_err(|error| error.to_string())
}

/// The timeout goes in the path, since DuckDB refuses it as a start-up option.
fn connection_string(address: &MotherDuck) -> String {
    let mut parameters = address.parameters.clone();
    if !has_parameter(address, "connection_timeout") {
        parameters.push(format!("connection_timeout={}s", CONNECTION_TIMEOUT.as_secs()));
    }
    format!("md:{}?{}", address.database, parameters.join("&"))
}

fn has_parameter(address: &MotherDuck, name: &str) -> bool {
    address.parameters.iter().any(|pair| pair.split('=').next().is_some_and(|key| key.ends_with(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_connection_string_has_a_timeout_and_no_token() {
        for (parameters, expected) in [
            (vec![], "md:sales?connection_timeout=60s"),
            (vec!["session_name=x"], "md:sales?session_name=x&connection_timeout=60s"),
            (vec!["connection_timeout=5s"], "md:sales?connection_timeout=5s"),
        ] {
            let address = MotherDuck {
                database: "sales".to_owned(),
                parameters: parameters.into_iter().map(str::to_owned).collect(),
                token: "private".into(),
                deadline: Duration::ZERO,
            };
            assert_eq!(connection_string(&address), expected);
        }
    }
}
