//! A PostgreSQL connection string in either of libpq's forms, with its password taken out and kept apart.

use std::fmt;

use fluent_uri::Uri;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};

use crate::error::{Error, Result};
use crate::protocol::output;

type Parameters = IndexMap<String, String>;

#[derive(Debug, Clone)]
pub struct Postgres {
    pub parameters: Parameters,
    pub password: Option<SecretString>,
}

impl Postgres {
    pub(super) fn new(connection: &str, password: Option<SecretString>) -> Result<Self> {
        let parsed = match Uri::parse(connection) {
            Ok(url) => parse_url(&url),
            Err(_) => parse_keywords(connection),
        };
        let mut parameters = parsed.filter(|parameters| !parameters.is_empty()).ok_or_else(|| {
            Error::config(
                "destination_path holds no valid PostgreSQL connection string. Write it as \
                 ducklake:postgres:host=… dbname=… user=…, and put the password in catalog_password.",
            )
        })?;
        let in_path = parameters.shift_remove("password").map(SecretString::from);
        for secret in password.iter().chain(&in_path) {
            output::hide(secret.expose_secret());
        }
        parameters.get("sslpassword").inspect(|secret| output::hide(secret));
        if in_path.is_some() {
            output::warn(
                "destination_path holds a password, where other tools may log it. Move it to catalog_password.",
            );
        }
        Ok(Self { parameters, password: password.or(in_path) })
    }
}

/// The keyword form, without the password.
impl fmt::Display for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = |(key, value): (&String, &String)| {
            if value.is_empty() || value.contains(|c: char| c.is_whitespace() || c == '\'' || c == '\\') {
                format!("{key}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"))
            } else {
                format!("{key}={value}")
            }
        };
        f.write_str(&self.parameters.iter().map(pair).collect::<Vec<_>>().join(" "))
    }
}

/// `postgresql://user:password@host:port/dbname?key=value`
fn parse_url(url: &Uri<&str>) -> Option<Parameters> {
    let authority = url.authority().filter(|_| url.scheme().as_str().to_lowercase().starts_with("postgres"))?;
    let login = authority.userinfo().map_or("", |login| login.as_str());
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let mut pairs = vec![
        ("host", authority.host().trim_matches(['[', ']'])),
        ("port", authority.port().map_or("", |port| port.as_str())),
        ("dbname", url.path().as_str().trim_start_matches('/')),
        ("user", user),
        ("password", password),
    ];
    // A password with a bare / ? or # spills into the later parts, which are shown in messages.
    if url.has_fragment() || url.path().as_str().contains('@') {
        return None;
    }
    for pair in url.query().iter().flat_map(|query| query.as_str().split('&')) {
        pairs.push(pair.split_once('=').filter(|(key, _)| is_keyword(key))?);
    }
    let decode = |(key, value): (&str, &str)| Some((key.into(), percent_decode_str(value).decode_utf8().ok()?.into()));
    pairs.into_iter().filter(|(_, value)| !value.is_empty()).map(decode).collect()
}

/// `key=value key = 'a value'`, where a backslash escapes the next character.
fn parse_keywords(mut text: &str) -> Option<Parameters> {
    let mut parameters = Parameters::new();
    while !text.trim().is_empty() {
        let (key, rest) = text.split_once('=').filter(|(key, _)| is_keyword(key.trim()))?;
        let quoted = rest.trim_start().strip_prefix('\'');
        let mut characters = quoted.unwrap_or(rest.trim_start()).chars();
        let mut value = String::new();
        loop {
            match (characters.next(), quoted) {
                (Some('\\'), _) => value.push(characters.next()?),
                (Some('\''), Some(_)) | (None, None) => break,
                (Some(space), None) if space.is_whitespace() => break,
                (character, _) => value.push(character?),
            }
        }
        parameters.insert(key.trim().to_ascii_lowercase(), value);
        text = characters.as_str();
    }
    Some(parameters)
}

fn is_keyword(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_keywords_and_keep_the_password_apart() {
        for connection in [
            r"host=db port = 5433 dbname='my lake' user=o\'hara password='p@ss/\'w' sslmode=require",
            "postgresql://o'hara:p%40ss%2F'w@db:5433/my%20lake?sslmode=require",
            "postgres://o'hara@db:5433/my%20lake?password=p%40ss%2F'w&sslmode=require",
        ] {
            let server = Postgres::new(connection, None).unwrap();
            assert_eq!(server.to_string(), r"host=db port=5433 dbname='my lake' user='o\'hara' sslmode=require");
            assert_eq!(server.password.unwrap().expose_secret(), "p@ss/'w");
        }
    }

    #[test]
    fn a_malformed_string_is_refused_without_being_quoted() {
        for connection in [
            "",
            "host=db password='private",
            "host=db password=very private",
            "postgresql://me:very private@db/lake",
            "postgresql://me:12/private@db/lake",
            "postgresql://me:12#private@db/lake",
            "postgresql://me:12?private@db/lake",
        ] {
            let error = Postgres::new(connection, None).unwrap_err();
            assert!(!error.message.contains("private"), "{error}");
        }
    }
}
