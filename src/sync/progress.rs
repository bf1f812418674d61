//! Tells the person watching how far a sync has come: in the log, and live on a terminal.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::failpoint;
use crate::protocol::output;

const LOG_INTERVAL_MS: usize = 30_000;

pub struct Progress {
    /// Draws only when stderr is a terminal, but keeps count either way.
    bar: ProgressBar,
    /// Dropping it ends the thread that logs.
    _running: Sender<()>,
}

impl Progress {
    pub fn start(step: &'static str) -> Self {
        let template = "{spinner} {msg}: {human_pos} records, {per_sec:0}, {elapsed}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new_spinner().with_style(style).with_message(step);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
            output::share_terminal_with(bar.clone());
        }

        let interval = Duration::from_millis(failpoint::number("progress_ms").unwrap_or(LOG_INTERVAL_MS) as u64);
        let (running, stopped) = mpsc::channel();
        let watched = bar.clone();
        std::thread::spawn(move || {
            let mut previous = 0;
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let records = watched.position();
                let rate = HumanCount(((records - previous) as f64 / interval.as_secs_f64()) as u64);
                let log = if watched.is_hidden() { output::info } else { output::routine };
                log(format!("{} records so far, at {rate} a second. Now {}.", HumanCount(records), watched.message()));
                previous = records;
            }
        });
        Self { bar, _running: running }
    }

    pub fn set_step(&self, step: &'static str) {
        self.bar.set_message(step);
    }

    pub fn set_records(&self, records: u64) {
        self.bar.set_position(records);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
