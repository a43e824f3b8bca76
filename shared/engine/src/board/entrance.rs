//! Getting into a board: an account's one-time link, and the session that it opens.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_core::access::new_key;
use tocsin_core::{Code, Error, Id, Result, Time, Token};
use tocsin_store::{Expect, Key};

use super::members::{Member, member_key};
use super::{Attendance, Person};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::{Record, Stored};
use crate::{Engine, Topic, TopicKind};

/// A school year, so that one link will do.
pub const BOARD_SESSION: Duration = Duration::from_hours(365 * 24);
const LINK_LASTS: Duration = Duration::from_hours(30 * 24);
const ENTER: &str = "board";

impl Member {
    /// Returns the link's code. Any earlier one stops working.
    pub(super) fn new_link(&mut self, now: Time) -> String {
        let token = Token::random();
        self.link = Some((token.id_for(ENTER), now + LINK_LASTS));
        format!("{}{}", self.id, token.reveal())
    }
}

#[derive(Serialize, Deserialize)]
struct BoardSession {
    id: Id,
    member: Id,
    person: Id,
    until: Time,
}

fn session_id(secret: &str) -> Id {
    Id::derived(&[b"board session", secret.as_bytes()])
}

impl Record for BoardSession {
    const COLLECTION: &'static str = "visits";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.until)
    }
}

fn used_up() -> Error {
    Error::new(
        Code::NotFound,
        "this link has been used, replaced or has expired; ask the office for a new one",
    )
}

impl Engine {
    /// The board as the link's owner will attend it. Looking does not use the link up.
    pub async fn attend_by_link(&self, board: &str, code: &str) -> Result<Attendance> {
        let (board, member) = self.open_link(board, code).await?;
        Attendance::new(board, Some(member.record.into()))
    }

    /// Uses up the link, and returns the secret for the session's cookie.
    pub async fn enter_board(&self, board: &str, code: &str) -> Result<String> {
        let ((_, Stored { record, version }), secret, now) =
            (self.open_link(board, code).await?, new_key(), self.now());
        let session = BoardSession {
            id: session_id(&secret),
            member: record.id,
            person: record.person,
            until: now + BOARD_SESSION,
        };
        let mut commit =
            Commit::of(&Member { link: None, signed_in: Some(now), ..record }, Expect::Version(version));
        commit.put(&session, Expect::Absent);
        if self.commit(commit).await? { Ok(secret) } else { Err(used_up()) }
    }

    /// Reads the account every time, so that a removal or a change of role holds at once.
    pub async fn attend_by_session(&self, board: &str, secret: &str) -> Result<Attendance> {
        let (board, mut member) = (self.find_topic(TopicKind::Board, board).await?, None);
        if let Some(session) = self.find::<BoardSession>(session_id(secret)).await? {
            let found = self.load::<Member>(&member_key(board.id, session.member)).await?;
            member = found.map(|found| found.record).filter(|member| member.person == session.person);
        }
        Attendance::new(board, member.map(Person::from))
    }

    pub async fn leave_board(&self, secret: &str) -> Result<()> {
        self.delete_each([BoardSession::key_of(session_id(secret))].into_iter()).await
    }

    async fn open_link(&self, board: &str, code: &str) -> Result<(Topic, Stored<Member>)> {
        let board = self.find_topic(TopicKind::Board, board).await?;
        let parts = code.trim().split_at_checked(board.id.to_string().len());
        let (id, token) =
            parts.and_then(|(id, token)| Id::parse(id).zip(Token::parse(token))).ok_or_else(used_up)?;
        let is_open = |member: &Stored<Member>| {
            member.record.link.is_some_and(|(hash, until)| hash == token.id_for(ENTER) && self.now() < until)
        };
        let member = self.load(&member_key(board.id, id)).await?.filter(is_open).ok_or_else(used_up)?;
        Ok((board, member))
    }
}

impl From<Member> for Person {
    fn from(Member { person, account, name, role, .. }: Member) -> Self {
        Self {
            id: person,
            account: Some(account).filter(|account| *account != name),
            name,
            role,
            is_admin: false,
        }
    }
}
