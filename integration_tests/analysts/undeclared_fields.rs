//! `undeclared_fields: "keep"`.

use crate::harness::*;
use crate::syncs::fixtures::*;

fn keeping() -> Destination {
    Destination::new().with_config("undeclared_fields", "keep")
}

#[test]
fn fields_that_the_catalog_lacks_are_kept_as_they_were_sent() {
    let destination = keeping();
    let streams = [items("append"), deduped("dedup"), items("overwrite").overwrite()];
    let messages = for_each(&streams, |name| {
        [
            r#"{"id":1,"New \"One\"":{"n": 1.10},"LABEL":"alike","none":null}"#,
            r#"{"id":2,"New \"One\"":7,"LABEL":"alike","none":true}"#,
            r#"{"id":3,"label":"exact","Label":"shadowed"}"#,
            r#"{"id":4,"_airbyte_raw_id":"from a cache"}"#,
        ]
        .map(|data| raw_record(name, data))
    });

    let plan = destination.plan(&streams);
    let run = destination.sync(&streams, &messages);

    assert_eq!(plan.matches("_airbyte_extra ").count(), 3, "{plan}");
    assert_eq!(run.warnings(), [""; 0]);
    for table in streams.iter().map(name_of) {
        let expected = [
            json!(r#"{"New \"One\"":{"n":1.10},"none":null}"#),
            json!(r#"{"New \"One\"":7,"none":true}"#),
            json!(r#"{"Label":"shadowed"}"#),
            Value::Null,
        ];
        assert_eq!(destination.column(table, "_airbyte_extra::VARCHAR"), expected, "{table}");
        assert!(destination.all_columns(table).contains(&"_airbyte_extra JSON".to_owned()));
    }
}

#[test]
fn a_repaired_character_in_such_a_field_gets_a_change_entry() {
    let destination = keeping();

    destination.sync(&[items("t")], &[raw_record("t", r#"{"id":1,"odd":"a\ud800"}"#)]);

    assert_eq!(destination.column("t", "_airbyte_extra"), [json!({"odd": "a\u{fffd}"})]);
    assert_eq!(changes(&destination, "t"), [["_airbyte_extra TRUNCATED DESTINATION_SERIALIZATION_ERROR"]]);
}

#[test]
fn the_option_can_come_and_go_without_giving_a_row_stale_fields() {
    let mut destination = Destination::new();
    let row = |id, version| item("t", id, version, "a").set("/record/data/more", version);
    destination.sync(&[deduped("t")], &[row(1, 1)]);
    assert!(!destination.all_columns("t").concat().contains("_airbyte_extra "));

    destination.set_config("undeclared_fields", "keep");
    destination.sync(&[deduped("t")], &[row(2, 2), row(3, 2)]);
    destination.set_config("undeclared_fields", "ignore");
    destination.sync(&[deduped("t")], &[row(3, 3)]);

    assert_eq!(destination.column("t", "_airbyte_extra"), [Value::Null, json!({"more": 2}), Value::Null]);
}

#[test]
fn a_stream_without_a_schema_needs_no_such_column() {
    let destination = keeping();

    destination.sync(&[Stream::new("t")], &[item("t", 1, 1, "a")]);

    assert!(!destination.all_columns("t").contains(&"_airbyte_extra JSON".to_owned()));
}
