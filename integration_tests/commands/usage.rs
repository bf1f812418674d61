//! The command line, and what is printed when the connector itself goes wrong.

use crate::harness::*;

#[test]
fn help_lists_the_commands_and_version_is_the_crates() {
    let destination = Destination::local();
    let printed = |flag| {
        let output = destination.spawn(&[flag]).finish_plain();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let help = printed("--help");
    for command in ["sync", "spec", "check", "discover", "write", "plan"] {
        assert!(help.lines().any(|line| line.trim_start().starts_with(command)), "{help}");
    }
    assert!(printed("--version").contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_usage_error_says_what_is_wrong_and_keeps_stdout_clean() {
    let destination = Destination::local();
    destination.save_inputs(&[]);
    let cases: [(&[&str], &str); 5] = [
        (&[], "Usage"),
        (&["read"], "read"),
        (&["check"], "--config"),
        (&["write", "--config", "config.json"], "--catalog"),
        (&["spec", "--verbose"], "--verbose"),
    ];
    for (arguments, hint) in cases {
        let output = destination.spawn(arguments).finish_plain();
        assert_eq!(output.status.code(), Some(2), "{arguments:?}");
        assert!(output.stdout.is_empty(), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(hint), "{output:?}");
    }
}

#[test]
fn flags_come_in_either_form_and_order() {
    let destination = Destination::new();
    destination.save_inputs(&[Stream::new("users").field("id", "integer")]);
    destination.spawn(&["write", "--catalog=catalog.json", "--config=config.json"]).finish().assert_success();
    assert_eq!(destination.tables(), ["main.users"]);
}

#[cfg(feature = "test-hooks")]
#[test]
fn a_panic_becomes_one_error_trace() {
    for point in ["before_commit", "before_merge", "before_checkpoint"] {
        let destination = Destination::local()
            .with_env("FAILPOINTS", format!("{point}=panic(private)"))
            .with_env("RUST_BACKTRACE", "1");
        let users = Stream::new("users").field("id", "integer").dedup(&["id"]);
        let run = destination.write(&[users], &[record("users", json!({"id": 1}))]);
        run.assert_failure("system_error", &["panic"]);
        assert!(!run.stdout.contains("private"), "a panic's text may quote a record: {}", run.stdout);
    }
}
