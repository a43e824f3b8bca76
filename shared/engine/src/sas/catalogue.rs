//! The advertised sensors, and looking at them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::text::quoted;
use tocsin_core::{Error, Id, Result, Time, limits};
use tocsin_sensors::{Check, Reading, Sensor, Track};
use tocsin_store::{Index, IndexEntry, Key, Page, Range};

use super::Layout;
use super::panel::Panel;
use super::seating::Seat;
use super::stamps::{Shelf, Stamps};
use crate::mechanisms::record::Record;
use crate::{Engine, PageRequest};

pub const SPEAKERS: &str = "speakers";

/// It stays until it is cancelled, expired or not, so that silence is noticed and no other key takes its id.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Advertisement {
    pub sensor: Sensor,
    /// The one key that publishes for it.
    pub owner: Id,
    pub seat: Seat,
    /// Where it last had readings under another structure.
    pub former_seat: Option<Seat>,
    /// Unless a reading has renewed it since.
    pub expires: Time,
    pub frequency: Option<(f64, String)>,
    /// The XMPP account that publishes for it.
    pub speaker: Option<String>,
}

impl Advertisement {
    /// It begins with the id itself, so that sensors are listed in order.
    pub fn key_for(id: &str) -> Key {
        let start: String = id.chars().filter(char::is_ascii_alphanumeric).take(80).collect();
        Key::new(Self::COLLECTION, format_args!("{}.{}", start.to_ascii_lowercase(), Sensor::hash_of(id)))
    }

    pub fn listing(offering: Id) -> String {
        format!("sensors-{offering}")
    }

    pub fn speaker_sort(offering: Id, speaker: &str) -> String {
        Id::derived(&[&offering.to_bytes(), speaker.as_bytes()]).to_string()
    }
}

impl Record for Advertisement {
    const COLLECTION: &'static str = "sensors";

    fn key(&self) -> Key {
        Self::key_for(&self.sensor.id)
    }

    fn entries(&self) -> Vec<IndexEntry> {
        let offering = self.sensor.offering;
        let listed =
            IndexEntry { index: Index::Listing, partition: Self::listing(offering), sort: String::new() };
        let sort = self.speaker.as_ref().map(|speaker| Self::speaker_sort(offering, speaker));
        let speaking =
            sort.map(|sort| IndexEntry { index: Index::Standing, partition: SPEAKERS.into(), sort });
        [listed].into_iter().chain(speaking).collect()
    }
}

/// What an advertisement's id stands for, and what is too large to read with every reading.
#[derive(Serialize, Deserialize)]
pub struct Publication {
    pub id: Id,
    pub sensor: String,
    pub description: Option<String>,
}

impl Record for Publication {
    const COLLECTION: &'static str = "publications";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }
}

/// A sensor as matching needs it.
pub struct Known {
    pub advertisement: Advertisement,
    pub hash: Id,
    pub layout: Arc<Layout>,
}

pub struct SensorView {
    pub sensor: Sensor,
    pub layout: Arc<Layout>,
    pub publisher: Id,
    pub expires: Time,
    pub frequency: Option<(f64, String)>,
    pub speaker: Option<String>,
    pub heard: Option<Time>,
    pub latest: Option<Reading>,
    /// Whether some subscription has an alert in force for it.
    pub is_alerting: bool,
    pub is_silent: bool,
    pub(super) seat: Seat,
}

pub fn unknown_sensor(id: &str) -> Error {
    Error::invalid(format!("no sensor is advertised as {}", quoted(id)))
}

/// A key that may subscribe sees every sensor, and one that may only publish sees its own.
fn sees(caller: &Caller, advertisement: &Advertisement) -> bool {
    caller.has(Scope::Subscribe) || caller.id == advertisement.owner
}

fn require_viewer(caller: &Caller) -> Result<()> {
    if caller.has(Scope::Publish) { Ok(()) } else { caller.require(Scope::Subscribe) }
}

impl Engine {
    pub async fn sensor(&self, caller: &Caller, id: &str) -> Result<SensorView> {
        require_viewer(caller)?;
        let found = self.load(&Advertisement::key_for(id)).await?.map(|stored| stored.record);
        let found = found.filter(|found| sees(caller, found)).ok_or_else(|| Error::not_found("sensor"))?;
        Ok(self.view_sensors(vec![found]).await?.remove(0))
    }

    /// As it was advertised: XML, or an address.
    pub async fn sensor_description(&self, sensor: &SensorView) -> Result<Option<String>> {
        Ok(self.find::<Publication>(sensor.sensor.publication).await?.and_then(|found| found.description))
    }

    /// In order of id. `text` is looked for in ids and names.
    pub async fn list_sensors(
        &self,
        caller: &Caller,
        offering: Option<Id>,
        text: Option<&str>,
        page: PageRequest,
    ) -> Result<Page<SensorView>> {
        require_viewer(caller)?;
        let text = text.map(str::to_lowercase);
        let weigh = |found: &Advertisement| {
            let Sensor { id, name, .. } = &found.sensor;
            let has_text = text
                .as_ref()
                .is_none_or(|text| [id, name].iter().any(|own| own.to_lowercase().contains(text)));
            (has_text && sees(caller, found)).then_some(id.len() + name.len() + 500)
        };
        let (index, range) = match offering {
            Some(offering) => (Some(Index::Listing), Range::of(Advertisement::listing(offering))),
            None => (None, Range::of(Advertisement::COLLECTION)),
        };
        let Page { items, next } = self.fill_page(index, range, page, weigh).await?;
        Ok(Page { items: self.view_sensors(items).await?, next })
    }

    /// The first `limits::LISTED_SENSORS`.
    pub async fn all_sensors(&self, caller: &Caller, text: Option<&str>) -> Result<Vec<SensorView>> {
        let (mut all, mut cursor) = (Vec::new(), None);
        loop {
            let page = self
                .list_sensors(caller, None, text, PageRequest::new(cursor, Some(limits::PAGE_ITEMS))?)
                .await?;
            all.extend(page.items);
            if page.next.is_none() || all.len() >= limits::LISTED_SENSORS {
                return Ok(all);
            }
            cursor = page.next;
        }
    }

    /// Up to `count` of its latest readings, oldest first.
    pub async fn readings(&self, sensor: &SensorView, count: usize) -> Result<Vec<Reading>> {
        let Seat { panel, number } = sensor.seat;
        Ok(self.latest_readings(panel, &[number], count).await?.remove(&number).unwrap_or_default())
    }

    /// The levels of its main field at which subscriptions alert.
    pub async fn thresholds(&self, caller: &Caller, view: &SensorView) -> Result<Vec<f64>> {
        caller.require_overseer()?;
        let (stamps, position) = (self.stamps().await?, view.sensor.position_at(view.latest.as_ref()));
        let known = self.known_sensors([view.sensor.id.as_str()], &stamps).await?;
        let indexes = self.indexes(known.values().map(|known| (&**known, position)), &stamps).await?;
        let around = known.values().flat_map(|known| indexes.around(known, position));
        let checks =
            around.flat_map(|index| index.checks()).filter(|check| check.rule.covers(&view.sensor, position));
        let levels = |check: &Check| check.levels(&view.sensor, view.layout.structure.main());
        let mut levels: Vec<f64> = checks.flat_map(levels).collect();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        Ok(levels)
    }

    pub(super) async fn view_sensors(&self, advertisements: Vec<Advertisement>) -> Result<Vec<SensorView>> {
        let ids = Vec::from_iter(advertisements.iter().map(|one| one.seat.panel).collect::<BTreeSet<_>>());
        let mut panels = BTreeMap::new();
        for panel in self.find_many::<Panel>(&ids).await?.into_iter().flatten() {
            panels.insert(panel.id, (self.watches_of(&panel).await?, panel));
        }
        let mut views = Vec::new();
        for Advertisement { sensor, owner, seat, expires, frequency, speaker, .. } in advertisements {
            let (watches, panel) = panels.get(&seat.panel).map(|(watches, panel)| (watches, panel)).unzip();
            let track = panel.map_or(Track::empty(), |panel| panel.track(seat.number));
            let watches = watches.and_then(|watches| watches.get(&seat.number));
            let (is_alerting, is_silent) = watches.map(|watches| watches.in_force()).unwrap_or_default();
            let heard = track.heard();
            views.push(SensorView {
                layout: self.layout(sensor.offering).await?,
                sensor,
                publisher: owner,
                expires: heard
                    .map_or(expires, |heard| expires.max(heard + self.config.advertisement_lifetime)),
                frequency,
                speaker,
                heard,
                latest: track.latest.clone(),
                is_alerting,
                is_silent,
                seat,
            });
        }
        Ok(views)
    }

    /// Those of `ids` that are advertised.
    pub(super) async fn known_sensors<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a str>,
        stamps: &Stamps,
    ) -> Result<HashMap<&'a str, Arc<Known>>> {
        let (mut known, mut unread) = (HashMap::new(), BTreeSet::new());
        for id in ids {
            match self.sas.sensors.get(id, stamps) {
                Some(kept) => _ = known.insert(id, kept),
                None => _ = unread.insert(id),
            }
        }
        let keys: Vec<Key> = unread.iter().map(|id| Advertisement::key_for(id)).collect();
        for (id, found) in unread.into_iter().zip(self.load_many::<Advertisement>(&keys).await?) {
            let Some(advertisement) = found else { continue };
            let bytes = 400 + 2 * id.len() + advertisement.sensor.name.len();
            let layout = self.layout(advertisement.sensor.offering).await?;
            let read = Known { advertisement, hash: Sensor::hash_of(id), layout };
            known.insert(id, self.sas.sensors.keep(id.into(), read, (Shelf::SENSORS, stamps), bytes));
        }
        Ok(known)
    }
}
