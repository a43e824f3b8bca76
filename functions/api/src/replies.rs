//! What follows a message: its replies, and its escalation.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use tocsin_core::endpoint::Channel;
use tocsin_core::schedule::format_duration;
use tocsin_core::{Error, Id};
use tocsin_engine::{self as engine, Ending, ThreadView};
use tocsin_http::{Authenticated, Parameters, Site};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{List, Named, Paging, page};

pub fn routes() -> Routes {
    routes!(list_replies)
        .and(routes!(get_escalation))
        .and(routes!(acknowledge))
        .and(routes!(list_escalations))
}

#[derive(Serialize, ToSchema)]
struct Reply {
    /// Null if another key registered the recipient.
    recipient: Option<String>,
    name: String,
    /// Null, like all that follows, until they answer.
    #[schema(format = DateTime)]
    answered: Option<String>,
    /// That of the link which they used.
    #[schema(value_type = Option<String>)]
    channel: Option<Channel>,
    choice: Option<String>,
    text: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Escalation {
    message: String,
    title: String,
    #[schema(format = DateTime)]
    accepted: String,
    state: Standing,
    #[schema(format = DateTime)]
    ended: Option<String>,
    acknowledged_by: Option<String>,
    #[schema(format = DateTime)]
    next_step: Option<String>,
    steps: Vec<TakenStep>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Standing {
    /// A step is still to come.
    Escalating,
    /// No step is left.
    Unanswered,
    Acknowledged,
    /// The alert or alarm was over before anybody answered.
    Cleared,
}

#[derive(Serialize, ToSchema)]
struct TakenStep {
    to: Vec<String>,
    #[schema(value_type = Option<String>)]
    channel: Option<Channel>,
    after: String,
    #[schema(format = DateTime)]
    taken: Option<String>,
    /// What it sent, for `/v1/deliveries?message=`. Null if it found nobody to send to.
    message: Option<String>,
}

impl From<engine::Answer> for Reply {
    fn from(engine::Answer { recipient, name, reply, .. }: engine::Answer) -> Self {
        Self {
            recipient: recipient.map(|id| id.to_string()),
            name,
            answered: reply.as_ref().map(|reply| reply.at.to_string()),
            channel: reply.as_ref().map(|reply| reply.channel),
            choice: reply.as_ref().and_then(|reply| reply.choice.clone()),
            text: reply.map(|reply| reply.text),
        }
    }
}

impl From<ThreadView> for Escalation {
    fn from(ThreadView { thread, next_step_at }: ThreadView) -> Self {
        let steps = (1..).zip(&thread.steps).map(|(number, step)| TakenStep {
            to: step.to.iter().map(Id::to_string).collect(),
            channel: step.channel,
            after: format_duration(step.after),
            taken: step.taken.map(|(at, _)| at.to_string()),
            message: matches!(step.taken, Some((_, true)))
                .then(|| thread.message_of_step(number).to_string()),
        });
        let (state, acknowledged_by) = match &thread.ending {
            Some((_, Ending::Acknowledged(by))) => (Standing::Acknowledged, Some(by.clone())),
            Some((_, Ending::Cleared)) => (Standing::Cleared, None),
            None if next_step_at.is_some() => (Standing::Escalating, None),
            None => (Standing::Unanswered, None),
        };
        Self {
            message: thread.id().to_string(),
            accepted: thread.sent().to_string(),
            state,
            ended: thread.ending.as_ref().map(|(at, _)| at.to_string()),
            acknowledged_by,
            next_step: next_step_at.map(|at| at.to_string()),
            steps: steps.collect(),
            title: thread.title,
        }
    }
}

/// List who was asked, and what they answered
///
/// A person is listed from the first attempt to reach them.
#[utoipa::path(get, path = "/v1/messages/{id}/replies", tag = "replies",
    params(("id" = String, Path), ("answered" = Option<bool>, Query, description = "Only those who have, or have not"), Paging),
    responses((status = 200, description = "A page", body = List<Reply>)))]
async fn list_replies(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
    parameters: Parameters,
) -> Answer<Json<List<Reply>>> {
    let truth = |text: &str| text.to_lowercase().parse().map_err(|_| Error::invalid("it is true or false"));
    let (has_answered, page) = (parameters.parse("answered", truth)?, page(&parameters, &["answered"])?);
    Ok(Json(site.engine.answers(&caller, &id, has_answered, page).await?.map(Reply::from).into()))
}

/// Read how far a message has escalated
#[utoipa::path(get, path = "/v1/messages/{id}/escalation", tag = "replies", params(("id" = String, Path)),
    responses((status = 200, description = "Its steps", body = Escalation)))]
async fn get_escalation(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<Json<Escalation>> {
    Ok(Json(site.engine.thread(&caller, &id).await?.into()))
}

/// Stop a message's escalation, as a reply would
#[utoipa::path(post, path = "/v1/messages/{id}/acknowledge", tag = "replies", params(("id" = String, Path)),
    responses((status = 204, description = "No further step is taken")))]
async fn acknowledge(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<StatusCode> {
    site.engine.acknowledge(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the messages, alerts and alarms that ask for a reply or escalate, newest first
#[utoipa::path(get, path = "/v1/escalations", tag = "replies", params(Paging),
    responses((status = 200, description = "A page", body = List<Escalation>)))]
async fn list_escalations(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
) -> Answer<Json<List<Escalation>>> {
    Ok(Json(site.engine.list_threads(&caller, page(&parameters, &[])?).await?.map(Escalation::from).into()))
}
