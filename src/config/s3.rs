//! How to reach a lake's bucket: from the options, or else from the usual AWS variables.

use secrecy::SecretString;
use serde::Deserialize;

use super::ducklake::strip_prefix;
use super::variable;
use crate::error::{Error, Result};
use crate::protocol::output;

#[derive(Debug, Clone)]
pub struct S3 {
    pub key_id: SecretString,
    pub secret_key: SecretString,
    pub session_token: Option<SecretString>,
    pub region: Option<SecretString>,
    /// A host and perhaps a port. `None` means AWS.
    pub endpoint: Option<SecretString>,
    pub uses_tls: bool,
}

#[derive(Deserialize)]
pub(super) struct S3Options {
    s3_access_key_id: Option<String>,
    s3_secret_access_key: Option<String>,
    s3_region: Option<String>,
    s3_endpoint: Option<String>,
}

impl S3Options {
    /// `None` if there are no keys.
    pub(super) fn resolve(self) -> Result<Option<S3>> {
        // The keys come from one place, since a mixed pair could never work.
        let keys = match (self.s3_access_key_id, self.s3_secret_access_key) {
            (None, None) => ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(variable),
            (Some(key_id), Some(secret_key)) => [Some(key_id), Some(secret_key), None],
            _ => return Err(S3::missing_keys()),
        };
        let [Some(key_id), Some(secret_key), session_token] = keys.map(|key| key.as_deref().map(secret)) else {
            return Ok(None);
        };
        let or_variables = |option: Option<String>, names: [&str; 2]| option.or(names.into_iter().find_map(variable));
        let region = or_variables(self.s3_region, ["AWS_REGION", "AWS_DEFAULT_REGION"]).as_deref().map(secret);
        let url = or_variables(self.s3_endpoint, ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        let url = url.as_deref().map(|url| url.trim().trim_end_matches('/'));
        let without_tls = url.and_then(|url| strip_prefix(url, "http://"));
        let endpoint = without_tls.or(url.map(|url| strip_prefix(url, "https://").unwrap_or(url))).map(secret);
        Ok(Some(S3 { key_id, secret_key, session_token, region, endpoint, uses_tls: without_tls.is_none() }))
    }
}

impl S3 {
    pub fn missing_keys() -> Error {
        Error::config(
            "The lake's files are on S3, which needs both s3_access_key_id and s3_secret_access_key. \
             Set them, or the variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        )
    }
}

fn secret(text: &str) -> SecretString {
    output::hide(text.trim());
    text.trim().into()
}
