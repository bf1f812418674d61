//! The table that closes a sync's output.

use std::time::Duration;

use indicatif::{FormattedDuration, HumanCount};

use crate::plan::mode::WriteMode;
use crate::sync::StreamOutcome;

const HEADINGS: [&str; 7] = ["Stream", "Table", "Mode", "Records", "Inserted", "Updated", "Deleted"];
const TEXT_COLUMNS: usize = 3;

pub struct Report(Vec<Row>);

struct Row {
    texts: [String; TEXT_COLUMNS],
    counts: [u64; HEADINGS.len() - TEXT_COLUMNS],
    remark: String,
}

impl Report {
    pub fn new(streams: &[StreamOutcome]) -> Self {
        Self(streams.iter().map(Row::new).collect())
    }

    pub fn render(&self, elapsed: Duration) -> String {
        let total = Row {
            texts: ["Total", "", ""].map(str::to_owned),
            counts: std::array::from_fn(|column| self.0.iter().map(|row| row.counts[column]).sum()),
            remark: match elapsed.as_secs() {
                0..60 => format!("in {:.1} s", elapsed.as_secs_f32()),
                _ => format!("in {}", FormattedDuration(elapsed)),
            },
        };
        let mut lines = vec![(HEADINGS.map(str::to_owned).to_vec(), "")];
        lines.extend(self.0.iter().chain([&total]).map(|row| (row.cells(), row.remark.as_str())));

        let width = |column: usize| lines.iter().map(|(cells, _)| cells[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..HEADINGS.len()).map(width).collect();
        let render = |(cells, remark): &(Vec<String>, &str)| {
            let padded = cells.iter().zip(&widths).enumerate().map(|(column, (cell, width))| match column {
                0..TEXT_COLUMNS => format!("{cell:<width$}  "),
                _ => format!("{cell:>width$}  "),
            });
            (padded.collect::<String>() + remark).trim_end().to_owned()
        };
        lines.iter().map(render).collect::<Vec<_>>().join("\n")
    }
}

impl Row {
    fn new(&StreamOutcome { plan, received, counts, is_finalized }: &StreamOutcome) -> Self {
        let id = &plan.config.id;
        let stream = id.namespace.as_ref().map_or_else(|| id.name.clone(), |space| format!("{space}.{}", id.name));
        let merged = [received, counts.inserted, counts.updated, counts.deleted];
        let (mode, counts) = match (&plan.mode, is_finalized) {
            (WriteMode::Append, _) => ("append", merged),
            (WriteMode::Replace(..), true) => ("overwrite", [received, counts.net_rows(), 0, plan.stored_rows]),
            (WriteMode::Replace(..), false) => ("overwrite", [received, 0, 0, 0]),
            _ => ("dedup", merged),
        };
        let remark = if is_finalized { "" } else { "unfinished" };
        Self { texts: [stream, plan.table_name().to_string(), mode.to_owned()], counts, remark: remark.to_owned() }
    }

    fn cells(&self) -> Vec<String> {
        self.texts.iter().cloned().chain(self.counts.map(|count| HumanCount(count).to_string())).collect()
    }
}
