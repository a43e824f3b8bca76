//! Runs an alarm's jobs within the tick, so that it gets out while the queue is jammed.

use futures_util::future::join_all;
use tocsin_core::delivery::Reason;
use tocsin_core::{Id, Result};
use tocsin_queue::Slot;
use tocsin_store::Range;

use crate::delivery::Delivery;
use crate::fan_out::FanOut;
use crate::follow_up::{Prod, Thread};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::{Job, Work};
use crate::mechanisms::record::Record;
use crate::{Engine, PageRequest};

const NESTED_GROUPS: usize = 5;
const JOBS_AT_ONCE: usize = 200;

impl Engine {
    /// Takes an escalation's step, if one is due, and sends what its steps have made.
    pub(super) async fn push_thread(&self, id: Id) -> Result<()> {
        self.run_due::<Prod>(id).await?;
        self.run_due::<Thread>(id).await?;
        let Some(Job::<Thread> { work: thread, .. }) = self.find(id).await? else { return Ok(()) };
        for (number, _) in (1..).zip(&thread.steps).filter(|(_, step)| step.taken.is_some()) {
            self.push_through(thread.message_of_step(number)).await?;
        }
        Ok(())
    }

    /// Runs a message's due jobs here and now. Says whether any is left with a turn ahead.
    pub(super) async fn push_through(&self, message: Id) -> Result<bool> {
        let mut has_more = false;
        for _ in 0..NESTED_GROUPS {
            has_more = self.run_due::<FanOut>(message).await?;
            if !has_more {
                break;
            }
        }
        Ok(self.run_due::<Delivery>(message).await? || has_more)
    }

    /// Cancels a message's deliveries that wait for a retry.
    pub(super) async fn call_off(&self, message: Id) -> Result<()> {
        let waits = |job: &Job<Delivery>| job.due().is_some() && self.leased_until(job).is_none();
        let cancel = |job: Option<Job<Delivery>>, commit: &mut Commit| {
            let Some(mut delivery) = job.filter(waits).map(|job| self.take_over(job)) else {
                return Ok(None);
            };
            delivery.progress.cancel(Reason::Superseded, "the alarm has changed since");
            delivery.settle(self, commit);
            Ok(Some(Job::resting(delivery)))
        };
        let jobs = self.query_all::<Job<Delivery>>(Range::parts_of(Delivery::COLLECTION, message)).await?;
        for job in jobs.into_iter().filter(waits).collect::<Vec<_>>() {
            self.update(&job.key(), cancel).await?;
        }
        Ok(())
    }

    /// Says whether any had a turn ahead when it was read.
    async fn run_due<W: Work>(&self, message: Id) -> Result<bool> {
        let (range, page) = (Range::parts_of(W::COLLECTION, message), PageRequest::first(JOBS_AT_ONCE));
        let jobs = self.fill_page(None, range, page, |job: &Job<W>| job.due().map(|_| 0)).await?.items;
        let due = jobs
            .iter()
            .filter(|job| self.leased_until(job).is_none())
            .filter_map(Job::turn_wake)
            .filter(|wake| wake.at <= self.now());
        let turns: Vec<_> = due.map(|wake| self.take_turn::<W>(wake, Slot::default())).collect();
        join_all(turns).await.into_iter().collect::<Result<()>>()?;
        Ok(!jobs.is_empty())
    }
}
