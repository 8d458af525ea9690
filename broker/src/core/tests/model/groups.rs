//! The model's groups: their limits, their pauses and their bounds.

use std::{borrow::Cow, time::Duration};

use leaseq_proto::{ErrorCode, Overflow, Setting, Settings};

use super::{Model, Queue, Reply};
use crate::core::{MessageState::*, *};

/// The only ones that the tests use.
pub const GROUPS: &[&str] = &["", "x", "y", "z"];

#[derive(Clone, Default)]
pub struct Tenant {
    pub paused_until: Time,
    pub overrides: Vec<Setting>,
    /// When each delivery under its present rate limit was made.
    delivered_at: Vec<Time>,
}

impl Queue {
    pub fn tenant(&self, group: &str) -> &Tenant {
        static NEW: Tenant =
            Tenant { paused_until: Time(0), overrides: Vec::new(), delivered_at: Vec::new() };
        self.tenants.get(group).unwrap_or(&NEW)
    }

    pub fn in_group(&self, group: &str) -> impl Iterator<Item = &super::Job> {
        self.jobs.iter().filter(move |job| *job.group == *group)
    }

    /// The queue's settings, as they are for this group.
    fn settings_of(&self, group: &str) -> Cow<'_, Settings> {
        match &self.tenant(group).overrides[..] {
            [] => Cow::Borrowed(&self.settings),
            overrides => Cow::Owned(self.settings.clone().with(overrides.to_vec())),
        }
    }

    /// A delivery counts for the whole period, and up to a hundredth of it longer.
    pub fn is_rate_limited(&self, group: &str) -> bool {
        self.settings_of(group).rate_limit_per_group.is_some_and(|rate| {
            let period = rate.per.as_millis() as u64;
            let counts = |at: &&Time| {
                self.now.0 < (at.0 + period + 1).next_multiple_of(period.div_ceil(100))
            };
            self.tenant(group).delivered_at.iter().filter(counts).count() as u64 >= rate.count
        })
    }

    pub(super) fn may_deliver_in(&self, group: &str) -> bool {
        self.tenant(group).paused_until <= self.now
            && !self.is_rate_limited(group)
            && self.group_has_room(group)
            && self.breaker_allows(&Some(group.into()))
    }

    pub(super) fn group_has_room(&self, group: &str) -> bool {
        let leased = || self.in_group(group).filter(|job| job.state == Leased).count() as u64;
        let most = if self.settings.ordered {
            Some(1)
        } else {
            self.settings_of(group).max_leased_per_group
        };
        most.is_none_or(|most| leased() < most)
    }

    pub(super) fn count_delivery(&mut self, seq: Seq) {
        let at = self.position(seq).unwrap();
        self.jobs[at].deliveries += 1;
        self.delivered_at.push(self.now);
        self.tenants.entry(self.jobs[at].group.clone()).or_default().delivered_at.push(self.now);
    }

    /// Makes a change, after which the groups whose rate has another period count afresh.
    pub(super) fn change_limits(&mut self, change: impl FnOnce(&mut Self)) {
        let before = self.clone();
        change(self);
        let period = |queue: &Self, group: &str| {
            queue.settings_of(group).rate_limit_per_group.map(|it| it.per)
        };
        for group in before.tenants.keys() {
            if period(&before, group) != period(self, group) {
                self.tenants.get_mut(group).unwrap().delivered_at.clear();
            }
        }
    }

    pub(super) fn blocks_redrive_to(&self, group: &str) -> bool {
        let is_full = |most| self.in_group(group).count() as u64 >= most;
        self.settings_of(group).max_messages_per_group.is_some_and(is_full)
            && self.in_group(group).any(|job| job.state != Held)
    }
}

impl Model {
    pub fn pause_group(&mut self, id: QueueId, group: &str, pause: Pause) -> Reply<()> {
        let (now, tenant) = (self.now.time, self.tenant_mut(id, group)?);
        tenant.paused_until = match pause {
            Pause::Off => Time(0),
            Pause::UntilResumed => Time::NEVER,
            Pause::For(time) => now + time,
        };
        if pause == Pause::Off {
            self.queue_mut(id).probe_now(&Some(group.into()));
        }
        Ok(())
    }

    pub fn postpone(&mut self, (id, delivery): (QueueId, usize), delay: Duration) -> Reply<()> {
        let (until, group) =
            (self.now.time + delay, self.job(id, self.fence(id, delivery)?).group.clone());
        let tenant = self.tenant_mut(id, &group)?;
        tenant.paused_until = tenant.paused_until.max(until);
        self.release((id, delivery), delay)
    }

    pub fn override_group(
        &mut self,
        id: QueueId,
        group: &str,
        changes: &[Setting],
        others: OtherOverrides,
    ) -> Reply<()> {
        self.tenant_mut(id, group)?;
        let queue = self.queue_mut(id);
        if queue.settings.ordered && changes.contains(&Setting::MaxLeasedPerGroup(Some(2))) {
            return Err(ErrorCode::InvalidArgument);
        }
        queue.change_limits(|queue| {
            let overrides = &mut queue.tenants.get_mut(group).unwrap().overrides;
            overrides.retain(|old| {
                others == OtherOverrides::Keep && changes.iter().all(|new| new.name() != old.name())
            });
            overrides.extend(changes.to_vec());
        });
        Ok(())
    }

    /// What must be dropped for the groups of a queue to become those of `draft`, if that can be.
    pub(super) fn excess_in_groups(&self, draft: &Queue) -> Option<Vec<Seq>> {
        let (before, mut drops) = (self.queue(draft.id), Vec::new());
        for &group in GROUPS {
            let Some(most) = draft.settings_of(group).max_messages_per_group else { continue };
            let most = before.in_group(group).count().max(most as usize);
            let mut droppable = draft.in_group(group).filter(|job| {
                draft.settings.overflow == Overflow::DropOldest
                    && job.state == Ready
                    && job.id < self.next_id
            });
            for _ in most..draft.in_group(group).count() {
                drops.push((self.secret.group(group), droppable.next()?.seq));
            }
        }
        drops.sort();
        Some(drops.into_iter().map(|(_, seq)| seq).collect())
    }

    fn tenant_mut(&mut self, id: QueueId, group: &str) -> Reply<&mut Tenant> {
        self.has_format_2.then_some(()).ok_or(ErrorCode::Unsupported)?;
        Ok(self.queue_mut(id).tenants.entry(group.into()).or_default())
    }
}
