//! Cancelling a flow.

use leaseq_client::{Cancelled, Job, Worker};
use serde_json::json;

use super::*;
use crate::cli::assert_has;

#[tokio::test]
async fn a_cancel_removes_waiting_members_and_drops_the_follow_ups_of_running_ones() -> Result {
    let (_process, broker, client) = start().await;
    let id = client.create_flow(new_flow()).await?.id;
    client.fill("jobs", vec![NewMessage::new("member").flow(id); 3]).await;
    client.fill("jobs", ["no member"]).await;
    dead_letter_next(&client).await;
    let running = client.lease("jobs").await.receipt;

    let cancel = async || broker.cli(&format!("flow cancel {id} --json")).await.object();
    assert_has(&cancel().await, json!({ "state": "cancelling", "pending": 1, "failed": 2 }));
    broker.cli(&format!("send jobs late --flow {id}")).await.failed("flow_sealed");
    let acked = broker.cli(&format!("ack jobs {running} --send jobs=next --json")).await.object();

    assert_has(&acked, json!({ "sent": [], "duplicate": false, "flow_cancelled": true }));
    assert_eq!(outcome(&client, id).await, "cancelled=true failed=2 succeeded=1");
    assert_has(&cancel().await, json!({ "state": "cancelled" }));
    assert_eq!(client.bodies("jobs").await, ["no member"]);
    assert!(client.contents("jobs.dlq").await.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_worker_knows_its_jobs_flow_and_is_told_of_the_cancel() -> Result {
    let (_process, _broker, client) = start().await;
    let (id, canceller) = (sealed(&client, new_flow(), 1).await, client.clone());

    let handler = move |job: Job| {
        let client = canceller.clone();
        async move {
            client.cancel_flow(job.flow().unwrap()).await?;
            assert_eq!(job.cancelled().await, Cancelled::Requested);
            Ok(())
        }
    };
    let worker = Worker::new("jobs").client(client.clone()).until_empty();
    patiently("the worker", worker.run(handler)).await?;

    assert_eq!(outcome(&client, id).await, "cancelled=true failed=1 succeeded=0");
    Ok(())
}

#[tokio::test]
async fn a_cancel_reaches_the_flows_within_and_only_the_outermost_closes() -> Result {
    let (_process, _broker, client) = start().await;
    let parent = client.create_flow(new_flow()).await?.id;
    let child = sealed(&client, new_flow().parent(parent), 3000).await;

    client.cancel_flow(parent).await?;

    assert_eq!(client.stats("jobs").await.ready, 0);
    assert_eq!(outcome(&client, parent).await, "cancelled=true failed=1 succeeded=0");
    assert_eq!(client.flow(child).await?.state, FlowState::Cancelled);
    assert_eq!(client.stats("done").await.ledger.accepted, 1);
    Ok(())
}

#[tokio::test]
async fn a_flow_that_has_completed_cannot_be_cancelled() {
    let (_process, broker, client) = start().await;
    let id = sealed(&client, new_flow(), 0).await;
    until_state(&client, id, FlowState::Completed).await;

    broker.cli(&format!("flow cancel {id}")).await.failed("flow_ended");
}
