//! Writes the messages that a subscription's recipients get.

use tocsin_core::endpoint::Channel;
use tocsin_core::text::PLAIN_TEXT;
use tocsin_core::{Code, Id, Result};
use tocsin_ogc::sas::alert::{self, Format};
use tocsin_sensors::{MatchView, Wording};

use super::{AllClear, FeedEntry, Subscription};
use crate::follow_up::{FollowUp, Notice, Prod};
use crate::mechanisms::commit::Commit;
use crate::messages::{Origin, Purpose};
use crate::notify::Handling;
use crate::{Engine, Recipient};

const XML: &str = "application/xml; charset=utf-8";

pub struct Audience<'a> {
    subscription: &'a Subscription,
    /// A part's place here never changes, and is added to an id to give that of the part's message.
    parts: Vec<(Wrapping<'a>, Vec<Recipient>)>,
}

#[derive(Clone, Copy)]
enum Wrapping<'a> {
    Bare,
    /// For users of this WNS.
    Container,
    /// For this user of another.
    Request(&'a str),
}

impl Audience<'_> {
    /// These recipients in that part's place, and nobody else.
    pub fn only(mut self, place: usize, mut recipients: Vec<Recipient>) -> Self {
        for (own, part) in self.parts.iter_mut().enumerate() {
            part.1 = if own == place { std::mem::take(&mut recipients) } else { Vec::new() };
        }
        self
    }

    /// Leaves out rooms and programs.
    pub fn people(mut self) -> Self {
        let is_person = |recipient: &Recipient| {
            recipient.is_group()
                || recipient.contacts().iter().any(|contact| contact.endpoint.channel != Channel::Http)
        };
        for (wrapping, recipients) in &mut self.parts {
            match wrapping {
                Wrapping::Bare if self.subscription.room.is_some() => recipients.clear(),
                Wrapping::Bare | Wrapping::Container => recipients.retain(is_person),
                Wrapping::Request(_) => {}
            }
        }
        self
    }
}

struct Telling {
    id: Id,
    short: String,
    content_type: &'static str,
    body: String,
    link: Option<String>,
    all_clear: Option<AllClear>,
    is_bulk: bool,
    /// Whether the subscription's steps follow it.
    escalates: bool,
    /// The escalation that it ends.
    ends: Option<Id>,
}

impl Engine {
    pub fn wording(&self, subscription: &Subscription) -> Wording {
        let zone =
            subscription.time_zone.as_deref().and_then(|zone| tocsin_core::hours::parse_zone(zone).ok());
        Wording {
            language: subscription.language,
            zone: zone.unwrap_or(self.config.time_zone.clone()),
            now: self.now(),
        }
    }

    pub(super) async fn audience<'a>(&self, subscription: &'a Subscription) -> Result<Audience<'a>> {
        let local = [(Wrapping::Bare, subscription.own.as_slice()), (Wrapping::Container, &subscription.to)];
        let remote =
            subscription.remote.iter().map(|(id, user)| (Wrapping::Request(user), std::slice::from_ref(id)));
        let mut parts = Vec::new();
        for (wrapping, ids) in local.into_iter().chain(remote).collect::<Vec<_>>() {
            parts.push((wrapping, self.recipients_among(ids).await?));
        }
        Ok(Audience { subscription, parts })
    }

    /// `entries` are all alerts, or all all-clears; those wait for the messages `after`.
    pub(super) async fn tell_matches(
        &self,
        commit: &mut Commit,
        audience: &Audience<'_>,
        (id, entries): (Id, &[FeedEntry]),
        after: Vec<Id>,
        is_bulk: bool,
    ) -> Result<()> {
        let subscription = audience.subscription;
        let has_steps = !subscription.escalation.is_empty();
        let Some(first) =
            entries.first().filter(|_| has_steps || audience.parts.iter().any(|part| !part.1.is_empty()))
        else {
            return Ok(());
        };
        let matches: Vec<_> = entries.iter().map(|entry| (&entry.found, &entry.layout.structure)).collect();
        let views =
            || matches.iter().map(|(found, structure)| MatchView::new(found, structure)).collect::<Vec<_>>();
        let is_merged = subscription.merge.is_some() || entries.len() > 1;
        let (content_type, body) = match (subscription.format, is_merged) {
            (Format::Basic, false) => (XML, alert::basic(&first.found, &first.layout.structure)),
            (Format::Basic, true) => (XML, alert::merged(&matches)),
            (Format::Atom, _) => {
                let feed = alert::atom(subscription.id, subscription.title(), self.now(), &matches);
                ("application/atom+xml; charset=utf-8", feed)
            }
            (Format::Json, false) => ("application/json", serde_json::json!(views()[0]).to_string()),
            (Format::Json, true) => ("application/json", serde_json::json!({"matches": views()}).to_string()),
        };
        let short =
            self.wording(subscription).merged(&entries.iter().map(|entry| &entry.found).collect::<Vec<_>>());
        let all_clear = AllClear::of(subscription.id, entries, after);
        // A merged alert is about many sensors, so no one all-clear ends it.
        let (escalates, ends) =
            (has_steps && all_clear.is_none(), first.found.ends.filter(|_| has_steps && !is_merged));
        self.tell(
            commit,
            audience,
            Telling { id, short, content_type, body, link: None, all_clear, is_bulk, escalates, ends },
        )
        .await
    }

    pub(super) async fn tell_words(
        &self,
        commit: &mut Commit,
        audience: &Audience<'_>,
        short: String,
        link: Option<String>,
    ) -> Result<()> {
        let (id, body) = (Id::new(self.now()), format!("{short}\n{}", link.as_deref().unwrap_or_default()));
        let content_type = PLAIN_TEXT;
        self.tell(
            commit,
            audience,
            Telling {
                id,
                short,
                content_type,
                body,
                link,
                all_clear: None,
                is_bulk: true,
                escalates: false,
                ends: None,
            },
        )
        .await
    }

    async fn tell(&self, commit: &mut Commit, audience: &Audience<'_>, telling: Telling) -> Result<()> {
        let (subscription, url) =
            (audience.subscription, format!("{}/sas", self.config.url.as_deref().unwrap_or_default()));
        let origin = Origin::new(Purpose::Message, subscription.owner, self.now());
        let mut origin = Origin { message: telling.id, list: Some(subscription.id), ..origin };
        let only = |wrapping| {
            subscription
                .channel
                .filter(|_| subscription.room.is_none() && !matches!(wrapping, Wrapping::Request(_)))
        };
        if telling.escalates {
            let mut reaches_anybody = false;
            for (wrapping, recipients) in &audience.parts {
                reaches_anybody |= self.any_leads_somewhere(recipients, only(*wrapping)).await?;
            }
            let (steps, notice) =
                (FollowUp::of_steps(&subscription.escalation), telling.wrapped(Wrapping::Container, &url));
            self.open_thread(commit, &mut origin, steps, notice, reaches_anybody).await?;
        } else if let Some(thread) = telling.ends {
            Prod::clear(
                self,
                commit,
                thread,
                (telling.id, telling.wrapped(Wrapping::Container, &url)),
                telling.all_clear.clone(),
            );
        }
        for (place, &(wrapping, ref recipients)) in
            audience.parts.iter().enumerate().filter(|part| !part.1.1.is_empty())
        {
            let origin = Origin { message: telling.id.plus(place), only: only(wrapping), ..origin };
            let all_clear = telling.all_clear.as_ref().map(|all_clear| all_clear.for_part(place));
            let (draft, handling) =
                (telling.wrapped(wrapping, &url).into(), Handling { is_bulk: telling.is_bulk, all_clear });
            match self.add_message(commit, origin, draft, recipients, handling).await {
                Err(error) if error.code == Code::NobodyToReach => {}
                added => added?,
            }
        }
        Ok(())
    }
}

impl Telling {
    fn wrapped(&self, wrapping: Wrapping, service_url: &str) -> Notice {
        let is_xml = self.content_type.contains("xml");
        let container = || {
            alert::notification_message(
                service_url,
                &if is_xml { self.body.clone() } else { alert::text(&self.body) },
            )
        };
        let (content_type, body) = match wrapping {
            Wrapping::Container if is_xml => (XML, container()),
            Wrapping::Bare | Wrapping::Container => (self.content_type, self.body.clone()),
            Wrapping::Request(user) => {
                // No link can be set apart in a request, and an SMS carries only the short text.
                let short = if self.link.is_some() { &self.body } else { &self.short };
                ("text/xml; charset=utf-8", alert::do_notification(user, short, &container()))
            }
        };
        Notice {
            short: self.short.clone(),
            content_type: content_type.into(),
            body: body.into(),
            link: self.link.clone(),
        }
    }
}
