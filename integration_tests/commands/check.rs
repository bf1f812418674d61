//! `check`. Its failures are tested beside those of `write`, through `assert_refused`.

use crate::harness::*;

const SCHEMAS: &str = "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()";

#[test]
fn succeeds_and_leaves_no_table_or_schema() {
    let destination = Destination::new().with_config("schema", "Not Yet There");
    destination.execute("SELECT 1");
    let run = destination.check();

    run.assert_success();
    // PyAirbyte ends the process at the status, so nothing may be left to do after it.
    assert_eq!(run.messages.last().unwrap()["connectionStatus"]["status"], "SUCCEEDED");
    assert_eq!(destination.all_tables(), [""; 0]);
    assert_eq!(destination.values(SCHEMAS), ["main"]);
}

#[test]
fn succeeds_before_the_file_exists_and_leaves_none() {
    let destination = Destination::local().with_config("destination_path", "new/warehouse.duckdb");
    assert_eq!(destination.check().only("connectionStatus")["status"], "SUCCEEDED");
    assert_eq!(std::fs::read_dir(destination.folder().join("new")).unwrap().count(), 0);
}

#[test]
fn spares_what_the_database_holds() {
    let destination = Destination::new().with_config("schema", "kept");
    destination.execute("CREATE SCHEMA kept; CREATE TABLE kept.test AS SELECT 7 AS n");
    assert_eq!(destination.check().only("connectionStatus")["status"], "SUCCEEDED");
    assert_eq!(destination.all_tables(), ["kept.test"]);
    assert_eq!(destination.values("FROM kept.test"), [7]);
}
