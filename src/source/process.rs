//! A source's process. Whatever it starts or is given ends with it, even if this process is killed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::shutdown::{self, POLL_INTERVAL};

/// How long a source has between SIGTERM and SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(3);
/// How long to wait for more output once the source has exited, if a child of it still holds the pipe.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const STDERR_TAIL_BYTES: u64 = 2000;

/// Its `read` returns when this process dies, as that closes the pipe.
const WATCHDOG: &str = r#"trap '' TERM; read -r _; rm -rf -- "$0"; kill -s KILL 0"#;

/// A process group, led by a watchdog, and a private folder for its input files.
pub struct ProcessGroup {
    watchdog: Child,
    folder: TempDir,
}

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("destination-motherduck-").permissions(private).tempdir()?;
        let watchdog = (Command::new("/bin/sh").args(["-c", WATCHDOG]).arg(folder.path()))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { watchdog, folder })
    }

    pub fn save(&self, name: impl AsRef<Path>, contents: &str) -> io::Result<PathBuf> {
        let path = self.folder.path().join(name);
        std::fs::write(&path, contents).map(|()| path)
    }

    /// The process is stopped once `cancelled` is set, or a signal arrives.
    pub fn spawn(self, command: &mut Command, cancelled: Arc<AtomicBool>) -> io::Result<Process> {
        let stderr = tempfile::tempfile()?;
        let mut child = (command.process_group(Pid::from_child(&self.watchdog).as_raw_pid()))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(stderr.try_clone()?)
            .spawn()?;
        Ok(Process { stdout: child.stdout.take(), child, stderr, group: self, cancelled, terminated_at: None })
    }

    fn signal(&self, signal: Signal) {
        // It fails only if no process is left.
        let _ = kill_process_group(Pid::from_child(&self.watchdog), signal);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.watchdog.wait();
    }
}

/// Reads as the process's stdout, and ends only when the process has.
pub struct Process {
    child: Child,
    /// `None` once it has ended.
    stdout: Option<ChildStdout>,
    stderr: File,
    group: ProcessGroup,
    cancelled: Arc<AtomicBool>,
    terminated_at: Option<Instant>,
}

impl Process {
    /// The exit status and the last whole lines of stderr.
    pub fn finish(mut self) -> io::Result<(ExitStatus, String)> {
        let status = self.child.wait()?;
        drop(self.group);
        let start = self.stderr.metadata()?.len().saturating_sub(STDERR_TAIL_BYTES);
        let mut tail = Vec::new();
        self.stderr.seek(SeekFrom::Start(start))?;
        self.stderr.read_to_end(&mut tail)?;
        let tail = String::from_utf8_lossy(&tail);
        // A line that lacks its start could hold half a secret, which would not be recognized.
        let lines: Vec<&str> = tail.lines().skip(usize::from(start > 0)).collect();
        Ok((status, lines.join("\n").trim().to_owned()))
    }

    fn stop_if_asked(&mut self) {
        match self.terminated_at {
            None if self.cancelled.load(Ordering::Relaxed) || shutdown::check().is_err() => {
                self.group.signal(Signal::TERM);
                self.terminated_at = Some(Instant::now());
            }
            Some(time) if time.elapsed() > GRACE_PERIOD => self.group.signal(Signal::KILL),
            _ => {}
        }
    }
}

impl Read for Process {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let timeout = Timespec::try_from(POLL_INTERVAL).map_err(io::Error::other)?;
        let mut last_seen_alive = Instant::now();
        loop {
            self.stop_if_asked();
            if self.child.try_wait()?.is_none() {
                last_seen_alive = Instant::now();
            } else if self.stdout.is_none() {
                return Ok(0);
            }
            let Some(stdout) = &mut self.stdout else {
                std::thread::sleep(POLL_INTERVAL);
                continue;
            };
            if retry_on_intr(|| poll(&mut [PollFd::new(stdout, PollFlags::IN)], Some(&timeout)))? > 0 {
                match stdout.read(buffer)? {
                    0 => self.stdout = None,
                    count => return Ok(count),
                }
            } else if last_seen_alive.elapsed() > IDLE_TIMEOUT {
                self.stdout = None;
            }
        }
    }
}
