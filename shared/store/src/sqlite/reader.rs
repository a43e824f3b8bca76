//! The queries. They return expired items too, so that a page's cost is bounded as it is on DynamoDB.

use rusqlite::{Connection, OptionalExtension, Result, Row};
use tocsin_core::Time;

use crate::range::SCANNED_ITEMS;
use crate::{Index, IndexEntry, Indexed, Item, Key, Mark, Order, Page, Range, Version};

const PAGE_BYTES: usize = 1024 * 1024;

/// All as they were at one moment.
pub fn get_each(connection: &Connection, keys: &[Key]) -> Result<Vec<Option<Item>>> {
    let _snapshot = (keys.len() > 1).then(|| connection.unchecked_transaction()).transpose()?;
    let mut statement =
        connection.prepare_cached("SELECT key, version, expires, data FROM items WHERE key = ?1")?;
    keys.iter().map(|key| statement.query_row([key.as_str()], item).optional()).collect()
}

pub fn query(connection: &Connection, range: &Range) -> Result<Page<Item>> {
    page(connection, "key", ", version, expires, data", range, |_, row| {
        item(row).map(|item| (item.data.len(), item))
    })
}

pub fn query_index(connection: &Connection, index: Index, range: &Range) -> Result<Page<Mark>> {
    page(connection, index.name(), "", range, |position, _| {
        Mark::parse(position.to_owned())
            .map(|mark| (position.len(), mark))
            .ok_or(rusqlite::Error::InvalidQuery)
    })
}

pub fn scan(connection: &Connection, after: Option<&Key>, now: Time) -> Result<Page<Indexed>> {
    let indexes = Index::ALL.map(Index::name).join(", ");
    let sql = format!("SELECT key, version, expires, data, {indexes} FROM items WHERE key > ?1 ORDER BY key");
    let mut statement = connection.prepare_cached(&sql)?;
    let mut rows = statement.query([after.map_or("", Key::as_str)])?;
    let (mut page, mut bytes) = (Page::<Indexed>::default(), 0);
    while let Some(row) = rows.next()? {
        if page.items.len() == usize::from(SCANNED_ITEMS) || bytes >= PAGE_BYTES {
            page.next = page.items.last().map(|(last, _)| last.key.to_string());
            break;
        }
        let (item, mut entries) = (item(row)?, Vec::new());
        for index in Index::ALL {
            let place = row.get_ref(index.name())?.as_str_or_null()?.and_then(|place| place.split_once('/'));
            entries.extend(place.map(|(partition, position)| IndexEntry::at(index, partition, position)));
        }
        bytes += item.data.len();
        page.items.push((item, entries));
    }
    page.items.retain(|(item, _)| item.is_live(now));
    Ok(page)
}

/// Pages over `column`. `read` gets each row's position and gives its size and its value.
fn page<T>(
    connection: &Connection,
    column: &str,
    other_columns: &str,
    range: &Range,
    read: impl Fn(&str, &Row) -> Result<(usize, T)>,
) -> Result<Page<T>> {
    let mut page = Page::default();
    let Some((low, high)) = range.bounds() else { return Ok(page) };
    let direction = if range.order == Order::Ascending { "ASC" } else { "DESC" };
    let mut statement = connection.prepare_cached(&format!(
        "SELECT {column}{other_columns} FROM items WHERE {column} BETWEEN ?1 AND ?2 ORDER BY {column} {direction}"
    ))?;
    let prefix = format!("{}/", range.partition);
    let mut rows = statement.query([format!("{prefix}{low}"), format!("{prefix}{high}")])?;
    let (mut bytes, mut last) = (0, String::new());
    while let Some(row) = rows.next()? {
        let position = &row.get_ref(0)?.as_str()?[prefix.len()..];
        if range.cursor() == Some(position) {
            continue;
        }
        if page.items.len() == range.limit || bytes >= PAGE_BYTES {
            page.next = Some(last);
            break;
        }
        let (size, value) = read(position, row)?;
        bytes += size;
        page.items.push(value);
        position.clone_into(&mut last);
    }
    Ok(page)
}

fn item(row: &Row) -> Result<Item> {
    Ok(Item {
        key: Key::parse(row.get_ref(0)?.as_str()?).ok_or(rusqlite::Error::InvalidQuery)?,
        version: Version(row.get(1)?),
        expires: row.get::<_, Option<i64>>(2)?.map(|seconds| Time::from_millis(seconds as u64 * 1000)),
        data: row.get::<_, Vec<u8>>(3)?.into(),
    })
}
