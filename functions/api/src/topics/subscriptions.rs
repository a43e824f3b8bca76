//! A topic's durable subscriptions.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tocsin_core::text::quoted;
use tocsin_core::{Error, Result};
use tocsin_engine::{Clause, Filter, NewReader, Push, PushFormat, Reader};
use tocsin_http::{Authenticated, Parameters, Site};
use tocsin_sensors::Value;
use utoipa::{IntoParams, ToSchema};

use super::Name;
use super::entries::{Entries, Polling, asking};
use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Paging, created, page};

pub fn routes() -> Routes {
    routes!(list_readers)
        .and(routes!(get_reader, put_reader, delete_reader))
        .and(routes!(read_as))
        .and(routes!(acknowledge_entries))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
struct Names {
    /// The topic's.
    name: String,
    subscription: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewTopicSubscription {
    /// By property. All must hold.
    filter: Option<BTreeMap<String, Wanted>>,
    /// The `seq` after which a new one begins; the last, if not given. One that exists keeps its place.
    after: Option<u64>,
    /// Ids of recipients or groups, to whom each entry is then pushed as a message.
    to: Option<Vec<String>>,
    format: Option<PushFormat>,
}

#[derive(Deserialize, ToSchema)]
#[serde(
    untagged,
    expecting = "expected a value, a list of values, or any_of, none_of, above, at_least, below and at_most"
)]
enum Wanted {
    Equal(Value),
    AnyOf(Vec<Value>),
    Clause(Clause),
}

#[derive(Serialize, ToSchema)]
struct TopicSubscription {
    name: String,
    filter: BTreeMap<String, Clause>,
    to: Vec<String>,
    format: PushFormat,
    acknowledged: u64,
    /// How many entries follow that, before any filter.
    behind: u64,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acknowledgement {
    /// An entry's `seq`, or a page's `next`. It stands for all before it too.
    seq: Value,
}

impl From<NewTopicSubscription> for NewReader {
    fn from(NewTopicSubscription { filter, after, to, format }: NewTopicSubscription) -> Self {
        let clause = |wanted| match wanted {
            Wanted::Equal(value) => Clause { any_of: Some(vec![value]), ..Clause::default() },
            Wanted::AnyOf(values) => Clause { any_of: Some(values), ..Clause::default() },
            Wanted::Clause(clause) => clause,
        };
        let filter =
            Filter(filter.into_iter().flatten().map(|(name, wanted)| (name, clause(wanted))).collect());
        Self {
            filter,
            after,
            push: to.filter(|to| !to.is_empty()).map(|to| Push { to, format: format.unwrap_or_default() }),
        }
    }
}

impl TopicSubscription {
    fn new(Reader { name, filter, acknowledged, push, .. }: Reader, last: u64) -> Self {
        let Push { to, format } = push.unwrap_or_default();
        Self { name, filter: filter.0, to, format, acknowledged, behind: last.saturating_sub(acknowledged) }
    }
}

async fn show(
    site: &Site,
    caller: &tocsin_core::access::Caller,
    names: (&str, &str),
) -> Result<Json<TopicSubscription>> {
    let (topic, reader) = site.engine.reader(caller, names).await?;
    Ok(Json(TopicSubscription::new(reader, site.engine.last_seq(&topic).await?)))
}

/// Create a durable subscription, or replace its filter and recipients
#[utoipa::path(put, path = "/v1/topics/{name}/subscriptions/{subscription}", tag = "topics", params(Names), request_body = NewTopicSubscription,
    responses((status = 201, description = "It is new", body = TopicSubscription), (status = 200, description = "Replaced", body = TopicSubscription)))]
async fn put_reader(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named((topic, name)): Named<(String, String)>,
    Input(new, _body): Input<NewTopicSubscription>,
) -> Answer<(StatusCode, Json<TopicSubscription>)> {
    let is_new = site.engine.put_reader(&caller, (&topic, &name), new.into()).await?;
    Ok((created(is_new), show(&site, &caller, (&topic, &name)).await?))
}

/// Read a durable subscription's state
#[utoipa::path(get, path = "/v1/topics/{name}/subscriptions/{subscription}", tag = "topics", params(Names),
    responses((status = 200, description = "Its state", body = TopicSubscription)))]
async fn get_reader(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named((topic, name)): Named<(String, String)>,
) -> Answer<Json<TopicSubscription>> {
    Ok(show(&site, &caller, (&topic, &name)).await?)
}

/// Remove a durable subscription
#[utoipa::path(delete, path = "/v1/topics/{name}/subscriptions/{subscription}", tag = "topics", params(Names),
    responses((status = 204, description = "Removed")))]
async fn delete_reader(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named((topic, name)): Named<(String, String)>,
) -> Answer<StatusCode> {
    site.engine.delete_reader(&caller, (&topic, &name)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List this key's durable subscriptions to a topic
#[utoipa::path(get, path = "/v1/topics/{name}/subscriptions", tag = "topics", params(Name, Paging),
    responses((status = 200, description = "A page", body = List<TopicSubscription>)))]
async fn list_readers(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(topic): Named,
    parameters: Parameters,
) -> Answer<Json<List<TopicSubscription>>> {
    let (topic, readers) = site.engine.list_readers(&caller, &topic, page(&parameters, &[])?).await?;
    let last = site.engine.last_seq(&topic).await?;
    Ok(Json(readers.map(|reader| TopicSubscription::new(reader, last)).into()))
}

/// Read what a durable subscription has not acknowledged
#[utoipa::path(get, path = "/v1/topics/{name}/subscriptions/{subscription}/entries", tag = "topics",
    params(Names, Polling, ("after" = Option<u64>, Query, description = "A `seq` to read on from, in place of the acknowledged one")),
    responses((status = 200, description = "Those that pass its filter", body = Entries)))]
async fn read_as(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named((topic, name)): Named<(String, String)>,
    parameters: Parameters,
) -> Answer<Json<Entries>> {
    Ok(Json(site.engine.read_as(&caller, (&topic, &name), asking(&parameters)?).await?.into()))
}

/// Move a durable subscription's place on
#[utoipa::path(post, path = "/v1/topics/{name}/subscriptions/{subscription}/ack", tag = "topics", params(Names), request_body = Acknowledgement,
    responses((status = 204, description = "Stored")))]
async fn acknowledge_entries(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named((topic, name)): Named<(String, String)>,
    Input(Acknowledgement { seq }, _body): Input<Acknowledgement>,
) -> Answer<StatusCode> {
    let typed = seq.to_string();
    let seq =
        typed.parse().map_err(|_| Error::invalid(format!("{} is not a seq", quoted(&typed))).at("seq"))?;
    site.engine.acknowledge_entries(&caller, (&topic, &name), seq).await?;
    Ok(StatusCode::NO_CONTENT)
}
