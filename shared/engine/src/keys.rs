//! Keys: making, checking and revoking them.

use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, KeyHash, Scope, new_key};
use tocsin_core::{Code, Error, Id, Result, Time, text};
use tocsin_store::{Expect, Key, Page, Range};

use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::Record;
use crate::{Act, Engine, PageRequest, Partner, User};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApiKey {
    hash: KeyHash,
    pub name: String,
    pub scopes: Vec<Scope>,
    pub partner: Option<String>,
    pub created: Time,
    pub revoked: Option<Time>,
    #[serde(default)]
    is_first: bool,
}

#[derive(Clone, Debug, Default)]
pub struct NewKey {
    pub name: String,
    pub scopes: Vec<Scope>,
    /// The partner that a relay key sends as, or that an operator's key is limited to.
    pub partner: Option<String>,
}

impl ApiKey {
    pub(crate) fn new(
        secret: &str,
        NewKey { name, mut scopes, partner }: NewKey,
        created: Time,
    ) -> Result<Self> {
        scopes.sort();
        scopes.dedup();
        match (&scopes[..], &partner) {
            ([], _) => Err(Error::invalid("a key needs at least one scope").at("scopes")),
            ([Scope::Admin, ..], Some(_)) => {
                Err(Error::invalid("an admin's key cannot be limited to a partner").at("partner"))
            }
            ([.., Scope::Relay], None) => {
                Err(Error::new(Code::MissingValue, "a relay key needs the partner that it sends as")
                    .at("partner"))
            }
            _ => {
                let name = text::name(&name).map_err(|error| error.at("name"))?;
                Ok(Self {
                    hash: KeyHash::of(secret),
                    name,
                    scopes,
                    partner,
                    created,
                    revoked: None,
                    is_first: false,
                })
            }
        }
    }

    /// A partner's keys share one owner, so that a new key sees what the old one sent.
    fn into_caller(self) -> Caller {
        let sends_as = self.partner.as_deref().filter(|_| self.scopes.contains(&Scope::Relay));
        Caller {
            id: sends_as.map_or(self.id(), Partner::id_of),
            relay_key: sends_as.map(|_| self.id()),
            name: format!("key {}", if self.name.is_empty() { self.id().to_string() } else { self.name }),
            scopes: self.scopes,
            partner: self.partner,
        }
    }

    pub fn id(&self) -> Id {
        self.hash.id()
    }
}

impl Record for ApiKey {
    const COLLECTION: &'static str = "keys";

    fn key(&self) -> Key {
        Self::key_of(self.id())
    }
}

impl Engine {
    /// Reads the key every time, so that a revocation holds at once on every instance.
    pub async fn authenticate(&self, hash: KeyHash) -> Result<Caller> {
        if self.config.admin_key == Some(hash) {
            // Not the hash's id: a person chose this key, so it may be weak, and may change.
            return Ok(Caller::admin("admin key"));
        }
        match self.find::<ApiKey>(hash.id()).await? {
            Some(key) if key.hash == hash && key.revoked.is_none() => Ok(key.into_caller()),
            _ => Err(Error::new(Code::Unauthenticated, "the key is unknown or revoked")),
        }
    }

    /// Returns the key's text as well, which is stored nowhere.
    pub async fn create_key(&self, caller: &Caller, mut new: NewKey) -> Result<(ApiKey, String)> {
        caller.require(Scope::Admin)?;
        let secret = new_key();
        new.partner = self.known_partner(new.partner.as_deref()).await?;
        let key = ApiKey::new(&secret, new, self.now())?;
        let mut commit = Commit::of(&key, Expect::Absent);
        self.audit(&mut commit, caller, Act::Created, "key", &key.name);
        self.commit_new(commit).await.map(|()| (key, secret))
    }

    /// Whether there has never been an admin's key. A revoked one counts, so a restart does not undo a revocation.
    pub async fn needs_first_key(&self) -> Result<bool> {
        if self.config.admin_key.is_some() {
            return Ok(false);
        }
        let keys = self.all_keys().await?;
        Ok(!keys.iter().any(|key| key.scopes.contains(&Scope::Admin)))
    }

    /// For whoever has the store itself. It revokes the key that was stored this way before.
    pub async fn store_first_key(&self, secret: &str) -> Result<()> {
        let new = NewKey { name: "first admin".into(), scopes: vec![Scope::Admin], partner: None };
        let key = ApiKey { is_first: true, ..ApiKey::new(secret, new, self.now())? };
        let mut commit = Commit::of(&key, Expect::Absent);
        let keys = self.all_keys().await?;
        for lost in keys.into_iter().filter(|key| key.is_first && key.revoked.is_none()) {
            commit.put(&ApiKey { revoked: Some(self.now()), ..lost }, Expect::Anything);
            self.audit(&mut commit, &Caller::admin("command line"), Act::Changed, "key", &key.name);
        }
        self.commit_new(commit).await
    }

    pub async fn list_keys(&self, caller: &Caller, page: PageRequest) -> Result<Page<ApiKey>> {
        caller.require(Scope::Admin)?;
        self.fill_page(None, Range::of(ApiKey::COLLECTION), page, |key: &ApiKey| Some(key.name.len())).await
    }

    /// Those that are not revoked.
    pub async fn keys_with(&self, caller: &Caller, scope: Scope) -> Result<Vec<Caller>> {
        caller.require_overseer()?;
        let admin = self.config.admin_key.map(|_| Caller::admin("admin key"));
        Ok(self.live_keys().await?.chain(admin).filter(|key| key.has(scope)).collect())
    }

    /// Whether a caller that was stored earlier still has a key that `may`. Any of a partner's keys will do.
    pub(crate) async fn still_may(&self, stored: &Caller, may: impl Fn(&Caller) -> bool) -> Result<bool> {
        if stored.scopes.contains(&Scope::Relay) {
            return Ok(self.live_keys().await?.any(|key| key.id == stored.id && may(&key)));
        }
        Ok(may(stored) && self.find::<ApiKey>(stored.id).await?.is_none_or(|key| key.revoked.is_none()))
    }

    async fn live_keys(&self) -> Result<impl Iterator<Item = Caller>> {
        Ok(self.all_keys().await?.into_iter().filter(|key| key.revoked.is_none()).map(ApiKey::into_caller))
    }

    pub(crate) async fn all_keys(&self) -> Result<Vec<ApiKey>> {
        self.query_all(Range::of(ApiKey::COLLECTION)).await
    }

    /// What to call the key, user or partner that owns something.
    pub async fn owner_name(&self, owner: Id) -> Result<String> {
        if let Some(key) = self.find::<ApiKey>(owner).await? {
            return Ok(key.into_caller().name);
        }
        if let Some(user) = self.find::<User>(owner).await? {
            return Ok(user.name);
        }
        let partner =
            self.all_partners().await?.into_iter().find(|partner| Partner::id_of(&partner.code) == owner);
        Ok(match partner {
            Some(partner) => format!("partner {}", partner.code),
            None if owner == Id::default() => "admin key".into(),
            None => owner.to_string(),
        })
    }

    /// The record stays, so that what the key created still has a named owner.
    pub async fn revoke_key(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(Scope::Admin)?;
        let id = Id::parse(id).ok_or_else(|| Error::not_found("key"))?;
        if id == caller.id {
            return Err(Error::new(Code::Conflict, "a key cannot revoke itself; use another admin's key"));
        }
        let mut key: ApiKey = self.find(id).await?.ok_or_else(|| Error::not_found("key"))?;
        key.revoked.get_or_insert(self.now());
        let mut commit = Commit::of(&key, Expect::Anything);
        self.audit(&mut commit, caller, Act::Removed, "key", &key.name);
        self.commit_new(commit).await
    }
}
