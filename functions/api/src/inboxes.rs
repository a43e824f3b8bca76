//! Reading a recipient's inbox.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use tocsin_engine::InboxEntry;
use tocsin_http::{Authenticated, Parameters, Site};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Named, Paging, page};
use crate::messages::Message;

pub fn routes() -> Routes {
    routes!(read_inbox)
}

#[derive(Serialize, ToSchema)]
struct Inbox {
    items: Vec<Entry>,
    /// The cursor to ask with next time. It is never null, since more may come.
    next: String,
}

#[derive(Serialize, ToSchema)]
struct Entry {
    /// Counts up from 1.
    seq: u64,
    #[schema(format = DateTime)]
    arrived: String,
    delivery: String,
    message: String,
    short: String,
    content_type: String,
    body: String,
    /// The page on which to reply or acknowledge, if the message asks for that.
    reply_url: Option<String>,
}

impl From<InboxEntry> for Entry {
    fn from(InboxEntry { seq, arrived, delivery, message, reply_url }: InboxEntry) -> Self {
        let id = message.id.to_string();
        let Message { short, content_type, body, .. } = message.into();
        Self {
            seq,
            arrived: arrived.to_string(),
            delivery,
            message: id,
            short,
            content_type,
            body,
            reply_url,
        }
    }
}

/// Read a recipient's inbox, oldest first
///
/// Reading removes nothing. An entry's `seq` also serves as a cursor.
#[utoipa::path(get, path = "/v1/inboxes/{recipient}", tag = "inboxes", params(("recipient" = String, Path), Paging),
    responses((status = 200, description = "The entries after the cursor", body = Inbox)))]
async fn read_inbox(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(recipient): Named,
    parameters: Parameters,
) -> Answer<Json<Inbox>> {
    let (entries, last) = site.engine.read_inbox(&caller, &recipient, page(&parameters, &["after"])?).await?;
    Ok(Json(Inbox { items: entries.into_iter().map(Entry::from).collect(), next: last.to_string() }))
}
