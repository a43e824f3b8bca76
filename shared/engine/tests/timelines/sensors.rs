//! Readings and subscriptions over time, across instances, and through failures.

use std::time::Duration;

use serde_json::json;
use tocsin_core::delivery::{Reason, State};
use tocsin_core::endpoint::Channel;
use tocsin_core::{Clock, Time};
use tocsin_engine::*;
use tocsin_sensors::{Area, Data, Observation, Position, Rule, Structure};

use crate::ports::Fault;
use crate::world::{DAY, MINUTE, START, World};

const PHONE: &str = "+4930000001";
const SECOND: Duration = Duration::from_secs(1);

fn above_five(more: serde_json::Value) -> Rule {
    let mut condition = json!({"is": "above", "value": 5});
    condition.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    Rule { conditions: vec![serde_json::from_value(condition).unwrap()], ..Rule::default() }
}

pub fn with_all_clear() -> Rule {
    Rule { all_clear: true, ..above_five(json!({"clear": 4.8})) }
}

/// At this many minutes from the start.
pub fn level(gauge: usize, minute: i64, metres: &str) -> Observation {
    let time = Some(Time::from_millis(START.saturating_add_signed(minute * 60_000)));
    Observation {
        sensor: format!("G{gauge}"),
        time,
        data: Data::Encoded(metres.into()),
        position: None,
        via: vec![],
    }
}

impl World {
    pub async fn with_gauges(count: usize) -> Self {
        let world = Self::new().await;
        let structure = Structure::of_one("water level", "m").ok();
        let gauge = |number| NewSensor {
            id: Some(format!("G{number}")),
            structure: structure.clone(),
            ..Default::default()
        };
        world.engine.advertise_all(&world.admin, (0..count).map(gauge).collect(), None).await.unwrap();
        world
    }

    async fn subscribe(&self, rule: Rule, merge: Option<Duration>) -> String {
        let to = vec![self.register(&[(Channel::Sms, PHONE)]).await];
        let new = NewSubscription { name: "Floods".into(), rule, merge, to, ..Default::default() };
        self.engine.subscribe(&self.admin, new).await.unwrap().id.to_string()
    }

    pub async fn publish(&self, readings: &[Observation]) -> Observed {
        let observed = self.engine.observe(&self.admin, readings, |_| String::new()).await.unwrap();
        self.drain().await;
        observed
    }

    /// Every attempt's short text, and forgets them.
    fn take_texts(&self) -> Vec<String> {
        self.receivers.sent.lock().drain(..).map(|sent| sent.short).collect()
    }

    async fn feed(&self, subscription: &str) -> Vec<String> {
        let page = PageRequest::new(None, Some(1000)).unwrap();
        let (entries, _) = self.engine.matches(&self.admin, subscription, page).await.unwrap();
        entries
            .into_iter()
            .map(|entry| format!("{} {}", entry.found.event, entry.found.reading.values[0].as_ref().unwrap()))
            .collect()
    }
}

#[tokio::test]
async fn a_change_of_subscriptions_or_sensors_holds_at_the_next_reading_on_every_instance() {
    let world = World::with_gauges(1).await;
    let other = world.other_instance();
    let matches = async |minute| {
        // Long enough for what was read to be kept.
        world.pass(MINUTE).await;
        let observed = other.observe(&world.admin, &[level(0, minute, "6")], |_| String::new()).await;
        observed.map(|observed| observed.matches).ok()
    };
    assert_eq!([matches(0).await, matches(1).await], [Some(0); 2]);
    let subscription = world.subscribe(above_five(json!({})), None).await;
    assert_eq!([matches(2).await, matches(3).await], [Some(1); 2]);
    world.engine.cancel_subscription(&world.admin, &subscription).await.unwrap();
    assert_eq!(matches(4).await, Some(0));
    world.engine.cancel_advertisement(&world.admin, "g0").await.unwrap();
    assert_eq!(matches(5).await, None);
    assert_eq!([world.count("subscriptions").await, world.count("filings").await], [0, 0]);
}

#[tokio::test]
async fn alerts_stay_in_force_when_a_whole_panel_of_sensors_changes_its_unit() {
    let world = World::with_gauges(64).await;
    let subscription = world.subscribe(with_all_clear(), None).await;
    world.publish(&[level(0, 0, "6")]).await;
    let structure = Structure::of_one("water level", "cm").ok();
    let gauge = |number| NewSensor {
        id: Some(format!("G{number}")),
        structure: structure.clone(),
        ..Default::default()
    };
    world.engine.advertise_all(&world.admin, (0..64).map(gauge).collect(), None).await.unwrap();
    world.publish(&[level(0, 1, "400")]).await;
    assert_eq!(world.feed(&subscription).await, ["alert 6", "all_clear 400"]);
}

#[tokio::test]
async fn repeats_alert_once_and_late_readings_leave_the_state_alone() {
    let world = World::with_gauges(2).await;
    let (every, once) =
        (world.subscribe(above_five(json!({})), None).await, world.subscribe(with_all_clear(), None).await);
    // Newest first, and enough that most leave the panel for its history.
    let day: Vec<_> =
        (0..1440).map(|ago| level(0, -ago, if ago == 700 || ago == 0 { "6" } else { "1" })).collect();
    assert_eq!(world.publish(&day).await, Observed { readings: 1440, matches: 5, ..Observed::default() });
    world.publish(&[level(1, 0, "1")]).await;
    assert_eq!(world.publish(&day[600..]).await, Observed { repeats: 840, ..Observed::default() });
    let late = [level(0, -2000, "1"), level(0, -1999, "7"), level(0, -1999, "7")];
    assert_eq!(
        world.publish(&late).await,
        Observed { readings: 2, late: 2, repeats: 1, matches: 1, ..Observed::default() }
    );
    assert_eq!(world.publish(&late).await.repeats, 3);
    // A clock that was ahead for one reading does not make the next ones late.
    world.publish(&[level(0, 480, "8")]).await;
    world.publish(&[level(0, 1, "2")]).await;
    assert_eq!(world.publish(&[level(0, 480, "8")]).await.repeats, 1);
    assert_eq!(world.feed(&every).await, ["alert 6", "alert 6", "alert 7", "alert 8"]);
    assert_eq!(world.feed(&once).await, ["alert 6", "all_clear 1", "alert 6", "all_clear 2"]);
}

#[tokio::test]
async fn an_accepted_reading_alerts_once_whichever_later_write_fails() {
    for fault in [Fault::Fails, Fault::UnknownAndLost, Fault::UnknownButApplied] {
        for sound_commits in 0..5 {
            let world = World::with_gauges(30).await;
            let subscription = world.subscribe(above_five(json!({})), None).await;
            // Looking for what an earlier turn has done must not stop at an empty page.
            *world.store.starts_empty.lock() = true;
            // The process dies before it has told the queue.
            world.sqs.lock().is_down = true;
            world.publish(&(0..30).map(|gauge| level(gauge, 0, "6")).collect::<Vec<_>>()).await;
            world.sqs.lock().is_down = false;
            world.engine.tick().await.unwrap();
            world.sqs.lock().messages.retain(|queued| queued.body.contains("outboxes"));
            world.store.faults.lock().extend([vec![Fault::None; sound_commits], vec![fault]].concat());
            world.tick_after(2 * MINUTE, 4).await;
            let ids: std::collections::BTreeSet<_> =
                world.receivers.sent.lock().iter().map(|sent| sent.id.clone()).collect();
            assert_eq!(
                (world.feed(&subscription).await.len(), ids.len()),
                (30, 30),
                "{fault:?} {sound_commits}"
            );
            assert_eq!(world.count("outboxes").await, 0);
            let recent = world.engine.recent_alerts(&world.admin, Default::default(), 10).await;
            assert_eq!(recent.unwrap().len(), 10);
        }
    }
}

#[tokio::test]
async fn an_all_clear_waits_for_its_alert_and_gives_way_to_a_new_one() {
    for merge in [None, Some(SECOND)] {
        let world = World::with_gauges(1).await;
        world.subscribe(with_all_clear(), merge).await;
        let step = async |minute, metres| {
            world.publish(&[level(0, minute, metres)]).await;
            world.pass(MINUTE).await;
            world.take_texts()
        };
        let (alert, clear) =
            ("G0: water level 6 m, above 5 m, at 08:00", "All clear. G0: water level 4 m, at 08:01");
        world.receivers.failing.lock().insert(PHONE.into(), Reason::Unavailable);
        assert_eq!(step(0, "6").await, [alert]);
        world.receivers.failing.lock().clear();
        assert_eq!(step(1, "4").await, [""; 0]);
        let listed = world
            .engine
            .list_deliveries(&world.admin, &DeliveryFilter::default(), PageRequest::default())
            .await;
        let [held, retrying] = &listed.unwrap().items[..] else { panic!() };
        assert_eq!(
            (held.progress.state, held.waiting_for.clone()),
            (State::Pending, Some(Hold::Delivery(retrying.id.clone())))
        );
        world.pass(10 * MINUTE).await;
        assert_eq!(world.take_texts(), [alert, clear]);

        step(2, "6").await;
        world.receivers.failing.lock().insert(PHONE.into(), Reason::Unavailable);
        assert_eq!(step(3, "4").await.len(), 1);
        world.receivers.failing.lock().clear();
        assert_eq!(step(4, "7").await, ["G0: water level 7 m, above 5 m, at 08:04"]);
        world.pass(DAY).await;
        assert_eq!(world.take_texts(), [""; 0]);
    }
}

#[tokio::test]
async fn an_alert_that_is_retried_after_a_later_all_clear_is_not_the_last_word() {
    for (merge, has_recovered) in [(None, true), (Some(SECOND), true), (None, false)] {
        let world = World::with_gauges(1).await;
        world.subscribe(with_all_clear(), merge).await;
        world.receivers.failing.lock().insert(PHONE.into(), Reason::Unavailable);
        for (minute, metres) in (0..).zip(["6", "4", "7", if has_recovered { "3" } else { "8" }]) {
            world.publish(&[level(0, minute, metres)]).await;
            world.pass(MINUTE).await;
            world.receivers.failing.lock().clear();
        }
        world.take_texts();
        world.pass(DAY).await;
        let late = ["G0: water level 6 m, above 5 m, at 08:00", "All clear. G0: water level 4 m, at 08:01"];
        assert_eq!(world.take_texts(), late[..1 + usize::from(has_recovered)]);
    }
}

#[tokio::test]
async fn a_merged_all_clear_also_follows_an_alert_whose_own_was_left_out() {
    for windows in [&[&["6"][..], &["4", "7"], &["3"]][..], &[&["6"], &["4", "7", "3"]]] {
        let (world, mut minutes) = (World::with_gauges(1).await, 0..);
        world.subscribe(with_all_clear(), Some(30 * SECOND)).await;
        // So that no reading is dated in the future.
        world.pass(5 * MINUTE).await;
        world.receivers.failing.lock().insert(PHONE.into(), Reason::Unavailable);
        for window in windows {
            for (metres, minute) in window.iter().zip(&mut minutes) {
                world.publish(&[level(0, minute, metres)]).await;
            }
            world.pass(MINUTE).await;
            world.receivers.failing.lock().clear();
        }
        world.pass(DAY).await;
        let late = ["G0: water level 6 m, above 5 m, at 08:00", "All clear. G0: water level 3 m, at 08:03"];
        assert_eq!(world.take_texts()[2..], late);
    }
}

#[tokio::test]
async fn a_flood_across_300_gauges_is_one_message() {
    let world = World::with_gauges(300).await;
    world.subscribe(with_all_clear(), Some(30 * SECOND)).await;
    for (minute, metres, heading) in [(0, "6", "300 alerts.\nG"), (1, "4", "300 all-clears.\nAll clear. G")] {
        for gauges in (0..300).collect::<Vec<_>>().chunks(100) {
            world
                .publish(&gauges.iter().map(|&gauge| level(gauge, minute, metres)).collect::<Vec<_>>())
                .await;
            world.pass(5 * SECOND).await;
        }
        assert_eq!(world.take_texts().len(), 0);
        world.pass(MINUTE).await;
        let body = String::from_utf8(world.receivers.sent.lock()[0].body.to_vec()).unwrap();
        let [text] = &world.take_texts()[..] else { panic!() };
        assert!(text.starts_with(heading), "{text}");
        assert_eq!(body.matches("<SensorID>").count(), 300);
    }
}

#[tokio::test]
async fn one_reading_reaches_more_subscriptions_than_one_turn_takes() {
    let world = World::with_gauges(1).await;
    let new = NewSubscription { rule: with_all_clear(), ..Default::default() };
    let made =
        futures_util::future::join_all((0..2100).map(|_| world.engine.subscribe(&world.admin, new.clone())))
            .await;
    let readings = [level(0, -2, "6"), level(0, -1, "5"), level(0, 0, "4")];
    for reading in readings.chunks(1) {
        world.engine.observe(&world.admin, reading, |_| String::new()).await.unwrap();
    }
    world.drain().await;
    for subscription in made {
        assert_eq!(world.feed(&subscription.unwrap().id.to_string()).await, ["alert 6", "all_clear 4"]);
    }
}

#[tokio::test]
async fn silence_is_told_once_and_outlives_every_expiry() {
    let world = World::with_gauges(2).await;
    world.subscribe(Rule { silent_for: Some(30 * MINUTE), all_clear: true, ..Rule::default() }, None).await;
    world.pass(10 * MINUTE).await;
    world.publish(&[level(0, 10, "1")]).await;
    world.tick_after(10 * MINUTE, 2).await;
    assert_eq!(world.take_texts(), ["G1: no reading since 08:00"]);
    // Neither a repeat nor a reading with no value is a sign of life.
    world.publish(&[level(0, 10, "1"), level(0, 30, "NaN")]).await;
    world.tick_after(10 * MINUTE, 5).await;
    assert_eq!(world.take_texts(), ["G0: no reading since 08:10"]);

    world.tick_after(400 * DAY, 1).await;
    let expires = async || world.engine.sensor(&world.admin, "G0").await.unwrap().expires;
    assert!(expires().await < world.clock.now());
    world.publish(&[Observation { time: None, ..level(0, 0, "2") }]).await;
    assert_eq!(expires().await, world.clock.now() + 30 * DAY);
    world.tick_after(60 * DAY, 1).await;
    assert_eq!(
        world.take_texts(),
        ["G0 is reporting again: water level 2 m, at 09:20", "G0: no reading since 2028-02-19 09:20"]
    );
}

#[tokio::test]
async fn a_persons_subscription_ends_only_after_a_warning_whose_link_renews_it() {
    let world = World::with_gauges(1).await;
    let subscription = world.subscribe(above_five(json!({})), None).await;
    let alerts = async |minute| world.publish(&[level(0, minute, "6")]).await.matches;
    // Tocsin is down from before the warning until after the expiry.
    world.clock.advance(100 * DAY);
    assert_eq!(alerts(0).await, 1);
    world.tick_after(Duration::ZERO, 1).await;
    assert_eq!(
        world.take_texts()[1],
        "Your subscription 'Floods' ends at 2027-05-02 08:00. Renew it to go on getting alerts."
    );
    world.tick_after(8 * DAY, 1).await;
    let token = String::from_utf8(world.receivers.sent.lock()[0].body.to_vec())
        .unwrap()
        .split("/r/")
        .last()
        .unwrap()
        .to_owned();
    assert_eq!(
        world.take_texts(),
        ["Your subscription 'Floods' has ended. You get no alerts until it is renewed."]
    );
    assert_eq!(alerts(1).await, 0);

    assert_eq!(
        world.engine.renew_by_token(&token).await.unwrap().expires,
        Some(world.clock.now() + 90 * DAY)
    );
    assert_eq!(alerts(2).await, 1);
    world.tick_after(40 * DAY, 5).await;
    assert!(world.engine.subscription(&world.admin, &subscription).await.is_err());
    assert_eq!(
        [world.count("subscriptions").await, world.count("filings").await, world.count("logs").await],
        [0; 3]
    );
}

#[tokio::test]
async fn a_value_that_comes_back_within_one_request_is_no_repeat() {
    let world = World::with_gauges(2).await;
    let subscription = world.subscribe(with_all_clear(), None).await;
    let untimed = ["6", "4", "6"].map(|metres| Observation { time: None, ..level(1, 0, metres) });
    let blocks = [level(0, 0, "6|4|6")];
    assert_eq!([world.publish(&blocks).await.readings, world.publish(&untimed).await.readings], [3; 2]);
    assert_eq!(world.publish(&blocks).await.repeats, 3);
    assert_eq!(world.feed(&subscription).await, ["alert 6", "all_clear 4", "alert 6"].repeat(2));
}

#[tokio::test]
async fn an_alert_gets_its_all_clear_after_a_lost_fix_and_after_a_new_structure() {
    let world = World::with_gauges(1).await;
    let area = Some(Area::Circle { latitude: 31.0, longitude: 120.0, radius_km: 5.0 });
    let subscription = world.subscribe(Rule { area, ..with_all_clear() }, None).await;
    let position = Position::new(31.0, 120.0).ok();
    world.publish(&[Observation { position, ..level(0, -3, "6") }]).await;
    world.publish(&[level(0, -2, "4"), level(0, -1, "7")]).await;
    let advertise = async |property, unit| {
        let structure = Structure::of_one(property, unit).ok();
        let new = NewSensor { id: Some("G0".into()), structure, position, ..Default::default() };
        world.engine.advertise(&world.admin, new, None).await.map(drop).map_err(|error| error.detail)
    };
    assert_eq!([advertise("水位", "mm").await, advertise("level", "cm").await], [Ok(()), Ok(())]);
    assert!(advertise("stage", "m").await.unwrap_err().contains("would break the subscription"));
    world.publish(&[level(0, 0, "400")]).await;
    assert_eq!(world.feed(&subscription).await, ["alert 6", "all_clear 4", "alert 7", "all_clear 400"]);
}

#[tokio::test]
async fn cancelling_a_gauge_tells_those_who_asked_about_its_silence() {
    let world = World::with_gauges(1).await;
    world
        .subscribe(Rule { sensors: vec!["G0".into()], silent_for: Some(DAY), ..Rule::default() }, None)
        .await;
    world.engine.cancel_advertisement(&world.admin, "G0").await.unwrap();
    world.drain().await;
    assert_eq!(world.take_texts(), ["G0: no reading since 08:00"]);
}

#[tokio::test]
async fn what_waits_to_be_merged_goes_out_in_order_when_merging_is_turned_off() {
    let world = World::with_gauges(2).await;
    let id = world.subscribe(with_all_clear(), Some(60 * MINUTE)).await;
    world.publish(&[level(0, -2, "6"), level(1, -1, "6")]).await;
    let stored = world.engine.subscription(&world.admin, &id).await.unwrap();
    let unmerged = NewSubscription { merge: None, ..NewSubscription::from(&stored) };
    world.engine.change_subscription(&world.admin, &id, unmerged).await.unwrap();
    world.publish(&[level(0, 0, "4")]).await;
    world.pass(MINUTE).await;
    let beginnings: Vec<_> = world.take_texts().iter().map(|text| text[..3].to_owned()).collect();
    assert_eq!(beginnings, ["G0:", "G1:", "All"]);
}

#[tokio::test]
async fn a_merged_all_clear_goes_on_without_the_gauge_that_has_alerted_again() {
    let world = World::with_gauges(2).await;
    world.subscribe(with_all_clear(), Some(SECOND)).await;
    for (minute, metres) in [(0, "6"), (1, "4")] {
        world.publish(&[level(0, minute, metres), level(1, minute, metres)]).await;
        world.pass(MINUTE).await;
        world.receivers.failing.lock().insert(PHONE.into(), Reason::Unavailable);
    }
    world.take_texts();
    world.receivers.failing.lock().clear();
    world.publish(&[level(0, 2, "7")]).await;
    world.pass(DAY).await;
    let expected = ["G0: water level 7 m, above 5 m, at 08:02", "All clear. G1: water level 4 m, at 08:01"];
    assert_eq!(world.take_texts(), expected);
}
