//! A board's accounts, as its office keeps them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};
use tocsin_core::access::Caller;
use tocsin_core::text::{self, quoted};
use tocsin_core::{Code, Error, Id, Result, Time, limits};
use tocsin_sensors::plain_name;
use tocsin_store::{Expect, Key, Page, Range};
use utoipa::ToSchema;

use crate::mechanisms::commit::{Commit, contended, unchanged};
use crate::mechanisms::record::{Record, Stored};
use crate::{Act, Engine, PageRequest, Topic, TopicKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BoardRole {
    #[default]
    Reader,
    Publisher,
}

#[derive(Clone, Default)]
pub struct NewMember {
    /// What tells two people of one name apart, such as a pupil's number or an e-mail address.
    pub account: Option<String>,
    pub name: String,
    /// None keeps the role that it has.
    pub role: Option<BoardRole>,
    /// In a list, another name more likely means another person, who must not inherit the account's sessions.
    pub may_rename: bool,
    /// Where it stands in a list, for an error to name.
    pub place: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub(super) board: Id,
    /// Follows from the account.
    pub id: Id,
    /// Owns its notices, feedback and sessions, so an account that is removed and added again has none of them.
    pub(super) person: Id,
    pub account: String,
    pub name: String,
    pub role: BoardRole,
    pub signed_in: Option<Time>,
    /// The hash of the one link that works, and its end.
    pub(super) link: Option<(Id, Time)>,
}

pub(super) fn member_key(board: Id, id: Id) -> Key {
    Key::with_part(Member::COLLECTION, board, id)
}

impl Record for Member {
    const COLLECTION: &'static str = "members";

    fn key(&self) -> Key {
        member_key(self.board, self.id)
    }
}

impl Engine {
    /// Adds or updates each; nothing is stored if any is refused. Each that is new comes with the code of its link.
    pub async fn put_members(
        &self,
        caller: &Caller,
        board: &str,
        list: &[NewMember],
    ) -> Result<Vec<(Member, Option<String>)>> {
        let (board, now) = (self.board_to_manage(caller, board).await?, self.now());
        limits::check("the list", list.len(), limits::IMPORTED_ROWS, "rows")?;
        let mut seen = HashSet::new();
        let mut draft = |new: &NewMember| {
            let name = text::name(&new.name)?;
            let account = new.account.as_deref().map_or(Ok(name.clone()), text::name)?;
            let id = Id::derived(&[text::narrow(&account).to_lowercase().as_bytes()]);
            if name.is_empty() {
                return Err(Error::new(Code::MissingValue, "an account needs a name"));
            } else if !seen.insert(id) {
                let detail = format!(
                    "{} is listed twice; tell people of one name apart in a column headed account",
                    quoted(&account)
                );
                return Err(Error::invalid(detail));
            }
            let role = new.role.unwrap_or_default();
            Ok(Member {
                board: board.id,
                id,
                person: Id::new(now),
                account,
                name,
                role,
                signed_in: None,
                link: None,
            })
        };
        let drafts: Vec<Member> =
            list.iter().map(|new| draft(new).map_err(|error| error.at(&new.place))).collect::<Result<_>>()?;
        let stored = self.load_each::<Member>(&drafts.iter().map(Record::key).collect::<Vec<_>>()).await?;
        for ((draft, old), new) in drafts.iter().zip(&stored).zip(list).filter(|(_, new)| !new.may_rename) {
            if let Some(Stored { record: old, .. }) =
                old.as_ref().filter(|old| plain_name(&old.record.name) != plain_name(&draft.name))
            {
                let detail = format!(
                    "the account {} is that of {}; remove it first, or rename it in the console",
                    quoted(&old.account),
                    quoted(&old.name)
                );
                return Err(Error::new(Code::Conflict, detail).at(&new.place));
            }
        }
        let merge = |((mut draft, old), new): ((Member, Option<Stored<Member>>), &NewMember)| match old {
            None => (draft.new_link(now).into(), draft, None),
            Some(Stored { record, version }) => (
                None,
                Member { name: draft.name, role: new.role.unwrap_or(record.role), ..record },
                Some(version),
            ),
        };
        self.store_members(caller, &board, drafts.into_iter().zip(stored).zip(list).map(merge).collect())
            .await
    }

    /// For that account; with none, for up to a file's worth of those that have never signed in.
    pub async fn issue_links(
        &self,
        caller: &Caller,
        board: &str,
        account: Option<&str>,
    ) -> Result<Vec<(Member, Option<String>)>> {
        let board = self.board_to_manage(caller, board).await?;
        let keys = match account {
            Some(id) => vec![self.member(&board, id).await?.key()],
            None => {
                let all = self.query_all::<Member>(Range::parts_of(Member::COLLECTION, board.id)).await?;
                all.iter()
                    .filter(|one| one.signed_in.is_none())
                    .take(limits::IMPORTED_ROWS)
                    .map(Record::key)
                    .collect()
            }
        };
        let renew = |Stored { mut record, version }: Stored<Member>| {
            (Some(record.new_link(self.now())), record, Some(version))
        };
        self.store_members(
            caller,
            &board,
            self.load_each(&keys).await?.into_iter().flatten().map(renew).collect(),
        )
        .await
    }

    /// `text` is looked for in names and accounts.
    pub async fn list_accounts(
        &self,
        caller: &Caller,
        board: &str,
        text: Option<&str>,
        page: PageRequest,
    ) -> Result<Page<Member>> {
        let range = Range::parts_of(Member::COLLECTION, self.board_to_manage(caller, board).await?.id);
        let text = text.unwrap_or_default().to_lowercase();
        let weigh = |Member { name, account, .. }: &Member| {
            [name, account]
                .iter()
                .any(|own| own.to_lowercase().contains(&text))
                .then_some(200 + name.len() + account.len())
        };
        self.fill_page(None, range, page, weigh).await
    }

    /// It is signed out at once. What it has written stays.
    pub async fn delete_member(&self, caller: &Caller, board: &str, id: &str) -> Result<()> {
        let (board, mut commit) = (self.board_to_manage(caller, board).await?, Commit::default());
        let member = self.member(&board, id).await?;
        commit.delete(member.key(), Expect::Anything);
        self.audit(
            &mut commit,
            caller,
            Act::Removed,
            "account",
            &format!("{}: {}", board.name, member.account),
        );
        self.commit_new(commit).await
    }

    async fn board_to_manage(&self, caller: &Caller, board: &str) -> Result<Topic> {
        caller.require_overseer()?;
        self.find_topic(TopicKind::Board, board).await
    }

    async fn member(&self, board: &Topic, id: &str) -> Result<Member> {
        let found = self.load(&member_key(board.id, Id::parse(id).unwrap_or_default())).await?;
        found.map(|found| found.record).ok_or_else(|| Error::not_found("account"))
    }

    async fn store_members(
        &self,
        caller: &Caller,
        board: &Topic,
        members: Vec<(Option<String>, Member, Option<tocsin_store::Version>)>,
    ) -> Result<Vec<(Member, Option<String>)>> {
        let mut commits: Vec<_> =
            members.iter().map(|(_, member, version)| Commit::of(member, unchanged(*version))).collect();
        let accounts: Vec<&str> =
            members.iter().take(20).map(|(_, member, _)| member.account.as_str()).collect();
        let subject =
            text::shorten(&format!("{} ({}): {}", board.name, members.len(), accounts.join(", ")), 300);
        self.audit(commits.push_mut(Commit::default()), caller, Act::Changed, "account", &subject);
        match self.commit_each(commits).await?.contains(&false) {
            true => Err(contended()),
            false => Ok(members.into_iter().map(|(code, member, _)| (member, code)).collect()),
        }
    }
}
