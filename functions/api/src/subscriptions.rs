//! Subscriptions.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tocsin_core::Result;
use tocsin_core::access::Caller;
use tocsin_core::escalation::{Step, parse_channel};
use tocsin_core::schedule::format_duration;
use tocsin_core::text::{Language, choice};
use tocsin_engine::{self as engine, Format, Stage};
use tocsin_http::{Authenticated, Parameters, Site};
use tocsin_sensors::{Area, Condition, Rule};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Paging, Renewal, duration, end_of, id_of, page, words};
use crate::recipients::{NewEndpoint, Recipient, endpoints};

pub fn routes() -> Routes {
    routes!(subscribe, list_subscriptions)
        .and(routes!(get_subscription, put_subscription, cancel_subscription))
        .and(routes!(renew_subscription))
}

/// All that is given must hold together. Lengths of time are such as `30s`, `10m` or `2h`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    name: String,
    /// Any one of these.
    sensors: Vec<String>,
    offering: Option<String>,
    area: Option<Area>,
    conditions: Vec<Condition>,
    /// A sensor alerts when the conditions begin to hold, and not again until they have ceased to. A clear level,
    /// `all_clear` and `for` each imply it.
    once: bool,
    /// Also tells when an alert, or a silence, has ended.
    all_clear: bool,
    /// The conditions must have held for this long.
    #[serde(rename = "for")]
    lasting: Option<String>,
    /// The least time between two alerts of one sensor.
    min_interval: Option<String>,
    /// Alerts when a sensor has sent no reading for this long.
    silent_for: Option<String>,
    /// The matches of this long go out as one message.
    merge: Option<String>,
    /// `json` if not given.
    #[schema(schema_with = words::<Format>)]
    format: Option<String>,
    language: Language,
    time_zone: Option<String>,
    /// Ids of recipients.
    to: Vec<String>,
    /// Only their endpoints on this channel are used.
    channel: Option<String>,
    /// Who is told of an alert next, until somebody acknowledges it or it is over.
    escalation: Vec<Step>,
    /// Addresses to tell directly. They become the subscription's own recipient.
    #[serde(skip_serializing_if = "is_write_only")]
    #[schema(write_only)]
    endpoints: Vec<NewEndpoint>,
    /// Users of other notification services.
    #[serde(skip_serializing_if = "is_write_only")]
    #[schema(write_only)]
    wns: Vec<RemoteUser>,
    #[serde(skip_serializing_if = "is_write_only")]
    #[schema(write_only, format = DateTime)]
    expires: Option<String>,
}

/// A plain `skip_serializing` would leave the field out of the OpenAPI document too.
fn is_write_only<T>(_: &T) -> bool {
    true
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RemoteUser {
    url: String,
    user: String,
}

#[derive(Serialize, ToSchema)]
struct Subscription {
    id: String,
    state: Stage,
    #[schema(format = DateTime)]
    created: String,
    /// Null if it asks about silence.
    #[schema(format = DateTime)]
    expires: Option<String>,
    /// The XMPP room that carries its matches, if it has no recipient.
    room: Option<String>,
    /// What can be sent back to replace it.
    settings: Settings,
    /// Holds its direct endpoints. It is left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    recipient: Option<Recipient>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    wns: Vec<RemoteUser>,
}

impl Settings {
    pub fn read(self, site: &Site) -> Result<engine::NewSubscription> {
        let offering =
            self.offering.map(|id| id_of("an offering", &id).map_err(|error| error.at("offering")));
        let format = self.format.map(|format| choice("format", &format).map_err(|error| error.at("format")));
        Ok(engine::NewSubscription {
            name: self.name,
            rule: Rule {
                sensors: self.sensors,
                offering: offering.transpose()?,
                area: self.area,
                conditions: self.conditions,
                once: self.once,
                all_clear: self.all_clear,
                lasting: duration("for", self.lasting.as_deref())?,
                min_interval: duration("min_interval", self.min_interval.as_deref())?,
                silent_for: duration("silent_for", self.silent_for.as_deref())?,
            },
            merge: duration("merge", self.merge.as_deref())?,
            format: format.transpose()?.unwrap_or(Format::Json),
            language: self.language,
            time_zone: self.time_zone,
            to: self.to,
            channel: parse_channel(self.channel.as_deref())?,
            escalation: self.escalation,
            endpoints: endpoints("endpoints", Some(self.endpoints))?,
            remote: self.wns.into_iter().map(|RemoteUser { url, user }| (url, user)).collect(),
            expires: end_of(site, "expires", self.expires)?,
        })
    }
}

impl From<engine::Subscription> for Subscription {
    fn from(stored: engine::Subscription) -> Self {
        let engine::NewSubscription {
            name,
            rule,
            merge,
            format,
            language,
            time_zone,
            to,
            channel,
            escalation,
            ..
        } = (&stored).into();
        let length = |length: Option<Duration>| length.map(format_duration);
        let settings = Settings {
            name,
            sensors: rule.sensors,
            offering: rule.offering.map(|id| id.to_string()),
            area: rule.area,
            conditions: rule.conditions,
            once: rule.once,
            all_clear: rule.all_clear,
            lasting: length(rule.lasting),
            min_interval: length(rule.min_interval),
            silent_for: length(rule.silent_for),
            merge: length(merge),
            format: Some(format.to_string()),
            language,
            time_zone,
            to,
            channel: channel.map(|channel| channel.to_string()),
            escalation,
            ..Settings::default()
        };
        let (id, created) = (stored.id.to_string(), stored.created.to_string());
        let expires = stored.expires.map(|time| time.to_string());
        Self {
            id,
            state: stored.stage,
            created,
            expires,
            room: stored.room,
            settings,
            recipient: None,
            wns: Vec::new(),
        }
    }
}

async fn in_full(site: &Site, caller: &Caller, stored: engine::Subscription) -> Answer<Json<Subscription>> {
    let (own, remote) = site.engine.subscription_targets(&stored).await?;
    let wns = remote.into_iter().map(|(url, user)| RemoteUser { url, user }).collect();
    Ok(Json(Subscription { recipient: own.map(|own| Recipient::new(own, caller)), wns, ..stored.into() }))
}

/// Subscribe
///
/// It applies from the very next reading. With no recipient, read its matches or join its room.
#[utoipa::path(post, path = "/v1/subscriptions", tag = "subscriptions", request_body = Settings,
    responses((status = 201, description = "Stored", body = Subscription)))]
async fn subscribe(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Input(settings, _body): Input<Settings>,
) -> Answer<(StatusCode, Json<Subscription>)> {
    let made = site.engine.subscribe(&caller, settings.read(&site)?).await?;
    Ok((StatusCode::CREATED, in_full(&site, &caller, made).await?))
}

/// List subscriptions, newest first
#[utoipa::path(get, path = "/v1/subscriptions", tag = "subscriptions", params(Paging),
    responses((status = 200, description = "A page", body = List<Subscription>)))]
async fn list_subscriptions(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Subscription>>> {
    Ok(Json(
        site.engine
            .list_subscriptions(&caller, page(&parameters, &[])?)
            .await?
            .map(Subscription::from)
            .into(),
    ))
}

/// Read a subscription
#[utoipa::path(get, path = "/v1/subscriptions/{id}", tag = "subscriptions", params(("id" = String, Path)),
    responses((status = 200, description = "The subscription", body = Subscription)))]
async fn get_subscription(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<Json<Subscription>> {
    in_full(&site, &caller, site.engine.subscription(&caller, &id).await?).await
}

/// Replace a subscription's settings, and renew it
///
/// Its direct endpoints, its users of other services and its room stay as they are.
#[utoipa::path(put, path = "/v1/subscriptions/{id}", tag = "subscriptions", params(("id" = String, Path)), request_body = Settings,
    responses((status = 200, description = "As changed", body = Subscription)))]
async fn put_subscription(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    Input(settings, _body): Input<Settings>,
) -> Answer<Json<Subscription>> {
    in_full(&site, &caller, site.engine.change_subscription(&caller, &id, settings.read(&site)?).await?).await
}

/// Renew a subscription, even one that has expired
#[utoipa::path(post, path = "/v1/subscriptions/{id}/renew", tag = "subscriptions", params(("id" = String, Path)), request_body = Renewal,
    responses((status = 200, description = "As renewed", body = Subscription)))]
async fn renew_subscription(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    Input(renewal, _body): Input<Renewal>,
) -> Answer<Json<Subscription>> {
    in_full(&site, &caller, site.engine.renew_subscription(&caller, &id, renewal.until(&site)?).await?).await
}

/// Cancel a subscription
#[utoipa::path(delete, path = "/v1/subscriptions/{id}", tag = "subscriptions", params(("id" = String, Path)),
    responses((status = 204, description = "Cancelled")))]
async fn cancel_subscription(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<StatusCode> {
    site.engine.cancel_subscription(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
