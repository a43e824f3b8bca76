//! What every store must do. Each case runs against SQLite, and against DynamoDB on the emulator.

#![cfg(test)]
#![cfg(all(feature = "sqlite", feature = "dynamodb"))]

use std::io::Write as _;
use std::sync::Arc;
use std::time::Duration;

use aws_sdk_dynamodb::config::{BehaviorVersion, Builder, Credentials, Region};
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection,
    ProjectionType,
};
use futures_util::future::join_all;
use tocsin_core::{Clock, ManualClock, Time, random};
use tocsin_store::dynamodb::DynamoStore;
use tocsin_store::sqlite::SqliteStore;
use tocsin_store::*;

struct Bench {
    store: Box<dyn Store>,
    clock: Arc<ManualClock>,
    _folder: Option<tempfile::TempDir>,
}

fn clock() -> Arc<ManualClock> {
    Arc::new(ManualClock::new(Time::from_millis(4_000_000_000_000)))
}

async fn sqlite() -> Option<Bench> {
    let (folder, clock) = (tempfile::tempdir().unwrap(), clock());
    let store = SqliteStore::open(&folder.path().join("test.db"), clock.clone()).unwrap();
    Some(Bench { store: Box::new(store), clock, _folder: Some(folder) })
}

async fn dynamodb() -> Option<Bench> {
    let Ok(endpoint) = std::env::var("TOCSIN_TEST_AWS_ENDPOINT") else {
        assert!(std::env::var_os("CI").is_none(), "the emulator is not running");
        // Written past the test runner's capture, so that it is seen.
        writeln!(std::io::stderr(), "SKIPPED on DynamoDB: this needs the emulator, which tests/run starts")
            .unwrap();
        return None;
    };
    let config = Builder::new()
        .behavior_version(BehaviorVersion::latest())
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .credentials_provider(Credentials::new("test", "test", None, None, "test"))
        .region(Region::new("us-east-1"))
        .endpoint_url(endpoint);
    let table = format!("contract-{}", random::any::<u64>());
    let mut create =
        aws_sdk_dynamodb::Client::from_conf(config.clone().build()).create_table().table_name(&table);
    for index in [None].into_iter().chain(Index::ALL.map(Some)) {
        let prefix = index.map(|index| format!("{}_", index.name())).unwrap_or_default();
        let mut schema = Vec::new();
        for (name, kind) in [(format!("{prefix}pk"), KeyType::Hash), (format!("{prefix}sk"), KeyType::Range)]
        {
            let attribute = AttributeDefinition::builder().attribute_name(&name).attribute_type("S".into());
            create = create.attribute_definitions(attribute.build().unwrap());
            schema.push(KeySchemaElement::builder().attribute_name(name).key_type(kind).build().unwrap());
        }
        let Some(index) = index else {
            create = create.set_key_schema(Some(schema));
            continue;
        };
        let keys_only = Projection::builder().projection_type(ProjectionType::KeysOnly).build();
        let index = GlobalSecondaryIndex::builder().index_name(index.name()).set_key_schema(Some(schema));
        create = create.global_secondary_indexes(index.projection(keys_only).build().unwrap());
    }
    create.billing_mode(BillingMode::PayPerRequest).send().await.unwrap();
    let clock = clock();
    Some(Bench { store: Box::new(DynamoStore::new(config, table, clock.clone())), clock, _folder: None })
}

macro_rules! contract {
    ($($case:ident),* $(,)?) => {
        contract!(@on sqlite: $($case),*);
        contract!(@on dynamodb: $($case),*);
    };
    (@on $backend:ident: $($case:ident),*) => {
        mod $backend {
            $(#[tokio::test]
            async fn $case() {
                if let Some(bench) = super::$backend().await {
                    super::$case(&bench).await;
                }
            })*
        }
    };
}

contract!(
    reads_back_what_was_written,
    conditions_hold_or_write_nothing,
    one_of_many_racing_claims_wins,
    racing_transactions_lose_no_update,
    an_expired_item_is_absent,
    pages_cover_a_collection_once_in_both_orders,
    pages_of_one_id_hold_no_other,
    a_page_is_bounded_in_bytes,
    an_index_follows_its_items,
    dynamodbs_limits_are_enforced,
    a_scan_gives_each_live_item_once_with_its_entries,
);

fn item(id: &str, data: &str) -> Item {
    Item::new(Key::new("things", id), data.to_owned())
}

impl Bench {
    async fn applies(&self, writes: &[Write]) -> bool {
        loop {
            match self.store.commit(writes).await {
                Ok(()) => return true,
                Err(StoreError::ConditionFailed) => return false,
                Err(StoreError::Busy) => {}
                Err(error) => panic!("{error}"),
            }
        }
    }

    async fn put(&self, item: &Item, expect: Expect) -> bool {
        self.applies(&[Write::put(item.clone(), expect)]).await
    }

    async fn get(&self, item: &Item) -> Option<Item> {
        self.store.get(&item.key).await.unwrap()
    }

    async fn fill(&self, keys: impl IntoIterator<Item = Key>) {
        let writes: Vec<Write> =
            keys.into_iter().map(|key| Write::put(Item::new(key, "x"), Expect::Absent)).collect();
        assert!(self.applies(&writes).await);
    }

    async fn positions(&self, index: Option<Index>, mut range: Range, limit: usize) -> Vec<String> {
        let mut found = Vec::new();
        loop {
            range = range.limit(limit);
            let page = match index {
                Some(index) => self.store.query_index(index, &range).await.unwrap().map(|mark| mark.position),
                None => self.store.query(&range).await.unwrap().map(|item| item.key.position().to_owned()),
            };
            assert!(page.items.len() <= limit);
            found.extend(page.items);
            if page.next.is_none() {
                return found;
            }
            range = range.after(page.next);
        }
    }
}

async fn reads_back_what_was_written(bench: &Bench) {
    let binary = Item::new(Key::with_part("things", "水", "a/b"), (0..=255).collect::<Vec<u8>>());
    assert!(bench.put(&binary, Expect::Absent).await);
    assert_eq!(bench.get(&binary).await.as_ref(), Some(&binary));
    let mut keys: Vec<Key> = (0..250).map(|number| Key::new("things", number)).collect();
    (keys[7], keys[249]) = (binary.key.clone(), binary.key.clone());
    let expected: Vec<_> =
        keys.iter().map(|key| Some(binary.clone()).filter(|item| item.key == *key)).collect();
    assert_eq!(bench.store.get_many(&keys).await.unwrap(), expected);
    assert_eq!(bench.store.get_many(&[]).await.unwrap(), []);
}

async fn conditions_hold_or_write_nothing(bench: &Bench) {
    let (first, second, other) = (item("a", "1"), item("a", "2"), item("b", "1"));
    let delete = |expect| Write::Delete { key: first.key.clone(), expect };
    let check = |version| Write::Check { key: first.key.clone(), version };
    assert!(bench.applies(&[delete(Expect::Anything)]).await);
    assert!(!bench.put(&first, Expect::Version(first.version)).await);
    assert!(bench.put(&first, Expect::Absent).await && !bench.put(&second, Expect::Absent).await);
    for stale in [check(None), check(Some(second.version)), delete(Expect::Version(second.version))] {
        assert!(!bench.applies(&[Write::put(other.clone(), Expect::Absent), stale]).await);
    }
    assert_eq!((bench.get(&first).await, bench.get(&other).await), (Some(first.clone()), None));
    assert!(bench.applies(&[Write::put(other.clone(), Expect::Absent), check(Some(first.version))]).await);
    assert!(bench.put(&second, Expect::Version(first.version)).await);
    assert_eq!(bench.get(&first).await.as_ref(), Some(&second));
    assert!(bench.applies(&[delete(Expect::Version(second.version))]).await);
    assert_eq!(bench.get(&first).await, None);
}

async fn one_of_many_racing_claims_wins(bench: &Bench) {
    let mut expect = Expect::Absent;
    for _round in 0..4 {
        let claims: Vec<Item> = (0..32).map(|worker| item("job", &worker.to_string())).collect();
        let won = join_all(claims.iter().map(|claim| bench.put(claim, expect))).await;
        let winners: Vec<&Item> =
            claims.iter().zip(won).filter_map(|(claim, won)| won.then_some(claim)).collect();
        assert_eq!(winners, [&bench.get(&claims[0]).await.unwrap()]);
        expect = Expect::Version(winners[0].version);
    }
}

async fn racing_transactions_lose_no_update(bench: &Bench) {
    let counter = item("counter", "");
    assert!(bench.put(&counter, Expect::Absent).await);
    let increment = async |_| loop {
        let read = bench.get(&counter).await.unwrap();
        let entry = Item::new(Key::with_part("entries", "log", read.data.len()), "x");
        let next = item("counter", &"x".repeat(read.data.len() + 1));
        if bench
            .applies(&[Write::put(entry, Expect::Anything), Write::put(next, Expect::Version(read.version))])
            .await
        {
            break;
        }
    };
    join_all((0..12).map(increment)).await;
    assert_eq!(bench.get(&counter).await.unwrap().data.len(), 12);
    assert_eq!(bench.positions(None, Range::parts_of("entries", "log"), 100).await.len(), 12);
}

async fn an_expired_item_is_absent(bench: &Bench) {
    let brief = Item { expires: Some(bench.clock.now() + Duration::from_millis(1500)), ..item("a", "1") };
    assert!(bench.put(&brief, Expect::Absent).await);
    bench.clock.advance(Duration::from_millis(1499));
    assert!(bench.get(&brief).await.is_some() && !bench.put(&item("a", "2"), Expect::Absent).await);
    bench.clock.advance(Duration::from_millis(501));
    assert_eq!(bench.get(&brief).await, None);
    assert_eq!(bench.store.get_many(std::slice::from_ref(&brief.key)).await.unwrap(), [None]);
    assert!(bench.positions(None, Range::of("things"), 1).await.is_empty());
    assert!(!bench.put(&item("a", "2"), Expect::Version(brief.version)).await);
    assert!(bench.put(&item("a", "2"), Expect::Absent).await);
}

async fn pages_cover_a_collection_once_in_both_orders(bench: &Bench) {
    // One id has many parts, so that one shard fills up long before the others.
    let mut keys: Vec<Key> = (0..50).map(|number| Key::new("things", format!("{number:02}"))).collect();
    keys.extend((0..30).map(|part| Key::with_part("things", "25", format!("{part:02}"))));
    keys.sort();
    bench
        .fill(keys.iter().cloned().chain([
            Key::new("thing", 1),
            Key::new("things-old", 1),
            Key::new("thingsx", 1),
        ]))
        .await;
    let mut expected: Vec<&str> = keys.iter().map(Key::position).collect();
    for order in [Order::Ascending, Order::Descending] {
        for limit in [7, 80, 500] {
            assert_eq!(bench.positions(None, Range::of("things").order(order), limit).await, expected);
        }
        expected.reverse();
    }
    assert_eq!(bench.positions(None, Range::of("things").from("47").through("48"), 1).await, ["47/", "48/"]);
    assert!(bench.positions(None, Range::of("things").from("48").through("47"), 1).await.is_empty());
}

async fn pages_of_one_id_hold_no_other(bench: &Bench) {
    let parts = [("a", ""), ("a", "1"), ("a", "水"), ("a.", "1"), ("a0", "1"), ("b", "")];
    bench.fill(parts.map(|(id, part)| Key::with_part("things", id, part))).await;
    assert_eq!(bench.positions(None, Range::parts_of("things", "a"), 1).await, ["a/", "a/1", "a/水"]);
    for (foreign_cursor, count) in [("0", 3), ("z", 0)] {
        let range = Range::parts_of("things", "a").after(Some(foreign_cursor.into()));
        assert_eq!(bench.positions(None, range, 2).await.len(), count);
    }
}

async fn a_page_is_bounded_in_bytes(bench: &Bench) {
    for part in 0..8 {
        assert!(
            bench
                .put(&Item::new(Key::with_part("things", "big", part), vec![7; 300_000]), Expect::Absent)
                .await
        );
    }
    let first = bench.store.query(&Range::parts_of("things", "big")).await.unwrap();
    assert!(first.items.len() <= 4 && first.next.is_some());
    assert_eq!(bench.positions(None, Range::parts_of("things", "big"), 100).await.len(), 8);
}

async fn an_index_follows_its_items(bench: &Bench) {
    let place = async |id: &str, entry: Option<(&str, &str)>| {
        let entry = entry.map(|(partition, sort)| IndexEntry {
            index: Index::Due,
            partition: partition.into(),
            sort: sort.into(),
        });
        let put = Write::Put {
            item: item(id, "x"),
            entries: entry.into_iter().collect(),
            expect: Expect::Anything,
        };
        assert!(bench.applies(&[put]).await);
    };
    for (id, sort) in [("a", "3"), ("b", "1"), ("c", "1"), ("d", "2"), ("e", "2"), ("f", "4")] {
        place(id, Some(("soon", sort))).await;
    }
    place("a", Some(("soon", "0"))).await;
    place("d", None).await;
    place("e", Some(("late", "2"))).await;
    let soon = bench.positions(Some(Index::Due), Range::of("soon").through("3"), 1).await;
    assert_eq!(soon, ["0/things/a/", "1/things/b/", "1/things/c/"]);
    assert!(bench.applies(&[Write::Delete { key: item("e", "").key, expect: Expect::Anything }]).await);
    assert!(bench.positions(Some(Index::Due), Range::of("late"), 9).await.is_empty());
    assert!(bench.positions(Some(Index::Listing), Range::of("soon"), 9).await.is_empty());
}

async fn dynamodbs_limits_are_enforced(bench: &Bench) {
    let puts = |count: usize, bytes: usize| -> Vec<Write> {
        (0..count)
            .map(|id| Write::put(Item::new(Key::new("things", id), vec![0; bytes]), Expect::Anything))
            .collect()
    };
    let twice = [puts(1, 1), puts(1, 1)].concat();
    let long_key = vec![Write::put(item(&"k".repeat(1024), "x"), Expect::Anything)];
    for writes in
        [puts(0, 1), puts(101, 1), puts(1, MAX_ITEM_BYTES + 1), puts(11, MAX_ITEM_BYTES), twice, long_key]
    {
        std::assert_matches!(bench.store.commit(&writes).await, Err(StoreError::Limit(_)));
    }
    assert!(bench.applies(&puts(100, 1)).await && bench.applies(&puts(1, MAX_ITEM_BYTES)).await);
}

#[tokio::test]
async fn sqlite_deletes_expired_rows_and_keeps_the_rest_across_a_restart() {
    let (folder, clock) = (tempfile::tempdir().unwrap(), clock());
    let path = folder.path().join("test.db");
    let store = SqliteStore::open(&path, clock.clone()).unwrap();
    let write = |id| {
        Write::put(
            Item { expires: (id > 0).then(|| clock.now()), ..Item::new(Key::new("things", id), "x") },
            Expect::Absent,
        )
    };
    for hundred in 0..12 {
        store.commit(&(hundred * 100..hundred * 100 + 100).map(write).collect::<Vec<_>>()).await.unwrap();
    }
    store.purge().await.unwrap();
    assert!(SqliteStore::open(&path, clock.clone()).err().unwrap().to_string().contains("another Tocsin"));
    drop(store);

    let file = rusqlite::Connection::open(&path).unwrap();
    assert_eq!(
        file.query_row("SELECT group_concat(key) FROM items", [], |row| row.get::<_, String>(0)).unwrap(),
        "things/0/"
    );
    file.pragma_update(None, "user_version", 2).unwrap();
    assert!(SqliteStore::open(&path, clock).err().unwrap().to_string().contains("newer Tocsin"));
}

async fn a_scan_gives_each_live_item_once_with_its_entries(bench: &Bench) {
    let entry = |index, sort: &str| IndexEntry { index, partition: "some".into(), sort: sort.into() };
    let entries = vec![entry(Index::Due, "7"), entry(Index::Cases, "")];
    let expires = Some(bench.clock.now() + Duration::from_secs(60));
    let large = |number| Item {
        expires,
        ..Item::new(Key::with_part("others", number, "a/b"), vec![number; 300_000])
    };
    let mut stored: Vec<Indexed> = (0..6).map(|number| (large(number), entries.clone())).collect();
    stored.push((item("plain", "x"), Vec::new()));
    let expired = (Item { expires: Some(bench.clock.now()), ..item("expired", "x") }, Vec::new());
    for (item, entries) in stored.iter().cloned().chain([expired]) {
        assert!(bench.applies(&[Write::Put { item, entries, expect: Expect::Absent }]).await);
    }
    let (mut found, mut after) = (Vec::new(), None);
    loop {
        let page = bench.store.scan(after.as_ref()).await.unwrap();
        found.extend(page.items);
        after = page.next.map(|key| Key::parse(&key).unwrap());
        if after.is_none() {
            break;
        }
    }
    found.sort_by_key(|(item, _)| item.key.clone());
    assert!(found == stored);
}
