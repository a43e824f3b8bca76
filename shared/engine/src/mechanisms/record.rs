//! Typed values in the store's items.
//!
//! An item's data is one byte of format version, then the record as MessagePack. Fields go by position, to keep
//! a small delivery within one DynamoDB write unit, so the order of a record's fields is part of the format. A
//! field that is added goes last, with `#[serde(default)]`.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tocsin_core::{Code, Error, Id, Result, Time};
use tocsin_queue::Wake;
use tocsin_store::{Index, IndexEntry, Item, Key, Mark, Page, Range, StoreError, Version};

use crate::Engine;

const FORMAT: u8 = 1;

pub trait Record: Serialize + DeserializeOwned + Send + Sync + 'static {
    const COLLECTION: &'static str;

    fn key(&self) -> Key;

    fn expires(&self) -> Option<Time> {
        None
    }

    fn entries(&self) -> Vec<IndexEntry> {
        Vec::new()
    }

    /// The wake-up to send once this is written.
    fn wake(&self) -> Option<Wake> {
        None
    }

    fn key_of(id: Id) -> Key {
        Key::new(Self::COLLECTION, id)
    }
}

/// A record as it was read. Writing it back succeeds only if nobody else has in between.
pub struct Stored<T> {
    pub record: T,
    pub version: Version,
}

pub fn encode<T: Record>(record: &T) -> Item {
    let mut data = Vec::with_capacity(2048);
    data.push(FORMAT);
    rmp_serde::encode::write(&mut data, record).expect("records are plain data, and memory is the only sink");
    Item { expires: record.expires(), ..Item::new(record.key(), data) }
}

pub fn decode<T: Record>(item: Item) -> Result<Stored<T>> {
    let (&format, data) =
        item.data.split_first().ok_or_else(|| internal(format_args!("{} is empty", item.key)))?;
    check_format(format)?;
    match rmp_serde::from_slice(data) {
        Ok(record) => Ok(Stored { record, version: item.version }),
        Err(error) => Err(internal(format_args!("{} cannot be decoded: {error}", item.key))),
    }
}

pub fn check_format(format: u8) -> Result<()> {
    if format == FORMAT {
        return Ok(());
    }
    let detail =
        format!("this is stored in format {format}, and this Tocsin reads format {FORMAT}; upgrade it");
    Err(Error::new(Code::NewerFormat, detail))
}

/// For what is stored inside a record, a blob or a log entry.
pub fn pack(value: &impl Serialize) -> Bytes {
    rmp_serde::to_vec(value).expect("it is plain data, and memory is the only sink").into()
}

pub fn unpack<T: DeserializeOwned>(data: &[u8]) -> Result<T> {
    rmp_serde::from_slice(data).map_err(internal)
}

/// Logs the cause, which the caller is not shown.
pub fn internal(cause: impl std::fmt::Display) -> Error {
    tracing::error!(%cause, "internal error");
    Error::new(Code::Internal, "the cause is in the server's log")
}

pub fn unavailable(error: StoreError) -> Error {
    if let StoreError::Limit(_) = error {
        return internal(error);
    }
    tracing::error!(%error, "the store is unavailable");
    Error::new(Code::Unavailable, "the store is not available; try again")
}

impl Engine {
    pub(crate) async fn load<T: Record>(&self, key: &Key) -> Result<Option<Stored<T>>> {
        self.ports.store.get(key).await.map_err(unavailable)?.map(decode).transpose()
    }

    /// For a record that is to be written back, whether or not it is there yet.
    pub(crate) async fn load_versioned<T: Record>(&self, key: &Key) -> Result<(Option<T>, Option<Version>)> {
        Ok(self.load(key).await?.map(|stored| (stored.record, stored.version)).unzip())
    }

    pub(crate) async fn find<T: Record>(&self, id: Id) -> Result<Option<T>> {
        Ok(self.load(&T::key_of(id)).await?.map(|stored| stored.record))
    }

    /// One answer for each key, in their order.
    pub(crate) async fn load_many<T: Record>(&self, keys: &[Key]) -> Result<Vec<Option<T>>> {
        Ok(self.load_each(keys).await?.into_iter().map(|found| found.map(|stored| stored.record)).collect())
    }

    /// Like `load_many`, with versions.
    pub(crate) async fn load_each<T: Record>(&self, keys: &[Key]) -> Result<Vec<Option<Stored<T>>>> {
        let store = &self.ports.store;
        let items = match keys {
            [] => Ok(Vec::new()),
            [key] => store.get(key).await.map(|item| vec![item]),
            _ => store.get_many(keys).await,
        };
        items.map_err(unavailable)?.into_iter().map(|item| item.map(decode).transpose()).collect()
    }

    pub(crate) async fn find_many<T: Record>(&self, ids: &[Id]) -> Result<Vec<Option<T>>> {
        self.load_many(&ids.iter().copied().map(T::key_of).collect::<Vec<_>>()).await
    }

    pub(crate) async fn query<T: Record>(&self, range: &Range) -> Result<Page<T>> {
        let page = self.ports.store.query(range).await.map_err(unavailable)?;
        let records = page.items.into_iter().map(|item| Ok(decode(item)?.record));
        Ok(Page { items: records.collect::<Result<_>>()?, next: page.next })
    }

    /// For a collection that people keep up by hand, and that so stays small.
    pub(crate) async fn query_all<T: Record>(&self, range: Range) -> Result<Vec<T>> {
        let (mut all, mut cursor) = (Vec::new(), None);
        loop {
            let Page { items, next } = self.query(&range.clone().after(cursor).limit(1000)).await?;
            all.extend(items);
            if next.is_none() {
                return Ok(all);
            }
            cursor = next;
        }
    }

    /// The first entry in a range of an index, as the index has it.
    pub(crate) async fn first_mark(&self, index: Index, range: Range) -> Result<Option<Mark>> {
        let mut range = range.limit(1);
        loop {
            let mut page = self.ports.store.query_index(index, &range).await.map_err(unavailable)?;
            if !page.items.is_empty() || page.next.is_none() {
                return Ok(page.items.pop());
            }
            range = range.after(page.next);
        }
    }

    pub(crate) async fn has_any(&self, collection: &str) -> Result<bool> {
        let mut range = Range::of(collection).limit(1);
        loop {
            let page = self.ports.store.query(&range).await.map_err(unavailable)?;
            if !page.items.is_empty() || page.next.is_none() {
                return Ok(!page.items.is_empty());
            }
            range = range.after(page.next);
        }
    }

    /// The records that a lagging index names and that still belong in that partition of it.
    pub(crate) async fn query_index<T: Record>(&self, index: Index, range: &Range) -> Result<Page<T>> {
        let page = self.ports.store.query_index(index, range).await.map_err(unavailable)?;
        let keys: Vec<Key> = page.items.into_iter().map(|mark| mark.key).collect();
        let belongs = |record: &T| {
            record.entries().iter().any(|entry| entry.index == index && entry.partition == range.partition())
        };
        let records = self.load_many(&keys).await?.into_iter().flatten().filter(belongs);
        Ok(Page { items: records.collect(), next: page.next })
    }
}

/// Refuses configuration that would not fit in its one item.
pub fn check_size(what: &str, record: &impl Record) -> Result<()> {
    tocsin_core::limits::check(
        what,
        encode(record).data.len(),
        tocsin_core::limits::CONFIGURATION_BYTES,
        "bytes",
    )
}
