//! Recognises a request that has been accepted before.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tocsin_core::{Code, Error, Id, Result, Time, limits};
use tocsin_store::Key;

use crate::Engine;
use crate::mechanisms::record::Record;
use crate::messages::Origin;

/// Remembers what a request made: a message, or a log's entries. It is stored with that, and only if absent.
#[derive(Serialize, Deserialize)]
pub struct Receipt<T = Id> {
    id: Id,
    fingerprint: Id,
    made: T,
    until: Time,
    /// Begins its key, so that it lies beside what is stored with it rather than on a page of its own.
    #[serde(skip)]
    beside: String,
}

impl Receipt {
    pub fn for_key(origin: Origin, idempotency_key: &str, fingerprint: Id) -> Self {
        let id = Id::derived(&[&origin.owner.to_bytes(), idempotency_key.as_bytes()]);
        Self { id, ..Self::for_content(origin, fingerprint, limits::IDEMPOTENCY_WINDOW) }
    }

    pub fn for_content(origin: Origin, fingerprint: Id, window: Duration) -> Self {
        Self {
            id: fingerprint,
            fingerprint,
            made: origin.message,
            until: origin.accepted + window,
            beside: String::new(),
        }
    }
}

impl Receipt<u64> {
    pub fn within(topic: Id, owner: Id, idempotency_key: &str, fingerprint: Id, now: Time) -> Result<Self> {
        limits::check("Idempotency-Key", idempotency_key.len(), limits::IDEMPOTENCY_KEY_BYTES, "bytes")?;
        let id = Id::derived(&[&topic.to_bytes(), &owner.to_bytes(), idempotency_key.as_bytes()]);
        Ok(Self { id, fingerprint, made: 0, until: now + limits::IDEMPOTENCY_WINDOW, beside: String::new() })
    }
}

impl<T: Copy> Receipt<T> {
    pub fn naming(&self, made: T) -> Self {
        Self { made, beside: self.beside.clone(), ..*self }
    }

    /// `beside` must follow from the request.
    pub fn beside(self, beside: String) -> Self {
        Self { beside, ..self }
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Record for Receipt<T> {
    const COLLECTION: &'static str = "repeats";

    fn key(&self) -> Key {
        Key::new(Self::COLLECTION, format_args!("{}{}", self.beside, self.id))
    }

    fn expires(&self) -> Option<Time> {
        Some(self.until)
    }
}

impl Engine {
    pub(crate) async fn earlier_answer<T>(&self, receipt: &Receipt<T>) -> Result<Option<T>>
    where
        Receipt<T>: Record,
    {
        match self.load::<Receipt<T>>(&receipt.key()).await?.map(|stored| stored.record) {
            Some(earlier) if earlier.fingerprint != receipt.fingerprint => {
                let detail =
                    "this Idempotency-Key was used for a different message; give each message its own";
                Err(Error::new(Code::IdempotencyMismatch, detail).at("Idempotency-Key"))
            }
            earlier => Ok(earlier.map(|earlier| earlier.made)),
        }
    }
}
