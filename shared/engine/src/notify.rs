//! Accepting a message: one commit, after which it is the engine's to deliver.

use std::time::Duration;

use bytes::Bytes;
use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::Channel;
use tocsin_core::{Code, Error, Id, Result, limits, text};
use tocsin_queue::Lane;
use tocsin_store::Expect;

use crate::delivery::Delivery;
use crate::fan_out::{FRESH_DELIVERIES, FanOut};
use crate::follow_up::FollowUp;
use crate::mechanisms::commit::{Commit, contended};
use crate::mechanisms::record::pack;
use crate::messages::{Content, Origin, Purpose};
use crate::repeats::Receipt;
use crate::sas::AllClear;
use crate::{Engine, Event, Recipient};

#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub to: Vec<String>,
    pub short: String,
    pub content_type: String,
    pub body: Bytes,
    /// How long a token reads the message. It has no bearing on retries.
    pub ttl: Option<Duration>,
    pub idempotency_key: Option<String>,
    /// A page to look at, which an SMS carries in place of a link to the message.
    pub link: Option<String>,
    /// Only the recipients' endpoints on this channel are used.
    pub channel: Option<Channel>,
    pub follow_up: FollowUp,
}

/// What only the engine's own messages set.
#[derive(Default)]
pub(crate) struct Handling {
    /// It is one of very many, and so keeps out of the way of fresh messages.
    pub is_bulk: bool,
    pub all_clear: Option<AllClear>,
}

impl Draft {
    fn check(&self) -> Result<()> {
        let within = |place, size, limit, unit| {
            limits::check(place, size, limit, unit).map_err(|error| error.at(place))
        };
        within("to", self.to.len(), limits::RECIPIENTS_PER_MESSAGE, "recipients")?;
        within("short", self.short.chars().count(), limits::SHORT_TEXT_CHARS, "characters")?;
        within("body", self.body.len(), limits::BODY_BYTES, "bytes")?;
        within("content_type", self.content_type.len(), limits::CONTENT_TYPE_BYTES, "bytes")?;
        let key_bytes = self.idempotency_key.as_ref().map_or(0, String::len);
        within("Idempotency-Key", key_bytes, limits::IDEMPOTENCY_KEY_BYTES, "bytes")?;
        if self.to.is_empty() {
            return Err(Error::new(Code::MissingValue, "a message needs at least one recipient").at("to"));
        }
        Ok(())
    }

    fn fingerprint(&self) -> Id {
        Id::derived(&[
            self.to.join(",").as_bytes(),
            self.short.as_bytes(),
            self.content_type.as_bytes(),
            &self.body,
            &pack(&(self.channel, &self.follow_up.question, &self.follow_up.steps)),
        ])
    }
}

impl Engine {
    /// Returns once the message is durable. `caller` is still to be awaited so that, on the common path, the key and
    /// the recipient are read side by side.
    pub async fn notify(&self, caller: impl Future<Output = Result<Caller>>, draft: Draft) -> Result<Id> {
        let read_recipients = async {
            draft.check()?;
            self.known_recipients(&draft.to).await
        };
        let caller = async { caller.await.and_then(|caller| caller.require(Scope::Notify).map(|()| caller)) };
        let (caller, recipients) = match draft.to.len() {
            1 => tokio::join!(caller, read_recipients),
            _ => (Ok(caller.await?), read_recipients.await),
        };
        let origin = Origin { only: draft.channel, ..Origin::new(Purpose::Message, caller?.id, self.now()) };
        let receipt =
            draft.idempotency_key.as_ref().map(|key| Receipt::for_key(origin, key, draft.fingerprint()));
        let mut commit = Commit::default();
        if let Some(receipt) = &receipt {
            commit.put(receipt, Expect::Absent);
        }
        let stored = async {
            let (recipients, mut draft) = (recipients?, draft);
            self.require_channels(draft.channel.into_iter().collect()).await?;
            draft.follow_up.question.iter().try_for_each(|question| self.check_question(question))?;
            draft.follow_up.steps = self.checked_steps(&draft.follow_up.steps).await?;
            self.add_followed_message(&mut commit, origin, draft, &recipients).await?;
            if self.commit(commit).await? { Ok(origin.message) } else { Err(contended()) }
        };
        match (stored.await, receipt) {
            // A repeat gets the first answer, even if its recipient has gone since.
            (Err(error), Some(receipt)) => self.earlier_answer(&receipt).await?.ok_or(error),
            (result, _) => result,
        }
    }

    /// With its thread, if it asks for a reply or has steps. Those go ahead even if it reaches nobody itself.
    pub(crate) async fn add_followed_message(
        &self,
        commit: &mut Commit,
        mut origin: Origin,
        mut draft: Draft,
        to: &[Recipient],
    ) -> Result<()> {
        if !draft.follow_up.is_empty() {
            let follow_up = std::mem::take(&mut draft.follow_up);
            let reaches_anybody =
                follow_up.steps.is_empty() || self.any_leads_somewhere(to, origin.only).await?;
            self.open_thread(commit, &mut origin, follow_up, (&draft).into(), reaches_anybody).await?;
            if !reaches_anybody {
                return Ok(());
            }
        }
        self.add_message(commit, origin, draft, to, Handling::default()).await
    }

    pub(crate) async fn add_message(
        &self,
        commit: &mut Commit,
        origin: Origin,
        draft: Draft,
        to: &[Recipient],
        Handling { is_bulk, all_clear }: Handling,
    ) -> Result<()> {
        let lane = if is_bulk { Lane::Bulk } else { Lane::Fresh };
        // Several messages in one commit must leave each other room.
        let most_at_once = if commit.writes() > 8 { 4 } else { FRESH_DELIVERIES };
        let (has_groups, title) = (to.iter().any(Recipient::is_group), title(&draft));
        let mut deliveries = Delivery::for_each_address(origin, &title, to);
        if deliveries.is_empty() && !has_groups {
            let on = origin.only.map(|channel| format!(" on {channel}")).unwrap_or_default();
            return Err(Error::new(
                Code::NobodyToReach,
                format!("no recipient of this message has an endpoint{on}"),
            ));
        }
        commit.events.push(Event::Accepted { message: origin.message, purpose: origin.purpose });
        let readable_until =
            origin.accepted + draft.ttl.unwrap_or(Duration::MAX).min(self.config.max_message_ttl);
        let content = self.write_content(commit, draft.content_type, draft.body).await?;
        let content = Content {
            short: draft.short,
            readable_until,
            link: draft.link,
            all_clear: all_clear.map(Box::new),
            ..content
        };

        if content.is_small() && !has_groups && deliveries.len() == 1 {
            self.start(commit, deliveries.remove(0).into_sole(content), lane);
            return Ok(());
        }
        self.share(commit, origin, content, origin.message);
        if has_groups || deliveries.len() > most_at_once {
            self.start(commit, FanOut::to(origin, &title, to), lane);
        } else {
            deliveries.into_iter().for_each(|delivery| self.start(commit, delivery, lane));
        }
        Ok(())
    }
}

/// What a list shows of a message that is not inside its deliveries.
fn title(draft: &Draft) -> String {
    text::one_line(&text::shorten(&draft.short, 80))
}
