//! What accepting readings would cost in DynamoDB read units, counted at the store port by DynamoDB's sizing rules.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use tocsin_channels::Senders;
use tocsin_channels::http::Intranet;
use tocsin_core::access::Caller;
use tocsin_core::{SystemClock, Time};
use tocsin_engine::{Config, Engine, Ports};
use tocsin_queue::{Queue, QueueError, Wake};
use tocsin_sensors::{Data, Observation};
use tocsin_store::sqlite::SqliteStore;
use tocsin_store::{Index, Item, Key, Mark, Page, Range, Store, StoreError, Write};

use super::network::Network;
use crate::embedded::{config, open_store};

const UNIT_BYTES: usize = 4096;
/// The names of an item's attributes, its shard and its version.
const OVERHEAD_BYTES: usize = 24;

struct Metered {
    store: SqliteStore,
    units: AtomicUsize,
}

impl Metered {
    /// One strongly consistent read, which costs a unit even if it finds nothing.
    fn charge<'a>(&self, items: impl IntoIterator<Item = &'a Item>) {
        let bytes: usize =
            items.into_iter().map(|item| item.key.as_str().len() + item.data.len() + OVERHEAD_BYTES).sum();
        self.units.fetch_add(bytes.div_ceil(UNIT_BYTES).max(1), Ordering::Relaxed);
    }
}

#[async_trait]
impl Store for Metered {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        self.store.get(key).await.inspect(|item| self.charge(item))
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Item>>, StoreError> {
        self.store.get_many(keys).await.inspect(|items| items.iter().for_each(|item| self.charge(item)))
    }

    async fn query(&self, range: &Range) -> Result<Page<Item>, StoreError> {
        assert!(range.id().is_some(), "a query of a whole collection is one for each shard");
        self.store.query(range).await.inspect(|page| self.charge(&page.items))
    }

    async fn query_index(&self, _: Index, _: &Range) -> Result<Page<Mark>, StoreError> {
        Err(StoreError::Limit("accepting a reading needs no index"))
    }

    async fn scan(&self, after: Option<&Key>) -> Result<Page<tocsin_store::Indexed>, StoreError> {
        self.store.scan(after).await
    }

    async fn commit(&self, writes: &[Write]) -> Result<(), StoreError> {
        self.store.commit(writes).await
    }
}

/// Telling subscribers costs the same for each match, and is left out.
struct NoWorkers;

#[async_trait]
impl Queue for NoWorkers {
    async fn send(&self, _: Vec<Wake>) -> Result<(), QueueError> {
        Ok(())
    }

    async fn check(&self) -> Result<(), QueueError> {
        Ok(())
    }
}

/// Units for each reading, in requests of `size`: by a new process for each request, and by one that has seen them all.
pub async fn measure(folder: &std::path::Path, network: &mut Network, size: usize) -> Result<[f64; 2]> {
    let store = Arc::new(Metered { store: open_store(folder)?, units: AtomicUsize::new(0) });
    let config = Config { is_sole_worker: false, ..config()? };
    let instance = || {
        let (senders, clock) = (Senders::new(Duration::MAX, Intranet::default()), Arc::new(SystemClock));
        Engine::new(
            Ports { store: store.clone(), queue: Arc::new(NoWorkers), senders, clock, meter: Arc::new(()) },
            config.clone(),
        )
    };
    let mut cost = async |engine: &dyn Fn() -> Engine, size: usize, requests: usize| {
        let observation = |(sensor, time, value): (String, usize, f64)| {
            let (time, data) =
                (Some(Time::from_millis(time as u64 * 1000)), Data::Encoded(value.to_string()));
            Observation { sensor, time, data, position: None, via: Vec::new() }
        };
        let (round, mut readings) = (network.round(true).into_iter().map(observation).collect::<Vec<_>>(), 0);
        store.units.store(0, Ordering::Relaxed);
        for batch in round.chunks(size).take(requests) {
            readings += engine().observe(&Caller::admin(""), batch, |_| String::new()).await?.readings;
        }
        anyhow::Ok(store.units.load(Ordering::Relaxed) as f64 / readings as f64)
    };
    let (cold, warm) = (cost(&instance, size, 500).await?, instance());
    cost(&|| warm.clone(), 1000, usize::MAX).await?;
    Ok([cold, cost(&|| warm.clone(), size, 500).await?])
}
