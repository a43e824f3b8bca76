//! The database file's layout and settings.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::{Cause, Index};

const LAYOUT_VERSION: i64 = 1;

pub fn open_for_writing(path: &Path) -> Result<Connection, Cause> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    let version = layout(&connection)?;
    // `fullfsync` matters on macOS, where a plain sync stops at the drive's cache.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA wal_autocheckpoint = 4000;
         PRAGMA journal_size_limit = 67108864;
         PRAGMA cache_size = -4000;
         PRAGMA temp_store = MEMORY;",
    )?;
    if version == 0 {
        create(&mut connection)?;
    }
    Ok(connection)
}

/// Zero for a new file.
pub fn layout(connection: &Connection) -> Result<i64, Cause> {
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > LAYOUT_VERSION {
        return Err(
            format!("it has layout {version}, from a newer Tocsin; this one reads {LAYOUT_VERSION}").into()
        );
    }
    Ok(version)
}

pub fn open_for_reading(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    Ok(connection)
}

/// An index column holds `partition/position`.
fn create(connection: &mut Connection) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    let indexes = Index::ALL.map(Index::name);
    transaction.execute_batch(&format!(
        "CREATE TABLE items (
            key TEXT NOT NULL UNIQUE, version INTEGER NOT NULL, expires INTEGER, {} TEXT, data BLOB NOT NULL
         ) STRICT",
        indexes.join(" TEXT, ")
    ))?;
    for column in indexes.into_iter().chain(["expires"]) {
        transaction.execute_batch(&format!(
            "CREATE INDEX by_{column} ON items ({column}) WHERE {column} NOT NULL"
        ))?;
    }
    transaction.pragma_update(None, "user_version", LAYOUT_VERSION)?;
    transaction.commit()
}
