//! Consuming a queue.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tocsin_core::access::Caller;
use tocsin_engine::{self as engine, Asking, Found, PageRequest, Settlement};
use tocsin_http::{Authenticated, Parameters, Site};
use utoipa::{IntoParams, ToSchema};

use super::Name;
use super::entries::{Entry, asking};
use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Paging, page};

pub fn routes() -> Routes {
    routes!(receive)
        .and(routes!(acknowledge_leases))
        .and(routes!(release_leases))
        .and(routes!(extend_leases))
        .and(routes!(list_set_aside))
        .and(routes!(drop_set_aside))
        .and(routes!(requeue))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
struct Which {
    name: String,
    seq: u64,
}

#[derive(Serialize, ToSchema)]
struct Received {
    items: Vec<Leased>,
    /// How many entries have expired, or may have been lost, since a consumer was last told.
    missed: u64,
}

#[derive(Serialize, ToSchema)]
struct Leased {
    #[serde(flatten)]
    entry: Entry,
    receipt: String,
    /// Counting this one.
    tries: u32,
    #[schema(format = DateTime)]
    leased_until: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Receipts {
    receipts: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Settled {
    /// The receipts that no longer hold: their entries have been handed out again, or are settled.
    stale: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct SetAside {
    #[serde(flatten)]
    entry: Entry,
    tries: u32,
}

#[derive(Serialize, ToSchema)]
struct Requeued {
    seq: u64,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

/// Lease a queue's next entries
#[utoipa::path(post, path = "/v1/queues/{name}/receive", tag = "queues",
    params(
        Name,
        ("limit" = Option<usize>, Query, minimum = 1, maximum = 1000, description = "1 if not given"),
        ("wait" = Option<String>, Query, description = "How long to wait if there is none yet, such as `20s`"),
    ),
    responses((status = 200, description = "No other consumer gets them until their leases end", body = Received)))]
async fn receive(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
    parameters: Parameters,
    Input(Nothing {}, _body): Input<Nothing>,
) -> Answer<Json<Received>> {
    parameters.allow_only(&["limit", "wait"])?;
    let asked = asking(&parameters)?;
    let page = if parameters.text("limit").is_some() { asked.page } else { PageRequest::new(None, Some(1))? };
    let Found { items, missed, .. } =
        site.engine.receive(&caller, &name, Asking { page, wait: asked.wait }).await?;
    let show = |engine::Leased { entry, receipt, tries, until }| Leased {
        entry: entry.into(),
        receipt,
        tries,
        leased_until: until.to_string(),
    };
    Ok(Json(Received { items: items.into_iter().map(show).collect(), missed }))
}

async fn settle(
    site: Site,
    caller: Caller,
    name: String,
    given: Input<Receipts>,
    how: Settlement,
) -> Answer<Json<Settled>> {
    Ok(Json(Settled { stale: site.engine.settle(&caller, &name, &given.0.receipts, how).await? }))
}

/// Say that leased entries are done with
#[utoipa::path(post, path = "/v1/queues/{name}/ack", tag = "queues", params(Name), request_body = Receipts,
    responses((status = 200, description = "Stored", body = Settled)))]
async fn acknowledge_leases(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
    given: Input<Receipts>,
) -> Answer<Json<Settled>> {
    settle(site, caller, name, given, Settlement::Acknowledge).await
}

/// Give leased entries back, for another try
#[utoipa::path(post, path = "/v1/queues/{name}/release", tag = "queues", params(Name), request_body = Receipts,
    responses((status = 200, description = "Stored", body = Settled)))]
async fn release_leases(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
    given: Input<Receipts>,
) -> Answer<Json<Settled>> {
    settle(site, caller, name, given, Settlement::Release).await
}

/// Begin leases anew
#[utoipa::path(post, path = "/v1/queues/{name}/extend", tag = "queues", params(Name), request_body = Receipts,
    responses((status = 200, description = "Stored", body = Settled)))]
async fn extend_leases(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
    given: Input<Receipts>,
) -> Answer<Json<Settled>> {
    settle(site, caller, name, given, Settlement::Extend).await
}

/// List the entries that have had all their tries
#[utoipa::path(get, path = "/v1/queues/{name}/aside", tag = "queues", params(Name, Paging),
    responses((status = 200, description = "A page. They do not expire", body = List<SetAside>)))]
async fn list_set_aside(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
    parameters: Parameters,
) -> Answer<Json<List<SetAside>>> {
    let found = site.engine.list_set_aside(&caller, &name, page(&parameters, &[])?).await?;
    Ok(Json(found.map(|aside| SetAside { entry: aside.entry.into(), tries: aside.tries }).into()))
}

/// Drop an entry that was set aside
#[utoipa::path(delete, path = "/v1/queues/{name}/aside/{seq}", tag = "queues", params(Which), responses((status = 204, description = "Dropped")))]
async fn drop_set_aside(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named((name, seq)): Named<(String, u64)>,
) -> Answer<StatusCode> {
    site.engine.take_from_aside(&caller, &name, seq, false).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Put an entry that was set aside at the end of its queue
#[utoipa::path(post, path = "/v1/queues/{name}/aside/{seq}/requeue", tag = "queues", params(Which),
    responses((status = 200, description = "Its new place", body = Requeued)))]
async fn requeue(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named((name, seq)): Named<(String, u64)>,
) -> Answer<Json<Requeued>> {
    Ok(Json(Requeued { seq: site.engine.take_from_aside(&caller, &name, seq, true).await? }))
}
