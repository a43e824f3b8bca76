//! The gateways for SMS, phone and fax, and the receipts that they post.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use serde::Serialize;
use tocsin_core::endpoint::Channel;
use tocsin_core::text::choice;
use tocsin_core::{Code, Error, Result};
use tocsin_http::{Authenticated, Site};
use tocsin_orders::Gateway;
use utoipa::{IntoParams, ToSchema};

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, Named};

pub fn routes() -> Routes {
    routes!(get_gateway, put_gateway, delete_gateway).and(routes!(take_receipts))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
struct Which {
    /// `sms`, `phone` or `fax`.
    channel: String,
}

#[derive(Serialize, ToSchema)]
struct TakenReceipts {
    /// Those whose status is among `delivered` or `failed`.
    receipts: usize,
}

fn channel(Named(name): Named) -> Result<Channel> {
    choice("channel", &name).map_err(|error| Error { code: Code::NotFound, ..error })
}

/// Read a channel's gateway
#[utoipa::path(get, path = "/v1/gateways/{channel}", tag = "gateways", params(Which),
    responses((status = 200, description = "Without its credentials", body = Gateway)))]
async fn get_gateway(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    name: Named,
) -> Answer<Json<Gateway>> {
    Ok(Json(site.engine.gateway(&caller, channel(name)?).await?.ok_or_else(|| Error::not_found("gateway"))?))
}

/// Send every SMS, call or fax through an HTTP or SOAP gateway
#[utoipa::path(put, path = "/v1/gateways/{channel}", tag = "gateways", params(Which), request_body = Gateway,
    responses((status = 204, description = "Stored")))]
async fn put_gateway(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    name: Named,
    Input(gateway, _body): Input<Gateway>,
) -> Answer<StatusCode> {
    site.engine.put_gateway(&caller, channel(name)?, &gateway).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Stop using a channel's gateway
#[utoipa::path(delete, path = "/v1/gateways/{channel}", tag = "gateways", params(Which),
    responses((status = 204, description = "Removed")))]
async fn delete_gateway(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    name: Named,
) -> Answer<StatusCode> {
    site.engine.delete_gateway(&caller, channel(name)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Report what became of messages that a gateway took
///
/// The gateway's `receipts` rule says how the body is read. If the body is empty, the query is.
#[utoipa::path(post, path = "/v1/receipts/{channel}", tag = "gateways", params(Which),
    request_body(content((String = "application/json"), (String = "text/xml"), (String = "application/x-www-form-urlencoded"))),
    responses((status = 200, description = "Stored", body = TakenReceipts)))]
async fn take_receipts(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    name: Named,
    request: Request,
) -> Answer<Json<TakenReceipts>> {
    let (head, body) = request.into_parts();
    let body = site.read_body(&head, body).await?;
    let text = if body.bytes.trim_ascii_start().starts_with(b"<") { body.xml()? } else { body.text()? };
    let query = head.uri.query().unwrap_or_default();
    Ok(Json(TakenReceipts {
        receipts: site.engine.take_callback(&caller, channel(name)?, &text, query).await?,
    }))
}
