//! Managing queues, and their figures.

use leaseq_proto::{
    Forecast, Result, Setting, millis,
    wire::{self, Reply},
};

use super::{Caller, Response, Service, groups};
use crate::{
    access::Right,
    engine::{Format, QueueId, QueueInfo, RequestClass, Txn, weight},
};

/// What a queue can take in a reply.
const QUEUE_BYTES: usize = 2 << 10;

fn to_wire(info: QueueInfo, forecast: Forecast) -> wire::Queue {
    let ([ready, leased, delayed, held], ledger) = (info.depth, info.ledger);
    let ledger = wire::Ledger {
        accepted: ledger.accepted,
        moved_in: ledger.moved_in,
        acked: ledger.acked,
        moved_out: ledger.moved_out,
        dropped: ledger.dropped,
        expired: ledger.expired,
        purged: ledger.purged,
        rejected: ledger.rejected,
        deduplicated: ledger.deduplicated,
    };
    let stats = wire::QueueStats {
        ready,
        leased,
        delayed,
        held,
        bytes: info.bytes,
        oldest_age_ms: millis(info.oldest_age),
        oldest_ready_age_ms: millis(info.oldest_ready_age),
        ledger: Some(ledger),
        finished: info.finished,
        finished_bytes: info.finished_bytes,
        groups: info.groups.with_messages as u64,
        groups_paused: info.groups.paused as u64,
        groups_breaker_open: if info.breakers.own.is_some() {
            0
        } else {
            info.breakers.open as u64
        },
    };
    wire::Queue {
        name: info.name.to_string(),
        settings: Some(info.settings.to_vec().into_iter().collect()),
        paused: info.paused,
        stats: Some(stats),
        forecast: Some(forecast.into()),
        resumes_at_ms: info.resumes_wall_ms,
        breaker: info.breakers.own.map(groups::breaker_to_wire),
        breaker_reason: info.breakers.reason.as_deref().unwrap_or_default().into(),
    }
}

impl Service {
    /// Every queue that the caller may observe, by name.
    pub async fn queues(&self, caller: &Caller) -> Result<Vec<QueueInfo>> {
        self.check_observer(caller)?;
        let mut queues = self.engine()?.run(|txn| Ok(txn.queue_infos())).await?;
        queues.retain(|queue| caller.has(Right::Observe, &queue.name));
        Ok(queues)
    }

    pub async fn queue(&self, caller: &Caller, name: &str) -> Result<QueueInfo> {
        caller.needs(Right::Observe, name)?;
        self.queue_info(name.into()).await
    }

    pub fn check_observer(&self, caller: &Caller) -> Result<()> {
        caller.needs_somewhere(Right::Observe)
    }

    pub(super) async fn list_queues(&self, caller: &Caller) -> Result<Response> {
        let _turn = self.surveys.acquire().await;
        let queues = self.queues(caller).await?.into_iter();
        let queues: Vec<_> = queues.map(|queue| self.describe(queue)).collect();
        let permits = caller.reserve_reply(queues.len() * QUEUE_BYTES).await;
        Ok(Response { reply: Reply::Queues(wire::Queues { queues }), permits })
    }

    pub(super) async fn create_queue(&self, call: wire::CreateQueue) -> Result<wire::Queue> {
        let changes = self.checked(call.settings).await?;
        self.on_queue(move |txn| txn.create_queue(&call.name, &changes)).await
    }

    pub(super) async fn update_queue(&self, call: wire::UpdateQueue) -> Result<wire::Queue> {
        let changes = self.checked(call.settings).await?;
        self.on_queue(move |txn| txn.update_queue(&call.name, &changes)).await
    }

    pub(super) async fn pause_queue(&self, call: wire::PauseQueue) -> Result<wire::Queue> {
        let pause = groups::pause(call.paused, call.for_ms)?;
        if call.for_ms.is_some() {
            self.require_format(&self.engine()?, Format::V2).await?;
        }
        self.on_queue(move |txn| txn.pause_queue(&call.name, pause)).await
    }

    pub(super) async fn get_queue(&self, call: wire::GetQueue) -> Result<wire::Queue> {
        self.queue_info(call.name).await.map(|it| self.describe(it))
    }

    pub(super) async fn delete_queue(&self, call: wire::DeleteQueue) -> Result<wire::Done> {
        let delete = move |txn: &mut Txn<'_>, _| txn.delete_queue(&call.name);
        self.engine()?.run_in(RequestClass::Control, weight::queue(), delete).await?;
        Ok(wire::Done {})
    }

    pub(super) async fn queue_info(&self, name: String) -> Result<QueueInfo> {
        self.engine()?.run(move |txn| txn.find(&name).map(|id| txn.queue_info(id))).await
    }

    /// The settings of a call, once the format in force can store them.
    async fn checked(&self, settings: Option<Box<wire::QueueSettings>>) -> Result<Vec<Setting>> {
        let changes = settings.unwrap_or_default().present().collect::<Result<Vec<_>>>()?;
        self.require_format(&self.engine()?, Format::needed_for(&changes)).await?;
        Ok(changes)
    }

    fn describe(&self, queue: QueueInfo) -> wire::Queue {
        let forecast = self.forecast(&queue);
        to_wire(queue, forecast)
    }

    /// Runs a command, and describes the queue that it was about.
    async fn on_queue(
        &self,
        command: impl FnOnce(&mut Txn<'_>) -> Result<QueueId> + Send + 'static,
    ) -> Result<wire::Queue> {
        let run = move |txn: &mut Txn<'_>, _| command(txn).map(|id| txn.queue_info(id));
        self.engine()?
            .run_in(RequestClass::Control, weight::queue(), run)
            .await
            .map(|it| self.describe(it))
    }
}
