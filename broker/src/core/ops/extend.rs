//! Keeping a lease for longer.

use std::{sync::Arc, time::Duration};

use leaseq_proto::{Error, ErrorCode, Result};

use super::fence::Fenced;
use crate::core::{MessageState, QueueId, Txn, change::MessageChange, message::Lease};

impl Txn<'_> {
    /// The lease then ends `by` from now. One that has run out is taken up again, if nobody else
    /// has had the message and the queue's limits have room.
    pub fn extend(&mut self, id: QueueId, receipt: &[u8], by: Duration) -> Result<()> {
        let Fenced { seq, message, lease } = self.fence(id, receipt)?;
        let queue = self.state.queue(id);
        let has_room = || queue.lease_room() > 0 && queue.scheduler.has_room(message.group);
        if message.state != MessageState::Leased && !has_room() {
            return Err(Error::new(
                ErrorCode::LeaseLimit,
                "the lease ran out and other messages now fill the queue's limit on leases; \
                 an ack still works until the message is delivered again",
            ));
        }
        let lease = Lease { until: self.now + by, length: by, ..Lease::clone(&lease) };
        self.record_message(id, seq, MessageChange::Extended(Arc::new(lease)));
        Ok(())
    }
}
