//! The engine inside the benchmark's own process, for what cannot be measured from outside.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tocsin_core::SystemClock;
use tocsin_engine::Config;
use tocsin_store::sqlite::SqliteStore;

pub const TICK: Duration = Duration::from_secs(1);

pub fn open_store(folder: &std::path::Path) -> Result<SqliteStore> {
    SqliteStore::open(&folder.join("tocsin.db"), Arc::new(SystemClock)).map_err(|error| anyhow!(error))
}

pub fn config() -> Result<Config> {
    Ok(Config { schedule: "1ms".parse()?, tick: TICK, is_sole_worker: true, ..Config::default() })
}
