//! The kinds of value that a field can hold.

use serde_json::{Value, json};

pub struct Field {
    pub name: String,
    pub kind: Kind,
    /// The share of records that have the field at all.
    pub presence: f32,
}

pub enum Kind {
    Key,
    /// The key, scrambled into 32 hexadecimal digits.
    TextKey,
    /// Rises with every record, so that each key has exactly one newest record.
    Cursor,
    DeletedAt,
    IntegerBelow(u64),
    Amount,
    Flag,
    Date,
    Timestamp,
    OneOf(&'static [&'static str]),
    HexId,
    Email,
    /// Text with a word count in this range.
    Words(usize, usize),
    /// One value in a hundred is the first kind, and the others are the second.
    Rarely(Box<Kind>, Box<Kind>),
    /// An array with a length in this range.
    List(usize, usize, Box<Kind>),
    Object(Vec<Field>),
}

impl Kind {
    pub fn column_type(&self) -> &'static str {
        match self {
            Kind::Key | Kind::IntegerBelow(_) => "BIGINT",
            Kind::Amount => "DOUBLE",
            Kind::Flag => "BOOLEAN",
            Kind::Date => "DATE",
            Kind::Cursor | Kind::Timestamp => "TIMESTAMPTZ",
            Kind::List(..) | Kind::Object(_) => "JSON",
            _ => "VARCHAR",
        }
    }

    pub fn json_schema(&self) -> Value {
        let (json_type, format) = match (self.column_type(), self) {
            ("BIGINT", _) => ("integer", None),
            ("DOUBLE", _) => ("number", None),
            ("BOOLEAN", _) => ("boolean", None),
            ("DATE", _) => ("string", Some("date")),
            ("TIMESTAMPTZ", _) => ("string", Some("date-time")),
            (_, Kind::List(..)) => ("array", None),
            (_, Kind::Object(_)) => ("object", None),
            _ => ("string", None),
        };
        let mut schema = json!({"type": ["null", json_type]});
        if let Some(format) = format {
            schema["format"] = format.into();
        }
        match self {
            Kind::List(_, _, item) => schema["items"] = item.json_schema(),
            Kind::Object(members) => schema["properties"] = properties(members),
            _ => {}
        }
        schema
    }
}

pub fn properties(fields: &[Field]) -> Value {
    fields.iter().map(|field| (field.name.clone(), field.kind.json_schema())).collect()
}
