//! Group commit: one thread owns the state, takes every waiting request, applies them, commits
//! once and only then answers.
//!
//! [`Engine::step`] is all of the logic, and reads no clock. `threads` gives it real time and a
//! second thread for checkpoints. Others reach it through a [`Handle`].

mod clock;
mod handle;
mod inbox;
mod lead;

mod recovery;
mod step;
#[cfg(test)]
mod tests;
mod threads;
mod turns;
mod wait_list;
mod waiters;

pub use clock::wall_ms;
pub use handle::{Handle, Poll, Received, RequestClass, Survey};
pub use step::Engine;
pub use threads::{Event, Running, start};
pub use turns::Renewal;

/// The vocabulary of requests and replies.
pub use crate::core::{
    Acked, Action, BatchEntry, BlobId, Failure, Holder, Identity, LABEL_BYTES, LineInfo, Message,
    MessageState, Nack, NewMessage, NewTicket, Place, QueueId, QueueInfo, Receipt, ReceiveParams,
    Relabelling, Retry, Scan, Selection, SendBatch, Sent, Seq, SweepInfo, SweepState, TicketId,
    Time, Txn, Unique, relabelled,
};
use crate::{journal, store};

/// Why the engine cannot go on. Nothing is confirmed after one of these.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Journal(#[from] journal::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}
