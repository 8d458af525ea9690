//! Sends, which may wait for room in their queue.

use std::{sync::Arc, time::Duration};

use leaseq_proto::Result;

use crate::{
    core::{Backpressure, Condition, NewMessage, OnFull, QueueId, SendBatch, Txn, weight},
    engine::{
        Handle, RequestClass,
        context::Context,
        handle::Wait,
        waiters::{Waiter, Waiters},
    },
    memory::{Account, Permits},
};

/// Refuses an entry for a reason that depends on the state.
pub type CheckEntry = Box<dyn Fn(&Txn<'_>, &NewMessage) -> Result<()> + Send>;

/// A send, and what it holds of the broker's memory.
pub struct SendRequest {
    pub queue: String,
    pub batch: SendBatch,
    pub check: Option<CheckEntry>,
    /// How long it may wait for room.
    pub wait: Duration,
    /// What its front has reserved. That is given back once it is stored or begins to wait, so that
    /// sends to a full queue cannot keep the front from reading others.
    pub front_memory: Permits,
}

struct WaitingSend {
    queue: QueueId,
    batch: SendBatch,
    bytes: usize,
    _memory: Option<Permits>,
}

impl Handle {
    /// Answers every entry, waiting in turn for room until its time is up or it is cancelled. It
    /// waits only if `account` has memory for that, and its queue has not had half of all there is.
    pub async fn send(
        &self,
        SendRequest { queue, mut batch, check, wait, front_memory }: SendRequest,
        account: &Arc<Account>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<SendBatch> {
        let (class, weight) = (RequestClass::sends_to(&queue), weight::send(&batch));
        let bytes = weight + size_of_val(&batch.entries[..]);
        let account = (!wait.is_zero()).then(|| account.clone());
        let queue_share = self.plan().waiting_sends as u64 / 2;
        let start = move |cx: &mut Context<'_>, waiters: &Waiters| {
            let queue = cx.txn.find(&queue)?;
            check.inspect(|check| batch.refuse(|message| check(&cx.txn, message).err()));
            let room = Condition::Room(queue);
            let is_first = waiters.count(room) == 0;
            let account =
                account.filter(|_| is_first || waiters.demand(room) + bytes as u64 <= queue_share);
            let memory = account.and_then(|account| account.try_reserve(bytes));
            let on_full = if memory.is_some() { OnFull::Wait } else { OnFull::Reject };
            let backpressure = match cx.backpressure {
                Backpressure::None if !is_first => Backpressure::BehindWaiters,
                other => other,
            };
            cx.txn.send(queue, &mut batch, backpressure, on_full)?;
            drop(front_memory);
            Ok(WaitingSend { queue, batch, bytes, _memory: memory })
        };
        self.wait(class, weight, start, Wait { time: wait, cancelled }).await
    }
}

impl Waiter for WaitingSend {
    type Output = SendBatch;

    fn condition(&self) -> Condition {
        Condition::Room(self.queue)
    }

    /// In bytes of memory.
    fn demand(&self) -> u64 {
        self.bytes as u64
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
