//! How everyone else asks the engine for something. Every reply reflects only durable state.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, Result};
use tokio::sync::{Semaphore, oneshot};

use super::{
    Renewal,
    inbox::{Answer, Inbox, Reply, Request, Work},
    wait_list::WaiterId,
};
use crate::{
    core::{
        Acked, Backpressure, BlobId, Delivery, QueueId, QueueInfo, ReceiveParams, SendBatch, Time,
        Txn,
    },
    store::{Blobs, Snapshot},
};

/// How much may wait in each lane. Past it, callers wait their turn.
const CLASS_BYTES: usize = 64 << 20;
/// What a request counts for, however small.
const REQUEST_BYTES: usize = 1 << 10;

/// Sends have a lane of their own, so that when they must wait for the disk nothing else does.
#[derive(Clone, Copy)]
pub enum RequestClass {
    Control,
    Sends,
}

pub struct Poll {
    pub queue: String,
    pub params: ReceiveParams,
    pub wait: Duration,
}

/// The reply to a poll. Leases that are dropped without being taken are released, so a client
/// that has gone uses no attempts.
pub struct Received {
    pub acked: Vec<Result<Acked>>,
    pub deliveries: Vec<Delivery>,
    pub(super) queue: QueueId,
    pub(super) inbox: Arc<Inbox>,
}

impl Drop for Received {
    fn drop(&mut self) {
        if self.deliveries.is_empty() {
            return;
        }
        let (queue, deliveries) = (self.queue, std::mem::take(&mut self.deliveries));
        let weight = 32 * deliveries.len();
        let release = move |txn: &mut Txn<'_>, _| -> Answer {
            if txn.check_exists(queue).is_ok() {
                for delivery in deliveries {
                    _ = txn.release(queue, delivery.receipt.as_ref(), Duration::ZERO);
                }
            }
            Box::new(|| ())
        };
        let request = Request { work: Work::Run(Box::new(release)), weight, _permit: None };
        self.inbox.push(RequestClass::Control, request);
    }
}

/// A slice of the queues.
pub struct Survey {
    pub at: Time,
    /// Each with the number of messages that its waiting receives ask for.
    pub queues: Vec<(QueueInfo, u64)>,
    pub next: Option<QueueId>,
}

#[derive(Clone)]
pub struct Handle(Arc<Shared>);

struct Shared {
    inbox: Arc<Inbox>,
    /// They go with the engine, since the next one may change the store under them.
    blobs: Weak<Blobs>,
    budgets: [Arc<Semaphore>; 2],
    next_waiter: AtomicU64,
}

/// Takes a waiter out of its line, unless it is forgotten first.
struct Cancel<'a>(&'a Inbox, RequestClass, WaiterId);

impl Drop for Cancel<'_> {
    fn drop(&mut self) {
        self.0.push(self.1, Request { work: Work::Cancel(self.2), weight: 0, _permit: None });
    }
}

/// The hint tells a client that repeating the call may settle the doubt.
fn stopped<T>(_: impl Sized) -> Result<T> {
    let message = "the broker stopped, or lost the lead, before it could answer; see its log";
    Err(Error::new(ErrorCode::OutcomeUnknown, message).with_retry_after(Duration::from_millis(50)))
}

impl Handle {
    pub(super) fn new(inbox: Arc<Inbox>, blobs: Weak<Blobs>) -> Self {
        let budgets = [(); 2].map(|()| Arc::new(Semaphore::new(CLASS_BYTES)));
        Self(Arc::new(Shared { inbox, blobs, budgets, next_waiter: AtomicU64::new(0) }))
    }

    /// Runs a command that changes little.
    pub async fn run<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Txn<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_in(RequestClass::Control, 0, |txn, _| command(txn)).await
    }

    /// Runs a command that may add up to `weight` to its transaction.
    pub async fn run_in<T: Send + 'static>(
        &self,
        class: RequestClass,
        weight: usize,
        command: impl FnOnce(&mut Txn<'_>, Backpressure) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        let command = move |txn: &mut Txn<'_>, backpressure| -> Answer {
            let result = command(txn, backpressure);
            Box::new(move || _ = reply.send(result))
        };
        self.submit(class, weight, Work::Run(Box::new(command))).await;
        replied.await.unwrap_or_else(stopped)
    }

    /// Acks, and then waits in turn for messages until the poll's time is up or it is cancelled.
    pub async fn receive(
        &self,
        poll: Poll,
        ack: Vec<Bytes>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Received> {
        let weight = 32 * ack.len();
        let work = |id, reply| Work::Receive { id, poll, ack, reply };
        self.wait_in_line(RequestClass::Control, weight, work, cancelled).await
    }

    /// Answers every entry, waiting in turn for room for up to `wait` or until it is cancelled.
    pub async fn send(
        &self,
        queue: String,
        sending: SendBatch,
        wait: Duration,
        cancelled: impl Future<Output = ()>,
    ) -> Result<SendBatch> {
        let weight = sending.weight();
        let work = |id, reply| Work::Send { id, queue, sending, wait, reply };
        self.wait_in_line(RequestClass::Sends, weight, work, cancelled).await
    }

    /// Renews a ticket, and then waits for its teller until the time is up or it is cancelled.
    pub async fn renew_ticket(
        &self,
        renewal: Renewal,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Option<u32>> {
        let work = |id, reply| Work::RenewTicket { id, renewal, reply };
        self.wait_in_line(RequestClass::Control, 0, work, cancelled).await
    }

    /// Looks at the queues from this id on, as many as keep nobody waiting.
    pub async fn survey(&self, from: QueueId) -> Result<Survey> {
        let (reply, replied) = oneshot::channel();
        self.submit(RequestClass::Control, 0, Work::Survey { from, reply }).await;
        replied.await.unwrap_or_else(stopped)
    }

    /// Reads blobs, off the engine's thread. One that has been freed may be `None`.
    pub async fn read(&self, ids: Vec<BlobId>) -> Result<Vec<Option<Bytes>>> {
        let blobs = self.0.blobs.upgrade().ok_or(()).or_else(stopped)?;
        if let Some(blobs) = blobs.read_from_memory(&ids) {
            return Ok(blobs);
        }
        let read = tokio::task::spawn_blocking(move || blobs.read(&ids)).await.or_else(stopped)?;
        read.map_err(|error| {
            tracing::error!("cannot read a stored message: {error}");
            // Workers wait out a failing disk, which a restart may mend, and stop for damage.
            let code =
                if error.is_damage() { ErrorCode::StorageFailed } else { ErrorCode::Unavailable };
            Error::new(code, error.to_string())
        })
    }

    /// Pins a new checkpoint, which has all that was confirmed before this call. The caller bounds
    /// how many it asks for at once.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let (reply, replied) = oneshot::channel();
        self.0.inbox.push_reader(Box::new(|snapshot| _ = reply.send(Ok(snapshot))));
        replied.await.unwrap_or_else(stopped)
    }

    async fn wait_in_line<T>(
        &self,
        class: RequestClass,
        weight: usize,
        work: impl FnOnce(WaiterId, Reply<T>) -> Work,
        cancelled: impl Future<Output = ()>,
    ) -> Result<T> {
        let (reply, mut replied) = oneshot::channel();
        let id = self.0.next_waiter.fetch_add(1, Relaxed);
        self.submit(class, weight, work(id, reply)).await;
        let cancel = Cancel(&self.0.inbox, class, id);
        tokio::select! {
            biased;
            result = &mut replied => {
                std::mem::forget(cancel);
                result.unwrap_or_else(stopped)
            }
            () = cancelled => {
                drop(cancel);
                replied.await.unwrap_or_else(stopped)
            }
        }
    }

    async fn submit(&self, class: RequestClass, weight: usize, work: Work) {
        let weight = weight + REQUEST_BYTES;
        let budget = self.0.budgets[class as usize].clone();
        let permit = budget.acquire_many_owned(weight.min(CLASS_BYTES) as u32).await.ok();
        self.0.inbox.push(class, Request { work, weight, _permit: permit });
    }
}
