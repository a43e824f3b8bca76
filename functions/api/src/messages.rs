//! Sending messages and reading them back.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use mime::Mime;
use serde::{Deserialize, Serialize};
use tocsin_core::escalation::{Step, parse_channel};
use tocsin_core::text::{PLAIN_TEXT, quoted};
use tocsin_core::{Code, Error, Result};
use tocsin_engine::{Callback, Draft, FollowUp, MessageView, Question};
use tocsin_http::{Authenticated, Site, credential, idempotency_key};
use tocsin_ogc::wns::Dialect;
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Named, parse};

pub fn routes() -> Routes {
    routes!(send_message).and(routes!(get_message))
}

/// At least one of `short` and `body`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewMessage {
    /// Ids of recipients or groups. An address that several of them lead to is reached once.
    to: Vec<String>,
    /// The text of an SMS and the subject of an e-mail. The beginning of the body, if not given.
    short: Option<String>,
    /// Arrives as it is, in UTF-8. The short text, if not given.
    body: Option<String>,
    /// `text/plain; charset=utf-8`, if not given.
    content_type: Option<String>,
    /// Only the recipients' endpoints on this channel are used.
    channel: Option<String>,
    /// Asks each person for a reply. `{}` asks for free text.
    reply: Option<Asking>,
    /// Who is told next, until somebody replies or acknowledges.
    escalation: Option<Vec<Step>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Asking {
    choices: Option<Vec<String>>,
    /// Gets a WNS `ReplyMessage` for each reply.
    callback_url: Option<String>,
    /// Its `CorrID`; the message's id, if not given.
    correlation_id: Option<String>,
}

impl From<Asking> for Question {
    fn from(Asking { choices, callback_url, correlation_id: correlation }: Asking) -> Self {
        let namespace = Dialect::default().namespace().into();
        Self {
            choices: choices.unwrap_or_default(),
            callback: callback_url.map(|url| Callback { url, correlation, namespace }),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Accepted {
    id: String,
}

#[derive(Serialize, ToSchema)]
pub struct Message {
    id: String,
    #[schema(format = DateTime)]
    accepted: String,
    pub short: String,
    pub content_type: String,
    pub body: String,
}

#[derive(Serialize, ToSchema)]
struct Sent {
    #[serde(flatten)]
    message: Message,
    /// Its groups are still being turned into deliveries.
    is_expanding: bool,
}

impl From<MessageView> for Message {
    fn from(message: MessageView) -> Self {
        let body = message.text().into_owned();
        let MessageView { id, accepted, short, content_type, .. } = message;
        Self { id: id.to_string(), accepted: accepted.to_string(), short, content_type, body }
    }
}

impl NewMessage {
    fn into_draft(self, idempotency_key: Option<String>) -> Result<Draft> {
        let content_type = self.content_type.map(content_type).transpose()?;
        let (short, body) = match (self.short, self.body) {
            (short, Some(body)) => (short.unwrap_or_default(), body),
            (Some(short), None) => (short.clone(), short),
            (None, None) => {
                return Err(
                    Error::new(Code::MissingValue, "a message needs short, body, or both").at("short")
                );
            }
        };
        let content_type = content_type.unwrap_or(PLAIN_TEXT.into());
        let channel = parse_channel(self.channel.as_deref())?;
        let follow_up =
            FollowUp { question: self.reply.map(Question::from), steps: self.escalation.unwrap_or_default() };
        Ok(Draft {
            to: self.to,
            short,
            content_type,
            body: body.into(),
            idempotency_key,
            channel,
            follow_up,
            ..Draft::default()
        })
    }
}

pub fn content_type(typed: String) -> Result<String> {
    let typed = typed.trim();
    let refuse = |why: &str| Error::invalid(format!("{} {why}", quoted(typed))).at("content_type");
    let media = typed.parse::<Mime>().ok().filter(|_| typed.bytes().all(|byte| matches!(byte, b' '..=b'~')));
    match media
        .ok_or_else(|| refuse("is not a media type such as application/json"))?
        .get_param(mime::CHARSET)
    {
        Some(charset) if charset != mime::UTF_8 => {
            Err(refuse("names another charset, but the body is sent in UTF-8"))
        }
        _ => Ok(typed.to_owned()),
    }
}

/// Send a message
///
/// The answer comes once the message is on disk. From then on it is tried until it arrives or the schedule ends.
#[utoipa::path(post, path = "/v1/messages", tag = "messages", request_body = NewMessage,
    params(("Idempotency-Key" = Option<String>, Header, description = "For 24 hours, a repeat gets the first answer and sends nothing")),
    responses((status = 202, description = "Stored", body = Accepted)))]
async fn send_message(State(site): State<Site>, request: Request) -> Answer<(StatusCode, Json<Accepted>)> {
    let (head, body) = request.into_parts();
    let caller = site.engine.authenticate(credential(&head)?);
    let body = site.read_body(&head, body).await?;
    let id = match parse(&body).and_then(|new: NewMessage| new.into_draft(idempotency_key(&head))) {
        Ok(draft) => site.engine.notify(caller, draft).await?,
        Err(error) => return Err(caller.await.err().unwrap_or(error).into()),
    };
    Ok((StatusCode::ACCEPTED, Json(Accepted { id: id.to_string() })))
}

/// Read a message
#[utoipa::path(get, path = "/v1/messages/{id}", tag = "messages", params(("id" = String, Path)),
    responses((status = 200, description = "The message", body = Sent)))]
async fn get_message(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(id): Named,
) -> Answer<Json<Sent>> {
    let message = site.engine.message(&caller, &id).await?;
    Ok(Json(Sent { is_expanding: site.engine.is_expanding(message.id).await?, message: message.into() }))
}
