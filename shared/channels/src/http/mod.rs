//! Webhooks: the body as sent, signed as Standard Webhooks specifies.

mod client;
mod intranet;
mod resolver;

use async_trait::async_trait;
use http::HeaderMap;
use http::header::{CONTENT_TYPE, HeaderValue};
use tocsin_core::delivery::{Failure, Outcome, Reason};
use tocsin_core::endpoint::without_secrets_of;
use tocsin_core::limits;
use tocsin_xml::Document;

pub use self::client::{Answer, GuardedClient, trusted_roots};
pub use self::intranet::{Exchange, Intranet};
pub use self::resolver::{Resolver, SystemResolver};
use crate::readable::readable;
use crate::{Letter, Sender};

pub struct WebhookSender(pub GuardedClient);

#[async_trait]
impl Sender for WebhookSender {
    async fn send(&self, letter: &Letter<'_>) -> Result<Outcome, Failure> {
        let signatures: Vec<String> =
            letter.secrets.iter().map(|secret| secret.sign(letter.id, letter.now, letter.body)).collect();
        let mut headers = HeaderMap::with_capacity(8);
        headers.insert(CONTENT_TYPE, header_value(letter.content_type)?);
        headers.insert("webhook-id", header_value(letter.id)?);
        headers.insert("webhook-timestamp", letter.now.seconds().into());
        if !signatures.is_empty() {
            headers.insert("webhook-signature", header_value(&signatures.join(" "))?);
        }
        if let Some(invitation) = letter.invitation {
            headers.insert("tocsin-reply-url", header_value(&invitation.link)?);
        }
        let answer =
            self.0.call(letter.address, headers, Some(letter.body.clone()), limits::ANSWER_BYTES).await?;
        answer.require_success(letter.address, letter.now)?;
        exception_in(&answer, letter.address).map_or(Ok(Outcome::Delivered), Err)
    }
}

/// Some OGC services refuse a request under the status 200.
fn exception_in(answer: &Answer, address: &str) -> Option<Failure> {
    let text = Some(answer.text()).filter(|text| text.contains("ExceptionReport"))?;
    Document::parse(&text).ok().filter(|document| document.root().name().ends_with("ExceptionReport"))?;
    Some(Failure::new(Reason::Rejected, &without_secrets_of(address, &readable("text/xml", text.as_bytes()))))
}

fn header_value(text: &str) -> Result<HeaderValue, Failure> {
    HeaderValue::from_str(text)
        .map_err(|_| Failure::new(Reason::Rejected, "a header holds a character that HTTP forbids"))
}
