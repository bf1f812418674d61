//! How each column type is held in an Arrow batch.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, TimeUnit};

use super::ColumnType::{self, *};

const EXTENSION_NAME: &str = "ARROW:extension:name";

impl ColumnType {
    /// The type that this one's values have in a batch. SQL casts between the two without loss.
    pub fn in_batch(&self) -> Self {
        match self {
            SmallInt | Integer => BigInt,
            Float => Double,
            &Decimal { scale, .. } => Decimal { precision: Self::MAX_PRECISION, scale },
            // Arrow has no such types.
            HugeInt | TimeTz | Foreign(_) => Varchar,
            Struct(members) => Struct(members.iter().map(|(name, member)| (name.clone(), member.in_batch())).collect()),
            List(item) => List(Box::new(item.in_batch())),
            same => same.clone(),
        }
    }

    pub fn arrow_field(&self, name: &str) -> Field {
        let plain = |data_type| Field::new(name, data_type, true);
        let extension = |data_type, name: &str| {
            plain(data_type).with_metadata(HashMap::from([(EXTENSION_NAME.to_owned(), name.to_owned())]))
        };
        match self {
            Varchar | HugeInt | TimeTz | Foreign(_) => plain(DataType::Utf8),
            Boolean => plain(DataType::Boolean),
            SmallInt | Integer | BigInt => plain(DataType::Int64),
            Float | Double => plain(DataType::Float64),
            &Decimal { scale, .. } => plain(DataType::Decimal128(Self::MAX_PRECISION, scale as i8)),
            Date => plain(DataType::Date32),
            Timestamp => plain(DataType::Timestamp(TimeUnit::Microsecond, None)),
            TimestampTz => plain(DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))),
            Time => plain(DataType::Time64(TimeUnit::Microsecond)),
            Json => extension(DataType::Utf8, "arrow.json"),
            Uuid => extension(DataType::FixedSizeBinary(16), "arrow.uuid"),
            Blob => plain(DataType::Binary),
            Struct(members) => {
                plain(DataType::Struct(members.iter().map(|(name, member)| member.arrow_field(name)).collect()))
            }
            List(item) => plain(DataType::List(item.arrow_field(Field::LIST_FIELD_DEFAULT_NAME).into())),
        }
    }
}
