//! A process that is still going: feed it, wait for its states, interrupt it.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, Write};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Message, Run};

/// Only a hang takes this long, even on a busy machine.
const DEADLINE: Duration = Duration::from_secs(300);

pub struct Running {
    child: Child,
    started: Instant,
    stderr: File,
    stdout: Vec<u8>,
    /// How much of `stdout` the waiting methods have looked at.
    seen: usize,
    chunks: Receiver<Vec<u8>>,
    /// The thread that drains stdout, which stops when the sender is dropped.
    reader: Option<(Sender<()>, JoinHandle<()>)>,
    _watchdog: Sender<()>,
}

impl Running {
    pub(super) fn start(mut command: Command) -> Self {
        let stderr = tempfile::tempfile().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone().unwrap());
        let started = Instant::now();
        let mut child = command.spawn().expect("the binary starts");
        let pipe = child.stdout.take().unwrap();
        let (chunk_sender, chunks) = mpsc::channel();
        let (keep_reading, stop) = mpsc::channel();
        let reader = thread::spawn(move || drain(pipe, &chunk_sender, &stop));
        Self {
            _watchdog: kill_at_deadline(Pid::from_child(&child)),
            child,
            started,
            stderr,
            stdout: Vec::new(),
            seen: 0,
            chunks,
            reader: Some((keep_reading, reader)),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Returns false if the process has stopped reading, as a failed or killed one does.
    pub fn send(&mut self, messages: &[Message]) -> bool {
        let mut input = Vec::new();
        messages.iter().for_each(|message| message.write_to(&mut input));
        self.send_bytes(&input)
    }

    pub fn send_bytes(&mut self, input: &[u8]) -> bool {
        match self.child.stdin.as_mut().expect("stdin is open").write_all(input) {
            Ok(()) => true,
            Err(error) if error.kind() == ErrorKind::BrokenPipe => false,
            Err(error) => panic!("cannot write to the binary: {error}"),
        }
    }

    /// The next message, or `None` once stdout has ended.
    pub fn next_message(&mut self) -> Option<Value> {
        loop {
            if let Some(length) = memchr::memchr(b'\n', &self.stdout[self.seen..]) {
                let line = &self.stdout[self.seen..][..length];
                self.seen += length + 1;
                return Some(serde_json::from_slice(line).expect("stdout holds JSON lines"));
            }
            self.stdout.extend(self.chunks.recv().ok()?);
        }
    }

    /// Skips to the next message that `is_wanted` accepts.
    #[track_caller]
    pub fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        while let Some(message) = self.next_message() {
            if is_wanted(&message) {
                return message;
            }
        }
        panic!("the awaited message never came:\n{}", String::from_utf8_lossy(&self.stdout));
    }

    /// The `state` object of the next echoed state.
    #[track_caller]
    pub fn wait_for_state(&mut self) -> Value {
        self.wait_for(|message| message["type"] == "STATE")["state"].take()
    }

    /// Looks at the output so far, without waiting for more.
    pub fn states_so_far(&mut self) -> usize {
        self.stdout.extend(self.chunks.try_iter().flatten());
        memchr::memmem::find_iter(&self.stdout, br#""type":"STATE""#).count()
    }

    pub fn has_echoed_a_state(&mut self) -> bool {
        self.states_so_far() > 0
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub fn close_stdout(&mut self) {
        let (keep_reading, reader) = self.reader.take().expect("stdout is open");
        drop(keep_reading);
        reader.join().unwrap();
    }

    /// Ends the input and waits for the exit.
    #[track_caller]
    pub fn finish(self) -> Run {
        Run::new(self.finish_plain())
    }

    /// Waits for the exit with the input still open.
    #[track_caller]
    pub fn wait(mut self) -> Run {
        let _open = self.child.stdin.take();
        self.finish()
    }

    #[track_caller]
    pub fn kill(self) -> Run {
        self.signal(Signal::KILL);
        self.wait()
    }

    /// Like `finish`, for output that is meant for people.
    #[track_caller]
    pub fn finish_plain(mut self) -> Output {
        self.close_stdin();
        let status = self.child.wait().unwrap();
        let mut stdout = std::mem::take(&mut self.stdout);
        self.chunks.iter().for_each(|chunk| stdout.extend(chunk));
        let mut stderr = Vec::new();
        self.stderr.rewind().unwrap();
        self.stderr.read_to_end(&mut stderr).unwrap();
        let output = Output { status, stdout, stderr };
        assert!(self.started.elapsed() < DEADLINE, "the binary hung: {output:?}");
        output
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_reached: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_reached() {
        assert!(started.elapsed() < DEADLINE / 5, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(100));
    }
}

/// Polls, because a thread blocked in `read` could not be made to close the pipe.
fn drain(mut pipe: ChildStdout, chunks: &Sender<Vec<u8>>, stop: &Receiver<()>) {
    let pause = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
    let mut buffer = vec![0; 1 << 16];
    while stop.try_recv() == Err(TryRecvError::Empty) {
        if poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&pause)).unwrap_or(0) > 0 {
            let length = pipe.read(&mut buffer).unwrap();
            if length == 0 || chunks.send(buffer[..length].to_vec()).is_err() {
                return;
            }
        }
    }
}

/// Dropping the result calls the kill off.
fn kill_at_deadline(pid: Pid) -> Sender<()> {
    let (watchdog, called_off) = mpsc::channel();
    thread::spawn(move || {
        if called_off.recv_timeout(DEADLINE) == Err(RecvTimeoutError::Timeout) {
            let _ = kill_process(pid, Signal::KILL);
        }
    });
    watchdog
}
