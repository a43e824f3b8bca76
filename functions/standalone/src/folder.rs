//! The data folder.

use std::fs::{DirBuilder, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tocsin_channels::Senders;
use tocsin_channels::http::Intranet;
use tocsin_core::{Clock, SystemClock};
use tocsin_engine::{Config, Engine, Ports};
use tocsin_queue::local::LocalQueue;
use tocsin_store::sqlite::{Snapshot, SqliteStore};

pub struct Folder<'a>(pub &'a Path);

impl Folder<'_> {
    /// Makes it if need be. It holds messages and signing secrets, so only its owner may look in.
    pub fn open(&self) -> Result<Arc<SqliteStore>> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(self.0);
        made.with_context(|| format!("cannot create {}", self.0.display()))?;
        let store = SqliteStore::open(&self.database(), Arc::new(SystemClock));
        store.map(Arc::new).map_err(|error| self.unopened(&*error))
    }

    /// For working on the store while no server does. It runs no jobs.
    pub fn idle_engine(&self) -> Result<Engine> {
        let (store, clock) = (self.open()?, Arc::new(SystemClock));
        let queue = Arc::new(LocalQueue::new(store.clone(), clock.clone(), 0));
        let senders = Senders::new(Duration::ZERO, Intranet::default());
        Ok(Engine::new(Ports { store, queue, senders, clock, meter: Arc::new(()) }, Config::default()))
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        self.require_database()?;
        Snapshot::open(&self.database(), SystemClock.now()).map_err(|error| self.unopened(&*error))
    }

    pub fn require_database(&self) -> Result<()> {
        let found = self.database().try_exists().map_err(|error| self.unopened(&error))?;
        ensure!(found, "{} holds no Tocsin database", self.0.display());
        Ok(())
    }

    pub fn key_file(&self) -> Result<PathBuf> {
        Ok(std::path::absolute(self.0.join("admin-key"))?)
    }

    pub fn write_key(&self, key: &str) -> Result<()> {
        let path = self.key_file()?;
        let write = || {
            let mut file =
                OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
            writeln!(file, "{key}").and_then(|()| file.sync_all())
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    fn database(&self) -> PathBuf {
        self.0.join("tocsin.db")
    }

    fn unopened(&self, cause: &dyn std::error::Error) -> anyhow::Error {
        anyhow!("cannot open {}: {cause}", self.database().display())
    }
}
