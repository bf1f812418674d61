//! Gathers what the input says about whether each stream was delivered in full.

use crate::config::is_under_platform;
use crate::decode::{Covers, Event};
use crate::plan::finish::{StreamSignals, SyncSignals};
use crate::protocol::message::Status;

pub struct Signals {
    streams: Vec<StreamSignals>,
    has_records: bool,
    has_source_failed: bool,
    has_messages: bool,
    has_stray_lines: bool,
}

impl Signals {
    pub fn new(stream_count: usize) -> Self {
        Self {
            streams: vec![StreamSignals::default(); stream_count],
            has_records: false,
            has_source_failed: false,
            has_messages: false,
            has_stray_lines: false,
        }
    }

    pub fn note_stray_lines(&mut self, count: usize) {
        self.has_stray_lines |= count > 0;
    }

    pub fn note(&mut self, event: &Event) {
        self.has_messages = true;
        match event {
            Event::Records { stream, .. } => {
                self.has_records = true;
                self.streams[*stream].has_records = true;
                self.streams[*stream].is_checkpointed = false;
            }
            Event::State { covers: Covers::Stream(stream), .. } => {
                self.streams[*stream].is_checkpointed = true;
                self.streams[*stream].has_own_state = true;
            }
            Event::State { covers: Covers::All { blank }, .. } => {
                self.streams.iter_mut().for_each(|stream| stream.is_checkpointed = true);
                // A Clear has no records. After some, a blank part is a stream that has yet to start.
                for &stream in blank.iter().filter(|_| !self.has_records) {
                    self.streams[stream].has_own_state = true;
                }
            }
            Event::State { covers: Covers::Nothing, .. } => {}
            Event::Status(stream, status) => self.streams[*stream].status = Some(*status),
            Event::SourceFailure => self.has_source_failed = true,
        }
    }

    pub fn of_stream(&self, stream: usize) -> StreamSignals {
        self.streams[stream]
    }

    pub fn of_sync(&self, has_input_ended: bool) -> SyncSignals {
        let is_cut_short = |stream: &StreamSignals| matches!(stream.status, Some(Status::Running | Status::Incomplete));
        // A traceback or a file of another kind, piped in by itself, must not empty a table.
        let has_failed = self.has_source_failed || (self.has_stray_lines && !self.has_messages);
        SyncSignals {
            has_input_ended,
            ended_cleanly: has_input_ended && !has_failed && !self.streams.iter().any(is_cut_short),
            is_under_platform: is_under_platform(),
        }
    }
}
