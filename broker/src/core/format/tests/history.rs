//! A short history with every change of format 1, which leaves a part of every kind behind. No two
//! fields of a value are equal, so that swapping them shows.

use std::{sync::Arc, time::Duration};

use leaseq_proto::{BreakerScope, Setting, Settings};

use crate::core::{
    breaker::Breaker,
    change::*,
    flow::FlowChange,
    groups::{GroupChange, GroupPause, Overrides},
    ids::{Group, Key},
    message::Lease,
    producers::RememberedSend,
    queue::Tally,
    schedule::ScheduleChange,
    sweep::{Progress, Sweep},
    tickets::TicketChange,
    *,
};

const JOBS: QueueId = QueueId(0);
const DEAD: QueueId = QueueId(1);
const GONE: QueueId = QueueId(2);

pub fn changes() -> Vec<Change> {
    let start = [
        Change::Founded { secret: Secret([1; 16]), first_id: BlobId(1 << 60) },
        Change::Restored { receipt_secret: Secret([2; 16]), first_id: BlobId(1 << 61) },
        Change::Restarted,
        Change::Stamped,
    ];
    [start.into(), queues(), messages(), tickets(), sends(), sweeps()].concat()
}

/// The same, and all that format 2 has added.
pub fn changes_in_format_2() -> Vec<Change> {
    let identity =
        Identity { producer: [4; 16], number: 1, lowest_unanswered: 0, first_tried_ago: None };
    let retention = Setting::Retention(Some(Duration::from_hours(1)));
    let replacing =
        Admitted { unique: Some(Key([7, 0])), replaces_leased: true, ..admitted(13, None) };
    let skips = Skips { leased: 4, no_queue: 5, too_large: 6, damaged: 7 };
    let (state, due) = (SweepState::Blocked, Duration::ZERO);
    let failed = Change::Message(DEAD, Seq(0), MessageChange::Failed("d".into()));
    let added = vec![
        Change::Queue(JOBS, QueueChange::Sent(replacing.into())),
        Change::SweepAdvanced(
            3,
            Progress {
                state,
                next: Seq(1),
                swept: 2,
                skipped: 3,
                due,
                skips,
                next_finished: BlobId(8),
                swept_finished: 9,
            },
        ),
        failed,
        Change::Message(DEAD, Seq(0), MessageChange::DeadLettered(JOBS)),
        Change::SendRemembered(RememberedSend { identity, ids: Vec::new() }.into()),
        Change::Evicted(Eviction::Producers(1)),
        Change::Evicted(Eviction::Outcomes(1)),
        Change::Evicted(Eviction::Sweep(1)),
        Change::Message(JOBS, Seq(0), MessageChange::Damaged),
        Change::Queue(DEAD, QueueChange::Updated(Settings::default().with([retention]).into())),
    ];
    [vec![Change::FormatRaised(Format::V2)], changes(), following(), senders(), groups(), added]
        .concat()
}

fn following() -> Vec<Change> {
    use MessageChange::*;
    const KEPT: QueueId = QueueId(3);
    let retained =
        || Box::new(Retained { queue: KEPT, completion: Format::V2.encode(&completion()).into() });
    let sent = |admitted| Change::Queue(KEPT, QueueChange::Sent(Box::new(admitted)));
    let on = |seq, change| Change::Message(KEPT, Seq(seq), change);
    let debounced = Admitted {
        due_wall_ms: Some(1_900_000_000_000),
        debounced_since: Some(Time(3)),
        retains: Some(retained()),
        ..admitted(30, Some(Seq(0)))
    };
    let mut changes = vec![Change::QueueCreated { name: "kept".into(), settings: Box::default() }];
    changes.extend((20..25).map(|number| sent(admitted(number, None))));
    changes.extend([
        sent(debounced),
        on(1, Failed("e".into())),
        on(1, Progressed("f".into())),
        on(1, Finished(Exit::Acked, retained())),
        on(2, Removed(Exit::Cancelled)),
        on(3, Progressed("g".into())),
        on(3, CancelRequested),
        on(3, Rescheduled { due: Time(950_000), due_wall_ms: Some(1_950_000_000_000) }),
        on(4, Finished(Exit::Expired, retained())),
        Change::Queue(KEPT, QueueChange::FinishedForgotten(1)),
        // The id of the last of the five.
        Change::Queue(KEPT, QueueChange::FinishedPurged(BlobId((1 << 61) + 20))),
    ]);
    changes
}

fn groups() -> Vec<Change> {
    const HOOKS: QueueId = QueueId(4);
    let rate = Setting::parse("rate_limit_per_group", "2/h").unwrap();
    let settings = Settings::default().with([
        rate.clone(),
        Setting::MaxMessagesPerGroup(Some(3)),
        Setting::Breaker(BreakerScope::Group),
        Setting::BreakerMax(Duration::from_mins(4)),
    ]);
    let (group, length) = (Group(u64::MAX), Duration::from_secs(5));
    let lease = Lease { granted: Time(6), until: Time(700_000), length, worker: "w".into() };
    let pause = GroupPause { until: Time(800_000), name: Some("p".into()) };
    let overrides = Overrides { name: "o".into(), settings: vec![rate] };
    let open = Breaker::open(Time(9), &settings).after_probe(Seq(10), Time(11), &settings);
    let on = |change| Change::Queue(HOOKS, change);
    let on_group = |change| on(QueueChange::Group(group, Box::new(change)));
    let breaker = |scope, breaker| on(QueueChange::Breaker(Box::new((scope, breaker))));
    vec![
        Change::QueueCreated { name: "hooks".into(), settings: settings.into() },
        on(QueueChange::Sent(admitted(50, None).into())),
        Change::Message(HOOKS, Seq(0), MessageChange::Leased(lease.into())),
        Change::Message(HOOKS, Seq(0), MessageChange::AttemptRefunded),
        on(QueueChange::PausedUntil(Time(900_000))),
        on_group(GroupChange::Paused(Some(pause))),
        on_group(GroupChange::Overridden(Some(overrides.into()))),
        breaker(Scope::Queue, Some(Breaker::checking(Time(12)))),
        breaker(Scope::Queue, open.after_success(Time(13))),
        breaker(Scope::Group(Group(14)), None),
        breaker(Scope::Group(group), Some(open)),
        on(QueueChange::BreakerReason("r".into())),
    ]
}

fn senders() -> Vec<Change> {
    const KEPT: QueueId = QueueId(3);
    let headers = [("h".into(), "v".into())].into();
    let template = Template {
        queue: "kept".into(),
        body: "b".into(),
        headers,
        priority: 1,
        group: "g".into(),
    };
    let last = Some(LastSent { for_ms: 1, queue: KEPT, message: BlobId(2) });
    let history = History {
        next_ms: 4,
        catch_up_until_ms: 5,
        last,
        sent: 6,
        triggered: 7,
        missed: 8,
        overlapped: 9,
        while_paused: 10,
        skipped_since_sent: 11,
    };
    let set = |name: &str, timing, missed, overlap| {
        let settings =
            ScheduleSettings { template: template.clone(), timing, missed, overlap }.into();
        ScheduleChange::Set(
            Schedule {
                name: name.into(),
                settings,
                paused: false,
                declared: Some(Key([12, 13])),
                history: History::default(),
            }
            .into(),
        )
    };
    let (cron, every) = (
        Timing::Cron { expression: "@daily".into(), zone: "UTC".into() },
        Timing::Every(Duration::from_secs(14)),
    );
    let schedules = [
        (0, set("a", cron, Missed::Latest, Overlap::Allow)),
        (1, set("b", every.clone(), Missed::All, Overlap::Skip)),
        (2, set("c", every, Missed::Skip, Overlap::Skip)),
        (0, ScheduleChange::Paused(true)),
        (1, ScheduleChange::Advanced(history.into())),
        (2, ScheduleChange::Deleted),
    ];

    let on = |number, change| Change::Flow(FlowId::new(number).unwrap(), change);
    let create = |number, on_failure, parent| {
        let flow = Flow {
            then: template.clone().into(),
            on_failure,
            parent: FlowId::new(parent),
            depth: 2,
            key: Key([number, 15]),
            is_keyed: true,
            created_wall_ms: 16,
            deadline: Time(17),
            total: 7,
            succeeded: 3,
            failed: 4,
            ..Flow::default()
        };
        on(number, FlowChange::Created(flow.into()))
    };
    let join = |number| {
        Change::Queue(
            KEPT,
            QueueChange::Sent(
                Admitted { flow: FlowId::new(20), is_flow_key: true, ..admitted(number, None) }
                    .into(),
            ),
        )
    };
    let end =
        FlowEnd { at: Now { time: Time(18), wall_ms: 19 }, closing_message: Some(BlobId(23)) };
    let retained = Retained { queue: KEPT, completion: Format::V2.encode(&completion()).into() };
    let flows = [
        create(20, OnFailure::Continue, 0),
        create(21, OnFailure::Wait, 20),
        create(22, OnFailure::Cancel, 0),
        join(40),
        join(41),
        Change::Message(KEPT, Seq(5), MessageChange::Held),
        Change::Message(KEPT, Seq(6), MessageChange::Finished(Exit::Acked, retained.into())),
        on(20, FlowChange::KeysForgotten(1)),
        on(20, FlowChange::Sealed),
        on(21, FlowChange::Cancelled),
        on(21, FlowChange::ParentCancelled),
        on(21, FlowChange::Ended(end.into())),
        on(22, FlowChange::Ended(end.into())),
        on(22, FlowChange::Forgotten),
    ];
    schedules
        .into_iter()
        .map(|(id, change)| Change::Schedule(ScheduleId(id), change))
        .chain(flows)
        .collect()
}

fn completion() -> Completion {
    Completion {
        ended_wall_ms: 1_800_000_000_000,
        priority: 1,
        receive_count: 2,
        earlier_receive_count: 3,
        failures_left_out: 4,
        result: Some("r".into()),
        result_error: Some(ResultError::TooLarge { bytes: 5, limit: 6 }),
        replaced_by: Some(BlobId(7)),
        dead_letter_queue: Some("dead".into()),
    }
}

fn queues() -> Vec<Change> {
    let settings = [
        ("visibility_timeout", "1m"),
        ("max_receive_count", "3"),
        ("dead_letter_queue", "dead"),
        ("backoff", "2s"),
        ("max_backoff", "4m"),
        ("max_messages", "500"),
        ("max_bytes", "6MiB"),
        ("overflow", "drop-oldest"),
        ("ttl", "7d"),
        ("on_expiry", "drop"),
        ("max_leased", "8"),
        ("max_leased_per_group", "1"),
        ("rate_limit", "9/h"),
        ("ordered", "true"),
        ("idempotency_window", "10h"),
        ("age_target", "11s"),
        ("owner", "billing"),
        ("worker_ceiling", "12"),
    ];
    let settings = settings.map(|(name, text)| Setting::parse(name, text).unwrap());
    let create = |name: &str| Change::QueueCreated { name: name.into(), settings: Box::default() };
    vec![
        create("jobs"),
        create("dead"),
        create("gone"),
        Change::Queue(JOBS, QueueChange::Updated(Settings::default().with(settings).into())),
        Change::Queue(JOBS, QueueChange::Paused(true)),
        Change::Queue(JOBS, QueueChange::Labelled(Arc::new([("k".into(), "v".into())].into()))),
        Change::Queue(JOBS, QueueChange::Tallied(Tally { rejected: 13, deduplicated: 14 })),
        Change::Queue(GONE, QueueChange::Deleted),
        Change::Queue(GONE, QueueChange::Forgotten),
    ]
}

fn admitted(number: u64, replaces: Option<Seq>) -> Admitted {
    Admitted {
        payload: "payload".into(),
        size: 300,
        priority: 4,
        group: Group(u64::MAX - number % 2),
        due: Time(if number < 11 { 5 } else { 900_000 }),
        expires: Some(Time(1_000_000)),
        idempotency_key: Some(Key([number, u64::MAX])),
        unique: Some(Key([7, number])),
        replaces,
        replaces_leased: false,
        due_wall_ms: None,
        debounced_since: None,
        retains: None,
        flow: None,
        is_flow_key: false,
    }
}

fn messages() -> Vec<Change> {
    use MessageChange::*;
    let sent = |number, replaces| {
        Change::Queue(JOBS, QueueChange::Sent(admitted(number, replaces).into()))
    };
    let lease = |until| {
        let length = Duration::from_millis(1_500);
        Arc::new(Lease { granted: Time(20), until: Time(until), length, worker: "w1".into() })
    };
    let lives = [
        vec![Leased(lease(30)), Extended(lease(700_000))],
        vec![Leased(lease(30)), Failed("a".into()), HandedBack(HandBack::Nacked, Time(800_000))],
        vec![Leased(lease(30)), HandedBack(HandBack::Released, Time(800_000)), Readied],
        vec![Leased(lease(30)), HandedBack(HandBack::LeaseExpired, Time(40)), Held],
        vec![Leased(lease(30)), Failed("b".into()), Failed("c".into()), DeadLettered(DEAD)],
        vec![Redriven(DEAD)],
        vec![Leased(lease(30)), Leased(lease(60)), Removed(Exit::Acked)],
        vec![Removed(Exit::Dropped)],
        vec![Removed(Exit::Expired)],
        vec![Removed(Exit::Purged)],
    ];
    let lives = (0..).zip(lives).flat_map(|(seq, life)| {
        life.into_iter().map(move |change| Change::Message(JOBS, Seq(seq), change))
    });
    let last = [sent(12, Some(Seq(10))), Change::Queue(JOBS, QueueChange::KeysForgotten(11))];
    (0..12).map(|number| sent(number, None)).chain(lives).chain(last).collect()
}

fn tickets() -> Vec<Change> {
    let id = |number| TicketId([number; 16]);
    let taken = |number| {
        let holder = Holder { job: "j".into(), host: "h".into(), pid: 999, command: "c".into() };
        TicketChange::Taken { id: id(number), holder: holder.into(), lease: Duration::from_mins(9) }
    };
    let changes = [
        TicketChange::TellersSet(2),
        taken(1),
        taken(2),
        taken(3),
        TicketChange::Ended(id(1)),
        TicketChange::Served(1),
        TicketChange::Renewed(id(3)),
    ];
    changes.map(|change| Change::Queue(JOBS, QueueChange::Tickets(change))).into()
}

fn sends() -> Vec<Change> {
    let first_tried_ago = Some(Duration::from_millis(2_500));
    let identity = Identity { producer: [3; 16], number: 6, lowest_unanswered: 5, first_tried_ago };
    let send = RememberedSend { identity, ids: vec![Some(BlobId(1 << 61)), None] };
    vec![Change::SendRemembered(send.into())]
}

fn sweeps() -> Vec<Change> {
    let due = Duration::from_micros(1_234_567);
    let progress = |state| Progress {
        state,
        next: Seq(1),
        swept: 2,
        skipped: 3,
        due,
        skips: Skips::default(),
        next_finished: BlobId(0),
        swept_finished: 0,
    };
    let started = |action, only| {
        Change::SweepStarted(Box::new(Sweep {
            queue: DEAD,
            queue_name: "dead".into(),
            action,
            end: Seq(4),
            end_id: BlobId(5),
            only,
            only_finished: None,
            total: 6,
            started_wall_ms: 7,
            progress: progress(SweepState::Running),
        }))
    };
    vec![
        started(Action::Purge, None),
        started(Action::Redrive { to: None, pace: Duration::ZERO }, None),
        started(Action::Redrive { to: Some("jobs".into()), pace: due }, Some([1, 1 << 40].into())),
        Change::SweepAdvanced(1, progress(SweepState::Done)),
        Change::SweepAdvanced(2, progress(SweepState::Cancelled)),
        Change::SweepAdvanced(3, progress(SweepState::Blocked)),
    ]
}
