//! Acking messages, with or without results.

use bytes::Bytes;
use leaseq_proto::{
    Error, Result,
    wire::{self, Call},
};

use crate::{
    Client, Receipt,
    batch::{Entry, only},
};

/// A receipt to ack, with the result of its job if it has one. A bare receipt converts into one.
///
/// ```no_run
/// # use leaseq_client::{Ack, Client, Delivery};
/// # async fn example(client: Client, export: Delivery) -> leaseq_client::Result<()> {
/// let ack = Ack::new(export.receipt).result("exports/7.csv");
/// if let Some(error) = client.ack_with("exports", ack).await?.result_error {
///     eprintln!("acked, but without its result: {error}");
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Ack {
    pub(crate) receipt: Receipt,
    pub(crate) result: Option<wire::AckResult>,
}

impl Ack {
    /// An ack with no result.
    pub fn new(receipt: Receipt) -> Self {
        Self { receipt, result: None }
    }

    /// Stores this in the commit of the ack, for as long as the queue's retention. It is bounded
    /// like a body, and one that cannot be stored does not fail the ack.
    pub fn result(mut self, result: impl Into<Bytes>) -> Self {
        self.result = Some(wire::AckResult { data: result.into(), ..wire::AckResult::default() });
        self
    }

    pub(crate) fn has_result(&self) -> bool {
        self.result.is_some()
    }

    /// A result that is too large stays behind, and only its size is sent.
    pub(crate) fn into_wire(self, max_result_bytes: usize) -> WireAck {
        let result = self.result.map(|result| match result.data.len() {
            bytes if bytes > max_result_bytes => omitted(bytes),
            _ => result,
        });
        WireAck { receipt: self.receipt.0, result }
    }
}

impl From<Receipt> for Ack {
    fn from(receipt: Receipt) -> Self {
        Self::new(receipt)
    }
}

/// An ack as an entry of a call.
pub(crate) struct WireAck {
    pub receipt: Bytes,
    pub result: Option<wire::AckResult>,
}

impl Entry for WireAck {
    fn bytes(&self) -> usize {
        self.receipt.len() + self.result.as_ref().map_or(0, |result| result.data.len())
    }
}

/// What stands in for a result of this size.
pub(crate) fn omitted(bytes: usize) -> wire::AckResult {
    wire::AckResult { omitted_bytes: bytes as u64, ..wire::AckResult::default() }
}

/// The receipts of one call, and the results, each with the index of its receipt.
pub(crate) fn unzip(acks: Vec<WireAck>) -> (Vec<Bytes>, Vec<wire::AckResult>) {
    let (mut receipts, mut results) = (Vec::with_capacity(acks.len()), Vec::new());
    for (WireAck { receipt, result }, index) in acks.into_iter().zip(0..) {
        receipts.push(receipt);
        results.extend(result.map(|result| wire::AckResult { index, ..result }));
    }
    (receipts, results)
}

/// A message that is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Acked {
    /// This receipt had been acked before: perhaps by this very call, if a reply was lost.
    pub duplicate: bool,
}

/// A message that is done, and what became of its result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AckOutcome {
    /// This receipt had been acked before: perhaps by this very call, if a reply was lost. The
    /// result of the first ack stands.
    pub duplicate: bool,
    /// Why the result was not stored, such as `message_too_large` or `no_retention`.
    pub result_error: Option<Error>,
}

impl AckOutcome {
    pub(crate) fn from_wire(entry: wire::EntryResult) -> Self {
        let result_error = entry.not_stored.map(|error| (*error).into());
        Self { duplicate: entry.duplicate, result_error }
    }
}

impl From<AckOutcome> for Acked {
    fn from(outcome: AckOutcome) -> Self {
        Self { duplicate: outcome.duplicate }
    }
}

impl Client {
    /// Ends a message whose work is done. A late ack works until the message is delivered again.
    pub async fn ack(&self, queue: &str, receipt: &Receipt) -> Result<Acked> {
        only(self.ack_batch(queue, [receipt.clone()]).await)
    }

    /// Acks messages, with an outcome for each.
    pub async fn ack_batch(
        &self,
        queue: &str,
        receipts: impl IntoIterator<Item = Receipt>,
    ) -> Vec<Result<Acked>> {
        let outcomes = self.ack_batch_with(queue, receipts.into_iter().map(Ack::new)).await;
        outcomes.into_iter().map(|outcome| outcome.map(Acked::from)).collect()
    }

    /// Like [`ack`](Self::ack), with a [result](Ack::result).
    pub async fn ack_with(&self, queue: &str, ack: Ack) -> Result<AckOutcome> {
        only(self.ack_batch_with(queue, [ack]).await)
    }

    /// Like [`ack_batch`](Self::ack_batch), with [results](Ack::result).
    pub async fn ack_batch_with(
        &self,
        queue: &str,
        acks: impl IntoIterator<Item = Ack>,
    ) -> Vec<Result<AckOutcome>> {
        let max_result_bytes = self.max_body_bytes();
        let entries = acks.into_iter().map(|ack| Ok(ack.into_wire(max_result_bytes))).collect();
        self.call_in_frames(queue, entries, to_call, AckOutcome::from_wire).await
    }
}

pub(crate) fn to_call(queue: String, acks: Vec<WireAck>) -> Call {
    let (receipts, results) = unzip(acks);
    Call::Ack(wire::Ack { queue, receipts, results })
}
