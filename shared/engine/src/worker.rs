//! Turns a wake-up into a turn of the job that it names.

use tocsin_core::{Code, Error, Result};
use tocsin_queue::{Slot, Wake};

use crate::Engine;
use crate::checkup::Checkup;
use crate::delivery::Delivery;
use crate::fan_out::FanOut;
use crate::follow_up::{Prod, Thread};
use crate::mechanisms::blob::Sweeping;
use crate::mechanisms::clearance::Clearance;
use crate::mechanisms::record::Record;
use crate::receipts::Arrival;
use crate::relay::Release;
use crate::retention::Retirement;
use crate::sas::{Digest, Muting, Outbox, Patrol, Subscription};
use crate::tick::Pulse;
use crate::topics::Pump;
use crate::trouble::{RollUp, TrayResend};

impl Engine {
    /// An error means that the wake-up must not be acknowledged.
    pub async fn work(&self, wake: Wake, slot: Slot) -> Result<()> {
        if wake.at > self.now() {
            return self.wake_again(wake).await;
        }
        match wake.job.collection() {
            Delivery::COLLECTION if !self.config.is_sole_worker => self.deliver_among_workers(wake).await,
            Delivery::COLLECTION => self.take_turn::<Delivery>(wake, slot).await,
            FanOut::COLLECTION => self.take_turn::<FanOut>(wake, slot).await,
            Retirement::COLLECTION => self.take_turn::<Retirement>(wake, slot).await,
            Sweeping::COLLECTION => self.take_turn::<Sweeping>(wake, slot).await,
            Release::COLLECTION => self.take_turn::<Release>(wake, slot).await,
            TrayResend::COLLECTION => self.take_turn::<TrayResend>(wake, slot).await,
            RollUp::COLLECTION => self.take_turn::<RollUp>(wake, slot).await,
            Outbox::COLLECTION => self.take_turn::<Outbox>(wake, slot).await,
            Digest::COLLECTION => self.take_turn::<Digest>(wake, slot).await,
            Patrol::COLLECTION => self.take_turn::<Patrol>(wake, slot).await,
            Subscription::COLLECTION => self.take_turn::<Subscription>(wake, slot).await,
            Muting::COLLECTION => self.take_turn::<Muting>(wake, slot).await,
            Thread::COLLECTION => self.take_turn::<Thread>(wake, slot).await,
            Prod::COLLECTION => self.take_turn::<Prod>(wake, slot).await,
            Arrival::COLLECTION => self.take_turn::<Arrival>(wake, slot).await,
            Pump::COLLECTION => self.take_turn::<Pump>(wake, slot).await,
            Clearance::COLLECTION => self.take_turn::<Clearance>(wake, slot).await,
            Checkup::COLLECTION => self.take_turn::<Checkup>(wake, slot).await,
            Pulse::COLLECTION => self.take_turn::<Pulse>(wake, slot).await,
            kind => {
                Err(Error::new(Code::NewerFormat, format!("this Tocsin has no jobs of the kind '{kind}'")))
            }
        }
    }
}
