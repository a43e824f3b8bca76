//! Commits whose outcome is settled, and whose jobs are woken afterwards.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tocsin_core::{Code, Error, Result, random};
use tocsin_queue::Wake;
use tocsin_store::{Expect, Key, StoreError, Version, Write};

use super::record::{Record, encode, unavailable};
use crate::{Engine, Event};

const TRIES: u32 = 6;
/// About eight seconds.
const PATIENT_TRIES: u32 = 64;
const CONCURRENT_COMMITS: usize = 64;
/// How often a read, change and write is begun again after losing a race.
pub const RACES: u32 = 24;

/// Writes that happen together or not at all.
#[derive(Default)]
pub struct Commit {
    writes: Vec<Write>,
    wakes: Vec<Wake>,
    /// Reported once it is applied.
    pub events: Vec<Event>,
    /// It records something that has already happened, so it outwaits throttling.
    pub(super) is_patient: bool,
    /// A crash may lose it.
    pub(super) is_unsynced: bool,
    /// Starts the jobs that this commit claims for this process.
    pub(super) handoffs: Vec<Box<dyn FnOnce() + Send + Sync>>,
}

impl Commit {
    pub fn of(record: &impl Record, expect: Expect) -> Self {
        let mut commit = Self::default();
        commit.put(record, expect);
        commit
    }

    /// An item as another store had it. It wakes nothing.
    pub fn verbatim(write: Write) -> Self {
        Self { writes: vec![write], is_patient: true, ..Self::default() }
    }

    pub fn put(&mut self, record: &impl Record, expect: Expect) -> Version {
        let item = encode(record);
        let version = item.version;
        self.writes.push(Write::Put { item, entries: record.entries(), expect });
        self.wakes.extend(record.wake());
        version
    }

    /// The same writes, to be tried with different additions.
    pub fn fork(&self) -> Self {
        debug_assert!(self.handoffs.is_empty());
        Self {
            writes: self.writes.clone(),
            wakes: self.wakes.clone(),
            events: self.events.clone(),
            ..Self::default()
        }
    }

    pub fn writes(&self) -> usize {
        self.writes.len()
    }

    pub fn bytes(&self) -> usize {
        self.writes
            .iter()
            .map(|write| if let Write::Put { item, .. } = write { item.data.len() } else { 0 })
            .sum()
    }

    pub fn delete(&mut self, key: Key, expect: Expect) {
        self.writes.push(Write::Delete { key, expect });
    }
}

/// The condition for writing over what was read.
pub fn unchanged(version: Option<Version>) -> Expect {
    version.map_or(Expect::Absent, Expect::Version)
}

pub fn contended() -> Error {
    Error::new(Code::Unavailable, "too many others are changing this at once; try again")
}

/// Waits longer after each failed try, and at random, so that rivals draw apart.
pub async fn back_off(tries: u32) {
    let longest = 4 << tries.min(6);
    tokio::time::sleep(Duration::from_millis(random::within(0..longest))).await;
}

impl Engine {
    /// Returns false if a condition failed, and so nothing was written.
    pub(crate) async fn commit(&self, commit: Commit) -> Result<bool> {
        let (applied, wakes) = self.apply(commit).await?;
        self.wake(wakes).await;
        Ok(applied)
    }

    /// For commits with no condition that could fail.
    pub(crate) async fn commit_new(&self, commit: Commit) -> Result<()> {
        if self.commit(commit).await? { Ok(()) } else { Err(contended()) }
    }

    /// Reads a record, and writes what `change` makes of it together with whatever `change` adds to the commit.
    /// It begins again after a lost race. If `change` returns none, nothing is written.
    pub(crate) async fn update<T: Record>(
        &self,
        key: &Key,
        change: impl Fn(Option<T>, &mut Commit) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        for tries in 0..RACES {
            let (record, version) = self.load_versioned::<T>(key).await?;
            let mut commit = Commit::default();
            let Some(changed) = change(record, &mut commit)? else { return Ok(None) };
            commit.put(&changed, unchanged(version));
            if self.commit(commit).await? {
                return Ok(Some(changed));
            }
            back_off(tries).await;
        }
        Err(contended())
    }

    /// Separate commits side by side, with their wake-ups sent together. Says of each whether it was applied.
    pub(crate) async fn commit_each(&self, commits: Vec<Commit>) -> Result<Vec<bool>> {
        let applying: Vec<_> = commits.into_iter().map(|commit| self.apply(commit)).collect();
        let mut results: Vec<_> = stream::iter(applying).buffered(CONCURRENT_COMMITS).collect().await;
        self.wake(results.iter_mut().flatten().flat_map(|(_, wakes)| std::mem::take(wakes)).collect()).await;
        results.into_iter().map(|result| Ok(result?.0)).collect()
    }

    /// A failure here loses nothing: the jobs are stored, and the sweep finds them.
    pub(crate) async fn wake(&self, wakes: Vec<Wake>) {
        if !wakes.is_empty()
            && let Err(error) = self.ports.queue.send(wakes).await
        {
            tracing::warn!(%error, "jobs are left to the sweep");
        }
    }

    /// Like `commit`, but leaves the wake-ups for the caller to send.
    pub(crate) async fn apply(&self, commit: Commit) -> Result<(bool, Vec<Wake>)> {
        if !self.write(&commit).await.map_err(unavailable)? {
            return Ok((false, Vec::new()));
        }
        commit.events.iter().for_each(|event| self.report(event));
        commit.handoffs.into_iter().for_each(|start| start());
        Ok((true, commit.wakes))
    }

    async fn write(&self, commit: &Commit) -> Result<bool, StoreError> {
        let (store, writes, mut doubt) = (&self.ports.store, &commit.writes, None);
        for tries in 0..if commit.is_patient { PATIENT_TRIES } else { TRIES } {
            match if commit.is_unsynced { store.commit_unsynced(writes) } else { store.commit(writes) }.await
            {
                Ok(()) => return Ok(true),
                Err(StoreError::Busy) => {}
                Err(error @ StoreError::Unknown(_)) if !self.took_effect(writes).await? => {
                    doubt = Some(error)
                }
                Err(StoreError::Unknown(_)) => return Ok(true),
                // After an unknown outcome, the condition may have failed against our own earlier try.
                Err(StoreError::ConditionFailed) => match doubt {
                    None => return Ok(false),
                    Some(_) if self.took_effect(writes).await? => return Ok(true),
                    Some(error) => return Err(error),
                },
                Err(error) => return Err(error),
            }
            back_off(tries + 2).await;
        }
        Err(doubt.unwrap_or(StoreError::Busy))
    }

    /// Any one item that bears its version from this commit proves the whole commit.
    async fn took_effect(&self, writes: &[Write]) -> Result<bool, StoreError> {
        let keys: Vec<Key> = writes.iter().map(|write| write.key().clone()).collect();
        let found = self.ports.store.get_many(&keys).await?;
        let is_ours = |(write, found): (&Write, &Option<tocsin_store::Item>)| match (write, found) {
            (Write::Put { item, .. }, Some(found)) => item.version == found.version,
            _ => false,
        };
        let only_deletes = writes.iter().all(|write| matches!(write, Write::Delete { .. }));
        Ok(writes.iter().zip(&found).any(is_ours) || (only_deletes && found.iter().all(Option::is_none)))
    }
}
