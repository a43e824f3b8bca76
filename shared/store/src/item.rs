//! Keys and items.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use bytes::Bytes;
use tocsin_core::{Time, random};

/// `collection/id/part`. The parts of one id lie together; different ids may be spread over partitions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Arc<str>);

impl Key {
    /// Neither `collection` nor `id` may hold a `/`.
    pub fn new(collection: &str, id: impl Display) -> Self {
        Self::with_part(collection, id, "")
    }

    pub fn with_part(collection: &str, id: impl Display, part: impl Display) -> Self {
        // `format!` would grow its string three times.
        let mut text = String::with_capacity(128);
        let _ = write!(text, "{collection}/{id}/{part}");
        Self(text.into())
    }

    pub fn parse(text: &str) -> Option<Self> {
        (text.matches('/').count() >= 2).then(|| Self(text.into()))
    }

    pub fn collection(&self) -> &str {
        self.segment(0)
    }

    pub fn id(&self) -> &str {
        self.segment(1)
    }

    pub fn part(&self) -> &str {
        self.segment(2)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn segment(&self, number: usize) -> &str {
        self.0.splitn(3, '/').nth(number).unwrap_or_default()
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Random for each write, so it also serves as the token that settles an unknown outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub i64);

impl Version {
    pub fn random() -> Self {
        Self(random::any())
    }
}

/// The sparse indexes. On DynamoDB, adding or removing an entry costs one write and moving it costs two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// Jobs by lane and due time.
    Due,
    /// Lists that people page through.
    Listing,
    /// Failing deliveries by partner.
    Standing,
    /// Deliveries that an alarm waits on.
    Unsettled,
    /// Work orders by case number.
    Cases,
}

impl Index {
    pub const ALL: [Self; 5] = [Self::Due, Self::Listing, Self::Standing, Self::Unsettled, Self::Cases];

    pub fn name(self) -> &'static str {
        match self {
            Self::Due => "due",
            Self::Listing => "listing",
            Self::Standing => "standing",
            Self::Unsettled => "unsettled",
            Self::Cases => "cases",
        }
    }
}

/// An item's place in an index. Neither `partition` nor `sort` may hold a `/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexEntry {
    pub index: Index,
    pub partition: String,
    pub sort: String,
}

impl IndexEntry {
    #[cfg(any(feature = "sqlite", feature = "dynamodb"))]
    pub(crate) fn at(index: Index, partition: &str, position: &str) -> Self {
        Self {
            index,
            partition: partition.into(),
            sort: position.split('/').next().unwrap_or_default().into(),
        }
    }

    /// The entry's position within its partition. The key makes it unique.
    pub fn position(&self, key: &Key) -> String {
        format!("{}/{key}", self.sort)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    pub version: Version,
    pub data: Bytes,
    /// Kept in whole seconds, rounded up.
    pub expires: Option<Time>,
}

pub type Indexed = (Item, Vec<IndexEntry>);

impl Item {
    pub fn new(key: Key, data: impl Into<Bytes>) -> Self {
        Self { key, version: Version::random(), data: data.into(), expires: None }
    }

    pub fn expiry_seconds(&self) -> Option<u64> {
        self.expires.map(|time| time.millis().div_ceil(1000))
    }

    pub fn is_live(&self, now: Time) -> bool {
        self.expiry_seconds().is_none_or(|expiry| expiry > now.seconds())
    }
}
