//! The relay: work orders between partners, stored and forwarded as deliveries.

mod accept;
mod correct;
mod forward;
mod interfaces;
mod line;
mod partners;
mod wsdl;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Time};
use tocsin_store::Version;

pub use self::accept::{Incoming, Relayed, Reply};
pub use self::correct::Correction;
pub use self::forward::{KeptAnswer, OrderTexts};
pub use self::interfaces::Interfaces;
pub use self::line::Release;
pub use self::partners::{Partner, PartnerSettings};
use crate::messages::Kept;

/// What a delivery has if it is a work order. Its message is the order as it came.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// Empty if an admin sent it.
    pub from: String,
    pub to: String,
    pub interface: String,
    pub case: Option<String>,
    soap_action: Option<String>,
    /// The elements to wrap, as they were when the order was checked.
    free_text: Vec<String>,
    /// Its place among the unresolved orders of its case.
    pub place: Option<line::Place>,
    correction: Option<Kept>,
    /// The status and body of the partner's latest answer.
    pub answer: Option<(u16, Kept)>,
}

impl Order {
    /// The same for every spelling of a case number, and safe in a key. It begins with the number itself, so that
    /// consecutive cases lie on the same page of the store; a hash then makes it unique.
    pub fn case_sort(case: &str) -> String {
        let key = tocsin_orders::Order::case_key(case);
        start_of(&key) + &Id::derived(&[key.as_bytes()]).to_string()
    }

    fn case_start(case: &str) -> String {
        start_of(&tocsin_orders::Order::case_key(case))
    }
}

fn start_of(case_key: &str) -> String {
    case_key.chars().filter(char::is_ascii_alphanumeric).take(24).chain(['.']).collect()
}

/// What a process remembers between requests.
#[derive(Default)]
pub struct Memory {
    interfaces: Mutex<Option<(Version, Arc<interfaces::Interfaces>)>>,
    /// When this process last stored that it had heard from each partner.
    heard: Mutex<HashMap<String, Time>>,
}
