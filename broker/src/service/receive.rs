//! Receiving: a poll, and then the bodies of what it leased.

use bytes::Bytes;
use leaseq_proto::{
    Result, millis,
    wire::{self, Reply},
};

use super::{Caller, Dialect, Response, Service, check_batch, lease, wait};
use crate::engine::{Poll, Receipt, ReceiveParams, Runs};

impl Service {
    pub(super) async fn receive(
        &self,
        caller: &Caller,
        call: wire::Receive,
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
        let poll = Poll { queue: call.queue, params, wait: wait(call.wait_ms)? };
        let _memory = caller.reserve_poll(poll.wait, call.ack.len())?;
        let mut received = self.engine()?.receive(poll, call.ack, cancelled).await?;
        let acked = self.acked(std::mem::take(&mut received.acked));

        if caller.version == 1 {
            received.deliveries.iter_mut().for_each(|it| it.message.keep_outer_failures());
        }
        let leased = received.deliveries.iter().map(|delivery| &delivery.message);
        let bytes = leased.clone().map(|message| message.reply_bytes()).sum();
        let permits = caller.reserve_reply(bytes).await;
        let loaded = self.load(leased).await?;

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
