//! A flow's counts, keys and one closing message outlive crashes, failovers and lost replies.

use super::*;

/// Can be run again at any time. Gives the flow, and how many members were new.
async fn fan_out(client: &Client, members: usize) -> Result<(FlowId, usize)> {
    let id = client.create_flow(new_flow().key("night")).await?.id;
    let member =
        |number: usize| NewMessage::new("piece").flow(id).idempotency_key(number.to_string());
    let sent = client.send_batch("jobs", (0..members).map(member)).await;
    Ok((id, sent.into_iter().filter(|it| !it.as_ref().unwrap().duplicate).count()))
}

/// Takes a flow through its life, with an outage after each step.
async fn through_outages(client: &Client, mut outage: impl AsyncFnMut()) -> Result {
    client.create_queue("done", []).await?;
    let (id, _) = fan_out(client, 3).await?;
    ack_next(client, "jobs").await;
    dead_letter_next(client).await;
    let running = client.lease("jobs").await.receipt;

    outage().await;
    assert_eq!(fan_out(client, 4).await?, (id, 1));
    client.seal_flow(id).await?;
    client.ack("jobs", &running).await?;
    ack_next(client, "jobs").await;

    outage().await;
    let flow = client.flow(id).await?;
    assert_eq!((flow.state, flow.succeeded, flow.dead_letters), (FlowState::Sealed, 3, 1));
    client.redrive("jobs.dlq", leaseq_client::RedriveOptions::new()).await?;
    ack_next(client, "jobs").await;

    outage().await;
    assert_eq!(fan_out(client, 4).await?, (id, 0));
    assert_eq!(outcome(client, id).await, "failed=0 succeeded=4");
    Ok(())
}

#[tokio::test]
async fn a_flow_closes_once_through_crashes() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await;
    through_outages(&client, async || broker.crash().await).await
}

#[tokio::test]
async fn a_flow_closes_once_through_restarts() -> Result {
    let (mut broker, client) = Broker::with_queue("jobs", [Setting::VisibilityTimeout(HOUR)]).await;
    through_outages(&client, async || broker.restart().await).await
}

#[tokio::test]
async fn a_flow_closes_once_through_failovers() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    through_outages(&client, async || {
        let leader = cluster.leader().await;
        cluster.nodes[leader].kill().await;
        client.queues().await.unwrap();
        cluster.nodes[leader].spawn();
        cluster.until_whole().await;
    })
    .await
}

#[tokio::test]
async fn a_call_whose_reply_is_lost_succeeds_and_takes_effect_once() -> Result {
    let (_process, broker, direct) = start().await;
    let proxy = Proxy::to(&broker).await;
    let client = Client::connect(&proxy.url).await?;

    let id = proxy.losing_reply(client.create_flow(new_flow())).await?.id;
    proxy.losing_reply(client.send("jobs", NewMessage::new("member").flow(id))).await?;
    proxy.losing_reply(client.seal_flow(id)).await?;
    let receipt = direct.lease("jobs").await.receipt;
    proxy.losing_reply(client.ack_and_send("jobs", &receipt, [("jobs", "next")])).await?;
    proxy.losing_reply(client.cancel_flow(id)).await?;

    assert_eq!(outcome(&direct, id).await, "cancelled=true failed=1 succeeded=1");
    assert_eq!(direct.flows_with_ended().await?.len(), 1);
    Ok(())
}
