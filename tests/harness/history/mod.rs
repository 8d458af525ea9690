//! What clients were told, and whether a correct broker could have told them so.
//!
//! A [`Load`] keeps clients busy at any URL and writes down each call with its outcome, while the
//! test causes faults. [`History::breaches`] then judges the record by the promises alone. Neither
//! knows how a broker works, or how many there are.

mod actors;
mod check;
mod check_flows;
mod check_following;
mod check_schedules;
mod fan_out;
mod follower;
mod following;
mod load;
mod origin;
mod recorder;
mod scheduler;
mod story;

use std::{collections::BTreeMap, time::Duration};

pub use check::{Breach, Promise};
pub use fan_out::FanOut;
pub use following::{Cancel, Event, Follow, Status};
use leaseq_client::{Flow, FlowId, MessageId, QueueStats, Schedule};
pub use load::Load;
pub use origin::{Closing, Origin};

/// Names one message. It travels in a header, since a body may be empty. One that the broker sent by
/// itself gets its tag when it is first seen.
pub type Tag = u64;

/// The time since the history began.
pub type Moment = Duration;

/// A call took effect, if at all, between these.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub began: Moment,
    pub ended: Moment,
}

/// From the least to the most that a call says of its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Refused,
    /// It may have happened, and may yet.
    Unknown,
    Done,
}

#[derive(Clone, Default)]
pub struct History {
    pub queues: BTreeMap<String, Terms>,
    /// Each group of an ordered queue has one producer, so its sends are here in their order.
    pub sends: Vec<Send>,
    pub leases: Vec<Lease>,
    pub follows: Vec<Follow>,
    /// Each schedule as each reply showed it, in order. The last shows it running.
    pub schedules: BTreeMap<String, Vec<Schedule>>,
    pub fan_outs: Vec<FanOut>,
    /// A disk was short of space, so finished messages may have gone before their time.
    pub may_forget_finished: bool,
    /// Every queue's figures from time to time. The last are from the moment of `remains`.
    pub audits: Vec<BTreeMap<String, QueueStats>>,
    /// Every message that was there at the end.
    pub remains: Vec<Sighting>,
    /// The schedules, all paused, and the flows at that moment.
    pub last_schedules: BTreeMap<String, Schedule>,
    pub last_flows: BTreeMap<FlowId, Flow>,
}

impl History {
    /// How much they did, for a test's report.
    pub fn schedules_and_flows(&self) -> String {
        let sum =
            |count: fn(&Schedule) -> u64| self.last_schedules.values().map(count).sum::<u64>();
        let (sent, skipped) = (sum(|it| it.sent), sum(|it| it.skipped));
        let mut flows = BTreeMap::<_, usize>::new();
        for flow in self.last_flows.values() {
            *flows.entry(flow.state.to_string()).or_default() += 1;
        }
        format!("schedules sent {sent} times and skipped {skipped}; flows were {flows:?}")
    }
}

/// What one queue promises.
#[derive(Clone, Default)]
pub struct Terms {
    pub max_receive_count: Option<u64>,
    pub dead_letter_queue: Option<String>,
    pub is_ordered: bool,
    /// Its dead letters may come back, at the end of the queue and with fresh attempts.
    pub is_redriven: bool,
}

/// One entry of a send. A tag may be sent again under its idempotency key.
#[derive(Clone, Debug)]
pub struct Send {
    pub tag: Tag,
    pub queue: String,
    pub group: String,
    pub digest: u32,
    pub outcome: Outcome,
    pub id: Option<MessageId>,
    /// The flow that it names, or that it is to join as a follow-up.
    pub flow: Option<FlowId>,
}

/// A message as the broker showed it.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub tag: Option<Tag>,
    pub id: MessageId,
    pub queue: String,
    /// Of its body and headers.
    pub digest: u32,
    pub receive_count: u32,
    pub is_held: bool,
    pub flow: Option<FlowId>,
    /// Set if the broker sent it by itself.
    pub origin: Option<Origin>,
}

impl Sighting {
    /// The queue that it was sent to.
    pub fn home(&self) -> &str {
        self.queue.trim_end_matches(".dlq")
    }

    pub fn is_dead_letter(&self) -> bool {
        self.queue != self.home()
    }
}

/// A delivery, and all that its holder did with the receipt.
#[derive(Clone, Debug)]
pub struct Lease {
    pub message: Sighting,
    pub received: Span,
    pub length: Duration,
    /// What an earlier attempt had reported.
    pub progress: Option<String>,
    /// The digest of the result that goes with its acks.
    pub result: Option<u32>,
    pub acts: Vec<Act>,
}

#[derive(Clone, Copy, Debug)]
pub struct Act {
    pub verb: Verb,
    pub began: Moment,
    pub ended: Moment,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Ack,
    Nack,
    Release,
    Extend(Duration),
}

impl Lease {
    /// The most that is known to have come of `verb`.
    pub fn outcome_of(&self, verb: Verb) -> Outcome {
        let tries = self.acts.iter().filter(|act| act.verb == verb);
        tries.map(|act| act.outcome).max().unwrap_or(Outcome::Refused)
    }

    /// The earliest that it can have ended. A restart only makes a lease longer.
    pub fn earliest_end(&self) -> Moment {
        let (mut runs_out, mut given_up) = (self.received.began + self.length, Moment::MAX);
        for act in &self.acts {
            match (act.verb, act.outcome) {
                (Verb::Extend(by), Outcome::Done) => runs_out = act.began + by,
                (Verb::Extend(by), Outcome::Unknown) => runs_out = runs_out.min(act.began + by),
                (_, Outcome::Refused) => {}
                _ => given_up = given_up.min(act.began),
            }
        }
        runs_out.min(given_up)
    }

    /// Whether this can have ended before `other` was granted.
    pub fn may_precede(&self, other: &Lease) -> bool {
        /// The broker's clock counts whole milliseconds.
        const TICK: Duration = Duration::from_millis(1);
        self.earliest_end() <= other.received.ended + TICK
    }
}
