//! Recent deliveries, for a rate limit that holds over every window and not just on average.

use std::collections::VecDeque;

use leaseq_proto::{Rate, millis};
use minicbor::{CborLen, Decode, Encode};

use crate::core::Time;

/// Deliveries are bucketed to a thousandth of the period, which bounds the memory at any rate.
/// Rounding goes up, so the limit errs on the side of the provider that it protects. `apply` reads
/// this, so changing it needs a new format.
const BUCKETS: u64 = 1_000;

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, CborLen)]
pub struct Window {
    /// When each bucket stops counting, and its deliveries.
    #[n(0)]
    pub buckets: VecDeque<(Time, u64)>,
}

/// When a delivery made now stops counting, if the period of `rate` has so many buckets.
pub fn bucket_end(now: Time, rate: Rate, buckets: u64) -> Time {
    let period = millis(rate.per);
    Time((now.0 + period + 1).next_multiple_of(period.div_ceil(buckets)))
}

impl Window {
    pub fn count_delivery(&mut self, now: Time, rate: Rate) {
        while self.buckets.pop_front_if(|(until, _)| *until <= now).is_some() {}
        let until = bucket_end(now, rate, BUCKETS);
        match self.buckets.back_mut() {
            Some((last, count)) if *last >= until => *count += 1,
            _ => self.buckets.push_back((until, 1)),
        }
    }

    /// How many more deliveries `rate` allows now.
    pub fn room(&self, now: Time, rate: Rate) -> u64 {
        rate.count.saturating_sub(self.counting(now).map(|(_, count)| count).sum())
    }

    /// When there may be room again, if there is none now.
    pub fn opens_at(&self, now: Time, rate: Rate) -> Option<Time> {
        self.counting(now).next().map(|(until, _)| until).filter(|_| self.room(now, rate) == 0)
    }

    fn counting(&self, now: Time) -> impl Iterator<Item = (Time, u64)> {
        self.buckets.iter().copied().skip_while(move |&(until, _)| until <= now)
    }
}
