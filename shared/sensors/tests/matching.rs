//! Rules against runs of readings, and the indexed matcher against one that tries every rule.
#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tocsin_core::text::Language;
use tocsin_core::{Id, Time};
use tocsin_sensors::*;

const MINUTE: Duration = Duration::from_mins(1);

fn id(number: usize) -> Id {
    Id::from_bytes((number as u128).to_be_bytes())
}

fn structure(unit: &str) -> Structure {
    let field = |name: &str, unit: &str| Field { name: name.into(), unit: unit.into(), ..Field::default() };
    Structure::new(vec![field("waterLevel", unit), field("temperature", "Cel")], Separators::default())
        .unwrap()
}

fn gauge() -> Sensor {
    let (name, warning_level) = ("Gauge Xujiang".into(), Some(4.5));
    Sensor { id: "G0".into(), name, offering: id(0), publication: id(0), position: None, warning_level }
}

fn reading(minute: u64, values: [Option<f64>; 2]) -> Reading {
    let values = values.map(|value| value.map(Value::Number)).into();
    Reading { time: Time::from_millis(minute * 60_000), values, position: None }
}

fn when(condition: serde_json::Value) -> Rule {
    Rule { conditions: vec![serde_json::from_value(condition).unwrap()], ..Rule::default() }
}

const ROLES: [Role; 2] = [Role::Measure; 2];

/// A gauge under one rule.
struct Watched(Index, Track, Watches);

impl Watched {
    fn new(mut rule: Rule) -> Self {
        rule.settle(&[&structure("m")]).unwrap();
        Self(
            Index::new(&[(id(1), Arc::new(rule))], id(0), &structure("m")),
            Track::default(),
            Watches::default(),
        )
    }

    fn read(&mut self, reading: &Reading, arrives: u64) -> Option<Event> {
        let (Self(index, track, watches), now) = (self, Time::from_millis(arrives * 60_000));
        let standing = track.take((&gauge(), &ROLES), reading, now);
        watches.read(&[index], (&gauge(), track), (reading, &standing), now).pop().map(|firing| firing.event)
    }

    fn level(&mut self, metres: f64, dated: u64, arrives: u64) -> Option<Event> {
        self.read(&reading(dated, [Some(metres).filter(|level| !level.is_nan()), None]), arrives)
    }

    fn falls_silent(&mut self, minute: u64) -> bool {
        let now = Time::from_millis(minute * 60_000);
        !self.2.wait(&[&self.0], (&gauge(), &self.1), Time::default(), now).is_empty()
    }
}

/// The minutes at which levels a minute apart alert, and as negative numbers those at which they clear.
fn fired(rule: Rule, levels: &[f64]) -> Vec<i64> {
    let mut gauge = Watched::new(rule);
    let read = |(minute, &level): (u64, &f64)| {
        Some(minute as i64 * if gauge.level(level, minute, minute)? == Event::Alert { 1 } else { -1 })
    };
    (0..).zip(levels).filter_map(read).collect()
}

fn above_five() -> Rule {
    Rule { all_clear: true, ..when(json!({"is": "above", "value": 5})) }
}

#[test]
fn a_clock_that_leaps_ahead_clears_nothing_and_holds_nothing_back() {
    for leap in [4, 480] {
        let mut gauge = Watched::new(above_five());
        assert_eq!(gauge.level(6.0, 10, 10), Some(Event::Alert));
        assert_eq!(gauge.level(1.0, 11 + leap, 11), None);
        assert_eq!(gauge.level(1.0, 12, 12), Some(Event::AllClear));
        let mut gauge = Watched::new(Rule { lasting: Some(3 * MINUTE), ..above_five() });
        let events =
            [(10, 10), (11 + leap, 11), (13, 13)].map(|(dated, arrives)| gauge.level(6.0, dated, arrives));
        assert_eq!(events, [None, None, Some(Event::Alert)]);
    }
    // One that stays ahead works, and its own late readings are known for late.
    let mut gauge = Watched::new(above_five());
    let events = [(6.0, 490, 10), (1.0, 485, 11), (1.0, 492, 12)]
        .map(|(level, dated, arrives)| gauge.level(level, dated, arrives));
    assert_eq!(events, [Some(Event::Alert), None, Some(Event::AllClear)]);
}

#[test]
fn each_field_is_late_or_silent_on_its_own() {
    let mut gauge = Watched::new(Rule { silent_for: Some(30 * MINUTE), ..above_five() });
    let temperature = |minute| reading(minute, [None, Some(20.0)]);
    assert_eq!([gauge.read(&temperature(10), 10), gauge.level(6.0, 9, 10)], [None, Some(Event::Alert)]);
    assert_eq!([gauge.level(1.0, 8, 20), gauge.read(&temperature(35), 35)], [None; 2]);
    assert_eq!([gauge.falls_silent(39), gauge.falls_silent(40)], [false, true]);
    assert_eq!([gauge.read(&temperature(41), 41), gauge.level(6.0, 42, 42)], [None, Some(Event::Resumed)]);
}

#[test]
fn a_rule_on_one_makers_gauges_suits_those_that_come_later() {
    let of = |property| Structure::of_one(property, "m").unwrap();
    let (urn, mut pinned) = ("urn:ogc:def:phenomenon:OGC:WaterLevel", above_five());
    pinned.settle(&[&of(urn)]).unwrap();
    let named = when(json!({"is": "above", "value": 5, "property": urn}));
    let suits = |rule: &Rule, property| rule.require_to_suit(&gauge(), &of(property)).is_ok();
    for property in ["water level", "Level", "水位", urn] {
        assert!(suits(&pinned, property) && suits(&named, property), "{property}");
    }
    assert!(!suits(&pinned, "snow depth") && !suits(&named, "urn:tank:WaterLevel"));
}

#[test]
fn a_clear_level_makes_ripples_alert_once() {
    let levels = [[5.01, 4.99].repeat(50), vec![4.8, f64::NAN, 4.7, 5.0, 5.1]].concat();
    let rule =
        Rule { all_clear: true, ..when(json!({"is": "above", "value": 500, "unit": "cm", "clear": 480})) };
    assert_eq!(fired(rule, &levels), [0, -102, 104]);
    assert_eq!(fired(when(json!({"is": "above", "value": 5})), &levels).len(), 51);
    let own = when(json!({"is": "at_least", "value": "Warning level", "clear_margin": 20, "unit": "cm"}));
    assert_eq!(fired(own, &[4.4, 4.5, 4.3, 4.6, 4.29, 4.5]), [1, 5]);
    assert_eq!(
        fired(when(json!({"is": "below", "value": 1, "clear": 2})), &[0.5, 2.0, 0.5, 2.1, 0.5]),
        [0, 4]
    );
}

#[test]
fn a_length_of_time_and_a_least_interval_count_by_the_readings() {
    let above = || when(json!({"is": "above", "value": 5}));
    let lasting = Rule { lasting: Some(2 * MINUTE), ..above() };
    assert_eq!(fired(lasting, &[6.0, 6.0, 4.0, 6.0, f64::NAN, 6.0, 6.0]), [5]);
    assert_eq!(fired(Rule { min_interval: Some(3 * MINUTE), ..above() }, &[6.0; 8]), [0, 3, 6]);
    // An alert that the interval holds back goes out afterwards, if it still holds.
    let both = Rule { min_interval: Some(4 * MINUTE), once: true, ..above() };
    assert_eq!(fired(both, &[6.0, 4.0, 6.0, 6.0, 6.0, 6.0]), [0, 4]);
}

#[test]
fn a_rule_that_cannot_work_is_refused() {
    let (metres, centimetres) = (structure("m"), structure("cm"));
    let refusal =
        |condition, structures: &[&Structure]| when(condition).settle(structures).unwrap_err().detail;
    let refused = [
        (json!({"is": "equal", "value": "x".repeat(500_000)}), "the limit is 2000"),
        (json!({"is": "above", "value": 5, "unit": "kg"}), "'kg' cannot be converted to 'm'"),
        (
            json!({"is": "above", "value": 5, "property": "rain"}),
            "not among the fields waterLevel, temperature",
        ),
        (json!({"is": "above", "value": 5, "clear": 6}), "alerting side"),
        (json!({"is": "between", "value": 5, "upper": 4}), "above the upper"),
        (json!({"is": "above", "value": "high"}), "'high' is not a number"),
        (json!({"is": "above"}), "needs a value"),
        (json!({"is": "above", "value": "warning_level", "property": "temperature"}), "that of waterLevel"),
    ];
    for (condition, words) in refused {
        assert!(refusal(condition.clone(), &[&metres]).contains(words), "{}", refusal(condition, &[&metres]));
    }
    assert!(refusal(json!({"is": "above", "value": 5}), &[&metres, &centimetres]).contains("name the unit"));
    for (is, value, is_possible) in [("below", 3, false), ("at_most", 5, false), ("below", 6, true)] {
        let mut both = above_five();
        both.conditions.extend(when(json!({"is": is, "value": value})).conditions);
        assert_eq!(both.settle(&[&metres]).is_ok(), is_possible);
    }
}

#[test]
fn a_person_reads_it_in_their_language_unit_and_time_zone() {
    let line = |language, event, condition| {
        let (mut rule, reading) = (when(condition), reading(6 * 60 + 18, [Some(5.2), None]));
        rule.settle(&[&structure("m")]).unwrap();
        let wording = Wording { language, zone: TimeZone::get("Asia/Shanghai").unwrap(), now: reading.time };
        let found =
            Match { id: id(1), event, ends: None, sensor: gauge(), reading, via: vec![], text: "".into() };
        wording.line(&found, &rule, &structure("m"))
    };
    let above = || json!({"is": "above", "value": 5});
    assert_eq!(
        line(Language::En, Event::Alert, above()),
        "Gauge Xujiang: water level 5.2 m, above 5 m, at 14:18"
    );
    assert_eq!(line(Language::Zh, Event::Alert, above()), "Gauge Xujiang：水位 5.2 m，高于 5 m，时间 14:18");
    assert_eq!(
        line(Language::En, Event::AllClear, above()),
        "All clear. Gauge Xujiang: water level 5.2 m, at 14:18"
    );
    assert_eq!(
        line(Language::En, Event::Alert, json!({"is": "above", "value": "warning_level", "unit": "ft"})),
        "Gauge Xujiang: water level 17.0604 ft, above the warning level 14.7638 ft, at 14:18"
    );
}

/// Near the antimeridian, a pole and the edges of cells, and on a lattice, so that edges are often hit exactly.
fn position() -> impl Strategy<Value = Position> {
    let centres = prop::sample::select(vec![(31.0, 120.0), (0.0, 180.0), (0.0, 0.0), (88.0, -90.0)]);
    (centres, prop::sample::select(vec![0.015625, 0.25, 8.0]), -4..=4, -4..=4).prop_map(
        |((y, x), step, down, across)| {
            let latitude: f64 = y + step * f64::from(down);
            let longitude = (x + step * f64::from(across) + 180.0_f64).rem_euclid(360.0) - 180.0;
            Position::new(latitude.min(90.0), longitude).unwrap()
        },
    )
}

fn area() -> impl Strategy<Value = Area> {
    let shapes = (0..3, position(), 0..4usize, -3..=3).prop_map(|(shape, at, size, lean)| {
        let (Position { latitude, longitude }, size) = (at, [0.03125, 0.5, 12.0, 100.0][size]);
        let east = |by: f64| (longitude + by + 180.0).rem_euclid(360.0) - 180.0;
        let south = (latitude - size).max(-90.0);
        match shape {
            0 => Area::Box { south, west: longitude, north: latitude, east: east(size) },
            1 => Area::Circle { latitude, longitude, radius_km: size * 100.0 },
            _ => Area::Polygon(vec![
                [longitude, latitude],
                [east(size), latitude],
                [east(size * f64::from(lean) / 4.0), south],
            ]),
        }
    });
    shapes.prop_filter("it must be sound", |area| area.check().is_ok())
}

/// In half metres or half degrees.
fn level() -> impl Strategy<Value = f64> {
    (-2..=6).prop_map(|halves| f64::from(halves) / 2.0)
}

fn condition() -> impl Strategy<Value = Condition> {
    use Operator::*;
    let operators =
        prop::sample::select(vec![Above, AtLeast, Below, AtMost, Between, Equal, NotEqual, Present]);
    (0..2usize, operators, level(), 0..4usize).prop_map(|(field, is, level, variety)| {
        let (scale, unit) = [[(1.0, "m"), (100.0, "cm")][variety % 2], (1.0, "Cel")][field];
        let is_own = field == 0 && is.direction().is_some() && variety == 2;
        let value = if is_own { Value::Text(WARNING_LEVEL.into()) } else { Value::Number(level * scale) };
        Condition {
            property: Some(["water level", "temperature"][field].into()),
            is,
            value: (is != Present).then_some(value),
            upper: (is == Between).then_some((level + 1.0) * scale),
            unit: Some(unit.into()),
            clear: None,
            clear_margin: is.direction().filter(|_| variety > 1).map(|_| scale),
        }
    })
}

fn rule() -> impl Strategy<Value = Rule> {
    let sensors = prop_oneof![3 => Just(vec![]), 1 => prop::collection::vec("[gG][0-3]", 1..3)];
    let scope = (sensors, prop::option::weighted(0.3, 0..2usize), prop::option::of(area()));
    (scope, prop::collection::vec(condition(), 0..3), any::<bool>()).prop_map(
        |((sensors, offering, area), conditions, once)| Rule {
            sensors,
            offering: offering.map(id),
            area,
            conditions,
            once,
            all_clear: once,
            ..Rule::default()
        },
    )
}

/// Written from the manual's words, with no code of the matcher's but `Area::contains`. Values are in metres.
fn holds(
    condition: &Condition,
    values: [Option<f64>; 2],
    warning: Option<f64>,
    is_raised: bool,
) -> Option<bool> {
    let value = values[usize::from(condition.unit.as_deref() == Some("Cel"))]?;
    let scale = if condition.unit.as_deref() == Some("cm") { 100.0 } else { 1.0 };
    let limit = match &condition.value {
        Some(Value::Number(limit)) => limit / scale,
        Some(_) => warning?,
        None => return Some(true),
    };
    Some(match (condition.is, condition.clear_margin.filter(|_| is_raised)) {
        (Operator::Above | Operator::AtLeast, Some(margin)) => value >= limit - margin / scale,
        (_, Some(margin)) => value <= limit + margin / scale,
        (Operator::Above, _) => value > limit,
        (Operator::AtLeast, _) => value >= limit,
        (Operator::Below, _) => value < limit,
        (Operator::AtMost, _) => value <= limit,
        (Operator::Between, _) => value >= limit && value <= condition.upper? / scale,
        (is, _) => (value == limit) == (is == Operator::Equal),
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_indexed_matcher_agrees_with_trying_every_rule(
        rules in prop::collection::vec(rule(), 60),
        sensors in prop::collection::vec((prop::option::weighted(0.8, position()), prop::option::of(level())), 4),
        readings in prop::collection::vec((
            0..4usize,
            prop::array::uniform2(prop::option::weighted(0.9, level())),
            prop::option::weighted(0.3, position()),
            prop::bool::weighted(0.15),
        ), 60),
    ) {
        let mut buckets: BTreeMap<Bucket, Vec<_>> = BTreeMap::new();
        for (number, rule) in rules.iter().enumerate() {
            for bucket in Bucket::of_rule(rule) {
                buckets.entry(bucket).or_default().push((id(number), Arc::new(rule.clone())));
            }
        }
        let (mut watches, mut raised) = (vec![Watches::default(); 4], BTreeSet::new());
        for (which, values, moved_to, is_late) in readings {
            let ((position, warning), (unit, scale)) = (sensors[which], [("m", 1.0), ("cm", 100.0)][which % 2]);
            let (name, warning_level) = (format!("G{which}"), warning.map(|level| level * scale));
            let sensor = Sensor { id: name.clone(), offering: id(which % 2), position, warning_level, ..gauge() };
            let at = moved_to.or(position);

            let mut expected = Vec::new();
            for (number, rule) in rules.iter().enumerate().filter(|(_, rule)| !(is_late && rule.once)) {
                let is_covered = (rule.sensors.is_empty() || rule.sensors.iter().any(|id| id.to_uppercase() == name))
                    && rule.offering.is_none_or(|offering| offering == sensor.offering)
                    && rule.area.as_ref().is_none_or(|area| at.is_some_and(|at| area.contains(at)));
                let is_raised = raised.contains(&(which, number));
                let verdicts: Vec<_> = rule.conditions.iter().map(|one| holds(one, values, warning, is_raised)).collect();
                if !is_covered || verdicts.contains(&Some(false)) {
                    if raised.remove(&(which, number)) && is_covered {
                        expected.push((id(number), Event::AllClear));
                    }
                } else if !is_raised && !verdicts.contains(&None) {
                    expected.push((id(number), Event::Alert));
                    raised.extend(rule.once.then_some((which, number)));
                }
            }

            let around = Bucket::around(Sensor::hash_of(&name), sensor.offering, at).filter_map(|bucket| buckets.get(&bucket));
            let indexes: Vec<Index> = around.map(|rules| Index::new(rules, sensor.offering, &structure(unit))).collect();
            let reading = Reading { position: moved_to, ..reading(0, [values[0].map(|level| level * scale), values[1]]) };
            let (mut track, ahead) = (Track::default(), self::reading(is_late.into(), [Some(0.0); 2]));
            track.take((&sensor, &ROLES), &ahead, ahead.time);
            let standing = track.take((&sensor, &ROLES), &reading, ahead.time);
            let firings = watches[which].read(&Vec::from_iter(&indexes), (&sensor, &track), (&reading, &standing), ahead.time);
            let mut found: Vec<_> = firings.iter().map(|firing| (firing.subscription, firing.event)).collect();
            found.sort_by_key(|(subscription, _)| *subscription);
            prop_assert_eq!(found, expected);
        }
    }
}
