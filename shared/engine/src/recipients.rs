//! Recipients: registering, finding, changing and removing them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::{Channel, Endpoint};
use tocsin_core::{Code, Error, Id, Result, Time, text};
use tocsin_store::{Expect, Index, IndexEntry, Key, Order, Page, Range};

use crate::mechanisms::blob::Blob;
use crate::mechanisms::commit::{Commit, RACES, back_off, contended};
use crate::mechanisms::record::{Record, Stored};
use crate::{Act, Contact, Engine, NewEndpoint, PageRequest};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipient {
    pub id: Id,
    pub owner: Id,
    pub created: Time,
    pub name: String,
    pub reach: Reach,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reach {
    Contacts(Vec<Contact>),
    Group(Blob),
}

/// Additions come first, so what is named in both lists ends up removed, as WNS specifies.
#[derive(Clone, Debug, Default)]
pub struct RecipientChange {
    pub name: Option<String>,
    /// The endpoints to add and to remove. Only for a recipient that is not a group.
    pub endpoints: Option<(Vec<NewEndpoint>, Vec<NewEndpoint>)>,
    /// The members to add and to remove. Only for a group.
    pub members: Option<(Vec<String>, Vec<String>)>,
}

impl Recipient {
    pub fn contacts(&self) -> &[Contact] {
        match &self.reach {
            Reach::Contacts(contacts) => contacts,
            Reach::Group(_) => &[],
        }
    }

    pub(crate) fn contact_at(&self, endpoint: &Endpoint) -> Option<&Contact> {
        self.contacts().iter().find(|contact| {
            contact.endpoint == *endpoint || contact.endpoint.identity() == endpoint.identity()
        })
    }

    /// On that channel, if one is given.
    pub(crate) fn has_endpoint(&self, only: Option<Channel>) -> bool {
        self.contacts().iter().any(|contact| only.is_none_or(|only| only == contact.endpoint.channel))
    }

    /// Whether it may be named for messages to come. A group may be empty between shifts, but a person with no such
    /// address is a mistake.
    pub(crate) fn may_be_reached(&self, only: Option<Channel>) -> bool {
        self.is_group() || self.has_endpoint(only)
    }

    pub fn is_group(&self) -> bool {
        matches!(self.reach, Reach::Group(_))
    }

    fn listing(owner: Id) -> String {
        format!("recipients-{owner}")
    }
}

impl Record for Recipient {
    const COLLECTION: &'static str = "recipients";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn entries(&self) -> Vec<IndexEntry> {
        vec![IndexEntry { index: Index::Listing, partition: Self::listing(self.owner), sort: String::new() }]
    }
}

impl Engine {
    /// Those of a stored list that have not been removed since.
    pub(crate) async fn remaining_recipients(&self, stored: &[String]) -> Result<Vec<Recipient>> {
        let ids: Vec<Id> = stored.iter().filter_map(|id| Id::parse(id)).collect();
        self.recipients_among(&ids).await
    }

    /// The same, for a list that is stored as ids.
    pub(crate) async fn recipients_among(&self, ids: &[Id]) -> Result<Vec<Recipient>> {
        Ok(self.find_many(ids).await?.into_iter().flatten().collect())
    }

    pub async fn register(
        &self,
        caller: &Caller,
        name: &str,
        endpoints: &[NewEndpoint],
    ) -> Result<Recipient> {
        caller.require(Scope::Register)?;
        let recipient = self.new_recipient(caller, name, endpoints).await?;
        let mut commit = Commit::of(&recipient, Expect::Absent);
        self.audit_recipient(&mut commit, caller, Act::Created, &recipient);
        self.commit_new(commit).await?;
        Ok(recipient)
    }

    pub async fn recipient(&self, caller: &Caller, id: &str) -> Result<Recipient> {
        Ok(self.managed_recipient(caller, id).await?.record)
    }

    /// Newest first.
    pub async fn list_recipients(&self, caller: &Caller, page: PageRequest) -> Result<Page<Recipient>> {
        caller.require(Scope::Register)?;
        let (index, range) = match caller.oversees_all() {
            true => (None, Range::of(Recipient::COLLECTION)),
            false => (Some(Index::Listing), Range::of(Recipient::listing(caller.id))),
        };
        let weigh = |recipient: &Recipient| {
            Some(recipient.contacts().iter().map(|contact| contact.endpoint.address.len() + 128).sum())
        };
        self.fill_page(index, range.order(Order::Descending), page, weigh).await
    }

    /// All of the change is made, or none.
    pub async fn change_recipient(
        &self,
        caller: &Caller,
        id: &str,
        change: &RecipientChange,
    ) -> Result<Recipient> {
        for tries in 0..RACES {
            let Stored { record: mut recipient, version } = self.managed_recipient(caller, id).await?;
            let mut commit = Commit::default();
            if let Some(name) = &change.name {
                recipient.name = text::name(name).map_err(|error| error.at("name"))?;
            }
            match (&mut recipient.reach, &change.endpoints, &change.members) {
                (_, None, None) => {}
                (Reach::Contacts(contacts), Some((add, remove)), None) => {
                    self.edit_contacts(recipient.id, contacts, add, remove).await?;
                }
                (Reach::Group(members), None, Some((add, remove))) => {
                    *members = self.edit_members(recipient.id, members, add, remove, &mut commit).await?;
                }
                (Reach::Contacts(_), ..) => {
                    return Err(Error::invalid("this recipient is not a group, so it has no members"));
                }
                (Reach::Group(_), ..) => {
                    return Err(Error::invalid("this recipient is a group, so it has no endpoints"));
                }
            }
            commit.put(&recipient, Expect::Version(version));
            self.audit_recipient(&mut commit, caller, Act::Changed, &recipient);
            if self.commit(commit).await? {
                return Ok(recipient);
            }
            back_off(tries).await;
        }
        Err(contended())
    }

    /// Groups and waiting deliveries notice when they next look for the recipient.
    pub async fn unregister(&self, caller: &Caller, id: &str) -> Result<()> {
        for tries in 0..RACES {
            let Stored { record: recipient, version } = self.managed_recipient(caller, id).await?;
            let mut commit = Commit::default();
            commit.delete(recipient.key(), Expect::Version(version));
            self.audit_recipient(&mut commit, caller, Act::Removed, &recipient);
            match &recipient.reach {
                Reach::Group(members) => members.release(&mut commit, self.now()),
                Reach::Contacts(_) => Self::close_log(&mut commit, recipient.id),
            }
            if self.commit(commit).await? {
                return Ok(());
            }
            back_off(tries).await;
        }
        Err(contended())
    }

    pub(crate) fn audit_recipient(
        &self,
        commit: &mut Commit,
        caller: &Caller,
        act: Act,
        recipient: &Recipient,
    ) {
        let subject = format!("{} {}", recipient.name, recipient.id);
        self.audit_if_operator(commit, caller, act, "recipient", &subject);
    }

    /// It is checked, and not yet stored.
    pub(crate) async fn new_recipient(
        &self,
        caller: &Caller,
        name: &str,
        endpoints: &[NewEndpoint],
    ) -> Result<Recipient> {
        let (name, created) = (text::name(name).map_err(|error| error.at("name"))?, self.now());
        let (id, mut contacts) = (Id::new(created), Vec::new());
        self.edit_contacts(id, &mut contacts, endpoints, &[]).await?;
        Ok(Recipient { id, owner: caller.id, created, name, reach: Reach::Contacts(contacts) })
    }

    /// The recipients that `typed` names, each once, whoever owns them. The refusal lists the unknown ones.
    pub(crate) async fn known_recipients(&self, typed: &[String]) -> Result<Vec<Recipient>> {
        let ids: BTreeSet<Id> = typed.iter().filter_map(|id| Id::parse(id)).collect();
        let known = self.recipients_among(&Vec::from_iter(ids)).await?;
        let is_known = |id: Id| known.binary_search_by_key(&id, |recipient| recipient.id).is_ok();
        let unknown = typed.iter().filter(|id| !Id::parse(id).is_some_and(is_known));
        let unknown: Vec<String> =
            unknown.take(100).map(|id| text::one_line(&text::shorten(id, 60))).collect();
        if unknown.is_empty() {
            return Ok(known);
        }
        let detail = format!("there is no recipient with the id {}", unknown.join(", "));
        Err(Error::new(Code::UnknownRecipient, detail).at(unknown.join(",")))
    }

    async fn managed_recipient(&self, caller: &Caller, id: &str) -> Result<Stored<Recipient>> {
        caller.require(Scope::Register)?;
        let missing = || Error::not_found("recipient");
        let stored = self.load::<Recipient>(&Recipient::key_of(Id::parse(id).ok_or_else(missing)?)).await?;
        stored.filter(|stored| caller.manages(stored.record.owner)).ok_or_else(missing)
    }
}
