//! Builds the streams of a configured catalog.

use serde_json::{Value, json};

/// One catalog entry. It starts as an incremental append with no fields and no generations.
#[derive(Clone, Debug)]
pub struct Stream(pub Value);

impl Stream {
    pub fn new(name: &str) -> Self {
        Self(json!({
            "stream": {
                "name": name,
                "json_schema": {"type": "object", "properties": {}},
                "supported_sync_modes": ["full_refresh", "incremental"],
            },
            "sync_mode": "incremental",
            "destination_sync_mode": "append",
        }))
    }

    pub fn namespace(self, namespace: &str) -> Self {
        self.set("/stream/namespace", namespace)
    }

    /// `declared` is a JSON schema, or one of the short names that [`json_schema`] knows.
    pub fn field(mut self, name: &str, declared: impl Into<Value>) -> Self {
        self.0["stream"]["json_schema"]["properties"][name] = json_schema(declared);
        self
    }

    pub fn fields(self, fields: &[(&str, &str)]) -> Self {
        fields.iter().fold(self, |stream, &(name, declared)| stream.field(name, declared))
    }

    /// An overwrite reads in full, as it does unless a caller has saved state.
    pub fn mode(self, destination_sync_mode: &str) -> Self {
        let sync_mode = if destination_sync_mode.starts_with("overwrite") { "full_refresh" } else { "incremental" };
        self.set("/destination_sync_mode", destination_sync_mode).set("/sync_mode", sync_mode)
    }

    pub fn overwrite(self) -> Self {
        self.mode("overwrite")
    }

    pub fn dedup(self, key: &[&str]) -> Self {
        self.mode("append_dedup").key(key)
    }

    /// A key of top-level fields. Use `set` for nested paths.
    pub fn key(self, fields: &[&str]) -> Self {
        self.set("/primary_key", fields.iter().map(|field| json!([field])).collect::<Value>())
    }

    pub fn cursor(self, field: &str) -> Self {
        self.set("/cursor_field", json!([field]))
    }

    pub fn generations(self, generation: i64, minimum: i64, sync_id: i64) -> Self {
        self.set("/generation_id", generation).set("/minimum_generation_id", minimum).set("/sync_id", sync_id)
    }

    /// Sets any other part of the entry, by a path such as `/stream/default_cursor_field`.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('/').skip(1).fold(&mut self.0, |parent, key| &mut parent[key]) = value.into();
        self
    }
}

pub fn catalog(streams: &[Stream]) -> Value {
    json!({"streams": streams.iter().map(|stream| &stream.0).collect::<Vec<_>>()})
}

/// Expands `date`, `timestamptz`, `timestamp`, `timetz`, `time`, `any` or the name of a JSON type.
pub fn json_schema(declared: impl Into<Value>) -> Value {
    let temporal = |format: &str, airbyte_type: &str| json!({"type": ["null", "string"], "format": format, "airbyte_type": airbyte_type});
    let declared = declared.into();
    match declared.as_str() {
        None => declared,
        Some("any") => json!({}),
        Some("date") => json!({"type": ["null", "string"], "format": "date"}),
        Some("timestamptz") => temporal("date-time", "timestamp_with_timezone"),
        Some("timestamp") => temporal("date-time", "timestamp_without_timezone"),
        Some("timetz") => temporal("time", "time_with_timezone"),
        Some("time") => temporal("time", "time_without_timezone"),
        Some(name @ ("string" | "boolean" | "integer" | "number" | "object" | "array")) => {
            json!({"type": ["null", name]})
        }
        Some(other) => panic!("{other} is not the short name of a type"),
    }
}
