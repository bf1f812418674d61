//! Reads the input in blocks of whole lines.

use std::collections::VecDeque;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use memchr::{memchr, memchr_iter, memrchr};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, read};

use crate::error::{Error, Result};
use crate::{failpoint, shutdown};

const MAX_LINE_BYTES: usize = 256 << 20;
const BLOCK_BYTES: usize = 1 << 20;
const MAX_READ_AHEAD_BYTES: usize = 32 << 20;
/// How long a slow source's lines are gathered, since tiny blocks make tiny batches.
const LINGER: Duration = Duration::from_millis(100);
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// What is known of a block besides its bytes.
pub struct Block {
    /// Lines count from 1.
    pub first_line: u64,
    /// Set on the last block: `Ok` at the end of input, else why reading stopped.
    pub end: Option<Result<()>>,
}

pub struct BlockReader {
    input: OwnedFd,
    /// What [`Self::read_ahead`] has taken from `input`.
    ahead: VecDeque<u8>,
    /// Bytes that were read past the last block's final line feed.
    carried: Vec<u8>,
    next_line: u64,
    max_lines: Option<usize>,
    has_ended: bool,
}

impl BlockReader {
    pub fn new(input: OwnedFd) -> Self {
        // A pipe holds 64 KiB unless asked, which wakes both of its ends far too often.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&input, BLOCK_BYTES);
        let max_lines = failpoint::number("batch_rows");
        Self { input, ahead: VecDeque::new(), carried: Vec::new(), next_line: 1, max_lines, has_ended: false }
    }

    /// Keeps what the input offers within a moment. Returns `false` at its end, and once enough is kept.
    pub fn read_ahead(&mut self) -> Result<bool> {
        let mut bytes = Vec::new();
        let is_open = read_some(&self.input, &mut bytes)?;
        self.ahead.extend(bytes);
        Ok(is_open && self.ahead.len() < MAX_READ_AHEAD_BYTES)
    }

    /// Empties a block's buffer, and frees what a huge line has made it grow by.
    pub fn recycle(bytes: &mut Vec<u8>) {
        bytes.clear();
        bytes.shrink_to(2 * BLOCK_BYTES);
    }

    /// Replaces the contents of `bytes` with the next block. `None` follows the last one.
    pub fn read_block(&mut self, bytes: &mut Vec<u8>) -> Option<Block> {
        if self.has_ended {
            return None;
        }
        Self::recycle(bytes);
        bytes.append(&mut self.carried);

        let mut end = self.fill(bytes);
        let mut length = match end {
            Some(Ok(())) => bytes.len(),
            _ => whole_lines(bytes),
        };
        let cut = self.max_lines.and_then(|lines| memchr_iter(b'\n', bytes).nth(lines.max(1) - 1));
        if let Some(line_feed) = cut.filter(|line_feed| line_feed + 1 < length) {
            (length, end) = (line_feed + 1, None);
        }
        self.carried.extend_from_slice(&bytes[length..]);
        bytes.truncate(length);

        let first_line = self.next_line;
        self.next_line += count_lines(bytes);
        self.has_ended = end.is_some();
        Some(Block { first_line, end })
    }

    /// Reads until `bytes` holds a block's worth of lines, or input has ended.
    fn fill(&mut self, bytes: &mut Vec<u8>) -> Option<Result<()>> {
        let mut line_start = whole_lines(bytes);
        let started = Instant::now();
        while line_start == 0 || (bytes.len() < BLOCK_BYTES && started.elapsed() < LINGER) {
            let old_length = bytes.len();
            match shutdown::check().and_then(|()| self.read_next(bytes)) {
                Ok(true) => {}
                // Ctrl-C ends the source too, and that end of input is no clean one.
                Ok(false) => return Some(shutdown::check()),
                Err(error) => return Some(Err(error)),
            }
            let fresh = &bytes[old_length..];
            let line_end = old_length + memchr(b'\n', fresh).unwrap_or(fresh.len());
            if line_end - line_start > MAX_LINE_BYTES {
                bytes.truncate(line_start);
                return Some(Err(too_long(self.next_line + count_lines(bytes))));
            }
            if let Some(line_feed) = memrchr(b'\n', fresh) {
                line_start = old_length + line_feed + 1;
            }
        }
        None
    }

    fn read_next(&mut self, bytes: &mut Vec<u8>) -> Result<bool> {
        if self.ahead.is_empty() {
            self.ahead.shrink_to_fit();
            return read_some(&self.input, bytes);
        }
        self.ahead.by_ref().take(BLOCK_BYTES as u64).read_to_end(bytes).map(|_| true).map_err(Error::bug)
    }
}

/// Appends what the input offers within a moment. Returns `false` at the end of input.
fn read_some(input: &OwnedFd, bytes: &mut Vec<u8>) -> Result<bool> {
    if bytes.len() == bytes.capacity() || bytes.capacity() < BLOCK_BYTES {
        let room = bytes.len().min(MAX_LINE_BYTES.saturating_sub(bytes.len()));
        bytes.reserve_exact(room.max(BLOCK_BYTES));
    }
    let outcome = match poll(&mut [PollFd::new(input, PollFlags::IN)], Some(&POLL_INTERVAL)) {
        Ok(0) => return Ok(true),
        Ok(_) => read(input, spare_capacity(bytes)),
        Err(error) => Err(error),
    };
    match outcome {
        Ok(count) => Ok(count > 0),
        Err(Errno::INTR | Errno::AGAIN) => Ok(true),
        Err(error) => Err(Error::system(format!(
            "Cannot read standard input: {error}. Pipe the source's messages into the connector."
        ))),
    }
}

fn whole_lines(bytes: &[u8]) -> usize {
    memrchr(b'\n', bytes).map_or(0, |line_feed| line_feed + 1)
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

fn too_long(line: u64) -> Error {
    Error::config(format!(
        "Input line {line} is longer than the limit of {} MiB. Deselect the field that makes its record so large.",
        MAX_LINE_BYTES >> 20
    ))
}
