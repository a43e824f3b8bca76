//! The fan-out job: turns a group, or a long list of recipients, into deliveries.
//!
//! Deliveries, and the fan-outs of inner groups, are created only if absent and under keys that follow from the
//! message. So a turn can be repeated, and an address or group that is reached twice is served once.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Result, Time};
use tocsin_queue::{Destination, Lane};
use tocsin_store::{Key, Range};

use crate::delivery::Delivery;
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::Record;
use crate::messages::Origin;
use crate::{Engine, Recipient};

/// Up to this many deliveries, as to a duty roster, travel with fresh messages.
pub const FRESH_DELIVERIES: usize = 32;
const MEMBERS_PER_STEP: usize = 250;
const MEMBERS_PER_TURN: usize = 5_000;
/// Well inside the lease and the worker function's timeout.
const TURN: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub struct FanOut {
    origin: Origin,
    title: String,
    source: Source,
    /// The last member served. Members go in order of id, so the group may be edited in between.
    cursor: Option<Id>,
    /// A finished fan-out stays for a while, to show that its group has been served.
    expires: Option<Time>,
}

#[derive(Serialize, Deserialize)]
enum Source {
    Group(Id),
    /// In order of id.
    List(Vec<Id>),
}

impl FanOut {
    pub fn to(origin: Origin, title: &str, recipients: &[Recipient]) -> Self {
        let source = match recipients {
            [group] if group.is_group() => Source::Group(group.id),
            _ => Source::List(recipients.iter().map(|recipient| recipient.id).collect()),
        };
        Self { origin, title: title.into(), source, cursor: None, expires: None }
    }

    async fn remaining(&self, engine: &Engine) -> Result<Vec<Id>> {
        Ok(match &self.source {
            Source::List(ids) => ids.iter().copied().filter(|&id| Some(id) > self.cursor).collect(),
            Source::Group(id) => match engine.find::<Recipient>(*id).await? {
                Some(group) => engine.members_of(&group).await?.after(self.cursor).collect(),
                None => Vec::new(),
            },
        })
    }
}

impl Record for FanOut {
    const COLLECTION: &'static str = "fanouts";

    fn key(&self) -> Key {
        match self.source {
            Source::Group(group) => Key::with_part(Self::COLLECTION, self.origin.message, group),
            Source::List(_) => Self::key_of(self.origin.message),
        }
    }

    fn expires(&self) -> Option<Time> {
        self.expires
    }
}

#[async_trait]
impl Work for FanOut {
    fn destination(&self) -> Destination {
        Destination::service(&self.origin.message.to_string())
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        let deadline = engine.now() + TURN;
        let remaining = claim.work().remaining(engine).await?;
        let lane = if remaining.len() <= FRESH_DELIVERIES { claim.lane() } else { Lane::Bulk };
        let mut served = 0;
        for members in remaining.chunks(MEMBERS_PER_STEP) {
            match engine.serve(claim.work(), members, lane).await {
                Err(error) if served == 0 => return Err(error),
                // The next turn goes on from the last whole step.
                Err(_) => break,
                Ok(()) => {}
            }
            served += members.len();
            if served >= MEMBERS_PER_TURN || engine.now() >= deadline {
                break;
            }
        }
        let conclude = |fan_out: &mut Self, _: &mut _| {
            if served < remaining.len() {
                fan_out.cursor = Some(remaining[served - 1]);
                return Next::At(Lane::Bulk, engine.now());
            }
            fan_out.expires = Some(engine.now() + engine.config.retention);
            Next::Rest
        };
        engine.finish(claim, conclude).await
    }
}

impl Engine {
    /// Whether the message may yet get more deliveries.
    pub async fn is_expanding(&self, message: Id) -> Result<bool> {
        let read = || self.query_all::<Job<FanOut>>(Range::parts_of(FanOut::COLLECTION, message));
        let first = read().await?;
        // A fan-out may start an inner one, and end, while that read is under way.
        Ok(first.iter().any(|job| job.due().is_some())
            || (!first.is_empty() && read().await?.len() != first.len()))
    }

    async fn serve(
        &self,
        &FanOut { origin, ref title, .. }: &FanOut,
        members: &[Id],
        lane: Lane,
    ) -> Result<()> {
        let members: Vec<Recipient> = self.find_many(members).await?.into_iter().flatten().collect();
        let (mut commits, mut holders) = (Vec::new(), Vec::new());
        for delivery in Delivery::for_each_address(origin, title, &members) {
            holders.push((delivery.key(), delivery.holders.clone()));
            self.start(commits.push_mut(Commit::default()), delivery, lane);
        }
        for group in members.iter().filter(|member| member.is_group()) {
            // Small groups within groups can add up to any number, so they never travel with fresh messages.
            let inner = FanOut::to(origin, title, std::slice::from_ref(group));
            self.start(commits.push_mut(Commit::default()), inner, Lane::Bulk);
        }
        let created = self.commit_each(commits).await?;
        for ((key, holders), _) in holders.iter().zip(created).filter(|(_, created)| !created) {
            self.join_delivery(key, holders).await?;
        }
        Ok(())
    }

    /// Notes that more recipients lead to an existing delivery, so that removing the first does not cancel it.
    async fn join_delivery(&self, key: &Key, holders: &[Id]) -> Result<()> {
        let join = |job: Option<Job<Delivery>>, _: &mut _| {
            let mut job = job.filter(|job| !job.work.progress.state.is_resolved());
            let is_changed = job.as_mut().is_some_and(|job| job.work.add_holders(holders));
            Ok(job.filter(|_| is_changed))
        };
        self.update(key, join).await.map(drop)
    }
}
