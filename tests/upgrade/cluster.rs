//! Nodes of both releases in one cluster: what holds its format back, and who may join it.

use leaseq_client::{ErrorCode, NodeRole, Setting};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    harness::*,
    release::{Release::*, *},
    state::State,
    view::View,
};

/// Asserts that the format stays, and that a refusal names these nodes as the cause.
async fn assert_held_back_by(cluster: &Cluster, ids: &[usize]) -> Result {
    // A leader looks about once a second whether it may raise the format.
    sleep(3 * SECOND).await;
    let client = cluster.client().await;
    assert_eq!(client.cluster().await?.format, OLD_FORMAT);
    cluster.assert_old_format();

    client.create_queue("jobs", [Setting::Retention(None)]).await?;
    let created = client.create_queue("kept", [RETENTION]).await;
    for error in [created, client.update_queue("jobs", [RETENTION]).await].map(|it| it.unwrap_err())
    {
        assert_eq!(error.code(), ErrorCode::Unsupported);
        let is_named = |id: &usize| error.to_string().contains(&format!("node {id}"));
        assert_eq!(Vec::from_iter((0..cluster.nodes.len()).filter(is_named)), ids, "{error}");
    }
    assert_eq!(refusal(client.queue("kept").await), ErrorCode::QueueNotFound);
    Ok(())
}

/// The format and each node's release, as the new `cluster status` shows them.
async fn status(cluster: &Cluster) -> (Value, Value) {
    let status = run(leaseq("cluster status --json").env("LEASEQ_URL", cluster.url())).await;
    let status: Value = status.stdout.parse().expect(&status.stderr);
    let releases = status["nodes"].as_array().unwrap().iter().map(|node| node["release"].clone());
    (status["format"].clone(), releases.collect())
}

/// Starts one more node, which is no member yet, and gives its address.
async fn start_outsider(cluster: &mut Cluster, release: Release) -> String {
    cluster.nodes.push(release.broker());
    let (id, peers) = (cluster.nodes.len() - 1, cluster.peers());
    let node = &mut cluster.nodes[id];
    node.enlist(id, &peers);
    node.spawn();
    assert!(node.logs("waiting for a cluster").await);
    node.port.to_string()
}

#[tokio::test]
async fn an_old_node_holds_the_format_back_whether_it_runs_or_not() -> Result {
    let mut cluster = Cluster::running([New, New, Old]).await;
    // A node that stops gives up any lead, so a new one leads from here on.
    cluster.restart_as(2, Old).await;
    let (new, old) = (New.version(), Old.version());
    assert_held_back_by(&cluster, &[2]).await?;
    assert_eq!(status(&cluster).await, (json!(OLD_FORMAT), json!([new, new, old])));

    cluster.nodes[2].stop().await;
    assert_held_back_by(&cluster, &[2]).await?;
    assert_eq!(status(&cluster).await, (json!(OLD_FORMAT), json!([new, new, null])));

    cluster.nodes[2].rejoin_as(New).await;
    cluster.until_raised().await;
    assert_eq!(status(&cluster).await, (json!(NEW_FORMAT), json!([new, new, new])));
    Ok(())
}

#[tokio::test]
async fn a_new_node_that_has_stopped_may_come_back_as_an_old_one() -> Result {
    let mut cluster = Cluster::running([New, NewKeepingFormat, New]).await;
    assert_held_back_by(&cluster, &[1]).await?;
    let stopped = if cluster.leader().await == 0 { 2 } else { 0 };
    cluster.nodes[stopped].stop().await;

    cluster.nodes[1].stop().await;
    cluster.nodes[1].rejoin_as(New).await;

    assert_held_back_by(&cluster, &[stopped]).await?;
    cluster.nodes[stopped].rejoin_as(Old).await;
    cluster.until_whole().await;
    Ok(())
}

#[tokio::test]
async fn an_old_learner_holds_the_format_back_until_it_is_removed() -> Result {
    let mut cluster = Cluster::running([New, New, NewKeepingFormat]).await;
    let (client, address) = (cluster.client().await, start_outsider(&mut cluster, Old).await);
    // It answers, but stays a learner, since it can confirm no commit.
    let replica = cluster.nodes[3].data_dir.join("replica");
    let stall = Strace::inject(&mut cluster.nodes[3], &replica, "fdatasync:delay_enter=600s").await;
    let Some(_stall) = stall else { return Ok(()) };
    client.add_node(3, &address).await?;

    cluster.nodes[2].stop().await;
    cluster.nodes[2].rejoin_as(New).await;

    assert_held_back_by(&cluster, &[3]).await?;
    assert_eq!(client.cluster().await?.nodes[3].role, NodeRole::Learner);
    client.remove_node(3).await?;
    until("the format to rise", async || cluster.nodes[0].format() == NEW_FORMAT).await;
    assert_eq!(cluster.nodes[3].format(), OLD_FORMAT);
    Ok(())
}

/// Has a node of one release take its store from a leader of the other, and then lead.
async fn send_store(leading: Release, joining: Release) -> Result {
    let mut cluster = Cluster::running([leading; 3]).await;
    let [leader, joiner, third] = cluster.leader_and_followers().await;
    let state = State::make(&cluster.nodes[leader], "sent").await;
    let view = View::of(&cluster.nodes[leader]).await;
    // A stop saves a checkpoint, so the store that is sent holds the state.
    for id in [third, leader] {
        cluster.restart_as(id, leading).await;
    }

    cluster.nodes[joiner].lose_disk().await;
    cluster.nodes[joiner].install(joining);
    cluster.nodes[joiner].spawn();
    assert!(cluster.nodes[joiner].logs("took the leader's store").await);
    cluster.until_whole().await;
    cluster.assert_old_format();
    // Of the two nodes that are then left, one that stops passes the lead to the other.
    cluster.client().await.remove_node(third as u32).await?;
    while cluster.leader().await != joiner {
        cluster.nodes[leader].stop().await;
        cluster.nodes[leader].rejoin_as(leading).await;
    }

    view.assert_shown_by(&cluster.nodes[joiner]).await;
    state.assert_works(&cluster.nodes[joiner]).await
}

#[tokio::test]
async fn a_new_node_takes_the_store_of_an_old_leader() -> Result {
    send_store(Old, New).await
}

#[tokio::test]
async fn an_old_node_takes_the_store_of_a_new_leader() -> Result {
    send_store(NewKeepingFormat, Old).await
}

#[tokio::test]
async fn after_the_rise_a_retention_survives_a_failover_a_lost_disk_and_a_crash_of_all() -> Result {
    let mut cluster = Cluster::running([Old; 3]).await;
    let state = State::make(&cluster.nodes[cluster.leader().await], "old").await;
    for id in 0..3 {
        cluster.restart_as(id, New).await;
    }
    cluster.until_raised().await;
    let (client, leader) = (cluster.client().await, cluster.leader().await);
    client.update_queue("old-jobs", [RETENTION]).await?;
    let view = View::of(&cluster.nodes[leader]).await;

    cluster.nodes[leader].lose_disk().await;
    assert_eq!(retention(&client, "old-jobs").await, Some(HOUR));
    cluster.nodes[leader].spawn();
    cluster.until_whole().await;
    cluster.until_raised().await;
    for node in &mut cluster.nodes {
        node.kill().await;
    }
    cluster.nodes[leader].assert_refused_by_old_release().await;
    cluster.nodes[leader].install(New);
    cluster.start().await;

    let leader = &cluster.nodes[cluster.leader().await];
    view.assert_shown_by(leader).await;
    state.assert_works(leader).await
}

#[tokio::test]
async fn after_the_rise_no_old_node_is_taken_in() -> Result {
    let mut cluster = Cluster::running([New; 3]).await;
    cluster.until_raised().await;
    let (client, address) = (cluster.client().await, start_outsider(&mut cluster, Old).await);
    assert_eq!(refusal(client.add_node(3, &address).await), ErrorCode::MembershipRefused);
    cluster.nodes.pop();

    let emptied = cluster.follower().await;
    cluster.nodes[emptied].lose_disk().await;
    cluster.nodes[emptied].install(Old);
    cluster.nodes[emptied].spawn();
    assert!(cluster.nodes[emptied].logs("waiting for a cluster").await);
    // A leader looks about once a second for an emptied node to take in.
    sleep(3 * SECOND).await;

    let nodes = client.cluster().await?.nodes;
    assert!(nodes.len() == 3 && nodes[emptied].trouble.is_some(), "{nodes:?}");
    let log = cluster.nodes[emptied].stop().await;
    assert!(!log.contains("took the leader's store"), "{log}");
    cluster.nodes[emptied].rejoin_as(New).await;
    cluster.until_whole().await;
    cluster.until_raised().await;
    Ok(())
}
