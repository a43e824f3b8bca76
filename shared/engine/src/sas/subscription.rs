//! The subscription record, and looking at it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::Display;
use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::Channel;
use tocsin_core::escalation::Step;
use tocsin_core::text::Language;
use tocsin_core::{Error, Id, Result, Time};
use tocsin_ogc::sas::alert::Format;
use tocsin_queue::Lane;
use tocsin_sensors::Rule;
use tocsin_store::{Index, IndexEntry, Key, Order, Page, Range};
use utoipa::ToSchema;

use crate::mechanisms::job::Job;
use crate::mechanisms::record::{Record, pack};
use crate::{Engine, PageRequest, Recipient};

/// The partition of `Index::Standing` that has the live rules on silence, shortest first.
pub const ON_SILENCE: &str = "silence";
const LONGEST_NOTICE: Duration = Duration::from_hours(14 * 24);

#[derive(Clone, Serialize, Deserialize)]
pub struct Subscription {
    pub id: Id,
    pub owner: Id,
    pub created: Time,
    pub name: String,
    pub rule: Rule,
    pub merge: Option<Duration>,
    /// It merges, or once did. Its matches then all go through the digest, which keeps them in order.
    pub(super) has_digest: bool,
    pub format: Format,
    pub language: Language,
    pub time_zone: Option<String>,
    /// Recipients that others may name too.
    pub to: Vec<Id>,
    /// Only the endpoints on this channel get its first message.
    pub channel: Option<Channel>,
    pub escalation: Vec<Step>,
    /// A recipient made for it: its direct endpoints, or its own room.
    pub(super) own: Option<Id>,
    /// A recipient made for the URL of each other WNS, and the user there.
    pub(super) remote: Vec<(Id, String)>,
    pub room: Option<String>,
    /// None if it asks about silence: the end of such a subscription would look like a sensor that is well.
    pub expires: Option<Time>,
    /// How long before its expiry people are warned.
    pub(super) notice: Duration,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Active,
    /// It is active, and its people have been told that it will expire.
    Expiring,
    Expired,
    Cancelled,
}

impl Subscription {
    pub fn title(&self) -> &str {
        [Some(&self.name), self.rule.sensors.first()]
            .into_iter()
            .flatten()
            .find(|name| !name.is_empty())
            .map_or("Tocsin", |name| name)
    }

    /// Its rule, while that is to be matched.
    pub(super) fn live_rule(&self) -> Option<&Rule> {
        matches!(self.stage, Stage::Active | Stage::Expiring).then_some(&self.rule)
    }

    /// That of the one which posts all of an offering's readings to its room, for the subscribers who share it.
    pub(super) fn id_for_room_of(offering: Id) -> Id {
        Id::derived(&[b"room", &offering.to_bytes()])
    }

    pub(super) fn is_offering_room(&self) -> bool {
        self.room.is_some()
            && self.rule.offering.is_some_and(|offering| self.id == Self::id_for_room_of(offering))
    }

    pub(super) fn shares_offering_room(&self) -> bool {
        self.room.is_some() && self.own.is_none()
    }

    pub(super) fn last_until(&mut self, expires: Time, now: Time) {
        self.expires = self.rule.silent_for.is_none().then_some(expires);
        (self.notice, self.stage) = ((expires.since(now) / 3).min(LONGEST_NOTICE), Stage::Active);
    }

    /// When its next stage is due. An expired one can be renewed for as long as `kept`.
    pub(super) fn due(&self, kept: Duration) -> Option<Time> {
        match self.stage {
            Stage::Active => self.expires.map(|expires| expires.minus(self.notice)),
            Stage::Expiring => self.expires,
            Stage::Expired => self.expires.map(|expires| expires + kept),
            Stage::Cancelled => Some(self.created),
        }
    }

    fn listing(owner: Id) -> String {
        format!("subscriptions-{owner}")
    }
}

impl Record for Subscription {
    const COLLECTION: &'static str = "subscriptions";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn entries(&self) -> Vec<IndexEntry> {
        let listed =
            IndexEntry { index: Index::Listing, partition: Self::listing(self.owner), sort: String::new() };
        let silence = self.live_rule().and_then(|rule| rule.silent_for).map(|length| IndexEntry {
            index: Index::Standing,
            partition: ON_SILENCE.into(),
            sort: (Time::default() + length).sortable(),
        });
        [listed].into_iter().chain(silence).collect()
    }
}

pub fn subscription_key(caller: &Caller, id: &str) -> Result<Key> {
    caller.require(Scope::Subscribe)?;
    Id::parse(id).map(Subscription::key_of).ok_or_else(|| Error::not_found("subscription"))
}

fn is_shown(subscription: &Subscription, caller: &Caller) -> bool {
    caller.manages(subscription.owner)
        && subscription.stage != Stage::Cancelled
        && !subscription.is_offering_room()
}

pub fn managed(job: Option<Job<Subscription>>, caller: &Caller) -> Result<Subscription> {
    job.map(|job| job.work)
        .filter(|found| is_shown(found, caller))
        .ok_or_else(|| Error::not_found("subscription"))
}

impl Engine {
    pub async fn subscription(&self, caller: &Caller, id: &str) -> Result<Subscription> {
        managed(self.load(&subscription_key(caller, id)?).await?.map(|stored| stored.record), caller)
    }

    /// Newest first.
    pub async fn list_subscriptions(&self, caller: &Caller, page: PageRequest) -> Result<Page<Subscription>> {
        caller.require(Scope::Subscribe)?;
        let (index, range) = match caller.oversees_all() {
            true => (None, Range::of(Subscription::COLLECTION)),
            false => (Some(Index::Listing), Range::of(Subscription::listing(caller.id))),
        };
        let weigh = |job: &Job<Subscription>| is_shown(&job.work, caller).then(|| 3 * pack(&job.work).len());
        Ok(self.fill_page(index, range.order(Order::Descending), page, weigh).await?.map(|job| job.work))
    }

    /// The recipient that holds its direct endpoints, and for each other WNS the URL as shown and the user.
    pub async fn subscription_targets(
        &self,
        of: &Subscription,
    ) -> Result<(Option<Recipient>, Vec<(String, String)>)> {
        let own = self.find_many(of.own.filter(|_| of.room.is_none()).as_slice()).await?.pop().flatten();
        let services =
            self.find_many::<Recipient>(&of.remote.iter().map(|(id, _)| *id).collect::<Vec<_>>()).await?;
        let remote = services.iter().zip(&of.remote).filter_map(|(service, (_, user))| {
            Some((service.as_ref()?.contacts().first()?.endpoint.shown(), user.clone()))
        });
        Ok((own, remote.collect()))
    }

    /// Whether any of the recipients that it names still has an endpoint.
    pub async fn reaches_anybody(&self, subscription: &Subscription) -> Result<bool> {
        let ids: Vec<Id> = subscription.own.iter().chain(&subscription.to).take(10).copied().collect();
        let recipients = self.recipients_among(&ids).await?;
        let has_others =
            subscription.room.is_some() || subscription.to.len() > 10 || !subscription.remote.is_empty();
        Ok(has_others
            || !subscription.escalation.is_empty()
            || self.any_leads_somewhere(&recipients, subscription.channel).await?)
    }

    /// One that is cancelled counts as gone, though it is stored until its job has cleared up.
    pub(crate) async fn find_subscription(&self, id: Id) -> Result<Option<Subscription>> {
        let found = self.find::<Job<Subscription>>(id).await?.map(|job| job.work);
        Ok(found.filter(|found| found.stage != Stage::Cancelled))
    }

    /// A subscription is itself the job that moves it on to its next stage.
    pub(super) fn scheduled(&self, subscription: Subscription) -> Job<Subscription> {
        match subscription.due(self.config.retention) {
            Some(due) => Job::new(subscription, Lane::Bulk, due.max(self.now())),
            None => Job::resting(subscription),
        }
    }
}
