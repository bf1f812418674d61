//! Runs one child process, feeding it through a pipe, and measures what it used.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use wait4::Wait4;

use crate::Result;
use crate::input::{STATE_PREFIX, Workload};

pub enum Input {
    Nothing,
    File(PathBuf),
    /// After each state, nothing more is sent until the child has echoed it.
    Pausing(PathBuf),
    /// Made while it is sent, for what is not timed and too large to keep.
    Generated(Workload),
}

#[derive(Clone, Copy)]
pub struct Usage {
    /// From start to exit.
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
    /// To files and to stdout. Zero where the system does not say.
    pub written_bytes: u64,
}

pub struct Finished {
    pub usage: Usage,
    pub states: u64,
    pub last_line: String,
}

pub fn run(mut command: Command, input: Input) -> Result<Finished> {
    let started = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take().expect("stdin is piped");
    let stdout = child.stdout.take().expect("stdout is piped");
    let (echo, echoes) = mpsc::channel();
    let feeder = thread::spawn(move || feed(input, stdin, &echoes));
    let (mut states, mut last_line) = (0, String::new());
    for line in BufReader::new(stdout).lines() {
        last_line = line?;
        if last_line.starts_with(STATE_PREFIX) {
            states += 1;
            let _ = echo.send(());
        }
    }
    drop(echo);
    let written_bytes = written_bytes(child.id()).unwrap_or(0);
    let exit = child.wait4()?;
    let seconds = started.elapsed().as_secs_f64();

    if !exit.status.success() {
        return Err(format!("{command:?} ended with {}\n{last_line}", exit.status).into());
    }
    feeder.join().expect("the feeder does not panic")?;
    let cpu_seconds = (exit.rusage.utime + exit.rusage.stime).as_secs_f64();
    let usage = Usage { seconds, cpu_seconds, peak_bytes: exit.rusage.maxrss, written_bytes };
    Ok(Finished { usage, states, last_line })
}

fn feed(input: Input, mut stdin: ChildStdin, echoes: &Receiver<()>) -> io::Result<()> {
    match input {
        Input::Nothing => Ok(()),
        Input::File(path) => io::copy(&mut File::open(path)?, &mut stdin).map(drop),
        Input::Generated(workload) => workload.write_messages(stdin),
        Input::Pausing(path) => BufReader::new(File::open(path)?).lines().try_for_each(|line| {
            let line = line? + "\n";
            stdin.write_all(line.as_bytes())?;
            if line.starts_with(STATE_PREFIX) { echoes.recv().map_err(io::Error::other) } else { Ok(()) }
        }),
    }
}

fn written_bytes(process: u32) -> Option<u64> {
    let counters = fs::read_to_string(format!("/proc/{process}/io")).ok()?;
    counters.lines().find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
}
