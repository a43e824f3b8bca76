//! Recipients and groups.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::Channel;
use tocsin_core::text::choice;
use tocsin_core::{Error, Result, SigningSecret, limits};
use tocsin_engine::{self as engine, PageRequest, RecipientChange};
use tocsin_http::{Authenticated, Parameters, Site};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Paging, page, words};
use crate::suspensions::Suspension;

pub fn routes() -> Routes {
    routes!(create_recipient, list_recipients)
        .and(routes!(get_recipient, change_recipient, delete_recipient))
        .and(routes!(list_members))
}

/// Either `endpoints` or `members`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRecipient {
    name: Option<String>,
    endpoints: Option<Vec<NewEndpoint>>,
    /// Ids of recipients, which may be groups.
    members: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEndpoint {
    #[schema(schema_with = words::<Channel>)]
    channel: String,
    /// A URL, an e-mail address, or a number with its country code. An inbox needs none.
    address: Option<String>,
    /// For `http`: `whsec_` and 24 to 64 bytes in base64. One is made if none is given.
    secret: Option<String>,
}

/// All of it is applied, or none. What is both added and removed ends up removed.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Change {
    name: Option<String>,
    add_endpoints: Option<Vec<NewEndpoint>>,
    remove_endpoints: Option<Vec<NewEndpoint>>,
    add_members: Option<Vec<String>>,
    remove_members: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub struct Recipient {
    id: String,
    name: String,
    #[schema(format = DateTime)]
    created: String,
    is_group: bool,
    endpoints: Vec<Endpoint>,
    /// A group's first members, when the group alone is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    members: Option<Vec<String>>,
    /// The cursor for the rest of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    members_next: Option<String>,
    /// Those of its addresses that have bounced or complained, when the recipient alone is asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    suspensions: Vec<Suspension>,
}

#[derive(Serialize, ToSchema)]
struct Endpoint {
    #[schema(schema_with = words::<Channel>)]
    channel: Channel,
    /// A URL is shown without its credentials.
    address: String,
    /// Verifies the webhook's signature. Only the recipient's own key and admins see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

impl Recipient {
    pub fn new(recipient: engine::Recipient, caller: &Caller) -> Self {
        let sees_secrets = caller.id == recipient.owner || caller.has(Scope::Admin);
        let endpoints = recipient.contacts().iter().map(|contact| Endpoint {
            channel: contact.endpoint.channel,
            address: contact.endpoint.shown(),
            secret: contact.secret.as_ref().filter(|_| sees_secrets).map(SigningSecret::reveal),
        });
        Self {
            id: recipient.id.to_string(),
            created: recipient.created.to_string(),
            is_group: recipient.is_group(),
            endpoints: endpoints.collect(),
            name: recipient.name,
            members: None,
            members_next: None,
            suspensions: Vec::new(),
        }
    }
}

pub fn endpoints(field: &str, given: Option<Vec<NewEndpoint>>) -> Result<Vec<engine::NewEndpoint>> {
    let read = |(number, new): (usize, NewEndpoint)| {
        let place = |part: &str| format!("{field}[{number}].{part}");
        Ok(engine::NewEndpoint {
            channel: choice("channel", &new.channel).map_err(|error| error.at(place("channel")))?,
            secret: new
                .secret
                .as_deref()
                .map(SigningSecret::parse)
                .transpose()
                .map_err(|error| error.at(place("secret")))?,
            address: new.address.unwrap_or_default(),
            plus_is_implied: false,
            place: place("address"),
        })
    };
    given.into_iter().flatten().enumerate().map(read).collect()
}

/// Register a recipient or a group
#[utoipa::path(post, path = "/v1/recipients", tag = "recipients", request_body = NewRecipient,
    responses((status = 201, description = "Stored", body = Recipient)))]
async fn create_recipient(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Input(new, _body): Input<NewRecipient>,
) -> Answer<(StatusCode, Json<Recipient>)> {
    let name = new.name.unwrap_or_default();
    let recipient = match (new.endpoints, new.members) {
        (given @ Some(_), None) => {
            site.engine.register(&caller, &name, &endpoints("endpoints", given)?).await?
        }
        (None, Some(members)) => site.engine.register_group(&caller, &name, &members).await?,
        _ => return Err(Error::invalid("give either endpoints or, for a group, members").into()),
    };
    Ok((StatusCode::CREATED, Json(Recipient::new(recipient, &caller))))
}

/// List recipients, newest first
#[utoipa::path(get, path = "/v1/recipients", tag = "recipients", params(Paging),
    responses((status = 200, description = "A page", body = List<Recipient>)))]
async fn list_recipients(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Recipient>>> {
    let found = site.engine.list_recipients(&caller, page(&parameters, &[])?).await?;
    Ok(Json(found.map(|recipient| Recipient::new(recipient, &caller)).into()))
}

/// Read a recipient
#[utoipa::path(get, path = "/v1/recipients/{id}", tag = "recipients", params(("id" = String, Path)),
    responses((status = 200, description = "The recipient", body = Recipient)))]
async fn get_recipient(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<Json<Recipient>> {
    let stored = site.engine.recipient(&caller, &id).await?;
    let suspensions = site.engine.suspensions_of(&stored).await?.into_iter().map(Suspension::from).collect();
    let mut recipient = Recipient { suspensions, ..Recipient::new(stored, &caller) };
    if recipient.is_group {
        let first =
            site.engine.list_members(&caller, &id, PageRequest::new(None, Some(limits::PAGE_ITEMS))?).await?;
        let first = first.map(|member| member.to_string());
        (recipient.members, recipient.members_next) = (Some(first.items), first.next);
    }
    Ok(Json(recipient))
}

/// Change a recipient's name, endpoints or members
#[utoipa::path(patch, path = "/v1/recipients/{id}", tag = "recipients", params(("id" = String, Path)), request_body = Change,
    responses((status = 200, description = "The recipient as changed", body = Recipient)))]
async fn change_recipient(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    Input(change, _body): Input<Change>,
) -> Answer<Json<Recipient>> {
    let (add, remove) = (
        endpoints("add_endpoints", change.add_endpoints)?,
        endpoints("remove_endpoints", change.remove_endpoints)?,
    );
    let members = (change.add_members.unwrap_or_default(), change.remove_members.unwrap_or_default());
    let change = RecipientChange {
        name: change.name,
        endpoints: (add.len() + remove.len() > 0).then_some((add, remove)),
        members: (members.0.len() + members.1.len() > 0).then_some(members),
    };
    Ok(Json(Recipient::new(site.engine.change_recipient(&caller, &id, &change).await?, &caller)))
}

/// Remove a recipient
///
/// It leaves every group, and each waiting delivery to it is cancelled when it comes due.
#[utoipa::path(delete, path = "/v1/recipients/{id}", tag = "recipients", params(("id" = String, Path)),
    responses((status = 204, description = "Removed")))]
async fn delete_recipient(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<StatusCode> {
    site.engine.unregister(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the ids of a group's members
#[utoipa::path(get, path = "/v1/recipients/{id}/members", tag = "recipients", params(("id" = String, Path), Paging),
    responses((status = 200, description = "A page", body = List<String>)))]
async fn list_members(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    parameters: Parameters,
) -> Answer<Json<List<String>>> {
    let members = site.engine.list_members(&caller, &id, page(&parameters, &[])?).await?;
    Ok(Json(members.map(|member| member.to_string()).into()))
}
