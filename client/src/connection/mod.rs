//! The way from a caller to the socket task, and back.
//!
//! A call becomes an [`Exchange`]. The [`task`] hands it to the [`dispatcher`], which decides what
//! to write and when, and moves the bytes over a [`socket`] that the [`Dialer`] renews.
//!
//! Each exchange holds a permit of its [`CallClass`] for as long as it lives. That bounds the channel,
//! the task's tables and the calls unanswered at the broker, and a jam in one class stops no other.

mod dialer;
mod dispatcher;
mod exchange;
mod producer;
mod socket;
mod task;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

pub use dialer::{Dialer, pauses};
pub use exchange::fits_frame;
use exchange::{CallClass, Exchange, PerClass};
use futures_util::future::OptionFuture;
use leaseq_proto::{
    Error, ErrorCode, Result, limits,
    wire::{self, Call, Reply},
};
use tokio::{
    sync::{Notify, Semaphore, mpsc, oneshot},
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

/// A handle on the socket task, which winds up once every handle is gone.
#[derive(Clone)]
pub struct Connection {
    exchanges: mpsc::Sender<Exchange>,
    shared: Arc<Shared>,
}

/// What the handles and the task both see.
struct Shared {
    timeout: Duration,
    permits: PerClass<Arc<Semaphore>>,
    /// From the latest Welcome.
    max_body_bytes: AtomicUsize,
    /// Tells the task that some caller has stopped waiting.
    abandoned: Notify,
}

impl Shared {
    fn welcomed(&self, welcome: &wire::Welcome) {
        let most = welcome.max_body_bytes.min(limits::BODY_BYTES as u64);
        self.max_body_bytes.store(most as usize, Ordering::Relaxed);
    }
}

impl Connection {
    /// Reaches a broker and starts the socket task.
    pub async fn open(mut dialer: Dialer, timeout: Duration) -> Result<Self> {
        let socket = dialer.dial_first(Instant::now() + timeout).await?;
        let shared = Arc::new(Shared {
            timeout,
            permits: PerClass::new(|class| Arc::new(Semaphore::new(class.permits()))),
            max_body_bytes: AtomicUsize::new(0),
            abandoned: Notify::new(),
        });
        shared.welcomed(socket.welcome());
        let (exchanges, inbox) = mpsc::channel(limits::CALLS_IN_FLIGHT);
        tokio::spawn(task::run(socket, dialer, inbox, Arc::clone(&shared)));
        Ok(Self { exchanges, shared })
    }

    pub fn max_body_bytes(&self) -> usize {
        self.shared.max_body_bytes.load(Ordering::Relaxed)
    }

    /// Makes a call. The task keeps its deadline, since only the task knows if it was written.
    pub async fn call(&self, call: Call) -> Result<Reply> {
        self.call_until(call, None).await
    }

    /// Makes a call that `stop` withdraws, or if it has been written, tells to stop waiting.
    pub async fn call_until(&self, call: Call, stop: Option<&CancellationToken>) -> Result<Reply> {
        let started = Instant::now();
        let deadline = started + self.shared.timeout + exchange::wait_of(&call);
        let permits = &self.shared.permits[CallClass::of(&call)];
        // Awaiting a free permit may still yield, and let a later call go first.
        let permit = match Arc::clone(permits).try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => timeout_at(deadline, Arc::clone(permits).acquire_owned())
                .await
                .map_err(|_| did_not_happen("too many calls are waiting for the broker"))?
                .expect("the semaphore is never closed"),
        };
        let queue = if let Call::Receive(call) = &call { Some(call.queue.clone()) } else { None };
        let mut exchange = Exchange::new(call, started, deadline, permit);
        if exchange.bytes() > limits::FRAME_BYTES {
            let message = format!("a call may have at most {} bytes", limits::FRAME_BYTES);
            return Err(Error::new(ErrorCode::FrameTooLarge, message));
        }
        exchange.stop = stop.cloned();
        let reply = exchange.add_caller();
        self.exchanges.try_send(exchange).map_err(|_| did_not_happen(STOPPED))?;

        let mut waiting = Waiting { connection: self, reply, receiving_from: queue };
        let reply = tokio::select! {
            biased;
            reply = &mut waiting.reply => reply,
            Some(()) = OptionFuture::from(stop.map(CancellationToken::cancelled)) => {
                self.shared.abandoned.notify_one();
                (&mut waiting.reply).await
            }
        };
        reply.unwrap_or_else(|_| Err(may_have_happened(STOPPED)))
    }

    /// Releases messages that nobody will see. Failing that, their leases run out.
    fn release(&self, queue: String, received: wire::Received) {
        let permits = Arc::clone(&self.shared.permits[CallClass::Prompt]);
        if let Ok(permit) = permits.try_acquire_owned()
            && let Some(release) = Exchange::release(queue, received, Instant::now(), permit)
        {
            self.exchanges.try_send(release).ok();
        }
    }
}

/// A caller's wait for its reply, which tidies up if it is dropped early.
struct Waiting<'a> {
    connection: &'a Connection,
    reply: oneshot::Receiver<Result<Reply>>,
    receiving_from: Option<String>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if self.reply.is_terminated() {
            return;
        }
        // Once this is closed, a reply is either here already or stays with the task.
        self.reply.close();
        match (self.reply.try_recv(), self.receiving_from.take()) {
            (Ok(Ok(Reply::Received(received))), Some(queue)) => {
                self.connection.release(queue, received);
            }
            (Ok(_), _) => {}
            (Err(_), _) => self.connection.shared.abandoned.notify_one(),
        }
    }
}

const STOPPED: &str = "the runtime on which the client connected has shut down";

fn did_not_happen(cause: &str) -> Error {
    Error::new(ErrorCode::Unavailable, format!("the call did not happen: {cause}"))
}

fn may_have_happened(cause: &str) -> Error {
    Error::new(ErrorCode::OutcomeUnknown, format!("the call may or may not have happened: {cause}"))
}

/// The error for a reply that is not of the kind or the length that its call asks for.
pub fn unexpected_reply() -> Error {
    may_have_happened("the broker's reply makes no sense to this client")
}

/// Text by which the broker knows the repeats of one call.
pub fn random_key() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

/// Refuses a wait that is too long. Deadlines are built on it, so it cannot be left to the broker.
pub fn check_wait(wait: Duration) -> Result<()> {
    limits::check_duration("wait", wait, Duration::ZERO, limits::WAIT)
}
