//! Weights: how many bytes of the journal a change takes, and at most how many a command can add.
//!
//! There is no undo, so the engine runs a command only if the journal has room for the most that it
//! can add. Each bound here is the encoded size of the largest changes that the command can record,
//! so a new field raises it by itself. The model test holds every command to its bound.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use leaseq_proto::{Rate, Setting, Settings, limits};
use roaring::RoaringTreemap;

use super::{
    Action, BatchEntry, BlobId, Completion, Envelope, Exit, Failure, Flow, FlowEnd, FlowId, Format,
    History, Holder, Identity, JobResult, LABEL_BYTES, LastSent, MAX_QUEUES, Missed, Nack,
    NewMessage, Now, OnFailure, Overlap, QueueId, ResultError, Schedule, ScheduleId,
    ScheduleSettings, Selection, SendBatch, Seq, SweepState, Template, TicketId, Time, Timing,
    change::{Admitted, Change, Eviction, HandBack, MessageChange, QueueChange, Retained},
    flow::FlowChange,
    ids::{Group, Key},
    message::Lease,
    producers::RememberedSend,
    queue::Tally,
    schedule::ScheduleChange,
    sweep::{MAX_SWEEPS, Progress, Skips, Sweep},
    tickets::TicketChange,
    txn::{BACKGROUND_MESSAGES, DROPS},
};

/// The most by which a length prefix grows, from that of something empty.
const PREFIX: usize = 4;
/// The most that a message id takes.
const ID: usize = 11;

/// The bytes that a change takes, in the format in force or in any that it may yet be raised to.
pub(super) fn of_change(change: &Change, in_force: Format) -> usize {
    let formats = Format::ALL.into_iter().filter(|&format| format >= in_force);
    formats.map(|format| format.len(change)).max().unwrap_or(0)
}

/// A command on one message, ticket or sweep, a pause, a seal, a deletion of a schedule, or one that
/// changes nothing.
pub fn small() -> usize {
    LARGEST.sweep_progress.max(2 * LARGEST.ticket_change).max(LARGEST.ending)
}

pub fn send(batch: &SendBatch) -> usize {
    let pending = batch.entries.iter().map(|entry| match entry {
        BatchEntry::Pending(message) => admission(message),
        BatchEntry::Answered(_) => 0,
    });
    LARGEST.remembered_send + ID * batch.entries.len() + pending.sum::<usize>()
}

/// A send whose wait ends may be remembered once more.
pub fn cancelled_send() -> usize {
    LARGEST.remembered_send + ID * limits::BATCH
}

pub fn ack_and_send<'a>(follow_ups: impl Iterator<Item = &'a NewMessage>) -> usize {
    acks(1) + follow_ups.map(admission).sum::<usize>()
}

pub fn acks(count: usize) -> usize {
    count * LARGEST.ending
}

/// What these results add to their acks.
pub fn results<'a>(results: impl IntoIterator<Item = &'a JobResult>) -> usize {
    results.into_iter().flatten().map(Bytes::len).sum()
}

/// What a progress adds to its extend.
pub fn progress() -> usize {
    LARGEST.message_change + 2 * PREFIX + limits::PROGRESS_BYTES
}

/// A message that was replaced or cancelled while it was leased also ends.
pub fn releases(count: usize) -> usize {
    count * LARGEST.message_change + acks(count)
}

/// A late ack may record a delivery before its ack.
pub fn late_acks(count: usize) -> usize {
    leases(count) + acks(count)
}

/// So many deliveries, or extends.
pub fn leases(count: usize) -> usize {
    count * LARGEST.lease
}

pub fn nacks(count: usize, nack: &Nack) -> usize {
    count * failure(nack.reason.len() + nack.detail.len())
}

/// So many damaged messages, each with its release.
pub fn set_aside(count: usize) -> usize {
    count * failure(Failure::DAMAGED_BYTES)
}

/// Creating, updating or deleting a queue, with its dead-letter queue.
pub fn queue() -> usize {
    (2 * LARGEST.new_queue).max(MAX_SWEEPS * ended_sweep() + LARGEST.message_change)
}

/// Making or changing a schedule or a flow, or triggering a schedule.
pub fn sender() -> usize {
    LARGEST.new_sender + sent_by_sender(limits::TEMPLATE_BYTES + limits::KEY_BYTES, limits::HEADERS)
}

/// For how many messages background work counts the sending of this.
pub(super) fn in_background_units(template: &Template) -> usize {
    let weight = sent_by_sender(template.size() + template.group.len(), template.headers.len());
    weight.div_ceil(unplanned(1, 0))
}

/// A message with so many bytes and headers of its own, and the changes to its schedule or flow.
fn sent_by_sender(bytes: usize, headers: usize) -> usize {
    let framing = 2 * PREFIX * (headers + Template::ADDED_HEADERS) + LARGEST.envelope;
    2 * LARGEST.sender_change + LARGEST.sent + bytes + Template::ADDED_BYTES + framing
}

/// Labels count for at least their encoded size against their own limit.
pub fn labels() -> usize {
    LARGEST.message_change + LABEL_BYTES
}

/// Taking a ticket, which may make its queue, set the tellers and serve it.
pub fn ticket() -> usize {
    LARGEST.new_queue + LARGEST.new_ticket + 2 * LARGEST.ticket_change
}

pub fn sweep(selection: &Selection) -> usize {
    let selected = match selection {
        Selection::All => 0,
        Selection::Only { seqs, finished } => seqs.serialized_size() + finished.serialized_size(),
    };
    LARGEST.new_sweep + selected + ended_sweep()
}

/// The most that a commit can weigh beyond what its commands have counted on.
pub fn reserve() -> usize {
    let evictions = 2 * LARGEST.eviction;
    let sweeps = MAX_SWEEPS * ended_sweep();
    unplanned(BACKGROUND_MESSAGES, DROPS) + MAX_QUEUES * LARGEST.tally + sweeps + evictions
}

/// For so many messages that background work has handled, and so many that were dropped for room.
pub(super) fn unplanned(background: usize, drops: usize) -> usize {
    background * failure(limits::REASON_BYTES) + acks(drops)
}

fn admission(message: &NewMessage) -> usize {
    LARGEST.sent + message.payload.len()
}

/// A failure is recorded, the message is handed back, and then it is dead-lettered or ends.
fn failure(text_bytes: usize) -> usize {
    LARGEST.failure + text_bytes + releases(1)
}

/// A sweep's last progress, and the eviction of an older one that this may cause.
fn ended_sweep() -> usize {
    LARGEST.sweep_progress + LARGEST.eviction
}

/// The largest change of each kind, not counting the contents of what has no small limit.
struct Largest {
    /// Any that has no lease, failure or completion.
    message_change: usize,
    /// Without its result.
    ending: usize,
    lease: usize,
    /// Without its reason and detail.
    failure: usize,
    /// Without its payload.
    sent: usize,
    /// Without its ids.
    remembered_send: usize,
    new_queue: usize,
    tally: usize,
    new_ticket: usize,
    ticket_change: usize,
    /// Without its selection.
    new_sweep: usize,
    sweep_progress: usize,
    eviction: usize,
    /// Without its body, its headers and its group.
    new_sender: usize,
    sender_change: usize,
    /// Without its headers and its group.
    envelope: usize,
}

static LARGEST: LazyLock<Largest> = LazyLock::new(|| {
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
    let retained =
        Box::new(Retained { queue, completion: Format::NEWEST.encode(&completion).into() });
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

    Largest {
        new_sender,
        sender_change,
        envelope: Format::NEWEST.record_len(&envelope) + 2 * PREFIX,
        message_change: of_message(MessageChange::HandedBack(HandBack::LeaseExpired, time)),
        ending: of_message(MessageChange::Finished(Exit::Cancelled, retained)) + 2 * PREFIX,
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
