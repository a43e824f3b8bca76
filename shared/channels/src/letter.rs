//! What a channel is given to send, and the words that several channels make of it.

use bytes::Bytes;
use tocsin_core::delivery::{Failure, Outcome};
use tocsin_core::text::{self, Language};
use tocsin_core::{SigningSecret, Time, Token, limits};

use crate::{call, readable};

/// One message on its way to one address.
#[derive(Clone, Copy)]
pub struct Letter<'a> {
    /// The delivery's id, which is the same on every attempt.
    pub id: &'a str,
    pub address: &'a str,
    pub short: &'a str,
    pub content_type: &'a str,
    pub body: &'a Bytes,
    pub secrets: &'a [SigningSecret],
    /// Unlocks the whole message, on channels that carry only the short text.
    pub read_token: Option<Token>,
    /// A page to look at, such as an alarm's, a notice's or a renewal's. An SMS carries it in place of a read token.
    pub link: Option<&'a str>,
    pub invitation: Option<&'a Invitation>,
    /// The link that stops this subscription's mail.
    pub unsubscribe: Option<&'a str>,
    pub now: Time,
}

/// A link of the reader's own, by which to answer.
pub struct Invitation {
    pub link: String,
    pub token: Token,
    /// Otherwise only an acknowledgement is asked for.
    pub is_question: bool,
}

impl Letter<'_> {
    /// That of the few words which Tocsin adds.
    pub(crate) fn language(&self) -> Language {
        let is_chinese = self.headline().chars().any(|c| matches!(c, '\u{4e00}'..='\u{9fff}'));
        if is_chinese { Language::Zh } else { Language::En }
    }

    pub(crate) fn invitation_line(&self) -> Option<String> {
        let Invitation { link, is_question, .. } = self.invitation?;
        let labels = if *is_question { ("Reply:", "回复：") } else { ("Acknowledge:", "确认收到：") };
        Some(format!("{} {link}", self.language().pick(labels.0, labels.1)))
    }

    /// All of it as plain text that a person can read, given its body as that.
    pub fn in_words(&self, whole: &str) -> String {
        let short = self.short.trim();
        let rest = whole.strip_prefix(short).unwrap_or(whole);
        let Some(line) = self.invitation_line() else {
            return if whole.starts_with(short) { whole.into() } else { format!("{short}\n\n{rest}") };
        };
        // Where it is seen without scrolling.
        let is_apart = !short.is_empty() && (rest.len() == whole.len() || rest.starts_with('\n'));
        if is_apart { format!("{short}\n\n{line}\n\n{}", rest.trim()) } else { format!("{whole}\n\n{line}") }
    }

    /// Whoever refuses a message may quote it, and with it the tokens that only its reader should have.
    pub(crate) fn without_secrets(&self, mut outcome: Outcome, password: Option<&str>) -> Outcome {
        if let Outcome::Failed(Failure { detail, .. }) = &mut outcome {
            let tokens =
                self.read_token.into_iter().chain(self.invitation.map(|invitation| invitation.token));
            let links = [self.unsubscribe, self.link.filter(|link| link.contains("/r/"))];
            let in_links = links.into_iter().flatten().filter_map(|link| link.rsplit('/').next());
            let texts = tokens
                .flat_map(|token| [token.reveal(), call::spelt(token)])
                .chain(in_links.chain(password).map(String::from));
            *detail = tocsin_core::redact::without(detail, &texts.collect::<Vec<_>>());
        }
        outcome
    }

    pub fn readable(&self) -> String {
        readable::readable(self.content_type, self.body)
    }

    /// The short text or, if the sender gave none, the beginning of the body.
    pub fn headline(&self) -> String {
        match self.short.trim() {
            "" => text::shorten(self.readable().trim(), limits::SHORT_TEXT_CHARS),
            short => short.to_owned(),
        }
    }
}
