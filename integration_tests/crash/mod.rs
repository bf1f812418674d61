//! Kills the binary with SIGKILL and resumes from the last echoed state, as the platform would.
//!
//! After every kill the file opens, no acknowledged record is missing, and each replaced table is
//! wholly old or wholly new. In the end the tables equal those of an uninterrupted run.

mod job;
mod trial;
mod wal_replay;

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use fastrand::Rng;

use crate::harness::{Target, for_each_in_parallel, number_from_env};
use job::{Job, Mode};
use trial::{Baseline, Kill, Trial};

const KILL_POINTS: [&str; 12] = [
    "before_commit",
    "after_commit",
    "before_merge",
    "after_merge",
    "before_swap",
    "after_swap",
    "before_schema_change",
    "after_schema_change",
    "before_history",
    "after_history",
    "before_checkpoint",
    "during_compaction",
];

/// Every mode, and two more streams with a history. Each round takes several commits.
static SMALL: LazyLock<Baseline> = LazyLock::new(|| {
    let modes = [&Mode::ALL[..], &[Mode::Dedup, Mode::RefreshDedup]].concat();
    let job = Job { batch_rows: Some(320), history: &["dedup_6", "refreshdedup_7"], ..Job::new(&modes, 3, 50) };
    Baseline::measure(job, "SELECT count(_airbyte_valid_to) > 0 FROM refreshdedup_7_history")
});

/// The usual sync: states are made durable by the journal, and the file is released in between.
static MANY_STREAMS: LazyLock<Baseline> = LazyLock::new(|| {
    let job = Job { has_pauses: true, ..Job::new(&Mode::ALL.repeat(6), 2, 10) };
    Baseline::measure(job, "SELECT count(DISTINCT table_name) = 36 FROM airbyte_internal.sync_log")
});

/// DuckDB writes a full row group straight to the file, and puts only its place in the WAL.
static FULL_ROW_GROUPS: LazyLock<Baseline> = LazyLock::new(|| {
    let job = Job::new(&[Mode::Append, Mode::Dedup, Mode::RefreshDedup], 2, 70_000);
    Baseline::measure(job, &has_row_group_of(122_880))
});

static SMALL_ROW_GROUPS: LazyLock<Baseline> = LazyLock::new(|| {
    let job = Job::new(&[Mode::Append, Mode::Dedup, Mode::RefreshDedup], 2, 3500);
    Baseline::measure(Job { note_bytes: 2000, memory_limit: "64MiB", ..job }, &has_row_group_of(2048))
});

static SMALL_BLOCKS: LazyLock<Baseline> = LazyLock::new(|| {
    let job = Job { padding_fields: 70, memory_limit: "64MiB", ..Job::new(&[Mode::Append, Mode::RefreshDedup], 2, 50) };
    Baseline::measure(job, "SELECT block_size < 262144 FROM pragma_database_size()")
});

/// Each job, and how many of every 40 trials are its own.
static JOBS: [(&str, &LazyLock<Baseline>, u64); 5] = [
    ("full row groups", &FULL_ROW_GROUPS, 1),
    ("small row groups", &SMALL_ROW_GROUPS, 3),
    ("small blocks", &SMALL_BLOCKS, 4),
    ("many streams", &MANY_STREAMS, 12),
    ("small", &SMALL, 20),
];

fn has_row_group_of(rows: u32) -> String {
    format!(
        "SELECT bool_or(rows = {rows}) FROM (SELECT sum(count) AS rows FROM pragma_storage_info('append_0')
         WHERE column_name = 'serial' AND segment_type <> 'VALIDITY' GROUP BY row_group_id)"
    )
}

#[test]
fn a_kill_on_either_side_of_every_step_loses_nothing() {
    let is_lake = Target::from_env() == Target::DuckLake;
    let points = KILL_POINTS.into_iter().filter(|point| !(is_lake && *point == "during_compaction"));
    for_each_in_parallel(points, |point| {
        // A trial in a lake takes seconds.
        for passes in 0..if Target::from_env() == Target::DuckLake { 3 } else { u32::MAX } {
            let mut trial = Trial::new(&SMALL, false);
            if !trial.attempt(Kill::At(point, passes), passes % 2 == 0) {
                assert!(passes > 0, "the job never reached {point}");
                break;
            }
            trial.finish();
        }
    });
}

#[test]
fn kills_lose_nothing_in_any_kind_of_job() {
    for_each_in_parallel(JOBS.iter(), |(name, baseline, _)| {
        let mut trial = Trial::new(baseline, false);
        for (point, is_user_first) in [("after_merge", true), ("after_swap", false), ("before_checkpoint", true)] {
            assert!(trial.attempt(Kill::At(point, 0), is_user_first), "the {name} job never reached {point}");
        }
        trial.finish();
    });
}

/// `CRASH_KILLS` is the number of kills, and `CRASH_SEED` the seed of the first trial.
#[test]
fn random_kills_lose_nothing() {
    let wanted = number_from_env("CRASH_KILLS", 12);
    let counts = Mutex::new(BTreeMap::<&str, u64>::new());
    let count = |kind| counts.lock().unwrap().get(kind).copied().unwrap_or(0);
    // Each job comes first once, so that the shortest run has them all.
    let further = JOBS.iter().rev().flat_map(|job| (1..job.2).map(move |_| job));
    let trials = JOBS.iter().chain(further).cycle().zip(number_from_env("CRASH_SEED", 0)..).enumerate();

    let trials = trials.take_while(|(index, _)| *index < JOBS.len() || count("in all") < wanted);
    for_each_in_parallel(trials, |(_, (&(name, baseline, _), seed))| {
        let mut rng = Rng::with_seed(seed);
        let mut trial = Trial::new(baseline, rng.bool());
        // Kills come in a row, so that they also fall in the recovery from the one before.
        for _ in 0..rng.u32(1..=6) {
            let (kill, moment) = if rng.bool() {
                (Kill::After(baseline.duration.mul_f64(rng.f64())), "at random moments")
            } else {
                (random_kill_point(&mut rng), "at kill points")
            };
            let is_user_first = rng.bool();
            if !trial.attempt(kill, is_user_first) {
                return;
            }
            for kind in ["in all", name, moment].into_iter().chain(is_user_first.then_some("opened by DuckDB first")) {
                *counts.lock().unwrap().entry(kind).or_default() += 1;
            }
        }
        trial.finish();
    });
    println!("Nothing was lost in these kills: {:?}", counts.lock().unwrap());
}

fn random_kill_point(rng: &mut Rng) -> Kill {
    let point = rng.choice(KILL_POINTS).unwrap();
    let most_passes = match point {
        "before_commit" | "after_commit" => 5,
        "before_swap" | "after_swap" | "before_merge" | "after_merge" | "before_checkpoint" => 3,
        _ => 0,
    };
    Kill::At(point, rng.u32(..=most_passes))
}
