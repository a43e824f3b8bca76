//! E-mail addresses that get nothing for now.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use tocsin_engine::{self as engine, Grounds};
use tocsin_http::{Authenticated, Parameters, Site};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{List, Named, Paging, page};

pub fn routes() -> Routes {
    routes!(list_suspensions).and(routes!(lift_suspension))
}

#[derive(Serialize, ToSchema)]
pub struct Suspension {
    id: String,
    address: String,
    grounds: Grounds,
    /// The one subscription that it is for. Null if the address gets nothing but alarms.
    subscription: Option<String>,
    /// The provider's own words.
    detail: String,
    #[schema(format = DateTime)]
    since: String,
}

impl From<engine::Suspension> for Suspension {
    fn from(stored: engine::Suspension) -> Self {
        Self {
            id: stored.id().to_string(),
            address: stored.endpoint.address,
            grounds: stored.grounds,
            subscription: stored.subscription.map(|id| id.to_string()),
            detail: stored.detail,
            since: stored.since.to_string(),
        }
    }
}

/// List the addresses that have bounced, complained or unsubscribed
#[utoipa::path(get, path = "/v1/suspensions", tag = "recipients", params(Paging),
    responses((status = 200, description = "A page", body = List<Suspension>)))]
async fn list_suspensions(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Suspension>>> {
    Ok(Json(
        site.engine.list_suspensions(&caller, page(&parameters, &[])?).await?.map(Suspension::from).into(),
    ))
}

/// Lift a suspension
///
/// What failed in the meantime can then be resent.
#[utoipa::path(delete, path = "/v1/suspensions/{id}", tag = "recipients", params(("id" = String, Path)),
    responses((status = 204, description = "Lifted")))]
async fn lift_suspension(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<StatusCode> {
    site.engine.lift_suspension(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
