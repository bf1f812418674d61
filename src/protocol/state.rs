//! State messages. They are echoed from their own text, so nothing in them can change.

use super::catalog::StreamId;
use super::json::{Kind, Member, Scanner, SyntaxError, Value};
use super::message::{Line, described_stream};

pub struct State {
    pub scope: Scope,
    /// How many streams' states it leaves blank, as those of a Clear do. `usize::MAX` if it holds nothing at all.
    pub blank_streams: usize,
    pub acknowledgement: Acknowledgement,
}

/// Which earlier records a state covers.
pub enum Scope {
    Stream(StreamId),
    /// A `GLOBAL` or legacy state covers every stream, and may hold a state of their own for some.
    All(Vec<StreamId>),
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
        let (scope, blank_streams) = read_scope(state);
        Ok(Self { scope, blank_streams, acknowledgement: Acknowledgement(text) })
    }
}

fn copy_members(members: &[Member], except: &str, line: Line, out: &mut String) {
    for Member { key, value } in members.iter().filter(|member| member.key.content() != except) {
        let [key, value] = [key.text, value.text].map(|text| line.before_repair(text).unwrap_or(text));
        out.extend([key, ":", value, ","]);
    }
}

fn read_scope(state: Value) -> (Scope, usize) {
    let is_blank = |part: Value| part.is_null() || (part.kind == Kind::Object && part.members().is_empty());
    let all_if = |holds_nothing: bool, otherwise| if holds_nothing { usize::MAX } else { otherwise };

    let is_per_stream = state.get("type").as_string().is_none_or(|kind| kind == "STREAM");
    if is_per_stream && let Some(stream) = described_stream(state.get("stream")) {
        return (Scope::Stream(stream), all_if(is_blank(state.get("stream").get("stream_state")), 0));
    }
    // PyAirbyte spells the key with an underscore.
    let global = Some(state.get("global")).filter(|global| !global.is_null());
    let global = global.unwrap_or_else(|| state.get("global_"));
    let (blank, filled): (Vec<_>, Vec<_>) =
        (global.get("stream_states").items().into_iter()).partition(|entry| entry.get("stream_state").is_null());
    let holds_nothing = filled.is_empty() && is_blank(global.get("shared_state")) && is_blank(state.get("data"));
    (Scope::All(filled.into_iter().filter_map(described_stream).collect()), all_if(holds_nothing, blank.len()))
}
