//! Sends, which may wait for room in their queue.

use std::time::Duration;

use leaseq_proto::Result;

use crate::{
    core::{Backpressure, Condition, OnFull, QueueId, SendBatch, weight},
    engine::{
        Handle, RequestClass,
        context::Context,
        handle::Wait,
        waiters::{Waiter, Waiters},
    },
};

/// The memory that waiting sends may hold, over all queues.
const MAX_WAITING_BYTES: u64 = 64 << 20;

struct WaitingSend {
    queue: QueueId,
    batch: SendBatch,
    bytes: u64,
}

impl Handle {
    /// Answers every entry, waiting in turn for room for up to `wait` or until it is cancelled.
    pub async fn send(
        &self,
        queue: String,
        mut batch: SendBatch,
        wait: Duration,
        cancelled: impl Future<Output = ()>,
    ) -> Result<SendBatch> {
        let weight = weight::send(&batch);
        let bytes = (weight + size_of_val(&batch.entries[..])) as u64;
        let start = move |cx: &mut Context<'_>, waiters: &Waiters| {
            let queue = cx.txn.find(&queue)?;
            let may_wait = !wait.is_zero() && waiters.room_demand() + bytes <= MAX_WAITING_BYTES;
            let on_full = if may_wait { OnFull::Wait } else { OnFull::Reject };
            let backpressure = match cx.backpressure {
                Backpressure::None if waiters.waits_for(Condition::Room(queue)) => {
                    Backpressure::BehindWaiters
                }
                other => other,
            };
            cx.txn.send(queue, &mut batch, backpressure, on_full)?;
            Ok(WaitingSend { queue, batch, bytes })
        };
        self.wait(RequestClass::Sends, weight, start, Wait { time: wait, cancelled }).await
    }
}

impl Waiter for WaitingSend {
    type Output = SendBatch;

    fn condition(&self) -> Condition {
        Condition::Room(self.queue)
    }

    /// In bytes of memory.
    fn demand(&self) -> u64 {
        self.bytes
    }

    fn is_done(&self) -> bool {
        self.batch.is_answered()
    }

    fn fits(&self, cx: &Context<'_>) -> bool {
        cx.txn.weight() + weight::send(&self.batch) <= cx.send_limit
    }

    fn retry(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.txn.check_exists(self.queue)?;
        cx.txn.send(self.queue, &mut self.batch, cx.backpressure, OnFull::Wait)
    }

    /// The entries that are still pending get `queue_full`.
    fn finish(mut self, cx: &mut Context<'_>) -> Result<SendBatch> {
        if !self.is_done() {
            cx.txn.check_exists(self.queue)?;
            cx.txn.send(self.queue, &mut self.batch, Backpressure::TimedOut, OnFull::Reject)?;
        }
        Ok(self.batch)
    }
}
