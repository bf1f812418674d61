//! One column's decoder: a conversion chosen once from the plan, and the values that it has made.

use std::fmt::Write;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use uuid::Uuid;

use super::batch::Cells;
use super::changes::{Change, Fit};
use super::temporal::Clock;
use super::values::{self, Cell, Values};
use super::{number, temporal};
use crate::plan::columns::{Column, Source};
use crate::plan::declared;
use crate::protocol::json::{Kind, Value};
use crate::schema::ColumnType;

/// DuckDB's `TIMETZ` takes offsets below 16 hours.
const MAX_TIME_OFFSET: i64 = 16 * 3600 - 1;

pub(super) struct ColumnDecoder {
    conversion: Conversion,
    values: Values,
    /// The row of each value so far.
    rows: Vec<u32>,
}

enum Conversion {
    Text,
    Json {
        shape: Option<Kind>,
        is_key: bool,
    },
    Boolean,
    /// True for any value at all.
    Presence,
    Integer(RangeInclusive<i128>),
    Decimal {
        precision: u8,
        scale: u8,
    },
    Float,
    Double,
    Date,
    Timestamp {
        applies_offset: bool,
    },
    Time {
        applies_offset: bool,
    },
    TimeTz,
    Uuid,
    Base64,
}

impl ColumnDecoder {
    pub fn new(column: &Column) -> Self {
        Self { conversion: Conversion::of(column), values: Values::new(&column.column_type), rows: Vec::new() }
    }

    /// Stores a value that is not null, and says how it was changed if it was.
    #[inline(always)]
    pub fn decode(&mut self, row: u32, value: Value, scratch: &mut String) -> Option<Change> {
        let whole = |value: i64| Cell::Whole(value.into());
        // A string's characters or a bare token. The text of a container fits no scalar type.
        let text = || value.content();
        match self.conversion {
            Conversion::Text if value.kind == Kind::String => value.with_content(
                #[inline(always)]
                |text| self.store(row, Fit::Exact(Cell::text(text))),
            ),
            Conversion::Text => self.store(row, Fit::Exact(Cell::text(value.compact(scratch)))),
            Conversion::Json { shape, is_key } => self.decode_json(row, value, shape, is_key, scratch),
            Conversion::Presence => self.store(row, Fit::Exact(Cell::Boolean(true))),
            Conversion::Boolean => self.store(row, number::boolean(&text()).map(Cell::Boolean)),
            Conversion::Integer(ref range) => {
                let within = |value| if range.contains(&value) { Fit::Exact(value) } else { Fit::OutOfRange };
                self.store(row, number::integer(&text()).and_then(within).map(Cell::Whole))
            }
            Conversion::Decimal { precision, scale } => {
                self.store(row, number::decimal(&text(), precision, scale).map(Cell::Whole))
            }
            Conversion::Float => self.store(row, number::float::<f32>(&text()).map(Cell::Float)),
            Conversion::Double => self.store(row, number::float::<f64>(&text()).map(Cell::Float)),
            // The rest are spelled as strings. The number 20240102 may be a date, or a count of seconds.
            _ if value.kind != Kind::String && !self.is_infinite_moment(value) => Some(Change::WrongKind),
            Conversion::Date => self.store(row, temporal::date(&text()).map(|days| whole(days.into()))),
            Conversion::Timestamp { applies_offset } => {
                self.store(row, temporal::timestamp(&text(), applies_offset).map(whole))
            }
            Conversion::Time { applies_offset } => {
                let micros = |clock: Clock| if applies_offset { clock.micros_in_utc() } else { clock.micros };
                self.store(row, temporal::time(&text()).map(micros).map(whole))
            }
            Conversion::TimeTz => {
                self.store(row, temporal::time(&text()).and_then(|clock| spell_zoned_time(clock, scratch)))
            }
            Conversion::Uuid => {
                let id = Uuid::try_parse(text().trim());
                self.store(row, id.map_or(Fit::WrongKind, |id| Fit::Exact(Cell::Whole(id.as_u128() as i128))))
            }
            Conversion::Base64 => {
                let bytes = decode_base64(&text());
                self.store(row, bytes.as_deref().map_or(Fit::WrongKind, |bytes| Fit::Exact(Cell::Bytes(bytes))))
            }
        }
    }

    fn is_infinite_moment(&self, token: Value) -> bool {
        matches!(self.conversion, Conversion::Date | Conversion::Timestamp { .. }) && token.text.ends_with("Infinity")
    }

    fn decode_json(
        &mut self,
        row: u32,
        value: Value,
        shape: Option<Kind>,
        is_key: bool,
        scratch: &mut String,
    ) -> Option<Change> {
        if shape.is_none_or(|shape| shape == value.kind) {
            let text = if is_key { value.canonical(scratch) } else { value.compact(scratch) };
            return self.store(row, Fit::Exact(Cell::text(text)));
        }
        // Some sources, and PyAirbyte's cache, send an object or array as a string that holds it.
        value.with_content(|text| match Value::parse(text) {
            Ok(inner) if Some(inner.kind) == shape => self.decode_json(row, inner, shape, is_key, scratch),
            _ => Some(Change::WrongKind),
        })
    }

    #[inline(always)]
    fn store(&mut self, row: u32, cell: Fit<Cell>) -> Option<Change> {
        let (cell, change) = match cell {
            Fit::Exact(cell) => (cell, None),
            Fit::Rounded(cell) => (cell, Some(Change::Rounded)),
            Fit::OutOfRange => return Some(Change::OutOfRange),
            Fit::WrongKind => return Some(Change::WrongKind),
        };
        self.push(row, cell);
        change
    }

    #[inline(always)]
    pub fn push(&mut self, row: u32, cell: Cell) {
        self.rows.push(row);
        self.values.push(cell);
    }

    /// Hands over the values of a batch of `row_count` rows, and starts anew.
    pub fn take_cells(&mut self, row_count: usize) -> Option<Cells> {
        // Copies, since batches may wait in memory for long and these vectors have room to spare.
        let cells = (!self.rows.is_empty()).then(|| Cells {
            rows: (self.rows.len() < row_count).then(|| self.rows.clone()),
            values: self.values.clone(),
        });
        values::restart(&mut self.rows);
        self.values.restart();
        cells
    }
}

impl Conversion {
    fn of(column: &Column) -> Self {
        let field = match &column.source {
            Source::Field(field) => field,
            Source::IsDeletion => return Self::Presence,
            _ => return Self::Text,
        };
        let kind = field.declared.kind;
        // The Python connector's columns have no zone even where their values do. Those get UTC.
        let applies_offset = field.type_override.as_ref() != Some(&column.column_type)
            && !matches!(
                kind,
                declared::Kind::Timestamp { is_zoned: false } | declared::Kind::Time { is_zoned: false }
            );
        match column.column_type {
            ColumnType::Varchar | ColumnType::Foreign(_) => Self::Text,
            ColumnType::Json => Self::Json {
                shape: match kind {
                    declared::Kind::Object => Some(Kind::Object),
                    declared::Kind::Array => Some(Kind::Array),
                    _ => None,
                },
                is_key: field.is_key,
            },
            ColumnType::Boolean => Self::Boolean,
            ColumnType::SmallInt => Self::Integer(i16::MIN.into()..=i16::MAX.into()),
            ColumnType::Integer => Self::Integer(i32::MIN.into()..=i32::MAX.into()),
            ColumnType::BigInt => Self::Integer(i64::MIN.into()..=i64::MAX.into()),
            ColumnType::HugeInt => Self::Integer(i128::MIN..=i128::MAX),
            ColumnType::Decimal { precision, scale } => Self::Decimal { precision, scale },
            ColumnType::Float => Self::Float,
            ColumnType::Double => Self::Double,
            ColumnType::Date => Self::Date,
            ColumnType::Timestamp => Self::Timestamp { applies_offset },
            ColumnType::TimestampTz => Self::Timestamp { applies_offset: true },
            ColumnType::Time => Self::Time { applies_offset },
            ColumnType::TimeTz => Self::TimeTz,
            ColumnType::Uuid => Self::Uuid,
            ColumnType::Blob => Self::Base64,
        }
    }
}

/// A time with a zone travels as text that can be read in only one way.
fn spell_zoned_time(clock: Clock, out: &mut String) -> Fit<Cell<'_>> {
    if clock.offset.abs() > MAX_TIME_OFFSET {
        return Fit::OutOfRange;
    }
    let write_seconds = |seconds: i64, out: &mut String| {
        let _ = write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    };
    out.clear();
    write_seconds(clock.micros / 1_000_000, out);
    let _ = write!(out, ".{:06}{}", clock.micros % 1_000_000, if clock.offset < 0 { '-' } else { '+' });
    write_seconds(clock.offset.abs(), out);
    Fit::Exact(Cell::text(out))
}

fn decode_base64(text: &str) -> Option<Vec<u8>> {
    // Databases and mail wrap base64 into lines.
    let text: String = text.split_ascii_whitespace().collect();
    STANDARD_PAD_INDIFFERENT.decode(&text).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(&text)).ok()
}
