//! Opening a thread, and taking its steps.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tocsin_core::endpoint::{Channel, http_url};
use tocsin_core::escalation::{Step, parse_channel};
use tocsin_core::{Code, Error, Id, Result, limits, text};
use tocsin_queue::{Destination, Lane};
use tocsin_store::Expect;

use super::Ending;
use super::thread::PlannedStep;
use super::{Question, Thread, Threading};
use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::messages::{Content, Origin};
use crate::notify::Handling;
use crate::{Draft, Engine, Recipient};

/// A commit may hold several threads.
const INLINE_BYTES: usize = 16 * 1024;

#[derive(Clone, Debug, Default)]
pub struct FollowUp {
    pub question: Option<Question>,
    pub steps: Vec<Step>,
}

/// A message's words, apart from whom it is for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    pub short: String,
    pub content_type: String,
    pub body: Bytes,
    pub link: Option<String>,
}

impl From<&Draft> for Notice {
    fn from(draft: &Draft) -> Self {
        let Draft { short, content_type, body, link, .. } = draft.clone();
        Self { short, content_type, body, link }
    }
}

impl From<Notice> for Draft {
    fn from(Notice { short, content_type, body, link }: Notice) -> Self {
        Self { short, content_type, body, link, ..Self::default() }
    }
}

impl FollowUp {
    pub fn of_steps(steps: &[Step]) -> Self {
        Self { question: None, steps: steps.into() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.question.is_none() && self.steps.is_empty()
    }
}

#[async_trait]
impl Work for Thread {
    fn destination(&self) -> Destination {
        Destination::receiver("escalations")
    }

    async fn run(engine: &Engine, mut claim: Claim<Self>) -> Result<()> {
        let (thread, mut commit, now) = (claim.work_mut(), Commit::default(), engine.now());
        let number = thread.steps_taken() + 1;
        let (Some(step), Some(content)) = (thread.steps.get(number - 1), &thread.content) else {
            return engine.finish(claim, |_, _| Next::Rest).await;
        };
        if engine.is_orphaned(thread).await? {
            thread.end(Ending::Cleared, &mut commit, now);
            return engine.try_finish(claim, commit, Next::Rest).await.map(drop);
        }
        let Content { short, content_type, link, .. } = content.clone();
        let notice = Notice { short, content_type, body: engine.read_blob(&content.body).await?, link };
        let threading = Threading {
            thread: thread.id(),
            next_step: (number < thread.steps.len()).then_some(number as u8 + 1),
        };
        let origin = Origin { thread: Some(threading), ..thread.origin_of_step(number, thread.id(), now) };
        let is_sent = engine.send_step(&mut commit, step, origin, notice, Handling::default()).await?;
        thread.steps[number - 1].taken = Some((now, is_sent));
        let next = match thread.steps.get(number) {
            Some(next) => Next::At(Lane::Fresh, if is_sent { now + next.after } else { now }),
            None => {
                thread.release(&mut commit, now);
                Next::Rest
            }
        };
        // Whoever edits a thread stops it or schedules it anew, and then this step is not to be taken here.
        engine.try_finish(claim, commit, next).await.map(drop)
    }
}

impl Thread {
    /// For the message that goes to a step's recipients in place of, or after, the message `first`.
    pub(super) fn origin_of_step(&self, number: usize, first: Id, now: tocsin_core::Time) -> Origin {
        let (message, only) = (Self::step_of(first, number), self.steps[number - 1].channel);
        Origin { message, accepted: now, only, thread: None, ..self.origin }
    }
}

impl Engine {
    /// The steps in their stored spelling, if all of them can be taken.
    pub(crate) async fn checked_steps(&self, steps: &[Step]) -> Result<Vec<Step>> {
        limits::check("the escalation", steps.len(), limits::ESCALATION_STEPS, "steps")?;
        let mut checked = Vec::new();
        for (number, step) in steps.iter().enumerate() {
            let check = async {
                limits::check("the step", step.to.len(), limits::ENDPOINTS_PER_RECIPIENT, "recipients")?;
                let (channel, to) =
                    (parse_channel(step.channel.as_deref())?, self.known_recipients(&step.to).await?);
                self.require_channels(channel.into_iter().collect()).await?;
                step.wait()?;
                if !to.iter().any(|one| one.may_be_reached(channel)) {
                    let on = channel.map(|channel| format!(" on {channel}")).unwrap_or_default();
                    return Err(Error::new(
                        Code::NobodyToReach,
                        format!("the step names nobody who has an endpoint{on}"),
                    ));
                }
                let to = to.iter().map(|one| one.id.to_string()).collect();
                Ok(Step {
                    to,
                    channel: channel.map(|channel| channel.to_string()),
                    after: step.after.clone(),
                })
            };
            let placed = |error| Error { place: Some(format!("escalation[{number}]")), ..error };
            checked.push(check.await.map_err(placed)?);
        }
        Ok(checked)
    }

    pub(crate) fn check_question(&self, question: &Question) -> Result<()> {
        limits::check("the question", question.choices.len(), limits::CHOICES, "choices")?;
        for (number, choice) in question.choices.iter().enumerate() {
            if text::name(choice)?.is_empty() || question.choices[..number].contains(choice) {
                return Err(Error::invalid("each choice must have words of its own").at("choices"));
            }
        }
        let Some(callback) = &question.callback else { return Ok(()) };
        let check = || {
            limits::check("the URL", callback.url.len(), limits::ADDRESS_BYTES, "bytes")?;
            self.config.guard.check_url(&http_url(callback.url.trim())?)
        };
        check().map_err(|error| error.at("callback_url"))?;
        limits::check(
            "the correlation id",
            callback.correlation.as_ref().map_or(0, String::len),
            limits::ADDRESS_BYTES,
            "bytes",
        )
    }

    /// Adds the thread of the message that `origin` is for, and marks `origin` with it. The steps must have been checked.
    /// If the message itself reaches nobody, the first step is due at once.
    pub(crate) async fn open_thread(
        &self,
        commit: &mut Commit,
        origin: &mut Origin,
        FollowUp { question, steps }: FollowUp,
        notice: Notice,
        reaches_anybody: bool,
    ) -> Result<()> {
        let plan = |step: &Step| {
            let to = step.to.iter().filter_map(|id| Id::parse(id)).collect();
            Ok(PlannedStep {
                to,
                channel: parse_channel(step.channel.as_deref())?,
                after: step.wait()?,
                taken: None,
            })
        };
        let steps: Vec<PlannedStep> = steps.iter().map(plan).collect::<Result<_>>()?;
        let lasts = steps.iter().map(|step| step.after).sum::<Duration>()
            + self.config.retention.max(self.config.max_message_ttl);
        let title = text::one_line(&text::shorten(&notice.short, 120));
        let due = steps
            .first()
            .map(|first| self.now() + if reaches_anybody { first.after } else { Duration::ZERO });
        let mut thread = Thread {
            origin: *origin,
            title,
            question,
            steps,
            content: None,
            ending: None,
            is_cleared: false,
            expires: self.now() + lasts,
        };
        origin.thread = Some(Threading { thread: origin.message, next_step: due.map(|_| 1) });
        let Some(due) = due else {
            commit.put(&Job::resting(thread), Expect::Absent);
            return Ok(());
        };
        let Notice { short, content_type, body, link } = notice;
        let body = self.write_blob(body, INLINE_BYTES, commit).await?;
        thread.content =
            Some(Content { short, content_type, body, readable_until: self.now(), link, all_clear: None });
        commit.put(&Job::new(thread, Lane::Fresh, due), Expect::Absent);
        Ok(())
    }

    /// Whether the subscription that it is an alert of has gone, or no longer has steps.
    async fn is_orphaned(&self, thread: &Thread) -> Result<bool> {
        let Some(id) = thread.origin.list else { return Ok(false) };
        Ok(self.find_subscription(id).await?.is_none_or(|found| found.escalation.is_empty()))
    }

    /// Whether it is a step's message, and its thread has ended since the step ran.
    pub(crate) async fn is_step_too_late(&self, origin: Origin) -> Result<bool> {
        let Some(threading) = origin.thread.filter(|own| origin.message >= Thread::step_of(own.thread, 1))
        else {
            return Ok(false);
        };
        Ok(self.find::<Job<Thread>>(threading.thread).await?.is_some_and(|job| job.work.ending.is_some()))
    }

    /// Says whether there was anybody to send to.
    pub(super) async fn send_step(
        &self,
        commit: &mut Commit,
        step: &PlannedStep,
        origin: Origin,
        notice: Notice,
        handling: Handling,
    ) -> Result<bool> {
        let to = self.recipients_among(&step.to).await?;
        let reaches = self.any_leads_somewhere(&to, step.channel).await?;
        if reaches {
            self.add_message(commit, origin, notice.into(), &to, handling).await?;
        }
        Ok(reaches)
    }

    pub(crate) async fn any_leads_somewhere(
        &self,
        recipients: &[Recipient],
        only: Option<Channel>,
    ) -> Result<bool> {
        for recipient in recipients {
            if self.leads_somewhere(recipient, only).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
