//! Receiving messages.

use std::{
    mem,
    time::{Duration, SystemTime},
};

use leaseq_proto::{
    Error, Result, limits, millis,
    wire::{self, Call, Reply},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Ack, AckOutcome, Acked, Client, Message, Receipt, ack,
    batch::{split_off_frame, succeeded},
    connection::{check_wait, unexpected_reply},
};

/// How to receive. By default: one message, no wait, and the queue's visibility timeout.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct ReceiveOptions {
    max: usize,
    wait: Duration,
    visibility_timeout: Option<Duration>,
}

impl ReceiveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes up to this many messages, brought within 1 to 1,000.
    pub fn max(mut self, messages: usize) -> Self {
        self.max = messages;
        self
    }

    /// While no message is ready, waits this long for one: at most 5 minutes.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// The length of the leases, in place of the queue's.
    pub fn visibility_timeout(mut self, timeout: Duration) -> Self {
        self.visibility_timeout = Some(timeout);
        self
    }
}

/// A leased message. Dropping it does nothing: the lease runs out, and that uses an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// The message.
    pub message: Message,
    /// What to ack, nack, release or extend it with.
    pub receipt: Receipt,
    /// The length of the lease.
    pub lease: Duration,
    /// When this queue first delivered the message, by the broker's clock. That is not known of one
    /// that has used attempts elsewhere, such as a redriven one.
    pub first_received_at: Option<SystemTime>,
}

impl Delivery {
    pub(crate) fn from_wire(mut message: wire::Message) -> Self {
        let first = SystemTime::UNIX_EPOCH + Duration::from_millis(message.first_received_at_ms);
        Self {
            first_received_at: (message.earlier_receive_count == 0).then_some(first),
            receipt: Receipt(mem::take(&mut message.receipt)),
            lease: Duration::from_millis(message.lease_ms),
            message: Message::from_wire(message),
        }
    }
}

/// The outcome of [`Client::ack_and_receive`] or [`Client::ack_and_receive_with`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AckedAndReceived {
    /// A result for each receipt, in order.
    pub acked: Vec<Result<Acked>>,
    /// The newly leased messages.
    pub deliveries: Vec<Delivery>,
    /// For each receipt, in order, why its [result](Ack::result) was not stored.
    pub result_errors: Vec<Option<Error>>,
}

impl Client {
    /// Leases ready messages. It returns as soon as it has one, or with none when the wait is over.
    ///
    /// This is safe to drop, as in a `select!`: the poll is cancelled, and messages that were on
    /// their way are released without using an attempt. Messages in a reply that is lost with its
    /// connection come back when their leases run out.
    pub async fn receive(&self, queue: &str, options: ReceiveOptions) -> Result<Vec<Delivery>> {
        Ok(self.ack_and_receive(queue, [], options).await?.deliveries)
    }

    /// Acks messages and receives more from the same queue, in one round trip.
    ///
    /// The acks take effect at once, though their results come only when the wait is over. If the
    /// call fails or is dropped, pass the same receipts again.
    ///
    /// ```no_run
    /// # use std::time::Duration;
    /// # use leaseq_client::{Client, ReceiveOptions};
    /// # async fn example(client: Client) -> leaseq_client::Result<()> {
    /// let options = ReceiveOptions::new().max(100).wait(Duration::from_secs(20));
    /// let mut done = Vec::new();
    /// loop {
    ///     let next = client.ack_and_receive("clicks", done.drain(..), options).await?;
    ///     for delivery in next.deliveries {
    ///         println!("{:?}", delivery.message.body);
    ///         done.push(delivery.receipt);
    ///     }
    /// }
    /// # }
    /// ```
    pub async fn ack_and_receive(
        &self,
        queue: &str,
        receipts: impl IntoIterator<Item = Receipt>,
        options: ReceiveOptions,
    ) -> Result<AckedAndReceived> {
        self.ack_and_receive_with(queue, receipts.into_iter().map(Ack::new), options).await
    }

    /// Like [`ack_and_receive`](Self::ack_and_receive), with [results](Ack::result).
    pub async fn ack_and_receive_with(
        &self,
        queue: &str,
        acks: impl IntoIterator<Item = Ack>,
        options: ReceiveOptions,
    ) -> Result<AckedAndReceived> {
        let (outcomes, deliveries) = self.poll(queue, acks, options, None).await?;
        let result_errors = outcomes.iter().map(|it| it.clone().ok()?.result_error).collect();
        let acked = outcomes.into_iter().map(|outcome| outcome.map(Acked::from)).collect();
        Ok(AckedAndReceived { acked, deliveries, result_errors })
    }

    /// `stop` ends the wait early. Unlike a dropped call, this one still gets its reply, so a process
    /// that is about to exit knows what it has leased.
    pub(crate) async fn poll(
        &self,
        queue: &str,
        acks: impl IntoIterator<Item = Ack>,
        options: ReceiveOptions,
        stop: Option<&CancellationToken>,
    ) -> Result<(Vec<Result<AckOutcome>>, Vec<Delivery>)> {
        check_wait(options.wait)?;
        let max_result_bytes = self.max_body_bytes();
        let mut acks = acks.into_iter().map(|ack| ack.into_wire(max_result_bytes)).collect();
        let (receipts, results) = ack::unzip(split_off_frame(&mut acks));
        let earlier = acks.into_iter().map(Ok).collect();
        let mut acked =
            self.call_in_frames(queue, earlier, ack::to_call, AckOutcome::from_wire).await;

        let receipt_count = receipts.len();
        let call = Call::Receive(wire::Receive {
            queue: queue.to_owned(),
            max_messages: options.max.clamp(1, limits::BATCH) as u32,
            wait_ms: millis(options.wait),
            visibility_timeout_ms: options.visibility_timeout.map(millis),
            ack: receipts,
            in_runs: false,
            results,
        });
        let received = match self.connection.call_until(call, stop).await? {
            Reply::Received(received) if received.acked.len() == receipt_count => received,
            _ => return Err(unexpected_reply()),
        };
        acked.extend(
            received.acked.into_iter().map(|ack| succeeded(ack).map(AckOutcome::from_wire)),
        );
        let deliveries = received.messages.into_iter().map(Delivery::from_wire).collect();
        Ok((acked, deliveries))
    }
}
