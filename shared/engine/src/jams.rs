//! Caps the attempts in flight to a slow destination, where workers share nothing but the store.
//!
//! A healthy destination costs one read and no write. A worker whose attempt is slow marks the destination as jammed.
//! While the mark lasts, an attempt there needs one of a few seats, and a job that gets none waits without using a
//! retry. So a hanging receiver cannot occupy the workers that the others need.

use std::pin::pin;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_core::{Result, Time, random};
use tocsin_queue::{Destination, Slot, Wake};
use tocsin_store::{Expect, Key};

use crate::delivery::Delivery;
use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::Record;
use crate::{Engine, LEASE};

const SLOW: Duration = Duration::from_secs(3);
const JAM_LASTS: Duration = Duration::from_secs(30);
const SEATS: u8 = 12;

/// The mark on a destination or, with a number, a seat there that is taken.
#[derive(Serialize, Deserialize)]
pub struct Jam {
    destination: Destination,
    seat: Option<u8>,
    until: Time,
}

impl Record for Jam {
    const COLLECTION: &'static str = "jams";

    fn key(&self) -> Key {
        Key::with_part(
            Self::COLLECTION,
            self.destination.hex(),
            self.seat.map(|seat| seat.to_string()).unwrap_or_default(),
        )
    }

    fn expires(&self) -> Option<Time> {
        Some(self.until)
    }
}

impl Engine {
    pub(crate) async fn deliver_among_workers(&self, wake: Wake) -> Result<()> {
        let mark = Jam { destination: wake.destination, seat: None, until: self.now() + SLOW + JAM_LASTS };
        if self.load::<Jam>(&mark.key()).await?.is_none() {
            return self.deliver_and_mark_if_slow(wake, &mark).await;
        }
        let seat = Jam { seat: Some(random::within(0..SEATS)), until: self.now() + LEASE, ..mark };
        let (mut take, mut leave) = (Commit::default(), Commit::default());
        leave.delete(seat.key(), Expect::Version(take.put(&seat, Expect::Absent)));
        if !self.commit(take).await? {
            return self.put_off(wake).await;
        }
        let delivered = self.deliver_and_mark_if_slow(wake, &mark).await;
        self.commit(leave).await.and(delivered)
    }

    async fn deliver_and_mark_if_slow(&self, wake: Wake, mark: &Jam) -> Result<()> {
        let mut turn = pin!(self.take_turn::<Delivery>(wake, Slot::default()));
        match tokio::time::timeout(SLOW, &mut turn).await {
            Ok(delivered) => delivered,
            // The mark is only advice, so failing to write it changes nothing about this delivery.
            Err(_) => tokio::join!(turn, self.commit(Commit::of(mark, Expect::Anything))).0,
        }
    }

    /// Each sweep wakes an overdue job anew, so some wake-ups are dropped, or their number would grow without end.
    async fn put_off(&self, wake: Wake) -> Result<()> {
        if self.now().since(wake.due) > self.config.tick && random::one_in(4) {
            return Ok(());
        }
        self.wake_again(Wake { at: self.now() + Duration::from_secs(random::within(2..=15)), ..wake }).await
    }
}
