//! Some statements commit in DuckDB 1.5 and then cannot be replayed from its WAL, as `engine_faults` shows.
//!
//! These tests kill the binary while such a change would be in the WAL, and then open the file
//! directly, as a user would.

use crate::harness::{Destination, Message, Stream, complete, json, record, state};

/// Yields what a sync leaves when it is killed after its first commit, its second, and so on.
fn killed_after_each_commit(
    prepare: impl Fn(&Destination),
    stream: Stream,
    messages: &[Message],
    other_failpoints: &str,
) -> Vec<Destination> {
    let mut outcomes = Vec::new();
    for point in ["after_commit", "before_checkpoint"] {
        for passes in 0.. {
            let mut destination = Destination::local();
            prepare(&destination);
            destination.set_env("FAILPOINTS", format!("{other_failpoints}{point}={passes}*off->return"));
            let run = destination.write(std::slice::from_ref(&stream), messages);
            if !run.was_killed() {
                run.assert_success();
                assert!(passes > 0, "the sync never reached {point}");
                break;
            }
            outcomes.push(destination);
        }
    }
    outcomes
}

/// Deleting from a table and renaming it in one transaction is silently undone by the replay.
#[test]
fn a_deduplicated_swap_is_not_undone_by_a_kill() {
    let users = Stream::new("users").fields(&[("id", "integer"), ("name", "string")]);
    let user = |id: u32, name: &str| record("users", json!({"id": id, "name": name}));
    let messages = [user(1, "loser"), user(1, "new"), state("users", 1), complete("users")];
    let replacements =
        [users.clone().dedup(&["id"]).generations(2, 2, 7), users.clone().key(&["id"]).mode("overwrite_dedup")];
    // With a commit for each line, the loser reaches the staging table and is deleted from it.
    for (replacement, failpoints) in
        replacements.iter().flat_map(|stream| [(stream, ""), (stream, "batch_rows=return(1);")])
    {
        let prepare = |destination: &Destination| {
            destination.sync(std::slice::from_ref(&users), &[user(1, "old")]);
        };
        let names: Vec<_> = killed_after_each_commit(prepare, replacement.clone(), &messages, failpoints)
            .iter()
            .map(|destination| {
                drop(destination.connect());
                destination.column("users", "name")
            })
            .collect();
        assert!(names.iter().all(|name| name == &["old"] || name == &["new"]));
        // The last kill fell between the swap's commit and the checkpoint.
        assert_eq!(names.last().unwrap(), &["new"]);
    }
}

/// An `ALTER` that casts to JSON, or that meets a function as a default, breaks the replay.
#[test]
fn the_file_opens_after_a_kill_that_follows_a_schema_change() {
    let orders = |fields: &[(&str, &str)]| Stream::new("orders").fields(fields);
    let added_column = [("size", "integer"), ("note", "string")];
    let function_default = "ALTER TABLE orders ADD COLUMN seen TIMESTAMPTZ DEFAULT now()";
    let cases = [
        (&[("size", "object")][..], "", json!({"width": 2})),
        (&[("size", "number")], function_default, json!(2)),
        (&added_column, function_default, json!(2)),
    ];
    for (fields, users_change, size) in cases {
        let prepare = |destination: &Destination| {
            let first = record("orders", json!({"size": 1}));
            destination.sync(&[orders(&[("size", "integer")])], &[first]);
            destination.execute(&format!("{users_change}; CHECKPOINT"));
        };
        let messages = [record("orders", json!({"size": size})), state("orders", 1)];
        for destination in killed_after_each_commit(prepare, orders(fields), &messages, "") {
            drop(destination.connect());
            let sizes = destination.column("orders", "try_cast(size AS INTEGER)");
            assert_eq!(sizes[0], 1, "{fields:?}");
        }
    }
}
