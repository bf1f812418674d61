//! `spec`, and the form that Airbyte builds from it.

use crate::harness::*;

fn spec() -> Value {
    let run = Destination::local().spawn(&["spec"]).finish();
    run.assert_success();
    assert_eq!(run.messages.len(), 1);
    run.only("spec").clone()
}

#[test]
fn prints_the_spec_file() {
    let spec = spec();
    assert_eq!(spec, serde_json::from_str::<Value>(&std::fs::read_to_string("spec.json").unwrap()).unwrap());
    // The platform offers Overwrite + Deduped only if it finds both of its halves here.
    let modes = spec["supported_destination_sync_modes"].as_array().unwrap();
    for mode in ["append", "append_dedup", "overwrite"] {
        assert!(modes.contains(&json!(mode)), "{mode}");
    }
}

#[test]
fn the_form_explains_every_field_and_hides_the_secrets() {
    let spec = spec();
    let mut fields: Vec<_> = spec["connectionSpecification"]["properties"].as_object().unwrap().iter().collect();
    for (key, field) in &fields {
        assert!(field["title"].is_string() && field["description"].is_string(), "{key}");
        let is_secret = ["motherduck_api_key", "catalog_password"].contains(&key.as_str()) || key.starts_with("s3_");
        assert_eq!(field["airbyte_secret"] == true, is_secret, "{key}");
    }

    fields.sort_by_key(|(_, field)| field["order"].as_u64().expect("each field has an order"));
    let (everyday, advanced) = fields.split_at(3);
    let mut everyday: Vec<_> = everyday.iter().map(|(key, _)| key.as_str()).collect();
    everyday.sort_unstable();
    assert_eq!(everyday, ["destination_path", "motherduck_api_key", "schema"]);
    for (key, field) in advanced {
        assert!(field["group"] == "advanced" || field["group"] == "ducklake", "{key}");
    }
}
