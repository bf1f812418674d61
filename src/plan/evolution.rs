//! What becomes of a column's type when the catalog changes. No change loses a stored value.

use super::declared::Kind;
use super::stream_config::Field;
use crate::config::NumberType;
use crate::schema::ColumnType::{self, *};

/// The column's type in a table that starts afresh.
pub(super) fn type_when_replaced(stored: &ColumnType, field: &Field) -> ColumnType {
    let is_chosen =
        field.type_override.is_some() || (field.declared.kind == Kind::Number && field.number_type != NumberType::Auto);
    if !is_chosen && is_valid_form(stored, field) { stored.clone() } else { field.preferred_type() }
}

/// The column's type in a table that keeps its rows.
pub(super) fn type_when_kept(stored: &ColumnType, field: &Field) -> ColumnType {
    let preferred = field.preferred_type();
    let kind = field.declared.kind;
    let holds_every_integer = kind == Kind::Integer && widens(&BigInt, stored) && stored.is_numeric();
    if *stored == preferred || is_valid_form(stored, field) || holds_every_integer {
        stored.clone()
    } else if widens(stored, &preferred) {
        preferred
    } else if kind == Kind::Number && widens(stored, &ColumnType::WIDE_DECIMAL) {
        ColumnType::WIDE_DECIMAL
    } else if field.type_override.is_some() && preferred != Varchar && !matches!(stored, Foreign(_)) {
        // One override has followed another, and wins at the next replacement.
        stored.clone()
    } else {
        Varchar
    }
}

/// Whether the column is `VARCHAR` only because nothing else holds both old and new values.
pub(super) fn is_fallback(stored: &ColumnType, evolved: &ColumnType, field: &Field) -> bool {
    let was_wanted = field.preferred_type() == Varchar || is_valid_form(&Varchar, field);
    *evolved == Varchar && (*stored != Varchar || !was_wanted)
}

/// The role, key or cursor, that the field can no longer play once its column is `evolved`.
pub(super) fn spoiled_role(stored: &ColumnType, evolved: &ColumnType, field: &Field) -> Option<&'static str> {
    let kind = field.declared.kind;
    let becomes_text = evolved.is_textual() && !stored.is_textual();
    let stays_in_order = *stored == Date || (stored.is_numeric() && matches!(kind, Kind::Any | Kind::StringOrNumber));
    let holds_numbers_as_text = matches!(kind, Kind::Integer | Kind::Number) && is_fallback(stored, evolved, field);

    if field.is_key && spoils_key(stored, evolved) {
        Some("primary key")
    } else if field.is_cursor && ((becomes_text && !stays_in_order) || holds_numbers_as_text) {
        Some("cursor")
    } else {
        None
    }
}

/// Whether stored keys would become text that the source spells differently.
fn spoils_key(stored: &ColumnType, evolved: &ColumnType) -> bool {
    let is_spelled_as_sent = stored.is_textual() || stored.is_integer() || matches!(stored, Boolean | Date | Uuid);
    evolved.is_textual() && !is_spelled_as_sent
}

fn is_valid_form(stored: &ColumnType, field: &Field) -> bool {
    let declared = &field.declared;
    *stored == declared.kind.column_type()
        || (!field.is_extracted && *stored == declared.python_type)
        || (declared.kind == Kind::Number && *stored == ColumnType::WIDE_DECIMAL)
}

/// Whether `to` holds every value of `from` exactly.
fn widens(from: &ColumnType, to: &ColumnType) -> bool {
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
        (Date, Timestamp | TimestampTz) | (Float, Double) => true,
        (Foreign(_), _) => false,
        (_, Json) => true,
        _ => digits(from)
            .zip(digits(to))
            .is_some_and(|((needed, _, from_scale), (_, room, to_scale))| needed <= room && from_scale <= to_scale),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::declared;
    use super::*;

    fn field(schema: Value) -> Field {
        let path = vec!["f".to_owned()];
        Field {
            declared: declared::at_path(&json!({"properties": {"f": schema}}), &path),
            path,
            is_extracted: false,
            type_override: None,
            number_type: NumberType::Auto,
            is_key: false,
            is_cursor: false,
        }
    }

    fn typed(name: &str) -> Value {
        match name {
            "date" | "date-time" => json!({"type": "string", "format": name}),
            "anyOf integer" => json!({"anyOf": [{"type": "integer"}, {"type": "null"}]}),
            _ => json!({"type": name}),
        }
    }

    #[test]
    fn a_column_keeps_a_valid_form_else_widens_else_becomes_text() {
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
            ("INTEGER[]", "array", "VARCHAR", "JSON"),
        ] {
            let (stored, field) = (ColumnType::from_database(stored), field(typed(declared)));
            let decided = [type_when_kept(&stored, &field), type_when_replaced(&stored, &field)];
            assert_eq!(decided.map(|decided| decided.to_string()), [kept, replaced], "{stored} as {declared}");
        }
    }

    #[test]
    fn text_spoils_a_key_or_cursor_only_where_it_must() {
        for (stored, declared, spoils_key, spoils_cursor) in [
            ("BIGINT", "number", false, false),
            ("BIGINT", "string", false, true),
            ("DECIMAL(38,9)", "string", true, true),
            ("TIMESTAMPTZ", "string", true, true),
            ("DATE", "string", false, false),
            ("VARCHAR", "integer", false, true),
            ("VARCHAR", "date-time", false, false),
            ("VARCHAR", "anyOf integer", false, false),
        ] {
            let stored = ColumnType::from_database(stored);
            let spoils = |field: Field| spoiled_role(&stored, &type_when_kept(&stored, &field), &field).is_some();
            let key = Field { is_key: true, ..field(typed(declared)) };
            let cursor = Field { is_cursor: true, ..field(typed(declared)) };
            assert_eq!((spoils(key), spoils(cursor)), (spoils_key, spoils_cursor), "{stored} as {declared}");
        }
    }
}
