//! What is stored of a queue's groups beside their messages: pauses, overrides, breakers and the
//! deliveries that count against rate limits. A group with none of these has no entry.
//!
//! Groups are spread over shards by their digest. A shard is one part of a checkpoint and has one
//! timer, so a group needs neither of its own.
//!
//! What has run out has no effect, whether or not it is still here. So each node drops it in its
//! own time, and no change records that.

use std::collections::{BTreeMap, BTreeSet};

use leaseq_proto::{Rate, Setting};
use minicbor::{CborLen, Decode, Encode};

use super::{
    breaker::{Breaker, Phase},
    foreign,
    ids::{Group, ShortTime, Time},
    index::{bucket_end, insert_tightly, shrink},
};

/// Changing this needs a new format.
const SHARD_BITS: u32 = 10;
/// Deliveries are bucketed to a hundredth of the period. `apply` reads this, so changing it needs a
/// new format.
const BUCKETS: u64 = 100;
/// One call of [`GroupRecords::expire`] looks at no more shards than this.
const EXPIRY_SLICE: usize = 32;

pub type ShardId = u16;

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub enum GroupChange {
    #[n(0)]
    Paused(#[n(0)] Option<GroupPause>),
    #[n(1)]
    Overridden(#[n(0)] Option<Box<Overrides>>),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub struct GroupPause {
    /// [`Time::NEVER`] if it lasts until the group is resumed.
    #[n(0)]
    pub until: Time,
    /// The group's name, by which it is listed while it has no messages. A worker's call has none.
    #[n(1)]
    pub name: Option<Box<str>>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, CborLen)]
pub struct Overrides {
    #[n(0)]
    pub name: Box<str>,
    /// In place of the queue's settings for each group.
    #[cbor(n(1), with = "foreign")]
    pub settings: Vec<Setting>,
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
struct Column<V>(Vec<(Group, V)>);

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, CborLen)]
pub struct Shard {
    #[n(0)]
    pauses: Column<GroupPause>,
    #[n(1)]
    overrides: Column<Box<Overrides>>,
    #[n(2)]
    breakers: Column<Breaker>,
    /// A group has one for each of its buckets, oldest first.
    #[n(3)]
    deliveries: Column<Bucket>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub paused: usize,
    pub overridden: usize,
    pub breakers_open: usize,
    pub memory_bytes: usize,
}

#[derive(Debug, Default)]
pub struct GroupRecords {
    /// None is empty.
    shards: BTreeMap<ShardId, Timed>,
    timers: BTreeSet<(Time, ShardId)>,
    totals: Totals,
    unsaved: BTreeSet<ShardId>,
}

#[derive(Debug, Default)]
struct Timed {
    shard: Shard,
    /// Nothing in it runs out or falls due before this.
    wake: Option<Time>,
    totals: Totals,
}

impl<V> Default for Column<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V> Column<V> {
    fn all(&self, group: Group) -> impl Iterator<Item = &V> {
        let from = self.0.partition_point(|&(of, _)| of < group);
        self.0[from..].iter().take_while(move |&&(of, _)| of == group).map(|(_, value)| value)
    }

    fn get(&self, group: Group) -> Option<&V> {
        self.all(group).next()
    }

    fn set(&mut self, group: Group, value: Option<V>) {
        match (self.0.binary_search_by_key(&group, |&(of, _)| of), value) {
            (Ok(at), Some(value)) => self.0[at].1 = value,
            (Err(at), Some(value)) => insert_tightly(&mut self.0, at, (group, value)),
            (_, None) => self.remove_if(|of, _| of == group),
        }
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
    fn totals(&self) -> Totals {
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
            breakers_open: breakers.values().filter(|it| it.phase == Phase::Open).count(),
            memory_bytes: if columns == 0 {
                0
            } else {
                SHARD_BYTES + columns + names.chain(boxes).sum::<usize>()
            },
        }
    }

    /// The first time after `after` at which something runs out or falls due.
    fn next_change(&self, after: Time) -> Option<Time> {
        let pauses = self.pauses.values().map(|pause| pause.until);
        let buckets = self.deliveries.values().map(|bucket| bucket.until.get());
        let breakers = self.breakers.values().filter_map(|breaker| breaker.next_change(after));
        pauses.chain(buckets).chain(breakers).min().filter(|&at| at != Time::NEVER)
    }
}

fn shard_of(group: Group) -> ShardId {
    (group.0 >> (u64::BITS - SHARD_BITS)) as ShardId
}

impl GroupRecords {
    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn pause(&self, group: Group, now: Time) -> Option<&GroupPause> {
        self.shard(group)?.pauses.get(group).filter(|pause| now < pause.until)
    }

    pub fn overrides(&self, group: Group) -> Option<&Overrides> {
        self.shard(group)?.overrides.get(group).map(|it| &**it)
    }

    pub fn breaker(&self, group: Group) -> Option<Breaker> {
        self.shard(group)?.breakers.get(group).copied()
    }

    /// How many deliveries count against its rate limit.
    pub fn deliveries(&self, group: Group, now: Time) -> u64 {
        let buckets = self.shard(group).into_iter().flat_map(|shard| shard.deliveries.all(group));
        buckets.filter(|it| now < it.until.get()).map(|it| u64::from(it.count)).sum()
    }

    pub fn overridden(&self) -> impl Iterator<Item = Group> {
        let shards = self.shards.values().take_while(|_| self.totals.overridden > 0);
        shards.flat_map(|it| &it.shard.overrides.0).map(|&(group, _)| group)
    }

    pub fn with_open_breakers(&self) -> impl Iterator<Item = Group> {
        let shards = self.shards.values().filter(|it| it.totals.breakers_open > 0);
        let breakers = shards.flat_map(|it| &it.shard.breakers.0);
        breakers.filter(|(_, it)| it.phase == Phase::Open).map(|&(group, _)| group)
    }

    /// The groups from `from` on whose names are stored here, in order.
    pub fn named_from(&self, from: Group) -> impl Iterator<Item = Group> {
        let named = self.shards.range(shard_of(from)..).flat_map(|(_, Timed { shard, .. })| {
            let paused = shard.pauses.0.iter().filter(|(_, it)| it.name.is_some()).map(|it| it.0);
            BTreeSet::from_iter(paused.chain(shard.overrides.0.iter().map(|it| it.0)))
        });
        named.skip_while(move |&group| group < from)
    }

    pub fn apply(&mut self, group: Group, change: &GroupChange) {
        match change {
            GroupChange::Paused(pause) => {
                let wake = pause.as_ref().map(|it| it.until).filter(|&at| at != Time::NEVER);
                self.edit(shard_of(group), wake, |shard| shard.pauses.set(group, pause.clone()));
            }
            GroupChange::Overridden(overrides) => {
                self.edit(shard_of(group), None, |it| it.overrides.set(group, overrides.clone()));
            }
        }
    }

    pub fn set_breaker(&mut self, group: Group, breaker: Option<Breaker>, now: Time) {
        let wake = breaker.and_then(|breaker| breaker.next_change(now));
        self.edit(shard_of(group), wake, |shard| shard.breakers.set(group, breaker));
    }

    pub fn count_delivery(&mut self, group: Group, now: Time, rate: Rate) {
        let until = bucket_end(now, rate, BUCKETS);
        self.edit(shard_of(group), Some(until), |Shard { deliveries: Column(buckets), .. }| {
            let end = buckets.partition_point(|&(of, _)| of <= group);
            match buckets[..end].last_mut() {
                Some((of, last))
                    if (*of, last.until.get()) == (group, until) && last.count < u16::MAX =>
                {
                    last.count += 1;
                }
                _ => {
                    insert_tightly(buckets, end, (group, Bucket { until: until.into(), count: 1 }))
                }
            }
        });
    }

    pub fn forget_deliveries_of(&mut self, group: Group) {
        self.edit(shard_of(group), None, |shard| shard.deliveries.remove_if(|of, _| of == group));
    }

    /// Of the groups that go by the queue's rate limit, and not by one of their own.
    pub fn forget_deliveries(&mut self) {
        let is_rate = |setting: &Setting| matches!(setting, Setting::RateLimitPerGroup(_));
        self.edit_all(|Shard { deliveries, overrides, .. }| {
            deliveries.remove_if(|of, _| {
                !overrides.get(of).is_some_and(|it| it.settings.iter().any(is_rate))
            });
        });
    }

    pub fn forget_breakers(&mut self) {
        self.edit_all(|shard| shard.breakers = Column::default());
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.timers.first().map(|&(wake, _)| wake)
    }

    /// Drops some of what has run out, and names each group that time may have unblocked.
    pub fn expire(&mut self, now: Time, mut unblocked: impl FnMut(Group)) {
        for _ in 0..EXPIRY_SLICE {
            let Some(&(wake, id)) = self.timers.first().filter(|&&(wake, _)| wake <= now) else {
                return;
            };
            self.timers.pop_first();
            let Timed { shard, wake: its_wake, .. } =
                self.shards.get_mut(&id).expect("it has a timer");
            *its_wake = None;
            let mut report =
                |group, has_changed: bool| has_changed.then(|| unblocked(group)).is_some();
            shard.pauses.remove_if(|group, pause| report(group, pause.until <= now));
            shard.deliveries.remove_if(|group, bucket| report(group, bucket.until.get() <= now));
            shard.breakers.remove_if(|group, breaker| {
                let before_wake = Time(wake.0.saturating_sub(1));
                report(group, breaker.next_change(before_wake).is_some_and(|at| at <= now));
                breaker.is_over(now)
            });
            let wake = shard.next_change(now);
            self.edit(id, wake, |_| {});
        }
    }

    /// Each shard that changed since the last call, or `None` if it is gone.
    pub fn take_unsaved(&mut self) -> impl Iterator<Item = (ShardId, Option<&Shard>)> {
        let unsaved = std::mem::take(&mut self.unsaved).into_iter();
        unsaved.map(|id| (id, self.shards.get(&id).map(|it| &it.shard)))
    }

    pub fn mark_all_unsaved(&mut self) {
        self.unsaved.extend(self.shards.keys());
    }

    pub fn restore(&mut self, id: ShardId, shard: Shard) {
        self.edit(id, shard.next_change(Time(0)), |empty| *empty = shard);
        self.unsaved.remove(&id);
    }

    /// What still has an effect, for comparing replicas.
    #[cfg(test)]
    pub fn in_force(&self, now: Time) -> Vec<Shard> {
        let mut copy = Self::default();
        self.shards.iter().for_each(|(&id, it)| copy.restore(id, it.shard.clone()));
        while copy.next_wake().is_some_and(|wake| wake <= now) {
            copy.expire(now, |_| {});
        }
        copy.shards.into_values().map(|it| it.shard).collect()
    }

    fn shard(&self, group: Group) -> Option<&Shard> {
        self.shards.get(&shard_of(group)).map(|it| &it.shard)
    }

    fn edit_all(&mut self, edit: impl Fn(&mut Shard)) {
        Vec::from_iter(self.shards.keys().copied())
            .into_iter()
            .for_each(|id| self.edit(id, None, &edit));
    }

    /// `wake` is when what the edit adds runs out or falls due.
    fn edit(&mut self, id: ShardId, wake: Option<Time>, edit: impl FnOnce(&mut Shard)) {
        let timed = self.shards.entry(id).or_default();
        edit(&mut timed.shard);
        let new = timed.shard.totals();
        let (old, sum) = (std::mem::replace(&mut timed.totals, new), &mut self.totals);
        sum.paused = sum.paused + new.paused - old.paused;
        sum.overridden = sum.overridden + new.overridden - old.overridden;
        sum.breakers_open = sum.breakers_open + new.breakers_open - old.breakers_open;
        sum.memory_bytes = sum.memory_bytes + new.memory_bytes - old.memory_bytes;

        let is_empty = new == Totals::default();
        let wake = timed.wake.into_iter().chain(wake).min().filter(|_| !is_empty);
        if wake != timed.wake {
            std::mem::replace(&mut timed.wake, wake)
                .inspect(|&old| _ = self.timers.remove(&(old, id)));
            self.timers.extend(wake.map(|wake| (wake, id)));
        }
        if is_empty {
            self.shards.remove(&id);
        }
        self.unsaved.insert(id);
    }
}
