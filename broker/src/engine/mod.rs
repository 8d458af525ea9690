//! Group commit: one thread owns the state, takes every waiting request, applies them, commits
//! once and only then answers.
//!
//! [`Engine::step`] is all of the logic, and reads no clock. `threads` gives it real time and a
//! second thread for checkpoints. Others reach it through a [`Handle`].

mod advance;
mod calls;
mod clock;
mod context;
mod disk;
mod dispatch;
mod gauges;
mod handle;
mod inbox;
mod lead;
mod recovery;
mod step;
#[cfg(test)]
mod tests;
mod threads;
mod waiters;

pub use calls::{Acks, CheckEntry, POLL_BYTES, Poll, Received, Renewal, SendRequest, Status};
pub use clock::wall_ms;
pub use handle::Handle;
pub use inbox::RequestClass;
pub use step::Engine;
pub use threads::{Event, Running, start};

/// The vocabulary of requests and replies.
pub use crate::core::{
    Ack, Acked, Action, BatchEntry, Blob, BlobId, Block, BreakerInfo, Completion, Due, Entry,
    Envelope, Exit, Extended, Failure, Flow, FlowId, FlowInfo, FlowKey, Format, Found, Group,
    GroupFilter, GroupInfo, GroupName, GroupOrder, Holder, Identity, JobResult, LineInfo,
    Membership, Message, MessageKey, MessageState, Missed, Nack, NewFlow, NewMessage, NewTicket,
    Now, Obstacle, OnFailure, OtherOverrides, Overlap, Pause, Place, QueueId, QueueInfo, Receipt,
    ReceiveParams, Relabelling, ResultError, Retry, Runs, Scan, ScheduleId, ScheduleInfo,
    ScheduleSettings, Scope, Selection, SendBatch, Sent, Seq, Skips, SweepInfo, SweepState,
    Template, TicketId, Time, Timing, Txn, Unique, format, relabelled, weight,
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

impl Error {
    pub fn is_store_damage(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_damage())
    }
}
