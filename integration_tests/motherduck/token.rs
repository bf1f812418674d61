//! The token is found wherever it is given, and never printed.

use super::{events, inject, stand_in, take_statements, write_one_event};
use crate::harness::{Destination, Run, json};

const SECRET_PART: &str = "c2VjcmV0LXBhcnQ";
const TOKEN: &str = "eyJhbGciOiJIUzI1NiJ9.c2VjcmV0LXBhcnQ.c2lnbmF0dXJl";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Config,
    Variable(&'static str),
    Path,
}

const PLACES: [Place; 4] =
    [Place::Config, Place::Variable("motherduck_token"), Place::Variable("MOTHERDUCK_TOKEN"), Place::Path];

fn with_token_in(place: Place, database: &str) -> Destination {
    let mut destination = stand_in().with_config("destination_path", format!("md:{database}"));
    destination.unset_config("motherduck_api_key");
    match place {
        Place::Config => destination.with_config("motherduck_api_key", TOKEN),
        Place::Variable(name) => destination.with_env(name, TOKEN),
        Place::Path => {
            let path = format!("md:{database}?motherduck_token={TOKEN}");
            destination.with_config("destination_path", path)
        }
    }
}

#[track_caller]
fn assert_hidden(output: &str) {
    assert!(!output.contains(SECRET_PART), "the token is in: {output}");
}

/// Stderr needs no look, since every `Run` asserts that it is empty.
#[track_caller]
fn assert_fails_in_secret(destination: &Destination) -> Run {
    let check = destination.check();
    assert_eq!(check.only("connectionStatus")["status"], "FAILED");
    assert_hidden(&check.stdout);
    let write = write_one_event(destination);
    write.failure();
    assert_hidden(&write.stdout);
    write
}

#[track_caller]
fn assert_plan_and_discover_fail_in_secret(destination: &Destination) {
    let plan = ["plan", "--config=config.json", "--catalog=catalog.json"];
    for arguments in [&plan[..], &["discover", "--config=config.json"]] {
        let output = destination.spawn(arguments).finish_plain();
        assert!(!output.status.success());
        assert_hidden(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
}

#[test]
fn a_token_works_from_each_place_and_only_the_path_earns_a_warning() {
    for place in PLACES {
        let destination = with_token_in(place, "warehouse");

        let run = write_one_event(&destination);

        run.assert_success();
        let warnings = run.warnings_about("token").len();
        assert_eq!(warnings, usize::from(place == Place::Path), "{place:?}");
        assert_hidden(&run.stdout);
        assert_hidden(&destination.plan(&[events()]));
        assert_hidden(&destination.discover().stdout);
        assert_hidden(&take_statements(&destination).concat());
    }
}

#[test]
fn an_engine_error_that_quotes_the_token_is_printed_without_it() {
    let quote = format!("while opening md:warehouse?motherduck_token={TOKEN} for {TOKEN}");
    let faults = [
        format!("remote_connect=return(Jwt is expired {quote})"),
        format!("remote_connect=return(UNAVAILABLE {quote})"),
        format!("remote_statement=return(Unheard-of Error {quote})"),
    ];
    for place in PLACES {
        let mut destination = with_token_in(place, "warehouse");
        for fault in &faults {
            inject(&mut destination, fault);
            let run = assert_fails_in_secret(&destination);
            assert!(run.failure().message.contains("while opening"), "{}", run.stdout);
            assert_plan_and_discover_fail_in_secret(&destination);
        }
    }
}

#[test]
fn a_panic_that_quotes_the_token_is_reported_without_it() {
    for (place, moment) in PLACES.into_iter().zip(["remote_connect", "remote_statement"].repeat(2)) {
        let mut destination = with_token_in(place, "warehouse");
        inject(&mut destination, &format!("{moment}=panic(holding {TOKEN})"));

        for run in [destination.check(), write_one_event(&destination)] {
            assert_eq!(run.failures()[0].failure_type, "system_error");
            assert_hidden(&run.stdout);
        }
        assert_plan_and_discover_fail_in_secret(&destination);
    }
}

#[test]
fn a_missing_database_or_a_bad_setting_is_reported_without_the_token() {
    for place in PLACES {
        assert_fails_in_secret(&with_token_in(place, "absent"));
        for (key, value) in [
            ("threads", json!("many")),
            ("cdc_deletion_mode", json!(TOKEN)),
            ("memory_limit", json!(TOKEN)),
            ("settings", json!([{"name": "no_such_option", "value": TOKEN}])),
        ] {
            assert_fails_in_secret(&with_token_in(place, "warehouse").with_config(key, value));
        }
    }
}

#[test]
fn an_invalid_configuration_is_refused_without_quoting_the_token() {
    let path = format!("md:warehouse?motherduck_token={TOKEN}");
    let configs = [
        json!({"destination_path": "md:warehouse", "motherduck_api_key": [TOKEN]}).to_string(),
        json!({"destination_path": "md:warehouse", "motherduck_api_key": {"value": TOKEN}}).to_string(),
        json!({"destination_path": [path]}).to_string(),
        json!({"destination_path": path.replace("md:", "md://")}).to_string(),
        json!([{"motherduck_api_key": TOKEN}]).to_string(),
        json!(TOKEN).to_string(),
        format!(r#"{{"motherduck_api_key": "{TOKEN}"#),
        format!("motherduck_api_key: {TOKEN}"),
    ];
    for config in configs {
        let destination = stand_in();
        destination.save("config.json", &config);

        let run = destination.spawn(&["check", "--config", "config.json"]).finish();

        assert_hidden(&run.stdout);
        assert_eq!(run.only("connectionStatus")["status"], "FAILED", "{config}");
    }
}
