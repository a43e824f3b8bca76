//! Making, listing and revoking keys.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tocsin_core::Result;
use tocsin_core::access::Scope;
use tocsin_core::text::choice;
use tocsin_engine::ApiKey;
use tocsin_http::{Authenticated, Parameters, Site};
use utoipa::ToSchema;
use utoipa::openapi::ArrayBuilder;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Paging, page, words};

pub fn routes() -> Routes {
    routes!(create_key, list_keys).and(routes!(revoke_key))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewKey {
    name: Option<String>,
    #[schema(schema_with = scopes)]
    scopes: Vec<String>,
    /// The partner that a `relay` key sends as, or that an `operator` key is limited to.
    partner: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Key {
    id: String,
    name: String,
    #[schema(schema_with = scopes)]
    scopes: Vec<Scope>,
    partner: Option<String>,
    #[schema(format = DateTime)]
    created: String,
    #[schema(format = DateTime)]
    revoked: Option<String>,
    /// The key itself. It is shown once, when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

fn scopes() -> ArrayBuilder {
    ArrayBuilder::new().items(words::<Scope>())
}

impl From<ApiKey> for Key {
    fn from(key: ApiKey) -> Self {
        let (id, created, revoked) =
            (key.id().to_string(), key.created.to_string(), key.revoked.map(|time| time.to_string()));
        Self { id, name: key.name, scopes: key.scopes, partner: key.partner, created, revoked, key: None }
    }
}

/// Make a key
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = NewKey,
    responses((status = 201, description = "Stored, as a hash", body = Key)))]
async fn create_key(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Input(new, _body): Input<NewKey>,
) -> Answer<(StatusCode, Json<Key>)> {
    let scopes = new
        .scopes
        .iter()
        .map(|scope| choice("scope", scope).map_err(|error| error.at("scopes")))
        .collect::<Result<_>>()?;
    let (key, secret) = site
        .engine
        .create_key(
            &caller,
            tocsin_engine::NewKey { name: new.name.unwrap_or_default(), scopes, partner: new.partner },
        )
        .await?;
    Ok((StatusCode::CREATED, Json(Key { key: Some(secret), ..key.into() })))
}

/// List keys
#[utoipa::path(get, path = "/v1/keys", tag = "keys", params(Paging), responses((status = 200, description = "A page", body = List<Key>)))]
async fn list_keys(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Key>>> {
    Ok(Json(site.engine.list_keys(&caller, page(&parameters, &[])?).await?.map(Key::from).into()))
}

/// Revoke a key
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "keys", params(("id" = String, Path)),
    responses((status = 204, description = "It opens nothing from now on")))]
async fn revoke_key(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<StatusCode> {
    site.engine.revoke_key(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
