//! What the connector writes for analysts: the sync log, history, and the options that shape tables for them.

mod sync_log;
