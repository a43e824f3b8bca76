//! A queue's consumers. One record has its cursor and every lease, so no entry is ever in two hands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tocsin_core::access::Caller;
use tocsin_core::text::quoted;
use tocsin_core::{Error, Id, Result, Time, limits, random};
use tocsin_store::{Expect, Key};

use super::{Asking, Filter, Found, Published, SetAside, Topic, TopicKind};
use crate::Engine;
use crate::mechanisms::commit::{Commit, RACES, back_off, contended, unchanged};
use crate::mechanisms::record::Record;

/// In one commit, which they must not fill.
const SET_ASIDE_AT_ONCE: usize = 50;
/// Of overdue entries that lie far apart, in one request.
const READS_AT_ONCE: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Leases {
    queue: Id,
    /// Every entry up to this has been handed out.
    cursor: u64,
    /// By `seq`: those of them that are not yet acknowledged.
    open: BTreeMap<u64, Lease>,
    missed: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Lease {
    until: Time,
    tries: u32,
    token: u32,
}

impl Record for Leases {
    const COLLECTION: &'static str = "leases";

    fn key(&self) -> Key {
        Self::key_of(self.queue)
    }
}

#[derive(Debug)]
pub struct Leased {
    pub entry: Published,
    pub receipt: String,
    /// Counting this one.
    pub tries: u32,
    pub until: Time,
}

#[derive(Clone, Copy)]
pub enum Settlement {
    Acknowledge,
    Release,
    Extend,
}

#[derive(Debug, PartialEq)]
pub struct QueueState {
    /// It includes those that have expired since the last consumer came.
    pub waiting: u64,
    pub leased: u64,
    /// All that have ever expired, or been lost, before they were acknowledged.
    pub missed: u64,
}

impl Leases {
    fn hand_out(&mut self, entry: Published, until: Time) -> Leased {
        let tries = self.open.get(&entry.seq).map_or(0, |lease| lease.tries) + 1;
        let lease = Lease { until, tries, token: random::any() };
        self.open.insert(entry.seq, lease);
        Leased { receipt: format!("{}.{:08x}", entry.seq, lease.token), entry, tries, until }
    }

    fn overdue(&self, now: Time) -> impl Iterator<Item = u64> {
        self.open.iter().filter(move |(_, lease)| lease.until <= now).map(|(&seq, _)| seq)
    }
}

fn parse_receipt(typed: &str) -> Result<(u64, u32)> {
    let parts = typed
        .trim()
        .split_once('.')
        .and_then(|(seq, token)| seq.parse().ok().zip(u32::from_str_radix(token, 16).ok()));
    parts.ok_or_else(|| Error::invalid(format!("{} is not a receipt", quoted(typed))).at("receipts"))
}

impl Engine {
    /// Entries whose leases have ended come first.
    pub async fn receive(&self, caller: &Caller, name: &str, asking: Asking) -> Result<Found<Leased>> {
        let queue = self.topic_to_read(caller, TopicKind::Queue, name).await?;
        let (mut vigil, mut tries) = (self.vigil(queue.log, asking.checked_wait()?), 0);
        loop {
            match self.try_to_lease(&queue, asking.page.limit).await? {
                None if tries == RACES => return Err(contended()),
                None => {
                    back_off(tries).await;
                    tries += 1;
                }
                Some(found) if found.is_news() || !vigil.goes_on().await => return Ok(found),
                Some(_) => {
                    self.require_still_readable(caller, &queue).await?;
                    tries = 0;
                }
            }
        }
    }

    /// Returns the receipts that no longer hold: their entries have been handed out again, or are settled.
    pub async fn settle(
        &self,
        caller: &Caller,
        name: &str,
        receipts: &[String],
        how: Settlement,
    ) -> Result<Vec<String>> {
        let queue = self.topic_to_read(caller, TopicKind::Queue, name).await?;
        limits::check("the request", receipts.len(), limits::PAGE_ITEMS, "receipts")?;
        let parsed: Vec<_> = receipts.iter().map(|receipt| parse_receipt(receipt)).collect::<Result<_>>()?;
        let stale = parking_lot::Mutex::new(Vec::new());
        let change = |leases: Option<Leases>, _: &mut _| {
            let (mut leases, mut stale) = (leases.unwrap_or_default(), stale.lock());
            stale.clear();
            for (&(seq, token), receipt) in parsed.iter().zip(receipts) {
                match (leases.open.get_mut(&seq).filter(|lease| lease.token == token), how) {
                    (None, _) => stale.push(receipt.clone()),
                    (Some(_), Settlement::Acknowledge) => _ = leases.open.remove(&seq),
                    (Some(lease), Settlement::Release) => lease.until = Time::default(),
                    (Some(lease), Settlement::Extend) => lease.until = self.now() + queue.settings.lease,
                }
            }
            Ok((stale.len() < receipts.len()).then_some(leases))
        };
        let _turn = self.consumers.take(queue.id).await;
        self.update(&Leases::key_of(queue.id), change).await?;
        Ok(stale.into_inner())
    }

    pub async fn queue_state(&self, queue: &Topic) -> Result<QueueState> {
        let leases: Leases = self.find(queue.id).await?.unwrap_or_default();
        let overdue = leases.overdue(self.now()).count() as u64;
        let waiting = self.last_seq(queue).await?.saturating_sub(leases.cursor.max(queue.floor)) + overdue;
        Ok(QueueState { waiting, leased: leases.open.len() as u64 - overdue, missed: leases.missed })
    }

    /// None if a race was lost.
    async fn try_to_lease(&self, queue: &Topic, limit: usize) -> Result<Option<Found<Leased>>> {
        let _turn = self.consumers.take(queue.id).await;
        let (leases, version) = self.load_versioned(&Leases::key_of(queue.id)).await?;
        let mut leases =
            leases.unwrap_or(Leases { queue: queue.id, cursor: queue.floor, ..Leases::default() });
        let (mut commit, until) = (Commit::default(), self.now() + queue.settings.lease);
        let (again, mut missed) = self.overdue_entries(queue, &mut leases, limit, &mut commit).await?;
        let mut items: Vec<Leased> = again.into_iter().map(|entry| leases.hand_out(entry, until)).collect();
        let room = limit.min(limits::OPEN_LEASES.saturating_sub(leases.open.len()));
        // Those may already fill the answer.
        if room > 0 && items.is_empty() {
            let fresh = self.sift(queue, leases.cursor, &Filter::default(), room).await?;
            (leases.cursor, missed) = (fresh.reached, missed + fresh.missed);
            items.extend(fresh.items.into_iter().map(|entry| leases.hand_out(entry, until)));
        }
        leases.missed += missed;
        let found = Found { items, reached: leases.cursor, missed };
        if !found.is_news() && commit.writes() == 0 {
            return Ok(Some(found));
        }
        commit.put(&leases, unchanged(version));
        Ok(self.commit(commit).await?.then_some(found))
    }

    /// Those to hand out again, and how many have expired. Those that have had their tries go aside, in `commit`.
    async fn overdue_entries(
        &self,
        queue: &Topic,
        leases: &mut Leases,
        limit: usize,
        commit: &mut Commit,
    ) -> Result<(Vec<Published>, u64)> {
        let overdue: Vec<u64> = leases.overdue(self.now()).collect();
        let (mut rest, mut again, mut missed, mut bytes) = (&overdue[..], Vec::new(), 0, 0);
        for _ in 0..READS_AT_ONCE {
            let Some(&first) = rest.first() else { break };
            let span =
                rest[rest.partition_point(|&seq| seq < first + limits::PAGE_ITEMS as u64) - 1] - first + 1;
            let stretch = self.read_log(queue.log, first - 1, span as usize).await?;
            let mut entries: BTreeMap<_, _> =
                stretch.entries.into_iter().map(|entry| (entry.seq, entry)).collect();
            let read;
            (read, rest) = rest.split_at(rest.partition_point(|&seq| seq <= stretch.reached));
            for seq in read {
                if again.len() == limit || commit.writes() == SET_ASIDE_AT_ONCE || bytes >= limits::PAGE_BYTES
                {
                    return Ok((again, missed));
                }
                let (entry, tries) =
                    (entries.remove(seq).map(Published::try_from).transpose()?, leases.open[seq].tries);
                bytes += entry.as_ref().map_or(0, |entry| entry.contents.weight());
                match entry {
                    Some(entry) if tries < queue.settings.tries => {
                        again.push(entry);
                        continue;
                    }
                    Some(entry) => {
                        _ = commit.put(&SetAside { queue: queue.id, entry, tries }, Expect::Anything)
                    }
                    None => missed += 1,
                }
                leases.open.remove(seq);
            }
        }
        Ok((again, missed))
    }
}
