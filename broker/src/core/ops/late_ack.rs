//! An ack that counts although its receipt is stale, as a delete does on a standard queue of SQS.
//!
//! It lets slow consumers finish a message that keeps timing out among them. The native protocol
//! does not offer it, and it never makes another stale receipt work.

use std::{sync::Arc, time::Duration};

use leaseq_proto::{ErrorCode, Result};

use super::Acked;
use crate::core::{
    BlobId, QueueId, Receipt, Seq, Txn,
    change::{Exit, MessageChange},
    message::Lease,
    receipts::Claim,
};

impl Txn<'_> {
    /// Acks `message` by the receipt of any of its deliveries, even from the dead-letter queue if
    /// nobody has received it there. In an ordered queue this is a plain ack, since the group's
    /// next message must not start beside a later delivery of this one.
    pub fn late_ack(&mut self, id: QueueId, receipt: &[u8], message: BlobId) -> Result<Acked> {
        let stale = match self.ack(id, receipt) {
            Err(error) if error.code() == ErrorCode::StaleReceipt => error,
            result => return result,
        };
        let claim = Receipt::verify(receipt, &self.state.root.receipt_secret)?;
        let queue = self.state.queue(id);
        if claim.queue != id || queue.settings().ordered {
            return Err(stale);
        }
        // A message that has replaced another has its sequence number, but an id of its own.
        let (id, seq) = if queue.table.get(claim.seq).is_some_and(|found| found.id == message) {
            self.end_latest_receipt(claim);
            (id, claim.seq)
        } else {
            self.find_dead_letter(claim, message).ok_or(stale)?
        };
        self.end(id, seq, Exit::Acked);
        Ok(Acked::Now(self.now.since(claim.issued)))
    }

    /// An ack is credited to the message's latest delivery. Without one more delivery here, the
    /// present holder would be told that its own ack, and its follow-up sends, had been done.
    fn end_latest_receipt(&mut self, claim: Claim) {
        let (granted, worker) = (claim.issued, "".into());
        let lease = Lease { granted, until: self.now, length: Duration::ZERO, worker };
        self.record_message(claim.queue, claim.seq, MessageChange::Leased(Arc::new(lease)));
    }

    /// No receipt signs `message`, so the dead letter must also have arrived from the receipt's
    /// queue at the instant when the receipt's message left it.
    fn find_dead_letter(&self, claim: Claim, message: BlobId) -> Option<(QueueId, Seq)> {
        let left_at = self.state.outcomes.left_unacked_at(claim)?;
        let dlq = self.state.dlq_of(claim.queue)?;
        let (seq, found) = self.state.queue(dlq).table.find(message)?;
        let source = &self.state.queue(claim.queue).record.name;
        let is_same = found.arrived == left_at && found.extra.source.as_ref() == Some(source);
        (is_same && found.extra.deliveries == 0).then_some((dlq, seq))
    }
}
