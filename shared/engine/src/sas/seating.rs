//! Which panel each sensor's readings go to.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Result, Time};
use tocsin_store::{Expect, Key, Version};

use super::catalogue::Advertisement;
use super::panel::Panel;
use crate::Engine;
use crate::mechanisms::commit::{Commit, unchanged};
use crate::mechanisms::record::{Record, Stored};

const SEATS: usize = 64;

/// A number is never used twice.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub panel: Id,
    pub number: u8,
}

/// Who sits where on one panel. It is apart from the panel, so that advertising does not contend with readings.
#[derive(Serialize, Deserialize)]
pub struct Roster {
    /// Counts up from an id that stands for the key and the offering.
    pub panel: Id,
    /// Each sensor's id, and when it was advertised.
    pub sensors: Vec<Option<(String, Time)>>,
}

impl Roster {
    /// Every seat has been used and given up.
    fn is_deserted(&self) -> bool {
        self.sensors.len() >= SEATS && self.sensors.iter().all(Option::is_none)
    }
}

impl Record for Roster {
    const COLLECTION: &'static str = "rosters";

    fn key(&self) -> Key {
        Self::key_of(self.panel)
    }
}

/// Names the roster that new sensors of a key and an offering go on.
#[derive(Serialize, Deserialize)]
struct OpenRoster {
    first_panel: Id,
    panel: Id,
}

impl Record for OpenRoster {
    const COLLECTION: &'static str = "seatings";

    fn key(&self) -> Key {
        Self::key_of(self.first_panel)
    }
}

/// The changes to rosters that one commit makes.
#[derive(Default)]
pub struct Seating {
    rosters: BTreeMap<Id, (Roster, Option<Version>)>,
    /// By first panel: the open one, and whether that has changed.
    open: BTreeMap<Id, (Id, bool)>,
    deserted: Vec<Panel>,
}

impl Seating {
    pub async fn seat(&mut self, engine: &Engine, advertisement: &Advertisement) -> Result<Seat> {
        let first_panel =
            Id::derived(&[&advertisement.owner.to_bytes(), &advertisement.sensor.offering.to_bytes()]);
        let (mut panel, mut has_moved) = match self.open.get(&first_panel) {
            Some(&open) => open,
            None => {
                (engine.find::<OpenRoster>(first_panel).await?.map_or(first_panel, |open| open.panel), false)
            }
        };
        while self.roster(engine, panel).await?.sensors.len() >= SEATS {
            (panel, has_moved) = (panel.plus(1), true);
        }
        let sensors = &mut self.roster(engine, panel).await?.sensors;
        sensors.push(Some((advertisement.sensor.id.clone(), engine.now())));
        let taken = sensors.len();
        // A full roster is left at once: were it deleted while open, it would look like a new one.
        self.open
            .insert(first_panel, if taken == SEATS { (panel.plus(1), true) } else { (panel, has_moved) });
        Ok(Seat { panel, number: taken as u8 - 1 })
    }

    pub async fn vacate(&mut self, engine: &Engine, advertisement: &Advertisement) -> Result<()> {
        let Seat { panel, number } = advertisement.seat;
        let roster = self.roster(engine, panel).await?;
        roster.sensors.get_mut(usize::from(number)).and_then(Option::take);
        if roster.is_deserted() {
            self.deserted.extend(engine.find(panel).await?);
        }
        Ok(())
    }

    pub fn writes(&self) -> usize {
        self.rosters.len() + self.open.len() + 2 * self.deserted.len()
    }

    pub fn seal(self, commit: &mut Commit, now: Time) {
        for (roster, version) in self.rosters.into_values() {
            match roster.is_deserted() {
                true => commit.delete(roster.key(), unchanged(version)),
                false => _ = commit.put(&roster, unchanged(version)),
            }
        }
        self.deserted.iter().for_each(|panel| panel.discard(commit, now));
        for (first_panel, (panel, _)) in self.open.into_iter().filter(|(_, (_, has_moved))| *has_moved) {
            commit.put(&OpenRoster { first_panel, panel }, Expect::Anything);
        }
    }

    async fn roster(&mut self, engine: &Engine, panel: Id) -> Result<&mut Roster> {
        let held = match self.rosters.entry(panel) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(place) => place.insert(match engine.load(&Roster::key_of(panel)).await? {
                Some(Stored { record, version }) => (record, Some(version)),
                None => (Roster { panel, sensors: Vec::new() }, None),
            }),
        };
        Ok(&mut held.0)
    }
}
