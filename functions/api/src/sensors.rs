//! Sensors and offerings.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tocsin_core::{Code, Error, Result};
use tocsin_engine::{self as engine, Detail, SensorView};
use tocsin_http::{Authenticated, Parameters, Site};
use tocsin_sensors::{Field, Position, ReadingView, Separators, Structure};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Paging, Renewal, created, end_of, id_of, page, parse};

pub fn routes() -> Routes {
    routes!(list_sensors)
        .and(routes!(get_sensor, put_sensor, delete_sensor))
        .and(routes!(renew_sensor))
        .and(routes!(list_readings))
        .and(routes!(list_offerings))
}

/// Give `property` and `unit`, for a sensor that measures one thing, or else `fields`. A known sensor keeps what is
/// left out; null removes a name, a position, a warning level or an account.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSensor {
    name: Option<String>,
    /// What it measures, such as `water level`.
    property: Option<String>,
    /// A UCUM code, such as `m`.
    unit: Option<String>,
    fields: Option<Vec<Field>>,
    latitude: Option<f64>,
    longitude: Option<f64>,
    /// In the unit of the first measured field.
    warning_level: Option<f64>,
    /// The XMPP account from which it will publish in its offering's room.
    xmpp: Option<String>,
    /// The id of the key that will publish for it. Only operators may name another than their own.
    publisher: Option<String>,
    #[schema(format = DateTime)]
    expires: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Sensor {
    id: String,
    name: String,
    offering: String,
    fields: Vec<Field>,
    position: Option<Position>,
    warning_level: Option<f64>,
    publisher: String,
    /// Each reading puts this off.
    #[schema(format = DateTime)]
    expires: String,
    /// When a reading last came that was new and had a value.
    #[schema(format = DateTime)]
    last_seen: Option<String>,
    last_reading: Option<ReadingView>,
    /// Whether a subscription that alerts once has an alert in force for it.
    is_alerting: bool,
    /// Whether a subscription has been told of its silence.
    is_silent: bool,
    /// Its offering's chat room, in the answer to advertising.
    #[serde(skip_serializing_if = "Option::is_none")]
    room: Option<String>,
}

impl From<SensorView> for Sensor {
    fn from(view: SensorView) -> Self {
        Self {
            last_reading: view
                .latest
                .as_ref()
                .map(|reading| ReadingView::new(reading, &view.layout.structure)),
            id: view.sensor.id,
            name: view.sensor.name,
            offering: view.sensor.offering.to_string(),
            fields: view.layout.structure.fields.clone(),
            position: view.sensor.position,
            warning_level: view.sensor.warning_level,
            publisher: view.publisher.to_string(),
            expires: view.expires.to_string(),
            last_seen: view.heard.map(|time| time.to_string()),
            is_alerting: view.is_alerting,
            is_silent: view.is_silent,
            room: None,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Offering {
    id: String,
    fields: Vec<Field>,
    room: Option<String>,
}

fn structure(new: &NewSensor) -> Result<Option<Structure>> {
    match (&new.fields, &new.unit, &new.property) {
        (None, None, None) => Ok(None),
        (Some(fields), None, None) => Structure::new(fields.clone(), Separators::default())
            .map(Some)
            .map_err(|error| error.at("fields")),
        (None, _, None) => {
            Err(Error::new(Code::MissingValue, "say what it measures, such as water level").at("property"))
        }
        (None, unit, Some(property)) => Structure::of_one(property, unit.as_deref().unwrap_or_default())
            .map(Some)
            .map_err(|error| error.at("unit")),
        _ => Err(Error::invalid("give either fields, or a property and its unit").at("fields")),
    }
}

/// Advertise a sensor, or change its advertisement
#[utoipa::path(put, path = "/v1/sensors/{id}", tag = "sensors", params(("id" = String, Path)), request_body = NewSensor,
    responses((status = 201, description = "It is new", body = Sensor), (status = 200, description = "Changed", body = Sensor)))]
async fn put_sensor(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    Input(new, body): Input<NewSensor>,
) -> Answer<(StatusCode, Json<Sensor>)> {
    let given: serde_json::Value = parse(&body)?;
    let details = [
        ("name", Detail::Name),
        ("latitude", Detail::Position),
        ("warning_level", Detail::WarningLevel),
        ("xmpp", Detail::Speaker),
    ];
    let nulls = details.into_iter().filter(|(name, _)| given.get(name).is_some_and(|value| value.is_null()));
    let sensor = engine::NewSensor {
        id: Some(id.clone()),
        structure: structure(&new)?,
        position: Position::of(new.latitude, new.longitude).map_err(|error| error.at("latitude"))?,
        expires: end_of(&site, "expires", new.expires)?,
        warning_level: new.warning_level.map(|level| (level, None)),
        name: new.name,
        speaker: new.xmpp,
        removes: nulls.map(|(_, detail)| detail).collect(),
        ..Default::default()
    };
    let advertised = site.engine.advertise(&caller, sensor, new.publisher.as_deref()).await?;
    let status = created(advertised.is_new);
    Ok((status, Json(Sensor { room: advertised.room, ..site.engine.sensor(&caller, &id).await?.into() })))
}

/// List sensors, in order of id
#[utoipa::path(get, path = "/v1/sensors", tag = "sensors",
    params(Paging, ("offering" = Option<String>, Query), ("text" = Option<String>, Query, description = "In the id or the name")),
    responses((status = 200, description = "A page", body = List<Sensor>)))]
async fn list_sensors(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Sensor>>> {
    let (offering, text) =
        (parameters.parse("offering", |id| id_of("an offering", id))?, parameters.text("text"));
    let found = site
        .engine
        .list_sensors(&caller, offering, text.as_deref(), page(&parameters, &["offering", "text"])?)
        .await?;
    Ok(Json(found.map(Sensor::from).into()))
}

/// Read a sensor
#[utoipa::path(get, path = "/v1/sensors/{id}", tag = "sensors", params(("id" = String, Path)),
    responses((status = 200, description = "The sensor", body = Sensor)))]
async fn get_sensor(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<Json<Sensor>> {
    Ok(Json(site.engine.sensor(&caller, &id).await?.into()))
}

/// Renew a sensor's advertisement
#[utoipa::path(post, path = "/v1/sensors/{id}/renew", tag = "sensors", params(("id" = String, Path)), request_body = Renewal,
    responses((status = 200, description = "The sensor", body = Sensor)))]
async fn renew_sensor(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    Input(renewal, _body): Input<Renewal>,
) -> Answer<Json<Sensor>> {
    site.engine.renew_advertisement(&caller, &id, renewal.until(&site)?).await?;
    Ok(Json(site.engine.sensor(&caller, &id).await?.into()))
}

/// Cancel a sensor's advertisement
#[utoipa::path(delete, path = "/v1/sensors/{id}", tag = "sensors", params(("id" = String, Path)),
    responses((status = 204, description = "Cancelled")))]
async fn delete_sensor(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<StatusCode> {
    site.engine.cancel_advertisement(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a sensor's latest readings, oldest first
#[utoipa::path(get, path = "/v1/sensors/{id}/readings", tag = "sensors",
    params(("id" = String, Path), ("limit" = Option<usize>, Query, minimum = 1, maximum = 1000)),
    responses((status = 200, description = "They are kept for a week", body = List<ReadingView>)))]
async fn list_readings(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    parameters: Parameters,
) -> Answer<Json<List<ReadingView>>> {
    parameters.allow_only(&["limit"])?;
    let (count, sensor) = (parameters.page()?.limit(), site.engine.sensor(&caller, &id).await?);
    let readings = site.engine.readings(&sensor, count).await?;
    Ok(Json(readings.iter().map(|reading| ReadingView::new(reading, &sensor.layout.structure)).collect()))
}

/// List the offerings: the sensors that share a structure
#[utoipa::path(get, path = "/v1/offerings", tag = "sensors",
    responses((status = 200, description = "All of them", body = List<Offering>)))]
async fn list_offerings(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
) -> Answer<Json<List<Offering>>> {
    let show = |one: engine::Offering| Offering {
        id: one.id.to_string(),
        fields: one.structure.fields,
        room: one.room,
    };
    Ok(Json(site.engine.offerings(&caller).await?.into_iter().map(show).collect()))
}
