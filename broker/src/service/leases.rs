//! The calls that take receipts: ack, nack, release, extend and watch.

use std::time::Duration;

use bytes::Bytes;
use leaseq_proto::{Error, Result, limits, wire};
use metrics::counter;

use super::{Caller, Service, authorize, check_batch, delay, entry, lease, wait};
use crate::{
    engine::{
        Ack, Acked, Acks, BlobId, Extended, Format, JobResult, Nack, QueueId, Receipt,
        RequestClass, ResultError, Retry, Txn, weight,
    },
    memory::Permits,
};

/// Acks with more than this in results wait among the sends, so that they hold up no other acks.
const LIGHT_RESULT_BYTES: usize = 64 << 10;

pub(super) fn is_heavy(acks: &Acks) -> bool {
    acks.result_bytes() > LIGHT_RESULT_BYTES
}

fn done<T>(results: Vec<Result<T>>) -> Vec<wire::EntryResult> {
    results.into_iter().map(|result| entry(result.map(|_| (0, false)))).collect()
}

impl Service {
    pub(super) async fn ack(&self, call: wire::Ack) -> Result<Vec<wire::EntryResult>> {
        check_batch(call.receipts.len())?;
        self.run_acks(call.queue, self.acks(call.receipts, call.results)?).await
    }

    pub(super) async fn run_acks(
        &self,
        queue: String,
        acks: Acks,
    ) -> Result<Vec<wire::EntryResult>> {
        let class =
            if is_heavy(&acks) { RequestClass::sends_to(&queue) } else { RequestClass::Control };
        let engine = self.engine()?;
        let run = engine.run_in(class, acks.weight(), move |txn, _| {
            txn.find(&queue).map(|queue| acks.run(txn, queue))
        });
        Ok(self.acked(run.await?))
    }

    pub(super) fn acks(&self, receipts: Vec<Bytes>, results: Vec<wire::AckResult>) -> Result<Acks> {
        let is_within = results.last().is_none_or(|last| (last.index as usize) < receipts.len());
        if !is_within || !results.is_sorted_by(|a, b| a.index < b.index) {
            return Err(Error::invalid(
                "each result must name another of the call's receipts, in their order",
            ));
        }
        let results = results.into_iter().map(|it| (it.index as usize, self.job_result(it)));
        Ok(Acks { receipts, results: results.collect(), ..Acks::default() })
    }

    pub(super) fn job_result(&self, result: wire::AckResult) -> JobResult {
        let bytes = result.omitted_bytes.max(result.data.len() as u64);
        if result.omitted_bytes > 0 || result.data.len() > self.max_body_bytes {
            return Err(ResultError::TooLarge { bytes, limit: self.max_body_bytes as u32 });
        }
        Ok(result.data)
    }

    /// An ack that counts although a receipt is stale, if `ids` names that receipt's message.
    pub async fn late_ack(
        &self,
        caller: &Caller,
        call: wire::Ack,
        ids: Vec<Option<u64>>,
    ) -> Result<Vec<wire::EntryResult>> {
        self.check_ready()?;
        authorize(caller, &wire::Call::Ack(call.clone()))?;
        let mut ids = ids.into_iter();
        let ack = move |txn: &mut Txn<'_>, queue, receipt: &[u8]| match ids.next().flatten() {
            Some(id) => txn.late_ack(queue, receipt, BlobId(id)).map(|acked| (acked, None)),
            None => txn.ack_with_result(queue, receipt, None),
        };
        let weight = weight::late_acks(call.receipts.len());
        Ok(self.acked(self.for_each_receipt(call.queue, call.receipts, weight, ack).await?))
    }

    pub(super) async fn nack(&self, call: wire::Nack) -> Result<Vec<wire::EntryResult>> {
        let retry = match (call.permanent, call.delay_ms) {
            (false, None) => Retry::Backoff,
            (false, Some(ms)) => Retry::After(delay(ms)?),
            (true, None) => Retry::Never,
            (true, Some(_)) => return Err(Error::invalid("a permanent nack cannot have a delay")),
        };
        let reason = if call.reason.is_empty() { "nacked" } else { &call.reason };
        let reason = limits::cut(reason, limits::REASON_BYTES).to_owned();
        let detail = limits::cut(&call.detail, limits::DETAIL_BYTES).to_owned();
        let nack = Nack { reason, detail, retry };
        let weight = weight::nacks(call.receipts.len(), &nack);
        let nack = move |txn: &mut Txn<'_>, queue, receipt: &[u8]| txn.nack(queue, receipt, &nack);
        let results = self.for_each_receipt(call.queue, call.receipts, weight, nack).await?;
        results.iter().flatten().for_each(|&took| self.processing_seconds.record(took));
        Ok(done(results))
    }

    pub(super) async fn release(&self, call: wire::Release) -> Result<Vec<wire::EntryResult>> {
        if call.whole_group {
            return Box::pin(self.postpone(call)).await;
        }
        let delay = delay(call.delay_ms)?;
        let release = move |txn: &mut Txn<'_>, queue, it: &[u8]| txn.release(queue, it, delay);
        let weight = weight::releases(call.receipts.len());
        Ok(done(self.for_each_receipt(call.queue, call.receipts, weight, release).await?))
    }

    async fn postpone(&self, call: wire::Release) -> Result<Vec<wire::EntryResult>> {
        let asked = Duration::from_millis(call.delay_ms);
        limits::check_duration(
            "the delay of a whole group",
            asked,
            Duration::ZERO,
            limits::GROUP_POSTPONEMENT,
        )?;
        let delay = delay(call.delay_ms)?;
        self.require_format(&self.engine()?, Format::V2).await?;
        let postpone = move |txn: &mut Txn<'_>, queue, it: &[u8]| txn.postpone(queue, it, delay);
        let weight = weight::postponements(call.receipts.len());
        Ok(done(self.for_each_receipt(call.queue, call.receipts, weight, postpone).await?))
    }

    pub(super) async fn extend(&self, call: wire::Extend) -> Result<Vec<wire::EntryResult>> {
        let by = lease(call.by_ms)?;
        if call.progress.is_some() && call.receipts.len() != 1 {
            return Err(Error::invalid("an extend with a progress must have exactly one receipt"));
        }
        let weight = weight::leases(call.receipts.len())
            + call.progress.as_ref().map_or(0, |_| weight::progress());
        let extend = move |txn: &mut Txn<'_>, queue, receipt: &[u8]| {
            txn.extend(queue, receipt, by, call.progress.as_ref())
        };
        let results = self.for_each_receipt(call.queue, call.receipts, weight, extend).await?;
        let result = |extended| match extended {
            Ok(Extended { is_cancelled, not_stored }) => wire::EntryResult {
                cancel_requested: is_cancelled,
                not_stored: not_stored.map(|error| Box::new(error.into())),
                ..Default::default()
            },
            Err(error) => entry(Err(error)),
        };
        Ok(results.into_iter().map(result).collect())
    }

    pub(super) async fn watch_leases(
        &self,
        caller: &Caller,
        call: wire::WatchLeases,
        front_memory: Permits,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Vec<wire::EntryResult>> {
        let wire::WatchLeases { queue, receipts, wait_ms } = call;
        check_batch(receipts.len())?;
        limits::check_queue_name(&queue)?;
        let (engine, wait) = (self.engine()?, wait(wait_ms)?);
        let _memory = caller.reserve_poll(wait, receipts.len())?;
        // Copies, so that the frame is not kept during the wait.
        let copy = |it: Bytes| {
            if it.len() == size_of::<Receipt>() { it.to_vec().into() } else { Bytes::new() }
        };
        let receipts = receipts.into_iter().map(copy).collect();
        let _front_memory = wait.is_zero().then_some(front_memory);
        let answers = engine.watch_leases((queue, receipts), wait, cancelled).await?;
        let result =
            |cancel_requested| wire::EntryResult { cancel_requested, ..Default::default() };
        Ok(answers.into_iter().map(result).collect())
    }

    /// Counts acks, and turns them into results.
    pub(super) fn acked(&self, results: Vec<Result<Ack>>) -> Vec<wire::EntryResult> {
        let result = |ack: Result<Ack>| match ack {
            Ok((acked, not_stored)) => {
                if let Acked::Now(took) = acked {
                    self.processing_seconds.record(took);
                }
                let not_stored = not_stored.map(|why| {
                    counter!("leaseq_results_not_stored_total").increment(1);
                    Box::new(Error::from(why).into())
                });
                wire::EntryResult {
                    duplicate: acked == Acked::Already,
                    not_stored,
                    ..Default::default()
                }
            }
            Err(error) => entry(Err(error)),
        };
        results.into_iter().map(result).collect()
    }

    async fn for_each_receipt<T: Send + 'static>(
        &self,
        queue: String,
        receipts: Vec<Bytes>,
        weight: usize,
        mut command: impl FnMut(&mut Txn<'_>, QueueId, &[u8]) -> Result<T> + Send + 'static,
    ) -> Result<Vec<Result<T>>> {
        check_batch(receipts.len())?;
        let engine = self.engine()?;
        let run = engine.run_in(RequestClass::Control, weight, move |txn, _| {
            let queue = txn.find(&queue)?;
            Ok(receipts.iter().map(|receipt| command(txn, queue, receipt)).collect())
        });
        run.await
    }
}
