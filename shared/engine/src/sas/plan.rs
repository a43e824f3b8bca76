//! Works out what an advertisement is to become, from what is asked for and what is stored. It writes nothing.

use std::collections::HashSet;

use tocsin_core::access::Caller;
use tocsin_core::endpoint::{Channel, Endpoint};
use tocsin_core::text::{self, quoted};
use tocsin_core::{Code, Error, Id, Result, Time, limits};
use tocsin_sensors::{Position, Sensor, Structure, unit};
use tocsin_store::Key;

use super::Offering;
use super::catalogue::Advertisement;
use super::seating::Seat;
use crate::Engine;
use crate::mechanisms::record::Stored;

#[derive(Clone, Default)]
pub struct NewSensor {
    /// None to have one made.
    pub id: Option<String>,
    pub name: Option<String>,
    pub structure: Option<Structure>,
    /// The structure is only for a sensor that is not yet advertised.
    pub keeps_structure: bool,
    pub position: Option<Position>,
    /// With its unit, if that may differ from the main field's.
    pub warning_level: Option<(f64, Option<String>)>,
    pub frequency: Option<(f64, String)>,
    pub description: Option<String>,
    pub speaker: Option<String>,
    pub expires: Option<Time>,
    /// What else is not given is kept, so that a gauge cannot erase what its office has set.
    pub removes: Vec<Detail>,
    /// Where it stands in a list, for an error to name.
    pub place: Option<String>,
}

/// What an advertisement can do without.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Name,
    Position,
    WarningLevel,
    Speaker,
}

/// What one advertisement is to become.
pub struct Plan {
    pub old: Option<Stored<Advertisement>>,
    pub new: Advertisement,
    pub structure: Structure,
    pub description: Option<String>,
}

impl Engine {
    pub(super) async fn plan_all(
        &self,
        caller: &Caller,
        sensors: &[NewSensor],
        publisher: Option<Id>,
    ) -> Result<Vec<Plan>> {
        let id = |new: &NewSensor| new.id.clone().unwrap_or_default();
        let keys: Vec<Key> = sensors.iter().map(|new| Advertisement::key_for(&id(new))).collect();
        let (mut plans, mut seen) = (Vec::new(), HashSet::new());
        for ((new, key), old) in sensors.iter().zip(&keys).zip(self.load_each(&keys).await?) {
            let plan = match seen.insert(key) {
                true => self.plan(caller, new, old, publisher).await,
                false => Err(Error::invalid(format!("the sensor {} is listed twice", quoted(&id(new))))),
            };
            plans.push(
                plan.map_err(|error| Error { place: new.place.clone().or(error.place.clone()), ..error })?,
            );
        }
        Ok(plans)
    }

    async fn plan(
        &self,
        caller: &Caller,
        new: &NewSensor,
        old: Option<Stored<Advertisement>>,
        publisher: Option<Id>,
    ) -> Result<Plan> {
        let id = Sensor::parse_id(new.id.as_deref().unwrap_or_default())?;
        let before = old.as_ref().map(|old| &old.record);
        if before.is_some_and(|before| !caller.manages(before.owner)) {
            return Err(Error::new(
                Code::Conflict,
                format!("another key has advertised the sensor {}", quoted(&id)),
            ));
        }
        let old_structure = match before {
            Some(before) => Some(self.layout(before.sensor.offering).await?.structure.clone()),
            None => None,
        };
        let given = new.structure.as_ref().filter(|_| before.is_none() || !new.keeps_structure);
        let missing =
            || Error::new(Code::MissingValue, "a new sensor needs a property and its unit, or fields");
        let structure = given.or(old_structure.as_ref()).ok_or_else(missing)?.clone();
        let kept = |detail| before.filter(|_| !new.removes.contains(&detail));
        let main_unit = |structure: &Structure| structure.main_field().unit.clone();
        let warning_level =
            match (&new.warning_level, kept(Detail::WarningLevel).and_then(|kept| kept.sensor.warning_level))
            {
                (Some((level, None)), _) => Some(*level),
                (Some((level, Some(from))), _) => Some(unit::convert(*level, from, &main_unit(&structure))?),
                (None, level) => level.zip(old_structure.as_ref()).and_then(|(level, old)| {
                    unit::convert(level, &main_unit(old), &main_unit(&structure)).ok()
                }),
            };
        let size = new.description.as_ref().map_or(0, String::len);
        limits::check("the sensor's description", size, limits::SENSOR_DESCRIPTION_BYTES, "bytes")?;
        let speaker = new.speaker.as_deref().map(parse_speaker).transpose()?;
        let sensor = Sensor {
            id: before.map_or(id, |before| before.sensor.id.clone()),
            name: text::name(
                new.name
                    .as_ref()
                    .or(kept(Detail::Name).map(|kept| &kept.sensor.name))
                    .map_or("", String::as_str),
            )?,
            offering: Offering::id_of(&structure),
            publication: before.map_or_else(|| Id::new(self.now()), |before| before.sensor.publication),
            position: new.position.or(kept(Detail::Position).and_then(|kept| kept.sensor.position)),
            warning_level,
        };
        let mut former_seat = before.and_then(|before| before.former_seat);
        if let Some((before, old_structure)) = before.zip(old_structure.as_ref()) {
            let is_restructured = before.sensor.offering != sensor.offering;
            if is_restructured || !new.removes.is_empty() {
                self.require_rules_to_suit((&before.sensor, old_structure), (&sensor, &structure)).await?;
            }
            if is_restructured && self.track_at(before.seat).await?.latest.is_some() {
                former_seat = Some(before.seat);
            }
        }
        let advertisement = Advertisement {
            former_seat,
            sensor,
            owner: publisher.or(before.map(|before| before.owner)).unwrap_or(caller.id),
            seat: before.map_or(Seat::default(), |before| before.seat),
            expires: self.expiry(new.expires, self.config.advertisement_lifetime)?,
            frequency: new.frequency.clone().or(before.and_then(|kept| kept.frequency.clone())),
            speaker: speaker.or(kept(Detail::Speaker).and_then(|kept| kept.speaker.clone())),
        };
        Ok(Plan { new: advertisement, old, structure, description: new.description.clone() })
    }
}

/// The account alone, without a resource.
fn parse_speaker(typed: &str) -> Result<String> {
    let endpoint =
        Endpoint::parse(Channel::Xmpp, typed.split('/').next().unwrap_or(typed), Default::default());
    // A client may have put a password there, so the refusal does not repeat it.
    let refuse = |_| {
        Error::invalid("a sensor's XMPP account is an address such as gauge@example.org, with no password")
    };
    endpoint.map(|endpoint| endpoint.identity().1).map_err(refuse)
}
