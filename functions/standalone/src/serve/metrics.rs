//! `GET /metrics`, for Prometheus. A scrape reads nothing from the store but its key.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tocsin_core::access::Scope;
use tocsin_core::delivery::State;
use tocsin_core::{Clock, Code, Error, SystemClock};
use tocsin_engine::{Event, Meter};
use tocsin_http::{Authenticated, Problem, Site};

type Labelled<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

pub struct Metrics {
    registry: Registry,
    accepted: Labelled<1, Counter>,
    attempts: Labelled<2, Counter>,
    attempt_times: Labelled<1, Histogram>,
    given_up: Counter,
    in_tray: Gauge,
    failing: Gauge,
    active_alarms: Gauge,
    last_tick: Gauge,
}

fn registered<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("tocsin");
        let all = &mut registry;
        let times = Labelled::new_with_constructor(|| Histogram::new(exponential_buckets(0.004, 4.0, 7)));
        Self {
            accepted: registered(all, "accepted", "Messages stored", Family::default()),
            attempts: registered(all, "attempts", "Attempts, by how they ended", Family::default()),
            attempt_times: registered(all, "attempt_seconds", "How long attempts took", times),
            given_up: registered(all, "given_up", "Deliveries that became failed", Counter::default()),
            in_tray: registered(all, "in_tray", "Deliveries in the resend tray", Gauge::default()),
            failing: registered(
                all,
                "failing",
                "Other deliveries that are retrying or failed",
                Gauge::default(),
            ),
            active_alarms: registered(all, "active_alarms", "Alarms that are active", Gauge::default()),
            last_tick: registered(
                all,
                "last_tick_timestamp_seconds",
                "When a tick last succeeded",
                Gauge::default(),
            ),
            registry,
        }
    }

    pub fn routes(self: Arc<Self>) -> Router<Site> {
        let scrape = async move |Authenticated(caller)| {
            caller.require(Scope::Metrics)?;
            let mut text = String::new();
            encode(&mut text, &self.registry)
                .map_err(|error| Error::new(Code::Internal, error.to_string()))?;
            Ok::<_, Problem>((
                [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
                text,
            ))
        };
        Router::new().route("/metrics", get(scrape))
    }
}

impl Meter for Metrics {
    fn note(&self, event: &Event) {
        match event {
            Event::Accepted { purpose, .. } => {
                _ = self.accepted.get_or_create(&[("kind", purpose.into())]).inc()
            }
            Event::Attempted { channel, state, reason, took, .. } => {
                let channel = ("channel", channel.name());
                self.attempts.get_or_create(&[channel, ("result", reason.map_or("ok", Into::into))]).inc();
                self.attempt_times.get_or_create(&[channel]).observe(took.as_secs_f64());
                self.given_up.inc_by((*state == State::Failed).into());
            }
            Event::Reported { state, .. } => _ = self.given_up.inc_by((*state == State::Failed).into()),
            Event::Ticked(levels) => {
                self.in_tray.set(levels.in_tray as i64);
                self.failing.set(levels.failing as i64);
                self.active_alarms.set(levels.active_alarms as i64);
                self.last_tick.set(SystemClock.now().seconds() as i64);
            }
            Event::Cancelled { .. } | Event::Handled { .. } => {}
        }
    }
}
