//! The option `column_types`: which fields each entry names, and the entry that would keep a field's values whole.

use serde_json::{Value, json};
use wildmatch::WildMatchPattern;

use super::columns::{Column, Source};
use super::evolution::keeps_keys_matching;
use super::names::{find_name, normalize};
use super::stream_config::{Field, StreamConfig};
use crate::config::TypeOverride;
use crate::error::{Error, Result};
use crate::schema::{ColumnType, TimeFormat};

/// `*` is the only wildcard.
type Pattern = WildMatchPattern<'*', '\0'>;

/// Where several entries name a field, an exact field name wins, then an exact stream name, then the later entry.
pub(super) fn apply(
    entries: &[TypeOverride],
    streams: &mut [StreamConfig],
    warn: &mut impl FnMut(String),
) -> Result<()> {
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_by_key(|entry| (!entry.field.contains('*'), !entry.stream.contains('*')));
    for entry in entries {
        let named = format!("field \"{}\" of stream \"{}\"", entry.field, entry.stream);
        let format = entry.format.as_deref().map(|text| TimeFormat::new(text, &entry.column_type)).transpose();
        let format = format.map_err(|fault| {
            Error::config(format!("In column_types, the format for {named} {fault}. Correct or remove it."))
        })?;
        let fields: Vec<_> = streams.iter_mut().flat_map(|stream| fields_named_by(entry, stream)).collect();
        if fields.is_empty() {
            warn(format!("column_types names {named}, which is not in this catalog."));
        }
        for field in fields {
            (field.type_override, field.format) = (Some(entry.column_type.clone()), format.clone());
        }
    }
    Ok(())
}

fn fields_named_by<'a>(entry: &TypeOverride, stream: &'a mut StreamConfig) -> Vec<&'a mut Field> {
    let is_in_namespace = entry.namespace.is_none() || entry.namespace == stream.id.namespace;
    if !is_in_namespace || !Pattern::new(&entry.stream).matches(&stream.id.name) {
        return Vec::new();
    }
    let labels: Vec<String> = stream.fields.iter().map(Field::label).collect();
    let pattern = Pattern::new(&entry.field);
    let only = (!entry.field.contains('*')).then(|| find_name(&labels, &entry.field));
    let is_named = |label: &String| match only {
        Some(only) => only == Some(label),
        None => pattern.matches(label) || pattern.matches(&normalize(label)),
    };
    stream.fields.iter_mut().zip(&labels).filter(|(_, label)| is_named(label)).map(|(field, _)| field).collect()
}

/// An entry under which the column would store every value as it was sent, if there is one.
pub fn entry_to_keep_values(stream: &StreamConfig, column: &Column) -> Option<Value> {
    let Source::Field(field) = &column.source else { return None };
    let wider = if column.column_type.is_nested() { ColumnType::Json } else { ColumnType::Varchar };
    if column.column_type.is_textual() || (field.is_key && !keeps_keys_matching(&column.column_type, &wider)) {
        return None;
    }
    let mut entry = json!({"stream": stream.id.name, "field": field.label(), "type": wider.to_string()});
    if let Some(namespace) = &stream.id.namespace {
        entry["namespace"] = json!(namespace);
    }
    Some(entry)
}
