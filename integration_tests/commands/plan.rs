//! `plan`, which tells a person what `write` would do.

use std::fs;

use crate::harness::*;

/// Asserts that one line holds all of the words, in any letter case.
#[track_caller]
fn assert_line(plan: &str, words: &[&str]) {
    let has_words = |line: &str| words.iter().all(|word| line.contains(&word.to_lowercase()));
    assert!(plan.to_lowercase().lines().any(has_words), "no line with {words:?} in:\n{plan}");
}

#[test]
fn shows_a_new_table_and_creates_nothing() {
    let destination = Destination::local().with_config("destination_path", "new/data.duckdb");
    let fields = [("Order Id", "number"), ("placedAt", "timestamptz"), ("lines", "array")];
    let orders = Stream::new("Orders").namespace("Shop").fields(&fields);
    let plan = destination.plan(&[orders.dedup(&["Order Id"]).cursor("placedAt")]);

    assert_line(&plan, &["shop.orders"]);
    assert_line(&plan, &["create"]);
    assert_line(&plan, &["Order Id", "order_id", "DECIMAL(38,9)"]);
    assert_line(&plan, &["placedat", "TIMESTAMP"]);
    assert_line(&plan, &["lines", "JSON"]);
    assert_line(&plan, &["key", "order_id"]);
    assert_line(&plan, &["cursor", "placedat"]);
    assert!(!plan.contains(r#"{"type""#), "{plan}");
    assert!(!destination.folder().join("new").exists());
}

#[test]
fn shows_changes_to_existing_tables_and_makes_none() {
    let destination = Destination::local();
    let items = Stream::new("items").field("price", "integer");
    let refreshed = Stream::new("refreshed").field("id", "integer");
    let messages = [record("items", json!({"price": 1})), record("refreshed", json!({"id": 1})), global_state(1)];
    destination.write(&[items.clone(), refreshed.clone().generations(2, 2, 5)], &messages).failure();
    let before = fs::read(destination.file()).unwrap();

    let plan = destination.plan(&[items.clone().field("price", "number").field("colour", "string")]);
    assert_line(&plan, &["price", "BIGINT", "DECIMAL(38,9)"]);
    assert_line(&plan, &["colour", "VARCHAR", "add"]);
    assert_line(&destination.plan(&[items.overwrite()]), &["replace"]);
    assert_line(&destination.plan(&[refreshed.generations(2, 2, 5)]), &["resume"]);
    assert!(fs::read(destination.file()).unwrap() == before, "the file changed");
}

#[test]
fn explains_a_bad_catalog_and_fails() {
    let destination = Destination::local();
    destination.save_inputs(&[Stream::new("keyless").field("id", "integer").mode("append_dedup")]);
    let output = destination.spawn(&["plan", "--config", "config.json", "--catalog", "catalog.json"]).finish_plain();

    assert_eq!(output.status.code(), Some(1));
    assert!(output.stdout.is_empty() && output.stderr.starts_with(b"Error: "), "{output:?}");
    assert_line(&String::from_utf8(output.stderr).unwrap(), &["keyless", "primary key"]);
}
