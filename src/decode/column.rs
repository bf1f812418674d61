//! One column's decoder: a conversion chosen once from the plan, and the array that it fills.

use std::ops::RangeInclusive;

use arrow::array::ArrayRef;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use uuid::Uuid;

use super::builder::{ColumnBuilder, Scalar};
use super::changes::{Change, Coerced};
use super::spell::write_zoned_time;
use super::temporal::{Clock, Moment};
use super::{number, temporal};
use crate::plan::columns::{Column, Source};
use crate::plan::declared;
use crate::protocol::json::{Kind, Value};
use crate::schema::{ColumnType, TimeSyntax};

/// DuckDB's `TIMETZ` takes offsets below 16 hours.
const MAX_TIME_OFFSET: i64 = 16 * 3600 - 1;

pub(super) struct ColumnDecoder {
    conversion: Conversion,
    builder: ColumnBuilder,
    /// How the user says that dates and times are spelled. The usual spellings are read too.
    pub format: Option<TimeSyntax>,
}

enum Conversion {
    Text,
    Json {
        /// The declared kind of container.
        shape: Option<Kind>,
        is_key: bool,
    },
    Boolean,
    /// True for any value but the empty string.
    Presence,
    Integer(RangeInclusive<i128>),
    HugeInteger,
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
        let builder = ColumnBuilder::new(column.column_type.arrow_field("").data_type().clone());
        Self { conversion: Conversion::of(column), builder, format: None }
    }

    /// Stores what `value` has at `path`, if anything. `report` hears of that value, and how it was changed.
    pub fn decode_at(
        &mut self,
        row: usize,
        value: Value,
        path: &[String],
        scratch: &mut String,
        report: &mut impl FnMut(Option<Change>, Value),
    ) {
        match (value.kind, path) {
            (Kind::Null, _) => {}
            (_, []) => report(self.decode(row, value, scratch), value),
            (Kind::Object, [key, rest @ ..]) => self.decode_at(row, value.get(key), rest, scratch, report),
            _ => match Value::parse(&value.content()) {
                Ok(inner) if inner.kind == Kind::Object => self.decode_at(row, inner, path, scratch, report),
                _ => report(Some(Change::Invalid), value),
            },
        }
    }

    /// Stores a value that is not null, and says how it was changed if it was.
    #[inline(always)]
    pub fn decode(&mut self, row: usize, value: Value, scratch: &mut String) -> Option<Change> {
        use Coerced::{Exact, Invalid, OutOfRange};

        // A string's characters or a bare token. The text of a container fits no scalar type.
        let text = || value.content();
        match self.conversion {
            Conversion::Text if value.kind == Kind::String => value.with_content(
                #[inline(always)]
                |text| self.store(row, Exact(Scalar::Text(text))),
            ),
            Conversion::Text => self.store(row, Exact(Scalar::Text(value.compact(scratch)))),
            Conversion::Json { shape, is_key } => self.decode_json(row, value, shape, is_key, scratch),
            Conversion::Presence if value.text == r#""""# => None,
            Conversion::Presence => self.store(row, Exact(Scalar::Boolean(true))),
            Conversion::Boolean => self.store(row, number::boolean(&text()).map(Scalar::Boolean)),
            Conversion::Integer(ref range) => {
                let within =
                    |value| if range.contains(&value) { Exact(Scalar::Int64(value as i64)) } else { OutOfRange };
                self.store(row, number::integer(&text()).and_then(within))
            }
            Conversion::HugeInteger => {
                let digits = &mut itoa::Buffer::new();
                self.store(row, number::integer(&text()).map(|number| Scalar::Text(digits.format(number))))
            }
            Conversion::Decimal { precision, scale } => {
                self.store(row, number::decimal(&text(), precision, scale).map(Scalar::Decimal))
            }
            Conversion::Float => self.store(row, number::float::<f32>(&text()).map(Scalar::Float)),
            Conversion::Double => self.store(row, number::float::<f64>(&text()).map(Scalar::Float)),
            Conversion::Date => self.store(row, self.moment(value).and_then(Moment::date).map(Scalar::Days)),
            Conversion::Timestamp { applies_offset } => {
                let micros = self.moment(value).and_then(|moment| moment.timestamp(applies_offset));
                self.store(row, micros.map(Scalar::Int64))
            }
            Conversion::Time { applies_offset } => {
                self.store(row, self.clock(value).and_then(|clock| clock.time(applies_offset)).map(Scalar::Int64))
            }
            Conversion::TimeTz => self.store(row, self.clock(value).and_then(|clock| zoned_time(clock, scratch))),
            Conversion::Uuid | Conversion::Base64 if value.kind != Kind::String => Some(Change::Invalid),
            Conversion::Uuid => {
                let id = Uuid::try_parse(text().trim());
                self.store(row, id.map_or(Invalid, |id| Exact(Scalar::Uuid(id.into_bytes()))))
            }
            Conversion::Base64 => {
                let bytes = decode_base64(&text());
                self.store(row, bytes.as_deref().map_or(Invalid, |bytes| Exact(Scalar::Binary(bytes))))
            }
        }
    }

    #[inline(always)]
    fn moment(&self, value: Value) -> Coerced<Moment> {
        let text = value.content();
        match self.format.as_ref().and_then(|format| temporal::formatted_moment(&text, format)) {
            Some(moment) => moment,
            // The number 20240102 may be a date, or a count of seconds.
            None if value.kind != Kind::String && !text.ends_with("Infinity") => Coerced::Invalid,
            None => temporal::moment(&text),
        }
    }

    fn clock(&self, value: Value) -> Coerced<Clock> {
        let text = value.content();
        let formatted = self.format.as_ref().and_then(|format| temporal::formatted_clock(&text, format));
        formatted.unwrap_or_else(|| temporal::time(&text))
    }

    fn decode_json(
        &mut self,
        row: usize,
        value: Value,
        shape: Option<Kind>,
        is_key: bool,
        scratch: &mut String,
    ) -> Option<Change> {
        // Some sources, and PyAirbyte's cache, send an object or array as a string that holds it.
        let content = shape.and_then(|_| value.as_string());
        let unpacked = content.as_deref().and_then(|text| Value::parse(text).ok());
        let value = unpacked.filter(|inner| Some(inner.kind) == shape).unwrap_or(value);
        let text = if is_key { value.canonical(scratch) } else { value.compact(scratch) };
        self.store(row, Coerced::Exact(Scalar::Text(text)))
    }

    #[inline(always)]
    fn store(&mut self, row: usize, value: Coerced<Scalar>) -> Option<Change> {
        let change = value.change();
        if let Some(value) = value.value() {
            self.append(row, value);
        }
        change
    }

    #[inline(always)]
    pub fn append(&mut self, row: usize, value: Scalar) {
        self.builder.append(row, value);
    }

    /// The array for a batch of `rows` rows, unless it is NULL throughout. The next batch starts at row 0.
    pub fn finish(&mut self, rows: usize) -> Option<ArrayRef> {
        self.builder.finish(rows)
    }
}

impl Conversion {
    fn of(column: &Column) -> Self {
        let (kind, is_key, type_override) = match &column.source {
            Source::Field(field) => (field.declared.kind, field.is_key, field.type_override.as_ref()),
            Source::IsDeletion => return Self::Presence,
            Source::WholeRecord | Source::Meta => (declared::Kind::Object, false, None),
            Source::RawId | Source::ExtractedAt | Source::Generation => (declared::Kind::Any, false, None),
        };
        // The Python connector's columns have no zone even where their values do. Those get UTC.
        let applies_offset = type_override != Some(&column.column_type)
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
                is_key,
            },
            ColumnType::Boolean => Self::Boolean,
            ColumnType::SmallInt => Self::Integer(i16::MIN.into()..=i16::MAX.into()),
            ColumnType::Integer => Self::Integer(i32::MIN.into()..=i32::MAX.into()),
            ColumnType::BigInt => Self::Integer(i64::MIN.into()..=i64::MAX.into()),
            ColumnType::HugeInt => Self::HugeInteger,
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

fn zoned_time(clock: Clock, out: &mut String) -> Coerced<Scalar<'_>> {
    if clock.offset.abs() > MAX_TIME_OFFSET {
        return Coerced::OutOfRange;
    }
    out.clear();
    write_zoned_time(clock, out);
    Coerced::Exact(Scalar::Text(out))
}

fn decode_base64(text: &str) -> Option<Vec<u8>> {
    // Databases and mail wrap base64 into lines.
    let text: String = text.split_ascii_whitespace().collect();
    STANDARD_PAD_INDIFFERENT.decode(&text).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(&text)).ok()
}
