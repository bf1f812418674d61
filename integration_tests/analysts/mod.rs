//! What the connector writes for analysts: the sync log, history, and the options that shape tables for them.

mod history;
mod history_changes;
mod naming;
mod sync_log;
mod undeclared_fields;
