//! Broker time, which runs with the monotonic clock from where the last commit left off.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant, SystemTime},
};

use crate::core::{Now, Time};

/// How far a temporary broker's clock has been advanced. Like the system's clock, it holds for the
/// whole process.
static SKIPPED_MS: AtomicU64 = AtomicU64::new(0);

pub struct Clock {
    started: Instant,
    start: Time,
}

/// The wall time that the broker goes by.
pub fn wall_ms() -> u64 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + skipped()).as_millis() as u64
}

pub fn skipped() -> Duration {
    Duration::from_millis(SKIPPED_MS.load(Relaxed))
}

impl Clock {
    /// Goes on from a commit that this machine made, adding the wall time that has passed since.
    pub fn after(last: Option<Now>) -> Self {
        let gap = |last: Now| Duration::from_millis(wall_ms().saturating_sub(last.wall_ms));
        Self { started: Instant::now(), start: last.map_or(Time(0), |last| last.time + gap(last)) }
    }

    /// Goes on from a commit that another machine may have made. Two wall clocks cannot be
    /// compared, so nothing is added. This clock can then only be late, and nothing happens early.
    pub fn at(last: Option<Now>) -> Self {
        Self { started: Instant::now(), start: last.map_or(Time(0), |last| last.time) }
    }

    pub fn now(&self) -> Now {
        Now { time: self.start + self.started.elapsed(), wall_ms: wall_ms() }
    }

    /// Moves broker time and wall time on by the same whole milliseconds.
    pub fn skip(&mut self, time: Duration) {
        self.start = self.start + time;
        SKIPPED_MS.fetch_add(leaseq_proto::millis(time), Relaxed);
    }

    pub fn until(&self, time: Time) -> Duration {
        time.since(self.start).saturating_sub(self.started.elapsed())
    }
}
