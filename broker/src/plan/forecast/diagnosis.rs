//! How a queue is doing, in a word.
//!
//! A cause comes before its symptoms. A figure that hovers at its threshold would make the word
//! flicker, so the threshold is lower for as long as the word holds.

use std::time::Duration;

use leaseq_proto::{Diagnosis, Estimate};

use super::Situation;
use crate::{
    core::{Block, Limit, MessageState},
    plan::per_second,
};

/// Workers are stuck when nothing has ended for this many job times, and for at least this long.
const STUCK_JOBS: f64 = 10.0;
const STUCK_TIME: Duration = Duration::from_secs(10);
/// Retries are the diagnosis from this share on, once there are enough to be more than bad luck.
const RETRY_SHARE: f64 = 0.3;
const LEAST_RETRIES: f32 = 5.0;
/// A rate this close to its limit is at it.
const NEARLY: f64 = 0.9;
/// Chance alone makes so many messages wait for so many job times now and then.
const CHANCE_MESSAGES: u64 = 15;
const CHANCE_JOBS: f64 = 10.0;
/// No number of messages is a backlog if they wait for less than this.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// What is left of a threshold while its diagnosis holds.
const WHILE_IT_HOLDS: f64 = 0.4;
/// A refusal, a loss or a failure bears on the diagnosis for this long.
pub(super) const RECENT_SECONDS: f32 = 60.0;

impl Situation<'_> {
    pub(super) fn diagnose(&self) -> Diagnosis {
        use Diagnosis::*;
        let (queue, lately) = (self.queue, self.history.last(RECENT_SECONDS));
        match self.diagnose_flow() {
            _ if queue.paused => Paused,
            _ if self.is_queue_breaker_open() => BreakerOpen,
            // Trouble in the other groups comes first, since it does not end by itself.
            worse @ (NoWorkers | Overloaded | Stuck) if self.ready > 0 => worse,
            _ if queue.breakers.open > 0 => BreakerOpen,
            cause @ (Stuck | Limited | DeadLetters) => cause,
            _ if self.held_dead_letters() > 0 => Held,
            Retrying => Retrying,
            _ if lately.refused > 0.0 => Full,
            _ if lately.expired + lately.shed > 0.0 => Dropping,
            KeepingUp
                if self.ready_behind(Block::Paused) + self.ready_behind(Block::Breaker) > 0 =>
            {
                Limited
            }
            KeepingUp if queue.damaged > 0 => Damaged,
            KeepingUp if self.is_late() => Late,
            flow => flow,
        }
    }

    /// Of the messages that workers could have.
    fn diagnose_flow(&self) -> Diagnosis {
        let is_unserved = self.ready > 0 && !self.has_workers();
        match self.drain_time() {
            _ if self.is_stuck() => Diagnosis::Stuck,
            _ if is_unserved && self.queue.limit.is_some() => Diagnosis::Limited,
            _ if is_unserved && self.queue.is_dlq => Diagnosis::DeadLetters,
            _ if is_unserved => Diagnosis::NoWorkers,
            _ if self.is_retrying() => Diagnosis::Retrying,
            _ if !self.has_backlog() => Diagnosis::KeepingUp,
            _ if self.binding_limit().is_some() => Diagnosis::Limited,
            Estimate::About(_) => Diagnosis::Draining,
            Estimate::Never => Diagnosis::Overloaded,
            _ => Diagnosis::Unknown,
        }
    }

    pub(super) fn held_dead_letters(&self) -> u64 {
        self.queue.depth[MessageState::Held as usize] - self.queue.damaged
    }

    /// Where the queue promises nothing, a job may run for as long as it likes.
    fn is_late(&self) -> bool {
        let has_target = self.queue.settings.age_target.is_some();
        let age = if has_target { self.queue.oldest_age } else { self.queue.oldest_ready_age };
        age > self.target()
    }

    fn is_stuck(&self) -> bool {
        // Before any job has ended, a long one cannot be told from a stuck one until it is late.
        let usual = self.job_seconds().map(|job| Duration::from_secs_f64(job * STUCK_JOBS));
        let is_stalled = self.history.stalled > usual.unwrap_or(self.target()).max(STUCK_TIME);
        let is_at_work = self.leased > 0 || self.queue.backing_off > 0;
        (self.leased > 0 && is_stalled) || (is_at_work && self.do_leases_only_lapse())
    }

    pub(super) fn do_leases_only_lapse(&self) -> bool {
        self.history.lapsed_since_ack >= LEAST_RETRIES.min(self.leased.max(2) as f32)
            && self.rates.is_some_and(|it| it.attempts.lapsed >= it.attempts.handed_back / 2.0)
    }

    fn is_retrying(&self) -> bool {
        let backing_off = self.queue.backing_off;
        let Some((rates, share)) = self.rates.zip(self.retry_share()) else {
            // No attempt has ended since this broker began to lead.
            return backing_off >= LEAST_RETRIES as u64;
        };

        let is_current = backing_off > 0 || self.history.last(RECENT_SECONDS).handed_back > 0.0;
        let failed = rates.attempts.handed_back;
        let is_no_chance =
            failed >= LEAST_RETRIES || (failed >= 2.0 && rates.attempts.acked == 0.0);
        let was_retrying = self.history.diagnosis == Diagnosis::Retrying;
        let least_share = RETRY_SHARE * if was_retrying { WHILE_IT_HOLDS } else { 1.0 };
        is_current && is_no_chance && share >= least_share
    }

    /// The limit that ready messages are waiting behind.
    pub(super) fn binding_limit(&self) -> Option<Limit> {
        // Between two jobs a limit has room for an instant, so the recent past counts too.
        let rate = self.queue.settings.rate_limit.map(per_second);
        let is_at_rate = self.rates.zip(rate).is_some_and(|(it, rate)| it.ended >= rate * NEARLY);
        let by_rate = (is_at_rate && self.has_workers()).then_some(Limit::Rate);
        let fleet = self.rates.map_or(0.0, |rates| rates.workers);
        let by_size = self.tightest_limit().filter(|&(_, fed)| fed < fleet * NEARLY).map(|it| it.0);
        self.queue.limit.or(by_rate).or(by_size).filter(|_| self.ready > 0)
    }

    pub(super) fn has_backlog(&self) -> bool {
        use Diagnosis::{Draining, Limited, Overloaded};
        let had_one = matches!(self.history.diagnosis, Draining | Overloaded | Limited);
        let scale = if had_one { WHILE_IT_HOLDS } else { 1.0 };
        let is_many = self.ready as f64 > CHANCE_MESSAGES as f64 * scale;
        let for_few = self
            .job_seconds()
            .map_or(Duration::MAX, |job| Duration::from_secs_f64(job * CHANCE_JOBS));
        let short =
            if is_many { SHORT_WAIT } else { for_few.max(SHORT_WAIT) }.min(self.target() / 2);
        let is_brief = match self.expected_wait() {
            Estimate::About(wait) => wait <= short.mul_f64(scale),
            // One retry in an ordered group holds up a few messages, for a time that is not known.
            _ => !is_many && self.ready == self.ready_behind(Block::Order),
        };
        // A small queue that turns work away has short waits, and is not keeping up.
        let is_filling = self.queue.settings.max_messages.is_some_and(|most| self.ready > most / 2);
        self.ready > 0 && (is_filling || !is_brief)
    }
}
