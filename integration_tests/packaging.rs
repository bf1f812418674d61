//! The files that ship beside the code agree with it.

use crate::harness::{Destination, json};

const METADATA: &str = include_str!("../metadata.yaml");
const DOCKERFILE: &str = include_str!("../Dockerfile");

/// The value of a key directly under `data`.
fn metadata(key: &str) -> Option<&'static str> {
    let prefix = format!("  {key}: ");
    METADATA.lines().find_map(|line| line.strip_prefix(&prefix))
}

#[test]
fn metadata_has_the_crates_version_and_licence() {
    assert_eq!(metadata("dockerImageTag"), Some(env!("CARGO_PKG_VERSION")));
    assert_eq!(metadata("license"), Some(env!("CARGO_PKG_LICENSE")));
}

#[test]
fn metadata_has_what_a_registry_requires() {
    for key in ["name", "githubIssueLabel", "dockerRepository", "documentationUrl", "releaseStage"] {
        assert!(metadata(key).is_some(), "{key} is missing");
    }
    assert!(uuid::Uuid::parse_str(metadata("definitionId").unwrap()).is_ok());
    assert_eq!(metadata("connectorType"), Some("destination"));
    assert_eq!(metadata("connectorSubtype"), Some("database"));
    assert_eq!(metadata("supportsRefreshes"), Some("true"));
}

#[test]
fn the_spec_has_the_documentation_url_that_the_platforms_form_needs() {
    let spec = Destination::local().spawn(&["spec"]).finish();
    assert_eq!(spec.only("spec")["documentationUrl"], metadata("documentationUrl").unwrap());
}

#[test]
fn the_image_is_built_with_the_crates_rust_version() {
    let image = format!("/rust:{}-", env!("CARGO_PKG_RUST_VERSION"));
    assert!(DOCKERFILE.contains(&image), "the Dockerfile lacks {image}");
}

#[test]
fn the_example_shows_an_update_a_delete_and_a_bad_value() {
    let mut destination = Destination::local();
    destination.set_file(destination.folder().join("shop.duckdb"));
    destination.save("config.json", include_str!("../examples/config.json"));
    destination.save("catalog.json", include_str!("../examples/catalog.json"));
    for messages in [include_str!("../examples/first-sync.jsonl"), include_str!("../examples/second-sync.jsonl")] {
        let arguments = ["write", "--config=config.json", "--catalog=catalog.json"];
        let mut running = destination.spawn(&arguments);
        running.send_bytes(messages.as_bytes());
        running.finish().assert_success();
    }
    let rows = destination.query(&format!(
        "SELECT id, full_name, größe__cm_ AS height, _airbyte_meta->>'$.changes[0].original' AS sent
         FROM {} ORDER BY id",
        destination.qualified("crm.customer_list")
    ));
    assert_eq!(
        rows,
        [
            json!({"id": 1, "full_name": "Ada Okafor-Reyes", "height": 168, "sent": null}),
            json!({"id": 2, "full_name": "Björn Lind", "height": 191, "sent": null}),
            json!({"id": 4, "full_name": "Dara Quinn", "height": null, "sent": "\"tall\""}),
        ]
    );
}
