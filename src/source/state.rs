//! The source's saved states, and which of them a sync may resume from. Nothing here touches the database.
//!
//! A state is worth only as much as the rows that it covers, so each is saved with the names of
//! their tables. States keep the source's own text, so that no cursor is rounded.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::catalog::id_of;
use crate::plan::bookkeeping::StateRow;
use crate::protocol::catalog::StreamId;
use crate::schema::fold;
use crate::schema::table::TableName;

type Json = Box<RawValue>;

/// The record of a [`StateRow`], and so a stored format.
#[derive(Clone, Serialize, Deserialize)]
struct SavedState {
    /// The tables that hold every record before this state.
    tables: BTreeSet<String>,
    state: State,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Stream(Json),
    Global(Global),
    Legacy(Json),
}

#[derive(Clone, Serialize, Deserialize)]
struct Global {
    shared_state: Option<Json>,
    #[serde(default)]
    stream_states: Vec<Json>,
}

#[derive(Deserialize)]
struct Message {
    state: Payload,
}

#[derive(Deserialize)]
struct Payload {
    #[serde(rename = "type")]
    kind: Option<String>,
    stream: Option<Json>,
    global: Option<Global>,
    data: Option<Json>,
}

#[derive(Clone)]
pub struct States {
    pub name: String,
    /// The scope of a state that all streams share. That of a stream's own state is its table.
    shared_scope: String,
    /// The table of each incremental stream in this sync.
    tables: BTreeMap<StreamId, String>,
    /// By scope.
    saved: BTreeMap<String, SavedState>,
    /// The scopes that have changed since [`Self::take_changes`].
    changed: BTreeSet<String>,
}

impl States {
    pub fn new(name: &str, schema: &str) -> Self {
        let (name, shared_scope) = (name.to_owned(), json!([fold(schema)]).to_string());
        Self { name, shared_scope, tables: BTreeMap::new(), saved: BTreeMap::new(), changed: BTreeSet::new() }
    }

    pub fn track(&mut self, stream: &StreamId, table: &TableName) {
        self.tables.insert(stream.clone(), json!([fold(&table.schema), fold(&table.name)]).to_string());
    }

    /// A row that cannot be read is as good as none: its streams start over.
    pub fn load(&mut self, rows: Vec<StateRow>) {
        self.saved
            .extend(rows.into_iter().filter_map(|row| Some((row.scope, serde_json::from_str(&row.record).ok()?))));
    }

    /// Has these streams read from the start.
    pub fn forget(&mut self, is_forgotten: impl Fn(&StreamId) -> bool) {
        let tables = self.tables.iter().filter(|(stream, _)| is_forgotten(stream));
        self.uncover(&tables.map(|(_, table)| table.clone()).collect());
    }

    /// The source's `--state` file, and the streams that it resumes.
    pub fn resume(&self) -> (Option<String>, BTreeSet<StreamId>) {
        let list = |messages: Vec<String>| (!messages.is_empty()).then(|| format!("[{}]", messages.join(",")));
        if let Some(shared) = self.saved.get(&self.shared_scope) {
            let covered = self.tables.iter().filter(|(_, table)| shared.tables.contains(*table));
            let covered: BTreeSet<_> = covered.map(|(stream, _)| stream.clone()).collect();
            match shared.state.clone() {
                _ if covered.is_empty() => {}
                State::Global(mut global) => {
                    global.stream_states.retain(|entry| covered.contains(&stream_of(entry)));
                    let global = to_json(&global);
                    return (list(vec![format!(r#"{{"type":"GLOBAL","global":{global}}}"#)]), covered);
                }
                // It is opaque, so no stream can be taken out of it.
                State::Legacy(data) if covered.len() == self.tables.len() => return (Some(data.to_string()), covered),
                _ => {}
            }
        }
        let (covered, messages) = (self.tables.iter())
            .filter_map(|(stream, table)| match self.saved.get(table)? {
                SavedState { state: State::Stream(entry), tables } if tables.contains(table) => {
                    Some((stream.clone(), format!(r#"{{"type":"STREAM","stream":{entry}}}"#)))
                }
                _ => None,
            })
            .unzip();
        (list(messages), covered)
    }

    /// Takes a state message whose records are durable.
    pub fn acknowledge(&mut self, message: &str) {
        let Ok(Message { state: payload }) = serde_json::from_str(message) else { return };
        let shared = |state| (self.shared_scope.clone(), self.tables.values().cloned().collect(), state);
        let (scope, tables, state) = match payload {
            Payload { kind, stream: Some(entry), .. } if kind.as_deref().is_none_or(|kind| kind == "STREAM") => {
                let Some(table) = self.tables.get(&stream_of(&entry)) else { return };
                (table.clone(), [table.clone()].into(), State::Stream(entry))
            }
            Payload { global: Some(global), .. } => shared(State::Global(global)),
            Payload { data: Some(data), .. } => shared(State::Legacy(data)),
            _ => return,
        };
        self.put(scope, SavedState { tables, state });
    }

    /// Gives the streams whose tables were replaced the states of that full refresh, or none.
    pub fn replace(&mut self, replaced: &BTreeSet<&StreamId>, mut refreshed: Self) {
        self.forget(|stream| replaced.contains(stream));
        refreshed.forget(|stream| !replaced.contains(stream));
        refreshed.saved.into_iter().for_each(|(scope, state)| self.put(scope, state));
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub fn take_changes(&mut self) -> Vec<StateRow> {
        let row = |scope| StateRow { name: self.name.clone(), record: to_json(&self.saved[&scope]), scope };
        std::mem::take(&mut self.changed).into_iter().map(row).collect()
    }

    fn put(&mut self, scope: String, state: SavedState) {
        if !state.tables.is_empty() && self.saved.get(&scope).is_none_or(|old| to_json(old) != to_json(&state)) {
            // A source may change its kind of state, and only the newest counts.
            self.uncover(&state.tables);
            self.changed.insert(scope.clone());
            self.saved.insert(scope, state);
        }
    }

    fn uncover(&mut self, tables: &BTreeSet<String>) {
        for (scope, state) in self.saved.iter_mut().filter(|(_, state)| !state.tables.is_disjoint(tables)) {
            state.tables.retain(|table| !tables.contains(table));
            self.changed.insert(scope.clone());
        }
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("its maps have text keys")
}

fn stream_of(entry: &RawValue) -> StreamId {
    #[derive(Default, Deserialize)]
    struct Entry {
        stream_descriptor: Value,
    }
    id_of(&serde_json::from_str::<Entry>(entry.get()).unwrap_or_default().stream_descriptor)
}
