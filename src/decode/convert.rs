//! Converts stored or journaled rows to other columns.
//!
//! A value is spelled as JSON and decoded like input, so the same values fit, and the same change
//! entries record those that do not.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::SchemaRef;

use super::batch;
use super::changes::{Entry, Meta};
use super::column::ColumnDecoder;
use super::spell::spell;
use crate::error::{Error, Result};
use crate::plan::bookkeeping::FieldColumn;
use crate::plan::columns::{Column, Source};
use crate::protocol::json::Value;
use crate::schema::ColumnType;
use crate::schema::metadata::{DELETED_AT_FIELD, META, WHOLE_RECORD};
use crate::schema::table::TableColumn;

pub struct Converter {
    schema: SchemaRef,
    outputs: Vec<Output>,
    /// The place of `_airbyte_meta` in the input, and in the output.
    meta: (Option<usize>, Option<usize>),
}

enum Output {
    Null,
    Unchanged(usize),
    Decoded(Box<Decoded>),
}

struct Decoded {
    decoder: ColumnDecoder,
    /// The input column of the same name.
    own: Option<Input>,
    /// Columns that hold the value inside theirs, each with the path to it.
    parents: Vec<(Input, Vec<String>)>,
    /// What change entries call the column: its present name, then any former ones.
    labels: Vec<String>,
}

struct Input {
    index: usize,
    column_type: ColumnType,
    labels: Vec<String>,
}

impl Converter {
    /// `fields` tells which field each column of `from` holds.
    pub fn new(from: &[TableColumn], to: &[Column], fields: &[FieldColumn]) -> Self {
        let input = |name: &str| {
            let index = from.iter().position(|column| column.name.eq_ignore_ascii_case(name))?;
            Some(Input { index, column_type: from[index].column_type.clone(), labels: labels(name, fields) })
        };
        let parents = |path: &[String]| {
            let parent = fields.iter().rfind(|field| !field.is_extracted && field.path == path[..1]);
            let places = parent.map(|parent| (&*parent.column, &path[1..])).into_iter().chain([(WHOLE_RECORD, path)]);
            places.filter_map(|(name, path)| Some((input(name)?, path.to_vec()))).collect::<Vec<_>>()
        };
        let output = |column: &Column| {
            let own = input(&column.name);
            if let Some(own) = own.as_ref().filter(|own| own.column_type == column.column_type) {
                return Output::Unchanged(own.index);
            }
            let mut parents = match &column.source {
                Source::Field(field) if field.is_key || field.is_cursor => parents(&field.path),
                Source::IsDeletion => parents(&[DELETED_AT_FIELD.to_owned()]),
                _ => Vec::new(),
            };
            parents.retain(|(parent, _)| own.as_ref().is_none_or(|own| own.index != parent.index));
            if own.is_none() && parents.is_empty() {
                return Output::Null;
            }
            let labels = [column.label()].into_iter().chain(labels(&column.name, fields)).collect();
            Output::Decoded(Box::new(Decoded { decoder: ColumnDecoder::new(column), own, parents, labels }))
        };
        Self {
            schema: batch::schema(to),
            outputs: to.iter().map(output).collect(),
            meta: (input(META).map(|meta| meta.index), to.iter().position(|column| column.name == META)),
        }
    }

    /// `rows` has the columns `from`, in order.
    pub fn convert(&mut self, rows: &RecordBatch) -> Result<RecordBatch> {
        let texts = self.meta.0.and_then(|index| rows.column(index).as_string_opt::<i32>());
        let mut metas = Metas { texts, parsed: vec![None; rows.num_rows()], is_edited: vec![false; rows.num_rows()] };
        let mut arrays = Vec::new();
        for output in &mut self.outputs {
            arrays.push(match output {
                Output::Null => None,
                Output::Unchanged(index) => Some(Arc::clone(rows.column(*index))),
                Output::Decoded(column) => column.convert(rows, &mut metas)?,
            });
        }
        if let Some(index) = self.meta.1 {
            arrays[index] = metas.write_over(arrays[index].take());
        }
        batch::assemble(&self.schema, arrays.into_iter(), rows.num_rows()).map_err(Error::bug)
    }
}

/// The names that the column's field has had.
fn labels(column: &str, fields: &[FieldColumn]) -> Vec<String> {
    let own = fields.iter().filter(|field| field.column.eq_ignore_ascii_case(column));
    own.map(|field| field.path.join(".")).collect()
}

impl Decoded {
    fn convert(&mut self, rows: &RecordBatch, metas: &mut Metas) -> Result<Option<ArrayRef>> {
        let (mut text, mut scratch) = (String::new(), String::new());
        for row in 0..rows.num_rows() {
            let Some(path) = self.read(rows, row, metas, &mut text)? else { continue };
            if let Some(entry) = metas.find(row, &self.labels) {
                metas.edit(row).entries.remove(entry);
            }
            let value = Value::parse(&text).map_err(|_| Error::bug("a stored value was spelled as invalid JSON"))?;
            let path = path.map_or(&[][..], |parent| &self.parents[parent].1);
            self.decoder.decode_at(row, value, path, &mut scratch, &mut |change, value| {
                if let Some(change) = change {
                    metas.edit(row).entries.push(Entry::new(
                        &self.labels[0],
                        change,
                        value.compact(&mut String::new()),
                    ));
                }
            });
        }
        Ok(self.decoder.finish(rows.num_rows()))
    }

    /// Puts the best source of the row's value into `text`, if there is any, and says which parent that is.
    fn read(
        &self,
        rows: &RecordBatch,
        row: usize,
        metas: &mut Metas,
        text: &mut String,
    ) -> Result<Option<Option<usize>>> {
        // The original of a nested field may be a parent that was no object, so the parent is asked first.
        let has_value = |own: &&Input| rows.column(own.index).is_valid(row);
        if self.own.as_ref().filter(has_value).is_none() {
            for (place, (parent, _)) in self.parents.iter().enumerate() {
                if parent.read(rows, row, metas, text)? {
                    return Ok(Some(Some(place)));
                }
            }
        }
        let Some(own) = &self.own else { return Ok(None) };
        Ok(own.read(rows, row, metas, text)?.then_some(None))
    }
}

impl Input {
    /// Puts the value into `text` as it was sent if that is known, else as it is stored. False if it is NULL.
    fn read(&self, rows: &RecordBatch, row: usize, metas: &mut Metas, text: &mut String) -> Result<bool> {
        text.clear();
        match metas.find(row, &self.labels).and_then(|entry| metas.get(row).entries[entry].original.as_ref()) {
            Some(original) => text.push_str(original),
            None => spell(rows.column(self.index), &self.column_type, row, text)?,
        }
        Ok(text != "null")
    }
}

/// A batch's `_airbyte_meta`, each parsed when it is first needed.
struct Metas<'a> {
    texts: Option<&'a StringArray>,
    parsed: Vec<Option<Meta>>,
    is_edited: Vec<bool>,
}

impl<'a> Metas<'a> {
    fn text(&self, row: usize) -> &'a str {
        self.texts.filter(|texts| texts.is_valid(row)).map_or("", |texts| texts.value(row))
    }

    fn get(&mut self, row: usize) -> &mut Meta {
        let text = self.text(row);
        self.parsed[row].get_or_insert_with(|| Meta::parse(text))
    }

    fn edit(&mut self, row: usize) -> &mut Meta {
        self.is_edited[row] = true;
        self.get(row)
    }

    /// The place of the entry for one of `labels` whose original can be decoded. One with a lone surrogate cannot.
    fn find(&mut self, row: usize, labels: &[String]) -> Option<usize> {
        self.text(row).contains(r#""original""#).then_some(())?;
        self.get(row).entries.iter().position(|entry| {
            labels.contains(&entry.field) && entry.original.as_ref().is_some_and(|text| Value::parse(text).is_ok())
        })
    }

    fn write_over(mut self, unedited: Option<ArrayRef>) -> Option<ArrayRef> {
        if !self.is_edited.contains(&true) {
            return unedited;
        }
        let unedited = unedited.as_ref().and_then(|texts| texts.as_string_opt::<i32>());
        let texts = (0..self.is_edited.len()).map(|row| match self.is_edited[row] {
            true => Some(self.get(row).to_string()),
            false => unedited.filter(|texts| texts.is_valid(row)).map(|texts| texts.value(row).to_owned()),
        });
        Some(Arc::new(texts.collect::<StringArray>()))
    }
}
