//! The model's reading of a sync's input: which streams finished, and which states are due.

use super::history::{Caller, Configured, Ending, Event, Sync};

/// An echoed state's id and `recordCount`.
pub type Echo = (u64, u64);

/// How far the input vouches for a replacement.
pub enum Finish {
    Confirmed,
    /// It may replace the table, but not with fewer rows.
    Unconfirmed,
    /// The platform sent nothing for the stream, in a sync that has the shape of a Clear.
    SilentClear,
    /// The platform sent nothing at all, in a sync that is no Clear.
    Silent,
    Unfinished,
}

pub fn finish_of(sync: &Sync, stream: &Configured) -> Finish {
    let has = |is_wanted: fn(&Event) -> bool| sync.events.iter().any(is_wanted);
    if last_status(sync, stream.name) == Some("COMPLETE") {
        return Finish::Confirmed;
    }
    let is_in_doubt = has(|event| matches!(event, Event::Status { .. } | Event::ErrorTrace));
    if !stream.overwrites() || is_in_doubt || sync.ending != Ending::EndOfInput {
        return Finish::Unfinished;
    }
    if sync.allows_unconfirmed {
        return Finish::Confirmed;
    }

    let is_own = |event: &Event| owner(event) == Some(stream.name);
    let was_heard_from = sync.events.iter().any(is_own);
    if sync.caller == Caller::PyAirbyte {
        return if was_heard_from { Finish::Confirmed } else { Finish::Unfinished };
    }
    if sync.streams.iter().all(Configured::overwrites) && may_be_a_clear(sync) {
        return if was_heard_from { Finish::Confirmed } else { Finish::SilentClear };
    }
    let is_global_state = |event: &Event| matches!(event, Event::State { stream: None, .. });
    match sync.events.iter().rfind(|event| is_own(event) || is_global_state(event)) {
        _ if sync.events.is_empty() => Finish::Silent,
        Some(Event::State { .. }) => Finish::Unconfirmed,
        _ => Finish::Unfinished,
    }
}

pub fn may_be_a_clear(sync: &Sync) -> bool {
    sync.caller != Caller::PyAirbyte && sync.events.iter().all(|event| matches!(event, Event::BlankState { .. }))
}

pub fn has_source_failed(sync: &Sync) -> bool {
    sync.events.iter().any(|event| matches!(event, Event::ErrorTrace | Event::Status { status: "INCOMPLETE", .. }))
}

/// The states of one stream, or the global ones, as they come back if nothing holds them.
pub fn echoes_of(sync: &Sync, name: Option<&str>) -> Vec<Echo> {
    let mut echoes = Vec::new();
    let mut records = 0;
    for event in &sync.events {
        match *event {
            Event::Record { stream, .. } if name.is_none_or(|name| name == stream) => records += 1,
            Event::State { id, .. } | Event::BlankState { id, .. } if owner(event) == name => {
                echoes.push((id, std::mem::take(&mut records)));
            }
            _ => {}
        }
    }
    echoes
}

fn owner(event: &Event) -> Option<&'static str> {
    match *event {
        Event::Record { stream, .. } | Event::BlankState { stream, .. } | Event::Status { stream, .. } => Some(stream),
        Event::State { stream, .. } => stream,
        Event::ErrorTrace => None,
    }
}

fn last_status(sync: &Sync, name: &str) -> Option<&'static str> {
    sync.events.iter().rev().find_map(|event| match *event {
        Event::Status { stream, status } if stream == name => Some(status),
        _ => None,
    })
}
