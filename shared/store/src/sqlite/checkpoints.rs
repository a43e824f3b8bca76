//! Copies the write-ahead log into the database beside the writer, which would otherwise stop to do it.
//!
//! Under load that never pauses the log cannot begin anew this way. The writer's own checkpoint then sees to that, and
//! finds little left to copy.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use rusqlite::Connection;

pub struct Checkpoints {
    running: Option<(SyncSender<()>, JoinHandle<()>)>,
    pages: usize,
    limit: usize,
}

impl Checkpoints {
    pub fn start(connection: Connection) -> std::io::Result<Self> {
        let (sender, asked) = sync_channel(0);
        let copy = move || {
            for () in asked {
                // What this leaves undone, the writer does; and it is the one to report a failing disk.
                let _ = connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()));
            }
        };
        let thread = std::thread::Builder::new().name("sqlite-copier".into()).spawn(copy)?;
        Ok(Self { running: Some((sender, thread)), pages: 0, limit: super::knob("TX_BG", 1500) })
    }

    /// Notes a transaction that wrote these many items, of these many bytes together.
    pub fn note(&mut self, items: usize, bytes: usize) {
        // Roughly: each rewrites a page of the table and of each index, whatever its size.
        self.pages += 3 + items / 4 + bytes / 4096;
        if self.pages >= self.limit
            && self.running.as_ref().is_some_and(|(sender, _)| sender.try_send(()).is_ok())
        {
            self.pages = 0;
        }
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
