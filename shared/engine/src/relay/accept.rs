//! Accepting a work order.

use bytes::Bytes;
use tocsin_core::access::{Caller, Scope};
use tocsin_core::delivery::{Attempt, Failure, Outcome, Reason, State};
use tocsin_core::text::{self, quoted};
use tocsin_core::{Code, Error, Id, Result, limits};
use tocsin_orders::{Heading, Interface, check_header};
use tocsin_queue::Lane;
use tocsin_store::Expect;

use super::{KeptAnswer, Order, Partner};
use crate::delivery::Delivery;
use crate::mechanisms::commit::{Commit, RACES, back_off, contended};
use crate::mechanisms::job::Job;
use crate::messages::{Origin, Purpose};
use crate::repeats::Receipt;
use crate::{Engine, Event};

const SOAP_12: &str = "http://www.w3.org/2003/05/soap-envelope";

#[derive(Clone, Debug, Default)]
pub struct Incoming {
    pub to: String,
    /// Chosen by the order's action or first body element, if the URL names none.
    pub interface: Option<String>,
    pub content_type: String,
    /// As it came, quotes and all.
    pub soap_action: Option<String>,
    pub body: Bytes,
    pub heading: Heading,
    /// JSON for the interface's template, in place of `body`.
    pub fields: Option<String>,
    pub idempotency_key: Option<String>,
}

pub struct Relayed {
    pub id: Id,
    pub reply: Reply,
}

pub enum Reply {
    /// An element, for the caller's envelope.
    Acknowledgement(String),
    Answer(KeptAnswer),
}

impl Incoming {
    fn action(&self) -> &str {
        let in_content_type =
            || self.content_type.split(';').filter_map(|part| part.trim().strip_prefix("action=")).next();
        self.soap_action.as_deref().or_else(in_content_type).unwrap_or_default().trim().trim_matches('"')
    }

    fn fill_template(&mut self, interface: &Interface) -> Result<()> {
        let Some(fields) = self.fields.take() else { return Ok(()) };
        self.body = interface.order_from_fields(&fields)?.into();
        self.content_type = interface.content_type.clone().unwrap_or_default();
        self.heading = Heading::of(&tocsin_xml::display(&self.body, &self.content_type));
        let action =
            format!("\"{}\"", interface.soap_action.as_deref().unwrap_or_default().trim_matches('"'));
        self.soap_action = self.heading.envelope.as_ref().map(|_| action);
        Ok(())
    }

    /// A type that says nothing, such as the one that gets bytes past API Gateway, is replaced with the right one.
    fn name_content_type(&mut self) {
        let says_nothing = ["application/octet-stream", "application/x-www-form-urlencoded"];
        if !self.content_type.is_empty()
            && !says_nothing.iter().any(|kind| self.content_type.to_ascii_lowercase().starts_with(kind))
        {
            return;
        }
        let encoding = tocsin_xml::encoding_of(&self.body, tocsin_xml::charset_of(&self.content_type));
        let charset = encoding.map_or("utf-8".into(), |encoding| encoding.name().to_ascii_lowercase());
        self.content_type = match self.heading.envelope.as_deref() {
            Some(SOAP_12) if !self.action().is_empty() => {
                format!("application/soap+xml; charset={charset}; action=\"{}\"", self.action())
            }
            Some(SOAP_12) => format!("application/soap+xml; charset={charset}"),
            _ => format!("text/xml; charset={charset}"),
        };
    }

    fn check(&self) -> Result<()> {
        limits::check("the order", self.body.len(), limits::BODY_BYTES, "bytes")?;
        limits::check(
            "Idempotency-Key",
            self.idempotency_key.as_ref().map_or(0, String::len),
            limits::IDEMPOTENCY_KEY_BYTES,
            "bytes",
        )?;
        check_header(&self.content_type).map_err(|error| error.at("Content-Type"))?;
        check_header(self.soap_action.as_deref().unwrap_or_default())
            .map_err(|error| error.at("SOAPAction"))?;
        if self.body.trim_ascii().is_empty() {
            return Err(Error::new(Code::MissingValue, "the request has no order in its body"));
        }
        Ok(())
    }
}

impl Engine {
    /// Returns once the order is durable. One that is malformed is refused, and kept among the failures to be corrected.
    pub async fn relay(&self, caller: &Caller, mut incoming: Incoming) -> Result<Relayed> {
        let (partner, interfaces) =
            tokio::try_join!(self.receiver_for(caller, &incoming.to), self.current_interfaces())?;
        let name = match &incoming.interface {
            Some(name) => text::code(name).map_err(|error| error.at("interface"))?,
            None => interfaces.choose(incoming.action(), &incoming.heading.operation),
        };
        let (interface, from) = (interfaces.get(&name), caller.partner.clone().unwrap_or_default());
        if !from.is_empty() {
            self.note_heard(&from).await;
        }
        partner.url_for(&name)?;
        incoming.fill_template(interface)?;
        incoming.name_content_type();
        incoming.check()?;

        let text = tocsin_orders::Order {
            bytes: &incoming.body,
            content_type: &incoming.content_type,
            free_text: &interface.free_text,
        };
        let (case, fault) = match text.check(interface.case_element.as_ref()) {
            Ok(case) => (case, None),
            Err(fault) => (text.guess_case(interface.case_element.as_ref()), Some(fault)),
        };
        let (soap_action, free_text) = (incoming.soap_action.clone(), interface.free_text.clone());
        let order = Order {
            from,
            to: partner.code,
            interface: name,
            case: case.clone(),
            soap_action,
            free_text,
            place: None,
            correction: None,
            answer: None,
        };
        let id = self
            .store_order(
                Origin::new(Purpose::Order, caller.id, self.now()),
                order,
                &incoming,
                interface,
                fault.as_ref(),
            )
            .await?;
        if let Some(fault) = fault {
            return Err(Error {
                detail: format!("{fault}; it is kept for an operator as {}", Delivery::sole_id(id)),
                ..fault
            });
        }
        // The order is stored, so a failure to read the answer must not look like a refusal.
        let answer =
            if interface.wait { self.partners_own_answer(id).await.unwrap_or_default() } else { None };
        let acknowledge = || {
            interface
                .acknowledge(&incoming.heading, &id.to_string(), case.as_deref().unwrap_or_default())
                .map(Reply::Acknowledgement)
        };
        Ok(Relayed { id, reply: answer.map_or_else(acknowledge, |answer| Ok(Reply::Answer(answer)))? })
    }

    /// The partner `code`, if the caller may send to it.
    pub(super) async fn receiver_for(&self, caller: &Caller, code: &str) -> Result<Partner> {
        caller.require(Scope::Relay)?;
        let (receiver, sender) = tokio::try_join!(
            self.find_partner(code),
            self.find_partner(caller.partner.as_deref().unwrap_or_default())
        )?;
        let receiver = receiver.ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no partner with the code {}", quoted(code)))
        })?;
        if caller.has(Scope::Admin) || sender.is_some_and(|sender| sender.may_send_to(&receiver.code)) {
            return Ok(receiver);
        }
        let sender = caller.partner.as_deref().unwrap_or_default();
        Err(Error::new(
            Code::Forbidden,
            format!("{sender} may not send to {}; an admin can add it to may_send_to", receiver.code),
        ))
    }

    /// Returns the order's id or, for a repeat, that of the first.
    async fn store_order(
        &self,
        origin: Origin,
        order: Order,
        incoming: &Incoming,
        interface: &Interface,
        fault: Option<&Error>,
    ) -> Result<Id> {
        let (action, is_sound) = (incoming.action().as_bytes(), [u8::from(fault.is_none())]);
        let fingerprint = Id::derived(&[
            &origin.owner.to_bytes(),
            order.to.as_bytes(),
            order.interface.as_bytes(),
            action,
            &is_sound,
            &incoming.body,
        ]);
        // A refused sender may go on trying for hours, and that is still one failure.
        let window = if fault.is_some() { limits::IDEMPOTENCY_WINDOW } else { interface.repeat_window()? };
        let by_key = incoming
            .idempotency_key
            .as_ref()
            .filter(|_| fault.is_none())
            .map(|key| Receipt::for_key(origin, key, fingerprint));
        let by_content = Receipt::for_content(origin, fingerprint, window)
            .beside(order.case.as_deref().map(Order::case_start).unwrap_or_default());
        let receipts: Vec<Receipt> = by_key.into_iter().chain([by_content]).collect();

        let mut common = Commit::default();
        common.events.push(Event::Accepted { message: origin.message, purpose: origin.purpose });
        receipts.iter().for_each(|receipt| _ = common.put(receipt, Expect::Absent));
        let mut content = Some(
            self.write_content(&mut common, incoming.content_type.clone(), incoming.body.clone()).await?,
        );
        if let Some(large) = content.take_if(|content| !content.is_small()) {
            self.share(&mut common, origin, large, origin.message);
        }
        for tries in 0..RACES {
            let (mut commit, mut order, mut claim) = (common.fork(), order.clone(), None);
            if fault.is_none() {
                self.join_line(&mut commit, origin.message, &mut order, tries > 0).await?;
            }
            let delivery = Delivery::of_order(origin, order, content.clone());
            match fault {
                Some(fault) => self.add_refused(&mut commit, delivery, fault),
                None if delivery.waiting_for().is_some() => {
                    _ = commit.put(&Job::resting(delivery), Expect::Absent)
                }
                None if interface.wait => {
                    claim = Some(self.start_claimed(&mut commit, delivery, Lane::Fresh))
                }
                None => self.start(&mut commit, delivery, Lane::Fresh),
            }
            if self.commit(commit).await? {
                if let Some(claim) = claim {
                    self.run_or_leave(claim).await;
                }
                return Ok(origin.message);
            }
            for receipt in &receipts {
                if let Some(first) = self.earlier_answer(receipt).await? {
                    // A key that first comes with a repeat must go on naming the first order once the window has passed.
                    if let [by_key, _] = &receipts[..] {
                        self.commit(Commit::of(&by_key.naming(first), Expect::Absent)).await?;
                    }
                    return Ok(first);
                }
            }
            if tries > 0 {
                back_off(tries).await;
            }
        }
        Err(contended())
    }

    fn add_refused(&self, commit: &mut Commit, mut delivery: Delivery, fault: &Error) {
        let (now, outcome) = (self.now(), Outcome::Failed(Failure::new(Reason::Malformed, &fault.detail)));
        delivery.progress.record(Attempt { started: now, ended: now, outcome }, &self.config.schedule);
        delivery.settle(self, commit);
        commit.put(&Job::resting(delivery), Expect::Absent);
    }

    /// None if what answered was a proxy or a broken server, or if nothing did.
    async fn partners_own_answer(&self, message: Id) -> Result<Option<KeptAnswer>> {
        let Some(delivery) = self.load_order(message).await?.map(|stored| stored.record.work) else {
            return Ok(None);
        };
        let is_refusal = delivery
            .progress
            .failure()
            .is_some_and(|failure| matches!(failure.reason, Reason::Fault | Reason::NegativeResult));
        if delivery.progress.state != State::Delivered && !is_refusal {
            return Ok(None);
        }
        Ok(self.answer_to(&delivery).await?.filter(|answer| answer.body.len() < limits::PARTNER_ANSWER_BYTES))
    }
}
