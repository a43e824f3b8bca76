//! Durable subscriptions: named cursors that keep their place in a topic.

use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::text::{self, quoted};
use tocsin_core::{Code, Error, Id, Result, limits};
use tocsin_store::{Expect, Key, Page, Range};

use super::entries::past_the_end;
use super::{Asking, Filter, Found, Published, Push, Topic, TopicKind};
use crate::mechanisms::commit::{Commit, RACES, back_off, contended, unchanged};
use crate::mechanisms::record::Record;
use crate::{Engine, PageRequest};

#[derive(Clone, Default)]
pub struct NewReader {
    pub filter: Filter,
    /// Where a new one begins; at the end, if none. One that exists keeps its place.
    pub after: Option<u64>,
    pub push: Option<Push>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reader {
    topic: Id,
    pub name: String,
    /// It is pushed to only while this key may read the topic.
    pub(super) owner: Caller,
    pub filter: Filter,
    pub acknowledged: u64,
    pub push: Option<Push>,
}

impl Reader {
    pub(super) fn key_for(topic: &Topic, name: &str) -> Key {
        Key::with_part(Self::COLLECTION, topic.id, name)
    }
}

impl Record for Reader {
    const COLLECTION: &'static str = "readers";

    fn key(&self) -> Key {
        Key::with_part(Self::COLLECTION, self.topic, &self.name)
    }
}

fn owned(found: Option<Reader>, caller: &Caller) -> Result<Reader> {
    found.filter(|reader| caller.manages(reader.owner.id)).ok_or_else(|| Error::not_found("subscription"))
}

impl Engine {
    /// Creates it, or replaces its filter and recipients. Says whether it is new.
    pub async fn put_reader(
        &self,
        caller: &Caller,
        (topic, name): (&str, &str),
        mut new: NewReader,
    ) -> Result<bool> {
        let (topic, key) = self.reader_key(caller, (topic, name)).await?;
        new.filter.check()?;
        if let Some(push) = &mut new.push {
            caller.require(Scope::Notify)?;
            limits::check("to", push.to.len(), limits::ENDPOINTS_PER_RECIPIENT, "recipients")?;
            let to = self.known_recipients(&push.to).await?;
            if !to.iter().any(|one| one.may_be_reached(None)) {
                return Err(Error::new(Code::NobodyToReach, "it names nobody who has an endpoint").at("to"));
            }
            push.to = to.iter().map(|one| one.id.to_string()).collect();
        }
        for tries in 0..RACES {
            let (old, version) = self.load_versioned::<Reader>(&key).await?;
            if old.as_ref().is_some_and(|old| !caller.manages(old.owner.id)) {
                return Err(Error::new(
                    Code::Conflict,
                    format!("another key has a subscription called {}", quoted(name)),
                ));
            }
            let (last, mut commit) = (self.last_seq(&topic).await?, Commit::default());
            let start =
                new.after.map_or(Ok(last), |after| within(after, last).map_err(|error| error.at("after")))?;
            let was_pushed = old.as_ref().is_some_and(|old| old.push.is_some());
            let (owner, acknowledged) =
                old.map_or((caller.clone(), start.max(topic.floor)), |old| (old.owner, old.acknowledged));
            let NewReader { filter, push, .. } = new.clone();
            let reader =
                Reader { topic: topic.id, name: key.part().into(), owner, filter, acknowledged, push };
            commit.put(&reader, unchanged(version));
            if was_pushed || reader.push.is_some() {
                self.enlist(&mut commit, &topic, &reader.name, reader.push.is_some()).await?;
            }
            if self.commit(commit).await? {
                return Ok(version.is_none());
            }
            back_off(tries).await;
        }
        Err(contended())
    }

    pub async fn reader(&self, caller: &Caller, names: (&str, &str)) -> Result<(Topic, Reader)> {
        let (topic, key) = self.reader_key(caller, names).await?;
        Ok((topic, owned(self.load(&key).await?.map(|found| found.record), caller)?))
    }

    pub async fn list_readers(
        &self,
        caller: &Caller,
        topic: &str,
        page: PageRequest,
    ) -> Result<(Topic, Page<Reader>)> {
        let topic = self.topic_to_read(caller, TopicKind::Topic, topic).await?;
        let weigh =
            |reader: &Reader| caller.manages(reader.owner.id).then(|| 300 + 200 * reader.filter.0.len());
        let readers =
            self.fill_page(None, Range::parts_of(Reader::COLLECTION, topic.id), page, weigh).await?;
        Ok((topic, readers))
    }

    pub async fn delete_reader(&self, caller: &Caller, names: (&str, &str)) -> Result<()> {
        for tries in 0..RACES {
            let ((topic, reader), mut commit) = (self.reader(caller, names).await?, Commit::default());
            commit.delete(reader.key(), Expect::Anything);
            if reader.push.is_some() {
                self.enlist(&mut commit, &topic, &reader.name, false).await?;
            }
            if self.commit(commit).await? {
                return Ok(());
            }
            back_off(tries).await;
        }
        Err(contended())
    }

    /// From its acknowledged place, unless the page has a cursor. Reading does not move that place.
    pub async fn read_as(
        &self,
        caller: &Caller,
        names: (&str, &str),
        asking: Asking,
    ) -> Result<Found<Published>> {
        let (topic, reader) = self.reader(caller, names).await?;
        let after = if asking.page.cursor.is_some() { asking.page.seq()? } else { reader.acknowledged };
        self.await_entries(caller, &topic, after, &reader.filter, &asking).await
    }

    /// All up to `seq`. A place never moves back.
    pub async fn acknowledge_entries(&self, caller: &Caller, names: (&str, &str), seq: u64) -> Result<()> {
        let (topic, key) = self.reader_key(caller, names).await?;
        let acknowledged = within(seq, self.last_seq(&topic).await?).map_err(|error| error.at("seq"))?;
        let advance = |found, _: &mut _| {
            let reader = owned(found, caller)?;
            Ok((reader.acknowledged < acknowledged).then_some(Reader { acknowledged, ..reader }))
        };
        self.update(&key, advance).await.map(drop)
    }

    async fn reader_key(&self, caller: &Caller, (topic, name): (&str, &str)) -> Result<(Topic, Key)> {
        let topic = self.topic_to_read(caller, TopicKind::Topic, topic).await?;
        let key = Reader::key_for(&topic, &text::code(name).map_err(|error| error.at("subscription"))?);
        Ok((topic, key))
    }
}

fn within(seq: u64, last: u64) -> Result<u64> {
    if seq <= last { Ok(seq) } else { Err(past_the_end(seq, last)) }
}
