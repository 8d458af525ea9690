//! Forming a cluster, and changing who belongs to it.

use leaseq_client::{ErrorCode, NodeRole};
use serde_json::json;

use crate::harness::*;

/// Restarts leaders until this node is one.
async fn make_leader(cluster: &mut Cluster, id: usize) {
    while let leader = cluster.leader().await
        && leader != id
    {
        let third = 3 - leader - id;
        // A node that lacks a commit cannot win.
        cluster.nodes[third].stop().await;
        cluster
            .client()
            .await
            .create_queue(&format!("q{}", rand::random::<u32>()), [])
            .await
            .unwrap();
        cluster.nodes[leader].kill().await;
        cluster.nodes[third].spawn();
        cluster.leader().await;
        cluster.nodes[leader].spawn();
        cluster.until_whole().await;
    }
}

#[tokio::test]
async fn a_single_broker_grows_into_a_cluster_with_its_data() -> Result {
    let (mut single, client) =
        Broker::with_queue("jobs", [leaseq_client::Setting::VisibilityTimeout(HOUR)]).await;
    client.fill("jobs", ["leased", "ready"]).await;
    let lease = client.lease("jobs").await;
    single.kill().await;
    let mut cluster = Cluster::of([Broker::stopped(), single, Broker::stopped()]);

    cluster.nodes[..2].iter_mut().for_each(Broker::spawn);
    assert!(cluster.nodes[1].logs("waiting for a cluster").await);
    cluster.cli("cluster status").await.failed("belongs to no cluster yet");
    cluster.nodes[2].spawn();
    cluster.until_whole().await;
    cluster.nodes[1].kill().await;

    let client = cluster.client().await;
    client.ack("jobs", &lease.receipt).await?;
    assert_eq!(client.bodies("jobs").await, ["ready"]);
    Ok(())
}

#[tokio::test]
async fn a_wiped_node_comes_back_as_a_learner_and_gets_everything_while_work_goes_on() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let body = |at: u8| vec![at; MIB / 2];
    client.fill("jobs", (0..100).map(body)).await;
    let wiped = cluster.follower().await;

    cluster.nodes[wiped].lose_disk().await;
    cluster.nodes[wiped].spawn();
    let (taken, ()) = tokio::join!(
        cluster.nodes[wiped].logs("took the leader's store"),
        client.fill("jobs", (100..130).map(body))
    );
    assert!(taken);
    cluster.until_whole().await;

    make_leader(&mut cluster, wiped).await;
    let bodies = client.contents("jobs").await.into_iter().map(|it| it.message.body);
    assert!(bodies.eq((0..130).map(body)));
    Ok(())
}

#[tokio::test]
async fn wiped_nodes_make_no_majority_and_no_second_cluster() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    client.send("jobs", "kept").await?;
    cluster.nodes[2].kill().await;
    for node in &mut cluster.nodes[..2] {
        node.lose_disk().await;
    }

    cluster.nodes.iter_mut().for_each(Broker::spawn);

    assert!(cluster.nodes[0].process().says("it has a cluster").await);
    assert!(cluster.nodes[2].logs("following").await);
    let status = cluster.nodes[2].cli("cluster status").await;
    assert_mentions(&status.failed("knows of no leader").stdout, "another data folder");
    Ok(())
}

#[tokio::test]
async fn nodes_are_added_and_removed_and_wrong_ones_are_refused() -> Result {
    let (mut cluster, client) = Cluster::with_jobs().await;
    client.send("jobs", "kept").await?;
    let mut foreign = Broker::stopped();
    foreign.enlist(3, &format!("3={}", foreign.port));
    foreign.start().await;
    let add = |id: usize, node: &Broker| format!("cluster add {id} {}", node.port);
    cluster.cli(&add(3, &foreign)).await.failed("belongs to another cluster");
    cluster.cli(&add(4, &foreign)).await.failed("that is node 3");
    cluster.cli("cluster remove 7").await.failed("has no node 7");
    foreign.cli("cluster remove 3").await.failed("the last that votes");

    cluster.nodes.push(Broker::stopped());
    let peers = cluster.peers();
    cluster.nodes[3].enlist(3, &peers);
    cluster.cli(&add(3, &cluster.nodes[3])).await.failed("Connection refused");
    cluster.nodes[3].spawn();
    assert!(cluster.nodes[3].logs("listening").await);
    cluster.cli(&add(3, &cluster.nodes[3])).await.ok();
    cluster.until_whole().await;

    let old = cluster.leader().await;
    cluster.cli(&format!("cluster remove {old}")).await.ok();
    cluster.nodes.remove(old).stop().await;
    cluster.until_whole().await;
    let status = cluster.cli("cluster status --json").await.object();
    let ids = Vec::from_iter(status["nodes"].as_array().unwrap().iter().map(|it| &it["id"]));
    assert_eq!(json!(ids), json!(Vec::from_iter((0..4).filter(|&id| id != old))));
    assert_eq!(client.bodies("jobs").await, ["kept"]);

    let nodes = client.cluster().await?.nodes;
    let down = nodes.iter().position(|it| it.role == NodeRole::Follower).unwrap();
    cluster.nodes[down].kill().await;
    until("it to be missed", async || {
        client.cluster().await.unwrap().nodes[down].trouble.is_some()
    })
    .await;
    let needed = nodes[(down + 1) % 3].id;
    assert_eq!(refusal(client.remove_node(needed).await), ErrorCode::MembershipRefused);
    Ok(())
}

#[tokio::test]
async fn the_only_node_of_a_cluster_keeps_the_lead() -> Result {
    let mut cluster = Cluster::stopped(1);
    cluster.start().await;

    // Longer than a leader may go without hearing from a majority.
    tokio::time::sleep(2 * SECOND).await;

    assert_eq!(cluster.nodes[0].status("/readyz").await, 200);
    cluster.client().await.create_queue("jobs", []).await?;
    Ok(())
}

#[tokio::test]
async fn a_folder_is_refused_to_another_node_and_a_single_broker_has_no_cluster() {
    let mut node = Broker::running().await;
    node.cli("cluster status").await.failed("this is a single broker");
    node.stop().await;
    node.enlist(1, &format!("1={}", node.port));
    node.start().await;
    node.stop().await;

    node.enlist(2, &format!("2={}", node.port));

    node.try_start().await.unwrap_err().failed("is node 1's, not node 2's");
}

#[tokio::test]
async fn the_leader_admits_what_its_smallest_member_has_memory_for() {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let (leader, small) = (cluster.leader().await, cluster.follower().await);
    let key_limit =
        async |node: &Broker| node.metrics().await.value("leaseq_idempotency_keys_limit");
    let before = key_limit(&cluster.nodes[leader]).await;

    cluster.nodes[small].configure("memory_limit = '512MiB'");
    cluster.nodes[small].stop().await;
    cluster.nodes[small].spawn();
    cluster.until_whole().await;
    let least = key_limit(&cluster.nodes[small]).await;
    assert!(least < before);
    until("the lower limit", async || key_limit(&cluster.nodes[leader]).await == least).await;

    client.remove_node(small as u32).await.unwrap();
    until("its own limit", async || key_limit(&cluster.nodes[leader]).await == before).await;
}
