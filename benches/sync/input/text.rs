//! Made-up words, a few common and most rare, so that text compresses about as prose does.

use fastrand::Rng;

const WORD_COUNT: usize = 30_000;
const DRAWS: usize = 1 << 18;
const CONSONANTS: &[u8] = b"ttnnssrrhhlldcmfpgwbvkjxqz";
const VOWELS: &[u8] = b"eeeaaooiiuy";

/// As they appear between a JSON string's quotes.
const ESCAPES_AND_NON_ASCII: &[&str] =
    &[r#"\""#, r"\\", r"\n", r"\t", r"\u00e9", r"\u4e2d", r"\ud83d\ude00", "ö", "ж", "税", "🦆"];

pub struct Vocabulary {
    words: Vec<String>,
    /// Ranks in the proportions of Zipf's law: a word's frequency is inversely proportional to its rank.
    draws: Vec<u16>,
}

impl Vocabulary {
    pub fn new(rng: &mut Rng) -> Self {
        let words = (0..WORD_COUNT).map(|rank| invent_word(rng, rank)).collect();
        let draws = (0..DRAWS).map(|draw| (WORD_COUNT as f64).powf(draw as f64 / DRAWS as f64) as u16 - 1).collect();
        Self { words, draws }
    }

    /// The same words, each with an escape or a non-ASCII character somewhere in it.
    pub fn with_escapes(&self, rng: &mut Rng) -> Self {
        let mut words = self.words.clone();
        for word in &mut words {
            let extra = ESCAPES_AND_NON_ASCII[rng.usize(..ESCAPES_AND_NON_ASCII.len())];
            let at = rng.usize(..word.len());
            word.replace_range(at..=at, extra);
        }
        Self { words, draws: self.draws.clone() }
    }

    pub fn pick(&self, rng: &mut Rng) -> &str {
        &self.words[usize::from(self.draws[rng.usize(..DRAWS)])]
    }
}

/// Rarer words are longer.
fn invent_word(rng: &mut Rng, rank: usize) -> String {
    let length = 2 + (rank + 1).ilog(8) as usize + rng.usize(..5);
    let letter = |position: usize| {
        let letters = [CONSONANTS, VOWELS][position % 2];
        char::from(letters[rng.usize(..letters.len())])
    };
    (0..length).map(letter).collect()
}
