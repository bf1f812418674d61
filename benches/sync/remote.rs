//! The cases for the other targets: MotherDuck, modelled by its stand-in, and a DuckLake in a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::case::{Case, Group};
use crate::input::Mode::{Append, Dedup};
use crate::input::{Keys, Shape, States, Workload};
use crate::process::{self, Input, Usage};
use crate::report::{self, Outcome};
use crate::runner::{Runner, Sample, Samples};
use crate::{Result, engine, sql};

pub const MOTHERDUCK: &str = "motherduck";
pub const DUCKLAKE: &str = "ducklake";
/// What others have measured for a statement from outside MotherDuck's region.
const LATENCY_MS: u64 = 85;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// A build with the feature test-hooks, for the group `motherduck`.
    #[arg(long)]
    stand_in_binary: Option<PathBuf>,
    /// The folder of the DuckDB library that DuckLake's extensions are for, for the group `ducklake`.
    #[arg(long)]
    lake_library: Option<PathBuf>,
    /// Those extensions.
    #[arg(long)]
    lake_extensions: Option<PathBuf>,
}

pub fn groups() -> [Group; 2] {
    let small = |columns, records| Workload {
        streams: 100,
        states: States::Global(u64::MAX),
        ..Workload::new(Shape::Columns(columns), records)
    };
    let narrow = Workload::new(Shape::Narrow, 1_000_000);
    let motherduck = [
        Case::new("md-first", "20 records into each of 100 new dedup tables", Dedup, small(18, 2_000)),
        Case::new("md-later", "The next sync replaces them", Dedup, small(18, 2_000)).then(2_000, Keys::Same),
        Case::new("md-empty", "The next sync has no records", Dedup, small(18, 2_000)).then(0, Keys::New),
        Case::new("md-fields", "As md-later, with 50,000 fields in all", Dedup, small(500, 2_000))
            .then(2_000, Keys::Same),
        Case::new("md-load", "1,000,000 records of 12 to 16 fields, appended", Append, narrow),
    ];
    let onto_a_few = |name, description, workload: Workload| {
        Case::new(name, description, Append, Workload { records: 100, ..workload }).then(workload.records, Keys::New)
    };
    let ducklake = [
        onto_a_few("lake-narrow", "1,000,000 records of 12 to 16 fields, appended", narrow),
        onto_a_few("lake-nested", "200,000 records of 2 KB, appended", Workload::new(Shape::Nested, 200_000)),
        onto_a_few("lake-wide", "80,000 records over 400 columns, appended", Workload::new(Shape::Wide, 80_000)),
    ];
    [
        // Not in a container's memory, since the stand-in's engine also holds what would be the server's.
        Group { name: MOTHERDUCK, cases: motherduck.into() },
        Group { name: DUCKLAKE, cases: ducklake.into() },
    ]
}

impl Options {
    pub fn run_motherduck(&self, runner: &Runner, cases: &[Case]) -> Result<()> {
        let binary = self.stand_in_binary.as_ref().ok_or("the group motherduck needs --stand-in-binary")?;
        require_stand_in(binary)?;
        println!("Modelled: a local file stands in, and each statement takes {LATENCY_MS} ms longer.\n");
        println!("| Case | Input | Modelled seconds | Statements | Longest, KiB |\n|---|---|--:|--:|--:|");
        for case in cases {
            let (folder, mut times) = (runner.files.folder.join(MOTHERDUCK), Vec::new());
            let (database, log) = (folder.join("modelled.duckdb"), folder.join("statements.log"));
            let case =
                case.clone().with_config("destination_path", "md:modelled").with_config("motherduck_api_key", "none");
            let sync = |workload: &Workload, latency: u64| {
                fs::write(&log, "")?;
                let mut command = runner.write_command(binary, &case, workload)?;
                command
                    .env("MOTHERDUCK_STAND_IN", &folder)
                    .env("FAILPOINTS", format!("remote_statement=sleep({latency})"));
                load(runner, command, workload, workload.state_count())
            };
            for _ in 0..runner.runs {
                empty(&folder)?;
                runner.execute(&database, "CHECKPOINT")?;
                case.earlier.iter().try_for_each(|workload| sync(workload, 0).map(drop))?;
                times.push(sync(&case.workload, LATENCY_MS)?.seconds);
            }
            runner.check_row_count(&case, &database)?;
            let log = fs::read_to_string(&log)?;
            let seconds = report::median(times.into_iter()).map(report::seconds).unwrap_or_default();
            let longest = log.lines().map(str::len).max().unwrap_or(0).div_ceil(1024);
            println!("| {} | {} | {seconds} | {} | {longest} |", case.name, case.description, log.lines().count());
        }
        Ok(())
    }

    /// Both sides start DuckDB, load the extension and attach the lake within their time.
    pub fn run_ducklake(&self, runner: &Runner, cases: &[Case]) -> Result<()> {
        let needs = self.lake_library.as_ref().zip(self.lake_extensions.as_ref());
        let (library, extensions) = needs.ok_or("the group ducklake needs --lake-library and --lake-extensions")?;
        let on_library = |mut command: Command| {
            command.env("LD_LIBRARY_PATH", library).env("DYLD_LIBRARY_PATH", library);
            command
        };
        let folder = runner.files.folder.join(DUCKLAKE);
        let (path, data_path) = (format!("ducklake:{}/lake.ducklake", folder.display()), folder.join("files"));
        let script = |sql: &str| {
            let setup = format!("SET extension_directory = '{}'; LOAD ducklake", extensions.display());
            let attach = format!("ATTACH '{path}' AS lake (DATA_PATH '{}'); USE lake", data_path.display());
            // In a lake, CHECKPOINT would start its maintenance.
            runner.files.write("lake.sql", format!("{setup}; {attach};\n{}", sql.replace("CHECKPOINT;", "")))
        };

        println!("{}", report::header(true));
        for case in cases {
            let case = &(case.clone().with_config("destination_path", &*path))
                .with_config("data_path", data_path.to_str())
                .with_config("extension_directory", extensions.to_str());
            let sample = |is_connector: bool| -> Result<(Sample, String)> {
                let sync = |workload: &Workload| {
                    let (command, states) = match is_connector {
                        true => (runner.write_command(&runner.connector, case, workload)?, workload.state_count()),
                        false => {
                            (engine::execute(Path::new(":memory:"), &script(&sql::baseline(workload, case.mode))?)?, 0)
                        }
                    };
                    load(runner, on_library(command), workload, states)
                };
                empty(&folder)?;
                case.earlier.iter().try_for_each(|workload| sync(workload).map(drop))?;
                let usage = sync(&case.workload)?;
                let query = on_library(engine::query(Path::new(":memory:"), &script(&sql::digest(case))?)?);
                Ok((Sample { usage, file_bytes: size(&data_path)? }, process::run(query, Input::Nothing)?.last_line))
            };
            let mut samples = Samples::default();
            for _ in 0..runner.runs {
                let ((ours, contents), (theirs, expected)) = (sample(true)?, sample(false)?);
                if contents != expected {
                    return Err(format!("contents differ\nours:   {contents}\ntheirs: {expected}").into());
                }
                samples.ours.push(ours);
                samples.theirs.push(theirs);
            }
            println!("{}", Outcome { case, shapes: vec![samples] }.row(true));
        }
        Ok(())
    }
}

fn load(runner: &Runner, command: Command, workload: &Workload, states: u64) -> Result<Usage> {
    let finished = process::run(command, Input::File(runner.files.messages(workload)?))?;
    if finished.states == states { Ok(finished.usage) } else { Err("not every state was echoed".into()) }
}

/// Any other build would take the address for MotherDuck's own.
fn require_stand_in(binary: &Path) -> Result<()> {
    let found = memchr::memmem::find(&fs::read(binary)?, b"MOTHERDUCK_STAND_IN");
    found.map(drop).ok_or_else(|| format!("{} lacks the feature test-hooks", binary.display()).into())
}

fn empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}

fn size(path: &Path) -> Result<u64> {
    if path.is_dir() { fs::read_dir(path)?.map(|entry| size(&entry?.path())).sum() } else { Ok(path.metadata()?.len()) }
}
