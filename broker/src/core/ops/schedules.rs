//! Making, changing and deleting schedules.

use std::{ops::Bound, sync::Arc};

use leaseq_proto::{Error, ErrorCode, Result, limits};

use crate::core::{
    Format, History, Schedule, ScheduleId, ScheduleSettings, Template, Txn,
    change::Change,
    ids::{Key, Purpose},
    schedule::ScheduleChange,
};

impl Txn<'_> {
    pub fn find_schedule(&self, name: &str) -> Result<ScheduleId> {
        self.state.schedules.names.get(name).copied().ok_or_else(|| {
            limits::check_schedule_name(name).err().unwrap_or_else(|| {
                let message =
                    format!("there is no schedule {name:?}; check the name, or create it");
                Error::new(ErrorCode::ScheduleNotFound, message)
            })
        })
    }

    pub fn schedule(&self, id: ScheduleId) -> &Schedule {
        &self.state.schedules.all[&id]
    }

    /// The schedules from this name on, in order.
    pub fn schedule_ids(&self, from: &str) -> impl Iterator<Item = ScheduleId> {
        let names = &self.state.schedules.names;
        names.range::<str, _>((Bound::Included(from), Bound::Unbounded)).map(|(_, &id)| id)
    }

    /// Doing so again with the same settings succeeds.
    pub fn create_schedule(
        &mut self,
        name: &str,
        settings: ScheduleSettings,
    ) -> Result<ScheduleId> {
        if let Ok(id) = self.find_schedule(name)
            && let Some(setting) = difference(&self.schedule(id).settings, &settings)
        {
            let message =
                format!("schedule {name:?} exists, and its {setting} differs; update it instead");
            return Err(Error::new(ErrorCode::ScheduleExists, message));
        }
        self.set_schedule(name, settings)
    }

    /// Makes a schedule, or gives it these settings. It keeps its counts, and its next time too
    /// unless its timing changes.
    pub fn set_schedule(&mut self, name: &str, settings: ScheduleSettings) -> Result<ScheduleId> {
        self.put_schedule(name, settings, self.declared(name))
    }

    /// Sets a schedule, unless the same settings were declared for it last time. So an update that
    /// was made since stays.
    pub fn declare_schedule(
        &mut self,
        name: &str,
        settings: ScheduleSettings,
    ) -> Result<ScheduleId> {
        let digest = Key(self.state.root.secret.hash(Purpose::Key, &Format::V2.encode(&settings)));
        if self.declared(name) == Some(digest) {
            return self.find_schedule(name);
        }
        self.put_schedule(name, settings, Some(digest))
    }

    /// The times that pass while it is paused count as skipped.
    pub fn pause_schedule(&mut self, id: ScheduleId, paused: bool) {
        if self.schedule(id).paused != paused {
            self.record_schedule(id, ScheduleChange::Paused(paused));
        }
    }

    pub fn delete_schedule(&mut self, id: ScheduleId) {
        self.record_schedule(id, ScheduleChange::Deleted);
    }

    pub(super) fn schedule_that_sends_to(&self, queue: &str) -> Option<&Schedule> {
        let mut schedules = self.state.schedules.all.values().map(Box::as_ref);
        schedules.find(|it| *it.settings.template.queue == *queue)
    }

    pub(super) fn record_schedule(&mut self, id: ScheduleId, change: ScheduleChange) {
        self.record(Change::Schedule(id, change));
    }

    fn declared(&self, name: &str) -> Option<Key> {
        self.schedule(*self.state.schedules.names.get(name)?).declared
    }

    fn put_schedule(
        &mut self,
        name: &str,
        settings: ScheduleSettings,
        declared: Option<Key>,
    ) -> Result<ScheduleId> {
        self.require_format(Format::V2)?;
        limits::check_schedule_name(name)?;
        let schedules = &self.state.schedules;
        let unused = ScheduleId(schedules.all.last_key_value().map_or(0, |(id, _)| id.0 + 1));
        let id = schedules.names.get(name).copied().unwrap_or(unused);
        let old = schedules.all.get(&id).map(Box::as_ref);
        if old.is_some_and(|old| *old.settings == settings && old.declared == declared) {
            return Ok(id);
        }
        self.check_template(&settings.template)?;
        let history = self.history_under(&settings, old)?;
        let (paused, settings) = (old.is_some_and(|old| old.paused), Arc::new(settings));
        let schedule = Schedule { name: name.into(), settings, paused, declared, history };
        self.check_room_for_schedule(&schedule, old)?;
        self.record_schedule(id, ScheduleChange::Set(schedule.into()));
        Ok(id)
    }

    fn history_under(
        &self,
        settings: &ScheduleSettings,
        old: Option<&Schedule>,
    ) -> Result<History> {
        let mut history =
            History { catch_up_until_ms: 0, ..old.map(|old| old.history).unwrap_or_default() };
        if old.is_some_and(|old| old.settings.timing == settings.timing) {
            return Ok(history);
        }
        if let Some(Ok(times)) = old.map(|old| old.settings.timing.times()) {
            history.missed += times.due(history.next_ms, self.wall_ms).len() as u64;
        }
        // The wall clock may have been set back since the last time was sent.
        let sent_ms = history.last.map_or(0, |last| last.for_ms);
        Ok(History {
            next_ms: settings.timing.times()?.after(self.wall_ms.max(sent_ms)),
            ..history
        })
    }

    fn check_room_for_schedule(&self, new: &Schedule, old: Option<&Schedule>) -> Result<()> {
        let (queue, count) = (&new.settings.template.queue, self.state.schedules.all.len());
        let replaced = old.filter(|old| old.settings.template.queue == *queue);
        let more = new.memory_bytes().saturating_sub(replaced.map_or(0, Schedule::memory_bytes));
        let message = if old.is_none() && count >= limits::SCHEDULES {
            format!("a broker may have {count} schedules; delete some")
        } else if !self.state.has_memory_for_sender(queue, more) {
            format!(
                "the schedules and flows of queue {queue:?} have their share of memory; delete some, \
                 work off the backlogs, or raise memory_limit"
            )
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorCode::TooManySchedules, message))
    }
}

/// The name of a setting in which they differ.
fn difference(old: &ScheduleSettings, new: &ScheduleSettings) -> Option<&'static str> {
    let ScheduleSettings { template, timing, missed, overlap } = old;
    let Template { queue, body, headers, priority, group } = template;
    let differences = [
        ("queue", *queue != new.template.queue),
        ("timing", *timing != new.timing),
        ("body", *body != new.template.body),
        ("set of headers", *headers != new.template.headers),
        ("priority", *priority != new.template.priority),
        ("group", *group != new.template.group),
        ("rule for missed times", *missed != new.missed),
        ("rule for overlap", *overlap != new.overlap),
    ];
    differences.into_iter().find_map(|(name, differs)| differs.then_some(name))
}
