//! The queue rules, as a function of state, command and time.
//!
//! A command is a method of [`Txn`], one file each under `ops`. It checks everything first, since
//! there is no undo, and then records [`Change`]s. Only applying a change alters what is stored,
//! and a change carries all that was decided, so replaying a [`Commit`] gives the same [`State`].
//!
//! Nothing here reads a clock, a disk, a socket or a random number.

mod activity;
mod apply;
mod attempts;
mod breaker;
mod capacity;
mod change;
mod disk;
mod epoch;
mod eviction;
mod finished;
mod flow;
mod foreign;
pub mod format;
mod gate;
mod groups;
mod ids;
mod index;
mod message;
mod ops;
mod parts;
mod producers;
mod queue;
mod receipts;
mod salvage;
mod schedule;
mod senders;
mod state;
mod sweep;
mod template;
#[cfg(test)]
mod tests;
mod tickets;
mod txn;
mod usage;
mod watches;
pub mod weight;

pub use activity::Activity;
pub use breaker::{Phase, Scope};
pub use capacity::Capacity;
pub use change::{Commit, Exit};
pub use disk::{DiskLevel, DiskStatus};
pub use finished::{Completion, Finished, JobResult, ResultError};
pub use flow::{Flow, FlowEnd, OnFailure};
pub use format::Format;
pub use gate::GroupLimits;
pub use ids::{Blob, BlobId, FlowId, Group, Now, QueueId, ScheduleId, Secret, Seq, TicketId, Time};
pub use index::Block;
pub use message::{Envelope, Failure, Message, MessageState};
pub use ops::*;
pub use parts::{Part, PartKey, Restore};
pub use producers::Identity;
pub use queue::{Labels, Ledger};
pub use receipts::Receipt;
pub use salvage::Loss;
pub use schedule::{History, LastSent, Missed, Overlap, Schedule, ScheduleSettings, Timing};
pub use state::{BlobEvent, State};
pub use sweep::{Action, Skips, SweepId, SweepState};
pub use template::Template;
pub use tickets::Holder;
pub use txn::{Condition, Txn};
pub use usage::Usage;
pub use watches::Watch;
