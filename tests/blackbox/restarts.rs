//! What a restart keeps: order, counters, leases, delays, keys and redrives.

use std::time::Instant;

use leaseq_client::{
    ErrorCode, Nack, NewMessage, Rate, ReceiveOptions, RedriveOptions, RedriveState, Setting,
};
use tokio::time::sleep;

use crate::harness::*;

#[tokio::test]
async fn messages_in_every_state_are_the_same_after_a_crash_and_after_a_stop() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await;
    let job = |number| NewMessage::new(format!("job {number}")).header("tenant", "acme");
    client.fill("jobs", (0..3000).map(job)).await;
    client.fill("jobs", [vec![], vec![0xff; MIB]]).await;
    let leased = client.lease_ready("jobs").await;
    client.ack("jobs", &leased[0].receipt).await?;
    client.nack("jobs", &leased[1].receipt, Nack::new("busy").delay(HOUR)).await?;
    client.nack("jobs", &leased[2].receipt, Nack::new("bad").detail("row 7").permanent()).await?;
    let everything = async || {
        let ledger = client.stats("jobs").await.ledger;
        (ledger, client.contents("jobs").await, client.contents("jobs.dlq").await)
    };
    let before = everything().await;

    broker.crash().await;
    assert!(everything().await == before, "replaying the journal changed something");
    broker.restart().await;
    assert!(everything().await == before, "loading the checkpoint changed something");
    assert_eq!(client.lease("jobs").await.message.body, "job 1000");
    Ok(())
}

#[tokio::test]
async fn a_lease_outlasts_an_outage_longer_than_itself() -> Result {
    let lease = 5 * SECOND;
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "long job").await?;
    let running = client.receive("jobs", ReceiveOptions::new().visibility_timeout(lease)).await?;

    broker.kill().await;
    sleep(lease + SECOND).await;
    broker.start().await;

    let other_worker = broker.client().await;
    assert_eq!(other_worker.lease_ready("jobs").await, []);
    assert!(!client.ack("jobs", &running[0].receipt).await?.duplicate);
    Ok(())
}

#[tokio::test]
async fn a_delayed_message_is_never_early_for_a_restart() -> Result {
    let delay = 4 * SECOND;
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    let sent = Instant::now();
    client.send("jobs", NewMessage::new("next month").delay(30 * 24 * HOUR)).await?;
    client.send("jobs", NewMessage::new("soon").delay(delay)).await?;

    broker.crash().await;
    broker.restart().await;

    let soon = client.lease("jobs").await;
    // Each run of the broker rounds its clock to the millisecond.
    assert!(sent.elapsed() + SECOND / 100 >= delay, "it came after {:?}", sent.elapsed());
    assert_eq!((&soon.message.body[..], soon.message.receive_count), (&b"soon"[..], 1));
    assert_eq!(client.lease_ready("jobs").await, []);
    assert_eq!(client.stats("jobs").await.delayed, 1);
    Ok(())
}

#[tokio::test]
async fn a_last_lease_that_ends_unwatched_after_a_crash_reaches_the_dead_letter_queue() -> Result {
    let settings = [Setting::MaxReceiveCount(Some(1)), Setting::VisibilityTimeout(SECOND)];
    let (mut broker, client) = Broker::with_queue("jobs", settings).await;
    let sent = client.send("jobs", "poison").await?;
    client.lease("jobs").await;

    broker.crash().await;

    let dead = client.lease("jobs.dlq").await.message;
    assert_eq!((dead.id, &*dead.failures[0].reason), (sent.id, "lease_expired"));
    assert_eq!(client.contents("jobs").await, []);
    Ok(())
}

#[tokio::test]
async fn an_idempotency_key_and_a_receipt_are_remembered_after_the_ack_and_a_restart() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", [Setting::IdempotencyWindow(HOUR)]).await;
    let charge = NewMessage::new("charge 4711").idempotency_key("order-4711");
    let first = client.send("jobs", charge.clone()).await?;
    let receipt = client.lease("jobs").await.receipt;
    client.ack("jobs", &receipt).await?;
    let assert_remembered = async || {
        let again = client.send("jobs", charge.clone()).await.unwrap();
        assert_eq!((again.id, again.duplicate), (first.id, true));
        assert!(client.ack("jobs", &receipt).await.unwrap().duplicate);
        assert_eq!(client.contents("jobs").await, []);
    };

    broker.crash().await;
    assert_remembered().await;
    broker.restart().await;
    assert_remembered().await;
    Ok(())
}

#[tokio::test]
async fn a_receipt_never_matches_a_queue_made_again_after_a_restart() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    client.send("jobs", "old").await?;
    let old = client.lease("jobs").await;
    client.delete_queue("jobs").await?;

    broker.restart().await;
    client.create_queue("jobs", []).await?;
    client.send("jobs", "new").await?;

    assert_ne!(client.lease("jobs").await.message.id, old.message.id);
    assert_eq!(refusal(client.ack("jobs", &old.receipt).await), ErrorCode::StaleReceipt);
    Ok(())
}

#[tokio::test]
async fn a_redrive_goes_on_after_a_crash() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", []).await;
    let jobs: Vec<_> = (0..100).map(|number| format!("job {number}")).collect();
    client.fill("jobs", jobs.clone()).await;
    let receipts = client.lease_ready("jobs").await.into_iter().map(|job| job.receipt);
    client.nack_batch("jobs", receipts, Nack::new("bug").permanent()).await;
    // The bound holds the redrive half way, so that the crash is sure to interrupt it.
    client.update_queue("jobs", [Setting::MaxMessages(Some(50))]).await?;
    client
        .redrive("jobs.dlq", RedriveOptions::new().rate(Rate { count: 200, per: SECOND }))
        .await?;
    let reaches = async |state| client.redrives().await.unwrap()[0].state == state;
    until("the redrive to block", async || reaches(RedriveState::Blocked).await).await;

    broker.crash().await;
    client.update_queue("jobs", [Setting::MaxMessages(None)]).await?;

    until("the redrive to end", async || reaches(RedriveState::Done).await).await;
    assert_eq!(client.bodies("jobs").await, jobs);
    assert_eq!(client.stats("jobs.dlq").await.ledger.moved_out, 100);
    Ok(())
}
