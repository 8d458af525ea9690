//! Shorthand for the calls that nearly every test makes.

use std::fmt::Debug;

use leaseq_client::{
    Client, Delivery, ErrorCode, NewMessage, PeekOptions, Peeked, QueueStats, ReceiveOptions,
};

use super::PATIENCE;

/// Each of these panics if the broker refuses it.
pub trait Calls {
    /// Sends every message.
    async fn fill(&self, queue: &str, messages: impl IntoIterator<Item = impl Into<NewMessage>>);

    /// Waits for one message, and leases it.
    async fn lease(&self, queue: &str) -> Delivery;

    /// Leases what is ready now.
    async fn lease_ready(&self, queue: &str) -> Vec<Delivery>;

    /// Every message in any state, oldest first.
    async fn contents(&self, queue: &str) -> Vec<Peeked>;

    /// The bodies of [`Calls::contents`], as text.
    async fn bodies(&self, queue: &str) -> Vec<String>;

    /// A queue's figures. Every look at them also asserts that the ledger balances.
    async fn stats(&self, queue: &str) -> QueueStats;
}

impl Calls for Client {
    async fn fill(&self, queue: &str, messages: impl IntoIterator<Item = impl Into<NewMessage>>) {
        for sent in self.send_batch(queue, messages).await {
            sent.unwrap();
        }
    }

    async fn lease(&self, queue: &str) -> Delivery {
        let deliveries = self.receive(queue, ReceiveOptions::new().wait(PATIENCE)).await;
        deliveries.unwrap().pop().expect("a message arrives")
    }

    async fn lease_ready(&self, queue: &str) -> Vec<Delivery> {
        self.receive(queue, ReceiveOptions::new().max(1000)).await.unwrap()
    }

    async fn contents(&self, queue: &str) -> Vec<Peeked> {
        let (mut all, mut cursor) = (Vec::new(), None);
        loop {
            let page = self.peek(queue, PeekOptions::new().max(1000).after(cursor)).await.unwrap();
            all.extend(page.messages);
            cursor = page.next;
            if cursor.is_none() {
                return all;
            }
        }
    }

    async fn bodies(&self, queue: &str) -> Vec<String> {
        let text = |peeked: Peeked| String::from_utf8(peeked.message.body.into()).unwrap();
        self.contents(queue).await.into_iter().map(text).collect()
    }

    async fn stats(&self, queue: &str) -> QueueStats {
        let stats = self.queue(queue).await.unwrap().stats;
        let ledger = stats.ledger;
        let stored = stats.ready + stats.leased + stats.delayed + stats.held;
        let gone =
            ledger.acked + ledger.moved_out + ledger.dropped + ledger.expired + ledger.purged;
        assert_eq!(ledger.accepted + ledger.moved_in, stored + gone, "{queue}: {stats:?}");
        stats
    }
}

/// The code of a call that must have failed.
#[track_caller]
pub fn refusal(result: leaseq_client::Result<impl Debug>) -> ErrorCode {
    result.expect_err("the call is refused").code()
}
