//! Receiving: a poll, and then the bodies of what it leased.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{FutureExt, future::FusedFuture};
use leaseq_proto::{
    Result, millis,
    wire::{self, Reply},
};

use super::{Caller, Dialect, Response, Service, check_batch, lease, leases::is_heavy, wait};
use crate::engine::{Acks, Poll, Receipt, ReceiveParams, Runs};
use crate::memory::Permits;

/// How long past its wait a receive goes on while all that it leases is damaged.
const DAMAGE_TIME: Duration = Duration::from_secs(5);

impl Service {
    pub(super) async fn receive(
        &self,
        caller: &Caller,
        call: wire::Receive,
        front_memory: Permits,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Response> {
        let max_messages = call.max_messages.max(1) as usize;
        check_batch(max_messages.max(call.ack.len()))?;
        let lease = call.visibility_timeout_ms.map(lease).transpose()?;
        let params = ReceiveParams {
            max_messages,
            lease,
            worker: caller.name.clone(),
            runs: match (call.in_runs, caller.dialect) {
                (false, _) => Runs::No,
                (true, Dialect::Native) => Runs::Exclusive,
                (true, Dialect::Sqs) => Runs::Overlapping,
            },
        };
        let (began, wait) = (Instant::now(), wait(call.wait_ms)?);
        let _memory = caller.reserve_poll(wait, call.ack.len())?;
        let poll = |wait| Poll { queue: call.queue.clone(), params: params.clone(), wait };
        let (engine, mut cancelled) = (self.engine()?, pin!(cancelled.fuse()));
        // Idle polls must not use up the memory for frames. They have a budget of their own.
        let (_memory, front_memory) = match wait.is_zero() {
            true => (front_memory, Permits::new()),
            false => (Permits::new(), front_memory),
        };
        let mut acks = Acks { front_memory, ..self.acks(call.ack, call.results)? };
        let mut acked = Vec::new();
        if is_heavy(&acks) {
            acked = Box::pin(self.run_acks(call.queue.clone(), std::mem::take(&mut acks))).await?;
        }
        let mut received = engine.receive(poll(wait), acks, &mut cancelled).await?;
        acked.extend(self.acked(std::mem::take(&mut received.acked)));

        let (permits, loaded) = loop {
            if caller.version == 1 {
                received.deliveries.iter_mut().for_each(|it| it.message.keep_outer_failures());
            }
            let bytes = received.deliveries.iter().map(|it| it.message.reply_bytes()).sum();
            let permits = caller.reserve_reply(bytes).await;
            let loaded = self.load_leased(&received).await?;
            // An empty reply would say that nothing is ready.
            let is_in_vain = !loaded.is_empty() && loaded.iter().all(Option::is_none);
            if !is_in_vain || cancelled.is_terminated() || began.elapsed() > wait + DAMAGE_TIME {
                break (permits, loaded);
            }
            drop(permits);
            received.deliveries.clear();
            let poll = poll(wait.saturating_sub(began.elapsed()));
            received = Box::pin(engine.receive(poll, Acks::default(), &mut cancelled)).await?;
        };

        // From here on the leases are the caller's, and dropping `received` releases none.
        let deliveries = std::mem::take(&mut received.deliveries);
        let mut receipts = Vec::with_capacity(deliveries.len() * size_of::<Receipt>());
        deliveries.iter().for_each(|it| receipts.extend_from_slice(it.receipt.as_ref()));
        let mut receipts = Bytes::from(receipts);
        let mut messages = Vec::with_capacity(deliveries.len());
        for (delivery, message) in deliveries.iter().zip(loaded) {
            self.wait_seconds.record(delivery.waited);
            let (receipt, lease_ms) =
                (receipts.split_to(size_of::<Receipt>()), millis(delivery.lease));
            let first_received_at_ms = delivery.first_wall_ms;
            messages.extend(message.map(|it| wire::Message {
                receipt,
                lease_ms,
                first_received_at_ms,
                ..it
            }));
        }
        Ok(Response { reply: Reply::Received(wire::Received { messages, acked }), permits })
    }
}
