//! The three ways in which a message comes back from a worker: nack, release and a lost lease.

use std::time::Duration;

use leaseq_proto::Result;

use super::fence::Fenced;
use crate::core::{
    Format, Message, QueueId, Seq, Txn,
    change::{Exit, HandBack, MessageChange},
    ids::Purpose,
};

const LEASE_EXPIRED: &str = "lease_expired";

#[derive(Clone, Debug)]
pub struct Nack {
    pub reason: String,
    pub detail: String,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    /// After the queue's backoff.
    Backoff,
    After(Duration),
    Never,
}

/// What would follow a lease, if nothing had happened to its message meanwhile.
#[derive(Clone, Copy)]
enum Next {
    Retry,
    DeadLetter,
}

impl Txn<'_> {
    /// Records a failure, and says how long the worker had the message.
    pub fn nack(&mut self, id: QueueId, receipt: &[u8], nack: &Nack) -> Result<Duration> {
        let Fenced { seq, message, lease } = self.fence(id, receipt)?;
        let is_retried = nack.retry != Retry::Never
            && self.note_failure((id, seq), &message, &lease, &nack.reason);
        let delay = match nack.retry {
            _ if !is_retried => None,
            Retry::Backoff => Some(self.backoff(id, &message)),
            Retry::After(delay) => Some(delay),
            Retry::Never => None,
        };
        self.record_failure((id, seq), &message, [&nack.reason, &nack.detail, &lease.worker]);
        let ready_at = self.now + delay.unwrap_or_default();
        self.record_message(id, seq, MessageChange::HandedBack(HandBack::Nacked, ready_at));
        self.settle((id, seq), &message, delay.map_or(Next::DeadLetter, |_| Next::Retry));
        Ok(self.now.since(lease.granted))
    }

    /// Hands a message back without using an attempt.
    pub fn release(&mut self, id: QueueId, receipt: &[u8], delay: Duration) -> Result<()> {
        let Fenced { seq, message, .. } = self.fence(id, receipt)?;
        self.record_message(
            id,
            seq,
            MessageChange::HandedBack(HandBack::Released, self.now + delay),
        );
        self.settle((id, seq), &message, Next::Retry);
        Ok(())
    }

    /// Releases a message, and pauses its group for as long.
    pub fn postpone(&mut self, id: QueueId, receipt: &[u8], delay: Duration) -> Result<()> {
        self.require_format(Format::V2)?;
        let group = self.fence(id, receipt)?.message.group;
        self.postpone_group(id, group, self.now + delay);
        self.release(id, receipt, delay)
    }

    pub(super) fn expire_lease(&mut self, id: QueueId, seq: Seq, message: &Message) {
        let lease = message.extra.lease.as_ref().expect("a leased message has a lease");
        let is_retried = self.note_failure((id, seq), message, lease, LEASE_EXPIRED);
        self.record_failure((id, seq), message, [LEASE_EXPIRED, "", &lease.worker]);
        self.record_message(id, seq, MessageChange::HandedBack(HandBack::LeaseExpired, self.now));
        self.settle((id, seq), message, if is_retried { Next::Retry } else { Next::DeadLetter });
    }

    fn settle(&mut self, (id, seq): (QueueId, Seq), message: &Message, next: Next) {
        match (message.exit_after_lease(), next) {
            (Some(Exit::Cancelled), _) => self.end(id, seq, Exit::Cancelled),
            (_, Next::DeadLetter) => self.dead_letter(id, seq, message),
            // It would run after the message that replaced it, and undo that one's work.
            (Some(exit), Next::Retry) => self.end(id, seq, exit),
            (None, Next::Retry) => {}
        }
    }

    /// Doubles with each attempt up to the queue's longest, and is then jittered to 50–100%.
    fn backoff(&self, id: QueueId, message: &Message) -> Duration {
        let settings = self.state.queue(id).settings();
        let doublings = message.extra.receive_count.saturating_sub(1).min(40);
        let full =
            (settings.backoff.as_millis() << doublings).min(settings.max_backoff.as_millis());
        let seed = [message.id.0, message.extra.deliveries.into()].map(u64::to_le_bytes);
        let chance = self.state.root.secret.hash(Purpose::Jitter, seed.as_flattened())[0];
        Duration::from_millis(full as u64 - chance % (full as u64 / 2 + 1))
    }
}
