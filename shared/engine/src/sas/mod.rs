//! Sensor alerts. A reading is matched in the commit that accepts it, and a job then tells the subscribers.

mod advertise;
mod all_clear;
mod catalogue;
mod digest;
mod feed;
mod filing;
mod intake;
mod lapse;
mod observe;
mod offerings;
mod outbox;
mod panel;
mod patrol;
mod plan;
mod preview;
mod recent;
mod rooms;
mod seating;
mod stamps;
mod subscribe;
mod subscription;
mod tell;

use std::sync::Arc;

use quick_cache::sync::Cache;
use tocsin_core::Id;
use tocsin_sensors::Bucket;

pub use self::advertise::Advertised;
pub use self::all_clear::AllClear;
pub use self::catalogue::{Advertisement, SensorView};
pub use self::digest::Digest;
pub use self::feed::FeedEntry;
pub use self::observe::Observed;
pub use self::offerings::{Layout, Offering};
pub use self::outbox::Outbox;
pub use self::patrol::Patrol;
pub use self::plan::{Detail, NewSensor};
pub use self::preview::Preview;
pub use self::recent::RecentAlert;
pub use self::rooms::Muting;
use self::stamps::StampedCache;
pub use self::subscribe::NewSubscription;
pub use self::subscription::{Stage, Subscription};
use crate::mechanisms::turns::Turns;

const MEGABYTE: u64 = 1024 * 1024;

/// What a process remembers between requests.
pub struct Memory {
    /// By id as it was typed.
    sensors: StampedCache<String, catalogue::Known>,
    buckets: StampedCache<Bucket, filing::Filed>,
    layouts: Cache<Id, Arc<Layout>>,
    panels: Turns,
    feeds: Turns,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            sensors: StampedCache::new(32 * MEGABYTE),
            buckets: StampedCache::new(96 * MEGABYTE),
            layouts: Cache::new(tocsin_core::limits::OFFERINGS),
            panels: Turns::default(),
            feeds: Turns::default(),
        }
    }
}
