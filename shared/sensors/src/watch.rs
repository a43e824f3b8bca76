//! What each subscription remembers of one sensor, and how readings and silence move that on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Time};

use crate::{Check, Event, Index, Reading, Sensor, Standing, Track};

/// By subscription. One that has nothing to remember has no entry, so a quiet sensor has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watches(BTreeMap<Id, Watch>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Watch {
    /// The first of an unbroken run of readings that meet the conditions and have not yet alerted.
    since: Option<Time>,
    /// The alert that is in force.
    raised: Option<Id>,
    /// The reading that last alerted, for as long as that holds the next back.
    told: Option<Time>,
    /// The silence that is in force.
    silence: Option<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Firing {
    pub subscription: Id,
    pub id: Id,
    pub event: Event,
    /// The firing that this one ends.
    pub ends: Option<Id>,
}

impl Firing {
    pub fn silence(subscription: Id, now: Time) -> Self {
        Self { subscription, id: Id::new(now), event: Event::Silence, ends: None }
    }
}

impl Watches {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any subscription has an alert in force, and whether any has a silence.
    pub fn in_force(&self) -> (bool, bool) {
        let any = |of: fn(&Watch) -> Option<Id>| self.0.values().any(|watch| of(watch).is_some());
        (any(|watch| watch.raised), any(|watch| watch.silence))
    }

    /// `track` has already taken the reading. A late value concerns only rules that have no memory.
    pub fn read(
        &mut self,
        indexes: &[&Index],
        (sensor, track): (&Sensor, &Track),
        (reading, standing): (&Reading, &Standing),
        now: Time,
    ) -> Vec<Firing> {
        let covers = |check: &&Check| check.rule.covers(sensor, standing.position);
        let candidates = indexes.iter().flat_map(|index| index.candidates(sensor, reading));
        // Values first: an area is dearer to test.
        let may_act = |check: &&Check| {
            !self.0.contains_key(&check.subscription) && check.holds(sensor, reading, false) == Some(true)
        };
        let mut checks: Vec<&Check> = candidates.filter(may_act).filter(covers).collect();
        // A rule that is gone, or that the sensor has moved out of, is forgotten.
        self.0.retain(|&id, _| {
            let check = indexes.iter().find_map(|index| index.find(id)).filter(covers);
            check.map(|check| checks.push(check)).is_some() || standing.is_late
        });
        let mut firings = Vec::new();
        for check in checks {
            let mut fire = |event, ends| {
                firings
                    .push_mut(Firing { subscription: check.subscription, id: Id::new(now), event, ends })
                    .id
            };
            let is_heard = standing.is_news_for(check)
                && check
                    .rule
                    .silent_for
                    .is_none_or(|limit| track.heard_by(check).is_some_and(|heard| now < heard + limit));
            self.change(check, |watch| {
                if is_heard && let Some(silence) = watch.silence.take().filter(|_| check.rule.all_clear) {
                    fire(Event::Resumed, Some(silence));
                }
                if check.rule.alerts_on_readings()
                    && !(check.rule.has_memory() && standing.is_late_for(check))
                {
                    watch.read(check, sensor, (reading, standing), &mut fire);
                }
            });
        }
        firings
    }

    /// Each silence that begins, with when the sensor was last heard. One that never was counts from `advertised`.
    pub fn wait(
        &mut self,
        indexes: &[&Index],
        (sensor, track): (&Sensor, &Track),
        advertised: Time,
        now: Time,
    ) -> BTreeMap<Time, Vec<Firing>> {
        let mut firings = BTreeMap::<_, Vec<_>>::new();
        for check in indexes.iter().flat_map(|index| index.checks()) {
            let Some(limit) = check.rule.silent_for else { continue };
            let heard = track.heard_by(check).unwrap_or(advertised);
            if heard + limit <= now && check.rule.covers(sensor, track.position(sensor)) {
                let begin = || {
                    firings.entry(heard).or_default().push_mut(Firing::silence(check.subscription, now)).id
                };
                self.change(check, |watch| _ = watch.silence.get_or_insert_with(begin));
            }
        }
        firings
    }

    fn change(&mut self, check: &Check, change: impl FnOnce(&mut Watch)) {
        let mut watch = self.0.remove(&check.subscription).unwrap_or_default();
        change(&mut watch);
        if watch != Watch::default() {
            self.0.insert(check.subscription, watch);
        }
    }
}

impl Watch {
    fn read(
        &mut self,
        check: &Check,
        sensor: &Sensor,
        (reading, standing): (&Reading, &Standing),
        fire: &mut impl FnMut(Event, Option<Id>) -> Id,
    ) {
        let (rule, time) = (&check.rule, standing.time);
        self.told = self.told.filter(|&told| rule.min_interval.is_some_and(|least| time < told + least));
        self.raised = self.raised.filter(|_| rule.once);
        match (check.holds(sensor, reading, self.raised.is_some()), self.raised) {
            (None, _) | (Some(true), Some(_)) => {}
            (Some(false), _) if standing.is_doubted => {}
            (Some(false), raised) => {
                (self.since, self.raised) = (None, None);
                if raised.is_some() && rule.all_clear {
                    fire(Event::AllClear, raised);
                }
            }
            (Some(true), None) => {
                self.since = rule.lasting.map(|_| self.since.map_or(time, |since| since.min(time)));
                let has_lasted =
                    self.since.zip(rule.lasting).is_none_or(|(since, least)| since + least <= time);
                if has_lasted && self.told.is_none() {
                    let alert = fire(Event::Alert, None);
                    self.raised = rule.once.then_some(alert);
                    (self.since, self.told) = (None, rule.min_interval.map(|_| time));
                }
            }
        }
    }
}
