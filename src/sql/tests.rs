//! Pins the statements' text in `snapshot.sql`, with names that need quoting. `UPDATE_EXPECT=1` rewrites that file.

use serde_json::json;
use uuid::Uuid;

use super::{NullKeys, Sql};
use crate::config::{Config, DeletionMode};
use crate::plan::Plan;
use crate::plan::bookkeeping::Bookkeeping;
use crate::plan::leftovers::TableRows;
use crate::plan::mode::Dedup;
use crate::plan::run_id::RunId;
use crate::plan::snapshot::Snapshot;
use crate::plan::steps::Conversion;
use crate::plan::stream_config::StreamConfig;
use crate::schema::ColumnType;
use crate::schema::metadata::{META, RAW_ID};
use crate::schema::table::{Table, TableColumn, TableName};

const ROWS: &str = "uploaded";

fn orders(total: ColumnType) -> Table {
    let columns =
        [("order \"id\"", ColumnType::Integer), ("total", total), (RAW_ID, ColumnType::Uuid), (META, ColumnType::Json)];
    let columns = columns.map(|(name, column_type)| TableColumn::new(name, column_type));
    Table::new(TableName::new("o'shop", "orders"), columns.into())
}

fn run(number: u128) -> RunId {
    RunId(Uuid::from_u128(number << 80))
}

fn history(sql: &Sql) -> Vec<String> {
    let stream = json!({
        "stream": {"name": "users", "json_schema": {"properties": {"id": {"type": "integer"}}}},
        "destination_sync_mode": "append_dedup", "primary_key": [["id"]],
    });
    let config = Config::from_json(json!({"destination_path": ":memory:", "history": ["*"]})).unwrap();
    let catalog = serde_json::from_value(json!({"streams": [stream]})).unwrap();
    let plan =
        Plan::new(&StreamConfig::all(&catalog, &config.tables, false, drop).unwrap(), &Snapshot::default()).unwrap();
    let stream = &plan.streams[0];
    let mut update = stream.history.as_ref().unwrap().update(stream.destination.clone());
    update.run = run(1);
    [&sql.add_versions(&update, &TableName::new("main", "periods"))[..], &[sql.end_absent_versions(&update)]].concat()
}

#[test]
fn statements_match_their_snapshot() {
    let (sql, table) = (Sql::new("my db"), orders(ColumnType::Double));
    let columns: Vec<TableColumn> = table.columns().cloned().collect();
    let (name, key, other) = (&table.name, &columns[..1], TableName::new("o'shop", "other"));
    let dedup = Dedup { key: vec![key[0].name.clone()], cursor: None, deletion_mode: DeletionMode::Hard };
    let null_keys =
        NullKeys { relation: ROWS, labels: &["order's id"], ids_under_key: &run(1).raw_ids_through(run(2)) };
    let mut with_rowid = table.clone();
    with_rowid.set_column(TableColumn::new("rowid", ColumnType::BigInt));
    let mut retyped = orders(ColumnType::WIDE_DECIMAL);
    retyped.comment = Some("it's mine".to_owned());
    let converted = [retyped.column("total").unwrap().clone()];
    let conversion = Conversion { old: table.clone(), new: retyped, columns: Vec::new(), fields: Vec::new() };

    let groups: [(&str, Vec<String>); 8] = [
        (
            "Tables",
            vec![
                sql.create_schema(&name.schema),
                sql.create(&table),
                sql.recreate(&table),
                sql.add_column(name, &columns[1]),
                sql.insert_rows(&table, &columns, ROWS),
                sql.copy_generations(name, &other, &(2..=3)),
                sql.probe(&[(name.clone(), Some(2..=3)), (other.clone(), None)]),
            ],
        ),
        ("Swap", sql.swap(&other, name).into()),
        (
            "Merge",
            vec![
                sql.lookup(&table, &dedup, &columns, ROWS),
                sql.lookup_null_keys(&table, &dedup, &columns, &null_keys),
                sql.delete_rows(&table, &dedup, ROWS),
                sql.delete_rows(&with_rowid, &dedup, ROWS),
                sql.copy_rows(&table, &dedup, &["total", "note"], ROWS, &other),
                sql.insert_heirs(&table, &columns, &[1], &["note"], ROWS, &other),
            ],
        ),
        (
            "Conversion",
            [
                vec![
                    sql.read_for_conversion(&table, &columns[1..2], &(0..=9)),
                    sql.update_converted(&table, &columns[1..2], ROWS),
                    sql.create_rebuilt(&conversion),
                    sql.copy_converted(&conversion, &converted, &(0..=9), ROWS),
                ],
                sql.finish_rebuild(&conversion),
            ]
            .concat(),
        ),
        (
            "Leftovers",
            vec![
                sql.append_to_journal(ROWS),
                sql.end_of_journal_page("a", run(1).0, 100, 4096),
                sql.read_journal("a", run(1).0, &run(2).to_string()),
                sql.trim_journal(&[("a", None), ("b", Some(run(1).0)), ("c", None)]),
                sql.read_page(&TableRows { table: other.clone(), after: None, generations: None }, key, run(1).0, 100),
                sql.trim_table(&TableRows { table: other.clone(), after: None, generations: Some(2..=3) }, None),
            ],
        ),
        ("Bookkeeping", Bookkeeping::ALL.map(|own| sql.create_bookkeeping(own, "BLOB")).into()),
        (
            "Fencing",
            vec![
                sql.fence_off(&[run(1)]),
                sql.take_over_entries(run(2), ROWS),
                sql.insert_writers(run(2), 2),
                sql.advance_writer(run(2), 1, 7),
            ],
        ),
        ("History", history(&sql)),
    ];
    let text = groups.map(|(title, statements)| format!("-- {title}\n{};\n", statements.join(";\n"))).join("\n");
    expect_test::expect_file!["snapshot.sql"].assert_eq(&text);
}
