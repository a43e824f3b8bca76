//! Following, resending and discarding deliveries.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tocsin_core::access::Caller;
use tocsin_core::delivery::{self as rules, Outcome, Reason};
use tocsin_core::endpoint::Channel;
use tocsin_core::{Code, Error};
use tocsin_engine::{Correction, DeliveryView, Hold, OrderTexts, Selection};
use tocsin_http::{Authenticated, Parameters, Site, inert};
use utoipa::openapi::{Object, OneOfBuilder, Type};
use utoipa::{IntoParams, ToSchema};

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Paging, page, words};

pub fn routes() -> Routes {
    routes!(list_deliveries)
        .and(routes!(get_delivery))
        .and(routes!(resend_delivery))
        .and(routes!(discard_delivery))
        .and(routes!(correct_order))
        .and(routes!(get_texts))
        .and(routes!(get_answer))
}

#[derive(Serialize, ToSchema)]
pub struct Delivery {
    /// Also the `webhook-id` of every attempt.
    id: String,
    message: String,
    #[schema(format = DateTime)]
    accepted: String,
    #[schema(schema_with = words::<Channel>)]
    channel: Channel,
    /// Null, like `address`, if another key registered the recipient.
    recipient: Option<String>,
    address: Option<String>,
    #[schema(schema_with = words::<rules::State>)]
    state: rules::State,
    /// Retries made since the message was accepted or the delivery resent.
    retries: u32,
    #[schema(schema_with = reason)]
    reason: Option<Reason>,
    /// The receiver's own words.
    detail: Option<String>,
    #[schema(format = DateTime)]
    next_attempt: Option<String>,
    /// The code of a work order's sender.
    from: Option<String>,
    /// The code of its receiver.
    to: Option<String>,
    interface: Option<String>,
    case: Option<String>,
    /// `pacing`, `budget`, or the delivery that must be resolved first: an earlier order of the case, or the alert
    /// that this all-clear ends.
    waiting_for: Option<String>,
    /// When the provider said what became of it.
    #[schema(format = DateTime)]
    receipt: Option<String>,
    /// The message whose replies and escalation it belongs to.
    first_message: Option<String>,
    /// Who resent, corrected or discarded it.
    actions: Vec<Action>,
    /// Only when the delivery alone is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<Vec<Attempt>>,
}

#[derive(Serialize, ToSchema)]
struct Attempt {
    #[schema(format = DateTime)]
    started: String,
    #[schema(format = DateTime)]
    ended: String,
    /// `delivered`, `accepted` or `failed`.
    #[schema(value_type = String)]
    outcome: rules::State,
    #[schema(schema_with = reason)]
    reason: Option<Reason>,
    /// The receiver's own words, or the provider's id for the message.
    detail: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Action {
    #[schema(format = DateTime)]
    at: String,
    by: String,
    act: String,
}

#[derive(Serialize, ToSchema)]
struct Texts {
    content_type: String,
    /// As it came.
    original: String,
    /// As an operator corrected it.
    corrected: Option<String>,
    /// As the partner gets it, if wrapping typed text changes it.
    forwarded: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Corrected {
    body: String,
    /// The ids of the case's later orders. Without them, the answer is a 409 whose `place` lists them.
    later_orders_seen: Option<Vec<String>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Discard {
    /// Why; it becomes the delivery's `detail`.
    note: Option<String>,
}

/// Describes `Parameters::FILTERS`.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
pub struct Filters {
    message: Option<String>,
    state: Option<String>,
    /// The code of an order's sender or receiver; in the tray, its receiver.
    partner: Option<String>,
    interface: Option<String>,
    channel: Option<String>,
    reason: Option<String>,
    /// A whole case number.
    case: Option<String>,
    /// In the receiver's words, the short text, the case number, the address, or a body of up to 8 KiB.
    text: Option<String>,
    /// A date or a time. Among failures it bounds the last attempt; otherwise, acceptance.
    since: Option<String>,
    until: Option<String>,
}

fn reason() -> OneOfBuilder {
    OneOfBuilder::new().item(words::<Reason>()).item(Object::with_type(Type::Null))
}

impl From<&DeliveryView> for Delivery {
    fn from(view: &DeliveryView) -> Self {
        let (failure, order) = (view.progress.failure(), view.order.as_ref());
        let action = |action: &tocsin_engine::Action| Action {
            at: action.at.to_string(),
            by: action.by.clone(),
            act: action.act.to_string(),
        };
        Self {
            id: view.id.clone(),
            message: view.message.to_string(),
            accepted: view.accepted.to_string(),
            channel: view.channel,
            recipient: view.recipient.map(|id| id.to_string()),
            address: view.address.clone(),
            state: view.progress.state,
            retries: view.progress.retries,
            reason: failure.map(|failure| failure.reason),
            detail: failure.map(|failure| failure.detail.clone()),
            next_attempt: view.next_attempt.map(|time| time.to_string()),
            from: order.map(|order| order.from.clone()),
            to: order.map(|order| order.to.clone()),
            interface: order.map(|order| order.interface.clone()),
            case: order.and_then(|order| order.case.clone()),
            waiting_for: view.waiting_for.clone().map(|hold| match hold {
                Hold::Delivery(id) => id,
                Hold::Pacing(_) => "pacing".into(),
                Hold::Budget => "budget".into(),
            }),
            receipt: view.progress.receipt.as_ref().map(|(at, ..)| at.to_string()),
            first_message: view.thread.map(|id| id.to_string()),
            actions: view.actions.iter().map(action).collect(),
            attempts: None,
        }
    }
}

impl From<&rules::Attempt> for Attempt {
    fn from(attempt: &rules::Attempt) -> Self {
        let (outcome, reason, detail) = match attempt.outcome.clone() {
            Outcome::Delivered => (rules::State::Delivered, None, None),
            Outcome::Accepted(words) => (rules::State::Accepted, None, Some(words)),
            Outcome::Failed(failure) => (rules::State::Failed, Some(failure.reason), Some(failure.detail)),
        };
        Self {
            started: attempt.started.to_string(),
            ended: attempt.ended.to_string(),
            outcome,
            reason,
            detail,
        }
    }
}

/// List deliveries, newest message first
#[utoipa::path(get, path = "/v1/deliveries", tag = "deliveries",
    params(Filters, Paging),
    responses((status = 200, description = "A page", body = List<Delivery>)))]
async fn list_deliveries(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Delivery>>> {
    list(&site, &caller, Selection::All, &parameters).await
}

pub async fn list(
    site: &Site,
    caller: &Caller,
    selection: Selection,
    parameters: &Parameters,
) -> Answer<Json<List<Delivery>>> {
    let filter = parameters.delivery_filter(selection, &site.engine.config.time_zone)?;
    let found = site.engine.list_deliveries(caller, &filter, page(parameters, &Parameters::FILTERS)?).await?;
    Ok(Json(found.map(|view| Delivery::from(&view)).into()))
}

/// Read a delivery, with its attempts
#[utoipa::path(get, path = "/v1/deliveries/{id}", tag = "deliveries", params(("id" = String, Path)),
    responses((status = 200, description = "The delivery", body = Delivery)))]
async fn get_delivery(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<Json<Delivery>> {
    let view = site.engine.delivery(&caller, &id).await?;
    Ok(Json(Delivery {
        attempts: Some(view.progress.attempts.iter().map(Attempt::from).collect()),
        ..Delivery::from(&view)
    }))
}

/// Resend a delivery now
///
/// `retries` goes back to 0 and the attempts are kept. Asking twice sends once; a resolved delivery gives 409.
#[utoipa::path(post, path = "/v1/deliveries/{id}/resend", tag = "deliveries", params(("id" = String, Path)),
    responses((status = 202, description = "It is on its way")))]
async fn resend_delivery(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<StatusCode> {
    site.engine.resend(&caller, &id, None).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Give up on a delivery
#[utoipa::path(post, path = "/v1/deliveries/{id}/discard", tag = "deliveries", params(("id" = String, Path)), request_body = Discard,
    responses((status = 204, description = "It is cancelled")))]
async fn discard_delivery(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    Input(discard, _body): Input<Discard>,
) -> Answer<StatusCode> {
    site.engine.discard(&caller, &id, &discard.note.unwrap_or_default()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Correct a refused or undelivered work order, and send it
#[utoipa::path(post, path = "/v1/deliveries/{id}/correct", tag = "deliveries", params(("id" = String, Path)), request_body = Corrected,
    responses((status = 202, description = "It is on its way; the original is kept")))]
async fn correct_order(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    Input(corrected, _body): Input<Corrected>,
) -> Answer<StatusCode> {
    match site
        .engine
        .correct(&caller, &id, &corrected.body, &corrected.later_orders_seen.unwrap_or_default())
        .await?
    {
        Correction::Sent => Ok(StatusCode::ACCEPTED),
        Correction::SeeLaterOrders(later) => {
            let ids: Vec<String> = later.into_iter().map(|order| order.id).collect();
            Err(Error::new(
                Code::Conflict,
                "the case has later orders; look at them, and list them in later_orders_seen",
            )
            .at(ids.join(","))
            .into())
        }
    }
}

/// Read a delivery's body as text: as it came, as corrected and as forwarded
#[utoipa::path(get, path = "/v1/deliveries/{id}/body", tag = "deliveries", params(("id" = String, Path)),
    responses((status = 200, description = "The texts", body = Texts)))]
async fn get_texts(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<Json<Texts>> {
    let OrderTexts { content_type, original, corrected, forwarded } =
        site.engine.delivery_texts(&caller, &id).await?;
    Ok(Json(Texts { content_type, original, corrected, forwarded }))
}

/// Fetch the partner's latest answer to a work order
#[utoipa::path(get, path = "/v1/deliveries/{id}/answer", tag = "deliveries", params(("id" = String, Path)),
    responses((status = 200, description = "Its bytes, with its status in the header Tocsin-Answer-Status", content_type = "*/*")))]
async fn get_answer(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<Response> {
    let answer = site.engine.answer(&caller, &id).await?;
    Ok(([("tocsin-answer-status", answer.status.to_string())], inert(&answer.content_type, answer.body))
        .into_response())
}
