//! The audit trail. An entry is written in the same commit as the change that it records.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::Display;
use tocsin_core::access::{Caller, Scope};
use tocsin_core::{Id, Result, Time};
use tocsin_store::{Expect, Key, Order, Page, Range};

use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::Record;
use crate::{Engine, PageRequest};

const KEPT: Duration = Duration::from_hours(400 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Act {
    Created,
    Changed,
    Removed,
    Resent,
    Corrected,
    Discarded,
    Acknowledged,
    SignedIn,
    FailedSignIn,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    id: Id,
    pub at: Time,
    pub by: String,
    pub act: Act,
    /// The kind of thing acted on, such as `partner`.
    pub kind: String,
    pub subject: String,
}

impl Record for AuditEntry {
    const COLLECTION: &'static str = "audit";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.at + KEPT)
    }
}

impl Engine {
    /// Newest first.
    pub async fn audit_trail(&self, caller: &Caller, page: PageRequest) -> Result<Page<AuditEntry>> {
        caller.require(Scope::Admin)?;
        let range = Range::of(AuditEntry::COLLECTION).order(Order::Descending);
        self.fill_page(None, range, page, |entry: &AuditEntry| Some(entry.subject.len())).await
    }

    /// For what programs do so often, such as registering their users, that it would drown the trail.
    pub(crate) fn audit_if_operator(
        &self,
        commit: &mut Commit,
        caller: &Caller,
        act: Act,
        kind: &str,
        subject: &str,
    ) {
        if caller.has(Scope::Operator) {
            self.audit(commit, caller, act, kind, subject);
        }
    }

    pub(crate) fn audit(&self, commit: &mut Commit, caller: &Caller, act: Act, kind: &str, subject: &str) {
        let (at, by) = (self.now(), caller.name.clone());
        commit.put(
            &AuditEntry { id: Id::new(at), at, by, act, kind: kind.into(), subject: subject.trim().into() },
            Expect::Anything,
        );
    }
}
