//! The worker's loop: polls for its free slots, starts jobs, extends their leases and acks them.
//!
//! One poll is out at a time, for no more than the free slots, so every leased message is running.
//! Acks ride on the next poll if one is about to leave, and otherwise go at once by themselves.

use std::{mem, pin::pin, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use leaseq_proto::{Error, Result};
use tokio::{
    select,
    task::{self, JoinError, JoinSet},
    time::{Instant, sleep, sleep_until},
};
use tracing::Instrument;

use super::{
    Cancelled, Done, Job, JobError, Worker,
    attempt::{self, Ended},
    link::Link,
    shutdown::Shutdown,
    slots::{RoundTrip, Slots},
};
use crate::{Client, Delivery, Receipt, ReceiveOptions};

const POLL_WAIT: Duration = Duration::from_secs(20);
/// The wait of a worker that stops when its queue is empty, and so must look now and then.
const UNTIL_EMPTY_WAIT: Duration = Duration::from_millis(200);

pub struct Supervisor<H> {
    worker: Worker,
    handler: Arc<H>,
    link: Arc<Link>,
    tasks: JoinSet<Ended>,
    slots: Slots,
    /// The receipts of finished jobs. Each poll takes them all, so they never outnumber the slots.
    to_ack: Vec<Receipt>,
    polling: Option<BoxFuture<'static, Result<Polled>>>,
    acking: Option<BoxFuture<'static, ()>>,
    extending: FuturesUnordered<BoxFuture<'static, Extended>>,
    failure: Option<Error>,
}

type Polled = (Vec<Delivery>, RoundTrip);
type Extended = (Vec<task::Id>, Vec<Result<()>>, RoundTrip);

impl<H> Supervisor<H> {
    pub fn new(worker: Worker, client: Client, shutdown: Shutdown, handler: H) -> Self {
        let link = Link { client, queue: worker.queue.clone(), shutdown };
        Self {
            worker,
            handler: Arc::new(handler),
            link: Arc::new(link),
            tasks: JoinSet::new(),
            slots: Slots::default(),
            to_ack: Vec::new(),
            polling: None,
            acking: None,
            extending: FuturesUnordered::new(),
            failure: None,
        }
    }
}

impl<H, F, D> Supervisor<H>
where
    H: Fn(Job) -> F + Send + Sync + 'static,
    F: Future<Output = Result<D, JobError>> + Send + 'static,
    D: Into<Done> + 'static,
{
    /// Runs until a shutdown is complete.
    pub async fn run(mut self) -> Result<()> {
        let (shutdown, grace) = (self.link.shutdown.clone(), self.worker.grace);
        let grace_over = shutdown.grace_over.run_until_cancelled(async {
            shutdown.begun.cancelled().await;
            sleep(grace).await;
        });
        let mut grace_over = pin!(grace_over.fuse());
        let mut sweep = pin!(sleep(Duration::ZERO));
        loop {
            self.call();
            if self.tasks.is_empty() && self.polling.is_none() && self.acking.is_none() {
                return self.failure.map_or(Ok(()), Err);
            }
            let next_sweep = self.slots.next_sweep();
            if let Some(due) = next_sweep.filter(|&due| due != sweep.deadline()) {
                sweep.set(sleep_until(due));
            }
            select! {
                biased;
                _ = &mut grace_over => {
                    shutdown.end_grace();
                    self.slots.cancel_all(Cancelled::Shutdown);
                }
                () = &mut sweep, if next_sweep.is_some() => self.sweep(),
                Some((tasks, results, extend)) = self.extending.next() => {
                    for (task, result) in tasks.into_iter().zip(results) {
                        self.slots.extended(task, result, extend);
                    }
                }
                Some(()) = completed(&mut self.acking) => {}
                Some(polled) = completed(&mut self.polling) => match polled {
                    Ok((deliveries, poll)) => self.start_all(deliveries, poll),
                    Err(error) => {
                        self.failure = Some(error);
                        shutdown.begin();
                    }
                },
                Some(ended) = self.tasks.join_next_with_id() => self.finish_all(ended).await,
            }
        }
    }

    /// Makes the poll and the ack that are called for, unless such a call is out already.
    fn call(&mut self) {
        let free = self.worker.concurrency - self.slots.len();
        if self.polling.is_none() && free > 0 && !self.link.shutdown.begun.is_cancelled() {
            self.polling = Some(self.poll(free).boxed());
        }
        if self.acking.is_none() && !self.to_ack.is_empty() {
            let (link, done) = (Arc::clone(&self.link), mem::take(&mut self.to_ack));
            self.acking = Some(async move { link.ack(done).await }.boxed());
        }
    }

    fn poll(&mut self, free: usize) -> impl Future<Output = Result<Polled>> + use<H, F, D> {
        let (link, done) = (Arc::clone(&self.link), mem::take(&mut self.to_ack));
        let Worker { until_empty, visibility_timeout, .. } = self.worker;
        let wait = if until_empty { UNTIL_EMPTY_WAIT } else { POLL_WAIT };
        let options = ReceiveOptions::new().max(free).wait(wait);
        let options = visibility_timeout.map_or(options, |it| options.visibility_timeout(it));
        async move {
            let asked = Instant::now();
            let deliveries = link.ack_and_receive(done, options).await?;
            if until_empty && deliveries.is_empty() && link.is_empty().await? {
                link.shutdown.begin();
            }
            Ok((deliveries, RoundTrip::since(asked)))
        }
    }

    fn start_all(&mut self, deliveries: Vec<Delivery>, poll: RoundTrip) {
        let is_too_late = self.link.shutdown.begun.is_cancelled();
        for delivery in deliveries {
            let job = Job::new(delivery, Arc::clone(&self.link));
            if is_too_late {
                job.cancel(Cancelled::Shutdown);
            }
            let span = tracing::info_span!(
                "job",
                queue = job.queue(),
                id = %job.id(),
                attempt = job.attempt(),
                traceparent = job.traceparent(),
            );
            let (handler, argument) = (Arc::clone(&self.handler), job.clone());
            let work = async move {
                match argument.cancellation() {
                    None => handler(argument).await.map(Into::into),
                    Some(_) => Ok(Done::new()),
                }
            };
            let attempt = attempt::run(job.clone(), work, self.worker.cleanup);
            let task = self.tasks.spawn(attempt.instrument(span)).id();
            self.slots.fill(task, job, poll, poll.answered + self.worker.timeout);
        }
    }

    /// Frees the slot of every job that has ended. Jobs that start together often end together, so
    /// this yields to the others for as long as more of them end, and their acks share one call.
    async fn finish_all(&mut self, first: Result<(task::Id, Ended), JoinError>) {
        let mut next = Some(first);
        while let Some(ended) = next {
            match ended {
                Ok((task, Ended::NeedsAck)) => {
                    self.to_ack.push(self.slots.free(task).delivery().receipt.clone());
                }
                Ok((task, Ended::Settled)) => drop(self.slots.free(task)),
                // A destructor panicked. The lease runs out, which makes it a retry.
                Err(error) => drop(self.slots.free(error.id())),
            }
            next = self.tasks.try_join_next_with_id();
            if next.is_none() && !self.tasks.is_empty() {
                task::yield_now().await;
                next = self.tasks.try_join_next_with_id();
            }
        }
    }

    fn sweep(&mut self) {
        let asked = Instant::now();
        for (length, (tasks, receipts)) in self.slots.sweep(asked) {
            let link = Arc::clone(&self.link);
            self.extending.push(Box::pin(async move {
                let results = link.client.extend_batch(&link.queue, receipts, length).await;
                (tasks, results, RoundTrip::since(asked))
            }));
        }
    }
}

/// The answer to the call that is out, if there is one. Safe to cancel.
async fn completed<T>(call: &mut Option<BoxFuture<'static, T>>) -> Option<T> {
    let answer = call.as_mut()?.await;
    *call = None;
    Some(answer)
}
