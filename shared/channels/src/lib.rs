//! The channel port. A channel tries once and classifies the result; retrying is the engine's business.

#[cfg(feature = "aws")]
pub mod aws;
mod call;
pub mod events;
pub mod fax;
pub mod http;
mod letter;
pub mod mail;
pub mod readable;
pub mod sms;
pub mod smtp;
pub mod xmpp;

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tocsin_core::delivery::{Failure, Outcome, Reason};
use tocsin_core::endpoint::Channel;
use tocsin_core::finding::Finding;
use tocsin_orders::{Call, Gateway};

use self::fax::{FaxAddress, FaxByMail};
use self::http::{Answer, Exchange};
pub use self::letter::{Invitation, Letter};
use self::sms::SmsWriter;
use self::xmpp::{Rooms, Xmpp};

#[async_trait]
pub trait Sender: Send + Sync {
    async fn send(&self, letter: &Letter<'_>) -> Result<Outcome, Failure>;

    /// Asks the provider whether it is ready, and sends nothing.
    async fn check(&self) -> Vec<Finding> {
        Vec::new()
    }

    /// Whether AWS's events will name what it accepts.
    fn gives_receipts(&self) -> bool {
        false
    }
}

/// The ways out that are configured, under one deadline.
pub struct Senders {
    by_channel: BTreeMap<Channel, Arc<dyn Sender>>,
    exchange: Box<dyn Exchange>,
    rooms: Option<Box<dyn Rooms>>,
    deadline: Duration,
}

impl Senders {
    pub fn new(deadline: Duration, exchange: impl Exchange + 'static) -> Self {
        Self { by_channel: BTreeMap::new(), exchange: Box::new(exchange), rooms: None, deadline }
    }

    pub fn set(&mut self, channel: Channel, sender: impl Sender + 'static) {
        self.by_channel.insert(channel, Arc::new(sender));
    }

    pub fn set_xmpp(&mut self, xmpp: Xmpp) {
        self.rooms = Some(Box::new(xmpp.clone()));
        self.set(Channel::Xmpp, xmpp);
    }

    pub async fn in_rooms<'a, F: Future<Output = Result<(), Failure>>>(
        &'a self,
        act: impl FnOnce(&'a dyn Rooms) -> F,
    ) -> Result<(), Failure> {
        let missing = || Failure::new(Reason::ProviderSetup, "this process has no XMPP account");
        self.in_time(act(self.rooms.as_deref().ok_or_else(missing)?)).await
    }

    /// Does nothing if there is no way to send mail.
    pub fn set_fax_by_mail(&mut self, pattern: FaxAddress) {
        if let Some(mail) = self.by_channel.get(&Channel::Email).cloned() {
            self.set(Channel::Fax, FaxByMail { mail, pattern });
        }
    }

    pub fn gives_receipts(&self, channel: Channel) -> bool {
        self.by_channel.get(&channel).is_some_and(|sender| sender.gives_receipts())
    }

    pub fn channels(&self) -> impl Iterator<Item = Channel> {
        self.by_channel.keys().copied()
    }

    pub async fn send(&self, channel: Channel, letter: &Letter<'_>) -> Outcome {
        let Some(sender) = self.by_channel.get(&channel) else {
            let detail = format!("the channel '{channel}' no longer has a provider");
            return Outcome::Failed(Failure::new(Reason::ProviderSetup, &detail));
        };
        letter.without_secrets(self.in_time(sender.send(letter)).await.unwrap_or_else(Outcome::Failed), None)
    }

    pub async fn check(&self) -> Vec<Finding> {
        let checks = self.by_channel.iter().map(|(channel, sender)| async move {
            self.in_time(async { Ok(sender.check().await) }).await.unwrap_or_else(|late| {
                vec![Finding::fault(
                    &format!("Provider for {channel}"),
                    late.detail,
                    "Check the route to it.",
                )]
            })
        });
        futures_util::future::join_all(checks).await.concat()
    }

    pub async fn call(&self, call: Call) -> Result<Answer, Failure> {
        self.in_time(self.exchange.call(call)).await
    }

    pub async fn send_by_gateway(
        &self,
        channel: Channel,
        gateway: &Gateway,
        writer: &SmsWriter,
        letter: &Letter<'_>,
    ) -> Outcome {
        let text = match channel {
            Channel::Phone => call::script(letter, writer.public_url.as_deref()),
            Channel::Fax => fax::pages(letter),
            _ => writer.write(letter),
        };
        let send = async {
            let call = gateway.request(letter.address, &text, letter.id);
            let call = call.map_err(|error| Failure::new(Reason::ProviderSetup, &error.detail))?;
            let url = call.url.clone();
            let answer = self.call(call).await?;
            answer.judge(&url, gateway.result.as_ref(), gateway.soap_action.is_some(), letter.now)?;
            // A gateway's answer may repeat the text and its token, so one that means success is not kept.
            let reference =
                gateway.receipts.as_ref().and_then(|rule| rule.reference(letter.id, &answer.text()));
            Ok(Outcome::Accepted(reference.unwrap_or(answer.status.to_string())))
        };
        let outcome = send.await.unwrap_or_else(Outcome::Failed);
        letter.without_secrets(outcome, gateway.password.as_deref())
    }

    async fn in_time<T>(&self, attempt: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let late =
            |_| Err(Failure::new(Reason::Timeout, &format!("no full answer within {:?}", self.deadline)));
        tokio::time::timeout(self.deadline, attempt).await.unwrap_or_else(late)
    }
}

/// An error and all that lies behind it.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        // `source` would skip the error that an I/O error wraps.
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    })
}

/// A failure to connect or to exchange bytes, in the words of its deepest cause.
fn transport_failure(error: &(dyn Error + 'static)) -> Failure {
    let reason =
        if causes(error).any(|cause| cause.is::<rustls::Error>()) { Reason::Tls } else { Reason::Connection };
    Failure::new(reason, &causes(error).last().unwrap_or(error).to_string())
}
