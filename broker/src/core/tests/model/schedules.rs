//! The model's schedules. It goes through their times one by one, and holds the broker to this
//! promise: each time is sent at most once, and is sent or else skipped for a cause that is true.

use leaseq_proto::{ErrorCode, show_time};

use super::{Model, Reply};
use crate::core::{MessageState::Held, *};

#[derive(Clone, Debug)]
pub struct Scheduled {
    pub id: ScheduleId,
    pub name: String,
    pub settings: ScheduleSettings,
    pub paused: bool,
    pub next_ms: u64,
    pub sent: u64,
    /// As missed, for overlap and while paused.
    pub skipped: [u64; 3],
    sent_until_ms: u64,
    previous: Option<(QueueId, BlobId)>,
}

impl Scheduled {
    /// The only cron expression that the model knows is that for every minute.
    fn after(&self, wall_ms: u64, times: u64) -> u64 {
        match self.settings.timing {
            Timing::Every(interval) => wall_ms + times * interval.as_millis() as u64,
            Timing::Cron { .. } => (wall_ms / 60_000 + times) * 60_000,
        }
    }
}

impl Model {
    pub fn set_schedule(
        &mut self,
        name: &str,
        settings: ScheduleSettings,
        may_replace: bool,
    ) -> Reply<ScheduleId> {
        let at = self.schedules.iter().position(|it| it.name == name);
        match at.map(|at| &self.schedules[at]) {
            Some(old) if old.settings == settings => return Ok(old.id),
            Some(_) if !may_replace => return Err(ErrorCode::ScheduleExists),
            _ => self.has_format_2.then_some(()).ok_or(ErrorCode::Unsupported)?,
        }
        self.check_template(&settings.template)?;
        let wall_ms = self.now.wall_ms;
        let Some(at) = at else {
            let id = ScheduleId(self.schedules.iter().map(|it| it.id.0 + 1).max().unwrap_or(0));
            let (paused, next_ms, sent, skipped, sent_until_ms, previous) = Default::default();
            let new = Scheduled {
                id,
                name: name.into(),
                settings,
                paused,
                next_ms,
                sent,
                skipped,
                sent_until_ms,
                previous,
            };
            self.schedules.push(Scheduled { next_ms: new.after(wall_ms, 1), ..new });
            return Ok(id);
        };
        let it = &mut self.schedules[at];
        let is_retimed = it.settings.timing != settings.timing;
        if is_retimed {
            it.skipped[0] += (0..2_000)
                .take_while(|&times| it.after(it.next_ms, times) <= wall_ms)
                .count() as u64;
        }
        it.settings = settings;
        if is_retimed {
            it.next_ms = it.after(wall_ms.max(it.sent_until_ms), 1);
        }
        Ok(it.id)
    }

    pub fn trigger_schedule(&mut self, at: usize, backpressure: Backpressure) -> Reply<Sent> {
        self.send_scheduled(at, self.now.wall_ms, backpressure)
    }

    /// Checks the skips and the send that led to `history`. Says how many changes that send made.
    pub(super) fn follow_schedule(&mut self, id: ScheduleId, history: &History) -> usize {
        let at = self.schedules.iter().position(|it| it.id == id).expect("no such schedule");
        for (cause, (_, count)) in history.skipped_by_cause().into_iter().enumerate() {
            for _ in self.schedules[at].skipped[cause]..count {
                assert!(
                    self.causes_to_skip(at)[cause],
                    "{:?} skipped for cause {cause}",
                    self.schedules[at]
                );
                let it = &mut self.schedules[at];
                (it.skipped[cause], it.next_ms) = (it.skipped[cause] + 1, it.after(it.next_ms, 1));
            }
        }
        let (it, mut changes) = (self.schedules[at].clone(), 0);
        if history.sent > it.sent {
            let [is_missed, _, is_paused] = self.causes_to_skip(at);
            assert!(!is_missed || it.settings.missed == Missed::All, "{it:?} sent a missed time");
            assert!(!is_paused && !self.is_overlapping(&it), "{it:?} should have waited");
            self.schedules[at].next_ms = it.after(it.next_ms, 1);
            changes = self
                .count_changes(|model| model.send_scheduled(at, it.next_ms, Backpressure::None));
        }
        assert_eq!(
            (history.next_ms, history.sent),
            (self.schedules[at].next_ms, self.schedules[at].sent)
        );
        changes
    }

    /// The schedules that have a due time, and nothing to wait for.
    pub fn schedules_left(&self) -> impl Iterator<Item = ScheduleId> {
        let may_wait = |it: &Scheduled| match self.is_overlapping(it) {
            true => it.settings.missed == Missed::All,
            false => {
                !self.has_room_for(&it.settings.template.queue, &self.scheduled(it, it.next_ms))
            }
        };
        let due = self.schedules.iter().filter(|it| it.next_ms <= self.now.wall_ms);
        due.filter(move |it| it.paused || !may_wait(it)).map(|it| it.id)
    }

    /// Which causes hold for its next time, which must be due.
    fn causes_to_skip(&self, at: usize) -> [bool; 3] {
        let (it, wall_ms) = (&self.schedules[at], self.now.wall_ms);
        assert!(it.next_ms <= wall_ms, "{it:?} is early");
        let is_late = it.next_ms + 60_000 <= wall_ms;
        let has_later = |times| it.after(it.next_ms, times) <= wall_ms;
        let (is_missed, is_superseded) = match it.settings.missed {
            Missed::Latest => (is_late && has_later(1), has_later(1)),
            Missed::Skip => (is_late, has_later(1)),
            Missed::All => (is_late && has_later(1_000), false),
        };
        let is_made_up_for = it.settings.missed == Missed::All && (is_late || has_later(1));
        let overlaps = (self.is_overlapping(it) && !is_made_up_for)
            || (is_superseded && it.settings.overlap == Overlap::Skip);
        [is_missed && !it.paused, overlaps && !it.paused, it.paused]
    }

    fn is_overlapping(&self, it: &Scheduled) -> bool {
        let is_running = |(queue, id)| {
            self.exists(queue)
                && self.queue(queue).jobs.iter().any(|job| job.id == id && job.state != Held)
        };
        it.settings.overlap == Overlap::Skip && it.previous.is_some_and(is_running)
    }

    fn scheduled(&self, it: &Scheduled, for_ms: u64) -> NewMessage {
        it.settings.template.to_message(
            Format::V2,
            self.now.wall_ms,
            [("leaseq-scheduled-for", show_time(for_ms))],
        )
    }

    fn send_scheduled(
        &mut self,
        at: usize,
        for_ms: u64,
        backpressure: Backpressure,
    ) -> Reply<Sent> {
        let it = &self.schedules[at];
        let (queue, message) =
            (self.find(&it.settings.template.queue)?, self.scheduled(it, for_ms));
        let sent =
            self.enter(None, &[(queue, &message)], backpressure).map_err(|(_, code)| code)?[0];
        let it = &mut self.schedules[at];
        (it.sent, it.previous, it.sent_until_ms) =
            (it.sent + 1, Some((queue, sent.id)), it.sent_until_ms.max(for_ms));
        Ok(sent)
    }
}
