//! The configured interfaces, and which of them an order belongs to.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::{Error, Id, Result, text};
use tocsin_orders::Interface;
use tocsin_store::Key;

use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::{Record, check_size, decode, unavailable};
use crate::{Act, Engine};

/// All in one item, since choosing one means looking at each.
#[derive(Default, Serialize, Deserialize)]
pub struct Interfaces(pub BTreeMap<String, Interface>);

impl Record for Interfaces {
    const COLLECTION: &'static str = "interfaces";

    fn key(&self) -> Key {
        Self::key_of(Id::default())
    }
}

impl Interfaces {
    /// The defaults, if it is not configured.
    pub fn get(&self, name: &str) -> &Interface {
        static DEFAULTS: std::sync::LazyLock<Interface> = std::sync::LazyLock::new(Interface::default);
        self.0.get(&name.to_ascii_lowercase()).unwrap_or(&DEFAULTS)
    }

    /// One that matches both ways comes first: some services use one action, or one element, for everything.
    pub fn choose(&self, action: &str, element: &str) -> String {
        let score = |name: &String, interface: &Interface| {
            let by_action = !action.is_empty()
                && interface.soap_action.as_deref().is_some_and(|own| own.trim_matches('"') == action);
            let own_element = interface.element.as_ref().unwrap_or(name);
            2 * u8::from(by_action)
                + u8::from(
                    own_element.rsplit(':').next().is_some_and(|own| own.eq_ignore_ascii_case(element)),
                )
        };
        let best = self
            .0
            .iter()
            .rev()
            .map(|(name, interface)| (score(name, interface), name))
            .max_by_key(|&(score, _)| score);
        best.filter(|&(score, _)| score > 0)
            .map_or_else(|| text::shorten(element, 64), |(_, name)| name.clone())
    }
}

impl Engine {
    pub async fn interfaces(&self, caller: &Caller) -> Result<BTreeMap<String, Interface>> {
        caller.require(Scope::Operator)?;
        Ok(self.current_interfaces().await?.0.clone())
    }

    /// Sets each that is given, and removes each that is given as none; all of it, or nothing.
    pub async fn change_interfaces(
        &self,
        caller: &Caller,
        changes: &BTreeMap<String, Option<Interface>>,
    ) -> Result<()> {
        caller.require(Scope::Admin)?;
        let change = |interfaces: Option<Interfaces>, commit: &mut Commit| {
            let mut interfaces = interfaces.unwrap_or_default();
            for (name, interface) in changes {
                let name = text::code(name).map_err(|error| error.at("name"))?;
                let within = |error: Error| Error {
                    place: Some(format!("{name}.{}", error.place.as_deref().unwrap_or("*"))),
                    ..error
                };
                interface.as_ref().map(Interface::check).transpose().map_err(within)?;
                interfaces.0.remove(&name);
                interfaces.0.extend(interface.clone().map(|interface| (name, interface)));
            }
            let act = if changes.values().all(Option::is_none) { Act::Removed } else { Act::Changed };
            self.audit(
                commit,
                caller,
                act,
                "interface",
                &text::shorten(&Vec::from_iter(changes.keys().cloned()).join(", "), 500),
            );
            check_size("the interfaces", &interfaces).map(|()| Some(interfaces))
        };
        self.update(&Interfaces::default().key(), change).await.map(drop)
    }

    /// Read every time, so that a change holds at once everywhere; decoded only when it has changed.
    pub(super) async fn current_interfaces(&self) -> Result<Arc<Interfaces>> {
        let Some(item) = self.ports.store.get(&Interfaces::default().key()).await.map_err(unavailable)?
        else {
            return Ok(Arc::default());
        };
        let mut remembered = self.relay.interfaces.lock();
        match &*remembered {
            Some((version, interfaces)) if *version == item.version => Ok(interfaces.clone()),
            _ => Ok(remembered.insert((item.version, Arc::new(decode(item)?.record))).1.clone()),
        }
    }
}
