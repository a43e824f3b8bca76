//! The JSON API. Its OpenAPI document is made from the same declarations as its routes.

mod alarms;
mod declare;
mod deliveries;
mod failures;
mod gateways;
mod imports;
mod inboxes;
mod installation;
mod interfaces;
mod json;
mod keys;
mod matches;
mod messages;
mod observations;
mod openapi;
mod pacing;
mod partners;
mod recipients;
mod reference;
mod replies;
mod sensors;
mod subscriptions;
mod suspensions;
mod topics;

use axum::extract::State;
use axum::http::request::Parts;
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use tocsin_http::{Parameters, Problem, Site, inert};
use utoipa::ToSchema;

use self::declare::{Routes, routes};
use self::reference::Reference;

type Answer<T> = Result<T, Problem>;

pub fn routes() -> Router<Site> {
    let document =
        |site: Site, head: Parts| openapi::complete(declared().add_to(openapi::base()), site.url(&head));
    let page = async move |State(site), head| {
        inert("text/html; charset=utf-8", Reference::of(&serde_json::json!(document(site, head))).to_string())
    };
    declared()
        .router
        .route("/openapi.json", get(async move |State(site), head| Json(document(site, head))))
        .route("/docs", get(page))
}

fn declared() -> Routes {
    routes!(health)
        .and(recipients::routes())
        .and(messages::routes())
        .and(replies::routes())
        .and(deliveries::routes())
        .and(inboxes::routes())
        .and(keys::routes())
        .and(partners::routes())
        .and(interfaces::routes())
        .and(failures::routes())
        .and(alarms::routes())
        .and(gateways::routes())
        .and(pacing::routes())
        .and(suspensions::routes())
        .and(sensors::routes())
        .and(observations::routes())
        .and(subscriptions::routes())
        .and(matches::routes())
        .and(imports::routes())
        .and(topics::routes())
        .and(installation::routes())
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: String,
    /// The one that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    checkup: Option<String>,
}

/// Whether the store and the workers work
#[utoipa::path(get, path = "/health", tag = "service", security(()),
    params(("checkup" = Option<String>, Query, description = "Fails unless this installation has that checkup: a way to tell, with no key, where a URL leads")),
    responses((status = 200, description = "They do", body = Health)))]
async fn health(State(site): State<Site>, parameters: Parameters) -> Answer<Json<Health>> {
    if let Some(id) = parameters.get("checkup") {
        site.engine.find_checkup(id).await?.ok_or_else(|| tocsin_core::Error::not_found("checkup"))?;
    }
    site.engine.health().await?;
    Ok(Json(Health { status: "ok".into(), checkup: parameters.text("checkup") }))
}
