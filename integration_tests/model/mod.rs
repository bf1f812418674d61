//! Random histories of syncs leave the same tables as a plain model of the documented rules.
//!
//! A history is what befalls one stream over several syncs. Each seed makes a database with eight of them.
//! `MODEL_CASES` is the number of histories, and `MODEL_SEED` the first seed.

mod compare;
mod generate;
mod history;
mod row;
mod signals;
mod table;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::{Destination, Run, for_each_in_parallel, number_from_env};
use compare::Mismatch;
use history::{Caller, Configured, Ending, Sync};
use table::Table;

#[test]
fn random_histories_leave_the_same_tables_as_the_model() {
    let first = number_from_env("MODEL_SEED", 0);
    let databases = number_from_env("MODEL_CASES", 128).div_ceil(generate::STREAMS.len() as u64);
    for_each_in_parallel(first..first + databases, play_seed);
}

fn play_seed(seed: u64) {
    let syncs = generate::syncs(seed);
    let mut destination = Destination::new();
    let mut model: BTreeMap<&str, Table> = BTreeMap::new();
    let mut visible_rows = BTreeMap::new();
    for (index, sync) in syncs.iter().enumerate() {
        let receive = |stream: &Configured| {
            let visible_rows = visible_rows.get(stream.name).copied().unwrap_or(0);
            model.entry(stream.name).or_default().receive(sync, stream, visible_rows)
        };
        let outcomes: Vec<_> = sync.streams.iter().map(receive).collect();

        let run = play_sync(&mut destination, sync);

        visible_rows = compare::exit(&run, sync, &outcomes)
            .and_then(|()| compare::states(&run, sync, &outcomes))
            .and_then(|()| compare::tables(&destination.connect_read_only(), &model))
            .unwrap_or_else(|Mismatch { stream, text }| {
                let story: String = syncs[..=index].iter().map(|sync| sync.describe(stream)).collect();
                let (subject, failures) = (stream.unwrap_or("the sync"), run.failures());
                panic!("MODEL_SEED={seed} MODEL_CASES=1 fails after\n{story}{failures:?}\n{subject}: {text}")
            });
    }
}

fn play_sync(destination: &mut Destination, sync: &Sync) -> Run {
    let deletion_mode = if sync.soft_deletes { "soft" } else { "hard" };
    destination.set_config("cdc_deletion_mode", deletion_mode);
    destination.set_config("dedup_on_overwrite", sync.dedup_on_overwrite);
    destination.set_config("allow_unconfirmed_overwrite", sync.allows_unconfirmed);
    destination.set_config("history", Vec::from_iter(sync.keeps_history.then_some("*")));
    match sync.caller {
        Caller::PyAirbyte => destination.unset_env("WORKER_JOB_ID"),
        _ => destination.set_env("WORKER_JOB_ID", sync.number.to_string()),
    }
    match sync.batch_rows {
        Some(rows) => destination.set_env("FAILPOINTS", format!("batch_rows=return({rows})")),
        None => destination.unset_env("FAILPOINTS"),
    }

    let mut running = destination.start(&sync.catalog());
    running.send(&sync.messages());
    if sync.ending != Ending::Killed {
        return running.finish();
    }
    let resumable = sync.streams.iter().filter(|stream| !stream.overwrites());
    let due = resumable.map(|stream| Some(stream.name)).chain([None]).flat_map(|name| signals::echoes_of(sync, name));
    let mut awaited: BTreeSet<u64> = due.map(|(id, _)| id).collect();
    while !awaited.is_empty() {
        awaited.remove(&running.wait_for_state()["id"].as_u64().unwrap());
    }
    running.kill()
}
