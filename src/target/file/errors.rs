//! The errors that only a local file gives.

use std::io;

use crate::config::LocalFile;
use crate::error::Error;
use crate::error::FailureKind::{Config, System, Transient};
use crate::target::duckdb::errors::{Rule, classify};

const LOCK_CONFLICT: &[&str] = &["Conflicting lock", "Resource temporarily unavailable"];

pub const RULES: &[Rule] = &[
    (
        LOCK_CONFLICT,
        Transient,
        "{} is locked by another process. Close that program's connection, or raise lock_timeout_seconds.",
    ),
    (
        &["No space left", "File too large", "quota exceeded"],
        System,
        "The disk that holds {} or its spill folder is full. Acknowledged records are safe. Free some space and run the sync again.",
    ),
    (
        &["Permission denied", "Read-only file system", "Operation not permitted"],
        Config,
        "{} is not writable. Give this user permission to write to the file and its folder, or choose another destination_path.",
    ),
    (
        &["database file with version number", "newer version of DuckDB"],
        Config,
        "{} has a storage format that the connector's DuckDB 1.5 cannot read, such as DuckDB 2.0's. Let the connector \
         create the file, or copy it into one attached with (STORAGE_VERSION 'v1.4.0').",
    ),
    (
        &["not a valid DuckDB database file"],
        Config,
        "{} is not a DuckDB database, and was left untouched. Choose another destination_path.",
    ),
    (&["Cannot open file"], Config, "{} cannot be opened. Check destination_path."),
];

pub fn cannot_create(file: &LocalFile, error: &io::Error) -> Error {
    let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    let advice = if is_full { "Free some space on its disk" } else { "Choose a destination_path in a writable folder" };
    Error::config(format!("Cannot create {}: {error}. {advice}.", file.path.display()))
}

pub fn explain(text: &str, file: Option<&LocalFile>) -> Error {
    classify(text, &file.map_or(":memory:".to_owned(), |file| file.path.display().to_string()), RULES)
}

pub fn is_lock_conflict(text: &str) -> bool {
    LOCK_CONFLICT.iter().any(|sign| text.contains(sign))
}
