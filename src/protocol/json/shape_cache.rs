//! What stood between the values of the last text. The next one mostly has the same.
//!
//! Bytes that were valid JSON at the same point of an object are valid again, and name the same key.
//! So comparing them does the work of parsing them, and of looking the key up.

use super::Value;

/// The text from an object's start, or from one of its values, up to the next value or past its end.
pub(super) struct KeyPrefix<'a> {
    pub text: &'a [u8],
    pub is_first: bool,
    /// `None` at the object's end.
    pub key: Option<Value<'a>>,
}

#[derive(Default)]
pub(super) struct ShapeCache<'a> {
    prefixes: Vec<KeyPrefix<'a>>,
    /// How many of them the current text has passed.
    passed: usize,
    has_branched: bool,
}

impl<'a> ShapeCache<'a> {
    pub fn rewind(&mut self) {
        (self.passed, self.has_branched) = (0, false);
    }

    /// Passes the next prefix, if `rest` starts with it.
    #[inline(always)]
    pub fn follow(&mut self, rest: &[u8], is_first: bool) -> Option<&KeyPrefix<'a>> {
        let prefix = self.prefixes.get(self.passed)?;
        (prefix.is_first == is_first && rest.starts_with(prefix.text)).then(|| {
            self.passed += 1;
            prefix
        })
    }

    /// Puts a prefix that the current text has in the place of all that it has not passed.
    #[inline(always)]
    pub fn branch(&mut self, prefix: KeyPrefix<'a>) {
        self.prefixes.truncate(self.passed);
        self.prefixes.push(prefix);
        (self.passed, self.has_branched) = (self.prefixes.len(), true);
    }

    /// For a text that was scanned to its end, and so has passed the prefix that ends it.
    pub fn is_repeated(&self) -> bool {
        !self.has_branched
    }
}
