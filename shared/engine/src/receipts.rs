//! Receipts. Each is a job, since it may come before the attempt that it is about has been recorded.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::{Channel, Endpoint};
use tocsin_core::receipt::{Receipt, Verdict};
use tocsin_core::{Code, Error, Id, Result, Time};
use tocsin_queue::{Destination, Lane};
use tocsin_store::{Expect, Key};

use crate::Engine;
use crate::delivery::Delivery;
use crate::follow_up::Prod;
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::Record;
use crate::suspensions::{Grounds, Suspension};

/// A receipt that still names nothing at its first look after this is taken to be for another program's message.
const PATIENCE: Duration = Duration::from_mins(5);

/// Whose references they are. One cannot speak for another's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Provider {
    Aws,
    Gateway(Channel),
}

/// Leads from a provider's reference to the delivery. It is written with the attempt that got the reference.
#[derive(Serialize, Deserialize)]
pub struct Tracking {
    id: Id,
    delivery: String,
    endpoint: Endpoint,
    /// So that a repeated receipt does not undo the lifting of a suspension.
    has_suspended: bool,
    until: Time,
}

impl Tracking {
    fn id_for(provider: Provider, reference: &str) -> Id {
        let name = if let Provider::Gateway(channel) = provider { channel.name() } else { "aws" };
        Id::derived(&[name.as_bytes(), reference.as_bytes()])
    }

    pub fn new(provider: Provider, reference: &str, delivery: &Delivery, until: Time) -> Self {
        let (id, endpoint) = (Self::id_for(provider, reference), delivery.endpoint.clone());
        Self { id, delivery: delivery.id(), endpoint, has_suspended: false, until }
    }
}

impl Record for Tracking {
    const COLLECTION: &'static str = "trackings";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.until)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    id: Id,
    provider: Provider,
    receipt: Receipt,
    at: Time,
}

impl Record for Arrival {
    const COLLECTION: &'static str = "receipts";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }
}

#[async_trait]
impl Work for Arrival {
    fn destination(&self) -> Destination {
        Destination::service("receipts")
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        let Self { provider, receipt, at, .. } = claim.work();
        let (age, now) = (engine.now().since(*at), engine.now());
        let tracking = engine.find::<Tracking>(Tracking::id_for(*provider, &receipt.reference)).await?;
        if let Some(tracking) = &tracking {
            engine.apply_receipt(tracking, receipt, *at).await?;
        }
        let waits = tracking.is_none() && age < PATIENCE;
        let next = |_: &mut _, _: &mut _| {
            if waits {
                Next::At(Lane::Bulk, now + (age * 3).max(Duration::from_secs(1)))
            } else {
                Next::Delete
            }
        };
        engine.finish(claim, next).await
    }
}

impl Engine {
    /// For receipts that only the provider could have sent. Returns once they are stored.
    pub async fn take_receipts(&self, provider: Provider, receipts: Vec<Receipt>) -> Result<()> {
        let arrive = |receipt| {
            let (mut commit, at) = (Commit::default(), self.now());
            self.start(&mut commit, Arrival { id: Id::new(at), provider, receipt, at }, Lane::Bulk);
            commit
        };
        self.commit_each(receipts.into_iter().map(arrive).collect()).await.map(drop)
    }

    /// Says how many of those in the callback settle something.
    pub async fn take_callback(
        &self,
        caller: &Caller,
        channel: Channel,
        body: &str,
        query: &str,
    ) -> Result<usize> {
        caller.require(Scope::Receipts)?;
        let rule = self.find_gateway(channel).await?.and_then(|gateway| gateway.receipts);
        let unset = || Error::new(Code::Conflict, format!("no {channel} gateway is set up to give receipts"));
        let receipts = rule.ok_or_else(unset)?.read(body, query)?;
        let count = receipts.len();
        self.take_receipts(Provider::Gateway(channel), receipts).await.map(|()| count)
    }

    async fn apply_receipt(&self, tracking: &Tracking, receipt: &Receipt, at: Time) -> Result<()> {
        let grounds = match receipt.verdict {
            Verdict::Bounced => Some(Grounds::Bounced),
            Verdict::Complained => Some(Grounds::Complained),
            Verdict::Delivered | Verdict::Undelivered => None,
        };
        if let Some(grounds) = grounds {
            let suspend = |tracking: Option<Tracking>, commit: &mut Commit| {
                let Some(tracking) = tracking.filter(|tracking| !tracking.has_suspended) else {
                    return Ok(None);
                };
                let (endpoint, detail) = (tracking.endpoint.clone(), receipt.detail.clone());
                commit.put(
                    &Suspension { endpoint, subscription: None, grounds, detail, since: at },
                    Expect::Anything,
                );
                Ok(Some(Tracking { has_suspended: true, ..tracking }))
            };
            self.update(&tracking.key(), suspend).await?;
        }
        let settle = |job: Option<Job<Delivery>>, commit: &mut Commit| {
            let Some(mut delivery) = job.map(|job| job.work) else { return Ok(None) };
            let detail = tocsin_core::redact::without(&receipt.detail, &delivery.tokens());
            if !delivery.progress.take_receipt(&Receipt { detail, ..receipt.clone() }, at) {
                return Ok(None);
            }
            delivery.settle(self, commit);
            commit
                .events
                .push(crate::Event::Reported { delivery: delivery.id(), state: delivery.progress.state });
            Prod::hurry(self, commit, delivery.origin.thread.filter(|_| !receipt.verdict.has_arrived()));
            Ok(Some(Job::resting(delivery)))
        };
        match Delivery::key_from_id(&tracking.delivery) {
            Some(key) => self.update(&key, settle).await.map(drop),
            None => Ok(()),
        }
    }
}
