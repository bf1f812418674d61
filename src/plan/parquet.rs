//! The types that a DuckLake gets, since it would round a `HUGEINT` to a `DOUBLE`, and drop a `TIMETZ`'s offset.

use super::declared::{Declared, Kind, Nested};
use super::stream_config::StreamConfig;
use crate::schema::ColumnType;

impl StreamConfig {
    /// The same stream, with only types that Parquet holds exactly.
    pub fn for_parquet(&self) -> Self {
        let mut config = self.clone();
        for field in &mut config.fields {
            zoned_times_as_text(&mut field.declared);
            field.type_override = field.type_override.take().map(|chosen| match chosen {
                ColumnType::HugeInt => ColumnType::Decimal { precision: ColumnType::MAX_PRECISION, scale: 0 },
                ColumnType::TimeTz => ColumnType::Varchar,
                exact => exact,
            });
        }
        config
    }
}

fn zoned_times_as_text(declared: &mut Declared) {
    if declared.kind == (Kind::Time { is_zoned: true }) {
        declared.kind = Kind::String;
    }
    match &mut declared.nested {
        Some(Nested::Members(members)) => members.iter_mut().for_each(|(_, member)| zoned_times_as_text(member)),
        Some(Nested::Items(items)) => zoned_times_as_text(items),
        None => {}
    }
}
