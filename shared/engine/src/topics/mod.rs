//! Topics, queues and boards: each a named log, and who may use it.

mod entries;
mod filter;
mod leases;
mod push;
mod readers;
mod set_aside;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::text::{self, quoted};
use tocsin_core::{Code, Error, Id, Result, limits};
use tocsin_store::{Expect, Key, Page, Range};

pub use self::entries::{Asking, Batch, Contents, Found, NewEntry, Properties, Published};
pub use self::filter::{Clause, Filter};
use self::leases::Leases;
pub use self::leases::{Leased, QueueState, Settlement};
pub use self::push::{Pump, Push, PushFormat};
pub use self::readers::{NewReader, Reader};
pub use self::set_aside::SetAside;
use crate::mechanisms::clearance::Clearance;
use crate::mechanisms::commit::{Commit, contended};
use crate::mechanisms::record::Record;
use crate::{Act, ApiKey, Engine, PageRequest};

/// Among a topic's publishers or readers, it stands for every key that has the scope.
pub const ANY_KEY: &str = "*";
const LONGEST_LEASE: Duration = Duration::from_hours(12);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum TopicKind {
    Topic,
    Queue,
    Board,
}

impl TopicKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Queue => "queue",
            Self::Board => "board",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TopicSettings {
    /// Ids of keys.
    pub publishers: Vec<String>,
    pub readers: Vec<String>,
    /// Of an entry that gives none.
    pub ttl: Duration,
    /// A queue's.
    pub lease: Duration,
    pub tries: u32,
    /// A board's.
    pub title: String,
    pub is_public: bool,
    /// The recipients whom a notice may be sent to.
    pub notify: Vec<String>,
}

impl Default for TopicSettings {
    fn default() -> Self {
        let (publishers, readers, title, is_public, notify) = Default::default();
        let (ttl, lease) = (Duration::from_hours(14 * 24), Duration::from_secs(30));
        Self { publishers, readers, ttl, lease, tries: 5, title, is_public, notify }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Topic {
    pub kind: TopicKind,
    pub name: String,
    /// Owns its subscriptions, leases, accounts and notices. One that is made anew under the same name has none of them.
    pub(crate) id: Id,
    /// Follows from the kind and the name, so that such a topic goes on counting from `floor`.
    pub(crate) log: Id,
    pub(crate) floor: u64,
    pub settings: TopicSettings,
}

impl Topic {
    fn key_for(kind: TopicKind, name: &str) -> Key {
        Key::with_part(Self::COLLECTION, kind, name)
    }

    pub(crate) fn may_publish(&self, caller: &Caller) -> bool {
        is_among(caller, &self.settings.publishers)
    }

    pub(crate) fn may_read(&self, caller: &Caller) -> bool {
        is_among(caller, &self.settings.readers)
    }

    fn require(self, may: bool, role: &str) -> Result<Self> {
        let refusal =
            || format!("this key is not among the {role} of the {} {}", self.kind, quoted(&self.name));
        if may { Ok(self) } else { Err(Error::new(Code::Forbidden, refusal())) }
    }
}

fn is_among(caller: &Caller, keys: &[String]) -> bool {
    caller.has(Scope::Admin)
        || (caller.has(Scope::Topics)
            && keys.iter().any(|key| key == ANY_KEY || Id::parse(key) == Some(caller.key_id())))
}

impl Record for Topic {
    const COLLECTION: &'static str = "topics";

    fn key(&self) -> Key {
        Self::key_for(self.kind, &self.name)
    }
}

impl Engine {
    /// Creates it, or replaces its settings. Says whether it is new.
    pub async fn put_topic(
        &self,
        caller: &Caller,
        kind: TopicKind,
        name: &str,
        settings: TopicSettings,
    ) -> Result<(Topic, bool)> {
        caller.require(Scope::Admin)?;
        let (name, settings) =
            (text::code(name).map_err(|error| error.at("name"))?, self.checked_settings(settings).await?);
        let (id, log) = (Id::new(self.now()), Id::derived(&[kind.word().as_bytes(), name.as_bytes()]));
        let new = Topic { kind, name, id, log, floor: self.log_tail(log).await?.last(), settings };
        let put = |old: Option<Topic>, commit: &mut Commit| {
            self.audit(
                commit,
                caller,
                if old.is_some() { Act::Changed } else { Act::Created },
                kind.word(),
                &new.name,
            );
            Ok(Some(old.map_or(new.clone(), |old| Topic { settings: new.settings.clone(), ..old })))
        };
        let stored = self.update(&new.key(), put).await?.ok_or_else(contended)?;
        let is_new = stored.id == id;
        Ok((stored, is_new))
    }

    /// With all that it holds.
    pub async fn delete_topic(&self, caller: &Caller, kind: TopicKind, name: &str) -> Result<()> {
        caller.require(Scope::Admin)?;
        let (topic, mut commit) = (self.find_topic(kind, name).await?, Commit::default());
        for key in [topic.key(), Pump::key_of(topic.log), Leases::key_of(topic.id)] {
            commit.delete(key, Expect::Anything);
        }
        self.clear_log(&mut commit, topic.log, self.last_seq(&topic).await?);
        match kind {
            TopicKind::Topic => self.clear(&mut commit, Clearance::of::<Reader>(topic.id)),
            TopicKind::Queue => self.clear(&mut commit, Clearance::of::<SetAside>(topic.id)),
            TopicKind::Board => self.clear_board(&mut commit, &topic),
        }
        self.audit(&mut commit, caller, Act::Removed, kind.word(), &topic.name);
        self.commit_new(commit).await
    }

    /// For an operator, or a key that may use it.
    pub async fn topic(&self, caller: &Caller, kind: TopicKind, name: &str) -> Result<Topic> {
        require_user(caller)?;
        let topic = self.find_topic(kind, name).await?;
        let sees = sees(caller, &topic);
        topic.require(sees, "publishers or readers")
    }

    /// In order of name.
    pub async fn list_topics(
        &self,
        caller: &Caller,
        kind: TopicKind,
        page: PageRequest,
    ) -> Result<Page<Topic>> {
        require_user(caller)?;
        let weigh = |topic: &Topic| {
            let TopicSettings { publishers, readers, notify, .. } = &topic.settings;
            sees(caller, topic).then_some(500 + 30 * (publishers.len() + readers.len() + notify.len()))
        };
        self.fill_page(None, Range::parts_of(Topic::COLLECTION, kind), page, weigh).await
    }

    pub async fn last_seq(&self, topic: &Topic) -> Result<u64> {
        Ok(self.log_tail(topic.log).await?.last())
    }

    pub(crate) async fn find_topic(&self, kind: TopicKind, name: &str) -> Result<Topic> {
        let missing = || {
            Error::new(
                Code::NotFound,
                format!("there is no {kind} called {}; an admin creates it", quoted(name)),
            )
        };
        let found = self.load(&Topic::key_for(kind, &text::code(name).map_err(|_| missing())?)).await?;
        found.map(|found| found.record).ok_or_else(missing)
    }

    async fn topic_to_read(&self, caller: &Caller, kind: TopicKind, name: &str) -> Result<Topic> {
        caller.require(Scope::Topics)?;
        let topic = self.find_topic(kind, name).await?;
        let may = topic.may_read(caller) || (kind == TopicKind::Board && topic.may_publish(caller));
        topic.require(may, "readers")
    }

    /// After a wait, in which it may have been removed or closed to the caller.
    async fn require_still_readable(&self, caller: &Caller, topic: &Topic) -> Result<()> {
        match self.topic_to_read(caller, topic.kind, &topic.name).await?.id == topic.id {
            true => Ok(()),
            false => {
                Err(Error::new(Code::Conflict, format!("the {} has been made anew; ask again", topic.kind)))
            }
        }
    }

    async fn checked_settings(&self, mut settings: TopicSettings) -> Result<TopicSettings> {
        for (place, keys) in [("publishers", &mut settings.publishers), ("readers", &mut settings.readers)] {
            limits::check(place, keys.len(), limits::KEYS_PER_TOPIC, "keys")?;
            keys.iter_mut()
                .for_each(|key| *key = Id::parse(key).map_or(key.trim().into(), |id| id.to_string()));
            let named: Vec<&String> = keys.iter().filter(|key| *key != ANY_KEY).collect();
            let ids: Vec<Id> = named.iter().map(|key| Id::parse(key).unwrap_or_default()).collect();
            for (number, found) in self.find_many::<ApiKey>(&ids).await?.into_iter().enumerate() {
                // It is not repeated, since it may be the key itself.
                if found.is_none_or(|key| {
                    !key.scopes.iter().any(|scope| matches!(scope, Scope::Topics | Scope::Admin))
                }) {
                    let detail =
                        format!("number {} is not *, or the id of a key with the scope 'topics'", number + 1);
                    return Err(Error::invalid(detail).at(place));
                }
            }
        }
        if settings.lease > LONGEST_LEASE {
            return Err(Error::invalid("a lease lasts at most 12 hours").at("lease"));
        } else if settings.tries == 0 {
            return Err(Error::invalid("an entry needs at least one try").at("tries"));
        }
        limits::check("notify", settings.notify.len(), limits::ENDPOINTS_PER_RECIPIENT, "recipients")?;
        settings.notify =
            self.known_recipients(&settings.notify).await?.iter().map(|one| one.id.to_string()).collect();
        settings.title = text::name(&settings.title).map_err(|error| error.at("title"))?;
        Ok(settings)
    }
}

fn require_user(caller: &Caller) -> Result<()> {
    if caller.oversees_all() { Ok(()) } else { caller.require(Scope::Topics) }
}

fn sees(caller: &Caller, topic: &Topic) -> bool {
    caller.oversees_all() || topic.may_read(caller) || topic.may_publish(caller)
}
