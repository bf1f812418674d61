//! Runs loads in the background, several at once on a local file, and commits them in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;

use super::pace::Pace;
use super::settling::Settling;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::warehouse::{Route, Session, Settle, Work};

pub struct Loader {
    plan: Arc<Plan>,
    idle: Vec<Session>,
    /// Oldest first.
    running: VecDeque<Load>,
    /// Hears when the newest load has committed.
    newest_commit: Option<Receiver<()>>,
    /// A stream for each of its loads that has committed.
    committed: Vec<usize>,
    /// How many loads may run at once.
    lanes: usize,
    pub settling: Settling,
}

struct Load {
    thread: JoinHandle<Result<Session>>,
    streams: Vec<usize>,
    /// No other load may run beside it.
    is_exclusive: bool,
}

impl Loader {
    pub fn new(plan: &Arc<Plan>, session: Session, pace: &Pace) -> Result<Self> {
        let settling = Settling::new(session.geometry());
        let mut idle = (1..pace.last_lanes).map(|_| session.sibling()).collect::<Result<Vec<_>>>()?;
        idle.push(session);
        let plan = Arc::clone(plan);
        Ok(Self {
            plan,
            idle,
            running: VecDeque::new(),
            newest_commit: None,
            committed: Vec::new(),
            lanes: pace.lanes,
            settling,
        })
    }

    /// Starts a load, once there is a session free for it.
    pub fn submit(&mut self, work: Vec<Work>) -> Result<()> {
        if work.is_empty() {
            return Ok(());
        }
        let settle = self.settling.for_load(&self.plan, &work);
        let is_exclusive = settle == Settle::Checkpoint || work.iter().any(|work| work.route == Route::CreateStaging);
        while (self.running.front())
            .is_some_and(|oldest| is_exclusive || oldest.is_exclusive || self.running.len() >= self.lanes)
        {
            self.join_oldest()?;
        }
        let mut session = self.idle.pop().ok_or_else(|| Error::bug("no session is left"))?;

        let (has_committed, commit) = mpsc::channel();
        let mut previous_commit = self.newest_commit.replace(commit);
        let await_turn = move || match previous_commit.take().map(|commit| commit.recv()) {
            Some(Err(_)) => Err(Error::bug("an earlier load failed")),
            _ => Ok(()),
        };
        let plan = Arc::clone(&self.plan);
        let streams = work.iter().map(|work| work.stream).collect();
        let thread = std::thread::spawn(move || {
            session.commit(&plan, work, settle, await_turn)?;
            let _ = has_committed.send(());
            if settle == Settle::Checkpoint {
                session.release_cache()?;
            }
            Ok(session)
        });
        self.running.push_back(Load { thread, streams, is_exclusive });
        Ok(())
    }

    /// Lets a load run on every session from now on.
    pub fn open_all_lanes(&mut self) {
        self.lanes = self.idle.len() + self.running.len();
    }

    /// The streams whose loads have committed since the last call.
    pub fn take_committed(&mut self) -> Result<Vec<usize>> {
        while self.running.front().is_some_and(|oldest| oldest.thread.is_finished()) {
            self.join_oldest()?;
        }
        Ok(std::mem::take(&mut self.committed))
    }

    /// Waits for every load to commit.
    pub fn into_session(mut self) -> Result<Session> {
        while !self.running.is_empty() {
            self.join_oldest()?;
        }
        self.idle.pop().ok_or_else(|| Error::bug("no session is left"))
    }

    fn join_oldest(&mut self) -> Result<()> {
        if let Some(load) = self.running.pop_front() {
            self.idle.push(load.thread.join().map_err(|_| Error::bug("a load panicked"))??);
            self.committed.extend(load.streams);
        }
        Ok(())
    }
}

impl Drop for Loader {
    /// After a failure, lets the other loads end so that the database can close in good order.
    fn drop(&mut self) {
        while !self.running.is_empty() {
            let _ = self.join_oldest();
        }
    }
}
