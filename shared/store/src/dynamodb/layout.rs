//! How items lie in the table. `infra/template.yaml` declares the same attributes.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use tocsin_core::{Time, sha256};

use crate::{Index, IndexEntry, Indexed, Item, Key, StoreError, Version};

pub type Attributes = HashMap<String, AttributeValue>;

/// Every collection and index partition is spread over this many partition keys, each good for 1,000 writes a
/// second. The number is part of the stored format.
pub const SHARDS: u8 = 16;

pub const VERSION: &str = "v";
pub const EXPIRES: &str = "x";
const DATA: &str = "d";

pub fn shard_of(id: &str) -> u8 {
    sha256(&[id.as_bytes()])[0] % SHARDS
}

pub fn partition_key(partition: &str, shard: u8) -> AttributeValue {
    AttributeValue::S(format!("{partition}/{shard:x}"))
}

/// The names of the partition and sort attributes of the table, or of an index.
pub fn key_names(index: Option<Index>) -> (String, String) {
    let prefix = index.map(|index| format!("{}_", index.name())).unwrap_or_default();
    (format!("{prefix}pk"), format!("{prefix}sk"))
}

pub fn number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

pub fn primary_key(key: &Key) -> Attributes {
    let (pk, sk) = key_names(None);
    let partition = partition_key(key.collection(), shard_of(key.id()));
    HashMap::from([(pk, partition), (sk, AttributeValue::S(key.position().to_owned()))])
}

pub fn attributes(item: &Item, entries: &[IndexEntry]) -> Attributes {
    let mut attributes = primary_key(&item.key);
    attributes.insert(VERSION.into(), number(item.version.0));
    attributes.insert(DATA.into(), AttributeValue::B(item.data.to_vec().into()));
    attributes.extend(item.expiry_seconds().map(|seconds| (EXPIRES.into(), number(seconds))));
    for entry in entries {
        let (pk, sk) = key_names(Some(entry.index));
        attributes.insert(pk, partition_key(&entry.partition, shard_of(item.key.as_str())));
        attributes.insert(sk, AttributeValue::S(entry.position(&item.key)));
    }
    attributes
}

pub fn item(mut attributes: Attributes) -> Result<Item, StoreError> {
    let Some(AttributeValue::B(data)) = attributes.remove(DATA) else { return Err(foreign()) };
    let integer = |name: &str| attributes.get(name)?.as_n().ok()?.parse::<i64>().ok();
    Ok(Item {
        key: key(&attributes)?,
        version: Version(integer(VERSION).ok_or_else(foreign)?),
        data: data.into_inner().into(),
        expires: integer(EXPIRES).map(|seconds| Time::from_millis(seconds as u64 * 1000)),
    })
}

pub fn indexed(attributes: Attributes) -> Result<Indexed, StoreError> {
    let entry = |index| {
        place(&attributes, Some(index))
            .map(|(partition, position)| IndexEntry::at(index, partition, position))
    };
    let entries = Index::ALL.into_iter().filter_map(entry).collect();
    Ok((item(attributes)?, entries))
}

pub fn key(attributes: &Attributes) -> Result<Key, StoreError> {
    let key = place(attributes, None)
        .and_then(|(collection, position)| Key::parse(&format!("{collection}/{position}")));
    key.ok_or_else(foreign)
}

/// The partition and the position, in the table or in an index.
fn place(attributes: &Attributes, index: Option<Index>) -> Option<(&str, &str)> {
    let (pk, sk) = key_names(index);
    let (partition, _shard) = text(attributes, &pk).ok()?.split_once('/')?;
    Some((partition, text(attributes, &sk).ok()?))
}

pub fn text<'a>(attributes: &'a Attributes, name: &str) -> Result<&'a str, StoreError> {
    attributes.get(name).and_then(|value| value.as_s().ok()).map(String::as_str).ok_or_else(foreign)
}

pub fn foreign() -> StoreError {
    StoreError::Failed("the table holds an item that Tocsin did not write".into())
}
