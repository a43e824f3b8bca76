//! Publishing readings: by a key, or from the chat rooms by way of a bridge.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use tocsin_channels::xmpp::{Heard, Watched};
use tocsin_core::hours::parse_moment;
use tocsin_core::{Error, Result};
use tocsin_engine::Observed;
use tocsin_http::{Authenticated, Body, Parameters, Site};
use tocsin_sensors::{self as sensors, Data, Measure, Position, Value, unit};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Upload, parse};

pub fn routes() -> Routes {
    routes!(publish).and(routes!(list_rooms)).and(routes!(report_posts))
}

/// Give `value` or `values`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Observation {
    sensor: String,
    /// RFC 3339, or Unix seconds. If it is left out, now; a repeat then cannot be known for one.
    time: Option<Value>,
    /// Of the first measured field. Null is a missing value.
    value: Option<Value>,
    /// That of `value`, if it is not the advertised one.
    unit: Option<String>,
    /// By field.
    values: Option<BTreeMap<String, Option<Value>>>,
    latitude: Option<f64>,
    longitude: Option<f64>,
}

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
enum Observations {
    One(Observation),
    Batch(Vec<Observation>),
}

#[derive(Serialize, ToSchema)]
struct Taken {
    /// Those that were new.
    readings: usize,
    /// Of those, the ones older than their sensor's latest.
    late: usize,
    repeats: usize,
    matches: usize,
    /// For CSV: the headings that none of its sensors has a field for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignored_columns: Vec<String>,
}

impl Observation {
    fn read(self, site: &Site) -> Result<sensors::Observation> {
        let measure = |property: Option<String>, value, unit: Option<String>| Measure {
            property: property.map(Into::into),
            value,
            unit: unit.map(Into::into),
            ..Measure::default()
        };
        let measures = match (self.values, self.value, self.unit) {
            (Some(values), None, None) => {
                values.into_iter().map(|(name, value)| measure(Some(name), value, None)).collect()
            }
            (None, value, unit) => vec![measure(None, value, unit.as_deref().map(unit::parse).transpose()?)],
            _ => return Err(Error::invalid("give either values, or a value and its unit")),
        };
        let moment = |time: Value| parse_moment(&time.to_string(), &site.engine.config.time_zone);
        Ok(sensors::Observation {
            sensor: self.sensor,
            time: self.time.map(moment).transpose()?.map(|(first, _)| first),
            data: Data::Named(measures),
            position: Position::of(self.latitude, self.longitude)?,
            via: Vec::new(),
        })
    }
}

/// The observations, and for CSV the line of each. The body shows its own format, so that a plain `curl -d` works.
fn read(
    site: &Site,
    body: &Body,
    parameters: &Parameters,
) -> Result<(Vec<sensors::Observation>, Vec<usize>)> {
    let text = body.text()?;
    let is_csv = body.media_type.as_ref().is_some_and(|media| media.subtype() == "csv");
    let given: Vec<Observation> = match text.trim_start().chars().next().filter(|_| !is_csv) {
        Some('[') => parse(body)?,
        Some('{') => vec![parse(body)?],
        _ => {
            let (sensor, hints) =
                (parameters.text("sensor"), parameters.hints(&site.engine.config.time_zone)?);
            return tocsin_sheets::observations(&text, sensor.as_deref(), &hints)
                .map(|sheet| (sheet.items, sheet.lines));
        }
    };
    parameters.allow_only(&[])?;
    let read =
        |(number, one): (usize, Observation)| one.read(site).map_err(|error| error.at(format!("[{number}]")));
    Ok((given.into_iter().enumerate().map(read).collect::<Result<_>>()?, Vec::new()))
}

/// Publish readings, as JSON or as a logger's CSV
///
/// If any is refused, none is stored. The same readings can be sent again: a repeat alerts nobody.
#[utoipa::path(post, path = "/v1/observations", tag = "sensors",
    params(
        ("sensor" = Option<String>, Query, description = "For CSV with no column of sensors"),
        ("time_zone" = Option<String>, Query, description = "For CSV: that of times with no offset"),
        ("decimal" = Option<String>, Query, description = "For CSV that leaves it in doubt: `point` or `comma`"),
        ("dates" = Option<String>, Query, description = "For CSV that leaves it in doubt: `dmy` or `mdy`"),
    ),
    request_body(content((Observations = "application/json"), (String = "text/csv"))),
    responses((status = 200, description = "Stored and matched", body = Taken)))]
async fn publish(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
    Upload(body): Upload,
) -> Answer<Json<Taken>> {
    parameters.allow_only(&["sensor", "time_zone", "decimal", "dates"])?;
    let (observations, lines) = read(&site, &body, &parameters)?;
    let place =
        |number: usize| lines.get(number).map_or(format!("[{number}]"), |line| format!("line {line}"));
    let Observed { readings, late, repeats, matches, ignored_columns } =
        site.engine.observe(&caller, &observations, place).await?;
    Ok(Json(Taken { readings, late, repeats, matches, ignored_columns }))
}

/// List the chat rooms that sensors publish in
#[utoipa::path(get, path = "/v1/rooms", tag = "bridge",
    responses((status = 200, description = "All of them", body = List<Watched>)))]
async fn list_rooms(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
) -> Answer<Json<List<Watched>>> {
    Ok(Json(site.engine.watched_rooms(&caller).await?.into_iter().collect()))
}

/// Report what was said in an offering's room
#[utoipa::path(post, path = "/v1/rooms/{offering}/posts", tag = "bridge", params(("offering" = String, Path)), request_body = Heard,
    responses((status = 200, description = "For each post, null or an exception report", body = Vec<Option<String>>)))]
async fn report_posts(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(offering): Named,
    Input(heard, _body): Input<Heard>,
) -> Answer<Json<Vec<Option<String>>>> {
    Ok(Json(site.engine.hear_in_room(&caller, &offering, heard).await?))
}
