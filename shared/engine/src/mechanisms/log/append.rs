//! Appends that wait for a log's commit under way, and then share the next one.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tocsin_core::{Error, Id, Result, Time, limits};
use tocsin_store::Expect;
use tokio::sync::{oneshot, watch};

use super::Tail;
use crate::Engine;
use crate::mechanisms::commit::{Commit, RACES, back_off, contended};
use crate::mechanisms::record::{Record, internal};
use crate::repeats::Receipt;

/// What one commit takes, unless the first addition alone is more. With their runs, they stay within its 100 writes.
const GROUP_BYTES: usize = 1024 * 1024;
const GROUP_RECEIPTS: usize = 40;
/// A crash can lose no more entries than this, nor older ones.
const UNSYNCED_ENTRIES: u64 = 4096;
const UNSYNCED_TIME: Duration = Duration::from_secs(1);
const BELLS: usize = 256;

pub struct Appends {
    /// For each log with a commit under way.
    waiting: Mutex<HashMap<Id, VecDeque<Append>>>,
    /// Each is shared by many logs, so a reader may wake for nothing. True once the process is stopping.
    bells: Vec<watch::Sender<bool>>,
}

impl Default for Appends {
    fn default() -> Self {
        Self { waiting: Mutex::default(), bells: (0..BELLS).map(|_| watch::Sender::new(false)).collect() }
    }
}

impl Appends {
    pub(super) fn bell(&self, log: Id) -> &watch::Sender<bool> {
        &self.bells[u128::from_be_bytes(log.to_bytes()) as usize % BELLS]
    }
}

/// Entries that are stored together or not at all.
#[derive(Default)]
pub struct Addition {
    /// Each with its expiry.
    pub entries: Vec<(Bytes, Time)>,
    /// A crash may lose them.
    pub is_volatile: bool,
    /// Will hold the first `seq`.
    pub receipt: Option<Receipt<u64>>,
}

struct Append {
    addition: Addition,
    done: oneshot::Sender<Result<u64>>,
}

impl Engine {
    /// Has every reader that waits for entries, now or later, answer at once with what there is.
    pub fn end_waits(&self) {
        self.appends.bells.iter().for_each(|bell| _ = bell.send_replace(true));
    }

    /// Returns the first entry's `seq`. For a repeat, that is the first answer.
    pub(crate) async fn append(&self, log: Id, addition: Addition) -> Result<u64> {
        self.enqueue(log, addition).await.map_err(internal)?
    }

    fn enqueue(&self, log: Id, addition: Addition) -> oneshot::Receiver<Result<u64>> {
        let (done, first) = oneshot::channel();
        let begin = || {
            // A task of its own, so that a caller who gives up does not strand the others.
            tokio::spawn(self.clone().drain_appends(log));
            VecDeque::new()
        };
        self.appends.waiting.lock().entry(log).or_insert_with(begin).push_back(Append { addition, done });
        first
    }

    async fn drain_appends(self, log: Id) {
        let mut tail = None;
        while let Some(mut group) = self.take_appends(log) {
            let mut first = self.commit_appends(log, &mut group, &mut tail).await;
            for Append { addition, done } in group {
                let _ = done.send(first.clone());
                first = first.map(|first| first + addition.entries.len() as u64);
            }
            self.appends.bell(log).send_modify(|_| ());
        }
    }

    fn take_appends(&self, log: Id) -> Option<Vec<Append>> {
        let mut all = self.appends.waiting.lock();
        let (waiting, mut receipts, mut bytes, mut entries) = (all.get_mut(&log)?, Vec::new(), 0, 0);
        let fits = |Append { addition, .. }: &&Append| {
            let receipt = addition.receipt.as_ref().map(Record::key);
            // A repeat of one in this group must find its receipt stored.
            let is_repeat = receipt.as_ref().is_some_and(|receipt| receipts.contains(receipt));
            receipts.extend(receipt);
            bytes += addition.entries.iter().map(|(data, _)| data.len()).sum::<usize>();
            entries += addition.entries.len();
            !is_repeat
                && receipts.len() <= GROUP_RECEIPTS
                && bytes <= GROUP_BYTES
                && entries <= 2 * limits::BATCH_ENTRIES
        };
        if waiting.is_empty() {
            all.remove(&log);
            return None;
        }
        let count = waiting.iter().take_while(fits).count().max(1);
        Some(waiting.drain(..count).collect())
    }

    /// Repeats are answered and taken out of `group`. `known` spares a read while this process alone appends.
    async fn commit_appends(
        &self,
        log: Id,
        group: &mut Vec<Append>,
        known: &mut Option<Tail>,
    ) -> Result<u64> {
        for tries in 0..RACES {
            let mut tail = match known.take() {
                Some(tail) => tail,
                None => self.log_tail(log).await?,
            };
            let (mut commit, first) = (Commit::default(), tail.last() + 1);
            for Append { addition, .. } in group.iter() {
                if let Some(receipt) = &addition.receipt {
                    commit.put(&receipt.naming(tail.last() + 1), Expect::Absent);
                }
                addition.entries.iter().for_each(|(data, expires)| _ = tail.push(data.clone(), *expires));
            }
            if tail.head.is_pushed {
                self.rouse_pump(&mut commit, log, tail.last()).await?;
            }
            let is_volatile =
                self.config.is_sole_worker && group.iter().all(|append| append.addition.is_volatile);
            commit.is_unsynced =
                is_volatile && tail.head.reserved.is_some_and(|(_, reserved)| tail.last() <= reserved);
            let reserves = is_volatile && !commit.is_unsynced;
            if !commit.is_unsynced {
                tail.head.reserved = reserves.then(|| (self.worker, tail.last() + UNSYNCED_ENTRIES));
            }
            let tail = tail.seal(&mut commit, self.now());
            if self.commit(commit).await? {
                *known = Some(tail);
                if reserves {
                    self.sync_later(log);
                }
                return Ok(first);
            }
            self.answer_repeats(group).await?;
            if group.is_empty() {
                return Ok(first);
            }
            back_off(tries).await;
        }
        Err(contended())
    }

    async fn answer_repeats(&self, group: &mut Vec<Append>) -> Result<(), Error> {
        for number in (0..group.len()).rev() {
            if let Some(receipt) = &group[number].addition.receipt
                && let Some(answer) = self.earlier_answer(receipt).await.transpose()
            {
                let _ = group.remove(number).done.send(answer);
            }
        }
        Ok(())
    }

    /// An empty addition syncs, and gives the reservation back.
    fn sync_later(&self, log: Id) {
        let engine = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(UNSYNCED_TIME).await;
            drop(engine.enqueue(log, Addition::default()));
        });
    }
}
