//! Decodes one stream's records into the batch that is being built.

use arrow::datatypes::SchemaRef;
use indexmap::IndexMap;
use uuid::Uuid;

use super::batch::{self, Batch};
use super::builder::Scalar;
use super::changes::{Change, Entry, Meta};
use super::column::{ColumnDecoder, find_at};
use super::keys::Keys;
use super::number;
use super::path::Path;
use crate::plan::columns::{Column, Source};
use crate::plan::run_id::RunId;
use crate::plan::stream_config::StreamConfig;
use crate::protocol::json::Value;
use crate::protocol::message::{Line, Record};
use crate::schema::ColumnType;
use crate::schema::metadata::{DELETED_AT_FIELD, EXTRA};

pub(super) struct RecordDecoder {
    schema: SchemaRef,
    columns: Vec<ColumnDecoder>,
    keys: Keys,
    /// For each top-level field, the columns that it fills, each with the path from the field's value to its own.
    readers: Vec<Vec<(usize, Vec<String>)>>,
    metadata: Metadata,
    changes: Changes,
    rows: usize,
    last_line: u64,
    scratch: String,
}

/// The places of the columns that no field fills, and what goes into them.
struct Metadata {
    raw_id: usize,
    is_raw_id_text: bool,
    extracted_at: usize,
    meta: usize,
    generation: Option<(usize, i64)>,
    whole_record: Option<usize>,
    extra: Option<usize>,
    run: RunId,
    sync_id: i64,
    unchanged_meta: String,
}

/// Keeps account of the values that do not fit.
struct Changes {
    /// Each column's name in change entries.
    labels: Vec<String>,
    /// The current row's entries, each with its column.
    entries: Vec<(usize, Entry)>,
    counts: Vec<u64>,
}

/// Puts values into the columns of one row.
struct RowWriter<'a> {
    columns: &'a mut [ColumnDecoder],
    changes: &'a mut Changes,
    scratch: &'a mut String,
    row: usize,
    line: &'a Line<'a>,
}

impl RecordDecoder {
    pub fn new(columns: &[Column], config: &StreamConfig, run: RunId) -> Self {
        let mut readers: IndexMap<&str, Vec<_>> = IndexMap::new();
        let mut metadata = Metadata {
            raw_id: 0,
            is_raw_id_text: false,
            extracted_at: 0,
            meta: 0,
            generation: None,
            whole_record: None,
            extra: None,
            run,
            sync_id: config.sync_id,
            unchanged_meta: Meta::new(config.sync_id).to_string(),
        };
        for (index, column) in columns.iter().enumerate() {
            let mut read = |field, path| readers.entry(field).or_default().push((index, path));
            match &column.source {
                Source::Field(field) => read(&field.path[0], field.path[1..].to_vec()),
                Source::IsDeletion => read(DELETED_AT_FIELD, Vec::new()),
                Source::WholeRecord => metadata.whole_record = Some(index),
                Source::Extra => metadata.extra = Some(index),
                Source::RawId => {
                    (metadata.raw_id, metadata.is_raw_id_text) = (index, column.column_type != ColumnType::Uuid);
                }
                Source::ExtractedAt => metadata.extracted_at = index,
                Source::Meta => metadata.meta = index,
                Source::Generation => metadata.generation = config.generation.map(|generation| (index, generation)),
            }
        }
        let labels = columns.iter().map(Column::label).collect();
        Self {
            schema: batch::schema(columns),
            columns: columns.iter().map(ColumnDecoder::new).collect(),
            keys: Keys::new(readers.keys().copied()),
            readers: readers.into_values().collect(),
            metadata,
            changes: Changes { labels, entries: Vec::new(), counts: vec![0; columns.len()] },
            rows: 0,
            last_line: 0,
            scratch: String::new(),
        }
    }

    #[inline]
    pub fn decode(&mut self, record: &Record, line: u64) {
        let follows_own_record = self.rows > 0 && self.last_line + 1 == line;
        if !(follows_own_record && record.has_keys_of_previous_line) {
            self.keys.match_members(record.fields);
        }
        let Self { columns, changes, scratch, rows: row, .. } = self;
        let mut writer = RowWriter { columns, changes, scratch, row: *row, line: &record.line };
        for &(field, place) in &self.keys.matched {
            let value = &record.fields[place].value;
            for (column, path) in self.readers[field].iter().filter(|_| !value.is_null()) {
                if path.is_empty() {
                    writer.write(*column, value);
                } else {
                    writer.write_at(*column, value, path);
                }
            }
        }
        if let Some(column) = self.metadata.whole_record {
            writer.write_at(column, &record.whole(), &[]);
        }
        if let Some(column) = self.metadata.extra {
            self.append_extra(column, record);
        }
        self.append_metadata(record, line);
        (self.rows, self.last_line) = (self.rows + 1, line);
    }

    /// Gathers the members that no field takes into one object.
    fn append_extra<'r>(&mut self, column: usize, record: &'r Record) {
        let others = self.keys.others(record.fields);
        if others.is_empty() {
            return;
        }
        let object = |spell: &dyn Fn(&'r str) -> &'r str| {
            let members = others.iter().map(|member| [spell(member.key.text), spell(member.value.text)].join(":"));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        };
        let parsed = object(&|text| text);
        self.columns[column].append(self.rows, Scalar::Text(Value::object(&parsed).compact(&mut self.scratch)));

        let repaired = |text| record.line.before_repair(text);
        if others.iter().any(|member| repaired(member.key.text).or(repaired(member.value.text)).is_some()) {
            let original = object(&|text| repaired(text).unwrap_or(text));
            self.changes.entries.push((column, Entry::new(EXTRA, Change::Altered, &original)));
            self.changes.counts[column] += 1;
        }
    }

    #[inline]
    fn append_metadata(&mut self, record: &Record, line: u64) {
        let Self { columns, metadata, changes, rows: row, .. } = self;
        let raw_id = Uuid::from_u128(metadata.run.raw_id(line));
        if metadata.is_raw_id_text {
            columns[metadata.raw_id].append(*row, Scalar::Text(raw_id.hyphenated().encode_lower(&mut [0; 36])));
        } else {
            columns[metadata.raw_id].append(*row, Scalar::Uuid(raw_id.into_bytes()));
        }
        if let Some((column, generation)) = metadata.generation {
            columns[column].append(*row, Scalar::Int64(generation));
        }

        let now = || record.emitted_at.is_null().then(|| metadata.run.started_at_millis() * 1000);
        match emitted_at_micros(record.emitted_at).or_else(now) {
            Some(micros) => columns[metadata.extracted_at].append(*row, Scalar::Int64(micros)),
            None => {
                changes.add(metadata.extracted_at, Change::OutOfRange, &Path::Root, record.emitted_at, &record.line)
            }
        }

        let mut entries = if record.meta.is_null() { Vec::new() } else { Entry::parse_all(record.meta.get("changes")) };
        if entries.is_empty() && changes.entries.is_empty() {
            return columns[metadata.meta].append(*row, Scalar::Text(&metadata.unchanged_meta));
        }
        changes.entries.sort_by_key(|(column, _)| *column);
        entries.extend(changes.entries.drain(..).map(|(_, entry)| entry));
        let meta = Meta { entries, ..Meta::new(metadata.sync_id) };
        columns[metadata.meta].append(*row, Scalar::Text(&meta.to_string()));
    }

    /// The rows since the last call, if there are any.
    pub fn take_batch(&mut self) -> Option<Batch> {
        let rows = Some(std::mem::take(&mut self.rows)).filter(|rows| *rows > 0)?;
        self.scratch = String::new();
        let arrays = self.columns.iter_mut().map(|column| column.finish(rows));
        let counts = self.changes.counts.iter_mut().map(std::mem::take);
        let mut batch = Batch {
            rows: batch::assemble(&self.schema, arrays, rows).expect("the schema and the arrays have the same columns"),
            changes: counts.enumerate().filter(|(_, count)| *count > 0).collect(),
            undeclared_keys: std::mem::take(&mut self.keys.undeclared),
        };
        if self.metadata.whole_record.or(self.metadata.extra).is_some() {
            batch.undeclared_keys.clear();
        }
        Some(batch)
    }
}

impl RowWriter<'_> {
    #[inline(always)]
    fn write(&mut self, column: usize, value: &Value) {
        let mut report = |change, path: &Path, value: Value| self.changes.add(column, change, path, value, self.line);
        let change = self.columns[column].decode(self.row, *value, self.scratch, &mut report);
        // A lone surrogate has become U+FFFD.
        if let Some(change) = change.or_else(|| self.line.before_repair(value.text).map(|_| Change::Altered)) {
            report(change, &Path::Root, *value);
        }
    }

    #[inline(never)]
    fn write_at(&mut self, column: usize, value: &Value, path: &[String]) {
        find_at(*value, path, &mut |found| match found {
            Ok(value) => self.write(column, &value),
            Err(value) => self.changes.add(column, Change::Invalid, &Path::Root, value, self.line),
        });
    }
}

impl Changes {
    #[cold]
    fn add(&mut self, column: usize, change: Change, path: &Path, value: Value, line: &Line) {
        let mut scratch = String::new();
        let original = line.before_repair(value.text).unwrap_or_else(|| value.compact(&mut scratch));
        self.entries.push((column, Entry::new(&path.label(&self.labels[column], &self.labels), change, original)));
        self.counts[column] += 1;
    }
}

/// `None` for a time that is missing, or outside the years 1 to 9999.
#[inline]
fn emitted_at_micros(emitted_at: Value) -> Option<i64> {
    let text = emitted_at.content();
    let thousandths = match text.parse::<i64>() {
        Ok(whole) => whole.checked_mul(1000)?,
        Err(_) => number::scaled(&text, 3).value()?.try_into().ok()?,
    };
    match thousandths / 1000 {
        // PyAirbyte's cache sends seconds. As milliseconds, these would lie in early 1970.
        1_000_000_000..=10_000_000_000 => Some(thousandths * 1000),
        -62_135_596_800_000..=253_402_300_799_999 => Some(thousandths),
        _ => None,
    }
}
