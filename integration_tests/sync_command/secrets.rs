//! The source's configuration: updates are saved, and its secrets stay out of sight.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::source::*;
use crate::harness::*;

fn control(config: &str) -> String {
    format!(r#"{{"type":"CONTROL","control":{{"type":"CONNECTOR_CONFIG","connectorConfig":{{"config":{config}}}}}}}"#)
}

#[test]
fn a_new_configuration_is_saved_at_once_with_the_files_permissions() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("users")]);
    let [link, vault] = ["source.json", "vault"].map(|name| destination.folder().join(name));
    let file = vault.join("shop.json");
    fs::create_dir(&vault).unwrap();
    fs::rename(&link, &file).unwrap();
    symlink(&file, &link).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();

    let config = r#"{"refresh_token":"the-second","account":123456789012345678901234567890}"#;
    let _running = source.start(&[], &[line(control(config))], "sleep 600");

    wait_until("the configuration is saved", || source.file("source.json").trim() == config);
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(&vault).unwrap().count(), 1);
}

#[test]
fn a_new_configuration_is_saved_from_a_failed_discovery() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[]);
    source.answer("discover", &[line(control(r#"{"token":"second"}"#)), error_trace("No access.")]);
    source.run(&[], &[], "").assert_failure(&["No access."]);
    assert_eq!(source.file("source.json").trim(), r#"{"token":"second"}"#);
}

#[test]
fn a_new_configuration_is_saved_from_a_source_that_is_being_stopped() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("users")]);
    destination.save("last.jsonl", control(r#"{"token":"second"}"#) + "\n");
    let running = source.start(&[], &[], "trap 'cat last.jsonl; exit 0' TERM; sleep 600 & echo >ready; wait");
    wait_until("the source is ready", || !source.file("ready").is_empty());
    running.signal(Signal::TERM);
    Outcome::of(running).assert_failure(&["signal"]);
    assert_eq!(source.file("source.json").trim(), r#"{"token":"second"}"#);
}

#[test]
fn a_configuration_that_cannot_be_saved_fails_the_run_after_loading() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[snapshot("plans")]);
    let then = format!("rm source.json; mkdir source.json; echo '{}'", control(r#"{"token":"second"}"#));
    source.run(&[], &[row("plans", 1)], &then).assert_failure(&["could not be saved", "source.json"]);
    assert_eq!(destination.count("shop.plans"), 1);
}

#[test]
fn no_secret_is_shown_whichever_way_the_source_quotes_it() {
    let destination = Destination::local().with_env("MOTHERDUCK_TOKEN", "private-0");
    let source = Source::new(&destination, &[keyed("users")]);
    let marked = json!({"properties": {"login": {"oneOf": [{"properties": {"pin": {"airbyte_secret": true}}}]}}});
    source.answer("spec", &[Message::Json(json!({"type": "SPEC", "spec": {"connectionSpecification": marked}}))]);
    let config = json!({
        "host": "shop.example.com",
        "login": {"pin": "private-1"},
        "apiKey": "private-1-private",
        "account": json!({"private_key": "private-2\nprivate-3"}).to_string(),
    });
    destination.save("source.json", config.to_string());
    let quoted = format!("{config} private-4");
    let rotation = line(control(r#"{"refresh_token":"private-4"}"#));

    for (message, then) in [
        (log("WARN", &quoted), "exit 1"),
        (error_trace(&quoted), "exit 1"),
        (log("INFO", ""), "cat quoted >&2; env >environment; exit 1"),
    ] {
        destination.save("source.json", config.to_string());
        destination.save("quoted", &quoted);
        let text = source.run(&[], &[rotation.clone(), message], then).text;
        assert!(
            text.contains("shop.example.com") && !text.contains("private-") && !text.contains("-private"),
            "{text}"
        );
    }
    assert!(source.file("environment").contains("PATH="));
    assert!(!(source.file("arguments") + &source.file("environment")).contains("private-"));
}

#[test]
fn a_secret_is_not_shown_in_its_json_or_url_encoding() {
    let destination = Destination::local();
    let source = Source::new(&destination, &[keyed("users")]);
    destination.save("source.json", json!({"password": "private \"ä/😀+="}).to_string());
    // What Python's json.dumps, quote and quote_plus give.
    let quoted = [
        r#"private \"\u00e4/\ud83d\ude00+="#,
        r#"private \"ä/😀+="#,
        "private%20%22%C3%A4/%F0%9F%98%80%2B%3D",
        "private%20%22%C3%A4%2F%F0%9F%98%80%2B%3D",
        "private+%22%C3%A4%2F%F0%9F%98%80%2B%3D",
    ];

    let text = source.run(&[], &[log("WARN", &quoted.join(","))], "").text;

    assert!(text.contains(&["[hidden]"; 5].join(",")), "{text}");
}
