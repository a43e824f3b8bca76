//! Reading a log, and waiting for it to grow.

use std::time::Duration;

use bytes::Bytes;
use tocsin_core::{Id, Result, Time, limits};
use tocsin_store::{Order, Page, Range};
use tokio::sync::watch;
use tokio::time::Instant;

use super::{RUN_ENTRIES, Run, run_key};
use crate::Engine;
use crate::mechanisms::record::Record;

/// Of runs that have expired and are not yet deleted, in one read.
const SIFTED_PAGES: usize = 20;
/// How often a reader looks for what this process is not told of: another's appends, and leases that end.
const POLL_AMONG_OTHERS: Duration = Duration::from_millis(250);
const POLL_ALONE: Duration = Duration::from_secs(1);

pub struct Entry {
    pub seq: u64,
    pub appended: Time,
    pub expires: Time,
    pub data: Bytes,
}

pub struct Stretch {
    pub entries: Vec<Entry>,
    /// The cursor for the next read. Whatever up to it is not among the entries has expired, or was lost.
    pub reached: u64,
    /// The end of the log.
    pub last: u64,
}

impl Run {
    fn into_entries(self) -> impl DoubleEndedIterator<Item = Entry> {
        let Self { last, appended, entries, .. } = self;
        let first = last + 1 - entries.len() as u64;
        let entry =
            move |(number, (data, expires))| Entry { seq: first + number as u64, appended, expires, data };
        entries.into_iter().enumerate().map(entry)
    }
}

/// Begin it before the first look, so that no append falls between that and the wait.
pub struct Vigil {
    bell: watch::Receiver<bool>,
    poll: Duration,
    until: Instant,
}

impl Vigil {
    /// False once its time is up; otherwise it is worth looking again.
    pub async fn goes_on(&mut self) -> bool {
        let left = self.until.saturating_duration_since(Instant::now());
        if left.is_zero() || *self.bell.borrow() {
            return false;
        }
        let _ = tokio::time::timeout(left.min(self.poll), self.bell.changed()).await;
        true
    }
}

impl Engine {
    /// Up to `limit` entries after `after`, and a page's bytes. It never passes an entry that is still to appear.
    pub(crate) async fn read_log(&self, log: Id, after: u64, limit: usize) -> Result<Stretch> {
        let (head, now) = (self.log_tail(log).await?.head, self.now());
        let (mut stretch, mut bytes) = (Stretch { entries: Vec::new(), reached: after, last: head.last }, 0);
        let has_passed = |expires: Option<Time>| expires.is_some_and(|expires| expires <= now);
        let position = |seq| run_key(log, seq).position().to_owned();
        let (mut from, mut through) =
            (after, head.last.min(after.saturating_add((limit + RUN_ENTRIES) as u64)));
        for _ in 0..SIFTED_PAGES {
            if from >= head.last {
                break;
            }
            let range =
                Range::parts_of(Run::COLLECTION, log).after(Some(position(from))).through(&position(through));
            let Page { items, next } = self.query::<Run>(&range.limit(limit.max(100))).await?;
            for run in items {
                // A DynamoDB query can see one part of a transaction before another.
                if run.last - run.entries.len() as u64 > stretch.reached && !has_passed(run.previous_expires)
                {
                    return Ok(stretch);
                }
                for entry in run.into_entries().filter(|entry| entry.seq > after) {
                    if stretch.entries.len() >= limit || bytes >= limits::PAGE_BYTES {
                        return Ok(stretch);
                    }
                    stretch.reached = entry.seq;
                    if entry.expires > now {
                        bytes += stretch.entries.push_mut(entry).data.len();
                    }
                }
            }
            let ended_at = next.and_then(|next| u64::from_str_radix(next.rsplit('/').next()?, 16).ok());
            if ended_at.is_none() && through == head.last && has_passed(head.last_expires) {
                stretch.reached = head.last;
            }
            if !stretch.entries.is_empty() {
                break;
            }
            // The store has passed over all up to there as expired.
            stretch.reached = stretch.reached.max(ended_at.unwrap_or_default());
            (from, through) = (ended_at.unwrap_or(through), head.last);
        }
        Ok(stretch)
    }

    /// The entries appended at `since` or later, newest first, and maybe a few before them.
    pub(crate) async fn log_since(&self, log: Id, since: Time) -> Result<Vec<Entry>> {
        let (mut range, mut entries) =
            (Range::parts_of(Run::COLLECTION, log).order(Order::Descending), Vec::new());
        loop {
            let Page { items, next } = self.query::<Run>(&range).await?;
            let is_done = next.is_none() || items.last().is_some_and(|run| run.appended < since);
            entries.extend(items.into_iter().flat_map(|run| run.into_entries().rev()));
            if is_done {
                return Ok(entries);
            }
            range = range.after(next);
        }
    }

    pub(crate) fn vigil(&self, log: Id, wait: Duration) -> Vigil {
        let poll = if self.config.is_sole_worker { POLL_ALONE } else { POLL_AMONG_OTHERS };
        Vigil { bell: self.appends.bell(log).subscribe(), poll, until: Instant::now() + wait }
    }
}
