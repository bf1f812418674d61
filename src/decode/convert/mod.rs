//! Converts stored or journaled rows to other columns.
//!
//! A value is spelled as JSON and decoded like input, so the same values fit, and the same change
//! entries record those that do not.

mod input;
mod metas;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::SchemaRef;

use super::batch;
use super::changes::{Change, Entry};
use super::column::{ColumnDecoder, find_at};
use super::path::Path;
use crate::error::{Error, Result};
use crate::plan::bookkeeping::FieldColumn;
use crate::plan::columns::{Column, Source};
use crate::plan::stream_config::Field;
use crate::protocol::json::Value;
use crate::schema::ColumnType;
use crate::schema::metadata::META;
use crate::schema::table::TableColumn;
use input::Input;
use metas::Metas;

pub struct Converter {
    schema: SchemaRef,
    outputs: Vec<Output>,
    /// What change entries call each column.
    labels: Vec<String>,
    /// The place of `_airbyte_meta` in the input, and in the output.
    meta: (Option<usize>, Option<usize>),
    changed_values: u64,
}

enum Output {
    Null,
    Unchanged(usize),
    Decoded(Box<Decoded>),
}

struct Decoded {
    decoder: ColumnDecoder,
    label: String,
    /// Whether it is a key that must fit. A new entry's original would not be spelled as the source spells it.
    must_fit: bool,
    /// The input column of the same name.
    own: Option<Input>,
    /// Columns that hold the value inside theirs, each with the path to it.
    parents: Vec<(Input, Vec<String>)>,
}

impl Converter {
    /// A column of the same name and type passes through. `fields` tells which field each column holds.
    pub fn new(from: &[TableColumn], to: &[Column], fields: &[FieldColumn]) -> Self {
        Self::build(from, to, fields, false)
    }

    /// Decodes the fields among `to` anew, even those whose type stays.
    pub fn refilling(from: &[TableColumn], to: &[Column], fields: &[FieldColumn]) -> Self {
        Self::build(from, to, fields, true)
    }

    fn build(from: &[TableColumn], to: &[Column], fields: &[FieldColumn], refills: bool) -> Self {
        let place = |name: &str| from.iter().position(|column| column.name.eq_ignore_ascii_case(name));
        let input = |index: usize| {
            let TableColumn { name, column_type, .. } = &from[index];
            let (own, others): (Vec<_>, _) = fields.iter().partition(|field| field.column.eq_ignore_ascii_case(name));
            let labels = |fields: &[&FieldColumn]| fields.iter().map(|field| field.path.join(".")).collect();
            Input {
                index,
                column_type: column_type.clone(),
                labels: labels(&own),
                other_labels: labels(&others),
                members: own.last().map_or_else(Vec::new, |field| field.members.clone()),
            }
        };
        let output = |column: &Column| {
            let own = place(&column.name);
            let field = if let Source::Field(field) = &column.source { Some(field) } else { None };
            // These may have been stored under other rules, which their type does not show.
            let may_be_stale =
                |field: &Field| field.format.is_some() || (field.is_key && column.column_type == ColumnType::Json);
            let is_refilled = field.is_some_and(|field| refills || may_be_stale(field));
            if let Some(index) = own.filter(|&index| from[index].column_type == column.column_type && !is_refilled) {
                return Output::Unchanged(index);
            }
            let parents = column.parents(fields).into_iter();
            let parents: Vec<_> = parents.filter_map(|(name, path)| Some((input(place(name)?), path))).collect();
            if own.is_none() && parents.is_empty() {
                return Output::Null;
            }
            let (decoder, label) = (ColumnDecoder::new(column), column.label());
            let must_fit = refills && field.is_some_and(|field| field.is_key);
            let mut own = own.map(input);
            own.iter_mut().for_each(|own| own.labels.push(label.clone()));
            Output::Decoded(Box::new(Decoded { decoder, label, must_fit, own, parents }))
        };
        Self {
            schema: batch::schema(to),
            outputs: to.iter().map(output).collect(),
            labels: fields.iter().map(|field| field.path.join(".")).collect(),
            meta: (place(META), to.iter().position(|column| column.name.eq_ignore_ascii_case(META))),
            changed_values: 0,
        }
    }

    /// `rows` has the columns `from`, in order.
    pub fn convert(&mut self, rows: &RecordBatch) -> Result<RecordBatch> {
        let mut metas = Metas::new(self.meta.0.and_then(|index| rows.column(index).as_string_opt()));
        let mut arrays = Vec::new();
        for output in &mut self.outputs {
            arrays.push(match output {
                Output::Null => None,
                Output::Unchanged(index) => Some(Arc::clone(rows.column(*index))),
                Output::Decoded(column) => column.convert(rows, &mut metas, &self.labels, &mut self.changed_values)?,
            });
        }
        if let Some(index) = self.meta.1 {
            arrays[index] = metas.finish(arrays[index].take(), rows.num_rows());
        }
        batch::assemble(&self.schema, arrays.into_iter(), rows.num_rows()).map_err(Error::bug)
    }

    /// How many of the values so far fit their old columns but not their new ones.
    pub fn changed_values(&self) -> u64 {
        self.changed_values
    }
}

impl Decoded {
    fn convert(
        &mut self,
        rows: &RecordBatch,
        metas: &mut Metas,
        labels: &[String],
        changed_values: &mut u64,
    ) -> Result<Option<ArrayRef>> {
        let (mut own_text, mut parent_text, mut scratch) = (String::new(), String::new(), String::new());
        let mut entries = Vec::new();
        for row in 0..rows.num_rows() {
            let mut originals = Vec::new();
            let mut is_stored = false;
            if let Some(own) = &self.own {
                originals = own.read(rows, row, metas, &mut own_text)?;
                is_stored = rows.column(own.index).is_valid(row) && originals.is_empty();
                // A stored date is spelled the usual way, which a user's format might misread.
                self.decoder.use_format(!(is_stored && own.column_type.is_temporal()));
            }
            let mut decode = |text: &str, path: &[String]| {
                let value = Value::parse(text).map_err(|_| Error::bug("a stored value was spelled as invalid JSON"))?;
                let mut report = |change, path: &Path, value: Value| {
                    entries.push(Entry::new(
                        &path.label(&self.label, labels),
                        change,
                        value.compact(&mut String::new()),
                    ));
                };
                let mut is_found = false;
                find_at(value, path, &mut |found| {
                    is_found = true;
                    let (Ok(value) | Err(value)) = found;
                    let decoded = found.map(|value| self.decoder.decode(row, value, &mut scratch, &mut report));
                    if let Some(change) = decoded.unwrap_or(Some(Change::Invalid)) {
                        report(change, &Path::Root, value);
                    }
                });
                Ok::<_, Error>(is_found)
            };

            // The original of a nested field may be a parent that was no object, so parents come before it.
            let mut is_found = false;
            for (parent, path) in self.parents.iter().filter(|_| !is_stored) {
                parent.read(rows, row, metas, &mut parent_text)?;
                is_found = is_found || decode(&parent_text, path)?;
            }
            if !is_found && self.own.is_some() {
                decode(&own_text, &[])?;
            }
            if is_stored && self.must_fit && !entries.is_empty() {
                return Err(Error::config(format!(
                    "A stored value of the primary key \"{}\" does not fit its new type, so it would no longer match. \
                     Choose a wider type in column_types, or refresh the stream and remove its records.",
                    self.label
                )));
            }
            *changed_values += entries.len().saturating_sub(originals.len()) as u64;
            metas.remove(row, originals);
            entries.drain(..).for_each(|entry| metas.add(row, entry));
        }
        Ok(self.decoder.finish(rows.num_rows()))
    }
}
