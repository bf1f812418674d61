//! `discover`: the user's tables in the configured schema, as a destination catalog.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::config::{self, Config};
use crate::error::Result;
use crate::plan::bookkeeping::is_internal;
use crate::protocol::output;
use crate::schema::ColumnType;
use crate::schema::metadata::is_metadata;
use crate::schema::table::Table;
use crate::target::{self, Access};

pub fn run(config: &Path) -> Result<()> {
    let config = Config::read(config)?;
    let snapshot = target::open(&config, Access::Read)?.list_tables()?;
    let spec = config::spec();
    let modes = spec["supported_destination_sync_modes"].as_array().map_or(&[][..], Vec::as_slice);

    let operations: Vec<Value> = (snapshot.tables())
        .filter(|table| table.name.schema.eq_ignore_ascii_case(&config.tables.schema))
        .filter(|table| !table.is_view && !is_internal(&table.name))
        .flat_map(|table| {
            let schema = table_schema(table);
            modes
                .iter()
                .map(move |mode| json!({"object_name": table.name.name, "sync_mode": mode, "json_schema": schema}))
        })
        .collect();
    output::message(&json!({"type": "DESTINATION_CATALOG", "destination_catalog": {"operations": operations}}));
    Ok(())
}

fn table_schema(table: &Table) -> Value {
    let properties: Map<String, Value> = (table.columns().filter(|column| !is_metadata(&column.name)))
        .map(|column| (column.name.clone(), column_schema(&column.column_type)))
        .collect();
    json!({"type": "object", "properties": properties})
}

fn column_schema(column_type: &ColumnType) -> Value {
    use ColumnType::*;
    let plain = |name: &str| json!({"type": ["null", name]});
    let temporal =
        |format: &str, kind: &str| json!({"type": ["null", "string"], "format": format, "airbyte_type": kind});
    match column_type {
        Varchar | Uuid => plain("string"),
        Boolean => plain("boolean"),
        SmallInt | Integer | BigInt | HugeInt => plain("integer"),
        Float | Double | Decimal { .. } => plain("number"),
        Date => json!({"type": ["null", "string"], "format": "date"}),
        Timestamp => temporal("date-time", "timestamp_without_timezone"),
        TimestampTz => temporal("date-time", "timestamp_with_timezone"),
        Time => temporal("time", "time_without_timezone"),
        TimeTz => temporal("time", "time_with_timezone"),
        Blob => json!({"type": ["null", "string"], "contentEncoding": "base64"}),
        List(item) => json!({"type": ["null", "array"], "items": column_schema(item)}),
        Struct(members) => {
            let properties = members.iter().map(|(name, member)| (name, column_schema(member)));
            json!({"type": ["null", "object"], "properties": Value::from_iter(properties)})
        }
        Json | Foreign(_) => json!({}),
    }
}
