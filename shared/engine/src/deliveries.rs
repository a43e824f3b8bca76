//! Looking at one delivery, resending it and discarding it.

use futures_util::{StreamExt, stream};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::delivery::{Attempt, Outcome, Progress, Reason, State};
use tocsin_core::endpoint::Channel;
use tocsin_core::{Code, Error, Id, Result, Time, limits, text};
use tocsin_queue::Lane;
use tocsin_store::Key;

use crate::delivery::{Action, Delivery, Hold};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::Job;
use crate::{Act, Engine};

#[derive(Clone, Debug)]
pub struct DeliveryView {
    pub id: String,
    pub message: Id,
    pub accepted: Time,
    pub channel: Channel,
    pub title: String,
    /// The recipient and its address, without credentials. Someone who was only given an id to notify sees neither.
    pub recipient: Option<Id>,
    pub address: Option<String>,
    pub order: Option<OrderView>,
    pub waiting_for: Option<Hold>,
    /// The message whose replies and escalation it belongs to.
    pub thread: Option<Id>,
    pub progress: Progress,
    pub actions: Vec<Action>,
    pub next_attempt: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct OrderView {
    pub from: String,
    pub to: String,
    pub interface: String,
    pub case: Option<String>,
}

impl DeliveryView {
    pub(crate) fn new(job: Job<Delivery>, caller: &Caller) -> Self {
        let (next_attempt, mut delivery) = (job.due(), job.work);
        let sees_address = delivery.shows_address_to(caller);
        for attempt in delivery.progress.attempts.iter_mut().filter(|_| !sees_address) {
            if let Outcome::Failed(tocsin_core::delivery::Failure { detail, .. })
            | Outcome::Accepted(detail) = &mut attempt.outcome
            {
                detail.clear();
            }
        }
        delivery
            .progress
            .receipt
            .iter_mut()
            .filter(|_| !sees_address)
            .for_each(|(.., words)| words.detail.clear());
        let waiting_for = delivery
            .waiting_for()
            .map(|order| Hold::Delivery(Delivery::sole_id(order)))
            .or(delivery.hold.take());
        Self {
            id: delivery.id(),
            message: delivery.origin.message,
            accepted: delivery.origin.accepted,
            channel: delivery.endpoint.channel,
            title: delivery.title().to_owned(),
            recipient: delivery.holders.first().copied().filter(|_| sees_address),
            address: (sees_address && delivery.order.is_none()).then(|| delivery.endpoint.shown()),
            thread: delivery.origin.thread.map(|threading| threading.thread),
            order: delivery.order.map(|order| OrderView {
                from: order.from,
                to: order.to,
                interface: order.interface,
                case: order.case,
            }),
            waiting_for: waiting_for.filter(|_| !delivery.progress.state.is_resolved()),
            progress: delivery.progress,
            actions: delivery.actions,
            next_attempt,
        }
    }
}

pub fn require_follower(caller: &Caller) -> Result<()> {
    if caller.has(Scope::Relay) || caller.has(Scope::Operator) {
        Ok(())
    } else {
        caller.require(Scope::Notify)
    }
}

/// The same answer for a delivery that does not exist and one that is somebody else's.
pub fn managed(job: Option<Job<Delivery>>, caller: &Caller) -> Result<Job<Delivery>> {
    job.filter(|job| job.work.is_managed_by(caller)).ok_or_else(|| Error::not_found("delivery"))
}

pub fn key_for(caller: &Caller, id: &str) -> Result<Key> {
    require_follower(caller)?;
    Delivery::key_from_id(id).ok_or_else(|| Error::not_found("delivery"))
}

impl Engine {
    /// An order that waits names the one at the front of its line, which is what holds it up.
    pub async fn delivery(&self, caller: &Caller, id: &str) -> Result<DeliveryView> {
        let job = self.managed_delivery(caller, id).await?;
        let front = self.front_of_line(&job.work).await?;
        let mut view = DeliveryView::new(job, caller);
        if let (Some(Hold::Delivery(waiting_for)), Some(_)) = (&mut view.waiting_for, &view.order) {
            *waiting_for = Delivery::sole_id(front);
        }
        Ok(view)
    }

    /// Tries now, with the whole schedule ahead. One that is already on its way is left alone, and so is one that
    /// anybody has acted on since `unless_touched_since`: that makes a double click send once.
    pub async fn resend(&self, caller: &Caller, id: &str, unless_touched_since: Option<Time>) -> Result<()> {
        let resend = |job, commit: &mut Commit| {
            let job = managed(job, caller)?;
            let touched = job.work.actions.last().map(|action| action.at);
            if unless_touched_since.is_some_and(|since| touched >= Some(since)) {
                return Ok(None);
            }
            self.resent(job, commit, caller, Lane::Fresh)
        };
        self.update(&key_for(caller, id)?, resend).await.map(drop)
    }

    /// Each that can be resent is. One that is resolved is passed over; any other refusal is reported at the end.
    pub async fn resend_each(
        &self,
        caller: &Caller,
        ids: &[String],
        unless_touched_since: Option<Time>,
    ) -> Result<()> {
        limits::check("the selection", ids.len(), limits::PAGE_ITEMS, "deliveries")?;
        let resends: Vec<_> = ids
            .iter()
            .map(|id| async move {
                match self.resend(caller, id, unless_touched_since).await {
                    Err(_)
                        if self
                            .managed_delivery(caller, id)
                            .await
                            .is_ok_and(|job| job.work.progress.state.is_resolved()) =>
                    {
                        Ok(())
                    }
                    result => result.map_err(|error| error.at(text::shorten(id, 60))),
                }
            })
            .collect();
        stream::iter(resends).buffered(32).collect::<Vec<_>>().await.into_iter().collect()
    }

    pub async fn discard(&self, caller: &Caller, id: &str, note: &str) -> Result<()> {
        let discard = |job, commit: &mut Commit| {
            let job = managed(job, caller)?;
            if job.work.progress.state == State::Cancelled {
                return Ok(None);
            }
            let mut delivery = self.idle_and_unresolved(job)?;
            delivery.progress.cancel(Reason::Discarded, note);
            delivery.note(self, commit, caller, Act::Discarded);
            delivery.settle(self, commit);
            Ok(Some(Job::resting(delivery)))
        };
        self.update(&key_for(caller, id)?, discard).await.map(drop)
    }

    /// None if it is already on its way.
    pub(crate) fn resent(
        &self,
        job: Job<Delivery>,
        commit: &mut Commit,
        caller: &Caller,
        lane: Lane,
    ) -> Result<Option<Job<Delivery>>> {
        let is_paced = matches!(job.work.hold, Some(Hold::Pacing(_) | Hold::Budget)) && job.due().is_some();
        if (job.work.progress.state == State::Pending && !is_paced) || self.leased_until(&job).is_some() {
            return Ok(None);
        }
        let mut delivery = self.take_over(job);
        delivery.hold.take_if(|_| is_paced);
        if delivery.progress.failure().is_some_and(|failure| failure.reason == Reason::Malformed) {
            return Err(Error::new(
                Code::Conflict,
                "the order is malformed; correct it, and it will be sent",
            ));
        }
        delivery.progress.resend()?;
        delivery.note(self, commit, caller, Act::Resent);
        Ok(Some(Job::new(delivery, lane, self.now())))
    }

    pub(crate) fn idle_and_unresolved(&self, job: Job<Delivery>) -> Result<Delivery> {
        if self.leased_until(&job).is_some() {
            return Err(Error::new(Code::Conflict, "an attempt is under way; try again when it has ended"));
        }
        job.work.progress.require_unresolved().map(|()| self.take_over(job))
    }

    /// For whoever replaces a job that no worker holds. A lease that ran out is an attempt, and it may have arrived.
    pub(crate) fn take_over(&self, job: Job<Delivery>) -> Delivery {
        let (claimed, mut delivery) = (job.claimed(), job.work);
        if let Some(started) = claimed {
            let attempt = Attempt { started, ended: self.now(), outcome: Outcome::interrupted() };
            delivery.progress.record(attempt, &self.config.schedule.for_channel(delivery.endpoint.channel));
        }
        delivery
    }

    pub(crate) async fn managed_delivery(&self, caller: &Caller, id: &str) -> Result<Job<Delivery>> {
        managed(self.load(&key_for(caller, id)?).await?.map(|stored| stored.record), caller)
    }
}
