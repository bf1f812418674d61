//! Which streams are synced, in which mode, and where to.

use super::source::*;
use crate::harness::*;

#[test]
fn each_stream_gets_the_mode_that_suits_it() {
    let destination = Destination::new();
    let needs_a_cursor = keyed("manual").set("/stream/source_defined_cursor", false);
    let source = Source::new(&destination, &[keyed("users"), events("clicks"), snapshot("plans"), needs_a_cursor]);
    let rows = |ids: [u64; 2]| ["users", "clicks", "plans", "manual"].map(|name| ids.map(|id| row(name, id))).concat();
    source.sync(&[], &rows([1, 2]));
    let output = source.sync(&[], &rows([2, 3]));

    assert_eq!(destination.column("shop.users", "id"), [1, 2, 3]);
    assert_eq!(destination.column("shop.clicks", "id"), [1, 2, 2, 3]);
    assert_eq!(destination.column("shop.plans", "id"), [2, 3]);
    assert_eq!(destination.column("shop.manual", "id"), [2, 3]);
    let catalog = source.given("catalog");
    let modes: Vec<_> = catalog["streams"].as_array().unwrap().iter().map(|stream| &stream["sync_mode"]).collect();
    assert_eq!(modes, ["incremental", "incremental", "full_refresh", "full_refresh"]);

    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in ["users shop.users dedup 2 1 1 0", "clicks shop.clicks append 2 2 0 0"] {
        assert!(output.lines().any(|line| words(line) == expected), "no {expected:?} in:\n{output}");
    }
}

#[test]
fn new_fields_and_streams_arrive_by_themselves() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[keyed("users")]);
    source.sync(&[], &[row("users", 1)]);
    source.offer(&[keyed("users").field("name", "string"), events("clicks")]);
    source.sync(&[], &[record("users", json!({"id": 2, "name": "Bo"})), row("clicks", 1)]);

    assert_eq!(destination.column("shop.users", "name"), [json!(null), json!("Bo")]);
    assert_eq!(destination.count("shop.clicks"), 1);
}

#[test]
fn wildcards_select_streams_and_one_that_matches_nothing_is_refused() {
    let destination = Destination::new();
    let source =
        Source::new(&destination, &[keyed("users"), keyed("user_tags"), keyed("a").namespace("crm"), keyed("b")]);
    source.run(&["--streams", "user*,order?"], &[], "").assert_failure(&["order?", "\"user_tags\""]);
    assert_eq!(destination.tables(), [""; 0]);

    source.sync(&["--streams", "user*,crm.*"], &[]);
    assert_eq!(destination.tables(), ["shop.user_tags", "shop.users", "shop_crm.a"]);
}

#[test]
fn the_schema_is_the_configured_one_or_else_the_name() {
    let mut destination = Destination::new();
    let streams = [keyed("users"), keyed("users").namespace("public")];
    Source::new(&destination, &streams).sync(&["--name", "eu"], &[]);
    destination.set_config("schema", "main");
    Source::new(&destination, &streams).sync(&["--name", "us"], &[]);
    assert_eq!(destination.tables(), ["eu.users", "eu_public.users", "main.users", "main_public.users"]);
}

#[test]
fn a_catalog_takes_the_place_of_discovery_and_its_overwrite_is_read_whole() {
    let destination = Destination::new();
    let source = Source::new(&destination, &[]);
    let replaced = events("plans").overwrite().set("/sync_mode", "incremental").cursor("id");
    destination.save_inputs(&[events("users").dedup(&["id"]), replaced]);
    for id in [1, 2] {
        let messages = [row("users", 1), state("users", id), row("plans", id), state("plans", id)];
        source.sync(&["--catalog", "catalog.json"], &messages);
    }

    assert!(!source.file("arguments").contains("discover"));
    assert_eq!(source.given_checkpoints(), ["users=1"]);
    assert_eq!(destination.column("shop.users", "id"), [1]);
    assert_eq!(destination.column("shop.plans", "id"), [2]);
}

#[test]
fn a_dry_run_prints_the_changes_and_reads_nothing() {
    let destination = Destination::local();
    let source = Source::new(&destination, &[keyed("users")]);
    assert!(source.sync(&["--dry-run"], &[]).contains("shop.users"));
    assert!(!destination.file().exists());
    assert!(!source.file("arguments").contains("read"));

    source.sync(&[], &[row("users", 1), state("users", 1)]);
    let before = std::fs::read(destination.file()).unwrap();
    source.offer(&[keyed("users").field("colour", "string")]);
    assert!(source.sync(&["--dry-run"], &[]).contains("add column colour"));
    assert!(source.sync(&["--dry-run", "--full-refresh"], &[]).contains("replace"));
    assert!(std::fs::read(destination.file()).unwrap() == before, "the file changed");
}
