//! The database file's layout and settings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::{Cause, Index};

const LAYOUT_VERSION: i64 = 1;
/// The log is copied into the database, and begun again, when it has this many pages.
const LOG_PAGES: u32 = 4000;

pub fn open_for_writing(path: &Path) -> Result<Connection, Cause> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    let version = layout(&connection)?;
    // `fullfsync` matters on macOS, where a plain sync stops at the drive's cache.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA journal_size_limit = 67108864;
         PRAGMA cache_size = -4000;
         PRAGMA temp_store = MEMORY;",
    )?;
    connection.pragma_update(None, "wal_autocheckpoint", LOG_PAGES)?;
    if version == 0 {
        create(&mut connection)?;
    }
    // Without this the log grows as it is used, which is only slower.
    let _ = lay_out_log(path);
    Ok(connection)
}

/// Gives the log its usual size at once, since a sync that lengthens a file takes twice as long. SQLite reads a log
/// only as far as its checksums hold, and keeps no lock on this file that closing it would drop.
fn lay_out_log(path: &Path) -> io::Result<()> {
    const FRAME_BYTES: u64 = 24 + 4096;
    let mut name = path.as_os_str().to_owned();
    name.push("-wal");
    let mut log = File::options().append(true).open(name)?;
    let length = log.metadata()?.len();
    let mut zeros = io::repeat(0).take((u64::from(LOG_PAGES) * FRAME_BYTES).saturating_sub(length));
    // A disk without room for all of it gets back what it had.
    io::copy(&mut zeros, &mut log).and_then(|_| log.sync_data()).or_else(|_| log.set_len(length))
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
