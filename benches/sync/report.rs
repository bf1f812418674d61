//! Sums up a case's runs as a row of a Markdown table.

use std::{env, fs, thread};

use crate::Result;
use crate::case::Case;
use crate::runner::{Sample, Samples};

pub struct Outcome<'a> {
    pub case: &'a Case,
    /// One for each seed.
    pub shapes: Vec<Samples>,
}

/// A comparison puts the other side's figures in brackets.
pub fn header(is_comparison: bool) -> &'static str {
    if is_comparison {
        "| Case | Input | Seconds | CPU seconds | Peak MB | File MB | Speed-up | Worst shape |\n\
         |---|---|--:|--:|--:|--:|--:|--:|"
    } else {
        "| Case | Input | Seconds | CPU seconds | Peak MB | File MB | Written MB |\n|---|---|--:|--:|--:|--:|--:|"
    }
}

impl Outcome<'_> {
    /// The median over the shapes.
    pub fn speed_up(&self) -> Option<f64> {
        median(self.speed_ups())
    }

    pub fn row(&self, is_comparison: bool) -> String {
        let both = |cell: fn(&[&Sample]) -> Option<String>| {
            let ours: Vec<_> = self.shapes.iter().flat_map(|shape| &shape.ours).collect();
            let theirs: Vec<_> = self.shapes.iter().flat_map(|shape| &shape.theirs).collect();
            cell(&ours).unwrap_or_default() + &cell(&theirs).map(|cell| format!(" ({cell})")).unwrap_or_default()
        };
        let mut cells = vec![
            self.case.name.to_owned(),
            self.case.description.to_owned(),
            both(|runs| median(runs.iter().map(|run| run.usage.seconds)).map(seconds)),
            both(|runs| median(runs.iter().map(|run| run.usage.cpu_seconds)).map(seconds)),
            both(|runs| runs.iter().map(|run| run.usage.peak_bytes).max().map(megabytes)),
            both(|runs| runs.iter().map(|run| run.file_bytes).max().map(megabytes)),
        ];
        if is_comparison {
            let times = |ratio| format!("{ratio:.2}×");
            let worst = self.speed_ups().reduce(f64::min).filter(|_| self.shapes.len() > 1);
            cells.push(self.speed_up().map_or("the other failed".to_owned(), times));
            cells.push(worst.map(times).unwrap_or_default());
        } else {
            cells.push(both(|runs| runs.iter().map(|run| run.usage.written_bytes).max().map(megabytes)));
        }
        format!("| {} |", cells.join(" | "))
    }

    fn speed_ups(&self) -> impl Iterator<Item = f64> {
        let time = |runs: &[Sample]| median(runs.iter().map(|run| run.usage.seconds));
        self.shapes.iter().filter_map(move |shape| Some(time(&shape.theirs)? / time(&shape.ours)?))
    }
}

pub fn median(figures: impl Iterator<Item = f64>) -> Option<f64> {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    Some((figures.get(figures.len() / 2)? + figures[(figures.len() - 1) / 2]) / 2.0)
}

pub fn machine(duckdb_version: &str) -> Result<String> {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'))
        .map_or(env::consts::ARCH, |(_, name)| name.trim());
    let cores = thread::available_parallelism()?;
    Ok(format!("DuckDB {duckdb_version} on {cores} cores of {model}"))
}

pub fn seconds(value: f64) -> String {
    format!("{value:.2}")
}

pub fn megabytes(bytes: u64) -> String {
    let decimals = usize::from(bytes < 20_000_000);
    format!("{:.decimals$}", bytes as f64 / 1e6)
}
