//! The check that every call with a receipt begins with.

use std::sync::Arc;

use leaseq_proto::{Error, ErrorCode, Result};

use crate::core::{Message, QueueId, Receipt, Seq, Txn, message::Lease, receipts::Outcome};

/// A message whose receipt still works, even if its lease has run out.
pub(super) struct Fenced {
    pub seq: Seq,
    pub message: Message,
    pub lease: Arc<Lease>,
}

fn stale(why: &str) -> Error {
    let message = format!("this receipt has ended: {why}; stop working on it and receive again");
    Error::new(ErrorCode::StaleReceipt, message)
}

impl Txn<'_> {
    /// The receipt's message, or `None` if this very receipt has acked it.
    pub(super) fn fence_ack(&self, id: QueueId, receipt: &[u8]) -> Result<Option<Fenced>> {
        let claim = Receipt::verify(receipt, &self.state.root.receipt_secret)?;
        if claim.queue != id {
            return Err(stale("it is of another queue, or of one that was deleted"));
        }
        match self.state.queue(id).table.get(claim.seq) {
            Some(mut message) => match message.extra.lease.take() {
                _ if message.extra.deliveries != claim.delivery => {
                    Err(stale("its lease ended and the message was delivered again"))
                }
                Some(lease) => Ok(Some(Fenced { seq: claim.seq, message, lease })),
                None => Err(stale("the message was nacked, released, rescheduled or replaced")),
            },
            None => match self.state.outcomes.of(claim, self.now) {
                Outcome::AckedByIt => Ok(None),
                Outcome::EndedOtherwise => {
                    Err(stale("the message was moved or removed, or acked by a later holder"))
                }
                Outcome::Forgotten => Err(Error::new(
                    ErrorCode::ReceiptExpired,
                    "the message is gone, too long ago to say how; there is nothing left to do",
                )),
            },
        }
    }

    pub(super) fn fence(&self, id: QueueId, receipt: &[u8]) -> Result<Fenced> {
        self.fence_ack(id, receipt)?.ok_or_else(|| stale("the message was acked"))
    }
}
