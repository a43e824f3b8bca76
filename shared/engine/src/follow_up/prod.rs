//! The job that tells a thread of something that happened in another's commit, which must not fail on its account.

use std::collections::{BTreeSet, HashSet};

use super::thread::PlannedStep;
use crate::delivery::Delivery;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tocsin_core::endpoint::Channel;
use tocsin_core::limits;
use tocsin_core::{Id, Result};
use tocsin_queue::{Destination, Lane};
use tocsin_store::Range;
use tocsin_store::{Expect, Key};

use super::{Ending, Notice, Thread, Threading};
use crate::Engine;
use crate::mechanisms::commit::{Commit, RACES, back_off, contended};
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::{Record, Stored};
use crate::notify::Handling;
use crate::sas::AllClear;

#[derive(Serialize, Deserialize)]
pub struct Prod {
    thread: Id,
    news: News,
}

#[derive(Serialize, Deserialize)]
enum News {
    /// The step before this one has failed to reach somebody.
    Hurry(u8),
    /// What it was about is over, and those whom its steps have told are to hear so, under ids that follow from this.
    Clear(Id, Notice, Option<AllClear>),
    /// Nobody is watching what it was about any more.
    Stop,
}

impl Prod {
    pub fn hurry(engine: &Engine, commit: &mut Commit, threading: Option<Threading>) {
        if let Some(Threading { thread, next_step: Some(step) }) = threading {
            Self { thread, news: News::Hurry(step) }.add(engine, commit);
        }
    }

    pub fn clear(
        engine: &Engine,
        commit: &mut Commit,
        thread: Id,
        (id, notice): (Id, Notice),
        all_clear: Option<AllClear>,
    ) {
        Self { thread, news: News::Clear(id, notice, all_clear) }.add(engine, commit);
    }

    pub fn stop(engine: &Engine, commit: &mut Commit, thread: Id) {
        Self { thread, news: News::Stop }.add(engine, commit);
    }

    fn add(self, engine: &Engine, commit: &mut Commit) {
        commit.put(&Job::new(self, Lane::Fresh, engine.now()), Expect::Anything);
    }
}

impl Record for Prod {
    const COLLECTION: &'static str = "prods";

    fn key(&self) -> Key {
        Key::with_part(
            Self::COLLECTION,
            self.thread,
            if let News::Hurry(step) = self.news { step } else { 0 },
        )
    }
}

#[async_trait]
impl Work for Prod {
    fn destination(&self) -> Destination {
        Destination::receiver("escalations")
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        let Self { thread, news } = claim.work();
        match news {
            News::Hurry(step) => {
                let hurry = |job: Option<Job<Thread>>, _: &mut _| {
                    let is_next = |job: &Job<Thread>| {
                        job.work.steps_taken() + 1 == usize::from(*step) && job.due() > Some(engine.now())
                    };
                    Ok(job.filter(is_next).map(|job| Job::new(job.work, Lane::Fresh, engine.now())))
                };
                engine.update(&Thread::key_of(*thread), hurry).await?;
            }
            News::Stop => {
                let stop = |job: Option<Job<Thread>>, commit: &mut Commit| {
                    let mut thread = job.map(|job| job.work);
                    thread.iter_mut().for_each(|thread| thread.end(Ending::Cleared, commit, engine.now()));
                    Ok(thread.map(Job::resting))
                };
                engine.update(&Thread::key_of(*thread), stop).await?;
            }
            News::Clear(id, notice, all_clear) => {
                engine.clear_thread(*thread, (*id, notice), all_clear.as_ref()).await?
            }
        }
        engine.finish(claim, |_, _| Next::Delete).await
    }
}

impl Engine {
    /// The recipients that a message may have reached, at addresses not yet `seen`. None if they are too many to list.
    async fn told_of(&self, message: Id, seen: &mut HashSet<(Channel, String)>) -> Result<Option<Vec<Id>>> {
        let range = Range::parts_of(Delivery::COLLECTION, message).limit(limits::RECIPIENTS_PER_MESSAGE);
        let page = self.query::<Job<Delivery>>(&range).await?;
        let was_tried =
            |job: &&Job<Delivery>| !job.work.progress.attempts.is_empty() || job.claimed().is_some();
        let told =
            page.items.iter().filter(was_tried).filter(|job| seen.insert(job.work.endpoint.identity()));
        let holders: BTreeSet<Id> = told.filter_map(|job| job.work.holders.first().copied()).collect();
        Ok(page.next.is_none().then(|| holders.into_iter().collect()))
    }

    async fn clear_thread(
        &self,
        thread: Id,
        (id, notice): (Id, &Notice),
        all_clear: Option<&AllClear>,
    ) -> Result<()> {
        for tries in 0..RACES {
            let stored = self.load::<Job<Thread>>(&Thread::key_of(thread)).await?;
            let Some(Stored { record, version }) = stored.filter(|stored| !stored.record.work.is_cleared)
            else {
                return Ok(());
            };
            let (mut thread, mut commit) = (record.work, Commit::default());
            let mut seen = HashSet::new();
            // Those of the first message, in either of its local parts, get the all-clear anyway.
            for part in 0..2 {
                self.told_of(thread.id().plus(part), &mut seen).await?;
            }
            for (number, step) in
                (1..).zip(&thread.steps).filter(|(_, step)| matches!(step.taken, Some((_, true))))
            {
                let all_clear =
                    all_clear.map(|all_clear| all_clear.following(thread.message_of_step(number)));
                let (origin, handling) =
                    (thread.origin_of_step(number, id, self.now()), Handling { is_bulk: false, all_clear });
                let to =
                    self.told_of(thread.message_of_step(number), &mut seen).await?.unwrap_or(step.to.clone());
                self.send_step(
                    &mut commit,
                    &PlannedStep { to, ..step.clone() },
                    origin,
                    notice.clone(),
                    handling,
                )
                .await?;
            }
            thread.end(Ending::Cleared, &mut commit, self.now());
            thread.is_cleared = true;
            commit.put(&Job::resting(thread), Expect::Version(version));
            if self.commit(commit).await? {
                return Ok(());
            }
            back_off(tries).await;
        }
        Err(contended())
    }
}
