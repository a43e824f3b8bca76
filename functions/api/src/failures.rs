//! The resend tray and the failure query.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tocsin_core::delivery::Reason;
use tocsin_core::{Error, Result};
use tocsin_engine::{DeliveryFilter, Selection};
use tocsin_http::{Authenticated, Parameters, Site, csv_download};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::deliveries::{Delivery, Filters, list};
use crate::json::{Input, List, Paging, words};

pub fn routes() -> Routes {
    routes!(list_tray)
        .and(routes!(resend_tray))
        .and(routes!(list_failures))
        .and(routes!(list_causes))
        .and(routes!(export_failures))
}

/// Either `ids` or `partner`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Resend {
    /// Deliveries. Those that are already resolved are passed over.
    ids: Option<Vec<String>>,
    /// All in the tray that go to this partner; `*` for the whole tray.
    partner: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Causes {
    items: Vec<Cause>,
    /// False if there are more matches than the latest thousand, which these counts are of.
    is_complete: bool,
}

#[derive(Serialize, ToSchema)]
struct Cause {
    #[schema(schema_with = words::<Reason>)]
    reason: Reason,
    partner: Option<String>,
    count: usize,
    /// The receiver's words at the latest of them.
    detail: String,
}

fn filter(site: &Site, parameters: &Parameters) -> Result<DeliveryFilter> {
    parameters.allow_only(&Parameters::FILTERS)?;
    parameters.delivery_filter(Selection::Failures, &site.engine.config.time_zone)
}

/// List what resending can mend, by partner and oldest first
#[utoipa::path(get, path = "/v1/tray", tag = "failures", params(Filters, Paging), responses((status = 200, description = "A page", body = List<Delivery>)))]
async fn list_tray(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Delivery>>> {
    list(&site, &caller, Selection::Tray, &parameters).await
}

/// Resend a selection, or all for a partner
#[utoipa::path(post, path = "/v1/tray/resend", tag = "failures", request_body = Resend, responses((status = 202, description = "They are on their way")))]
async fn resend_tray(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Input(resend, _body): Input<Resend>,
) -> Answer<StatusCode> {
    match (resend.ids, resend.partner) {
        (Some(ids), None) => site.engine.resend_each(&caller, &ids, None).await?,
        (None, Some(partner)) => {
            site.engine.resend_tray(&caller, Some(&*partner).filter(|&code| code != "*"), None).await?
        }
        _ => return Err(Error::invalid("give either ids, or a partner's code or *").into()),
    }
    Ok(StatusCode::ACCEPTED)
}

/// List deliveries that are retrying or have failed, latest failure first
#[utoipa::path(get, path = "/v1/failures", tag = "failures", params(Filters, Paging), responses((status = 200, description = "A page", body = List<Delivery>)))]
async fn list_failures(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Delivery>>> {
    list(&site, &caller, Selection::Failures, &parameters).await
}

/// Group failures by cause
#[utoipa::path(get, path = "/v1/failures/causes", tag = "failures", params(Filters), responses((status = 200, description = "Commonest first", body = Causes)))]
async fn list_causes(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<Causes>> {
    let (causes, is_complete) = site.engine.causes(&caller, &filter(&site, &parameters)?).await?;
    let items = causes.into_iter().map(|tocsin_engine::Cause { reason, partner, count, detail }| Cause {
        reason,
        partner,
        count,
        detail,
    });
    Ok(Json(Causes { items: items.collect(), is_complete }))
}

/// Export failures for a spreadsheet
#[utoipa::path(get, path = "/v1/failures.csv", tag = "failures", params(Filters),
    responses((status = 200, description = "UTF-8 with a byte order mark", content_type = "text/csv")))]
async fn export_failures(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Response> {
    Ok(csv_download("failures", site.engine.export_csv(&caller, &filter(&site, &parameters)?).await?))
}
