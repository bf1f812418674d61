//! How each error text of the service is classed, wherever it strikes.

use super::{OUTAGE, event, events, inject, retries, stand_in_with, write_one_event};
use crate::harness::for_each_in_parallel;

const MOST_RETRIES: usize = 5;
const MOMENTS: [&str; 3] = ["remote_connect", "remote_statement", "remote_commit_reply"];

/// Each with a word that the advice must hold.
const PERMANENT: [(&str, &str); 13] = [
    ("Your request is not authenticated", "motherduck_api_key"),
    ("Invalid MotherDuck token", "motherduck_api_key"),
    ("Jwt is expired", "motherduck_api_key"),
    ("Jwt header is an invalid JSON", "motherduck_api_key"),
    ("Could not connect to MotherDuck (UNAUTHENTICATED, RPC 'CREATE_SLT')", "motherduck_api_key"),
    ("Could not connect to MotherDuck (PERMISSION_DENIED, RPC 'CREATE_SLT')", "token"),
    ("no database/share named 'warehouse' found", "CREATE DATABASE"),
    (
        "Cannot execute statement of type \"INSERT\" on database \"warehouse\" which is attached \
         in read-only mode!",
        "token",
    ),
    ("DuckDB v1.5.6 is not yet supported", "version"),
    ("MotherDuck extension is not available for this DuckDB version", "motherduck.com"),
    ("Request failed: quota (RESOURCE_EXHAUSTED, RPC 'SETUP_PLAN_FRAGMENTS')", "plan"),
    ("You've reached the daily compute limit for this plan. Upgrade to get more capacity.", "upgrade the plan"),
    ("Out of Memory Error: failed to allocate data of size 16.0 MiB (1.8 GiB/1.8 GiB used)", "instance size"),
];

const TRANSIENT: [&str; 16] = [
    "Could not connect to MotherDuck",
    "Request failed (UNAVAILABLE, RPC 'CREATE_SLT')",
    "Request failed (DEADLINE_EXCEEDED)",
    "the MotherDuck servers took too long to respond",
    "Timed out connecting to MotherDuck",
    "Failed to download extension \"motherduck\"",
    "Failed to download \"http://api.motherduck.com/extension_version\"",
    "TransactionContext Error: Catalog write-write conflict on create with \"events\"",
    "Catalog Error: Remote catalog has changed. Please rerun query.",
    "Connection Error: the connection was lost",
    "TransactionContext Error: Failed to commit: Attempting to modify table t but another transaction has altered this table",
    "TransactionContext Error: Failed to commit: MotherDuck transaction statement failed",
    "INTERRUPT Error: Interrupted!",
    "Request failed: stream closed (CANCELLED, RPC 'WAIT_FOR_TERMINATION')",
    "Request failed: try again (INTERNAL, RPC 'SETUP_PLAN_FRAGMENTS')",
    "Catalog Error: Table with name \"_airbyte_format\" already exists!",
];

/// Whatever goes wrong while connecting arrives inside the same outer error.
fn as_reported(moment: &str, text: &str) -> String {
    match moment {
        "remote_connect" => format!(
            "Invalid Input Error: Initialization function \"motherduck_duckdb_cpp_init\" from \
             file \"motherduck.duckdb_extension\" threw an exception: \"{text}\""
        ),
        _ => text.to_owned(),
    }
}

#[test]
fn a_permanent_error_is_a_config_error_with_advice_and_no_retry() {
    for_each_in_parallel(PERMANENT.into_iter(), |(text, advice)| {
        for moment in MOMENTS {
            // It strikes only once, so a retry would succeed.
            let fault = format!("{moment}=1*return({})", as_reported(moment, text));

            let run = write_one_event(&stand_in_with(&fault));

            run.assert_failure("config_error", &[advice]);
            assert!(run.states().is_empty(), "{fault}");
        }
    });
}

#[test]
fn a_transient_error_is_retried() {
    for_each_in_parallel(TRANSIENT.into_iter(), |text| {
        let faults = MOMENTS.map(|at| format!("{at}=1*return({})", as_reported(at, text)));
        let destination = stand_in_with(&faults.join(";"));

        let run = destination.sync(&[events()], &event(1));

        assert_eq!(retries(&run), MOMENTS.len(), "{}", run.stdout);
        assert_eq!(run.checkpoints(), [1]);
        assert_eq!(destination.column("events", "id"), [1], "{text}");
    });
}

#[test]
fn an_unknown_error_is_a_system_error_and_is_not_retried() {
    for text in [
        "INTERNAL Error: out of ducks",
        "Not implemented Error: COMMENT ON INDEX is not yet supported",
        "Binder Error: Table \"Conflict on read-only\" does not have a column with name \"UNAVAILABLE\"",
    ] {
        let destination = stand_in_with(&format!("remote_statement=1*return({text})"));

        write_one_event(&destination).assert_failure("system_error", &[text]);
    }
}

#[test]
fn an_outage_while_applying_a_setting_is_not_blamed_on_the_configuration() {
    let run = stand_in_with(&format!("setting=1*return({OUTAGE})")).sync(&[events()], &event(1));
    assert_eq!(retries(&run), 1);

    let refused = write_one_event(&stand_in_with("setting=1*return(Parser Error: no such unit)"));
    refused.assert_failure("config_error", &["memory_limit"]);
}

#[test]
fn retries_are_bounded() {
    for moment in ["remote_connect", "remote_statement"] {
        let outage = |failures| format!("{moment}={failures}*return({OUTAGE})");
        let mut destination = stand_in_with(&outage(1000));

        let run = write_one_event(&destination);

        run.assert_failure("transient_error", &["Could not connect to MotherDuck"]);
        assert_eq!(retries(&run), MOST_RETRIES, "{}", run.stdout);
        assert!(run.states().is_empty());

        inject(&mut destination, &outage(MOST_RETRIES));
        write_one_event(&destination).assert_success();
        assert_eq!(destination.column("events", "id"), [1]);
    }
}

#[test]
fn a_call_that_never_returns_ends_in_a_transient_error() {
    for_each_in_parallel(["remote_connect", "remote_statement"].into_iter(), |moment| {
        let mut destination = stand_in_with(&format!("{moment}=pause")).with_config("motherduck_timeout_seconds", 1);

        let run = write_one_event(&destination);

        run.assert_failure("transient_error", &["motherduck_timeout_seconds"]);
        assert!(run.states().is_empty());

        destination.unset_env("FAILPOINTS");
        destination.unset_config("motherduck_timeout_seconds");
        write_one_event(&destination).assert_success();
        assert_eq!(destination.column("events", "id"), [1], "{moment}");
    });
}
