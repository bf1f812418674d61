//! Plays the platform: runs attempts of a job, checks the file after each, and resumes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use duckdb::Connection;
use rustix::process::{Pid, kill_process};

use super::job::{Job, LASTING_SERIALS, Mode};
use crate::harness::{Destination, Run, Signal};

/// Long enough for a state to be made durable and for the file to be released.
const PAUSE: Duration = Duration::from_millis(1800);

#[derive(Clone, Copy, Debug)]
pub enum Kill {
    Never,
    /// When the binary reaches a kill point, having passed it this many times.
    At(&'static str, u32),
    After(Duration),
}

/// A job, the file that it starts from, and its tables before and after an uninterrupted run.
pub struct Baseline {
    job: Job,
    /// A lake cannot be copied, so there each trial runs the earlier sync itself.
    starting_file: Option<Vec<u8>>,
    old: Vec<Contents>,
    new: Vec<Contents>,
    pub duration: Duration,
}

#[derive(Debug, PartialEq)]
struct Contents {
    rows: u64,
    checksum: String,
    /// Of the distinct versions in its history, if it has one.
    history_checksum: Option<String>,
}

fn after_earlier_sync(job: &Job) -> Destination {
    let (destination, (streams, input)) = (job.new_destination(), job.earlier_sync());
    let mut running = destination.start(&streams);
    running.send_bytes(&input);
    running.finish().assert_success();
    destination
}

impl Baseline {
    /// `layout` is a query that must be true of the result, to show that the job is what it is meant to be.
    pub fn measure(job: Job, layout: &str) -> Self {
        let starting_file = fs::read(after_earlier_sync(&job).file()).ok();
        let mut baseline = Self { job, starting_file, old: Vec::new(), new: Vec::new(), duration: Duration::ZERO };

        let mut trial = Trial::new(&baseline, false);
        let old = trial.contents(&trial.destination.connect_read_only());
        let started = Instant::now();
        trial.run(Kill::Never).assert_success();
        let duration = started.elapsed();
        let new = trial.contents(&trial.destination.connect_read_only());
        assert_eq!(trial.destination.values(layout), [true], "{layout}");
        assert!(old.iter().zip(&new).all(|(old, new)| old != new));
        (baseline.old, baseline.new, baseline.duration) = (old, new, duration);
        baseline
    }
}

pub struct Trial<'a> {
    baseline: &'a Baseline,
    destination: Destination,
    global_states: bool,
    /// How many rounds of each stream the platform has seen acknowledged.
    progress: Vec<u64>,
    was_swapped: Vec<bool>,
    kills: Vec<Kill>,
}

impl<'a> Trial<'a> {
    pub fn new(baseline: &'a Baseline, global_states: bool) -> Self {
        let destination = match &baseline.starting_file {
            Some(contents) => {
                let destination = baseline.job.new_destination();
                fs::write(destination.file(), contents).unwrap();
                destination
            }
            None => after_earlier_sync(&baseline.job),
        };
        let streams = baseline.job.streams.len();
        let (progress, was_swapped) = (vec![0; streams], vec![false; streams]);
        Self { baseline, destination, global_states, progress, was_swapped, kills: Vec::new() }
    }

    /// Returns false if the job finished before the kill could happen.
    ///
    /// With `is_user_first`, plain DuckDB replays and checkpoints the WAL before the connector sees it again.
    pub fn attempt(&mut self, kill: Kill, is_user_first: bool) -> bool {
        self.kills.push(kill);
        let run = self.run(kill);
        self.note_progress(&run);
        if is_user_first {
            self.destination.execute("CHECKPOINT");
        }
        let tables = self.contents(&self.destination.connect_read_only());
        if run.was_killed() {
            self.assert_replacements_are_whole(&tables);
            if self.baseline.starting_file.is_some() || is_user_first {
                self.assert_acknowledged_rows_are_recovered();
            }
        } else {
            run.assert_success();
            assert_eq!(tables, self.baseline.new, "after {:?}", self.kills);
            let left = (self.destination.staging_tables(), self.destination.journal_entries());
            assert_eq!(left, (vec![], 0), "after {:?}", self.kills);
        }
        run.was_killed()
    }

    pub fn finish(mut self) {
        self.attempt(Kill::Never, false);
    }

    fn run(&mut self, kill: Kill) -> Run {
        let job = &self.baseline.job;
        let mut failpoints = Vec::from_iter(job.batch_rows.map(|n| format!("batch_rows=return({n})")));
        if let Kill::At(point, passes) = kill {
            failpoints.push(format!("{point}={passes}*off->return"));
        }
        self.destination.set_env("FAILPOINTS", failpoints.join(";"));

        let input = job.input(&self.progress, self.global_states);
        let mut running = self.destination.start(&job.catalog());
        self.destination.unset_env("FAILPOINTS");
        let pid = Pid::from_raw(running.pid() as i32).unwrap();
        let is_sending = AtomicBool::new(true);
        thread::scope(|scope| {
            scope.spawn(|| {
                for (index, part) in input.iter().enumerate() {
                    if running.send_bytes(part) && job.has_pauses && index + 1 < input.len() {
                        thread::sleep(PAUSE);
                    }
                }
                running.close_stdin();
                is_sending.store(false, Relaxed);
            });
            if job.has_pauses {
                scope.spawn(|| self.read_while(&is_sending));
            }
            if let Kill::After(delay) = kill {
                thread::sleep(delay);
                // The id cannot have been reused: the process is not reaped until `finish`.
                kill_process(pid, Signal::KILL).unwrap();
            }
        });
        running.finish()
    }

    /// Takes the file now and then, as a dashboard would, and holds it for a moment.
    fn read_while(&self, is_sending: &AtomicBool) {
        while is_sending.load(Relaxed) {
            if let Some(_reader) = self.destination.try_read() {
                thread::sleep(Duration::from_millis(200));
            }
            thread::sleep(Duration::from_millis(400));
        }
    }

    fn note_progress(&mut self, run: &Run) {
        for state in run.states() {
            let owner = state["stream"]["stream_descriptor"]["name"].as_str();
            for ((name, mode), progress) in self.baseline.job.streams.iter().zip(&mut self.progress) {
                if owner.map_or(mode.is_resumable(), |owner| owner == name) {
                    *progress = state["id"].as_u64().unwrap();
                }
            }
        }
    }

    /// Reads every table, and asserts that none holds one record twice, or a key that it merges by.
    fn contents(&self, connection: &Connection) -> Vec<Contents> {
        let contents = |(name, mode): &(String, Mode)| {
            let unique = if *mode == Mode::Dedup { "id" } else { "_airbyte_raw_id" };
            let repeats = count(connection, &format!("SELECT count(*) - count(DISTINCT {unique}) FROM {name}"));
            assert_eq!(repeats, 0, "{unique} repeats in {name} after {:?}", self.kills);

            let history_checksum = self.baseline.job.history.contains(&name.as_str()).then(|| {
                self.assert_history_fits_its_table(connection, name);
                checksum(connection, &format!("{name}_history"), true).1
            });
            let (rows, checksum) = checksum(connection, name, mode.may_repeat_rows());
            Contents { rows, checksum, history_checksum }
        };
        self.baseline.job.streams.iter().map(contents).collect()
    }

    fn assert_history_fits_its_table(&self, connection: &Connection, name: &str) {
        let current = format!("SELECT id, serial FROM {name}_history WHERE _airbyte_valid_to IS NULL");
        let stored = format!("SELECT id, serial FROM {name}");
        let differences =
            format!("SELECT count(*) FROM (({current} EXCEPT ALL {stored}) UNION ALL ({stored} EXCEPT ALL {current}))");
        assert_eq!(count(connection, &differences), 0, "{name} and its history differ after {:?}", self.kills);
    }

    fn assert_replacements_are_whole(&mut self, tables: &[Contents]) {
        let Baseline { job, old, new, .. } = self.baseline;
        for (index, (name, mode)) in job.streams.iter().enumerate().filter(|(_, (_, mode))| mode.replaces()) {
            if tables[index] == new[index] {
                self.was_swapped[index] = true;
                continue;
            }
            let context = format!("{name} after {:?}", self.kills);
            assert_eq!(tables[index], old[index], "neither old nor new: {context}");
            assert!(mode.is_resumable() || self.progress[index] == 0, "acknowledged but not swapped: {context}");
            assert!(!self.was_swapped[index], "swap undone: {context}");
        }
    }

    /// Runs an empty sync on a copy, so that the next attempt still has its own recovery to do. A lake recovers itself.
    fn assert_acknowledged_rows_are_recovered(&self) {
        let job = &self.baseline.job;
        let copy = self.baseline.starting_file.is_some().then(|| job.new_destination());
        let copy = copy.as_ref().unwrap_or(&self.destination);
        for extension in ["duckdb", "duckdb.wal"] {
            let original = self.destination.file().with_extension(extension);
            if original.exists() {
                fs::copy(original, copy.file().with_extension(extension)).unwrap();
            }
        }
        let checked = (0..job.streams.len()).filter(|&index| !job.streams[index].1.replaces());
        let catalog = job.catalog();
        copy.sync(&checked.clone().map(|index| catalog[index].clone()).collect::<Vec<_>>(), &[]);

        let connection = copy.connect_read_only();
        for index in checked {
            let ((name, mode), acknowledged) = (&job.streams[index], self.progress[index] * job.records_per_round);
            let lasting = if *mode == Mode::Dedup { LASTING_SERIALS } else { "true" };
            let missing = format!(
                "SELECT count(*) FROM range({acknowledged}) AS sent(serial) ANTI JOIN {name} USING (serial) WHERE {lasting}"
            );
            assert_eq!(count(&connection, &missing), 0, "rows are missing from {name} after {:?}", self.kills);
        }
    }
}

fn count(connection: &Connection, sql: &str) -> u64 {
    connection.query_row(sql, [], |row| row.get(0)).unwrap()
}

/// The number of rows, and a checksum of their fields.
fn checksum(connection: &Connection, table: &str, ignores_repeats: bool) -> (u64, String) {
    let rows = if ignores_repeats { "DISTINCT" } else { "ALL" };
    let sql = format!(
        "SELECT count(*), coalesce(sum(hash(data)), 0)::VARCHAR FROM
         (SELECT {rows} COLUMNS(lambda c: NOT regexp_matches(c, '^(_airbyte|padding)_')) FROM {table}) data"
    );
    connection.query_row(&sql, [], |row| row.try_into()).unwrap()
}
