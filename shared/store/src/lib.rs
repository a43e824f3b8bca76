//! The store port: versioned items under ordered keys.
//!
//! It promises only what DynamoDB does, so that no feature is written per backend.

#[cfg(feature = "dynamodb")]
pub mod dynamodb;
mod item;
mod range;
#[cfg(feature = "sqlite")]
pub mod sqlite;
mod write;

use async_trait::async_trait;

pub use item::{Index, IndexEntry, Indexed, Item, Key, Version};
pub use range::{Mark, Order, Page, Range};
pub use write::{Expect, MAX_ITEM_BYTES, MAX_WRITES, Write, check_limits};

pub type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// An item was not as expected. Nothing was written.
    #[error("a condition failed")]
    ConditionFailed,
    /// Throttled, or in conflict with another commit. Nothing was written; try again.
    #[error("the store is busy")]
    Busy,
    /// The commit may or may not have happened. Reading back a version settles it.
    #[error("the outcome of a commit is unknown: {0}")]
    Unknown(Cause),
    /// Nothing was written.
    #[error("the store failed: {0}")]
    Failed(Cause),
    #[error("the store's limit is exceeded: {0}")]
    Limit(&'static str),
}

/// An expired item is absent, in reads and in conditions alike, though it may be deleted only later.
#[async_trait]
pub trait Store: Send + Sync {
    /// Strongly consistent.
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError>;

    /// Strongly consistent. One answer for each key, in their order.
    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Item>>, StoreError>;

    /// Items in key order; strongly consistent.
    async fn query(&self, range: &Range) -> Result<Page<Item>, StoreError>;

    /// Entries in index order. An index may lag, so confirm each by reading its item.
    async fn query_index(&self, index: Index, range: &Range) -> Result<Page<Mark>, StoreError>;

    /// Every item with its index entries, in an order of the store's own. A page's `next` is a key. For export alone.
    async fn scan(&self, after: Option<&Key>) -> Result<Page<Indexed>, StoreError>;

    /// Applies all of `writes` durably, or none.
    async fn commit(&self, writes: &[Write]) -> Result<(), StoreError>;

    /// The same, but a crash may undo it until a later `commit` has succeeded.
    async fn commit_unsynced(&self, writes: &[Write]) -> Result<(), StoreError> {
        self.commit(writes).await
    }

    /// Fails while the backend is known not to take writes.
    fn check(&self) -> Result<(), StoreError> {
        Ok(())
    }
}
