//! Gathers what the input says about whether the source succeeded, and delivered each stream in full.

use crate::config::is_under_platform;
use crate::decode::{Decoded, Event, StateScope};
use crate::error::Error;
use crate::plan::Plan;
use crate::plan::completion::{StreamSignals, SyncSignals};
use crate::protocol::catalog::StreamId;
use crate::protocol::message::Status;
use crate::protocol::state::Content;

pub struct Signals<'p> {
    plan: &'p Plan,
    streams: Vec<StreamSignals>,
    /// The first, as later ones tend to sum up or follow from it.
    source_error: Option<Error>,
    incomplete_stream: Option<StreamId>,
    has_fatal_log: bool,
    has_statuses: bool,
    /// A record arrived, or a state that a Clear would not send.
    has_content: bool,
    has_events: bool,
    has_stray_lines: bool,
}

impl<'p> Signals<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        Self {
            plan,
            streams: vec![StreamSignals::default(); plan.streams.len()],
            source_error: None,
            incomplete_stream: None,
            has_fatal_log: false,
            has_statuses: false,
            has_content: false,
            has_events: false,
            has_stray_lines: false,
        }
    }

    pub fn note(&mut self, decoded: &Decoded) {
        self.has_stray_lines |= !decoded.stray_lines.is_empty();
        self.has_content |= !decoded.unknown_streams.is_empty();
        self.has_events |= !decoded.events.is_empty();
        decoded.events.iter().for_each(|event| self.note_event(event));
    }

    fn note_event(&mut self, event: &Event) {
        match event {
            Event::Records { stream, .. } => {
                self.has_content = true;
                self.streams[*stream].has_records = true;
                self.streams[*stream].has_closing_state = false;
            }
            Event::State { scope, named, content, .. } => {
                self.has_content |= !self.may_be_a_clears(*scope, *content);
                named.iter().for_each(|&stream| self.streams[stream].has_own_state = true);
                match *scope {
                    StateScope::Stream(stream) => self.streams[stream].has_closing_state = true,
                    StateScope::All => self.streams.iter_mut().for_each(|stream| stream.has_closing_state = true),
                    StateScope::Nothing => {}
                }
            }
            Event::Status(id, stream, status) => {
                self.has_statuses = true;
                if *status == Status::Incomplete {
                    self.incomplete_stream.get_or_insert_with(|| id.clone());
                }
                stream.inspect(|&stream| self.streams[stream].status = Some(*status));
            }
            Event::SourceError(error) => drop(self.source_error.get_or_insert_with(|| error.clone())),
            Event::FatalLog => self.has_fatal_log = true,
        }
    }

    fn may_be_a_clears(&self, scope: StateScope, content: Content) -> bool {
        match (scope, content) {
            (StateScope::Nothing, _) | (_, Content::Nothing) => true,
            (StateScope::Stream(stream), Content::EmptyObject) => !self.plan.streams[stream].config.is_resumable,
            // A Clear's catalog holds just the cleared streams, but their entries may bear other names.
            (StateScope::All, Content::Something { null_entries }) => null_entries >= self.streams.len(),
            _ => false,
        }
    }

    /// The source's own account of its failure. In a pipe nobody else shows it.
    pub fn source_error(&self) -> Option<Error> {
        let incomplete =
            |id| Error::transient(format!("The source failed: it reported stream {id} as INCOMPLETE. See its log."));
        self.source_error.clone().or_else(|| self.incomplete_stream.as_ref().map(incomplete))
    }

    /// Whether a stream without its `COMPLETE` status should have had one, or the source has failed.
    pub fn is_cut_short(&self, stream: usize) -> bool {
        // The platform sends both generations and statuses, or neither.
        let owes_status =
            self.has_statuses || (is_under_platform() && self.plan.streams[stream].config.generation.is_some());
        owes_status || self.source_error.is_some() || self.has_fatal_log
    }

    pub fn of_stream(&self, stream: usize) -> StreamSignals {
        self.streams[stream]
    }

    pub fn of_sync(&self, has_input_ended: bool) -> SyncSignals {
        // A traceback or a file of another kind, piped in by itself, must not empty a table.
        let is_all_stray = self.has_stray_lines && !self.has_events;
        SyncSignals {
            has_ended_cleanly: has_input_ended && self.source_error().is_none() && !self.has_fatal_log && !is_all_stray,
            has_statuses: self.has_statuses,
            is_blank: !self.has_content,
            is_all_overwrites: self.plan.streams.iter().all(|stream| stream.mode.is_overwrite()),
            is_under_platform: is_under_platform(),
        }
    }
}
