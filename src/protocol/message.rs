//! Reads one line's envelope. A record's fields are marked out in the same pass.

use std::borrow::Cow;

use memchr::memmem;

use super::BYTE_ORDER_MARK;
use super::catalog::StreamId;
use super::json::{Kind, MAX_DEPTH, Member, Scanner, SyntaxError, Value, replace_lone_surrogates};
use super::state::State;
use crate::error::Error;

pub enum Message<'a> {
    Record(Record<'a>),
    State(State),
    Status(StreamId, Status),
    /// An error trace from the source.
    SourceError(Error),
    /// A `FATAL` log line, which is all that some sources leave when they fail.
    FatalLog,
    /// Not a message, but something that the source printed.
    Stray,
    /// A blank line, or a message that means nothing to a destination.
    Ignored,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running,
    Complete,
    Incomplete,
}

pub struct Record<'a> {
    pub namespace: Option<Cow<'a, str>>,
    pub stream: Cow<'a, str>,
    pub emitted_at: Value<'a>,
    pub meta: Value<'a>,
    /// The text of `data`, and its entries.
    data: &'a str,
    pub fields: &'a [Member<'a>],
    /// Whether the line before was scanned too, and had the same keys in the same places.
    pub has_keys_of_previous_line: bool,
    pub line: Line<'a>,
}

impl<'a> Record<'a> {
    /// All of `data` as one value.
    pub fn whole(&self) -> Value<'a> {
        Value::object(self.data)
    }
}

/// A line as it was parsed, and as it arrived. They differ only where a surrogate was repaired.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub parsed: &'a str,
    received: &'a str,
}

impl<'a> Line<'a> {
    /// How `part` of the parsed line arrived, if that was any different.
    #[inline]
    pub fn before_repair(self, part: &str) -> Option<&'a str> {
        if std::ptr::eq(self.parsed, self.received) {
            return None;
        }
        let start = part.as_ptr().addr().checked_sub(self.parsed.as_ptr().addr())?;
        self.received.get(start..start + part.len()).filter(|received| *received != part)
    }
}

/// Why a line that may have been a record cannot be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BrokenLine {
    Syntax(SyntaxError),
    Other(&'static str),
}

impl From<SyntaxError> for BrokenLine {
    fn from(error: SyntaxError) -> Self {
        Self::Syntax(error)
    }
}

impl BrokenLine {
    pub fn at(self, line: u64) -> Error {
        let cause = match self {
            Self::Syntax(SyntaxError::TooDeep) => {
                return Error::config(format!(
                    "Input line {line} nests deeper than the limit of {MAX_DEPTH} levels. \
                     Deselect the field that nests so deep."
                ));
            }
            Self::Syntax(SyntaxError::NumberTooLong) => {
                return Error::config(format!(
                    "Input line {line} has a number past the limit of 4,300 digits. Make the source send it as a string."
                ));
            }
            Self::Syntax(SyntaxError::Invalid { byte }) => &format!("is not valid JSON at byte {byte}"),
            Self::Other(cause) => cause,
        };
        Error::system(format!(
            "Input line {line} {cause}. It may be a lost record, so nothing after it was acknowledged. \
             Make the source print one whole UTF-8 JSON message per line, and run the sync again."
        ))
    }
}

/// Reads the lines of one block, reusing its memory from line to line.
pub struct MessageReader<'a> {
    scanner: Scanner<'a>,
    fields: Vec<Member<'a>>,
}

/// The parts of a message that matter here. They come in any order, so all are gathered first.
#[derive(Default)]
struct Envelope<'a> {
    kind: Option<Value<'a>>,
    record: Option<RecordParts<'a>>,
    state: Option<Value<'a>>,
    trace: Option<Value<'a>>,
    log: Option<Value<'a>>,
    has_keys_of_previous_line: bool,
}

#[derive(Default)]
struct RecordParts<'a> {
    namespace: Option<Value<'a>>,
    stream: Option<Value<'a>>,
    emitted_at: Option<Value<'a>>,
    meta: Option<Value<'a>>,
    data: Option<&'a str>,
}

impl Default for MessageReader<'_> {
    fn default() -> Self {
        Self { scanner: Scanner::new(""), fields: Vec::new() }
    }
}

impl<'a> MessageReader<'a> {
    /// Lends the line's message to `handle`.
    pub fn read<T>(&mut self, line: &'a [u8], handle: impl FnOnce(Message) -> T) -> Result<T, BrokenLine> {
        let line = line.trim_ascii();
        let line = line.strip_prefix(BYTE_ORDER_MARK.as_bytes()).map_or(line, <[u8]>::trim_ascii);
        if !line.starts_with(b"{") {
            return classify_stray(line).map(handle);
        }
        let received = simdutf8::basic::from_utf8(line).map_err(|_| BrokenLine::Other("is not valid UTF-8"))?;
        match self.scan(received) {
            Ok(envelope) => self.interpret(envelope, Line { parsed: received, received }).map(handle),
            Err(error) => {
                let parsed = &replace_lone_surrogates(received).ok_or(error)?;
                let mut reader = MessageReader::default();
                let envelope = reader.scan(parsed)?;
                reader.interpret(envelope, Line { parsed, received }).map(handle)
            }
        }
    }

    fn scan(&mut self, text: &'a str) -> Result<Envelope<'a>, SyntaxError> {
        let mut envelope = Envelope::default();
        let scan_members = |scanner: &mut Scanner<'a>| {
            scanner.each_usual_member(|scanner, key| {
                match &*key.content() {
                    "type" => envelope.kind = Some(scanner.value()?),
                    "record" => envelope.record = scan_record(scanner, &mut self.fields)?,
                    "state" => envelope.state = Some(scanner.value()?),
                    "trace" => envelope.trace = Some(scanner.value()?),
                    "log" => envelope.log = Some(scanner.value()?),
                    _ => drop(scanner.value()?),
                }
                Ok(())
            })
        };
        envelope.has_keys_of_previous_line = self.scanner.scan_next(text, scan_members)?;
        Ok(envelope)
    }

    fn interpret(&self, envelope: Envelope<'a>, line: Line<'a>) -> Result<Message<'_>, BrokenLine> {
        Ok(match envelope.kind.and_then(Value::as_string).as_deref() {
            Some("RECORD") => {
                let parts = envelope.record.unwrap_or_default();
                let stream = parts.stream.and_then(Value::as_string);
                Message::Record(Record {
                    namespace: parts.namespace.and_then(Value::as_string),
                    stream: stream.ok_or(BrokenLine::Other("is a record that names no stream"))?,
                    emitted_at: parts.emitted_at.unwrap_or(Value::NULL),
                    meta: parts.meta.unwrap_or(Value::NULL),
                    data: parts.data.ok_or(BrokenLine::Other("is a record whose data is not an object"))?,
                    fields: &self.fields,
                    has_keys_of_previous_line: envelope.has_keys_of_previous_line,
                    line,
                })
            }
            Some("STATE") => {
                let state = envelope.state.filter(|state| state.kind == Kind::Object);
                let state = state.ok_or(BrokenLine::Other("is a state message without a state"))?;
                Message::State(State::new(state, line)?)
            }
            Some("TRACE") => envelope.trace.and_then(read_trace).unwrap_or(Message::Ignored),
            Some("LOG") if envelope.log.is_some_and(|log| log.get("level").content() == "FATAL") => Message::FatalLog,
            kind if envelope.record.is_some()
                && kind.is_none_or(|kind| {
                    kind.trim_matches(|edge: char| !edge.is_alphabetic()).eq_ignore_ascii_case("record")
                }) =>
            {
                return Err(BrokenLine::Other("holds a record, but its type is not RECORD"));
            }
            None => Message::Stray,
            Some(_) => Message::Ignored,
        })
    }
}

fn scan_record<'a>(
    scanner: &mut Scanner<'a>,
    fields: &mut Vec<Member<'a>>,
) -> Result<Option<RecordParts<'a>>, SyntaxError> {
    if scanner.peek()? != Kind::Object {
        return scanner.value().map(|_| None);
    }
    let mut parts = RecordParts::default();
    scanner.each_usual_member(|scanner, key| {
        match &*key.content() {
            "data" => parts.data = scanner.collect_members(fields)?,
            "stream" => parts.stream = Some(scanner.value()?),
            "namespace" => parts.namespace = Some(scanner.value()?),
            "emitted_at" => parts.emitted_at = Some(scanner.value()?),
            "meta" => parts.meta = Some(scanner.value()?),
            _ => drop(scanner.value()?),
        }
        Ok(())
    })?;
    Ok(Some(parts))
}

fn classify_stray(line: &[u8]) -> Result<Message<'static>, BrokenLine> {
    // Without its zero bytes, a record that was saved as UTF-16 shows too.
    let visible: Vec<u8> = line.iter().copied().filter(|&byte| byte != 0).collect();
    if memmem::find(&visible, br#""RECORD""#).is_some() {
        return Err(BrokenLine::Other("mentions a record but does not start with '{'"));
    }
    Ok(if line.is_empty() { Message::Ignored } else { Message::Stray })
}

fn read_trace(trace: Value) -> Option<Message<'static>> {
    match &*trace.get("type").content() {
        "ERROR" => Some(Message::SourceError(read_error(trace.get("error")))),
        "STREAM_STATUS" => {
            let body = trace.get("stream_status");
            let status = match &*body.get("status").content() {
                "STARTED" | "RUNNING" => Status::Running,
                "COMPLETE" => Status::Complete,
                "INCOMPLETE" => Status::Incomplete,
                _ => return None,
            };
            Some(Message::Status(described_stream(body)?, status))
        }
        _ => None,
    }
}

fn read_error(error: Value) -> Error {
    let message = error.get("message").as_string().unwrap_or("It gave no message.".into());
    let message = format!("The source failed: {message}");
    match &*error.get("failure_type").content() {
        "config_error" => Error::config(message),
        "transient_error" => Error::transient(message),
        _ => Error::system(message),
    }
}

/// The stream named by the `stream_descriptor` of `holder`.
pub(super) fn described_stream(holder: Value) -> Option<StreamId> {
    let descriptor = holder.get("stream_descriptor");
    let namespace = descriptor.get("namespace").as_string();
    Some(StreamId::new(namespace.as_deref(), &descriptor.get("name").as_string()?))
}
