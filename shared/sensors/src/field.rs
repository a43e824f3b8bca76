//! One field of a structure: the names that it answers to, its role, and reading a value of its kind.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};
use tocsin_core::hours::parse_moment;
use tocsin_core::text::{narrow, quoted};
use tocsin_core::{Error, Result};
use utoipa::ToSchema;

use crate::{Value, phenomena, unit};

/// What loggers write where they have no value.
const MISSING: [&str; 10] = ["", "-", "--", "nan", "na", "n/a", "nil", "null", "nodata", "#n/a"];
const MISSING_NUMBERS: [f64; 8] = [-999.0, -999.9, -6999.0, -7999.0, -9999.0, -9999.9, -32768.0, -99999.0];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    /// The URI of the phenomenon.
    #[serde(default)]
    pub definition: String,
    #[serde(default)]
    pub kind: Kind,
    /// A UCUM code, for a quantity.
    #[serde(default)]
    pub unit: String,
}

/// SWE Common's scalars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Quantity,
    Count,
    Boolean,
    Category,
    Text,
    Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Measure,
    Time,
    Latitude,
    Longitude,
    Altitude,
}

/// A name without its letter case, spaces and punctuation.
pub fn plain_name(name: &str) -> String {
    narrow(name).chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_missing(token: &str) -> bool {
    MISSING.iter().any(|marker| marker.eq_ignore_ascii_case(token))
}

fn last_word(uri: &str) -> Option<&str> {
    uri.rsplit([':', '/', '#']).find(|word| !word.is_empty())
}

impl Role {
    pub fn of_name(name: &str) -> Self {
        match plain_name(name).as_str() {
            "lat" | "latitude" | "geodeticlatitude" | "纬度" => Self::Latitude,
            "lon" | "lng" | "long" | "longitude" | "geodeticlongitude" | "经度" => Self::Longitude,
            "alt" | "altitude" => Self::Altitude,
            _ => Self::Measure,
        }
    }
}

impl Field {
    /// The last word of its definition, such as `WaterLevel`.
    pub fn phenomenon(&self) -> &str {
        last_word(&self.definition).unwrap_or(&self.name)
    }

    pub(crate) fn is_called(&self, property: &str) -> bool {
        if self.name == property || self.definition.eq_ignore_ascii_case(property.trim()) {
            return true;
        }
        let wanted = plain_name(property);
        !wanted.is_empty() && (plain_name(&self.name) == wanted || plain_name(self.phenomenon()) == wanted)
    }

    /// Wider than `is_called`. Two URIs stay two things, even if they end alike.
    pub fn means(&self, property: &str) -> bool {
        let word = last_word(property).filter(|_| self.definition.is_empty() && unit::is_uri(property));
        let meaning = |name| phenomena::names_of(name).map(|(_, chinese)| chinese);
        let is_synonym = |wanted| [meaning(&self.name), meaning(self.phenomenon())].contains(&Some(wanted));
        self.is_called(word.unwrap_or(property)) || meaning(word.unwrap_or(property)).is_some_and(is_synonym)
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self.kind, Kind::Quantity | Kind::Count)
    }

    pub fn role(&self) -> Role {
        match (self.kind, Role::of_name(&self.name)) {
            (Kind::Time, _) => Role::Time,
            (Kind::Quantity, Role::Measure) => Role::of_name(self.phenomenon()),
            (Kind::Quantity, role) => role,
            _ => Role::Measure,
        }
    }

    /// None if the token says that the value is missing.
    pub fn parse(&self, token: &str, decimal: char, zone: &TimeZone) -> Result<Option<Value>> {
        let token = token.trim();
        // `NA` may well be a category.
        let is_wordy = matches!(self.kind, Kind::Category | Kind::Text);
        if ["", "noData"].contains(&token) || (!is_wordy && is_missing(token)) {
            return Ok(None);
        }
        let refuse = |what: &str| Error::invalid(format!("{} is not {what}", quoted(token)));
        let value = match self.kind {
            Kind::Quantity | Kind::Count => {
                let has_other_mark = decimal != '.' && token.contains('.');
                let number = token.replace(decimal, ".").parse().ok().filter(|_| !has_other_mark);
                Value::Number(number.ok_or_else(|| refuse(&format!("a number such as 5{decimal}2")))?)
            }
            Kind::Boolean => match token.to_ascii_lowercase().as_str() {
                "true" | "1" => Value::Flag(true),
                "false" | "0" => Value::Flag(false),
                _ => return Err(refuse("true or false")),
            },
            Kind::Category | Kind::Text => Value::Text(token.into()),
            Kind::Time => Value::Text(parse_moment(token, zone)?.0.timestamp().to_string()),
        };
        self.admit(value)
    }

    /// For a value that already has this field's type.
    pub(crate) fn admit(&self, value: Value) -> Result<Option<Value>> {
        match value {
            Value::Number(number) if MISSING_NUMBERS.contains(&number) => Ok(None),
            Value::Number(number) if !number.is_finite() => Err(Error::invalid("the number is not finite")),
            Value::Number(number) if self.kind == Kind::Count && number.fract() != 0.0 => {
                Err(Error::invalid(format!("{number} is not a whole number")))
            }
            value => Ok(Some(value)),
        }
    }
}
