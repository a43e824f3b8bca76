//! One sensor: its latest values, and what an operator may set.

use askama::Template;
use tocsin_core::access::Scope;
use tocsin_core::{Id, Result};
use tocsin_engine::{Detail, NewSensor, SensorView};
use tocsin_sensors::unit;

use super::form::{Field, Form, blank_first};
use super::plot::Plot;
use super::sensors::{last_value, standing, warning_level};
use super::visit::link;
use super::{Page, Visit};

const PLOTTED: usize = 300;

#[derive(Template)]
#[template(path = "facts.html")]
pub struct Facts {
    pub facts: Vec<(&'static str, String)>,
    /// A link and its label.
    pub action: Option<(String, &'static str)>,
}

pub async fn show(v: &Visit) -> Result<Page> {
    v.caller.require_overseer()?;
    let (engine, id) = (v.engine(), v.query.get("id").unwrap_or_default());
    let view = engine.sensor(&v.caller, id).await?;
    let error = match v.button() {
        Some(button) => match act(v, button, &view).await {
            Ok(page) => return Ok(page),
            Err(error) => Some(error),
        },
        None => None,
    };
    let facts = [
        (v.t("State", "状态"), standing(v, &view).1.into()),
        (v.t("Last value", "最新数值"), last_value(&view)),
        (v.t("Warning level", "警戒值"), warning_level(&view)),
        (v.t("Last seen", "最近上报"), view.heard.map(|time| v.time(&time)).unwrap_or_default()),
        (v.t("Id", "编号"), view.sensor.id.clone()),
    ];
    let action =
        Some((link("subscription", "sensor", &view.sensor.id), v.t("Subscribe to it", "订阅此传感器")));
    let facts = Facts { facts: facts.into_iter().filter(|(_, value)| !value.is_empty()).collect(), action };
    let mut page = Page::new(view.sensor.title(), "").refused(v, error.as_ref()).with(facts);
    let (readings, thresholds) =
        (engine.readings(&view, PLOTTED).await?, engine.thresholds(&v.caller, &view).await?);
    if let Some(plot) = Plot::new(v, &view, &readings, thresholds) {
        page = page.with(plot);
    }
    let (position, structure) = (view.sensor.position, &view.layout.structure);
    let level = view
        .sensor
        .warning_level
        .map(|level| format!("{level} {}", unit::shown(&structure.main_field().unit)));
    let fields = [
        Field::text("name", v.t("Name", "名称"), view.sensor.name.clone()),
        Field::text("warning_level", v.t("Warning level", "警戒值"), level),
        Field::text("latitude", v.t("Latitude", "纬度"), position.map(|at| at.latitude.to_string())),
        Field::text("longitude", v.t("Longitude", "经度"), position.map(|at| at.longitude.to_string())),
        publisher_field(v, Some(view.publisher)).await?,
    ];
    let warning = v.t(
        "Its readings will be refused, and its silence will alert nobody.",
        "删除后其上报将被拒绝，无数据时也不再告警。",
    );
    Ok(page.with(Form::new(v, fields).save().removal(true, warning)))
}

/// The console's own users hold no key, so a sensor that they add needs one named.
pub async fn publisher_field(v: &Visit, current: Option<Id>) -> Result<Field> {
    let keys = v.engine().keys_with(&v.caller, Scope::Publish).await?;
    let current = current.filter(|current| keys.iter().any(|key| key.id == *current));
    let choices = blank_first("", keys.into_iter().map(|key| (key.id.to_string(), key.name)));
    let field = Field::select(
        "publisher",
        v.t("The key that publishes", "上报所用的密钥"),
        choices,
        current.map(|id| id.to_string()),
    );
    Ok(field.required().hint(v.t("No other key can send its readings.", "其他密钥无法上报其数据。")))
}

async fn act(v: &Visit, button: &str, view: &SensorView) -> Result<Page> {
    let (engine, id) = (v.engine(), &view.sensor.id);
    if button == "remove" {
        return engine.cancel_advertisement(&v.caller, id).await.map(|_| Page::after("sensors", "removed"));
    }

    let new = NewSensor {
        id: Some(id.clone()),
        name: Some(v.field("name")),
        position: tocsin_sheets::position(&v.field("latitude"), &v.field("longitude"))?,
        warning_level: v.amount_field("warning_level")?,
        removes: vec![Detail::Position, Detail::WarningLevel],
        ..NewSensor::default()
    };
    engine.advertise_all(&v.caller, vec![new], v.optional_field("publisher").as_deref()).await?;
    Ok(Page::after(&link("sensor", "id", id), "saved"))
}
