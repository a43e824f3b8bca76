//! Advertising sensors, and renewing and cancelling their advertisements.

use std::collections::BTreeMap;

use tocsin_core::access::{Caller, Scope};
use tocsin_core::text::{self, quoted};
use tocsin_core::{Error, Id, Result, Time, limits};
use tocsin_sensors::{Firing, Sensor};
use tocsin_store::Expect;

use super::Muting;
use super::catalogue::{Advertisement, Publication};
use super::outbox::Occasion;
use super::plan::{NewSensor, Plan};
use super::seating::Seating;
use super::stamps::Shelf;
use crate::mechanisms::commit::{Commit, RACES, back_off, contended, unchanged};
use crate::mechanisms::record::Record;
use crate::{Act, Engine};

/// Leaves room for one more sensor, its rosters, the stamp and the audit entry.
const FULL_COMMIT: usize = 88;

pub struct Advertised {
    pub sensor: Sensor,
    pub expires: Time,
    pub is_new: bool,
    pub room: Option<String>,
}

impl Engine {
    /// `publisher` is the id of the key that will publish, if that is not the caller's.
    pub async fn advertise(
        &self,
        caller: &Caller,
        new: NewSensor,
        publisher: Option<&str>,
    ) -> Result<Advertised> {
        let mut advertised = self.advertise_all(caller, vec![new], publisher).await?.remove(0);
        // A sensor that publishes by HTTP must not depend on the XMPP server.
        advertised.room = self.offering_room(advertised.sensor.offering, false).await.ok().flatten();
        Ok(advertised)
    }

    /// Nothing is stored if any is refused. After a failure part of the way, the same list can be sent again.
    pub async fn advertise_all(
        &self,
        caller: &Caller,
        mut sensors: Vec<NewSensor>,
        publisher: Option<&str>,
    ) -> Result<Vec<Advertised>> {
        caller.require(Scope::Publish)?;
        limits::check("the list", sensors.len(), limits::IMPORTED_ROWS, "rows")?;
        let publisher = self.known_publisher(caller, publisher).await?;
        for new in &mut sensors {
            new.id.get_or_insert_with(|| format!("urn:tocsin:sensor:{}", Id::new(self.now())));
        }
        let (mut done, mut tries) = (Vec::new(), 0);
        while done.len() < sensors.len() {
            let mut plans = self.plan_all(caller, &sensors[done.len()..], publisher).await?;
            self.prepare(&plans).await?;
            let mut rest = &mut plans[..];
            while let Some(stored) = self.store_some(caller, rest).await? {
                done.extend(rest[..stored].iter().map(|Plan { old, new, .. }| Advertised {
                    sensor: new.sensor.clone(),
                    expires: new.expires,
                    is_new: old.is_none(),
                    room: None,
                }));
                rest = &mut rest[stored..];
                if rest.is_empty() {
                    return Ok(done);
                }
            }
            tries += 1;
            if tries == RACES {
                return Err(contended());
            }
            back_off(tries).await;
        }
        Ok(done)
    }

    /// Returns the new expiry. An advertisement that has expired can still be renewed.
    pub async fn renew_advertisement(
        &self,
        caller: &Caller,
        sensor: &str,
        until: Option<Time>,
    ) -> Result<Time> {
        caller.require(Scope::Publish)?;
        let expires = self.expiry(until, self.config.advertisement_lifetime)?;
        let renew = |found, _: &mut _| Ok(Some(Advertisement { expires, ..managed(found, caller)? }));
        self.update(&Advertisement::key_for(sensor), renew).await.map(|_| expires)
    }

    /// Says whether it had not yet expired.
    pub async fn cancel_advertisement(&self, caller: &Caller, sensor: &str) -> Result<bool> {
        caller.require(Scope::Publish)?;
        for tries in 0..RACES {
            let (found, version) = self.load_versioned(&Advertisement::key_for(sensor)).await?;
            let (old, mut commit, mut seating) =
                (managed(found, caller)?, Commit::default(), Seating::default());
            commit.delete(old.key(), unchanged(version));
            commit.delete(Publication::key_of(old.sensor.publication), Expect::Anything);
            seating.vacate(self, &old).await?;
            seating.seal(&mut commit);
            Shelf::SENSORS.stamp(&mut commit, self.now());
            Muting::start(&mut commit, &old, self.now());
            self.tell_of_last_silence(&mut commit, &old).await?;
            self.audit_if_operator(&mut commit, caller, Act::Removed, "sensor", &old.sensor.id);
            let was_live = self.view_sensors(vec![old]).await?.iter().any(|view| view.expires > self.now());
            if self.commit(commit).await? {
                return Ok(was_live);
            }
            back_off(tries).await;
        }
        Err(contended())
    }

    /// No patrol will find it again, so those who would have been told of its silence are told now.
    async fn tell_of_last_silence(&self, commit: &mut Commit, old: &Advertisement) -> Result<()> {
        let (waiting, now) = (self.waiting_for(&old.sensor).await?, self.now());
        if waiting.is_empty() {
            return Ok(());
        }
        let (track, firings) =
            (self.track_at(old.seat).await?, waiting.into_iter().map(|id| Firing::silence(id, now)));
        let silence =
            Occasion::of_silence(&old.sensor, &track, (track.heard().unwrap_or(now), firings.collect()), now);
        self.add_to_outbox(commit, old.seat.panel, &[silence]).await
    }

    /// The id of the sensor that an advertisement is for.
    pub async fn sensor_of_publication(&self, caller: &Caller, publication: &str) -> Result<String> {
        caller.require(Scope::Publish)?;
        let missing = || Error::not_found("advertisement");
        let found = self.find::<Publication>(Id::parse(publication).ok_or_else(missing)?).await?;
        found.map(|found| found.sensor).ok_or_else(missing)
    }

    /// What was asked for, or else a lifetime from now.
    pub(super) fn expiry(&self, asked: Option<Time>, lifetime: std::time::Duration) -> Result<Time> {
        match asked {
            Some(asked) if asked <= self.now() => {
                Err(Error::invalid(format!("the expiry {asked} is in the past")))
            }
            _ => Ok(asked.unwrap_or(self.now() + lifetime)),
        }
    }

    async fn known_publisher(&self, caller: &Caller, typed: Option<&str>) -> Result<Option<Id>> {
        let Some(typed) = typed.filter(|typed| Id::parse(typed) != Some(caller.id)) else {
            return Ok(typed.map(|_| caller.id));
        };
        let found = self
            .keys_with(caller, Scope::Publish)
            .await?
            .into_iter()
            .find(|key| Some(key.id) == Id::parse(typed));
        let unknown = || Error::invalid(format!("{} is not the id of a key that may publish", quoted(typed)));
        found.map(|key| Some(key.id)).ok_or_else(|| unknown().at("publisher"))
    }

    /// Makes the offerings, and gives voices in their rooms.
    async fn prepare(&self, plans: &[Plan]) -> Result<()> {
        let structures: BTreeMap<Id, _> =
            plans.iter().map(|plan| (plan.new.sensor.offering, &plan.structure)).collect();
        for structure in structures.into_values() {
            self.establish_offering(structure).await?;
        }
        let voice = |one: &Advertisement| one.speaker.clone().map(|speaker| (one.sensor.offering, speaker));
        for plan in plans {
            // Advertising one sensor again also mends a room that the server has lost.
            let is_wanted =
                plans.len() == 1 || plan.old.as_ref().and_then(|old| voice(&old.record)) != voice(&plan.new);
            if let Some((offering, speaker)) = voice(&plan.new).filter(|_| is_wanted) {
                self.give_voice(offering, &speaker).await?;
            }
        }
        Ok(())
    }

    /// Stores as many as fit in one commit, and says how many. None if a race was lost.
    async fn store_some(&self, caller: &Caller, plans: &mut [Plan]) -> Result<Option<usize>> {
        let (mut commit, mut seating, mut count, mut has_changes) =
            (Commit::default(), Seating::default(), 0, false);
        for Plan { old, new, description, .. } in plans.iter_mut() {
            let before = old.as_ref().map(|old| &old.record);
            if before.is_none_or(|before| before.sensor.offering != new.sensor.offering) {
                if let Some(before) = before {
                    seating.vacate(self, before).await?;
                }
                new.seat = seating.seat(self, new).await?;
            }
            commit.put(new, unchanged(old.as_ref().map(|old| old.version)));
            if before.is_none() || description.is_some() {
                let (id, sensor) = (new.sensor.publication, new.sensor.id.clone());
                commit.put(&Publication { id, sensor, description: description.take() }, Expect::Anything);
            }
            if let Some(before) = before {
                has_changes |= *before != Advertisement { expires: before.expires, ..new.clone() };
                if (&before.speaker, before.sensor.offering) != (&new.speaker, new.sensor.offering) {
                    Muting::start(&mut commit, before, self.now());
                }
            }
            count += 1;
            if commit.writes() + seating.writes() >= FULL_COMMIT {
                break;
            }
        }
        seating.seal(&mut commit);
        // No process keeps the absence of a sensor, or its expiry.
        if has_changes {
            Shelf::SENSORS.stamp(&mut commit, self.now());
        }
        let ids: Vec<&str> = plans[..count].iter().map(|plan| plan.new.sensor.id.as_str()).collect();
        self.audit_if_operator(
            &mut commit,
            caller,
            Act::Changed,
            "sensor",
            &text::shorten(&ids.join(", "), 300),
        );
        Ok(self.commit(commit).await?.then_some(count))
    }
}

fn managed(found: Option<Advertisement>, caller: &Caller) -> Result<Advertisement> {
    found.filter(|found| caller.manages(found.owner)).ok_or_else(|| Error::not_found("advertisement"))
}
