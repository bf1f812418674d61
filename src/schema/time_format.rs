//! How a field spells its dates and times, where the user says so.

use chrono::format::{Fixed, Item, Numeric, StrftimeItems};

use super::ColumnType;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TimeFormat {
    /// As the user wrote it.
    pub text: String,
    pub syntax: TimeSyntax,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TimeSyntax {
    /// A count since 1970, of units that are 10 to the power `scale` microseconds.
    Epoch {
        scale: u8,
    },
    Pattern(Vec<Item<'static>>),
}

impl TimeFormat {
    /// Reads a `format` for columns of `column_type`. The error says what is wrong with it.
    pub fn new(text: &str, column_type: &ColumnType) -> Result<Self, &'static str> {
        let syntax = match text {
            "epoch_seconds" => TimeSyntax::Epoch { scale: 6 },
            "epoch_millis" => TimeSyntax::Epoch { scale: 3 },
            "epoch_micros" => TimeSyntax::Epoch { scale: 0 },
            _ => TimeSyntax::Pattern(parse_pattern(text)?),
        };
        let has = |wanted: &[Numeric]| match &syntax {
            TimeSyntax::Epoch { .. } => wanted.contains(&Numeric::Timestamp),
            TimeSyntax::Pattern(items) => {
                items.iter().any(|item| matches!(item, Item::Numeric(part, _) if wanted.contains(part)))
            }
        };
        match column_type {
            _ if !column_type.is_temporal() => Err("needs the type DATE, TIMESTAMP, TIMESTAMPTZ, TIME or TIMETZ"),
            ColumnType::Time | ColumnType::TimeTz if has(&[Numeric::Hour, Numeric::Hour12]) => Ok(()),
            ColumnType::Time | ColumnType::TimeTz => Err("must be a strftime pattern with an hour"),
            _ if has(&[Numeric::Timestamp, Numeric::Year, Numeric::YearMod100, Numeric::IsoYear]) => Ok(()),
            _ => Err("must be epoch_seconds, epoch_millis, epoch_micros or a strftime pattern with a year"),
        }?;
        Ok(Self { text: text.to_owned(), syntax })
    }
}

fn parse_pattern(text: &str) -> Result<Vec<Item<'static>>, &'static str> {
    // In Python and DuckDB, %f is a fraction of a second. In chrono it would count nanoseconds.
    let text = text.replace(".%f", "%.f").replace("%f", "%6f");
    let items = StrftimeItems::new(&text).parse_to_owned().map_err(|_| "has an unknown % specifier")?;
    if items.contains(&Item::Fixed(Fixed::TimezoneName)) {
        return Err("has %Z, but zone names are ambiguous, and only %z is read");
    }
    Ok(items)
}
