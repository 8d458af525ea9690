//! What a follower was told stays true, and its wait goes on, through crashes and failovers.

use std::time::SystemTime;

use leaseq_client::{MessageKey, Peeked, Receipt, Unique};

use super::*;

/// A message at each step at which it has something to lose.
struct Jobs {
    acked: Peeked,
    cancelled: Peeked,
    running: (MessageId, Receipt),
    rescheduled: (MessageId, SystemTime),
}

impl Jobs {
    async fn prepare(client: &Client) -> Result<Self> {
        let acked = send(client, NewMessage::new("acked").idempotency_key("once")).await;
        finish(client, "result").await;
        let cancelled = send(client, "cancelled").await;
        client.cancel("jobs", cancelled).await?;

        let running = send(client, "running").await;
        let receipt = client.lease("jobs").await.receipt;
        client.extend_with("jobs", &receipt, HOUR, Some("half")).await?;
        client.cancel("jobs", running).await?;

        let later = send(client, NewMessage::new("later").unique(Unique::new("key"))).await;
        let due_at = client.reschedule("jobs", later, SystemTime::now() + HOUR).await?.due_at;
        Ok(Self {
            acked: client.get("jobs", acked).await?,
            cancelled: client.get("jobs", cancelled).await?,
            running: (running, receipt),
            rescheduled: (later, due_at),
        })
    }

    async fn assert_unchanged(&self, client: &Client) -> Result {
        assert_eq!(
            client.get("jobs", MessageKey::IdempotencyKey("once".into())).await?,
            self.acked
        );
        assert_eq!(client.get("jobs", self.cancelled.message.id).await?, self.cancelled);
        let running = client.get("jobs", self.running.0).await?;
        assert!(running.cancel_requested && running.message.progress.unwrap() == "half");
        assert!(client.extend_with("jobs", &self.running.1, HOUR, None).await?.cancel_requested);
        let later = client.get("jobs", MessageKey::UniqueKey("key".into())).await?;
        assert_eq!((later.message.id, later.due_at.unwrap()), self.rescheduled);
        assert_eq!(client.stats("jobs").await.finished, 2);
        Ok(())
    }
}

#[tokio::test]
async fn results_progress_cancels_and_due_times_outlive_a_crash_and_a_restart() -> Result {
    let (mut broker, client) = with_retention().await;
    let jobs = Jobs::prepare(&client).await?;

    broker.crash().await;
    jobs.assert_unchanged(&client).await?;
    broker.restart().await;
    jobs.assert_unchanged(&client).await
}

#[tokio::test]
async fn they_outlive_the_leader_and_a_wait_moves_to_the_next() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    client.update_queue("jobs", [RETAINED]).await?;
    let jobs = Jobs::prepare(&client).await?;
    let (leader, (running, receipt)) = (cluster.leader().await, &jobs.running);

    let found = while_waiting(&client, client.wait("jobs", *running, HOUR), async {
        cluster.nodes[leader].kill().await;
        jobs.assert_unchanged(&client).await.unwrap();
        client.release("jobs", receipt, Duration::ZERO).await.unwrap();
    });

    assert_eq!(found.await?.state, MessageState::Cancelled);
    Ok(())
}

#[tokio::test]
async fn await_rides_out_a_crash_and_a_restart() {
    let (mut broker, client) = with_retention().await;
    let sender = Process::spawn(&mut broker.command("send jobs job --await 1h"));
    let receipt = client.lease("jobs").await.receipt;

    broker.crash().await;
    broker.restart().await;
    client.ack_with("jobs", Ack::new(receipt).result("done")).await.unwrap();

    assert_eq!(sender.exit().await.ok(), "done");
    assert_eq!(client.stats("jobs").await.ledger.accepted, 1);
}

#[tokio::test]
async fn a_wait_outlasts_an_outage_that_is_longer_than_a_call_may_take() -> Result {
    let (mut broker, client) = with_retention().await;
    send(&client, NewMessage::new("job").idempotency_key("once")).await;
    let hasty = Client::builder().timeout(2 * SECOND).connect(&broker.url()).await?;
    let key = || MessageKey::IdempotencyKey("once".into());
    broker.kill().await;

    let (found, ()) = join!(biased; hasty.wait("jobs", key(), HOUR), async {
        assert!(hasty.get("jobs", key()).await.unwrap_err().is_retryable());
        broker.start().await;
        finish(&client, "done").await;
    });

    assert_eq!(found?.into_result()?, "done");
    Ok(())
}

#[tokio::test]
async fn a_time_that_passes_in_downtime_is_due_when_the_broker_is_back() -> Result {
    let (mut broker, client) = with_retention().await;
    let id = send(&client, NewMessage::new("job").at(SystemTime::now() + 3 * SECOND)).await;

    broker.kill().await;
    tokio::time::sleep(3 * SECOND).await;
    broker.start().await;

    assert_eq!(client.lease_ready("jobs").await[0].message.id, id);
    Ok(())
}
