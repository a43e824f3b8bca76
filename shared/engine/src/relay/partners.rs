//! Partners: the systems that send and receive work orders.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope, new_key};
use tocsin_core::endpoint::{http_url, url_without_credentials};
use tocsin_core::guard::AddressGuard;
use tocsin_core::text::{self, quoted};
use tocsin_core::{Code, Error, Id, Result, Time, limits};
use tocsin_orders::{Call, check_header};
use tocsin_store::{Expect, Key, Range};
use utoipa::ToSchema;

use super::wsdl::Description;
use crate::gateway::url_or_stored;
use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::{Record, check_size};
use crate::{Act, ApiKey, Engine, NewKey};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PartnerSettings {
    pub name: String,
    /// Where its orders go. A partner that only sends needs none.
    pub url: Option<String>,
    /// The URL for each interface that is not served at `url`.
    pub interface_urls: BTreeMap<String, String>,
    /// Sent as Basic authentication.
    pub username: Option<String>,
    /// Never shown. Leave it out to keep the one that is stored.
    pub password: Option<String>,
    /// Sent with every order, such as an API key. The values are shown as `***`, which also keeps one as it is.
    pub headers: BTreeMap<String, String>,
    /// The codes of the partners that it may send to, or `*` for all. None, if not given.
    pub may_send_to: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Partner {
    pub code: String,
    pub created: Time,
    pub settings: PartnerSettings,
}

impl Record for Partner {
    const COLLECTION: &'static str = "partners";

    fn key(&self) -> Key {
        Key::new(Self::COLLECTION, &self.code)
    }
}

/// When an order last came from a partner, to within half a tick.
#[derive(Serialize, Deserialize)]
struct Heard {
    partner: String,
    at: Time,
}

impl Record for Heard {
    const COLLECTION: &'static str = "heard";

    fn key(&self) -> Key {
        Key::new(Self::COLLECTION, &self.partner)
    }
}

impl Partner {
    pub(crate) fn id_of(code: &str) -> Id {
        Id::derived(&[b"partner", code.as_bytes()])
    }

    pub(crate) fn may_send_to(&self, code: &str) -> bool {
        self.settings.may_send_to.iter().any(|allowed| allowed == code || allowed == "*")
    }

    pub(crate) fn url_for(&self, interface: &str) -> Result<&String> {
        let url =
            self.settings.interface_urls.get(&interface.to_ascii_lowercase()).or(self.settings.url.as_ref());
        url.ok_or_else(|| Error::new(Code::NobodyToReach, format!("the partner {} has no URL", self.code)))
    }

    /// A GET of `url` with the partner's credentials.
    pub(crate) fn call(&self, url: &str) -> Call {
        let PartnerSettings { username, password, headers, .. } = self.settings.clone();
        Call {
            url: url.into(),
            headers,
            basic: username.map(|username| (username, password.unwrap_or_default())),
            body: None,
        }
    }

    fn without_credentials(mut self) -> Self {
        let settings = &mut self.settings;
        settings.password = None;
        settings.headers.values_mut().for_each(|value| *value = "***".into());
        settings
            .url
            .iter_mut()
            .chain(settings.interface_urls.values_mut())
            .for_each(|url| *url = url_without_credentials(url));
        self
    }
}

impl PartnerSettings {
    /// These settings in their stored spelling, with the secrets that they leave out taken from `old`.
    pub(crate) fn replacing(&self, old: &Self, code: &str) -> Result<Self> {
        let url = |typed: &str, stored: Option<&String>| {
            limits::check("the URL", typed.len(), limits::ADDRESS_BYTES, "bytes")?;
            let url = http_url(&url_or_stored(typed, stored.map_or("", String::as_str)))?;
            AddressGuard::intranet().check_url(&url).map(|()| String::from(url))
        };
        let interface_url = |(name, typed): (&String, &String)| {
            let name = text::code(name)?;
            url(typed, old.interface_urls.get(&name)).map(|url| (name, url))
        };
        let header = |(name, value): (&String, &String)| {
            let name = text::code(name)?;
            if ["host", "content-length", "content-type", "transfer-encoding", "connection", "soapaction"]
                .contains(&name.as_str())
            {
                return Err(Error::invalid(format!("Tocsin sets the header {name} itself")));
            }
            let value = old.headers.get(&name).filter(|_| value == "***").unwrap_or(value);
            check_header(value).map(|()| (name, value.clone()))
        };
        let receiver = |code: &String| if code.trim() == "*" { Ok("*".into()) } else { text::code(code) };
        let name = text::name(&self.name).map_err(|error| error.at("name"))?;
        Ok(Self {
            name: if name.is_empty() { code.into() } else { name },
            url: self
                .url
                .as_deref()
                .map(|typed| url(typed, old.url.as_ref()))
                .transpose()
                .map_err(|error| error.at("url"))?,
            interface_urls: self
                .interface_urls
                .iter()
                .map(interface_url)
                .collect::<Result<_>>()
                .map_err(|error| error.at("interface_urls"))?,
            username: self.username.clone(),
            password: self
                .password
                .clone()
                .or(old.password.clone().filter(|_| old.username == self.username)),
            headers: self
                .headers
                .iter()
                .map(header)
                .collect::<Result<_>>()
                .map_err(|error| error.at("headers"))?,
            may_send_to: self
                .may_send_to
                .iter()
                .map(receiver)
                .collect::<Result<_>>()
                .map_err(|error| error.at("may_send_to"))?,
        })
    }
}

impl Engine {
    /// A new partner gets a key of its own, which is returned this once.
    pub async fn put_partner(
        &self,
        caller: &Caller,
        code: &str,
        settings: &PartnerSettings,
    ) -> Result<(Partner, Option<String>)> {
        caller.require(Scope::Admin)?;
        let (code, secret, now) =
            (text::code(code).map_err(|error| error.at("code"))?, new_key(), self.now());
        let others = self.all_partners().await?.iter().filter(|partner| partner.code != code).count();
        limits::check("this Tocsin", others + 1, limits::PARTNERS, "partners")?;
        let is_new = std::sync::atomic::AtomicBool::new(false);
        let replace = |old: Option<Partner>, commit: &mut Commit| {
            is_new.store(old.is_none(), std::sync::atomic::Ordering::Relaxed);
            if old.is_none() {
                let key =
                    NewKey { name: code.clone(), scopes: vec![Scope::Relay], partner: Some(code.clone()) };
                commit.put(&ApiKey::new(&secret, key, now)?, Expect::Absent);
            }
            self.audit(
                commit,
                caller,
                if old.is_none() { Act::Created } else { Act::Changed },
                "partner",
                &code,
            );
            let (created, old) =
                old.map_or((now, PartnerSettings::default()), |old| (old.created, old.settings));
            let partner = Partner { code: code.clone(), created, settings: settings.replacing(&old, &code)? };
            check_size("the partner", &partner).map(|()| Some(partner))
        };
        let partner = self
            .update(&Key::new(Partner::COLLECTION, &code), replace)
            .await?
            .ok_or_else(|| Error::not_found("partner"))?;
        Ok((partner.without_credentials(), is_new.into_inner().then_some(secret)))
    }

    /// Those that the caller oversees, without their credentials, in order of code.
    pub async fn partners(&self, caller: &Caller) -> Result<Vec<Partner>> {
        caller.require(Scope::Operator)?;
        let partners =
            self.all_partners().await?.into_iter().filter(|partner| caller.oversees(&partner.code));
        Ok(partners.map(Partner::without_credentials).collect())
    }

    pub async fn partner(&self, caller: &Caller, code: &str) -> Result<Partner> {
        caller.require(Scope::Operator)?;
        let partner = self.find_partner(code).await?.filter(|partner| caller.oversees(&partner.code));
        partner.map(Partner::without_credentials).ok_or_else(|| Error::not_found("partner"))
    }

    /// Every partner's name by its code. Anyone who sees an order sees who it is between.
    pub async fn partner_names(&self) -> Result<BTreeMap<String, String>> {
        Ok(self
            .all_partners()
            .await?
            .into_iter()
            .map(|partner| (partner.code, partner.settings.name))
            .collect())
    }

    /// Its keys are revoked. Orders to it stay, and fail until it is back or they are discarded.
    pub async fn delete_partner(&self, caller: &Caller, code: &str) -> Result<()> {
        caller.require(Scope::Admin)?;
        let partner = self.partner(caller, code).await?;
        for key in self.all_keys().await? {
            if key.revoked.is_none() && key.partner.as_ref() == Some(&partner.code) {
                self.revoke_key(caller, &key.id().to_string()).await?;
            }
        }
        let mut commit = Commit::default();
        for collection in [Partner::COLLECTION, Heard::COLLECTION, Description::COLLECTION] {
            commit.delete(Key::new(collection, &partner.code), Expect::Anything);
        }
        self.audit(&mut commit, caller, Act::Removed, "partner", &partner.code);
        self.commit_new(commit).await
    }

    pub(crate) async fn all_partners(&self) -> Result<Vec<Partner>> {
        self.query_all(Range::of(Partner::COLLECTION)).await
    }

    pub(crate) async fn find_partner(&self, code: &str) -> Result<Option<Partner>> {
        let Ok(code) = text::code(code) else { return Ok(None) };
        Ok(self.load(&Key::new(Partner::COLLECTION, code)).await?.map(|stored| stored.record))
    }

    /// The code in its stored spelling, if one is given.
    pub(crate) async fn known_partner(&self, code: Option<&str>) -> Result<Option<String>> {
        let Some(code) = code else { return Ok(None) };
        let unknown =
            || Error::invalid(format!("there is no partner with the code {}", quoted(code))).at("partner");
        Ok(Some(self.find_partner(code).await?.ok_or_else(unknown)?.code))
    }

    pub(crate) async fn last_heard(&self) -> Result<BTreeMap<String, Time>> {
        let heard = self.query_all::<Heard>(Range::of(Heard::COLLECTION)).await?;
        Ok(heard.into_iter().map(|heard| (heard.partner, heard.at)).collect())
    }

    /// Writes seldom, so that a busy partner's item is not written by all its traffic.
    pub(super) async fn note_heard(&self, partner: &str) {
        let at = self.now();
        {
            let mut heard = self.relay.heard.lock();
            if heard.get(partner).is_some_and(|&last| at < last + self.config.tick / 2) {
                return;
            }
            heard.insert(partner.into(), at);
        }
        if self.commit(Commit::of(&Heard { partner: partner.into(), at }, Expect::Anything)).await.is_err() {
            self.relay.heard.lock().remove(partner);
        }
    }
}
