//! The model's queues: making, changing and deleting them.

use leaseq_proto::{ErrorCode, Setting, Settings};

use super::{Model, Queue, Reply};
use crate::core::{Pause, QueueId};

fn keeps_everything() -> Settings {
    Settings::default().with([Setting::MaxReceiveCount(None)])
}

fn changed(settings: Settings, changes: &[Setting]) -> Reply<Settings> {
    let mut settings = settings.with(changes.to_vec());
    let asks_for = |name| changes.iter().any(|change| change.name() == name);
    match (asks_for("backoff"), asks_for("max_backoff")) {
        _ if settings.backoff <= settings.max_backoff => {}
        (true, false) => settings.max_backoff = settings.backoff,
        (false, true) => settings.backoff = settings.max_backoff,
        _ => {}
    }
    settings.check().map(|()| settings).map_err(|error| error.code())
}

impl Model {
    pub fn create(&mut self, name: &str, changes: &[Setting]) -> Reply<QueueId> {
        let defaults = if name.ends_with(".dlq") {
            keeps_everything()
        } else {
            Settings::default().with([Setting::DeadLetterQueue(Some(format!("{name}.dlq")))])
        };
        let settings = changed(defaults, changes)?;
        self.check_format(changes)?;
        match self.find(name) {
            Ok(id) if self.queue(id).settings == settings => Ok(id),
            Ok(_) => Err(ErrorCode::QueueExists),
            Err(_) => self.provide_dlq(name, &settings).map(|()| self.add(name, settings)),
        }
    }

    pub fn update(&mut self, name: &str, changes: &[Setting]) -> Reply<QueueId> {
        let id = self.find(name)?;
        let settings = changed(self.queue(id).settings.clone(), changes)?;
        self.check_format(changes)?;
        self.provide_dlq(name, &settings)?;
        let queue = self.queue_mut(id);
        let period = |settings: &Settings| settings.rate_limit.map(|rate| rate.per);
        if period(&settings) != period(&queue.settings) {
            queue.delivered_at.clear();
        }
        if settings.breaker != queue.settings.breaker {
            (queue.breakers, queue.evidence) = Default::default();
        }
        queue.change_limits(|queue| queue.settings = settings);
        Ok(id)
    }

    pub fn pause(&mut self, name: &str, pause: Pause) -> Reply<QueueId> {
        let id = self.find(name)?;
        let until = match pause {
            Pause::For(_) if !self.has_format_2 => return Err(ErrorCode::Unsupported),
            Pause::For(time) => Some(self.now.time + time),
            Pause::Off | Pause::UntilResumed => None,
        };
        let queue = self.queue_mut(id);
        (queue.paused, queue.paused_until) = (pause != Pause::Off, until);
        if !queue.paused {
            queue.probe_now(&None);
        }
        Ok(id)
    }

    pub fn delete(&mut self, name: &str) -> Reply<()> {
        let id = self.find(name)?;
        if self.queues.iter().any(|it| it.settings.dead_letter_queue.as_deref() == Some(name)) {
            return Err(ErrorCode::QueueInUse);
        }
        if self.schedules.iter().any(|it| *it.settings.template.queue == *name) {
            return Err(ErrorCode::QueueInUse);
        }
        let members = self.queue(id).jobs.iter().filter(|job| job.pending_in().is_some());
        self.doomed.extend(Vec::from_iter(members.map(|job| (id, job.clone()))));
        self.queues.retain(|queue| queue.id != id);
        self.sweeps.iter_mut().filter(|sweep| sweep.queue == id).for_each(|sweep| sweep.cancel());
        Ok(())
    }

    fn check_format(&self, changes: &[Setting]) -> Reply<()> {
        let defaults = Settings::default().to_vec();
        let is_new =
            |it: &Setting| defaults[18..].iter().any(|new| new.name() == it.name() && new != it);
        let needs_format_2 = changes.iter().any(is_new);
        if needs_format_2 && !self.has_format_2 { Err(ErrorCode::Unsupported) } else { Ok(()) }
    }

    fn provide_dlq(&mut self, name: &str, settings: &Settings) -> Reply<()> {
        let Some(dlq) = &settings.dead_letter_queue else { return Ok(()) };
        if self.leads_to(dlq, name) {
            return Err(ErrorCode::InvalidArgument);
        }
        if self.find(dlq).is_err() {
            self.add(dlq, keeps_everything());
        }
        Ok(())
    }

    fn leads_to(&self, from: &str, to: &str) -> bool {
        let next = self.find(from).ok().and_then(|id| self.dlq(id));
        from == to || next.is_some_and(|next| self.leads_to(&next.name, to))
    }

    fn add(&mut self, name: &str, settings: Settings) -> QueueId {
        let id = QueueId(self.queues_made);
        self.queues_made += 1;
        self.queues.push(Queue {
            id,
            name: name.into(),
            settings,
            now: self.now.time,
            ..Queue::default()
        });
        id
    }
}
