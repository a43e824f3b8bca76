//! What concerns an installation as a whole: configuring, checking and moving it.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tocsin_core::Error;
use tocsin_core::access::Scope;
use tocsin_core::finding::Finding;
use tocsin_engine::{Configuration, Difference, Parcel};
use tocsin_http::{Authenticated, Parameters, Site};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, id_of};

pub fn routes() -> Routes {
    routes!(configure)
        .and(routes!(start_checkup))
        .and(routes!(get_checkup))
        .and(routes!(export))
        .and(routes!(import))
}

#[derive(Serialize, ToSchema)]
struct Checkup {
    id: String,
    version: String,
    /// The URL in the links that Tocsin sends.
    url: Option<String>,
    /// Null until a worker has run it.
    findings: Option<Vec<Finding>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Export {
    /// The `next` of the page before.
    cursor: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Import {
    /// The id of the export that the items are from.
    export: String,
    items: Vec<Parcel>,
    /// Ends the import, so that the imported jobs run.
    is_last: bool,
}

impl Checkup {
    fn new(site: &Site, id: String, findings: Option<Vec<Finding>>) -> Json<Self> {
        Json(Self {
            id,
            version: env!("CARGO_PKG_VERSION").into(),
            url: site.engine.config.url.clone(),
            findings,
        })
    }
}

/// Set partners, interfaces and alarm rules from one description
///
/// All of it is checked before any is stored.
#[utoipa::path(put, path = "/v1/configuration", tag = "installation", request_body = Configuration,
    params(
        ("dry_run" = Option<bool>, Query, description = "Stores nothing"),
        ("prune" = Option<bool>, Query, description = "Removes what a section that is given does not list"),
    ),
    responses((status = 200, description = "What differed", body = List<Difference>)))]
async fn configure(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
    Input(described, _body): Input<Configuration>,
) -> Answer<Json<List<Difference>>> {
    parameters.allow_only(&["dry_run", "prune"])?;
    let (prunes, is_dry_run) = (parameters.flag("prune")?, parameters.flag("dry_run")?);
    Ok(Json(site.engine.configure(&caller, described, prunes, is_dry_run).await?.into_iter().collect()))
}

/// Have a worker check the settings, the providers and the partners
#[utoipa::path(post, path = "/v1/checkups", tag = "installation",
    responses((status = 202, description = "Begun", body = Checkup)))]
async fn start_checkup(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
) -> Answer<(StatusCode, Json<Checkup>)> {
    Ok((
        StatusCode::ACCEPTED,
        Checkup::new(&site, site.engine.start_checkup(&caller).await?.to_string(), None),
    ))
}

/// Read what a checkup of the last hour found
#[utoipa::path(get, path = "/v1/checkups/{id}", tag = "installation", params(("id" = String, Path)),
    responses((status = 200, description = "The checkup", body = Checkup)))]
async fn get_checkup(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<Json<Checkup>> {
    caller.require(Scope::Admin)?;
    let checkup = site.engine.find_checkup(&id).await?.ok_or_else(|| Error::not_found("checkup"))?;
    Ok(Checkup::new(&site, id, checkup.findings))
}

/// Read a page of all that is stored, secrets included
///
/// The pages are no snapshot. `tocsin export` reads them until two passes agree.
#[utoipa::path(post, path = "/v1/export", tag = "installation", request_body = Export,
    responses((status = 200, description = "A page", body = List<Parcel>)))]
async fn export(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Input(Export { cursor }, _body): Input<Export>,
) -> Answer<Json<List<Parcel>>> {
    Ok(Json(site.engine.export(&caller, cursor.as_deref()).await?.into()))
}

/// Store part of an export in a new installation on AWS
#[utoipa::path(post, path = "/v1/import", tag = "installation", request_body = Import,
    responses((status = 204, description = "Stored")))]
async fn import(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Input(Import { export, items, is_last }, _body): Input<Import>,
) -> Answer<StatusCode> {
    site.engine.import(&caller, id_of("an export", &export)?, &items, is_last).await?;
    Ok(StatusCode::NO_CONTENT)
}
