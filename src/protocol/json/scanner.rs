//! Walks JSON text once, checking it and marking out its values.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use memchr::memchr;

use super::shape_cache::{KeyPrefix, ShapeCache};
use super::{Cleanup, Kind, Member, Value};

/// How deep a value may nest. Walking it recurses.
pub const MAX_DEPTH: usize = 200;

/// Says nothing of the text, which may be a record's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SyntaxError {
    Invalid { byte: usize },
    TooDeep,
    NumberTooLong,
}

impl From<JiterError> for SyntaxError {
    #[cold]
    fn from(error: JiterError) -> Self {
        match error.error_type {
            JiterErrorType::JsonError(JsonErrorType::NumberOutOfRange) => Self::NumberTooLong,
            _ => Self::Invalid { byte: error.index },
        }
    }
}

impl SyntaxError {
    /// The error, when `skipped` bytes came before those that it counted.
    fn after(self, skipped: usize) -> Self {
        match self {
            Self::Invalid { byte } => Self::Invalid { byte: skipped + byte },
            other => other,
        }
    }
}

type Result<T> = std::result::Result<T, SyntaxError>;

pub struct Scanner<'a> {
    text: &'a str,
    /// Reads the text from `base` on. It cannot skip, so a new one takes its place where that is called for.
    jiter: Jiter<'a>,
    base: usize,
    shapes: ShapeCache<'a>,
    /// When the whole text has no backslash, no string needs a look for one.
    has_escapes: bool,
    /// Hashes of the keys of the objects that are open.
    open_keys: Vec<u64>,
    /// The least tidy form met inside the container being measured.
    cleanup: Cleanup,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            jiter: jiter_on(text.as_bytes()),
            base: 0,
            shapes: ShapeCache::default(),
            has_escapes: has_backslash(text),
            open_keys: Vec::new(),
            cleanup: Cleanup::None,
        }
    }

    /// Scans another text with `scan`, and tells whether its keys are those of the text before.
    #[inline]
    pub fn scan_next(&mut self, text: &'a str, scan: impl FnOnce(&mut Self) -> Result<()>) -> Result<bool> {
        (self.text, self.has_escapes) = (text, has_backslash(text));
        self.skip_to(0);
        self.open_keys.clear();
        self.shapes.rewind();
        match scan(self).and_then(|()| self.finish()) {
            Ok(()) => Ok(self.shapes.is_repeated()),
            Err(error) => {
                self.shapes = ShapeCache::default();
                Err(error.after(self.base))
            }
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        Ok(self.jiter.finish()?)
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Result<Kind> {
        Ok(match self.jiter.peek()? {
            Peek::String => Kind::String,
            Peek::Null => Kind::Null,
            Peek::True | Peek::False => Kind::Boolean,
            Peek::Array => Kind::Array,
            Peek::Object => Kind::Object,
            _ => Kind::Number,
        })
    }

    /// Takes the next value whole.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Value<'a>> {
        let peek = self.jiter.peek()?;
        let start = self.position();
        match self.take_scalar(peek)? {
            Some(kind) => Ok(self.scalar(kind, self.text_since(start))),
            None => self.container(if peek == Peek::Array { Kind::Array } else { Kind::Object }, start),
        }
    }

    fn container(&mut self, kind: Kind, start: usize) -> Result<Value<'a>> {
        self.cleanup = Cleanup::None;
        let compact_length = self.measure(kind == Kind::Array, 0)?;
        let text = self.text_since(start);
        let is_spaced = self.cleanup == Cleanup::None && compact_length < text.len();
        Ok(Value { text, kind, cleanup: if is_spaced { Cleanup::Minify } else { self.cleanup } })
    }

    /// Takes the next value, which must be an object. `visit` gets each key, and takes its value.
    #[inline]
    pub fn each_member(&mut self, mut visit: impl FnMut(&mut Self, Value<'a>) -> Result<()>) -> Result<()> {
        let mut is_first = true;
        while let Some(key) = self.key(std::mem::take(&mut is_first))? {
            visit(self, key)?;
        }
        Ok(())
    }

    /// [`Self::each_member`], for an object that is likely to have the keys that it had in the text before.
    #[inline(always)]
    pub fn each_usual_member(&mut self, mut visit: impl FnMut(&mut Self, Value<'a>) -> Result<()>) -> Result<()> {
        let mut is_first = true;
        while let Some(key) = self.usual_key(std::mem::take(&mut is_first))? {
            visit(self, key)?;
        }
        Ok(())
    }

    /// An object's first or next key with its colon, or else its end.
    #[inline(always)]
    fn key(&mut self, is_first: bool) -> Result<Option<Value<'a>>> {
        let key = if is_first { self.jiter.next_object_bytes()? } else { self.jiter.next_key_bytes()? };
        // jiter lends a key only until its next call, so the key is found again in `text`.
        let place = key.map(|key| (key.as_ptr().addr() - self.text.as_ptr().addr(), key.len()));
        Ok(place.map(|(start, length)| self.scalar(Kind::String, &self.text[start - 1..=start + length])))
    }

    #[inline(always)]
    fn usual_key(&mut self, is_first: bool) -> Result<Option<Value<'a>>> {
        let start = self.position();
        if let Some(&KeyPrefix { text, key, .. }) = self.shapes.follow(&self.text.as_bytes()[start..], is_first) {
            self.skip_to(start + text.len());
            return Ok(key);
        }
        let key = self.key(is_first)?;
        self.shapes.branch(KeyPrefix { text: &self.text.as_bytes()[start..self.position()], is_first, key });
        Ok(key)
    }

    /// Takes the next value, which must be an array. `visit` takes each item.
    #[inline]
    pub fn each_item(&mut self, mut visit: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut next = self.jiter.next_array()?;
        while next.is_some() {
            visit(self)?;
            next = self.jiter.array_step()?;
        }
        Ok(())
    }

    /// Takes the next value. If it is an object, returns its text and puts its entries in `members`.
    pub fn collect_members(&mut self, members: &mut Vec<Member<'a>>) -> Result<Option<&'a str>> {
        members.clear();
        if self.peek()? != Kind::Object {
            return self.value().map(|_| None);
        }
        let start = self.position();
        self.each_usual_member(|scanner, key| {
            members.push(Member { key, value: scanner.value()? });
            Ok(())
        })?;
        Ok(Some(self.text_since(start)))
    }

    #[inline(always)]
    fn position(&self) -> usize {
        self.base + self.jiter.current_index()
    }

    #[inline(always)]
    fn skip_to(&mut self, position: usize) {
        (self.jiter, self.base) = (jiter_on(&self.text.as_bytes()[position..]), position);
    }

    #[inline(always)]
    fn text_since(&self, start: usize) -> &'a str {
        &self.text[start..self.position()]
    }

    #[inline(always)]
    fn scalar(&self, kind: Kind, text: &'a str) -> Value<'a> {
        let is_escaped = self.has_escapes && has_backslash(text);
        Value { text, kind, cleanup: if is_escaped { Cleanup::Minify } else { Cleanup::None } }
    }

    /// Takes the next value, unless it is a container.
    #[inline(always)]
    fn take_scalar(&mut self, peek: Peek) -> Result<Option<Kind>> {
        Ok(Some(match peek {
            Peek::String => self.jiter.known_bytes().map(|_| Kind::String)?,
            Peek::Array | Peek::Object => return Ok(None),
            Peek::Null => self.jiter.known_null().map(|()| Kind::Null)?,
            Peek::True | Peek::False => self.jiter.known_bool(peek).map(|_| Kind::Boolean)?,
            _ => self.jiter.known_number_bytes(peek).map(|_| Kind::Number)?,
        }))
    }

    /// Takes a container, and returns how long it would be without white space.
    fn measure(&mut self, is_array: bool, depth: usize) -> Result<usize> {
        if depth == MAX_DEPTH {
            return Err(SyntaxError::TooDeep);
        }
        // Each entry is followed by a comma or by the closing bracket.
        let mut entries_length = 0;
        if is_array {
            self.each_item(|scanner| {
                entries_length += scanner.measure_entry(depth)? + 1;
                Ok(())
            })?;
        } else {
            let first_key = self.open_keys.len();
            self.each_member(|scanner, key| {
                scanner.note_escapes(key);
                let hash = key.with_content(|key| FixedState::default().hash_one(key));
                scanner.open_keys.push(hash);
                entries_length += key.text.len() + 1 + scanner.measure_entry(depth)? + 1;
                Ok(())
            })?;
            if has_repeats(&mut self.open_keys[first_key..]) {
                self.cleanup = Cleanup::DuplicateKeys;
            }
            self.open_keys.truncate(first_key);
        }
        Ok(1 + entries_length.max(1))
    }

    #[inline(always)]
    fn measure_entry(&mut self, depth: usize) -> Result<usize> {
        let peek = self.jiter.peek()?;
        let start = self.position();
        let Some(kind) = self.take_scalar(peek)? else { return self.measure(peek == Peek::Array, depth + 1) };
        if self.has_escapes {
            self.note_escapes(self.scalar(kind, self.text_since(start)));
        }
        Ok(self.position() - start)
    }

    #[inline]
    fn note_escapes(&mut self, scalar: Value<'a>) {
        if self.cleanup == Cleanup::None && scalar.has_needless_escapes() {
            self.cleanup = Cleanup::Minify;
        }
    }
}

#[inline(always)]
fn jiter_on(bytes: &[u8]) -> Jiter<'_> {
    Jiter::new(bytes).with_allow_inf_nan()
}

#[inline]
fn has_backslash(text: &str) -> bool {
    memchr(b'\\', text.as_bytes()).is_some()
}

fn has_repeats(hashes: &mut [u64]) -> bool {
    const FEW: usize = 24;
    if hashes.len() <= FEW {
        return (1..hashes.len()).any(|index| hashes[..index].contains(&hashes[index]));
    }
    hashes.sort_unstable();
    hashes.windows(2).any(|pair| pair[0] == pair[1])
}
