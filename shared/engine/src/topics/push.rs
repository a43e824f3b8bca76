//! The job that turns a topic's entries into messages, for the subscriptions that name recipients.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tocsin_core::{Code, Id, Result, limits, text};
use tocsin_queue::{Destination, Lane};
use tocsin_store::{Expect, Key};
use utoipa::ToSchema;

use super::{Contents, Published, Reader, Topic, TopicKind};
use crate::mechanisms::commit::{Commit, unchanged};
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::{Record, Stored};
use crate::messages::{Origin, Purpose};
use crate::notify::Handling;
use crate::{Draft, Engine};

/// Leaves room for one more message to as many recipients as a subscription can have.
const FULL_COMMIT: usize = 60;
const TURN: Duration = Duration::from_secs(10);
const COMMITS_PER_TURN: usize = 20;
const CONCURRENT_READERS: usize = 8;
/// A subscription that is further behind keeps out of the way of fresh messages.
const FRESH_ENTRIES: u64 = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Push {
    pub to: Vec<String>,
    pub format: PushFormat,
}

/// `body` is the entry's own; `json` has its `topic`, `seq` and `properties` too.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum PushFormat {
    #[default]
    Body,
    Json,
}

#[derive(Serialize, Deserialize)]
pub struct Pump {
    log: Id,
    topic: String,
    readers: BTreeSet<String>,
    /// The end of the log, as appends have told it.
    wanted: u64,
}

/// How far a subscription has got.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Done,
    Behind,
    /// It may not be pushed to now. It keeps its place, and is looked at again.
    Paused,
}

impl Record for Pump {
    const COLLECTION: &'static str = "pumps";

    fn key(&self) -> Key {
        Self::key_of(self.log)
    }
}

#[async_trait]
impl Work for Pump {
    fn destination(&self) -> Destination {
        Destination::service(&self.log.to_string())
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        let (readers, wanted) = (claim.work().readers.clone(), claim.work().wanted);
        let topic = match engine.find_topic(TopicKind::Topic, &claim.work().topic).await {
            Err(error) if error.code == Code::NotFound => {
                return engine.finish(claim, |_, _| Next::Delete).await;
            }
            found => found?,
        };
        let until = engine.now() + TURN;
        let push = async |name: &str| {
            for _ in (0..COMMITS_PER_TURN).take_while(|_| engine.now() < until) {
                match engine.push_some(&topic, name, wanted).await? {
                    Progress::Behind => {}
                    ended => return Ok(ended),
                }
            }
            Ok(Progress::Behind)
        };
        let pushes: Vec<_> = readers.iter().map(|name| push(name)).collect();
        let results: Vec<Result<Progress>> =
            stream::iter(pushes).buffer_unordered(CONCURRENT_READERS).collect().await;
        let go_on = |pump: &mut Self, _: &mut _| match &results {
            all if all.iter().any(Result::is_err) => {
                Next::At(Lane::Bulk, engine.now() + Duration::from_secs(1))
            }
            all if all.contains(&Ok(Progress::Behind)) || pump.wanted > wanted || pump.readers != readers => {
                Next::At(Lane::Fresh, engine.now())
            }
            all if all.contains(&Ok(Progress::Paused)) => {
                Next::At(Lane::Bulk, engine.now() + engine.config.tick)
            }
            _ => Next::Rest,
        };
        engine.finish(claim, go_on).await
    }
}

impl Engine {
    /// Has the pump look at the log up to `last`, once `commit` is applied.
    pub(crate) async fn rouse_pump(&self, commit: &mut Commit, log: Id, last: u64) -> Result<()> {
        if let Some(Stored { mut record, version }) = self.load::<Job<Pump>>(&Pump::key_of(log)).await?
            && !record.work.readers.is_empty()
        {
            record.work.wanted = last;
            commit.put(&self.roused(record), Expect::Version(version));
        }
        Ok(())
    }

    pub(super) async fn enlist(
        &self,
        commit: &mut Commit,
        topic: &Topic,
        reader: &str,
        is_pushed: bool,
    ) -> Result<()> {
        let (job, version) = self.load_versioned::<Job<Pump>>(&Pump::key_of(topic.log)).await?;
        let mut tail = self.log_tail(topic.log).await?;
        let new = || {
            Job::resting(Pump {
                log: topic.log,
                topic: topic.name.clone(),
                readers: BTreeSet::new(),
                wanted: 0,
            })
        };
        let mut job = job.unwrap_or_else(new);
        job.work.wanted = tail.last();
        job.work.readers.remove(reader);
        job.work.readers.extend(is_pushed.then(|| reader.into()));
        limits::check(
            "the topic",
            job.work.readers.len(),
            limits::PUSHED_SUBSCRIPTIONS,
            "subscriptions that push",
        )?;
        commit.put(&self.roused(job), unchanged(version));
        tail.have_pushed();
        tail.seal(commit, self.now());
        Ok(())
    }

    fn roused(&self, job: Job<Pump>) -> Job<Pump> {
        if job.due().is_some_and(|due| due <= self.now()) {
            job
        } else {
            Job::new(job.work, Lane::Fresh, self.now())
        }
    }

    /// One commit's worth.
    async fn push_some(&self, topic: &Topic, name: &str, wanted: u64) -> Result<Progress> {
        let stored = self.load::<Reader>(&Reader::key_for(topic, name)).await?;
        let Some(Stored { record: mut reader, version }) =
            stored.filter(|stored| stored.record.acknowledged < wanted)
        else {
            return Ok(Progress::Done);
        };
        let Some(push) = reader.push.clone() else { return Ok(Progress::Done) };
        let to = self.remaining_recipients(&push.to).await?;
        let may_read = self.still_may(&reader.owner, |key| topic.may_read(key)).await?;
        if !may_read || !self.any_leads_somewhere(&to, None).await? {
            return Ok(Progress::Paused);
        }
        let (mut commit, is_bulk) = (Commit::default(), wanted - reader.acknowledged > FRESH_ENTRIES);
        let mut found = self.sift(topic, reader.acknowledged, &reader.filter, FULL_COMMIT).await?;
        if found.missed > 0 {
            // Only the gap before one entry, so that a commit which fills early does not tell of one twice.
            found = self.sift(topic, reader.acknowledged, &reader.filter, 1).await?;
        }
        let gap = (found.missed > 0).then(|| (None, push.of_gap(topic, found.missed)));
        let drafts = found.items.into_iter().map(|entry| (Some(entry.seq), push.of_entry(topic, entry)));
        reader.acknowledged = found.reached;
        for (seq, draft) in gap.into_iter().chain(drafts).collect::<Vec<_>>() {
            if let Some(seq) =
                seq.filter(|_| commit.writes() >= FULL_COMMIT || commit.bytes() >= limits::PAGE_BYTES)
            {
                reader.acknowledged = seq - 1;
                break;
            }
            let origin = Origin::new(Purpose::Message, reader.owner.id, self.now());
            self.add_message(&mut commit, origin, draft, &to, Handling { is_bulk, all_clear: None }).await?;
        }
        commit.put(&reader, Expect::Version(version));
        Ok(if self.commit(commit).await? && reader.acknowledged >= wanted {
            Progress::Done
        } else {
            Progress::Behind
        })
    }
}

impl Push {
    fn of_entry(&self, topic: &Topic, Published { seq, at, contents, .. }: Published) -> Draft {
        let Contents { body, content_type, properties } = contents;
        let short =
            properties.get("short").map(|short| text::shorten(&short.to_string(), limits::SHORT_TEXT_CHARS));
        let (content_type, body) = match self.format {
            PushFormat::Body => (content_type.unwrap_or(text::PLAIN_TEXT.into()), body),
            PushFormat::Json => {
                let entry = json!({"topic": topic.name, "seq": seq, "published": at.to_string(),
                    "content_type": content_type, "properties": properties, "body": body});
                ("application/json".into(), entry.to_string())
            }
        };
        Draft { short: short.unwrap_or_default(), content_type, body: body.into(), ..Draft::default() }
    }

    fn of_gap(&self, topic: &Topic, missed: u64) -> Draft {
        let short = format!(
            "Up to {missed} entries of the topic {} expired or were lost before they were sent.",
            topic.name
        );
        let (content_type, body) = match self.format {
            PushFormat::Body => (text::PLAIN_TEXT, short.clone()),
            PushFormat::Json => {
                ("application/json", json!({"topic": topic.name, "missed": missed}).to_string())
            }
        };
        Draft { short, content_type: content_type.into(), body: body.into(), ..Draft::default() }
    }
}
