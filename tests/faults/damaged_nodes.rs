//! A cluster loses nothing to damage while any node has a sound copy.

use leaseq_client::Client;

use crate::{
    damaged_bodies::{body, drain, flip, send_numbered},
    harness::*,
};

const MESSAGES: usize = 3_000;

/// A running cluster whose nodes have all their messages on disk, and none in a cache.
async fn saved_cluster() -> (Cluster, Client) {
    let (mut cluster, client) = Cluster::with_jobs().await;
    let is_raised = async || client.cluster().await.is_ok_and(|cluster| cluster.format == 2);
    until("the newest format", is_raised).await;
    client.create_queue("Queue-with-a-name-to-find", []).await.unwrap();
    send_numbered(&client, MESSAGES).await;
    for node in 0..3 {
        let is_saved = async || {
            let store = std::fs::read(cluster.nodes[node].data_dir.join("store/db")).unwrap();
            String::from_utf8_lossy(&store).contains(&body(MESSAGES - 1))
        };
        until("a checkpoint", is_saved).await;
    }
    for node in 0..3 {
        cluster.nodes[node].stop().await;
        cluster.nodes[node].spawn();
        cluster.until_whole().await;
    }
    (cluster, client)
}

#[tokio::test]
async fn a_damaged_leader_serves_from_the_others_steps_down_and_is_refilled() {
    let (mut cluster, client) = saved_cluster().await;
    let leader = cluster.leader().await;
    flip(&cluster.nodes[leader], body(1_400));
    assert_eq!(client.bodies("jobs").await, Vec::from_iter((0..MESSAGES).map(body)));

    assert!(cluster.nodes[leader].logs("refilled damaged messages").await);
    until("another leader", async || cluster.leader().await != leader).await;
    cluster.nodes[leader].stop().await;
    cluster.nodes[leader].cli("check --data-dir data").await.ok();
    assert_eq!(drain(&client).await.len(), MESSAGES);
}

#[tokio::test]
async fn only_what_every_node_has_lost_is_set_aside() {
    let (cluster, _) = saved_cluster().await;
    let (everywhere, somewhere) = (1_400, [800, 2_000, 2_500]);
    for (node, own) in cluster.nodes.iter().zip(somewhere) {
        flip(node, body(everywhere));
        flip(node, body(own));
    }
    // A peek fails if the leader steps down during it.
    let listing = eventually("messages to be set aside", async || {
        let exit = cluster.cli("peek jobs --max 3000 --json").await;
        (exit.status == Some(0) && exit.stdout.contains(r#""held""#)).then_some(exit.stdout)
    });
    let listing = listing.await;
    assert!(!listing.contains(&body(everywhere)));
    assert!(somewhere.iter().all(|&number| listing.contains(&body(number))));
}

#[tokio::test]
async fn nothing_is_set_aside_while_the_only_sound_copy_is_down() {
    let (mut cluster, client) = saved_cluster().await;
    let sound = cluster.follower().await;
    // All stop first, or the first to be damaged would be refilled by the second.
    for node in &mut cluster.nodes {
        node.stop().await;
    }
    for node in [(sound + 1) % 3, (sound + 2) % 3] {
        flip(&cluster.nodes[node], body(0));
        cluster.nodes[node].spawn();
    }
    let leader = cluster.leader().await;
    assert!(client.lease("jobs").await.message.body != body(0));
    let stats = client.stats("jobs").await;
    assert!(stats.held == 0 && stats.delayed > 0, "{stats:?}");

    cluster.nodes[sound].spawn();
    assert!(cluster.nodes[leader].logs("refilled damaged messages").await);
    assert_eq!(client.stats("jobs").await.held, 0);
}

#[tokio::test]
async fn nodes_that_cannot_load_their_stores_are_given_another_even_if_they_are_a_majority() {
    let (mut cluster, client) = saved_cluster().await;
    for node in &mut cluster.nodes[..2] {
        node.stop().await;
    }
    for node in &mut cluster.nodes[..2] {
        flip(node, "Queue-with-a-name-to-find");
        node.spawn();
    }
    for node in &mut cluster.nodes[..2] {
        assert!(node.logs("refilled the store").await);
    }
    cluster.until_whole().await;
    cluster.nodes[2].stop().await;
    cluster.leader().await;
    assert_eq!(drain(&client).await.len(), MESSAGES);
}
