//! What a handler returns: done, or one of the ways of not being done.

use std::{any::Any, error::Error, iter, time::Duration};

use bytes::Bytes;
use leaseq_proto::{limits, wire};

use crate::{Nack, NewMessage, ack};

/// A finished job, with its result and the messages that follow from it. `()` converts into one
/// that has neither.
///
/// ```
/// # use leaseq_client::{Done, Job, JobError};
/// async fn take_payment(order: Job) -> Result<Done, JobError> {
///     Ok(Done::new().result("paid").send("shipping", order.body().clone()))
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Done {
    pub(super) follow_ups: Vec<(String, NewMessage)>,
    pub(super) result: Option<Box<wire::AckResult>>,
}

impl Done {
    /// Done, with nothing to follow.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends a message together with the ack: both or neither. While its queue is full the job
    /// waits in its slot, so a slow stage holds back the one before it.
    pub fn send(mut self, queue: impl Into<String>, message: impl Into<NewMessage>) -> Self {
        self.follow_ups.push((queue.into(), message.into()));
        self
    }

    /// Stores this with the ack, for whoever follows the message. One that is larger than a body
    /// may be, or whose queue has no retention, is left out and logged, and the job is still done.
    pub fn result(mut self, result: impl Into<Bytes>) -> Self {
        let result = wire::AckResult { data: result.into(), ..wire::AckResult::default() };
        self.result = Some(Box::new(result));
        self
    }

    /// Stores `value` as JSON for the [result](Self::result).
    ///
    /// # Errors
    ///
    /// A permanent failure, `invalid_result`, if the value has no JSON form.
    #[cfg(feature = "json")]
    pub fn json_result(self, value: &impl serde::Serialize) -> Result<Self, JobError> {
        let json = serde_json::to_vec(value)
            .map_err(|error| JobError::permanent("invalid_result").detail(error.to_string()))?;
        Ok(self.result(json))
    }

    /// Stands in for a result of this size, which was too large to be worth holding.
    #[doc(hidden)]
    pub fn omitted_result(mut self, bytes: usize) -> Self {
        self.result = Some(Box::new(ack::omitted(bytes)));
        self
    }

    /// Its result, if it was given one.
    pub fn result_bytes(&self) -> Option<&Bytes> {
        self.result.as_ref().filter(|result| result.omitted_bytes == 0).map(|result| &result.data)
    }

    /// Its follow-ups, in order, each with its queue.
    pub fn follow_ups(&self) -> impl ExactSizeIterator<Item = (&str, &NewMessage)> {
        self.follow_ups.iter().map(|(queue, message)| (queue.as_str(), message))
    }
}

impl From<()> for Done {
    fn from((): ()) -> Self {
        Self::new()
    }
}

/// Why a job is not done, and what should become of it. With `?`, any error becomes a retry.
///
/// ```
/// # use std::time::Duration;
/// # use leaseq_client::JobError;
/// fn judge(status: u16) -> Result<(), JobError> {
///     match status {
///         200 => Ok(()),
///         404 => Err(JobError::permanent("no_such_user")),
///         429 => Err(JobError::postpone_group("rate_limited", Duration::from_secs(30))),
///         503 => Err(JobError::postpone("unavailable", Duration::from_secs(30))),
///         _ => Err(JobError::retry("provider_error").detail(format!("HTTP {status}"))),
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct JobError {
    pub(super) reason: String,
    pub(super) detail: String,
    pub(super) next: NextStep,
}

/// What a [`JobError`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NextStep {
    /// A retry after the queue's backoff.
    Backoff,
    /// A retry after this long.
    RetryAfter(Duration),
    /// Another try after this long, with no attempt used.
    Postpone(Duration),
    /// The dead-letter queue.
    DeadLetter,
    /// Another try after this long, with no attempt used and its whole group paused until then.
    PostponeGroup(Duration),
}

impl JobError {
    /// Uses an attempt, and retries after the queue's backoff. Dead letters are counted by
    /// reason, so keep it short and put the particulars in the [detail](Self::detail).
    pub fn retry(reason: impl Into<String>) -> Self {
        Self::new(reason, NextStep::Backoff)
    }

    /// Uses an attempt, and retries after `delay`: at most 365 days.
    pub fn retry_after(reason: impl Into<String>, delay: Duration) -> Self {
        Self::new(reason, NextStep::RetryAfter(delay.min(limits::DELAY)))
    }

    /// Uses no attempt, and tries again after `delay`: at most 365 days. This is no failure, so the
    /// reason goes only to the worker's log.
    pub fn postpone(reason: impl Into<String>, delay: Duration) -> Self {
        Self::new(reason, NextStep::Postpone(delay.min(limits::DELAY)))
    }

    /// Like [`postpone`](Self::postpone), and no worker is given a message of this job's group
    /// until then: at most an hour. The messages that have no group count as one group.
    ///
    /// A broker that cannot pause a group postpones only the job.
    pub fn postpone_group(reason: impl Into<String>, delay: Duration) -> Self {
        Self::new(reason, NextStep::PostponeGroup(delay.min(limits::GROUP_POSTPONEMENT)))
    }

    /// Sends the message straight to the dead-letter queue.
    pub fn permanent(reason: impl Into<String>) -> Self {
        Self::new(reason, NextStep::DeadLetter)
    }

    /// Adds the particulars, such as a stack trace.
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = detail.into();
        self
    }

    /// Its reason.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Its [detail](Self::detail), which may be empty.
    pub fn detail_text(&self) -> &str {
        &self.detail
    }

    /// What is to become of the message.
    pub fn next_step(&self) -> NextStep {
        self.next
    }

    fn new(reason: impl Into<String>, next: NextStep) -> Self {
        Self { reason: reason.into(), detail: String::new(), next }
    }

    pub(super) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        match formatted.or(payload.downcast_ref::<&str>().copied()) {
            Some(message) => Self::retry(format!("panic: {}", first_line(message))).detail(message),
            None => Self::retry("panic"),
        }
    }

    pub(super) fn to_nack(&self) -> Nack {
        let nack = Nack::new(&self.reason).detail(&self.detail);
        match self.next {
            NextStep::Backoff => nack,
            NextStep::RetryAfter(delay)
            | NextStep::Postpone(delay)
            | NextStep::PostponeGroup(delay) => nack.delay(delay),
            NextStep::DeadLetter => nack.permanent(),
        }
    }
}

/// A retry whose reason is the error, and whose detail adds its causes.
impl<E: Into<Box<dyn Error>>> From<E> for JobError {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = iter::successors(Some(&*error), |&error| error.source());
        let chain: Vec<_> = chain.map(ToString::to_string).collect();
        Self::retry(first_line(&chain[0])).detail(chain.join(": "))
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
