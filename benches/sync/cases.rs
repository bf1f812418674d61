//! What is measured, against what, and the figure to reach.

use crate::Result;
use crate::input::{Keys, Mode, Quirk, Shape, Workload};

/// Stands in for a 1 GiB container, leaving half of it for what DuckDB does not count.
pub const TENFOLD_MEMORY_LIMIT: &str = "512MiB";

pub struct Case {
    pub name: &'static str,
    pub job: Job,
    pub rival: Rival,
    pub goal: Option<Goal>,
}

pub enum Job {
    Spec,
    Check,
    Write(Load),
}

/// One run of `write`.
#[derive(Clone, Copy)]
pub struct Load {
    pub workload: Workload,
    pub mode: Mode,
    pub start: Start,
    pub memory_limit: Option<&'static str>,
}

/// What the database holds before the clock starts.
#[derive(Clone, Copy)]
pub enum Start {
    NoFile,
    PythonConnectorTable,
    SyncedFrom(Workload),
}

pub enum Rival {
    Nobody,
    Statement,
    /// The connector itself, on an easier or smaller load.
    Twin(&'static str, Load),
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// At least this many times the rival's speed.
    Speed(f64),
    Seconds(f64),
}

const NARROW: Workload = Workload {
    name: "narrow",
    shape: Shape::Orders,
    records: 1_000_000,
    streams: 1,
    state_every: Some(10_000),
    keys: Keys::Unique,
    quirk: Quirk::None,
    times: 1,
};
const NESTED: Workload = Workload { name: "nested", shape: Shape::Documents, records: 200_000, ..NARROW };
const WIDE: Workload = Workload { name: "wide", shape: Shape::Sparse, records: 80_000, ..NARROW };
const UPSERT: Workload = Workload { name: "upsert", keys: Keys::ThirdRepeated, ..NARROW };
const CHATTY: Workload = Workload { name: "chatty", records: 100_000, streams: 40, state_every: Some(100), ..NARROW };
const INTERLEAVED: Workload = Workload {
    name: "interleaved",
    shape: Shape::Articles,
    records: 25_000,
    streams: 200,
    state_every: None,
    ..NARROW
};
const SNAPSHOT: Workload = Workload { name: "snapshot", shape: Shape::OrderChanges, records: 10_000_000, ..NARROW };
const CHANGES: Workload =
    Workload { name: "changes", records: 10_000, keys: Keys::Among(SNAPSHOT.records), ..SNAPSHOT };
const MANY_STREAMS: Workload =
    Workload { name: "many-streams", records: 5_000, streams: 500, state_every: Some(10), ..NARROW };
const TABLES: Workload = Workload { name: "tables", streams: 20, ..NARROW };
const LONG_TEXT: Workload = Workload { name: "long-text", streams: 1, state_every: NARROW.state_every, ..INTERLEAVED };
const EMPTY: Workload = Workload { name: "empty", records: 0, ..NARROW };

/// The named cases, or all of them when no name is given.
pub fn select(tenfold: bool, names: &[String]) -> Result<Vec<Case>> {
    let mut cases = if tenfold { scaled_up() } else { ordinary() };
    let known: Vec<_> = cases.iter().map(|case| case.name).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("no case is named {name}; there are {}", known.join(", ")).into());
    }
    cases.retain(|case| names.is_empty() || names.iter().any(|name| name == case.name));
    Ok(cases)
}

/// The loads that are run at both sizes, each with the speed to reach against the statement.
fn main_loads() -> [(&'static str, Load, Option<f64>); 7] {
    [
        ("narrow", load(NARROW, Mode::Append), Some(1.5)),
        ("overwrite", load(NARROW, Mode::Overwrite), Some(1.5)),
        ("nested", load(NESTED, Mode::Append), Some(1.5)),
        ("wide", load(WIDE, Mode::Append), Some(1.5)),
        ("upsert", load(UPSERT, Mode::Dedup), Some(1.0)),
        ("chatty", load(CHATTY, Mode::Dedup), Some(0.25)),
        ("interleaved", load(INTERLEAVED, Mode::Append), None),
    ]
}

fn ordinary() -> Vec<Case> {
    let clean = load(NARROW, Mode::Append);
    let adopted = Load { start: Start::PythonConnectorTable, ..clean };
    let changes = Load { start: Start::SyncedFrom(SNAPSHOT), ..load(CHANGES, Mode::Dedup) };
    let awkward = |name, load| Case {
        name,
        job: Job::Write(load),
        rival: Rival::Twin("narrow", clean),
        goal: Some(Goal::Speed(0.5)),
    };
    let quirky = |name, quirk| {
        let workload = Workload { name, quirk, ..NARROW };
        awkward(name, load(workload, Mode::Append))
    };
    let command = |name, job, seconds| Case { name, job, rival: Rival::Nobody, goal: Some(Goal::Seconds(seconds)) };

    let main = main_loads().map(|(name, load, speed)| against_statement(name, load, speed.map(Goal::Speed)));
    let others = [
        against_statement("changes", changes, Some(Goal::Seconds(1.0))),
        against_statement("long-text", load(LONG_TEXT, Mode::Append), None),
        against_statement("tables", load(TABLES, Mode::Append), None),
        against_statement("many-streams", load(MANY_STREAMS, Mode::Append), None),
        against_statement("empty", load(EMPTY, Mode::Append), None),
        quirky("escapes", Quirk::Escapes),
        quirky("shuffled", Quirk::ShuffledKeys),
        quirky("bad-values", Quirk::BadValues),
        awkward("adopted", adopted),
        command("spec", Job::Spec, 0.02),
        command("check", Job::Check, 0.1),
    ];
    main.into_iter().chain(others).collect()
}

fn scaled_up() -> Vec<Case> {
    let tenfold = |(name, load, _): (_, Load, _)| {
        let small = Load { memory_limit: Some(TENFOLD_MEMORY_LIMIT), ..load };
        let mut large = small;
        large.workload.times = 10;
        Case { name, job: Job::Write(large), rival: Rival::Twin("a tenth", small), goal: None }
    };
    main_loads().map(tenfold).into()
}

fn against_statement(name: &'static str, load: Load, goal: Option<Goal>) -> Case {
    Case { name, job: Job::Write(load), rival: Rival::Statement, goal }
}

/// A sync into a new file with default settings.
pub fn load(workload: Workload, mode: Mode) -> Load {
    Load { workload, mode, start: Start::NoFile, memory_limit: None }
}
