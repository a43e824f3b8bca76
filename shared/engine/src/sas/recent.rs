//! The latest alerts of all sensors, for operators.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_core::access::Caller;
use tocsin_core::text::Language;
use tocsin_core::{Id, Result, Time};
use tocsin_sensors::{Firing, Match, Rule, Wording};
use tocsin_store::{Key, Order, Range};

use super::Layout;
use super::outbox::Occasion;
use crate::mechanisms::record::Record;
use crate::{Engine, PageRequest};

const KEPT: Duration = Duration::from_hours(7 * 24);
const MOST_PER_TURN: usize = 50;

pub struct RecentAlert {
    pub at: Time,
    /// As one of the subscriptions was told, but worded for no rule.
    pub found: Match,
    pub subscriptions: usize,
    pub layout: Arc<Layout>,
}

/// Those of one turn of an outbox, newest first.
#[derive(Serialize, Deserialize)]
pub struct RecentAlerts {
    id: Id,
    alerts: Vec<(Time, Match, usize)>,
    expires: Time,
}

impl Record for RecentAlerts {
    const COLLECTION: &'static str = "recent";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.expires)
    }
}

impl RecentAlerts {
    pub fn of(turn: &[(&Occasion, &Firing)], now: Time) -> Option<Self> {
        let alike = |occasion: &Occasion, firing: &Firing| {
            let mut alike = occasion.firings.iter().filter(|other| other.event == firing.event);
            let is_first = alike.next().is_some_and(|first| first.id == firing.id);
            is_first.then(|| (occasion.at, occasion.match_for(firing), 1 + alike.count()))
        };
        let alerts = turn.iter().rev().filter_map(|(occasion, firing)| alike(occasion, firing));
        let alerts: Vec<_> = alerts.take(MOST_PER_TURN).collect();
        (!alerts.is_empty()).then(|| Self { id: Id::new(now), alerts, expires: now + KEPT })
    }
}

impl Engine {
    /// Newest first.
    pub async fn recent_alerts(
        &self,
        caller: &Caller,
        language: Language,
        count: usize,
    ) -> Result<Vec<RecentAlert>> {
        caller.require_overseer()?;
        let range = Range::of(RecentAlerts::COLLECTION).order(Order::Descending);
        let turns =
            self.fill_page::<RecentAlerts>(None, range, PageRequest::first(count), |_| Some(0)).await?;
        let wording = Wording { language, zone: self.config.time_zone.clone(), now: self.now() };
        let stored = turns.items.into_iter().flat_map(|turn| turn.alerts);
        let mut alerts = Vec::new();
        for (at, mut found, subscriptions) in stored.take(count).collect::<Vec<_>>() {
            let layout = self.layout(found.sensor.offering).await?;
            found.text = wording.line(&found, &Rule::default(), &layout.structure);
            alerts.push(RecentAlert { at, found, subscriptions, layout });
        }
        Ok(alerts)
    }
}
