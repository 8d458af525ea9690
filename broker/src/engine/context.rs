//! What a request or a waiter works with during one step of the engine.

use leaseq_proto::Result;
use tokio::sync::oneshot;

use crate::core::{Backpressure, Txn};

pub type ReplySender<T> = oneshot::Sender<Result<T>>;

/// Sends a caller its result. It is called once the step's commit is durable.
pub type PendingReply = Box<dyn FnOnce() + Send>;

pub struct Context<'a> {
    pub txn: Txn<'a>,
    pub backpressure: Backpressure,
    /// A send may run if it leaves the transaction no heavier than this.
    pub send_limit: usize,
    /// Receives are served until the transaction is this heavy.
    pub receive_limit: usize,
    pub replies: Vec<PendingReply>,
}

impl Context<'_> {
    pub fn reply<T: Send + 'static>(&mut self, to: ReplySender<T>, result: Result<T>) {
        self.replies.push(Box::new(move || _ = to.send(result)));
    }
}
