//! The one error type. Each error becomes an error trace, so its message is written for users.

use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Tells the platform what to do next: it retries every kind but `Config`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum FailureKind {
    #[serde(rename = "config_error")]
    Config,
    #[serde(rename = "transient_error")]
    Transient,
    /// Transient, and worth trying again for longer.
    #[serde(rename = "transient_error")]
    Conflict,
    #[serde(rename = "system_error")]
    System,
}

impl FailureKind {
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Transient | Self::Conflict)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: FailureKind,
    /// The cause, then what to do about it.
    pub message: String,
}

/// Arrow fails only on batches that do not fit their schema, which the connector has made itself.
impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::bug(error)
    }
}

impl Error {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn config(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Config, message)
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Transient, message)
    }

    pub fn system(message: impl Into<String>) -> Self {
        Self::new(FailureKind::System, message)
    }

    pub fn in_stream(self, stream: impl std::fmt::Display) -> Self {
        Self::new(self.kind, format!("Stream {stream}: {}", self.message))
    }

    /// Something that no input should be able to cause.
    pub fn bug(what: impl std::fmt::Display) -> Self {
        Self::system(format!(
            "The connector hit an internal error ({what}). Acknowledged records are safe. \
             Run the sync again, and report this if it repeats."
        ))
    }
}
