//! The chat rooms of offerings and subscriptions, and what sensors say in them.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tocsin_channels::xmpp::{Audience, Heard, Post, Watched};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::delivery::{Failure, Reason};
use tocsin_core::endpoint::{Channel, Endpoint};
use tocsin_core::{Code, Error, Id, Result, Time, limits};
use tocsin_ogc::sas::alert::{self, Format};
use tocsin_ogc::{exception, malformed};
use tocsin_queue::{Destination, Lane};
use tocsin_store::{Expect, Index, Key, Range};
use tocsin_xml::Document;

use super::catalogue::{Advertisement, SPEAKERS};
use super::filing::refile;
use super::observe::Source;
use super::offerings::WITH_SPEAKERS;
use super::{Offering, Subscription};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::Record;
use crate::{Contact, Engine, PageRequest, Reach, Recipient};

/// Time for an index to catch up.
const MUTING_DELAY: Duration = Duration::from_secs(5);

/// How far an offering's room has been read.
#[derive(Serialize, Deserialize)]
struct Bookmark {
    offering: Id,
    cursor: String,
}

impl Record for Bookmark {
    const COLLECTION: &'static str = "bookmarks";

    fn key(&self) -> Key {
        Self::key_of(self.offering)
    }
}

/// The job that takes an account's voice in a room away, unless another sensor still speaks through it.
#[derive(Serialize, Deserialize)]
pub struct Muting {
    id: Id,
    offering: Id,
    speaker: String,
}

impl Muting {
    pub(super) fn start(commit: &mut Commit, old: &Advertisement, now: Time) {
        if let Some(speaker) = old.speaker.clone() {
            let muting = Self { id: Id::new(now), offering: old.sensor.offering, speaker };
            commit.put(&Job::new(muting, Lane::Bulk, now + MUTING_DELAY), Expect::Anything);
        }
    }
}

impl Record for Muting {
    const COLLECTION: &'static str = "mutings";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }
}

#[async_trait]
impl Work for Muting {
    fn destination(&self) -> Destination {
        Destination::service("mutings")
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        let Self { offering, speaker, .. } = claim.work();
        let others = Range::of(SPEAKERS).starting_with(&Advertisement::speaker_sort(*offering, speaker));
        let room = engine.find::<Offering>(*offering).await?.and_then(|offering| offering.room);
        let muted = match (room, engine.first_mark(Index::Standing, others).await?) {
            (Some(room), None) => {
                engine.ports.senders.in_rooms(|rooms| rooms.set_voice(&room, speaker, false)).await
            }
            _ => Ok(()),
        };
        let is_down =
            muted.is_err_and(|failure| matches!(failure.reason, Reason::Connection | Reason::Timeout));
        let later = engine.now() + Duration::from_mins(10);
        engine.finish(claim, |_, _| if is_down { Next::At(Lane::Bulk, later) } else { Next::Delete }).await
    }
}

fn room_failure(failure: Failure) -> Error {
    Error::new(Code::Unavailable, format!("the chat room cannot be set up: {}", failure.detail))
}

fn room_recipient(id: Id, subscription: &Subscription, room: &str) -> Recipient {
    let contact =
        Contact { endpoint: Endpoint { channel: Channel::Xmpp, address: room.into() }, secret: None };
    let (owner, created, name) = (subscription.owner, subscription.created, subscription.name.clone());
    Recipient { id, owner, created, name, reach: Reach::Contacts(vec![contact]) }
}

impl Engine {
    pub async fn watched_rooms(&self, caller: &Caller) -> Result<Vec<Watched>> {
        caller.require(Scope::Bridge)?;
        let (range, all) = (Range::of(WITH_SPEAKERS), PageRequest::first(limits::OFFERINGS));
        let offerings =
            self.fill_page::<Offering>(Some(Index::Standing), range, all, |_| Some(0)).await?.items;
        let bookmarks =
            self.find_many::<Bookmark>(&offerings.iter().map(|one| one.id).collect::<Vec<_>>()).await?;
        let watched = offerings.into_iter().zip(bookmarks).filter_map(|(offering, bookmark)| {
            Some(Watched {
                offering: offering.id.to_string(),
                room: offering.room?,
                cursor: bookmark.map(|at| at.cursor),
            })
        });
        Ok(watched.collect())
    }

    /// Says for each post why it is refused, if it is, as an exception report.
    pub async fn hear_in_room(
        &self,
        caller: &Caller,
        offering: &str,
        heard: Heard,
    ) -> Result<Vec<Option<String>>> {
        caller.require(Scope::Bridge)?;
        let offering = Id::parse(offering).ok_or_else(|| Error::not_found("offering"))?;
        limits::check("the cursor", heard.cursor.len(), limits::ADDRESS_BYTES, "bytes")?;
        limits::check("the list", heard.posts.len(), limits::PAGE_ITEMS, "posts")?;
        self.layout(offering).await?;
        let mut refusals = Vec::new();
        for post in &heard.posts {
            refusals.push(match self.hear_post(offering, post).await {
                Err(error) if error.code.status() >= 500 => return Err(error),
                taken => taken.err().map(|error| exception::report(&error)),
            });
        }
        let bookmark = Bookmark { offering, cursor: heard.cursor };
        self.commit_new(Commit::of(&bookmark, Expect::Anything)).await.map(|()| refusals)
    }

    async fn hear_post(&self, offering: Id, post: &Post) -> Result<()> {
        let alerts = alert::read(Document::parse(&post.body).map_err(malformed)?.root())?;
        let observations = alerts.into_iter().map(|alert| alert.into_observation(&self.config.time_zone));
        let observations = observations.collect::<Result<Vec<_>>>()?;
        self.observe_from(Source::Room(offering, &post.from), &observations, &|_| "Alert".into())
            .await
            .map(drop)
    }

    /// None if there is no service of rooms. A name is stored only once its room is there, or a client that joined
    /// would make the room and own it.
    pub(super) async fn offering_room(&self, id: Id, checks: bool) -> Result<Option<String>> {
        let Some(service) = &self.config.rooms else { return Ok(None) };
        let named = self
            .find::<Offering>(id)
            .await?
            .and_then(|offering| offering.room)
            .filter(|room| service.holds(room));
        if named.is_some() && !checks {
            return Ok(named);
        }
        let room = named.unwrap_or_else(|| service.new_room());
        self.ports.senders.in_rooms(|rooms| rooms.open(&room)).await.map_err(room_failure)?;
        let name = |offering: Option<Offering>, _: &mut _| {
            let unnamed =
                offering.filter(|offering| !offering.room.as_ref().is_some_and(|room| service.holds(room)));
            Ok(unnamed.map(|offering| Offering { room: Some(room.clone()), ..offering }))
        };
        self.update(&Offering::key_of(id), name).await?;
        Ok(self.find::<Offering>(id).await?.and_then(|offering| offering.room))
    }

    pub(super) async fn give_voice(&self, offering: Id, speaker: &str) -> Result<()> {
        let no_rooms = || Error::new(Code::ChannelNotConfigured, "this Tocsin has no XMPP rooms").at("xmpp");
        let room = self.offering_room(offering, true).await?.ok_or_else(no_rooms)?;
        self.ports
            .senders
            .in_rooms(|rooms| rooms.set_voice(&room, speaker, true))
            .await
            .map_err(room_failure)?;
        let mark = |found: Option<Offering>, _: &mut _| {
            Ok(found
                .filter(|found| !found.has_speakers)
                .map(|found| Offering { has_speakers: true, ..found }))
        };
        self.update(&Offering::key_of(offering), mark).await.map(drop)
    }

    /// Gives it its offering's room, or one of its own, which then is a recipient to store with it.
    pub(super) async fn furnish_room(&self, subscription: &mut Subscription) -> Result<Option<Recipient>> {
        let Some(service) = &self.config.rooms else { return Ok(None) };
        let is_plain = subscription.format == Format::Basic && subscription.merge.is_none();
        if let Some(offering) = subscription.rule.whole_offering().filter(|_| is_plain) {
            subscription.room = self.offering_room(offering, true).await?;
            return self.keep_offering_room_fed(subscription).await.map(|()| None);
        }
        let room = service.new_room();
        self.ports.senders.in_rooms(|rooms| rooms.open(&room)).await.map_err(room_failure)?;
        let recipient = room_recipient(Id::new(self.now()), subscription, &room);
        (subscription.own, subscription.room) = (Some(recipient.id), Some(room));
        Ok(Some(recipient))
    }

    /// Has readings that come by HTTP posted in the room that `sharer` shares, once for all who share it.
    pub(super) async fn keep_offering_room_fed(&self, sharer: &Subscription) -> Result<()> {
        let (Some(offering), Some(room), Some(until)) = (sharer.rule.offering, &sharer.room, sharer.expires)
        else {
            return Ok(());
        };
        let id = Subscription::id_for_room_of(offering);
        let extend = |job: Option<Job<Subscription>>, commit: &mut Commit| {
            let old = job.map(|job| job.work);
            let until = old.as_ref().and_then(|old| old.expires).map_or(until, |expires| expires.max(until));
            // Nobody but operators may learn the recipient's id, with which anything could be posted there.
            let own = old.as_ref().and_then(|old| old.own).unwrap_or_else(|| Id::new(self.now()));
            let (owner, name, to, channel, escalation) = Default::default();
            let mut feeder =
                Subscription { id, owner, name, to, channel, escalation, own: Some(own), ..sharer.clone() };
            feeder.last_until(until, self.now());
            commit.put(&room_recipient(own, &feeder, room), Expect::Anything);
            refile(
                commit,
                id,
                old.as_ref().and_then(Subscription::live_rule),
                feeder.live_rule(),
                self.now(),
            );
            Ok(Some(self.scheduled(feeder)))
        };
        self.update(&Subscription::key_of(id), extend).await.map(drop)
    }
}

/// For a process that listens to the rooms itself.
#[async_trait]
impl Audience for Engine {
    async fn rooms(&self) -> Result<Vec<Watched>> {
        self.watched_rooms(&Caller::admin("")).await
    }

    async fn hear(&self, offering: &str, heard: Heard) -> Result<Vec<Option<String>>> {
        self.hear_in_room(&Caller::admin(""), offering, heard).await
    }
}
