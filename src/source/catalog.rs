//! Chooses the streams to sync and their modes.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::error::{Error, Result};
use crate::protocol::catalog::{Catalog, StreamId};
use crate::protocol::read_json_file;

/// A configured catalog. It stays JSON, since the source may need keys that mean nothing here.
#[derive(Deserialize)]
pub struct Selection {
    streams: Vec<Value>,
}

impl Selection {
    pub fn read(path: &Path) -> Result<Self> {
        // Reports a fault by its place in the file.
        Catalog::read(path)?;
        read_json_file("catalog", path, "a configured catalog")
    }

    /// Takes the discovered streams that match a pattern, or all if there is none.
    pub fn choose(discovered: &Value, patterns: &[String]) -> Result<Self> {
        let streams = discovered["streams"].as_array().map_or(&[][..], Vec::as_slice);
        if streams.is_empty() {
            return Err(Error::config("The source discovered no streams. Check its configuration."));
        }
        if let Some(pattern) = patterns.iter().find(|pattern| !streams.iter().any(|stream| matches(pattern, stream))) {
            let names: Vec<_> = streams.iter().map(|stream| id_of(stream).to_string()).collect();
            return Err(Error::config(format!(
                "--streams has \"{pattern}\", which matches none of the source's streams: {}.",
                names.join(", ")
            )));
        }
        let is_chosen = |stream: &&Value| patterns.is_empty() || patterns.iter().any(|each| matches(each, stream));
        Ok(Self { streams: streams.iter().filter(is_chosen).map(configure).collect() })
    }

    pub fn stream_ids(&self) -> impl Iterator<Item = StreamId> {
        self.streams.iter().map(|configured| id_of(&configured["stream"]))
    }

    /// The streams that go on from a saved state. An overwrite must be read whole each time.
    pub fn incremental_streams(&self) -> impl Iterator<Item = StreamId> {
        let is_incremental = |configured: &&Value| configured["sync_mode"] == "incremental" && !overwrites(configured);
        self.streams.iter().filter(is_incremental).map(|configured| id_of(&configured["stream"]))
    }

    pub fn for_source(&self) -> String {
        json!({"streams": self.streams}).to_string()
    }

    /// In a full refresh the source still reads incrementally, from no state, so that it sends new states.
    pub fn for_destination(&self, is_full_refresh: bool) -> Result<Catalog> {
        let mut streams = self.streams.clone();
        for configured in &mut streams {
            if is_full_refresh && !overwrites(configured) {
                let is_dedup = configured["destination_sync_mode"] == "append_dedup";
                configured["destination_sync_mode"] = json!(if is_dedup { "overwrite_dedup" } else { "overwrite" });
            }
            if overwrites(configured) {
                configured["sync_mode"] = json!("full_refresh");
            }
            // A replacement by generation would keep only the rows read since the saved state.
            configured["minimum_generation_id"] = Value::Null;
        }
        serde_json::from_value(json!({"streams": streams}))
            .map_err(|error| Error::system(format!("The source's catalog is not valid: {error}.")))
    }
}

fn configure(stream: &Value) -> Value {
    let list = |key: &str| stream[key].as_array().cloned().unwrap_or_default();
    let (modes, key, cursor) =
        (list("supported_sync_modes"), list("source_defined_primary_key"), list("default_cursor_field"));
    // A database's table may offer `incremental` but leave the choice of a cursor to the user.
    let needs_cursor = cursor.is_empty() && stream["source_defined_cursor"] != true;
    let is_incremental =
        modes.contains(&json!("incremental")) && !(needs_cursor && modes.contains(&json!("full_refresh")));
    let (sync_mode, destination_sync_mode) = match (is_incremental, key.is_empty()) {
        (true, false) => ("incremental", "append_dedup"),
        (true, true) => ("incremental", "append"),
        (false, _) => ("full_refresh", "overwrite"),
    };
    json!({
        "stream": stream,
        "sync_mode": sync_mode,
        "destination_sync_mode": destination_sync_mode,
        "primary_key": key,
        "cursor_field": cursor,
    })
}

fn overwrites(configured: &Value) -> bool {
    configured["destination_sync_mode"].as_str().is_some_and(|mode| mode.starts_with("overwrite"))
}

/// Reads a stream, or a stream descriptor.
pub fn id_of(stream: &Value) -> StreamId {
    StreamId::new(stream["namespace"].as_str(), stream["name"].as_str().unwrap_or_default())
}

fn matches(pattern: &str, stream: &Value) -> bool {
    let (pattern, id) = (WildMatch::new(pattern.trim()), id_of(stream));
    pattern.matches(&id.name) || id.namespace.is_some_and(|space| pattern.matches(&format!("{space}.{}", id.name)))
}
