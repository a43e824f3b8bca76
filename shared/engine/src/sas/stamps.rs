//! Lets a process keep sensors and rules in memory, and still see each change at the very next reading.
//!
//! All that is kept belongs to one of a few shelves. A change rewrites its shelf's stamp in the same commit, and each
//! request reads all the stamps with one small query.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use tocsin_core::{Result, Time, random, sha256};
use tocsin_sensors::Bucket;
use tocsin_store::{Expect, Key, Range};

use crate::Engine;
use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::Record;

/// Together their stamps fit in one DynamoDB read unit. The number is part of the stored format.
const SHELVES: u8 = 48;
/// A DynamoDB query can see one part of a transaction before another, so what is read under a newer stamp is not kept.
const SETTLING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shelf(u8);

impl Shelf {
    pub const SENSORS: Self = Self(0);

    pub fn of(bucket: Bucket) -> Self {
        Self(1 + sha256(&[bucket.to_string().as_bytes()])[0] % (SHELVES - 1))
    }

    pub fn stamp(self, commit: &mut Commit, now: Time) {
        commit.put(&Stamp { shelf: self, at: now, mark: random::any() }, Expect::Anything);
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    shelf: Shelf,
    at: Time,
    mark: u32,
}

impl Record for Stamp {
    const COLLECTION: &'static str = "stamps";

    fn key(&self) -> Key {
        Key::with_part(Self::COLLECTION, 0, self.shelf.0)
    }
}

pub struct Stamps {
    by_shelf: [Option<Stamp>; SHELVES as usize],
    settled_by: Time,
}

impl Engine {
    /// Read these before anything that is to be kept under them.
    pub(super) async fn stamps(&self) -> Result<Stamps> {
        let settled_by = if self.config.is_sole_worker { Time::MAX } else { self.now().minus(SETTLING) };
        let mut by_shelf = [None; SHELVES as usize];
        for stamp in self.query_all::<Stamp>(Range::parts_of(Stamp::COLLECTION, 0)).await? {
            by_shelf[usize::from(stamp.shelf.0 % SHELVES)] = Some(stamp);
        }
        Ok(Stamps { by_shelf, settled_by })
    }
}

pub struct StampedCache<K, V>(Cache<K, Kept<V>, ByBytes>);

struct Kept<V> {
    shelf: Shelf,
    stamp: Option<Stamp>,
    bytes: usize,
    value: Arc<V>,
}

impl<V> Clone for Kept<V> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), ..*self }
    }
}

#[derive(Clone)]
struct ByBytes;

impl<K, V> Weighter<K, Kept<V>> for ByBytes {
    fn weight(&self, _: &K, kept: &Kept<V>) -> u64 {
        kept.bytes as u64
    }
}

impl<K: Eq + Hash, V> StampedCache<K, V> {
    pub fn new(bytes: u64) -> Self {
        // One shard, since nothing larger than a shard is kept, and one bucket may be most of what there is.
        let mut options = quick_cache::OptionsBuilder::new();
        let options = options.shards(1).estimated_items_capacity(1024).weight_capacity(bytes).build();
        let options = options.expect("both capacities are given");
        Self(Cache::with_options(options, ByBytes, Default::default(), Default::default()))
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q, stamps: &Stamps) -> Option<Arc<V>>
    where
        K: Borrow<Q>,
    {
        let kept = self.0.get(key)?;
        (kept.stamp == stamps.by_shelf[usize::from(kept.shelf.0)]).then_some(kept.value)
    }

    pub fn keep(&self, key: K, value: V, (shelf, stamps): (Shelf, &Stamps), bytes: usize) -> Arc<V> {
        let (stamp, value) = (stamps.by_shelf[usize::from(shelf.0)], Arc::new(value));
        if stamp.is_none_or(|stamp| stamp.at <= stamps.settled_by) {
            self.0.insert(key, Kept { shelf, stamp, bytes, value: value.clone() });
        }
        value
    }
}
