//! Applies the changes to a schedule.

use crate::core::{
    Schedule, ScheduleId, State, Usage,
    schedule::ScheduleChange,
    senders::{Sender, Until},
};

impl State {
    pub(super) fn apply_to_schedule(&mut self, id: ScheduleId, change: &ScheduleChange) {
        self.schedules.unsaved.insert(id);
        match change {
            ScheduleChange::Set(schedule) => {
                self.remove_schedule(id);
                self.insert_schedule(id, schedule.clone());
            }
            &ScheduleChange::Paused(paused) => self.edit_schedule(id, |it| it.paused = paused),
            ScheduleChange::Advanced(history) => {
                self.edit_schedule(id, |it| it.history = **history)
            }
            ScheduleChange::Deleted => self.remove_schedule(id),
        }
    }

    pub(in crate::core) fn insert_schedule(&mut self, id: ScheduleId, schedule: Box<Schedule>) {
        self.change_usage(&schedule.settings.template.queue, Usage::default(), usage(&schedule));
        self.senders.set(Sender::Schedule(id), Until::WallTime(schedule.history.next_ms));
        self.schedules.names.insert(schedule.name.clone(), id);
        self.schedules.all.insert(id, schedule);
    }

    fn edit_schedule(&mut self, id: ScheduleId, edit: impl FnOnce(&mut Schedule)) {
        let schedule = self.schedules.all.get_mut(&id).expect("a change names what is there");
        edit(schedule);
        self.senders.set(Sender::Schedule(id), Until::WallTime(schedule.history.next_ms));
    }

    fn remove_schedule(&mut self, id: ScheduleId) {
        let Some(schedule) = self.schedules.all.remove(&id) else { return };
        self.change_usage(&schedule.settings.template.queue, usage(&schedule), Usage::default());
        self.senders.remove(Sender::Schedule(id));
        self.schedules.names.remove(&schedule.name);
    }
}

fn usage(schedule: &Schedule) -> Usage {
    Usage { bytes: schedule.memory_bytes(), ..Usage::default() }
}
