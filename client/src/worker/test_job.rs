//! A job for a handler's unit tests.

use std::sync::{Arc, Mutex};

use leaseq_proto::{MessageId, limits, wire};

use super::{Cancelled, Job, job::Origin};
use crate::{Delivery, NewMessage};

const LEASE_MS: u64 = 30_000;

/// Makes a [`Job`] that needs no broker, and shows what a handler did with it.
///
/// ```
/// use leaseq_client::{Cancelled, Done, Job, JobError, NewMessage, NextStep, TestJob};
///
/// async fn export(job: Job) -> Result<Done, JobError> {
///     if job.cancellation().is_some() {
///         return Err(JobError::permanent("called_off"));
///     }
///     job.progress(format!("after {}", job.last_progress().unwrap_or("nothing"))).await;
///     Ok(Done::new().result(format!("{}.csv", job.message().headers["account"])))
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let message = NewMessage::new("body").header("account", "7");
/// let test = TestJob::new(message).attempt(2).last_progress("page 1");
///
/// assert_eq!(export(test.job()).await, Ok(Done::new().result("7.csv")));
/// assert_eq!(test.reported_progress(), ["after page 1"]);
///
/// test.cancel(Cancelled::Requested);
/// let error = export(test.job()).await.unwrap_err();
/// assert_eq!((error.reason(), error.next_step()), ("called_off", NextStep::DeadLetter));
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TestJob {
    job: Job,
    recorder: Arc<Recorder>,
}

/// Stands in for the broker.
#[derive(Debug)]
pub struct Recorder {
    pub queue: String,
    progress: Mutex<Vec<String>>,
}

impl Recorder {
    pub fn record(&self, progress: &str) {
        self.progress.lock().expect("recording does not panic").push(progress.into());
    }
}

impl TestJob {
    /// The first attempt at a message of the queue `test`, with this body, or with the body,
    /// headers, priority, group and flow of this [`NewMessage`].
    ///
    /// # Panics
    ///
    /// If the message is larger than any broker would take.
    pub fn new(message: impl Into<NewMessage>) -> Self {
        let wire::NewMessage { body, headers, priority, group, flow, .. } =
            message.into().checked(limits::BODY_BYTES).expect("a test's message is within limits");
        let now_ms = std::time::UNIX_EPOCH.elapsed().map_or(0, leaseq_proto::millis);
        let message = wire::Message {
            id: 1,
            body,
            headers,
            priority,
            group,
            flow: flow.unwrap_or_default(),
            receive_count: 1,
            sent_at_ms: now_ms,
            first_received_at_ms: now_ms,
            receipt: "test".into(),
            lease_ms: LEASE_MS,
            ..wire::Message::default()
        };
        Self::of(Delivery::from_wire(message), "test".into())
    }

    /// Sets the queue that it came from.
    pub fn queue(self, queue: impl Into<String>) -> Self {
        Self::of(self.job.delivery().clone(), queue.into())
    }

    /// Sets the message's id.
    pub fn id(self, id: MessageId) -> Self {
        self.with(|delivery| delivery.message.id = id)
    }

    /// Sets which attempt it is, from 1.
    pub fn attempt(self, attempt: u32) -> Self {
        self.with(|delivery| delivery.message.receive_count = attempt)
    }

    /// Sets the progress that an earlier attempt left.
    pub fn last_progress(self, progress: impl Into<String>) -> Self {
        self.with(|delivery| delivery.message.progress = Some(progress.into()))
    }

    /// The job to give to a handler. It is the same job each time, until a setter makes a new one.
    pub fn job(&self) -> Job {
        self.job.clone()
    }

    /// Cancels the job, before its handler starts or while it runs.
    pub fn cancel(&self, why: Cancelled) {
        self.job.cancel(why);
    }

    /// All the progress that the handler has reported so far, in order.
    pub fn reported_progress(&self) -> Vec<String> {
        self.recorder.progress.lock().expect("recording does not panic").clone()
    }

    fn with(self, change: impl FnOnce(&mut Delivery)) -> Self {
        let mut delivery = self.job.delivery().clone();
        change(&mut delivery);
        Self::of(delivery, self.job.queue().into())
    }

    fn of(delivery: Delivery, queue: String) -> Self {
        let recorder = Arc::new(Recorder { queue, progress: Mutex::default() });
        Self { job: Job::new(delivery, Origin::Test(Arc::clone(&recorder))), recorder }
    }
}
