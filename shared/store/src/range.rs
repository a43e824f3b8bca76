//! Ranges, and the pages in which they are read.

use std::fmt::Display;

use crate::Key;

#[cfg(any(feature = "sqlite", feature = "dynamodb"))]
pub const SCANNED_ITEMS: u16 = 1_000;
/// Sorts after every character that keys and positions hold.
const HIGHEST: char = '\u{10ffff}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
}

/// Positions within one collection or one index partition. An item's position is `id/part`.
#[derive(Clone, Debug)]
pub struct Range {
    pub(crate) partition: String,
    id: Option<String>,
    low: Option<String>,
    high: Option<String>,
    cursor: Option<String>,
    pub order: Order,
    pub limit: usize,
}

impl Range {
    /// A whole collection, or a whole partition of an index.
    pub fn of(partition: impl Into<String>) -> Self {
        let (id, low, high, cursor) = (None, None, None, None);
        Self { partition: partition.into(), id, low, high, cursor, order: Order::Ascending, limit: 100 }
    }

    /// The parts of one id, which is cheaper to read than a whole collection.
    pub fn parts_of(collection: &str, id: impl Display) -> Self {
        Self { id: Some(id.to_string()), ..Self::of(collection) }
    }

    /// Leaves out positions below `low`.
    pub fn from(self, low: impl Into<String>) -> Self {
        Self { low: Some(low.into()), ..self }
    }

    /// Leaves out positions above all those that begin with `high`.
    pub fn through(self, high: &str) -> Self {
        Self { high: Some(format!("{high}{HIGHEST}")), ..self }
    }

    pub fn starting_with(self, prefix: &str) -> Self {
        self.from(prefix).through(prefix)
    }

    /// Goes on past a page's `next`, or past any position.
    pub fn after(self, cursor: Option<String>) -> Self {
        Self { cursor, ..self }
    }

    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    pub fn limit(self, limit: usize) -> Self {
        Self { limit: limit.max(1), ..self }
    }

    pub fn partition(&self) -> &str {
        &self.partition
    }

    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }

    /// The lowest and highest positions, both inclusive; the cursor's own position is still to be left out.
    pub fn bounds(&self) -> Option<(String, String)> {
        let prefix = self.id.as_ref().map(|id| format!("{id}/")).unwrap_or_default();
        let (cursor_low, cursor_high) = match self.order {
            Order::Ascending => (self.cursor.as_ref(), None),
            Order::Descending => (None, self.cursor.as_ref()),
        };
        // DynamoDB refuses an empty bound.
        let (floor, ceiling) = (format!("{prefix}\u{1}"), format!("{prefix}{HIGHEST}"));
        let floor = if prefix.is_empty() { floor } else { prefix };
        let low = [self.low.as_ref(), cursor_low].into_iter().flatten().fold(&floor, Ord::max);
        let high = [self.high.as_ref(), cursor_high].into_iter().flatten().fold(&ceiling, Ord::min);
        (low <= high).then(|| (low.clone(), high.clone()))
    }
}

/// A page may be short, or even empty, and still have a `next`.
#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}

impl Key {
    /// The key's position within its collection.
    pub fn position(&self) -> &str {
        &self.as_str()[self.collection().len() + 1..]
    }
}

/// An entry read from an index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub position: String,
    pub key: Key,
}

impl Mark {
    pub fn parse(position: String) -> Option<Self> {
        let key = Key::parse(position.split_once('/')?.1)?;
        Some(Self { position, key })
    }

    pub fn sort(&self) -> &str {
        self.position.split('/').next().unwrap_or_default()
    }
}
