//! How a source ends, and that nothing of it outlives the sync.

use std::fs;

use rustix::process::{Pid, test_kill_process};

use super::source::*;
use crate::harness::*;

/// A source with a child, neither of which heeds SIGTERM.
const STUBBORN: &str = "trap '' TERM; sleep 600 & echo $$ $! >pids; wait";

fn with_old_row(destination: &Destination) -> Source<'_> {
    let source = Source::new(destination, &[snapshot("plans")]);
    source.sync(&[], &[row("plans", 1)]);
    source
}

fn assert_all_ended(source: &Source) {
    // An orphan stays a zombie in a container whose first process reaps none.
    let is_zombie = |pid| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    let pids: Vec<i32> = source.file("pids").split_whitespace().map(|pid| pid.parse().unwrap()).collect();
    assert!(!pids.is_empty());
    for pid in pids {
        wait_until("the process ends", || test_kill_process(Pid::from_raw(pid).unwrap()).is_err() || is_zombie(pid));
    }
}

#[test]
fn a_source_that_fails_in_any_way_replaces_nothing_and_its_reason_is_shown() {
    let destination = Destination::new();
    let source = with_old_row(&destination);
    let cut_short = Message::Bytes(br#"{"type":"RECORD","rec"#.to_vec());
    for (last, then, reason) in [
        (complete("plans"), "echo KeyError: page >&2; exit 1", "KeyError: page"),
        (error_trace("The key has expired."), "exit 1", "The key has expired."),
        (cut_short, "kill -s KILL $$", "SIGKILL"),
        (error_trace("It broke quietly."), "exit 0", "It broke quietly."),
        (log("FATAL", "Out of retries."), "exit 0", "Out of retries."),
        (status("plans", "INCOMPLETE"), "exit 0", "incomplete"),
    ] {
        source.run(&[], &[row("plans", 2), state("plans", 1), last], then).assert_failure(&[reason]);
        assert_eq!(destination.column("shop.plans", "id"), [1], "{reason}");
    }
}

#[test]
fn a_source_that_exits_with_0_has_finished_whatever_it_left_unsaid() {
    let destination = Destination::new();
    let source = with_old_row(&destination);
    let without_line_feed = Message::Bytes(row("plans", 2).json().to_string().into());
    source.sync(&[], &[status("plans", "STARTED"), without_line_feed]);
    assert_eq!(destination.column("shop.plans", "id"), [2]);
    source.sync(&[], &[]);
    assert_eq!(destination.count("shop.plans"), 0);
}

#[test]
fn the_sources_warnings_are_shown_once_and_its_chatter_is_not() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("users")]);
    let output =
        source.sync(&[], &[log("INFO", "Page 1."), log("WARN", "Rate limited."), log("WARN", "Rate limited.")]);
    assert_eq!((output.matches("Rate limited.").count(), output.matches("Page 1.").count()), (1, 0), "{output}");
}

#[test]
fn what_is_no_source_is_refused_before_the_database_is_made() {
    let destination = Destination::local();
    let source = Source::new(&destination, &[keyed("users")]);
    source.answer("discover", &[line("hello")]);
    source.run(&[], &[], "").assert_failure(&["printed no catalog"]);
    fs::remove_file(destination.folder().join("source-shop")).unwrap();
    source.run(&[], &[], "").assert_failure(&["cannot start ./source-shop"]);
    assert!(!destination.file().exists());
}

#[test]
fn arguments_go_before_and_after_the_airbyte_command() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("users")]);
    source.sync(&[], &[]);
    let files = ["--source-config=source.json", "--config=config.json"];
    let arguments = [&["sync", "--source", "sh './source-shop'"][..], &files, &["--", "--manifest-path", "a.yaml"]];
    assert_eq!(Outcome::of(destination.spawn(&arguments.concat())).code, Some(0));
    assert!(source.file("arguments").contains("read --manifest-path a.yaml --config /"));
}

#[test]
fn a_signal_leaves_no_process_and_no_file() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let temporary = tempfile::tempdir().unwrap();
        let destination = Destination::new().with_env("TMPDIR", temporary.path());
        let source = with_old_row(&destination);
        let running = source.start(&[], &[row("plans", 2)], STUBBORN);
        wait_until("the source has started its child", || source.file("pids").ends_with('\n'));

        running.signal(signal);

        assert_eq!(Outcome::of(running).code, (signal != Signal::KILL).then_some(1));
        assert_all_ended(&source);
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
        assert_eq!(destination.column("shop.plans", "id"), [1]);
    }
}

#[test]
fn a_child_that_the_source_leaves_behind_does_not_hold_up_the_sync() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[snapshot("plans")]);
    assert_eq!(source.run(&[], &[row("plans", 1)], "sleep 600 & echo $! >pids").code, Some(0));
    assert_all_ended(&source);
    assert_eq!(destination.count("shop.plans"), 1);
}

#[test]
fn a_failure_of_the_destination_stops_a_source_that_never_ends() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("users")]);
    let endless = format!(r#"echo $$ >pids; echo '{{"type":"RECORD",'; exec yes '{}'"#, row("users", 1).json());
    source.run(&[], &[], &endless).assert_failure(&["not valid JSON"]);
    assert_all_ended(&source);
}
