//! The HTTP listener.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;

use crate::threads;

/// Also how long a connection may sit idle: longer than the 60 seconds for which common proxies keep one.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// A client that takes none of its answer for this long loses its place, and the answer its memory.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another address"))
}

/// Where this machine reaches it.
pub fn own_address(listener: &TcpListener) -> Result<SocketAddr> {
    let address = listener.local_addr()?;
    Ok(if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { address })
}

pub struct Server {
    router: Router,
    connections: Arc<Semaphore>,
    graceful: GracefulShutdown,
}

impl Server {
    pub fn new(router: Router, most_connections: usize) -> Self {
        Self {
            router,
            connections: Arc::new(Semaphore::new(most_connections)),
            graceful: GracefulShutdown::new(),
        }
    }

    pub async fn accept(&self, listener: TcpListener) {
        let mut http = http1::Builder::new();
        // With `half_close`, a request runs to its end even if its client leaves, so a job that its commit has
        // claimed is always started.
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).half_close(true);
        while let Ok(place) = self.connections.clone().acquire_owned().await {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            let _ = stream.set_nodelay(true);
            let mut stream = TimeoutWriter::new(stream);
            stream.set_timeout(Some(WRITE_TIMEOUT));
            let router = TowerToHyperService::new(self.router.clone());
            let answer = service_fn(move |request| threads::answer(&router, request));
            let connection = http.serve_connection(TokioIo::new(Box::pin(stream)), answer);
            let connection = self.graceful.watch(connection);
            // A connection's error is its client's business.
            tokio::spawn(async move { drop((connection.await, place)) });
        }
    }

    /// Waits for the requests in progress.
    pub async fn stop(self) {
        self.graceful.shutdown().await;
    }
}
