//! Writes one record's `data` as JSON text.

use std::fmt::{self, Write};

use chrono::{DateTime, SecondsFormat, Utc};
use fastrand::Rng;

use super::Quirk;
use super::field::{Field, Kind};
use super::text::Vocabulary;

const START_OF_2025_MS: u64 = 1_735_689_600_000;
const YEAR_MS: u64 = 365 * 86_400_000;
const CURSOR_STEP_MS: u64 = 2_000;

/// What is decided about a record before its other values are drawn.
pub struct Record {
    pub key: u64,
    /// Counts records in order of arrival.
    pub position: u64,
    pub is_deletion: bool,
}

pub struct ValueWriter {
    rng: Rng,
    quirk_rng: Rng,
    quirk: Quirk,
    plain_words: Vocabulary,
    text_words: Vocabulary,
    json: String,
}

impl ValueWriter {
    /// The words depend on `seed` alone, and the values on `first_position` too.
    pub fn new(seed: u64, first_position: u64, quirk: Quirk) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut quirk_rng = rng.fork();
        let mut text_words = Vocabulary::new(&mut rng.clone());
        if quirk == Quirk::Escapes {
            text_words = text_words.with_escapes(&mut quirk_rng);
        }
        let plain_words = Vocabulary::new(&mut rng);
        let rng = Rng::with_seed(rng.u64(..) ^ first_position);
        Self { plain_words, text_words, rng, quirk_rng, quirk, json: String::new() }
    }

    pub fn data(&mut self, fields: &[Field], record: &Record) -> &str {
        self.json.clear();
        self.object(fields, record).expect("writing to a string cannot fail");
        &self.json
    }

    fn object(&mut self, fields: &[Field], record: &Record) -> fmt::Result {
        let is_present = |field: &&Field| self.rng.f32() < field.presence;
        let mut present: Vec<_> = fields.iter().filter(is_present).collect();
        if self.quirk == Quirk::ShuffledKeys {
            self.quirk_rng.shuffle(&mut present);
        }
        self.json.push('{');
        for (index, field) in present.into_iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            self.json.extend([comma, "\"", &field.name, "\":"]);
            self.value(&field.kind, record)?;
        }
        self.json.write_char('}')
    }

    fn value(&mut self, kind: &Kind, record: &Record) -> fmt::Result {
        let Self { rng, json, .. } = self;
        let record_time = record.position * CURSOR_STEP_MS;
        match kind {
            Kind::Key => write!(json, "{}", record.key),
            Kind::TextKey => write!(json, "\"{:032x}\"", Rng::with_seed(record.key).u128(..)),
            Kind::Cursor => timestamp(json, record_time + rng.u64(..CURSOR_STEP_MS)),
            Kind::DeletedAt if record.is_deletion => timestamp(json, record_time),
            Kind::DeletedAt => json.write_str("null"),
            Kind::IntegerBelow(limit) => write!(json, "{}", rng.u64(..*limit)),
            Kind::Amount => write!(json, "{}", f64::from(rng.u32(1..500_000)) / 100.0),
            Kind::Flag => write!(json, "{}", rng.bool()),
            Kind::Date => {
                let date = time_in_2025(rng.u64(..YEAR_MS)).date_naive();
                match self.quirk {
                    Quirk::BadValues => write!(json, "\"{}\"", date.format("%d/%m/%Y")),
                    _ => write!(json, "\"{date}\""),
                }
            }
            Kind::Timestamp => timestamp(json, rng.u64(..YEAR_MS)),
            Kind::OneOf(choices) => {
                // The lower of two draws favours the first choices.
                let index = rng.usize(..choices.len()).min(rng.usize(..choices.len()));
                write!(json, "\"{}\"", choices[index])
            }
            Kind::HexId => write!(json, "\"{:016x}\"", rng.u64(..)),
            Kind::Email => {
                let [first, last, domain] = [(); 3].map(|()| self.plain_words.pick(rng));
                write!(json, "\"{first}.{last}{}@{domain}.example\"", rng.u8(..100))
            }
            Kind::Words(fewest, most) => {
                for index in 0..rng.usize(*fewest..=*most) {
                    json.push(if index == 0 { '"' } else { ' ' });
                    json.push_str(self.text_words.pick(rng));
                }
                json.write_char('"')
            }
            Kind::Rarely(rare, usual) => {
                let kind = if rng.u8(..100) == 0 { rare } else { usual };
                self.value(kind, record)
            }
            Kind::List(shortest, longest, item) => {
                json.push('[');
                for index in 0..rng.usize(*shortest..=*longest) {
                    self.json.push_str(if index == 0 { "" } else { "," });
                    self.value(item, record)?;
                }
                self.json.write_char(']')
            }
            Kind::Object(fields) => self.object(fields, record),
        }
    }
}

fn timestamp(json: &mut String, offset_ms: u64) -> fmt::Result {
    let text = time_in_2025(offset_ms).to_rfc3339_opts(SecondsFormat::Millis, true);
    write!(json, "\"{text}\"")
}

fn time_in_2025(offset_ms: u64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis((START_OF_2025_MS + offset_ms) as i64).expect("within chrono's range")
}
