//! Column types. One that a user names is parsed into this enum, so their text never reaches SQL.

use std::fmt;

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum ColumnType {
    Varchar,
    Boolean,
    SmallInt,
    Integer,
    BigInt,
    HugeInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Timestamp,
    TimestampTz,
    Time,
    TimeTz,
    Json,
    Uuid,
    Blob,
    /// A type that the connector does not write, as the database spells it.
    Foreign(String),
}

use ColumnType::*;

/// Each type's name, then the others that DuckDB knows it by.
const NAMES: [(ColumnType, &[&str]); 16] = [
    (Varchar, &["VARCHAR", "TEXT", "STRING"]),
    (Boolean, &["BOOLEAN", "BOOL"]),
    (SmallInt, &["SMALLINT"]),
    (Integer, &["INTEGER", "INT"]),
    (BigInt, &["BIGINT"]),
    (HugeInt, &["HUGEINT"]),
    (Float, &["FLOAT", "REAL"]),
    (Double, &["DOUBLE", "DOUBLE PRECISION"]),
    (Date, &["DATE"]),
    (Timestamp, &["TIMESTAMP", "TIMESTAMP WITHOUT TIME ZONE"]),
    (TimestampTz, &["TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"]),
    (Time, &["TIME", "TIME WITHOUT TIME ZONE"]),
    (TimeTz, &["TIMETZ", "TIME WITH TIME ZONE"]),
    (Json, &["JSON"]),
    (Uuid, &["UUID"]),
    (Blob, &["BLOB"]),
];

impl ColumnType {
    pub const MAX_PRECISION: u8 = 38;
    /// The exact form of a JSON `number`.
    pub const WIDE_DECIMAL: Self = Decimal { precision: Self::MAX_PRECISION, scale: 9 };

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_uppercase();
        if let Some(arguments) = text.strip_prefix("DECIMAL").or(text.strip_prefix("NUMERIC")) {
            let arguments = arguments.trim().strip_prefix('(')?.strip_suffix(')')?;
            let (precision, scale) = arguments.split_once(',').unwrap_or((arguments, "0"));
            let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
            let is_valid = (1..=Self::MAX_PRECISION).contains(&precision) && scale <= precision;
            return is_valid.then_some(Decimal { precision, scale });
        }
        let known = NAMES.into_iter().find(|(_, names)| names.contains(&text.as_str()));
        known.map(|(column_type, _)| column_type)
    }

    /// Reads a type as the database reports it.
    pub fn from_database(text: &str) -> Self {
        Self::parse(text).unwrap_or_else(|| Foreign(text.to_owned()))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, SmallInt | Integer | BigInt | HugeInt)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integer() || matches!(self, Float | Double | Decimal { .. })
    }

    pub fn is_temporal(&self) -> bool {
        matches!(self, Date | Timestamp | TimestampTz | Time | TimeTz)
    }

    pub fn is_textual(&self) -> bool {
        matches!(self, Varchar | Json)
    }
}

impl TryFrom<String> for ColumnType {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| {
            let known = NAMES.map(|(_, names)| names[0]).join(", ");
            format!(
                "column_types names the type \"{text}\", which is not supported. \
                 Use one of {known}, or DECIMAL(p,s) with p from 1 to 38 and s at most p"
            )
        })
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Decimal { precision, scale } => write!(f, "DECIMAL({precision},{scale})"),
            Foreign(text) => f.write_str(text),
            simple => {
                let known = NAMES.iter().find(|(column_type, _)| column_type == simple);
                f.write_str(known.ok_or(fmt::Error)?.1[0])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_known_type_parses() {
        for (text, expected) in [
            (" decimal ( 12 , 2 ) ", Some("DECIMAL(12,2)")),
            ("numeric(5)", Some("DECIMAL(5,0)")),
            ("timestamp with  time zone", Some("TIMESTAMPTZ")),
            ("DECIMAL", None),
            ("DECIMAL(39,0)", None),
            ("DECIMAL(4,5)", None),
            ("INTEGER[]", None),
            ("VARCHAR); DROP TABLE users; --", None),
        ] {
            let parsed = ColumnType::parse(text).map(|parsed| parsed.to_string());
            assert_eq!(parsed.as_deref(), expected, "{text}");
        }
    }
}
