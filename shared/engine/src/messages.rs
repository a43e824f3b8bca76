//! Stored messages, and reading them back with a key or a token.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::Channel;
use tocsin_core::{Code, Error, Id, Result, Time, Token};
use tocsin_store::{Expect, Key};

use crate::Engine;
use crate::delivery::Delivery;
use crate::follow_up::Threading;
use crate::mechanisms::blob::{Blob, CHUNK_BYTES};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::Job;
use crate::mechanisms::record::Record;
use crate::retention::Retirement;
use crate::sas::AllClear;

const READ: &str = "read";

/// What every delivery of a message repeats.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub message: Id,
    pub owner: Id,
    pub accepted: Time,
    pub purpose: Purpose,
    /// Only endpoints on this channel get it.
    pub only: Option<Channel>,
    pub thread: Option<Threading>,
    /// The subscription that it is for, whose mail its reader may stop.
    pub list: Option<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    Message,
    Order,
    /// Its failures set off no other alarm.
    Alarm,
}

impl Origin {
    pub fn new(purpose: Purpose, owner: Id, accepted: Time) -> Self {
        Self { message: Id::new(accepted), owner, accepted, purpose, only: None, thread: None, list: None }
    }

    pub fn is_alarm(self) -> bool {
        self.purpose == Purpose::Alarm
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    pub short: String,
    pub content_type: String,
    pub body: Blob,
    pub readable_until: Time,
    pub link: Option<String>,
    pub all_clear: Option<Box<AllClear>>,
}

impl Content {
    /// Each change of a delivery rewrites its whole item, so a larger body is stored apart.
    pub fn is_small(&self) -> bool {
        matches!(&self.body, Blob::Inline(bytes) if bytes.len() <= 8 * 1024)
    }
}

/// Something that goes with a delivery and lasts as long as it does, such as an answer.
#[derive(Clone, Serialize, Deserialize)]
pub enum Kept {
    Here(Content),
    Apart(Id),
}

/// A message with several deliveries or a large body. Any other lives inside its one delivery.
#[derive(Serialize, Deserialize)]
pub struct SharedMessage {
    pub origin: Origin,
    pub content: Content,
}

impl Record for SharedMessage {
    const COLLECTION: &'static str = "messages";

    fn key(&self) -> Key {
        Self::key_of(self.origin.message)
    }
}

/// A message with its body read.
#[derive(Clone, Debug)]
pub struct MessageView {
    pub id: Id,
    pub owner: Id,
    pub accepted: Time,
    pub readable_until: Time,
    pub short: String,
    pub content_type: String,
    pub body: Bytes,
    pub link: Option<String>,
    pub(crate) all_clear: Option<Box<AllClear>>,
    is_order: bool,
}

impl MessageView {
    /// A message is in UTF-8 whatever it declares, but a work order may be in any encoding.
    pub fn text(&self) -> Cow<'_, str> {
        match std::str::from_utf8(&self.body) {
            Ok(text) if !self.is_order => text.into(),
            _ => tocsin_xml::display(&self.body, &self.content_type),
        }
    }
}

/// What a read token unlocks, stored under the token's hash.
#[derive(Serialize, Deserialize)]
struct ReadGrant {
    id: Id,
    message: Id,
    until: Time,
}

impl Record for ReadGrant {
    const COLLECTION: &'static str = "grants";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.until)
    }
}

/// Messages never change, so the deliveries of a fan-out share one copy in memory.
pub struct BodyCache(Cache<Id, Arc<MessageView>, BySize>);

impl Default for BodyCache {
    fn default() -> Self {
        Self(Cache::with_weighter(32, 12 * 1024 * 1024, BySize))
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<Id, Arc<MessageView>> for BySize {
    fn weight(&self, _: &Id, message: &Arc<MessageView>) -> u64 {
        (message.body.len() + message.short.len() + 4096) as u64
    }
}

impl Engine {
    pub async fn message(&self, caller: &Caller, id: &str) -> Result<MessageView> {
        caller.require(Scope::Notify)?;
        let missing = || Error::not_found("message");
        let message = self.find_message(Id::parse(id).ok_or_else(missing)?).await?;
        message.filter(|message| caller.manages(message.owner)).ok_or_else(missing)
    }

    /// Needs no key. A token that never was looks the same as one that has expired.
    pub async fn message_by_token(&self, token: &str) -> Result<MessageView> {
        let token = Token::parse(token).ok_or_else(Self::message_expired)?;
        let grant: ReadGrant = self.find(token.id_for(READ)).await?.ok_or_else(Self::message_expired)?;
        let message = self.find_message(grant.message).await?;
        message.filter(|message| message.readable_until > self.now()).ok_or_else(Self::message_expired)
    }

    pub fn message_expired() -> Error {
        Error::new(Code::MessageExpired, "no message has this id, or its time has run out")
    }

    /// Writes the chunks of a large body; `commit` must store the result.
    pub(crate) async fn write_content(
        &self,
        commit: &mut Commit,
        content_type: String,
        body: Bytes,
    ) -> Result<Content> {
        let body = self.write_blob(body, CHUNK_BYTES, commit).await?;
        Ok(Content {
            short: String::new(),
            content_type,
            body,
            readable_until: Time::default(),
            link: None,
            all_clear: None,
        })
    }

    /// Stores a message as an item of its own, for as long as the message `needed_by` has deliveries.
    pub(crate) fn share(&self, commit: &mut Commit, origin: Origin, content: Content, needed_by: Id) {
        let earliest_end = content.readable_until.max(origin.accepted + self.config.retention);
        commit.put(&Retirement::job(origin.message, needed_by, earliest_end), Expect::Absent);
        commit.put(&SharedMessage { origin, content }, Expect::Absent);
    }

    /// If the delivery is then not updated to point at it, it still goes when the delivery does.
    pub(crate) async fn keep(&self, with: Origin, content_type: String, body: Bytes) -> Result<Kept> {
        let mut commit = Commit::default();
        let content = self.write_content(&mut commit, content_type, body).await?;
        if content.is_small() {
            return Ok(Kept::Here(content));
        }
        let origin = Origin::new(with.purpose, with.owner, self.now());
        self.share(&mut commit, origin, content, with.message);
        self.commit_new(commit).await.map(|()| Kept::Apart(origin.message))
    }

    pub(crate) async fn read_kept(&self, with: Origin, kept: &Kept) -> Result<MessageView> {
        match kept {
            Kept::Here(content) => self.open(with, content.clone()).await,
            Kept::Apart(id) => {
                self.find_shared_message(*id).await?.ok_or_else(|| Error::not_found("message"))
            }
        }
    }

    pub(crate) async fn grant_reading(&self, token: Token, message: &MessageView) -> Result<()> {
        let grant = ReadGrant { id: token.id_for(READ), message: message.id, until: message.readable_until };
        self.commit_new(Commit::of(&grant, Expect::Anything)).await
    }

    pub(crate) async fn find_message(&self, id: Id) -> Result<Option<MessageView>> {
        match self.load::<Job<Delivery>>(&Delivery::sole_key(id)).await?.map(|stored| stored.record.work) {
            Some(Delivery { origin, content: Some(content), .. }) => {
                self.open(origin, content).await.map(Some)
            }
            _ => self.find_shared_message(id).await,
        }
    }

    pub(crate) async fn message_of(&self, delivery: &Delivery) -> Result<Arc<MessageView>> {
        if let Some(content) = &delivery.content {
            return self.open(delivery.origin, content.clone()).await.map(Arc::new);
        }
        let id = delivery.origin.message;
        let read = async {
            self.find_shared_message(id).await?.map(Arc::new).ok_or_else(|| Error::not_found("message"))
        };
        self.bodies.0.get_or_insert_async(&id, read).await
    }

    async fn find_shared_message(&self, id: Id) -> Result<Option<MessageView>> {
        let Some(SharedMessage { origin, content }) = self.find(id).await? else { return Ok(None) };
        self.open(origin, content).await.map(Some)
    }

    async fn open(&self, origin: Origin, content: Content) -> Result<MessageView> {
        let (Origin { message: id, owner, accepted, .. }, body) =
            (origin, self.read_blob(&content.body).await?);
        let is_order = origin.purpose == Purpose::Order;
        let Content { short, content_type, readable_until, link, all_clear, .. } = content;
        Ok(MessageView {
            id,
            owner,
            accepted,
            readable_until,
            short,
            content_type,
            body,
            link,
            all_clear,
            is_order,
        })
    }
}
