//! Schedules through downtime, steps of the wall clock, overlap and full queues.

use super::*;

fn every(interval: Duration, missed: Missed, overlap: Overlap) -> ScheduleSettings {
    let template = Template { queue: Q.into(), ..Template::default() };
    ScheduleSettings { template, timing: Timing::Every(interval), missed, overlap }
}

impl Broker {
    fn scheduling(queue: &str, settings: ScheduleSettings) -> Self {
        let mut broker = Self::with(queue);
        broker.txn(|txn| txn.create_schedule("s", settings)).unwrap();
        broker
    }

    fn schedule(&mut self) -> ScheduleInfo {
        self.txn(|txn| txn.schedule_info(txn.find_schedule("s").unwrap()))
    }

    /// Sent, missed and skipped for overlap.
    fn counts(&mut self) -> [u64; 3] {
        let History { sent, missed, overlapped, .. } = self.schedule().schedule.history;
        [sent, missed, overlapped]
    }

    /// The times of day of the messages in the queue.
    fn scheduled_for(&mut self) -> Vec<String> {
        let time = |it: &Message| {
            self.decode::<Envelope>(it.id).headers["leaseq-scheduled-for"][11..].into()
        };
        let messages = self.state.queue(self.state.find(Q).unwrap()).table.iter_from(Seq(0));
        messages.map(|(_, message)| time(&message)).collect()
    }

    fn set_wall_clock(&mut self, by_minutes: i64) {
        self.now.wall_ms = self.now.wall_ms.strict_add_signed(by_minutes * 60_000);
        self.txn(|txn| txn.run_timers());
        self.pass(NOW);
    }
}

#[test]
fn after_downtime_the_rule_for_missed_times_says_what_is_sent() {
    for (missed, expected) in [
        (Missed::Latest, &["11:00:00Z"][..]),
        (Missed::All, &["09:00:00Z", "10:00:00Z", "11:00:00Z"]),
        (Missed::Skip, &[]),
    ] {
        let mut broker = Broker::scheduling("", every(HOUR, missed, Overlap::Allow));
        broker.restart_after(3 * HOUR + mins(1));
        broker.pass(NOW);
        assert_eq!(broker.scheduled_for(), expected, "{missed:?}");
        assert_eq!(broker.counts(), [expected.len() as u64, 3 - expected.len() as u64, 0]);
    }
}

#[test]
fn a_time_that_is_under_a_minute_late_is_not_missed() {
    let mut broker = Broker::scheduling("", every(HOUR, Missed::Skip, Overlap::Allow));
    broker.restart_after(HOUR + secs(59));
    broker.pass(NOW);
    assert_eq!(broker.counts(), [1, 0, 0]);
}

#[test]
fn only_the_last_thousand_missed_times_are_made_up_for() {
    let mut broker = Broker::scheduling("", every(secs(1), Missed::All, Overlap::Allow));
    broker.restart_after(DAY);
    broker.pass(NOW);
    assert_eq!(broker.counts(), [1_000, 85_400, 0]);
    assert_eq!(broker.scheduled_for()[999], "08:00:00Z");
}

#[test]
fn missed_times_that_may_not_overlap_go_one_after_another() {
    let mut broker = Broker::scheduling("", every(HOUR, Missed::All, Overlap::Skip));
    broker.restart_after(3 * HOUR);
    for time in ["09:00:00Z", "10:00:00Z", "11:00:00Z"] {
        broker.pass(NOW);
        assert_eq!(broker.scheduled_for(), [time]);
        broker.work_off(Q, 1);
    }
    assert_eq!(broker.counts(), [3, 0, 0]);
}

#[test]
fn times_are_skipped_while_the_previous_message_runs_and_the_cause_is_shown() {
    let mut broker = Broker::scheduling("", every(HOUR, Missed::Latest, Overlap::Skip));
    broker.pass(3 * HOUR);
    let previous = broker.peek(Q)[0].id;
    assert_eq!(
        (broker.counts(), broker.schedule().obstacle),
        ([1, 0, 2], Some(Obstacle::Overlap(previous)))
    );

    broker.fail_all(Q);
    broker.pass(HOUR);
    assert_eq!((broker.counts(), broker.schedule().obstacle), ([2, 0, 2], None));
}

#[test]
fn a_step_back_sends_nothing_twice_and_a_step_forward_is_downtime() {
    let cron = Timing::Cron { expression: "@hourly".into(), zone: "UTC".into() };
    let settings = ScheduleSettings { timing: cron, ..every(HOUR, Missed::Latest, Overlap::Allow) };
    let mut broker = Broker::scheduling("", settings.clone());
    broker.pass(HOUR);

    broker.set_wall_clock(-90);
    assert_eq!(broker.schedule().obstacle, Some(Obstacle::Clock));
    let timing = Timing::Cron { expression: "0 * * * *".into(), zone: "UTC".into() };
    broker.txn(|txn| txn.set_schedule("s", ScheduleSettings { timing, ..settings })).unwrap();
    broker.pass(2 * HOUR);
    assert_eq!(broker.scheduled_for(), ["09:00:00Z"]);

    broker.set_wall_clock(180);
    assert_eq!(broker.scheduled_for(), ["09:00:00Z", "12:00:00Z"]);
    assert_eq!(broker.counts(), [2, 2, 0]);
}

#[test]
fn a_clock_that_was_far_ahead_for_a_moment_is_given_as_the_cause() {
    let mut broker = Broker::scheduling("", every(DAY, Missed::Skip, Overlap::Allow));
    broker.set_wall_clock(30 * 24 * 60 + 5);
    assert_eq!((broker.counts(), broker.schedule().obstacle), ([0, 30, 0], None));
    broker.set_wall_clock(-30 * 24 * 60);
    assert_eq!(broker.schedule().obstacle, Some(Obstacle::Clock));
}

#[test]
fn a_full_queue_counts_as_downtime_and_costs_no_timer() {
    let mut broker =
        Broker::scheduling("max_messages=1", every(HOUR, Missed::Latest, Overlap::Skip));
    broker.send(Q, message("other"));
    broker.pass(3 * HOUR + mins(30));
    let ScheduleInfo { late, obstacle: Some(Obstacle::Refused(error)), .. } = broker.schedule()
    else {
        panic!("it gives no cause")
    };
    assert_eq!(
        (late, error.code(), broker.state.next_wake()),
        (mins(150), ErrorCode::QueueFull, None)
    );

    broker.work_off(Q, 1);
    broker.pass(NOW);
    assert_eq!((broker.scheduled_for(), broker.counts()), (vec!["11:00:00Z".into()], [1, 2, 0]));
}

#[test]
fn a_full_disk_holds_a_schedule_back_until_it_has_room() {
    let mut broker = Broker::scheduling("", every(HOUR, Missed::Latest, Overlap::Skip));
    broker.set_disk(DiskLevel::Full);
    broker.pass(HOUR + secs(5));
    assert_eq!(broker.counts(), [0, 0, 0]);
    broker.set_disk(DiskLevel::Normal);
    broker.pass(secs(1));
    assert_eq!(broker.counts(), [1, 0, 0]);
}

#[test]
fn a_trigger_that_is_repeated_with_its_key_sends_once_and_keeps_the_next_time() {
    let mut broker = Broker::scheduling("", every(HOUR, Missed::Latest, Overlap::Skip));
    let next_ms = broker.schedule().schedule.history.next_ms;
    let mut trigger = || {
        broker
            .txn(|txn| txn.trigger_schedule(txn.find_schedule("s")?, Some("k"), Backpressure::None))
            .unwrap()
    };
    let first = trigger();
    assert_eq!(trigger(), Sent { duplicate: true, ..first });
    let History { sent, triggered, next_ms: after, .. } = broker.schedule().schedule.history;
    assert_eq!((sent, triggered, after), (1, 1, next_ms));
}

#[test]
fn a_declaration_undoes_an_update_only_when_it_has_changed_itself() {
    let settings = |hours| every(hours * HOUR, Missed::Latest, Overlap::Skip);
    let mut broker = Broker::with("");
    broker.txn(|txn| txn.declare_schedule("s", settings(1))).unwrap();
    broker.txn(|txn| txn.set_schedule("s", settings(2))).unwrap();
    for (declared, in_force) in [(1, 2), (3, 3)] {
        broker.txn(|txn| txn.declare_schedule("s", settings(declared))).unwrap();
        assert_eq!(*broker.schedule().schedule.settings, settings(in_force));
    }
}
