//! The store on SQLite: one writer thread that groups commits into one sync, and a pool of readers.

mod batcher;
mod cache;
mod reader;
mod schema;
mod snapshot;
mod writer;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::Connection;
use tocsin_core::Clock;
use tokio::sync::Semaphore;

use self::batcher::Batcher;
use self::cache::ItemCache;
pub use self::snapshot::Snapshot;
use self::writer::{Task, Writer};
use crate::{Cause, Index, Indexed, Item, Key, Mark, Page, Range, Store, StoreError, Write, check_limits};

const READERS: usize = 4;

pub struct SqliteStore {
    path: PathBuf,
    clock: Arc<dyn Clock>,
    cache: Arc<ItemCache>,
    idle_readers: Mutex<Vec<Connection>>,
    reader_slots: Semaphore,
    /// Single items are read together too, which saves a change of thread and a transaction for each.
    lookups: Batcher<Key, Option<Item>>,
    writer: Writer,
    /// Held to the end: the cache, and the engine's leases, count on there being no other writer.
    _lock: File,
}

impl SqliteStore {
    pub fn open(path: &Path, clock: Arc<dyn Clock>) -> Result<Self, Cause> {
        let lock = File::create(path.with_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            std::fs::TryLockError::WouldBlock => "another Tocsin is using it".into(),
            std::fs::TryLockError::Error(error) => Cause::from(error),
        })?;
        let cache = Arc::new(ItemCache::default());
        let writer = Writer::start(schema::open_for_writing(path)?, cache.clone(), clock.clone())?;
        let connection = schema::open_for_reading(path)?;
        let lookups = Batcher::start("sqlite-reader", move |keys| reader::get_each(&connection, keys))?;
        let (idle_readers, reader_slots) = (Mutex::default(), Semaphore::new(READERS));
        Ok(Self {
            path: path.to_owned(),
            clock,
            cache,
            idle_readers,
            reader_slots,
            lookups,
            writer,
            _lock: lock,
        })
    }

    /// Deletes expired items, a few at a time so that commits keep flowing.
    pub async fn purge(&self) -> Result<(), StoreError> {
        while self.writer.run(Task::Purge).await? {}
        Ok(())
    }

    async fn write(&self, writes: &[Write], is_synced: bool) -> Result<(), StoreError> {
        check_limits(writes)?;
        let applied = self
            .writer
            .run(Task::Commit { changes: writes.iter().map(Into::into).collect(), is_synced })
            .await?;
        if applied { Ok(()) } else { Err(StoreError::ConditionFailed) }
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let _slot = self.reader_slots.acquire().await.map_err(failed)?;
        let (idle, path) = (self.idle_readers.lock().pop(), self.path.clone());
        let work = move || {
            let connection = idle.map_or_else(|| schema::open_for_reading(&path), Ok)?;
            query(&connection).map(|found| (found, connection))
        };
        let (found, connection) = tokio::task::spawn_blocking(work).await.map_err(failed)?.map_err(failed)?;
        self.idle_readers.lock().push(connection);
        Ok(found)
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        let item = match self.cache.get(key) {
            Some(item) => Some(item),
            None => {
                let epoch = self.cache.epoch();
                self.lookups.ask(key.clone()).await?.inspect(|item| self.cache.offer(item, epoch))
            }
        };
        Ok(item.filter(|item| item.is_live(self.clock.now())))
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Item>>, StoreError> {
        let (keys, now) = (keys.to_vec(), self.clock.now());
        let found = self.read(move |connection| reader::get_each(connection, &keys)).await?;
        Ok(found.into_iter().map(|item| item.filter(|item| item.is_live(now))).collect())
    }

    async fn query(&self, range: &Range) -> Result<Page<Item>, StoreError> {
        let range = range.clone();
        let mut page = self.read(move |connection| reader::query(connection, &range)).await?;
        let now = self.clock.now();
        page.items.retain(|item| item.is_live(now));
        Ok(page)
    }

    async fn query_index(&self, index: Index, range: &Range) -> Result<Page<Mark>, StoreError> {
        let range = range.clone();
        self.read(move |connection| reader::query_index(connection, index, &range)).await
    }

    async fn scan(&self, after: Option<&Key>) -> Result<Page<Indexed>, StoreError> {
        let (after, now) = (after.cloned(), self.clock.now());
        self.read(move |connection| reader::scan(connection, after.as_ref(), now)).await
    }

    async fn commit(&self, writes: &[Write]) -> Result<(), StoreError> {
        self.write(writes, true).await
    }

    async fn commit_unsynced(&self, writes: &[Write]) -> Result<(), StoreError> {
        self.write(writes, false).await
    }

    fn check(&self) -> Result<(), StoreError> {
        self.writer.check()
    }
}

fn failed(cause: impl Into<Cause>) -> StoreError {
    StoreError::Failed(cause.into())
}
