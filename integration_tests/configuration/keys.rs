//! Reading and validating the configuration file.

use super::write_one_user;
use crate::harness::*;

#[test]
fn a_configuration_of_the_python_connector_works() {
    let mut destination = Destination::local()
        .with_config("motherduck_api_key", "")
        .with_config("destination_path", "/local/old.duckdb")
        .with_config("schema", "raw");
    let root = destination.folder().to_owned();
    destination.set_env("LOCAL_ROOT", &root);
    destination.set_file(root.join("old.duckdb"));

    let run = write_one_user(&destination);
    run.assert_success();
    assert_eq!(run.warnings(), [""; 0]);
    assert_eq!(destination.column("raw.users", "id"), [1]);
}

#[test]
fn null_and_the_empty_string_mean_not_set() {
    let spec: Value = serde_json::from_str(&std::fs::read_to_string("spec.json").unwrap()).unwrap();
    let keys = spec["connectionSpecification"]["properties"].as_object().unwrap().keys();
    for blank in [Value::Null, json!("")] {
        let mut destination = Destination::local();
        for key in keys.clone().filter(|key| *key != "destination_path") {
            destination.set_config(key, blank.clone());
        }
        write_one_user(&destination).assert_success();
        assert_eq!(destination.tables(), ["main.users"]);
    }
}

#[test]
fn a_blank_namespace_in_column_types_is_not_set() {
    let entry = json!({"stream": "users", "namespace": "", "field": "id", "type": "SMALLINT"});
    let destination = Destination::new().with_config("column_types", json!([entry]));
    write_one_user(&destination).assert_success();
    assert_eq!(destination.columns("users"), ["id SMALLINT"]);
}

#[test]
fn an_unknown_key_gets_a_warning_without_its_value() {
    let destination = Destination::new().with_config("pasword", "private");
    let run = write_one_user(&destination);
    run.assert_success();
    assert_eq!(run.warnings_about("pasword").len(), 1);
    assert!(!run.stdout.contains("private"));
}

#[test]
fn a_bad_value_is_refused_by_its_key() {
    let cases = [
        ("destination_path", json!(5), "string"),
        ("motherduck_api_key", json!(["private"]), "string"),
        ("schema", json!(true), "string"),
        ("cdc_deletion_mode", json!("gentle"), "soft"),
        ("dedup_on_overwrite", json!("sometimes"), "boolean"),
        ("number_type", json!("float"), "decimal"),
        ("column_types", json!({"id": "UUID"}), "array"),
        ("column_types", json!([{"stream": "users", "type": "UUID"}]), "field"),
        ("lock_timeout_seconds", json!(-1), "0"),
        ("motherduck_timeout_seconds", json!("long"), "integer"),
        ("memory_limit", json!("plenty"), "GB"),
        ("threads", json!(0), "1"),
        ("temp_directory", json!(1), "string"),
        ("extensions", json!("json"), "array"),
        ("extension_directory", json!([]), "string"),
        ("autoinstall_extensions", json!(1), "boolean"),
        ("autoload_extensions", json!("no"), "boolean"),
        ("allow_community_extensions", json!({}), "boolean"),
        ("settings", json!(["threads=1"]), "object"),
        ("settings", json!([{"name": "threads"}]), "value"),
        ("settings", json!([{"name": "threads", "value": [1]}]), "string"),
        ("settings", json!([{"name": "threads", "value": 1}, {"name": "threads", "value": 2}]), "twice"),
        ("allow_unconfirmed_overwrite", json!("yes"), "boolean"),
    ];
    for (key, value, hint) in cases {
        let destination = Destination::local().with_config(key, value);
        destination.assert_refused("config_error", &[key, hint]);
        assert!(!destination.file().exists(), "{key}");
    }
}

#[test]
fn a_file_that_is_no_configuration_is_refused_by_name() {
    let destination = Destination::local();
    destination.save_inputs(&[]);
    destination.save("empty.json", "");
    destination.save("cut.json", r#"{"destination_path": "data.duckdb", "pass": "private"#);
    destination.save("yaml.json", "destination_path: data.duckdb\npass: private");
    for file in ["missing.json", "empty.json", "cut.json", "yaml.json"] {
        let write = destination.spawn(&["write", "--config", file, "--catalog", "catalog.json"]).finish();
        write.assert_failure("config_error", &[file]);
        assert!(!write.stdout.contains("private"), "{}", write.stdout);

        let check = destination.spawn(&["check", "--config", file]).finish();
        assert!(check.status.success());
        assert_eq!(check.only("connectionStatus")["status"], "FAILED");
    }
}

#[test]
fn files_saved_with_a_byte_order_mark_are_read() {
    let destination = Destination::local();
    let config = json!({"destination_path": destination.file()});
    destination.save("config.json", format!("\u{feff}{config:#}\r\n"));
    destination.save("catalog.json", format!("\u{feff}{:#}\r\n", catalog(&[Stream::new("users")])));
    destination.spawn(&["write", "--config", "config.json", "--catalog", "catalog.json"]).finish().assert_success();
    assert_eq!(destination.tables(), ["main.users"]);
}

#[cfg(feature = "test-hooks")]
#[test]
fn the_default_target_is_motherduck_which_needs_a_token() {
    let mut destination = Destination::local();
    destination.unset_config("destination_path");
    destination.assert_refused("config_error", &["motherduck_api_key"]);
}
