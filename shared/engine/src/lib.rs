//! The use cases, written once over four ports: store, queue, channels and clock.

mod accounts;
mod attempt;
mod audit;
mod board;
mod checkup;
mod configuration;
mod contacts;
mod deliveries;
mod delivery;
mod events;
mod fan_out;
mod follow_up;
mod gateway;
mod groups;
mod inbox;
mod jams;
mod keys;
mod mechanisms;
mod messages;
mod notify;
mod pacing;
mod paging;
mod receipts;
mod recipients;
mod relay;
mod repeats;
mod retention;
mod roll_call;
mod sas;
mod search;
mod spreadsheet;
mod suspensions;
mod tick;
mod topics;
mod transfer;
mod trouble;
mod watchdog;
mod worker;

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use tocsin_channels::Senders;
use tocsin_channels::sms::SmsWriter;
use tocsin_core::access::KeyHash;
use tocsin_core::endpoint::Channel;
use tocsin_core::guard::AddressGuard;
use tocsin_core::pacing::RateRule;
use tocsin_core::phone::Region;
use tocsin_core::room::RoomService;
use tocsin_core::schedule::RetrySchedule;
use tocsin_core::{Clock, Time, random};
use tocsin_queue::Queue;
use tocsin_store::Store;

pub use accounts::{Role, SESSION, Session, User, UserSettings, csrf_token};
pub use audit::{Act, AuditEntry};
pub use board::{
    Attendance, BOARD_SESSION, BoardNotice, BoardRole, Feedback, Member, NewMember, NoticeDraft, Opinions,
    Pinned,
};
pub use checkup::Checkup;
pub use configuration::{Configuration, Difference, Effect};
pub use contacts::{Contact, NewEndpoint};
pub use deliveries::{DeliveryView, OrderView};
pub use delivery::{Action, Hold};
pub use events::{Event, Levels, Meter};
pub use follow_up::{Answer, Asked, Callback, Ending, FollowUp, PersonsReply, Question, Thread, ThreadView};
pub use gateway::GATEWAY_CHANNELS;
pub use inbox::InboxEntry;
pub use keys::{ApiKey, NewKey};
pub use mechanisms::job::LEASE;
pub use messages::{MessageView, Purpose};
pub use notify::Draft;
pub use pacing::Spending;
pub use paging::PageRequest;
pub use receipts::Provider;
pub use recipients::{Reach, Recipient, RecipientChange};
pub use relay::{Correction, Incoming, KeptAnswer, OrderTexts, Partner, PartnerSettings, Relayed, Reply};
pub use roll_call::{Enrolled, Enrolment};
pub use sas::{
    Advertised, Detail, FeedEntry, Layout, NewSensor, NewSubscription, Observed, Offering, Preview,
    RecentAlert, SensorView, Stage, Subscription,
};
pub use search::{DeliveryFilter, Selection};
pub use spreadsheet::Spreadsheet;
pub use suspensions::{Grounds, Suspension};
pub use tocsin_ogc::sas::alert::Format;
pub use tocsin_store::Page;
pub use topics::{
    ANY_KEY, Asking, Batch, Clause, Contents, Filter, Found, Leased, NewEntry, NewReader, Published, Push,
    PushFormat, QueueState, Reader, SetAside, Settlement, Topic, TopicKind, TopicSettings,
};
pub use transfer::Parcel;
pub use trouble::{Cause, Hour, Overview, Standing};
pub use watchdog::{ActiveAlarm, NamedRule};

pub struct Ports {
    pub store: Arc<dyn Store>,
    pub queue: Arc<dyn Queue>,
    /// Has no channels in a process that only accepts work.
    pub senders: Senders,
    pub clock: Arc<dyn Clock>,
    pub meter: Arc<dyn Meter>,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub admin_key: Option<KeyHash>,
    /// The channels that the settings give a provider, in this process or in the workers.
    pub channels: BTreeSet<Channel>,
    pub guard: AddressGuard,
    pub phone_region: Option<Region>,
    pub sms: SmsWriter,
    /// Tocsin's own, for links in messages, with no trailing slash.
    pub url: Option<String>,
    pub rooms: Option<RoomService>,
    /// That of the times which people see and type.
    pub time_zone: TimeZone,
    /// Called after each good tick.
    pub heartbeat_url: Option<String>,
    pub schedule: RetrySchedule,
    /// The providers' own limits. A rate that an operator sets for the same attempts and period takes the place of one.
    pub provider_rates: Vec<RateRule>,
    pub tick: Duration,
    /// How long a delivery is kept once it is resolved.
    pub retention: Duration,
    /// The longest that a token reads a message.
    pub max_message_ttl: Duration,
    /// How long an advertisement lasts after its last reading or renewal.
    pub advertisement_lifetime: Duration,
    pub subscription_lifetime: Duration,
    /// No other process works on this store, so a lease that another took is already dead.
    pub is_sole_worker: bool,
}

/// For an engine that is not set up by the settings. It has no channel.
impl Default for Config {
    fn default() -> Self {
        const DAY: Duration = Duration::from_hours(24);
        Self {
            admin_key: None,
            channels: BTreeSet::new(),
            guard: AddressGuard::default(),
            phone_region: None,
            sms: SmsWriter { public_url: None, max_parts: 3 },
            url: None,
            rooms: None,
            time_zone: TimeZone::UTC,
            heartbeat_url: None,
            schedule: tocsin_core::schedule::DEFAULT.parse().expect("the default schedule is valid"),
            provider_rates: Vec::new(),
            tick: Duration::from_mins(1),
            retention: 30 * DAY,
            max_message_ttl: 7 * DAY,
            advertisement_lifetime: 30 * DAY,
            subscription_lifetime: 365 * DAY,
            is_sole_worker: false,
        }
    }
}

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

pub struct Shared {
    pub config: Config,
    ports: Ports,
    /// Names this process in its leases.
    worker: u32,
    bodies: messages::BodyCache,
    appends: mechanisms::log::Appends,
    consumers: mechanisms::turns::Turns,
    relay: relay::Memory,
    sas: sas::Memory,
    pacing: pacing::Memory,
    hashing: accounts::Hashing,
}

impl Engine {
    pub fn new(ports: Ports, config: Config) -> Self {
        let (bodies, appends, consumers, relay, sas, pacing, hashing) = Default::default();
        Self(Arc::new(Shared {
            config,
            ports,
            worker: random::any(),
            bodies,
            appends,
            consumers,
            relay,
            sas,
            pacing,
            hashing,
        }))
    }

    pub fn now(&self) -> Time {
        self.ports.clock.now()
    }
}

impl Deref for Engine {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
