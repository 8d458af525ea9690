//! What those who follow a message were told of it.

use std::time::{Duration, SystemTime};

use leaseq_client::MessageState;

use super::{Outcome, Span, Tag};

/// One call about one message.
#[derive(Clone, Debug)]
pub struct Follow {
    pub tag: Tag,
    pub span: Span,
    pub event: Event,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// A get that was answered: with `None` if the message was not found.
    Got {
        wait: Duration,
        status: Option<Status>,
    },
    /// A wait that went on for long after another call had seen the message's ending.
    Hung,
    Cancel(Cancel),
    /// A message has at most one of these.
    Reschedule {
        delay: Duration,
        outcome: Outcome,
    },
    /// A worker's report. No two have the same text.
    Progress {
        text: String,
        outcome: Outcome,
    },
    /// A confirmed extend said whether the message had been cancelled.
    Extended {
        cancel_requested: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cancel {
    Removed,
    /// It was leased.
    Marked,
    /// Even a refusal may be that of a repeat, after a first try that worked.
    Unconfirmed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub state: MessageState,
    pub progress: Option<String>,
    /// The digest of its result.
    pub result: Option<u32>,
    pub ended_at: Option<SystemTime>,
    /// It ended during a wait and was not kept, so its progress and result may be missing.
    pub is_partial: bool,
}

impl Status {
    pub fn has_ended(&self) -> bool {
        use MessageState::{Delayed, Leased, Ready};
        !matches!(self.state, Ready | Leased | Delayed)
    }
}
