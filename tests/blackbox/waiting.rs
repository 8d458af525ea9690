//! Receives that wait for a message, and sends that wait for room.

use futures_util::FutureExt;
use leaseq_client::{ErrorCode, ReceiveOptions, Setting};
use leaseq_proto::wire::{self, Call};
use tokio::io::AsyncWriteExt;

use crate::harness::*;

const CANCEL: Call = Call::Cancel(wire::Cancel {});

fn send(body: &'static str, wait_ms: u64) -> Call {
    let messages = vec![wire::NewMessage { body: body.into(), ..Default::default() }];
    Call::Send(wire::Send { queue: "jobs".into(), messages, wait_ms, identity: None })
}

/// A connection whose call 2 is a send that waits in line at the full queue.
async fn blocked_producer(broker: &Broker, body: &'static str) -> Wire {
    let mut wire = Wire::greeted(broker).await;
    wire.send(2, send(body, 300_000)).await;
    // Sends are taken in order, so the refusal of a later one proves that it is in line.
    wire.send(3, send("impatient", 0)).await;
    assert_eq!(wire.results(3).await, ["queue_full"]);
    wire
}

/// A connection whose call 2 is a poll that waits in line.
async fn idle_worker(broker: &Broker) -> Wire {
    let mut wire = Wire::greeted(broker).await;
    wire.poll(2, "jobs").await;
    wire
}

#[tokio::test]
async fn polls_are_served_in_turn() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let workers = [idle_worker(&broker).await, idle_worker(&broker).await];

    for (mut worker, body) in workers.into_iter().zip(["first", "second"]) {
        client.fill("jobs", [body]).await;
        assert_eq!(worker.received(2).await[0].body, body);
    }
}

#[tokio::test]
async fn a_worker_that_exits_in_mid_poll_takes_no_message() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await;
    let mut leaver = idle_worker(&broker).await;
    let mut stayer = idle_worker(&broker).await;

    // Closing one half shows when the broker has noticed: it then closes the other.
    leaver.0.shutdown().await?;
    while leaver.next().await.is_some() {}
    client.send("jobs", "work").await?;

    assert_eq!(stayer.received(2).await[0].receive_count, 1);
    Ok(())
}

#[tokio::test]
async fn a_cancelled_poll_ends_empty_and_takes_no_message() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let mut worker = idle_worker(&broker).await;

    worker.send(2, CANCEL).await;

    assert_eq!(worker.received(2).await, []);
    client.send("jobs", "work").await?;
    assert_eq!(client.stats("jobs").await.ready, 1);
    Ok(())
}

#[tokio::test]
async fn deleting_a_queue_ends_its_polls() -> Result {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    let mut worker = idle_worker(&broker).await;

    client.delete_queue("jobs").await?;

    assert_eq!(worker.error(2).await.code(), ErrorCode::QueueNotFound);
    Ok(())
}

#[tokio::test]
async fn sends_get_room_in_turn_and_a_cancelled_one_gives_up_its_place() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [Setting::MaxMessages(Some(1))]).await;
    client.send("jobs", "first").await?;
    let mut second = blocked_producer(&broker, "second").await;
    let mut quitter = blocked_producer(&broker, "never").await;
    let mut third = blocked_producer(&broker, "third").await;

    quitter.send(2, CANCEL).await;
    assert_eq!(quitter.results(2).await, ["queue_full"]);

    for body in ["first", "second", "third"] {
        let job = client.lease("jobs").await;
        assert_eq!(job.message.body, body);
        client.ack("jobs", &job.receipt).await?;
    }
    assert_eq!(second.results(2).await, ["ok"]);
    assert_eq!(third.results(2).await, ["ok"]);
    assert_eq!(client.stats("jobs").await.ledger.accepted, 3);
    Ok(())
}

#[tokio::test]
async fn a_waiting_send_holds_up_no_ack_on_its_connection() -> Result {
    let (broker, client) = Broker::with_queue("jobs", [Setting::MaxMessages(Some(1))]).await;
    let client_of_both = broker.client().await;
    client.send("jobs", "first").await?;
    let receipt = client.lease("jobs").await.receipt;

    let (sent, acked) = tokio::join!(
        client_of_both.send_waiting("jobs", "second", PATIENCE),
        client_of_both.ack("jobs", &receipt),
    );

    sent.and(acked)?;
    assert_eq!(client.bodies("jobs").await, ["second"]);
    Ok(())
}

#[tokio::test]
async fn messages_that_arrived_but_were_never_taken_are_released() {
    let (_broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await;
    client.fill("jobs", ["unwanted"]).await;
    let mut receive = Box::pin(client.receive("jobs", ReceiveOptions::new()));
    assert!((&mut receive).now_or_never().is_none());
    until("the lease", async || client.stats("jobs").await.leased == 1).await;
    // Once the reply to a later commit has come through, so has the delivery.
    client.fill("jobs.dlq", ["later"]).await;

    drop(receive);

    assert_eq!(client.lease("jobs").await.message.receive_count, 1);
}
