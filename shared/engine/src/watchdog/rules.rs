//! The stored alarm rules.

use serde::{Deserialize, Serialize};
use tocsin_core::access::Caller;
use tocsin_core::alarm::{AlarmKind, AlarmRule};
use tocsin_core::escalation::parse_channel;
use tocsin_core::{Error, Id, Result, Time, limits, text};
use tocsin_store::Key;

use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::{Record, check_size};
use crate::{Act, Engine};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamedRule {
    pub name: String,
    /// Silence is counted from here at the earliest.
    pub created: Time,
    pub rule: AlarmRule,
}

impl NamedRule {
    pub(crate) fn is_built_in(&self) -> bool {
        self.created == Time::default()
    }

    pub(super) fn meaning(&self) -> Id {
        let AlarmRule { kind, partner, notify, .. } = &self.rule;
        let parts = [
            self.created.to_string(),
            kind.to_string(),
            partner.clone().unwrap_or_default(),
            notify.join(","),
        ];
        Id::derived(&parts.each_ref().map(String::as_bytes))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Rules(Vec<NamedRule>);

/// These hold until somebody changes the rules.
impl Default for Rules {
    fn default() -> Self {
        let built_in = |kind: AlarmKind| NamedRule {
            name: kind.to_string(),
            created: Time::default(),
            rule: AlarmRule::new(kind),
        };
        Self(
            [AlarmKind::Tray, AlarmKind::Rejected, AlarmKind::Backlog, AlarmKind::Budget]
                .map(built_in)
                .into(),
        )
    }
}

impl Record for Rules {
    const COLLECTION: &'static str = "rules";

    fn key(&self) -> Key {
        Self::key_of(Id::default())
    }
}

impl Engine {
    pub async fn alarm_rules(&self, caller: &Caller) -> Result<Vec<NamedRule>> {
        caller.require_overseer()?;
        self.all_rules().await
    }

    pub async fn alarm_rule(&self, caller: &Caller, name: &str) -> Result<NamedRule> {
        let rules = self.alarm_rules(caller).await?;
        rules
            .into_iter()
            .find(|rule| rule.name.eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| Error::not_found("alarm rule"))
    }

    pub async fn put_alarm_rule(&self, caller: &Caller, name: &str, rule: AlarmRule) -> Result<()> {
        caller.require_overseer()?;
        let (name, mut rule) =
            (text::code(name).map_err(|error| error.at("name"))?, self.checked_rule(rule).await?);
        rule.partner = self.known_partner(rule.partner.as_deref()).await?;
        let put = |rules: Option<Rules>, commit: &mut Commit| {
            let Rules(mut rules) = rules.unwrap_or_default();
            match rules.iter_mut().find(|known| known.name == name) {
                Some(known) => known.rule = rule.clone(),
                None => rules.push(NamedRule { name: name.clone(), created: self.now(), rule: rule.clone() }),
            }
            limits::check("this Tocsin", rules.len(), limits::ALARM_RULES, "alarm rules")?;
            self.audit(commit, caller, Act::Changed, "rule", &name);
            let rules = Rules(rules);
            check_size("the set of alarm rules", &rules).map(|()| Some(rules))
        };
        self.update(&Rules::key_of(Id::default()), put).await.map(drop)
    }

    pub async fn delete_alarm_rule(&self, caller: &Caller, name: &str) -> Result<()> {
        let name = self.alarm_rule(caller, name).await?.name;
        let delete = |rules: Option<Rules>, commit: &mut Commit| {
            self.audit(commit, caller, Act::Removed, "rule", &name);
            Ok(Some(Rules(
                rules.unwrap_or_default().0.into_iter().filter(|rule| rule.name != name).collect(),
            )))
        };
        self.update(&Rules::key_of(Id::default()), delete).await?;
        self.stop_escalating(&name).await
    }

    /// In its stored spelling. Whether its partner exists is left to the caller.
    pub(crate) async fn checked_rule(&self, rule: AlarmRule) -> Result<AlarmRule> {
        let mut rule = rule.checked()?;
        rule.notify = self
            .known_recipients(&rule.notify)
            .await?
            .iter()
            .map(|recipient| recipient.id.to_string())
            .collect();
        self.require_channels(parse_channel(rule.channel.as_deref())?.into_iter().collect()).await?;
        rule.escalation = self.checked_steps(&rule.escalation).await?;
        Ok(rule)
    }

    pub(super) async fn all_rules(&self) -> Result<Vec<NamedRule>> {
        Ok(self.find::<Rules>(Id::default()).await?.unwrap_or_default().0)
    }
}
