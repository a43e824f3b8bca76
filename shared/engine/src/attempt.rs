//! The delivery job: one attempt, recorded together with the next state.

use async_trait::async_trait;
use tocsin_channels::Letter;
use tocsin_core::delivery::{Attempt, Failure, Outcome, Reason, State};
use tocsin_core::endpoint::Channel;
use tocsin_core::{Result, SigningSecret, Time};
use tocsin_queue::{Destination, Lane};
use tocsin_store::Expect;

use crate::delivery::{Delivery, Hold};
use crate::follow_up::Prod;
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::{Claim, Next, Work};
use crate::messages::Kept;
use crate::receipts::{Provider, Tracking};
use crate::{Engine, Event, Grounds, Recipient};

struct Tried {
    outcome: Outcome,
    /// A partner's status and body.
    answer: Option<(u16, Kept)>,
    /// Who may send receipts for it, and what those will call it.
    tracking: Option<(Provider, String)>,
}

/// Why a turn made no attempt.
pub enum Untried {
    Cancelled(Reason, &'static str),
    /// It uses no retry.
    Waits(Lane, Time, Option<Hold>),
}

impl Tried {
    fn failed(reason: Reason, detail: &str) -> Self {
        Outcome::Failed(Failure::new(reason, detail)).into()
    }
}

impl From<Outcome> for Tried {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, answer: None, tracking: None }
    }
}

impl Untried {
    fn apply(&self, engine: &Engine, delivery: &mut Delivery, commit: &mut Commit) -> Next {
        match self {
            Self::Cancelled(reason, detail) => {
                delivery.progress.cancel(*reason, detail);
                commit.events.push(Event::Cancelled { delivery: delivery.id(), reason: *reason });
                delivery.settle(engine, commit);
                // One of several says nothing of whether the others were reached.
                let was_the_only = delivery.content.is_some() && *reason != Reason::Superseded;
                Prod::hurry(engine, commit, delivery.origin.thread.filter(|_| was_the_only));
                Next::Rest
            }
            Self::Waits(lane, until, hold) => {
                delivery.hold.clone_from(hold);
                Next::At(*lane, *until)
            }
        }
    }
}

#[async_trait]
impl Work for Delivery {
    fn destination(&self) -> Destination {
        let (channel, address) = (self.endpoint.channel, &self.endpoint.address);
        if self.order.is_some() {
            return Destination::receiver(address);
        } else if channel.has_provider() {
            return Destination::service(channel.name());
        }
        // URLs that differ only in their query reach the same program.
        Destination::receiver(address.split('?').next().unwrap_or(address))
    }

    async fn run(engine: &Engine, mut claim: Claim<Self>) -> Result<()> {
        let started = claim.interrupted.unwrap_or(engine.now());
        let Tried { outcome, answer, tracking } = match engine.try_once(&claim).await? {
            Ok(tried) => tried,
            Err(untried) => {
                return engine
                    .finish(claim, |delivery, commit| untried.apply(engine, delivery, commit))
                    .await;
            }
        };
        let reason = if let Outcome::Failed(failure) = &outcome { Some(failure.reason) } else { None };
        std::mem::take(&mut claim.slot).release(reason.is_none());
        let attempt = Attempt { started, ended: engine.now(), outcome };
        let record = |delivery: &mut Self, commit: &mut Commit| {
            if let Some(order) = delivery.order.as_mut().filter(|_| answer.is_some()) {
                order.answer.clone_from(&answer);
            }
            if let Some((provider, reference)) = &tracking {
                let until = engine.now() + engine.config.retention;
                commit.put(&Tracking::new(*provider, reference, delivery, until), Expect::Anything);
            }
            if reason.is_some() && delivery.progress.state == State::Pending {
                Prod::hurry(engine, commit, delivery.origin.thread);
            }
            delivery.hold = None;
            let due = delivery
                .progress
                .record(attempt.clone(), &engine.config.schedule.for_channel(delivery.endpoint.channel));
            delivery.settle(engine, commit);
            commit.events.push(Event::Attempted {
                delivery: delivery.id(),
                channel: delivery.endpoint.channel,
                state: delivery.progress.state,
                number: delivery.progress.attempts.len(),
                reason,
                took: attempt.ended.since(attempt.started),
            });
            due.map_or(Next::Rest, |due| Next::At(Lane::Bulk, due))
        };
        engine.finish(claim, record).await
    }
}

impl Engine {
    async fn try_once(&self, claim: &Claim<Delivery>) -> Result<Result<Tried, Untried>> {
        let delivery = claim.work();
        if claim.interrupted.is_some() {
            return Ok(Ok(Outcome::interrupted().into()));
        }
        let Some(order) = &delivery.order else { return self.attempt(delivery, claim.lane()).await };
        if let Some(untried) = self.admit(delivery, claim.lane(), false).await? {
            return Ok(Err(untried));
        }
        let mut answer = None;
        let outcome = self.forward(delivery, order, &mut answer).await?;
        Ok(Ok(Tried { outcome, answer, tracking: None }))
    }

    async fn attempt(&self, delivery: &Delivery, lane: Lane) -> Result<Result<Tried, Untried>> {
        let (holders, channel) = (self.holders_of(delivery).await?, delivery.endpoint.channel);
        // A callback belongs to no recipient.
        if holders.is_empty() && !delivery.holders.is_empty() {
            return Ok(Err(Untried::Cancelled(Reason::EndpointRemoved, "the endpoint was removed")));
        }
        if self.is_step_too_late(delivery.origin).await? {
            return Ok(Err(Untried::Cancelled(Reason::Superseded, "it was acknowledged, or is over")));
        }
        let message = self.message_of(delivery).await?;
        if let Some(all_clear) = &message.all_clear
            && let Some(untried) = self.hold_all_clear(all_clear, delivery).await?
        {
            return Ok(Err(untried));
        }
        // Before anything can hold it back, so that the sender sees who has yet to answer.
        let links = self.links_for(delivery, &holders).await?;
        // An address that was bad may be good again, and an alarm is worth finding out.
        match self
            .suspension_for(&delivery.endpoint, delivery.origin.list)
            .await?
            .filter(|_| !delivery.origin.is_alarm())
        {
            Some(found) if found.grounds == Grounds::Unsubscribed => {
                return Ok(Err(Untried::Cancelled(Reason::Unsubscribed, "its reader has unsubscribed")));
            }
            Some(found) => {
                return Ok(Ok(Tried::failed(
                    Reason::Suspended,
                    &format!("since {}: {}", found.since, found.grounds),
                )));
            }
            None => {}
        }
        let gateway = self.find_gateway(channel).await?;
        if let Some(untried) = self.admit(delivery, lane, gateway.is_some()).await? {
            return Ok(Err(untried));
        }
        if channel == Channel::Inbox {
            let link = links.invitation.map(|invitation| invitation.link);
            return self.put_in_inbox(delivery, &message, link).await.map(|()| Ok(Outcome::Delivered.into()));
        }
        if let Some(token) = delivery.read_token {
            self.grant_reading(token, &message).await?;
        }
        let held = holders.iter().filter_map(|holder| holder.contact_at(&delivery.endpoint));
        let secrets: Vec<SigningSecret> = held.filter_map(|contact| contact.secret.clone()).collect();
        let letter = Letter {
            id: &delivery.id(),
            address: &delivery.endpoint.address,
            short: &message.short,
            content_type: &message.content_type,
            body: &message.body,
            secrets: &secrets,
            read_token: delivery.read_token,
            link: message.link.as_deref(),
            invitation: links.invitation.as_ref(),
            unsubscribe: links.unsubscribe.as_deref(),
            now: self.now(),
        };
        let (outcome, provider) = match &gateway {
            Some(gateway) => (
                self.ports.senders.send_by_gateway(channel, gateway, &self.config.sms, &letter).await,
                gateway.receipts.as_ref().map(|_| Provider::Gateway(channel)),
            ),
            None => (
                self.ports.senders.send(channel, &letter).await,
                self.ports.senders.gives_receipts(channel).then_some(Provider::Aws),
            ),
        };
        let reference = match &outcome {
            Outcome::Accepted(reference) => Some(reference.clone()),
            // A gateway that answered too late may still report it under our own id.
            _ => gateway.and_then(|gateway| gateway.receipts?.reference(letter.id, "")),
        };
        Ok(Ok(Tried { outcome, answer: None, tracking: provider.zip(reference) }))
    }

    /// Some of the recipients that still hold the endpoint. Each of these signs a webhook.
    async fn holders_of(&self, delivery: &Delivery) -> Result<Vec<Recipient>> {
        for ids in delivery.holders.chunks(Delivery::HOLDERS_AT_ONCE) {
            let found = self.find_many::<Recipient>(ids).await?.into_iter().flatten();
            let holders: Vec<Recipient> =
                found.filter(|one| one.contact_at(&delivery.endpoint).is_some()).collect();
            if !holders.is_empty() {
                return Ok(holders);
            }
        }
        Ok(Vec::new())
    }
}
