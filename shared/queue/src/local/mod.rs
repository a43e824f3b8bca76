//! The queue in one process: timers over the store's due index, with a bounded amount held in memory.

mod lines;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tocsin_core::Clock;
use tocsin_store::{Index, Range, Store, StoreError};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use self::lines::{AGEING_STEPS, Lines, Place, Scan};
use crate::{Destination, Lane, Queue, QueueError, Wake};

/// After this long a job is taken to be waiting on its receiver rather than working.
const YOUTH: Duration = Duration::from_millis(250);
const SCAN_PAGE: usize = 256;

#[derive(Clone)]
pub struct LocalQueue(Arc<Shared>);

struct Shared {
    lanes: [Mutex<Lines>; 2],
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    can_start: Notify,
    can_scan: Notify,
    tasks: TaskTracker,
    stopping: CancellationToken,
    driven: AtomicBool,
}

impl LocalQueue {
    /// `capacity` is the most jobs in flight in each lane.
    pub fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>, capacity: usize) -> Self {
        Self(Arc::new(Shared {
            lanes: Lane::ALL.map(|lane| Mutex::new(Lines::new(lane, capacity))),
            store,
            clock,
            can_start: Notify::new(),
            can_scan: Notify::new(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            driven: AtomicBool::new(false),
        }))
    }

    /// Runs each job when it is due, beginning with those already in the store, until `stop` is called.
    pub fn start<F>(&self, run: impl Fn(Wake, Slot) -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let shared = self.0.clone();
        shared.driven.store(true, Ordering::Relaxed);
        let driver = self.0.tasks.spawn(async move {
            tokio::select! {
                () = shared.stopping.cancelled() => {}
                () = shared.dispatch(run) => {}
                () = shared.feed() => {}
                () = shared.age() => {}
            }
        });
        let shared = self.0.clone();
        self.0.tasks.spawn(async move {
            if let Err(error) = driver.await {
                tracing::error!(%error, "the dispatcher died");
            }
            shared.driven.store(false, Ordering::Relaxed);
        });
    }

    /// Starts nothing more, and waits for the jobs in flight.
    pub async fn stop(&self) {
        self.0.stopping.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }
}

#[async_trait]
impl Queue for LocalQueue {
    async fn send(&self, wakes: Vec<Wake>) -> Result<(), QueueError> {
        let now = self.0.clock.now();
        for wake in wakes {
            self.0.update(wake.lane, |lines| lines.offer(wake, now));
        }
        Ok(())
    }

    fn reserve(&self, lane: Lane, destination: Destination) -> Option<Slot> {
        if self.0.stopping.is_cancelled() {
            return None;
        }
        let place = self.0.lanes[lane as usize].lock().reserve(destination)?;
        Some(self.0.slot(lane, place))
    }

    async fn check(&self) -> Result<(), QueueError> {
        if self.0.driven.load(Ordering::Relaxed) {
            Ok(())
        } else {
            Err(QueueError("it is not running".into()))
        }
    }
}

impl Shared {
    /// Changes a lane, and rouses the loops that the change gives work to.
    fn update<T>(&self, lane: Lane, change: impl FnOnce(&mut Lines) -> T) -> T {
        let mut lines = self.lanes[lane as usize].lock();
        let scan_was_at = lines.next_scan_at();
        let result = change(&mut lines);
        if lines.can_start() {
            self.can_start.notify_one();
        }
        if lines.next_scan_at() < scan_was_at {
            self.can_scan.notify_one();
        }
        result
    }

    fn slot(self: &Arc<Self>, lane: Lane, place: Place) -> Slot {
        let held = Held { shared: self.clone(), lane, place, _counted: self.tasks.token() };
        Slot { held: Some(held) }
    }

    async fn dispatch<F>(self: &Arc<Self>, run: impl Fn(Wake, Slot) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        loop {
            for lane in Lane::ALL {
                while let Some((wake, place)) = self.update(lane, Lines::start_next) {
                    self.tasks.spawn(run(wake, self.slot(lane, place)));
                }
            }
            self.can_start.notified().await;
        }
    }

    async fn age(&self) {
        loop {
            let began = Instant::now();
            Lane::ALL.into_iter().for_each(|lane| self.update(lane, Lines::age));
            for step in 1..=AGEING_STEPS {
                if Lane::ALL.map(|lane| self.update(lane, Lines::make_way)) == [false; 2] {
                    break;
                }
                sleep_until(began + YOUTH * step / AGEING_STEPS).await;
            }
            sleep_until(began + YOUTH).await;
        }
    }

    /// Reads jobs from the due index as their time comes and there is room for them.
    async fn feed(&self) {
        // Looking at least this often also notices a clock that has jumped.
        const PATIENCE: Duration = Duration::from_secs(1);
        loop {
            for lane in Lane::ALL {
                let Some(scan) = self.lanes[lane as usize].lock().take_scan(self.clock.now()) else {
                    continue;
                };
                let go_on_from = match self.scan(lane, &scan).await {
                    Ok(next) => next,
                    Err(error) => {
                        tracing::error!(%error, "could not read the due index");
                        tokio::time::sleep(PATIENCE).await;
                        Some(scan.from.clone())
                    }
                };
                if let Some(from) = go_on_from {
                    self.update(lane, |lines| lines.resume(scan, from, self.clock.now()));
                }
            }
            let next = self.lanes.iter().map(|lines| lines.lock().next_scan_at()).min().unwrap_or_default();
            let wait = next.since(self.clock.now()).min(PATIENCE);
            if !wait.is_zero() {
                let _ = tokio::time::timeout(wait, self.can_scan.notified()).await;
            }
        }
    }

    /// Reads one page, and returns where the next begins.
    async fn scan(&self, lane: Lane, scan: &Scan) -> Result<Option<String>, StoreError> {
        let now = self.clock.now();
        let unread = Range::of(lane.name()).from(&scan.from);
        let mut page = self
            .store
            .query_index(Index::Due, &unread.clone().through(&now.sortable()).limit(SCAN_PAGE))
            .await?;
        if page.next.is_none() && scan.only.is_none() {
            // The first job that is not yet due sets the time of the next scan.
            let later = unread.from((now + Duration::from_millis(1)).sortable()).limit(1);
            page.items.extend(self.store.query_index(Index::Due, &later).await?.items);
        }
        let wakes = page.items.into_iter().filter_map(|mark| Wake::from_mark(lane, mark));
        let is_wanted =
            |wake: &Wake| scan.only.as_ref().is_none_or(|lines| lines.contains_key(&wake.destination));
        self.update(lane, |lines| wakes.filter(is_wanted).for_each(|wake| lines.offer(wake, now)));
        Ok(page.next.map(|last| last + "\u{1}"))
    }
}

/// A place among the jobs in flight. Dropping it frees the place. The default holds none, as on Lambda.
#[derive(Default)]
pub struct Slot {
    held: Option<Held>,
}

struct Held {
    shared: Arc<Shared>,
    lane: Lane,
    place: Place,
    _counted: TaskTrackerToken,
}

impl Slot {
    /// Frees the place. A destination that coped is given more at once; one that did not, less.
    pub fn release(mut self, coped: bool) {
        self.free(Some(coped));
    }

    /// Runs the job that this place was reserved for.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(self, job: impl FnOnce(Self) -> F) {
        match self.held.as_ref().map(|held| held.shared.tasks.clone()) {
            Some(tasks) => tasks.spawn(job(self)),
            None => tokio::spawn(job(self)),
        };
    }

    fn free(&mut self, coped: Option<bool>) {
        if let Some(Held { shared, lane, place, .. }) = self.held.take() {
            shared.update(lane, |lines| lines.release(place, coped));
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.free(None);
    }
}
