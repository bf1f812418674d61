//! What users build on and beside the connector's tables.

use super::fixtures::*;
use crate::harness::*;

fn ordinary_streams() -> [Stream; 2] {
    [items("append"), deduped("dedup")]
}

/// The same streams with no change, with a new field, and with two kinds of new type.
fn catalogs() -> [[Stream; 2]; 4] {
    let with =
        |field, declared| ordinary_streams().map(|stream| stream.field("size", "integer").field(field, declared));
    [with("size", "integer"), with("added", "date"), with("size", "number"), with("size", "object")]
}

/// Runs `statements` on both tables, then syncs each catalog and passes each table to `check`.
fn check_through_catalog_changes(statements: &str, check: impl Fn(&Destination, &str)) {
    let destination = Destination::new();
    store_old_rows(&destination, &catalogs()[0]);
    for table in ["append", "dedup"] {
        destination.execute(&statements.replace("$table", table));
    }
    for (id, streams) in (1..).zip(catalogs()) {
        destination.sync(&streams, &for_each(&streams, |name| [item(name, id, 1, "new")]));
        for table in ["append", "dedup"] {
            assert_eq!(destination.count(table), id + 1);
            check(&destination, table);
        }
    }
}

#[test]
fn views_and_comments_survive_ordinary_syncs() {
    let statements = "CREATE VIEW $table_view AS SELECT id, label FROM $table;
                      COMMENT ON TABLE $table IS 'the team''s';
                      COMMENT ON COLUMN $table.size IS 'in bytes'";
    check_through_catalog_changes(statements, |destination, table| {
        assert_eq!(destination.count(&format!("{table}_view")), destination.count(table));
        let comments = |listing| {
            destination.values(&format!("SELECT comment FROM {listing} WHERE table_name = '{table}' AND comment <> ''"))
        };
        assert_eq!(comments("duckdb_tables()"), ["the team's"]);
        assert_eq!(comments("duckdb_columns()"), ["in bytes"]);
    });
}

#[test]
fn added_columns_keep_their_values_and_defaults() {
    let statements = "ALTER TABLE $table ADD COLUMN tags INTEGER[];
                      ALTER TABLE $table ADD COLUMN review VARCHAR DEFAULT 'due';
                      UPDATE $table SET tags = [1, 2], review = 'done'";
    check_through_catalog_changes(statements, |destination, table| {
        let notes = destination.column(table, "concat(review, tags::VARCHAR)");
        assert_eq!(notes[0], "done[1, 2]", "{table}");
        assert_eq!(notes.last().unwrap(), "due", "{table}");
    });
}

#[test]
fn an_added_column_keeps_its_value_when_the_row_is_updated() {
    let destination = Destination::new();
    let streams = [deduped("items")];
    store_old_rows(&destination, &streams);
    destination.execute("ALTER TABLE items ADD COLUMN review VARCHAR; UPDATE items SET review = 'done'");

    destination.sync(&streams, &[item("items", 0, 2, "new")]);

    assert_eq!(destination.rows("items"), [json!({"id": 0, "version": 2, "label": "new", "review": "done"})]);
}

#[test]
fn indexes_survive_ordinary_syncs() {
    if Target::from_env() == Target::DuckLake {
        return; // A DuckLake has no indexes.
    }
    check_through_catalog_changes("CREATE INDEX $table_by_id ON $table (id)", |destination, table| {
        let indexes = format!("SELECT index_name FROM duckdb_indexes() WHERE table_name = '{table}'");
        assert_eq!(destination.values(&indexes), [format!("{table}_by_id")]);
    });
}

#[test]
fn a_rebuild_keeps_constraints_or_warns_of_each() {
    let mut destination = Destination::local();
    destination.execute(
        "CREATE TABLE shops (id BIGINT PRIMARY KEY);
         CREATE TABLE items (id BIGINT PRIMARY KEY, version BIGINT NOT NULL CHECK (version > 0),
             label VARCHAR NOT NULL UNIQUE, size BIGINT NOT NULL CHECK (size < 9), shop BIGINT REFERENCES shops (id),
             twice AS (2 * id));
         INSERT INTO items VALUES (1, 1, 'a', 1, NULL)",
    );
    let constraints = |destination: &Destination| {
        destination.values(
            "SELECT constraint_column_names[1] || ' ' || constraint_type FROM duckdb_constraints()
             WHERE table_name = 'items' ORDER BY 1",
        )
    };
    destination.set_config("column_types", json!([{"stream": "items", "field": "size", "type": "SMALLINT"}]));

    let run = destination.sync(&[items("items").fields(&[("version", "number"), ("size", "integer")])], &[]);

    let kept = ["id NOT NULL", "id PRIMARY KEY", "label NOT NULL", "label UNIQUE", "version CHECK", "version NOT NULL"];
    assert_eq!(constraints(&destination), kept);
    assert_eq!(run.warnings_about("constraint").len(), 3, "{}", run.stdout);
    for lost in ["size NOT NULL", "size < 9", "FOREIGN KEY"] {
        assert_eq!(run.warnings_about(lost).len(), 1, "{}", run.stdout);
    }
    assert_eq!(destination.column("items", "twice"), [2]);
}

#[test]
fn hundreds_of_new_fields_need_no_rebuild() {
    let destination = Destination::new();
    store_old_rows(&destination, &[items("items")]);

    let wide = (0..250).fold(items("items"), |stream, index| stream.field(&format!("f{index}"), "string"));
    let run = destination.sync(&[wide], &[item("items", 1, 1, "new")]);

    assert!(!run.stdout.contains("rebuild"));
    assert_eq!((destination.columns("items").len(), labels(&destination, "items")), (253, "new old".into()));
}

#[test]
fn views_survive_a_replacement_and_an_index_does_not_block_it() {
    let destination = Destination::new();
    let streams = [items("overwrite").overwrite(), refresh(deduped("refresh"), 2)];
    store_old_rows(&destination, &streams);
    for table in ["overwrite", "refresh"] {
        destination.execute(&format!("CREATE VIEW {table}_view AS SELECT label FROM {table}"));
        if destination.target() != Target::DuckLake {
            destination.execute(&format!("CREATE INDEX {table}_by_id ON {table} (id)"));
        }
    }

    destination.sync(&streams, &for_each(&streams, |name| [item(name, 0, 1, "new"), complete(name)]));

    assert_labels(&destination, [("overwrite_view", "new"), ("refresh_view", "new")]);
}

#[test]
fn a_table_or_column_that_the_user_dropped_comes_back() {
    let destination = Destination::new();
    let streams = ordinary_streams();
    store_old_rows(&destination, &streams);
    destination.execute("DROP TABLE append; ALTER TABLE dedup DROP COLUMN label");

    destination.sync(&streams, &for_each(&streams, |name| [item(name, 1, 1, "new")]));

    assert_labels(&destination, [("append", "new"), ("dedup", "new NULL")]);
}

#[test]
fn a_table_that_the_user_made_can_be_appended_to_and_merged_into() {
    let destination = Destination::new();
    for table in ["APPEND", "Dedup"] {
        destination.execute(&format!(
            "CREATE TABLE {table} (Label VARCHAR, ID BIGINT);
             INSERT INTO {table} VALUES ('first', 1), ('second', 2)"
        ));
    }
    let streams = ordinary_streams();

    destination.sync(&streams, &for_each(&streams, |name| [item(name, 1, 1, "new")]));

    assert_eq!(destination.tables(), ["main.APPEND", "main.Dedup"]);
    assert_labels(&destination, [("append", "first new second"), ("dedup", "new second")]);
}

#[test]
fn a_view_or_a_foreign_table_in_the_way_is_left_alone_and_fails_only_its_stream() {
    let cases = [
        ("VIEW", items("ledger")),
        ("VIEW", items("ledger").overwrite()),
        ("TABLE", items("ledger").overwrite()),
        ("TABLE", refresh(deduped("ledger"), 2)),
    ];
    for (kind, stream) in cases {
        let destination = Destination::new();
        destination.execute(&format!("CREATE {kind} Ledger AS SELECT 'mine' AS label"));
        let streams = [items("other"), stream];

        let messages = for_each(&streams, |name| [item(name, 1, 1, "new"), complete(name)]);
        let run = destination.write(&streams, &messages);

        run.assert_failure("config_error", &["edger"]);
        assert_eq!(destination.query("FROM ledger"), [json!({"label": "mine"})]);
        assert_eq!(labels(&destination, "other"), "new");

        destination.execute(&format!("DROP {kind} Ledger"));
        destination.sync(&streams, &messages);
        assert_eq!(labels(&destination, "ledger"), "new");
    }
}

#[test]
fn a_view_in_place_of_a_history_is_refused_by_name() {
    let destination = Destination::new().with_config("history", json!(["orders"]));
    let streams = [deduped("orders")];
    destination.sync(&streams, &[item("orders", 1, 1, "old")]);
    destination.execute("ALTER TABLE orders_history RENAME TO kept; CREATE VIEW orders_history AS FROM kept");

    let run = destination.write(&streams, &[item("orders", 1, 2, "new")]);

    run.assert_failure("config_error", &["orders_history", "view"]);
    assert_eq!(labels(&destination, "orders"), "old");
}

#[test]
fn a_generated_column_with_a_fields_name_is_refused_by_name() {
    let destination = Destination::local();
    destination.execute("CREATE TABLE orders (id BIGINT, label VARCHAR AS ('order ' || id))");

    let run = destination.write(&[items("orders")], &[item("orders", 1, 1, "new")]);

    run.assert_failure("config_error", &["label", "generated"]);
    assert_eq!(destination.count("orders"), 0);
}

#[test]
fn a_key_of_a_type_that_the_connector_never_makes_is_widened_and_goes_on_matching() {
    for (stored, value, declared, sent, widened) in [
        ("UTINYINT", "255", "integer", json!(255), "BIGINT"),
        ("UINTEGER", "4294967295", "integer", json!(4_294_967_295_u32), "BIGINT"),
        ("UBIGINT", "18446744073709551615", "number", json!(u64::MAX), "DECIMAL(38,9)"),
        ("TIMESTAMP_MS", "'2026-03-01 09:00:00.5'", "timestamp", json!("2026-03-01T09:00:00.5"), "TIMESTAMP"),
    ] {
        let destination = Destination::new();
        destination.execute(&format!("CREATE TABLE orders AS SELECT {value}::{stored} AS id, 'old' AS label"));
        let stream = Stream::new("orders").fields(&[("id", declared), ("label", "string")]).dedup(&["id"]);

        destination.sync(&[stream], &[record("orders", json!({"id": sent, "label": "new"}))]);

        assert_eq!(labels(&destination, "orders"), "new", "{stored}");
        assert_eq!(destination.values("SELECT typeof(id) FROM orders"), [widened]);
    }
}
