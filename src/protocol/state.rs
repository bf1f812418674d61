//! State messages. They are echoed from their own text, so nothing in them can change.

use super::catalog::StreamId;
use super::json::{Kind, Member, Scanner, SyntaxError, Value};
use super::message::{Line, described_stream};

pub struct State {
    pub scope: Scope,
    pub content: Content,
    pub acknowledgement: Acknowledgement,
}

/// Which earlier records a state covers.
pub enum Scope {
    Stream(StreamId),
    /// A `GLOBAL` or legacy state covers every stream, and may hold a state of their own for some.
    All(Vec<StreamId>),
}

/// How much a state holds. A Clear is known by what its states lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Nothing,
    /// A stream's state of `{}`, which the platform makes up for a stream that cannot resume.
    EmptyObject,
    /// With the number of its entries that are null.
    Something {
        null_entries: usize,
    },
}

/// The message to echo, up to where its record count goes.
pub struct Acknowledgement(String);

impl Acknowledgement {
    pub fn with_count(self, record_count: u64) -> String {
        // The protocol types the count as a floating-point number.
        [self.0, format!(r#""destinationStats":{{"recordCount":{record_count}.0}}}}}}"#)].concat()
    }
}

impl State {
    pub(super) fn new(state: Value, line: Line) -> Result<Self, SyntaxError> {
        // This can fail, since a `record` member nests deeper when taken whole than when taken by its fields.
        let mut envelope = Vec::new();
        Scanner::new(line.parsed).collect_members(&mut envelope)?;

        let mut text = String::from("{");
        copy_members(&envelope, "state", line, &mut text);
        text.push_str(r#""state":{"#);
        copy_members(&state.members(), "destinationStats", line, &mut text);
        let (scope, content) = read_scope(state);
        Ok(Self { scope, content, acknowledgement: Acknowledgement(text) })
    }
}

fn copy_members(members: &[Member], except: &str, line: Line, out: &mut String) {
    for Member { key, value } in members.iter().filter(|member| member.key.content() != except) {
        let [key, value] = [key.text, value.text].map(|text| line.before_repair(text).unwrap_or(text));
        out.extend([key, ":", value, ","]);
    }
}

fn read_scope(state: Value) -> (Scope, Content) {
    let is_blank = |part: Value| part.is_null() || (part.kind == Kind::Object && part.members().is_empty());

    let is_per_stream = state.get("type").as_string().is_none_or(|kind| kind == "STREAM");
    if is_per_stream && let Some(stream) = described_stream(state.get("stream")) {
        let content = match state.get("stream").get("stream_state") {
            part if part.is_null() => Content::Nothing,
            part if is_blank(part) => Content::EmptyObject,
            _ => Content::Something { null_entries: 0 },
        };
        return (Scope::Stream(stream), content);
    }
    // PyAirbyte spells the key with an underscore.
    let global = Some(state.get("global")).filter(|global| !global.is_null());
    let global = global.unwrap_or_else(|| state.get("global_"));
    let (blank, filled): (Vec<_>, Vec<_>) =
        (global.get("stream_states").items().into_iter()).partition(|entry| entry.get("stream_state").is_null());
    let holds_nothing = filled.is_empty() && is_blank(global.get("shared_state")) && is_blank(state.get("data"));
    let content = if holds_nothing { Content::Nothing } else { Content::Something { null_entries: blank.len() } };
    (Scope::All(filled.into_iter().filter_map(described_stream).collect()), content)
}
