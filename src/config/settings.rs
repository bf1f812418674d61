//! `settings`: further DuckDB options. It is a list, since Airbyte's form cannot edit a free-form object.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::part_of;
use crate::error::{Error, Result};
use crate::protocol::output;

/// The connector's bounds on memory and upkeep rest on its own values of these.
const MANAGED: [&str; 6] = [
    "checkpoint_threshold",
    "wal_autocheckpoint",
    "auto_checkpoint_skip_wal_threshold",
    "max_vacuum_tasks",
    "preserve_insertion_order",
    "external_threads",
];

#[derive(Deserialize)]
struct Setting {
    name: String,
    value: String,
}

/// Prepares `settings` for validation against the spec, whose form has only text inputs.
pub(super) fn normalize(config: &mut Value) -> Result<()> {
    let Some(settings) = config.get_mut("settings") else { return Ok(()) };
    match settings {
        // Airbyte's form saves this for an object with no inputs.
        Value::Object(members) if members.is_empty() => *settings = Value::Null,
        Value::Object(members) => {
            // The values stay out of the message, since one may be a credential.
            let entries: Vec<_> =
                members.keys().map(|name| format!(r#"{{"name": "{name}", "value": "..."}}"#)).collect();
            return Err(Error::config(format!(
                r#"settings is an object, but must be a list. Write it as "settings": [{}]."#,
                entries.join(", ")
            )));
        }
        Value::Array(entries) => {
            let values = entries.iter_mut().filter_map(|entry| entry.get_mut("value"));
            for value in values.filter(|value| value.is_number() || value.is_boolean()) {
                *value = value.to_string().into();
            }
        }
        _ => {}
    }
    Ok(())
}

pub(super) fn read(valid: &Value) -> Result<BTreeMap<String, Value>> {
    let mut settings = BTreeMap::new();
    for Setting { name, value } in part_of::<Option<Vec<Setting>>>(&valid["settings"])?.unwrap_or_default() {
        check(&name, &value)?;
        if MANAGED.contains(&name.trim().to_ascii_lowercase().as_str()) {
            output::warn(format!("settings.{name} has no effect, since the connector manages it."));
        } else if settings.insert(name.clone(), value.into()).is_some() {
            return Err(Error::config(format!("settings names {name} twice. Keep one entry.")));
        }
    }
    Ok(settings)
}

fn check(name: &str, value: &str) -> Result<()> {
    let advice = match (name.trim().to_ascii_lowercase().as_str(), value.trim().to_ascii_lowercase().parse().ok()) {
        ("motherduck_token", _) => "Put the token in motherduck_api_key, which is kept secret",
        ("allow_community_extensions", _) => "Use the option of that name outside settings",
        ("allow_unsigned_extensions", _) => "The connector loads only signed extensions. Remove it",
        ("default_collation", _) => "It would make different keys equal. Remove it",
        ("enable_progress_bar" | "enable_progress_bar_print" | "lock_configuration", Some(false))
        | ("enable_external_access", Some(true)) => return Ok(()),
        (
            "enable_progress_bar"
            | "enable_progress_bar_print"
            | "progress_bar_time"
            | "enable_profiling"
            | "profiling_mode",
            _,
        ) => "DuckDB would print among the protocol's messages. Remove it",
        ("lock_configuration" | "enable_external_access", _) => "The connector could not open its database. Remove it",
        _ => return Ok(()),
    };
    Err(Error::config(format!("settings cannot hold {name}. {advice}.")))
}
