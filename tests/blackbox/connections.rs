//! Connections that go silent or lose replies.

use leaseq_client::{Client, ErrorCode, Filter};
use leaseq_proto::{VERSION, wire::Reply};

use crate::harness::*;

/// A client whose next reply is sure to be to a call, and not to a heartbeat.
async fn quiet_client(proxy: &Proxy) -> Result<Client> {
    Ok(Client::builder().heartbeat(60 * SECOND).connect(&proxy.url).await?)
}

#[tokio::test]
async fn both_ends_notice_a_frozen_proxy_and_the_client_reconnects() -> Result {
    let (broker, producer) = Broker::with_queue("jobs", []).await;
    let proxy = Proxy::to(&broker).await;
    let worker = Client::builder().heartbeat(SECOND / 2).connect(&proxy.url).await?;

    proxy.cause(Fault::Freeze);
    let send = async {
        proxy.played_out().await;
        producer.send("jobs", "after the freeze").await
    };
    let (delivery, sent) = tokio::join!(worker.lease("jobs"), send);

    assert_eq!((delivery.message.id, delivery.message.receive_count), (sent?.id, 1));
    Ok(())
}

#[tokio::test]
async fn a_send_whose_reply_is_lost_is_stored_once() -> Result {
    let (broker, _) = Broker::with_queue("jobs", []).await;
    let proxy = Proxy::to(&broker).await;
    let client = quiet_client(&proxy).await?;

    proxy.cause(Fault::LoseReply);
    let sent = client.send("jobs", "charge 4711").await?;
    proxy.played_out().await;

    let stored = client.contents("jobs").await;
    assert_eq!(Vec::from_iter(stored.iter().map(|peeked| peeked.message.id)), [sent.id]);
    Ok(())
}

#[tokio::test]
async fn an_ack_whose_reply_is_lost_succeeds_as_a_repeat_and_sends_its_follow_up_once() -> Result {
    let (broker, _) = Broker::with_queue("jobs", []).await;
    let proxy = Proxy::to(&broker).await;
    let client = quiet_client(&proxy).await?;
    client.send("jobs", "step 1").await?;
    let receipt = client.lease("jobs").await.receipt;

    proxy.cause(Fault::LoseReply);
    let outcome = client.ack_and_send("jobs", &receipt, [("jobs", "step 2")]).await?;

    assert!(outcome.acked.duplicate);
    assert_eq!(client.bodies("jobs").await, ["step 2"]);
    Ok(())
}

#[tokio::test]
async fn a_purge_whose_reply_is_lost_says_that_its_outcome_is_unknown() -> Result {
    let (broker, _) = Broker::with_queue("jobs", []).await;
    let proxy = Proxy::to(&broker).await;
    let client = quiet_client(&proxy).await?;

    proxy.cause(Fault::LoseReply);

    assert_eq!(refusal(client.purge("jobs", Filter::all()).await), ErrorCode::OutcomeUnknown);
    Ok(())
}

#[tokio::test]
async fn the_heartbeat_asked_for_is_brought_within_bounds() {
    let broker = Broker::running().await;
    for (asked, given) in [(0, 5_000), (1, 100), (2_500, 2_500), (u64::MAX, 60_000)] {
        let reply = Wire::open(&broker).await.hello(VERSION, asked).await;
        assert!(matches!(&reply, Reply::Welcome(it) if it.heartbeat_ms == given), "{reply:?}");
    }
}

#[tokio::test]
async fn a_client_from_the_future_is_offered_this_version() {
    let broker = Broker::running().await;
    let reply = Wire::open(&broker).await.hello(VERSION + 1, 0).await;
    assert!(matches!(&reply, Reply::Welcome(it) if it.version == VERSION), "{reply:?}");
}
