//! Keeps an all-clear behind the alert that it ends, and from following a newer one. An alert waits for nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_core::delivery::Reason;
use tocsin_core::{Id, Result, Time, limits};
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

fn repeats(later: &FeedEntry, (sensor, event, seq): (Id, Event, u64)) -> bool {
    (sensor, Some(event)) == (later.found.sensor.publication, later.found.event.ends()) && seq < later.seq
}

impl Engine {
    /// None if it may go now.
    pub(crate) async fn hold_all_clear(
        &self,
        all_clear: &AllClear,
        delivery: &Delivery,
    ) -> Result<Option<Untried>> {
        // Fan-outs first: one that has ended has made all its deliveries.
        for message in all_clear.alerts() {
            if self.is_expanding(message).await? {
                return Ok(Some(Untried::Waits(Lane::Bulk, self.now() + SOON, None)));
            }
        }
        let keys = all_clear.alerts().flat_map(|message| Delivery::keys_for(message, &delivery.endpoint));
        let alerts =
            self.load_many::<Job<Delivery>>(&keys.collect::<Vec<Key>>()).await?.into_iter().flatten();
        let (resolved, ahead): (Vec<_>, Vec<_>) = alerts
            .filter(|alert| alert.work.endpoint.identity() == delivery.endpoint.identity())
            .partition(|alert| alert.work.progress.state.is_resolved());
        let wait_for = |alert: &Job<Delivery>, wait| {
            Untried::Waits(Lane::Bulk, self.now() + wait, Some(Hold::Delivery(alert.work.id())))
        };
        // Whatever has happened since, an alert that is still to be tried may be the last to arrive.
        if let Some((alert, due)) = ahead.iter().find_map(|alert| Some((alert, alert.due()?))) {
            return Ok(Some(wait_for(alert, LONGEST_WAIT.min(due.since(self.now()) + SOON))));
        }
        let arrived = resolved.iter().filter_map(|alert| alert.work.progress.last_tried()).max();
        let standing = self.ends_that_stand(all_clear, arrived.unwrap_or_default()).await?;
        if standing.len() < all_clear.ends.len() {
            self.tell_remainder(all_clear, &standing, delivery).await?;
            return Ok(Some(Untried::Cancelled(Reason::Superseded, "a sensor has alerted again since")));
        }
        Ok(ahead.first().map(|failed| wait_for(failed, LONGEST_WAIT)))
    }

    /// The places in the feed of those whose sensors have not alerted again, or had done so and recovered by the time
    /// that the alert `arrived`: then no other all-clear follows it.
    async fn ends_that_stand(&self, all_clear: &AllClear, arrived: Time) -> Result<Vec<u64>> {
        let is_before_arrival =
            |entry: &FeedEntry| entry.found.id < Id::first_at(arrived + Duration::from_millis(1));
        let mut ends: Vec<_> = all_clear.ends.iter().map(|&end| (end, true)).collect();
        let mut after = all_clear.ends.iter().map(|&(.., seq)| seq).min().unwrap_or_default();
        for _ in 0..FEED_PAGES {
            let later =
                self.read_feed(all_clear.subscription, after, limits::PAGE_ITEMS, limits::PAGE_BYTES).await?;
            for (end, stands) in &mut ends {
                let says = |entry| match undoes(entry, *end) {
                    true => Some(false),
                    false => (repeats(entry, *end) && is_before_arrival(entry)).then_some(true),
                };
                *stands = later.iter().rev().find_map(says).unwrap_or(*stands);
            }
            let may_change =
                |last: &&FeedEntry| is_before_arrival(last) || ends.iter().any(|&(_, stands)| stands);
            let Some(last) = later.last().filter(may_change) else { break };
            after = last.seq;
        }
        Ok(ends.into_iter().filter(|&(_, stands)| stands).map(|((.., seq), _)| seq).collect())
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
