//! Publishing entries and reading them.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use tocsin_core::schedule::parse_duration;
use tocsin_core::{Error, Result};
use tocsin_engine::{self as engine, Asking, Batch, Contents, Found, Published, TopicKind};
use tocsin_http::{Authenticated, Parameters, Site, idempotency_key};
use tocsin_sensors::Value;
use utoipa::{IntoParams, ToSchema};

use super::Name;
use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Named, Upload, duration, page, parse};
use crate::messages::content_type;

pub fn routes(is_read: bool, is_published_to: bool) -> Routes {
    let routes = [is_read.then(|| routes!(read)), is_published_to.then(|| routes!(publish))];
    routes.into_iter().flatten().fold(Routes::default(), Routes::and)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewEntry {
    body: String,
    content_type: Option<String>,
    /// Texts, numbers, true or false, for subscriptions to filter on. Null counts as absent.
    properties: Option<BTreeMap<String, Option<Value>>>,
    /// Such as `10m`. The topic's, if not given.
    ttl: Option<String>,
    /// If false, the answer need not wait for the disk, and a crash may lose the entry.
    persistent: Option<bool>,
}

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
enum NewEntries {
    One(NewEntry),
    Batch(Vec<NewEntry>),
}

#[derive(Serialize, ToSchema)]
struct Stored {
    /// That of the first entry.
    seq: u64,
    last: u64,
}

#[derive(Serialize, ToSchema)]
#[schema(as = TopicEntry)]
pub struct Entry {
    seq: u64,
    #[schema(format = DateTime)]
    published: String,
    #[schema(format = DateTime)]
    expires: String,
    content_type: Option<String>,
    properties: BTreeMap<String, Value>,
    body: String,
}

#[derive(Serialize, ToSchema)]
pub struct Entries {
    items: Vec<Entry>,
    /// The `seq` to ask after, or to acknowledge. It is never null, since more may come.
    next: String,
    /// How many entries up to `next` have expired, or may have been lost.
    missed: u64,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
pub struct Polling {
    /// The most entries; 100 if not given.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// How long to wait if there is none yet, such as `20s`.
    wait: Option<String>,
}

impl NewEntry {
    fn read(self) -> Result<engine::NewEntry> {
        let given = self.properties.into_iter().flatten().filter_map(|(name, value)| Some((name, value?)));
        let (body, properties) = (self.body, given.collect());
        Ok(engine::NewEntry {
            contents: Contents {
                body,
                content_type: self.content_type.map(content_type).transpose()?,
                properties,
            },
            ttl: duration("ttl", self.ttl.as_deref())?,
            is_volatile: self.persistent == Some(false),
        })
    }
}

impl From<Published> for Entry {
    fn from(Published { seq, at, expires, contents }: Published) -> Self {
        let Contents { body, content_type, properties } = contents;
        Self { seq, published: at.to_string(), expires: expires.to_string(), content_type, properties, body }
    }
}

impl From<Found<Published>> for Entries {
    fn from(Found { items, reached, missed }: Found<Published>) -> Self {
        Self { items: items.into_iter().map(Entry::from).collect(), next: reached.to_string(), missed }
    }
}

pub fn asking(parameters: &Parameters) -> Result<Asking> {
    let seconds =
        |typed: &str| typed.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let wait = |typed: &str| seconds(typed.trim_end_matches('s')).map_or_else(|| parse_duration(typed), Ok);
    Ok(Asking {
        page: page(parameters, &["after", "wait"])?,
        wait: parameters.parse("wait", wait)?.unwrap_or_default(),
    })
}

/// Publish to a topic
///
/// An array is stored whole, with nothing between its entries, or not at all.
#[utoipa::path(post, path = "/{name}/entries", request_body = NewEntries,
    params(Name, ("Idempotency-Key" = Option<String>, Header, description = "For 24 hours, a repeat gets the first answer and adds nothing")),
    responses((status = 201, description = "Stored", body = Stored)))]
async fn publish(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Extension(kind): Extension<TopicKind>,
    Named(name): Named,
    head: Parts,
    Upload(body): Upload,
) -> Answer<(StatusCode, Json<Stored>)> {
    let placed = |(number, entry): (usize, NewEntry)| {
        entry.read().map_err(|error| Error {
            place: Some(format!("[{number}].{}", error.place.as_deref().unwrap_or_default())),
            ..error
        })
    };
    let entries = match body.text()?.trim_start().starts_with('[') {
        true => parse::<Vec<NewEntry>>(&body)?.into_iter().enumerate().map(placed).collect::<Result<_>>()?,
        false => vec![parse::<NewEntry>(&body)?.read()?],
    };
    let batch = Batch { entries, idempotency_key: idempotency_key(&head) };
    let (seq, last) = site.engine.publish(&caller, kind, &name, batch).await?.into_inner();
    Ok((StatusCode::CREATED, Json(Stored { seq, last })))
}

/// Read a topic's entries, oldest first
///
/// Reading consumes nothing.
#[utoipa::path(get, path = "/{name}/entries",
    params(Name, Polling, ("after" = Option<u64>, Query, description = "A `seq`; 0 if not given. `cursor` means the same")),
    responses((status = 200, description = "Those after the cursor", body = Entries)))]
async fn read(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Extension(kind): Extension<TopicKind>,
    Named(name): Named,
    parameters: Parameters,
) -> Answer<Json<Entries>> {
    Ok(Json(site.engine.read_topic(&caller, kind, &name, asking(&parameters)?).await?.into()))
}
