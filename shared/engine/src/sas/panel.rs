//! Where readings are stored. Up to 64 sensors of one key and one offering share a panel, so that a gateway's batch
//! takes few writes, and a single reading a small one.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Result, Time};
use tocsin_sensors::{Reading, Track, Watches};
use tocsin_store::{Expect, Key, Order, Range, Version};

use super::outbox::Occasion;
use super::seating::Seat;
use crate::Engine;
use crate::mechanisms::blob::Blob;
use crate::mechanisms::commit::{Commit, unchanged};
use crate::mechanisms::record::{Record, internal, pack, unpack};

/// Every reading rewrites its panel, so more than this moves out to an item that is never rewritten.
const RECENT_BYTES: usize = 2 * 1024;
const INLINE_WATCH_BYTES: usize = 16 * 1024;
const HISTORY: Duration = Duration::from_hours(7 * 24);
/// One request reads no further back once it has read this much.
const HISTORY_READ_BYTES: usize = 4 * 1024 * 1024;

#[derive(Serialize, Deserialize)]
pub struct Panel {
    pub id: Id,
    /// By seat.
    tracks: Vec<Track>,
    /// The readings that have not yet moved out, each packed with its seat's number, and the latest time among them.
    recent: Bytes,
    newest: Time,
    watches: Blob,
}

impl Record for Panel {
    const COLLECTION: &'static str = "panels";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }
}

impl Panel {
    pub fn track(&self, seat: u8) -> &Track {
        self.tracks.get(usize::from(seat)).unwrap_or(Track::empty())
    }

    pub fn track_mut(&mut self, seat: u8) -> &mut Track {
        self.tracks.resize_with(self.tracks.len().max(usize::from(seat) + 1), Track::default);
        &mut self.tracks[usize::from(seat)]
    }
}

/// Readings that have moved out of a panel. Its key sorts by the latest of them.
#[derive(Serialize, Deserialize)]
struct History {
    panel: Id,
    id: Id,
    readings: Bytes,
    expires: Time,
}

impl Record for History {
    const COLLECTION: &'static str = "readings";

    fn key(&self) -> Key {
        Key::with_part(Self::COLLECTION, self.panel, self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.expires)
    }
}

/// A panel that is being changed.
pub struct Revision {
    pub panel: Panel,
    version: Option<Version>,
    /// By seat.
    pub watches: BTreeMap<u8, Watches>,
    watches_before: Bytes,
    pub added: Vec<u8>,
    pub occasions: Vec<Occasion>,
}

impl Revision {
    /// `packed` is the reading with its seat's number.
    pub fn add(&mut self, packed: &[u8], time: Time) {
        self.added.extend_from_slice(packed);
        self.panel.newest = self.panel.newest.max(time);
    }
}

impl Engine {
    pub(super) async fn revise(&self, id: Id) -> Result<Revision> {
        let (panel, version) = self.load_versioned(&Panel::key_of(id)).await?;
        let panel = panel.unwrap_or_else(|| {
            let (tracks, recent, newest) = Default::default();
            Panel { id, tracks, recent, newest, watches: Blob::Inline(pack(&BTreeMap::<u8, Watches>::new())) }
        });
        let watches_before = self.read_blob(&panel.watches).await?;
        let (watches, added, occasions) = (unpack(&watches_before)?, Vec::new(), Vec::new());
        Ok(Revision { panel, version, watches, watches_before, added, occasions })
    }

    /// Stores the readings, what subscriptions remember, and what they are to be told, all or none. Returns false if
    /// a race was lost.
    pub(super) async fn store_revision(&self, revision: Revision) -> Result<bool> {
        let Revision { mut panel, version, mut watches, watches_before, added, occasions } = revision;
        if added.is_empty() && occasions.is_empty() {
            return Ok(true);
        }
        let (mut commit, now) = (Commit::default(), self.now());
        watches.retain(|_, watches| !watches.is_empty());
        let watches = pack(&watches);
        if watches != watches_before {
            panel.watches.release(&mut commit, now);
            panel.watches = self.write_blob(watches, INLINE_WATCH_BYTES, &mut commit).await?;
        }
        panel.recent = [&panel.recent[..], &added].concat().into();
        if panel.recent.len() > RECENT_BYTES {
            let (readings, id) =
                (std::mem::take(&mut panel.recent), Id::new(std::mem::take(&mut panel.newest)));
            commit.put(&History { panel: panel.id, id, readings, expires: now + HISTORY }, Expect::Anything);
        }
        if !occasions.is_empty() {
            self.add_to_outbox(&mut commit, panel.id, &occasions).await?;
        }
        commit.put(&panel, unchanged(version));
        self.commit(commit).await
    }

    pub(super) async fn track_at(&self, seat: Seat) -> Result<Track> {
        Ok(self
            .find::<Panel>(seat.panel)
            .await?
            .map(|panel| panel.track(seat.number).clone())
            .unwrap_or_default())
    }

    pub(super) async fn watches_of(&self, panel: &Panel) -> Result<BTreeMap<u8, Watches>> {
        unpack(&self.read_blob(&panel.watches).await?)
    }

    /// Hands `visit` the panel's readings, roughly newest first, back to `since` or until it returns false.
    pub(super) async fn walk_history(
        &self,
        panel: &Panel,
        since: Time,
        mut visit: impl FnMut(Vec<(u8, Reading)>) -> bool,
    ) -> Result<()> {
        let stretch = Range::parts_of(History::COLLECTION, panel.id).from(format!(
            "{}/{}",
            panel.id,
            Id::first_at(since)
        ));
        let (mut range, mut bytes) = (stretch.order(Order::Descending), 0);
        let mut wants_more = visit(readings_in(&panel.recent)?);
        while wants_more && bytes < HISTORY_READ_BYTES {
            let page = self.query::<History>(&range).await?;
            for history in page.items {
                bytes += history.readings.len();
                wants_more = wants_more && visit(readings_in(&history.readings)?);
            }
            wants_more &= page.next.is_some();
            range = range.after(page.next);
        }
        Ok(())
    }

    /// Up to `count` for each of `seats`, oldest first.
    pub(super) async fn latest_readings(
        &self,
        panel: Id,
        seats: &[u8],
        count: usize,
    ) -> Result<BTreeMap<u8, Vec<Reading>>> {
        let mut found: BTreeMap<u8, Vec<Reading>> = seats.iter().map(|&seat| (seat, Vec::new())).collect();
        let Some(panel) = self.find::<Panel>(panel).await? else { return Ok(found) };
        let gather = |readings: Vec<(u8, Reading)>| {
            for (seat, reading) in readings.into_iter().rev() {
                found.entry(seat).and_modify(|own| own.push(reading));
            }
            found.iter().any(|(&seat, own)| own.len() < count && panel.track(seat).latest.is_some())
        };
        self.walk_history(&panel, Time::default(), gather).await?;
        for own in found.values_mut() {
            own.reverse();
            own.sort_by_key(|reading| reading.time);
            own.drain(..own.len().saturating_sub(count));
        }
        Ok(found)
    }
}

fn readings_in(mut packed: &[u8]) -> Result<Vec<(u8, Reading)>> {
    std::iter::from_fn(|| (!packed.is_empty()).then(|| rmp_serde::from_read(&mut packed).map_err(internal)))
        .collect()
}
