//! Every call, checked and carried out once for all fronts.
//!
//! Calls and replies are the wire's own messages. What can be done without the state, such as
//! validating and reading bodies, is done here, off the engine's thread.

mod ask;
mod audit;
mod authorize;
mod backup;
mod breaker_log;
mod budget;
mod caller;
mod cluster;
mod cutoff;
mod damage;
mod declare;
mod flows;
mod follow;
mod forecasts;
mod format;
mod groups;
mod labels;
mod leases;
mod payload;
mod peek;
mod queues;
mod readiness;
mod receive;
mod schedule_settings;
mod schedules;
mod search;
mod send;
mod sweeps;
mod template;
mod tickets;
mod view;

use std::{sync::Arc, time::Duration};

pub use ask::TypedCall;
use audit::{AdminAction, Audit};
use authorize::authorize;
use caller::Grants;
pub use caller::{AuthPolicy, Caller, Credentials, Dialect};
pub use cluster::Cluster;
pub use cutoff::Cutoff;
pub use format::FormatPolicy;
pub use labels::Configuring;
use leaseq_proto::{
    Error, ErrorCode, Result, limits,
    wire::{self, Call, Reply},
};
use metrics::{Histogram, histogram};
use parking_lot::RwLock;
use readiness::Readiness;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use crate::engine::{Block, Format, Obstacle, QueueInfo, Relabelling, ScheduleInfo, wall_ms};
use crate::{
    access::Channel,
    memory::{Budgets, Permits},
};

/// How many calls that go over a whole queue, or over all queues, run at once.
const MAX_SURVEYS: usize = 8;

pub struct Service {
    readiness: RwLock<Readiness>,
    cluster: Option<Arc<dyn Cluster>>,
    format_policy: FormatPolicy,
    stopping: CancellationToken,
    grants: Grants,
    least_channel: Channel,
    audit: Audit,
    max_body_bytes: usize,
    budgets: Budgets,
    surveys: Semaphore,
    waiting_gets: Arc<Semaphore>,
    backups: backup::Backups,
    histories: forecasts::Histories,
    wait_seconds: Histogram,
    processing_seconds: Histogram,
}

/// A reply, and its share of the budget for replies, to be kept until it has been written.
pub struct Response {
    pub reply: Reply,
    pub permits: Permits,
}

impl From<Reply> for Response {
    fn from(reply: Reply) -> Self {
        Self { reply, permits: Permits::new() }
    }
}

impl Service {
    /// A service that is unavailable until it is opened, and again once `stopping` is cancelled.
    pub fn new(
        max_body_bytes: usize,
        budgets: Budgets,
        auth_policy: AuthPolicy,
        format_policy: FormatPolicy,
        cluster: Option<Arc<dyn Cluster>>,
        stopping: CancellationToken,
    ) -> Self {
        Self {
            readiness: RwLock::default(),
            cluster,
            format_policy,
            grants: Grants::new(auth_policy.tokens, &stopping),
            least_channel: auth_policy.channel,
            audit: Audit::default(),
            stopping,
            max_body_bytes,
            waiting_gets: budget::waiting_gets(&budgets),
            budgets,
            surveys: Semaphore::new(MAX_SURVEYS),
            backups: Default::default(),
            histories: Default::default(),
            wait_seconds: histogram!("leaseq_wait_seconds"),
            processing_seconds: histogram!("leaseq_processing_seconds"),
        }
    }

    pub fn max_body_bytes(&self) -> usize {
        self.max_body_bytes
    }

    /// Carries out a call. One that waits gives up early when `cancelled` completes. `memory` is
    /// what the front has reserved for the call, and is given back once it is no longer needed.
    pub async fn call(
        &self,
        caller: &Caller,
        call: Call,
        memory: Permits,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Response> {
        let allowed = authorize(caller, &call);
        if let Some(action) = AdminAction::of(caller, &call) {
            let work = async move {
                allowed?;
                self.administer(caller, call).await
            };
            return Box::pin(action.run(work)).await;
        }
        allowed?;
        let results = |entries| Reply::Results(wire::Results { entries });
        let reply = match call {
            Call::Receive(call) => {
                return self.receive(caller, call, memory, cancelled).await;
            }
            Call::Send(call) => results(self.send(caller, call, memory, cancelled).await?),
            Call::Ack(call) => results(self.ack(call).await?),
            Call::Nack(call) => results(self.nack(call).await?),
            Call::Release(call) => results(self.release(call).await?),
            Call::Extend(call) => results(self.extend(call).await?),
            Call::AckAndSend(call) => results(self.ack_and_send(caller, call).await?),
            // Boxed, so that the state of these rare calls does not make every call large.
            Call::RenewTicket(call) => {
                drop(memory);
                Reply::Turn(Box::pin(self.renew_ticket(caller, call, cancelled)).await?)
            }
            Call::GetMessage(call) => {
                let _memory = (call.wait_ms == 0).then_some(memory);
                return Box::pin(self.get_message(caller, call, cancelled)).await;
            }
            Call::WatchLeases(call) => {
                results(Box::pin(self.watch_leases(caller, call, memory, cancelled)).await?)
            }
            call => return Box::pin(self.administer(caller, call)).await,
        };
        Ok(reply.into())
    }

    async fn administer(&self, caller: &Caller, call: Call) -> Result<Response> {
        let queue = |queue| Reply::Queue(Box::new(queue));
        let schedule = |schedule| Reply::Schedule(Box::new(schedule));
        let flow = |flow| Reply::Flow(Box::new(flow));
        let group = |group| Reply::Group(Box::new(group));
        let reply = match call {
            Call::Peek(call) => return self.peek(caller, call).await,
            Call::ListQueues(_) => return self.list_queues(caller).await,
            Call::Backup(call) => return self.backup(caller, call).await,
            Call::GetLine(call) => return self.get_line(caller, call).await,
            Call::ListSchedules(call) => return self.list_schedules(caller, call).await,
            Call::ListFlows(call) => return self.list_flows(caller, call).await,
            Call::ListGroups(call) => return self.list_groups(caller, call).await,
            Call::GetGroup(call) => group(self.get_group(call).await?),
            Call::SetGroup(call) => group(self.set_group(call).await?),
            Call::PauseGroup(call) => group(self.pause_group(call).await?),
            Call::CreateQueue(call) => queue(self.create_queue(call).await?),
            Call::UpdateQueue(call) => queue(self.update_queue(call).await?),
            Call::GetQueue(call) => queue(self.get_queue(call).await?),
            Call::PauseQueue(call) => queue(self.pause_queue(call).await?),
            Call::DeleteQueue(call) => Reply::Done(self.delete_queue(call).await?),
            Call::SummarizeFailures(call) => {
                Reply::FailureSummary(self.summarize(caller, call).await?)
            }
            Call::Purge(call) => Reply::Purged(self.purge(caller, call).await?),
            Call::StartRedrive(call) => Reply::Redrive(self.start_redrive(caller, call).await?),
            Call::ListRedrives(_) => Reply::Redrives(self.list_redrives(caller).await?),
            Call::CancelRedrive(call) => Reply::Redrive(self.cancel_redrive(caller, call).await?),
            Call::TakeTicket(call) => Reply::Turn(self.take_ticket(*call).await?),
            Call::ReturnTicket(call) => Reply::Done(self.return_ticket(call).await?),
            Call::GetCluster(_) => Reply::Cluster(self.get_cluster().await?),
            Call::AddNode(call) => Reply::Cluster(self.add_node(call).await?),
            Call::RemoveNode(call) => Reply::Cluster(self.remove_node(call).await?),
            Call::AdvanceClock(call) => {
                self.engine()?.advance_clock(Duration::from_millis(call.by_ms)).await?;
                Reply::Done(wire::Done {})
            }
            Call::CancelMessage(call) => Reply::MessageCancelled(self.cancel_message(call).await?),
            Call::RescheduleMessage(call) => {
                Reply::MessageRescheduled(self.reschedule_message(call).await?)
            }
            Call::CreateSchedule(call) => schedule(self.create_schedule(caller, call).await?),
            Call::UpdateSchedule(call) => schedule(self.update_schedule(caller, call).await?),
            Call::GetSchedule(call) => schedule(self.get_schedule(caller, call).await?),
            Call::PauseSchedule(call) => schedule(self.pause_schedule(caller, call).await?),
            Call::TriggerSchedule(call) => {
                Reply::Results(self.trigger_schedule(caller, call).await?)
            }
            Call::DeleteSchedule(call) => Reply::Done(self.delete_schedule(caller, call).await?),
            Call::CreateFlow(call) => flow(self.create_flow(caller, call).await?),
            Call::GetFlow(call) => flow(self.get_flow(caller, call).await?),
            Call::SealFlow(call) => flow(self.seal_flow(caller, call).await?),
            Call::CancelFlow(call) => flow(self.cancel_flow(caller, call).await?),
            Call::Hello(_) | Call::Ping(_) | Call::Cancel(_) => {
                unreachable!("`authorize` refuses it")
            }
            Call::Send(_)
            | Call::Receive(_)
            | Call::Ack(_)
            | Call::Nack(_)
            | Call::Release(_)
            | Call::Extend(_)
            | Call::AckAndSend(_)
            | Call::GetMessage(_)
            | Call::WatchLeases(_)
            | Call::RenewTicket(_) => unreachable!("`call` carries it out"),
        };
        Ok(reply.into())
    }
}

pub fn check_batch(entries: usize) -> Result<()> {
    if entries <= limits::BATCH {
        return Ok(());
    }
    let message = format!("a call may have {} entries, not {entries}; split it", limits::BATCH);
    Err(Error::new(ErrorCode::BatchTooLarge, message))
}

fn wait(ms: u64) -> Result<Duration> {
    let wait = Duration::from_millis(ms);
    limits::check_duration("the wait", wait, Duration::ZERO, limits::WAIT).map(|()| wait)
}

fn lease(ms: u64) -> Result<Duration> {
    let lease = Duration::from_millis(ms);
    limits::check_duration("the lease", lease, Duration::from_millis(1), limits::LEASE)?;
    Ok(lease)
}

fn delay(ms: u64) -> Result<Duration> {
    limits::check_duration("the delay", Duration::from_millis(ms), Duration::ZERO, limits::DELAY)?;
    // Broker time is rounded down to the millisecond, and a delay must never end early.
    Ok(Duration::from_millis(if ms == 0 { 0 } else { ms + 1 }))
}

/// One entry's result, from its id and whether it was a duplicate.
fn entry(result: Result<(u64, bool)>) -> wire::EntryResult {
    match result {
        Ok((id, duplicate)) => wire::EntryResult { id, duplicate, ..Default::default() },
        Err(error) => {
            wire::EntryResult { error: Some(Box::new(error.into())), ..Default::default() }
        }
    }
}
