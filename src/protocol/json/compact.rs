//! Writes a value in one spelling, however its source spaced and escaped it.

use std::fmt::Write;

use indexmap::IndexMap;
use memchr::memchr_iter;

use super::{Cleanup, Kind, Scanner, SyntaxError, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keys {
    /// Known not to repeat, so they can be written as they come.
    AsGiven,
    LastWins,
    Sorted,
}

impl Value<'_> {
    /// The value without white space, needless escapes or repeated keys. Numbers keep their digits.
    #[inline]
    pub fn compact<'s>(&'s self, scratch: &'s mut String) -> &'s str {
        match self.cleanup {
            Cleanup::None => self.text,
            Cleanup::Minify => self.rewrite(Keys::AsGiven, scratch),
            Cleanup::DuplicateKeys => self.rewrite(Keys::LastWins, scratch),
        }
    }

    /// The value's text, in which no object repeats a key.
    #[inline]
    pub fn without_duplicate_keys<'s>(&'s self, scratch: &'s mut String) -> &'s str {
        if self.cleanup == Cleanup::DuplicateKeys { self.compact(scratch) } else { self.text }
    }

    /// Like [`Self::compact`] with sorted keys, so that equal values have equal text.
    pub fn canonical<'s>(&'s self, scratch: &'s mut String) -> &'s str {
        match self.kind {
            Kind::Array | Kind::Object => self.rewrite(Keys::Sorted, scratch),
            _ => self.compact(scratch),
        }
    }

    /// Whether this scalar may escape a character that can stand for itself.
    #[inline]
    pub(super) fn has_needless_escapes(self) -> bool {
        let bytes = self.text.as_bytes();
        self.cleanup != Cleanup::None
            && memchr_iter(b'\\', bytes).any(|at| matches!(bytes.get(at + 1), Some(b'u' | b'/')))
    }

    fn rewrite(self, keys: Keys, out: &mut String) -> &str {
        out.clear();
        write_next(&mut Scanner::new(self.text), keys, out).expect("the scanner has checked this value");
        out
    }
}

fn write_next(scanner: &mut Scanner, keys: Keys, out: &mut String) -> Result<(), SyntaxError> {
    match scanner.peek()? {
        Kind::Array => {
            out.push('[');
            scanner.each_item(|scanner| write_next(scanner, keys, out).map(|()| out.push(',')))?;
            close(']', out);
        }
        Kind::Object if keys == Keys::AsGiven => {
            out.push('{');
            scanner.each_member(|scanner, key| {
                write_scalar(key, out);
                out.push(':');
                write_next(scanner, keys, out).map(|()| out.push(','))
            })?;
            close('}', out);
        }
        Kind::Object => write_reordered(scanner, keys, out)?,
        _ => write_scalar(scanner.value()?, out),
    }
    Ok(())
}

fn write_reordered(scanner: &mut Scanner, keys: Keys, out: &mut String) -> Result<(), SyntaxError> {
    let mut members = IndexMap::new();
    scanner.each_member(|scanner, key| {
        let mut value = String::new();
        write_next(scanner, keys, &mut value)?;
        members.insert(key.content(), value);
        Ok(())
    })?;
    if keys == Keys::Sorted {
        members.sort_unstable_keys();
    }
    out.push('{');
    for (key, value) in &members {
        write_quoted(key, out);
        out.extend([":", value, ","]);
    }
    close('}', out);
    Ok(())
}

fn close(bracket: char, out: &mut String) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}

fn write_scalar(scalar: Value, out: &mut String) {
    if scalar.has_needless_escapes() {
        scalar.with_content(|content| write_quoted(content, out));
    } else {
        out.push_str(scalar.text);
    }
}

/// Appends `content` as a JSON string.
pub fn write_quoted(content: &str, out: &mut String) {
    if content.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        let _ = write!(out, "{}", serde_json::Value::from(content));
    } else {
        out.extend(["\"", content, "\""]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value as Tree;

    use super::*;

    fn compact(text: &str) -> String {
        Value::parse(text).unwrap().compact(&mut String::new()).to_owned()
    }

    #[test]
    fn spelling_goes_and_digits_stay() {
        for (given, expected) in [
            ("[ ]", "[]"),
            (r#"{ "a" : [ 1.50, 1e400, NaN ], "b": "x, y" }"#, r#"{"a":[1.50,1e400,NaN],"b":"x, y"}"#),
            (r#"["\u00e9\/\n","\\u"]"#, r#"["é/\n","\\u"]"#),
            (r#"[{"a":1,"b":2,"\u0061":3}]"#, r#"[{"a":3,"b":2}]"#),
        ] {
            assert_eq!(compact(given), expected);
        }
    }

    fn trees() -> impl Strategy<Value = Tree> {
        let text = || "[a-b ,:\"\\\\/u\n\u{1}é😀]{0,6}";
        let leaf = prop_oneof![Just(Tree::Null), any::<i64>().prop_map(Tree::from), text().prop_map(Tree::from)];
        leaf.prop_recursive(4, 60, 30, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Tree::from),
                prop::collection::vec((text(), inner), 0..30).prop_map(Tree::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]

        #[test]
        fn agrees_with_serde_json(mut tree in trees()) {
            let pretty = serde_json::to_string_pretty(&tree).unwrap().replace('é', "\\u00e9");
            prop_assert_eq!(compact(&pretty), tree.to_string());
            prop_assert_eq!(compact(&tree.to_string()), tree.to_string());

            tree.sort_all_objects();
            let canonical = Value::parse(&pretty).unwrap().canonical(&mut String::new()).to_owned();
            prop_assert_eq!(canonical, tree.to_string());
        }
    }
}
