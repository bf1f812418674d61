//! A MotherDuck database may be a DuckLake.

use super::{stand_in, stand_in_with, take_statements, write_one_event};
use crate::harness::{Stream, json, record};

#[test]
fn a_ducklake_gets_a_warning_one_transaction_at_a_time_and_types_that_parquet_holds() {
    let destination = stand_in_with("remote_database_type=return(motherduck ducklake);remote_statement=sleep(5)");
    let names = Vec::from_iter((0..20).map(|number| format!("t{number}")));
    let streams = Vec::from_iter(names.iter().map(|name| Stream::new(name).field("at", "timetz")));

    let run =
        destination.sync(&streams, &Vec::from_iter(names.iter().map(|it| record(it, json!({"at": "10:00:00+02"})))));

    assert_eq!(run.warnings_about("experimental").len(), 1);
    assert_eq!(destination.columns("t19"), ["at VARCHAR"]);
    assert_eq!(super::most_open_transactions(&take_statements(&destination)), 1);
}

#[test]
fn a_native_database_gets_no_warning() {
    let run = write_one_event(&stand_in());

    run.assert_success();
    assert_eq!(run.warnings(), [""; 0]);
}
