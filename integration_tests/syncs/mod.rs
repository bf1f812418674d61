//! What a history of syncs leaves in the tables: modes, states, recovery and catalog changes.

mod cdc;
mod cdc_values;
mod certified_syncs;
mod certified_values;
mod changed_fields;
mod changed_keys;
mod changed_types;
mod chosen_types;
mod clears;
mod dedup_cursors;
mod dedup_keys;
mod dedup_winners;
mod failures;
pub mod fixtures;
mod generations;
mod interruptions;
mod legacy_acceptance;
mod legacy_dedup;
mod modes;
mod overwrites;
mod pyairbyte;
mod python_names;
mod python_tables;
mod recovery;
mod scenario_checks;
mod states;
mod user_objects;
