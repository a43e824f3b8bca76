//! The relay's interfaces.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use tocsin_core::Error;
use tocsin_http::{Authenticated, Site};
use tocsin_orders::Interface;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, Named};

pub fn routes() -> Routes {
    routes!(list_interfaces, change_interfaces).and(routes!(get_interface, put_interface, delete_interface))
}

/// List the configured interfaces
#[utoipa::path(get, path = "/v1/interfaces", tag = "relay", responses((status = 200, description = "By name", body = BTreeMap<String, Interface>)))]
async fn list_interfaces(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
) -> Answer<Json<BTreeMap<String, Interface>>> {
    Ok(Json(site.engine.interfaces(&caller).await?))
}

/// Set several interfaces at once
///
/// One that is given as null is removed, and those that are not named stay.
#[utoipa::path(patch, path = "/v1/interfaces", tag = "relay", request_body = BTreeMap<String, Interface>,
    responses((status = 204, description = "All are stored")))]
async fn change_interfaces(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Input(changes, _body): Input<BTreeMap<String, Option<Interface>>>,
) -> Answer<StatusCode> {
    site.engine.change_interfaces(&caller, &changes).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read an interface
#[utoipa::path(get, path = "/v1/interfaces/{name}", tag = "relay", params(("name" = String, Path)),
    responses((status = 200, description = "The interface", body = Interface)))]
async fn get_interface(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
) -> Answer<Json<Interface>> {
    let interface = site.engine.interfaces(&caller).await?.remove(&name.to_ascii_lowercase());
    Ok(Json(interface.ok_or_else(|| Error::not_found("interface"))?))
}

/// Set an interface
#[utoipa::path(put, path = "/v1/interfaces/{name}", tag = "relay", params(("name" = String, Path)), request_body = Interface,
    responses((status = 204, description = "Stored")))]
async fn put_interface(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
    Input(interface, _body): Input<Interface>,
) -> Answer<StatusCode> {
    site.engine.change_interfaces(&caller, &[(name, Some(interface))].into()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Return an interface to the defaults
#[utoipa::path(delete, path = "/v1/interfaces/{name}", tag = "relay", params(("name" = String, Path)), responses((status = 204, description = "Removed")))]
async fn delete_interface(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
) -> Answer<StatusCode> {
    site.engine.change_interfaces(&caller, &[(name, None)].into()).await?;
    Ok(StatusCode::NO_CONTENT)
}
