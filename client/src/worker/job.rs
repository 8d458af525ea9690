//! What a handler is given: the message, and a way to learn of its cancellation.

use std::{
    fmt, panic,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use leaseq_proto::MessageId;
use tokio::sync::SetOnce;
use tokio_util::task::TaskTracker;
use tracing::Span;

use super::link::Link;
use crate::{Delivery, Message};

pub(super) const TRACEPARENT: &str = "traceparent";
pub(super) const TRACESTATE: &str = "tracestate";

/// One attempt at one message. Clones are cheap.
#[derive(Clone)]
pub struct Job(Arc<Shared>);

struct Shared {
    delivery: Delivery,
    link: Arc<Link>,
    cancelled: SetOnce<Cancelled>,
    /// Work that dropping the handler's future does not stop.
    threads: OnceLock<TaskTracker>,
}

/// Why a job was cancelled. This decides what becomes of its message, whatever the handler returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cancelled {
    /// It ran past the worker's timeout. It is nacked as `timeout`, which uses an attempt.
    Timeout,
    /// The message was removed, or may be with another worker by now.
    LeaseLost,
    /// The worker's grace period is over. It is released, which uses no attempt.
    Shutdown,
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

    /// The whole message, with its headers and earlier failures.
    pub fn message(&self) -> &Message {
        &self.delivery().message
    }

    /// The queue that it came from.
    pub fn queue(&self) -> &str {
        &self.link().queue
    }

    /// The length of its lease, which the worker keeps extending.
    pub fn lease(&self) -> Duration {
        self.delivery().lease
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
        *self.0.cancelled.wait().await
    }

    /// Why the job was cancelled, if it has been.
    pub fn cancellation(&self) -> Option<Cancelled> {
        self.0.cancelled.get().copied()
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
        self.link().shutdown.begin();
    }

    pub(super) fn new(delivery: Delivery, link: Arc<Link>) -> Self {
        Self(Arc::new(Shared {
            delivery,
            link,
            cancelled: SetOnce::new(),
            threads: OnceLock::new(),
        }))
    }

    pub(super) fn delivery(&self) -> &Delivery {
        &self.0.delivery
    }

    pub(super) fn link(&self) -> &Link {
        &self.0.link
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
