//! What the console's pages and one tick cost with much stored, beside what they cost with little.
//!
//! The engine runs in this process, on SQLite, since a tick cannot be timed from outside.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::Router;
use axum::body::Body;
use futures_util::{StreamExt, TryStreamExt, stream};
use tocsin_channels::Senders;
use tocsin_channels::http::{Answer, Exchange};
use tocsin_core::SystemClock;
use tocsin_core::access::Caller;
use tocsin_core::delivery::{Failure, Reason};
use tocsin_engine::{Engine, Incoming, PartnerSettings, Ports};
use tocsin_http::Site;
use tocsin_orders::{Call, Heading, Interface};
use tocsin_queue::local::LocalQueue;
use tower::ServiceExt;

use crate::embedded::{TICK, config, open_store};
use crate::service::folder_on_disk;
use crate::webhooks::quantiles;

const PASSWORD: &str = "benchmark password";
const PARTNERS: [&str; 3] = ["city", "east", "west"];

#[derive(clap::Args)]
pub struct Options {
    /// A tenth of them fail, spread over three partners
    #[arg(long, default_value_t = 1_000_000)]
    large: usize,
    #[arg(long, default_value_t = 1_000)]
    small: usize,
    #[arg(long, default_value_t = 300)]
    rounds: usize,
}

/// Refuses the connection for each order that asks for it.
struct Partners;

#[async_trait::async_trait]
impl Exchange for Partners {
    async fn call(&self, call: Call) -> Result<Answer, Failure> {
        if String::from_utf8_lossy(&call.body.unwrap_or_default()).contains("<fails>true") {
            return Err(Failure::new(Reason::Connection, "Connection refused"));
        }
        Ok(Answer { status: http::StatusCode::OK, headers: Default::default(), body: b"<ok/>".into() })
    }
}

struct Installation {
    engine: Engine,
    console: Router,
    cookie: String,
    orders: usize,
    _folder: tempfile::TempDir,
}

pub async fn run(options: &Options) -> Result<()> {
    let installations = [Installation::with(options.small).await?, Installation::with(options.large).await?];
    println!(
        "| Median of {} | {} stored, ms | {} stored, ms | Ratio |\n|---|---|---|---|",
        options.rounds, options.small, options.large
    );
    for work in ["overview", "tray", "case search", "tick"] {
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..options.rounds {
            for (installation, times) in installations.iter().zip(&mut times) {
                let started = Instant::now();
                installation.perform(work, round).await?;
                times.push(started.elapsed().as_secs_f64() * 1000.0);
                // The jobs that a tick starts must not run into the next measurement.
                tokio::time::sleep(Duration::from_millis(3)).await;
            }
        }
        let [[small], [large]] = times.map(|mut times| quantiles(&mut times, [0.5]));
        println!("| {work} | {small:.2} | {large:.2} | {:.2} |", large / small);
    }
    Ok(())
}

impl Installation {
    async fn with(orders: usize) -> Result<Self> {
        let (folder, admin) = (folder_on_disk()?, Caller::admin("benchmark"));
        let engine = start_engine(&folder)?;
        for code in PARTNERS {
            let settings =
                PartnerSettings { url: Some(format!("http://{code}.invalid/")), ..Default::default() };
            engine.put_partner(&admin, code, &settings).await?;
        }
        let interface = Interface { case_element: Some("case".into()), ..Default::default() };
        engine.change_interfaces(&admin, &[("order".into(), Some(interface))].into()).await?;
        let send = |number: usize| {
            let text =
                format!("<order><case>{number}</case><fails>{}</fails></order>", number.is_multiple_of(10));
            engine.relay(
                &admin,
                Incoming {
                    to: PARTNERS[number % 3].into(),
                    heading: Heading::of(&text),
                    body: text.into(),
                    ..Default::default()
                },
            )
        };
        stream::iter(0..orders).map(send).buffer_unordered(96).try_for_each(async |_| Ok(())).await?;

        // Settled: every order has been counted for the chart, and the alarm shows that the rest have failed.
        let started = Instant::now();
        loop {
            tokio::time::sleep(TICK).await;
            engine.tick().await?;
            let overview = engine.overview(&admin).await?;
            let counted: u64 = overview.standings.iter().map(|standing| standing.day_total).sum();
            let retrying = overview.standings.iter().any(|standing| standing.other_failing.0 > 0);
            if counted == orders as u64 && !retrying && !overview.alarms.is_empty() {
                break;
            }
            ensure!(started.elapsed() < Duration::from_mins(10), "the store did not settle");
        }
        engine.set_up_admin(&admin, "benchmark", PASSWORD).await?;
        let cookie = format!("tocsin_session={}", engine.sign_in("benchmark", PASSWORD).await?);
        let console = Site::new(engine.clone(), None).serve(tocsin_web::routes());
        Ok(Self { engine, console, cookie, orders, _folder: folder })
    }

    async fn perform(&self, work: &str, round: usize) -> Result<()> {
        let case = round * 7_919 % self.orders;
        let (page, expected) = match work {
            "overview" => (String::new(), "Unreachable".to_owned()),
            "tray" => ("tray".into(), "Connection refused".into()),
            "case search" => (format!("deliveries?case={case}"), format!(">{case} <small>")),
            _ => return Ok(self.engine.tick().await?),
        };
        let request = http::Request::get(format!("/console/{page}"))
            .header("cookie", &self.cookie)
            .body(Body::empty())?;
        let html = axum::body::to_bytes(self.console.clone().oneshot(request).await?.into_body(), usize::MAX)
            .await?;
        ensure!(std::str::from_utf8(&html)?.contains(&expected), "the {work} does not show {expected}");
        Ok(())
    }
}

fn start_engine(folder: &tempfile::TempDir) -> Result<Engine> {
    let clock = Arc::new(SystemClock);
    let (store, config) = (Arc::new(open_store(folder.path())?), config()?);
    let queue = LocalQueue::new(store.clone(), clock.clone(), 4096);
    let senders = Senders::new(Duration::from_secs(15), Partners);
    let engine = Engine::new(
        Ports { store, queue: Arc::new(queue.clone()), senders, clock, meter: Arc::new(()) },
        config,
    );
    let worker = engine.clone();
    queue.start(move |wake, slot| {
        let engine = worker.clone();
        async move { drop(engine.work(wake, slot).await) }
    });
    Ok(engine)
}
