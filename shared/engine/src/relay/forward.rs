//! One attempt at a work order, and reading back what was sent and answered.

use std::sync::Arc;

use bytes::Bytes;
use tocsin_core::access::{Caller, Scope};
use tocsin_core::delivery::{Failure, Outcome, Reason};
use tocsin_core::{Code, Error, Result};

use super::{Order, Partner};
use crate::delivery::Delivery;
use crate::messages::Kept;
use crate::{Engine, MessageView};

#[derive(Clone, Debug)]
pub struct KeptAnswer {
    pub status: u16,
    pub content_type: String,
    pub body: Bytes,
}

impl KeptAnswer {
    pub fn text(&self) -> String {
        tocsin_xml::display(&self.body, &self.content_type).into_owned()
    }
}

/// A delivery's body as text, at each stage.
#[derive(Clone, Debug)]
pub struct OrderTexts {
    pub content_type: String,
    pub original: String,
    /// As an operator corrected it, if one did.
    pub corrected: Option<String>,
    /// As the partner gets it, if wrapping typed text changes it.
    pub forwarded: Option<String>,
}

impl Order {
    fn as_text<'a>(&'a self, message: &'a MessageView) -> tocsin_orders::Order<'a> {
        tocsin_orders::Order {
            bytes: &message.body,
            content_type: &message.content_type,
            free_text: &self.free_text,
        }
    }
}

impl Engine {
    pub async fn answer(&self, caller: &Caller, id: &str) -> Result<KeptAnswer> {
        let answer = self.answer_to(&self.managed_delivery(caller, id).await?.work).await?;
        answer.ok_or_else(|| Error::new(Code::NotFound, "no partner has answered this delivery"))
    }

    pub async fn delivery_texts(&self, caller: &Caller, id: &str) -> Result<OrderTexts> {
        let delivery = self.managed_delivery(caller, id).await?.work;
        let original = self.message_of(&delivery).await?;
        let (mut corrected, mut forwarded) = (None, None);
        if let Some(order) = &delivery.order {
            let current = self.current_body(&delivery, order).await?;
            corrected = order.correction.as_ref().map(|_| current.text().into_owned());
            let changed =
                order.as_text(&current).forwarded().ok().filter(|bytes| bytes[..] != current.body[..]);
            forwarded = changed.map(|bytes| tocsin_xml::display(&bytes, &current.content_type).into_owned());
        }
        Ok(OrderTexts {
            content_type: original.content_type.clone(),
            original: original.text().into_owned(),
            corrected,
            forwarded,
        })
    }

    /// Calls a partner's URL by GET, which sends it no order, and returns the status that it answers with.
    pub async fn test_partner(&self, caller: &Caller, code: &str) -> Result<Result<u16, Failure>> {
        caller.require(Scope::Operator)?;
        let partner = self.find_partner(code).await?.filter(|partner| caller.oversees(&partner.code));
        let partner = partner.ok_or_else(|| Error::not_found("partner"))?;
        self.probe_partner(&partner).await
    }

    /// Fails if it has no URL.
    pub(crate) async fn probe_partner(&self, partner: &Partner) -> Result<Result<u16, Failure>> {
        let answer = self.ports.senders.call(partner.call(partner.url_for("")?)).await;
        Ok(answer.map(|answer| answer.status.as_u16()))
    }

    /// Puts the partner's answer, if one came, in `kept`.
    pub(crate) async fn forward(
        &self,
        delivery: &Delivery,
        order: &Order,
        kept: &mut Option<(u16, Kept)>,
    ) -> Result<Outcome> {
        let (partner, interfaces, message) = tokio::try_join!(
            self.find_partner(&order.to),
            self.current_interfaces(),
            self.current_body(delivery, order)
        )?;
        let failed = |reason, detail: &str| Ok(Outcome::Failed(Failure::new(reason, detail)));
        let Some((partner, url)) =
            partner.as_ref().and_then(|partner| Some((partner, partner.url_for(&order.interface).ok()?)))
        else {
            return failed(
                Reason::ProviderSetup,
                &format!("the partner {} has been removed, or has no URL", order.to),
            );
        };
        let mut call = partner.call(url);
        match order.as_text(&message).forwarded() {
            Ok(body) => call.body = Some(body.into_owned()),
            Err(fault) => return failed(Reason::Malformed, &fault.detail),
        }
        call.headers.insert("content-type".into(), message.content_type.clone());
        call.headers.extend(order.soap_action.clone().map(|action| ("soapaction".into(), action)));
        call.headers.extend([
            ("tocsin-delivery-id".into(), delivery.id()),
            ("tocsin-sender".into(), order.from.clone()),
        ]);
        let answer = match self.ports.senders.call(call).await {
            Ok(answer) => answer,
            Err(failure) => return Ok(Outcome::Failed(failure)),
        };
        let is_soap = order.soap_action.is_some() || message.content_type.contains("soap+xml");
        let verdict =
            answer.judge(url, interfaces.get(&order.interface).result.as_ref(), is_soap, self.now());
        let (status, content_type) =
            (answer.status.as_u16(), tocsin_core::text::shorten(answer.content_type(), 256));
        // Failing to keep a large answer must not turn a known outcome into an unknown one.
        *kept = self
            .keep(delivery.origin, content_type, answer.body.into())
            .await
            .ok()
            .map(|body| (status, body));
        Ok(verdict.map_or_else(Outcome::Failed, |()| Outcome::Delivered))
    }

    pub(super) async fn answer_to(&self, delivery: &Delivery) -> Result<Option<KeptAnswer>> {
        let Some((status, kept)) = delivery.order.as_ref().and_then(|order| order.answer.as_ref()) else {
            return Ok(None);
        };
        let MessageView { content_type, body, .. } = self.read_kept(delivery.origin, kept).await?;
        Ok(Some(KeptAnswer { status: *status, content_type, body }))
    }

    async fn current_body(&self, delivery: &Delivery, order: &Order) -> Result<Arc<MessageView>> {
        match &order.correction {
            Some(correction) => self.read_kept(delivery.origin, correction).await.map(Arc::new),
            None => self.message_of(delivery).await,
        }
    }
}
