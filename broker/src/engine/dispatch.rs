//! Which of the waiting requests run in this step.

use std::collections::{BTreeMap, VecDeque};

use super::{context::Context, inbox::Request, waiters::Waiters};
use crate::core::Txn;

/// A commit takes no more requests once it is this heavy, which bounds the wait for it.
const COMMIT_BYTES: usize = 4 << 20;
/// A queue counts as quiet while the sends that wait for it weigh no more than this.
const QUIET_BYTES: usize = 64 << 10;
/// The part of the room for sends that only quiet queues may use.
const QUIET_RESERVE_BYTES: usize = 2 << 20;

/// Runs requests in order, for as long as the commit may grow and they fit `limit`.
pub fn run_in_order(
    requests: &mut VecDeque<Request>,
    limit: usize,
    waiters: &mut Waiters,
    cx: &mut Context<'_>,
) {
    let full = cx.txn.weight() + COMMIT_BYTES;
    while cx.txn.weight() < full
        && let Some(request) = requests.pop_front_if(|next| cx.txn.weight() + next.weight <= limit)
    {
        let planned = |txn: &Txn<'_>| txn.weight() as i64 - txn.unplanned_weight() as i64;
        let most = planned(&cx.txn) + request.weight as i64;
        (request.work)(cx, waiters);
        debug_assert!(planned(&cx.txn) <= most, "a request weighed more than it said");
    }
}

/// Runs sends in order. If some are left, those to quiet queues overtake them.
pub fn run_sends(sends: &mut VecDeque<Request>, waiters: &mut Waiters, cx: &mut Context<'_>) {
    run_in_order(sends, cx.send_limit.saturating_sub(QUIET_RESERVE_BYTES), waiters, cx);

    let mut backlogs = BTreeMap::<_, usize>::new();
    sends.iter().for_each(|send| *backlogs.entry(send.class).or_default() += send.weight);
    if backlogs.values().any(|&weight| weight <= QUIET_BYTES) {
        let (mut quiet, mut busy) =
            sends.drain(..).partition(|send| backlogs[&send.class] <= QUIET_BYTES);
        run_in_order(&mut quiet, cx.send_limit, waiters, cx);
        // The busy ones stay in front, or quiet ones could keep a large send out for ever.
        busy.append(&mut quiet);
        *sends = busy;
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use leaseq_proto::limits;

    use super::*;
    use crate::{
        core::{BatchEntry, NewMessage, SendBatch, weight},
        engine::step::{DRAIN_BYTES, reserved_bytes},
        journal,
    };

    #[test]
    fn the_largest_send_fits_in_an_empty_journal_beside_all_that_is_kept_free() {
        let payload = Bytes::from(vec![0; limits::FRAME_BYTES / limits::BATCH + 100]);
        let entry = |_| {
            BatchEntry::Pending(NewMessage { payload: payload.clone(), ..NewMessage::default() })
        };
        let batch = SendBatch { identity: None, entries: (0..limits::BATCH).map(entry).collect() };
        let kept_free = reserved_bytes() + DRAIN_BYTES + QUIET_RESERVE_BYTES;
        assert!(
            weight::send(&batch) + kept_free < journal::BYTES,
            "{kept_free} bytes are kept free"
        );
    }
}
