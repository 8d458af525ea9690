//! `leaseq cancel`, in each state that a message can be in.

use leaseq_client::{ErrorCode, Unique};
use serde_json::json;

use super::*;
use crate::{cli::assert_has, temporary};

#[tokio::test]
async fn a_waiting_message_is_removed_at_once_and_counted_as_purged() {
    let (broker, client) = with_retention().await;
    let ready = send(&client, "ready").await;
    let delayed = send(&client, NewMessage::new("delayed").delay(HOUR)).await;
    let unique = send(&client, NewMessage::new("unique").unique(Unique::new("u"))).await;
    let keyed = send(&client, NewMessage::new("keyed").idempotency_key("k")).await;
    send(&client, "stays").await;

    let printed = broker.cli(&format!("cancel jobs {ready} {delayed}")).await.ok();
    assert_eq!(printed, format!("cancelled {ready}\ncancelled {delayed}\n"));
    for (key, id) in [("--unique-key u", unique), ("--idempotency-key k", keyed)] {
        let cancelled = broker.cli(&format!("cancel jobs {key} --json")).await.object();
        assert_eq!(cancelled, json!({ "id": id.to_string(), "running": false }));
    }

    broker.cli(&format!("cancel jobs {ready}")).await.ok();
    assert_eq!(state(&client, delayed).await, MessageState::Cancelled);
    assert_eq!(client.bodies("jobs").await, ["stays"]);
    assert_eq!(client.stats("jobs").await.ledger.purged, 4);
}

#[tokio::test]
async fn an_id_that_cannot_be_cancelled_fails_alone() {
    let (broker, client) = with_retention().await;
    let (acked, ready) = (send(&client, "a").await, send(&client, "b").await);
    finish(&client, "done").await;

    let exit = broker.cli(&format!("cancel jobs {acked} ffffffffffffffff {ready}")).await;

    exit.failed(&format!("{acked}: message_ended")).failed("ffffffffffffffff: message_not_found");
    assert_eq!(exit.failed("2 of 3").stdout, format!("cancelled {ready}\n"));
    assert_eq!(state(&client, acked).await, MessageState::Acked);
    broker.cli(&format!("cancel jbos {acked} {ready}")).await.failed("queue_not_found");
}

#[tokio::test]
async fn a_running_message_is_marked_keeps_its_slot_and_may_still_be_acked() -> Result {
    let (broker, client) = with_retention().await;
    client.update_queue("jobs", [Setting::MaxLeased(Some(1))]).await?;
    let id = send(&client, "running").await;
    send(&client, "next").await;
    let receipt = client.lease("jobs").await.receipt;

    assert_eq!(broker.cli(&format!("cancel jobs {id} --json")).await.object()["running"], true);

    let marked = broker.cli(&format!("get jobs {id} --json")).await.object();
    assert_has(&marked, json!({ "state": "leased", "cancel_requested": true }));
    assert!(client.extend_with("jobs", &receipt, HOUR, None).await?.cancel_requested);
    assert!(client.lease_ready("jobs").await.is_empty());
    client.ack_with("jobs", Ack::new(receipt).result("done")).await?;
    assert_eq!(client.handle("jobs", id).result(Duration::ZERO).await?, "done");
    assert_eq!(client.lease("jobs").await.message.body, "next");
    Ok(())
}

#[tokio::test]
async fn any_other_end_of_a_cancelled_lease_is_cancelled_with_no_retry() -> Result {
    let (_broker, _home, client) = temporary::with_jobs([RETAINED]).await;
    client.fill("jobs", ["nacked", "failed for good", "released", "ran out"]).await;
    let leases = client.lease_ready("jobs").await;
    for lease in &leases {
        assert!(client.cancel("jobs", lease.message.id).await?.running);
    }

    client.nack("jobs", &leases[0].receipt, Nack::new("no")).await?;
    client.nack("jobs", &leases[1].receipt, Nack::new("never").permanent()).await?;
    client.release("jobs", &leases[2].receipt, Duration::ZERO).await?;
    client.advance_clock(10 * MINUTE).await?;

    for lease in &leases {
        assert_eq!(state(&client, lease.message.id).await, MessageState::Cancelled);
    }
    assert_eq!(client.stats("jobs").await.ledger.purged, 4);
    assert_eq!(client.bodies("jobs.dlq").await, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_dead_letter_or_a_held_message_that_is_cancelled_is_not_redriven() -> Result {
    let (broker, client) = with_retention().await;
    client.update_queue("jobs.dlq", [Setting::MaxMessages(Some(1))]).await?;
    let (dead, held) = (send(&client, "dead").await, send(&client, "held").await);
    dead_letter(&client, "poison").await;
    dead_letter(&client, "poison").await;
    assert_eq!(state(&client, held).await, MessageState::Held);

    for id in [held, dead] {
        broker.cli(&format!("cancel jobs {id}")).await.ok();
        assert_eq!(state(&client, id).await, MessageState::Cancelled);
    }

    assert_eq!(broker.cli("redrive jobs.dlq --json").await.object()["total"], 0);
    assert_eq!(client.bodies("jobs").await, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_handle_reschedules_and_cancels_the_message_that_replaced_its_own() -> Result {
    let (_broker, client) = with_retention().await;
    let version = || NewMessage::new("job").unique(Unique::new("key").replace());
    let handle = client.handle("jobs", send(&client, version()).await);
    send(&client, version()).await;
    let third = send(&client, version()).await;
    assert_eq!(refusal(client.cancel("jobs", handle.id()).await), ErrorCode::MessageEnded);

    assert_eq!(handle.reschedule(HOUR).await?.id, third);
    let fourth = send(&client, version()).await;
    assert_eq!(handle.cancel().await?.id, fourth);

    assert_eq!(handle.status().await?.state, MessageState::Cancelled);
    assert_eq!(refusal(handle.reschedule(HOUR).await), ErrorCode::MessageEnded);
    Ok(())
}
