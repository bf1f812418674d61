//! Turns blocks of input lines into typed batches, and reports what else the lines said.

pub mod batch;
mod builder;
pub mod changes;
mod column;
pub mod convert;
mod keys;
mod nested;
pub mod number;
mod path;
mod record;
mod router;
mod scalar;
pub mod spell;
pub mod temporal;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use memchr::memchr_iter;

use batch::Batch;
use record::RecordDecoder;
use router::Router;

use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::protocol::catalog::StreamId;
use crate::protocol::message::{Message, MessageReader, Record, Status};
use crate::protocol::state::{Acknowledgement, Content, Scope, State};

/// What one block held. Streams are given by their place in the plan.
#[derive(Default)]
pub struct Decoded {
    pub batches: Vec<(usize, Batch)>,
    /// In the order of their lines.
    pub events: Vec<Event>,
    /// Streams outside the catalog, whose records were skipped.
    pub unknown_streams: BTreeSet<StreamId>,
    pub stray_lines: Vec<u64>,
    /// Why decoding stopped before the block's end.
    pub failure: Option<Error>,
}

pub enum Event {
    Records {
        stream: usize,
        count: u64,
    },
    /// `named` lists the streams that it holds something for.
    State {
        line: u64,
        scope: StateScope,
        named: Vec<usize>,
        content: Content,
        acknowledgement: Acknowledgement,
    },
    /// With the stream's place, if it is in the catalog.
    Status(StreamId, Option<usize>, Status),
    SourceError(Error),
    FatalLog,
}

/// The streams whose earlier records a state covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateScope {
    Stream(usize),
    /// A stream outside the catalog.
    Nothing,
    All,
}

/// Each decoding thread has its own.
pub struct Decoder<'p> {
    plan: &'p Plan,
    router: Router<'p>,
    /// Made when a stream's first record arrives.
    streams: Vec<Option<RecordDecoder>>,
}

impl<'p> Decoder<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        Self { plan, router: Router::new(plan), streams: plan.streams.iter().map(|_| None).collect() }
    }

    pub fn decode(&mut self, block: &[u8], first_line: u64) -> Decoded {
        let mut decoded = Decoded::default();
        let mut reader = MessageReader::default();
        let mut start = 0;
        for (end, line) in memchr_iter(b'\n', block).chain([block.len()]).zip(first_line..) {
            let outcome = reader.read(&block[start..end], |message| self.take(message, line, &mut decoded));
            if let Err(error) = outcome.unwrap_or_else(|broken| Err(broken.at(line))) {
                decoded.failure = Some(error);
                break;
            }
            start = end + 1;
        }
        for (index, stream) in self.streams.iter_mut().enumerate() {
            decoded.batches.extend(stream.as_mut().and_then(RecordDecoder::take_batch).map(|batch| (index, batch)));
        }
        decoded
    }

    #[inline]
    fn take(&mut self, message: Message, line: u64, decoded: &mut Decoded) -> Result<()> {
        match message {
            Message::Record(record) => self.take_record(&record, line, decoded)?,
            Message::State(state) => decoded.events.push(self.state_event(state, line)?),
            Message::Status(id, status) => {
                let stream = self.find(&id, line)?;
                decoded.events.push(Event::Status(id, stream, status));
            }
            Message::SourceError(error) => decoded.events.push(Event::SourceError(error)),
            Message::FatalLog => decoded.events.push(Event::FatalLog),
            Message::Stray => decoded.stray_lines.push(line),
            Message::Ignored => {}
        }
        Ok(())
    }

    #[inline]
    fn take_record(&mut self, record: &Record, line: u64, decoded: &mut Decoded) -> Result<()> {
        let namespace = record.namespace.as_deref();
        let Some(index) = self.router.find(namespace, &record.stream, line)? else {
            decoded.unknown_streams.insert(StreamId::new(namespace, &record.stream));
            return Ok(());
        };
        let plan = self.plan;
        self.streams[index]
            .get_or_insert_with(|| {
                RecordDecoder::new(&plan.streams[index].columns, &plan.streams[index].config, plan.run)
            })
            .decode(record, line);
        match decoded.events.last_mut() {
            Some(Event::Records { stream, count }) if *stream == index => *count += 1,
            _ => decoded.events.push(Event::Records { stream: index, count: 1 }),
        }
        Ok(())
    }

    fn state_event(&self, state: State, line: u64) -> Result<Event> {
        let State { scope, content, acknowledgement } = state;
        let (scope, named) = match scope {
            Scope::Stream(id) => match self.find(&id, line)? {
                Some(stream) => (StateScope::Stream(stream), vec![stream]),
                None => (StateScope::Nothing, Vec::new()),
            },
            Scope::All(ids) => (StateScope::All, ids.iter().filter_map(|id| self.find(id, line).ok()?).collect()),
        };
        Ok(Event::State { line, scope, named, content, acknowledgement })
    }

    fn find(&self, id: &StreamId, line: u64) -> Result<Option<usize>> {
        self.router.find(id.namespace.as_deref(), &id.name, line)
    }
}
