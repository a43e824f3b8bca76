//! What the log and the metrics are told. An event names a message by its id, and holds no address and no body.

use std::time::Duration;

use tocsin_core::Id;
use tocsin_core::delivery::{Reason, State};
use tocsin_core::endpoint::Channel;
use tracing::{debug, info, warn};

use crate::messages::Purpose;
use crate::{Act, Engine};

#[derive(Clone, Debug)]
pub enum Event {
    Accepted {
        message: Id,
        purpose: Purpose,
    },
    Attempted {
        delivery: String,
        channel: Channel,
        state: State,
        number: usize,
        reason: Option<Reason>,
        took: Duration,
    },
    Cancelled {
        delivery: String,
        reason: Reason,
    },
    Handled {
        delivery: String,
        act: Act,
    },
    /// A provider's receipt has changed its state.
    Reported {
        delivery: String,
        state: State,
    },
    Ticked(Levels),
}

/// The first two stop just past `limits::COUNTED` for each partner.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    pub in_tray: usize,
    /// Retrying or failed, and not in the tray.
    pub failing: usize,
    pub active_alarms: usize,
}

pub trait Meter: Send + Sync {
    fn note(&self, event: &Event);
}

impl Meter for () {
    fn note(&self, _: &Event) {}
}

impl Engine {
    /// What goes well at the first try is logged only for debugging: at full rate it would crowd out the rest.
    pub(crate) fn report(&self, event: &Event) {
        self.ports.meter.note(event);
        match event {
            Event::Accepted { message, purpose } => debug!(message_id = %message, %purpose, "accepted"),
            Event::Attempted { delivery, channel, state, number, reason, took } => {
                let (reason, ms) = (reason.map(tracing::field::display), took.as_millis() as u64);
                match state {
                    State::Failed => warn!(delivery, %channel, %state, number, reason, ms, "attempted"),
                    _ if *number > 1 || reason.is_some() => {
                        info!(delivery, %channel, %state, number, reason, ms, "attempted")
                    }
                    _ => debug!(delivery, %channel, %state, number, ms, "attempted"),
                }
            }
            Event::Cancelled { delivery, reason } => info!(delivery, %reason, "cancelled"),
            Event::Handled { delivery, act } => info!(delivery, "{act}"),
            Event::Reported { delivery, state: state @ State::Failed } => warn!(delivery, %state, "receipt"),
            Event::Reported { delivery, state } => debug!(delivery, %state, "receipt"),
            Event::Ticked(_) => {}
        }
    }
}
