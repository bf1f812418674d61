//! Reads a stored value as the JSON that was sent for it, with the originals of its change entries put back.

use arrow::array::{Array, AsArray, RecordBatch};

use super::metas::Metas;
use crate::decode::path::{self, Segment};
use crate::decode::spell::spell;
use crate::error::Result;
use crate::plan::bookkeeping::MemberName;
use crate::protocol::json::{Value, write_quoted};
use crate::schema::ColumnType;

/// One of the columns to convert from.
pub(super) struct Input {
    pub index: usize,
    pub column_type: ColumnType,
    /// The names that its field has had in change entries.
    pub labels: Vec<String>,
    /// Names of other columns, which look like paths inside this one.
    pub other_labels: Vec<String>,
    pub members: Vec<MemberName>,
}

/// An original, and its path from the value that is being spelled.
type Original<'a> = (&'a [Segment<String>], &'a str);

impl Input {
    /// Puts the row's value into `text`, and returns the places of the entries whose originals it holds.
    pub fn read(&self, rows: &RecordBatch, row: usize, metas: &mut Metas, text: &mut String) -> Result<Vec<usize>> {
        let found: Vec<_> = (metas.entries_with_originals(row).iter().enumerate())
            .filter_map(|(place, entry)| {
                // One with a lone surrogate cannot be decoded, so its entry stays.
                let original = entry.original.as_deref().filter(|original| Value::parse(original).is_ok())?;
                Some((place, self.path_of(&entry.field)?, original))
            })
            .collect();
        let originals: Vec<Original> = found.iter().map(|(_, path, original)| (&path[..], *original)).collect();
        let mut unused = vec![true; found.len()];
        text.clear();
        let mut writer = Writer {
            out: text,
            used: &mut |original| {
                let place = originals.iter().position(|(_, other)| std::ptr::eq(*other, original));
                place.into_iter().for_each(|place| unused[place] = false);
            },
        };
        writer.write(rows.column(self.index), &self.column_type, &self.members, row, &originals)?;
        Ok(found.iter().zip(unused).filter(|(_, is_unused)| !is_unused).map(|((place, ..), _)| *place).collect())
    }

    fn path_of(&self, field: &String) -> Option<Vec<Segment<String>>> {
        let path = self.labels.iter().find_map(|label| path::parse(field, label))?;
        (path.is_empty() || !self.other_labels.contains(field)).then_some(path)
    }
}

struct Writer<'a> {
    out: &'a mut String,
    /// Hears of each original that is written.
    used: &'a mut dyn FnMut(&str),
}

impl Writer<'_> {
    fn write(
        &mut self,
        array: &dyn Array,
        column_type: &ColumnType,
        names: &[MemberName],
        row: usize,
        originals: &[Original],
    ) -> Result<()> {
        if let Some((_, original)) = originals.iter().find(|(path, _)| path.is_empty()) {
            self.write_original(original);
            return Ok(());
        }
        match column_type {
            ColumnType::List(item_type) if array.is_valid(row) => {
                let items = array.as_list::<i32>().value(row);
                self.out.push('[');
                for index in 0..items.len() {
                    self.out.push_str(if index > 0 { "," } else { "" });
                    self.write(&items, item_type, names, index, &inside(originals, |at| *at == Segment::Index(index)))?;
                }
                self.out.push(']');
            }
            ColumnType::Struct(members) if array.is_valid(row) => {
                self.out.push('{');
                let mut undeclared = originals.to_vec();
                for ((name, member_type), values) in members.iter().zip(array.as_struct().columns()) {
                    let (key, names) = MemberName::key_of(name, names);
                    let is_member = |at: &Segment<String>| matches!(at, Segment::Key(other) if other == key);
                    let originals = inside(originals, is_member);
                    undeclared.retain(|(path, _)| !is_member(&path[0]));
                    if values.is_valid(row) || !originals.is_empty() {
                        self.write_key(key);
                        self.write(values, member_type, names, row, &originals)?;
                    }
                }
                for (path, original) in undeclared {
                    if let [Segment::Key(key)] = path {
                        self.write_key(key);
                        self.write_original(original);
                    }
                }
                self.out.push('}');
            }
            _ => spell(array, column_type, row, self.out)?,
        }
        Ok(())
    }

    fn write_key(&mut self, key: &str) {
        self.out.push_str(if self.out.ends_with('{') { "" } else { "," });
        write_quoted(key, self.out);
        self.out.push(':');
    }

    fn write_original(&mut self, original: &str) {
        self.out.push_str(original);
        (self.used)(original);
    }
}

/// The originals that lie in the child which `is_child` picks, with their paths from there.
fn inside<'a>(originals: &[Original<'a>], is_child: impl Fn(&Segment<String>) -> bool) -> Vec<Original<'a>> {
    originals.iter().filter(|(path, _)| is_child(&path[0])).map(|(path, original)| (&path[1..], *original)).collect()
}
