//! The state machine of one delivery.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use crate::receipt::{Receipt, Verdict};
use crate::schedule::RetrySchedule;
use crate::{Code, Error, Result, Time, limits, text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    #[default]
    Pending,
    Retrying,
    Delivered,
    Accepted,
    Failed,
    Cancelled,
}

impl State {
    pub fn is_resolved(self) -> bool {
        matches!(self, Self::Delivered | Self::Accepted | Self::Cancelled)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Dns,
    Connection,
    Tls,
    Timeout,
    Unavailable,
    Rejected,
    Fault,
    NotXml,
    NegativeResult,
    Malformed,
    Gone,
    AddressRefused,
    ProviderRefused,
    ProviderSetup,
    Undelivered,
    Suspended,
    Interrupted,
    EndpointRemoved,
    Discarded,
    Superseded,
    Unsubscribed,
}

impl Reason {
    /// Whether waiting can help. If not, the schedule is skipped.
    pub fn can_heal(self) -> bool {
        !matches!(
            self,
            Self::Gone
                | Self::AddressRefused
                | Self::ProviderRefused
                | Self::Malformed
                | Self::Undelivered
                | Self::Suspended
        )
    }

    /// Whether the same message may well go through once the receiver is back.
    pub fn resending_mends(self) -> bool {
        matches!(self, Self::Dns | Self::Connection | Self::Timeout | Self::Unavailable | Self::Interrupted)
    }
}

/// How one attempt ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Delivered,
    /// A provider took it, under this id or with these words.
    Accepted(String),
    Failed(Failure),
}

impl Outcome {
    pub fn interrupted() -> Self {
        let detail = "Tocsin stopped during this attempt, so it may or may not have arrived";
        Self::Failed(Failure::new(Reason::Interrupted, detail))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: Reason,
    pub detail: String,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(reason: Reason, detail: &str) -> Self {
        Self { reason, detail: brief(detail), retry_after: None }
    }
}

/// A receiver's words, cut to what is stored.
pub fn brief(words: &str) -> String {
    text::shorten(&text::one_line(words), limits::DETAIL_CHARS)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub started: Time,
    pub ended: Time,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub state: State,
    /// Retries made since it was accepted or last resent.
    pub retries: u32,
    pub attempts: Vec<Attempt>,
    cancellation: Option<Failure>,
    /// The weightiest receipt for the last attempt: when it came, and its words as they would stand for a failure.
    pub receipt: Option<(Time, Verdict, Failure)>,
}

impl Progress {
    /// Adds an attempt and moves to the next state. Returns when the next attempt is due, if one is.
    pub fn record(&mut self, attempt: Attempt, schedule: &RetrySchedule) -> Option<Time> {
        if self.state == State::Retrying {
            self.retries += 1;
        }
        let (state, due) = match &attempt.outcome {
            Outcome::Delivered => (State::Delivered, None),
            Outcome::Accepted(_) => (State::Accepted, None),
            Outcome::Failed(failure) => match schedule.wait_after(self.retries) {
                Some(step) if failure.reason.can_heal() => {
                    (State::Retrying, Some(next_due(&attempt, failure, step)))
                }
                _ => (State::Failed, None),
            },
        };
        (self.state, self.receipt) = (state, None);
        if self.attempts.len() >= limits::KEPT_ATTEMPTS {
            // The first attempt stays: it says how the trouble began.
            self.attempts.remove(1);
        }
        self.attempts.push(attempt);
        due
    }

    /// Says whether anything changed. One for an attempt that a person has since resent or discarded changes nothing.
    pub fn take_receipt(&mut self, receipt: &Receipt, at: Time) -> bool {
        let is_of_last = match self.attempts.last().map(|attempt| &attempt.outcome) {
            Some(Outcome::Accepted(own)) => *own == receipt.reference,
            Some(Outcome::Failed(_)) => receipt.verdict.has_arrived(),
            _ => false,
        };
        let is_news = self.receipt.as_ref().is_none_or(|(_, verdict, _)| *verdict < receipt.verdict);
        if !is_of_last || !is_news || matches!(self.state, State::Pending | State::Cancelled) {
            return false;
        }
        self.state = if receipt.verdict.has_arrived() { State::Delivered } else { State::Failed };
        self.receipt = Some((at, receipt.verdict, Failure::new(Reason::Undelivered, &receipt.detail)));
        true
    }

    /// Starts the schedule afresh and keeps the history.
    pub fn resend(&mut self) -> Result<()> {
        self.require_unresolved()?;
        self.state = State::Pending;
        self.retries = 0;
        Ok(())
    }

    pub fn cancel(&mut self, reason: Reason, detail: &str) {
        self.state = State::Cancelled;
        self.cancellation = Some(Failure::new(reason, detail));
    }

    pub fn require_unresolved(&self) -> Result<()> {
        if self.state.is_resolved() {
            return Err(Error::new(Code::Conflict, format!("the delivery is already {}", self.state)));
        }
        Ok(())
    }

    pub fn is_failing(&self) -> bool {
        matches!(self.state, State::Retrying | State::Failed)
    }

    /// Whether it belongs in the resend tray: resending can mend it, and the quick retries have not.
    pub fn is_in_tray(&self) -> bool {
        let is_overdue = self.state == State::Failed || (self.state == State::Retrying && self.retries > 3);
        is_overdue && self.failure().is_some_and(|failure| failure.reason.resending_mends())
    }

    pub fn last_tried(&self) -> Option<Time> {
        self.attempts.last().map(|attempt| attempt.ended)
    }

    /// Why it has not arrived.
    pub fn failure(&self) -> Option<&Failure> {
        match (self.state, self.attempts.last().map(|attempt| &attempt.outcome)) {
            (State::Cancelled, _) => self.cancellation.as_ref(),
            (State::Retrying | State::Failed, Some(Outcome::Failed(failure))) => Some(failure),
            (State::Failed, _) => self.receipt.as_ref().map(|(.., failure)| failure),
            _ => None,
        }
    }
}

fn next_due(attempt: &Attempt, failure: &Failure, step: Duration) -> Time {
    // The fault was ours, not the receiver's, and the lease has already made it wait.
    if failure.reason == Reason::Interrupted {
        return attempt.ended;
    }
    let asked = failure.retry_after.unwrap_or_default().min(limits::RETRY_AFTER);
    // Steps count from the attempt's start, so slow failures do not make the schedule drift.
    (attempt.started + step).max(attempt.ended + asked)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(n: u64) -> Time {
        Time::from_millis(n * 60_000)
    }

    fn fail(
        progress: &mut Progress,
        at: Time,
        reason: Reason,
        retry_after: Option<Duration>,
    ) -> Option<Time> {
        let outcome = Outcome::Failed(Failure { retry_after, ..Failure::new(reason, "no") });
        let attempt = Attempt { started: at, ended: at + Duration::from_secs(15), outcome };
        progress.record(attempt, &crate::schedule::DEFAULT.parse().unwrap())
    }

    #[test]
    fn slow_failures_follow_the_stepped_schedule_and_a_resend_starts_it_again() {
        let mut progress = Progress::default();
        for round in 1..=2 {
            let times =
                std::iter::successors(Some(minute(0)), |&at| fail(&mut progress, at, Reason::Timeout, None));
            assert_eq!(times.collect::<Vec<_>>(), [0, 10, 20, 30, 60, 90, 120].map(minute));
            assert_eq!(
                (progress.state, progress.retries, progress.attempts.len()),
                (State::Failed, 6, 7 * round)
            );
            progress.resend().unwrap();
            assert_eq!((progress.state, progress.retries, progress.failure()), (State::Pending, 0, None));
        }
    }

    #[test]
    fn what_cannot_heal_fails_at_once() {
        for reason in [Reason::Gone, Reason::AddressRefused, Reason::ProviderRefused] {
            let mut progress = Progress::default();
            assert_eq!(fail(&mut progress, minute(0), reason, None), None);
            assert_eq!(progress.state, State::Failed);
        }
    }

    #[test]
    fn retry_after_only_lengthens_a_wait_and_only_so_far() {
        let due =
            |asked| fail(&mut Progress::default(), minute(0), Reason::Unavailable, Some(asked)).unwrap();
        assert_eq!(due(Duration::from_secs(1)), minute(10));
        assert_eq!(due(Duration::from_mins(20)), minute(20) + Duration::from_secs(15));
        assert_eq!(due(Duration::MAX), minute(60) + Duration::from_secs(15));
    }

    #[test]
    fn a_long_history_keeps_its_first_and_latest_attempts() {
        let mut progress = Progress::default();
        for n in 0..150 {
            fail(&mut progress, minute(n), Reason::Gone, None);
            progress.resend().unwrap();
        }
        let starts: Vec<Time> = progress.attempts.iter().map(|attempt| attempt.started).collect();
        assert_eq!(starts, [0].into_iter().chain(51..150).map(minute).collect::<Vec<_>>());
    }
}
