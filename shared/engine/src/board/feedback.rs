//! Feedback, which arrives a piece at a time and is read as a set under its notice.

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tocsin_core::{Code, Error, Id, Result, Time, limits};
use tocsin_store::{Expect, Key, Page, Range};

use super::{Attendance, BoardNotice};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::Record;
use crate::{Engine, PageRequest, Spreadsheet};

const CONCURRENT_NOTICES: usize = 8;

/// Its key has its author next to its notice, so that a person's own pieces are found without reading the others.
#[derive(Clone, Serialize, Deserialize)]
pub struct Feedback {
    board: Id,
    notice: u64,
    author: Id,
    pub author_name: String,
    /// Only the notice's publisher is shown it.
    pub account: Option<String>,
    pub given: Time,
    pub text: String,
}

impl Record for Feedback {
    const COLLECTION: &'static str = "feedback";

    /// It follows from the text, so that a second click adds nothing.
    fn key(&self) -> Key {
        let piece = Id::derived(&[self.text.as_bytes()]);
        Key::with_part(Self::COLLECTION, self.board, format_args!("{}.{}.{piece}", self.notice, self.author))
    }
}

impl Feedback {
    fn weight(&self) -> usize {
        120 + self.author_name.len() + self.text.len()
    }
}

/// A notice with the feedback that its reader may see.
pub struct Pinned {
    pub notice: BoardNotice,
    pub feedback: Page<Feedback>,
}

fn pieces(board: Id, notice: u64, author: Option<Id>) -> Range {
    let author = author.map(|author| author.to_string()).unwrap_or_default();
    Range::parts_of(Feedback::COLLECTION, board).starting_with(&format!("{board}/{notice}.{author}"))
}

impl Attendance {
    /// Otherwise a named user reads their own.
    pub fn reads_all_feedback(&self, notice: &BoardNotice) -> bool {
        self.answers_for(notice)
            || (self.person.is_some() && notice.words.opinions.is_some_and(|opinions| opinions.are_open))
    }
}

impl Engine {
    pub async fn give_feedback(&self, at: &Attendance, number: u64, text: &str) -> Result<Feedback> {
        let (person, notice, text) = (at.named()?, self.notice(at, number).await?, text.trim());
        limits::check("the feedback", text.chars().count(), limits::SHORT_TEXT_CHARS, "characters")?;
        if !notice.takes_feedback(self.now()) {
            let why = if notice.words.opinions.is_some() {
                "is closed for feedback"
            } else {
                "asks for no feedback"
            };
            return Err(Error::new(Code::Conflict, format!("the notice {why}")));
        } else if text.is_empty() {
            return Err(Error::new(Code::MissingValue, "the feedback is empty").at("text"));
        }
        let own = self.query_all::<Feedback>(pieces(at.board.id, number, Some(person.id))).await?;
        if let Some(same) = own.iter().find(|piece| piece.text == text) {
            return Ok(same.clone());
        }
        limits::check("your feedback on this notice", own.len() + 1, limits::FEEDBACK_EACH, "pieces")?;
        let (author, author_name) = (person.id, person.name.clone());
        let piece = Feedback {
            board: at.board.id,
            notice: number,
            author,
            author_name,
            account: person.account.clone(),
            given: self.now(),
            text: text.into(),
        };
        self.commit(Commit::of(&piece, Expect::Absent)).await.map(|_| piece)
    }

    /// What the visitor may see. Each page is in order of time.
    pub async fn feedback(
        &self,
        at: &Attendance,
        notice: &BoardNotice,
        page: PageRequest,
    ) -> Result<Page<Feedback>> {
        let Some(person) =
            at.person.as_ref().filter(|_| notice.words.opinions.is_some() || at.answers_for(notice))
        else {
            return Ok(Page::default());
        };
        let range = pieces(at.board.id, notice.number, (!at.reads_all_feedback(notice)).then_some(person.id));
        let mut page = self.fill_page(None, range, page, |piece: &Feedback| Some(piece.weight())).await?;
        page.items.sort_by_key(|piece| piece.given);
        if !at.answers_for(notice) {
            page.items.iter_mut().for_each(|piece| piece.account = None);
        }
        Ok(page)
    }

    /// Notices as `list_notices` has them, each with a first page of its feedback, as far as they fit in one answer.
    pub async fn pinned(&self, at: &Attendance, are_up: bool, page: PageRequest) -> Result<Page<Pinned>> {
        let Page { items, next } = self.list_notices(at, are_up, page).await?;
        let pin = async |notice: BoardNotice| {
            let feedback = self.feedback(at, &notice, PageRequest::first(limits::EXPORTED_ROWS)).await;
            feedback.map(|feedback| Pinned { notice, feedback })
        };
        let pins: Vec<_> = items.into_iter().map(pin).collect();
        let (mut pins, mut page, mut bytes) =
            (stream::iter(pins).buffered(CONCURRENT_NOTICES), Page { items: Vec::new(), next }, 0);
        while let Some(pinned) = pins.next().await.transpose()? {
            bytes += pinned.feedback.items.iter().map(|piece| piece.weight()).sum::<usize>();
            if let Some(last) = page
                .items
                .last()
                .filter(|_| bytes > limits::PAGE_BYTES)
                .map(|last: &Pinned| last.notice.key())
            {
                return Ok(Page { next: Some(last.position().into()), ..page });
            }
            page.items.push(pinned);
        }
        Ok(page)
    }

    /// If not all of it fits, the last row gives the cursor for the rest.
    pub async fn export_feedback(
        &self,
        at: &Attendance,
        number: u64,
        mut cursor: Option<String>,
    ) -> Result<Vec<u8>> {
        let (notice, mut sheet) =
            (self.notice(at, number).await?, Spreadsheet::new("time,name,feedback,account")?);
        loop {
            let page =
                self.feedback(at, &notice, PageRequest::new(cursor, Some(limits::PAGE_ITEMS))?).await?;
            for Feedback { given, author_name, account, text, .. } in page.items {
                sheet.row([self.local_time(given), author_name, text, account.unwrap_or_default()])?;
            }
            match page.next {
                Some(next) if sheet.is_full() => {
                    sheet.row([format!("There is more. Add &cursor={next} to the link.")])?
                }
                Some(next) => {
                    cursor = Some(next);
                    continue;
                }
                None => {}
            }
            return sheet.finish();
        }
    }
}
