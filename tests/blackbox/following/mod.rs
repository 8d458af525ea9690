//! Following one message, from the client and the command line, to each of its ends.

mod cancelling;
mod due_times;
mod getting;
mod outages;
mod retention;
mod waiting;

use std::time::Duration;

use leaseq_client::{Ack, Client, MessageId, MessageState, Nack, NewMessage, Setting};
use tokio::join;

use crate::harness::*;

const RETAINED: Setting = Setting::Retention(Some(HOUR));
/// No lease runs out unless a test wants it to.
const LONG_LEASES: Setting = Setting::VisibilityTimeout(HOUR);
const MINUTE: Duration = Duration::from_secs(60);

/// A broker with the queue `jobs`, which keeps its finished messages.
async fn with_retention() -> (Broker, Client) {
    Broker::with_queue("jobs", [RETAINED, LONG_LEASES]).await
}

async fn send(client: &Client, message: impl Into<NewMessage>) -> MessageId {
    client.send("jobs", message).await.unwrap().id
}

async fn state(client: &Client, id: MessageId) -> MessageState {
    client.get("jobs", id).await.unwrap().state
}

/// Leases the next message, and acks it with this result.
async fn finish(client: &Client, result: impl AsRef<[u8]>) {
    let ack = Ack::new(client.lease("jobs").await.receipt).result(result.as_ref().to_vec());
    client.ack_with("jobs", ack).await.unwrap();
}

/// Leases the next message, and fails it for good.
async fn dead_letter(client: &Client, reason: &str) {
    let receipt = client.lease("jobs").await.receipt;
    client.nack("jobs", &receipt, Nack::new(reason).permanent()).await.unwrap();
}

/// Starts a wait of `client`, and runs `meanwhile` once the broker has it.
async fn while_waiting<T>(
    client: &Client,
    wait: impl Future<Output = T>,
    meanwhile: impl Future<Output = ()>,
) -> T {
    let then = async {
        // The first call may overtake the wait, but is written together with it.
        for _ in 0..2 {
            client.queues().await.unwrap();
        }
        meanwhile.await;
    };
    patiently("the wait", async { join!(biased; wait, then).0 }).await
}
