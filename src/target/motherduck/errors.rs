//! The errors that only MotherDuck gives.

use crate::error::FailureKind::{Config, Transient};
use crate::target::duckdb::errors::Rule;

pub const RULES: &[Rule] = &[
    (
        &["Jwt is expired"],
        Config,
        "The MotherDuck token has expired. Create a new one and put it in motherduck_api_key.",
    ),
    (
        &["not authenticated", "Invalid MotherDuck token", "Jwt ", "UNAUTHENTICATED"],
        Config,
        "MotherDuck did not accept the token. Copy a current read/write token, whole, into motherduck_api_key.",
    ),
    (
        &["no database/share named"],
        Config,
        "MotherDuck has no database {}. Run CREATE DATABASE {} there, or correct destination_path.",
    ),
    (
        &["read-only", "PERMISSION_DENIED"],
        Config,
        "The MotherDuck database {} is read-only for this token. Use a read/write token, not a read-scaling one, \
         and a database of that account, not a share.",
    ),
    (
        &["is not yet supported", "no longer supported", "not available for this DuckDB version"],
        Config,
        "MotherDuck does not accept this connector's DuckDB version, or its extension could not be fetched. \
         Upgrade the connector, and allow outbound traffic to *.motherduck.com on ports 80 and 443.",
    ),
    (
        &["RESOURCE_EXHAUSTED"],
        Config,
        "MotherDuck refused the work for lack of resources. Check the account's quota and instance size.",
    ),
    (
        &["Failed to download"],
        Transient,
        "The MotherDuck extension could not be downloaded. Allow outbound traffic to extensions.duckdb.org and \
         *.motherduck.com on port 80, and run the sync again.",
    ),
    (
        &["Could not connect", "UNAVAILABLE", "DEADLINE_EXCEEDED", "took too long", "Timed out", "Connection Error"],
        Transient,
        "MotherDuck could not be reached. Check that *.motherduck.com is open on port 443 and that CA certificates \
         are installed, and run the sync again.",
    ),
    (
        &["conflict", "Conflict", "Remote catalog has changed"],
        Transient,
        "Another writer changed the same table in {}. Run the sync again.",
    ),
];
