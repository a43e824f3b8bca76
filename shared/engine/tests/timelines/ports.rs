//! Ports that a test can watch and break.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Bytes;
use axum::http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tocsin_channels::http::{Answer, Exchange};
use tocsin_channels::{Letter, Sender};
use tocsin_core::delivery::{Failure, Outcome, Reason};
use tocsin_core::{Clock, ManualClock, Time, Token};
use tocsin_orders::Call;
use tocsin_store::sqlite::SqliteStore;
use tocsin_store::{Index, Item, Key, Mark, Order, Page, Range, Store, StoreError, Write};
use tokio::sync::Notify;

use crate::world::START;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    None,
    Fails,
    Busy,
    UnknownAndLost,
    UnknownButApplied,
    /// It is kept in `late`, for the test to apply.
    UnknownAndLate,
}

/// Each commit meets the next fault on the list.
pub struct FaultyStore {
    pub inner: SqliteStore,
    pub faults: Mutex<VecDeque<Fault>>,
    /// How many writes each commit had.
    pub commits: Mutex<Vec<usize>>,
    /// Queries pass over this key, as over a part of a transaction that is not yet visible.
    pub hidden: Mutex<Option<Key>>,
    pub late: Mutex<Vec<Write>>,
    /// The first page of every query is empty, and has a `next`.
    pub starts_empty: Mutex<bool>,
}

#[async_trait]
impl Store for FaultyStore {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        self.inner.get(key).await
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Item>>, StoreError> {
        self.inner.get_many(keys).await
    }

    async fn query(&self, range: &Range) -> Result<Page<Item>, StoreError> {
        if *self.starts_empty.lock() && range.cursor().is_none() {
            let before_all = if range.order == Order::Ascending { "" } else { "\u{10ffff}" };
            return Ok(Page { items: Vec::new(), next: Some(before_all.into()) });
        }
        let mut page = self.inner.query(range).await?;
        page.items.retain(|item| self.hidden.lock().as_ref() != Some(&item.key));
        Ok(page)
    }

    async fn query_index(&self, index: Index, range: &Range) -> Result<Page<Mark>, StoreError> {
        self.inner.query_index(index, range).await
    }

    /// As if the power failed just after.
    async fn commit_unsynced(&self, _: &[Write]) -> Result<(), StoreError> {
        Ok(())
    }

    async fn scan(&self, after: Option<&Key>) -> Result<Page<tocsin_store::Indexed>, StoreError> {
        self.inner.scan(after).await
    }

    async fn commit(&self, writes: &[Write]) -> Result<(), StoreError> {
        self.commits.lock().push(writes.len());
        let (fault, unknown) = (self.faults.lock().pop_front(), || StoreError::Unknown("no answer".into()));
        match fault.unwrap_or(Fault::None) {
            Fault::None => self.inner.commit(writes).await,
            Fault::Fails => Err(StoreError::Failed("the disk is full".into())),
            Fault::Busy => Err(StoreError::Busy),
            Fault::UnknownAndLost => Err(unknown()),
            Fault::UnknownAndLate => {
                *self.late.lock() = writes.to_vec();
                Err(unknown())
            }
            Fault::UnknownButApplied => {
                Err(self.inner.commit(writes).await.err().map_or_else(unknown, |_| unknown()))
            }
        }
    }
}

#[derive(Clone)]
pub struct Queued {
    pub visible: Time,
    pub body: String,
    /// How many invocations led to this message.
    pub hops: u32,
}

/// SQS as the SDK sees it, on the test's clock.
#[derive(Default)]
pub struct Sqs {
    pub messages: Vec<Queued>,
    pub is_down: bool,
    /// Accepts the batch and refuses each entry.
    pub refuses_entries: bool,
    /// Those of the message being worked on.
    pub hops: u32,
    pub most_hops: Option<u32>,
}

impl Sqs {
    pub async fn serve(sqs: Arc<Mutex<Self>>, clock: Arc<ManualClock>) -> String {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answer =
            async move |body: Bytes| sqs.lock().answer(&serde_json::from_slice(&body).unwrap(), clock.now());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        url
    }

    fn answer(&mut self, request: &Value, now: Time) -> (StatusCode, String) {
        if self.is_down {
            return (
                StatusCode::BAD_REQUEST,
                json!({"__type": "com.amazonaws.sqs#QueueDoesNotExist"}).to_string(),
            );
        }
        let entries = request["Entries"].as_array().cloned().unwrap_or_default();
        assert!(entries.len() <= 10);
        let mut failed = Vec::new();
        for entry in entries {
            let delay = entry["DelaySeconds"].as_u64().unwrap();
            if delay > 900 || self.refuses_entries {
                failed.push(json!({"Id": entry["Id"], "Code": "InvalidParameterValue", "SenderFault": true}));
            } else if self.most_hops.is_none_or(|most| self.hops < most) {
                let body = entry["MessageBody"].as_str().unwrap().to_owned();
                self.messages.push(Queued {
                    visible: now + Duration::from_secs(delay),
                    body,
                    hops: self.hops + 1,
                });
            }
        }
        (StatusCode::OK, json!({"Successful": [], "Failed": failed}).to_string())
    }
}

#[derive(Clone)]
pub struct Sent {
    pub at: Time,
    pub id: String,
    pub address: String,
    pub short: String,
    pub body: Bytes,
    pub token: Option<Token>,
    pub invitation: Option<String>,
}

/// Every channel's far side. An address takes what it is sent unless it is listed as failing or held.
#[derive(Clone, Default)]
pub struct Receivers {
    pub sent: Arc<Mutex<Vec<Sent>>>,
    pub failing: Arc<Mutex<HashMap<String, Reason>>>,
    /// Attempts at this address wait until it is changed.
    pub hanging: Arc<tokio::sync::watch::Sender<String>>,
    /// The next attempt waits until this is notified.
    pub hold: Arc<Mutex<Option<Arc<Notify>>>>,
}

#[async_trait]
impl Sender for Receivers {
    async fn send(&self, letter: &Letter<'_>) -> Result<Outcome, Failure> {
        let (id, address) = (letter.id.to_owned(), letter.address.to_owned());
        self.sent.lock().push(Sent {
            at: letter.now,
            id,
            address,
            short: letter.short.into(),
            body: letter.body.clone(),
            token: letter.read_token,
            invitation: letter.invitation.map(|invitation| invitation.token.reveal()),
        });
        self.hanging.subscribe().wait_for(|hanging| hanging != letter.address).await.map(drop).unwrap();
        let hold = self.hold.lock().take();
        if let Some(hold) = hold {
            hold.notified().await;
        }
        // Mail goes through a provider, whose name for it is the delivery's id.
        let taken = if letter.address.contains('@') {
            Outcome::Accepted(letter.id.into())
        } else {
            Outcome::Delivered
        };
        self.failing.lock().get(letter.address).map_or(Ok(taken), |&reason| Err(Failure::new(reason, "no")))
    }

    fn gives_receipts(&self) -> bool {
        true
    }
}

/// Partners and the heartbeat URL. Each takes an order unless its URL, or the order's id, is listed as failing.
#[async_trait]
impl Exchange for Receivers {
    async fn call(&self, call: Call) -> Result<Answer, Failure> {
        let id = call.headers.get("tocsin-delivery-id").cloned().unwrap_or_default();
        let (address, body) = (call.url.clone(), Bytes::from(call.body.unwrap_or_default()));
        let failure = self
            .failing
            .lock()
            .iter()
            .find(|(failing, _)| **failing == address || **failing == id)
            .map(|(_, &reason)| reason);
        self.sent.lock().push(Sent {
            at: Time::from_millis(START),
            id,
            address,
            short: String::new(),
            body,
            token: None,
            invitation: None,
        });
        failure.map_or(
            Ok(Answer { status: StatusCode::OK, headers: Default::default(), body: b"<ok/>".into() }),
            |reason| Err(Failure::new(reason, "no")),
        )
    }
}
