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
    /// Its members' names and types. It has at least one.
    Struct(Vec<(String, ColumnType)>),
    List(Box<ColumnType>),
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
        let nested = || parse_nested(text).filter(|(_, rest)| rest.is_empty()).map(|(nested, _)| nested);
        Self::parse(text).or_else(nested).unwrap_or_else(|| Foreign(text.to_owned()))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Struct(_) | List(_))
    }

    /// A struct's members. Other types have none.
    pub fn members(&self) -> &[(String, ColumnType)] {
        if let Struct(members) = self { members } else { &[] }
    }

    /// How many columns DuckDB stores for it.
    pub fn width(&self) -> usize {
        match self {
            List(item) => 1 + item.width(),
            _ => 1 + self.members().iter().map(|(_, member)| member.width()).sum::<usize>(),
        }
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

/// The type that `text` starts with, such as `STRUCT(a BIGINT, "b c" DATE[])[]`, and what follows it.
fn parse_nested(text: &str) -> Option<(ColumnType, &str)> {
    let (mut column_type, mut rest) = match text.strip_prefix("STRUCT(") {
        Some(mut rest) => {
            let mut members = Vec::new();
            loop {
                let (name, after_name) = parse_name(rest)?;
                let (member, after) = parse_nested(after_name)?;
                members.push((name, member));
                match after.strip_prefix(", ") {
                    Some(next) => rest = next,
                    None => break (Struct(members), after.strip_prefix(')')?),
                }
            }
        }
        None => {
            let end = if text.starts_with("DECIMAL(") {
                text.find(')')? + 1
            } else {
                text.find([',', ')', '[']).unwrap_or(text.len())
            };
            // No declaration makes a member a UUID.
            (ColumnType::parse(&text[..end]).filter(|member| *member != Uuid)?, &text[end..])
        }
    };
    while let Some(after) = rest.strip_prefix("[]") {
        (column_type, rest) = (List(Box::new(column_type)), after);
    }
    Some((column_type, rest))
}

/// A member's name, and what follows the space after it.
fn parse_name(text: &str) -> Option<(String, &str)> {
    let mut is_quoted = false;
    let (name, rest) = text.split_once(|character| {
        is_quoted ^= character == '"';
        character == ' ' && !is_quoted
    })?;
    let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    Some((quoted.unwrap_or(name).replace(r#""""#, r#"""#), rest))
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
            List(item) => write!(f, "{item}[]"),
            Struct(members) => {
                let members =
                    members.iter().map(|(name, member)| format!(r#""{}" {member}"#, name.replace('"', r#""""#)));
                write!(f, "STRUCT({})", members.collect::<Vec<_>>().join(", "))
            }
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
    fn a_nested_type_reads_back_unless_a_part_is_foreign() {
        let text = r#"STRUCT(a DECIMAL(9,2)[], "b ""c"", d" STRUCT("at" TIME WITH TIME ZONE))[][]"#;
        let inner = Struct(vec![("at".into(), TimeTz)]);
        let members =
            vec![("a".into(), List(Decimal { precision: 9, scale: 2 }.into())), (r#"b "c", d"#.into(), inner)];
        let expected = List(List(Struct(members).into()).into());
        assert_eq!(ColumnType::from_database(text), expected);
        assert_eq!(ColumnType::from_database(&expected.to_string()), expected);
        for foreign in ["INTEGER[3]", "STRUCT(a INTERVAL)", "MAP(VARCHAR, INTEGER)[]", "UUID[]"] {
            assert_eq!(ColumnType::from_database(foreign), Foreign(foreign.into()));
        }
    }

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
