//! Runs transactions on background threads, several at once where they cannot conflict, and commits them in order.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;

use crate::error::Error;
use crate::plan::steps::{RowCounts, Step};
use crate::target::{Database, Failure, Transaction, Writer};

/// Each part's counts, or why nothing was committed.
pub type Outcome = Result<Vec<RowCounts>, Failure>;

/// `T` is what the caller wants back with each outcome.
pub struct Writers<T> {
    database: Arc<Database>,
    idle: Vec<Writer>,
    /// Oldest first.
    running: VecDeque<Running<T>>,
    /// Hears when the newest transaction has committed.
    newest_commit: Option<Receiver<()>>,
    ended: VecDeque<(T, Outcome)>,
}

struct Running<T> {
    thread: JoinHandle<(Writer, Outcome)>,
    tag: T,
    streams: HashSet<usize>,
    is_only_inserts: bool,
    is_barrier: bool,
    bytes: usize,
}

impl<T> Writers<T> {
    pub fn new(database: &Arc<Database>, idle: Vec<Writer>) -> Self {
        Self {
            database: Arc::clone(database),
            idle,
            running: VecDeque::new(),
            newest_commit: None,
            ended: VecDeque::new(),
        }
    }

    /// Starts a transaction, once those that it must follow have ended. If one of them has failed, it fails too.
    pub fn start(&mut self, streams: HashSet<usize>, parts: Vec<Vec<Step>>, bytes: usize, tag: T) {
        if parts.iter().all(Vec::is_empty) {
            return self.skip(&streams, parts.len(), tag);
        }
        let mut transaction = Transaction { parts, is_barrier: false };
        let is_only_inserts = transaction.steps().all(|step| matches!(step, Step::Insert(..)));
        let needs_release = self.database.needs_release(&transaction);
        // A transaction does not see what those beside it write.
        let conflicts = |other: &Running<T>| {
            needs_release
                || other.is_barrier
                || !((is_only_inserts && other.is_only_inserts) || streams.is_disjoint(&other.streams))
        };
        while (self.idle.is_empty() || self.running.iter().any(conflicts)) && self.join_oldest() {}
        if needs_release && let Err(error) = self.database.release() {
            return self.ended.push_back((tag, Err(Failure::Sync(error))));
        }

        let has_failed = self.has_failed();
        let Some(mut writer) = self.idle.pop_if(|_| !has_failed) else {
            return self.ended.push_back((tag, Err(Failure::Stream(called_off()))));
        };
        let is_barrier = self.database.is_barrier(&transaction);
        transaction.is_barrier = is_barrier;
        let (has_committed, commit) = mpsc::channel();
        let mut previous_commit = self.newest_commit.replace(commit).filter(|_| !self.running.is_empty());
        let await_turn =
            move || previous_commit.take().map_or(Ok(()), |commit| commit.recv().map_err(|_| called_off()));
        let database = Arc::clone(&self.database);
        let thread = std::thread::spawn(move || {
            let outcome = database.commit(&mut writer, &transaction, await_turn);
            let _ = outcome.is_ok().then(|| has_committed.send(()));
            (writer, outcome)
        });
        self.running.push_back(Running { thread, tag, streams, is_only_inserts, is_barrier, bytes });
    }

    /// A transaction without steps needs no writer, but still ends after those of the same streams.
    fn skip(&mut self, streams: &HashSet<usize>, parts: usize, tag: T) {
        while self.running.iter().any(|other| !streams.is_disjoint(&other.streams)) && self.join_oldest() {}
        let outcome =
            if self.has_failed() { Err(Failure::Stream(called_off())) } else { Ok(vec![RowCounts::default(); parts]) };
        self.ended.push_back((tag, outcome));
    }

    fn has_failed(&self) -> bool {
        self.ended.iter().any(|(_, outcome)| outcome.is_err())
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// The size of the rows that are being written.
    pub fn bytes(&self) -> usize {
        self.running.iter().map(|running| running.bytes).sum()
    }

    /// The transactions that have ended, in order. After one has failed, that is all of them.
    pub fn take_ended(&mut self) -> Vec<(T, Outcome)> {
        let must_join =
            |this: &Self| this.running.front().is_some_and(|oldest| oldest.thread.is_finished()) || this.has_failed();
        while must_join(self) && self.join_oldest() {}
        self.ended.drain(..).collect()
    }

    /// Waits for the oldest transaction to end. Gives `false` if there is none.
    pub fn join_oldest(&mut self) -> bool {
        let Some(Running { thread, tag, .. }) = self.running.pop_front() else { return false };
        let outcome = match thread.join() {
            Ok((writer, outcome)) => {
                self.idle.push(writer);
                outcome
            }
            Err(_) => Err(Failure::Sync(Error::bug("a writer panicked"))),
        };
        self.ended.push_back((tag, outcome));
        true
    }
}

fn called_off() -> Error {
    Error::bug("an earlier transaction failed")
}
