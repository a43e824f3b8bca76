//! Keeps the orders of one case to one partner in the order accepted.
//!
//! The unresolved orders of a case form a linked list. A record names its tail for as long as there is one. Only the
//! front is scheduled; when it is resolved, the same commit starts the job that releases the next.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Result};
use tocsin_queue::{Destination, Lane};
use tocsin_store::{Expect, Key};

use super::Order;
use crate::Engine;
use crate::delivery::Delivery;
use crate::mechanisms::commit::{Commit, unchanged};
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::{Record, Stored};

const LONGEST_WALK: usize = 50;

#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    line: String,
    /// None once it is at the front.
    pub behind: Option<Id>,
    next: Option<Id>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    id: String,
    tail: Id,
}

impl Record for Line {
    const COLLECTION: &'static str = "lines";

    fn key(&self) -> Key {
        line_key(&self.id)
    }
}

fn line_key(id: &str) -> Key {
    Key::new(Line::COLLECTION, id)
}

impl Order {
    fn line_id(&self) -> Option<String> {
        Some(format!("{}.{}", self.to, Self::case_sort(self.case.as_ref()?)))
    }

    pub fn is_in_its_cases_line(&self) -> bool {
        self.place.as_ref().map(|place| &place.line) == self.line_id().as_ref()
    }

    /// For the order at the front. Whoever joins behind it rewrites it, so under its version `next` is the truth.
    pub fn leave_line(&mut self, engine: &Engine, commit: &mut Commit) {
        match self.place.take() {
            Some(Place { next: Some(next), .. }) => engine.start(commit, Release(next), Lane::Fresh),
            Some(Place { line, .. }) => commit.delete(line_key(&line), Expect::Anything),
            None => {}
        }
    }
}

impl Engine {
    pub(super) async fn load_order(&self, message: Id) -> Result<Option<Stored<Job<Delivery>>>> {
        self.load(&Delivery::sole_key(message)).await
    }

    /// Puts `order` at the end of its case's line, if it has a case. Most find no line, so a first try may save the
    /// read by not looking: `commit` then fails if there is one.
    pub(super) async fn join_line(
        &self,
        commit: &mut Commit,
        message: Id,
        order: &mut Order,
        looks: bool,
    ) -> Result<()> {
        let Some(id) = order.line_id() else { return Ok(()) };
        let line = if looks { self.load::<Line>(&line_key(&id)).await? } else { None };
        commit
            .put(&Line { id: id.clone(), tail: message }, unchanged(line.as_ref().map(|line| line.version)));
        let behind = line.map(|line| line.record.tail);
        // If the tail has left since the line was read, the line has changed too, and the commit fails.
        if let Some(tail) = behind
            && let Some(mut stored) = self.load_order(tail).await?
            && let Some(place) = place_of(&mut stored)
        {
            place.next = Some(message);
            commit.put(&stored.record, Expect::Version(stored.version));
        }
        order.place = Some(Place { line: id, behind, next: None });
        Ok(())
    }

    /// Puts an order that was accepted a while ago ahead of the later ones that are still in the line, unless one of
    /// those is being sent this moment. Returns false if the line was changing, and so nothing was added to `commit`.
    pub(super) async fn rejoin_line(
        &self,
        commit: &mut Commit,
        message: Id,
        order: &mut Order,
    ) -> Result<bool> {
        let Some(id) = order.line_id() else { return Ok(true) };
        let mut looked_at = self.load::<Line>(&line_key(&id)).await?.map(|line| line.record.tail);
        let (mut before, mut after) = (None, None);
        while let Some(other) = looked_at {
            let stored = self.load_order(other).await?;
            let Some(mut stored) = stored else { return Ok(false) };
            let Some(behind) =
                place_of(&mut stored).filter(|place| place.line == id).map(|place| place.behind)
            else {
                return Ok(false);
            };
            if other < message || self.leased_until(&stored.record).is_some() {
                before = Some(stored);
                break;
            }
            (looked_at, after) = (behind, Some(stored));
        }
        let Some(mut after) = after else {
            return self.join_line(commit, message, order, true).await.map(|()| true);
        };
        let message_of = |stored: &Stored<Job<Delivery>>| stored.record.work.origin.message;
        order.place =
            Some(Place { line: id, behind: before.as_ref().map(message_of), next: Some(message_of(&after)) });
        if let Some(mut before) = before {
            place_of(&mut before).into_iter().for_each(|place| place.next = Some(message));
            commit.put(&before.record, Expect::Version(before.version));
        }
        place_of(&mut after).into_iter().for_each(|place| place.behind = Some(message));
        let mut later = self.take_over(after.record);
        // If it was at the front, it now waits, and starts its schedule afresh when its turn comes.
        if !later.progress.state.is_resolved() {
            later.progress.resend()?;
        }
        commit.put(&Job::resting(later), Expect::Version(after.version));
        Ok(true)
    }

    pub(crate) async fn front_of_line(&self, delivery: &Delivery) -> Result<Id> {
        let (mut front, mut behind) = (delivery.origin.message, delivery.waiting_for());
        for _ in 0..LONGEST_WALK {
            let Some(earlier) = behind else { break };
            front = earlier;
            behind = self.load_order(earlier).await?.and_then(|stored| stored.record.work.waiting_for());
        }
        Ok(front)
    }
}

fn place_of(stored: &mut Stored<Job<Delivery>>) -> Option<&mut Place> {
    stored.record.work.order.as_mut()?.place.as_mut()
}

/// The job that moves the order with this message id to the front of its line.
#[derive(Serialize, Deserialize)]
pub struct Release(Id);

impl Record for Release {
    const COLLECTION: &'static str = "releases";

    fn key(&self) -> Key {
        Self::key_of(self.0)
    }
}

#[async_trait]
impl Work for Release {
    fn destination(&self) -> Destination {
        Destination::receiver("releases")
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        let release = |job: Option<Job<Delivery>>, commit: &mut Commit| {
            let Some(mut delivery) =
                job.map(|job| job.work).filter(|delivery| delivery.waiting_for().is_some())
            else {
                return Ok(None);
            };
            if let Some(place) = delivery.order.as_mut().and_then(|order| order.place.as_mut()) {
                place.behind = None;
            }
            // One that was discarded while it waited passes the turn straight on.
            delivery.settle(engine, commit);
            let is_resolved = delivery.progress.state.is_resolved();
            Ok(Some(if is_resolved {
                Job::resting(delivery)
            } else {
                Job::new(delivery, Lane::Fresh, engine.now())
            }))
        };
        engine.update(&Delivery::sole_key(claim.work().0), release).await?;
        engine.finish(claim, |_, _| Next::Delete).await
    }
}
