//! The encoded size of the largest change of each kind.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use leaseq_proto::{Rate, Setting, Settings, limits};
use roaring::RoaringTreemap;

use super::{PREFIX, of_change};
use crate::core::{
    Action, BlobId, Completion, Envelope, Exit, Failure, Flow, FlowEnd, FlowId, Format, History,
    Holder, Identity, LastSent, Missed, Now, OnFailure, Overlap, QueueId, ResultError, Schedule,
    ScheduleId, ScheduleSettings, Scope, Seq, SweepState, Template, TicketId, Time, Timing,
    breaker::Breaker,
    change::{Admitted, Change, Eviction, HandBack, MessageChange, QueueChange, Retained},
    flow::FlowChange,
    groups::{GroupChange, GroupPause, Overrides},
    ids::{Group, Key},
    message::Lease,
    producers::RememberedSend,
    queue::Tally,
    schedule::ScheduleChange,
    sweep::{Progress, Skips, Sweep},
    tickets::TicketChange,
};

/// Not counting the contents of what has no small limit.
pub struct Largest {
    /// Any that has no lease, failure or completion.
    pub message_change: usize,
    /// Without its result.
    pub ending: usize,
    /// The ending of one that is dropped to make room, which names no dead-letter queue.
    pub drop: usize,
    pub lease: usize,
    /// Without its reason and detail.
    pub failure: usize,
    /// Without its payload.
    pub sent: usize,
    /// Without its ids.
    pub remembered_send: usize,
    pub new_queue: usize,
    pub tally: usize,
    pub new_ticket: usize,
    pub ticket_change: usize,
    /// Without its selection.
    pub new_sweep: usize,
    pub sweep_progress: usize,
    pub eviction: usize,
    /// Without its body, its headers and its group.
    pub new_sender: usize,
    pub sender_change: usize,
    /// Without its headers and its group.
    pub envelope: usize,
    pub breaker: usize,
    pub breaker_reason: usize,
    pub group_pause: usize,
    pub overrides: usize,
}

pub static LARGEST: LazyLock<Largest> = LazyLock::new(|| {
    const N: u64 = u64::MAX;
    let (queue, time, long) = (QueueId(u32::MAX), Time(N), Duration::MAX);
    let text = || "x".repeat(limits::KEY_BYTES);
    let any = |change| of_change(&change, Format::V1);
    let of_queue = |change| any(Change::Queue(queue, change));
    let of_message = |change| any(Change::Message(queue, Seq(N), change));

    let lease = Lease { granted: time, until: time, length: long, worker: text().into() };
    let (reason, detail) = Default::default();
    let failure = Failure { wall_ms: N, reason, detail, worker: text(), attempt: u32::MAX };
    let failure = Format::ALL.map(|format| format.encode(&failure).into());
    let completion = Completion {
        ended_wall_ms: N,
        priority: u8::MAX,
        receive_count: u32::MAX,
        earlier_receive_count: u32::MAX,
        failures_left_out: u32::MAX,
        result: Some(Bytes::new()),
        result_error: Some(ResultError::TooLarge { bytes: N, limit: u32::MAX }),
        replaced_by: Some(BlobId(N)),
        dead_letter_queue: Some("x".repeat(limits::QUEUE_NAME_BYTES + limits::DLQ_SUFFIX.len())),
    };
    let retain = |it: &Completion| {
        Box::new(Retained { queue, completion: Format::NEWEST.encode(it).into() })
    };
    let retained = retain(&completion);
    let dropped = retain(&Completion { dead_letter_queue: None, ..completion });
    let admitted = Admitted {
        payload: Bytes::new(),
        size: u32::MAX,
        priority: u8::MAX,
        group: Group(N),
        due: time,
        expires: Some(time),
        idempotency_key: Some(Key([N; 2])),
        unique: Some(Key([N; 2])),
        replaces: Some(Seq(N)),
        replaces_leased: true,
        due_wall_ms: Some(N),
        debounced_since: Some(time),
        retains: Some(retained.clone()),
        flow: Some(FlowId::MAX),
        is_flow_key: true,
    };
    let identity = Identity {
        producer: [0; 16],
        number: N,
        lowest_unanswered: N,
        first_tried_ago: Some(long),
    };
    let ticket = TicketId([0; 16]);
    let holder = Arc::new(Holder { job: text(), host: text(), pid: u32::MAX, command: text() });
    let skips = Skips { leased: N, no_queue: N, too_large: N, damaged: N };
    let progress = Progress {
        state: SweepState::Cancelled,
        next: Seq(N),
        swept: N,
        skipped: N,
        due: long,
        skips,
        next_finished: BlobId(N),
        swept_finished: N,
    };
    let sweep = Sweep {
        queue,
        queue_name: text().into(),
        action: Action::Redrive { to: Some(text()), pace: long },
        end: Seq(N),
        end_id: BlobId(N),
        only: Some(RoaringTreemap::new()),
        only_finished: Some(RoaringTreemap::new()),
        total: N,
        started_wall_ms: N,
        progress,
    };

    let (new_sender, sender_change) = senders();
    let envelope =
        Envelope { sent_at_ms: N, group: String::new(), headers: [].into(), unique_key: None };

    let of_group = |change| of_queue(QueueChange::Group(Group(N), Box::new(change)));
    let overrides = Overrides { name: text().into(), settings: settings().to_vec() };
    let breaker = (Scope::Group(Group(N)), Some(Breaker::checking(time)));

    Largest {
        // Its count may take one more byte.
        breaker: of_queue(QueueChange::Breaker(breaker.into())) + 1,
        breaker_reason: of_queue(QueueChange::BreakerReason(
            "x".repeat(limits::REASON_BYTES).into(),
        )),
        group_pause: of_group(GroupChange::Paused(Some(GroupPause {
            until: time,
            name: Some(text().into()),
        }))),
        overrides: of_group(GroupChange::Overridden(Some(overrides.into()))),
        new_sender,
        sender_change,
        envelope: Format::NEWEST.record_len(&envelope) + 2 * PREFIX,
        message_change: of_message(MessageChange::HandedBack(HandBack::LeaseExpired, time)),
        ending: of_message(MessageChange::Finished(Exit::Cancelled, retained)) + 2 * PREFIX,
        drop: of_message(MessageChange::Finished(Exit::Dropped, dropped)),
        lease: of_message(MessageChange::Leased(lease.into())),
        failure: failure
            .map(|it| of_message(MessageChange::Failed(it)))
            .into_iter()
            .fold(0, usize::max)
            + 2 * PREFIX,
        sent: of_queue(QueueChange::Sent(admitted.into())) + PREFIX,
        remembered_send: any(Change::SendRemembered(
            RememberedSend { identity, ids: Vec::new() }.into(),
        )) + PREFIX,
        new_queue: any(Change::QueueCreated { name: text().into(), settings: settings().into() }),
        tally: of_queue(QueueChange::Tallied(Tally { rejected: N, deduplicated: N })),
        new_ticket: of_queue(QueueChange::Tickets(TicketChange::Taken {
            id: ticket,
            holder,
            lease: long,
        })),
        ticket_change: of_queue(QueueChange::Tickets(TicketChange::Renewed(ticket))),
        new_sweep: any(Change::SweepStarted(sweep.into())) + 2 * PREFIX,
        sweep_progress: any(Change::SweepAdvanced(N, progress)),
        eviction: any(Change::Evicted(Eviction::Sweep(N))),
    }
});

/// The largest change that makes a schedule or a flow, and the largest other change to either.
fn senders() -> (usize, usize) {
    const N: u64 = u64::MAX;
    let text = || "x".repeat(limits::KEY_BYTES);
    let of_schedule = |change| of_change(&Change::Schedule(ScheduleId(N), change), Format::V2);
    let of_flow = |change| of_change(&Change::Flow(FlowId::MAX, change), Format::V2);

    let template = Template { queue: text().into(), priority: u8::MAX, ..Template::default() };
    let history = History {
        next_ms: N,
        catch_up_until_ms: N,
        last: Some(LastSent { for_ms: N, queue: QueueId(u32::MAX), message: BlobId(N) }),
        sent: N,
        triggered: N,
        missed: N,
        overlapped: N,
        while_paused: N,
        skipped_since_sent: N,
    };
    let settings = ScheduleSettings {
        template: template.clone(),
        timing: Timing::Cron { expression: text(), zone: text() },
        missed: Missed::Skip,
        overlap: Overlap::Allow,
    };
    let key = Key([N; 2]);
    let schedule = Schedule {
        name: text().into(),
        settings: settings.into(),
        paused: true,
        declared: Some(key),
        history,
    };
    let end = FlowEnd { at: Now { time: Time(N), wall_ms: N }, closing_message: Some(BlobId(N)) };
    let flow = Flow {
        then: template.into(),
        on_failure: OnFailure::Cancel,
        parent: Some(FlowId::MAX),
        depth: u8::MAX,
        key,
        is_keyed: true,
        created_wall_ms: N,
        deadline: Time(N),
        is_sealed: true,
        is_cancelled: true,
        total: N,
        succeeded: N,
        failed: N,
        end: Some(end),
        is_closing_cancelled: true,
    };
    (
        of_schedule(ScheduleChange::Set(schedule.into()))
            .max(of_flow(FlowChange::Created(flow.into()))),
        of_schedule(ScheduleChange::Advanced(history.into()))
            .max(of_flow(FlowChange::Ended(end.into()))),
    )
}

/// Each setting at the value that takes most room: a long name, a large rate, "none", which is the
/// largest number, or else a long time.
fn settings() -> Settings {
    let rate = Rate { count: u64::MAX - 1, per: limits::DELAY }.to_string();
    let values = [&*"x".repeat(limits::KEY_BYTES), &rate, "none", "365d"].map(str::to_owned);
    let largest = |name| values.iter().find_map(|value| Setting::parse(name, value).ok());
    Settings::default().with(Setting::ALL.iter().filter_map(|setting| largest(setting.name)))
}
