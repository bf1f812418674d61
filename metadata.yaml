metadataSpecVersion: "1.0"
data:
  name: MotherDuck (Rust)
  definitionId: 89aa5e89-9078-4564-91f5-c58b4cc21480
  connectorType: destination
  connectorSubtype: database
  dockerRepository: destination-motherduck-rs
  dockerImageTag: 0.2.0
  documentationUrl: https://docs.rs/crate/destination-motherduck
  githubIssueLabel: destination-motherduck
  license: MIT
  releaseStage: alpha
  supportLevel: community
  # Makes the platform send generations and stream statuses, so that a refresh is swapped in
  # only when its source has finished.
  supportsRefreshes: true
  resourceRequirements:
    jobSpecific:
      - jobType: check_connection
        resourceRequirements:
          memory_request: 256Mi
          memory_limit: 1Gi
      - jobType: sync
        resourceRequirements:
          memory_request: 1Gi
          memory_limit: 2Gi
  tags:
    - language:rust
