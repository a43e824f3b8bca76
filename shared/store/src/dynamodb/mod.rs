//! The store on one DynamoDB table.

mod commit;
mod layout;
mod query;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::config::Builder;
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::types::KeysAndAttributes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tocsin_core::Clock;
use tocsin_core::text::with_causes;

use crate::range::SCANNED_ITEMS;
use crate::{Index, Indexed, Item, Key, Mark, Page, Range, Store, StoreError, Write, check_limits};

const KEYS_PER_BATCH: usize = 100;
const CONCURRENT_BATCHES: usize = 8;

pub struct DynamoStore {
    reads: Client,
    /// Makes no retries of its own: a retried conditional write could fail against its own result.
    writes: Client,
    table: String,
    clock: Arc<dyn Clock>,
}

impl DynamoStore {
    pub fn new(config: Builder, table: String, clock: Arc<dyn Clock>) -> Self {
        let retries =
            RetryConfig::standard().with_max_attempts(3).with_initial_backoff(Duration::from_millis(50));
        Self {
            reads: Client::from_conf(config.clone().retry_config(retries).build()),
            writes: Client::from_conf(config.retry_config(RetryConfig::disabled()).build()),
            table,
            clock,
        }
    }

    /// `keys` must be distinct. DynamoDB may leave some unprocessed; they are asked for again.
    async fn get_batch(&self, keys: Vec<Key>) -> Result<Vec<Item>, StoreError> {
        let wanted =
            KeysAndAttributes::builder().set_keys(Some(keys.iter().map(layout::primary_key).collect()));
        let mut wanted = wanted.consistent_read(true).build().map_err(failed)?;
        let mut items = Vec::new();
        // Each answer holds at least one item, or is an error, so this ends.
        for round in 0..KEYS_PER_BATCH as u32 {
            let request = self.reads.batch_get_item().request_items(&self.table, wanted);
            let answer = request.send().await.map_err(failed)?;
            for attributes in answer.responses.into_iter().flat_map(HashMap::into_values).flatten() {
                items.push(layout::item(attributes)?);
            }
            match answer.unprocessed_keys.and_then(|mut tables| tables.remove(&self.table)) {
                Some(left) if !left.keys.is_empty() => wanted = left,
                _ => return Ok(items),
            }
            wanted.consistent_read = Some(true);
            tokio::time::sleep(Duration::from_millis(10 << round.min(5))).await;
        }
        Err(StoreError::Busy)
    }
}

#[async_trait]
impl Store for DynamoStore {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        let request = self.reads.get_item().table_name(&self.table).set_key(Some(layout::primary_key(key)));
        let found = request.consistent_read(true).send().await.map_err(failed)?.item;
        Ok(found.map(layout::item).transpose()?.filter(|item| item.is_live(self.clock.now())))
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Item>>, StoreError> {
        let mut distinct = keys.to_vec();
        distinct.sort();
        distinct.dedup();
        let batches: Vec<_> =
            distinct.chunks(KEYS_PER_BATCH).map(|batch| self.get_batch(batch.to_vec())).collect();
        let items = stream::iter(batches).buffer_unordered(CONCURRENT_BATCHES).try_concat().await?;
        let now = self.clock.now();
        let live: HashMap<&Key, &Item> =
            items.iter().filter(|item| item.is_live(now)).map(|item| (&item.key, item)).collect();
        Ok(keys.iter().map(|key| live.get(key).map(|&item| item.clone())).collect())
    }

    async fn query(&self, range: &Range) -> Result<Page<Item>, StoreError> {
        let page = self.query_shards(None, range).await?;
        let mut items =
            page.items.into_iter().map(|(_, row)| layout::item(row)).collect::<Result<Vec<_>, _>>()?;
        let now = self.clock.now();
        items.retain(|item| item.is_live(now));
        Ok(Page { items, next: page.next })
    }

    async fn query_index(&self, index: Index, range: &Range) -> Result<Page<Mark>, StoreError> {
        let page = self.query_shards(Some(index), range).await?;
        let marks =
            page.items.into_iter().map(|(position, _)| Mark::parse(position).ok_or_else(layout::foreign));
        Ok(Page { items: marks.collect::<Result<_, _>>()?, next: page.next })
    }

    async fn scan(&self, after: Option<&Key>) -> Result<Page<Indexed>, StoreError> {
        let request =
            self.reads.scan().table_name(&self.table).consistent_read(true).limit(SCANNED_ITEMS.into());
        let answer =
            request.set_exclusive_start_key(after.map(layout::primary_key)).send().await.map_err(failed)?;
        let mut items =
            answer.items.into_iter().flatten().map(layout::indexed).collect::<Result<Vec<_>, _>>()?;
        let now = self.clock.now();
        items.retain(|(item, _)| item.is_live(now));
        Ok(Page {
            items,
            next: answer.last_evaluated_key.as_ref().map(layout::key).transpose()?.map(|key| key.to_string()),
        })
    }

    async fn commit(&self, writes: &[Write]) -> Result<(), StoreError> {
        check_limits(writes)?;
        self.send_commit(writes).await
    }
}

fn failed(error: impl std::error::Error) -> StoreError {
    StoreError::Failed(with_causes(&error).into())
}
