//! A sensor's latest values, against the levels at which it alerts.

use askama::Template;
use tocsin_core::Time;
use tocsin_engine::SensorView;
use tocsin_sensors::{Reading, label, unit};

use super::Visit;

const MOST_LEVELS: usize = 6;

/// Coordinates are percentages, so that it fits any width and its text keeps its size.
#[derive(Template)]
#[template(path = "plot.html")]
pub struct Plot<'a> {
    v: &'a Visit,
    heading: String,
    line: String,
    /// Each height and its value.
    grid: Vec<(String, String)>,
    /// Each height, value and class.
    levels: Vec<(String, String, &'static str)>,
    times: [String; 2],
}

impl<'a> Plot<'a> {
    /// None if there is no number to draw.
    pub fn new(
        v: &'a Visit,
        view: &SensorView,
        readings: &[Reading],
        mut thresholds: Vec<f64>,
    ) -> Option<Self> {
        let (structure, warning) = (&view.layout.structure, view.sensor.warning_level);
        let (main, field) = (structure.main(), structure.main_field());
        let latest = readings.iter().rev().find_map(|reading| reading.number(main))?;
        thresholds.retain(|&level| Some(level) != warning);
        thresholds.sort_by(|one, other| (one - latest).abs().total_cmp(&(other - latest).abs()));
        thresholds.truncate(MOST_LEVELS);
        let values = readings
            .iter()
            .filter_map(|reading| reading.number(main))
            .chain(warning)
            .chain(thresholds.clone());
        let (low, high) =
            values.fold((latest, latest), |(low, high), value| (low.min(value), high.max(value)));
        let step = round_step(if high > low { high - low } else { latest.abs().max(1.0) } / 4.0);
        let (bottom, top) = ((low / step - 0.1).floor(), (high / step + 0.1).ceil());
        let height = |value: f64| format!("{:.2}", 100.0 * (top - value / step) / (top - bottom));
        let (first, last) = (readings.first()?.time, readings.last()?.time);
        let across = |time: Time| match last.since(first).as_secs_f64() {
            0.0 => 50.0,
            length => 100.0 * time.since(first).as_secs_f64() / length,
        };
        // A missing value leaves a gap. The stroke of no length shows a value that stands alone.
        let point = |reading: &Reading| {
            Some(format!("{:.2} {}", across(reading.time), height(reading.number(main)?)))
        };
        let points: Vec<Option<String>> = readings.iter().map(point).collect();
        let runs = points.split(Option::is_none).filter(|run| !run.is_empty());
        let line = runs
            .map(|run| format!("M{}h0", run.iter().flatten().cloned().collect::<Vec<_>>().join(" ")))
            .collect();
        let level = |value: f64, class| (height(value), unit::tidy(value).to_string(), class);
        let shown_unit =
            Some(unit::shown(&field.unit)).filter(|unit| !unit.is_empty()).map(|unit| format!(" ({unit})"));
        Some(Self {
            v,
            heading: label(field, v.language) + &shown_unit.unwrap_or_default(),
            line,
            grid: (0..=((top - bottom) as u8).min(12))
                .map(|n| level((bottom + f64::from(n)) * step, ""))
                .map(|(y, text, _)| (y, text))
                .collect(),
            levels: thresholds
                .into_iter()
                .map(|at| level(at, "threshold"))
                .chain(warning.map(|at| level(at, "warning")))
                .collect(),
            times: [v.time(&first), v.time(&last)],
        })
    }
}

/// The nearest above of 1, 2 and 5 times a power of ten.
fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|times| times * power).find(|&step| step >= rough).unwrap_or(10.0 * power)
}
