//! The rules of delivery. Nothing here does I/O, and only `SystemClock` reads the time.

pub mod access;
pub mod alarm;
pub mod delivery;
pub mod endpoint;
mod error;
pub mod escalation;
pub mod finding;
pub mod guard;
pub mod hours;
mod id;
pub mod limits;
pub mod pacing;
pub mod phone;
pub mod random;
pub mod receipt;
pub mod redact;
pub mod room;
pub mod schedule;
mod secret;
pub mod sms;
pub mod text;
mod time;

pub use error::{Code, Error, Result};
pub use id::{Id, Token, sha256};
pub use secret::SigningSecret;
pub use time::{Clock, ManualClock, SystemClock, Time};
