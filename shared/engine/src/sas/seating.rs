//! Which panel each sensor's readings go to.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Result, Time};
use tocsin_store::{Expect, Key, Version};

use super::catalogue::Advertisement;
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
        self.open.insert(first_panel, (panel, has_moved));
        let sensors = &mut self.roster(engine, panel).await?.sensors;
        sensors.push(Some((advertisement.sensor.id.clone(), engine.now())));
        Ok(Seat { panel, number: sensors.len() as u8 - 1 })
    }

    /// The panel stays even when it is empty: a sensor that has moved fetches its alerts from there at its next reading.
    pub async fn vacate(&mut self, engine: &Engine, advertisement: &Advertisement) -> Result<()> {
        let Seat { panel, number } = advertisement.seat;
        self.roster(engine, panel).await?.sensors.get_mut(usize::from(number)).and_then(Option::take);
        Ok(())
    }

    pub fn writes(&self) -> usize {
        self.rosters.len() + self.open.len()
    }

    pub fn seal(self, commit: &mut Commit) {
        self.rosters.values().for_each(|(roster, version)| _ = commit.put(roster, unchanged(*version)));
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
