//! Pausing a queue or a group, and giving a group limits of its own.

use std::time::Duration;

use leaseq_proto::{Error, ErrorCode, Result, Setting, limits};

use crate::core::{
    DiskLevel, Format, Group, QueueId, Time, Txn,
    breaker::Scope,
    change::QueueChange,
    groups::{GroupChange, GroupPause, Overrides},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pause {
    /// This also has an open breaker probe at once.
    Off,
    UntilResumed,
    For(Duration),
}

/// What becomes of the overrides that a call does not name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OtherOverrides {
    Keep,
    Remove,
}

impl Txn<'_> {
    pub fn pause_queue(&mut self, name: &str, pause: Pause) -> Result<QueueId> {
        let id = self.find(name)?;
        let record = &self.state.queue(id).record;
        let paused = pause != Pause::Off;
        if let Pause::For(time) = pause {
            self.require_format(Format::V2)?;
            self.record_queue(id, QueueChange::PausedUntil(self.now + time));
        } else if record.paused != paused || record.paused_until.is_some() {
            self.record_queue(id, QueueChange::Paused(paused));
        }
        if !paused {
            self.serve_tickets(id);
            self.probe_now(id, Scope::Queue);
        }
        Ok(id)
    }

    /// Resumes a queue whose pause is over.
    pub(super) fn end_timed_pause(&mut self, id: QueueId) {
        if self.state.queue(id).record.paused_until.is_some_and(|until| until <= self.now) {
            self.record_queue(id, QueueChange::Paused(false));
            self.serve_tickets(id);
        }
    }

    pub fn pause_group(&mut self, id: QueueId, name: &str, pause: Pause) -> Result<Group> {
        self.require_format(Format::V2)?;
        let group = self.group(name);
        let until = match pause {
            Pause::Off => None,
            Pause::UntilResumed => Some(Time::NEVER),
            Pause::For(time) => Some(self.now + time),
        };
        let queue = self.state.queue(id);
        let (old, new) = (
            queue.groups.pause(group, self.now),
            until.map(|until| GroupPause { until, name: Some(name.into()) }),
        );
        // A flood may be what has used up the memory, and its group must still be stopped.
        if new.is_some() && old.is_none() && queue.scheduler.group(group).messages == 0 {
            self.check_room_for_group_record(id)?;
        }
        if old != new.as_ref() {
            self.record_group(id, group, GroupChange::Paused(new));
        }
        if pause == Pause::Off {
            self.probe_now(id, Scope::Group(group));
        }
        Ok(group)
    }

    /// Pauses a group at a worker's wish, unless it is paused for longer already.
    pub(super) fn postpone_group(&mut self, id: QueueId, group: Group, until: Time) {
        let old = self.state.queue(id).groups.pause(group, self.now);
        if until > old.map_or(self.now, |pause| pause.until) {
            let name = old.and_then(|pause| pause.name.clone());
            self.record_group(id, group, GroupChange::Paused(Some(GroupPause { until, name })));
        }
    }

    /// `changes` are of the settings for each group, and valid in themselves.
    pub fn override_group(
        &mut self,
        id: QueueId,
        name: &str,
        changes: &[Setting],
        others: OtherOverrides,
    ) -> Result<Group> {
        self.require_format(Format::V2)?;
        let (group, queue) = (self.group(name), self.state.queue(id));
        if queue.settings().ordered
            && changes.iter().any(|it| matches!(it, Setting::MaxLeasedPerGroup(Some(2..))))
        {
            return Err(Error::invalid(
                "max_leased cannot be above 1 in an ordered queue, which runs one message of a group at a time",
            ));
        }
        let old = queue.groups.overrides(group);
        let kept =
            old.filter(|_| others == OtherOverrides::Keep).map_or(&[][..], |it| &it.settings);
        let named = |name| changes.iter().chain(kept).find(|it| it.name() == name).cloned();
        let settings = Vec::from_iter(Setting::ALL.iter().filter_map(|it| named(it.name)));
        let new = (!settings.is_empty()).then(|| Overrides { name: name.into(), settings });
        if new.is_some() && old.is_none() {
            if queue.groups.totals().overridden >= limits::GROUP_OVERRIDES {
                let message = format!(
                    "queue {:?} has overrides for {} groups, which is the limit; unset some, or make the \
                     commonest limits the queue's own",
                    queue.record.name,
                    limits::GROUP_OVERRIDES
                );
                return Err(Error::new(ErrorCode::TooManyOverrides, message));
            }
            self.check_room_for_group_record(id)?;
        }
        if old != new.as_ref() {
            self.record_group(id, group, GroupChange::Overridden(new.map(Box::new)));
        }
        Ok(group)
    }

    fn check_room_for_group_record(&self, id: QueueId) -> Result<()> {
        self.check_disk_below(DiskLevel::Critical)?;
        if self.state.has_memory_for(id, 1) {
            return Ok(());
        }
        let message = format!(
            "queue {:?} has no memory for another group's pause or overrides; resume or unset \
             some, work off its backlog, or raise memory_limit",
            self.state.queue(id).record.name
        );
        Err(Error::new(ErrorCode::TooManyOverrides, message))
    }

    fn record_group(&mut self, id: QueueId, group: Group, change: GroupChange) {
        self.record_queue(id, QueueChange::Group(group, Box::new(change)));
    }
}
