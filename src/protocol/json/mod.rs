//! JSON values as slices of their line, checked but not yet converted.
//!
//! Keeping the text is what keeps numbers digit for digit, and lets a record be read before its
//! stream is known. The parsing itself is `jiter`'s.

mod compact;
mod scanner;
mod shape_cache;
mod surrogates;

use std::borrow::Cow;
use std::cell::RefCell;

use jiter::Jiter;

pub use compact::write_quoted;
pub use scanner::{MAX_DEPTH, Scanner, SyntaxError};
pub use surrogates::replace_lone_surrogates;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// What must be done to a value's text before it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
enum Cleanup {
    None,
    /// It has escapes, or white space between tokens.
    Minify,
    /// An object somewhere inside may repeat a key.
    DuplicateKeys,
}

/// A checked JSON value, as a slice of its line. `repr(u32)` tags avoid padding, which made copies slower.
#[derive(Debug, Clone, Copy)]
pub struct Value<'a> {
    /// Valid JSON, with the quotes if it is a string.
    pub text: &'a str,
    pub kind: Kind,
    cleanup: Cleanup,
}

/// One entry of an object.
#[derive(Debug, Clone, Copy)]
pub struct Member<'a> {
    pub key: Value<'a>,
    pub value: Value<'a>,
}

thread_local! {
    /// Where escaped strings are decoded, so that they cost no allocation.
    static TAPE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

impl<'a> Value<'a> {
    pub const NULL: Self = Self { text: "null", kind: Kind::Null, cleanup: Cleanup::None };

    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        let mut scanner = Scanner::new(text);
        let value = scanner.value()?;
        scanner.finish()?;
        Ok(value)
    }

    /// An object whose members the scanner has checked one by one.
    pub fn object(text: &'a str) -> Self {
        // Only its depth can fail now, as it is one more than its members'.
        Self::parse(text).unwrap_or(Self { text, kind: Kind::Object, cleanup: Cleanup::DuplicateKeys })
    }

    pub fn is_null(self) -> bool {
        self.kind == Kind::Null
    }

    /// A string's characters, or the JSON text of anything else.
    #[inline(always)]
    pub fn content(self) -> Cow<'a, str> {
        match self.plain_content() {
            Some(content) => Cow::Borrowed(content),
            None => Cow::Owned(self.with_unescaped(str::to_owned)),
        }
    }

    /// Lends [`Self::content`] to `use_content`, without allocating.
    #[inline(always)]
    pub fn with_content<T>(self, use_content: impl FnOnce(&str) -> T) -> T {
        match self.plain_content() {
            Some(content) => use_content(content),
            None => self.with_unescaped(use_content),
        }
    }

    #[inline(always)]
    fn plain_content(self) -> Option<&'a str> {
        match (self.kind, self.cleanup) {
            (Kind::String, Cleanup::None) => Some(&self.text[1..self.text.len() - 1]),
            (Kind::String, _) => None,
            _ => Some(self.text),
        }
    }

    #[inline(never)]
    fn with_unescaped<T>(self, use_content: impl FnOnce(&str) -> T) -> T {
        let mut jiter = Jiter::with_tape(self.text.as_bytes(), TAPE.take());
        let result = use_content(jiter.next_str().expect("the scanner has checked this string"));
        TAPE.set(jiter.into_tape());
        result
    }

    #[inline]
    pub fn as_string(self) -> Option<Cow<'a, str>> {
        (self.kind == Kind::String).then(|| self.content())
    }

    /// Lends this value to `use_it` if it is a container of that `kind`, or else the one that this string holds.
    /// Some sources, and PyAirbyte's cache, send objects and arrays that way.
    #[inline(always)]
    pub fn with_unpacked<T>(self, kind: Kind, use_it: impl FnOnce(Option<Value>) -> T) -> T {
        let content = self.as_string();
        let value = content.as_deref().map_or(Some(self), |text| Value::parse(text).ok());
        use_it(value.filter(|value| value.kind == kind))
    }

    /// An object's entries. Anything else has none.
    pub fn members(self) -> Vec<Member<'a>> {
        let mut members = Vec::new();
        let outcome = Scanner::new(self.text).collect_members(&mut members);
        outcome.expect("the scanner has checked this value");
        members
    }

    /// An array's items. Anything else has none.
    pub fn items(self) -> Vec<Value<'a>> {
        let mut items = Vec::new();
        if self.kind == Kind::Array {
            let outcome = Scanner::new(self.text).each_item(|scanner| {
                items.push(scanner.value()?);
                Ok(())
            });
            outcome.expect("the scanner has checked this value");
        }
        items
    }

    /// The last value that an object has under `key`, or null.
    pub fn get(self, key: &str) -> Self {
        let mut found = Self::NULL;
        if self.kind == Kind::Object {
            let outcome = Scanner::new(self.text).each_member(|scanner, candidate| {
                let value = scanner.value()?;
                if candidate.content() == key {
                    found = value;
                }
                Ok(())
            });
            outcome.expect("the scanner has checked this value");
        }
        found
    }
}
