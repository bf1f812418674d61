//! Handles the messages that a source addresses to whoever runs it: logs, traces and new configurations.

use std::collections::HashSet;
use std::process::ExitStatus;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::config_file::ConfigFile;
use crate::error::{Error, Result};
use crate::protocol::output;

/// A source that warns about each record must not flood the terminal.
const MAX_WARNINGS: usize = 50;

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(default)]
    log: Value,
    #[serde(default)]
    trace: Value,
    #[serde(borrow)]
    control: Option<Control<'a>>,
}

#[derive(Deserialize)]
struct Control<'a> {
    #[serde(borrow, rename = "connectorConfig")]
    update: Option<ConfigUpdate<'a>>,
}

#[derive(Deserialize)]
struct ConfigUpdate<'a> {
    #[serde(borrow)]
    config: &'a RawValue,
}

#[derive(Default)]
pub struct Monitor {
    warnings: HashSet<String>,
    /// The first error trace. Later ones tend to be its consequences.
    error: Option<String>,
    /// Any other sign of failure.
    fault: Option<String>,
    /// Why the latest configuration could not be saved.
    pub unsaved_config: Option<Error>,
}

impl Monitor {
    /// Returns whether the line was dealt with. All else is for the destination to judge.
    pub fn handle(&mut self, line: &[u8], config: &mut ConfigFile) -> bool {
        if line.starts_with(br#"{"type":"RECORD""#) || line.starts_with(br#"{"type": "RECORD""#) {
            return false;
        }
        let Ok(message) = serde_json::from_slice::<Message>(line) else { return false };
        match message.kind {
            "LOG" => self.log(&message.log),
            "TRACE" => self.trace(&message.trace),
            "CONTROL" => {
                if let Some(update) = message.control.and_then(|control| control.update) {
                    self.unsaved_config = config.update(update.config).err();
                }
            }
            _ => return false,
        }
        true
    }

    /// A source has finished if it exits with 0, and has not itself said otherwise.
    pub fn outcome(&mut self, status: ExitStatus, stderr: &str) -> Result<()> {
        let (error, fault) = (self.error.take(), self.fault.take());
        let reason = match error.or(fault) {
            Some(reason) => reason,
            None if status.success() => return Ok(()),
            None if stderr.is_empty() => "It gave no reason.".to_owned(),
            None => format!("Its last output was:\n{stderr}"),
        };
        Err(Error::transient(match status.code() {
            Some(code) => format!("it exited with code {code}. {reason}"),
            None => format!("it was killed ({status}). {reason}"),
        }))
    }

    fn log(&mut self, log: &Value) {
        // A stack trace may follow the first line.
        let text = log["message"].as_str().and_then(|text| text.lines().next()).unwrap_or_default();
        match log["level"].as_str() {
            Some("FATAL") => self.fault = Some(text.to_owned()),
            Some("WARN" | "ERROR") if self.warnings.len() < MAX_WARNINGS && self.warnings.insert(text.to_owned()) => {
                output::warn(format!("The source says: {text}"));
                if self.warnings.len() == MAX_WARNINGS {
                    output::warn("The source's further warnings are not shown.");
                }
            }
            _ => {}
        }
    }

    fn trace(&mut self, trace: &Value) {
        let (error, status) = (&trace["error"], &trace["stream_status"]);
        if trace["type"] == "ERROR" && self.error.is_none() {
            // For an unexpected exception, `message` says only that something went wrong.
            let message = error["message"].as_str().unwrap_or_default();
            let detail = error["internal_message"].as_str().filter(|detail| !message.contains(detail));
            self.error = Some(detail.map_or_else(|| message.to_owned(), |detail| format!("{message}\n{detail}")));
        } else if status["status"] == "INCOMPLETE" {
            let stream = &status["stream_descriptor"]["name"];
            self.fault.get_or_insert_with(|| format!("It reported stream {stream} as incomplete."));
        }
    }
}
