//! Redrives: moving dead letters back to work. A redrive runs in the broker and outlives its client.

use std::{collections::BTreeMap, fmt};

use leaseq_proto::{
    Rate, Result,
    wire::{self, Call, Reply},
};

use crate::{Client, Filter, connection::unexpected_reply, message::non_empty};

/// What to redrive. By default, every message goes back to its source queue at full speed.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RedriveOptions(wire::StartRedrive);

impl RedriveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these messages.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.0.filter = Some(filter.0.into());
        self
    }

    /// Moves them all to this queue.
    pub fn to(mut self, queue: impl Into<String>) -> Self {
        self.0.to = queue.into();
        self
    }

    /// Moves them no faster than this.
    pub fn rate(mut self, rate: Rate) -> Self {
        self.0.rate = Some(rate.into());
        self
    }

    /// Only counts them.
    pub fn dry_run(mut self) -> Self {
        self.0.dry_run = true;
        self
    }
}

/// A redrive, as it was when the broker answered.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Redrive {
    /// What to find it or cancel it by.
    pub id: u64,
    /// The queue that it takes from.
    pub queue: String,
    /// Where it moves messages; `None` for each one's source queue.
    pub to: Option<String>,
    /// Whether it is still going.
    pub state: RedriveState,
    /// How many messages matched.
    pub total: u64,
    /// How many it has moved.
    pub moved: u64,
    /// How many it left where they were.
    pub skipped: u64,
    /// Why, as far as the broker says: `leased`, `no_queue` to go to, `too_large` for that queue's
    /// `max_bytes`, `damaged`, or a cause from a newer broker.
    pub skipped_by_cause: BTreeMap<String, u64>,
}

impl Redrive {
    fn from_wire(redrive: wire::Redrive) -> Self {
        let state = match redrive.state() {
            wire::RedriveState::Running => RedriveState::Running,
            wire::RedriveState::Blocked => RedriveState::Blocked,
            wire::RedriveState::Done => RedriveState::Done,
            wire::RedriveState::Cancelled => RedriveState::Cancelled,
            wire::RedriveState::DryRun => RedriveState::DryRun,
            wire::RedriveState::Unspecified => RedriveState::Other,
        };
        let wire::Redrive { id, queue, to, total, moved, skipped, skipped_by_cause, .. } = redrive;
        Self { id, queue, to: non_empty(to), state, total, moved, skipped, skipped_by_cause }
    }
}

/// How far a redrive has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RedriveState {
    /// It is moving messages.
    Running,
    /// It is waiting for room in its target.
    Blocked,
    /// It has moved or skipped every message.
    Done,
    /// It was cancelled.
    Cancelled,
    /// It only counted.
    DryRun,
    /// A state from a newer broker.
    Other,
}

impl RedriveState {
    /// Whether the redrive will move nothing more.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled | Self::DryRun)
    }
}

impl fmt::Display for RedriveState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Running => "running",
            Self::Blocked => "blocked",
            Self::Done => "done",
            Self::Cancelled => "cancelled",
            Self::DryRun => "dry_run",
            Self::Other => "other",
        })
    }
}

impl Client {
    /// Starts moving the matching messages that are in `queue` now. Follow it with
    /// [`redrives`](Self::redrives).
    ///
    /// The broker gets 15 minutes beyond the timeout to find them. A repeat would start a second
    /// redrive, so a lost reply is `outcome_unknown`.
    pub async fn redrive(&self, queue: &str, options: RedriveOptions) -> Result<Redrive> {
        let call = wire::StartRedrive { queue: queue.to_owned(), ..options.0 };
        self.call_for_redrive(Call::StartRedrive(call)).await
    }

    /// The redrives that are running or have lately ended.
    pub async fn redrives(&self) -> Result<Vec<Redrive>> {
        match self.connection.call(Call::ListRedrives(wire::ListRedrives {})).await? {
            Reply::Redrives(list) => {
                Ok(list.redrives.into_iter().map(Redrive::from_wire).collect())
            }
            _ => Err(unexpected_reply()),
        }
    }

    /// Stops a redrive. What it has moved stays moved.
    pub async fn cancel_redrive(&self, id: u64) -> Result<Redrive> {
        self.call_for_redrive(Call::CancelRedrive(wire::CancelRedrive { id })).await
    }

    async fn call_for_redrive(&self, call: Call) -> Result<Redrive> {
        match self.connection.call(call).await? {
            Reply::Redrive(redrive) => Ok(Redrive::from_wire(redrive)),
            _ => Err(unexpected_reply()),
        }
    }
}
