//! Notice boards. A board is a topic whose entries say what has changed, with notices, feedback and accounts beside it.

mod entrance;
mod feedback;
mod members;
mod notices;

use tocsin_core::access::{Caller, Scope};
use tocsin_core::{Code, Error, Id, Result};

pub use self::entrance::BOARD_SESSION;
pub use self::feedback::{Feedback, Pinned};
pub use self::members::{BoardRole, Member, NewMember};
pub use self::notices::{BoardNotice, NoticeDraft, Opinions};
use crate::mechanisms::clearance::Clearance;
use crate::mechanisms::commit::Commit;
use crate::{Engine, Topic, TopicKind};

/// A board, and who is at it. There is none for somebody who may not read it.
#[derive(Clone)]
pub struct Attendance {
    pub board: Topic,
    /// None for an anonymous visitor.
    pub person: Option<Person>,
}

/// An account of the board, or a key.
#[derive(Clone)]
pub struct Person {
    pub id: Id,
    /// If it says more than the name.
    account: Option<String>,
    pub name: String,
    pub role: BoardRole,
    is_admin: bool,
}

impl Attendance {
    pub fn title(&self) -> &str {
        if self.board.settings.title.is_empty() { &self.board.name } else { &self.board.settings.title }
    }

    pub fn may_publish(&self) -> bool {
        self.publisher().is_ok()
    }

    /// Whether the visitor may correct it, and reads all its feedback.
    pub fn answers_for(&self, notice: &BoardNotice) -> bool {
        self.publisher().is_ok_and(|person| person.is_admin || person.id == notice.author)
    }

    fn new(board: Topic, person: Option<Person>) -> Result<Self> {
        match person.is_some() || board.settings.is_public {
            true => Ok(Self { board, person }),
            false => Err(Error::new(
                Code::Forbidden,
                "this board is not public; use your sign-in link, or a key that it names",
            )),
        }
    }

    fn named(&self) -> Result<&Person> {
        self.person.as_ref().ok_or_else(|| Error::new(Code::Forbidden, "an anonymous visitor may only read"))
    }

    fn publisher(&self) -> Result<&Person> {
        let publisher = self.person.as_ref().filter(|person| person.role == BoardRole::Publisher);
        publisher.ok_or_else(|| Error::new(Code::Forbidden, "only the board's publishers may do this"))
    }
}

impl Engine {
    /// With no key, as an anonymous visitor.
    pub async fn attend_by_key(&self, caller: Option<&Caller>, board: &str) -> Result<Attendance> {
        let board = self.find_topic(TopicKind::Board, board).await?;
        let person = caller.filter(|key| board.may_publish(key) || board.may_read(key)).map(|key| Person {
            id: key.id,
            account: None,
            name: key.name.strip_prefix("key ").unwrap_or(&key.name).into(),
            role: if board.may_publish(key) { BoardRole::Publisher } else { BoardRole::Reader },
            is_admin: key.has(Scope::Admin),
        });
        Attendance::new(board, person)
    }

    pub(crate) fn clear_board(&self, commit: &mut Commit, board: &Topic) {
        for of in [Clearance::of::<Member>, Clearance::of::<BoardNotice>, Clearance::of::<Feedback>] {
            self.clear(commit, of(board.id));
        }
    }
}
