//! Looking at all queues, a slice at a time, so that other calls are not kept waiting.

use leaseq_proto::Result;

use crate::{
    core::{Condition, QueueId, QueueInfo, Time},
    engine::{Handle, RequestClass},
};

const SLICE_QUEUES: usize = 256;

/// A slice of the queues.
pub struct Survey {
    pub at: Time,
    /// Each with the number of messages that its waiting receives ask for.
    pub queues: Vec<(QueueInfo, u64)>,
    pub next: Option<QueueId>,
}

impl Handle {
    /// The slice that begins at this id.
    pub async fn survey(&self, from: QueueId) -> Result<Survey> {
        let survey = self.request(RequestClass::Control, 0, move |cx, waiters| {
            let ids: Vec<_> = cx.txn.queue_ids(from).take(SLICE_QUEUES + 1).collect();
            let look = |&id| (cx.txn.queue_info(id), waiters.demand(Condition::Ready(id)));
            let queues = ids.iter().take(SLICE_QUEUES).map(look).collect();
            Ok(Survey { at: cx.txn.now(), queues, next: ids.get(SLICE_QUEUES).copied() })
        });
        survey.await
    }
}
