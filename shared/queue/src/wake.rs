//! What the queue knows of a job, and how the due index records the same.

use serde::{Deserialize, Serialize};
use tocsin_core::{Time, sha256};
use tocsin_store::{Index, IndexEntry, Key, Mark};

use crate::QueueError;

const FORMAT: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// First attempts at new messages.
    Fresh,
    /// Retries, large fan-outs and upkeep, which must not hold up the other lane.
    Bulk,
}

impl Lane {
    pub const ALL: [Self; 2] = [Self::Fresh, Self::Bulk];

    /// Also the lane's partition of the due index.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fresh => "fresh",
            Self::Bulk => "bulk",
        }
    }
}

/// What a job loads. Jobs in flight are capped for each destination. It is a hash, so it reveals no address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Destination(u64);

impl Destination {
    pub fn receiver(address: &str) -> Self {
        Self(Self::hash(address) & !1)
    }

    /// A provider, or the store itself: these take fewer jobs at once than a web server does.
    pub fn service(name: &str) -> Self {
        Self(Self::hash(name) | 1)
    }

    pub(crate) fn is_service(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn hex(self) -> String {
        format!("{:012x}", self.0)
    }

    fn hash(name: &str) -> u64 {
        sha256(&[name.as_bytes()])[..6].iter().fold(0, |hash, &byte| hash << 8 | u64::from(byte))
    }
}

pub fn due_entry(lane: Lane, due: Time, destination: Destination) -> IndexEntry {
    IndexEntry {
        index: Index::Due,
        partition: lane.name().into(),
        sort: [due.sortable(), destination.hex()].concat(),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wake {
    pub job: Key,
    pub lane: Lane,
    pub destination: Destination,
    /// The job's due time when this was sent. If the job has since moved later, this wake-up is spent.
    pub due: Time,
    /// When to run: the due time, or the end of another worker's lease.
    pub at: Time,
}

#[derive(Serialize, Deserialize)]
struct Wire {
    v: u64,
    job: String,
    lane: Lane,
    destination: Destination,
    due: Time,
    at: Time,
}

impl Wake {
    pub fn from_mark(lane: Lane, mark: Mark) -> Option<Self> {
        let (due, destination) = mark.sort().split_at_checked(12)?;
        let (due, destination) =
            (Time::from_sortable(due)?, Destination(u64::from_str_radix(destination, 16).ok()?));
        Some(Self { job: mark.key, lane, destination, due, at: due })
    }

    pub(crate) fn position(&self) -> String {
        due_entry(self.lane, self.due, self.destination).position(&self.job)
    }

    pub fn encode(&self) -> String {
        let Self { lane, destination, due, at, .. } = *self;
        serde_json::json!(Wire { v: FORMAT, job: self.job.to_string(), lane, destination, due, at })
            .to_string()
    }

    pub fn decode(body: &str) -> Result<Self, QueueError> {
        let unreadable = |why: &dyn std::fmt::Display| QueueError(format!("a message cannot be read: {why}"));
        let value: serde_json::Value = serde_json::from_str(body).map_err(|error| unreadable(&error))?;
        if value["v"].as_u64().is_some_and(|version| version > FORMAT) {
            return Err(unreadable(&"it is from a newer Tocsin"));
        }
        let Wire { job, lane, destination, due, at, .. } =
            Wire::deserialize(value).map_err(|error| unreadable(&error))?;
        Ok(Self {
            job: Key::parse(&job).ok_or_else(|| unreadable(&"it names no job"))?,
            lane,
            destination,
            due,
            at,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_of_a_newer_format_is_refused() {
        let body = r#"{"v":1,"job":"deliveries/a/0","lane":"bulk","destination":6,"due":5,"at":7}"#;
        assert_eq!(Wake::decode(body).unwrap().encode(), body);
        let refusal = Wake::decode(&body.replace(r#""v":1"#, r#""v":2"#)).unwrap_err();
        assert!(refusal.to_string().contains("newer Tocsin"));
    }
}
