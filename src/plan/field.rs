//! A stream's fields: the declared ones, and the key and cursor values that need a column of their own.

use serde_json::Value;

use super::bookkeeping::{FieldColumn, MemberName};
use super::declared::{self, Declared, Kind, Nested};
use super::members::name_members;
use super::names::find_name;
use crate::config::{Naming, NestedTypes, NumberType, TableOptions};
use crate::error::{Error, Result};
use crate::protocol::catalog::{FieldPath, StreamId};
use crate::schema::{ColumnType, TimeFormat};

#[derive(Debug, Clone)]
pub struct Field {
    pub path: FieldPath,
    /// A key or cursor that is not a declared top-level field, and so gets a column of its own.
    pub is_extracted: bool,
    pub declared: Declared,
    pub type_override: Option<ColumnType>,
    pub format: Option<TimeFormat>,
    pub number_type: NumberType,
    /// Whether the catalog names it as key or cursor, in whatever sync mode.
    pub is_identifying: bool,
    /// Whether this sync matches rows by it.
    pub is_key: bool,
    pub is_cursor: bool,
    /// The names inside its `STRUCT`. They are settled along with its column's.
    pub members: Vec<MemberName>,
}

impl Field {
    pub(super) fn new(path: FieldPath, declared: Declared, number_type: NumberType) -> Self {
        Self {
            path,
            is_extracted: false,
            declared,
            type_override: None,
            format: None,
            number_type,
            is_identifying: false,
            is_key: false,
            is_cursor: false,
            members: Vec::new(),
        }
    }

    /// A field that has left the catalog, of which only the names are known.
    pub(super) fn departed(known: &FieldColumn) -> Self {
        let field = Self::new(known.path.clone(), declared::at_path(&Value::Null, &[]), NumberType::Auto);
        Self { is_extracted: known.is_extracted, members: known.members.clone(), ..field }
    }

    /// The field's name in messages and in change entries.
    pub fn label(&self) -> String {
        self.path.join(".")
    }

    /// The type of a column that is created for this field.
    pub fn preferred_type(&self) -> ColumnType {
        let is_exact = match self.number_type {
            // Ids past 2^53 must stay apart, and in order.
            NumberType::Auto => self.is_identifying,
            NumberType::Double => false,
            NumberType::Decimal => true,
        };
        let members: Vec<_> =
            self.member_fields().map(|(name, field)| (name.to_owned(), field.preferred_type())).collect();
        match (&self.type_override, self.items()) {
            (Some(chosen), _) => chosen.clone(),
            (_, Some(items)) => ColumnType::List(items.preferred_type().into()),
            _ if !members.is_empty() => ColumnType::Struct(members),
            _ if self.declared.kind == Kind::Number && is_exact => ColumnType::WIDE_DECIMAL,
            _ => self.declared.kind.column_type(),
        }
    }

    /// How many columns DuckDB would store for it in a new table.
    pub fn width(&self) -> usize {
        Self { members: name_members(&self.declared, &[], Naming::Lowercase), ..self.clone() }.preferred_type().width()
    }

    /// The declared members of its `STRUCT`, each with its name there.
    pub(super) fn member_fields(&self) -> impl Iterator<Item = (&str, Self)> {
        let members = if let Some(Nested::Members(members)) = &self.declared.nested { &members[..] } else { &[] };
        members.iter().filter_map(|(key, declared)| {
            let named = self.members.iter().find(|member| member.key == *key)?;
            Some((&*named.name, self.child(key, declared, &named.members)))
        })
    }

    /// The items of its list.
    pub(super) fn items(&self) -> Option<Self> {
        let Some(Nested::Items(declared)) = &self.declared.nested else { return None };
        Some(self.child("[]", declared, &self.members))
    }

    fn child(&self, key: &str, declared: &Declared, members: &[MemberName]) -> Self {
        let path = [&self.path[..], &[key.to_owned()]].concat();
        Self { members: members.to_vec(), ..Self::new(path, declared.clone(), self.number_type) }
    }
}

/// The declared fields in catalog order, then the key and cursor values to extract.
pub(super) fn read_fields(
    stream: &StreamId,
    schema: &Value,
    key: &[FieldPath],
    cursor: &[String],
    uses_key: bool,
    options: &TableOptions,
    warn: &mut impl FnMut(String),
) -> Result<Vec<Field>> {
    let new_field = |path: FieldPath| {
        let read =
            if options.nested_types == NestedTypes::Native { declared::nested_at_path } else { declared::at_path };
        Field::new(path.clone(), read(schema, &path), options.number_type)
    };
    let mut fields: Vec<_> =
        declared::member_names(schema, &[]).into_iter().map(|name| new_field(vec![name])).collect();

    let cursor = (!cursor.is_empty()).then_some((cursor, false));
    for (path, is_key) in key.iter().map(|path| (&path[..], true)).chain(cursor) {
        let (path, is_contradicted) = resolve(schema, path);
        let label = path.join(".");
        match (uses_key && is_contradicted, is_key) {
            // The platform strips undeclared fields, so no record would have a key.
            (true, true) => {
                return Err(Error::config(format!(
                    "The primary key of stream {stream} names the field \"{label}\", which its schema does not declare. \
                     Select that field, or choose another key."
                )));
            }
            (true, false) => warn(format!(
                "The cursor of stream {stream} names the field \"{label}\", which its schema does not declare. \
                 Among records without it, the last to arrive wins."
            )),
            (false, _) => {}
        }
        if uses_key && fields.iter().all(|field| field.path != path) {
            fields.push(Field { is_extracted: true, ..new_field(path.clone()) });
        }
        if let Some(field) = fields.iter_mut().find(|field| field.path == path) {
            field.is_identifying = true;
            field.is_key |= uses_key && is_key;
            field.is_cursor |= uses_key && !is_key;
            // Keys and cursors are compared as they were sent, undeclared members included.
            field.declared.nested = None;
        }
    }
    Ok(fields)
}

/// The path as the schema spells it, and whether it leaves the declared properties anywhere.
fn resolve(schema: &Value, path: &[String]) -> (FieldPath, bool) {
    let (mut resolved, mut is_contradicted) = (Vec::new(), false);
    for key in path {
        let names = declared::member_names(schema, &resolved);
        let found = find_name(&names, key);
        is_contradicted |= found.is_none() && !names.is_empty();
        resolved.push(found.unwrap_or(key).clone());
    }
    (resolved, is_contradicted)
}
