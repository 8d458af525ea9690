//! What the holder of a lease can do short of an ack: nack, release and extend.

use std::time::Duration;

use bytes::Bytes;
use leaseq_proto::{
    Error, Result, limits, millis,
    wire::{self, Call, Reply},
};
use tokio_util::sync::CancellationToken;

use crate::{Client, Receipt, batch::only, connection::unexpected_reply};

/// A lease that was extended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extended {
    /// The message was cancelled, so its work should stop. An ack still counts, and any other end
    /// of the lease leaves it cancelled.
    pub cancel_requested: bool,
    /// Why the progress was not stored, such as `message_too_large`.
    pub progress_error: Option<Error>,
}

impl Extended {
    fn from_wire(entry: wire::EntryResult) -> Self {
        let progress_error = entry.not_stored.map(|error| (*error).into());
        Self { cancel_requested: entry.cancel_requested, progress_error }
    }
}

/// Why an attempt failed, and what follows. By default, a retry after the queue's backoff.
///
/// ```
/// # use leaseq_client::Nack;
/// let nack = Nack::new("bad_address").detail("no MX record for example.invalid").permanent();
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Nack(wire::Nack);

impl Nack {
    /// A failure with a short reason, by which dead letters are counted. It is cut to 256 bytes.
    pub fn new(reason: impl AsRef<str>) -> Self {
        let reason = limits::cut(reason.as_ref(), limits::REASON_BYTES).to_owned();
        Self(wire::Nack { reason, ..wire::Nack::default() })
    }

    /// Adds the particulars, such as a stack trace. They are cut to 8 KiB.
    pub fn detail(mut self, detail: impl AsRef<str>) -> Self {
        self.0.detail = limits::cut(detail.as_ref(), limits::DETAIL_BYTES).to_owned();
        self
    }

    /// Retries after this long, in place of the queue's backoff.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.0.delay_ms = Some(millis(delay));
        self
    }

    /// Sends the message straight to the dead-letter queue.
    pub fn permanent(mut self) -> Self {
        self.0.permanent = true;
        self
    }
}

impl Client {
    /// Records a failed attempt, after which the message is retried or dead-lettered.
    ///
    /// This ends the receipt. If the reply is lost, the client's repeat therefore fails with
    /// `stale_receipt` although the nack worked. Either way the lease is no longer yours.
    pub async fn nack(&self, queue: &str, receipt: &Receipt, nack: Nack) -> Result<()> {
        only(self.nack_batch(queue, [receipt.clone()], nack).await)
    }

    /// Nacks messages for one reason, with a result for each.
    pub async fn nack_batch(
        &self,
        queue: &str,
        receipts: impl IntoIterator<Item = Receipt>,
        nack: Nack,
    ) -> Vec<Result<()>> {
        let to_call =
            |queue, receipts| Call::Nack(wire::Nack { queue, receipts, ..nack.0.clone() });
        self.call_in_frames(queue, entries(receipts), to_call, drop).await
    }

    /// Hands a message back without using an attempt. It is ready again after `delay`.
    ///
    /// As with a [nack](Self::nack), a lost reply shows as `stale_receipt`.
    pub async fn release(&self, queue: &str, receipt: &Receipt, delay: Duration) -> Result<()> {
        only(self.release_batch(queue, [receipt.clone()], delay).await)
    }

    /// Releases messages, with a result for each.
    pub async fn release_batch(
        &self,
        queue: &str,
        receipts: impl IntoIterator<Item = Receipt>,
        delay: Duration,
    ) -> Vec<Result<()>> {
        let call = wire::Release { delay_ms: millis(delay), ..wire::Release::default() };
        self.release_all(queue, receipts, call).await
    }

    /// Like [`release`](Self::release), and also pauses the message's group for `delay`, which may
    /// be up to an hour. A pause that lasts longer stays as it is. The messages that have no group
    /// count as one group.
    pub async fn release_whole_group(
        &self,
        queue: &str,
        receipt: &Receipt,
        delay: Duration,
    ) -> Result<()> {
        only(self.release_whole_group_batch(queue, [receipt.clone()], delay).await)
    }

    /// Releases messages and pauses their groups, with a result for each.
    pub async fn release_whole_group_batch(
        &self,
        queue: &str,
        receipts: impl IntoIterator<Item = Receipt>,
        delay: Duration,
    ) -> Vec<Result<()>> {
        let delay_ms = millis(delay);
        let call = wire::Release { delay_ms, whole_group: true, ..wire::Release::default() };
        self.release_all(queue, receipts, call).await
    }

    async fn release_all(
        &self,
        queue: &str,
        receipts: impl IntoIterator<Item = Receipt>,
        call: wire::Release,
    ) -> Vec<Result<()>> {
        let to_call = |queue, receipts| Call::Release(wire::Release { queue, receipts, ..call });
        self.call_in_frames(queue, entries(receipts), to_call, drop).await
    }

    /// Makes a lease end `by` from now.
    pub async fn extend(&self, queue: &str, receipt: &Receipt, by: Duration) -> Result<()> {
        only(self.extend_batch(queue, [receipt.clone()], by).await)
    }

    /// Extends leases, with a result for each.
    pub async fn extend_batch(
        &self,
        queue: &str,
        receipts: impl IntoIterator<Item = Receipt>,
        by: Duration,
    ) -> Vec<Result<()>> {
        let results = self.extend_all(queue, receipts, by, None).await;
        results.into_iter().map(|result| result.map(drop)).collect()
    }

    /// Like [`extend`](Self::extend), but tells of a cancel, and can replace the message's progress.
    ///
    /// Progress is text of up to 4 KiB, which the next attempt is given too. It is durable when
    /// this returns. One that cannot be stored does not fail the extend.
    pub async fn extend_with(
        &self,
        queue: &str,
        receipt: &Receipt,
        by: Duration,
        progress: Option<&str>,
    ) -> Result<Extended> {
        // One character past the limit is enough for the broker to refuse it.
        let progress = progress.map(|it| &it[..it.ceil_char_boundary(limits::PROGRESS_BYTES + 1)]);
        only(self.extend_all(queue, [receipt.clone()], by, progress).await)
    }

    pub(crate) async fn extend_all(
        &self,
        queue: &str,
        receipts: impl IntoIterator<Item = Receipt>,
        by: Duration,
        progress: Option<&str>,
    ) -> Vec<Result<Extended>> {
        let by_ms = millis(by);
        let to_call = |queue, receipts| {
            let progress = progress.map(str::to_owned);
            Call::Extend(wire::Extend { queue, receipts, by_ms, progress })
        };
        self.call_in_frames(queue, entries(receipts), to_call, Extended::from_wire).await
    }

    /// Waits until the message of one of these leases is cancelled, and says of each whether it is.
    /// `stop` ends the wait early.
    pub(crate) async fn watch_leases(
        &self,
        queue: &str,
        receipts: Vec<Receipt>,
        wait: Duration,
        stop: &CancellationToken,
    ) -> Result<Vec<bool>> {
        let count = receipts.len();
        let receipts = receipts.into_iter().map(|receipt| receipt.0).collect();
        let call = wire::WatchLeases { queue: queue.into(), receipts, wait_ms: millis(wait) };
        match self.connection.call_until(Call::WatchLeases(call), Some(stop)).await? {
            Reply::Results(results) if results.entries.len() == count => {
                Ok(results.entries.iter().map(|entry| entry.cancel_requested).collect())
            }
            _ => Err(unexpected_reply()),
        }
    }
}

fn entries(receipts: impl IntoIterator<Item = Receipt>) -> Vec<Result<Bytes>> {
    receipts.into_iter().map(|receipt| Ok(receipt.0)).collect()
}
