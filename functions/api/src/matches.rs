//! What subscriptions have matched, and what one would have.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use tocsin_core::text::Language;
use tocsin_engine::{FeedEntry, RecentAlert};
use tocsin_http::{Authenticated, Parameters, Site};
use tocsin_sensors::MatchView;
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Paging, page};
use crate::subscriptions::Settings;

pub fn routes() -> Routes {
    routes!(read_matches).and(routes!(preview)).and(routes!(list_recent_alerts))
}

#[derive(Serialize, ToSchema)]
struct Feed {
    items: Vec<NumberedMatch>,
    /// The cursor to ask with next time. It is never null, since more may come.
    next: String,
}

#[derive(Serialize, ToSchema)]
struct NumberedMatch {
    /// Counts up from 1.
    seq: u64,
    #[serde(flatten)]
    found: MatchView,
}

#[derive(Serialize, ToSchema)]
struct Preview {
    /// How many it covers now.
    sensors: usize,
    /// How many of those were looked at, and their readings.
    sensors_tried: usize,
    readings: usize,
    count: usize,
    /// The latest 100, newest first.
    matches: Vec<MatchView>,
}

#[derive(Serialize, ToSchema)]
struct Recent {
    /// How many were told.
    subscriptions: usize,
    #[serde(flatten)]
    found: MatchView,
}

/// Read a subscription's matches, oldest first
///
/// Reading removes nothing. A match's `seq` also serves as a cursor.
#[utoipa::path(get, path = "/v1/subscriptions/{id}/matches", tag = "subscriptions", params(("id" = String, Path), Paging),
    responses((status = 200, description = "The matches after the cursor", body = Feed)))]
async fn read_matches(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    parameters: Parameters,
) -> Answer<Json<Feed>> {
    let (entries, last) = site.engine.matches(&caller, &id, page(&parameters, &["after"])?).await?;
    let number = |FeedEntry { seq, found, layout }| NumberedMatch {
        seq,
        found: MatchView::new(&found, &layout.structure),
    };
    Ok(Json(Feed { items: entries.into_iter().map(number).collect(), next: last.to_string() }))
}

/// See what a subscription would have made of the latest readings
#[utoipa::path(post, path = "/v1/previews", tag = "subscriptions", request_body = Settings,
    responses((status = 200, description = "Nothing is stored or sent", body = Preview)))]
async fn preview(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Input(settings, _body): Input<Settings>,
) -> Answer<Json<Preview>> {
    let tocsin_engine::Preview { sensors, sensors_tried, readings, count, matches } =
        site.engine.preview(&caller, &settings.read(&site)?).await?;
    let matches = matches.iter().map(|(found, layout)| MatchView::new(found, &layout.structure)).collect();
    Ok(Json(Preview { sensors, sensors_tried, readings, count, matches }))
}

/// List the latest alerts of all sensors, newest first
#[utoipa::path(get, path = "/v1/alerts", tag = "subscriptions", params(("limit" = Option<usize>, Query, minimum = 1, maximum = 1000)),
    responses((status = 200, description = "For operators. Of a burst, only the latest", body = List<Recent>)))]
async fn list_recent_alerts(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Recent>>> {
    parameters.allow_only(&["limit"])?;
    let alerts = site.engine.recent_alerts(&caller, Language::En, parameters.page()?.limit()).await?;
    let show = |RecentAlert { found, subscriptions, layout, .. }| Recent {
        subscriptions,
        found: MatchView::new(&found, &layout.structure),
    };
    Ok(Json(alerts.into_iter().map(show).collect()))
}
