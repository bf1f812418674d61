//! A MotherDuck address, with its token taken out and kept apart.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use serde_json::Value;

use super::variable;
use crate::error::{Error, Result};
use crate::protocol::output;

/// Every account starts with it. Without a name, MotherDuck would attach all databases and shares.
const DEFAULT_DATABASE: &str = "my_db";
const TOKEN_VARIABLES: [&str; 2] = ["motherduck_token", "MOTHERDUCK_TOKEN"];
const TOKEN_PARAMETERS: [&str; 2] = ["motherduck_token", "token"];

#[derive(Debug, Clone)]
pub struct MotherDuck {
    pub database: String,
    /// The address's other `key=value` parameters.
    pub parameters: Vec<String>,
    pub token: SecretString,
    /// How long any one call may take.
    pub deadline: Duration,
}

/// What follows `md:` or `motherduck:`, if the path starts with either.
pub(super) fn strip_scheme(path: &str) -> Option<&str> {
    let (scheme, address) = path.split_once(':')?;
    ["md", "motherduck"].contains(&scheme.to_ascii_lowercase().as_str()).then_some(address)
}

impl MotherDuck {
    pub(super) fn new(address: &str, api_key: Option<String>, deadline: Duration) -> Result<Self> {
        let (database, query) = address.split_once('?').unwrap_or((address, ""));
        if database.contains(['/', '#', ',', '=', '&']) {
            return Err(Error::config(
                "destination_path does not name a MotherDuck database. Write it as md:name, \
                 with none of / # , = & in the name.",
            ));
        }
        if parameters(query)
            .any(|pair| pair.to_lowercase().split_once("saas_mode=").is_some_and(|(_, on)| on != "false"))
        {
            return Err(Error::config(
                "destination_path sets saas_mode, which forbids the local files that rows are uploaded from. Remove it.",
            ));
        }
        let path_token = parameters(query).find_map(token_in).map(decode);
        if path_token.is_some() {
            output::warn(
                "destination_path holds a token, where other tools may log it. Move it to motherduck_api_key.",
            );
        }
        let token = (api_key.into_iter().chain(path_token))
            .chain(TOKEN_VARIABLES.into_iter().filter_map(variable))
            .find(|token| !token.trim().is_empty())
            .ok_or_else(|| {
                Error::config(
                    "MotherDuck needs an access token. Set motherduck_api_key or the MOTHERDUCK_TOKEN variable, \
                     or set destination_path to a file such as warehouse.duckdb.",
                )
            })?;
        Ok(Self {
            database: Some(database.trim()).filter(|name| !name.is_empty()).unwrap_or(DEFAULT_DATABASE).to_owned(),
            parameters: parameters(query).filter(|pair| token_in(pair).is_none()).map(str::to_owned).collect(),
            token: token.trim().into(),
            deadline,
        })
    }
}

/// Marks every token within reach as secret, before any message can quote the configuration.
pub(super) fn hide_tokens(raw_config: &Value) {
    let path = raw_config["destination_path"].as_str().unwrap_or_default();
    for token in parameters(path).filter_map(token_in) {
        output::hide(token);
        output::hide(decode(token).trim());
    }
    let api_key = raw_config["motherduck_api_key"].as_str().map(str::to_owned);
    for token in TOKEN_VARIABLES.into_iter().filter_map(variable).chain(api_key) {
        output::hide(token.trim());
    }
}

fn parameters(query: &str) -> impl Iterator<Item = &str> {
    query.split(['?', '&']).filter(|pair| !pair.is_empty())
}

fn token_in(pair: &str) -> Option<&str> {
    let (key, value) = pair.split_once('=')?;
    TOKEN_PARAMETERS.contains(&key.trim().to_ascii_lowercase().as_str()).then_some(value)
}

fn decode(value: &str) -> String {
    percent_decode_str(value).decode_utf8_lossy().into_owned()
}
