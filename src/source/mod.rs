//! Runs an Airbyte source for the `sync` command, doing what the platform would.

pub mod catalog;
pub mod command_line;
mod config_file;
mod monitor;
mod process;
pub mod state;

use std::io::{self, BufRead, BufReader, BufWriter, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use serde_json::{Value, json};

use catalog::Selection;
use command_line::CommandLine;
use config_file::ConfigFile;
use monitor::Monitor;
use process::{Process, ProcessGroup};

use crate::error::{Error, Result};
use crate::protocol::catalog::StreamId;
use crate::shutdown;

const BUFFER_BYTES: usize = 1 << 16;
/// A longer line can only be a record or a catalog, and is passed on in pieces.
const MAX_PARSED_LINE_BYTES: u64 = 16 << 20;

pub struct Source {
    command_line: CommandLine,
    config: ConfigFile,
    monitor: Monitor,
    cancelled: Arc<AtomicBool>,
}

/// A source's `read` command, and the thread that relays its output.
pub struct Reading {
    output: PipeReader,
    cancelled: Arc<AtomicBool>,
    relay: JoinHandle<io::Result<Source>>,
}

impl Reading {
    /// Records and states. They end in a `COMPLETE` status for every stream if the source finished, else in its error.
    pub fn output(&self) -> Result<OwnedFd> {
        self.output.try_clone().map(OwnedFd::from).map_err(Error::bug)
    }

    pub fn stop(mut self) -> Result<Source> {
        self.cancelled.store(true, Ordering::Relaxed);
        // If loading stopped early, a new configuration may still be on its way through the pipes.
        io::copy(&mut self.output, &mut io::sink()).map_err(Error::bug)?;
        self.relay.join().map_err(|_| Error::bug("the source's relay panicked"))?.map_err(Error::bug)
    }
}

impl Source {
    /// Runs `spec`, to learn which parts of the configuration are secret.
    pub fn new(command_line: CommandLine, config: &Path) -> Result<Self> {
        let config = ConfigFile::read(config)?;
        let mut source = Self { command_line, config, monitor: Monitor::default(), cancelled: Arc::default() };
        // A source can sync without a spec. If it cannot run at all, the next command says so.
        if let Ok(spec) = source.ask("spec", "spec") {
            source.config.hide_secrets_of(&spec);
        }
        Ok(source)
    }

    pub fn discover(&mut self) -> Result<Value> {
        self.ask("discover", "catalog")
    }

    /// Starts `read`, from the start unless there is a `state`.
    pub fn read(mut self, selection: &Selection, state: Option<String>) -> Result<Reading> {
        let mut files = vec![("catalog", selection.for_source())];
        files.extend(state.map(|state| ("state", state)));
        let streams: Vec<_> = selection.stream_ids().collect();
        let (output, writer) = io::pipe().map_err(Error::bug)?;
        let cancelled = Arc::clone(&self.cancelled);
        let relay = std::thread::spawn(move || {
            let mut writer = BufWriter::with_capacity(BUFFER_BYTES, writer);
            let outcome = self.run("read", &files, &mut writer);
            closing_traces(&streams, outcome).iter().try_for_each(|trace| write!(writer, "\n{trace}\n"))?;
            writer.flush().map(|()| self)
        });
        Ok(Reading { output, cancelled, relay })
    }

    /// Fails if the source's latest configuration is not on disk.
    pub fn close(self) -> Result<()> {
        self.monitor.unsaved_config.map_or(Ok(()), Err)
    }

    /// Runs a command that answers with one message, and returns what that holds under `key`.
    fn ask(&mut self, command: &str, key: &str) -> Result<Value> {
        let mut output = Vec::new();
        let outcome = self.run(command, &[], &mut output);
        shutdown::check()?;
        outcome.map_err(|error| Error::new(error.kind, format!("The source failed: {error}")))?;
        let messages =
            output.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        messages.filter_map(|mut message| Some(message.get_mut(key)?.take())).find(Value::is_object).ok_or_else(|| {
            Error::config(format!(
                "The source's {command} command printed no {key}. --source must be an Airbyte source."
            ))
        })
    }

    /// Passes each of `files` as `--<name> <path>`.
    fn run(&mut self, verb: &str, files: &[(&str, String)], out: &mut impl Write) -> Result<()> {
        shutdown::check()?;
        let no_files = |error| Error::system(format!("its input files could not be written: {error}. Check TMPDIR."));
        let group = ProcessGroup::new().map_err(no_files)?;
        let mut command = self.command_line.command(verb);
        if verb != "spec" {
            command.arg("--config").arg(&self.config.path);
        }
        for (name, contents) in files {
            command.arg(format!("--{name}")).arg(group.save(format!("{name}.json"), contents).map_err(no_files)?);
        }
        let mut process = group.spawn(&mut command, Arc::clone(&self.cancelled)).map_err(|error| {
            Error::config(format!(
                "cannot start {}: {error}. Give --source a path, or the name of an executable on PATH.",
                self.command_line.program
            ))
        })?;

        let last_line = self.relay(&mut process, out).map_err(Error::bug)?;
        let (status, stderr) = process.finish().map_err(Error::bug)?;
        let is_handled = self.monitor.handle(&last_line, &mut self.config);
        shutdown::check()?;
        self.monitor.outcome(status, &stderr)?;
        out.write_all(if is_handled { &[] } else { &last_line }).map_err(Error::bug)
    }

    /// Returns what follows the last line feed, which a source that died may have cut short.
    fn relay(&mut self, process: &mut Process, out: &mut impl Write) -> io::Result<Vec<u8>> {
        let mut lines = BufReader::with_capacity(BUFFER_BYTES, process);
        let mut line = Vec::new();
        loop {
            line.clear();
            if !lines.buffer().contains(&b'\n') {
                out.flush()?;
            }
            let length = lines.by_ref().take(MAX_PARSED_LINE_BYTES).read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") && (length as u64) < MAX_PARSED_LINE_BYTES {
                return Ok(line);
            }
            if !self.monitor.handle(&line, &mut self.config) {
                out.write_all(&line)?;
            }
        }
    }
}

fn closing_traces(streams: &[StreamId], outcome: Result<()>) -> Vec<Value> {
    let status = if outcome.is_ok() { "COMPLETE" } else { "INCOMPLETE" };
    let error = outcome
        .err()
        .map(|error| json!({"type": "ERROR", "error": {"message": error.message, "failure_type": error.kind}}));
    let statuses = streams.iter().map(
        |stream| json!({"type": "STREAM_STATUS", "stream_status": {"stream_descriptor": stream, "status": status}}),
    );
    error.into_iter().chain(statuses).map(|trace| json!({"type": "TRACE", "trace": trace})).collect()
}
