//! Receives, which wait for a message.
//!
//! Every receive becomes a waiter, even one with no time to wait, so that none overtakes another.

use std::time::Duration;

use bytes::Bytes;
use leaseq_proto::{Error, ErrorCode, Result};

use crate::{
    core::{Ack, Condition, Delivery, JobResult, QueueId, ReceiveParams, Txn, weight},
    engine::{
        Handle, RequestClass,
        context::Context,
        handle::Wait,
        waiters::{Waiter, Waiters},
    },
    memory::Permits,
};

/// The memory that a call takes while it waits for a message or a turn.
pub const POLL_BYTES: usize = 1 << 10;

pub struct Poll {
    pub queue: String,
    pub params: ReceiveParams,
    pub wait: Duration,
}

/// Receipts to ack, alone or before a poll.
#[derive(Default)]
pub struct Acks {
    pub receipts: Vec<Bytes>,
    /// By the index of their receipts, in order.
    pub results: Vec<(usize, JobResult)>,
    /// What the front has reserved for them, which is given back once they have run.
    pub front_memory: Permits,
}

impl Acks {
    pub fn result_bytes(&self) -> usize {
        weight::results(self.results.iter().map(|(_, result)| result))
    }

    pub fn weight(&self) -> usize {
        weight::acks(self.receipts.len()) + self.result_bytes()
    }

    pub fn run(self, txn: &mut Txn<'_>, queue: QueueId) -> Vec<Result<Ack>> {
        let mut results = self.results.into_iter().peekable();
        let acks = self.receipts.iter().enumerate().map(|(index, receipt)| {
            let result = results.next_if(|&(of, _)| of == index).map(|(_, result)| result);
            txn.ack_with_result(queue, receipt, result)
        });
        let acked = acks.collect();
        drop(self.front_memory);
        acked
    }
}

/// The reply to a poll. Leases that are dropped without being taken are released, so a client
/// that has gone uses no attempts.
pub struct Received {
    pub acked: Vec<Result<Ack>>,
    pub deliveries: Vec<Delivery>,
    pub queue: QueueId,
    engine: Handle,
}

impl Drop for Received {
    fn drop(&mut self) {
        if self.deliveries.is_empty() {
            return;
        }
        let (queue, deliveries) = (self.queue, std::mem::take(&mut self.deliveries));
        self.engine.submit(
            RequestClass::Control,
            weight::releases(deliveries.len()),
            move |cx, _| {
                if cx.txn.check_exists(queue).is_ok() {
                    for delivery in deliveries {
                        let receipt = delivery.receipt.as_ref();
                        _ = cx.txn.put_off_undelivered(queue, receipt, Duration::ZERO);
                    }
                }
            },
        );
    }
}

struct WaitingReceive {
    params: ReceiveParams,
    received: Received,
}

impl Handle {
    /// Acks, and then waits in turn for messages until the poll's time is up or it is cancelled.
    pub async fn receive(
        &self,
        Poll { queue, params, wait }: Poll,
        acks: Acks,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Received> {
        let (engine, weight) = (self.clone(), acks.weight());
        let queue_share = self.plan().waiting_polls / POLL_BYTES / 2;
        let start = move |cx: &mut Context<'_>, waiters: &Waiters| {
            let queue = cx.txn.find(&queue)?;
            if !wait.is_zero() && waiters.count(Condition::Ready(queue)) >= queue_share {
                let message = format!(
                    "{queue_share} receives are waiting on this queue already; retry later"
                );
                return Err(Error::new(ErrorCode::Overloaded, message));
            }
            let acked = acks.run(&mut cx.txn, queue);
            let received = Received { acked, deliveries: Vec::new(), queue, engine };
            Ok(WaitingReceive { params, received })
        };
        self.wait(RequestClass::Control, weight, start, Wait { time: wait, cancelled }).await
    }
}

impl Waiter for WaitingReceive {
    type Output = Received;

    fn condition(&self) -> Condition {
        Condition::Ready(self.received.queue)
    }

    /// In messages.
    fn demand(&self) -> u64 {
        self.params.max_messages as u64
    }

    fn is_done(&self) -> bool {
        !self.received.deliveries.is_empty()
    }

    fn fits(&self, cx: &Context<'_>) -> bool {
        cx.txn.weight() <= cx.receive_limit
    }

    fn retry(&mut self, cx: &mut Context<'_>) -> Result<()> {
        cx.txn.check_exists(self.received.queue)?;
        self.received.deliveries = cx.txn.receive(self.received.queue, &self.params);
        Ok(())
    }

    fn finish(self, _: &mut Context<'_>) -> Result<Received> {
        Ok(self.received)
    }
}
