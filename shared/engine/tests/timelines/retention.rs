//! What is unresolved stays, and what is resolved goes, chunks and all.

use tocsin_core::Code;
use tocsin_core::delivery::Reason;
use tocsin_core::endpoint::Channel;
use tocsin_engine::{Draft, RecipientChange};
use tocsin_store::Store;

use crate::ports::Fault;
use crate::world::{DAY, MINUTE, World, draft, url};

async fn leftovers(world: &World) -> usize {
    let mut count = 0;
    for collection in ["messages", "deliveries", "fanouts", "retirements", "chunks", "sweepings", "grants"] {
        count += world.count(collection).await;
    }
    count
}

#[tokio::test]
async fn a_write_that_lands_late_does_not_sweep_away_an_accepted_body() {
    let (world, body) = (World::new().await, vec![7; 600_000]);
    let to = world.webhook("a").await;
    // The first write is the job that deletes the chunks if no message follows them.
    world.store.faults.lock().push_back(Fault::UnknownAndLate);
    let message = world.try_send(Draft { body: body.clone().into(), ..draft(&[&to]) }).await.unwrap();
    let late = world.store.late.lock().clone();
    assert_eq!(late[0].key().collection(), "sweepings");
    let _ = world.store.commit(&late).await;
    world.tick_after(20 * MINUTE, 2).await;
    assert!(world.engine.message(&world.admin, &message.to_string()).await.unwrap().body == body);
}

#[tokio::test]
async fn a_body_stays_while_any_delivery_is_unresolved_and_goes_after_the_last() {
    for (bytes, names) in [(10, &["dead"][..]), (600_000, &["dead"]), (600_000, &["dead", "healthy"])] {
        let world = World::new().await;
        world.receivers.failing.lock().insert(url("dead"), Reason::Gone);
        let mut members = futures_util::future::join_all(names.iter().map(|name| world.webhook(name))).await;
        let to = if members.len() == 1 { members.remove(0) } else { world.group(&members).await };
        let body: Vec<u8> = (0..bytes).map(|number| (number % 251) as u8).collect();
        let message = world.try_send(Draft { body: body.clone().into(), ..draft(&[&to]) }).await.unwrap();
        world.tick_after(10 * DAY, 20).await;

        world.receivers.failing.lock().clear();
        let [failed] = &world.deliveries(message).await[..] else {
            panic!("only the failed one should be left")
        };
        // On an instance that has nothing in memory.
        assert_eq!(
            world.other_instance().message(&world.admin, &message.to_string()).await.unwrap().body,
            body
        );
        world.engine.resend(&world.admin, &failed.id, None).await.unwrap();
        world.tick_after(DAY, 29).await;
        assert_eq!(world.receivers.sent.lock().last().unwrap().body, body);
        assert!(world.engine.message(&world.admin, &message.to_string()).await.is_ok());
        world.tick_after(DAY, 3).await;
        assert_eq!(leftovers(&world).await, 0);
    }
}

#[tokio::test]
async fn chunks_that_nothing_came_to_own_are_swept_up() {
    let world = World::new().await;
    let recipient = world.webhook("a").await;
    world.store.faults.lock().extend([Fault::None; 4].into_iter().chain([Fault::Fails]));
    assert!(world.try_send(Draft { body: vec![0; 600_000].into(), ..draft(&[&recipient]) }).await.is_err());
    assert_eq!(world.count("chunks").await, 3);
    world.pass(10 * MINUTE).await;
    assert_eq!(leftovers(&world).await, 0);
}

#[tokio::test]
async fn a_groups_old_member_lists_are_swept_up() {
    let world = World::new().await;
    let members = futures_util::future::join_all((0..300).map(|_| world.register(&[]))).await;
    let group = world.group(&members).await;
    let change = RecipientChange { members: Some((Vec::new(), members[..1].to_vec())), ..Default::default() };
    world.engine.change_recipient(&world.admin, &group, &change).await.unwrap();
    world.pass(10 * MINUTE).await;
    assert_eq!(world.count("chunks").await, 1);
    world.engine.unregister(&world.admin, &group).await.unwrap();
    world.pass(10 * MINUTE).await;
    assert_eq!(leftovers(&world).await, 0);
}

#[tokio::test]
async fn the_time_to_live_ends_reading_and_not_retrying() {
    let world = World::new().await;
    world.receivers.failing.lock().insert("+4930123456".into(), Reason::Unavailable);
    let recipient = world.register(&[(Channel::Sms, "+4930123456")]).await;
    let message = world.try_send(Draft { ttl: Some(15 * MINUTE), ..draft(&[&recipient]) }).await.unwrap();
    world.pass(14 * MINUTE).await;
    let token = world.receivers.sent.lock()[0].token.unwrap();
    assert_eq!(world.engine.message_by_token(&token.reveal()).await.unwrap().id, message);
    world.pass(MINUTE).await;
    assert_eq!(world.engine.message_by_token(&token.reveal()).await.unwrap_err().code, Code::MessageExpired);
    world.pass(DAY).await;
    assert_eq!(
        world.receivers.sent.lock().iter().map(|sent| sent.token).collect::<Vec<_>>(),
        [Some(token); 7]
    );
}
