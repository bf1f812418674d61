//! The fields of each kind of record. A seed draws their number, kinds, sizes and sparsity.

use fastrand::Rng;

use super::field::{Field, Kind};

pub const KEY: &str = "id";
pub const CURSOR: &str = "updated_at";
pub const DELETED_AT: &str = "_ab_cdc_deleted_at";

const COUNTRIES: &[&str] = &["US", "DE", "GB", "FR", "JP", "BR", "IN", "CA", "AU", "NL", "SE", "MX"];
const STATUSES: &[&str] = &["delivered", "shipped", "paid", "pending", "refunded"];
const TOPICS: &[&str] = &["billing", "shipping", "customer", "analytics", "lifecycle", "campaign", "latest", "source"];
/// A word and the space after it, on average.
const WORD_BYTES: f32 = 6.7;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// 12 to 16 fields of mixed kinds.
    Narrow,
    /// The same from a CDC source.
    Changes,
    /// About 2 KB: two JSON fields, a long text and a few scalars.
    Nested,
    /// 350 to 450 fields with long names, about 40% of them in any one record.
    Wide,
    /// One text of about this many bytes.
    Text(usize),
    /// A short text, which in one record of a hundred takes 1 to 5 MB.
    Outliers,
    /// This many short texts.
    Columns(usize),
    IntegerKey,
    TextKey,
}

impl Shape {
    pub fn fields(self, seed: u64) -> Vec<Field> {
        let rng = &mut Rng::with_seed(seed);
        let key = if let Shape::TextKey = self { Kind::TextKey } else { Kind::Key };
        let mut fields = vec![always(KEY, key), always(CURSOR, Kind::Cursor)];
        fields.extend(match self {
            Shape::Narrow => narrow(rng),
            Shape::Changes => narrow(rng).into_iter().chain([always(DELETED_AT, Kind::DeletedAt)]).collect(),
            Shape::Nested => nested(rng),
            Shape::Wide => wide(rng),
            Shape::Text(bytes) => {
                vec![always("author", Kind::Email), always("body", text(bytes * 4 / 5, bytes * 6 / 5))]
            }
            Shape::Outliers => {
                vec![always("body", Kind::Rarely(text(1_000_000, 5_000_000).into(), text(100, 1_000).into()))]
            }
            Shape::Columns(count) => (0..count).map(|at| always(&format!("text_{at}"), Kind::Words(1, 2))).collect(),
            Shape::IntegerKey | Shape::TextKey => Vec::new(),
        });
        fields
    }
}

fn narrow(rng: &mut Rng) -> Vec<Field> {
    let count = rng.usize(7..=11);
    let mut fields = scalars(rng, count);
    fields.push(always("day", Kind::Date));
    fields.push(always("note", Kind::Words(3, rng.usize(8..=24))));
    fields.push(always("tags", Kind::List(0, rng.usize(2..=6), Kind::Words(1, 1).into())));
    fields
}

fn nested(rng: &mut Rng) -> Vec<Field> {
    let [own, outer, inner, item] = [2..=6, 5..=12, 3..=6, 4..=8].map(|range| rng.usize(range));
    let mut details = scalars(rng, outer);
    details.push(always("address", Kind::Object(scalars(rng, inner))));
    let items = Kind::List(1, rng.usize(6..=12), Kind::Object(scalars(rng, item)).into());
    let body = text(200, rng.usize(800..=1_800));
    let mut fields = scalars(rng, own);
    fields.extend([always("details", Kind::Object(details)), always("items", items), always("body", body)]);
    fields
}

/// As in a CRM, a few properties are filled often and most are rare.
fn wide(rng: &mut Rng) -> Vec<Field> {
    let (count, skew) = (rng.usize(350..=450), 1.2 + 0.6 * rng.f32());
    let property = |at| {
        let [first, second] = [(); 2].map(|()| topic(rng));
        Field { name: format!("{first}_{second}_property_{at}"), kind: scalar(rng), presence: rng.f32().powf(skew) }
    };
    (0..count).map(property).collect()
}

/// A quarter of them are optional.
fn scalars(rng: &mut Rng, count: usize) -> Vec<Field> {
    let field = |at| {
        let presence = if rng.u8(..4) == 0 { rng.f32() } else { 1.0 };
        Field { name: format!("{}_{at}", topic(rng)), kind: scalar(rng), presence }
    };
    (0..count).map(field).collect()
}

fn scalar(rng: &mut Rng) -> Kind {
    match rng.u8(..12) {
        0 | 1 => Kind::IntegerBelow(10_u64.pow(rng.u32(1..=9))),
        2 => Kind::Amount,
        3 => Kind::Flag,
        4 => Kind::Timestamp,
        5 => Kind::OneOf(COUNTRIES),
        6 => Kind::OneOf(STATUSES),
        7 => Kind::HexId,
        8 => Kind::Email,
        9 => Kind::Date,
        _ => Kind::Words(1, rng.usize(2..=5)),
    }
}

fn topic(rng: &mut Rng) -> &'static str {
    TOPICS[rng.usize(..TOPICS.len())]
}

fn text(fewest_bytes: usize, most_bytes: usize) -> Kind {
    let words = |bytes| ((bytes as f32 / WORD_BYTES) as usize).max(1);
    Kind::Words(words(fewest_bytes), words(most_bytes))
}

fn always(name: &str, kind: Kind) -> Field {
    Field { name: name.to_owned(), kind, presence: 1.0 }
}
