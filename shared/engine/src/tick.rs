//! The periodic tick, which runs the watchdog and sweeps up overdue jobs, and the health check that watches it.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tocsin_core::{Code, Error, Id, Result, Time};
use tocsin_orders::Call;
use tocsin_queue::{Destination, Lane, Wake};
use tocsin_store::{Index, Key, Range};

use crate::mechanisms::commit::{Commit, unchanged};
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::{Record, Stored, unavailable};
use crate::{Engine, Event};

const SWEPT_PAGES: usize = 4;
const SWEPT_PAGE_ITEMS: usize = 500;
/// Schedules on AWS are accurate to a minute.
const SLACK: Duration = Duration::from_mins(1);

/// A job that does nothing. Each tick starts it, so if it stays due, the queue or the workers are broken.
#[derive(Default, Serialize, Deserialize)]
pub struct Pulse {
    ticked: Time,
    /// Where each lane's sweep stopped. Going on from there keeps a jam at the front from hiding the rest.
    cursors: [Option<String>; 2],
}

impl Record for Pulse {
    const COLLECTION: &'static str = "pulse";

    fn key(&self) -> Key {
        Self::key_of(Id::default())
    }
}

#[async_trait]
impl Work for Pulse {
    fn destination(&self) -> Destination {
        Destination::service("pulse")
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        engine.finish(claim, |_, _| Next::Rest).await
    }
}

impl Engine {
    /// Safe to run twice at once.
    pub async fn tick(&self) -> Result<()> {
        self.require_whole().await?;
        // Side by side, so that a queue that does not answer cannot hold up an alarm.
        let (watched, swept, patrolled, rolled) =
            tokio::join!(self.watch(), self.sweep(), self.start_patrol(), self.start_roll_up());
        watched.and(swept).and(patrolled).and(rolled)?;
        self.report(&Event::Ticked(self.levels().await?));
        let Some(url) = self.config.heartbeat_url.clone() else { return Ok(()) };
        self.health().await?;
        let answer = self.ports.senders.call(Call { url: url.clone(), ..Call::default() }).await;
        if let Err(failure) = answer.and_then(|answer| answer.require_success(&url, self.now())) {
            tracing::warn!(reason = %failure.reason, "the heartbeat URL did not take the call");
        }
        Ok(())
    }

    async fn sweep(&self) -> Result<()> {
        let (mut job, version) = match self.load::<Job<Pulse>>(&Pulse::key_of(Id::default())).await? {
            Some(Stored { record, version }) => (record, Some(version)),
            None => (Job::resting(Pulse::default()), None),
        };
        let cursors = job.work.cursors.clone();
        let mut overdue = Vec::new();
        for (lane, cursor) in Lane::ALL.into_iter().zip(cursors) {
            job.work.cursors[lane as usize] = self.find_overdue(lane, cursor, &mut overdue).await?;
        }
        job.work.ticked = self.now();
        if job.due().is_none() {
            job = Job::new(job.work, Lane::Fresh, self.now());
        }
        // Losing this race means that another tick has just done the same.
        let pulsed = self.commit(Commit::of(&job, unchanged(version))).await;
        self.wake(overdue).await;
        pulsed.map(drop)
    }

    /// Makes calls whose only use is the connections that they leave open: two to the store, since a key and a
    /// recipient are read side by side.
    pub async fn connect(&self, to_queue_too: bool) {
        let read = || self.find::<Job<Pulse>>(Id::new(self.now()));
        let _ =
            tokio::join!(read(), read(), async { to_queue_too && self.ports.queue.check().await.is_ok() });
    }

    pub async fn health(&self) -> Result<()> {
        let unhealthy = |detail: &str| Error::new(Code::Unavailable, detail);
        self.ports.store.check().map_err(|_| unhealthy("the store is not taking writes"))?;
        let (queue, pulse, whole) = tokio::join!(
            self.ports.queue.check(),
            self.find::<Job<Pulse>>(Id::default()),
            self.require_whole()
        );
        whole?;
        queue
            .inspect_err(|error| tracing::error!(%error))
            .map_err(|_| unhealthy("the queue is not available"))?;
        let is_stale = |time: Time| self.now().since(time) > self.config.tick * 2 + SLACK;
        match pulse? {
            Some(job) if job.due().is_some_and(is_stale) => Err(unhealthy("the workers are not taking jobs")),
            Some(job) if is_stale(job.work.ticked) => Err(unhealthy("the tick has stopped")),
            _ => Ok(()),
        }
    }

    /// Returns where to go on next time.
    async fn find_overdue(
        &self,
        lane: Lane,
        mut cursor: Option<String>,
        found: &mut Vec<Wake>,
    ) -> Result<Option<String>> {
        let overdue = Range::of(lane.name()).through(&self.now().sortable()).limit(SWEPT_PAGE_ITEMS);
        for _ in 0..SWEPT_PAGES {
            let page = self
                .ports
                .store
                .query_index(Index::Due, &overdue.clone().after(cursor))
                .await
                .map_err(unavailable)?;
            found.extend(page.items.into_iter().filter_map(|mark| Wake::from_mark(lane, mark)));
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
        Ok(cursor)
    }
}
