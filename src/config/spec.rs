//! `spec.json` is the one definition of the configuration's keys, types and defaults.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::protocol::output;

pub fn spec() -> Value {
    serde_json::from_str(include_str!("../../spec.json")).expect("spec.json is valid JSON")
}

/// Checks `config` against the spec, and fills in the defaults.
pub(super) fn validate(mut config: Value) -> Result<Value> {
    let schema = &spec()["connectionSpecification"];
    tidy(&mut config);

    let validator = jsonschema::draft7::new(schema).map_err(Error::bug)?;
    let faults: Vec<String> = (validator.iter_errors(&config))
        .map(|fault| {
            // The value itself stays out of the message, since it may be the token.
            let path = fault.instance_path().to_string();
            let key = path.strip_prefix('/').unwrap_or("the whole of it");
            format!("{key}: {}", fault.masked_with("the value"))
        })
        .collect();
    if !faults.is_empty() {
        return Err(Error::config(format!(
            "The configuration is not valid: {}. Correct it; the spec command describes every option.",
            faults.join("; ")
        )));
    }

    if let (Some(given), Some(options)) = (config.as_object_mut(), schema["properties"].as_object()) {
        for key in given.keys().filter(|key| !options.contains_key(*key)) {
            output::warn(format!(
                "The configuration key \"{key}\" is unknown and has no effect. The spec command lists the known ones."
            ));
        }
        for (key, option) in options {
            if let Some(default) = option.get("default") {
                given.entry(key).or_insert_with(|| default.clone());
            }
        }
    }
    Ok(config)
}

pub(super) fn is_set(value: &Value) -> bool {
    !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
}

/// Removes what a form saves for a blank field, and makes `4.0` the integer that it stands for.
fn tidy(value: &mut Value) {
    let stays = |value: &mut Value| {
        tidy(value);
        is_set(value)
    };
    match value {
        Value::Object(members) => members.retain(|_, value| stays(value)),
        Value::Array(items) => items.retain_mut(stays),
        Value::Number(number) => {
            if let Some(Ok(whole)) = number.to_string().strip_suffix(".0").map(str::parse::<i64>) {
                *value = whole.into();
            }
        }
        _ => {}
    }
}
