//! A subscription's feed: the log of its matches. An entry and the messages that tell of it share a commit.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tocsin_core::access::Caller;
use tocsin_core::{Id, Result, limits};
use tocsin_sensors::{Firing, Match};

use super::outbox::Occasion;
use super::{Layout, Subscription};
use crate::mechanisms::commit::{Commit, RACES, back_off, contended};
use crate::mechanisms::record::{pack, unpack};
use crate::{Engine, PageRequest};

/// Leaves room for the runs, and for one more match to a subscription with as many recipients as it can have.
const FULL_COMMIT: usize = 20;
const CLOCK_SKEW: Duration = Duration::from_mins(1);

pub struct FeedEntry {
    pub seq: u64,
    pub found: Match,
    pub layout: Arc<Layout>,
}

impl Engine {
    /// The matches after the cursor, and the cursor to ask with next time. Reading removes nothing.
    pub async fn matches(
        &self,
        caller: &Caller,
        id: &str,
        page: PageRequest,
    ) -> Result<(Vec<FeedEntry>, u64)> {
        let (subscription, after) = (self.subscription(caller, id).await?, page.seq()?);
        let entries = self.read_feed(subscription.id, after, page.limit, limits::PAGE_BYTES / 4).await?;
        let last = entries.last().map_or(after, |entry| entry.seq);
        Ok((entries, last))
    }

    pub(super) async fn read_feed(
        &self,
        feed: Id,
        after: u64,
        count: usize,
        bytes: usize,
    ) -> Result<Vec<FeedEntry>> {
        let (mut entries, mut used) = (Vec::new(), 0);
        for entry in self.read_log(feed, after, count).await?.entries {
            let found: Match = unpack(&entry.data)?;
            entries.push(FeedEntry {
                seq: entry.seq,
                layout: self.layout(found.sensor.offering).await?,
                found,
            });
            used += entry.data.len();
            if used >= bytes {
                break;
            }
        }
        Ok(entries)
    }

    /// With `is_doubtful`, those that an earlier turn has already added are left out.
    pub(super) async fn feed(
        &self,
        id: Id,
        mut told: Vec<(&Occasion, &Firing)>,
        is_doubtful: bool,
    ) -> Result<()> {
        let Some(subscription) = self.find_subscription(id).await? else { return Ok(()) };
        // What a sensor said in its room is there already.
        told.retain(|(occasion, _)| !(occasion.is_from_room && subscription.is_offering_room()));
        let _turn = self.sas.feeds.take(id).await;
        if let Some((first, _)) = told.first().filter(|_| is_doubtful) {
            let entries = self.log_since(id, first.at.minus(CLOCK_SKEW)).await?;
            let added = entries.iter().map(|entry| Ok(unpack::<Match>(&entry.data)?.id));
            let added: HashSet<Id> = added.collect::<Result<_>>()?;
            told.retain(|(_, firing)| !added.contains(&firing.id));
        }
        let (mut rest, mut tries) = (&told[..], 0);
        while !rest.is_empty() {
            match self.feed_some(&subscription, rest).await? {
                0 if tries == RACES => return Err(contended()),
                0 => {
                    back_off(tries).await;
                    tries += 1;
                }
                added => (rest, tries) = (&rest[added..], 0),
            }
        }
        Ok(())
    }

    /// Adds as many as fit in one commit, and says how many: none if a race was lost.
    async fn feed_some(&self, subscription: &Subscription, told: &[(&Occasion, &Firing)]) -> Result<usize> {
        let (mut tail, mut commit) = (self.log_tail(subscription.id).await?, Commit::default());
        let (before, wording) = (tail.last(), self.wording(subscription));
        let audience = match subscription.has_digest {
            false => Some(self.audience(subscription).await?),
            true => None,
        };
        for (occasion, firing) in told {
            let (mut found, layout) =
                (occasion.match_for(firing), self.layout(occasion.sensor.offering).await?);
            found.text = wording.line(&found, &subscription.rule, &layout.structure);
            let seq = tail.push(pack(&found), self.now() + self.config.max_message_ttl);
            if let Some(audience) = &audience {
                let (id, after) = (found.id, Vec::from_iter(found.ends));
                let entry = FeedEntry { seq, found, layout };
                self.tell_matches(&mut commit, audience, (id, &[entry]), after, occasion.is_bulk()).await?;
            }
            if commit.writes() >= FULL_COMMIT || tail.is_full() {
                break;
            }
        }
        let added = tail.last() - before;
        if subscription.has_digest {
            let window = subscription.merge.unwrap_or_default();
            self.await_digest(&mut commit, subscription.id, before + 1..=tail.last(), window).await?;
        }
        tail.seal(&mut commit, self.now());
        Ok(if self.commit(commit).await? { added as usize } else { 0 })
    }
}
