//! The API on a node that does not lead.

use super::*;

#[tokio::test]
async fn a_follower_passes_on_large_bodies_waits_refusals_and_hanging_up() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let (leads, node) = (&cluster.nodes[leader], &cluster.nodes[follower]);
    let (poll, large) = ("POST /queues/jobs/receive?wait=5m", "x".repeat(MIB));

    let abandoned = begin(node, poll, b"").await?;
    until_waiting(leads, true).await;
    drop(abandoned);
    until_waiting(leads, false).await;
    let waiting = begin(node, poll, b"").await?;
    send(node, "", &large).await;
    let message = finish(waiting).await?.1["messages"][0].take();
    assert!(message["body"] == large && message["receive_count"] == 1);

    let too_large = refused(node, "POST /queues/jobs/messages", large.repeat(20)).await;
    assert_mentions(&too_large, "413 message_too_large");
    assert_mentions(&refused(node, "GET /nothing", "").await, "404 unsupported: there is no call");
    let foreign = api(node, "GET /queues", &[("origin", "http://evil.example")], "").await;
    assert_mentions(&describe(foreign), "403 forbidden");
    let (status, backup) = finish_raw(begin(node, "POST /backup", b"").await?).await?;
    assert!(status == 200 && backup.len() > MIB);

    let waiting = begin(node, poll, b"").await?;
    until_waiting(leads, true).await;
    cluster.nodes[follower].stop().await;
    assert_mentions(&describe(finish(waiting).await?), "503 unavailable");
    assert_eq!(client.stats("jobs").await.ledger.accepted, 1);
    Ok(())
}

#[tokio::test]
async fn a_wait_whose_leader_crashes_is_told_to_retry() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let get = format!("GET /queues/jobs/messages/{}?wait=5m", client.send("jobs", "a").await?.id);
    let waiting = begin(&cluster.nodes[follower], &get, b"").await?;
    let is_waiting = async || {
        cluster.nodes[leader].metrics().await.find(r#"leaseq_queue_waiting_gets{queue="jobs"}"#)
            == Some(1.0)
    };
    until("the get to wait", is_waiting).await;

    cluster.nodes[leader].kill().await;

    assert_mentions(&describe(finish(waiting).await?), "503 unavailable");
    Ok(())
}

#[tokio::test]
async fn nodes_are_shown_removed_and_added_and_shown_also_without_a_leader() -> Result {
    let (mut cluster, _) = Cluster::with_jobs().await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let (node, third) = (&cluster.nodes[follower], 3 - leader - follower);

    assert_eq!(ok(node, "GET /cluster", "").await["nodes"][leader]["role"], "leader");
    let address = json!({ "address": cluster.nodes[third].port.to_string() });
    let same = ok(node, &format!("PUT /cluster/nodes/{third}"), &address).await;
    assert_eq!(same["nodes"][third]["address"], address["address"]);
    let smaller = ok(node, &format!("DELETE /cluster/nodes/{third}"), "").await;
    assert_eq!(smaller["nodes"].as_array().unwrap().len(), 2);

    cluster.nodes[leader].kill().await;
    let node = &cluster.nodes[follower];
    let own_view = async || api(node, "GET /cluster", &[], "").await.1["answered_by"] == follower;
    until("the node to answer by itself", own_view).await;
    assert_mentions(&refused(node, "GET /queues", "").await, "503 unavailable");
    Ok(())
}
