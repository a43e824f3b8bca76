//! Rates and daily budgets.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use tocsin_core::endpoint::Channel;
use tocsin_core::pacing::Pacing;
use tocsin_engine as engine;
use tocsin_http::{Authenticated, Site};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, words};

pub fn routes() -> Routes {
    routes!(get_pacing, put_pacing).and(routes!(list_spending))
}

#[derive(Serialize, ToSchema)]
struct Spending {
    #[schema(schema_with = words::<Channel>)]
    channel: Channel,
    today: u32,
    per_day: u32,
    is_over: bool,
    /// The id of the key that has sent the most today.
    top_sender: Option<String>,
}

/// Read the rates and budgets
#[utoipa::path(get, path = "/v1/pacing", tag = "pacing", responses((status = 200, description = "As set", body = Pacing)))]
async fn get_pacing(State(site): State<Site>, Authenticated(caller): Authenticated) -> Answer<Json<Pacing>> {
    Ok(Json(site.engine.pacing(&caller).await?))
}

/// Replace the rates and budgets
///
/// Other instances follow within 10 seconds.
#[utoipa::path(put, path = "/v1/pacing", tag = "pacing", request_body = Pacing, responses((status = 204, description = "Stored")))]
async fn put_pacing(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Input(pacing, _body): Input<Pacing>,
) -> Answer<StatusCode> {
    site.engine.put_pacing(&caller, &pacing).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List what each channel with a budget has sent today
#[utoipa::path(get, path = "/v1/spending", tag = "pacing", responses((status = 200, description = "All of them", body = List<Spending>)))]
async fn list_spending(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
) -> Answer<Json<List<Spending>>> {
    let shown = |engine::Spending { budget, today, is_over, top_sender }| Spending {
        channel: budget.channel,
        today,
        per_day: budget.per_day,
        is_over,
        top_sender: top_sender.map(|(id, _)| id.to_string()),
    };
    Ok(Json(site.engine.spending(&caller).await?.into_iter().map(shown).collect()))
}
