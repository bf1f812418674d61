//! State lives in the destination, and is never ahead of its rows.

use super::source::*;
use crate::harness::*;

fn legacy_state(checkpoint: u64) -> Message {
    Message::Json(json!({"type": "STATE", "state": {"data": {"checkpoint": checkpoint}}}))
}

#[test]
fn each_incremental_stream_resumes_from_its_last_state() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("a"), events("b"), snapshot("c")]);
    source.sync(&[], &[row("a", 1), state("a", 1), state("a", 2), state("b", 3), row("c", 1), state("c", 4)]);
    assert_eq!(source.given("state"), Value::Null);

    source.sync(&["--streams", "a"], &[state("a", 5)]);
    assert_eq!(source.given_checkpoints(), ["a=2"]);
    source.sync(&[], &[]);
    assert_eq!(source.given_checkpoints(), ["a=5", "b=3"]);
}

#[test]
fn a_state_comes_back_with_its_exact_text() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("it's {a}")]);
    let cursor = r#"{"lsn":123456789012345678901234567890,"at":1.10,"text":"'; -- \u0000 \ud800"}"#;
    let stream = format!(r#"{{"stream_descriptor":{{"name":"it's {{a}}"}},"stream_state":{cursor}}}"#);
    let options = ["--name", "o'brien"];
    source.sync(&options, &[line(format!(r#"{{"type":"STATE","state":{{"type":"STREAM","stream":{stream}}}}}"#))]);
    source.sync(&options, &[]);
    assert!(source.file("given-state").contains(cursor), "{}", source.file("given-state"));
}

#[test]
fn a_dropped_table_is_read_from_the_start_even_after_a_failed_attempt() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("a"), keyed("b")]);
    source.sync(&[], &[row("a", 1), state("a", 1), row("b", 1), state("b", 2)]);
    destination.execute(&format!("DROP TABLE {}", destination.qualified("shop.a")));

    source.run(&[], &[], "exit 1").assert_failure(&[]);
    assert_eq!(source.given_checkpoints(), ["b=2"]);
    source.sync(&[], &[]);
    assert_eq!(source.given_checkpoints(), ["b=2"]);
}

#[test]
fn each_name_and_schema_has_its_own_state() {
    let mut destination = Destination::new();
    let mut given_to = |name: &str, schema: &str, checkpoint| {
        destination.set_config("schema", schema);
        let source = Source::new(&destination, &[keyed("a")]);
        source.sync(&["--name", name], &[state("a", checkpoint)]);
        source.given_checkpoints().join(" ")
    };
    assert_eq!(given_to("eu", "raw", 1), "");
    assert_eq!(given_to("us", "raw", 2), "");
    assert_eq!(given_to("eu", "test", 3), "");
    assert_eq!(given_to("eu", "raw", 4), "a=1");
}

#[test]
fn a_global_state_resumes_only_the_streams_that_kept_up_with_it() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("a"), keyed("b"), keyed("c")]);
    let of = |checkpoint, names: &[&str]| {
        global_state_of(checkpoint, &names.iter().map(|&name| (name, json!({"done": true}))).collect::<Vec<_>>())
    };
    let assert_given = |state: Message| {
        assert_eq!(source.given("state"), json!([{"type": "GLOBAL", "global": state.json()["state"]["global"]}]));
    };
    source.sync(&[], &[row("a", 1), of(1, &["a", "b", "c"])]);
    // The source goes on listing the stream that is left out.
    source.sync(&["--streams", "a,b"], &[of(2, &["a", "b", "c"])]);
    assert_given(of(1, &["a", "b"]));

    destination.execute(&format!("DROP TABLE {}", destination.qualified("shop.b")));
    source.sync(&[], &[]);
    assert_given(of(2, &["a"]));
}

#[test]
fn a_legacy_state_resumes_only_whole() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("a"), events("b")]);
    source.sync(&[], &[row("a", 1), row("b", 1), legacy_state(1)]);
    source.sync(&[], &[legacy_state(2)]);
    assert_eq!(source.given("state"), json!({"checkpoint": 1}));

    destination.execute(&format!("DROP TABLE {}", destination.qualified("shop.a")));
    let output = source.sync(&[], &[]);
    assert_eq!(source.given("state"), Value::Null);
    assert!(output.contains(r#"Stream "b" has no saved state"#), "{output}");
}

#[test]
fn a_source_may_change_its_kind_of_state() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("a")]);
    source.sync(&[], &[legacy_state(1)]);
    source.sync(&[], &[state("a", 2)]);
    source.sync(&[], &[global_state(3)]);
    assert_eq!(source.given_checkpoints(), ["a=2"]);
    source.sync(&[], &[]);
    assert_eq!(source.given("state")[0]["global"]["shared_state"], json!({"checkpoint": 3}));
}

#[test]
fn a_failed_source_resumes_from_its_last_state() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("a")]);
    source.run(&[], &[row("a", 1), state("a", 1), row("a", 2)], "exit 3").assert_failure(&["3"]);
    source.sync(&[], &[row("a", 2)]);
    assert_eq!(source.given_checkpoints(), ["a=1"]);
    assert_eq!(destination.column("shop.a", "id"), [1, 2]);
}

#[test]
fn a_killed_sync_resumes_from_the_state_that_it_saved_on_the_way() {
    let destination = Destination::local();
    let source = Source::new(&destination, &[keyed("a"), events("b")]);
    let running = source.start(&[], &[row("a", 1), state("a", 1), row("b", 1), state("b", 2)], "sleep 600");
    wait_until("both states are saved", || {
        let count = "SELECT count(*) FROM airbyte_internal._airbyte_state";
        let connection = destination.file().exists().then(|| destination.try_read()).flatten();
        connection.is_some_and(|connection| connection.query_row(count, [], |row| row.get(0)).ok() == Some(2))
    });
    running.signal(Signal::KILL);
    running.finish_plain();

    source.sync(&[], &[]);
    assert_eq!(source.given_checkpoints(), ["a=1", "b=2"]);
    assert_eq!([destination.count("shop.a"), destination.count("shop.b")], [1, 1]);
}

#[cfg(feature = "test-hooks")]
#[test]
fn no_commit_leaves_a_state_ahead_of_its_rows() {
    for commits in 0.. {
        let mut destination = Destination::local().with_env("FAILPOINTS", format!("after_commit={commits}*off->panic"));
        let messages = [row("a", 1), state("a", 1), row("b", 1), state("b", 1)];
        let streams = [keyed("a"), events("b")];
        let outcome = Source::new(&destination, &streams).run(&[], &messages, "");

        destination.unset_env("FAILPOINTS");
        let source = Source::new(&destination, &streams);
        source.sync(&[], &[]);
        let resumed = source.given_checkpoints();
        for name in resumed.iter().map(|checkpoint| &checkpoint[..1]) {
            assert_eq!(destination.count(&format!("shop.{name}")), 1, "{name} after {commits} commits");
        }
        if outcome.code == Some(0) {
            assert!(commits > 1 && resumed.len() == 2);
            return;
        }
    }
}

#[test]
fn a_full_refresh_changes_tables_and_state_together_or_not_at_all() {
    for checkpoint in [|number| vec![state("a", number), state("b", number)], |number| vec![global_state(number)]] {
        let destination = Destination::new();
        let source = Source::new(&destination, &[keyed("a"), events("b")]);
        let rows = |id| vec![row("a", id), row("a", id), row("b", id)];
        let assert_left_by = |id: u64| {
            source.sync(&[], &[]);
            assert!(source.file("given-state").contains(&format!(r#""checkpoint":{id}"#)));
            assert_eq!([destination.column("shop.a", "id"), destination.column("shop.b", "id")], [[id], [id]]);
        };
        source.sync(&[], &[rows(1), checkpoint(1)].concat());

        source
            .run(&["--full-refresh"], &[checkpoint(2), rows(2), checkpoint(2)].concat(), "exit 1")
            .assert_failure(&[]);
        assert_eq!(source.given("state"), Value::Null);
        assert_left_by(1);

        source.sync(&["--full-refresh"], &[rows(3), checkpoint(3)].concat());
        assert_left_by(3);

        source.sync(&["--full-refresh"], &rows(4));
        source.sync(&[], &[]);
        assert_eq!(source.given("state"), Value::Null);
    }
}
