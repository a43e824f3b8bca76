//! The engine, its workers and its routes, from start to stop.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use tocsin_channels::Senders;
use tocsin_core::SystemClock;
use tocsin_engine::{Config, Engine, Ports};
use tocsin_http::Site;
use tocsin_queue::local::LocalQueue;
use tocsin_store::sqlite::SqliteStore;
use tokio::net::TcpListener;
use tokio::time::MissedTickBehavior;

use super::listener::{Server, own_address};
use super::metrics::Metrics;
use crate::folder::Folder;
use crate::signals::StopSignals;

const MOST_JOBS_PER_LANE: usize = 4096;

pub struct Service {
    pub engine: Engine,
    pub address: SocketAddr,
    public_url: Option<String>,
    listener: TcpListener,
    most_connections: usize,
    store: Arc<SqliteStore>,
    queue: LocalQueue,
    metrics: Arc<Metrics>,
    signals: StopSignals,
}

impl Service {
    /// The workers run from here on.
    pub async fn start(
        listener: TcpListener,
        folder: &Folder<'_>,
        config: Config,
        senders: Senders,
    ) -> Result<Self> {
        let signals = StopSignals::catch()?;
        let (address, public_url) = (own_address(&listener)?, config.url.clone());
        let url = config.url.or(Some(format!("http://{address}")));
        let (store, clock, metrics) = (folder.open()?, Arc::new(SystemClock), Arc::new(Metrics::new()));
        // Each job in flight and each client holds a socket. The lanes and the clients get a quarter of them each.
        let quarter = (rlimit::increase_nofile_limit(1 << 16)? / 4) as usize;
        let queue = LocalQueue::new(store.clone(), clock.clone(), quarter.min(MOST_JOBS_PER_LANE));
        let ports = Ports {
            store: store.clone(),
            queue: Arc::new(queue.clone()),
            senders,
            clock,
            meter: metrics.clone(),
        };
        let engine = Engine::new(ports, Config { url, is_sole_worker: true, ..config });
        engine.require_whole().await?;
        let worker = engine.clone();
        queue.start(move |wake, slot| {
            let engine = worker.clone();
            async move { log_failure("a job is left to the sweep", engine.work(wake, slot).await) }
        });
        Ok(Self {
            engine,
            address,
            public_url,
            listener,
            most_connections: quarter,
            store,
            queue,
            metrics,
            signals,
        })
    }

    /// Answers requests until a signal comes or `beside` ends, and then waits up to `grace` for what is in progress.
    pub async fn run(
        self,
        more: Router<Site>,
        beside: impl Future<Output = Result<()>>,
        grace: Duration,
    ) -> Result<()> {
        let Self { engine, store, queue, mut signals, .. } = self;
        let routes = tocsin_api::routes()
            .merge(tocsin_wns::routes(None))
            .merge(tocsin_sas::routes(None))
            .merge(tocsin_relay::routes())
            .merge(tocsin_web::routes())
            .merge(self.metrics.routes())
            .merge(more);
        let site = Site::new(engine.clone(), self.public_url.as_deref());
        let (server, tick) = (Server::new(site.serve(routes), self.most_connections), engine.config.tick);
        tokio::select! {
            ended = beside => ended?,
            () = every(tick, || async { log_failure("the tick failed", engine.tick().await) }) => {}
            () = every(tick, || async { log_failure("expired items stay for now", store.purge().await) }) => {}
            () = server.accept(self.listener) => {}
            () = signals.either() => {}
        }

        tracing::info!("stopping once the requests and attempts in progress have ended");
        engine.end_waits();
        tokio::select! {
            _ = tokio::time::timeout(grace, async { tokio::join!(server.stop(), queue.stop()) }) => {}
            // Someone who asks twice does not want to wait. Nothing accepted is lost either way.
            _ = signals.interrupt.recv() => {}
        }
        Ok(())
    }
}

async fn every<F: Future<Output = ()>>(period: Duration, task: impl Fn() -> F) {
    let mut interval = tokio::time::interval(period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        interval.tick().await;
        task().await;
    }
}

fn log_failure(consequence: &str, result: Result<(), impl std::fmt::Display>) {
    if let Err(error) = result {
        tracing::warn!(%error, "{consequence}");
    }
}
