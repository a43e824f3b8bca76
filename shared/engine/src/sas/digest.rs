//! The job that merges a subscription's matches of a few seconds into one message.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Result, limits};
use tocsin_queue::{Destination, Lane};
use tocsin_store::Key;

use super::{AllClear, FeedEntry, Subscription};
use crate::Engine;
use crate::mechanisms::commit::{Commit, RACES, back_off, contended, unchanged};
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::Record;

/// Of feed entries. Written out as XML, they stay within the limit of a body.
const MERGED_BYTES: usize = 192 * 1024;
const REMEMBERED_MESSAGES: usize = 200;
const REMEMBERED_SENSORS: usize = 1_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Digest {
    subscription: Id,
    /// The feed's entries after the first of these, up to the second, are still to be told.
    told: u64,
    wanted: u64,
    /// The latest messages that held alerts, oldest first. All-clears wait for them.
    alerts: Vec<Id>,
    /// An alert before this one went out on its own, before the subscription began to merge.
    first_alert: Option<Id>,
    /// By sensor, the oldest alert whose all-clear was left out for a new alert. The next all-clear waits for it too.
    #[serde(default)]
    unended: BTreeMap<Id, Id>,
}

impl Digest {
    fn leave_out(&mut self, end: &FeedEntry) {
        if let Some(alert) = end.found.ends.filter(|_| self.unended.len() < REMEMBERED_SENSORS) {
            self.unended.entry(end.found.sensor.publication).or_insert(alert);
        }
    }

    /// The messages that may hold the alerts which `ends` must follow.
    fn messages_before(&mut self, ends: &[FeedEntry]) -> Vec<Id> {
        let alerts_of =
            |end: &FeedEntry| [end.found.ends, self.unended.remove(&end.found.sensor.publication)];
        let alerts: Vec<Id> = ends.iter().flat_map(alerts_of).flatten().collect();
        let oldest = alerts.iter().min();
        let merged = self.alerts.iter().filter(|&message| Some(message) >= oldest);
        let unmerged = alerts.iter().filter(|&&alert| self.first_alert.is_none_or(|first| alert < first));
        merged.chain(unmerged).copied().collect()
    }
}

impl Record for Digest {
    const COLLECTION: &'static str = "digests";

    fn key(&self) -> Key {
        Self::key_of(self.subscription)
    }
}

#[async_trait]
impl Work for Digest {
    fn destination(&self) -> Destination {
        Destination::receiver("digests")
    }

    async fn run(engine: &Engine, mut claim: Claim<Self>) -> Result<()> {
        for tries in 0..RACES {
            let mut commit = Commit::default();
            let next = engine.merge_some(claim.work_mut(), &mut commit).await?;
            match engine.try_finish(claim, commit, next).await? {
                Some(edited) => claim = edited,
                None => return Ok(()),
            }
            back_off(tries).await;
        }
        Err(contended())
    }
}

impl Engine {
    /// Has the entries that `commit` adds told within `window`.
    pub(super) async fn await_digest(
        &self,
        commit: &mut Commit,
        subscription: Id,
        added: RangeInclusive<u64>,
        window: Duration,
    ) -> Result<()> {
        let (job, version) = self.load_versioned::<Job<Digest>>(&Digest::key_of(subscription)).await?;
        let (due, told) = (self.now() + window, added.start() - 1);
        let mut job = match job {
            Some(job) if job.due().is_some_and(|own| own <= due) || self.leased_until(&job).is_some() => job,
            // The window has been shortened.
            Some(job) if job.due().is_some() => Job::new(job.work, Lane::Fresh, due),
            Some(resting) => Job::new(Digest { told, ..resting.work }, Lane::Fresh, due),
            None => {
                Job::new(Digest { subscription, told, wanted: told, ..Digest::default() }, Lane::Fresh, due)
            }
        };
        job.work.wanted = *added.end();
        commit.put(&job, unchanged(version));
        Ok(())
    }

    async fn merge_some(&self, digest: &mut Digest, commit: &mut Commit) -> Result<Next> {
        let Some(job) = self.find::<Job<Subscription>>(digest.subscription).await? else {
            return Ok(Next::Delete);
        };
        let count =
            ((digest.wanted - digest.told) as usize).min(job.work.merge.map_or(1, |_| limits::PAGE_ITEMS));
        let entries = self.read_feed(digest.subscription, digest.told, count, MERGED_BYTES).await?;
        let Some(last) = entries.last() else {
            // They are not yet visible, or else they have expired.
            let is_lost = self.log_since(digest.subscription, self.now()).await?.is_empty();
            return Ok(if is_lost {
                Next::Rest
            } else {
                Next::At(Lane::Fresh, self.now() + Duration::from_secs(1))
            });
        };
        digest.told = last.seq;
        let (mut ends, alerts): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.found.ends.is_some());
        ends.retain(|end: &FeedEntry| {
            let own = AllClear::of(digest.subscription, std::slice::from_ref(end), Vec::new());
            let is_undone = own.is_some_and(|own| alerts.iter().any(|alert| own.is_undone_by(alert)));
            if is_undone {
                digest.leave_out(end);
            }
            !is_undone
        });
        let audience = self.audience(&job.work).await?;
        if let Some(newest) = alerts.iter().map(|alert| alert.found.id).max() {
            // Named after its newest alert, so it sorts no earlier than any alert in it.
            self.tell_matches(commit, &audience, (newest, &alerts), Vec::new(), false).await?;
            digest.first_alert = digest.first_alert.or(alerts.iter().map(|alert| alert.found.id).min());
            digest.alerts.push(newest);
            digest.alerts.drain(..digest.alerts.len().saturating_sub(REMEMBERED_MESSAGES));
        }
        if let Some(first) = ends.first() {
            let after = digest.messages_before(&ends);
            self.tell_matches(commit, &audience, (first.found.id, &ends), after, false).await?;
        }
        Ok(if digest.told < digest.wanted { Next::At(Lane::Fresh, self.now()) } else { Next::Rest })
    }
}
