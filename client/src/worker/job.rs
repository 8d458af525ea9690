//! What a handler is given: the message, and ways to report progress and to hear of a cancel.

use std::{
    fmt, panic,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, FlowId, MessageId, limits};
use tokio::{
    runtime::Handle,
    sync::{Mutex, SetOnce},
};
use tokio_util::task::TaskTracker;
use tracing::Span;

use super::{
    link::{LeaseState, Link, is_unsupported},
    test_job::Recorder,
};
use crate::{Delivery, Message, Receipt};

pub(super) const TRACEPARENT: &str = "traceparent";
pub(super) const TRACESTATE: &str = "tracestate";

/// One attempt at one message. Clones are cheap.
#[derive(Clone)]
pub struct Job(Arc<Shared>);

struct Shared {
    delivery: Delivery,
    origin: Origin,
    cancelled: SetOnce<Cancelled>,
    /// The handler has been told of the cancellation.
    was_told: AtomicBool,
    /// Whoever was given the receipt has begun to ack, nack or release with it.
    is_settling: AtomicBool,
    /// That has worked, so the message is no longer the worker's concern.
    is_settled: AtomicBool,
    /// Held during a report of progress, so that a repeated one cannot overtake a later one.
    reporting: Mutex<()>,
    /// Work that dropping the handler's future does not stop.
    threads: OnceLock<TaskTracker>,
}

pub(super) enum Origin {
    Worker(Arc<Link>),
    Test(Arc<Recorder>),
}

/// Why a job was cancelled. This decides what becomes of its message, whatever the handler returns,
/// with one exception for [`Requested`](Self::Requested).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cancelled {
    /// It ran past the worker's timeout. It is nacked as `timeout`, which uses an attempt.
    Timeout,
    /// The message was removed, or may be with another worker by now.
    LeaseLost,
    /// The worker's grace period is over. It is released, which uses no attempt.
    Shutdown,
    /// Somebody cancelled the message. It ends as cancelled, with no retry. But a handler that
    /// returns `Ok` without having been told of this has done its work, and is acked.
    Requested,
}

impl Job {
    /// The message's id, which is the same at every attempt.
    pub fn id(&self) -> MessageId {
        self.message().id
    }

    /// The message's body.
    pub fn body(&self) -> &Bytes {
        &self.message().body
    }

    /// Which attempt this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.message().receive_count
    }

    /// The flow of which the message is a member. Follow-ups join it by default.
    pub fn flow(&self) -> Option<FlowId> {
        self.message().flow
    }

    /// The whole message, with its headers and earlier failures.
    pub fn message(&self) -> &Message {
        &self.delivery().message
    }

    /// The queue that it came from.
    pub fn queue(&self) -> &str {
        match &self.0.origin {
            Origin::Worker(link) => &link.queue,
            Origin::Test(recorder) => &recorder.queue,
        }
    }

    /// The length of its lease, which the worker keeps extending.
    pub fn lease(&self) -> Duration {
        self.delivery().lease
    }

    /// Its receipt, for another process to use. The worker needs no help with it.
    pub fn receipt(&self) -> &Receipt {
        &self.delivery().receipt
    }

    /// When its queue [first delivered](Delivery::first_received_at) it, if that is known.
    pub fn first_received_at(&self) -> Option<SystemTime> {
        self.delivery().first_received_at
    }

    /// The last progress that an earlier attempt reported, from which this one can go on.
    pub fn last_progress(&self) -> Option<&str> {
        self.message().progress.as_deref()
    }

    /// Replaces the message's progress with up to 4 KiB of text, and returns once that is durable.
    /// It waits out a broker outage, and reports take effect in the order in which they were made.
    ///
    /// If the progress was not stored, this logs why and gives the error. That is no failure of the
    /// job, and so it is no `Result`.
    ///
    /// ```no_run
    /// # use leaseq_client::{Job, JobError};
    /// # async fn copy_page(_: u32) -> std::io::Result<()> { Ok(()) }
    /// async fn handle(job: Job) -> Result<(), JobError> {
    ///     let copied = job.last_progress().map_or(Ok(0), str::parse)?;
    ///     for page in copied + 1..=100 {
    ///         copy_page(page).await?;
    ///         job.progress(page.to_string()).await;
    ///     }
    ///     Ok(())
    /// }
    /// ```
    pub async fn progress(&self, progress: impl AsRef<str>) -> Option<Error> {
        let progress = progress.as_ref();
        let link = match &self.0.origin {
            Origin::Worker(link) => link,
            Origin::Test(_) if progress.len() > limits::PROGRESS_BYTES => {
                let message = format!("progress may have at most {} bytes", limits::PROGRESS_BYTES);
                return Some(Error::new(ErrorCode::MessageTooLarge, message));
            }
            Origin::Test(recorder) => {
                recorder.record(progress);
                return None;
            }
        };
        let _reporting = self.0.reporting.lock().await;
        let answer = link.extend_until_answered(self.delivery(), Some(progress)).await;
        // A broker that is too old for progress was not asked about the lease.
        if !answer.as_ref().is_err_and(is_unsupported) {
            self.update(link.state_of(self.receipt(), &answer).await);
        }
        let error = answer.map_or_else(Some, |extended| extended.progress_error);
        error.inspect(|error| link.not_stored.progress(error))
    }

    /// [`progress`](Self::progress), for work that runs in [`blocking`](Self::blocking).
    ///
    /// # Panics
    ///
    /// In async code, or on a thread that is not Tokio's.
    pub fn blocking_progress(&self, progress: impl AsRef<str>) -> Option<Error> {
        Handle::current().block_on(self.progress(progress))
    }

    /// The body, decoded from JSON.
    ///
    /// # Errors
    ///
    /// A permanent failure, `invalid_json`, since no retry would decode it either.
    #[cfg(feature = "json")]
    pub fn json<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T, super::JobError> {
        serde_json::from_slice(self.body())
            .map_err(|error| super::JobError::permanent("invalid_json").detail(error.to_string()))
    }

    /// The message's W3C `traceparent` header, if it is well formed. It is a field of the job's
    /// span, and follow-ups inherit it.
    pub fn traceparent(&self) -> Option<&str> {
        let header = self.message().headers.get(TRACEPARENT)?;
        is_traceparent(header).then_some(header)
    }

    /// Completes when the job is cancelled. The handler then has the worker's
    /// [cleanup time](super::Worker::cleanup) to return.
    ///
    /// ```no_run
    /// # use leaseq_client::{Job, JobError};
    /// # async fn upload(_: &[u8]) -> std::io::Result<()> { Ok(()) }
    /// # async fn abort_upload() -> std::io::Result<()> { Ok(()) }
    /// async fn handle(job: Job) -> Result<(), JobError> {
    ///     tokio::select! {
    ///         uploaded = upload(job.body()) => Ok(uploaded?),
    ///         _ = job.cancelled() => Ok(abort_upload().await?),
    ///     }
    /// }
    /// ```
    pub async fn cancelled(&self) -> Cancelled {
        let why = self.until_cancelled().await;
        self.0.was_told.store(true, SeqCst);
        why
    }

    /// Why the job was cancelled, if it has been.
    pub fn cancellation(&self) -> Option<Cancelled> {
        self.cause().inspect(|_| self.0.was_told.store(true, SeqCst))
    }

    /// Runs blocking work on a thread of its own. A thread cannot be stopped from outside, so the
    /// job keeps its slot and its lease until `work` returns, even if it is cancelled.
    ///
    /// ```no_run
    /// # use leaseq_client::{Job, JobError};
    /// # fn render_frame(_: &[u8], _: u32) {}
    /// async fn handle(job: Job) -> Result<(), JobError> {
    ///     job.blocking(|job| {
    ///         for frame in (0..1000).take_while(|_| job.cancellation().is_none()) {
    ///             render_frame(job.body(), frame);
    ///         }
    ///         Ok(())
    ///     })
    ///     .await
    /// }
    /// ```
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let (job, span) = (self.clone(), Span::current());
        let threads = self.0.threads.get_or_init(TaskTracker::new);
        let ended = threads.spawn_blocking(move || span.in_scope(|| work(&job))).await;
        ended.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
    }

    /// Shuts the worker down as a signal would, for when it is unfit to do any job.
    pub fn stop_worker(&self) {
        if let Origin::Worker(link) = &self.0.origin {
            link.shutdown.begin();
        }
    }

    /// Says that another process is about to ack, nack or release with the receipt, or that it has
    /// failed to. Meanwhile a stale receipt is taken for its doing, and not for a lost lease.
    #[doc(hidden)]
    pub fn set_settling(&self, is_settling: bool) {
        self.0.is_settling.store(is_settling, SeqCst);
    }

    pub(super) fn new(delivery: Delivery, origin: Origin) -> Self {
        Self(Arc::new(Shared {
            delivery,
            origin,
            cancelled: SetOnce::new(),
            was_told: AtomicBool::new(false),
            is_settling: AtomicBool::new(false),
            is_settled: AtomicBool::new(false),
            reporting: Mutex::new(()),
            threads: OnceLock::new(),
        }))
    }

    pub(super) fn delivery(&self) -> &Delivery {
        &self.0.delivery
    }

    /// Like [`Self::cancelled`], but this does not count as telling the handler.
    pub(super) async fn until_cancelled(&self) -> Cancelled {
        *self.0.cancelled.wait().await
    }

    /// Like [`Self::cancellation`], but this does not count as telling the handler.
    pub(super) fn cause(&self) -> Option<Cancelled> {
        self.0.cancelled.get().copied()
    }

    pub(super) fn was_told(&self) -> bool {
        self.0.was_told.load(SeqCst)
    }

    pub(super) fn is_settling(&self) -> bool {
        self.0.is_settling.load(SeqCst)
    }

    pub(super) fn is_settled(&self) -> bool {
        self.0.is_settled.load(SeqCst)
    }

    /// Acts on what an extend found out. False once the lease has ended.
    pub(super) fn update(&self, lease: LeaseState) -> bool {
        let is_held = matches!(lease, LeaseState::Held | LeaseState::CancelRequested);
        match lease {
            LeaseState::Held => {}
            LeaseState::CancelRequested => self.cancel(Cancelled::Requested),
            LeaseState::Lost(error) if !self.is_settling() && !self.is_settled() => {
                if self.cause() != Some(Cancelled::LeaseLost) {
                    tracing::warn!(id = %self.id(), %error, "a running job has lost its lease");
                }
                self.cancel(Cancelled::LeaseLost);
            }
            LeaseState::Lost(_) | LeaseState::Acked => self.0.is_settled.store(true, SeqCst),
        }
        is_held
    }

    /// A job that is already cancelled keeps its first cause.
    pub(super) fn cancel(&self, why: Cancelled) {
        self.0.cancelled.set(why).ok();
    }

    pub(super) async fn threads_stopped(&self) {
        if let Some(threads) = self.0.threads.get() {
            threads.close();
            threads.wait().await;
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("queue", &self.queue())
            .field("id", &self.id())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}

/// Version, trace id, parent id and flags, in lower-case hex. Neither id may be zero.
fn is_traceparent(text: &str) -> bool {
    let is_hex =
        |field: &str| field.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    let fields = text.split('-');
    fields.clone().map(str::len).eq([2, 32, 16, 2])
        && fields.clone().all(is_hex)
        && fields.skip(1).take(2).all(|id| id.bytes().any(|digit| digit != b'0'))
        && !text.starts_with("ff")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_traceparent_counts() {
        let good = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
        assert!(is_traceparent(good));
        for (part, bad) in [
            ("00-", "ff-"),
            ("4bf9", "4BF9"),
            ("00f067aa0ba902b7", "0000000000000000"),
            ("-01", ""),
            ("-01", "-0\n"),
        ] {
            assert!(!is_traceparent(&good.replacen(part, bad, 1)), "{bad:?}");
        }
    }
}
