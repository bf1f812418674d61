//! Runs a case: the connector and what it is compared with take turns, and what they stored is checked.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::case::Case;
use crate::files::{self, Files};
use crate::input::{Keys, States, Workload};
use crate::process::{self, Input, Usage};
use crate::{Result, engine, sql};

pub struct Runner {
    pub connector: PathBuf,
    /// Another build of the connector, which takes the baseline's place in every case.
    pub against: Option<PathBuf>,
    pub files: Files,
    pub runs: u32,
}

#[derive(Clone, Copy)]
pub enum Loader<'a> {
    Connector(&'a Path),
    Baseline,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub usage: Usage,
    pub file_bytes: u64,
}

/// The runs of one case in one shape.
#[derive(Default)]
pub struct Samples {
    pub ours: Vec<Sample>,
    /// Empty if there is nothing to compare with, or the other build failed.
    pub theirs: Vec<Sample>,
}

impl Runner {
    pub fn run(&self, case: &Case) -> Result<Samples> {
        let ours = Loader::Connector(&self.connector);
        let theirs = self.against.as_deref().map(Loader::Connector).or(case.has_baseline.then_some(Loader::Baseline));
        let our_start = self.prepare(ours, case, "our-start")?;
        let mut other = match theirs {
            Some(loader) => self.tolerate(self.prepare(loader, case, "their-start"))?.map(|start| (loader, start)),
            None => None,
        };

        let mut samples = Samples::default();
        for run in 0..self.runs {
            let (sample, contents) = self.time(ours, case, &our_start, run == 0)?;
            samples.ours.push(sample);
            let Some((loader, start)) = &other else { continue };
            match self.tolerate(self.time(*loader, case, start, run == 0))? {
                Some((sample, same)) if same == contents => samples.theirs.push(sample),
                Some((_, theirs)) => {
                    return Err(format!("contents differ\nours:   {contents}\ntheirs: {theirs}").into());
                }
                None => other = None,
            }
        }
        Ok(samples)
    }

    /// The database that the case's timed sync starts from.
    pub fn prepare(&self, loader: Loader, case: &Case, name: &str) -> Result<PathBuf> {
        let database = self.files.fresh_database(name)?;
        if case.adopts && matches!(loader, Loader::Connector(_)) {
            self.execute(&database, &sql::python_connector_table(&case.workload))?;
        }
        for workload in &case.earlier {
            self.load(loader, case, workload, &database, Input::Generated(*workload))?;
        }
        Ok(database)
    }

    /// One sync of the workload, from a file that is written before the clock starts.
    pub fn sync(&self, loader: Loader, case: &Case, workload: &Workload, database: &Path) -> Result<Sample> {
        let messages = self.files.messages(workload)?;
        let input =
            if let States::Awaited(_) = workload.states { Input::Pausing(messages) } else { Input::File(messages) };
        self.load(loader, case, workload, database, input)
    }

    pub fn check_row_count(&self, case: &Case, database: &Path) -> Result<String> {
        let (rows, expected) = (self.query(database, &sql::row_count(&case.workload))?, case.expected_rows());
        if rows == expected.to_string() { Ok(rows) } else { Err(format!("{rows} rows, not {expected}").into()) }
    }

    pub fn query(&self, database: &Path, sql: &str) -> Result<String> {
        let command = engine::query(database, &self.files.write("query.sql", sql)?)?;
        Ok(process::run(command, Input::Nothing)?.last_line)
    }

    pub fn execute(&self, database: &Path, sql: &str) -> Result<()> {
        process::run(engine::execute(database, &self.files.write("query.sql", sql)?)?, Input::Nothing).map(drop)
    }

    /// Also gives a summary of what was stored, if `is_checked`.
    fn time(&self, loader: Loader, case: &Case, start: &Path, is_checked: bool) -> Result<(Sample, String)> {
        let database = self.files.copy_database(start, "timed")?;
        let mut sample = self.sync(loader, case, &case.workload, &database)?;
        let contents = match (is_checked, case.has_baseline) {
            (false, _) => String::new(),
            (true, true) => self.query(&database, &sql::digest(case))?,
            (true, false) => self.check_row_count(case, &database)?,
        };
        if case.has_baseline && matches!(loader, Loader::Connector(_)) {
            sample.usage.seconds += self.deferred_seconds(loader, case, &database)?;
        }
        Ok((sample, contents))
    }

    /// The work that a load left to the next sync: how much longer that takes than the one after it.
    fn deferred_seconds(&self, loader: Loader, case: &Case, database: &Path) -> Result<f64> {
        let next =
            Workload { states: States::Global(u64::MAX), ..case.workload }.then(case.workload.streams, Keys::New);
        let first = self.sync(loader, case, &next, database)?;
        let second = self.sync(loader, case, &next.then(next.records, Keys::New), database)?;
        Ok((first.usage.seconds - second.usage.seconds).max(0.0))
    }

    fn load(&self, loader: Loader, case: &Case, workload: &Workload, database: &Path, input: Input) -> Result<Sample> {
        let case = &case.clone().with_config("destination_path", database.to_str());
        let (command, input, states) = match loader {
            Loader::Connector(binary) if case.runs_source => {
                (self.sync_command(binary, case, workload)?, Input::Nothing, 0)
            }
            Loader::Connector(binary) => (self.write_command(binary, case, workload)?, input, workload.state_count()),
            Loader::Baseline => {
                let script = self.files.write("baseline.sql", sql::baseline(workload, case.mode))?;
                (engine::execute(database, &script)?, input, 0)
            }
        };
        let finished = process::run(command, input)?;
        if finished.states != states {
            return Err(format!("{} of {states} states were echoed", finished.states).into());
        }
        Ok(Sample { usage: finished.usage, file_bytes: files::checkpointed_size(database)? })
    }

    /// The case's configuration must have a `destination_path`.
    pub fn write_command(&self, binary: &Path, case: &Case, workload: &Workload) -> Result<Command> {
        self.command(binary, "write", case, workload)
    }

    fn sync_command(&self, binary: &Path, case: &Case, workload: &Workload) -> Result<Command> {
        let source = self.files.write("source.sh", r#"[ "$1" != read ] || exec cat "$MESSAGES""#)?;
        let mut command = self.command(binary, "sync", case, workload)?;
        command.args(["--name", "main", "--source"]).arg(format!("sh '{}'", source.display()));
        command.arg("--source-config").arg(self.files.write("source.json", "{}")?);
        command.env("MESSAGES", self.files.messages(workload)?);
        Ok(command)
    }

    fn command(&self, binary: &Path, verb: &str, case: &Case, workload: &Workload) -> Result<Command> {
        let mut command = Command::new(binary);
        command.arg(verb).env_remove("LOCAL_ROOT");
        command.arg("--config").arg(self.files.write("config.json", &case.config)?);
        command.arg("--catalog").arg(self.files.write("catalog.json", workload.catalog(case.mode))?);
        Ok(command)
    }

    /// That another build fails is a finding. That the baseline does is an error.
    fn tolerate<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if self.against.is_some() => {
                eprintln!("The other build failed: {error:.400}");
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}
