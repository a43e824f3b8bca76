//! The store, the queue and the workers fail, and nothing accepted is lost.

use std::sync::Arc;

use tocsin_core::access::Scope;
use tocsin_core::delivery::{Outcome, Reason, State};
use tocsin_core::{Clock, Code};
use tocsin_engine::{DeliveryView, Draft, LEASE, NewKey};
use tocsin_queue::{Slot, Wake};
use tocsin_store::{Expect, Item, Key, Store, Write};
use tokio::sync::Notify;

use crate::ports::{Fault, Queued};
use crate::world::{DAY, MINUTE, World, draft, url};

fn reasons(delivery: &DeliveryView) -> Vec<Option<Reason>> {
    let reason =
        |outcome: &Outcome| if let Outcome::Failed(failure) = outcome { Some(failure.reason) } else { None };
    delivery.progress.attempts.iter().map(|attempt| reason(&attempt.outcome)).collect()
}

#[tokio::test]
async fn a_message_that_is_not_stored_is_refused() {
    let world = World::new().await;
    let recipient = world.webhook("a").await;
    world.store.faults.lock().push_back(Fault::Fails);
    assert_eq!(world.try_send(draft(&[&recipient])).await.unwrap_err().code, Code::Unavailable);
    world.tick_after(MINUTE, 2).await;
    assert!(world.receivers.sent.lock().is_empty());
}

#[tokio::test]
async fn unknown_and_busy_outcomes_are_settled_without_sending_twice() {
    let faults: [&[Fault]; 3] = [
        &[Fault::UnknownButApplied],
        &[Fault::UnknownAndLost, Fault::None],
        &[Fault::Busy, Fault::UnknownButApplied],
    ];
    for fault in faults {
        let world = World::new().await;
        let recipient = world.webhook("a").await;
        // The accept, the claim and the finish each meet it.
        world.store.faults.lock().extend(fault.repeat(3));
        let message = world.send(&recipient).await;
        world.tick_after(5 * MINUTE, 3).await;
        assert_eq!(reasons(&world.delivery(message).await), [None], "{fault:?}");
        assert_eq!(world.minutes_of(&url("a")), [0.0]);
    }
}

#[tokio::test]
async fn a_known_outcome_outwaits_throttling() {
    let world = World::new().await;
    let message = world.send(&world.webhook("a").await).await;
    world.store.faults.lock().extend([Fault::None].into_iter().chain([Fault::Busy; 8]));
    world.pass(DAY).await;
    assert_eq!(reasons(&world.delivery(message).await), [None]);
}

#[tokio::test]
async fn when_the_queue_fails_health_says_so_and_work_resumes_from_the_store() {
    let world = World::new().await;
    let recipient = world.webhook("a").await;
    world.engine.health().await.unwrap();
    world.sqs.lock().is_down = true;
    world.send(&recipient).await;
    assert!(world.engine.health().await.unwrap_err().detail.contains("queue"));
    *world.sqs.lock() = crate::ports::Sqs { refuses_entries: true, ..Default::default() };
    world.send(&recipient).await;
    world.sqs.lock().refuses_entries = false;
    world.tick_after(MINUTE, 1).await;
    assert_eq!(world.minutes_of(&url("a")), [1.0, 1.0]);
    world.engine.health().await.unwrap();
}

#[tokio::test]
async fn health_notices_dead_workers_and_a_dead_tick() {
    let world = World::new().await;
    for _ in 0..5 {
        world.clock.advance(MINUTE);
        world.engine.tick().await.unwrap();
    }
    assert!(world.engine.health().await.unwrap_err().detail.contains("workers"));
    world.drain().await;
    world.engine.health().await.unwrap();
    world.pass(4 * MINUTE).await;
    assert!(world.engine.health().await.unwrap_err().detail.contains("tick"));
}

#[tokio::test]
async fn an_attempt_whose_record_is_not_written_is_not_acknowledged() {
    let world = World::new().await;
    let message = world.send(&world.webhook("a").await).await;
    world.store.faults.lock().extend([Fault::None, Fault::Fails]);
    world.drain().await;
    assert_eq!(
        (world.delivery(message).await.progress.state, world.sqs.lock().messages.len()),
        (State::Pending, 1)
    );
    world.pass(DAY).await;
    let delivery = world.delivery(message).await;
    assert_eq!(reasons(&delivery), [Some(Reason::Interrupted), None]);
    assert_eq!(
        world.receivers.sent.lock().iter().map(|sent| &sent.id).collect::<Vec<_>>(),
        [&delivery.id; 2]
    );
}

#[tokio::test]
async fn an_attempt_whose_lease_ran_out_stays_in_the_history_when_an_operator_comes_first() {
    for discards in [true, false] {
        let world = World::new().await;
        world.fail(&url("a"), Reason::Connection);
        let message = world.send(&world.webhook("a").await).await;
        world.drain().await;
        world.receivers.failing.lock().clear();
        // The retry arrives, and its record is not written.
        world.store.faults.lock().extend([Fault::None, Fault::Fails]);
        world.pass(10 * MINUTE + LEASE).await;
        let id = world.delivery(message).await.id;
        match discards {
            true => world.engine.discard(&world.admin, &id, "").await.unwrap(),
            false => world.engine.resend(&world.admin, &id, None).await.unwrap(),
        }
        let expected = [Reason::Connection, Reason::Interrupted].map(Some);
        assert_eq!(reasons(&world.delivery(message).await), expected);
    }
}

#[tokio::test]
async fn a_job_is_taken_over_when_its_lease_ends_and_the_old_holder_cannot_overwrite() {
    let (world, hold) = (World::new().await, Arc::new(Notify::new()));
    let message = world.send(&world.webhook("a").await).await;
    *world.receivers.hold.lock() = Some(hold.clone());
    let queued = world.take_visible(world.clock.now()).unwrap();
    let (frozen, wake) = (world.other_instance(), Wake::decode(&queued.body).unwrap());
    let frozen = tokio::spawn(async move { frozen.work(wake, Slot::default()).await });
    while world.receivers.sent.lock().is_empty() {
        tokio::task::yield_now().await;
    }
    let id = world.delivery(message).await.id;
    assert_eq!(world.engine.discard(&world.admin, &id, "").await.unwrap_err().code, Code::Conflict);

    world.sqs.lock().messages.push(Queued { visible: world.clock.now() + MINUTE, ..queued });
    world.pass(LEASE).await;
    assert_eq!(world.minutes_of(&url("a")), [0.0, 1.5]);

    world.receivers.failing.lock().insert(url("a"), Reason::Gone);
    hold.notify_one();
    frozen.await.unwrap().unwrap();
    let delivery = world.delivery(message).await;
    assert_eq!((delivery.progress.state, delivery.progress.retries), (State::Delivered, 1));
    assert_eq!(reasons(&delivery), [Some(Reason::Interrupted), None]);
}

#[tokio::test]
async fn a_hanging_receiver_holds_few_workers_and_its_jobs_lose_no_retry() {
    let world = World::new().await;
    let hanging = world.webhook("hanging").await;
    world.receivers.hanging.send_replace(url("hanging"));
    let messages = futures_util::future::join_all((0..100).map(|_| world.send(&hanging))).await;
    let mut workers = tokio::task::JoinSet::new();
    while let Some(queued) = world.take_visible(world.clock.now()) {
        let (engine, wake) = (world.other_instance(), Wake::decode(&queued.body).unwrap());
        workers.spawn(async move { engine.work(wake, Slot::default()).await });
        while world.count("jams").await == 0 {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    }
    // The first, and one for each seat, are all that may still be hanging.
    while workers.len() > 13 {
        tokio::time::timeout(MINUTE, workers.join_next()).await.unwrap().unwrap().unwrap().unwrap();
    }
    assert!(world.minutes_of(&url("hanging")).len() <= 13);

    world.receivers.hanging.send_replace(String::new());
    workers.join_all().await;
    world.pass(MINUTE).await;
    for message in messages {
        assert_eq!(reasons(&world.delivery(message).await), [None]);
    }
}

#[tokio::test]
async fn an_empty_page_is_not_taken_for_a_store_without_keys() {
    let world = World::new().await;
    *world.store.starts_empty.lock() = true;
    assert!(world.engine.needs_first_key().await.unwrap());
    let new = NewKey { name: "first".into(), scopes: vec![Scope::Admin], partner: None };
    world.engine.create_key(&world.admin, new).await.unwrap();
    assert!(!world.engine.needs_first_key().await.unwrap());
}

#[tokio::test]
async fn racing_workers_send_once() {
    let world = World::new().await;
    world.send(&world.webhook("a").await).await;
    let wake = Wake::decode(&world.take_visible(world.clock.now()).unwrap().body).unwrap();
    let work = async |_| world.other_instance().work(wake.clone(), Slot::default()).await;
    futures_util::future::try_join_all((0..16).map(work)).await.unwrap();
    world.pass(DAY).await;
    assert_eq!(world.minutes_of(&url("a")), [0.0]);
}

#[tokio::test]
async fn an_item_from_a_newer_version_is_refused_and_left_as_it_is() {
    let world = World::new().await;
    let message = world.send(&world.webhook("a").await).await;
    let newer = Item::new(Key::with_part("deliveries", message, 0), &b"\x02whatever comes"[..]);
    world.store.commit(&[Write::put(newer.clone(), Expect::Anything)]).await.unwrap();
    world.pass(10 * MINUTE).await;
    assert_eq!(
        world.engine.resend(&world.admin, &format!("{message}-0"), None).await.unwrap_err().code,
        Code::NewerFormat
    );
    assert_eq!(world.store.get(&newer.key).await.unwrap(), Some(newer));
    assert_eq!(world.sqs.lock().messages.len(), 1);
}

#[tokio::test]
async fn a_repeat_gets_the_first_answer_for_a_day_even_if_its_recipient_has_gone() {
    let world = World::new().await;
    let recipient = world.webhook("a").await;
    let repeated = || world.try_send(Draft { idempotency_key: Some("k".into()), ..draft(&[&recipient]) });
    let first = repeated().await.unwrap();
    world.pass(DAY).await;
    let second = repeated().await.unwrap();
    world.engine.unregister(&world.admin, &recipient).await.unwrap();
    assert!(first != second && repeated().await == Ok(second));
}
