//! Whether an attempt may be made now. One that may not waits, and uses no retry.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_core::delivery::State;
use tocsin_core::pacing::{Budget, RateRule, Window};
use tocsin_core::{Id, Result, Time, random};
use tocsin_queue::Lane;
use tocsin_store::Key;

use crate::Engine;
use crate::attempt::Untried;
use crate::delivery::{Delivery, Hold};
use crate::mechanisms::commit::{Commit, back_off, unchanged};
use crate::mechanisms::record::Record;

const TRIES: u32 = 6;
/// So that a rate or a budget that is raised is soon noticed.
const LONGEST_WAIT: Duration = Duration::from_mins(15);

#[derive(Serialize, Deserialize)]
struct Pace {
    id: Id,
    window: Window,
    until: Time,
}

impl Record for Pace {
    const COLLECTION: &'static str = "paces";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.until)
    }
}

impl Engine {
    /// None if it may go, and then it has been counted. `by_gateway` is whether a gateway stands in for the provider.
    pub(crate) async fn admit(
        &self,
        delivery: &Delivery,
        lane: Lane,
        by_gateway: bool,
    ) -> Result<Option<Untried>> {
        let (pacing, channel) = (self.current_pacing().await?, delivery.endpoint.channel);
        let is_replaced =
            |own: &&RateRule| by_gateway || pacing.rates.iter().any(|set| set.scope() == own.scope());
        let rules =
            pacing.rates.iter().chain(self.config.provider_rates.iter().filter(|own| !is_replaced(own)));
        let rules: Vec<&RateRule> =
            rules.filter(|rule| rule.applies(channel, &delivery.endpoint.address)).collect();
        // A failed attempt costs nothing, so its retry is not counted again.
        let is_counted = !delivery.origin.is_alarm() && delivery.progress.state == State::Pending;
        let budget = pacing.budgets.iter().find(|budget| budget.channel == channel && is_counted);
        if rules.is_empty() && budget.is_none() {
            return Ok(None);
        }
        let _turn = self.pacing.turns.take(Id::derived(&[channel.name().as_bytes()])).await;
        for tries in 0..TRIES {
            let mut commit = Commit::default();
            let wait = self.weigh(delivery, lane, &rules, budget, &mut commit).await?;
            if commit.writes() == 0 || self.commit(commit).await? {
                return Ok(wait);
            }
            back_off(tries).await;
        }
        let soon = self.now() + Duration::from_millis(random::within(1..3000));
        Ok(Some(Untried::Waits(lane, soon, Some(Hold::Pacing(soon)))))
    }

    async fn weigh(
        &self,
        delivery: &Delivery,
        lane: Lane,
        rules: &[&RateRule],
        budget: Option<&Budget>,
        commit: &mut Commit,
    ) -> Result<Option<Untried>> {
        let (now, is_urgent) = (self.now(), lane == Lane::Fresh);
        let wait =
            |until: Time, hold| Ok(Some(Untried::Waits(lane, until.min(now + LONGEST_WAIT), Some(hold))));
        let mut spent = None;
        if let Some(budget) = budget {
            let nothing = self.nothing_spent(budget.channel);
            let (spend, version) = self.load_versioned(&nothing.key()).await?;
            let mut spend = spend.unwrap_or(nothing);
            if budget.stop && spend.count >= budget.per_day {
                if !std::mem::replace(&mut spend.has_held_back, true) {
                    commit.put(&spend, unchanged(version));
                }
                return wait(spend.day_ends, Hold::Budget);
            }
            spend.add(delivery.origin.owner);
            spent = Some((spend, version));
        }
        let address = delivery.endpoint.identity().1;
        let id_of = |rule: &&RateRule| {
            Id::derived(&[rule.scope().as_bytes(), if rule.each { address.as_bytes() } else { b"" }])
        };
        let ids: Vec<Id> = rules.iter().map(id_of).collect();
        let stored =
            self.load_each::<Pace>(&ids.iter().copied().map(Pace::key_of).collect::<Vec<_>>()).await?;
        let mut paces: Vec<_> = (rules.iter().zip(ids).zip(stored))
            .map(|((rule, id), stored)| {
                let (window, version) = stored.map(|stored| (stored.record.window, stored.version)).unzip();
                (rule.rate, id, window.unwrap_or_default(), version)
            })
            .collect();
        let mut put = |(rate, id, window, version): (_, _, Window, _)| {
            commit.put(&Pace { id, until: window.lasts_until(rate), window }, unchanged(version));
        };
        let fullest = (0..paces.len()).map(|n| (paces[n].2.room_at(paces[n].0, is_urgent, now), n)).max();
        // An alarm is counted, but never waits: it may be about whoever has used the rate up.
        if let Some((room_at, number)) =
            fullest.filter(|&(room_at, _)| room_at > now && !delivery.origin.is_alarm())
        {
            // One that has only looked in early keeps its place.
            if let Some(Hold::Pacing(turn)) =
                delivery.hold.as_ref().filter(|hold| matches!(hold, Hold::Pacing(turn) if *turn > now))
            {
                return wait(*turn, Hold::Pacing(*turn));
            }
            let mut full = paces.swap_remove(number);
            let turn = full.2.join_line(full.0, is_urgent, room_at);
            put(full);
            return wait(turn, Hold::Pacing(turn));
        }
        for mut pace in paces {
            pace.2.take(pace.0, now);
            put(pace);
        }
        spent.into_iter().for_each(|(spend, version)| _ = commit.put(&spend, unchanged(version)));
        Ok(None)
    }
}
