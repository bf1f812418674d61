//! DuckDB's resources, extensions and further settings. Nothing here may cause a download.

use super::write_one_user;
use crate::harness::*;

/// The settings inside the connector's own DuckDB, as caught by the default of an added column.
fn settings_in_effect(destination: &Destination, names: &[&str]) -> Value {
    write_one_user(destination).assert_success();
    let lookups: Vec<_> = names.iter().map(|name| format!("current_setting('{name}')::VARCHAR")).collect();
    destination.execute(&format!(
        "ALTER TABLE users ADD COLUMN seen VARCHAR[];
         ALTER TABLE users ALTER seen SET DEFAULT [{}];
         CHECKPOINT",
        lookups.join(", ")
    ));
    write_one_user(destination).assert_success();
    destination.column("users", "to_json(seen)").remove(1)
}

const EXTENSION_SWITCHES: [&str; 4] = [
    "autoinstall_known_extensions",
    "autoload_known_extensions",
    "allow_community_extensions",
    "allow_unsigned_extensions",
];

#[test]
fn downloads_and_foreign_code_are_off_by_default() {
    let switches = settings_in_effect(&Destination::local(), &EXTENSION_SWITCHES);
    assert_eq!(switches, json!(["false", "true", "false", "false"]));
}

#[test]
fn the_extension_switches_reach_the_engine() {
    let destination = Destination::local()
        .with_config("autoinstall_extensions", true)
        .with_config("autoload_extensions", false)
        .with_config("allow_community_extensions", true);
    let switches = settings_in_effect(&destination, &EXTENSION_SWITCHES);
    assert_eq!(switches, json!(["true", "false", "true", "false"]));
}

#[test]
fn resources_and_settings_reach_the_engine() {
    let mut destination = Destination::local()
        .with_config("memory_limit", "300MiB")
        .with_config("threads", 3)
        .with_config("extensions", json!(["json"]))
        .with_config(
            "settings",
            json!([
                {"name": "max_temp_directory_size", "value": "64MiB"},
                {"name": "enable_object_cache", "value": true},
                {"name": "enable_progress_bar", "value": "False"},
                {"name": "max_expression_depth", "value": 900},
            ]),
        );
    let [spill, extensions] = ["it's spill", "extensions"].map(|name| destination.folder().join(name));
    destination.set_config("temp_directory", json!(spill));
    destination.set_config("extension_directory", json!(extensions));

    let names = [
        "memory_limit",
        "threads",
        "extension_directory",
        "max_temp_directory_size",
        "max_expression_depth",
        "temp_directory",
    ];
    let seen = settings_in_effect(&destination, &names);
    let seen = seen.as_array().unwrap();
    assert_eq!(seen[..5], [json!("300.0 MiB"), json!("3"), json!(extensions), json!("64.0 MiB"), json!("900")]);
    assert!(seen[5].as_str().unwrap().starts_with(spill.to_str().unwrap()), "{}", seen[5]);
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    for (name, value) in [
        ("no_such_option", json!(1)),
        ("max_temp_directory_size", json!("a lot")),
        ("max_temp_directory_size", json!("1GB'; CREATE TABLE injected (a INT); --")),
        ("threads = 1; CREATE TABLE injected (a INT); SET threads", json!(1)),
        ("allow_unsigned_extensions", json!(true)),
        ("Allow_Unsigned_Extensions", json!("true")),
    ] {
        let destination = Destination::local().with_config("settings", json!([{"name": name, "value": value}]));
        destination.assert_refused("config_error", &["settings", name]);
        assert_eq!(destination.all_tables(), [""; 0], "{name}");
    }
}

#[test]
fn a_setting_that_would_upset_the_connector_is_refused() {
    for (name, value) in [
        // The keys `a` and `A` would become one row.
        ("default_collation", json!("nocase")),
        // Bars would be drawn among the protocol messages.
        ("enable_progress_bar", json!(true)),
        ("lock_configuration", json!(true)),
    ] {
        let destination = Destination::local().with_config("settings", json!([{"name": name, "value": value}]));
        destination.assert_refused("config_error", &["settings", name]);
    }
}

#[test]
fn a_setting_that_the_connector_manages_is_ignored_with_a_warning() {
    for name in ["checkpoint_threshold", "max_vacuum_tasks", "external_threads"] {
        let settings = json!([{"name": name, "value": "a value that DuckDB would refuse"}]);
        let output = write_one_user(&Destination::local().with_config("settings", settings));
        output.assert_success();
        assert_eq!(output.warnings_about(name).len(), 1);
    }
}

#[test]
fn a_block_pool_larger_than_the_connectors_own_is_accepted() {
    let pool = json!([{"name": "block_allocator_memory", "value": "1GB"}]);
    write_one_user(&Destination::local().with_config("settings", pool)).assert_success();
}

#[test]
fn settings_as_an_object_are_refused_with_the_list_to_write() {
    let destination = Destination::local().with_config("settings", json!({"http_proxy_password": "private"}));
    destination.assert_refused("config_error", &[r#""settings": [{"name": "http_proxy_password", "value": "..."}]"#]);
    assert!(!destination.check().stdout.contains("private"));
}

#[test]
fn the_empty_settings_that_a_form_saves_are_not_set() {
    for empty in [json!({}), json!([])] {
        write_one_user(&Destination::local().with_config("settings", empty)).assert_success();
    }
}

#[test]
fn a_missing_extension_is_an_error_and_not_a_download() {
    let destination = Destination::local().with_config("extensions", json!(["spatial"]));
    destination.assert_refused("config_error", &["spatial", "autoinstall_extensions"]);
    assert_eq!(destination.all_tables(), [""; 0]);
}

#[test]
fn a_file_that_is_no_signed_extension_is_refused() {
    let mut destination = Destination::local();
    destination.save("homemade.duckdb_extension", [0; 4096]);
    destination.set_config("extensions", json!([destination.folder().join("homemade.duckdb_extension")]));
    destination.assert_refused("config_error", &["homemade.duckdb_extension"]);
}
