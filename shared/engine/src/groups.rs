//! Groups: their member lists, and keeping them free of cycles.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::Channel;
use tocsin_core::{Code, Error, Id, Result, limits};
use tocsin_store::{Expect, Key, Page};

use crate::mechanisms::blob::Blob;
use crate::mechanisms::commit::{Commit, unchanged};
use crate::mechanisms::record::{Record, pack, unpack};
use crate::{Act, Engine, PageRequest, Reach, Recipient};

/// A longer list is kept out of the group's own item, which every message to the group reads.
const INLINE_BYTES: usize = 3 * 1024;
pub const READ_AT_ONCE: usize = 1_000;

/// May name recipients that have since been removed; readers pass over those.
#[derive(Default, Serialize, Deserialize)]
pub struct Members {
    pub all: BTreeSet<Id>,
    /// Those of `all` that are groups.
    groups: BTreeSet<Id>,
}

impl Members {
    pub fn after(&self, cursor: Option<Id>) -> impl Iterator<Item = Id> {
        self.all.range(cursor.unwrap_or_default()..).copied().filter(move |&id| Some(id) != cursor)
    }

    fn remove(&mut self, id: Id) {
        self.all.remove(&id);
        self.groups.remove(&id);
    }
}

/// Rewritten whenever a group is put into an existing group, so two such edits cannot together close a cycle.
#[derive(Serialize, Deserialize)]
struct Nesting;

impl Record for Nesting {
    const COLLECTION: &'static str = "nesting";

    fn key(&self) -> Key {
        Self::key_of(Id::default())
    }
}

impl Engine {
    pub async fn register_group(&self, caller: &Caller, name: &str, members: &[String]) -> Result<Recipient> {
        caller.require(Scope::Register)?;
        let mut group = self.new_recipient(caller, name, &[]).await?;
        let (mut list, mut commit) = (Members::default(), Commit::default());
        self.add_members(&mut list, members).await?;
        group.reach = Reach::Group(self.write_members(&list, &mut commit).await?);
        commit.put(&group, Expect::Absent);
        self.audit_recipient(&mut commit, caller, Act::Created, &group);
        self.commit_new(commit).await?;
        Ok(group)
    }

    pub async fn list_members(&self, caller: &Caller, id: &str, page: PageRequest) -> Result<Page<Id>> {
        let group = self.recipient(caller, id).await?;
        let cursor =
            page.cursor.map(|cursor| Id::parse(&cursor).ok_or_else(PageRequest::bad_cursor)).transpose()?;
        let members = self.members_of(&group).await?;
        let mut rest = members.after(cursor);
        let ids: Vec<Id> = rest.by_ref().take(page.limit).collect();
        let next = rest.next().and(ids.last()).map(Id::to_string);
        let found = self.recipients_among(&ids).await?;
        Ok(Page { items: found.iter().map(|member| member.id).collect(), next })
    }

    /// Whether it has an endpoint, or a member that does. A group too large to look through is taken to.
    pub(crate) async fn leads_somewhere(&self, recipient: &Recipient, only: Option<Channel>) -> Result<bool> {
        let (mut pending, mut looked_at) = (vec![recipient.clone()], 0);
        while let Some(next) = pending.pop() {
            let members = Vec::from_iter(self.members_of(&next).await?.all);
            looked_at += members.len();
            if next.has_endpoint(only) || looked_at > 200 {
                return Ok(true);
            }
            pending.extend(self.recipients_among(&members).await?);
        }
        Ok(false)
    }

    pub(crate) async fn members_of(&self, recipient: &Recipient) -> Result<Members> {
        match &recipient.reach {
            Reach::Group(blob) => self.read_members(blob).await,
            Reach::Contacts(_) => Ok(Members::default()),
        }
    }

    /// Returns the new list, which `commit` must store.
    pub(crate) async fn edit_members(
        &self,
        group: Id,
        old: &Blob,
        add: &[String],
        remove: &[String],
        commit: &mut Commit,
    ) -> Result<Blob> {
        let mut members = self.read_members(old).await?;
        let old_groups = members.groups.clone();
        self.add_members(&mut members, add).await?;
        remove.iter().filter_map(|id| Id::parse(id)).for_each(|id| members.remove(id));
        let new_groups: Vec<Id> = members.groups.difference(&old_groups).copied().collect();
        if !new_groups.is_empty() {
            let nesting = self.load::<Nesting>(&Nesting.key()).await?;
            commit.put(&Nesting, unchanged(nesting.map(|stored| stored.version)));
            self.refuse_cycle(group, new_groups).await?;
        }
        if members.all.len() > limits::GROUP_MEMBERS {
            self.forget_removed(&mut members).await?;
        }
        old.release(commit, self.now());
        self.write_members(&members, commit).await
    }

    async fn add_members(&self, members: &mut Members, typed: &[String]) -> Result<()> {
        limits::check("the group", typed.len(), limits::GROUP_MEMBERS, "members")?;
        for some in typed.chunks(READ_AT_ONCE) {
            for member in self.known_recipients(some).await? {
                members.all.insert(member.id);
                members.groups.extend(member.is_group().then_some(member.id));
            }
        }
        Ok(())
    }

    async fn forget_removed(&self, members: &mut Members) -> Result<()> {
        for ids in Vec::from_iter(members.all.iter().copied()).chunks(READ_AT_ONCE) {
            let found = self.find_many::<Recipient>(ids).await?;
            ids.iter()
                .zip(found)
                .filter(|(_, found)| found.is_none())
                .for_each(|(&id, _)| members.remove(id));
        }
        Ok(())
    }

    async fn refuse_cycle(&self, group: Id, mut pending: Vec<Id>) -> Result<()> {
        let mut seen: BTreeSet<Id> = pending.iter().copied().collect();
        while !seen.contains(&group) {
            if pending.is_empty() {
                return Ok(());
            }
            let some = pending.split_off(pending.len().saturating_sub(READ_AT_ONCE));
            for inner in self.recipients_among(&some).await? {
                pending
                    .extend(self.members_of(&inner).await?.groups.into_iter().filter(|&id| seen.insert(id)));
            }
        }
        Err(Error::new(Code::GroupCycle, "a group to be added is this group, or contains it"))
    }

    async fn read_members(&self, blob: &Blob) -> Result<Members> {
        unpack(&self.read_blob(blob).await?)
    }

    async fn write_members(&self, members: &Members, commit: &mut Commit) -> Result<Blob> {
        limits::check("the group", members.all.len(), limits::GROUP_MEMBERS, "members")?;
        self.write_blob(pack(members), INLINE_BYTES, commit).await
    }
}
