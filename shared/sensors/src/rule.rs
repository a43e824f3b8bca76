//! What a subscription asks for.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};
use tocsin_core::text::quoted;
use tocsin_core::{Error, Id, Result, limits};
use utoipa::ToSchema;

use crate::{Area, Check, Position, Role, Sensor, Structure, Value, plain_name, unit};

/// As a condition's value, it stands for each sensor's own.
pub const WARNING_LEVEL: &str = "warning_level";

/// All that is given must hold together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// Any one of these.
    pub sensors: Vec<String>,
    pub offering: Option<Id>,
    pub area: Option<Area>,
    pub conditions: Vec<Condition>,
    /// A sensor alerts when the conditions begin to hold, and not again until they have ceased to.
    pub once: bool,
    pub all_clear: bool,
    pub lasting: Option<Duration>,
    pub min_interval: Option<Duration>,
    pub silent_for: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// A field's name or definition. It may be left out where the sensors measure one thing.
    pub property: Option<String>,
    pub is: Operator,
    /// The threshold, or `warning_level` for each sensor's own; for `between`, the lower bound.
    pub value: Option<Value>,
    /// For `between`, which includes both bounds.
    pub upper: Option<f64>,
    /// That of the numbers here. It may be left out where the sensors agree on one.
    pub unit: Option<String>,
    /// The alert lasts until the value is past this level.
    pub clear: Option<f64>,
    /// The same, as a distance from the threshold.
    pub clear_margin: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Operator {
    Above,
    AtLeast,
    Below,
    AtMost,
    Between,
    Equal,
    NotEqual,
    #[default]
    Present,
}

impl Operator {
    /// 1 if it asks for high values, and -1 for low ones.
    pub fn direction(self) -> Option<f64> {
        match self {
            Self::Above | Self::AtLeast => Some(1.0),
            Self::Below | Self::AtMost => Some(-1.0),
            _ => None,
        }
    }
}

impl Condition {
    pub fn is_on_warning_level(&self) -> bool {
        let is_named = |text: &str| plain_name(text) == plain_name(WARNING_LEVEL);
        self.is.direction().is_some() && matches!(&self.value, Some(Value::Text(text)) if is_named(text))
    }

    fn has_hysteresis(&self) -> bool {
        self.clear.is_some() || self.clear_margin.is_some()
    }

    /// Names the property and the unit that the structures leave no doubt about, so that it keeps its meaning when
    /// other sensors come.
    fn pin(&mut self, structures: &[&Structure]) -> Result<()> {
        self.unit =
            self.unit.as_deref().filter(|unit| !unit.trim().is_empty()).map(unit::parse).transpose()?;
        let find = |structure: &&Structure| match &self.property {
            Some(property) => structure.find(property).map(|number| structure.fields[number].clone()),
            None => Ok(structure.main_field().clone()),
        };
        let (found, refusals): (Vec<_>, Vec<_>) = structures.iter().map(find).partition(Result::is_ok);
        let fields: Vec<_> = found.into_iter().flatten().collect();
        let Some(first) = fields.first() else {
            return Err(match (refusals.into_iter().find_map(Result::err), structures.len()) {
                (Some(refusal), 1) => refusal,
                _ => Error::invalid(format!(
                    "no advertised sensor measures {}",
                    self.property.as_deref().map_or("anything".into(), quoted)
                )),
            });
        };
        if self.property.is_none() {
            let is_common = |name: &&str| fields.iter().all(|field| field.means(name));
            // Not the URI, which a sensor that comes later may well lack.
            let common = [first.phenomenon(), &first.name].into_iter().find(is_common);
            let doubt = || Error::invalid("the sensors measure different things; name the property");
            self.property = Some(common.ok_or_else(doubt)?.into());
        }
        let has_number =
            (self.is != Operator::Present && !self.is_on_warning_level()) || self.has_hysteresis();
        if self.unit.is_none() && has_number {
            if let Some(other) = fields.iter().find(|field| field.unit != first.unit) {
                let (one, other) = (quoted(&first.unit), quoted(&other.unit));
                return Err(Error::invalid(format!(
                    "the sensors measure in {one} and {other}; name the unit"
                )));
            }
            self.unit = Some(first.unit.clone()).filter(|unit| !unit.is_empty());
        }
        Ok(())
    }
}

impl Rule {
    /// Refuses a rule that cannot work. `structures` are those of the sensors or the offering that it names, which
    /// must all suit it; if it names none, they are all that there are, and one must.
    pub fn settle(&mut self, structures: &[&Structure]) -> Result<()> {
        limits::check("the filter", self.conditions.len(), limits::CONDITIONS, "conditions")?;
        self.area.as_ref().map_or(Ok(()), Area::check).map_err(|error| error.at("area"))?;
        for (number, condition) in self.conditions.iter_mut().enumerate() {
            let value = if let Some(Value::Text(text)) = &condition.value { text.len() } else { 0 };
            let bytes =
                [&condition.property, &condition.unit].into_iter().flatten().map(String::len).sum::<usize>()
                    + value;
            let sized = limits::check("the condition", bytes, limits::READING_TEXT_BYTES, "bytes of text");
            sized
                .and_then(|()| condition.pin(structures))
                .map_err(|error| error.at(format!("conditions[{number}]")))?;
        }
        let has_threshold = self.conditions.iter().any(|condition| condition.is != Operator::Present);
        if !has_threshold
            && (self.once || self.lasting.is_some() || (self.all_clear && self.silent_for.is_none()))
        {
            return Err(Error::invalid(
                "alerting once, after a time or with an all-clear needs a condition on a value",
            )
            .at("conditions"));
        }
        self.once |= has_threshold
            && (self.all_clear
                || self.lasting.is_some()
                || self.conditions.iter().any(Condition::has_hysteresis));
        let is_named = !self.sensors.is_empty() || self.offering.is_some();
        let has_properties = |structure: &&&Structure| {
            let mut properties = self.conditions.iter().flat_map(|condition| &condition.property);
            is_named || properties.all(|property| structure.find(property).is_ok())
        };
        let (suited, refusals): (Vec<_>, Vec<_>) = structures
            .iter()
            .filter(has_properties)
            .map(|structure| Check::tests(self, structure))
            .partition(Result::is_ok);
        match refusals.into_iter().find_map(Result::err) {
            Some(refusal) if is_named || suited.is_empty() => Err(refusal),
            None if suited.is_empty() && !self.conditions.is_empty() => {
                Err(Error::invalid("no advertised sensor measures all of these properties").at("conditions"))
            }
            _ => Ok(()),
        }
    }

    /// Says why it could never match this sensor as advertised.
    pub fn require_to_suit(&self, sensor: &Sensor, structure: &Structure) -> Result<()> {
        let refuse =
            |why: &str| Err(Error::invalid(format!("the sensor {} {why}", quoted(&sensor.id))).at("sensors"));
        let moves = structure.fields.iter().any(|field| field.role() == Role::Latitude);
        if self.offering.is_some_and(|offering| offering != sensor.offering) {
            refuse("is not in that offering")
        } else if !moves && !self.covers(sensor, sensor.position) {
            refuse("is not in that area")
        } else if sensor.warning_level.is_none() && self.conditions.iter().any(Condition::is_on_warning_level)
        {
            refuse("has no warning level")
        } else {
            Check::tests(self, structure).map(drop)
        }
    }

    pub fn covers(&self, sensor: &Sensor, position: Option<Position>) -> bool {
        (self.sensors.is_empty() || self.sensors.iter().any(|id| id.eq_ignore_ascii_case(&sensor.id)))
            && self.offering.is_none_or(|offering| offering == sensor.offering)
            && self.area.as_ref().is_none_or(|area| position.is_some_and(|position| area.contains(position)))
    }

    /// A rule on silence alone says nothing of readings.
    pub fn alerts_on_readings(&self) -> bool {
        self.silent_for.is_none() || self.conditions.iter().any(|condition| condition.is != Operator::Present)
    }

    /// Whether what a reading does depends on those before it.
    pub fn has_memory(&self) -> bool {
        self.once || self.min_interval.is_some()
    }

    /// The offering, if it asks for all of that and nothing else.
    pub fn whole_offering(&self) -> Option<Id> {
        self.offering.filter(|_| *self == Self { offering: self.offering, ..Self::default() })
    }
}
