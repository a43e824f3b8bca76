//! Writes the e-mail that SMTP and SES both send.

use lettre::Message;
use lettre::message::header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Body, Mailbox, MultiPart, SinglePart};
use tocsin_core::delivery::{Failure, Reason};
use tocsin_core::{Error, text};

use crate::Letter;
use crate::readable::Format;

const SUBJECT_CHARS: usize = 200;

#[derive(Clone, Debug)]
pub struct MailWriter {
    from: Mailbox,
}

impl MailWriter {
    pub fn new(from: &str) -> Result<Self, Error> {
        let refuse = |_| {
            Error::invalid("it is not an address such as alerts@example.org or Alerts <alerts@example.org>")
        };
        Ok(Self { from: from.trim().parse().map_err(refuse)? })
    }

    #[cfg(feature = "aws")]
    pub(crate) fn sender(&self) -> &str {
        self.from.email.as_ref()
    }

    pub(crate) fn write(&self, letter: &Letter) -> Result<Message, Failure> {
        let unsendable =
            |why: &dyn std::error::Error| Failure::new(Reason::ProviderRefused, &why.to_string());
        let whole = letter.readable();
        let mut words = letter.in_words(&whole);
        let subject = text::shorten(&text::one_line(&letter.headline()), SUBJECT_CHARS);
        let mut head = Message::builder()
            .from(self.from.clone())
            .to(Mailbox::new(None, letter.address.parse().map_err(|error| unsendable(&error))?))
            // A joiner keeps mail readers from decoding text that only looks like an encoded word.
            .subject(subject.replace("=?", "=\u{2060}?"))
            .date(letter.now.into())
            .message_id(Some(format!("<{}@{}>", letter.id, self.from.email.domain())))
            // Keeps out-of-office robots from answering (RFC 3834).
            .raw_header(header("Auto-Submitted", "auto-generated".into()));
        if let Some(link) = letter.unsubscribe {
            words = format!(
                "{}\n\n-- \n{} {link}",
                words.trim_end(),
                letter.language().pick("Unsubscribe:", "退订：")
            );
            // RFC 8058.
            head = head
                .raw_header(header("List-Unsubscribe", format!("<{link}>")))
                .raw_header(header("List-Unsubscribe-Post", "List-Unsubscribe=One-Click".into()));
        }
        let words = SinglePart::plain(words);
        let mail = match whole.as_bytes() == letter.body {
            true => head.singlepart(words),
            false => head.multipart(MultiPart::mixed().singlepart(words).singlepart(original(letter))),
        };
        mail.map_err(|error| unsendable(&error))
    }
}

fn header(name: &'static str, value: String) -> HeaderValue {
    HeaderValue::new(HeaderName::new_from_ascii_str(name), value)
}

/// The body as it was sent. Base64, because the other encodings would change its line ends.
fn original(letter: &Letter) -> SinglePart {
    let name = format!("message.{}", Format::of(letter.content_type).extension());
    let body = Body::new_with_encoding(letter.body.to_vec(), ContentTransferEncoding::Base64)
        .unwrap_or_else(Body::new);
    Attachment::new(name)
        .body(body, ContentType::parse(letter.content_type).unwrap_or(ContentType::TEXT_PLAIN))
}
