//! When a message is due, and changing that.

use std::time::Duration;

use leaseq_proto::{Error, ErrorCode, MessageId, Result, limits};

use super::{Entry, MessageKey};
use crate::core::{BlobId, Format, MessageState, QueueId, Time, Txn, change::MessageChange};

/// A time this far in the past is taken for "now", as cut to the second by a clock that is behind.
const PAST_TOLERANCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    After(Duration),
    /// By the wall clock, which also runs while the broker does not.
    At {
        wall_ms: u64,
    },
}

impl Default for Due {
    fn default() -> Self {
        Self::After(Duration::ZERO)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rescheduled {
    pub id: BlobId,
    pub due_wall_ms: u64,
}

impl Txn<'_> {
    /// The message keeps its attempts, its ttl and its place in its group.
    pub fn reschedule_message(
        &mut self,
        id: QueueId,
        key: &MessageKey,
        due: Due,
    ) -> Result<Rescheduled> {
        self.require_format(Format::V2)?;
        let found = self.find_message(id, key)?;
        let (seq, message) = match &found.entry {
            Entry::Unfinished(seq, message) if !found.is_dead_letter => (*seq, message),
            _ => return Err(found.too_late()),
        };
        let obstacle = match message.state {
            MessageState::Ready | MessageState::Delayed => None,
            MessageState::Leased => Some("is with a worker; cancel it, or wait for that attempt"),
            MessageState::Held => Some("is held; redrive it"),
        };
        if let Some(obstacle) = obstacle {
            let message = format!("message {} {obstacle}", MessageId::from(message.id.0));
            return Err(Error::new(ErrorCode::MessageNotWaiting, message));
        }
        self.check_due(due, self.expiry(id, message).map(|end| end.since(self.now)))?;

        let (time, due_wall_ms) = self.resolve(due);
        self.record_message(id, seq, MessageChange::Rescheduled { due: time, due_wall_ms });
        let due_wall_ms = due_wall_ms.unwrap_or(self.steady_clocks().wall_ms_at(time));
        Ok(Rescheduled { id: message.id, due_wall_ms })
    }

    /// Refuses a time that has passed, is too far off, or is not within what is left of a ttl.
    pub(super) fn check_due(&self, due: Due, ttl: Option<Duration>) -> Result<()> {
        let delay = self.resolve(due).0.since(self.now);
        if let Due::At { wall_ms } = due {
            self.require_format(Format::V2)?;
            let ago = Time(self.wall_ms).since(Time(wall_ms));
            if ago > PAST_TOLERANCE {
                let ago = limits::show_duration(Duration::from_secs(ago.as_secs()));
                return Err(Error::invalid(format!(
                    "that time is in the past, by {ago} on the broker's clock; give a later one, \
                     or a delay of 0s"
                )));
            }
            if delay > limits::DELAY {
                let most = limits::show_duration(limits::DELAY);
                return Err(Error::invalid(format!("that time is more than {most} from now")));
            }
        }
        match ttl.filter(|&ttl| ttl <= delay) {
            None => Ok(()),
            Some(ttl) => Err(Error::invalid(format!(
                "the delay does not end before the ttl of {} does, so the message could never be \
                 delivered; shorten the delay, or lengthen the ttl",
                limits::show_duration(ttl)
            ))),
        }
    }

    /// When that is in broker time, and by the wall clock if it must go by that.
    pub(super) fn resolve(&self, due: Due) -> (Time, Option<u64>) {
        match due {
            Due::After(delay) => (self.now + delay, None),
            Due::At { wall_ms } => {
                let delay_ms = wall_ms.saturating_sub(self.wall_ms);
                (Time(self.now.0.saturating_add(delay_ms)), (delay_ms > 0).then_some(wall_ms))
            }
        }
    }
}
