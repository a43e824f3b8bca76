//! The watchdog, which each tick runs: measure each rule, and raise, repeat or clear its alarm.

mod alarms;
mod measure;
mod push;
mod rules;

pub use self::alarms::ActiveAlarm;
pub use self::rules::{NamedRule, Rules};
