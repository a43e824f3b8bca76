//! Subscribing, and changing, renewing and cancelling a subscription.

use std::sync::Arc;
use std::time::Duration;

use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::Channel;
use tocsin_core::escalation::Step;
use tocsin_core::hours::parse_zone;
use tocsin_core::text::{self, Language};
use tocsin_core::{Error, Id, Result, Time, limits};
use tocsin_ogc::sas::alert::Format;
use tocsin_sensors::{Rule, Structure};
use tocsin_store::{Expect, Key};

use super::catalogue::{Advertisement, unknown_sensor};
use super::filing::refile;
use super::subscription::{managed, subscription_key};
use super::{Layout, Offering, Stage, Subscription};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::Job;
use crate::{Act, Engine, NewEndpoint, Recipient};

const LONGEST_MERGE: Duration = Duration::from_hours(1);

#[derive(Clone, Default)]
pub struct NewSubscription {
    pub name: String,
    /// Among its sensors, the id of an offering stands for that offering.
    pub rule: Rule,
    pub merge: Option<Duration>,
    pub format: Format,
    pub language: Language,
    pub time_zone: Option<String>,
    pub to: Vec<String>,
    pub channel: Option<Channel>,
    pub escalation: Vec<Step>,
    pub endpoints: Vec<NewEndpoint>,
    /// The URL of another WNS, and a user's id there.
    pub remote: Vec<(String, String)>,
    pub expires: Option<Time>,
}

/// What replaces a subscription with itself.
impl From<&Subscription> for NewSubscription {
    fn from(stored: &Subscription) -> Self {
        let Subscription { name, rule, merge, format, language, time_zone, to, channel, escalation, .. } =
            stored.clone();
        let to = to.iter().map(Id::to_string).collect();
        Self { name, rule, merge, format, language, time_zone, to, channel, escalation, ..Self::default() }
    }
}

impl Engine {
    /// With no recipient it gets a room, if there is a service of rooms.
    pub async fn subscribe(&self, caller: &Caller, new: NewSubscription) -> Result<Subscription> {
        let mut subscription = self.draw_up(caller, &new).await?;
        let mut recipients: Vec<Recipient> = Vec::new();
        if !new.endpoints.is_empty() {
            let own = self.new_recipient(caller, &subscription.name, &new.endpoints).await?;
            subscription.own = Some(recipients.push_mut(own).id);
        }
        limits::check("the subscription", new.remote.len(), limits::REMOTE_USERS, "users of other services")?;
        for (url, user) in new.remote {
            let (secret, place) = (None, "WNSURL".into());
            let endpoint =
                NewEndpoint { channel: Channel::Http, address: url, secret, plus_is_implied: false, place };
            let service =
                recipients.push_mut(self.new_recipient(caller, &subscription.name, &[endpoint]).await?);
            subscription.remote.push((service.id, text::name(&user)?));
        }
        if recipients.is_empty() && subscription.to.is_empty() && subscription.escalation.is_empty() {
            recipients.extend(self.furnish_room(&mut subscription).await?);
        }
        let mut commit = Commit::default();
        recipients.iter().for_each(|recipient| _ = commit.put(recipient, Expect::Absent));
        refile(&mut commit, subscription.id, None, subscription.live_rule(), self.now());
        commit.put(&self.scheduled(subscription.clone()), Expect::Absent);
        self.audit_subscription(&mut commit, caller, Act::Created, &subscription);
        self.commit_new(commit).await.map(|()| subscription)
    }

    /// Replaces all but its direct endpoints, its users of other services and its room, and renews it. What it
    /// remembers of each sensor stays, so an alert that is in force is not repeated.
    pub async fn change_subscription(
        &self,
        caller: &Caller,
        id: &str,
        new: NewSubscription,
    ) -> Result<Subscription> {
        if !new.endpoints.is_empty() || !new.remote.is_empty() {
            return Err(Error::invalid(
                "direct endpoints cannot be replaced here; change their recipient instead",
            ));
        }
        let drawn = self.draw_up(caller, &new).await?;
        let replace = |job, commit: &mut Commit| {
            let old = managed(job, caller)?;
            if old.shares_offering_room()
                && (&old.rule, old.merge, old.format) != (&drawn.rule, drawn.merge, drawn.format)
            {
                return Err(Error::invalid(
                    "it shares its offering's room, which cannot be filtered; subscribe anew",
                ));
            }
            refile(commit, old.id, old.live_rule(), drawn.live_rule(), self.now());
            let Subscription { id, owner, created, own, remote, room, .. } = old;
            let has_digest = old.has_digest || drawn.has_digest;
            let changed = Subscription { id, owner, created, own, remote, room, has_digest, ..drawn.clone() };
            self.audit_subscription(commit, caller, Act::Changed, &changed);
            Ok(Some(self.scheduled(changed)))
        };
        self.keep_up(self.update(&subscription_key(caller, id)?, replace).await?).await
    }

    /// One that has expired can be renewed for as long as deliveries are kept.
    pub async fn renew_subscription(
        &self,
        caller: &Caller,
        id: &str,
        until: Option<Time>,
    ) -> Result<Subscription> {
        let expires = self.expiry(until, self.config.subscription_lifetime)?;
        let renew = |job, commit: &mut Commit| Ok(Some(self.renewed(managed(job, caller)?, expires, commit)));
        self.keep_up(self.update(&subscription_key(caller, id)?, renew).await?).await
    }

    /// It matches nothing more from now on; a job then clears up after it.
    pub async fn cancel_subscription(&self, caller: &Caller, id: &str) -> Result<()> {
        let cancel = |job, commit: &mut Commit| {
            let old = managed(job, caller)?;
            refile(commit, old.id, old.live_rule(), None, self.now());
            self.audit_subscription(commit, caller, Act::Removed, &old);
            Ok(Some(self.scheduled(Subscription { stage: Stage::Cancelled, ..old })))
        };
        self.update(&subscription_key(caller, id)?, cancel).await.map(drop)
    }

    pub(super) fn renewed(
        &self,
        mut subscription: Subscription,
        expires: Time,
        commit: &mut Commit,
    ) -> Job<Subscription> {
        refile(commit, subscription.id, subscription.live_rule(), Some(&subscription.rule), self.now());
        subscription.last_until(expires, self.now());
        self.scheduled(subscription)
    }

    /// Checks a rule against what is advertised, and spells out what it leaves unsaid.
    pub(super) async fn settle_rule(&self, mut rule: Rule) -> Result<Rule> {
        let (named, layouts) = self.resolve_names(&mut rule).await?;
        if rule.offering.is_some() || !named.is_empty() {
            rule.settle(&layouts.iter().map(|layout| &layout.structure).collect::<Vec<_>>())?;
        } else {
            let settled = |offerings: &[Offering]| {
                let (mut rule, structures) =
                    (rule.clone(), offerings.iter().map(|offering| &offering.structure));
                rule.settle(&structures.collect::<Vec<&Structure>>()).map(|()| rule)
            };
            let all = self.all_offerings().await?;
            // An offering whose sensors have all gone must not leave a unit in doubt.
            rule = match settled(&all) {
                Err(refusal) if all.len() > 1 => settled(&self.in_use(all).await?).map_err(|_| refusal)?,
                settled => settled?,
            };
        }
        for (Advertisement { sensor, .. }, layout) in named.iter().zip(&layouts) {
            rule.require_to_suit(sensor, &layout.structure)?;
        }
        Ok(rule)
    }

    /// The sensors that a rule names, and their layouts or else its offering's.
    async fn resolve_names(&self, rule: &mut Rule) -> Result<(Vec<Advertisement>, Vec<Arc<Layout>>)> {
        limits::check("the subscription", rule.sensors.len(), limits::SENSORS_PER_SUBSCRIPTION, "sensors")?;
        let typed = std::mem::take(&mut rule.sensors);
        let keys: Vec<Key> = typed.iter().map(|id| Advertisement::key_for(id)).collect();
        let (mut named, mut layouts) = (Vec::new(), Vec::new());
        for (id, found) in typed.iter().zip(self.load_many::<Advertisement>(&keys).await?) {
            match (found, Id::parse(id).filter(|_| typed.len() == 1 && rule.offering.is_none())) {
                (Some(found), _) => {
                    layouts.push(self.layout(found.sensor.offering).await?);
                    rule.sensors.push(named.push_mut(found).sensor.id.clone());
                }
                (None, Some(offering)) if self.find::<Offering>(offering).await?.is_some() => {
                    rule.offering = Some(offering)
                }
                (None, _) => return Err(unknown_sensor(id).at("sensors")),
            }
        }
        if let Some(offering) = rule.offering.filter(|_| named.is_empty()) {
            let unknown =
                || Error::invalid(format!("there is no offering with the id {offering}")).at("offering");
            self.find::<Offering>(offering).await?.ok_or_else(unknown)?;
            layouts.push(self.layout(offering).await?);
        }
        Ok((named, layouts))
    }

    async fn draw_up(&self, caller: &Caller, new: &NewSubscription) -> Result<Subscription> {
        caller.require(Scope::Subscribe)?;
        limits::check("to", new.to.len(), limits::RECIPIENTS_PER_MESSAGE, "recipients")?;
        if new.merge.is_some_and(|merge| merge > LONGEST_MERGE) {
            return Err(Error::invalid("alerts are merged for at most an hour").at("merge"));
        } else if new.expires.is_some() && new.rule.silent_for.is_some() {
            return Err(
                Error::invalid("a subscription that asks about silence does not expire").at("expires")
            );
        }
        self.require_channels(new.channel.into_iter().collect()).await?;
        new.time_zone.as_deref().map(parse_zone).transpose().map_err(|error| error.at("time_zone"))?;
        let (created, (own, remote, room, expires, notice)) = (self.now(), Default::default());
        let mut subscription = Subscription {
            id: Id::new(created),
            owner: caller.id,
            created,
            name: text::name(&new.name).map_err(|error| error.at("name"))?,
            rule: self.settle_rule(new.rule.clone()).await?,
            merge: new.merge,
            has_digest: new.merge.is_some(),
            format: new.format,
            language: new.language,
            time_zone: new.time_zone.clone(),
            to: self.known_recipients(&new.to).await?.iter().map(|recipient| recipient.id).collect(),
            channel: new.channel,
            escalation: self.checked_steps(&new.escalation).await?,
            own,
            remote,
            room,
            expires,
            notice,
            stage: Stage::Active,
        };
        let expires = self
            .expiry(new.expires, self.config.subscription_lifetime)
            .map_err(|error| error.at("expires"))?;
        subscription.last_until(expires, created);
        Ok(subscription)
    }

    /// The room that it shares must last as long as it does.
    async fn keep_up(&self, stored: Option<Job<Subscription>>) -> Result<Subscription> {
        let subscription = stored.ok_or_else(|| Error::not_found("subscription"))?.work;
        if subscription.shares_offering_room() {
            self.keep_offering_room_fed(&subscription).await?;
        }
        Ok(subscription)
    }

    fn audit_subscription(
        &self,
        commit: &mut Commit,
        caller: &Caller,
        act: Act,
        subscription: &Subscription,
    ) {
        let subject = format!("{} {}", subscription.name, subscription.id);
        self.audit_if_operator(commit, caller, act, "subscription", &subject);
    }
}
