//! Measures the release binary: on syncs into a file that is in use, and against DuckDB's `read_ndjson`.
//!
//! `cases` lists what is measured, `input` generates it, and `runner` runs both sides.

mod case;
mod cases;
mod chart;
mod engine;
mod files;
mod history;
mod input;
mod process;
mod remote;
mod report;
mod runner;
mod sql;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use crate::case::{Case, Group};
use crate::files::Files;
use crate::report::Outcome;
use crate::runner::Runner;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const HISTORY_GROUP: &str = "history";

#[derive(Parser)]
struct Options {
    /// The cases or groups to run, separated by commas. All of them by default.
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// How often each side runs on each shape. Times are medians.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Each draws a shape of the records. The default ones are for reporting: tune on others.
    #[arg(long, value_delimiter = ',', default_value = "101,102,103")]
    seeds: Vec<u64>,
    /// Multiplies every record count.
    #[arg(long, default_value_t = 1.0)]
    size: f64,
    /// Gives every case the `memory_limit` of a 1 GiB container.
    #[arg(long)]
    container: bool,
    /// Where to draw the speed-ups of the loads, as SVG.
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Where inputs are cached and databases are written.
    #[arg(long, default_value = "target/bench")]
    folder: PathBuf,
    /// The connector to measure.
    #[arg(long, default_value = env!("CARGO_BIN_EXE_destination-motherduck"))]
    binary: PathBuf,
    /// Another build of the connector to compare with, in place of `read_ndjson`.
    #[arg(long)]
    against: Option<PathBuf>,
    #[command(flatten)]
    remote: remote::Options,
    /// Passed by `cargo bench`, and not by `cargo test --all-targets`.
    #[arg(long, hide = true)]
    bench: bool,
    #[command(subcommand)]
    engine_task: Option<engine::Task>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let result = match &options.engine_task {
        Some(task) => task.perform(),
        None if options.bench => benchmark(&options),
        None => Ok(()),
    };
    if let Err(error) = &result {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn benchmark(options: &Options) -> Result<()> {
    let groups = select(&options.only)?;
    fs::create_dir_all(&options.folder)?;
    let files = Files { folder: options.folder.canonicalize()? };
    let runner =
        Runner { connector: options.binary.clone(), against: options.against.clone(), files, runs: options.runs };
    let machine = report::machine(&runner.query(Path::new(":memory:"), "SELECT version()")?)?;
    println!("{machine}. Seeds: {:?}. Runs of each: {}.", options.seeds, options.runs);

    for group in &groups {
        println!("\n{}\n", group.name);
        let drawn = Vec::from_iter(group.cases.iter().map(|case| case.drawn(options.seeds[0], options.size)));
        match group.name {
            HISTORY_GROUP => run_histories(&runner, options, &group.cases)?,
            remote::MOTHERDUCK => options.remote.run_motherduck(&runner, &drawn)?,
            remote::DUCKLAKE => options.remote.run_ducklake(&runner, &drawn)?,
            name => {
                let speed_ups = run_cases(&runner, options, &group.cases)?;
                if let Some(path) = options.chart.as_ref().filter(|_| name == "loads") {
                    fs::write(path, chart::draw(&speed_ups, &machine))?;
                }
            }
        }
    }
    Ok(())
}

fn select(names: &[String]) -> Result<Vec<Group>> {
    let mut groups = cases::all();
    groups.insert(1, Group { name: HISTORY_GROUP, cases: cases::histories() });
    groups.extend(remote::groups());
    let known: Vec<_> =
        groups.iter().flat_map(|group| group.cases.iter().map(|case| case.name).chain([group.name])).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("no case or group is named {name}; there are {}", known.join(", ")).into());
    }
    let is_chosen = |wanted: &str| names.is_empty() || names.iter().any(|name| name == wanted);
    for Group { name, cases } in &mut groups {
        cases.retain(|case| is_chosen(name) || is_chosen(case.name));
    }
    groups.retain(|group| !group.cases.is_empty());
    Ok(groups)
}

/// Prints a table, and returns each case's speed-up.
fn run_cases(runner: &Runner, options: &Options, cases: &[Case]) -> Result<Vec<(&'static str, f64)>> {
    let is_comparison = options.against.is_some() || cases.iter().any(|case| case.has_baseline);
    println!("{}", report::header(is_comparison));
    let mut speed_ups = Vec::new();
    for case in cases {
        let seeds = if case.has_many_shapes { &options.seeds } else { &options.seeds[..1] };
        let run = |&seed: &u64| {
            let case = case.drawn(seed, options.size);
            runner.run(&if options.container { case.in_container() } else { case })
        };
        let shapes = seeds.iter().map(run).collect::<Result<_>>().map_err(|error| format!("{}: {error}", case.name))?;
        let outcome = Outcome { case, shapes };
        println!("{}", outcome.row(is_comparison));
        speed_ups.extend(outcome.speed_up().map(|speed_up| (case.name, speed_up)));
    }
    Ok(speed_ups)
}

fn run_histories(runner: &Runner, options: &Options, cases: &[Case]) -> Result<()> {
    println!("{}", history::HEADER);
    let syncs = ((history::SYNCS as f64 * options.size) as u64).max(6);
    for case in cases {
        let drawn = case.drawn(options.seeds[0], options.size.min(1.0));
        history::run(runner, &options.binary, drawn.clone(), syncs)?;
        if let Some(other) = &options.against {
            history::run(runner, other, Case { description: "The other build", ..drawn }, syncs)?;
        }
    }
    Ok(())
}
