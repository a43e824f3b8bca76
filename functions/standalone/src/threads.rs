//! Which threads run what.

use std::convert::Infallible;
use std::num::NonZero;
use std::sync::OnceLock;

use anyhow::Result;
use axum::Router;
use axum::response::Response;
use futures_util::future::Either;
use hyper::Request;
use hyper::body::{Body, Incoming};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tokio::runtime::{Builder, Handle};

const SMALL_BODY_BYTES: u64 = 16 * 1024;

static ASIDE: OnceLock<Handle> = OnceLock::new();

pub fn run(command: impl Future<Output = Result<()>>) -> Result<()> {
    // Made first, so that it outlasts the connections that wait for it.
    let aside = Builder::new_multi_thread().thread_name("aside").enable_all().build()?;
    ASIDE.get_or_init(|| aside.handle().clone());
    // One core is left to the store's writer, which every message waits for.
    let workers = std::thread::available_parallelism().map_or(1, NonZero::get) - 1;
    let everyday = Builder::new_multi_thread().worker_threads(workers.max(1)).enable_all().build()?;
    everyday.block_on(command)
}

/// Moves imports, batches, listings and pages to threads of their own, so that no warning queues behind one.
pub fn answer(
    router: &TowerToHyperService<Router>,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response, Infallible>> + use<> {
    let is_large = request.body().size_hint().upper().is_none_or(|bytes| bytes > SMALL_BODY_BYTES);
    let aside = ASIDE.get().filter(|_| is_large || request.method().is_safe());
    let answer = router.call(request);
    match aside {
        Some(aside) => {
            let task = aside.spawn(answer);
            Either::Left(async { task.await.expect("a request neither panics nor outlives the threads") })
        }
        None => Either::Right(answer),
    }
}
