//! Finding deliveries. The filter chooses the narrowest index, and the rest of it sifts what that gives.

use tocsin_core::access::Caller;
use tocsin_core::delivery::{Reason, State};
use tocsin_core::endpoint::Channel;
use tocsin_core::{Id, Result, Time};
use tocsin_store::{Index, Order as Direction, Page, Range};

use crate::deliveries::require_follower;
use crate::delivery::{Delivery, partition};
use crate::mechanisms::blob::Blob;
use crate::mechanisms::job::Job;
use crate::mechanisms::record::Record;
use crate::relay::Order;
use crate::{DeliveryView, Engine, PageRequest};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// Newest message first.
    #[default]
    All,
    /// Those that are `retrying` or `failed`, latest failure first.
    Failures,
    /// Those that resending can mend, by the partner they go to and then oldest first.
    Tray,
}

#[derive(Clone, Debug, Default)]
pub struct DeliveryFilter {
    pub selection: Selection,
    pub message: Option<Id>,
    pub state: Option<State>,
    /// The sender or the receiver; in the tray, the receiver.
    pub partner: Option<String>,
    pub interface: Option<String>,
    pub channel: Option<Channel>,
    pub reason: Option<Reason>,
    pub case: Option<String>,
    /// In the receiver's words, the short text, the case number, the address, or a body of up to 8 KiB.
    pub text: Option<String>,
    /// Among failures, these bound the time of the last attempt; otherwise, that of acceptance.
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl DeliveryFilter {
    fn source(&self) -> (Option<Index>, Range) {
        let (since, until) = (self.since.unwrap_or_default(), self.until.unwrap_or(Time::MAX));
        let (index, range) = if let Some(message) = self.message {
            (None, Range::parts_of(Delivery::COLLECTION, message))
        } else if let Some(case) = &self.case {
            (Some(Index::Cases), Range::of(partition::CASES).starting_with(&Order::case_sort(case)))
        } else if self.selection == Selection::Tray {
            let prefix = self.partner.as_ref().map(|partner| format!("{partner}.")).unwrap_or_default();
            return (Some(Index::Standing), Range::of(partition::TRAY).starting_with(&prefix));
        } else if self.selection == Selection::Failures {
            (
                Some(Index::Listing),
                Range::of(partition::FAILING).from(since.sortable()).through(&until.sortable()),
            )
        } else if matches!(self.state, Some(State::Retrying | State::Failed)) {
            (Some(Index::Listing), Range::of(partition::FAILING).from(since.sortable()))
        } else {
            let after_all = Id::first_at(until + std::time::Duration::from_millis(1)).to_string();
            (None, Range::of(Delivery::COLLECTION).from(Id::first_at(since).to_string()).through(&after_all))
        };
        (index, range.order(Direction::Descending))
    }

    fn matches(&self, delivery: &Delivery, caller: &Caller) -> bool {
        let (progress, order) = (&delivery.progress, delivery.order.as_deref());
        let (is_selected, time) = match self.selection {
            Selection::All => (true, delivery.origin.accepted),
            Selection::Failures => (progress.is_failing(), progress.last_tried().unwrap_or_default()),
            Selection::Tray => (progress.is_in_tray(), delivery.origin.accepted),
        };
        let is_partner = |code: &String| {
            order.is_some_and(|order| {
                order.to == *code || (order.from == *code && self.selection != Selection::Tray)
            })
        };
        is_selected
            && delivery.is_managed_by(caller)
            && (self.since.unwrap_or_default()..=self.until.unwrap_or(Time::MAX)).contains(&time)
            && self.state.is_none_or(|state| state == progress.state)
            && self.channel.is_none_or(|channel| channel == delivery.endpoint.channel)
            && self
                .reason
                .is_none_or(|reason| progress.failure().is_some_and(|failure| failure.reason == reason))
            && self.partner.as_ref().is_none_or(is_partner)
            && self
                .interface
                .as_ref()
                .is_none_or(|name| order.is_some_and(|order| order.interface.eq_ignore_ascii_case(name)))
            && self.case.as_ref().is_none_or(|case| {
                order.and_then(|order| order.case.as_deref()).map(Order::case_sort)
                    == Some(Order::case_sort(case))
            })
            && self.text.as_ref().is_none_or(|text| mentions(delivery, &text.to_lowercase(), caller))
    }
}

/// Searches only what the caller may see.
fn mentions(delivery: &Delivery, lowered: &str, caller: &Caller) -> bool {
    let has = |text: &str| text.to_lowercase().contains(lowered);
    let sees_address = delivery.shows_address_to(caller);
    let in_body = |content: &crate::messages::Content| matches!(&content.body, Blob::Inline(bytes) if has(&tocsin_xml::display(bytes, &content.content_type)));
    has(delivery.title())
        || (sees_address
            && (delivery.progress.failure().is_some_and(|failure| has(&failure.detail))
                || has(&delivery.endpoint.shown())))
        || delivery.order.as_ref().and_then(|order| order.case.as_deref()).is_some_and(has)
        || delivery.content.as_ref().is_some_and(in_body)
}

impl Engine {
    pub async fn list_deliveries(
        &self,
        caller: &Caller,
        filter: &DeliveryFilter,
        page: PageRequest,
    ) -> Result<Page<DeliveryView>> {
        require_follower(caller)?;
        let mut filter = filter.clone();
        if filter.selection == Selection::Tray && caller.has(tocsin_core::access::Scope::Operator) {
            filter.partner = filter.partner.or(caller.partner.clone());
        }
        Ok(self.search(caller, &filter, page, |_| true).await?.map(|job| DeliveryView::new(job, caller)))
    }

    pub(crate) async fn search(
        &self,
        caller: &Caller,
        filter: &DeliveryFilter,
        page: PageRequest,
        also: impl Fn(&Delivery) -> bool,
    ) -> Result<Page<Job<Delivery>>> {
        let weigh = |Job { work: delivery, .. }: &Job<Delivery>| {
            let detail = delivery.progress.failure().map_or(0, |failure| failure.detail.len());
            (also(delivery) && filter.matches(delivery, caller))
                .then(|| delivery.endpoint.address.len() + detail + 400)
        };
        let (index, range) = filter.source();
        self.fill_page(index, range, page, weigh).await
    }
}
