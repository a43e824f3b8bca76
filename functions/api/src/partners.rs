//! Partners and their WSDLs.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use tocsin_engine::{self as engine, PartnerSettings};
use tocsin_http::{Authenticated, Site};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Upload, created};

pub fn routes() -> Routes {
    routes!(list_partners).and(routes!(get_partner, put_partner, delete_partner)).and(routes!(put_wsdl))
}

#[derive(Serialize, ToSchema)]
struct Partner {
    code: String,
    name: String,
    url: Option<String>,
    interface_urls: BTreeMap<String, String>,
    username: Option<String>,
    headers: BTreeMap<String, String>,
    may_send_to: Vec<String>,
    /// The key that identifies it as a sender. It is shown once, when the partner is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl From<engine::Partner> for Partner {
    fn from(partner: engine::Partner) -> Self {
        let PartnerSettings { name, url, interface_urls, username, headers, may_send_to, .. } =
            partner.settings;
        Self { code: partner.code, name, url, interface_urls, username, headers, may_send_to, key: None }
    }
}

/// List partners
#[utoipa::path(get, path = "/v1/partners", tag = "relay", responses((status = 200, description = "All of them", body = List<Partner>)))]
async fn list_partners(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
) -> Answer<Json<List<Partner>>> {
    Ok(Json(site.engine.partners(&caller).await?.into_iter().map(Partner::from).collect()))
}

/// Read a partner
#[utoipa::path(get, path = "/v1/partners/{code}", tag = "relay", params(("code" = String, Path)),
    responses((status = 200, description = "Without its credentials", body = Partner)))]
async fn get_partner(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(code): Named,
) -> Answer<Json<Partner>> {
    Ok(Json(site.engine.partner(&caller, &code).await?.into()))
}

/// Make a partner, or replace its settings
#[utoipa::path(put, path = "/v1/partners/{code}", tag = "relay", params(("code" = String, Path)), request_body = PartnerSettings,
    responses((status = 200, description = "Replaced", body = Partner), (status = 201, description = "Made, with its key", body = Partner)))]
async fn put_partner(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(code): Named,
    Input(settings, _body): Input<PartnerSettings>,
) -> Answer<(StatusCode, Json<Partner>)> {
    let (partner, key) = site.engine.put_partner(&caller, &code, &settings).await?;
    Ok((created(key.is_some()), Json(Partner { key, ..partner.into() })))
}

/// Remove a partner and revoke its keys
#[utoipa::path(delete, path = "/v1/partners/{code}", tag = "relay", params(("code" = String, Path)),
    responses((status = 204, description = "Removed; orders to it stay")))]
async fn delete_partner(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(code): Named,
) -> Answer<StatusCode> {
    site.engine.delete_partner(&caller, &code).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Store a partner's WSDL
///
/// With an empty body, it is fetched from the partner's URL. What it imports from the partner's server is fetched too.
#[utoipa::path(put, path = "/v1/partners/{code}/wsdl", tag = "relay", params(("code" = String, Path)),
    request_body(content = String, content_type = "text/xml"), responses((status = 204, description = "Stored")))]
async fn put_wsdl(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(code): Named,
    Upload(body): Upload,
) -> Answer<StatusCode> {
    let text = body.xml()?;
    site.engine.store_wsdl(&caller, &code, Some(&*text).filter(|text| !text.trim().is_empty())).await?;
    Ok(StatusCode::NO_CONTENT)
}
