//! What the Airbyte platform's form and environment ask of the connector.

use super::write_one_user;
use crate::harness::*;

#[test]
fn socket_and_protobuf_modes_are_refused_without_waiting_for_input() {
    for (name, value) in [("DATA_CHANNEL_MEDIUM", "SOCKET"), ("DATA_CHANNEL_FORMAT", "PROTOBUF")] {
        let destination = Destination::local().with_env(name, value);
        destination.start(&[Stream::new("users")]).wait().assert_failure("config_error", &[name, value]);
        assert!(!destination.file().exists());
    }
}

#[test]
fn json_lines_on_stdin_are_accepted() {
    let destination =
        Destination::local().with_env("DATA_CHANNEL_MEDIUM", "STDIO").with_env("DATA_CHANNEL_FORMAT", "JSONL");
    write_one_user(&destination).assert_success();
}

/// The form shows no input for an object without properties, and erases its value on saving.
#[test]
fn every_option_has_an_input_in_the_form() {
    fn assert_editable(path: &str, schema: &Value) {
        match schema["type"].as_str() {
            Some("object") => {
                let properties = schema["properties"].as_object().unwrap_or_else(|| panic!("{path} has no inputs"));
                properties.iter().for_each(|(key, schema)| assert_editable(key, schema));
            }
            Some("array") => assert_editable(path, &schema["items"]),
            scalar => assert!(scalar.is_some(), "{path} needs a single type"),
        }
    }
    let spec = Destination::local().spawn(&["spec"]).finish();
    assert_editable("the spec", &spec.only("spec")["connectionSpecification"]);
}
