//! The writer. Whatever queued up during one sync shares the next transaction, and its one sync.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use rusqlite::{Connection, OptionalExtension, Statement, ToSql, TransactionBehavior, params};
use tocsin_core::Clock;

use super::batcher::Batcher;
use super::cache::ItemCache;
use super::failed;
use crate::{Expect, Index, Item, Key, StoreError, Write};

const PURGED_AT_ONCE: usize = 500;

pub enum Task {
    /// Answers whether the conditions held.
    Commit { changes: Vec<Change>, is_synced: bool },
    /// Answers whether more expired items remain.
    Purge,
}

/// A write as the table takes it. The caller makes it, since all commits wait for the one writer.
pub struct Change {
    key: Key,
    expect: Expect,
    effect: Effect,
}

enum Effect {
    /// With the value of each index's column.
    Put(Item, [Option<String>; Index::ALL.len()]),
    Delete,
    None,
}

impl From<&Write> for Change {
    fn from(write: &Write) -> Self {
        let effect = match write {
            Write::Put { item, entries, .. } => {
                let column = |index| {
                    let entry = entries.iter().find(|entry| entry.index == index)?;
                    Some([&entry.partition, &entry.sort, item.key.as_str()].join("/"))
                };
                Effect::Put(item.clone(), Index::ALL.map(column))
            }
            Write::Delete { .. } => Effect::Delete,
            Write::Check { .. } => Effect::None,
        };
        Self { key: write.key().clone(), expect: write.expect(), effect }
    }
}

pub struct Writer {
    tasks: Batcher<Task, bool>,
    failing: Arc<AtomicBool>,
}

impl Writer {
    pub fn start(
        mut connection: Connection,

        cache: Arc<ItemCache>,
        clock: Arc<dyn Clock>,
    ) -> std::io::Result<Self> {
        let (failing, mut is_syncing) = (Arc::new(AtomicBool::new(false)), true);
        let flag = failing.clone();
        let serve = move |group: &[Task]| {
            let changes_before = connection.total_changes();
            let answers = choose_sync(&connection, group, &mut is_syncing)
                .and_then(|()| run_group(&mut connection, group, &cache, clock.now().seconds() as i64));
            cache.advance();

            // A transaction that wrote nothing says nothing about the disk.
            if answers.is_err() || connection.total_changes() > changes_before {
                flag.store(answers.is_err(), Ordering::Relaxed);
            }
            answers
        };
        Ok(Self { tasks: Batcher::start("sqlite-writer", serve)?, failing })
    }

    pub async fn run(&self, task: Task) -> Result<bool, StoreError> {
        self.tasks.ask(task).await
    }

    pub fn check(&self) -> Result<(), StoreError> {
        let is_well = self.tasks.is_running() && !self.failing.load(Ordering::Relaxed);
        if is_well { Ok(()) } else { Err(failed("the last write failed")) }
    }
}

/// In WAL mode, `NORMAL` leaves a commit to the next sync, and cannot corrupt the file.
fn choose_sync(connection: &Connection, group: &[Task], is_syncing: &mut bool) -> rusqlite::Result<()> {
    let needs_sync = group.iter().any(|task| !matches!(task, Task::Commit { is_synced: false, .. }));
    if needs_sync != *is_syncing {
        connection.pragma_update(None, "synchronous", if needs_sync { "FULL" } else { "NORMAL" })?;
        *is_syncing = needs_sync;
    }
    Ok(())
}

fn run_group(
    connection: &mut Connection,
    group: &[Task],
    cache: &ItemCache,
    now: i64,
) -> rusqlite::Result<Vec<bool>> {
    static PUTS: LazyLock<[String; 2]> = LazyLock::new(|| {
        let columns = format!("version, expires, data, {}", Index::ALL.map(Index::name).join(", "));
        let values = ["?"; 3 + Index::ALL.len()].join(", ");
        // With OR FAIL, SQLite keeps no journal per statement; any error ends the whole transaction anyway.
        [
            format!("INSERT OR FAIL INTO items ({columns}, key) VALUES ({values}, ?)"),
            format!("UPDATE OR FAIL items SET ({columns}) = ({values}) WHERE rowid = ?"),
        ]
    });
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let answers = {
        let mut table = Table {
            lookup: &mut *transaction
                .prepare_cached("SELECT rowid, version, expires FROM items WHERE key = ?1")?,
            insert: &mut *transaction.prepare_cached(&PUTS[0])?,
            update: &mut *transaction.prepare_cached(&PUTS[1])?,
            delete: &mut *transaction.prepare_cached("DELETE FROM items WHERE rowid = ?1")?,
        };
        let run = |task: &Task| match task {
            Task::Commit { changes, .. } => table.commit(changes, cache, now),
            Task::Purge => purge(&transaction, now),
        };
        group.iter().map(run).collect::<rusqlite::Result<_>>()?
    };
    transaction.commit().map(|()| answers)
}

struct Table<'s, 'c> {
    lookup: &'s mut Statement<'c>,
    insert: &'s mut Statement<'c>,
    update: &'s mut Statement<'c>,
    delete: &'s mut Statement<'c>,
}

impl Table<'_, '_> {
    /// Checks every condition before changing anything, so a refused commit needs no rollback.
    fn commit(&mut self, changes: &[Change], cache: &ItemCache, now: i64) -> rusqlite::Result<bool> {
        let mut rows = Vec::with_capacity(changes.len());
        for Change { key, expect, .. } in changes {
            let found: Option<(i64, i64, Option<i64>)> =
                self.lookup.query_row([key.as_str()], |row| row.try_into()).optional()?;
            let live = found.filter(|(_, _, expires)| expires.is_none_or(|expires| expires > now));
            let holds = match expect {
                Expect::Anything => true,
                Expect::Absent => live.is_none(),
                Expect::Version(expected) => live.is_some_and(|(_, version, _)| version == expected.0),
            };
            if !holds {
                return Ok(false);
            }
            rows.push(found.map(|(row, ..)| row));
        }
        for (Change { key, effect, .. }, row) in changes.iter().zip(rows) {
            if !matches!(effect, Effect::None) {
                cache.forget(key);
            }
            match effect {
                Effect::Put(item, columns) => self.put(row, item, columns)?,
                Effect::Delete => _ = self.delete.execute([row])?,
                Effect::None => {}
            }
        }
        Ok(true)
    }

    fn put(&mut self, row: Option<i64>, item: &Item, columns: &[Option<String>]) -> rusqlite::Result<()> {
        let (expires, data, key) =
            (item.expiry_seconds().map(|seconds| seconds as i64), &item.data[..], item.key.as_str());
        let (statement, target): (_, &dyn ToSql) = match &row {
            None => (&mut self.insert, &key),
            Some(row) => (&mut self.update, row),
        };
        let fields: [&dyn ToSql; 3] = [&item.version.0, &expires, &data];
        let values =
            fields.into_iter().chain(columns.iter().map(|column| column as &dyn ToSql)).chain([target]);

        statement.execute(rusqlite::params_from_iter(values)).map(drop)
    }
}

fn purge(connection: &Connection, now: i64) -> rusqlite::Result<bool> {
    let sql = "DELETE FROM items WHERE rowid IN (SELECT rowid FROM items WHERE expires <= ?1 LIMIT ?2)";
    Ok(connection.prepare_cached(sql)?.execute(params![now, PURGED_AT_ONCE as i64])? == PURGED_AT_ONCE)
}
