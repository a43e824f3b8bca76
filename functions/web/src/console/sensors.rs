//! All sensors, the most urgent first, and their latest alerts.

use tocsin_core::Result;
use tocsin_engine::{RecentAlert, SensorView};
use tocsin_sensors::{Match, amount};

use super::map::{Map, Pin};
use super::table::{Cell, Search, Table};
use super::visit::link;
use super::{Page, Visit, words};

const ROWS: usize = 50;

/// How urgent it is, from 0 down, with a word and its tone.
pub fn standing(v: &Visit, view: &SensorView) -> (u8, &'static str, &'static str) {
    let value = view.latest.as_ref().and_then(|reading| reading.number(view.layout.structure.main()));
    match value.zip(view.sensor.warning_level) {
        _ if view.is_silent => (2, v.t("Silent", "无数据"), "warn"),
        _ if view.is_alerting => (0, v.t("Alert", "警报中"), "bad"),
        Some((value, level)) if value > level => (1, v.t("Above its warning level", "超警戒"), "bad"),
        _ if view.expires <= v.engine().now() => (5, v.t("Expired", "已过期"), "calm"),
        _ if view.heard.is_none() => (4, v.t("No reading yet", "尚未上报"), "calm"),
        _ => (3, v.t("Normal", "正常"), "good"),
    }
}

/// Its main field's.
pub fn last_value(view: &SensorView) -> String {
    let (structure, main) = (&view.layout.structure, view.layout.structure.main());
    let value = view.latest.as_ref().and_then(|reading| reading.value(main));
    value.map(|value| amount(value, &structure.fields[main].unit)).unwrap_or_default()
}

pub fn warning_level(view: &SensorView) -> String {
    let unit = &view.layout.structure.main_field().unit;
    view.sensor
        .warning_level
        .map(|level| amount(&tocsin_sensors::Value::Number(level), unit))
        .unwrap_or_default()
}

pub async fn list(v: &Visit) -> Result<Page> {
    v.caller.require_overseer()?;
    let text = v.query.text("text");
    let mut sensors = v.engine().all_sensors(&v.caller, text.as_deref()).await?;
    sensors.sort_by_cached_key(|view| standing(v, view).0);
    let pin = |view: &SensorView| {
        Some(Pin {
            position: view.sensor.position_at(view.latest.as_ref())?,
            link: link("sensor", "id", &view.sensor.id),
            title: format!("{} {} ({})", view.sensor.title(), last_value(view), standing(v, view).1),
            tone: standing(v, view).2,
        })
    };
    let row = |view: &SensorView| {
        let (_, word, tone) = standing(v, view);
        vec![
            Cell::link(view.sensor.title(), link("sensor", "id", &view.sensor.id)),
            Cell::badge(word, tone),
            last_value(view).into(),
            warning_level(view).into(),
            view.heard.map(|time| v.time(&time)).unwrap_or_default().into(),
        ]
    };
    let heads = [
        v.t("Sensor", "传感器"),
        v.t("State", "状态"),
        v.t("Last value", "最新数值"),
        v.t("Warning level", "警戒值"),
        v.t("Last seen", "最近上报"),
    ];
    let first = v.query.get("cursor").and_then(|cursor| cursor.parse().ok()).unwrap_or(0).min(sensors.len());
    let next = (first + ROWS < sensors.len()).then(|| (first + ROWS).to_string());
    let table = Table::new(
        v,
        &heads,
        sensors[first..].iter().take(ROWS).map(row),
        v.t("No sensors.", "没有传感器。"),
    );
    let mut page = Page::new(format!("{} ({})", v.t("Sensors", "传感器"), sensors.len()), "");
    if let Some(map) = Map::new(v, sensors.iter().filter_map(pin).collect()) {
        page = page.with(map);
    }
    let search = Search { v, label: v.t("Name or id", "名称或编号") };
    Ok(page.with(search).with(table.add("import-sensors", v.t("Import sensors", "导入传感器")).next(next)))
}

pub async fn alerts(v: &Visit) -> Result<Page> {
    let alerts = v.engine().recent_alerts(&v.caller, v.language, 100).await?;
    let row = |RecentAlert { at, found, subscriptions, .. }: &RecentAlert| {
        let mut cells = match_cells(v, found);
        cells.extend([subscriptions.to_string().into(), v.time(at).into()]);
        cells
    };
    let heads = [
        v.t("What happened", "内容"),
        v.t("Kind", "类型"),
        v.t("Subscriptions told", "通知的订阅数"),
        v.t("Matched", "匹配时间"),
    ];
    let lead = v.t("The latest that any subscription was told of.", "最近触发过订阅的事件。");
    let table = Table::new(
        v,
        &heads,
        alerts.iter().map(row),
        v.t("No alerts in the last week.", "最近一周没有警报。"),
    );
    Ok(Page::new(v.t("Recent alerts", "最近警报"), lead).with(table))
}

pub fn match_cells(v: &Visit, found: &Match) -> Vec<Cell> {
    let (word, tone) = words::event(v, found.event);
    vec![Cell::link(&found.text, link("sensor", "id", &found.sensor.id)), Cell::badge(word, tone)]
}
