//! The errors that only MotherDuck gives. Permanent ones come first, since they arrive inside transient ones.

use crate::error::FailureKind::{Config, Conflict, Transient};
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
        &["DuckDB*is not yet supported", "DuckDB*no longer supported", "not available for this DuckDB version"],
        Config,
        "MotherDuck does not accept this connector's DuckDB version, or its extension could not be fetched. \
         Upgrade the connector, and allow outbound traffic to *.motherduck.com on ports 80 and 443.",
    ),
    (
        &["compute limit", "RESOURCE_EXHAUSTED"],
        Config,
        "The MotherDuck account has reached a limit of its plan. Wait until that resets, or upgrade the plan.",
    ),
    (
        &["Out of Memory"],
        Config,
        "A statement on {} ran out of memory. Choose a larger MotherDuck instance size for the token's account. \
         If the limit quoted here is the connector's own, raise memory_limit instead.",
    ),
    (
        &["Failed to download"],
        Transient,
        "The MotherDuck extension could not be downloaded. Allow outbound traffic to extensions.duckdb.org and \
         *.motherduck.com on port 80, and run the sync again.",
    ),
    (
        &["Conflict on ", "write-write conflict", "Transaction conflict", "another transaction"],
        Conflict,
        "Another transaction has changed the same table in {}, or one that lost its client is still open. \
         Run the sync again.",
    ),
    (
        &["Remote catalog has changed", "Catalog Error*already exists"],
        Transient,
        "The tables of {} have changed since they were listed. Run the sync again. If this repeats with no other \
         writer, drop any foreign keys on the streams' tables.",
    ),
    (
        &["Could not connect", "UNAVAILABLE", "DEADLINE_EXCEEDED", "took too long", "Timed out", "Connection Error"],
        Transient,
        "MotherDuck could not be reached. Check that *.motherduck.com is open on port 443 and that CA certificates \
         are installed, and run the sync again.",
    ),
    (
        &["TransactionContext Error", "INTERRUPT Error", ", RPC '"],
        Transient,
        "MotherDuck broke off a transaction on {}. Run the sync again.",
    ),
];

/// For what happens on this machine, before an upload.
pub const LOCAL_RULES: &[Rule] = &[(
    &["No space left", "File too large", "quota exceeded"],
    Config,
    "The disk that holds uploads to {} is full. Free some space, or set temp_directory to another.",
)];
