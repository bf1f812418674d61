//! Reads and decodes the input on several threads, and hands the blocks over in their order.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::decode::{Decoded, Decoder};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::protocol::lines::BlockReader;

const TICK: Duration = Duration::from_millis(25);
/// Reading pauses while this much input is being decoded or waits to be taken. Only huge lines reach it.
const MOST_BYTES_UNDER_WAY: usize = 24 << 20;

/// A decoded block and, if it is the last, how input ended.
type DecodedBlock = (Decoded, Option<Result<()>>);

/// A block that has been read: its size, and where it will arrive once decoded.
type Ticket = (usize, Receiver<DecodedBlock>);

pub struct Input {
    /// In the order of the blocks. The bound holds the source back.
    tickets: Receiver<Ticket>,
    shared: Arc<Shared>,
    last_arrival: Instant,
}

struct Shared {
    reader: Mutex<BlockReader>,
    bytes_under_way: Mutex<usize>,
    block_taken: Condvar,
}

impl Input {
    pub fn start(reader: BlockReader, plan: &Arc<Plan>, threads: usize) -> Self {
        let (sender, tickets) = mpsc::sync_channel(threads + 1);
        let reader = Mutex::new(reader);
        let shared = Arc::new(Shared { reader, bytes_under_way: Mutex::new(0), block_taken: Condvar::new() });
        for _ in 0..threads {
            let (plan, shared, sender) = (Arc::clone(plan), Arc::clone(&shared), sender.clone());
            std::thread::spawn(move || decode_blocks(&plan, &shared, &sender));
        }
        Self { tickets, shared, last_arrival: Instant::now() }
    }

    /// Waits only for a moment, so that the caller can attend to commits.
    pub fn next_block(&mut self) -> Option<DecodedBlock> {
        let ticket = match self.tickets.recv_timeout(TICK) {
            Err(RecvTimeoutError::Timeout) => return None,
            ticket => ticket.ok(),
        };
        let block = ticket.and_then(|(bytes, block)| {
            let block = block.recv().ok()?;
            *self.shared.bytes_under_way.lock().ok()? -= bytes;
            self.shared.block_taken.notify_one();
            Some(block)
        });
        self.last_arrival = Instant::now();
        Some(block.unwrap_or_else(|| (Decoded::default(), Some(Err(Error::bug("a decoder thread died"))))))
    }

    pub fn idle_for(&self) -> Duration {
        self.last_arrival.elapsed()
    }
}

/// Each thread reads the block that it decodes, which is then still in its core's cache.
fn decode_blocks(plan: &Plan, shared: &Shared, tickets: &SyncSender<Ticket>) -> Option<()> {
    let mut decoder = Decoder::new(plan);
    let mut bytes = Vec::new();
    loop {
        let (sender, receiver) = mpsc::sync_channel(1);
        let block = {
            let mut reader = shared.reader.lock().ok()?;
            let under_way = shared.bytes_under_way.lock().ok()?;
            drop(shared.block_taken.wait_while(under_way, |bytes| *bytes >= MOST_BYTES_UNDER_WAY).ok()?);
            let block = reader.read_block(&mut bytes)?;
            *shared.bytes_under_way.lock().ok()? += bytes.len();
            tickets.send((bytes.len(), receiver)).ok()?;
            block
        };
        let mut decoded = decoder.decode(&bytes, block.first_line);
        BlockReader::recycle(&mut bytes);
        let end = decoded.failure.take().map(Err).or(block.end);
        sender.send((decoded, end)).ok()?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_whose_decoder_died_ends_the_input_with_an_error() {
        let (sender, tickets) = mpsc::sync_channel(1);
        sender.send((0, mpsc::sync_channel(1).1)).unwrap();
        let reader = Mutex::new(BlockReader::new(std::io::pipe().unwrap().0.into()));
        let shared = Arc::new(Shared { reader, bytes_under_way: Mutex::new(0), block_taken: Condvar::new() });

        let (_, end) = Input { tickets, shared, last_arrival: Instant::now() }.next_block().unwrap();

        assert!(end.unwrap().unwrap_err().message.contains("decoder thread died"));
    }
}
