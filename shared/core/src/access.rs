//! Keys, scopes, and what a caller may touch.

use std::fmt;
use std::str::FromStr;

use data_encoding::HEXLOWER_PERMISSIVE;
use ring::digest;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use crate::id::{leading, random_secret};
use crate::{Code, Error, Id, Result};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumIter, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Scope {
    /// Everything.
    Admin,
    /// Everyone's recipients, messages, deliveries, sensors and subscriptions; not keys.
    Operator,
    /// Create recipients; change those, and read their inboxes.
    Register,
    /// Send messages; follow, resend and discard their deliveries.
    Notify,
    /// Advertise sensors, and publish their readings.
    Publish,
    /// See the sensors, and subscribe to them.
    Subscribe,
    /// Report what is said in the sensors' chat rooms.
    Bridge,
    /// Report what became of the messages that a gateway took.
    Receipts,
    /// Use the topics, queues and boards that name the key.
    Topics,
    /// Read the metrics.
    Metrics,
    /// Send work orders as one partner; follow them and fetch their answers.
    Relay,
}

impl Scope {
    fn includes(self, needed: Self) -> bool {
        match self {
            Self::Admin => true,
            Self::Operator => matches!(
                needed,
                Self::Operator | Self::Register | Self::Notify | Self::Publish | Self::Subscribe
            ),
            _ => self == needed,
        }
    }
}

/// The SHA-256 of a key's text. Keys are long and random, so a slow hash would add nothing.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyHash([u8; 32]);

impl KeyHash {
    pub fn of(key: &str) -> Self {
        Self(leading(digest::digest(&digest::SHA256, key.trim().as_bytes()).as_ref()))
    }

    /// Half of the hash, so a key is found with one read and no index.
    pub fn id(self) -> Id {
        Id::from_bytes(leading(&self.0))
    }
}

impl FromStr for KeyHash {
    type Err = Error;

    fn from_str(hex: &str) -> Result<Self> {
        let bytes = HEXLOWER_PERMISSIVE.decode(hex.trim().as_bytes()).ok();
        let hash = bytes.and_then(|bytes| bytes.try_into().ok());
        hash.map(Self).ok_or_else(|| Error::invalid("a key's hash is its SHA-256, as 64 hexadecimal digits"))
    }
}

impl fmt::Debug for KeyHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeyHash(..)")
    }
}

pub fn new_key() -> String {
    format!("tocsin_{}", random_secret())
}

/// Someone whose key or session has been checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    /// Owns what the caller creates.
    pub id: Id,
    /// For the audit trail.
    pub name: String,
    pub scopes: Vec<Scope>,
    /// The partner that a relay key sends as, or that an operator is limited to.
    pub partner: Option<String>,
    /// The id of a relay key, whose `id` is its partner's.
    #[serde(skip)]
    pub relay_key: Option<Id>,
}

impl Caller {
    pub fn key_id(&self) -> Id {
        self.relay_key.unwrap_or(self.id)
    }

    pub fn admin(name: &str) -> Self {
        Self {
            id: Id::default(),
            name: name.into(),
            scopes: vec![Scope::Admin],
            partner: None,
            relay_key: None,
        }
    }

    /// Whether the caller is an admin, or an operator who is not limited to a partner.
    pub fn oversees_all(&self) -> bool {
        self.has(Scope::Operator) && self.partner.is_none()
    }

    pub fn oversees(&self, partner: &str) -> bool {
        self.has(Scope::Operator) && self.partner.as_deref().is_none_or(|own| own == partner)
    }

    pub fn require_overseer(&self) -> Result<()> {
        self.require(Scope::Operator)?;
        if self.oversees_all() {
            return Ok(());
        }
        Err(Error::new(Code::Forbidden, "this needs an operator who is not limited to one partner"))
    }

    pub fn has(&self, needed: Scope) -> bool {
        // An operator who is limited to a partner has that partner's orders, and nothing else.
        let is_limited = |scope| scope == Scope::Operator && self.partner.is_some();
        self.scopes.iter().any(|&scope| scope == needed || (scope.includes(needed) && !is_limited(scope)))
    }

    pub fn require(&self, needed: Scope) -> Result<()> {
        if self.has(needed) {
            return Ok(());
        }
        Err(Error::new(Code::Forbidden, format!("this needs a key with the scope '{needed}'")))
    }

    /// Whether the caller may see and change what `owner` created.
    pub fn manages(&self, owner: Id) -> bool {
        self.id == owner || self.oversees_all()
    }
}
