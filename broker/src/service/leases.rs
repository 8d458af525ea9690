//! The calls that take receipts: ack, nack, release and extend.

use bytes::Bytes;
use leaseq_proto::{Error, Result, limits, wire};

use super::{Caller, Service, authorize, check_batch, delay, entry, lease};
use crate::engine::{Acked, BlobId, Nack, QueueId, RequestClass, Retry, Txn, weight};

fn done<T>(results: Vec<Result<T>>) -> Vec<wire::EntryResult> {
    results.into_iter().map(|result| entry(result.map(|_| (0, false)))).collect()
}

impl Service {
    pub(super) async fn ack(&self, call: wire::Ack) -> Result<Vec<wire::EntryResult>> {
        let ack = |txn: &mut Txn<'_>, queue, receipt: &[u8]| txn.ack(queue, receipt);
        let weight = weight::acks(call.receipts.len());
        Ok(self.acked(self.for_each_receipt(call.queue, call.receipts, weight, ack).await?))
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
            Some(id) => txn.late_ack(queue, receipt, BlobId(id)),
            None => txn.ack(queue, receipt),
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
        let delay = delay(call.delay_ms)?;
        let release = move |txn: &mut Txn<'_>, queue, it: &[u8]| txn.release(queue, it, delay);
        let weight = weight::releases(call.receipts.len());
        Ok(done(self.for_each_receipt(call.queue, call.receipts, weight, release).await?))
    }

    pub(super) async fn extend(&self, call: wire::Extend) -> Result<Vec<wire::EntryResult>> {
        let by = lease(call.by_ms)?;
        let extend = move |txn: &mut Txn<'_>, queue, receipt: &[u8]| txn.extend(queue, receipt, by);
        let weight = weight::leases(call.receipts.len());
        Ok(done(self.for_each_receipt(call.queue, call.receipts, weight, extend).await?))
    }

    /// Counts acks, and turns them into results.
    pub(super) fn acked(&self, results: Vec<Result<Acked>>) -> Vec<wire::EntryResult> {
        let result = |acked| {
            if let Acked::Now(took) = acked {
                self.processing_seconds.record(took);
            }
            (0, acked == Acked::Already)
        };
        results.into_iter().map(|acked| entry(acked.map(result))).collect()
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
