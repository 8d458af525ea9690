//! The promise of a schedule, and how a history breaks it.
//!
//! No policy removes a scheduled message in this load, so each that was sent has been seen.

use std::{collections::BTreeMap, time::SystemTime};

use leaseq_client::Schedule;

use super::{Origin, Promise, check::Check};
use crate::harness::SECOND;

/// The time that its counts start from, if each time before its next one was counted once.
fn first_time(shown: &Schedule) -> Option<SystemTime> {
    let handled = u32::try_from(shown.sent + shown.skipped).expect("a load is short");
    Some(shown.next_at? - shown.every.unwrap_or(SECOND) * handled)
}

impl Check<'_> {
    pub(super) fn schedules(&mut self) {
        let history = self.history;
        let mut sent = BTreeMap::from_iter(history.schedules.keys().map(|name| (name, Vec::new())));
        for story in self.stories.values() {
            if let Some(Origin::Schedule { name, time }) = story.origin() {
                sent.entry(name).or_default().push(*time);
            }
        }
        for (name, mut times) in sent {
            times.sort();
            for pair in times.windows(2) {
                let differ = pair[0] != pair[1];
                self.require(Promise::ScheduledOnce, differ, "sent twice", (name, pair[0]));
            }
            match (history.schedules.get(name), history.last_schedules.get(name)) {
                (Some(replies), Some(last)) => self.schedule(&times, replies, last),
                _ => self.require(Promise::SentOrSkipped, false, "the schedule is gone", name),
            }
        }
    }

    /// `times` are those of its messages, in order.
    fn schedule(&mut self, times: &[SystemTime], replies: &[Schedule], last: &Schedule) {
        let first = replies.iter().find_map(first_time).expect("it was resumed at the end");
        let interval = last.every.unwrap_or(SECOND).as_millis();
        for time in times {
            let is_own = time.duration_since(first).is_ok_and(|it| it.as_millis() % interval == 0);
            self.require(Promise::ScheduledOnce, is_own, "none of its times", (time, first, last));
        }

        let mut before = &replies[0];
        for shown in replies.iter().chain([last]) {
            let adds_up = first_time(shown).is_none_or(|it| it == first);
            self.require(Promise::SentOrSkipped, adds_up, "a time is miscounted", (first, shown));
            let found = match shown.next_at {
                Some(next) => times.partition_point(|&time| time < next),
                None => times.partition_point(|&time| Some(time) <= shown.last_at),
            };
            let is_true = found as u64 == shown.sent;
            self.require(Promise::SentOrSkipped, is_true, "other messages", (found, shown));
            let rose = before.sent <= shown.sent && before.skipped <= shown.skipped;
            self.require(Promise::SentOrSkipped, rose, "went back", (before, shown));
            before = shown;
        }
        let is_all = times.len() as u64 == last.sent;
        self.require(Promise::SentOrSkipped, is_all, "other messages in all", (times.len(), last));
    }
}
