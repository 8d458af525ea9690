//! The circuit breaker of a queue or a group. One that is closed is not stored.
//!
//! ```text
//! closed ── failures ─► checking ── failed probes ─► open ── an ack ─► recovering ── time ─► closed
//!    ▲                     │
//!    ╰────── an ack ───────╯
//! ```

use std::time::Duration;

use leaseq_proto::Settings;
use minicbor::{CborLen, Decode, Encode};

use super::ids::{Group, Seq, ShortTime, Time};

/// So many probes must fail before a breaker opens. Until then the failures may be bad luck, a run
/// of poison or one worker's.
const CHECKS: u8 = 3;
/// The first interval between probes, if the queue's `backoff` is shorter. Zero would never double.
const LEAST_INTERVAL: Duration = Duration::from_millis(100);
/// After a recovery the leases that are allowed double at each step, for so many steps.
const RAMP_STEP_MS: u64 = 1_000;
const RAMP_STEPS: u64 = 10;
const NO_PROBE: Seq = Seq(u64::MAX);

/// What one breaker covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, CborLen)]
pub enum Scope {
    #[n(0)]
    Queue,
    #[n(1)]
    Group(#[n(0)] Group),
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, CborLen)]
#[cbor(index_only)]
pub enum Phase {
    #[n(0)]
    Checking,
    #[n(1)]
    Open,
    #[n(2)]
    Recovering,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, CborLen)]
pub struct Breaker {
    #[n(0)]
    pub phase: Phase,
    /// When the phase began.
    #[n(1)]
    since: ShortTime,
    #[n(2)]
    next_probe: ShortTime,
    /// The latest. No other goes out while it is leased.
    #[n(3)]
    pub probe: Seq,
    /// The next probe is the newest untried message, and not the oldest.
    #[n(4)]
    pub probes_newest: bool,
    /// While checking, the probes that have failed. While open, those that have gone out.
    #[n(5)]
    count: u8,
}

const _: () = assert!(size_of::<Breaker>() == 24);

impl Breaker {
    fn new(phase: Phase, now: Time) -> Self {
        let now = now.into();
        Self { phase, since: now, next_probe: now, probe: NO_PROBE, probes_newest: true, count: 0 }
    }

    pub fn checking(now: Time) -> Self {
        Self::new(Phase::Checking, now)
    }

    pub fn open(now: Time, settings: &Settings) -> Self {
        Self::new(Phase::Open, now).probing_at(now + interval(0, settings))
    }

    pub fn since(&self) -> Time {
        self.since.get()
    }

    pub fn next_probe(&self) -> Time {
        self.next_probe.get()
    }

    /// Whether only probes go out.
    pub fn is_probing(&self) -> bool {
        self.phase != Phase::Recovering
    }

    /// Whether its next probe decides if it opens.
    pub fn is_at_last_check(&self) -> bool {
        self.phase == Phase::Checking && self.count + 1 == CHECKS
    }

    /// Whether it has been open for so long that its probes use attempts again.
    pub fn is_past_max(&self, now: Time, settings: &Settings) -> bool {
        self.phase == Phase::Open && now >= self.since() + settings.breaker_max
    }

    /// Whether it has recovered, and is the same as none.
    pub fn is_over(&self, now: Time) -> bool {
        self.phase == Phase::Recovering && self.ramp_step(now) >= RAMP_STEPS
    }

    /// How many more messages may go out now, beside so many that are leased.
    pub fn room(&self, now: Time, leased: u64, is_leased: impl FnOnce(Seq) -> bool) -> u64 {
        match self.phase {
            Phase::Recovering if self.is_over(now) => u64::MAX,
            Phase::Recovering => (2u64 << self.ramp_step(now)).saturating_sub(leased),
            _ => u64::from(self.next_probe() <= now && !is_leased(self.probe)),
        }
    }

    /// The first time after `after` at which [`Self::room`] may grow by itself.
    pub fn next_change(&self, after: Time) -> Option<Time> {
        match self.phase {
            Phase::Recovering if self.is_over(after) => None,
            Phase::Recovering => {
                Some(Time(self.since().0 + (self.ramp_step(after) + 1) * RAMP_STEP_MS))
            }
            _ => Some(self.next_probe()).filter(|&at| at > after),
        }
    }

    pub fn probing_at(self, at: Time) -> Self {
        Self { next_probe: at.into(), ..self }
    }

    /// As it is once this message has gone out as a probe.
    pub fn after_probe(self, probe: Seq, now: Time, settings: &Settings) -> Self {
        let probed = Self { probe, probes_newest: !self.probes_newest, ..self };
        if self.phase == Phase::Checking {
            return probed;
        }
        let count = self.count.saturating_add(1);
        Self { count, ..probed }.probing_at(now + interval(count, settings))
    }

    /// As it is once a probe has failed while it was checking.
    pub fn after_failed_check(self, now: Time, settings: &Settings) -> Self {
        match self.count + 1 {
            CHECKS => Self { probes_newest: self.probes_newest, ..Self::open(now, settings) },
            count => Self { count, probe: NO_PROBE, ..self },
        }
    }

    /// As it is after an ack. One that was only checking held nothing back, so it needs no ramp.
    pub fn after_success(self, now: Time) -> Option<Self> {
        match self.phase {
            Phase::Checking => None,
            Phase::Open => Some(Self::new(Phase::Recovering, now)),
            Phase::Recovering => Some(self),
        }
    }

    fn ramp_step(&self, now: Time) -> u64 {
        now.0.saturating_sub(self.since().0) / RAMP_STEP_MS
    }
}

/// The time to the next probe, after so many.
fn interval(probes: u8, settings: &Settings) -> Duration {
    let doubled = settings.backoff.max(LEAST_INTERVAL).saturating_mul(1 << probes.min(31));
    doubled.min(settings.max_backoff)
}
