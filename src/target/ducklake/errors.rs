//! The errors that only a DuckLake's catalog and storage give.

use crate::error::Error;
use crate::error::FailureKind::{Config, Conflict, System, Transient};
use crate::target::duckdb::errors::{Rule, classify};

const RULES: &[Rule] = &[
    (
        &["password authentication failed", "no password supplied", "no pg_hba.conf entry", "FATAL:  role"],
        Config,
        "PostgreSQL did not accept the login. Check the user in destination_path, and catalog_password.",
    ),
    (
        &["FATAL:  database*does not exist"],
        Config,
        "PostgreSQL has no such database. Run CREATE DATABASE there, or correct dbname in destination_path.",
    ),
    (
        &["invalid connection option", "invalid integer value", "invalid*value:", "server does not support SSL"],
        Config,
        "libpq refused the connection string in destination_path. Correct it.",
    ),
    (
        &["permission denied for", "read-only transaction", "no schema has been selected"],
        Config,
        "The PostgreSQL user may not write to the catalog. Connect to the primary, and grant it CREATE on the \
         catalog's schema and all rights on the tables there.",
    ),
    (
        &["does not match existing data path"],
        Config,
        "data_path differs from the one that {} was created with. Correct it, or leave it blank.",
    ),
    (
        &["catalog version mismatch", "Only DuckLake versions", "AUTOMATIC_MIGRATION"],
        Config,
        "The catalog of {} is for another DuckLake version. Attach it once from DuckDB 1.5 with AUTOMATIC_MIGRATION \
         if it is older, and upgrade the connector if it is newer.",
    ),
    (
        &["NoSuchBucket", "HTTP*301", "PermanentRedirect", "AuthorizationHeaderMalformed"],
        Config,
        "The bucket was not found. Check data_path, s3_region and s3_endpoint.",
    ),
    (
        &["HTTP code 403", "HTTP 403", "HTTP code 401", "HTTP 401", "ExpiredToken"],
        Config,
        "The object store refused access. Check s3_access_key_id, s3_secret_access_key and s3_region, \
         and that the keys may read, write and list under data_path.",
    ),
    (
        &["Conflicting lock", "Resource temporarily unavailable"],
        Transient,
        "The catalog of {} is locked by another process. Close that program's connection, raise \
         lock_timeout_seconds, or use a SQLite or PostgreSQL catalog.",
    ),
    (
        &[
            "Transaction conflict",
            "Exceeded the maximum retry count",
            "database is locked",
            "lock timeout",
            "deadlock detected",
            "could not serialize",
            // Two syncs have tried to create the lake at once.
            "Failed to initialize DuckLake*already exists",
            "duplicate key value",
        ],
        Conflict,
        "Another writer has changed {} at the same time. Run the sync again.",
    ),
    (
        &["No space left", "disk is full", "File too large", "quota exceeded"],
        System,
        "A disk that {} uses is full. Acknowledged records are safe. Free some space and run the sync again.",
    ),
    (
        &["Permission denied", "Read-only file system", "Not a directory", "readonly database"],
        Config,
        "A file or folder of {} is not writable. Give this user permission to write to the catalog and to data_path.",
    ),
    (
        &["not a valid DuckDB database file", "file is not a database"],
        Config,
        "The file in destination_path is not that kind of catalog, and was left untouched. Write a SQLite one as \
         ducklake:sqlite:path, and a DuckDB one as ducklake:path.",
    ),
    (
        &["HTTP code 404", "HTTP 404", "Cannot open file*No such file"],
        Config,
        "A file that the catalog of {} names is missing, or its bucket is. Check data_path, and that nothing but \
         DuckLake deletes files there.",
    ),
    (
        &[
            "connection to server",
            "server closed the connection",
            "could not receive data",
            "could not send data",
            "could not translate host name",
            "no connection to the server",
            "connection not open",
            "terminating connection",
            "SSL SYSCALL",
            "SSL connection has been closed",
            "Connection reset",
            // DuckLake passes over the failure of some queries, which then shows only in the next.
            "DuckLake*Current transaction is aborted",
        ],
        Transient,
        "The catalog's PostgreSQL server could not be reached. Check destination_path, and run the sync again.",
    ),
    (
        &["HTTP Error", "error for HTTP"],
        Transient,
        "The object store could not be reached. Check s3_endpoint, and run the sync again.",
    ),
];

pub fn explain(text: &str) -> Error {
    let mut text = without_statement(text);
    // libpq gives no reason when the connection has broken earlier.
    if text.ends_with(':') {
        text += " connection not open";
    }
    classify(&text, "the lake", RULES)
}

/// A catalog's error quotes its statement and the row at fault, and so the least and greatest values of a file.
///
/// What remains is one line, since the cause is on the second.
fn without_statement(text: &str) -> String {
    let text = ["\nLINE ", "\nDETAIL:"].iter().fold(text, |text, end| text.rsplit_once(end).map_or(text, |(it, _)| it));
    let starts = ["Failed to attach DuckLake", "Failed to execute query", "Failed to prepare"];
    let short = match starts.iter().filter_map(|start| text.find(start)).min().zip(text.rfind("\": ")) {
        Some((start, end)) if start < end => [&text[..start], &text[end + 3..]].concat(),
        _ => text.to_owned(),
    };
    short.lines().map(str::trim).filter(|line| !line.is_empty()).take(3).collect::<Vec<_>>().join(" ")
}
