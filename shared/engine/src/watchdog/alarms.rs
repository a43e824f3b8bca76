//! Raising, repeating and clearing alarms.
//!
//! An alarm's state and its message are stored in one version-checked commit, so overlapping ticks and restarts
//! cannot double it. The tick then delivers the message itself, so that it gets out while the queue is jammed.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::alarm::{AlarmKind, AlarmRule, Count};
use tocsin_core::escalation::parse_channel;
use tocsin_core::text::PLAIN_TEXT;
use tocsin_core::{Code, Error, Id, Result, Time};
use tocsin_store::Key;

use super::NamedRule;
use super::measure::Measurements;
use crate::follow_up::{FollowUp, Prod};
use crate::mechanisms::commit::{Commit, unchanged};
use crate::mechanisms::record::{Record, Stored};
use crate::messages::{Origin, Purpose};
use crate::trouble::Counts;
use crate::{Draft, Engine, Recipient};

const NAMED_PARTNERS: usize = 3;
const REMEMBERED_MESSAGES: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActiveAlarm {
    pub rule: String,
    pub kind: AlarmKind,
    pub since: Time,
    /// By partner, with the empty code for the rest; for a budget, by channel.
    pub counts: BTreeMap<String, usize>,
    /// None while there has been nobody to tell.
    pub last_told: Option<Time>,
}

impl ActiveAlarm {
    pub fn count(&self) -> Count {
        Count(self.counts.values().sum())
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct AlarmState {
    rule: String,
    /// Stands for what the rule watched and whom it told. An alarm does not outlive a change of those.
    meaning: Id,
    active: Option<ActiveAlarm>,
    /// The deliveries that a `failures` alarm has counted. It lasts until they are resolved.
    counted: Vec<String>,
    /// The latest alarm or all-clear, until none of its deliveries has an attempt ahead.
    outgoing: Option<Id>,
    /// The latest messages that said what holds now. When that changes, they must not arrive after the news.
    said: Vec<Id>,
    /// The escalation of the alarm that is active.
    thread: Option<Id>,
}

impl Record for AlarmState {
    const COLLECTION: &'static str = "alarms";

    fn key(&self) -> Key {
        Key::new(Self::COLLECTION, &self.rule)
    }
}

impl Engine {
    /// Tells a rule's recipients that this is a test, and returns the message's id.
    pub async fn test_alarm_rule(&self, caller: &Caller, name: &str) -> Result<Id> {
        let NamedRule { name, rule, .. } = self.alarm_rule(caller, name).await?;
        let text = rule.language.pick(
            format!("Tocsin test. You are told of the alarm '{name}'."),
            format!("Tocsin测试：告警“{name}”会通知到您。"),
        );
        let mut commit = Commit::default();
        let message = self.add_alarm(&mut commit, &rule, self.alarm_draft(&rule, text)).await?;
        let message = message.ok_or_else(|| {
            Error::new(Code::NobodyToReach, "the rule names nobody who has an endpoint").at("notify")
        })?;
        self.commit_new(commit).await.map(|()| message)
    }

    /// One rule's failure does not keep the others from being looked at.
    pub(crate) async fn watch(&self) -> Result<()> {
        let (rules, measurements) = (self.all_rules().await?, Measurements::default());
        join_all(rules.iter().map(|rule| self.watch_rule(rule, &measurements))).await.into_iter().collect()
    }

    /// The alarms that concern the caller, and the rules that would tell nobody.
    pub async fn alarm_summary(&self, caller: &Caller) -> Result<(Vec<ActiveAlarm>, Vec<NamedRule>)> {
        caller.require(Scope::Operator)?;
        let rules: Vec<NamedRule> =
            self.all_rules().await?.into_iter().filter(|named| !named.rule.disabled).collect();
        let keys: Vec<Key> = rules.iter().map(|rule| Key::new(AlarmState::COLLECTION, &rule.name)).collect();
        let mut alarms: Vec<ActiveAlarm> = self
            .load_many::<AlarmState>(&keys)
            .await?
            .into_iter()
            .flatten()
            .filter_map(|state| state.active)
            .collect();
        alarms.iter_mut().for_each(|alarm| alarm.counts.retain(|partner, _| caller.oversees(partner)));
        alarms.retain(|alarm| !alarm.counts.is_empty());
        let mut untold = Vec::new();
        for named in rules {
            if named.rule.escalation.is_empty() && self.told_by(&named.rule).await?.is_empty() {
                untold.push(named);
            }
        }
        Ok((alarms, untold))
    }

    /// For a rule that is gone.
    pub(super) async fn stop_escalating(&self, rule: &str) -> Result<()> {
        let stop = |state: Option<AlarmState>, commit: &mut Commit| {
            let Some((thread, state)) = state.and_then(|state| Some((state.thread?, state))) else {
                return Ok(None);
            };
            Prod::stop(self, commit, thread);
            Ok(Some(AlarmState { thread: None, ..state }))
        };
        self.update(&Key::new(AlarmState::COLLECTION, rule), stop).await.map(drop)
    }

    async fn watch_rule(&self, named: &NamedRule, measurements: &Measurements) -> Result<()> {
        // The state is read first, so that a tick whose counts have gone stale loses the race to write it.
        let stored = self.load::<AlarmState>(&Key::new(AlarmState::COLLECTION, &named.name)).await?;
        let (old, mut version) = stored.map(|Stored { record, version }| (record, version)).unzip();
        let quiet = AlarmState {
            rule: named.name.clone(),
            meaning: named.meaning(),
            active: None,
            counted: Vec::new(),
            outgoing: None,
            said: Vec::new(),
            thread: None,
        };
        let old = old.unwrap_or(quiet.clone());
        let holds = old.meaning == quiet.meaning && !named.rule.disabled;
        let (mut state, mut commit) = (if holds { old.clone() } else { quiet }, Commit::default());
        if let Some(thread) = old.thread.filter(|_| !holds) {
            Prod::stop(self, &mut commit, thread);
        }
        if !named.rule.disabled {
            let counts = measurements.of(self, named, &mut state.counted).await?;
            self.advance(&mut state, &mut commit, named, counts).await?;
        }
        if state.active.is_none() {
            state.counted.clear();
        }
        let mut outdated = Vec::new();
        if let Some(message) = state.outgoing.filter(|_| state.outgoing != old.outgoing) {
            if state.active.is_some() != old.active.is_some() {
                outdated = std::mem::take(&mut state.said);
            }
            state.said.insert(0, message);
            state.said.truncate(REMEMBERED_MESSAGES);
        }
        let mut wakes = Vec::new();
        if state != old {
            version = Some(commit.put(&state, unchanged(version)));
            match self.apply(commit).await? {
                (true, unsent) => wakes = unsent,
                (false, _) => return Ok(()),
            }
        }
        for message in outdated {
            self.call_off(message).await?;
        }
        // The queue hears of these only afterwards: it may be what is broken.
        let is_through = match state.outgoing {
            Some(message) => !self.push_through(message).await?,
            None => false,
        };
        if let Some(thread) = state.thread {
            self.push_thread(thread).await?;
        }
        if is_through {
            self.commit(Commit::of(&AlarmState { outgoing: None, ..state }, unchanged(version))).await?;
        }
        self.wake(wakes).await;
        Ok(())
    }

    async fn advance(
        &self,
        state: &mut AlarmState,
        commit: &mut Commit,
        named: &NamedRule,
        counts: Counts,
    ) -> Result<()> {
        let (rule, now) = (&named.rule, self.now());
        let count: usize = counts.values().sum();
        // An alarm about deliveries lasts until the last of them is resolved, so it does not flap at its threshold.
        let lasts = state.active.is_some() && count > 0;
        if count <= rule.threshold() && !lasts {
            if let Some(ended) = state.active.take().filter(|alarm| alarm.last_told.is_some()) {
                let text = rule.kind.all_clear_text(rule.language, &self.names_in(&ended.counts).await?);
                let draft = self.alarm_draft(rule, text);
                if let Some(thread) = state.thread.take() {
                    Prod::clear(self, commit, thread, (Id::new(now), (&draft).into()), None);
                }
                state.outgoing = self.add_alarm(commit, rule, draft).await?;
            }
            return Ok(());
        }
        let new = || ActiveAlarm {
            rule: named.name.clone(),
            kind: rule.kind,
            since: now,
            counts: Counts::new(),
            last_told: None,
        };
        let alarm = state.active.get_or_insert_with(new);
        // Another partner in trouble is news, and does not wait for the repeat.
        let is_news = counts.keys().any(|partner| !alarm.counts.contains_key(partner));
        alarm.counts = counts;
        let is_due =
            alarm.last_told.is_none_or(|told| rule.repeat().is_ok_and(|repeat| told + repeat <= now));
        let may_disturb =
            rule.kind != AlarmKind::Silence || rule.hours(&self.config.time_zone)?.contains(now);
        if (is_due || is_news) && may_disturb {
            let text =
                rule.kind.alarm_text(rule.language, alarm.count(), &self.names_in(&alarm.counts).await?);
            // An alarm escalates once, however often it is repeated.
            let follow_up = FollowUp::of_steps(if state.thread.is_none() { &rule.escalation } else { &[] });
            let escalates = !follow_up.is_empty();
            if let Some(message) =
                self.add_alarm(commit, rule, Draft { follow_up, ..self.alarm_draft(rule, text) }).await?
            {
                state.thread = state.thread.or(escalates.then_some(message));
                (alarm.last_told, state.outgoing) = (Some(now), Some(message));
            }
        }
        Ok(())
    }

    async fn names_in(&self, counts: &Counts) -> Result<Vec<String>> {
        let (mut codes, mut names) = (counts.keys().filter(|code| !code.is_empty()), Vec::new());
        for code in codes.by_ref().take(NAMED_PARTNERS) {
            names.push(self.find_partner(code).await?.map_or(code.clone(), |partner| partner.settings.name));
        }
        names.extend(codes.next().map(|_| "...".into()));
        Ok(names)
    }

    /// The rule's recipients that still exist and lead somewhere.
    async fn told_by(&self, rule: &AlarmRule) -> Result<Vec<Recipient>> {
        let mut told = Vec::new();
        for recipient in self.remaining_recipients(&rule.notify).await? {
            if self.leads_somewhere(&recipient, parse_channel(rule.channel.as_deref())?).await? {
                told.push(recipient);
            }
        }
        Ok(told)
    }

    fn alarm_draft(&self, rule: &AlarmRule, short: String) -> Draft {
        let link = self.config.url.as_ref().map(|url| format!("{url}/console/{}", rule.kind.page()));
        let body = format!("{short}\n{}", link.as_deref().unwrap_or_default()).into();
        Draft { short, content_type: PLAIN_TEXT.into(), body, link, ..Draft::default() }
    }

    /// None if there is nobody to tell.
    async fn add_alarm(&self, commit: &mut Commit, rule: &AlarmRule, draft: Draft) -> Result<Option<Id>> {
        let recipients = self.told_by(rule).await?;
        if recipients.is_empty() && draft.follow_up.is_empty() {
            return Ok(None);
        }
        let origin = Origin {
            only: parse_channel(rule.channel.as_deref())?,
            ..Origin::new(Purpose::Alarm, Id::default(), self.now())
        };
        self.add_followed_message(commit, origin, draft, &recipients).await.map(|()| Some(origin.message))
    }
}
