//! The end of a subscription. A job ends it, not the clock, so that it cannot lapse before its people are warned.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tocsin_core::{Error, Id, Result, Time, Token};
use tocsin_queue::{Destination, Lane};
use tocsin_store::{Expect, Key};

use super::filing::refile;
use super::{Digest, Stage, Subscription};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::Record;
use crate::{Engine, Recipient};

const RENEW: &str = "renew";

/// What the link in a warning unlocks, stored under the token's hash.
#[derive(Serialize, Deserialize)]
struct RenewalGrant {
    id: Id,
    subscription: Id,
    until: Time,
}

impl Record for RenewalGrant {
    const COLLECTION: &'static str = "renewals";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.until)
    }
}

#[async_trait]
impl Work for Subscription {
    fn destination(&self) -> Destination {
        Destination::service("subscriptions")
    }

    async fn run(engine: &Engine, mut claim: Claim<Self>) -> Result<()> {
        let (subscription, mut commit, now) = (claim.work_mut(), Commit::default(), engine.now());
        match subscription.stage {
            Stage::Active => {
                // A warning that is late still leaves time to act on it.
                subscription.expires = subscription.expires.max(Some(now + subscription.notice / 2));
                subscription.stage = Stage::Expiring;
                engine.warn_people(subscription, &mut commit).await?;
            }
            Stage::Expiring => {
                refile(&mut commit, subscription.id, Some(&subscription.rule), None, now);
                subscription.stage = Stage::Expired;
                engine.warn_people(subscription, &mut commit).await?;
            }
            Stage::Expired => subscription.stage = Stage::Cancelled,
            Stage::Cancelled => {
                engine.clear_up(subscription, &mut commit).await;
                return engine.try_finish(claim, commit, Next::Delete).await.map(drop);
            }
        }
        let next = subscription
            .due(engine.config.retention)
            .map_or(Next::Rest, |due| Next::At(Lane::Bulk, due.max(now)));
        // Whoever edits a subscription schedules it anew, so there is nothing to try again.
        engine.try_finish(claim, commit, next).await.map(drop)
    }
}

impl Engine {
    /// Needs no key. A token that never was looks the same as one that has expired.
    pub async fn subscription_by_token(&self, token: &str) -> Result<Subscription> {
        let missing = || Error::not_found("link");
        let grant: RenewalGrant =
            self.find(Token::parse(token).ok_or_else(missing)?.id_for(RENEW)).await?.ok_or_else(missing)?;
        self.find_subscription(grant.subscription).await?.ok_or_else(missing)
    }

    /// Does nothing to one that is not about to end, so a link cannot shorten a subscription.
    pub async fn renew_by_token(&self, token: &str) -> Result<Subscription> {
        let (found, expires) =
            (self.subscription_by_token(token).await?, self.now() + self.config.subscription_lifetime);
        let renew = |job: Option<Job<Subscription>>, commit: &mut Commit| {
            let ending = job
                .map(|job| job.work)
                .filter(|found| matches!(found.stage, Stage::Expiring | Stage::Expired));
            Ok(ending.map(|ending| self.renewed(ending, expires, commit)))
        };
        Ok(self.update(&found.key(), renew).await?.map_or(found, |job| job.work))
    }

    async fn warn_people(&self, subscription: &Subscription, commit: &mut Commit) -> Result<()> {
        let (token, expires) = (Token::random(), subscription.expires.unwrap_or_default());
        let (name, time) = (subscription.title(), self.wording(subscription).time(expires));
        let words = match subscription.stage {
            Stage::Expired => subscription.language.pick(
                format!("Your subscription '{name}' has ended. You get no alerts until it is renewed."),
                format!("您的订阅“{name}”已到期，续订前不会再收到警报。"),
            ),
            _ => subscription.language.pick(
                format!("Your subscription '{name}' ends at {time}. Renew it to go on getting alerts."),
                format!("您的订阅“{name}”将于 {time} 到期，请续订以继续接收警报。"),
            ),
        };
        let (link, before) =
            (self.config.url.as_ref().map(|url| format!("{url}/r/{}", token.reveal())), commit.writes());
        self.tell_words(commit, &self.audience(subscription).await?.people(), words, link).await?;
        if commit.writes() > before {
            let (id, until) = (token.id_for(RENEW), expires + self.config.retention);
            commit.put(&RenewalGrant { id, subscription: subscription.id, until }, Expect::Anything);
        }
        Ok(())
    }

    async fn clear_up(&self, subscription: &Subscription, commit: &mut Commit) {
        let is_own = !subscription.shares_offering_room() && !subscription.is_offering_room();
        if let Some(room) = subscription.room.as_ref().filter(|_| is_own)
            && let Err(failure) = self.ports.senders.in_rooms(|rooms| rooms.close(room)).await
        {
            tracing::warn!(cause = failure.detail, "a subscription's room stays on the XMPP server, empty");
        }
        for &made in subscription.own.iter().chain(subscription.remote.iter().map(|(id, _)| id)) {
            commit.delete(Recipient::key_of(made), Expect::Anything);
            Self::close_log(commit, made);
        }
        commit.delete(Digest::key_of(subscription.id), Expect::Anything);
        // That of an offering's room has an id that will be used again.
        if !subscription.is_offering_room() {
            Self::close_log(commit, subscription.id);
        }
    }
}
