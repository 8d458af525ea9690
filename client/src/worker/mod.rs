//! The worker runtime: one function becomes a worker that keeps its leases.
//!
//! The [`supervisor`] leases a message for each free slot, and gives each to an [`attempt`] on a
//! task of its own. Both reach the broker through a [`link`], which rides out outages.

mod attempt;
mod job;
mod link;
mod not_stored;
mod outcome;
mod shutdown;
mod slots;
mod supervisor;
mod test_job;

use std::{future::pending, time::Duration};

use futures_util::FutureExt;
pub use job::{Cancelled, Job};
use leaseq_proto::{Error, Result, limits};
pub use outcome::{Done, JobError, NextStep};
use shutdown::{Shutdown, Signals};
use supervisor::Supervisor;
pub use test_job::TestJob;

use crate::Client;

/// Runs a handler on each message of a queue.
///
/// ```no_run
/// use leaseq_client::{Job, Worker};
///
/// # async fn send_email(_: &[u8]) -> std::io::Result<()> { Ok(()) }
/// # async fn example() -> leaseq_client::Result<()> {
/// Worker::new("emails")
///     .concurrency(8)
///     .run(|job: Job| async move {
///         send_email(job.body()).await?;
///         Ok(())
///     })
///     .await
/// # }
/// ```
///
/// `Ok` acks the message, with any [result and follow-ups](Done). An error or a panic is a retry,
/// and a [`JobError`] can ask for something else. The worker leases only what it has free slots
/// for, and extends each lease for as long as its job runs. [`TestJob`] is for testing a handler.
///
/// Jobs run on through a broker outage, because a broker that comes back starts every lease afresh.
/// A worker that is cut off from a running broker learns only later that its jobs went to others,
/// so a handler must be safe to run twice.
#[derive(Clone, Debug)]
#[must_use]
pub struct Worker {
    queue: String,
    client: Option<Client>,
    concurrency: usize,
    visibility_timeout: Option<Duration>,
    timeout: Duration,
    grace: Duration,
    cleanup: Duration,
    until_empty: bool,
}

impl Worker {
    /// The most jobs that one worker may run at once.
    pub const MAX_CONCURRENCY: usize = 10_000;

    /// A worker for this queue, which must exist.
    pub fn new(queue: impl Into<String>) -> Self {
        Self {
            queue: queue.into(),
            client: None,
            concurrency: 1,
            visibility_timeout: None,
            timeout: Duration::from_secs(3600),
            grace: Duration::from_secs(25),
            cleanup: Duration::from_secs(3),
            until_empty: false,
        }
    }

    /// Uses this client. By default the worker connects to `LEASEQ_URL`, or else to
    /// `leaseq://127.0.0.1:7411`, with the token in `LEASEQ_TOKEN`, and waits for a broker that is
    /// not there yet.
    pub fn client(mut self, client: Client) -> Self {
        self.client = Some(client);
        self
    }

    /// How many jobs run at once. By default, one.
    pub fn concurrency(mut self, jobs: usize) -> Self {
        self.concurrency = jobs;
        self
    }

    /// The length of the leases, in place of the queue's. It does not limit a job: it is how soon
    /// the jobs of a worker that has died go to another.
    pub fn visibility_timeout(mut self, timeout: Duration) -> Self {
        self.visibility_timeout = Some(timeout);
        self
    }

    /// How long a job may run before it is [cancelled](Cancelled::Timeout). By default, an hour.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long a shutdown waits for running jobs before they are
    /// [cancelled](Cancelled::Shutdown). By default, 25 seconds.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// How long a [cancelled](Job::cancelled) handler has to return before its future is dropped.
    /// By default, 3 seconds.
    pub fn cleanup(mut self, cleanup: Duration) -> Self {
        self.cleanup = cleanup;
        self
    }

    /// Stops once the queue has nothing ready, leased or delayed.
    pub fn until_empty(mut self) -> Self {
        self.until_empty = true;
        self
    }

    /// Works until SIGINT or SIGTERM, and then shuts down: it stops receiving, waits out the
    /// [grace period](Self::grace), and releases what is unfinished. A second signal ends the
    /// grace period.
    ///
    /// From here on those signals no longer end the process by themselves. A program that has its
    /// own use for them wants [`run_until`](Self::run_until).
    ///
    /// # Errors
    ///
    /// If the broker refuses to deliver, as when the token is wrong or the queue is deleted.
    pub async fn run<F, D>(self, handler: impl Fn(Job) -> F + Send + Sync + 'static) -> Result<()>
    where
        F: Future<Output = Result<D, JobError>> + Send + 'static,
        D: Into<Done> + 'static,
    {
        self.check()?;
        let (mut signals, shutdown) = (Signals::listen()?, Shutdown::new());
        let follow_signals = async {
            signals.next().await;
            tracing::info!("finishing the running jobs; a second signal cancels them");
            shutdown.begin();
            signals.next().await;
            shutdown.end_grace();
        };
        self.supervise(&shutdown, follow_signals, handler).await
    }

    /// Like [`run`](Self::run), but shuts down when `stop` completes, and leaves signals alone.
    pub async fn run_until<F, D>(
        self,
        stop: impl Future<Output = ()>,
        handler: impl Fn(Job) -> F + Send + Sync + 'static,
    ) -> Result<()>
    where
        F: Future<Output = Result<D, JobError>> + Send + 'static,
        D: Into<Done> + 'static,
    {
        self.run_until_abort(stop, pending(), handler).await
    }

    /// Like [`run_until`](Self::run_until), and once it has stopped, `abort` ends the grace period.
    #[doc(hidden)]
    pub async fn run_until_abort<F, D>(
        self,
        stop: impl Future<Output = ()>,
        abort: impl Future<Output = ()>,
        handler: impl Fn(Job) -> F + Send + Sync + 'static,
    ) -> Result<()>
    where
        F: Future<Output = Result<D, JobError>> + Send + 'static,
        D: Into<Done> + 'static,
    {
        self.check()?;
        let shutdown = Shutdown::new();
        let follow_requests = async {
            stop.await;
            shutdown.begin();
            abort.await;
            shutdown.end_grace();
        };
        self.supervise(&shutdown, follow_requests, handler).await
    }

    /// Works until `shutdown` is complete. `control` runs alongside, and is there to begin it.
    async fn supervise<F, D>(
        mut self,
        shutdown: &Shutdown,
        control: impl Future<Output = ()>,
        handler: impl Fn(Job) -> F + Send + Sync + 'static,
    ) -> Result<()>
    where
        F: Future<Output = Result<D, JobError>> + Send + 'static,
        D: Into<Done> + 'static,
    {
        let work = async {
            let client = match self.client.take() {
                Some(client) => client,
                None => match shutdown.begun.run_until_cancelled(link::connect()).await {
                    Some(connected) => connected?,
                    None => return Ok(()),
                },
            };
            Supervisor::new(self, client, shutdown.clone(), handler).run().await
        };
        tokio::select! {
            biased;
            never = control.then(|()| pending()) => never,
            worked = work => worked,
        }
    }

    fn check(&self) -> Result<()> {
        if !(1..=Self::MAX_CONCURRENCY).contains(&self.concurrency) {
            let most = Self::MAX_CONCURRENCY;
            return Err(Error::invalid(format!("concurrency must be from 1 to {most}")));
        }
        limits::check_queue_name(&self.queue)?;
        limits::check_duration("timeout", self.timeout, Duration::from_millis(1), limits::DELAY)?;
        limits::check_duration("grace", self.grace, Duration::ZERO, limits::DELAY)
    }
}
