//! Waiting for a message to end, and for a lease's message to be cancelled.

use std::time::Duration;

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, Result};

use super::POLL_BYTES;
use crate::{
    core::{BlobId, Completion, Condition, Exit, Found, MessageKey, QueueId, Txn, Watch},
    engine::{
        Handle, RequestClass,
        context::Context,
        handle::Wait,
        waiters::{Waiter, Waiters},
    },
};

/// What has become of a message.
pub enum Status {
    /// With how it ended, if that was during the wait.
    Found(Box<Found>, Option<(Exit, Completion)>),
    /// It ended during the wait, and was not kept.
    Gone(BlobId, Exit, Completion),
}

enum WaitingGet {
    Answered(Box<Found>),
    Watching(Watch),
}

struct WatchedLeases {
    queue: QueueId,
    /// Each with whether its message has been cancelled.
    receipts: Vec<(Bytes, bool)>,
}

impl Handle {
    /// Finds a message, once it has ended or is held, the time is up, or the call is cancelled.
    pub async fn get_message(
        &self,
        (queue, key): (String, MessageKey),
        wait: Duration,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Status> {
        let queue_share = self.plan().waiting_polls / POLL_BYTES / 2;
        let start = move |cx: &mut Context<'_>, _: &Waiters| {
            let queue = cx.txn.find(&queue)?;
            let found = cx.txn.find_message(queue, &key)?;
            if wait.is_zero() || found.has_ended() {
                return Ok(WaitingGet::Answered(found.into()));
            }
            if cx.txn.watch_count(queue) >= queue_share {
                let message = format!(
                    "{queue_share} calls are waiting for this queue's messages already; retry \
                     later, or raise memory_limit"
                );
                return Err(Error::new(ErrorCode::Overloaded, message));
            }
            Ok(WaitingGet::Watching(cx.txn.watch(queue, found.entry.id())))
        };
        self.wait(RequestClass::Control, 0, start, Wait { time: wait, cancelled }).await
    }

    /// Says of each receipt whether its message has been cancelled, once one has or the time is up.
    pub async fn watch_leases(
        &self,
        (queue, receipts): (String, Vec<Bytes>),
        wait: Duration,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Vec<bool>> {
        let start = move |cx: &mut Context<'_>, _: &Waiters| {
            let receipts = receipts.into_iter().map(|receipt| (receipt, false)).collect();
            let mut leases = WatchedLeases { queue: cx.txn.find(&queue)?, receipts };
            leases.retry(cx).map(|()| leases)
        };
        self.wait(RequestClass::Control, 0, start, Wait { time: wait, cancelled }).await
    }
}

impl Waiter for WaitingGet {
    type Output = Status;

    fn condition(&self) -> Condition {
        Condition::End(match self {
            Self::Answered(found) => found.entry.id(),
            Self::Watching(watch) => watch.id,
        })
    }

    fn is_done(&self) -> bool {
        match self {
            Self::Answered(_) => true,
            Self::Watching(watch) => watch.has_ended(),
        }
    }

    fn retry(&mut self, _: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    fn finish(self, cx: &mut Context<'_>) -> Result<Status> {
        match self {
            Self::Answered(found) => Ok(Status::Found(found, None)),
            Self::Watching(watch) => status_after(&mut cx.txn, watch),
        }
    }
}

fn status_after(txn: &mut Txn<'_>, watch: Watch) -> Result<Status> {
    let (queue, id) = (watch.queue, watch.id);
    match (txn.unwatch(watch), txn.find_message(queue, &MessageKey::Id(id))) {
        (ending, Ok(found)) => Ok(Status::Found(found.into(), ending)),
        (Some((exit, completion)), _) => Ok(Status::Gone(id, exit, completion)),
        // The timers have yet to reach it in its deleted queue.
        (None, Err(error)) if error.code() == ErrorCode::QueueNotFound => {
            let completion =
                Completion { ended_wall_ms: txn.clocks().wall_ms, ..Completion::default() };
            Ok(Status::Gone(id, Exit::Purged, completion))
        }
        (None, Err(error)) => Err(error),
    }
}

impl Waiter for WatchedLeases {
    type Output = Vec<bool>;

    fn condition(&self) -> Condition {
        Condition::Cancel(self.queue)
    }

    fn is_done(&self) -> bool {
        self.receipts.iter().any(|&(_, is_cancelled)| is_cancelled)
    }

    fn retry(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.txn.check_exists(self.queue)?;
        for (receipt, is_cancelled) in &mut self.receipts {
            *is_cancelled = cx.txn.is_cancelled(self.queue, receipt);
        }
        Ok(())
    }

    fn finish(self, _: &mut Context<'_>) -> Result<Vec<bool>> {
        Ok(self.receipts.into_iter().map(|(_, is_cancelled)| is_cancelled).collect())
    }
}
