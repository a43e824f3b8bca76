//! XMPP, as a client of an existing server: chat messages, and rooms that Tocsin owns.

mod connection;
mod listener;
mod login;
mod rooms;

use std::sync::Arc;

use async_trait::async_trait;
use tocsin_core::delivery::{Failure, Outcome, Reason};
use tocsin_core::finding::Finding;
use tocsin_core::limits;
use tocsin_core::room::RoomService;
use tocsin_xml::escape;
use tokio::sync::Mutex;

use self::connection::{Connection, refusal};
pub use self::listener::{Audience, Heard, Post, Watched, listen};
pub use self::login::Account;
pub use self::rooms::Rooms;
use crate::{Letter, Sender};

/// One connection, made on first use and shared by all that is sent.
#[derive(Clone)]
pub struct Xmpp {
    account: Account,
    rooms: Option<RoomService>,
    connection: Arc<Mutex<Option<Arc<Connection>>>>,
}

impl Xmpp {
    pub fn new(account: Account, rooms: Option<RoomService>) -> Self {
        Self { account, rooms, connection: Arc::default() }
    }

    async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        let mut held = self.connection.lock().await;
        // Taken out, so that a caller who gives up on a dead connection does not leave it for the next.
        let connection = match held.take() {
            Some(connection) if connection.is_alive().await => connection,
            _ => Arc::new(Connection::open(&self.account, None).await?),
        };
        Ok(held.insert(connection).clone())
    }
}

#[async_trait]
impl Sender for Xmpp {
    async fn check(&self) -> Vec<Finding> {
        let fix = "Check TOCSIN_XMPP_ACCOUNT, TOCSIN_XMPP_PASSWORD and TOCSIN_XMPP_SERVER.";
        vec![match self.connection().await {
            Ok(_) => Finding::good("XMPP server", "it lets Tocsin in"),
            Err(failure) => Finding::fault("XMPP server", failure.detail, fix),
        }]
    }

    async fn send(&self, letter: &Letter<'_>) -> Result<Outcome, Failure> {
        let is_room = self.rooms.as_ref().is_some_and(|rooms| rooms.holds(letter.address));
        // Whoever is asked to answer is a person, and needs the link.
        let body = match letter.invitation.filter(|_| !is_room) {
            Some(_) => letter.in_words(&letter.readable()).into(),
            None => String::from_utf8_lossy(letter.body),
        };
        let (short, body) = (escape(letter.short), escape(&body));
        // Servers end the whole connection over one stanza that is too large.
        if short.len() + body.len() > limits::XMPP_STANZA_BYTES {
            let detail = format!("an XMPP message has at most {} bytes", limits::XMPP_STANZA_BYTES);
            return Err(Failure::new(Reason::ProviderRefused, &detail));
        }
        let connection = self.connection().await?;
        if is_room {
            return connection.post(letter.address, letter.id, &body).await.map(|()| Outcome::Delivered);
        }
        let subject = if short.is_empty() || short == body {
            String::new()
        } else {
            format!("<subject>{short}</subject>")
        };
        connection.chat(letter.address, letter.id, &format!("{subject}<body>{body}</body>")).await?;
        Ok(Outcome::Accepted(letter.id.into()))
    }
}

impl Connection {
    /// A server handles a client's stanzas in order, so its own refusal comes before its answer to a ping.
    async fn chat(&self, to: &str, id: &str, content: &str) -> Result<(), Failure> {
        let mut replies = self.expect(id);
        self.send(&format!("<message type='chat' to='{}' id='{id}'>{content}</message>", escape(to)))?;
        self.ping().await?;
        replies.now().and_then(|reply| refusal(&reply)).map_or(Ok(()), |refusal| Err(refusal.into()))
    }
}
