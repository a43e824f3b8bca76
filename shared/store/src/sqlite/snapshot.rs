//! The whole database as it was at one moment, read while its server goes on writing.

use std::path::Path;

use rusqlite::Connection;
use tocsin_core::Time;

use super::{reader, schema};
use crate::{Cause, Indexed, Key, Page};

pub struct Snapshot {
    connection: Connection,
    taken: Time,
}

impl Snapshot {
    pub fn open(path: &Path, now: Time) -> Result<Self, Cause> {
        let connection = schema::open_for_reading(path)?;
        // The transaction's first read fixes what it sees.
        connection.execute_batch("BEGIN")?;
        schema::layout(&connection)?;
        Ok(Self { connection, taken: now })
    }

    /// As `Store::scan`.
    pub fn scan(&self, after: Option<&Key>) -> Result<Page<Indexed>, Cause> {
        Ok(reader::scan(&self.connection, after, self.taken)?)
    }
}
