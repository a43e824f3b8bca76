//! Keeps an all-clear behind the alert that it ends, and from following a newer one. An alert waits for nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_core::delivery::Reason;
use tocsin_core::{Id, Result, limits};
use tocsin_queue::Lane;
use tocsin_sensors::Event;
use tocsin_store::Key;

use super::{FeedEntry, Subscription};
use crate::attempt::Untried;
use crate::delivery::{Delivery, Hold};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::Job;
use crate::{Engine, Reach, Recipient};

const SOON: Duration = Duration::from_secs(1);
/// An alert that waits for a person, or for a long retry, may be resent at any time.
const LONGEST_WAIT: Duration = Duration::from_mins(2);
const FEED_PAGES: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AllClear {
    subscription: Id,
    /// What it ends: each sensor's advertisement and event, with the all-clear's own place in the feed.
    ends: Vec<(Id, Event, u64)>,
    /// The messages of its alerts.
    after: Vec<Id>,
    /// The part of the audience that it goes to, which is added to each of those ids.
    place: usize,
}

impl AllClear {
    /// None if the entries are alerts.
    pub fn of(subscription: Id, entries: &[FeedEntry], after: Vec<Id>) -> Option<Self> {
        let ended =
            |entry: &FeedEntry| Some((entry.found.sensor.publication, entry.found.event.ends()?, entry.seq));
        Some(Self { subscription, ends: entries.iter().map(ended).collect::<Option<_>>()?, after, place: 0 })
    }

    pub fn for_part(&self, place: usize) -> Self {
        Self { place, ..self.clone() }
    }

    pub fn following(&self, message: Id) -> Self {
        Self { after: vec![message], place: 0, ..self.clone() }
    }

    pub fn is_undone_by(&self, later: &FeedEntry) -> bool {
        self.ends.iter().any(|&end| undoes(later, end))
    }

    fn alerts(&self) -> impl Iterator<Item = Id> + Send + '_ {
        self.after.iter().map(|message| message.plus(self.place))
    }
}

fn undoes(later: &FeedEntry, (sensor, event, seq): (Id, Event, u64)) -> bool {
    (sensor, event) == (later.found.sensor.publication, later.found.event) && seq < later.seq
}

impl Engine {
    /// None if it may go now.
    pub(crate) async fn hold_all_clear(
        &self,
        all_clear: &AllClear,
        delivery: &Delivery,
    ) -> Result<Option<Untried>> {
        let standing = self.ends_that_stand(all_clear).await?;
        if standing.len() < all_clear.ends.len() {
            self.tell_remainder(all_clear, &standing, delivery).await?;
            return Ok(Some(Untried::Cancelled(Reason::Superseded, "a sensor has alerted again since")));
        }
        // Fan-outs first: one that has ended has made all its deliveries.
        for message in all_clear.alerts() {
            if self.is_expanding(message).await? {
                return Ok(Some(Untried::Waits(Lane::Bulk, self.now() + SOON, None)));
            }
        }
        let keys = all_clear.alerts().flat_map(|message| Delivery::keys_for(message, &delivery.endpoint));
        let mut alerts =
            self.load_many::<Job<Delivery>>(&keys.collect::<Vec<Key>>()).await?.into_iter().flatten();
        let is_ahead = |alert: &Job<Delivery>| {
            alert.work.endpoint.identity() == delivery.endpoint.identity()
                && !alert.work.progress.state.is_resolved()
        };
        Ok(alerts.find(is_ahead).map(|alert| {
            let wait =
                alert.due().map_or(LONGEST_WAIT, |due| (due.since(self.now()) + SOON).min(LONGEST_WAIT));
            Untried::Waits(Lane::Bulk, self.now() + wait, Some(Hold::Delivery(alert.work.id())))
        }))
    }

    /// The places in the feed of those whose sensors have not alerted again.
    async fn ends_that_stand(&self, all_clear: &AllClear) -> Result<Vec<u64>> {
        let mut ends = all_clear.ends.clone();
        let mut after = ends.iter().map(|&(.., seq)| seq).min().unwrap_or_default();
        for _ in 0..FEED_PAGES {
            let later =
                self.read_feed(all_clear.subscription, after, limits::PAGE_ITEMS, limits::PAGE_BYTES).await?;
            ends.retain(|&end| !later.iter().any(|entry| undoes(entry, end)));
            let Some(last) = later.last().filter(|_| !ends.is_empty()) else { break };
            after = last.seq;
        }
        Ok(ends.into_iter().map(|(.., seq)| seq).collect())
    }

    /// A merged all-clear that no longer holds for every sensor is written anew, for this address alone.
    async fn tell_remainder(&self, all_clear: &AllClear, seqs: &[u64], delivery: &Delivery) -> Result<()> {
        let (Some(first), Some(last)) = (seqs.first(), seqs.last()) else { return Ok(()) };
        let Some(job) = self.find::<Job<Subscription>>(all_clear.subscription).await? else { return Ok(()) };
        let count = (last - first + 1) as usize;
        let mut entries = self.read_feed(job.work.id, first - 1, count, limits::PAGE_BYTES).await?;
        entries.retain(|entry| seqs.contains(&entry.seq));
        let holders = self.recipients_among(&delivery.holders).await?.into_iter();
        let narrowed = holders.filter_map(|holder| {
            let reach = Reach::Contacts(vec![holder.contact_at(&delivery.endpoint)?.clone()]);
            Some(Recipient { reach, ..holder })
        });
        let audience = self.audience(&job.work).await?.only(all_clear.place, narrowed.collect());
        let (mut commit, told) = (Commit::default(), (Id::new(self.now()), &entries[..]));
        self.tell_matches(&mut commit, &audience, told, all_clear.after.clone(), true).await?;
        self.commit_new(commit).await
    }
}
