//! The log of who did what: every admin action with its outcome, and callers who were turned away.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use leaseq_proto::{
    Error, ErrorCode, FlowId, MessageId, Result, limits,
    wire::{self, Call, message_key::Key, schedule_settings::Timing},
};
use parking_lot::Mutex;

use super::{Caller, groups::as_settings};

/// The log target, so that a filter such as `warn,audit=info` keeps these lines. The log shows no
/// targets, so each line also has a field of this name.
const AUDIT: &str = "audit";
/// Anybody can be refused, so that must not be a way to fill the disk with log lines.
const REFUSAL_LOG_GAP: Duration = Duration::from_secs(1);
const DETAIL_BYTES: usize = 2 << 10;

#[derive(Default)]
pub struct Audit {
    /// When a refusal was last logged, and how many have not been since.
    refusals: Mutex<(Option<Instant>, u64)>,
}

impl Audit {
    /// Notes a failure to authenticate, and gives its error.
    pub fn unauthenticated(&self, peer: SocketAddr, why: &str) -> Error {
        let mut refusals = self.refusals.lock();
        if refusals.0.is_some_and(|logged| logged.elapsed() < REFUSAL_LOG_GAP) {
            refusals.1 += 1;
        } else {
            let (_, unlogged) = std::mem::replace(&mut *refusals, (Some(Instant::now()), 0));
            drop(refusals);
            tracing::warn!(target: AUDIT, audit = true, %peer, why, unlogged, "not authenticated");
        }
        Error::new(ErrorCode::Unauthenticated, why)
    }
}

/// An admin action under way. It is logged when dropped, so hanging up does not hide it.
pub struct AdminAction<'a> {
    caller: &'a Caller,
    action: &'static str,
    queue: Option<String>,
    detail: String,
    outcome: &'static str,
}

impl<'a> AdminAction<'a> {
    /// `None` for a call that is not one.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn of(caller: &'a Caller, call: &Call) -> Option<Self> {
        let (action, queue, detail) = match call {
            Call::CreateQueue(it) => ("create", Some(&it.name), settings(it.settings.as_deref())),
            Call::UpdateQueue(it) => ("update", Some(&it.name), settings(it.settings.as_deref())),
            Call::DeleteQueue(it) => ("delete", Some(&it.name), vec![]),
            Call::PauseQueue(it) => pause(&it.name, None, it.paused, it.for_ms),
            Call::PauseGroup(it) => pause(&it.queue, Some(&it.group), it.paused, it.for_ms),
            Call::SetGroup(it) => ("set_group", Some(&it.queue), overrides(it)),
            Call::Purge(it) if it.dry_run => return None,
            Call::Purge(it) => ("purge", Some(&it.queue), filter(it.filter.as_deref())),
            Call::CancelMessage(it) => ("cancel", Some(&it.queue), key(it.key.as_ref())),
            Call::RescheduleMessage(it) => ("reschedule", Some(&it.queue), key(it.key.as_ref())),
            Call::CreateSchedule(it) => {
                schedule("create_schedule", &it.name, it.settings.as_deref())
            }
            Call::UpdateSchedule(it) => {
                schedule("update_schedule", &it.name, it.settings.as_deref())
            }
            Call::PauseSchedule(it) if it.paused => schedule("pause_schedule", &it.name, None),
            Call::PauseSchedule(it) => schedule("resume_schedule", &it.name, None),
            Call::TriggerSchedule(it) => schedule("trigger_schedule", &it.name, None),
            Call::DeleteSchedule(it) => schedule("delete_schedule", &it.name, None),
            Call::CancelFlow(it) => {
                ("cancel_flow", None, vec![format!("id={}", FlowId::from(it.id))])
            }
            Call::AdvanceClock(it) => ("advance_clock", None, vec![format!("by_ms={}", it.by_ms)]),
            Call::StartRedrive(it) if it.dry_run => return None,
            Call::StartRedrive(it) => {
                let mut detail = filter(it.filter.as_deref());
                detail.extend((!it.to.is_empty()).then(|| format!("to={}", it.to)));
                ("redrive", Some(&it.queue), detail)
            }
            Call::CancelRedrive(it) => ("cancel_redrive", None, vec![format!("id={}", it.id)]),
            Call::TakeTicket(it) => {
                let tellers = it.tellers?;
                ("set_tellers", Some(&it.queue), vec![format!("tellers={tellers}")])
            }
            Call::Backup(it) if it.id == 0 => ("backup", None, vec![]),
            Call::AddNode(it) => {
                ("add_node", None, vec![format!("id={} address={}", it.id, it.address)])
            }
            Call::RemoveNode(it) => ("remove_node", None, vec![format!("id={}", it.id)]),
            Call::Backup(_)
            | Call::GetCluster(_)
            | Call::Hello(_)
            | Call::Ping(_)
            | Call::Cancel(_)
            | Call::Send(_)
            | Call::Receive(_)
            | Call::Ack(_)
            | Call::Nack(_)
            | Call::Release(_)
            | Call::Extend(_)
            | Call::AckAndSend(_)
            | Call::RenewTicket(_)
            | Call::ReturnTicket(_)
            | Call::GetLine(_)
            | Call::GetQueue(_)
            | Call::ListQueues(_)
            | Call::Peek(_)
            | Call::GetMessage(_)
            | Call::WatchLeases(_)
            | Call::GetSchedule(_)
            | Call::ListSchedules(_)
            | Call::CreateFlow(_)
            | Call::GetFlow(_)
            | Call::SealFlow(_)
            | Call::ListFlows(_)
            | Call::ListGroups(_)
            | Call::GetGroup(_)
            | Call::SummarizeFailures(_)
            | Call::ListRedrives(_) => return None,
        };
        let queue = queue.map(|queue| limits::cut(queue, limits::KEY_BYTES).into());
        let detail = limits::cut(&detail.join(" "), DETAIL_BYTES).into();
        Some(Self { caller, action, queue, detail, outcome: ErrorCode::OutcomeUnknown.as_str() })
    }

    pub async fn run<T>(mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let result = work.await;
        self.outcome = result.as_ref().map_or_else(|error| error.code().as_str(), |_| "ok");
        result
    }
}

impl Drop for AdminAction<'_> {
    fn drop(&mut self) {
        tracing::info!(
            target: AUDIT,
            audit = true,
            who = self.caller.who(),
            peer = %self.caller.peer,
            action = self.action,
            queue = self.queue,
            detail = Some(&self.detail).filter(|detail| !detail.is_empty()),
            outcome = self.outcome,
            "admin action"
        );
    }
}

fn settings(settings: Option<&wire::QueueSettings>) -> Vec<String> {
    let present = settings.cloned().unwrap_or_default().present().flatten();
    present.map(|setting| format!("{}={setting}", setting.name())).collect()
}

/// The action, its queue and its detail.
fn pause<'a>(
    queue: &'a String,
    group: Option<&str>,
    paused: bool,
    for_ms: Option<u64>,
) -> (&'static str, Option<&'a String>, Vec<String>) {
    let detail =
        [group.map(|group| format!("group={group:?}")), for_ms.map(|ms| format!("for_ms={ms}"))];
    (if paused { "pause" } else { "resume" }, Some(queue), detail.into_iter().flatten().collect())
}

fn overrides(call: &wire::SetGroup) -> Vec<String> {
    let wire::SetGroup { group, replace, .. } = call;
    let given = as_settings(call.overrides.as_deref().copied().unwrap_or_default());
    [vec![format!("group={group:?} replace={replace}")], settings(Some(&given))].concat()
}

/// The action, its queue and its detail. That leaves out the message, which may hold anything.
fn schedule<'a>(
    action: &'static str,
    name: &str,
    settings: Option<&'a wire::ScheduleSettings>,
) -> (&'static str, Option<&'a String>, Vec<String>) {
    let mut detail = vec![format!("schedule={name}")];
    detail.extend(settings.and_then(|it| it.timing.as_ref()).map(|timing| match timing {
        Timing::Cron(expression) => format!("cron={expression:?}"),
        Timing::EveryMs(ms) => format!("every_ms={ms}"),
    }));
    detail.extend(settings.and_then(|it| it.timezone.as_ref()).map(|it| format!("timezone={it}")));
    (action, settings.and_then(|it| it.queue.as_ref()), detail)
}

fn filter(filter: Option<&wire::Filter>) -> Vec<String> {
    let Some(filter) = filter else { return vec![] };
    let id = filter.id.map(|id| format!("id={}", MessageId::from(id)));
    let state = (filter.state != 0).then(|| format!("state={:?}", filter.state()).to_lowercase());
    let reason = filter.reason.as_ref().map(|reason| format!("reason={reason}"));
    let exact = filter.exact.then(|| "exact=true".into());
    let group = filter.group.as_ref().map(|group| format!("group={group}"));
    let source = filter.source_queue.as_ref().map(|source| format!("source={source}"));
    let flow = filter.flow.map(|id| format!("flow={}", FlowId::from(id)));
    // A header's value may be the very data that a purge is to delete.
    let headers = filter.headers.keys().map(|name| format!("header={name}"));
    [id, state, reason, exact, group, source, flow].into_iter().flatten().chain(headers).collect()
}

fn key(key: Option<&wire::MessageKey>) -> Vec<String> {
    Vec::from_iter(key.and_then(|it| it.key.as_ref()).map(|key| match key {
        Key::Id(id) => format!("id={}", MessageId::from(*id)),
        Key::UniqueKey(key) => format!("unique_key={key}"),
        Key::IdempotencyKey(key) => format!("idempotency_key={key}"),
    }))
}
