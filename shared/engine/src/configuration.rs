//! Bringing the partners, interfaces and alarm rules in line with one description of them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::alarm::AlarmRule;
use tocsin_core::{Code, Error, Result, limits, text};
use tocsin_orders::Interface;
use tocsin_store::Index;
use utoipa::ToSchema;

use crate::delivery::partition;
use crate::mechanisms::record::check_size;
use crate::relay::Interfaces;
use crate::{Engine, Partner, PartnerSettings};

/// A section that is left out stays as it is.
#[derive(Default, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Configuration {
    pub partners: Option<BTreeMap<String, PartnerSettings>>,
    pub interfaces: Option<BTreeMap<String, Interface>>,
    pub alarm_rules: Option<BTreeMap<String, AlarmRule>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Added,
    Changed,
    Removed,
    Unchanged,
    /// It is stored but not described, and stays.
    Unlisted,
}

#[derive(Serialize, ToSchema)]
pub struct Difference {
    pub section: String,
    pub name: String,
    pub effect: Effect,
    /// The names of the settings that change.
    pub settings: Vec<String>,
    /// A new partner's key, shown this once.
    pub key: Option<String>,
}

/// One section as it is stored, and as it is to be.
struct Section<T> {
    name: &'static str,
    stored: BTreeMap<String, T>,
    wanted: BTreeMap<String, T>,
    is_described: bool,
    /// Those that are stored and not wanted, if they are to go.
    pruned: BTreeSet<String>,
}

impl<T: Serialize + Clone> Section<T> {
    fn new(
        name: &'static str,
        stored: BTreeMap<String, T>,
        described: Option<BTreeMap<String, T>>,
        prunes: bool,
    ) -> Result<Self> {
        let is_described = described.is_some();
        let mut section =
            Self { name, stored, wanted: BTreeMap::new(), is_described, pruned: BTreeSet::new() };
        for (typed, value) in described.unwrap_or_default() {
            let code = text::code(&typed).map_err(|error| error.at(name))?;
            if section.wanted.insert(code.clone(), value).is_some() {
                return Err(within(
                    name,
                    &code,
                    Error::invalid("it is there twice; letter case makes no difference"),
                ));
            }
        }
        let unlisted = section.stored.keys().filter(|name| !section.wanted.contains_key(*name));
        section.pruned = unlisted.filter(|_| prunes && is_described).cloned().collect();
        Ok(section)
    }

    fn result(&self) -> BTreeMap<String, T> {
        let kept = self.stored.iter().filter(|(name, _)| !self.pruned.contains(*name));
        kept.chain(&self.wanted).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    fn differences(&self) -> Vec<Difference> {
        let mut names: Vec<&String> = self.wanted.keys().collect();
        names.extend(self.stored.keys().filter(|name| self.is_described && !self.wanted.contains_key(*name)));
        let difference = |name: &String| {
            let mut settings = Vec::new();
            let effect = match (self.stored.get(name), self.wanted.get(name)) {
                (None, _) => Effect::Added,
                (_, None) if self.pruned.contains(name) => Effect::Removed,
                (_, None) => Effect::Unlisted,
                (Some(old), Some(new)) => {
                    let (old, new) = (serde_json::json!(old), serde_json::json!(new));
                    let changed =
                        new.as_object().into_iter().flatten().filter(|(key, value)| old[key] != **value);
                    settings.extend(changed.map(|(key, _)| key.clone()));
                    if settings.is_empty() { Effect::Unchanged } else { Effect::Changed }
                }
            };
            Difference { section: self.name.into(), name: name.clone(), effect, settings, key: None }
        };
        names.into_iter().map(difference).collect()
    }
}

fn within(section: &str, name: &str, error: Error) -> Error {
    let place = [Some(section), Some(name), error.place.as_deref()].into_iter().flatten().collect::<Vec<_>>();
    Error { place: Some(place.join(".")), ..error }
}

impl Engine {
    /// All of it is checked before any is stored. With `prunes`, what a section does not list is removed.
    pub async fn configure(
        &self,
        caller: &Caller,
        described: Configuration,
        prunes: bool,
        is_dry_run: bool,
    ) -> Result<Vec<Difference>> {
        caller.require(Scope::Admin)?;
        let partners = self.all_partners().await?.into_iter().map(|partner| (partner.code, partner.settings));
        let all_rules = self.alarm_rules(caller).await?;
        let rules = all_rules.iter().cloned().map(|named| (named.name, named.rule));
        let mut partners = Section::new("partners", partners.collect(), described.partners, prunes)?;
        let interfaces =
            Section::new("interfaces", self.interfaces(caller).await?, described.interfaces, prunes)?;
        let mut rules = Section::new("alarm_rules", rules.collect(), described.alarm_rules, prunes)?;
        // A file that never mentions them must not silence the alarms that exist from the start.
        all_rules
            .iter()
            .filter(|named| named.is_built_in())
            .for_each(|named| _ = rules.pruned.remove(&named.name));
        self.require_no_failing_orders(&partners.pruned).await?;
        self.check_sections(&mut partners, &interfaces, &mut rules).await?;

        let (mut of_partners, of_interfaces, of_rules) =
            (partners.differences(), interfaces.differences(), rules.differences());
        if !is_dry_run {
            let is_due =
                |one: &&Difference| matches!(one.effect, Effect::Added | Effect::Changed | Effect::Removed);
            let changes = of_interfaces.iter().filter(is_due);
            let changes: BTreeMap<_, _> =
                changes.map(|one| (one.name.clone(), interfaces.wanted.get(&one.name).cloned())).collect();
            if !changes.is_empty() {
                self.change_interfaces(caller, &changes).await?;
            }
            // Removals come first in each section, so that a limit that the result keeps is kept all the way.
            for one in of_partners.iter().filter(|one| one.effect == Effect::Removed) {
                self.delete_partner(caller, &one.name).await?;
            }
            for one in
                of_partners.iter_mut().filter(|one| matches!(one.effect, Effect::Added | Effect::Changed))
            {
                one.key = self.put_partner(caller, &one.name, &partners.wanted[&one.name]).await?.1;
            }
            for one in of_rules.iter().rev().filter(is_due) {
                match rules.wanted.get(&one.name) {
                    Some(rule) => self.put_alarm_rule(caller, &one.name, rule.clone()).await?,
                    None => self.delete_alarm_rule(caller, &one.name).await?,
                }
            }
        }
        Ok([of_partners, of_interfaces, of_rules].into_iter().flatten().collect())
    }

    async fn require_no_failing_orders(&self, leaving: &BTreeSet<String>) -> Result<()> {
        for partition in [partition::TRAY, partition::NOT_IN_TRAY] {
            if let Some(code) = self
                .count_by_partner(Index::Standing, partition)
                .await?
                .keys()
                .find(|code| leaving.contains(*code))
            {
                let detail = "orders still wait for it; resend or discard them before it is pruned";
                return Err(within("partners", code, Error::new(Code::Conflict, detail)));
            }
        }
        Ok(())
    }

    /// Also puts what is wanted into its stored spelling, so that it can be compared.
    async fn check_sections(
        &self,
        partners: &mut Section<PartnerSettings>,
        interfaces: &Section<Interface>,
        rules: &mut Section<AlarmRule>,
    ) -> Result<()> {
        for (code, settings) in &mut partners.wanted {
            let old = partners.stored.get(code).cloned().unwrap_or_default();
            let placed = |error| within(partners.name, code, error);
            *settings = settings.replacing(&old, code).map_err(placed)?;
            let partner = Partner { code: code.clone(), created: self.now(), settings: settings.clone() };
            check_size("the partner", &partner).map_err(placed)?;
        }
        let codes = partners.result();
        let unknown =
            |code: &str, place| Error::invalid(format!("there would be no partner {code}")).at(place);
        for (code, settings) in &partners.wanted {
            if let Some(to) = settings.may_send_to.iter().find(|to| *to != "*" && !codes.contains_key(*to)) {
                return Err(within(partners.name, code, unknown(to, "may_send_to")));
            }
        }
        for (name, interface) in &interfaces.wanted {
            interface.check().map_err(|error| within(interfaces.name, name, error))?;
        }
        for (name, rule) in &mut rules.wanted {
            *rule = self.checked_rule(rule.clone()).await.map_err(|error| within(rules.name, name, error))?;
        }
        for (name, rule) in rules.result() {
            let is_concerned =
                |code: &String| rules.wanted.contains_key(&name) || partners.pruned.contains(code);
            if let Some(code) = rule.partner.filter(|code| !codes.contains_key(code) && is_concerned(code)) {
                return Err(within(rules.name, &name, unknown(&code, "partner")));
            }
        }
        limits::check("this Tocsin", codes.len(), limits::PARTNERS, "partners")?;
        limits::check("this Tocsin", rules.result().len(), limits::ALARM_RULES, "alarm rules")?;
        check_size("the interfaces", &Interfaces(interfaces.result()))
    }
}
