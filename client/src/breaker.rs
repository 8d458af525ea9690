//! What the circuit breaker of a queue or a group shows.

use std::{fmt, time::SystemTime};

use leaseq_proto::wire;

use crate::message::wall_time;

/// A circuit breaker, as it was when the broker answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Breaker {
    /// What it lets through.
    pub state: BreakerState,
    /// When it opened, while it is open.
    pub opened_at: Option<SystemTime>,
    /// When it next lets a probe through, while it is open.
    pub next_probe_at: Option<SystemTime>,
}

/// What a [`Breaker`] lets through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BreakerState {
    /// Every message.
    Closed,
    /// One probe after another, to tell an outage from a run of poison.
    Checking,
    /// A probe now and then, which uses no attempt.
    Open,
    /// More messages each second.
    Recovering,
    /// A state from a newer broker.
    Other,
}

impl BreakerState {
    /// Its name, as the command line and JSON spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Checking => "checking",
            Self::Open => "open",
            Self::Recovering => "recovering",
            Self::Other => "other",
        }
    }
}

impl fmt::Display for BreakerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Breaker {
    pub(crate) fn from_wire(breaker: wire::Breaker) -> Self {
        use BreakerState::*;
        let mut known = [Closed, Checking, Open, Recovering].into_iter();
        Self {
            state: known.find(|state| state.as_str() == breaker.state).unwrap_or(Other),
            opened_at: breaker.opened_at_ms.map(wall_time),
            next_probe_at: breaker.next_probe_at_ms.map(wall_time),
        }
    }
}
