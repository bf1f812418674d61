//! Reads a stream's JSON schema: its fields, and the kind of value that each declares.

use serde_json::{Map, Value};

use crate::schema::ColumnType;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    String,
    /// Kept as text, though it may be a number: big numbers, and strings in a union with other scalars.
    StringOrNumber,
    Boolean,
    Integer,
    Number,
    Date,
    Timestamp {
        is_zoned: bool,
    },
    Time {
        is_zoned: bool,
    },
    Object,
    Array,
    Any,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Declared {
    pub kind: Kind,
    /// The column that Airbyte's Python connector makes for the same schema.
    pub python_type: ColumnType,
}

impl Kind {
    pub fn column_type(self) -> ColumnType {
        match self {
            Self::String | Self::StringOrNumber => ColumnType::Varchar,
            Self::Boolean => ColumnType::Boolean,
            Self::Integer => ColumnType::BigInt,
            Self::Number => ColumnType::Double,
            Self::Date => ColumnType::Date,
            Self::Timestamp { is_zoned: true } => ColumnType::TimestampTz,
            Self::Timestamp { is_zoned: false } => ColumnType::Timestamp,
            Self::Time { is_zoned: true } => ColumnType::TimeTz,
            Self::Time { is_zoned: false } => ColumnType::Time,
            Self::Object | Self::Array | Self::Any => ColumnType::Json,
        }
    }
}

pub(super) fn field_names(schema: &Value) -> Vec<String> {
    properties(schema).map_or_else(Vec::new, |properties| properties.keys().cloned().collect())
}

/// What `schema` declares at `path`. An undeclared value may be anything.
pub(super) fn at_path(schema: &Value, path: &[String]) -> Declared {
    let found = path.iter().try_fold(schema, |schema, key| properties(schema)?.get(key));
    let schema = found.unwrap_or(&Value::Null);
    Declared { kind: union_of(&options(schema)), python_type: python_type(schema) }
}

/// The properties of an object, or of the only object in a union.
fn properties(schema: &Value) -> Option<&Map<String, Value>> {
    schema["properties"].as_object().or_else(|| {
        let mut objects = branches(schema)?.iter().filter(|branch| options(branch).contains(&Kind::Object));
        properties(objects.next().filter(|_| objects.next().is_none())?)
    })
}

fn branches(schema: &Value) -> Option<&[Value]> {
    let union = ["oneOf", "anyOf", "allOf"].into_iter().find_map(|key| schema.get(key))?;
    Some(union.as_array().map_or(std::slice::from_ref(union), Vec::as_slice))
}

/// The entries of `type`, other than `null`.
fn type_names(schema: &Value) -> Option<Vec<&str>> {
    let names = schema.get("type").filter(|names| !names.is_null())?;
    let names = names.as_array().map_or(std::slice::from_ref(names), Vec::as_slice);
    Some(names.iter().map(|name| name.as_str().unwrap_or_default()).filter(|name| *name != "null").collect())
}

/// Every kind that a schema allows, null aside.
fn options(schema: &Value) -> Vec<Kind> {
    if let Some(names) = type_names(schema) {
        names.into_iter().map(|name| named_kind(name, schema)).collect()
    } else if let Some(reference) = schema["$ref"].as_str() {
        vec![well_known_kind(reference)]
    } else if let Some(branches) = branches(schema) {
        branches.iter().flat_map(options).collect()
    } else if schema.get("properties").is_some() {
        vec![Kind::Object]
    } else {
        vec![Kind::Any]
    }
}

fn named_kind(name: &str, schema: &Value) -> Kind {
    let airbyte_type = schema["airbyte_type"].as_str().unwrap_or_default();
    match (name, schema["format"].as_str(), airbyte_type) {
        ("string", Some("date"), _) => Kind::Date,
        ("string", Some("time"), _) => Kind::Time { is_zoned: airbyte_type != "time_without_timezone" },
        ("string", Some("date-time"), _) => Kind::Timestamp { is_zoned: airbyte_type != "timestamp_without_timezone" },
        ("string" | "integer" | "number", _, "big_integer" | "big_number") => Kind::StringOrNumber,
        ("string", _, _) => Kind::String,
        ("integer" | "int", _, _) | ("number", _, "integer") => Kind::Integer,
        ("number", _, _) => Kind::Number,
        ("boolean", _, _) => Kind::Boolean,
        ("array", _, _) => Kind::Array,
        ("object", _, _) => Kind::Object,
        _ => Kind::Any,
    }
}

fn well_known_kind(reference: &str) -> Kind {
    match reference.strip_prefix("WellKnownTypes.json#/definitions/").unwrap_or_default() {
        "String" | "BinaryData" => Kind::String,
        "Boolean" => Kind::Boolean,
        "Integer" => Kind::Integer,
        "Number" => Kind::Number,
        "Date" => Kind::Date,
        "TimestampWithTimezone" => Kind::Timestamp { is_zoned: true },
        "TimestampWithoutTimezone" => Kind::Timestamp { is_zoned: false },
        "TimeWithTimezone" => Kind::Time { is_zoned: true },
        "TimeWithoutTimezone" => Kind::Time { is_zoned: false },
        _ => Kind::Any,
    }
}

fn union_of(options: &[Kind]) -> Kind {
    let is_number = |kind: &Kind| matches!(kind, Kind::Integer | Kind::Number);
    let is_scalar = |kind: &Kind| kind.column_type() != ColumnType::Json;
    let is_string = |kind: &Kind| is_scalar(kind) && !is_number(kind) && *kind != Kind::Boolean;
    match options {
        [] => Kind::Any,
        [first, rest @ ..] if rest.iter().all(|kind| kind == first) => *first,
        _ if options.iter().all(is_number) => Kind::Number,
        _ if options.iter().all(is_scalar) && options.iter().any(is_string) => Kind::StringOrNumber,
        _ => Kind::Any,
    }
}

fn python_type(schema: &Value) -> ColumnType {
    let names = type_names(schema).unwrap_or_default();
    match (schema["airbyte_type"].as_str(), names.as_slice()) {
        (Some("integer"), _) => ColumnType::BigInt,
        (Some("timestamp_with_timezone" | "timestamp_without_timezone"), _) => ColumnType::Timestamp,
        (Some("time_with_timezone" | "time_without_timezone"), _) => ColumnType::Time,
        (Some(_), _) if schema["type"].is_array() => ColumnType::Varchar,
        (_, [name]) => match named_kind(name, schema) {
            Kind::Number => ColumnType::WIDE_DECIMAL,
            Kind::Timestamp { .. } => ColumnType::Timestamp,
            Kind::Time { .. } => ColumnType::Time,
            Kind::Any => ColumnType::Varchar,
            kind => kind.column_type(),
        },
        _ => ColumnType::Varchar,
    }
}
