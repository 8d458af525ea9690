//! The records of some of a queue's groups, in sorted arrays.

use leaseq_proto::Setting;
use minicbor::{CborLen, Decode, Encode};

use super::{GroupPause, Overrides, Totals};
use crate::core::{
    breaker::{Breaker, Phase},
    ids::{Group, ShortTime, Time},
    index::sorted::{insert_tightly, shrink},
};

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, CborLen)]
pub struct Shard {
    #[n(0)]
    pub(super) pauses: Column<GroupPause>,
    #[n(1)]
    pub(super) overrides: Column<Box<Overrides>>,
    #[n(2)]
    pub(super) breakers: Column<Breaker>,
    /// A group has one for each of its buckets, oldest first.
    #[n(3)]
    deliveries: Column<Bucket>,
}

/// Some deliveries of one group, and when they stop counting.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, CborLen)]
struct Bucket {
    #[n(0)]
    until: ShortTime,
    #[n(1)]
    count: u16,
}

/// Entries in the order of their groups.
#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
#[cbor(transparent)]
pub(super) struct Column<V>(Vec<(Group, V)>);

impl<V> Default for Column<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V> Column<V> {
    pub fn get(&self, group: Group) -> Option<&V> {
        self.all(group).next()
    }

    pub fn set(&mut self, group: Group, value: Option<V>) {
        match (self.0.binary_search_by_key(&group, |&(of, _)| of), value) {
            (Ok(at), Some(value)) => self.0[at].1 = value,
            (Err(at), Some(value)) => insert_tightly(&mut self.0, at, (group, value)),
            (_, None) => self.remove_if(|of, _| of == group),
        }
    }

    /// The groups whose value passes.
    pub fn groups(&self, passes: impl Fn(&V) -> bool) -> impl Iterator<Item = Group> {
        self.0.iter().filter(move |(_, value)| passes(value)).map(|&(group, _)| group)
    }

    fn all(&self, group: Group) -> impl Iterator<Item = &V> {
        let from = self.0.partition_point(|&(of, _)| of < group);
        self.0[from..].iter().take_while(move |&&(of, _)| of == group).map(|(_, value)| value)
    }

    fn remove_if(&mut self, mut is_gone: impl FnMut(Group, &V) -> bool) {
        self.0.retain(|(group, value)| !is_gone(*group, value));
        shrink(&mut self.0);
    }

    fn values(&self) -> impl Iterator<Item = &V> {
        self.0.iter().map(|(_, value)| value)
    }

    fn memory_bytes(&self) -> usize {
        size_of_val(&self.0[..]) * 5 / 4
    }
}

impl Shard {
    pub(super) fn deliveries(&self, group: Group, now: Time) -> u64 {
        let counting = self.deliveries.all(group).filter(|bucket| now < bucket.until.get());
        counting.map(|bucket| u64::from(bucket.count)).sum()
    }

    pub(super) fn count_delivery(&mut self, group: Group, until: Time) {
        let buckets = &mut self.deliveries.0;
        let end = buckets.partition_point(|&(of, _)| of <= group);
        let has_room = |(of, last): &&mut (Group, Bucket)| {
            (*of, last.until.get()) == (group, until) && last.count < u16::MAX
        };
        match buckets[..end].last_mut().filter(has_room) {
            Some((_, last)) => last.count += 1,
            None => insert_tightly(buckets, end, (group, Bucket { until: until.into(), count: 1 })),
        }
    }

    /// Of one group, or else of all that go by the queue's rate limit and not by one of their own.
    pub(super) fn forget_deliveries(&mut self, group: Option<Group>) {
        let is_rate = |setting: &Setting| matches!(setting, Setting::RateLimitPerGroup(_));
        self.deliveries.remove_if(|of, _| match group {
            Some(group) => of == group,
            None => !self.overrides.get(of).is_some_and(|it| it.settings.iter().any(is_rate)),
        });
    }

    /// Drops what has run out, and names each group for which something has changed since `after`.
    pub(super) fn expire(&mut self, after: Time, now: Time, mut changed: impl FnMut(Group)) {
        let mut report = |group, has_changed: bool| has_changed.then(|| changed(group)).is_some();
        self.pauses.remove_if(|group, pause| report(group, pause.until <= now));
        self.deliveries.remove_if(|group, bucket| report(group, bucket.until.get() <= now));
        self.breakers.remove_if(|group, breaker| {
            report(group, breaker.next_change(after).is_some_and(|at| at <= now));
            breaker.is_over(now)
        });
    }

    /// The first time after `after` at which something runs out or falls due.
    pub(super) fn next_change(&self, after: Time) -> Option<Time> {
        let pauses = self.pauses.values().map(|pause| pause.until);
        let buckets = self.deliveries.values().map(|bucket| bucket.until.get());
        let breakers = self.breakers.values().filter_map(|breaker| breaker.next_change(after));
        pauses.chain(buckets).chain(breakers).min().filter(|&at| at != Time::NEVER)
    }

    pub(super) fn totals(&self) -> Totals {
        const SHARD_BYTES: usize = 512;
        const OVERRIDES_BYTES: usize = 256;
        let Self { pauses, overrides, breakers, deliveries } = self;
        let columns = pauses.memory_bytes()
            + overrides.memory_bytes()
            + breakers.memory_bytes()
            + deliveries.memory_bytes();
        let names =
            pauses.values().flat_map(|it| &it.name).map(|name| name.len().next_multiple_of(16));
        let boxes = overrides.values().map(|it| OVERRIDES_BYTES + it.name.len());
        Totals {
            paused: pauses.0.len(),
            overridden: overrides.0.len(),
            breakers_open: breakers.groups(|it| it.phase == Phase::Open).count(),
            memory_bytes: if columns == 0 {
                0
            } else {
                SHARD_BYTES + columns + names.chain(boxes).sum::<usize>()
            },
        }
    }
}
