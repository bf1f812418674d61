//! Reads a stream's JSON schema: its fields, and the kind of value that each declares.

use std::collections::HashSet;
use std::ptr;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;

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
    /// Whether it comes through a local `$ref` or an `allOf`. Version 0.1 made `JSON` columns for those.
    pub is_indirect: bool,
    /// What it holds, if it is to be stored as a `STRUCT` or a list.
    pub nested: Option<Nested>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Nested {
    /// By their keys in the source.
    Members(Vec<(String, Declared)>),
    Items(Box<Declared>),
}

/// Deeper parts stay `JSON`, since Arrow's IPC format cannot hold much more.
const MAX_NESTING: usize = 50;
/// The time that DuckDB takes to open a Parquet file doubles with each list inside a list.
const MAX_LIST_NESTING: usize = 10;
/// References can multiply a schema's parts without bound. A field with more stays `JSON`.
const MAX_NESTED_PARTS: usize = 2000;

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

/// The properties that `schema` declares for the object at `path`. If it has any, they contradict all other names.
pub(super) fn member_names(schema: &Value, path: &[String]) -> Vec<String> {
    Schema::root(schema).at(path).properties().into_keys().map(str::to_owned).collect()
}

/// What `schema` declares at `path`. An undeclared value may be anything.
pub(super) fn at_path(schema: &Value, path: &[String]) -> Declared {
    Schema::root(schema).at(path).declared()
}

/// [`at_path`], with what objects and arrays hold.
pub(super) fn nested_at_path(schema: &Value, path: &[String]) -> Declared {
    let (root, mut parts_left) = (Schema::root(schema), MAX_NESTED_PARTS);
    let field = Schema::root(schema).at(path);
    field.declared_within(&[&root], &mut parts_left).unwrap_or_else(|| field.declared())
}

/// What a value must satisfy: some schemas, with all that their local `$ref` and `allOf` lead to.
struct Schema<'a> {
    root: &'a Value,
    parts: Vec<&'a Value>,
}

impl<'a> Schema<'a> {
    fn root(root: &'a Value) -> Self {
        Self::new(root, vec![root])
    }

    /// Each part counts once, so a cycle of references declares nothing.
    fn new(root: &'a Value, mut pending: Vec<&'a Value>) -> Self {
        let (mut parts, mut seen) = (Vec::new(), HashSet::new());
        pending.reverse();
        while let Some(part) = pending.pop() {
            if seen.insert(ptr::from_ref(part)) {
                parts.push(part);
                pending.extend(part.get("allOf").into_iter().flat_map(as_list).rev());
                let pointer = part["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
                pending.extend(pointer.and_then(|text| root.pointer(&percent_decode_str(text).decode_utf8_lossy())));
            }
        }
        Self { root, parts }
    }

    fn declared(&self) -> Declared {
        Declared {
            kind: self.kind(),
            python_type: python_type(self.parts.first().unwrap_or(&&Value::Null)),
            is_indirect: self.parts.len() > 1,
            nested: None,
        }
    }

    /// `None` if it has more parts than are left. One that contains itself ends in `JSON` there.
    fn declared_within(&self, ancestors: &[&Self], parts_left: &mut usize) -> Option<Declared> {
        *parts_left = parts_left.checked_sub(1)?;
        let declared = self.declared();
        let contents = self.contents(declared.kind);
        let is_same = |other: &&Self| {
            let others = other.contents(declared.kind);
            others.len() == contents.len() && others.iter().zip(&contents).all(|(a, b)| ptr::eq(*a, *b))
        };
        let lists = ancestors.iter().chain([&self]).filter(|schema| schema.kind() == Kind::Array).count();
        let is_too_deep = ancestors.len() > MAX_NESTING || lists > MAX_LIST_NESTING;
        if contents.is_empty() || is_too_deep || ancestors.iter().any(is_same) {
            return Some(declared);
        }
        let ancestors = [ancestors, &[self]].concat();
        let mut child = |parts| Self::new(self.root, parts).declared_within(&ancestors, parts_left);
        let nested = if declared.kind == Kind::Array {
            Some(Box::new(child(contents)?)).filter(|items| items.kind != Kind::Any).map(Nested::Items)
        } else {
            let members = self.properties().into_iter().map(|(key, parts)| Some((key.to_owned(), child(parts)?)));
            Some(members.collect::<Option<Vec<_>>>()?).filter(|members| !members.is_empty()).map(Nested::Members)
        };
        Some(Declared { nested, ..declared })
    }

    fn at(self, path: &[String]) -> Self {
        path.iter().fold(self, |schema, key| {
            let declarations = schema.contents(Kind::Object).into_iter().filter_map(|list| list.get(key));
            Self::new(schema.root, declarations.collect())
        })
    }

    /// The first part's value for the keyword, of those that have one.
    fn keyword(&self, name: &str) -> &'a Value {
        self.parts.iter().map(|part| &part[name]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    fn properties(&self) -> IndexMap<&'a str, Vec<&'a Value>> {
        let mut properties: IndexMap<_, Vec<_>> = IndexMap::new();
        for (name, schema) in self.contents(Kind::Object).into_iter().filter_map(Value::as_object).flatten() {
            properties.entry(name.as_str()).or_default().push(schema);
        }
        properties
    }

    /// The `properties` of an object or the `items` of an array, or those of the only one in a union.
    fn contents(&self, kind: Kind) -> Vec<&'a Value> {
        let keyword = match kind {
            Kind::Object => "properties",
            Kind::Array => "items",
            _ => return Vec::new(),
        };
        let lists = |schema: &Self| -> Vec<_> {
            schema.parts.iter().map(|part| &part[keyword]).filter(|list| list.is_object()).collect()
        };
        Some(lists(self))
            .filter(|own| !own.is_empty())
            .or_else(|| self.only(kind).as_ref().map(lists))
            .unwrap_or_default()
    }

    /// The one branch of a union that allows `kind`.
    fn only(&self, kind: Kind) -> Option<Self> {
        let mut found = self.branches().into_iter().filter(|branch| branch.own_kinds().contains(&kind));
        found.next().filter(|_| found.next().is_none())
    }

    /// The alternatives of `oneOf` or `anyOf`, with unions among them taken apart.
    fn branches(&self) -> Vec<Self> {
        let (mut branches, mut seen) = (Vec::new(), HashSet::new());
        let mut pending: Vec<&Value> = self.union().iter().collect();
        while let Some(branch) = pending.pop() {
            let schema = Self::new(self.root, vec![branch]);
            match schema.union() {
                _ if !seen.insert(ptr::from_ref(branch)) => {}
                union if union.is_empty() || schema.type_names().is_some() => branches.push(schema),
                union => pending.extend(union),
            }
        }
        branches
    }

    fn union(&self) -> &'a [Value] {
        ["oneOf", "anyOf"]
            .map(|name| self.keyword(name))
            .into_iter()
            .find(|union| !union.is_null())
            .map_or(&[], as_list)
    }

    fn kind(&self) -> Kind {
        if self.union().is_empty() || self.type_names().is_some() {
            union_of(&self.own_kinds())
        } else {
            union_of(&self.branches().iter().flat_map(Self::own_kinds).collect::<Vec<_>>())
        }
    }

    /// Every kind that is allowed, null aside, without a look at unions.
    fn own_kinds(&self) -> Vec<Kind> {
        if let Some(names) = self.type_names() {
            return names.into_iter().map(|name| named_kind(name, |keyword| self.keyword(keyword))).collect();
        }
        let well_known = self.parts.iter().find_map(|part| well_known_kind(part["$ref"].as_str()?));
        vec![well_known.unwrap_or(if self.keyword("properties").is_null() { Kind::Any } else { Kind::Object })]
    }

    /// The types that every part allows.
    fn type_names(&self) -> Option<Vec<&'a str>> {
        let common = |a: &'a str, b: &'a str| match (a, b) {
            ("integer", "number") | ("number", "integer") => Some("integer"),
            _ => (a == b).then_some(a),
        };
        let lists = self.parts.iter().filter_map(|part| type_names(part));
        lists.reduce(|these, those| these.iter().filter_map(|a| those.iter().find_map(|b| common(a, b))).collect())
    }
}

/// Some sources give a single value where a list belongs.
fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The entries of `type`, other than `null`.
fn type_names(schema: &Value) -> Option<Vec<&str>> {
    let names = as_list(schema.get("type").filter(|names| !names.is_null())?);
    Some(names.iter().map(|name| name.as_str().unwrap_or_default()).filter(|name| *name != "null").collect())
}

fn named_kind<'a>(name: &str, keyword: impl Fn(&str) -> &'a Value) -> Kind {
    let airbyte_type = keyword("airbyte_type").as_str().unwrap_or_default();
    match (name, keyword("format").as_str(), airbyte_type) {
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

fn well_known_kind(reference: &str) -> Option<Kind> {
    Some(match reference.strip_prefix("WellKnownTypes.json#/definitions/")? {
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
    })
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
        (_, [name]) => match named_kind(name, |keyword| &schema[keyword]) {
            Kind::Number => ColumnType::WIDE_DECIMAL,
            Kind::Timestamp { .. } => ColumnType::Timestamp,
            Kind::Time { .. } => ColumnType::Time,
            Kind::Any => ColumnType::Varchar,
            kind => kind.column_type(),
        },
        _ => ColumnType::Varchar,
    }
}
