//! Where a value lies inside a nested column's value, as change entries name it: `lines[0].sku`.

use std::fmt::Write;

use crate::protocol::json::{Scanner, write_quoted};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Segment<K> {
    Key(K),
    Index(usize),
}

/// A path that lives on the stack, and so costs nothing until it is written.
pub(super) enum Path<'a> {
    Root,
    Child(&'a Path<'a>, Segment<&'a str>),
}

impl Path<'_> {
    /// The name of this place in the column `label`. It differs from those of all `columns`.
    pub fn label(&self, label: &str, columns: &[String]) -> String {
        let plain = self.write(label, false);
        if !matches!(self, Self::Root) && columns.contains(&plain) { self.write(label, true) } else { plain }
    }

    fn write(&self, label: &str, must_quote: bool) -> String {
        let Self::Child(parent, segment) = self else { return label.to_owned() };
        let mut text = parent.write(label, must_quote);
        match *segment {
            Segment::Index(index) => _ = write!(text, "[{index}]"),
            Segment::Key(key) if must_quote || key.is_empty() || key.contains(['.', '[', '"']) => {
                text.push('.');
                write_quoted(key, &mut text);
            }
            Segment::Key(key) => text.extend([".", key]),
        }
        text
    }
}

/// The path that `name` gives inside the column `label`, if it is one. The column's own name gives an empty path.
pub(super) fn parse(name: &str, label: &str) -> Option<Vec<Segment<String>>> {
    let (mut rest, mut segments) = (name.strip_prefix(label)?, Vec::new());
    while !rest.is_empty() {
        if let Some(inside) = rest.strip_prefix('[') {
            let (index, after) = inside.split_once(']')?;
            segments.push(Segment::Index(index.parse().ok()?));
            rest = after;
            continue;
        }
        rest = rest.strip_prefix('.')?;
        let (key, length) = if rest.starts_with('"') {
            let key = Scanner::new(rest).value().ok()?;
            (key.content().into_owned(), key.text.len())
        } else {
            let length = rest.find(['.', '[']).unwrap_or(rest.len());
            (rest[..length].to_owned(), length)
        };
        segments.push(Segment::Key(key));
        rest = &rest[length..];
    }
    Some(segments)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(500))]

        #[test]
        fn a_written_path_reads_back(first in r#"[a0.\[\]"\\]{0,4}"#, index in 0..99_usize, last in r#"[a.\["]{0,3}"#) {
            let member = Path::Child(&Path::Root, Segment::Key(&first));
            let item = Path::Child(&member, Segment::Index(index));
            let name = Path::Child(&item, Segment::Key(&last)).label("a.b", &[]);
            let expected = vec![Segment::Key(first.clone()), Segment::Index(index), Segment::Key(last.clone())];
            prop_assert_eq!(parse(&name, "a.b"), Some(expected));
        }
    }
}
