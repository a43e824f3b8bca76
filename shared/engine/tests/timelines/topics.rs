//! Topics and queues over time, across instances, and through failures.

use std::time::Duration;

use futures_util::future::join_all;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tocsin_core::access::{Caller, KeyHash, Scope};
use tocsin_core::{Id, Result};
use tocsin_engine::TopicKind::{Queue, Topic};
use tocsin_engine::*;
use tocsin_sensors::Value;

use crate::ports::Fault;
use crate::world::{DAY, MINUTE, World, url};

const NAME: &str = "gates";

fn entry(body: impl ToString, ttl: Option<Duration>) -> NewEntry {
    NewEntry { contents: Contents { body: body.to_string(), ..Default::default() }, ttl, is_volatile: false }
}

fn after(seq: u64, limit: usize) -> Asking {
    Asking { page: PageRequest::new(Some(seq.to_string()), Some(limit)).unwrap(), wait: Duration::ZERO }
}

impl World {
    async fn with_topic(kind: TopicKind) -> Self {
        let (world, settings) = (Self::new().await, TopicSettings { tries: 2, ..Default::default() });
        world.engine.put_topic(&world.admin, kind, NAME, settings).await.unwrap();
        world
    }

    async fn try_put(&self, kind: TopicKind, entries: Vec<NewEntry>, key: Option<&str>) -> Result<u64> {
        let batch = Batch { entries, idempotency_key: key.map(Into::into) };
        self.engine.publish(&self.admin, kind, NAME, batch).await.map(|seqs| *seqs.start())
    }

    async fn put(&self, kind: TopicKind, entries: impl IntoIterator<Item = NewEntry>) -> u64 {
        self.try_put(kind, entries.into_iter().collect(), None).await.unwrap()
    }

    /// The `seq`s, the cursor, and how many were missed.
    async fn read(&self, seq: u64, limit: usize) -> (Vec<u64>, u64, u64) {
        let found = self.engine.read_topic(&self.admin, Topic, NAME, after(seq, limit)).await.unwrap();
        (found.items.iter().map(|entry| entry.seq).collect(), found.reached, found.missed)
    }

    async fn take(&self, limit: usize) -> (Vec<(u64, u32)>, Vec<String>, u64) {
        let found = self.engine.receive(&self.admin, NAME, after(0, limit)).await.unwrap();
        let (entries, receipts) =
            found.items.into_iter().map(|one| ((one.entry.seq, one.tries), one.receipt)).unzip();
        (entries, receipts, found.missed)
    }

    async fn settle(&self, receipts: &[String], how: Settlement) -> usize {
        self.engine.settle(&self.admin, NAME, receipts, how).await.unwrap().len()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn paging_gives_every_live_entry_once_and_counts_every_other(
        batches in prop::collection::vec((1..300usize, prop::sample::select(vec![0, 30_000]), 0..3usize), 1..8),
        limit in 1..400usize,
    ) {
        let pages = async {
            let (world, mut live, mut last) = (World::with_topic(Topic).await, Vec::new(), 0);
            // All last, every other one does, or none.
            for (count, bytes, lasting) in batches {
                let seqs = last + 1..=last + if bytes > 0 { count as u64 % 40 + 1 } else { count as u64 };
                let lasts = |seq: &u64| [true, seq.is_multiple_of(2), false][lasting];
                world.put(Topic, seqs.clone().map(|seq| entry("x".repeat(bytes), (!lasts(&seq)).then_some(MINUTE)))).await;
                last = *seqs.end();
                live.extend(seqs.filter(lasts));
            }
            world.clock.advance(2 * MINUTE);
            let (mut seen, mut cursor, mut missed) = (Vec::new(), 0, 0);
            while cursor < last {
                let page = world.read(cursor, limit).await;
                assert!(page.1 > cursor && page.0.len() <= limit);
                seen.extend(page.0);
                (cursor, missed) = (page.1, missed + page.2);
            }
            assert_eq!((missed, seen), (last - live.len() as u64, live));
        };
        tokio::runtime::Runtime::new().unwrap().block_on(pages);
    }
}

#[tokio::test]
async fn a_cursor_waits_at_a_run_that_is_not_yet_visible() {
    let world = World::with_topic(Topic).await;
    world.put(Topic, (0..300).map(|number| entry(number, None))).await;
    let runs =
        tocsin_store::Store::query(&*world.store, &tocsin_store::Range::of("entries")).await.unwrap().items;
    for (hidden, visible) in [(1, 128), (2, 256)] {
        *world.store.hidden.lock() = Some(runs[hidden].key.clone());
        assert_eq!(world.read(0, 1000).await, ((1..=visible).collect(), visible, 0));
        assert_eq!(world.read(visible, 1000).await, (vec![], visible, 0));
    }
}

#[tokio::test]
async fn a_batch_is_stored_once_however_its_commit_ends_and_however_often_it_is_sent() {
    for fault in [Fault::Fails, Fault::Busy, Fault::UnknownAndLost, Fault::UnknownButApplied] {
        let world = World::with_topic(Topic).await;
        let send = |key| world.try_put(Topic, vec![entry("a", None), entry("b", None)], Some(key));
        world.store.faults.lock().push_back(fault);
        let _ = send("first").await;
        let answers = join_all(["first", "second", "second", "third"].map(send)).await;
        assert_eq!(answers, [1, 3, 3, 5].map(Ok), "{fault:?}");
        assert!(world.try_put(Topic, vec![entry("c", None)], Some("first")).await.is_err());
        assert_eq!(world.read(0, 100).await.1, 6);
    }
}

#[tokio::test]
async fn a_seq_that_a_crash_took_is_not_used_again_and_its_reader_is_told() {
    let mut world = World::with_topic(Topic).await;
    world.engine = world.instance_with(Config { is_sole_worker: true, ..world.engine.config.clone() });
    let volatile = || [NewEntry { is_volatile: true, ..entry("x", None) }];
    // The store loses every commit that is not synced.
    assert_eq!([world.put(Topic, volatile()).await, world.put(Topic, volatile()).await], [1, 2]);
    world.restart();
    let next = world.put(Topic, [entry("after", None)]).await;
    assert!(next > 2);
    assert_eq!(world.read(1, 100).await, (vec![next], next, next - 2));
}

#[tokio::test]
async fn a_topic_made_anew_is_empty_and_goes_on_counting() {
    let world = World::with_topic(Topic).await;
    world.put(Topic, (0..300).map(|number| entry(number, None))).await;
    world.engine.put_reader(&world.admin, (NAME, "east"), NewReader::default()).await.unwrap();
    world.engine.delete_topic(&world.admin, Topic, NAME).await.unwrap();
    world.engine.put_topic(&world.admin, Topic, NAME, TopicSettings::default()).await.unwrap();
    world.put(Topic, [entry("new", None)]).await;
    world.drain().await;
    assert_eq!(world.read(0, 100).await, (vec![301], 301, 0));
    assert_eq!([world.count("entries").await, world.count("readers").await], [1, 0]);
}

#[tokio::test]
async fn each_wanted_entry_is_pushed_once_whichever_write_fails_and_a_gap_is_told() {
    for sound_commits in 0..6 {
        let world = World::with_topic(Topic).await;
        let filter = Filter([("level".into(), Clause { at_least: Some(50.0), ..Default::default() })].into());
        let push = Some(Push { to: vec![world.webhook("gate").await], format: PushFormat::Body });
        world
            .engine
            .put_reader(&world.admin, (NAME, "east"), NewReader { filter, push, after: None })
            .await
            .unwrap();
        world.drain().await;
        let level = |level: u32| {
            let mut entry = entry(level, (level < 3).then_some(MINUTE));
            entry.contents.properties.insert("level".into(), Value::Text(level.to_string()));
            entry
        };
        world.put(Topic, (0..200).map(level)).await;
        world.sqs.lock().messages.clear();
        world.clock.advance(2 * MINUTE);
        world.engine.tick().await.unwrap();
        world.sqs.lock().messages.retain(|queued| queued.body.contains("pumps"));
        world.store.faults.lock().extend([vec![Fault::None; sound_commits], vec![Fault::Fails]].concat());
        world.tick_after(2 * MINUTE, 4).await;
        let sent: std::collections::BTreeMap<_, _> =
            world.receivers.sent.lock().iter().map(|sent| (sent.id.clone(), sent.body.clone())).collect();
        let mut levels: Vec<Option<u32>> =
            sent.values().map(|body| String::from_utf8_lossy(body).parse().ok()).collect();
        levels.sort();
        assert!(levels.into_iter().eq([None].into_iter().chain((50..200).map(Some))), "{sound_commits}");
        assert!(sent.values().any(|body| body.starts_with(b"Up to 3 entries of the topic gates")));
    }
}

#[tokio::test]
async fn an_entry_is_leased_again_until_its_tries_are_used_and_then_kept_aside() {
    let mut world = World::with_topic(Queue).await;
    world.put(Queue, ["a", "b", "c", "d"].map(|body| entry(body, (body == "d").then_some(MINUTE)))).await;
    let (entries, first, _) = world.take(9).await;
    assert_eq!(entries, [(1, 1), (2, 1), (3, 1), (4, 1)]);
    world.restart();
    world.clock.advance(MINUTE / 3);
    assert_eq!(world.settle(&first[..1], Settlement::Acknowledge).await, 0);
    assert_eq!(world.settle(&first[1..2], Settlement::Extend).await, 0);
    assert_eq!(world.take(9).await.0, []);
    world.clock.advance(MINUTE / 3);
    let (entries, second, _) = world.take(1).await;
    assert_eq!((entries, world.settle(&first[2..3], Settlement::Acknowledge).await), (vec![(3, 2)], 1));
    world.settle(&second, Settlement::Release).await;
    world.clock.advance(MINUTE);
    let (entries, third, missed) = world.take(9).await;
    assert_eq!((entries, missed), (vec![(2, 2)], 1));
    world.settle(&third, Settlement::Acknowledge).await;

    world.clock.advance(100 * DAY);
    let aside = world.engine.list_set_aside(&world.admin, NAME, PageRequest::default()).await.unwrap().items;
    assert_eq!(
        aside.iter().map(|one| (one.entry.seq, &*one.entry.contents.body)).collect::<Vec<_>>(),
        [(3, "c")]
    );
    assert_eq!(world.engine.take_from_aside(&world.admin, NAME, 3, true).await, Ok(5));
    assert_eq!(world.take(9).await.0, [(5, 1)]);
    let queue = world.engine.topic(&world.admin, Queue, NAME).await.unwrap();
    assert_eq!(world.engine.queue_state(&queue).await, Ok(QueueState { waiting: 0, leased: 1, missed: 1 }));
}

#[tokio::test]
async fn a_notice_and_its_feedback_end_at_their_dates() {
    let world = World::with_topic(TopicKind::Board).await;
    let (engine, now) = (&world.engine, world.engine.now());
    let at = engine.attend_by_key(Some(&world.admin), NAME).await.unwrap();
    let opinions = Some(Opinions { closes: Some(now + DAY), are_open: false });
    for until in [Some(now + 2 * DAY), None] {
        let draft = NoticeDraft { title: "Outing".into(), text: String::new(), opinions, until };
        engine.post_notice(&at, draft, &[], None).await.unwrap();
    }
    engine.give_feedback(&at, 1, "in time").await.unwrap();
    world.clock.advance(DAY + MINUTE);
    assert!(engine.give_feedback(&at, 1, "late").await.is_err_and(|error| error.detail.contains("closed")));
    world.clock.advance(1000 * DAY);
    for (are_up, expected) in [(true, (2, 0)), (false, (1, 1))] {
        let pinned = engine.pinned(&at, are_up, PageRequest::default()).await.unwrap().items;
        assert_eq!(
            pinned.iter().map(|one| (one.notice.number, one.feedback.items.len())).collect::<Vec<_>>(),
            [expected]
        );
    }
}

#[tokio::test]
async fn a_key_that_may_no_longer_read_gets_nothing_and_its_subscription_resumes_once_it_may() {
    let world = World::with_topic(Topic).await;
    let scopes = vec![Scope::Topics, Scope::Notify];
    let (engine, key) =
        (&world.engine, Caller { id: Id::new(world.engine.now()), scopes, ..world.admin.clone() });
    let allow = async |readers: &[&str]| {
        let settings =
            TopicSettings { readers: readers.iter().map(|&key| key.into()).collect(), ..Default::default() };
        engine.put_topic(&world.admin, Topic, NAME, settings).await.unwrap();
    };
    allow(&[ANY_KEY]).await;
    let push = Some(Push { to: vec![world.webhook("gate").await], ..Default::default() });
    engine.put_reader(&key, (NAME, "east"), NewReader { push, ..Default::default() }).await.unwrap();
    let shut_out = async {
        allow(&[]).await;
        world.put(Topic, [entry("secret", None)]).await;
    };
    let waiting =
        engine.read_topic(&key, Topic, NAME, Asking { wait: Duration::from_secs(20), ..after(0, 1) });
    assert!(tokio::join!(waiting, shut_out).0.is_err());
    world.pass(5 * MINUTE).await;
    allow(&[ANY_KEY]).await;
    world.pass(5 * MINUTE).await;
    assert_eq!(world.minutes_of(&url("gate")), [6.0]);
}

#[tokio::test]
async fn pushing_stops_when_its_key_is_revoked_even_if_that_is_a_partners() {
    for partner in [None, Some("east".to_owned())] {
        let world = World::with_partners().await;
        let (engine, admin) = (&world.engine, &world.admin);
        let mut scopes = vec![Scope::Topics, Scope::Notify];
        scopes.extend(partner.as_ref().map(|_| Scope::Relay));
        let new_key = NewKey { name: "gate".into(), scopes, partner };
        let (key, secret) = engine.create_key(admin, new_key.clone()).await.unwrap();
        let settings = TopicSettings { readers: vec![key.id().to_string()], ..Default::default() };
        engine.put_topic(admin, Topic, NAME, settings).await.unwrap();
        let caller = engine.authenticate(KeyHash::of(&secret)).await.unwrap();
        let owner = if caller.partner.is_some() { "partner east" } else { "key gate" };
        assert_eq!(engine.owner_name(caller.id).await.unwrap(), owner);
        let push = Some(Push { to: vec![world.webhook("gate").await], ..Default::default() });
        engine.put_reader(&caller, (NAME, "east"), NewReader { push, ..Default::default() }).await.unwrap();
        world.put(Topic, [entry("open", None)]).await;
        world.pass(MINUTE).await;
        engine.revoke_key(admin, &key.id().to_string()).await.unwrap();
        world.put(Topic, [entry("secret", None)]).await;
        let (next, _) = engine.create_key(admin, new_key).await.unwrap();
        world.pass(5 * MINUTE).await;
        assert_eq!(world.minutes_of(&url("gate")), [0.0]);

        // A partner's next key takes over, once it is let in.
        let settings = TopicSettings { readers: vec![next.id().to_string()], ..Default::default() };
        engine.put_topic(admin, Topic, NAME, settings).await.unwrap();
        world.pass(5 * MINUTE).await;
        assert_eq!(world.minutes_of(&url("gate")).len(), 1 + usize::from(caller.partner.is_some()));
    }
}
