//! An engine as it runs on Lambda, and the controls of its timeline.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_sqs::config::{BehaviorVersion, Builder, Credentials, Region};
use parking_lot::Mutex;
use tocsin_channels::Senders;
use tocsin_core::access::Caller;
use tocsin_core::endpoint::Channel;
use tocsin_core::{Clock, Id, ManualClock, Result, Time, schedule};
use tocsin_engine::*;
use tocsin_queue::sqs::SqsQueue;
use tocsin_queue::{Slot, Wake};
use tocsin_store::sqlite::SqliteStore;
use tocsin_store::{Range, Store};

use crate::ports::{FaultyStore, Queued, Receivers, Sqs};

pub const MINUTE: Duration = Duration::from_mins(1);
pub const DAY: Duration = Duration::from_hours(24);
pub const START: u64 = 1_800_000_000_000;
const SENT: [Channel; 4] = [Channel::Http, Channel::Sms, Channel::Email, Channel::Phone];
const VISIBILITY: Duration = Duration::from_secs(360);

pub struct World {
    pub engine: Engine,
    pub admin: Caller,
    pub clock: Arc<ManualClock>,
    pub store: Arc<FaultyStore>,
    pub sqs: Arc<Mutex<Sqs>>,
    pub receivers: Receivers,
    queue: Arc<SqsQueue>,
    _folder: tempfile::TempDir,
}

pub fn url(name: &str) -> String {
    format!("https://{name}.example/")
}

pub fn draft(to: &[&String]) -> Draft {
    let to = to.iter().map(|id| id.to_string()).collect();
    Draft {
        to,
        short: "Flood".into(),
        content_type: "text/plain".into(),
        body: "5.2 m".into(),
        ..Draft::default()
    }
}

impl World {
    pub async fn new() -> Self {
        Self::with_schedule(schedule::DEFAULT).await
    }

    pub async fn with_schedule(schedule: &str) -> Self {
        let (clock, folder) =
            (Arc::new(ManualClock::new(Time::from_millis(START))), tempfile::tempdir().unwrap());
        let inner = SqliteStore::open(&folder.path().join("test.db"), clock.clone()).unwrap();
        let store = Arc::new(FaultyStore {
            inner,
            faults: Mutex::default(),
            commits: Mutex::default(),
            hidden: Mutex::default(),
            late: Mutex::default(),
            starts_empty: Mutex::default(),
        });
        let (sqs, receivers) = (Arc::<Mutex<Sqs>>::default(), Receivers::default());
        let sdk = Builder::new()
            .behavior_version(BehaviorVersion::latest())
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .credentials_provider(Credentials::new("test", "test", None, None, "test"))
            .region(Region::new("us-east-1"))
            .endpoint_url(Sqs::serve(sqs.clone(), clock.clone()).await);
        let queue = Arc::new(SqsQueue::new(sdk, "fresh".into(), "bulk".into(), clock.clone()));
        let config = Config {
            channels: SENT.into_iter().chain([Channel::Inbox]).collect(),
            url: Some("https://tocsin.example".into()),
            subscription_lifetime: 90 * DAY,
            schedule: schedule.parse().unwrap(),
            ..Config::default()
        };
        let engine = Engine::new(ports(&store, &queue, &receivers, &clock), config);
        let admin = Caller::admin("admin");
        Self { engine, admin, clock, store, sqs, receivers, queue, _folder: folder }
    }

    /// Another function instance on the same store and queue.
    pub fn other_instance(&self) -> Engine {
        self.instance_with(self.engine.config.clone())
    }

    pub fn instance_with(&self, config: Config) -> Engine {
        Engine::new(ports(&self.store, &self.queue, &self.receivers, &self.clock), config)
    }

    /// Forgets all that the process held in memory.
    pub fn restart(&mut self) {
        self.engine = self.other_instance();
    }

    pub async fn register(&self, endpoints: &[(Channel, &str)]) -> String {
        let new = |&(channel, address): &(Channel, &str)| NewEndpoint {
            channel,
            address: address.into(),
            secret: None,
            plus_is_implied: false,
            place: String::new(),
        };
        self.engine
            .register(&self.admin, "", &endpoints.iter().map(new).collect::<Vec<_>>())
            .await
            .unwrap()
            .id
            .to_string()
    }

    pub async fn webhook(&self, name: &str) -> String {
        self.register(&[(Channel::Http, &url(name))]).await
    }

    pub async fn group(&self, members: &[String]) -> String {
        self.engine.register_group(&self.admin, "", members).await.unwrap().id.to_string()
    }

    pub async fn try_send(&self, draft: Draft) -> Result<Id> {
        self.engine.notify(async { Ok(self.admin.clone()) }, draft).await
    }

    pub async fn send(&self, to: &String) -> Id {
        self.try_send(draft(&[to])).await.unwrap()
    }

    pub async fn deliveries(&self, message: Id) -> Vec<DeliveryView> {
        let (filter, page) = (
            DeliveryFilter { message: Some(message), ..Default::default() },
            PageRequest::new(None, Some(1000)),
        );
        self.engine.list_deliveries(&self.admin, &filter, page.unwrap()).await.unwrap().items
    }

    pub async fn delivery(&self, message: Id) -> DeliveryView {
        self.deliveries(message).await.remove(0)
    }

    /// The minutes since the start at which `address` was tried.
    pub fn minutes_of(&self, address: &str) -> Vec<f64> {
        let sent = self.receivers.sent.lock();
        sent.iter()
            .filter(|sent| sent.address == address)
            .map(|sent| (sent.at.millis() - START) as f64 / 60_000.0)
            .collect()
    }

    pub fn take_visible(&self, by: Time) -> Option<Queued> {
        let mut sqs = self.sqs.lock();
        let (first, _) = sqs
            .messages
            .iter()
            .enumerate()
            .filter(|(_, queued)| queued.visible <= by)
            .min_by_key(|(_, queued)| queued.visible)?;
        Some(sqs.messages.remove(first))
    }

    /// Moves the clock on by `time`, handing each queue message to the worker when it becomes visible.
    pub async fn pass(&self, time: Duration) {
        let end = self.clock.now() + time;
        while let Some(queued) = self.take_visible(end) {
            self.clock.advance(queued.visible.since(self.clock.now()));
            self.sqs.lock().hops = queued.hops;
            let worked = self.engine.work(Wake::decode(&queued.body).unwrap(), Slot::default()).await;
            let mut sqs = self.sqs.lock();
            sqs.hops = 0;
            sqs.messages
                .extend(worked.err().map(|_| Queued { visible: self.clock.now() + VISIBILITY, ..queued }));
        }
        self.clock.advance(end.since(self.clock.now()));
    }

    pub async fn drain(&self) {
        self.pass(Duration::ZERO).await;
    }

    /// Passes `time` and then runs the tick, `count` times over.
    pub async fn tick_after(&self, time: Duration, count: u32) {
        for _ in 0..count {
            self.pass(time).await;
            self.engine.tick().await.unwrap();
            self.drain().await;
        }
    }

    pub async fn count(&self, collection: &str) -> usize {
        let (mut range, mut count) = (Range::of(collection), 0);
        loop {
            let page = self.store.query(&range).await.unwrap();
            count += page.items.len();
            if page.next.is_none() {
                return count;
            }
            range = range.after(page.next);
        }
    }
}

fn ports(
    store: &Arc<FaultyStore>,
    queue: &Arc<SqsQueue>,
    receivers: &Receivers,
    clock: &Arc<ManualClock>,
) -> Ports {
    let mut senders = Senders::new(Duration::from_secs(60), receivers.clone());
    SENT.into_iter().for_each(|channel| senders.set(channel, receivers.clone()));
    Ports { store: store.clone(), queue: queue.clone(), senders, clock: clock.clone(), meter: Arc::new(()) }
}
