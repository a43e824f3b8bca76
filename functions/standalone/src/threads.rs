//! Which threads run what.

use std::num::NonZero;
use std::sync::LazyLock;

use anyhow::Result;
use futures_util::future::Either;
use hyper::body::SizeHint;
use tokio::runtime::{Builder, Runtime};

/// A request beyond this may keep a thread busy for milliseconds.
const SMALL_BODY_BYTES: u64 = 16 * 1024;

/// It lasts as long as the process, since the jobs that a request starts run on after it.
static LARGE_REQUESTS: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().thread_name("large-requests").enable_all().build());

/// One core is left to the store's writer, which every message waits for.
pub fn for_everyday_work() -> Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    Ok(Builder::new_multi_thread().worker_threads((cores - 1).max(1)).enable_all().build()?)
}

/// Moves an import or a batch to threads of their own, so that no warning queues behind it.
pub fn aside_if_large<F>(body: SizeHint, answer: F) -> impl Future<Output = F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    if body.upper().is_none_or(|bytes| bytes > SMALL_BODY_BYTES)
        && let Ok(runtime) = &*LARGE_REQUESTS
    {
        let task = runtime.spawn(answer);
        return Either::Left(async { task.await.expect("answering a request does not panic") });
    }
    Either::Right(answer)
}
