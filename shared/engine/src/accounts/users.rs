//! Users, and the one-time links with which they choose their passwords.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::{Code, Error, Id, Result, Time, Token, text};
use tocsin_store::{Expect, Key, Range};

use crate::mechanisms::commit::{Commit, unchanged};
use crate::mechanisms::record::{Record, Stored};
use crate::{Act, Engine};

const INVITE: &str = "invite";
const INVITATION: Duration = Duration::from_hours(72);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Operator,
    Admin,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserSettings {
    pub role: Role,
    /// Limits an operator to the orders to and from this partner.
    pub partner: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub settings: UserSettings,
    pub(super) password_hash: Option<String>,
    /// Sessions and links hold while they bear this. It changes with the password.
    pub(super) stamp: Id,
}

impl Record for User {
    const COLLECTION: &'static str = "users";

    fn key(&self) -> Key {
        Self::key_of(Self::id_of(&self.name))
    }
}

impl User {
    pub fn has_password(&self) -> bool {
        self.password_hash.is_some()
    }

    pub fn is_called(&self, name: &str) -> bool {
        Self::id_of(name) == Self::id_of(&self.name)
    }

    /// Letter case and full-width forms make no difference to a name.
    pub(super) fn id_of(name: &str) -> Id {
        Id::derived(&[b"user", text::one_line(&text::narrow(name)).to_lowercase().as_bytes()])
    }

    pub(super) fn caller(&self) -> Caller {
        let scope = if self.settings.role == Role::Admin { Scope::Admin } else { Scope::Operator };
        Caller {
            id: Self::id_of(&self.name),
            name: self.name.clone(),
            scopes: vec![scope],
            partner: self.settings.partner.clone(),
            relay_key: None,
        }
    }

    fn new(name: &str, settings: UserSettings, now: Time) -> Result<Self> {
        match text::name(name).map_err(|error| error.at("name"))? {
            name if name.is_empty() => Err(Error::new(Code::MissingValue, "a user needs a name").at("name")),
            name => Ok(Self { name, settings, password_hash: None, stamp: Id::new(now) }),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Invitation {
    id: Id,
    /// The user's name and stamp; none for the link that sets up the first admin.
    user: Option<(String, Id)>,
    until: Time,
}

impl Record for Invitation {
    const COLLECTION: &'static str = "invitations";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.until)
    }
}

fn used_up() -> Error {
    Error::new(Code::NotFound, "this link has been used or has expired; ask an admin for a new one")
}

impl Engine {
    pub async fn users(&self, caller: &Caller) -> Result<Vec<User>> {
        caller.require(Scope::Admin)?;
        let mut users = self.query_all::<User>(Range::of(User::COLLECTION)).await?;
        users.sort_by_key(|user| user.name.to_lowercase());
        Ok(users)
    }

    pub async fn has_users(&self) -> Result<bool> {
        self.has_any(User::COLLECTION).await
    }

    /// Creates the user, or changes the role. A change holds at once, in open sessions too.
    pub async fn put_user(&self, caller: &Caller, name: &str, mut settings: UserSettings) -> Result<User> {
        caller.require(Scope::Admin)?;
        settings.partner = self.known_partner(settings.partner.as_deref()).await?;
        if settings.role == Role::Admin && settings.partner.is_some() {
            return Err(Error::invalid("an admin cannot be limited to a partner").at("partner"));
        } else if User::id_of(name) == caller.id && settings.role != Role::Admin {
            return Err(Error::new(Code::Conflict, "you cannot take away your own role; ask another admin"));
        }
        let new = User::new(name, settings, self.now())?;
        let put = |old: Option<User>, commit: &mut Commit| {
            self.audit(
                commit,
                caller,
                if old.is_some() { Act::Changed } else { Act::Created },
                "user",
                &new.name,
            );
            Ok(Some(old.map_or(new.clone(), |old| User { settings: new.settings.clone(), ..old })))
        };
        self.update(&new.key(), put).await?.ok_or_else(|| Error::not_found("user"))
    }

    pub async fn delete_user(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require(Scope::Admin)?;
        let user: User = self.find(User::id_of(name)).await?.ok_or_else(|| Error::not_found("user"))?;
        if User::id_of(name) == caller.id {
            return Err(Error::new(Code::Conflict, "you cannot remove yourself; ask another admin"));
        }
        let mut commit = Commit::default();
        commit.delete(user.key(), Expect::Anything);
        self.audit(&mut commit, caller, Act::Removed, "user", &user.name);
        self.commit_new(commit).await
    }

    /// The token of a link with which the user sets a password.
    pub async fn invite(&self, caller: &Caller, name: &str) -> Result<Token> {
        caller.require(Scope::Admin)?;
        let user: User = self.find(User::id_of(name)).await?.ok_or_else(|| Error::not_found("user"))?;
        let mut commit = Commit::default();
        self.audit(&mut commit, caller, Act::Created, "link", &user.name);
        self.store_invitation(commit, Some((user.name, user.stamp))).await
    }

    /// The token of a link that makes an admin, and works only while there is no user.
    pub async fn invite_first_admin(&self) -> Result<Token> {
        self.store_invitation(Commit::default(), None).await
    }

    /// Whom a link is for; none if it is for the first admin. Looking does not use it up.
    pub async fn invited(&self, token: &str) -> Result<Option<String>> {
        Ok(self.open_invitation(token).await?.1.map(|user| user.record.name))
    }

    /// Sets the password and uses up the link. `name` counts only for the first admin. Returns the user's name.
    pub async fn accept_invitation(&self, token: &str, name: &str, password: &str) -> Result<String> {
        let (invitation, user) = self.open_invitation(token).await?;
        let mut commit = Commit::default();
        commit.delete(invitation.record.key(), Expect::Version(invitation.version));
        self.store_password(commit, user, name, password).await
    }

    /// Makes `name` an admin with this password, whether or not the user exists: the way in for whoever has the key.
    pub async fn set_up_admin(&self, caller: &Caller, name: &str, password: &str) -> Result<String> {
        caller.require(Scope::Admin)?;
        let mut user = self.load::<User>(&User::key_of(User::id_of(name))).await?;
        user.iter_mut()
            .for_each(|user| user.record.settings = UserSettings { role: Role::Admin, partner: None });
        let mut commit = Commit::default();
        self.audit(&mut commit, caller, Act::Changed, "user", &text::shorten(name, 200));
        self.store_password(commit, user, name, password).await
    }

    /// With no `user`, it makes an admin called `name`. Every session and link of the user ends.
    pub(super) async fn store_password(
        &self,
        mut commit: Commit,
        user: Option<Stored<User>>,
        name: &str,
        password: &str,
    ) -> Result<String> {
        let (user, version) = user.map(|stored| (stored.record, stored.version)).unzip();
        let user = user.map_or_else(
            || User::new(name, UserSettings { role: Role::Admin, partner: None }, self.now()),
            Ok,
        )?;
        let user = User {
            password_hash: Some(self.hashing.hash(password).await?),
            stamp: Id::new(self.now()),
            ..user
        };
        commit.put(&user, unchanged(version));
        commit.delete(super::sessions::tries_key(&user.name), Expect::Anything);
        self.audit(&mut commit, &user.caller(), Act::Changed, "password", &user.name);
        if self.commit(commit).await? { Ok(user.name) } else { Err(used_up()) }
    }

    async fn store_invitation(&self, mut commit: Commit, user: Option<(String, Id)>) -> Result<Token> {
        let token = Token::random();
        commit.put(
            &Invitation { id: token.id_for(INVITE), user, until: self.now() + INVITATION },
            Expect::Absent,
        );
        self.commit_new(commit).await.map(|()| token)
    }

    async fn open_invitation(&self, token: &str) -> Result<(Stored<Invitation>, Option<Stored<User>>)> {
        let key = Invitation::key_of(Token::parse(token).ok_or_else(used_up)?.id_for(INVITE));
        let invitation = self.load::<Invitation>(&key).await?.ok_or_else(used_up)?;
        let Some((name, stamp)) = invitation.record.user.clone() else {
            return if self.has_users().await? { Err(used_up()) } else { Ok((invitation, None)) };
        };
        let user = self.load::<User>(&User::key_of(User::id_of(&name))).await?;
        Ok((invitation, Some(user.filter(|user| user.record.stamp == stamp).ok_or_else(used_up)?)))
    }
}
