//! The delivery record: one message on its way to one endpoint.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tocsin_core::access::Caller;
use tocsin_core::delivery::{Progress, State};
use tocsin_core::endpoint::{Channel, Endpoint};
use tocsin_core::{Id, Time, Token};
use tocsin_store::{Index, IndexEntry, Key};

use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::Record;
use crate::messages::{Content, Origin};
use crate::relay::Order;
use crate::{Act, Engine, Event, Recipient};

const SOLE_PART: &str = "0";
const MOST_HOLDERS: usize = 2_000;
const KEPT_ACTIONS: usize = 50;

#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub origin: Origin,
    /// Tells the deliveries of one message apart. It comes from the address, so no address is reached twice.
    part: String,
    pub endpoint: Endpoint,
    /// The recipients that led to this endpoint. It is cancelled only when none of them holds it any more.
    pub holders: Vec<Id>,
    /// The key that registered the endpoint, and so may see its address.
    pub endpoint_owner: Id,
    pub progress: Progress,
    pub read_token: Option<Token>,
    /// Its other tokens are derived from this, which nobody is shown.
    pub seed: Option<Token>,
    /// The message itself, if it is small and this is its only delivery.
    pub content: Option<Content>,
    /// The beginning of the short text, if the message is elsewhere.
    title: String,
    pub order: Option<Box<Order>>,
    pub hold: Option<Hold>,
    /// What people have done to it.
    pub actions: Vec<Action>,
    /// It has used up its retries in the tray, and has not been resolved since.
    was_exhausted: bool,
    /// It is an order that has failed for another reason, and has not been resolved since.
    was_rejected: bool,
    pub expires: Option<Time>,
}

/// What keeps a delivery from its next attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hold {
    /// The one with this id: an earlier order of its case, or the alert that it is the all-clear of.
    Delivery(String),
    /// A rate, until about this time.
    Pacing(Time),
    Budget,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Action {
    pub at: Time,
    pub by: String,
    pub act: Act,
}

impl Delivery {
    pub const HOLDERS_AT_ONCE: usize = 16;

    pub fn for_each_address(origin: Origin, title: &str, recipients: &[Recipient]) -> Vec<Self> {
        let mut deliveries = BTreeMap::new();
        for recipient in recipients {
            for contact in recipient
                .contacts()
                .iter()
                .filter(|contact| origin.only.is_none_or(|only| only == contact.endpoint.channel))
            {
                let new = || Self {
                    title: title.into(),
                    ..Self::new(origin, contact.endpoint.clone(), recipient.owner)
                };
                deliveries
                    .entry(contact.endpoint.identity())
                    .or_insert_with(new)
                    .add_holders(&[recipient.id]);
            }
        }
        deliveries.into_values().collect()
    }

    pub fn new(origin: Origin, endpoint: Endpoint, endpoint_owner: Id) -> Self {
        let (part, channel) = (Self::part_for(origin.message, &endpoint), endpoint.channel);
        let read_token =
            (matches!(channel, Channel::Sms | Channel::Phone) && !origin.is_alarm()).then(Token::random);
        let (holders, progress, title, order, actions, was_exhausted, was_rejected) = Default::default();
        Self {
            origin,
            part,
            endpoint,
            holders,
            endpoint_owner,
            progress,
            read_token,
            content: None,
            title,
            order,
            hold: None,
            seed: (origin.thread.is_some() || (origin.list.is_some() && channel == Channel::Email))
                .then(Token::random),
            actions,
            was_exhausted,
            was_rejected,
            expires: None,
        }
    }

    fn part_for(message: Id, endpoint: &Endpoint) -> String {
        let (channel, address) = endpoint.identity();
        Id::derived(&[&message.to_bytes(), channel.name().as_bytes(), address.as_bytes()]).to_string()[..16]
            .into()
    }

    /// Where a message's delivery to an endpoint may be.
    pub fn keys_for(message: Id, endpoint: &Endpoint) -> [Key; 2] {
        [
            Self::sole_key(message),
            Key::with_part(Self::COLLECTION, message, Self::part_for(message, endpoint)),
        ]
    }

    pub fn into_sole(self, content: Content) -> Self {
        Self { part: SOLE_PART.into(), content: Some(content), title: String::new(), ..self }
    }

    /// The address is the partner's code; its URL is looked up at each attempt.
    pub fn of_order(origin: Origin, order: Order, content: Option<Content>) -> Self {
        let endpoint = Endpoint { channel: Channel::Http, address: order.to.clone() };
        Self {
            part: SOLE_PART.into(),
            order: Some(order.into()),
            content,
            ..Self::new(origin, endpoint, origin.owner)
        }
    }

    pub fn title(&self) -> &str {
        self.content.as_ref().map_or(&self.title, |content| &content.short)
    }

    /// The partner that it goes to; empty if it is not an order.
    pub fn partner(&self) -> &str {
        self.order.as_ref().map_or("", |order| &order.to)
    }

    /// The earlier order of its case that it waits behind.
    pub fn waiting_for(&self) -> Option<Id> {
        self.order.as_ref()?.place.as_ref()?.behind
    }

    pub fn is_managed_by(&self, caller: &Caller) -> bool {
        let oversees = |order: &Order| caller.oversees(&order.to) || caller.oversees(&order.from);
        caller.manages(self.origin.owner) || self.order.as_deref().is_some_and(oversees)
    }

    /// Whether the caller may see its address, and the receiver's words, which often repeat that.
    pub fn shows_address_to(&self, caller: &Caller) -> bool {
        self.order.is_some() || caller.manages(self.endpoint_owner)
    }

    /// Notes a person's act here and in the audit trail.
    pub fn note(&mut self, engine: &Engine, commit: &mut Commit, caller: &Caller, act: Act) {
        if self.actions.len() >= KEPT_ACTIONS {
            self.actions.remove(0);
        }
        self.actions.push(Action { at: engine.now(), by: caller.name.clone(), act });
        engine.audit(commit, caller, act, "delivery", &self.id());
        commit.events.push(Event::Handled { delivery: self.id(), act });
    }

    /// Says whether any was added.
    pub fn add_holders(&mut self, holders: &[Id]) -> bool {
        let before = self.holders.len();
        for holder in holders {
            if self.holders.len() < MOST_HOLDERS && !self.holders.contains(holder) {
                self.holders.push(*holder);
            }
        }
        self.holders.len() > before
    }

    /// Draws the consequences of a new state: for alarms, for the orders behind it, and for its expiry.
    pub fn settle(&mut self, engine: &Engine, commit: &mut Commit) {
        let (is_resolved, is_in_tray) = (self.progress.state.is_resolved(), self.progress.is_in_tray());
        let has_failed = self.progress.state == State::Failed && !self.origin.is_alarm();
        self.was_exhausted = !is_resolved && (self.was_exhausted || (has_failed && is_in_tray));
        self.was_rejected =
            !is_resolved && (self.was_rejected || (has_failed && !is_in_tray && self.order.is_some()));
        // One that was discarded while waiting stays as a link in its line until its turn has passed.
        let is_done = is_resolved && self.waiting_for().is_none();
        if let Some(order) = self.order.as_mut().filter(|_| is_done) {
            order.leave_line(engine, commit);
        }
        let readable_until = self.content.as_ref().map(|content| content.readable_until).unwrap_or_default();
        self.expires = is_done.then(|| readable_until.max(engine.now() + engine.config.retention));
    }

    pub fn id(&self) -> String {
        format!("{}-{}", self.origin.message, self.part)
    }

    pub fn key_from_id(id: &str) -> Option<Key> {
        let (message, part) = id.trim().split_once('-')?;
        let is_part = part.len() <= 16 && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
        is_part.then_some(Key::with_part(Self::COLLECTION, Id::parse(message)?, part.to_ascii_lowercase()))
    }

    pub fn sole_id(message: Id) -> String {
        format!("{message}-{SOLE_PART}")
    }

    pub fn sole_key(message: Id) -> Key {
        Key::with_part(Self::COLLECTION, message, SOLE_PART)
    }
}

impl Record for Delivery {
    const COLLECTION: &'static str = "deliveries";

    fn key(&self) -> Key {
        Key::with_part(Self::COLLECTION, self.origin.message, &self.part)
    }

    fn expires(&self) -> Option<Time> {
        self.expires
    }

    /// Only deliveries in trouble, and orders with a case number, are indexed: the common path pays for no index.
    fn entries(&self) -> Vec<IndexEntry> {
        let mut entries = Vec::new();
        let mut add = |index, partition: &str, sort| {
            entries.push(IndexEntry { index, partition: partition.into(), sort })
        };
        let by_partner = || format!("{}.", self.partner());
        if self.progress.is_failing() {
            add(
                Index::Listing,
                partition::FAILING,
                self.progress.last_tried().unwrap_or_default().sortable(),
            );
            add(
                Index::Standing,
                if self.progress.is_in_tray() { partition::TRAY } else { partition::NOT_IN_TRAY },
                by_partner(),
            );
        }
        match (self.was_exhausted, self.was_rejected) {
            (true, true) => add(Index::Unsettled, partition::EXHAUSTED_AND_REJECTED, by_partner()),
            (true, false) => add(Index::Unsettled, partition::EXHAUSTED, by_partner()),
            (false, true) => add(Index::Unsettled, partition::REJECTED, by_partner()),
            (false, false) => {}
        }
        if let Some(case) = self.order.as_ref().and_then(|order| order.case.as_deref()) {
            add(Index::Cases, partition::CASES, Order::case_sort(case));
        }
        entries
    }
}

/// The partitions of the indexes that deliveries are in.
pub mod partition {
    /// Of `Listing`, by the time of the last attempt.
    pub const FAILING: &str = "failing";
    /// Of `Standing`, by partner and then by age.
    pub const TRAY: &str = "tray";
    pub const NOT_IN_TRAY: &str = "failing";
    /// Of `Unsettled`, by partner.
    pub const EXHAUSTED: &str = "exhausted";
    pub const REJECTED: &str = "rejected";
    pub const EXHAUSTED_AND_REJECTED: &str = "both";
    /// Of `Cases`, by case number and then by age.
    pub const CASES: &str = "cases";
}
