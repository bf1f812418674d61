//! Decodes values into a type without members or items. Its conversion is chosen once.

use std::ops::RangeInclusive;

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

pub(super) struct ScalarDecoder {
    conversion: Conversion,
    pub builder: ColumnBuilder,
    /// How the user says that dates and times are spelled. The usual spellings are read too.
    format: Option<TimeSyntax>,
    pub uses_format: bool,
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

impl ScalarDecoder {
    pub fn for_column(column: &Column) -> Self {
        let mut decoder = Self::for_member(&column.column_type);
        match (&column.source, &mut decoder.conversion) {
            (Source::IsDeletion, conversion) => *conversion = Conversion::Presence,
            (Source::WholeRecord | Source::Extra | Source::Meta, Conversion::Json { shape, .. }) => {
                *shape = Some(Kind::Object)
            }
            (Source::Field(field), Conversion::Json { shape, is_key }) => {
                *is_key = field.is_key;
                *shape = match field.declared.kind {
                    declared::Kind::Object => Some(Kind::Object),
                    declared::Kind::Array => Some(Kind::Array),
                    _ => None,
                };
            }
            // The Python connector's columns have no zone even where their values do. Those get UTC.
            (Source::Field(field), Conversion::Timestamp { applies_offset } | Conversion::Time { applies_offset }) => {
                let is_unzoned = matches!(field.declared.kind.column_type(), ColumnType::Timestamp | ColumnType::Time);
                *applies_offset |= field.type_override.is_none() && !is_unzoned;
            }
            _ => {}
        }
        if let Source::Field(field) = &column.source {
            decoder.format = field.format.as_ref().map(|format| format.syntax.clone());
        }
        decoder
    }

    pub fn for_member(column_type: &ColumnType) -> Self {
        let builder = ColumnBuilder::new(column_type.arrow_field("").data_type().clone());
        Self { conversion: Conversion::of(column_type), builder, format: None, uses_format: true }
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
    fn format(&self) -> Option<&TimeSyntax> {
        self.format.as_ref().filter(|_| self.uses_format)
    }

    #[inline(always)]
    fn moment(&self, value: Value) -> Coerced<Moment> {
        let text = value.content();
        match self.format().and_then(|format| temporal::formatted_moment(&text, format)) {
            Some(moment) => moment,
            // The number 20240102 may be a date, or a count of seconds.
            None if value.kind != Kind::String && !text.ends_with("Infinity") => Coerced::Invalid,
            None => temporal::moment(&text),
        }
    }

    fn clock(&self, value: Value) -> Coerced<Clock> {
        let text = value.content();
        let formatted = self.format().and_then(|format| temporal::formatted_clock(&text, format));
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
        let mut store = |value: Value| {
            let text = if is_key { value.canonical(scratch) } else { value.compact(scratch) };
            self.store(row, Coerced::Exact(Scalar::Text(text)))
        };
        match shape {
            Some(shape) => value.with_unpacked(shape, |unpacked| store(unpacked.unwrap_or(value))),
            None => store(value),
        }
    }

    #[inline(always)]
    fn store(&mut self, row: usize, value: Coerced<Scalar>) -> Option<Change> {
        let change = value.change();
        if let Some(value) = value.value() {
            self.builder.append(row, value);
        }
        change
    }
}

impl Conversion {
    fn of(column_type: &ColumnType) -> Self {
        match *column_type {
            ColumnType::Varchar | ColumnType::Foreign(_) | ColumnType::Struct(_) | ColumnType::List(_) => Self::Text,
            ColumnType::Json => Self::Json { shape: None, is_key: false },
            ColumnType::Boolean => Self::Boolean,
            ColumnType::SmallInt => Self::Integer(i16::MIN.into()..=i16::MAX.into()),
            ColumnType::Integer => Self::Integer(i32::MIN.into()..=i32::MAX.into()),
            ColumnType::BigInt => Self::Integer(i64::MIN.into()..=i64::MAX.into()),
            ColumnType::HugeInt => Self::HugeInteger,
            ColumnType::Decimal { precision, scale } => Self::Decimal { precision, scale },
            ColumnType::Float => Self::Float,
            ColumnType::Double => Self::Double,
            ColumnType::Date => Self::Date,
            ColumnType::Timestamp => Self::Timestamp { applies_offset: false },
            ColumnType::TimestampTz => Self::Timestamp { applies_offset: true },
            ColumnType::Time => Self::Time { applies_offset: false },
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
