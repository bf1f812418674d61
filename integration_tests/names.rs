//! How streams, namespaces and fields become tables, schemas and columns.

use crate::harness::*;

const SPELLINGS: [(&str, &str); 22] = [
    ("firstName", "firstname"),
    ("User Name", "user_name"),
    ("a - b", "a___b"),
    ("2fa", "_2fa"),
    ("_id", "_id"),
    ("Größe", "größe"),
    ("ÉCOLE", "École"),
    ("税率", "税率"),
    ("हिन्दी", "हिन्दी"),
    ("cafe\u{301}", "caf\u{e9}"),
    ("x🦆y", "x_y"),
    ("%", "_"),
    ("$ref", "_ref"),
    ("dotted.name", "dotted_name"),
    ("line\nbreak\0", "line_break_"),
    ("back\\slash\\", "back_slash_"),
    ("say \"hi\"", "say__hi_"),
    ("it's `$$`", "it_s_____"),
    ("x\"; DROP TABLE y; --", "x___drop_table_y____"),
    ("select", "select"),
    ("ORDER", "order"),
    ("rowid", "rowid"),
];

/// A stream with these integer fields, and one record that gives each field its value.
fn numbered(stream: &str, fields: &[(&str, i64)]) -> (Stream, Message) {
    let declared = fields.iter().fold(Stream::new(stream), |stream, (name, _)| stream.field(name, "integer"));
    (declared, record(stream, fields.iter().copied().collect()))
}

fn sync_fields(destination: &Destination, fields: &[(&str, i64)]) -> Run {
    let (stream, record) = numbered("t", fields);
    destination.sync(&[stream], &[record])
}

/// Sends each stream one record that holds the stream's own name.
fn sync_streams(destination: &Destination, streams: &[(&str, &str)]) -> Run {
    let (streams, records): (Vec<_>, Vec<_>) = (streams.iter())
        .map(|&(namespace, name)| {
            let record = record(name, json!({"origin": format!("{namespace}/{name}")}));
            (Stream::new(name).namespace(namespace).field("origin", "string"), record.namespace(namespace))
        })
        .unzip();
    destination.sync(&streams, &records)
}

#[test]
fn columns_follow_the_rule() {
    let destination = Destination::new();
    let fields: Vec<_> = SPELLINGS.iter().map(|spelling| spelling.0).zip(0..).collect();
    sync_fields(&destination, &fields);
    let expected: Value = SPELLINGS.iter().map(|spelling| spelling.1).zip(0..).collect();
    assert_eq!(destination.rows("t"), [expected]);
}

#[test]
fn tables_and_schemas_follow_the_rule() {
    let destination = Destination::new();
    sync_streams(&destination, &SPELLINGS.map(|(name, _)| (name, name)));
    let mut expected = SPELLINGS.map(|(_, name)| format!("{name}.{name}"));
    expected.sort();
    assert_eq!(destination.tables(), expected);
}

#[test]
fn colliding_fields_keep_their_columns_however_the_catalog_changes() {
    let destination = Destination::new();
    let run = sync_fields(&destination, &[("a", 1), ("A", 2), ("a_1", 3), ("x y", 4), ("x-y", 5)]);
    assert!(!run.warnings_about("x_y_1").is_empty(), "{}", run.stdout);
    sync_fields(&destination, &[("x.y", 6), ("x-y", 5), ("x y", 4), ("a_2", 7), ("a_1", 3), ("A", 2), ("a", 1)]);

    assert_eq!(
        destination.rows("t"),
        [
            json!({"a": 1, "a_2": 2, "a_1": 3, "x_y": 4, "x_y_1": 5, "x_y_2": null, "a_2_1": null}),
            json!({"a": 1, "a_2": 2, "a_1": 3, "x_y": 4, "x_y_1": 5, "x_y_2": 6, "a_2_1": 7}),
        ]
    );

    let (stream, record) = numbered("t", &[("x.y", 6), ("x-y", 5), ("x y", 4)]);
    destination.sync(&[stream.overwrite()], &[record]);
    assert_eq!(destination.rows("t"), [json!({"x_y": 4, "x_y_1": 5, "x_y_2": 6})]);
}

#[test]
fn a_field_keeps_its_suffix_when_the_one_it_collided_with_leaves() {
    let destination = Destination::new();
    sync_fields(&destination, &[("id", 1), ("ID", 2)]);
    sync_fields(&destination, &[("ID", 3)]);
    assert_eq!(destination.rows("t"), [json!({"id": 1, "id_1": 2}), json!({"id": null, "id_1": 3})]);
}

#[test]
fn a_renamed_field_takes_over_its_column_only_if_it_normalizes_alike() {
    let destination = Destination::new();
    sync_fields(&destination, &[("Amount", 1), ("unit price", 2), ("total", 3)]);
    sync_fields(&destination, &[("amount", 4), ("Unit-Price", 5), ("sum", 6)]);
    assert_eq!(
        destination.rows("t"),
        [
            json!({"amount": 1, "unit_price": 2, "total": 3, "sum": null}),
            json!({"amount": 4, "unit_price": 5, "total": null, "sum": 6}),
        ]
    );
}

#[test]
fn letters_outside_ascii_do_not_collide_by_case_but_do_by_composition() {
    let destination = Destination::new();
    sync_fields(&destination, &[("É", 1), ("\u{e9}", 2), ("e\u{301}", 3)]);
    assert_eq!(destination.rows("t"), [json!({"É": 1, "é": 2, "é_1": 3})]);
}

#[test]
fn empty_and_very_long_field_names_keep_their_data() {
    let destination = Destination::new();
    let long = "n".repeat(1000);
    sync_fields(&destination, &[("", 1), (&format!("{long}a"), 2), (&format!("{long}b"), 3)]);
    assert_eq!(destination.column("t", "to_json([#1, #2, #3])"), [json!([1, 2, 3])]);
}

#[test]
fn fields_named_like_metadata_columns_step_aside() {
    let destination = Destination::new();
    sync_fields(&destination, &[("_airbyte_raw_id", 1), ("_AIRBYTE_META", 2)]);
    assert_eq!(
        destination.query("SELECT _airbyte_raw_id_1, _airbyte_meta_1, _airbyte_meta FROM t"),
        [json!({"_airbyte_raw_id_1": 1, "_airbyte_meta_1": 2, "_airbyte_meta": {"sync_id": 0, "changes": []}})]
    );
}

#[test]
fn colliding_streams_keep_their_tables_however_the_catalog_changes() {
    let destination = Destination::new();
    let run = sync_streams(&destination, &[("crm", "Users"), ("crm", "users"), ("CRM", "users")]);
    assert!(!run.warnings_about("users_1").is_empty(), "{}", run.stdout);
    sync_streams(&destination, &[("crm", "USERS"), ("CRM", "users"), ("crm", "users"), ("crm", "Users")]);
    sync_streams(&destination, &[("crm", "users")]);

    assert_eq!(destination.column("crm.users", "origin"), ["crm/Users"; 2]);
    assert_eq!(destination.column("crm.users_1", "origin"), ["crm/users"; 3]);
    assert_eq!(destination.column("crm.users_2", "origin"), ["CRM/users"; 2]);
    assert_eq!(destination.column("crm.users_3", "origin"), ["crm/USERS"]);

    let (stream, record) = numbered("uSERS", &[("id", 1)]);
    destination.sync(&[stream.namespace("crm").overwrite()], &[record.namespace("crm")]);
    assert_eq!([destination.count("crm.users"), destination.count("crm.users_4")], [2, 1]);
}

#[test]
fn one_name_in_two_namespaces_and_in_none_makes_three_tables() {
    let destination = Destination::new().with_config("schema", "landing");
    let (users, record) = numbered("users", &[("id", 0)]);
    let with_id = |id: i64| record.clone().set("/record/data/id", id);
    destination.sync(
        &[users.clone().namespace("eu"), users.clone().namespace("us"), users],
        &[with_id(1).namespace("eu"), with_id(2).namespace("us"), with_id(3)],
    );
    for (table, id) in [("eu.users", 1), ("us.users", 2), ("landing.users", 3)] {
        assert_eq!(destination.column(table, "id"), [id], "{table}");
    }
}

/// Appends, merges and replaces, twice each, since every mode has SQL of its own.
fn assert_every_mode_works(destination: &Destination, namespace: Value, schema: &str) {
    let fields = [("order", "integer"), ("rowid", "integer"), ("from", "integer")];
    let stream = |name| Stream::new(name).set("/stream/namespace", namespace.clone()).fields(&fields);
    let streams =
        [stream("table"), stream("group").dedup(&["order", "rowid"]).cursor("from"), stream("all").overwrite()];
    let row = |version: i64| json!({"order": 1, "rowid": 7, "from": version});
    for version in [1, 2] {
        let records = ["table", "group", "group", "all"].map(|name| record(name, row(version)));
        destination.sync(&streams, &records);
    }
    assert_eq!(destination.rows(&format!("{schema}.table")), [row(1), row(2)]);
    assert_eq!(destination.rows(&format!("{schema}.group")), [row(2)]);
    assert_eq!(destination.rows(&format!("{schema}.all")), [row(2)]);
}

#[test]
fn the_configured_schema_is_used_as_typed() {
    for schema in ["Raw Data", "select", "1.x", "a\"b'; DROP SCHEMA main; --"] {
        let destination = Destination::new().with_config("schema", schema);
        assert_every_mode_works(&destination, Value::Null, schema);
        assert_eq!(destination.tables()[0], format!("{schema}.all"));
    }
}

#[test]
fn a_schema_may_be_named_like_a_database() {
    for namespace in ["warehouse", "temp", "system", "memory"] {
        assert_every_mode_works(&Destination::local(), json!(namespace), namespace);
    }
}

#[test]
fn a_namespace_that_duckdb_keeps_for_itself_steps_aside() {
    let destination = Destination::local();
    let run = sync_streams(&destination, &[("information_schema", "t")]);
    assert_eq!(destination.column("information_schema_1.t", "origin"), ["information_schema/t"]);
    assert_eq!(run.warnings_about("information_schema_1").len(), 1, "{}", run.stdout);
}

#[test]
fn existing_names_are_reused_under_another_case_or_their_ascii_spelling() {
    let destination = Destination::new();
    destination.execute(
        r#"CREATE SCHEMA "CRM";
           CREATE TABLE "CRM"."B_cher" ("Title" BIGINT, m_ller BIGINT, gr__e BIGINT, caf_ BIGINT,
               _airbyte_raw_id VARCHAR, _airbyte_extracted_at TIMESTAMP, _airbyte_meta JSON)"#,
    );
    let fields = [("title", 1), ("Müller", 2), ("Größe", 3), ("Grüße", 4), ("café", 5), ("caf_", 6)];
    let (stream, record) = numbered("Bücher", &fields);
    destination.sync(&[stream.namespace("crm")], &[record]);

    assert_eq!(destination.tables(), ["CRM.B_cher"]);
    // Two fields map to `gr__e`, and `caf_` is another field's own name.
    assert_eq!(
        destination.rows("CRM.B_cher"),
        [json!({"Title": 1, "m_ller": 2, "gr__e": null, "caf_": 6, "größe": 3, "grüße": 4, "café": 5})]
    );
}
