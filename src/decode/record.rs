//! Decodes one stream's records into the batch that is being built.

use indexmap::IndexMap;

use super::batch::Batch;
use super::changes::{Change, Fit, MetaWriter};
use super::column::ColumnDecoder;
use super::keys::Keys;
use super::number;
use super::values::{self, Cell};
use crate::plan::StreamPlan;
use crate::plan::bookkeeping::RunId;
use crate::plan::columns::{Column, Source};
use crate::protocol::json::{Kind, Value};
use crate::protocol::message::{Line, Record};
use crate::schema::metadata::DELETED_AT_FIELD;

pub(super) struct RecordDecoder {
    keys: Keys,
    /// For each top-level field, the columns that it feeds.
    targets: Vec<Vec<Target>>,
    own: OwnColumns,
    run: RunId,
    rows: RowWriter,
    lines: Vec<u64>,
}

struct Target {
    column: usize,
    /// Leads from the field's value to the column's.
    path: Vec<String>,
}

/// The places of the columns that no field feeds.
#[derive(Default)]
struct OwnColumns {
    extracted_at: usize,
    meta: usize,
    whole_record: Option<usize>,
}

/// Puts values into their columns, and keeps account of those that do not fit.
struct RowWriter {
    columns: Vec<ColumnDecoder>,
    /// Each column's name in change entries.
    labels: Vec<String>,
    row: u32,
    /// The current row's changes, by column, with the original text.
    changes: Vec<(usize, Change, String)>,
    change_counts: Vec<u64>,
    meta: MetaWriter,
    scratch: String,
}

impl RecordDecoder {
    pub fn new(plan: &StreamPlan, run: RunId) -> Self {
        let mut targets: IndexMap<&str, Vec<Target>> = IndexMap::new();
        let mut own = OwnColumns::default();
        for (column, Column { source, .. }) in plan.columns.iter().enumerate() {
            let mut feed = |field, path| targets.entry(field).or_default().push(Target { column, path });
            match source {
                Source::Field(field) => feed(&field.path[0], field.path[1..].to_vec()),
                Source::IsDeletion => feed(DELETED_AT_FIELD, Vec::new()),
                Source::WholeRecord => own.whole_record = Some(column),
                Source::ExtractedAt => own.extracted_at = column,
                Source::Meta => own.meta = column,
                Source::RawId | Source::Generation => {}
            }
        }
        let keys = Keys::new(targets.keys().copied());
        Self { keys, targets: targets.into_values().collect(), own, run, rows: RowWriter::new(plan), lines: Vec::new() }
    }

    #[inline]
    pub fn decode(&mut self, record: &Record, line: u64) {
        let follows_own_record = self.lines.last().is_some_and(|last| last + 1 == line);
        if !(follows_own_record && record.has_keys_of_previous_line) {
            self.keys.match_members(record.fields);
        }
        let rows = &mut self.rows;
        rows.row = self.lines.len() as u32;
        self.lines.push(line);

        for &(field, place) in &self.keys.matched {
            let value = record.fields[place].value;
            for Target { column, path } in self.targets[field].iter().filter(|_| !value.is_null()) {
                if path.is_empty() {
                    rows.write(*column, value, &record.line);
                } else {
                    rows.write_nested(*column, value, path, &record.line);
                }
            }
        }
        if let Some(column) = self.own.whole_record {
            rows.write_nested(column, record.whole(), &[], &record.line);
        }

        let now = || record.emitted_at.is_null().then(|| self.run.started_at_millis() * 1000);
        match emitted_at_micros(record.emitted_at).or_else(now) {
            Some(micros) => rows.columns[self.own.extracted_at].push(rows.row, Cell::Whole(micros.into())),
            None => rows.note_change(self.own.extracted_at, Change::OutOfRange, record.emitted_at, &record.line),
        }
        if !rows.changes.is_empty() || !record.meta.is_null() {
            rows.write_meta(self.own.meta, record.meta);
        }
    }

    /// The rows since the last call, if there are any.
    pub fn take_batch(&mut self) -> Option<Batch> {
        // Without rows, this is the call that frees the room that was kept for them.
        if self.lines.capacity() == 0 {
            return None;
        }
        let RowWriter { columns, change_counts, scratch, .. } = &mut self.rows;
        let mut batch = Batch {
            columns: columns.iter_mut().map(|column| column.take_cells(self.lines.len())).collect(),
            lines: self.lines.clone(),
            changes: change_counts.iter_mut().map(std::mem::take).enumerate().filter(|(_, count)| *count > 0).collect(),
            undeclared_keys: std::mem::take(&mut self.keys.undeclared),
        };
        if self.own.whole_record.is_some() {
            batch.undeclared_keys.clear();
        }
        *scratch = String::new();
        values::restart(&mut self.lines);
        (!batch.lines.is_empty()).then_some(batch)
    }
}

impl RowWriter {
    fn new(plan: &StreamPlan) -> Self {
        Self {
            columns: plan.columns.iter().map(ColumnDecoder::new).collect(),
            labels: plan.columns.iter().map(Column::label).collect(),
            row: 0,
            changes: Vec::new(),
            change_counts: vec![0; plan.columns.len()],
            meta: MetaWriter::new(plan.config.sync_id),
            scratch: String::new(),
        }
    }

    #[inline(always)]
    fn write(&mut self, column: usize, value: Value, line: &Line) {
        let change = self.columns[column].decode(self.row, value, &mut self.scratch);
        if let Some(change) = change.or_else(|| line.before_repair(value.text).map(|_| Change::Repaired)) {
            self.note_change(column, change, value, line);
        }
    }

    fn write_nested(&mut self, column: usize, value: Value, path: &[String], line: &Line) {
        match (value.kind, path) {
            (Kind::Null, _) => {}
            (_, []) => self.write(column, value, line),
            (Kind::Object, [key, rest @ ..]) => self.write_nested(column, value.get(key), rest, line),
            _ => match Value::parse(&value.content()) {
                Ok(inner) if inner.kind == Kind::Object => self.write_nested(column, inner, path, line),
                _ => self.note_change(column, Change::WrongKind, value, line),
            },
        }
    }

    #[cold]
    fn note_change(&mut self, column: usize, change: Change, value: Value, line: &Line) {
        let original = line.before_repair(value.text).unwrap_or_else(|| value.compact(&mut self.scratch));
        self.changes.push((column, change, original.to_owned()));
        self.change_counts[column] += 1;
    }

    fn write_meta(&mut self, column: usize, source_meta: Value) {
        self.meta.start();
        for entry in source_meta.get("changes").items() {
            self.meta.pass_on(entry.compact(&mut self.scratch));
        }
        self.changes.sort_unstable_by_key(|(column, ..)| *column);
        for (column, change, original) in self.changes.drain(..) {
            self.meta.add(&self.labels[column], change, &original);
        }
        if let Some(text) = self.meta.finish() {
            self.columns[column].push(self.row, Cell::text(text));
        }
    }
}

/// `None` for a time that is missing, or outside the years 1 to 9999.
#[inline]
fn emitted_at_micros(emitted_at: Value) -> Option<i64> {
    let text = emitted_at.content();
    let thousandths = match text.parse::<i64>() {
        Ok(whole) => whole.checked_mul(1000)?,
        Err(_) => match number::scaled(&text, 3) {
            Fit::Exact(thousandths) | Fit::Rounded(thousandths) => thousandths.try_into().ok()?,
            Fit::OutOfRange | Fit::WrongKind => return None,
        },
    };
    match thousandths / 1000 {
        // PyAirbyte's cache sends seconds. As milliseconds, these would lie in early 1970.
        1_000_000_000..=10_000_000_000 => Some(thousandths * 1000),
        -62_135_596_800_000..=253_402_300_799_999 => Some(thousandths),
        _ => None,
    }
}
