//! Paths, databases and the environment that a connection starts from.

use std::fs;

use super::{events, stand_in, stand_in_with, take_statements, write_one_event};

#[test]
fn every_form_of_path_reaches_its_database() {
    for (path, database) in [
        ("md:warehouse", "warehouse"),
        ("motherduck:warehouse", "warehouse"),
        ("MD:warehouse", "warehouse"),
        ("md:warehouse?session_name=nightly", "warehouse"),
        ("md:sales-2024", "sales-2024"),
        ("md:", "my_db"),
        ("motherduck:", "my_db"),
    ] {
        let mut destination = stand_in().with_config("destination_path", path);
        let file = destination.folder().join(format!("{database}.duckdb"));
        fs::rename(destination.file(), &file).unwrap();
        destination.set_file(file);

        write_one_event(&destination).assert_success();
        assert_eq!(destination.column("events", "id"), [1], "{path}");
    }
}

#[test]
fn a_missing_database_is_not_created_and_the_error_says_how_to() {
    let destination = stand_in().with_config("destination_path", "md:absent");

    write_one_event(&destination).assert_failure("config_error", &["absent", "CREATE DATABASE"]);
    assert_eq!(destination.check().only("connectionStatus")["status"], "FAILED");
    assert!(!destination.folder().join("absent.duckdb").exists());
}

#[test]
fn without_a_token_no_connection_is_attempted() {
    for (path, blank) in [(None, ""), (Some("md:"), " "), (Some("md:warehouse"), "")] {
        let mut destination = stand_in_with("remote_connect=panic(a connection was attempted)")
            .with_config("destination_path", path)
            .with_config("motherduck_api_key", blank)
            .with_env("MOTHERDUCK_TOKEN", blank);
        write_one_event(&destination).assert_failure("config_error", &["motherduck_api_key"]);

        destination.unset_config("motherduck_api_key");
        destination.unset_env("MOTHERDUCK_TOKEN");
        write_one_event(&destination).assert_failure("config_error", &["motherduck_api_key"]);
    }
}

#[test]
fn a_session_that_is_not_in_a_motherduck_database_acknowledges_nothing() {
    let run = write_one_event(&stand_in_with("remote_database_type=return(duckdb)"));

    run.assert_failure("config_error", &["did not end up in a MotherDuck database"]);
    assert!(run.states().is_empty());
}

#[test]
fn saas_mode_is_refused_before_connecting() {
    let destination =
        stand_in_with("remote_connect=panic").with_config("destination_path", "md:warehouse?saas_mode=true");

    write_one_event(&destination).assert_failure("config_error", &["saas_mode"]);
}

#[test]
fn the_session_has_no_collation_and_none_of_a_local_files_tuning() {
    let destination = stand_in_with("remote_collation=return(nocase)");
    destination.sync(&[events()], &[]);
    let settings = ["default_collation", "max_vacuum_tasks", "preserve_insertion_order", "zstd_min_string_length"];
    let settings = format!("concat_ws('/', {})", settings.map(|name| format!("current_setting('{name}')")).join(", "));
    destination.execute(&format!("ALTER TABLE events ADD COLUMN settings VARCHAR DEFAULT {settings}"));

    write_one_event(&destination).assert_success();

    assert_eq!(destination.column("events", "settings"), destination.values(&format!("SELECT {settings}")));
}

#[test]
fn a_sync_needs_no_usable_home() {
    // Nobody can make a folder inside a file, not even root.
    for launcher in [&["env", "-u", "HOME"][..], &["env", "HOME=/dev/null/home"]] {
        let mut destination = stand_in();
        destination.set_launcher(launcher);

        write_one_event(&destination).assert_success();
        assert_eq!(destination.column("events", "id"), [1]);
    }
}

#[test]
fn check_proves_a_write_and_leaves_nothing_behind() {
    let destination = stand_in().with_config("schema", "landing");

    let run = destination.check();

    assert_eq!(run.only("connectionStatus")["status"], "SUCCEEDED");
    let statements = take_statements(&destination);
    assert!(statements.iter().any(|sql| sql.contains("CREATE TABLE")));
    let schemas = "SELECT schema_name FROM duckdb_schemas() WHERE database_name = 'warehouse'";
    assert_eq!(destination.values(schemas), ["main"]);
    assert!(destination.all_tables().is_empty());
}
