//! What becomes of a column's type when the catalog or the configuration changes.
//!
//! A change in the catalog never costs a stored value. One that the user asks for may null or round
//! some, whose change entries then hold them.

use super::declared::Kind;
use super::stream_config::Field;
use crate::config::NumberType;
use crate::schema::ColumnType::{self, *};

/// The column's type in a table that starts afresh.
pub(super) fn type_when_replaced(stored: &ColumnType, field: &Field) -> ColumnType {
    let preferred = field.preferred_type();
    let is_inexact_key = field.is_identifying && *stored == Double;
    let stays = is_compatible(stored, field) && !is_chosen(stored, field) && !is_inexact_key && !preferred.is_nested();
    if stays { stored.clone() } else { preferred }
}

/// The column's type in a table that keeps its rows.
pub(super) fn type_when_kept(stored: &ColumnType, field: &Field) -> ColumnType {
    let preferred = field.preferred_type();
    let kind = field.declared.kind;
    let holds_every_integer = kind == Kind::Integer && widens(&BigInt, stored) && stored.is_numeric();
    let was_unresolved = *stored == Json && field.declared.is_indirect && preferred != Varchar;
    match (stored, &preferred) {
        _ if is_chosen(stored, field) => preferred,
        (Json, Struct(_) | List(_)) => preferred,
        (List(stored), List(_)) => List(field.items().map_or(Json, |items| type_when_kept(stored, &items)).into()),
        (Struct(stored), Struct(_)) => Struct(members_when_kept(stored, field)),
        _ if *stored == preferred || is_compatible(stored, field) || holds_every_integer || was_unresolved => {
            stored.clone()
        }
        _ if widens(stored, &preferred) => preferred,
        _ if kind == Kind::Number && widens(stored, &ColumnType::WIDE_DECIMAL) => ColumnType::WIDE_DECIMAL,
        _ => Varchar,
    }
}

/// Stored members keep their places, even those no longer declared. New ones follow.
fn members_when_kept(stored: &[(String, ColumnType)], field: &Field) -> Vec<(String, ColumnType)> {
    let mut members = stored.to_vec();
    for (name, member) in field.member_fields() {
        match members.iter_mut().find(|(stored, _)| stored.eq_ignore_ascii_case(name)) {
            Some((_, stored)) => *stored = type_when_kept(stored, &member),
            None => members.push((name.to_owned(), member.preferred_type())),
        }
    }
    members
}

/// Whether the configuration decides the type.
fn is_chosen(stored: &ColumnType, field: &Field) -> bool {
    let is_number = field.declared.kind == Kind::Number && stored.is_numeric();
    field.type_override.is_some() || (is_number && field.number_type != NumberType::Auto)
}

/// Whether the column, or a part of it, is `VARCHAR` only because nothing else holds both old and new values.
pub(super) fn is_fallback(stored: &ColumnType, evolved: &ColumnType, field: &Field) -> bool {
    match (stored, evolved) {
        _ if field.type_override.is_some() => false,
        (List(stored), List(evolved)) => field.items().is_some_and(|items| is_fallback(stored, evolved, &items)),
        (Struct(stored), Struct(evolved)) => field.member_fields().any(|(name, member)| {
            let found = stored.iter().zip(evolved).find(|((stored, _), _)| stored.eq_ignore_ascii_case(name));
            found.is_some_and(|((_, stored), (_, evolved))| is_fallback(stored, evolved, &member))
        }),
        (Varchar, Varchar) => field.preferred_type() != Varchar && !is_compatible(&Varchar, field),
        _ => *evolved == Varchar,
    }
}

/// Whether each stored key that fits the new type is then what the source's spelling of it decodes to.
pub(super) fn keeps_keys_matching(stored: &ColumnType, evolved: &ColumnType) -> bool {
    match evolved {
        _ if stored == evolved || *stored == Json => true,
        // It tells 12 from "12", and no other type remembers which was sent.
        Json => false,
        _ if *stored == Varchar || stored.is_integer() => true,
        Varchar => matches!(stored, Boolean | Date | Decimal { scale: 0, .. }),
        _ => widens(stored, evolved) || (stored.is_numeric() && evolved.is_numeric()),
    }
}

/// Whether the stored type is one that the field could have been given.
fn is_compatible(stored: &ColumnType, field: &Field) -> bool {
    let declared = &field.declared;
    let is_top_level = field.path.len() == 1 && !field.is_extracted;
    *stored == declared.kind.column_type()
        || (is_top_level && *stored == declared.python_type)
        || (declared.kind == Kind::Number && *stored == ColumnType::WIDE_DECIMAL)
}

/// Whether `to` holds every value of `from` exactly.
pub(super) fn widens(from: &ColumnType, to: &ColumnType) -> bool {
    // The digits before and after the point that a type can need, and that it always has room for.
    let digits = |column_type: &ColumnType| match *column_type {
        SmallInt => Some((5, 4, 0)),
        Integer => Some((10, 9, 0)),
        BigInt => Some((19, 18, 0)),
        HugeInt => Some((39, 38, 0)),
        Decimal { precision, scale } => Some((precision - scale, precision - scale, scale)),
        _ => None,
    };
    match (from, to) {
        (Date, Timestamp | TimestampTz) | (Timestamp, TimestampTz) | (Time, TimeTz) | (Float, Double) => true,
        (Foreign(_), Json) => false,
        (Foreign(name), _) => narrowest_holder(name).is_some_and(|holder| holder == *to || widens(&holder, to)),
        (_, Json) => true,
        _ => digits(from)
            .zip(digits(to))
            .is_some_and(|((needed, _, from_scale), (_, room, to_scale))| needed <= room && from_scale <= to_scale),
    }
}

/// The connector's own type that holds every value of one that a user gave a column.
fn narrowest_holder(foreign: &str) -> Option<ColumnType> {
    match foreign {
        "TINYINT" | "UTINYINT" => Some(SmallInt),
        "USMALLINT" => Some(Integer),
        "UINTEGER" => Some(BigInt),
        "UBIGINT" => Some(Decimal { precision: 20, scale: 0 }),
        "TIMESTAMP_S" | "TIMESTAMP_MS" => Some(Timestamp),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::declared;
    use super::*;

    fn field(schema: Value) -> Field {
        let path = vec!["f".to_owned()];
        Field::new(path.clone(), declared::at_path(&json!({"properties": {"f": schema}}), &path), NumberType::Auto)
    }

    fn typed(name: &str) -> Value {
        match name {
            "date" | "date-time" => json!({"type": "string", "format": name}),
            "anyOf integer" => json!({"anyOf": [{"type": "integer"}, {"type": "null"}]}),
            _ => json!({"type": name}),
        }
    }

    #[test]
    fn a_column_keeps_a_compatible_type_else_widens_else_becomes_text() {
        for (stored, declared, kept, replaced) in [
            ("DECIMAL(38,9)", "number", "DECIMAL(38,9)", "DECIMAL(38,9)"),
            ("TIMESTAMP", "date-time", "TIMESTAMP", "TIMESTAMP"),
            ("VARCHAR", "anyOf integer", "VARCHAR", "VARCHAR"),
            ("BIGINT", "number", "DECIMAL(38,9)", "DOUBLE"),
            ("INTEGER", "integer", "BIGINT", "BIGINT"),
            ("DECIMAL(38,9)", "integer", "DECIMAL(38,9)", "BIGINT"),
            ("DATE", "date-time", "TIMESTAMPTZ", "TIMESTAMPTZ"),
            ("BIGINT", "object", "JSON", "JSON"),
            ("DOUBLE", "integer", "VARCHAR", "BIGINT"),
            ("VARCHAR", "integer", "VARCHAR", "BIGINT"),
            ("JSON", "string", "VARCHAR", "VARCHAR"),
            ("INTEGER[]", "array", "JSON", "JSON"),
            ("INTERVAL[]", "array", "VARCHAR", "JSON"),
        ] {
            let (stored, field) = (ColumnType::from_database(stored), field(typed(declared)));
            let decided = [type_when_kept(&stored, &field), type_when_replaced(&stored, &field)];
            assert_eq!(decided.map(|decided| decided.to_string()), [kept, replaced], "{stored} as {declared}");
        }
    }
}
