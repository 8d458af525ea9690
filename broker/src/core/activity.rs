//! What a queue's workers have done, for forecasts.
//!
//! These counts are not stored and no rule reads them. They start anywhere, so only the difference
//! between two readings has a meaning.

use super::{change::HandBack, ids::Time, message::Message};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Activity {
    /// Times that a message became ready: by a send, a move, the end of a delay or a retry.
    /// Those of a group that is paused or behind a breaker are left out, since they need no worker.
    pub readied: u64,
    /// Messages whose ttl ended, whether they were dropped or dead-lettered.
    pub expired: u64,
    /// Those that were dropped to make room.
    pub shed: u64,
    /// Attempts that ended, however they did.
    pub ended: Attempts,
    /// Those of them that ended without an ack.
    pub handed_back: Attempts,
    /// Those of them whose lease ran out.
    pub lapsed: u64,
    /// The number of leased messages, summed over every millisecond up to `as_of`.
    pub leased_ms: u64,
    pub as_of: Time,
    /// When this broker began to lead. Attempts are timed from here at the earliest, which leaves
    /// downtime out.
    started: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attempts {
    pub count: u64,
    pub ms: u64,
}

impl Activity {
    pub(super) fn starting(now: Time) -> Self {
        Self { as_of: now, started: now, ..Self::default() }
    }

    /// Call it before the number of leased messages changes.
    pub(super) fn advance(&mut self, now: Time, leased: u64) {
        self.leased_ms += leased.saturating_mul(now.0.saturating_sub(self.as_of.0));
        self.as_of = now;
    }

    /// When a message's running attempt began. One whose lease ran out has been counted already.
    pub(super) fn attempt_of(message: &Message) -> Option<Time> {
        let lease = message.extra.lease.as_ref()?;
        (message.state == super::MessageState::Leased).then_some(lease.granted)
    }

    /// Counts an attempt that ends at `as_of`, by an ack or else as `handed_back` says.
    pub(super) fn end_attempt(&mut self, began: Option<Time>, handed_back: Option<HandBack>) {
        let Some(began) = began else { return };
        let ms = self.as_of.0.saturating_sub(began.max(self.started).0);
        self.ended.add(ms);
        if let Some(how) = handed_back {
            self.handed_back.add(ms);
            self.lapsed += u64::from(how == HandBack::LeaseExpired);
        }
    }
}

impl Attempts {
    fn add(&mut self, ms: u64) {
        self.count += 1;
        self.ms += ms;
    }
}
