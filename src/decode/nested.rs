//! Decodes objects into `STRUCT` columns and arrays into lists, in one pass over their text.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder, ListArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{Field, FieldRef};
use foldhash::HashMap;

use super::changes::Change;
use super::column::Report;
use super::path::{Path, Segment};
use super::scalar::ScalarDecoder;
use crate::plan::bookkeeping::MemberName;
use crate::protocol::json::{Kind, Scanner, SyntaxError, Value};
use crate::schema::ColumnType;

pub(super) struct NestedDecoder {
    contents: Contents,
    /// A bit for each row so far, set unless it is NULL.
    validity: BooleanBufferBuilder,
}

enum Contents {
    Struct {
        /// Each with its key in the source.
        members: Vec<(String, Child)>,
        by_key: HashMap<String, usize>,
    },
    List {
        items: Box<Child>,
        /// Where each row's items start, and where the last row's end.
        offsets: Vec<i32>,
    },
}

/// The decoder of a struct's member, or of a list's items.
struct Child {
    field: FieldRef,
    decoder: Decoder,
}

enum Decoder {
    Scalar(ScalarDecoder),
    Nested(NestedDecoder),
}

impl NestedDecoder {
    /// `names` gives the source's key for each member of the struct, or of the structs in the list.
    pub fn new(column_type: &ColumnType, names: &[MemberName]) -> Self {
        let contents = match column_type {
            ColumnType::List(item) => Contents::List {
                items: Box::new(Child::new(Field::LIST_FIELD_DEFAULT_NAME, item, names)),
                offsets: vec![0],
            },
            _ => {
                let member = |(name, member_type): &(String, ColumnType)| {
                    let (key, names) = MemberName::key_of(name, names);
                    (key.to_owned(), Child::new(name, member_type, names))
                };
                let members: Vec<_> = column_type.members().iter().map(member).collect();
                let by_key = members.iter().enumerate().map(|(index, (key, _))| (key.clone(), index)).collect();
                Contents::Struct { members, by_key }
            }
        };
        Self { contents, validity: BooleanBufferBuilder::new(0) }
    }

    /// Returns how the value was changed as a whole, and reports the changes inside it.
    pub fn decode(
        &mut self,
        row: usize,
        value: Value,
        scratch: &mut String,
        report: &mut impl Report,
    ) -> Option<Change> {
        self.decode_value(row, value, &Path::Root, scratch, report)
    }

    fn kind(&self) -> Kind {
        if matches!(self.contents, Contents::List { .. }) { Kind::Array } else { Kind::Object }
    }

    fn decode_value(
        &mut self,
        row: usize,
        value: Value,
        path: &Path,
        scratch: &mut String,
        report: &mut impl Report,
    ) -> Option<Change> {
        value.with_unpacked(self.kind(), |container| {
            let Some(container) = container else { return Some(Change::Invalid) };
            let mut rewritten = String::new();
            let scanner = &mut Scanner::new(container.without_duplicate_keys(&mut rewritten));
            self.scan(row, scanner, path, scratch, report).expect("the scanner has checked this value");
            None
        })
    }

    /// Takes the scanner's next value, which must be of this decoder's kind.
    fn scan(
        &mut self,
        row: usize,
        scanner: &mut Scanner,
        path: &Path,
        scratch: &mut String,
        report: &mut impl Report,
    ) -> Result<(), SyntaxError> {
        self.pad(row);
        self.validity.append(true);
        match &mut self.contents {
            Contents::Struct { members, by_key } => {
                // Keys mostly come in catalog order, so the next member is tried before any hashing.
                let mut next = 0;
                scanner.each_member(|scanner, key| {
                    let key = key.content();
                    let path = Path::Child(path, Segment::Key(&key));
                    let is_next = members.get(next).is_some_and(|(expected, _)| *expected == key);
                    let Some(index) = (if is_next { Some(next) } else { by_key.get(&*key).copied() }) else {
                        let undeclared = scanner.value()?;
                        if !undeclared.is_null() {
                            report(Change::Invalid, &path, undeclared);
                        }
                        return Ok(());
                    };
                    next = index + 1;
                    members[index].1.scan(row, scanner, &path, scratch, report)
                })
            }
            Contents::List { items, offsets } => {
                let (start, mut index) = (offsets[row] as usize, 0);
                scanner.each_item(|scanner| {
                    items.scan(start + index, scanner, &Path::Child(path, Segment::Index(index)), scratch, report)?;
                    index += 1;
                    Ok(())
                })?;
                offsets.push((start + index) as i32);
                Ok(())
            }
        }
    }

    /// Adds NULLs up to `rows`.
    #[inline]
    fn pad(&mut self, rows: usize) {
        let length = self.validity.len();
        if length < rows {
            self.validity.append_n(rows - length, false);
            if let Contents::List { offsets, .. } = &mut self.contents {
                offsets.resize(rows + 1, offsets[length]);
            }
        }
    }

    /// The array for a batch of `rows` rows, unless it is NULL throughout.
    pub fn finish(&mut self, rows: usize) -> Option<ArrayRef> {
        if self.validity.is_empty() {
            return None;
        }
        self.pad(rows);
        let validity = std::mem::replace(&mut self.validity, BooleanBufferBuilder::new(0)).finish_cloned();
        let nulls = Some(NullBuffer::new(validity)).filter(|nulls| nulls.null_count() > 0);
        Some(match &mut self.contents {
            Contents::Struct { members, .. } => {
                let fields = members.iter().map(|(_, member)| Arc::clone(&member.field)).collect();
                let arrays = members.iter_mut().map(|(_, member)| member.finish(rows)).collect();
                Arc::new(StructArray::new(fields, arrays, nulls))
            }
            Contents::List { items, offsets } => {
                let values = items.finish(offsets[rows] as usize);
                let offsets = OffsetBuffer::new(std::mem::replace(offsets, vec![0]).to_vec().into());
                Arc::new(ListArray::new(Arc::clone(&items.field), offsets, values, nulls))
            }
        })
    }
}

impl Child {
    fn new(name: &str, column_type: &ColumnType, names: &[MemberName]) -> Self {
        let decoder = if column_type.is_nested() {
            Decoder::Nested(NestedDecoder::new(column_type, names))
        } else {
            Decoder::Scalar(ScalarDecoder::for_member(column_type))
        };
        Self { field: Arc::new(column_type.arrow_field(name)), decoder }
    }

    /// Takes the scanner's next value.
    #[inline(always)]
    fn scan(
        &mut self,
        row: usize,
        scanner: &mut Scanner,
        path: &Path,
        scratch: &mut String,
        report: &mut impl Report,
    ) -> Result<(), SyntaxError> {
        if let Decoder::Nested(decoder) = &mut self.decoder
            && scanner.peek()? == decoder.kind()
        {
            return decoder.scan(row, scanner, path, scratch, report);
        }
        let value = scanner.value()?;
        let change = match &mut self.decoder {
            _ if value.is_null() => None,
            Decoder::Scalar(decoder) => decoder.decode(row, value, scratch),
            Decoder::Nested(decoder) => decoder.decode_value(row, value, path, scratch, report),
        };
        if let Some(change) = change {
            report(change, path, value);
        }
        Ok(())
    }

    fn finish(&mut self, rows: usize) -> ArrayRef {
        let array = match &mut self.decoder {
            Decoder::Scalar(decoder) => decoder.builder.finish(rows),
            Decoder::Nested(decoder) => decoder.finish(rows),
        };
        array.unwrap_or_else(|| new_null_array(self.field.data_type(), rows))
    }
}
