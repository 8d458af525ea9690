//! The calls that follow a message, on a broker or in a data format that lacks them.

use std::time::SystemTime;

use leaseq_client::{
    Ack, Client, Delivery, ErrorCode::Unsupported, Filter, MessageId, MessageState, NewMessage,
    Setting, Unique,
};

use crate::{
    harness::*,
    release::{Release::*, *},
};

/// Makes a queue with a leased message and a ready one.
async fn two_messages(client: &Client) -> Result<(Delivery, MessageId)> {
    client.create_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await?;
    client.send("jobs", "running").await?;
    Ok((client.lease("jobs").await, client.send("jobs", "waiting").await?.id))
}

/// The calls that would store something that format 1 has no place for.
async fn assert_new_records_are_refused(client: &Client, running: &Delivery, waiting: MessageId) {
    let soon = SystemTime::now() + HOUR;
    let debounced = NewMessage::new("new").unique(Unique::new("key").debounce(HOUR));
    let refusals = [
        refusal(client.update_queue("jobs", [RETENTION]).await),
        refusal(client.cancel("jobs", waiting).await),
        refusal(client.cancel("jobs", running.message.id).await),
        refusal(client.reschedule("jobs", waiting, HOUR).await),
        refusal(client.reschedule("jobs", waiting, soon).await),
        refusal(client.send("jobs", NewMessage::new("new").at(soon)).await),
        refusal(client.send("jobs", debounced).await),
    ];
    assert_eq!(refusals, [Unsupported; 7]);
    assert_nothing_has_changed(client).await;
}

async fn assert_nothing_has_changed(client: &Client) {
    let states = Vec::from_iter(client.contents("jobs").await.iter().map(|it| it.state));
    assert_eq!(states, [MessageState::Leased, MessageState::Ready]);
}

#[tokio::test]
async fn an_old_broker_is_sent_none_of_them() -> Result {
    let mut broker = Old.broker();
    broker.start().await;
    let client = broker.client().await;
    let (running, waiting) = two_messages(&client).await?;
    let ack = Ack::new(running.receipt.clone()).result("done");

    assert_new_records_are_refused(&client, &running, waiting).await;
    let refusals = [
        refusal(client.get("jobs", waiting).await),
        refusal(client.wait("jobs", waiting, HOUR).await),
        refusal(client.send("jobs", NewMessage::new("new").awaited()).await),
        refusal(client.extend_with("jobs", &running.receipt, HOUR, Some("half")).await),
        refusal(client.ack_with("jobs", ack).await),
        // It would ignore the group, and purge everything.
        refusal(client.purge("jobs", Filter::all().group("other")).await),
        refusal(client.advance_clock(HOUR).await),
    ];
    assert_eq!(refusals, [Unsupported; 7]);
    assert_nothing_has_changed(&client).await;
    Ok(())
}

#[tokio::test]
async fn format_1_stores_none_of_them_and_still_opens_in_the_old_release() -> Result {
    let mut broker = NewKeepingFormat.broker();
    broker.start().await;
    let client = broker.client().await;
    let (running, waiting) = two_messages(&client).await?;

    assert_new_records_are_refused(&client, &running, waiting).await;
    let extended = client.extend_with("jobs", &running.receipt, HOUR, Some("half")).await?;
    assert_eq!(extended.progress_error.unwrap().code(), Unsupported);
    // What only reads works, and so does an ack whose result has nowhere to stay.
    assert_eq!(client.get("jobs", running.message.id).await?.message.progress, None);
    let acked = client.ack_with("jobs", Ack::new(running.receipt).result("done")).await?;
    assert!(acked.result_error.is_some());

    // A kill leaves the commits themselves for the old release to replay.
    broker.kill().await;
    broker.start_as(Old).await;
    assert_eq!(client.bodies("jobs").await, ["waiting"]);
    Ok(())
}

#[tokio::test]
async fn a_cluster_refuses_them_until_its_last_node_is_upgraded() -> Result {
    let mut cluster = Cluster::running([New, New, Old]).await;
    while cluster.leader().await == 2 {
        cluster.restart_as(2, Old).await;
    }
    let client = cluster.client().await;
    let (running, waiting) = two_messages(&client).await?;

    assert_new_records_are_refused(&client, &running, waiting).await;
    assert_mentions(client.cancel("jobs", waiting).await.unwrap_err().message(), "node 2");
    cluster.assert_old_format();

    cluster.restart_as(2, New).await;
    cluster.until_raised().await;
    assert!(client.cancel("jobs", running.message.id).await?.running);
    Ok(())
}
