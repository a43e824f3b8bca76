//! Durable work with a due time and a lease. Its kind is its collection, and its cursor is part of its work.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tocsin_core::{Code, Error, Result, Time, random};
use tocsin_queue::{Destination, Lane, Slot, Wake, due_entry};
use tocsin_store::{Expect, IndexEntry, Key};

use super::commit::{Commit, RACES, back_off, contended};
use super::record::{Record, Stored};
use crate::Engine;

/// Longer than the worker function's timeout, and shorter than its queues' visibility timeout.
pub const LEASE: Duration = Duration::from_secs(90);

#[async_trait]
pub trait Work: Record {
    fn destination(&self) -> Destination;

    /// Does some of the work, and ends by calling `Engine::finish`.
    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()>;
}

#[derive(Serialize, Deserialize)]
pub struct Job<W> {
    pub work: W,
    /// None while the job rests.
    turn: Option<Turn>,
}

/// The due time stays as it is under a lease, since moving an index entry would cost two more writes.
#[derive(Serialize, Deserialize)]
struct Turn {
    lane: Lane,
    due: Time,
    lease: Option<Lease>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Lease {
    taken: Time,
    worker: u32,
    token: u32,
}

/// A job that this worker holds the lease on.
pub struct Claim<W> {
    job: Stored<Job<W>>,
    pub slot: Slot,
    /// When an earlier worker took a lease that it never gave back.
    pub interrupted: Option<Time>,
}

impl<W> Claim<W> {
    pub fn work(&self) -> &W {
        &self.job.record.work
    }

    pub fn work_mut(&mut self) -> &mut W {
        &mut self.job.record.work
    }

    pub fn lane(&self) -> Lane {
        self.job.record.turn.as_ref().map_or(Lane::Bulk, |turn| turn.lane)
    }
}

/// What becomes of a job after a turn.
pub enum Next {
    At(Lane, Time),
    Rest,
    Delete,
}

impl<W> Job<W> {
    pub fn new(work: W, lane: Lane, due: Time) -> Self {
        Self { work, turn: Some(Turn { lane, due, lease: None }) }
    }

    pub fn resting(work: W) -> Self {
        Self { work, turn: None }
    }

    pub fn due(&self) -> Option<Time> {
        self.turn.as_ref().map(|turn| turn.due)
    }

    /// When a lease was taken that has not been given back, whether or not it has run out.
    pub fn claimed(&self) -> Option<Time> {
        self.lease().map(|lease| lease.taken)
    }

    fn lease(&self) -> Option<Lease> {
        self.turn.as_ref()?.lease
    }
}

impl<W: Work> Record for Job<W> {
    const COLLECTION: &'static str = W::COLLECTION;

    fn key(&self) -> Key {
        self.work.key()
    }

    /// Nothing expires while it has work to do.
    fn expires(&self) -> Option<Time> {
        self.work.expires().filter(|_| self.turn.is_none())
    }

    fn entries(&self) -> Vec<IndexEntry> {
        let mut entries = self.work.entries();
        entries
            .extend(self.turn.as_ref().map(|turn| due_entry(turn.lane, turn.due, self.work.destination())));
        entries
    }

    fn wake(&self) -> Option<Wake> {
        self.turn_wake().filter(|_| self.lease().is_none())
    }
}

impl<W: Work> Job<W> {
    /// The wake-up for its next turn, leased or not.
    pub fn turn_wake(&self) -> Option<Wake> {
        let &Turn { lane, due, .. } = self.turn.as_ref()?;
        Some(Wake { job: self.key(), lane, destination: self.work.destination(), due, at: due })
    }
}

impl Engine {
    /// Adds a new job, due now, to `commit`. If this process has room to run it, the commit claims it too.
    pub(crate) fn start<W: Work>(&self, commit: &mut Commit, work: W, lane: Lane) {
        let Some(slot) = self.ports.queue.reserve(lane, work.destination()) else {
            commit.put(&Job::new(work, lane, self.now()), Expect::Absent);
            return;
        };
        let (engine, claim) = (self.clone(), self.start_claimed(commit, work, lane));
        let run = move |slot| async move { engine.run_or_leave(Claim { slot, ..claim }).await };
        commit.handoffs.push(Box::new(move || slot.spawn(run)));
    }

    /// Adds a new job to `commit`, for the caller to run once that is applied.
    pub(crate) fn start_claimed<W: Work>(&self, commit: &mut Commit, work: W, lane: Lane) -> Claim<W> {
        let record = Job { work, turn: Some(Turn { lane, due: self.now(), lease: Some(self.new_lease()) }) };
        let version = commit.put(&record, Expect::Absent);
        Claim { job: Stored { record, version }, slot: Slot::default(), interrupted: None }
    }

    pub(crate) async fn run_or_leave<W: Work>(&self, claim: Claim<W>) {
        if let Err(error) = W::run(self, claim).await {
            tracing::warn!(%error, kind = W::COLLECTION, "a job is left to the sweep");
        }
    }

    /// Claims and runs the job that `wake` names, if the store agrees that it is due and free.
    pub(crate) async fn take_turn<W: Work>(&self, wake: Wake, slot: Slot) -> Result<()> {
        for tries in 0..RACES {
            let Some(Stored { mut record, version }) = self.load::<Job<W>>(&wake.job).await? else {
                return Ok(());
            };
            if let Some(free_at) = self.leased_until(&record) {
                return self.wake_again(Wake { at: free_at, ..wake }).await;
            }
            // Whoever put the job off sent a wake-up for its new time.
            let Some(turn) = record.turn.as_mut().filter(|turn| turn.due <= self.now()) else {
                return Ok(());
            };
            let interrupted = turn.lease.replace(self.new_lease()).map(|lease| lease.taken);
            let mut commit = Commit::default();
            let version = commit.put(&record, Expect::Version(version));
            if self.commit(commit).await? {
                return W::run(self, Claim { job: Stored { record, version }, slot, interrupted }).await;
            }
            back_off(tries).await;
        }
        Err(contended())
    }

    /// Gives back the lease, writing what `conclude` changes and adds in the same commit. If the job was edited in
    /// the meantime, `conclude` is applied to the edited job; if the lease was lost, nothing is written.
    pub(crate) async fn finish<W: Work>(
        &self,
        mut claim: Claim<W>,
        conclude: impl Fn(&mut W, &mut Commit) -> Next + Send,
    ) -> Result<()> {
        for tries in 0..RACES {
            let mut commit = Commit::default();
            let next = conclude(claim.work_mut(), &mut commit);
            match self.try_finish(claim, commit, next).await? {
                Some(edited) => claim = edited,
                None => return Ok(()),
            }
            back_off(tries).await;
        }
        Err(contended())
    }

    /// One try at `finish`. Returns the job as it is now, if nothing was written and the lease still holds.
    pub(crate) async fn try_finish<W: Work>(
        &self,
        claim: Claim<W>,
        mut commit: Commit,
        next: Next,
    ) -> Result<Option<Claim<W>>> {
        let Claim { job, slot, interrupted } = claim;
        drop(slot);
        let (key, lease, expect) = (job.record.key(), job.record.lease(), Expect::Version(job.version));
        match next {
            Next::At(lane, due) => _ = commit.put(&Job::new(job.record.work, lane, due), expect),
            Next::Rest => _ = commit.put(&Job::resting(job.record.work), expect),
            Next::Delete => commit.delete(key.clone(), expect),
        }
        commit.is_patient = true;
        if self.commit(commit).await? {
            return Ok(None);
        }
        let held = self.load::<Job<W>>(&key).await?.filter(|current| current.record.lease() == lease);
        Ok(held.map(|job| Claim { job, slot: Slot::default(), interrupted }))
    }

    /// When the lease on `job` ends, if a worker may still be holding it.
    pub(crate) fn leased_until<W>(&self, job: &Job<W>) -> Option<Time> {
        let lease = job.lease().filter(|lease| lease.worker == self.worker || !self.config.is_sole_worker)?;
        Some(lease.taken + LEASE).filter(|&until| until > self.now())
    }

    /// Unlike `wake`, this fails, so that the message in hand is not acknowledged.
    pub(crate) async fn wake_again(&self, wake: Wake) -> Result<()> {
        self.ports
            .queue
            .send(vec![wake])
            .await
            .map_err(|error| Error::new(Code::Unavailable, error.to_string()))
    }

    fn new_lease(&self) -> Lease {
        Lease { taken: self.now(), worker: self.worker, token: random::any() }
    }
}
